package dev.stowline.http

import dev.stowline.internal.ffi.ForeignBodyPart
import dev.stowline.internal.ffi.ForeignOutcome
import dev.stowline.internal.ffi.ForeignRequest
import dev.stowline.internal.ffi.core.HttpError
import dev.stowline.internal.http.Exchange
import okhttp3.OkHttpClient
import okio.BufferedSource
import okio.buffer
import okio.source
import org.junit.jupiter.api.io.TempDir
import java.io.File
import java.io.RandomAccessFile
import java.net.InetAddress
import java.net.ServerSocket
import java.net.Socket
import java.net.SocketTimeoutException
import java.util.concurrent.CompletableFuture
import java.util.concurrent.TimeUnit
import kotlin.random.Random
import kotlin.test.AfterTest
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertIs
import kotlin.test.assertTrue

/** Request bodies and methods, from [Exchange] to a socket, with no core. */
class OkHttpBodyTest {
    @TempDir lateinit var directory: File

    private val listener = ServerSocket(0, 0, InetAddress.getLoopbackAddress()).apply { soTimeout = TIMEOUT_MS }
    private val client = OkHttpClient.Builder()
        .readTimeout(0, TimeUnit.MILLISECONDS)
        .writeTimeout(0, TimeUnit.MILLISECONDS)
        .addInterceptor(Exchange.APPLICATION_INTERCEPTOR)
        .addNetworkInterceptor(Exchange.NETWORK_INTERCEPTOR)
        .build()
    private val file get() = directory.resolve("photo.jpg")

    @AfterTest
    fun assertNoOtherConnection() = listener.use {
        it.soTimeout = 1
        assertFailsWith<SocketTimeoutException> { it.accept() }
        Unit
    }

    @Test
    fun `the parts are sent in order, with their total length`() {
        val content = Random(1).nextBytes(200_003).also(file::writeBytes)
        val parts = listOf(createBytesPart("head"), createFilePart(200_003), createFilePart(5), createBytesPart("tail"))
        for (method in listOf("POST", "PUT", "PATCH")) {
            val outcome = runExchange(method, parts) {
                assertEquals("$method /files HTTP/1.1", head.first())
                assertContentEquals(
                    "head".toByteArray() + content + content.copyOf(5) + "tail".toByteArray(),
                    readBody(),
                )
                writeResponse(200)
            }
            assertEquals(200, getStatus(outcome))
        }
    }

    @Test
    fun `an empty body is declared, except for GET and HEAD`() {
        for ((method, expectedLength) in mapOf("POST" to 0L, "PUT" to 0L, "GET" to null, "HEAD" to null)) {
            val outcome = runExchange(method, listOf(createBytesPart(""))) {
                assertEquals(expectedLength, contentLength)
                writeResponse(200)
            }
            assertEquals(200, getStatus(outcome))
        }
    }

    @Test
    fun `a response to HEAD has headers and no body`() {
        val outcome = runExchange("HEAD", emptyList()) {
            writeResponse(200, "Content-Length: 9000000", "Content-Encoding: gzip", "Upload-Offset: 7")
        }
        val response = assertIs<ForeignOutcome.Response>(outcome)
        assertEquals("7", response.headers.single { it.name == "Upload-Offset" }.value.decodeToString())
        assertEquals(0, response.body.size)
    }

    @Test
    fun `a file is read only as the server receives it`() {
        val outcome = runExchange("PUT", createLargeBody()) {
            input.require(1)
            RandomAccessFile(file, "rw").use { it.apply { seek(LARGE_FILE_BYTES - 4) }.writeBytes("late") }
            input.skip(LARGE_FILE_BYTES - 4)
            assertEquals("late", input.readUtf8(4))
            writeResponse(200)
        }
        assertEquals(200, getStatus(outcome))
    }

    @Test
    fun `a response counts although the server closes the connection before the end of the body`() {
        assertEquals(413, getStatus(runExchange("PUT", createLargeBody()) { writeResponse(413) }))
    }

    @Test
    fun `a reset during the body is an unknown outcome`() {
        val outcome = runExchange("PUT", createLargeBody()) { socket.setSoLinger(true, 0) }
        assertIs<HttpError.OutcomeUnknown>(getError(outcome))
    }

    @Test
    fun `a file that is truncated during the body closes the connection`() {
        val outcome = runExchange("PUT", createLargeBody()) {
            file.writeText("")
            assertTrue(input.readByteArray().size < LARGE_FILE_BYTES)
        }
        assertContains(assertIs<HttpError.OutcomeUnknown>(getError(outcome)).detail, "shorter than $LARGE_FILE_BYTES")
    }

    @Test
    fun `a missing or short file is not sent`() {
        for (prepareFile in listOf({}, { file.writeText("four") })) {
            prepareFile()
            val outcome = createExchange("PUT", listOf(createFilePart(5))).execute()
            assertContains(assertIs<HttpError.NotSent>(getError(outcome)).detail, "missing or shorter than 5 bytes")
        }
    }

    /** Sends a request while [serve] handles its connection, which is then closed. */
    private fun runExchange(
        method: String,
        parts: List<ForeignBodyPart>,
        serve: Connection.() -> Unit,
    ): ForeignOutcome {
        val outcome = CompletableFuture.supplyAsync(createExchange(method, parts)::execute)
        listener.accept().use { Connection(it).serve() }
        return outcome.get(TIMEOUT_MS.toLong(), TimeUnit.MILLISECONDS)
    }

    private fun createExchange(method: String, parts: List<ForeignBodyPart>): Exchange {
        val contentLength = parts.sumOf {
            when (it) {
                is ForeignBodyPart.Bytes -> it.bytes.size.toULong()
                is ForeignBodyPart.File -> it.length
                is ForeignBodyPart.EncryptedFile -> it.length
            }
        }
        val url = "http://127.0.0.1:${listener.localPort}/files"
        return Exchange(client, ForeignRequest(method, url, emptyList(), parts, contentLength, false, 0u, 1024u))
    }

    private fun createBytesPart(text: String) = ForeignBodyPart.Bytes(text.toByteArray())

    private fun createFilePart(length: Long) = ForeignBodyPart.File(file.path, length.toULong())

    private fun createLargeBody(): List<ForeignBodyPart> {
        RandomAccessFile(file, "rw").use { it.setLength(LARGE_FILE_BYTES) }
        return listOf(createFilePart(LARGE_FILE_BYTES))
    }

    private fun getStatus(outcome: ForeignOutcome) = assertIs<ForeignOutcome.Response>(outcome).status.toInt()

    private fun getError(outcome: ForeignOutcome) = assertIs<ForeignOutcome.Failure>(outcome).error

    /** The server's end of a connection, after the request head. */
    private class Connection(val socket: Socket) {
        val input: BufferedSource = socket.apply { soTimeout = TIMEOUT_MS }.source().buffer()
        val head = generateSequence { input.readUtf8LineStrict().ifEmpty { null } }.toList()
        val contentLength = head.find { it.startsWith("Content-Length: ") }?.substringAfter(' ')?.toLong()

        fun readBody() = input.readByteArray(checkNotNull(contentLength))

        fun writeResponse(status: Int, vararg headers: String = arrayOf("Content-Length: 0")) {
            val lines = listOf("HTTP/1.1 $status Status", "Connection: close") + headers
            socket.getOutputStream().write(lines.joinToString("\r\n", postfix = "\r\n\r\n").toByteArray())
        }
    }

    private companion object {
        const val TIMEOUT_MS = 60_000

        /** More than the socket buffers of both ends hold. */
        const val LARGE_FILE_BYTES = 64L shl 20
    }
}
