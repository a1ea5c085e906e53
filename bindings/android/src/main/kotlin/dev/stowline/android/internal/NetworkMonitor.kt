package dev.stowline.android.internal

import android.content.Context
import android.net.ConnectivityManager
import dev.stowline.Network
import dev.stowline.internal.http.HttpRouteProvider
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.flow
import okhttp3.OkHttpClient
import java.net.URL
import kotlin.time.Duration.Companion.milliseconds

/** Tracks the routes to the backend. Only a request can tell whether one works. */
internal class NetworkMonitor(private val context: Context) : HttpRouteProvider {
    private val connectivity by lazy { context.requireSystemService<ConnectivityManager>() }
    private val started = CompletableDeferred<Unit>()

    @Volatile private lateinit var backendUrl: URL

    @Volatile private var state = NetworkState()

    /** Returns the network when the store opens. */
    fun start(backendUrl: URL): Network {
        this.backendUrl = backendUrl
        updateState()
        started.complete(Unit)
        return Network(state.isMetered)
    }

    /** Emits each later network. */
    fun observeChanges(): Flow<Network> = flow {
        started.await()
        context.observeNetworkEvents().collect {
            delay(DEBOUNCE_DELAY)
            if (updateState()) emit(Network(state.isMetered))
        }
    }

    override fun createRoutes(client: OkHttpClient): List<OkHttpClient> {
        val lanClient = runAndLogFailure("bind to the local network") {
            state.bypassedLan?.let { LanRoute(connectivity, it).bindClient(client, backendUrl.host) }
        }
        return listOfNotNull(lanClient, client)
    }

    override fun getUnreachableHint() = context.describeMissingLocalNetworkPermission()

    /** Returns true if the state has changed. */
    @Synchronized
    private fun updateState(): Boolean {
        val previous = state
        state =
            runAndLogFailure("read the network state") { connectivity.getNetworkState(backendUrl) } ?: NetworkState()
        return state != previous
    }

    private companion object {
        /** One change causes a burst of callbacks, which arrive before the system's getters reflect it. */
        val DEBOUNCE_DELAY = 250.milliseconds
    }
}
