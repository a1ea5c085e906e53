package dev.stowline.test

import dev.stowline.Submission

/** The backend of a [TestStowline]. Like a real one, it applies a resent document only once. It is thread-safe. */
public class FakeBackend internal constructor(private val onReconnect: () -> Unit) {
    private val verdicts = HashMap<String, Verdict>()
    private val applied = ArrayList<Submission>()
    private val pendingRejections = ArrayDeque<String>()
    private val catalogs = HashMap<String, CatalogContent>()
    private var responsesToLose = 0
    internal val tusEndpoint = FakeTusEndpoint()

    /** While false, no request reaches the backend. Setting it to true starts an upload. */
    @Volatile
    public var isOnline: Boolean = true
        set(value) {
            field = value
            if (value) onReconnect()
        }

    /** The JSON text that becomes [dev.stowline.Document.reply] for each document that is applied from now on. */
    @Volatile
    public var reply: String = "{}"

    /** The documents that have taken effect, in order. */
    public val appliedDocuments: List<Submission>
        @Synchronized get() = applied.toList()

    /** The number of times that a document has been received again, after its response was lost. */
    @Volatile
    public var duplicateCount: Int = 0
        private set

    /** Returns the bytes of the attachment [name] of the document [docNo], or null until all of them have arrived. */
    public fun getAttachment(docNo: String, name: String): ByteArray? = tusEndpoint.readFile(docNo, name)

    /** Rejects the next document with [reason], which moves it to review. Repeated calls reject further documents. */
    @Synchronized
    public fun rejectNext(reason: String) {
        pendingRejections.addLast(reason)
    }

    /** Processes the next upload and then drops its response, so that Stowline has to resend it. */
    @Synchronized
    public fun loseNextResponse() {
        responsesToLose++
    }

    /**
     * Replaces the [rows] of the catalog [name], each a JSON object. The terminal gets them at [dev.stowline.Catalog.refresh].
     *
     * @param key the member that identifies a row
     * @param index the members to find and sort by
     */
    @Synchronized
    @JvmOverloads
    public fun setCatalog(name: String, key: String, rows: List<String>, index: List<String> = emptyList()) {
        catalogs[name] = CatalogContent(key, rows.toList(), index.toList())
    }

    @Synchronized
    internal fun findCatalog(name: String): CatalogContent? = catalogs[name]

    /** Returns the verdict on a document. [round] increases with each manual retry. */
    @Synchronized
    internal fun judge(docNo: String, round: Int, document: Submission, isDryRun: Boolean): Verdict {
        val stored = verdicts[docNo]?.takeUnless { it.rejection != null && round > it.round }
        if (isDryRun) return stored ?: Verdict(round, rejection = null, reply)
        if (stored != null) return stored.copy(isDuplicate = true).also { duplicateCount++ }
        val verdict = Verdict(round, pendingRejections.removeFirstOrNull(), reply)
        verdicts[docNo] = verdict
        if (verdict.rejection == null) applied += document
        return verdict
    }

    @Synchronized
    internal fun takeResponseLoss(): Boolean = (responsesToLose > 0).also { if (it) responsesToLose-- }

    internal class CatalogContent(val key: String, val rows: List<String>, val index: List<String>)

    internal data class Verdict(
        val round: Int,
        val rejection: String?,
        val reply: String,
        val isDuplicate: Boolean = false,
    )
}
