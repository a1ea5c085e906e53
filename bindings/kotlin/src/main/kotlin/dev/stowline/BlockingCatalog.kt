package dev.stowline

import dev.stowline.BlockingStowline.Listener
import dev.stowline.BlockingStowline.Subscription
import dev.stowline.internal.Session
import dev.stowline.internal.requireNonNull
import dev.stowline.internal.runUninterruptibly
import dev.stowline.internal.subscribe
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.withContext
import java.util.concurrent.Executor
import kotlin.time.Duration.Companion.milliseconds

/** [Catalog] for Java. Methods that return a result block, so call them off the main thread. */
public class BlockingCatalog internal constructor(private val catalog: Catalog, private val session: Session) {
    /** One or more calls on a catalog. */
    public fun interface Reader<out T> {
        /** Runs on a background thread, and may run more than once. */
        public fun read(catalog: BlockingCatalog): T
    }

    /** See [Catalog.getRow]. */
    public fun getRow(key: String): String? = runUninterruptibly { catalog.getRow(key) }

    /** See [Catalog.findRows]. */
    public fun findRows(field: String, value: String): List<String> =
        runUninterruptibly { catalog.findRows(field, value) }

    /** See [Catalog.searchRows]. */
    @JvmOverloads
    public fun searchRows(text: String, limit: Int = Catalog.DEFAULT_LIMIT): List<String> =
        runUninterruptibly { catalog.searchRows(text, limit) }

    /** See [Catalog.listRows]. */
    @JvmOverloads
    public fun listRows(page: RowPage = RowPage()): List<String> = runUninterruptibly { catalog.listRows(page) }

    /** See [Catalog.listUnreflectedDocuments]. */
    public fun listUnreflectedDocuments(kind: String): List<UnreflectedDocument> =
        runUninterruptibly { catalog.listUnreflectedDocuments(kind) }

    /** See [Catalog.getStatus]. */
    public fun getStatus(): CatalogStatus = runUninterruptibly { catalog.getStatus() }

    /** See [Catalog.refresh]. */
    @JvmOverloads
    public fun refresh(timeoutMillis: Long = Catalog.REFRESH_TIMEOUT.inWholeMilliseconds): CatalogStatus =
        runUninterruptibly { catalog.refresh(timeoutMillis.milliseconds) }

    /** See [Catalog.deleteCopy]. */
    public fun deleteCopy(): Unit = runUninterruptibly { catalog.deleteCopy() }

    /** See [Catalog.readVersion]. */
    public fun <T> readVersion(reader: Reader<T>): T = runUninterruptibly { catalog.readVersion(toQuery(reader)) }

    /** See [Catalog.observe]. */
    @JvmOverloads
    public fun <T> observe(
        kind: String? = null,
        reader: Reader<T>,
        executor: Executor,
        listener: Listener<T>,
    ): Subscription = session.subscribe(catalog.observe(kind, toQuery(reader)), executor, listener)

    /** See [Catalog.observeStatus]. */
    public fun observeStatus(executor: Executor, listener: Listener<CatalogStatus>): Subscription =
        session.subscribe(catalog.observeStatus(), executor, listener)

    private fun <T> toQuery(reader: Reader<T>): suspend Catalog.() -> T {
        requireNonNull("reader" to reader)
        return { withContext(Dispatchers.IO) { reader.read(this@BlockingCatalog) } }
    }
}
