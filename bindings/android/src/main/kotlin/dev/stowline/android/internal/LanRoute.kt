package dev.stowline.android.internal

import android.net.ConnectivityManager
import android.net.Network
import okhttp3.Dns
import okhttp3.OkHttpClient
import java.net.Inet6Address
import java.net.InetAddress
import java.net.Proxy
import java.net.UnknownHostException
import java.util.concurrent.FutureTask
import java.util.concurrent.TimeUnit
import javax.net.SocketFactory
import kotlin.concurrent.thread

/**
 * The route over [lan], a Wi-Fi or Ethernet network that is not the default, usually because it has no internet.
 *
 * Only Stowline's sockets are bound to it. Binding the process would disconnect the rest of the app from the internet.
 */
internal class LanRoute(private val connectivity: ConnectivityManager, private val lan: Network) {
    /** Returns [client] bound to the LAN, or null if it has its own routing or [host] cannot be on the LAN. */
    fun bindClient(client: OkHttpClient, host: String): OkHttpClient? {
        val hasOwnRouting = client.socketFactory != SocketFactory.getDefault() ||
            (client.proxy ?: Proxy.NO_PROXY) != Proxy.NO_PROXY
        // OkHttp does not pass an IP address to its Dns.
        if (hasOwnRouting || (IP_ADDRESS.matches(host) && !isLocal(InetAddress.getByName(host)))) return null
        return client.newBuilder()
            .socketFactory(lan.socketFactory)
            .dns(LanDns(client.dns))
            .connectTimeout(CONNECT_TIMEOUT_MS, TimeUnit.MILLISECONDS)
            .build()
    }

    /** True for a private address, and for one that the LAN has a specific route to. */
    private fun isLocal(address: InetAddress) = address.isSiteLocalAddress ||
        address.isUniqueLocal ||
        connectivity.getLinkProperties(lan)?.routes.orEmpty().any { !it.isDefaultRoute && it.matches(address) }

    /** fc00::/7. */
    private val InetAddress.isUniqueLocal get() = this is Inet6Address && address[0].toInt() and 0xFE == 0xFC

    /** Resolves to local addresses only. A host with a public address stays on the default network. */
    private inner class LanDns(private val defaultDns: Dns) : Dns {
        override fun lookup(hostname: String): List<InetAddress> {
            val isPublic = lookUpOnDefaultNetwork(hostname).any { !isLocal(it) }
            val addresses = if (isPublic) emptyList() else lan.getAllByName(hostname).filter(::isLocal)
            return addresses.ifEmpty { throw UnknownHostException("$hostname has no address on the local network") }
        }

        /** Has a timeout, because on a weak cellular signal a lookup can take longer than the request may. */
        private fun lookUpOnDefaultNetwork(hostname: String): List<InetAddress> {
            val lookup = FutureTask { defaultDns.lookup(hostname) }
            thread(isDaemon = true, name = "stowline-dns", block = lookup::run)
            return runCatching { lookup.get(LOOKUP_TIMEOUT_MS, TimeUnit.MILLISECONDS) }.getOrDefault(emptyList())
        }
    }

    /** The timeouts leave most of the default `submit.timeoutMs` for the default network. */
    private companion object {
        const val LOOKUP_TIMEOUT_MS = 1_000L
        const val CONNECT_TIMEOUT_MS = 2_000L
        val IP_ADDRESS = Regex("""[\d.]+|.*:.*""")
    }
}
