package dev.stowline

import dev.stowline.internal.Session
import dev.stowline.internal.ffi.StowlineHandle
import dev.stowline.internal.requireNonNull
import dev.stowline.internal.requireValid
import dev.stowline.internal.toApi
import dev.stowline.internal.toFfi
import dev.stowline.internal.toFfiCount
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.conflate
import kotlinx.coroutines.flow.distinctUntilChanged
import kotlinx.coroutines.flow.distinctUntilChangedBy
import kotlinx.coroutines.flow.flow
import kotlinx.coroutines.flow.map
import kotlinx.coroutines.flow.merge
import kotlinx.coroutines.flow.transform
import kotlin.time.Duration
import kotlin.time.Duration.Companion.minutes

/**
 * The terminal's copy of a catalog: read-only JSON rows, each with a key.
 *
 * Queries need no network, and each sees one complete version. They return each row's text as the server wrote it. Until
 * the first refresh completes there are no rows, and [CatalogStatus.hasCopy] is false. Java callers use [blocking].
 */
public class Catalog internal constructor(private val session: Session, name: String, operator: String?) {
    /** Read it only within a call of [session], which maps its errors. After a failure the next read tries again. */
    private val handle by lazy { session.openCatalog(name, operator) }

    /** The API for Java: blocking calls and listeners. */
    @get:JvmName("blocking")
    public val blocking: BlockingCatalog get() = BlockingCatalog(this, session)

    /** Returns the row with [key], or null. A numeric key is given as its text. */
    public suspend fun getRow(key: String): String? {
        requireValid("key" to key)
        return session.read { handle.getRow(key) }
    }

    /** Returns the rows whose indexed [field] has [value], by key. Values of 8 to 14 digits are compared as GTINs. */
    public suspend fun findRows(field: String, value: String): List<String> {
        requireValid("field" to field, "value" to value)
        return session.read { handle.findRows(field, value) }
    }

    /** Returns up to [limit] rows whose names contain every word of [text], in any letter case or character width. */
    public suspend fun searchRows(text: String, limit: Int = DEFAULT_LIMIT): List<String> {
        requireValid("text" to text)
        return session.read { handle.searchRows(text, limit.toFfiCount()) }
    }

    /** Returns a [page] of the sorted rows. */
    public suspend fun listRows(page: RowPage = RowPage()): List<String> {
        requireValid("page" to page)
        return session.read { handle.listRows(page.toFfi()) }
    }

    /**
     * Returns this store's documents of [kind] whose effects this version lacks, by sequence: those that are not applied
     * yet, and those that were applied after it. Voided ones are omitted.
     *
     * To combine them with rows, call both within [readVersion] or [observe].
     */
    public suspend fun listUnreflectedDocuments(kind: String): List<UnreflectedDocument> {
        requireValid("kind" to kind)
        return session.read { handle.listUnreflectedDocuments(kind, session.locale).map { it.toApi() } }
    }

    /** Returns its age, and the progress and the failure of its refresh. */
    public suspend fun getStatus(): CatalogStatus = session.read { handle.getStatus().toApi() }

    /**
     * Uploads the documents that wait, and then brings the copy up to date. It is current if [CatalogStatus.failure] is null.
     *
     * After a failure, a timeout or a cancellation readers see the previous version, and the next refresh continues this one.
     */
    public suspend fun refresh(timeout: Duration = REFRESH_TIMEOUT): CatalogStatus =
        session.await { handle.refresh(timeout.toFfi()).toApi() }

    /** Deletes the copy, as at a sign-out. An operator's copy is then no longer refreshed automatically. */
    public suspend fun deleteCopy(): Unit = session.write { handle.deleteCopy() }

    /** Runs [query], and runs it again if a refresh completed meanwhile, so that all its calls see one version. */
    public suspend fun <T> readVersion(query: suspend Catalog.() -> T): T {
        requireNonNull("query" to query)
        val getVersion: StowlineHandle.() -> Long? = { handle.getStatus().version }
        while (true) {
            val version = session.read(getVersion)
            val result = query()
            if (session.read(getVersion) == version) return result
        }
    }

    /**
     * Emits the result of [query], initially and whenever it changes: `observe { findRows("barcodes", code) }`.
     *
     * @param kind also runs [query] when a document of this kind changes, for [listUnreflectedDocuments]
     */
    public fun <T> observe(kind: String? = null, query: suspend Catalog.() -> T): Flow<T> {
        requireNonNull("query" to query)
        val versions = observeFfiStatus().distinctUntilChangedBy { it.version }.map {}
        val documentChanges = flow {
            session.collectChanges(Query(kind = kind)) {
                emit(Unit)
                true
            }
        }
        return (if (kind == null) versions else merge(versions, documentChanges)).conflate()
            .transform { session.ignoreIfClosed { emit(readVersion(query)) } }
            .distinctUntilChanged()
    }

    /** Emits the status, initially and whenever more than its age changes. */
    public fun observeStatus(): Flow<CatalogStatus> = observeFfiStatus().map { it.toApi() }

    private fun observeFfiStatus() = flow {
        session.ignoreIfClosed {
            session.write { handle.observeStatus() }.use { subscription ->
                while (true) emit(session.await { subscription.next() } ?: break)
            }
        }
    }

    internal companion object {
        val DEFAULT_LIMIT = RowPage().limit
        val REFRESH_TIMEOUT = 5.minutes
    }
}
