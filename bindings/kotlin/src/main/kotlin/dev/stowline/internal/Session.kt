package dev.stowline.internal

import dev.stowline.Document
import dev.stowline.Logger
import dev.stowline.Network
import dev.stowline.Options
import dev.stowline.Query
import dev.stowline.StowlineException
import dev.stowline.Summary
import dev.stowline.internal.ffi.CatalogHandle
import dev.stowline.internal.ffi.ChangeSubscription
import dev.stowline.internal.ffi.ConfigHandle
import dev.stowline.internal.ffi.ForeignHttpClient
import dev.stowline.internal.ffi.StowlineHandle
import dev.stowline.internal.ffi.SummarySubscription
import dev.stowline.internal.http.createOkHttpAdapter
import kotlinx.coroutines.CoroutineExceptionHandler
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.SupervisorJob
import kotlinx.coroutines.cancel
import kotlinx.coroutines.currentCoroutineContext
import kotlinx.coroutines.flow.MutableStateFlow
import kotlinx.coroutines.flow.StateFlow
import kotlinx.coroutines.flow.asStateFlow
import kotlinx.coroutines.launch
import kotlinx.coroutines.sync.Mutex
import kotlinx.coroutines.sync.withLock
import kotlinx.coroutines.withContext
import java.io.File
import java.util.Collections
import java.util.WeakHashMap
import kotlin.coroutines.ContinuationInterceptor

/** Owns one native handle: opens it lazily, dispatches calls to it, and closes it. */
internal class Session(
    private val getDirectory: () -> File,
    private val config: String,
    private val options: Options,
    private val createHttpClient: (ConfigHandle, Options) -> ForeignHttpClient = ::createOkHttpAdapter,
) {
    init {
        NativeLibrary.loadInBackground()
    }

    /** Logs uncaught exceptions, which would otherwise crash the app. */
    val scope = CoroutineScope(
        SupervisorJob() + Dispatchers.IO + CoroutineExceptionHandler { _, error -> log(Logger.Level.ERROR, "$error") },
    )

    private val latestSummary = MutableStateFlow(Summary())
    val summary: StateFlow<Summary> = latestSummary.asStateFlow()
    private val summaryLock = Mutex()

    val locale: String get() = options.platform.locale.language

    @Volatile private var handle: StowlineHandle? = null

    /** Guarded by `this`. Each keeps the native store, and so the app's callbacks, alive until it is closed or collected. */
    private val catalogHandles = Collections.newSetFromMap(WeakHashMap<CatalogHandle, Boolean>())

    @Volatile private var httpClient: ForeignHttpClient? = null

    @Volatile private var isClosed = false

    @Volatile private var network: Network? = null

    /** Runs [block] on the calling thread. Opens the store first if it is not open yet. */
    inline fun <T> call(block: StowlineHandle.() -> T): T = withErrorMapping({ isClosed }) { open().block() }

    suspend fun <T> read(block: StowlineHandle.() -> T): T = withContext(Dispatchers.IO) { call(block) }

    /** Runs [block] on [Dispatchers.IO], and returns its result even if the caller is cancelled. */
    suspend fun <T> write(block: StowlineHandle.() -> T): T =
        when (currentCoroutineContext()[ContinuationInterceptor]) {
            Dispatchers.IO -> call(block)
            else -> withContext(NonCancellable) { read(block) }
        }

    /** A [call] that queues an upload. It notifies the platform before it returns. */
    fun <T> enqueueBlocking(block: StowlineHandle.() -> T): T = call(block).also { options.platform.onQueued() }

    /** A [write] that queues an upload. */
    suspend fun <T> enqueue(block: StowlineHandle.() -> T): T = write { enqueueBlocking(block) }

    /** Serialized, so that an older summary never replaces a newer one. */
    suspend fun refreshSummary(): Summary = summaryLock.withLock {
        read { summary(locale).toApi() }.also { latestSummary.value = it }
    }

    /** Runs an async native call without blocking a thread. Cancelling the caller cancels the call. */
    suspend fun <T> await(block: suspend StowlineHandle.() -> T): T = withContext(Dispatchers.IO) { call { block() } }

    /** Runs [block] in the background, unless the store is closed. */
    fun callAsync(block: StowlineHandle.() -> Unit) {
        scope.launch { ignoreIfClosed { call(block) } }
    }

    /** Background calls can be reordered, so each one passes the most recent network. */
    fun networkChanged(latest: Network) {
        network = latest
        callAsync { synchronized(this) { networkChanged((network ?: latest).toFfi()) } }
    }

    /** Subscribes, calls [onChange] with an empty list, and then with each change until it returns false. */
    suspend fun collectChanges(query: Query, onChange: suspend (List<Document>) -> Boolean): Unit = ignoreIfClosed {
        // With the store open, subscribing does no I/O. It stays on this thread, so no change is lost in a dispatch.
        val subscribe: StowlineHandle.() -> ChangeSubscription = { changes(query.toFilter()) }
        val changes = if (handle != null) call(subscribe) else write(subscribe)
        changes.use {
            var changed: List<Document>? = emptyList()
            while (changed != null && onChange(changed)) {
                changed = await { changes.next(locale)?.map { it.toApi() } }
            }
        }
    }

    fun open(): StowlineHandle = handle ?: synchronized(this) {
        if (isClosed) throw createClosedException()
        handle ?: try {
            withErrorMapping({ false }) {
                NativeLibrary.load()
                openNative().also(::attachHandle)
            }
        } catch (error: StowlineException) {
            latestSummary.value = Summary(message = error.message.orEmpty(), openFailure = error)
            throw error
        }
    }

    fun openCatalog(name: String, operator: String?): CatalogHandle =
        synchronized(this) { open().getCatalog(name, operator).also(catalogHandles::add) }

    fun close() {
        val open = synchronized(this) {
            isClosed = true
            catalogHandles.forEach(CatalogHandle::close)
            handle.also { handle = null }
        }
        open?.use { it.shutDown() }
        // Closing a TLS socket writes to it, which Android forbids on the main thread.
        CoroutineScope(Dispatchers.IO).launch { runCatching { httpClient?.closeConnections() } }
        scope.cancel()
        options.platform.onClosed()
    }

    private fun openNative(): StowlineHandle = ConfigHandle(config, options.terminalId).use { configHandle ->
        forwardLogs()
        val path = callPlatform("the store's directory") { getDirectory().path }
        val keys = options.keyProvider?.readKeys(File(path))
        val openOptions = callPlatform("the trusted roots or the network") {
            options.toFfi(configHandle, createHttpClient(configHandle, options).also { httpClient = it }, keys)
        }
        StowlineHandle.open(path, configHandle, openOptions)
    }

    private fun attachHandle(opened: StowlineHandle) {
        val summaries = opened.summaries()
        try {
            latestSummary.value = opened.summary(locale).toApi()
        } catch (error: Throwable) {
            summaries.close()
            opened.use { it.shutDown() }
            throw error
        }
        handle = opened
        scope.launch { refreshSummaryOnChange(summaries) }.invokeOnCompletion { summaries.close() }
    }

    private suspend fun refreshSummaryOnChange(summaries: SummarySubscription) {
        while (summaries.changed()) {
            try {
                ignoreIfClosed { refreshSummary() }
            } catch (error: StowlineException) {
                log(Logger.Level.WARNING, "cannot read the summary: ${error.message}")
            }
        }
    }

    inline fun ignoreIfClosed(block: () -> Unit) {
        try {
            block()
        } catch (_: StowlineException.Closed) {
            // Closing completes flows and background calls normally.
        }
    }
}
