package dev.stowline

import dev.stowline.internal.Session
import dev.stowline.internal.requireNonNull
import dev.stowline.internal.requireValid
import dev.stowline.internal.toApi
import dev.stowline.internal.toFfi
import java.io.File

/** Rescue files and diagnostics, for support staff. */
public class Support internal constructor(private val session: Session) {
    /**
     * Copies the unsynced documents to [file], which must not exist, and returns their count.
     *
     * With `backend.idempotent: false` they move to review in this store, so that only the importer sends them.
     *
     * @param rescueKey encrypts the file, and is all that its importer needs; an encrypted store requires one
     */
    @JvmOverloads
    public suspend fun export(file: File, rescueKey: EncryptionKey? = null): Int {
        requireValid("file" to file)
        return session.write { exportTo(file.path, rescueKey?.toByteArray()).toInt() }
    }

    /**
     * Imports the documents of an exported [file], and uploads them under their original numbers.
     *
     * @param rescueKey the key that the file was exported with, if any
     */
    @JvmOverloads
    public suspend fun import(file: File, rescueKey: EncryptionKey? = null): Imported {
        requireValid("file" to file)
        return session.enqueue { importFrom(file.path, rescueKey?.toByteArray()).toApi() }
    }

    /** Returns the queue depth, oldest waiting document, last failures and clock skew as JSON, without payloads or tokens. */
    public suspend fun diagnostics(): String = session.read { diagnostics() }

    /** Clears the warnings [Warning.Kind.STORE_DAMAGED] and [Warning.Kind.HISTORY_LOST]. */
    public suspend fun acknowledgeLosses(): Unit = session.write { acknowledgeLosses() }

    /** Sends the documents of [plan] to the backend, and reports whether it meets the contract. Use a test backend. */
    public suspend fun check(plan: CheckPlan): List<CheckResult> {
        requireValid("plan" to plan)
        return session.await { check(plan.toFfi()).map { it.toApi() } }
    }

    /** Downloads each catalog, with [operator]'s credentials, and reports whether its config fits the backend. */
    public suspend fun checkCatalogs(operator: String? = null): List<CheckResult> {
        requireValid("operator" to operator.orEmpty())
        return session.await { checkCatalogs(operator).map { it.toApi() } }
    }
}

/**
 * The result of [Support.import].
 *
 * @property clashes the numbers that this store uses for other documents; import the file on another terminal for those
 */
public class Imported(public val added: Int, public val alreadyHere: Int, public val clashes: List<String>) :
    ValueObject() {
    override fun getProperties() = mapOf("added" to added, "alreadyHere" to alreadyHere, "clashes" to clashes)
}

/**
 * The documents that [Support.check] sends.
 *
 * @property valid a document that the backend accepts
 * @property otherPayload a different payload that it accepts; by default the valid one with an extra member
 * @property invalidPayload a payload that it must reject; by default `{}`, or with `batch` a text that is not JSON
 * @property countPath a path that responds to GET with the number of effects of `{docNo}`
 */
public data class CheckPlan @JvmOverloads constructor(
    val valid: Submission,
    val otherPayload: String? = null,
    val invalidPayload: String? = null,
    val countPath: String? = null,
) {
    init {
        requireNonNull("valid" to valid)
    }
}

/** The result of [Support.check] for one [clause]. [explanation] has the observed behaviour and the fix. */
public class CheckResult(public val clause: Clause, public val conclusion: Conclusion, public val explanation: String) :
    ValueObject() {
    override fun getProperties() = mapOf("clause" to clause, "conclusion" to conclusion, "explanation" to explanation)

    /** A requirement of the backend contract. */
    public enum class Clause { PROBE, ACCEPTS, RESEND, CLASH, REJECTION, BAD_TOKEN, CATALOG }

    /** Whether the backend meets the requirement. */
    public enum class Conclusion { KEPT, BROKEN, UNPROVEN }
}
