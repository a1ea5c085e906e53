package dev.stowline

import dev.stowline.internal.http.SystemRoots
import dev.stowline.internal.requireNonNull
import okhttp3.OkHttpClient
import java.security.cert.X509Certificate
import java.util.Locale

/**
 * The settings that an app supplies in code rather than in the config.
 *
 * @property terminalId overrides the config's, for apps that ship one config to every device
 * @property clock replaces the system clock for document numbers and times, in tests
 * @property httpClient the app's client, whose interceptors, certificate pins, trust manager, DNS and proxy then apply
 *   to uploads. Its timeouts, retries, redirects, cache and connection pool do not, and it is not modified.
 *   A request to a presigned URL also bypasses its interceptors, authenticator and cookies.
 * @property keyProvider encrypts the store, which then opens only with that key
 */
public data class Options @JvmOverloads constructor(
    val credentials: Credentials? = null,
    val terminalId: String? = null,
    val platform: Platform = Platform.JVM,
    val clock: Clock? = null,
    val httpClient: OkHttpClient? = null,
    val keyProvider: KeyProvider? = null,
) {
    init {
        requireNonNull("platform" to platform)
    }

    /** Returns a copy that uploads through [httpClient]. It is for Java, which has no named arguments. */
    public fun withHttpClient(httpClient: OkHttpClient): Options =
        copy(httpClient = requireNonNull("httpClient", httpClient))

    /** Returns a copy that encrypts the store with the key of [keyProvider]. */
    public fun withKeyProvider(keyProvider: KeyProvider): Options =
        copy(keyProvider = requireNonNull("keyProvider", keyProvider))
}

/** A source of the current time. It must not call Stowline. */
public fun interface Clock {
    /** Returns the milliseconds since the Unix epoch. */
    public fun nowMillis(): Long
}

/**
 * The host's current network.
 *
 * @property isMetered the network is metered, so `attachments.uploadOnMetered` and
 *   `observability.uploadNetworkOnly` apply
 * @property proxy an HTTP proxy, as `http://host:port`, in place of the HTTP client's; `backend.proxy` overrides it
 */
public data class Network @JvmOverloads constructor(val isMetered: Boolean = false, val proxy: String? = null)

/** The operating system's services. The defaults are those of a desktop or server JVM. */
public interface Platform {
    /** The language of labels and sentences, unless the config sets one. */
    public val locale: Locale get() = Locale.getDefault()

    /**
     * Returns the root certificates for an `https` backend. `backend.caFile` adds to them.
     *
     * Unless this is overridden, the trust manager of the HTTP client applies.
     */
    public fun trustedRoots(): List<X509Certificate> = SystemRoots

    /**
     * Returns the network for [backendUrl] when the store opens.
     *
     * @throws StowlineException.InvalidConfig if the system forbids that URL
     */
    public fun networkTo(backendUrl: String): Network = Network()

    /**
     * Called after a call has queued an upload and before it returns, to schedule work that outlives the process.
     *
     * It runs on the thread that wrote to the disk, and must not throw.
     */
    public fun onQueued() {}

    /** Called after the store is closed, possibly more than once. It must not throw. */
    public fun onClosed() {}

    /** The default platform. */
    public companion object {
        /** A desktop or server JVM. */
        @JvmField
        public val JVM: Platform = object : Platform {}
    }
}
