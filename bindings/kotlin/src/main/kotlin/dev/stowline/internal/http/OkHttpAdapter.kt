package dev.stowline.internal.http

import dev.stowline.Options
import dev.stowline.internal.ffi.ConfigHandle
import dev.stowline.internal.ffi.ForeignHttpClient
import dev.stowline.internal.ffi.ForeignOutcome
import dev.stowline.internal.ffi.ForeignRequest
import dev.stowline.internal.ffi.core.ConnectFailure
import dev.stowline.internal.ffi.core.HttpError
import dev.stowline.internal.ffi.core.Network
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.SupervisorJob
import kotlinx.coroutines.async
import kotlinx.coroutines.withTimeout
import kotlinx.coroutines.withTimeoutOrNull
import okhttp3.OkHttpClient
import java.util.concurrent.atomic.AtomicInteger
import kotlin.time.Duration
import kotlin.time.Duration.Companion.milliseconds
import kotlin.time.TimeSource

/** Implemented by a platform that has more than one route to the backend. */
internal interface HttpRouteProvider {
    /** Returns a variant of [client] for each route on the current network, in order of preference. */
    fun createRoutes(client: OkHttpClient): List<OkHttpClient> = listOf(client)

    /** Returns a platform setting that may be what makes the backend unreachable, or null. */
    fun getUnreachableHint(): String? = null
}

internal fun createOkHttpAdapter(config: ConfigHandle, options: Options): ForeignHttpClient =
    OkHttpAdapter(ClientFactory(config, options), options.platform as? HttpRouteProvider ?: DefaultRouteProvider)

private object DefaultRouteProvider : HttpRouteProvider

/**
 * The core's HTTP client on the JVM and Android.
 *
 * It transmits a request at most once, and reports "not sent" only when that is certain; [Exchange] enforces both. A
 * request that was not sent on one route is tried on the next.
 */
private class OkHttpAdapter(private val clientFactory: ClientFactory, private val routeProvider: HttpRouteProvider) :
    ForeignHttpClient {
    /** Not a child of the caller: cancelling a call does not interrupt a DNS lookup or an app's interceptor. */
    private val callScope = CoroutineScope(SupervisorJob() + Dispatchers.IO.limitedParallelism(MAX_THREADS))

    @Volatile private var backendRoutes = Routes(systemProxy = null, isPresigned = false)

    /** Separate, because an object store may be on the internet while the backend is on the LAN. */
    @Volatile private var presignedRoutes = Routes(systemProxy = null, isPresigned = true)

    override suspend fun send(request: ForeignRequest): ForeignOutcome {
        val connectDeadline = TimeSource.Monotonic.markNow() + request.connectTimeoutMs.toLong().milliseconds
        val routes = if (request.isPresigned) presignedRoutes else backendRoutes
        val clients = runCatching { routes.awaitClients(timeout = -connectDeadline.elapsedNow()) }
            .getOrElse { return createNotSentOutcome(it) }
        var remainingRoutes = clients.size
        while (true) {
            val index = routes.preferredIndex.get()
            val outcome = sendOnRoute(clients[index], request, -connectDeadline.elapsedNow())
            val error = (outcome as? ForeignOutcome.Failure)?.error as? HttpError.NotSent ?: return outcome
            routes.preferredIndex.compareAndSet(index, (index + 1) % clients.size)
            if (--remainingRoutes == 0 || connectDeadline.hasPassedNow()) return ForeignOutcome.Failure(addHint(error))
        }
    }

    override fun closeConnections() {
        for (clients in listOf(backendRoutes.clients, presignedRoutes.clients)) {
            if (clients.isInitialized()) clients.value.forEach { it.connectionPool.evictAll() }
        }
    }

    override fun setNetwork(network: Network) {
        closeConnections()
        backendRoutes = Routes(network.proxy, isPresigned = false)
        presignedRoutes = Routes(network.proxy, isPresigned = true)
    }

    /** [connectTimeout] covers the interceptors, DNS, every address and TLS. OkHttp's own covers one TCP connect. */
    private suspend fun sendOnRoute(
        client: OkHttpClient,
        request: ForeignRequest,
        connectTimeout: Duration,
    ): ForeignOutcome {
        val exchange = runCatching { Exchange(client, request) }.getOrElse { return createNotSentOutcome(it) }
        // Under `enqueue`, an interceptor's runtime exception would crash the app.
        val outcome = callScope.async { exchange.execute() }
        try {
            return withTimeoutOrNull(connectTimeout) { outcome.await() } ?: exchange.abortIfNotSent() ?: outcome.await()
        } finally {
            if (!outcome.isCompleted) exchange.cancel()
        }
    }

    private fun addHint(error: HttpError.NotSent): HttpError {
        val hint = runCatching { routeProvider.getUnreachableHint() }.getOrNull()
        if (hint == null || error.cause != ConnectFailure.UNREACHABLE) return error
        return error.copy(detail = "${error.detail}; $hint")
    }

    /** The routes on one network. The last one that connected is tried first. */
    private inner class Routes(systemProxy: String?, isPresigned: Boolean) {
        /** Created on first use, because loading a trust store takes longer than opening a store. */
        val clients = lazy { routeProvider.createRoutes(clientFactory.createClient(systemProxy, isPresigned)) }
        val preferredIndex = AtomicInteger()

        suspend fun awaitClients(timeout: Duration) = when {
            clients.isInitialized() -> clients.value
            else -> withTimeout(timeout) { callScope.async { clients.value }.await() }
        }
    }

    private companion object {
        /** Limits the threads that interceptors which never return can occupy. */
        const val MAX_THREADS = 16
    }
}
