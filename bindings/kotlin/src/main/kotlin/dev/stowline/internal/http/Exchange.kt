package dev.stowline.internal.http

import com.sun.jna.Memory
import dev.stowline.internal.ffi.ForeignHeader
import dev.stowline.internal.ffi.ForeignOutcome
import dev.stowline.internal.ffi.ForeignRequest
import dev.stowline.internal.ffi.ResponseBody
import okhttp3.Headers
import okhttp3.Interceptor
import okhttp3.MediaType
import okhttp3.MediaType.Companion.toMediaTypeOrNull
import okhttp3.OkHttpClient
import okhttp3.Request
import okhttp3.RequestBody
import okhttp3.Response
import okhttp3.ResponseBody.Companion.toResponseBody
import okio.Buffer
import okio.BufferedSink
import okio.BufferedSource
import okio.GzipSource
import okio.buffer
import java.io.IOException
import java.net.ProtocolException
import java.net.SocketTimeoutException

/**
 * One request, and the evidence of what happened to it.
 *
 * Neither OkHttp nor an app's interceptors can be trusted for that: both may retry, and an interceptor may throw after a
 * success or return a response that no server sent. So [NETWORK_INTERCEPTOR], which runs directly before the socket
 * write, allows one transmission and records its response. The result of the interceptor chain is used only if it
 * agrees with that record.
 */
internal class Exchange(client: OkHttpClient, private val source: ForeignRequest) {
    private val request = buildRequest()
    private val call = client.newCall(request)

    // Guarded by `this`.
    private var transmittedRequest: Request? = null
    private var isAborted = false

    @Volatile private var isBodyRead = false

    @Volatile private var hasPassedAppInterceptors = false

    @Volatile private var hasBlockedResend = false

    @Volatile private var networkError: Throwable? = null

    @Volatile private var networkResponse: BufferedResponse? = null

    /** Sends the request on the calling thread. It does not throw. */
    fun execute(): ForeignOutcome {
        val result = runCatching {
            source.checkBodyFiles()
            call.execute().use(::bufferResponse)
        }
        val transmitted = abort()
            ?: return getUntransmittedOutcome(networkError ?: result.exceptionOrNull() ?: NoNetworkResponseException())
        val recorded = networkResponse
            ?: return createFailedOutcome(networkError ?: result.exceptionOrNull() ?: NoNetworkResponseException())
        // An interceptor may decrypt or unwrap the body.
        val intercepted = result.getOrNull()?.takeIf { it.status == recorded.status && !hasBlockedResend }
        return when {
            intercepted != null -> intercepted.toOutcome()

            // An interceptor sent a request of its own, such as a token refresh, and the record may be its response.
            transmitted.method != request.method || transmitted.url.encodedPath != request.url.encodedPath ->
                createFailedOutcome(result.exceptionOrNull() ?: NoNetworkResponseException())

            else -> runCatching { recorded.decompress().toOutcome() }.getOrElse(::createFailedOutcome)
        }
    }

    /** Ends the connect phase. Returns null if the request has been transmitted, in which case the call continues. */
    fun abortIfNotSent(): ForeignOutcome? =
        if (abort() == null) getUntransmittedOutcome(SocketTimeoutException("connect timed out")) else null

    fun cancel() {
        abort()
        call.cancel()
    }

    /** Prevents any later transmission, and returns the request that was transmitted, if any. */
    @Synchronized
    private fun abort(): Request? {
        isAborted = true
        return transmittedRequest
    }

    /** An interceptor that read the body and did not pass it on may have sent it through another client. */
    private fun getUntransmittedOutcome(error: Throwable) =
        if (isBodyRead && !hasPassedAppInterceptors) createFailedOutcome(error) else createNotSentOutcome(error)

    private fun recordFailure(chain: Interceptor.Chain, next: Request = chain.request()): Response = try {
        hasPassedAppInterceptors = true
        chain.proceed(next)
    } catch (error: Throwable) {
        networkError = networkError ?: error
        throw error
    }

    private fun transmitOnce(chain: Interceptor.Chain): Response {
        synchronized(this) {
            if (isAborted || transmittedRequest != null) {
                hasBlockedResend = true
                // OkHttp does not retry after a ProtocolException.
                throw ProtocolException("Stowline transmits a request only once")
            }
            transmittedRequest = chain.request()
            networkError = null
        }
        // With Nagle's algorithm, the last segment of a body would wait for a delayed ACK.
        runCatching { chain.connection()?.socket()?.tcpNoDelay = true }
        return recordFailure(chain, removeKeepAliveHeader(chain.request())).use { response ->
            val buffered = runCatching { bufferResponse(response) }.onFailure { networkError = it }.getOrThrow()
            networkResponse = buffered
            response.newBuilder().body(buffered.body.toResponseBody(response.body?.contentType())).build()
        }
    }

    /** OkHttp adds this header to every request, although it only states the default of HTTP/1.1. */
    private fun removeKeepAliveHeader(next: Request): Request {
        val isAddedByOkHttp = request.header("Connection") == null && next.header("Connection") == "Keep-Alive"
        return if (isAddedByOkHttp) next.newBuilder().removeHeader("Connection").build() else next
    }

    private fun buildRequest(): Request {
        val headers = Headers.Builder()
            .apply { source.headers.forEach { addUnsafeNonAscii(it.name, it.value.decodeToString()) } }
            .build()
        val hasBody = source.method != "GET" && source.method != "HEAD"
        val body = if (hasBody) Body(headers["Content-Type"]?.toMediaTypeOrNull()) else null
        return Request.Builder()
            .url(source.url)
            .headers(headers)
            .method(source.method, body)
            .tag(Exchange::class.java, this)
            .build()
    }

    private fun bufferResponse(response: Response) =
        BufferedResponse(response.code, response.headers, readBody(response.body?.source() ?: Buffer()))

    private fun readBody(body: BufferedSource): ByteArray {
        if (body.request(source.maxResponseBytes.toLong() + 1)) throw ResponseTooLargeException()
        return body.readByteArray()
    }

    private inner class BufferedResponse(val status: Int, val headers: Headers, val body: ByteArray) {
        /** Network interceptors see a response before OkHttp decompresses it. */
        fun decompress(): BufferedResponse {
            if (body.isEmpty() || !headers["Content-Encoding"].equals("gzip", ignoreCase = true)) return this
            val plainHeaders = headers.newBuilder().removeAll("Content-Encoding").removeAll("Content-Length").build()
            return BufferedResponse(status, plainHeaders, GzipSource(Buffer().write(body)).buffer().use(::readBody))
        }

        fun toOutcome(): ForeignOutcome {
            val foreignHeaders = headers.map { (name, value) -> ForeignHeader(name, value.encodeToByteArray()) }
            if (body.size < LARGE_BODY_BYTES) return ForeignOutcome.Response(status.toUShort(), foreignHeaders, body)
            val nativeBody = Memory(body.size.toLong()).use { memory ->
                memory.write(0, body, 0, body.size)
                ResponseBody(memory.getByteBuffer(0, memory.size()))
            }
            return ForeignOutcome.LargeResponse(status.toUShort(), foreignHeaders, nativeBody)
        }
    }

    /** One-shot, so that OkHttp's own retries stop early and its logging interceptor omits it. It can be read again. */
    private inner class Body(private val mediaType: MediaType?) : RequestBody() {
        override fun contentType() = mediaType

        override fun contentLength() = source.contentLength.toLong()

        override fun isOneShot() = true

        override fun writeTo(sink: BufferedSink) {
            synchronized(this@Exchange) {
                if (isAborted && transmittedRequest == null) throw IOException("the call was aborted")
                isBodyRead = true
            }
            source.writeBody(sink)
        }
    }

    companion object {
        /** From this size on, a native object costs less than passing the body's bytes one at a time. */
        private const val LARGE_BODY_BYTES = 32 shl 10

        /** Must follow the app's application interceptors. */
        val APPLICATION_INTERCEPTOR = Interceptor { chain -> getExchange(chain).recordFailure(chain) }

        /** Must be the last network interceptor. */
        val NETWORK_INTERCEPTOR = Interceptor { chain -> getExchange(chain).transmitOnce(chain) }

        /** Reads the call's original request, because an interceptor may build a new one without the tag. */
        private fun getExchange(chain: Interceptor.Chain) =
            checkNotNull(chain.call().request().tag(Exchange::class.java))
    }
}
