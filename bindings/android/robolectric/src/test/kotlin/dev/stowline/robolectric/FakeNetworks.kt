package dev.stowline.robolectric

import android.app.job.JobInfo
import android.net.ConnectivityManager
import android.net.ConnectivityManager.TYPE_MOBILE
import android.net.ConnectivityManager.TYPE_VPN
import android.net.ConnectivityManager.TYPE_WIFI
import android.net.IpPrefix
import android.net.LinkProperties
import android.net.Network
import android.net.NetworkCapabilities
import android.net.NetworkCapabilities.NET_CAPABILITY_INTERNET
import android.net.NetworkCapabilities.NET_CAPABILITY_NOT_METERED
import android.net.NetworkCapabilities.NET_CAPABILITY_NOT_RESTRICTED
import android.net.NetworkCapabilities.NET_CAPABILITY_NOT_VCN_MANAGED
import android.net.NetworkCapabilities.NET_CAPABILITY_TRUSTED
import android.net.NetworkCapabilities.NET_CAPABILITY_VALIDATED
import android.net.NetworkCapabilities.TRANSPORT_CELLULAR
import android.net.NetworkCapabilities.TRANSPORT_VPN
import android.net.NetworkCapabilities.TRANSPORT_WIFI
import android.net.NetworkInfo
import android.net.RouteInfo
import android.os.Build
import dev.stowline.handheld.support.context
import org.robolectric.Shadows.shadowOf
import org.robolectric.shadows.ShadowNetwork
import org.robolectric.shadows.ShadowNetworkInfo
import java.net.InetAddress

/** Simulates the device's networks. Robolectric uses a network's type as its id. */
@Suppress("DEPRECATION")
class FakeNetworks {
    private val connectivity = context.getSystemService(ConnectivityManager::class.java)!!
    private val shadow = shadowOf(connectivity)

    /** Has no internet access. Its subnet is the host's loopback range. */
    val wifi = createNetwork(TYPE_WIFI, TRANSPORT_WIFI, NET_CAPABILITY_NOT_METERED).also {
        val subnet = IpPrefix(InetAddress.getByName("127.0.0.0"), 8)
        shadow.setLinkProperties(it, LinkProperties().apply { addRoute(RouteInfo(subnet, subnet.address)) })
    }
    val cellular = createNetwork(TYPE_MOBILE, TRANSPORT_CELLULAR, NET_CAPABILITY_INTERNET, NET_CAPABILITY_VALIDATED)
    val vpn = createNetwork(TYPE_VPN, TRANSPORT_VPN, NET_CAPABILITY_INTERNET)

    val listeners get() = shadow.networkCallbacks.toList()

    /** Connects exactly [networks]. The first is the default. */
    fun connect(vararg networks: Network) {
        val before = connectivity.allNetworks.toSet()
        shadow.setActiveNetworkInfo(networks.firstOrNull()?.let(::createInfo))
        shadow.clearAllNetworks()
        networks.forEach { shadow.addNetwork(it, createInfo(it)) }
        for (listener in listeners) {
            (before - networks.toSet()).forEach(listener::onLost)
            networks.forEach(listener::onAvailable)
        }
    }

    fun change(network: Network, edit: NetworkCapabilities.() -> Unit) {
        val changed = NetworkCapabilities(connectivity.getNetworkCapabilities(network)).apply(edit)
        shadow.setNetworkCapabilities(network, changed)
        listeners.forEach { it.onCapabilitiesChanged(network, changed) }
    }

    /** Whether the default network meets the constraint of [job], by the framework's own matching. */
    fun satisfies(job: JobInfo): Boolean {
        val capabilities = connectivity.getNetworkCapabilities(connectivity.activeNetwork)
        return when {
            job.networkType == JobInfo.NETWORK_TYPE_NONE -> true
            Build.VERSION.SDK_INT >= Build.VERSION_CODES.R -> job.requiredNetwork!!.canBeSatisfiedBy(capabilities)
            else -> capabilities?.hasCapability(NET_CAPABILITY_VALIDATED) == true
        }
    }

    private fun createNetwork(type: Int, transport: Int, vararg extraCapabilities: Int): Network {
        val network = ShadowNetwork.newInstance(type)
        val capabilities = NetworkCapabilities().addTransportType(transport)
        extraCapabilities.forEach(capabilities::addCapability)
        capabilities.addCapability(NET_CAPABILITY_NOT_RESTRICTED).addCapability(NET_CAPABILITY_TRUSTED)
        if (Build.VERSION.SDK_INT >= Build.VERSION_CODES.S) capabilities.addCapability(NET_CAPABILITY_NOT_VCN_MANAGED)
        shadow.setNetworkCapabilities(network, capabilities)
        return network
    }

    private fun createInfo(network: Network) = ShadowNetworkInfo
        .newInstance(NetworkInfo.DetailedState.CONNECTED, shadowOf(network).netId, 0, true, NetworkInfo.State.CONNECTED)
}
