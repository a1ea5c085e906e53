package dev.stowline

import java.lang.reflect.Constructor
import java.lang.reflect.Executable
import java.lang.reflect.InvocationTargetException
import java.lang.reflect.Method
import java.util.concurrent.CompletableFuture
import java.util.concurrent.Executor
import kotlin.reflect.KFunction
import kotlin.reflect.KParameter
import kotlin.reflect.KVisibility
import kotlin.reflect.jvm.kotlinFunction
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertIs
import kotlin.test.assertTrue

/** Passes null, as Java can, for each non-null parameter of the API. */
class NullArgumentTest {
    @Test
    fun `a null argument throws InvalidInput with the parameter's name`() = runWithFixture {
        val stowline = open()
        val inputTypes = listOf(Submission::class, Signoff::class, Reading::class, CheckPlan::class, Options::class) +
            listOf(Attachment::class, Reference::class)
        val inputs = inputTypes.map { createSample(it.java) } + Query()
        val receivers = inputs + listOf(stowline, stowline.blocking, Stowline, Credentials, Reference) +
            listOf(EncryptionKey, KeyProvider) +
            stowline.getCatalog("items").let { listOf(it, it.blocking) }
        val calls = receivers.flatMap { receiver -> receiver.javaClass.declaredMethods.map { it to receiver } } +
            inputTypes.flatMap { type -> type.java.constructors.map { it to null } }

        val checkedCount = calls.sumOf { (executable, receiver) -> checkEachParameter(executable, receiver) }

        assertTrue(checkedCount > 70, "only $checkedCount parameters were found")
        val setLogger = Stowline::class.java.getMethod("setLogger", Logger::class.java)
        assertEquals("logger is null", getError(setLogger, null, arrayOf(null)).message)
    }

    @Test
    fun `a null list element throws InvalidInput with its path, and stores nothing`() = runWithFixture {
        val blocking = open().blocking
        val valid = Submission("note", "{}")
        val invalid = valid.copy(orderKeys = appendNull("A-1"))
        val attachments = appendNull(Attachment("photo", createFile("photo", 1)))
        val references = appendNull(Reference.after("WH0007270104360012"))
        val calls = mapOf<String, () -> Any>(
            "submission.orderKeys[1]" to { blocking.submit(invalid) },
            "submissions[1]" to { blocking.submitAll(appendNull(valid)) },
            "submissions[1].orderKeys[1]" to { blocking.submitAll(listOf(valid, invalid)) },
            "submission.attachments[1]" to { blocking.submit(valid.copy(attachments = attachments)) },
            "submission.references[1]" to { blocking.submit(valid.copy(references = references)) },
            "attachments[1]" to { blocking.replace("WH0007270104360012", "{}", Signoff("a", "b"), null, attachments) },
            "readings[1]" to { blocking.appendAll("gas", appendNull(Reading(1, "ch4", 0.4))) },
            "orderKeys[1]" to { blocking.replace("WH0007270104360012", "{}", Signoff("a", "b"), invalid.orderKeys) },
            "plan.valid.orderKeys[1]" to { blocking.check(CheckPlan(invalid)) },
        )
        for ((path, call) in calls) {
            assertEquals("$path is null", assertFailsWith<StowlineException.InvalidInput> { call() }.message)
        }
        assertEquals(emptyList(), blocking.documents(Query()))
    }

    /** Returns the number of parameters that were checked. */
    private fun checkEachParameter(executable: Executable, receiver: Any?): Int {
        val function = getJavaCallableFunction(executable) ?: return 0
        val parameters = function.parameters.filter { it.kind == KParameter.Kind.VALUE }
        val types = executable.parameterTypes
        val indices = types.indices.filter { !types[it].isPrimitive && !parameters[it].type.isMarkedNullable }
        for (index in indices) {
            val arguments = Array(types.size) { if (it == index) null else createSample(types[it]) }
            val error = getError(executable, receiver, arguments)
            assertIs<StowlineException.InvalidInput>(error, "$executable")
            assertEquals("${parameters[index].name} is null", error.message, "$executable")
        }
        return indices.size
    }

    private fun getJavaCallableFunction(executable: Executable): KFunction<*>? = when (executable) {
        is Method -> executable.kotlinFunction
        is Constructor<*> -> executable.kotlinFunction
    }?.takeIf { !executable.isSynthetic && !it.isSuspend && it.visibility == KVisibility.PUBLIC }

    /** Returns the exception that the call throws or passes to its callback. */
    private fun getError(executable: Executable, receiver: Any?, arguments: Array<Any?>): Throwable {
        val outcome = CompletableFuture<Throwable>()
        val callback = object : BlockingStowline.Callback<Any> {
            override fun onResult(result: Any) = check(outcome.complete(AssertionError("the call succeeded")))

            override fun onError(error: StowlineException) = check(outcome.complete(error))
        }
        for ((index, argument) in arguments.withIndex()) {
            if (argument is Executor) arguments[index] = Executor(Runnable::run)
            if (argument is BlockingStowline.Callback<*>) arguments[index] = callback
        }
        try {
            when (executable) {
                is Method -> executable.invoke(receiver, *arguments)
                is Constructor<*> -> executable.newInstance(*arguments)
            }
        } catch (exception: InvocationTargetException) {
            return exception.targetException
        }
        return if (arguments.any { it === callback }) outcome.get() else AssertionError("the call succeeded")
    }

    @Suppress("UNCHECKED_CAST")
    private fun <T> appendNull(element: T) = listOf(element, null) as List<T>
}
