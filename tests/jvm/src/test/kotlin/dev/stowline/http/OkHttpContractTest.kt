package dev.stowline.http

import dev.stowline.Credentials
import dev.stowline.Options
import dev.stowline.Platform
import dev.stowline.Stowline
import dev.stowline.StowlineException
import okhttp3.CertificatePinner
import okhttp3.Interceptor
import okhttp3.OkHttpClient
import okhttp3.Protocol
import okhttp3.Response
import okhttp3.ResponseBody.Companion.toResponseBody
import okhttp3.tls.HeldCertificate
import okio.Buffer
import java.io.IOException
import java.net.InetAddress
import java.util.concurrent.CompletableFuture
import java.util.concurrent.CountDownLatch
import java.util.concurrent.TimeUnit
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse

/** The contract with an app's client that has every retry enabled, and with interceptors that misbehave. */
class OkHttpContractTest : HttpClientContract() {
    private var platform = Platform.JVM
    private var client: OkHttpClient? = OkHttpClient.Builder()
        .retryOnConnectionFailure(true)
        .followRedirects(true)
        .authenticator { _, response -> response.request }
        .proxyAuthenticator { _, response -> response.request }
        .callTimeout(1, TimeUnit.MILLISECONDS)
        .build()

    override fun startUploader(store: CliStore) =
        Stowline.open(store.directory, store.config, Options(Credentials.bearer(TOKEN), null, platform, null, client))

    @Test
    fun `the class path has the version that the build selected`() {
        val version = Class.forName("okhttp3.OkHttp").getField("VERSION").get(null)
        assertEquals(System.getProperty("okhttp.version"), version)
    }

    @Test
    fun `an interceptor may read and sign the body, and transform the response`() {
        addInterceptor { chain ->
            val signature = Buffer().also { chain.request().body?.writeTo(it) }.sha256().hex()
            val response = chain.proceed(chain.request().newBuilder().header("X-Signature", signature).build())
            response.use { it.newBuilder().body(REPLY.toResponseBody()).build() }
        }
        assertEquals(REPLY, upload().document.reply)
        val request = server.requests.single()
        assertContains(request.body, PAYLOAD.removePrefix("{"))
        assertEquals(Buffer().writeUtf8(request.body).sha256().hex(), request.headers["x-signature"])

        server.close()
        assertNotSent(upload())
    }

    @Test
    fun `an interceptor that retries sends once, and the first response counts`() {
        server.respond = { createResponse(200, "Content-Encoding: gzip", body = compress(REPLY.toByteArray())) }
        val retries = listOf(
            Interceptor { it.proceed(it.request()) },
            Interceptor { it.call().clone().execute() },
        )
        for (retry in retries) {
            withInterceptor({ chain ->
                chain.proceed(chain.request()).close()
                retry.intercept(chain)
            }) {
                assertEquals("synced" to REPLY, upload().document.run { state to reply })
                assertEquals(1, server.requests.size)
            }
        }
    }

    @Test
    fun `an interceptor that retries after a disconnect sends once`() {
        server.respond = { null }
        addInterceptor { chain ->
            runCatching { chain.proceed(chain.request()) }.getOrElse { chain.proceed(chain.request()) }
        }
        assertOutcomeUnknown(upload())
    }

    @Test
    fun `an interceptor that throws before the request sends nothing, and its message is not recorded`() {
        for (error in listOf(IOException(TOKEN), IllegalStateException(TOKEN), StackOverflowError(TOKEN))) {
            withInterceptor({ throw error }) {
                val result = upload()
                assertNotSent(result)
                assertContains(result.failureText, error.javaClass.name)
                assertFalse(TOKEN in result.failureText)
            }
        }
    }

    @Test
    fun `an interceptor that throws after the response does not hide it`() {
        addInterceptor { chain -> chain.proceed(chain.request()).use { throw IllegalStateException() } }
        assertEquals("synced", upload().document.state)
    }

    @Test
    fun `a synthesized success confirms nothing`() {
        addInterceptor { chain -> synthesizeResponse(chain, 200) }
        assertNotSent(upload())
    }

    @Test
    fun `a response from an interceptor that read the body has an unknown outcome`() {
        addInterceptor { chain -> synthesizeResponse(chain, 200).also { chain.request().body?.writeTo(Buffer()) } }
        assertOutcomeUnknown(upload(), requestCount = 0)
    }

    @Test
    fun `a synthesized rejection does not hide a disconnect or a success`() {
        val interceptor = Interceptor { chain ->
            runCatching { chain.proceed(chain.request()).close() }
            synthesizeResponse(chain, 429)
        }
        val base = checkNotNull(client)
        for (builder in listOf(
            base.newBuilder().addInterceptor(interceptor),
            base.newBuilder().addNetworkInterceptor(interceptor),
        )) {
            client = builder.build()
            server.respond = { null }
            assertOutcomeUnknown(upload())
            server.respond = { createResponse(200) }
            assertEquals("synced", upload().document.state)
        }
    }

    @Test
    fun `the response to an interceptor's own request confirms nothing`() {
        addInterceptor { chain ->
            val tokenRequest = chain.request().newBuilder().url("${server.url}/token").build()
            if (tokenRequest.method == "POST") chain.proceed(tokenRequest).close()
            chain.proceed(chain.request())
        }
        assertOutcomeUnknown(upload())
    }

    @Test
    fun `a DNS lookup that outlasts the connect timeout never sends`() {
        val (reported, callEnd) = CountDownLatch(1) to CompletableFuture<Unit>()
        client = checkNotNull(client).newBuilder()
            .dns { listOf(InetAddress.getLoopbackAddress()).also { reported.await() } }
            .addInterceptor { chain ->
                try {
                    chain.proceed(chain.request())
                } finally {
                    callEnd.complete(Unit)
                }
            }
            .build()
        val result = upload(url = "http://localhost:${server.port}", timeoutMs = SHORT_TIMEOUT_MS)
        reported.countDown()
        callEnd.get(1, TimeUnit.MINUTES)
        assertNotSent(result)
    }

    @Test
    fun `the platform's roots and the app's pins apply`() {
        val certificate = HeldCertificate.Builder().addSubjectAlternativeName("127.0.0.1").build()
        val tlsServer = fixture.closeAfter(ScriptedServer(certificate))
        platform = object : Platform {
            override fun trustedRoots() = listOf(certificate.certificate)
        }
        val otherPin = CertificatePinner.pin(HeldCertificate.Builder().build().certificate)
        val pinner = CertificatePinner.Builder().add("127.0.0.1", otherPin).build()
        client = OkHttpClient.Builder().certificatePinner(pinner).build()
        assertNotSent(upload(url = tlsServer.url))
        assertEquals(0, tlsServer.requests.size)

        client = null
        assertEquals("synced", upload(url = tlsServer.url).document.state)
    }

    @Test
    fun `an unusable caFile or proxy is a config error`() {
        val invalidFile = fixture.directory.resolve("invalid.pem").apply { writeText("not PEM") }
        val settings = listOf(
            "caFile" to "$invalidFile",
            "caFile" to "$invalidFile.absent",
            "proxy" to "https://127.0.0.1:9",
        )
        for ((name, value) in settings) {
            val config = fixture.config(""" "url": "${server.url}", "$name": "$value" """)
            val error = assertFailsWith<StowlineException.InvalidConfig> { fixture.open("invalid", config, Options()) }
            assertEquals("backend.$name", error.field)
        }
    }

    private fun addInterceptor(interceptor: Interceptor) {
        client = checkNotNull(client).newBuilder().addInterceptor(interceptor).build()
    }

    private fun withInterceptor(interceptor: Interceptor, block: () -> Unit) {
        val original = client
        addInterceptor(interceptor)
        block()
        client = original
    }

    private fun synthesizeResponse(chain: Interceptor.Chain, status: Int) = Response.Builder()
        .request(chain.request())
        .protocol(Protocol.HTTP_1_1)
        .code(status)
        .message("Synthesized")
        .body("{}".toResponseBody())
        .build()
}
