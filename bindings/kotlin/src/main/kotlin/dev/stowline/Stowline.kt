package dev.stowline

import dev.stowline.internal.Session
import dev.stowline.internal.dropAttachmentChanges
import dev.stowline.internal.ffi.parseDocNo
import dev.stowline.internal.hasUnsyncedAttachment
import dev.stowline.internal.requireNonNull
import dev.stowline.internal.requireValid
import dev.stowline.internal.toApi
import dev.stowline.internal.toFfi
import dev.stowline.internal.toFilter
import dev.stowline.internal.toPage
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.StateFlow
import kotlinx.coroutines.flow.distinctUntilChanged
import kotlinx.coroutines.flow.filter
import kotlinx.coroutines.flow.flow
import java.io.Closeable
import java.io.File
import kotlin.time.Duration
import kotlin.time.Duration.Companion.seconds
import dev.stowline.internal.ffi.core.Shift as FfiShift

/**
 * An offline-first upload queue.
 *
 * A document is on disk, with its number, when [submit] returns. It then takes effect on the server exactly once and in
 * order, despite network outages, process kills and clock changes. It is not deleted before the server confirms it.
 *
 * Open one instance per process and share it. Calls throw only [StowlineException], and all but [open] and [close] are
 * safe on the main thread. After [close], flows complete and [summary] stops changing. Java callers use [blocking].
 */
public class Stowline internal constructor(private val session: Session) : Closeable {
    /** The document counts, link state and warnings, with the text of a banner. */
    public val summary: StateFlow<Summary> get() = session.summary

    /** Manual actions on documents. */
    public val review: Review = Review(session)

    /** Rescue files and diagnostics, for support staff. */
    public val support: Support = Support(session)

    /** Readings from instruments. */
    public val streams: Streams = Streams(session)

    /** The API for Java: blocking calls, callbacks and listeners. */
    @get:JvmName("blocking")
    public val blocking: BlockingStowline = BlockingStowline(this, session)

    /**
     * Stores a document; see [Submission] for the parameters.
     *
     * It completes even if the calling coroutine is cancelled, so closing a screen loses no document. Concurrent calls
     * may be stored in either order: await the first, or use [submitAll].
     */
    public suspend fun submit(
        kind: String,
        payload: String,
        key: String? = null,
        orderKeys: List<String> = emptyList(),
        operator: String? = null,
        occurredAt: Long? = null,
        attachments: List<Attachment> = emptyList(),
        references: List<Reference> = emptyList(),
    ): Receipt = submit(Submission(kind, payload, key, orderKeys, operator, occurredAt, attachments, references))

    /** Stores [submission]. */
    public suspend fun submit(submission: Submission): Receipt = session.write { blocking.submit(submission) }

    /** Stores up to 10,000 [submissions] atomically, with one disk sync. */
    public suspend fun submitAll(submissions: List<Submission>): List<Receipt> =
        session.write { blocking.submitAll(submissions) }

    /** Returns the document with the number [docNo], or null if there is none or it has been pruned. */
    public suspend fun document(docNo: String): Document? =
        documents(Query(docNo = requireNonNull("docNo", docNo))).firstOrNull()

    /** Returns the page of documents that [query] selects. */
    public suspend fun documents(query: Query = Query()): List<Document> {
        requireValid("query" to query)
        return session.read { documents(query.toFilter(), query.toPage(), session.locale).map { it.toApi() } }
    }

    /** Returns the payload of the document [docNo], exactly as it was submitted. */
    public suspend fun payload(docNo: String): String? {
        requireValid("docNo" to docNo)
        return session.read { payload(parseDocNo(docNo)) }
    }

    /** Copies the attachment [name] of the document [docNo] from the store to [target], which must not exist. */
    public suspend fun copyAttachment(docNo: String, name: String, target: File) {
        requireValid("docNo" to docNo, "name" to name, "target" to target)
        session.read { copyAttachment(parseDocNo(docNo), name, target.path) }
    }

    /** Emits the stored state of the document [docNo], then each change. It completes if there is no such document. */
    public fun observe(docNo: String): Flow<Document> {
        requireNonNull("docNo" to docNo)
        return flow {
            session.collectChanges(Query(docNo = docNo)) { changed ->
                // A document can be pruned as soon as it is synced. The change event then has its final state.
                val latest = document(docNo) ?: changed.lastOrNull()
                latest?.also { emit(it) } != null
            }
        }.distinctUntilChanged()
    }

    /** Emits the page that [query] selects, initially and after each change. */
    public fun observe(query: Query): Flow<List<Document>> {
        requireNonNull("query" to query)
        return flow {
            session.collectChanges(query) {
                emit(documents(query))
                true
            }
        }.distinctUntilChanged()
    }

    /**
     * Emits each document that matches [query] when it is synced, moved to review or voided.
     *
     * It replays nothing, except once for a document whose attachments are being uploaded when the collection starts.
     */
    public fun results(query: Query = Query()): Flow<Document> {
        requireNonNull("query" to query)
        return flow {
            session.collectChanges(query) { changed ->
                changed.forEach { emit(it) }
                true
            }
        }.dropAttachmentChanges().filter {
            !it.state.isWaiting &&
                it.state == (query.state ?: it.state) &&
                (it.hasUnsyncedAttachment || !query.hasUnsyncedAttachment)
        }
    }

    /**
     * Returns the catalog that the config has under [name]. It does no I/O: its calls report an unknown name.
     *
     * @param operator selects this operator's own copy, which is downloaded with this operator's credentials. Of the
     *   operators' copies, the one that was last asked for and used is refreshed automatically
     */
    @JvmOverloads
    public fun getCatalog(name: String, operator: String? = null): Catalog {
        requireValid("name" to name, "operator" to operator.orEmpty())
        return Catalog(session, name, operator)
    }

    /** Reads the summary now, in the current locale. [summary] is also updated automatically, with a short delay. */
    public suspend fun refreshSummary(): Summary = session.refreshSummary()

    /** Ends the current backoff and starts an upload. It returns immediately. */
    public fun syncNow(): Unit = session.callAsync { syncNow() }

    /** Resumes uploads for the operators whose credentials were refused. Call it after a sign-in. */
    public fun credentialsChanged(): Unit = session.callAsync { credentialsChanged() }

    /** Closes the open connections, and retries soon on [network]. The Android library calls it automatically. */
    @JvmOverloads
    public fun networkChanged(network: Network = Network()): Unit =
        session.networkChanged(requireNonNull("network", network))

    /** Starts an upload immediately, and waits up to [timeout] until nothing more can be uploaded. */
    public suspend fun drain(timeout: Duration): Drained = session.await { drain(timeout.toFfi()).toApi() }

    /**
     * Uploads for up to [timeout], then reports whether every document is on the server. Call it at the end of a shift.
     *
     * @param operator restricts the report to this operator's documents
     * @param since counts only the synced documents from this time on; unsynced ones are always reported
     */
    public suspend fun handover(
        operator: String? = null,
        since: Long? = null,
        timeout: Duration = HANDOVER_TIMEOUT,
    ): Handover = session.await { handover(FfiShift(operator, since), timeout.toFfi(), session.locale).toApi() }

    /** Stops uploading and closes the store, which may block briefly. Uploads resume when it is next opened. */
    override fun close(): Unit = session.close()

    /** The factory methods and the logger. */
    public companion object {
        internal val HANDOVER_TIMEOUT = 20.seconds

        /** Receives the log lines, which never contain payloads or tokens. The default is `java.util.logging`. */
        @JvmStatic
        @Volatile
        public var logger: Logger = Logger.JAVA_UTIL_LOGGING
            set(logger) {
                field = requireNonNull("logger", logger)
            }

        /**
         * Opens or creates the store in the directory [folder], and starts uploading.
         *
         * @param config JSON; only `terminalId` and `backend.url` are required
         */
        @JvmStatic
        @JvmOverloads
        public fun open(folder: File, config: String, options: Options = Options()): Stowline {
            requireNonNull("folder" to folder, "config" to config, "options" to options)
            return Stowline(Session({ folder }, config, options).apply { open() })
        }

        /** Opens the store, and uploads each operator's documents with the bearer token that [token] returns. */
        @JvmSynthetic
        public fun open(folder: File, config: String, token: suspend (operator: String?) -> String?): Stowline =
            open(folder, config, Options(Credentials.bearer(token)))

        /**
         * Like [open], but does no I/O on the calling thread, and calls [folder] on another.
         *
         * If opening fails, [Summary.openFailure] has the cause, and each later call retries and throws it.
         */
        @JvmStatic
        public fun openInBackground(folder: () -> File, config: String, options: Options): Stowline {
            requireNonNull("folder" to folder, "config" to config, "options" to options)
            return Stowline(Session(folder, config, options).apply { callAsync {} })
        }
    }
}
