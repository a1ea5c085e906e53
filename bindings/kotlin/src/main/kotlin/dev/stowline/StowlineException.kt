package dev.stowline

/** A failed call, grouped by what the caller should do. An upload's outcome is a [State], not an exception. */
public sealed class StowlineException(message: String, cause: Throwable? = null) : RuntimeException(message, cause) {
    /** Correct the config. [field] is the path of the invalid setting, such as `queue.backoff.jitter`. */
    public class InvalidConfig(message: String, public val field: String) : StowlineException(message)

    /** Correct the input. Nothing was stored, and no number was used. */
    public class InvalidInput(message: String) : StowlineException(message)

    /** This kind and key were submitted before with another payload, and got the receipt [first]. */
    public class KeyConflict(message: String, public val first: Receipt) : StowlineException(message)

    /** The store has no document with this number; synced documents are eventually pruned. */
    public class UnknownDocument(message: String) : StowlineException(message)

    /** The document's state does not allow this action of [Review]. Nothing was changed. */
    public class Refused(message: String, public val refusal: Refusal) : StowlineException(message)

    /** Free some space. No receipt was issued. */
    public class DiskFull(message: String) : StowlineException(message)

    /** This terminal has used every number of the day. */
    public class SerialExhausted(message: String) : StowlineException(message)

    /** The store was written by a newer Stowline, and was not modified. Upgrade the app. */
    public class NewerStore(message: String) : StowlineException(message)

    /** Supply the right key, or do what [problem] says. Nothing was changed. */
    public class Encryption(message: String, public val problem: EncryptionProblem, cause: Throwable? = null) :
        StowlineException(message, cause)

    /** A file could not be read or written. */
    public class Storage(message: String) : StowlineException(message)

    /** The call was made after [Stowline.close]. */
    public class Closed(message: String) : StowlineException(message)

    /** A bug in Stowline, such as a panic in its native library. The store is intact. */
    public class Internal(message: String, cause: Throwable? = null) : StowlineException(message, cause)
}

/** Why [Review] refused an action. */
public enum class Refusal {
    /** It is synced or voided already. */
    SETTLED,

    /** Its request is in progress. */
    IN_FLIGHT,

    /** Only a document in review can be retried or confirmed. */
    NOT_IN_REVIEW,

    /** The receiver holds it, so the decision is made there. */
    HELD_BY_SERVER,

    /** Its outcome is unknown, so the action requires [Signoff.notOnServer]. */
    MAY_BE_ON_SERVER,

    /** It lacks an attachment or a reference's value, so no backend can have it, and it cannot be confirmed. */
    NEVER_SENT,
}
