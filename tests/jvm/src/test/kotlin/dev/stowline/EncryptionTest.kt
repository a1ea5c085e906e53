package dev.stowline

import java.io.IOException
import kotlin.test.Test
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertSame

class EncryptionTest {
    private val key = EncryptionKey.generate()

    @Test
    fun `a rotated store opens only with its new key`() = runWithFixture {
        val newKey = EncryptionKey.fromHex(" ${"A7".repeat(32)}\n")
        val docNo = open().use { it.submit("note", """{"text": "secret"}""").docNo }
        openWith(KeyProvider.of(key)).close()
        openWith(KeyProvider.of(newKey, previousKey = key)).close()

        assertFalse(directory.resolve("store").walk().any { it.isFile && "secret" in it.readText() })
        assertProblem(EncryptionProblem.MISSING_KEY) { open() }
        assertProblem(EncryptionProblem.WRONG_KEY) { openWith(KeyProvider.of(key)) }
        assertEquals("""{"text": "secret"}""", openWith { EncryptionKey.fromHex(newKey.toHex()) }.payload(docNo))
    }

    @Test
    fun `an exception of the key provider is the cause of KEY_UNAVAILABLE`() = runWithFixture {
        val cause = IOException("the key server is down")
        assertSame(cause, assertProblem(EncryptionProblem.KEY_UNAVAILABLE) { openWith { throw cause } }.cause)
    }

    @Test
    fun `another store imports an encrypted rescue file, and uploads its attachment`() = runWithFixture {
        val (rescueKey, file, photo) = Triple(
            EncryptionKey.generate(),
            directory.resolve("rescue"),
            createFile("a", 99_000),
        )
        proxy.goOffline()
        val stowline = openWith(KeyProvider.of(key))
        val docNo = stowline.submit("note", "{}", attachments = listOf(Attachment("photo", photo))).docNo
        assertProblem(EncryptionProblem.MISSING_RESCUE_KEY) { stowline.support.export(file) }
        stowline.support.export(file, rescueKey)
        stowline.close()
        proxy.goOnline()

        val importer = open("importer", options = options().withKeyProvider(KeyProvider.of(EncryptionKey.generate())))
        assertProblem(EncryptionProblem.WRONG_KEY) { importer.support.import(file, key) }
        assertEquals(1, importer.blocking.importFrom(file, rescueKey).added)
        assertEquals(Drained.DONE, importer.drain(TEST_TIMEOUT))
        assertContentEquals(photo.readBytes(), receiver.getAttachment(docNo, "photo"))
    }

    @Test
    fun `a malformed key is refused, and no message quotes a key`() {
        val messages = listOf({ EncryptionKey.fromHex("password") }, { EncryptionKey.fromBytes(ByteArray(16)) })
            .map { assertFailsWith<StowlineException.InvalidInput> { it() }.message }
        assertEquals(
            listOf("an encryption key is 64 hexadecimal digits", "an encryption key has 32 bytes, not 16"),
            messages,
        )
        assertFalse(key.toHex() in "$key")
    }

    private fun Fixture.openWith(keyProvider: KeyProvider) = open(options = options().withKeyProvider(keyProvider))

    private inline fun assertProblem(expected: EncryptionProblem, call: () -> Unit) =
        assertFailsWith<StowlineException.Encryption> { call() }.also { assertEquals(expected, it.problem) }
}
