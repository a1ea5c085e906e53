package dev.stowline.http

import dev.stowline.Fixture
import okhttp3.tls.HeldCertificate
import java.io.Closeable
import java.net.InetAddress
import java.net.ServerSocket
import java.util.concurrent.CountDownLatch
import kotlin.io.encoding.Base64
import kotlin.test.AfterTest
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertTrue

/**
 * The contract of the core's `HttpClient`, for every implementation.
 *
 * Each test uploads to a backend that is not idempotent, with a backoff of an hour. A second request for a document can
 * therefore come only from the HTTP client, and the document's state shows what the client reported.
 */
abstract class HttpClientContract {
    protected val fixture = Fixture()
    protected val server = fixture.closeAfter(ScriptedServer())
    private var storeCount = 0

    /** Starts to upload from [store] with the client under test. */
    protected abstract fun startUploader(store: CliStore): Closeable

    @AfterTest
    fun closeFixture() = fixture.close()

    @Test
    fun `a request arrives with its method, path, headers and exact body`() {
        assertEquals("synced", upload().document.state)
        val request = server.requests.single()
        assertEquals("POST /notes HTTP/1.1", request.line)
        assertEquals(PAYLOAD, request.body.replace(Regex(""""clientDocNo":"\w+","""), ""))
        assertEquals("application/json", request.headers["content-type"])
        assertEquals("Bearer $TOKEN", request.headers["authorization"])
        assertTrue(request.headers.getValue("user-agent").startsWith("stowline/"))
    }

    @Test
    fun `a gzip response is decompressed`() {
        server.respond = { createResponse(200, "Content-Encoding: gzip", body = compress(REPLY.toByteArray())) }
        assertEquals(REPLY, upload().document.reply)
    }

    @Test
    fun `a response over 4 MiB has an unknown outcome, before or after decompression`() {
        val body = ByteArray((4 shl 20) + 1) { ' '.code.toByte() }
        val compressed = createResponse(200, "Content-Encoding: gzip", body = compress(body))
        for (response in listOf(createResponse(200, body = body), compressed)) {
            server.respond = { response }
            val result = upload()
            assertOutcomeUnknown(result)
            assertContains(result.failureText, "4 MiB")
        }
    }

    @Test
    fun `a redirect is not followed`() {
        for (status in listOf(301, 302, 303, 307, 308)) {
            server.respond = { createResponse(status, "Location: /moved") }
            assertOutcomeUnknown(upload())
        }
    }

    @Test
    fun `a status that invites a retry is returned without one`() {
        val cases = listOf(408 to "0", 421 to "0", 407 to "0", 503 to "0", 503 to "99999999999999999999")
        for ((status, retryAfter) in cases) {
            server.respond = { createResponse(status, "Retry-After: $retryAfter") }
            val result = upload()
            assertEquals(1, server.requests.size, "HTTP $status")
            assertContains(result.failureText, "HTTP $status")
        }
    }

    @Test
    fun `a disconnect on a reused connection has an unknown outcome and no resend`() {
        server.respond = { if (server.requests.size == 1) createResponse(200) else null }
        val result = upload(documentCount = 2)
        assertEquals("synced", result.documents.first().state)
        assertOutcomeUnknown(result, requestCount = 2)
    }

    @Test
    fun `a truncated body has an unknown outcome`() {
        server.respond = { "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n${ScriptedServer.DISCONNECT}".toByteArray() }
        assertOutcomeUnknown(upload())
    }

    @Test
    fun `no response within the deadline has an unknown outcome`() {
        val testEnd = CountDownLatch(1)
        fixture.closeAfter(Closeable(testEnd::countDown))
        server.respond = { null.also { testEnd.await() } }
        assertOutcomeUnknown(upload(timeoutMs = SHORT_TIMEOUT_MS))
    }

    @Test
    fun `a refused connection is not sent`() {
        server.close()
        assertNotSent(upload())
    }

    @Test
    fun `a TLS handshake that stalls is not sent`() {
        val silentListener = fixture.closeAfter(ServerSocket(0, 0, InetAddress.getLoopbackAddress()))
        assertNotSent(upload(url = "https://127.0.0.1:${silentListener.localPort}", timeoutMs = SHORT_TIMEOUT_MS))
    }

    @Test
    fun `a private CA is trusted only with caFile, and only for the certificate's host and dates`() {
        val ca = HeldCertificate.Builder().certificateAuthority(0).build()
        val caFile = fixture.directory.resolve("ca.pem").apply { writeText("# Site CA\n" + ca.certificatePem()) }
        fun startServer(host: String, configure: HeldCertificate.Builder.() -> Unit = {}) = fixture.closeAfter(
            ScriptedServer(
                HeldCertificate.Builder().signedBy(ca).addSubjectAlternativeName(host).apply(configure).build(),
            ),
        )
        val (valid, otherHost) = startServer("127.0.0.1") to startServer("other.example")
        val expired = startServer("127.0.0.1") { validityInterval(1_000, 2_000) }
        val trustCa = """, "caFile": "$caFile""""

        assertNotSent(upload(url = valid.url))
        assertNotSent(upload(url = otherHost.url, backend = trustCa))
        assertNotSent(upload(url = expired.url, backend = trustCa))
        assertEquals("synced", upload(url = valid.url, backend = trustCa).document.state)
        assertEquals(listOf(1, 0, 0), listOf(valid, otherHost, expired).map { it.requests.size })
    }

    @Test
    fun `a self-signed certificate in caFile is trusted for its common name and dates`() {
        fun uploadWithCertificate(configure: HeldCertificate.Builder.() -> Unit): UploadResult {
            val builder = HeldCertificate.Builder().certificateAuthority(0).commonName("127.0.0.1")
            val certificate = builder.apply(configure).build()
            val caFile = fixture.directory.resolve("server.pem").apply { writeText(certificate.certificatePem()) }
            return ScriptedServer(certificate).use { upload(url = it.url, backend = """, "caFile": "$caFile"""") }
        }
        assertEquals("synced", uploadWithCertificate {}.document.state)
        assertNotSent(uploadWithCertificate { commonName("other.example") })
        assertNotSent(uploadWithCertificate { commonName("*.0.0.1") })
        assertNotSent(uploadWithCertificate { addSubjectAlternativeName("other.example") })
        assertNotSent(uploadWithCertificate { validityInterval(1_000, 2_000) })
    }

    @Test
    fun `the configured proxy gets its credentials with the first request`() {
        val proxy = """, "proxy": "http://user:p%40ss@127.0.0.1:${server.port}""""
        val expected = "Basic " + Base64.encode("user:p@ss".toByteArray())

        assertEquals("synced", upload(url = "http://127.0.0.1:9", backend = proxy).document.state)
        assertEquals("POST http://127.0.0.1:9/notes HTTP/1.1", server.requests.single().line)
        assertEquals(expected, server.requests.single().headers["proxy-authorization"])

        server.respond = { createResponse(502) }
        val result = upload(url = "https://127.0.0.1:9", backend = proxy)
        assertEquals("CONNECT 127.0.0.1:9 HTTP/1.1", server.requests.first().line)
        assertEquals(expected, server.requests.first().headers["proxy-authorization"])
        assertNotSent(result, requestCount = server.requests.size)
    }

    /** Submits documents to a new store, and uploads them with the client under test. */
    protected fun upload(
        url: String = server.url,
        backend: String = "",
        documentCount: Int = 1,
        timeoutMs: Int = 30_000,
    ): UploadResult {
        val config = """
            {"terminalId": "WH0007", "submit": {"probeBeforeFlush": false, "timeoutMs": $timeoutMs},
             "queue": {"flushIntervalMs": 3600000, "backoff": {"baseMs": 3600000, "capMs": 3600000, "jitter": 0}},
             "backend": {"url": "$url", "protocol": "rest", "idempotent": false, "reply": "httpStatus",
                         "probePath": "${ScriptedServer.PROBE_PATH}", "routes": {"note": "/notes"} $backend}}
        """
        val store = CliStore(fixture.directory.resolve("store-${storeCount++}"), config)
        server.requests.clear()
        repeat(documentCount) { store.submit("note", PAYLOAD) }
        return startUploader(store).use { store.awaitUploadResult() }
    }

    protected fun assertNotSent(result: UploadResult, requestCount: Int = 0) {
        assertEquals("pending", result.document.state)
        assertFalse(result.document.isInDoubt)
        assertEquals("NETWORK", result.failureClass)
        assertEquals(requestCount, server.requests.size)
    }

    protected fun assertOutcomeUnknown(result: UploadResult, requestCount: Int = 1) {
        assertEquals("needsReview", result.document.state)
        assertTrue(result.document.isInDoubt)
        assertEquals(requestCount, server.requests.size)
    }

    protected companion object {
        const val TOKEN = "SECRET-TOKEN"
        const val PAYLOAD = """{"name": "冻虾仁", "price": 1.10}"""
        const val REPLY = """{"id":7}"""
        const val SHORT_TIMEOUT_MS = 2_000
    }
}
