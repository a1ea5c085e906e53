package dev.stowline.android.internal

import android.annotation.TargetApi
import android.content.BroadcastReceiver
import android.content.Context
import android.content.Intent
import android.content.IntentFilter
import android.net.ConnectivityManager
import android.net.LinkProperties
import android.net.Network
import android.net.NetworkCapabilities
import android.net.NetworkRequest
import android.net.Proxy
import android.os.Build
import kotlinx.coroutines.channels.awaitClose
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.callbackFlow
import kotlinx.coroutines.flow.conflate
import kotlinx.coroutines.flow.merge

/** Matches any network, including a VPN and one without validated internet access. */
internal fun createAnyNetworkRequest(): NetworkRequest = createRequestBuilder().build()

/** Like [createAnyNetworkRequest], for a network that is not metered. */
internal fun createUnmeteredNetworkRequest(): NetworkRequest =
    createRequestBuilder().addCapability(NetworkCapabilities.NET_CAPABILITY_NOT_METERED).build()

private fun createRequestBuilder() =
    NetworkRequest.Builder().removeCapability(NetworkCapabilities.NET_CAPABILITY_NOT_VPN)

/** Emits whenever a network or the proxy may have changed, and once after registering. */
internal fun Context.observeNetworkEvents(): Flow<Unit> = merge(
    observeCallbacks { registerNetworkCallback(createAnyNetworkRequest(), it) },
    observeCallbacks { registerForDefault(it) },
    observeProxyBroadcasts(),
).conflate()

/** Before API 24, a new default network is reported only as a change of one of the networks. */
@TargetApi(Build.VERSION_CODES.N)
private fun ConnectivityManager.registerForDefault(callback: ConnectivityManager.NetworkCallback) {
    if (Build.VERSION.SDK_INT >= Build.VERSION_CODES.N) registerDefaultNetworkCallback(callback)
}

private fun Context.observeCallbacks(register: ConnectivityManager.(ConnectivityManager.NetworkCallback) -> Unit) =
    callbackFlow {
        val connectivity = requireSystemService<ConnectivityManager>()
        val callback = ChangeCallback { trySend(Unit) }
        runAndLogFailure("register the network callback") { connectivity.register(callback) }
        send(Unit)
        // It throws if the callback was never registered.
        awaitClose { runCatching { connectivity.unregisterNetworkCallback(callback) } }
    }

private fun Context.observeProxyBroadcasts() = callbackFlow {
    val receiver = object : BroadcastReceiver() {
        override fun onReceive(context: Context, intent: Intent) {
            trySend(Unit)
        }
    }
    runAndLogFailure("register the proxy receiver") {
        registerReceiver(receiver, IntentFilter(Proxy.PROXY_CHANGE_ACTION))
    }
    awaitClose { runCatching { unregisterReceiver(receiver) } }
}

private class ChangeCallback(private val onChange: () -> Unit) : ConnectivityManager.NetworkCallback() {
    override fun onAvailable(network: Network) = onChange()

    override fun onLost(network: Network) = onChange()

    override fun onCapabilitiesChanged(network: Network, networkCapabilities: NetworkCapabilities) = onChange()

    override fun onLinkPropertiesChanged(network: Network, linkProperties: LinkProperties) = onChange()

    override fun onBlockedStatusChanged(network: Network, blocked: Boolean) = onChange()
}
