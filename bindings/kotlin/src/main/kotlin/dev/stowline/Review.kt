package dev.stowline

import dev.stowline.internal.Session
import dev.stowline.internal.ffi.parseDocNo
import dev.stowline.internal.requireNonNull
import dev.stowline.internal.requireValid
import dev.stowline.internal.toApi
import dev.stowline.internal.toFfi

/**
 * Manual actions on documents. Each is recorded with its [Signoff].
 *
 * An action that the document's state does not allow throws [StowlineException.Refused].
 */
public class Review internal constructor(private val session: Session) {
    /** Resends a document in review for a new verdict or, if the server has it, its attachments in review. */
    public suspend fun retry(docNo: String, signoff: Signoff) {
        requireValid("docNo" to docNo, "signoff" to signoff)
        session.enqueue { retry(parseDocNo(docNo), signoff.toFfi()) }
    }

    /**
     * Retries every document in review, and returns their count.
     *
     * It skips those that the server holds and, with `backend.idempotent: false`, those with an unknown outcome.
     */
    public suspend fun retryAll(signoff: Signoff): Int {
        requireValid("signoff" to signoff)
        return session.enqueue { retryAll(signoff.toFfi()).toInt() }
    }

    /**
     * Marks a document in review as synced, after a user has verified that the server has it.
     *
     * @param reply the backend's response as JSON, from which the documents that refer to this one get their values.
     *   With it, the document may be synced already
     */
    public suspend fun confirm(docNo: String, signoff: Signoff, reply: String? = null) {
        requireValid("docNo" to docNo, "signoff" to signoff, "reply" to reply.orEmpty())
        session.enqueue {
            when (reply) {
                null -> confirm(parseDocNo(docNo), signoff.toFfi())
                else -> confirmWithReply(parseDocNo(docNo), reply, signoff.toFfi())
            }
        }
    }

    /** Withdraws a document and releases its key. One with an unknown outcome requires [Signoff.notOnServer]. */
    public suspend fun void(docNo: String, signoff: Signoff) {
        requireValid("docNo" to docNo, "signoff" to signoff)
        session.write { voidDocument(parseDocNo(docNo), signoff.toFfi()) }
    }

    /** Withdraws the unsynced attachment [name]. With `rest` a document cannot go without it: use [replace] instead. */
    public suspend fun voidAttachment(docNo: String, name: String, signoff: Signoff) {
        requireValid("docNo" to docNo, "name" to name, "signoff" to signoff)
        session.write { voidAttachment(parseDocNo(docNo), name, signoff.toFfi()) }
    }

    /**
     * Voids a document, and stores [payload] under a new number with the same kind, key, operator, time and position.
     *
     * Documents that refer to it then refer to the replacement. A reference is kept unless [payload] has its value.
     *
     * @param orderKeys by default those of the voided document
     * @param attachments by default those of the voided document
     */
    public suspend fun replace(
        docNo: String,
        payload: String,
        signoff: Signoff,
        orderKeys: List<String>? = null,
        attachments: List<Attachment>? = null,
    ): Receipt {
        val keys = orderKeys?.toList()
        requireValid("docNo" to docNo, "payload" to payload, "signoff" to signoff, "orderKeys" to keys.orEmpty())
        requireValid("attachments" to attachments.orEmpty())
        val files = attachments?.map { it.toFfi() }
        return session.enqueue { replace(parseDocNo(docNo), payload, keys, files, signoff.toFfi()).toApi() }
    }

    /** Uploads the unsynced documents of [operator] with the credentials of [Signoff.who], and returns their count. */
    public suspend fun sendFor(operator: String, signoff: Signoff): Int {
        requireValid("operator" to operator, "signoff" to signoff)
        return session.write { sendFor(operator, signoff.toFfi()).toInt() }
    }

    /** Uploads the stored documents that an earlier backend has applied to the current one, and returns their count. */
    public suspend fun resendHistory(signoff: Signoff): Int {
        requireValid("signoff" to signoff)
        return session.enqueue { resendHistory(signoff.toFfi()).toInt() }
    }

    /** Returns the recorded actions on [docNo], or on all documents, oldest first. */
    public suspend fun acts(docNo: String? = null): List<Act> =
        session.read { acts(docNo?.let(::parseDocNo)).map { it.toApi() } }
}

/**
 * The user who takes a manual action, and the reason.
 *
 * @property notOnServer the user has verified that the document is not on the server
 */
public data class Signoff @JvmOverloads constructor(
    val who: String,
    val why: String,
    val notOnServer: Boolean = false,
) {
    init {
        requireNonNull("who" to who, "why" to why)
    }
}

/** The record of a manual action, taken at [at] by the device's clock. It remains after its document is pruned. */
public class Act(public val docNo: String, public val kind: Kind, public val signoff: Signoff, public val at: Long) :
    ValueObject() {
    override fun getProperties() = mapOf("docNo" to docNo, "kind" to kind, "signoff" to signoff, "at" to at)

    /** The method of [Review] that was called. */
    public enum class Kind { RETRY, CONFIRM, VOID, REPLACE, SEND_FOR, VOID_ATTACHMENT }
}
