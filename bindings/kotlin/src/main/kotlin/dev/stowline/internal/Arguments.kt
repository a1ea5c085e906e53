package dev.stowline.internal

import dev.stowline.Attachment
import dev.stowline.CheckPlan
import dev.stowline.Reading
import dev.stowline.Reference
import dev.stowline.RowPage
import dev.stowline.Signoff
import dev.stowline.StowlineException
import dev.stowline.Submission

// The library is compiled with -Xno-param-assertions, so that a null from Java gets to these checks instead of causing
// a NullPointerException. NullArgumentTest fails for a public parameter that none of them covers.

/** Returns [value], or throws [StowlineException.InvalidInput] with the parameter's [name] if it is null. */
internal fun <T : Any> requireNonNull(name: String, value: T?): T =
    value ?: throw StowlineException.InvalidInput("$name is null")

/** Checks that no argument is null. Each is a pair of the parameter's name and its value. */
internal fun requireNonNull(vararg arguments: Pair<String, Any?>) {
    for ((name, value) in arguments) requireNonNull(name, value)
}

/** Checks that no argument is or contains a null element, or a string that has no UTF-8 encoding. */
internal fun requireValid(vararg arguments: Pair<String, Any?>) {
    val problem = findFirstProblem(*arguments) ?: return
    throw StowlineException.InvalidInput(problem)
}

private fun findFirstProblem(vararg values: Pair<String, Any?>): String? =
    values.firstNotNullOfOrNull { (name, value) -> findProblem(value)?.let { name + it } }

/** Returns the message that follows the name of [value], or null if it is valid. A valid value builds no text. */
private fun findProblem(value: Any?): String? = when (value) {
    null -> " is null"

    is String -> findUnpairedSurrogate(value)?.let { " has an unpaired surrogate at index $it" }

    is List<*> -> value.withIndex().firstNotNullOfOrNull { (index, element) ->
        findProblem(element)?.let { "[$index]$it" }
    }

    is Submission -> findFirstProblem(
        ".kind" to value.kind,
        ".payload" to value.payload,
        ".orderKeys" to value.orderKeys,
        ".key" to value.key.orEmpty(),
        ".operator" to value.operator.orEmpty(),
        ".attachments" to value.attachments,
        ".references" to value.references,
    )

    is Attachment -> findFirstProblem(
        ".name" to value.name,
        ".file" to value.file.path,
        ".fileName" to value.fileName.orEmpty(),
        ".mediaType" to value.mediaType.orEmpty(),
    )

    is Reference -> findFirstProblem(".to" to value.to.orEmpty(), ".from" to value.from.orEmpty())

    is Signoff -> findFirstProblem(".who" to value.who, ".why" to value.why)

    is Reading -> findFirstProblem(".point" to value.point)

    is RowPage -> findFirstProblem(".sortBy" to value.sortBy.orEmpty())

    is CheckPlan -> findFirstProblem(".valid" to value.valid)

    else -> null
}

private fun findUnpairedSurrogate(text: String): Int? {
    var index = 0
    while (index < text.length) {
        if (text[index].isSurrogate()) {
            if (!text.hasSurrogatePairAt(index)) return index
            index++
        }
        index++
    }
    return null
}
