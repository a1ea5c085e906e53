package dev.stowline.http

import dev.stowline.Attachment
import dev.stowline.Credentials
import dev.stowline.Drained
import dev.stowline.EncryptionKey
import dev.stowline.Fixture
import dev.stowline.KeyProvider
import dev.stowline.Options
import dev.stowline.State
import dev.stowline.Stowline
import dev.stowline.TEST_TIMEOUT
import dev.stowline.WaitReason
import dev.stowline.awaitResult
import dev.stowline.runWithFixture
import kotlinx.coroutines.flow.first
import okhttp3.Cookie
import okhttp3.CookieJar
import okhttp3.HttpUrl
import okhttp3.Interceptor
import okhttp3.OkHttpClient
import okhttp3.tls.HeldCertificate
import java.util.concurrent.CopyOnWriteArrayList
import kotlin.random.Random
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals
import kotlin.test.assertTrue

/** Each way to upload a file, through OkHttp. */
class OkHttpAttachmentTest {
    @Test
    fun `tus queries the offset with HEAD after a lost response, and sends no byte twice`() = runWithFixture {
        val methods = CopyOnWriteArrayList<String>()
        val client = OkHttpClient.Builder().addInterceptor { chain ->
            val request = chain.request()
            if (request.header("Upload-Offset") == "0") proxy.dropNextResponse()
            chain.proceed(request.also { methods += it.method })
        }.build()
        val stowline = open(options = options().withHttpClient(client))
        val file = createFile("photo", 1_500_000)

        val docNo = stowline.submit("note", "{}", attachments = listOf(Attachment("photo", file))).docNo

        assertEquals(Drained.DONE, stowline.drain(TEST_TIMEOUT))
        assertContentEquals(file.readBytes(), receiver.getAttachment(docNo, "photo"))
        assertEquals(1, proxy.droppedResponseCount.get())
        assertContains(methods, "HEAD")
        assertTrue(proxy.uplinkBytes < file.length() * 1.1, "${proxy.uplinkBytes} bytes were sent")
    }

    @Test
    fun `multipart sends a file of 12 MB, and its value fills the payload`() = runWithFixture {
        val backend = startBackend("""{"code": 200, "url": "u/1"}""")
        val content = Random(1).nextBytes(6_000_000).toHexString()

        assertEquals(State.SYNCED, submitAndAwait(openRest(backend), content).state)

        val (upload, document) = backend.requests
        val boundary = upload.headers.getValue("content-type").substringAfter("boundary=")
        assertEquals("POST /common/upload HTTP/1.1", upload.line)
        assertTrue(upload.body.substringAfter("\r\n\r\n") == "$content\r\n--$boundary--\r\n")
        assertContains(document.body, """"photo": "u/1"""")
    }

    @Test
    fun `multipart sends the plaintext of an encrypted file`() = runWithFixture {
        val backend = startBackend("""{"code": 200, "url": "u/1"}""")
        val content = Random(1).nextBytes(100_000).toHexString()
        val stowline = openRest(backend, keyProvider = KeyProvider.of(EncryptionKey.generate()))

        assertEquals(State.SYNCED, submitAndAwait(stowline, content).state)

        assertTrue("\r\n\r\n$content\r\n--" in backend.requests.first().body)
        assertEquals("encrypted", directory.resolve("store/attachments").walk().single { it.isFile }.extension)
    }

    @Test
    fun `a document that waits for its attachment is counted, and so is a rejected attachment`() = runWithFixture {
        val backend = startBackend("""{"code": 7, "msg": "too large"}""")
        val respondWithRejection = backend.respond
        backend.respond = { createResponse(503) }
        val stowline = openRest(backend)
        val attachment = Attachment("photo", createFile("photo", 10))
        val receipt = stowline.submit("note", """{"photo": null}""", attachments = listOf(attachment))
        assertEquals(1, stowline.refreshSummary().awaitingAttachments)
        assertEquals(WaitReason.Kind.ATTACHMENTS, stowline.document(receipt.docNo)?.waitsFor?.kind)

        backend.respond = respondWithRejection

        assertEquals("too large", stowline.awaitResult(receipt).attachments.single().failure?.reason)
        assertEquals(0, stowline.summary.first { it.attachmentsInReview == 1 }.pendingAttachments)
    }

    @Test
    fun `a presigned PUT gets no token or cookie from the app's client`() = runWithFixture {
        val objectStore = closeAfter(ScriptedServer())
        val backend = startBackend("""{"code": 200, "put": "${objectStore.url}/a?sig=1", "key": "a"}""")
        fun createInterceptor(header: String) =
            Interceptor { it.proceed(it.request().newBuilder().header(header, "secret").build()) }
        val client = OkHttpClient.Builder()
            .addInterceptor(createInterceptor("X-App-Token"))
            .addNetworkInterceptor(createInterceptor("X-Network-Token"))
            .cookieJar(SessionCookieJar)
            .build()

        assertEquals(State.SYNCED, submitAndAwait(openRest(backend, PRESIGNED, client), "content").state)

        fun findSecrets(request: ScriptedServer.Request) = request.headers.filterValues { "secret" in it }.keys
        val put = objectStore.requests.single()
        assertEquals("PUT /a?sig=1 HTTP/1.1" to "content", put.line to put.body)
        assertEquals(emptySet(), findSecrets(put))
        val expected = setOf("authorization", "x-app-token", "x-network-token", "cookie")
        assertEquals(listOf(expected, expected), backend.requests.map(::findSecrets))
    }

    @Test
    fun `a presigned URL can be https although the backend is http`() = runWithFixture {
        val certificate = HeldCertificate.Builder().addSubjectAlternativeName("127.0.0.1").build()
        val caFile = directory.resolve("ca.pem").apply { writeText(certificate.certificatePem()) }
        val objectStore = closeAfter(ScriptedServer(certificate))
        val backend = startBackend("""{"code": 200, "put": "${objectStore.url}/a", "key": "a"}""")

        val stowline = openRest(backend, """$PRESIGNED, "caFile": "$caFile"""")

        assertEquals(State.SYNCED, submitAndAwait(stowline, "content").state)
        assertEquals("content", objectStore.requests.last().body)
    }

    private fun Fixture.startBackend(reply: String) =
        closeAfter(ScriptedServer()).apply { respond = { createResponse(200, body = reply.toByteArray()) } }

    /** [extraMembers] are further members of `backend`, each preceded by a comma. */
    private fun Fixture.openRest(
        backend: ScriptedServer,
        extraMembers: String = "",
        client: OkHttpClient? = null,
        keyProvider: KeyProvider? = null,
    ): Stowline {
        val members = """
            "url": "${backend.url}", "protocol": "rest", "idempotent": true, "reply": "ruoyi",
            "probePath": "${ScriptedServer.PROBE_PATH}", "routes": {"note": "/notes"}$extraMembers
        """
        val options = Options(Credentials.bearer("secret"), httpClient = client, keyProvider = keyProvider)
        return open(config = config(members), options = options)
    }

    private suspend fun Fixture.submitAndAwait(stowline: Stowline, content: String) = stowline.run {
        val attachment = Attachment("photo", directory.resolve("photo").apply { writeText(content) })
        awaitResult(submit("note", """{"photo": null}""", attachments = listOf(attachment)))
    }

    private object SessionCookieJar : CookieJar {
        override fun loadForRequest(url: HttpUrl) = listOfNotNull(Cookie.parse(url, "session=secret"))

        override fun saveFromResponse(url: HttpUrl, cookies: List<Cookie>) = Unit
    }

    private companion object {
        const val PRESIGNED =
            """, "attachments": {"mode": "presigned", "path": "/sign", "urlAt": "/put", "valueAt": "/key"}"""
    }
}
