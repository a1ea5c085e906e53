package dev.stowline

import dev.stowline.internal.requireNonNull
import kotlinx.coroutines.runInterruptible

/**
 * Supplies the headers that authenticate each request.
 *
 * It is called off the main thread, and may block. If it throws or exceeds `submit.timeoutMs`, that operator's
 * documents stay queued.
 */
public fun interface Credentials {
    /** Returns the headers for [request]. */
    public suspend fun headers(request: Request): Map<String, String>

    /**
     * The request that is about to be sent.
     *
     * @property operator the operator of the request's documents; null for readings and for a probe with an empty queue
     * @property body exactly as it is sent, after any compression, so that it can be signed
     * @property wasRefused the backend refused this operator's previous headers, so the app should refresh them
     */
    public class Request(
        public val operator: String?,
        public val method: String,
        public val url: String,
        public val body: ByteArray,
        public val wasRefused: Boolean,
    )

    /** [Credentials] for Java. */
    public fun interface Blocking {
        /** Returns the headers for [request]. */
        @Throws(Exception::class)
        public fun headers(request: Request): Map<String, String>
    }

    /** The factory methods. */
    public companion object {
        /** Sends [token] as the bearer token of every request. */
        @JvmStatic
        public fun bearer(token: String): Credentials = FixedToken(requireNonNull("token", token))

        /** Sends the bearer token that [token] returns for each operator. If it is null, their documents wait. */
        @JvmSynthetic
        public fun bearer(token: suspend (operator: String?) -> String?): Credentials =
            Credentials { request -> buildBearerHeader(checkNotNull(token(request.operator)) { "no token" }) }

        /** Sends the headers that [credentials] returns. Its thread is interrupted after `submit.timeoutMs`. */
        @JvmStatic
        public fun blocking(credentials: Blocking): Credentials {
            requireNonNull("credentials" to credentials)
            return Credentials { request -> runInterruptible { credentials.headers(request) } }
        }
    }
}

/** The same token for all operators, so their documents can share a request. */
internal class FixedToken(val token: String) : Credentials {
    override suspend fun headers(request: Credentials.Request) = buildBearerHeader(token)
}

private fun buildBearerHeader(token: String) = mapOf("Authorization" to "Bearer ${token.trim()}")
