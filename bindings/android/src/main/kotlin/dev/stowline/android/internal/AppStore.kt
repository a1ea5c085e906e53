package dev.stowline.android.internal

import android.content.Context
import dev.stowline.Options
import dev.stowline.Platform
import dev.stowline.Stowline
import dev.stowline.internal.http.HttpRouteProvider
import kotlinx.coroutines.cancel
import kotlinx.coroutines.flow.MutableStateFlow
import kotlinx.coroutines.flow.filterNotNull
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.launch
import java.io.File
import java.net.URL

/** The app's store, connected to the job scheduler, the networks and the locale while it is open. */
internal class AppStore private constructor(
    private val context: Context,
    config: String,
    options: Options,
    previous: Stowline?,
) {
    private val scope = createBackgroundScope()
    private val networkMonitor = NetworkMonitor(context)
    val jobScheduler = UploadJobScheduler(context)
    private val isEncrypted = options.keyProvider != null

    /** Reading it blocks until the previous store is closed, whichever thread closes it. */
    private val previousClosure = lazy { previous?.close() }

    // Initialized last, because it calls the platform immediately.
    val stowline = Stowline.openInBackground(::awaitStoreDirectory, config, options.copy(platform = AndroidPlatform()))

    private fun awaitStoreDirectory(): File {
        // A plaintext store cannot be encrypted while it is open.
        if (isEncrypted) previousClosure.value
        // Auto Backup excludes this directory. A copy on another device would issue the same numbers.
        return File(context.noBackupFilesDir, "stowline")
    }

    private fun start() {
        scope.launch { jobScheduler.trackStore(stowline) }
        scope.launch { networkMonitor.observeChanges().collect { stowline.networkChanged(it) } }
        scope.launch {
            context.observeLocaleChanges().collect {
                runAndLogFailure("localize the summary") { stowline.refreshSummary() }
            }
        }
    }

    private inner class AndroidPlatform :
        Platform,
        HttpRouteProvider by networkMonitor {
        override val locale get() = context.locale

        override fun networkTo(backendUrl: String) =
            networkMonitor.start(URL(backendUrl).also(::requireCleartextPermitted))

        override fun onQueued() = jobScheduler.onQueued()

        override fun onClosed() {
            current.compareAndSet(this@AppStore, null)
            scope.cancel()
        }
    }

    companion object {
        private val current = MutableStateFlow<AppStore?>(null)

        @Synchronized
        fun open(context: Context, config: String, options: Options): Stowline {
            val previous = current.value
            val store = AppStore(context, config, options, previous?.stowline).apply { start() }
            current.value = store
            // Closing may wait for a request. Until then both stores may be open, as in two processes.
            createBackgroundScope().launch { store.previousClosure.value }
            return store.stowline
        }

        suspend fun awaitOpen(): AppStore = current.filterNotNull().first()
    }
}
