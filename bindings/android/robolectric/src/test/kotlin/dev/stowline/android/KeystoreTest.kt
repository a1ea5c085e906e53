package dev.stowline.android

import dev.stowline.Credentials
import dev.stowline.EncryptionKey
import dev.stowline.EncryptionProblem
import dev.stowline.KeyProvider
import dev.stowline.Options
import dev.stowline.Stowline
import dev.stowline.StowlineException
import dev.stowline.handheld.support.LONG_BACKOFF
import dev.stowline.handheld.support.context
import dev.stowline.handheld.support.getScheduledJob
import dev.stowline.handheld.support.waitUntil
import dev.stowline.robolectric.UnreliableKeystore
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitAll
import kotlinx.coroutines.runBlocking
import okhttp3.mockwebserver.MockResponse
import okhttp3.mockwebserver.MockWebServer
import org.junit.Assert.assertEquals
import org.junit.Assert.assertThrows
import org.junit.Test
import java.io.IOException
import java.util.concurrent.TimeUnit

class KeystoreTest : LibraryTest() {
    private val keystore = UnreliableKeystore().also(resources::add)
    private val storeDirectory = context.noBackupFilesDir.resolve("stowline")

    @Test
    fun `after a restart, the job opens the encrypted store and uploads its documents`() {
        val docNo = openWith(KeystoreKeyProvider()).use { it.submitNoteOffline() }
        openWith(null).use { assertRefused(EncryptionProblem.MISSING_KEY, it) }
        environment.proxy.goOnline()

        // The first open fails, so it is the job that opens the store.
        keystore.failingLookupCount.set(Int.MAX_VALUE)
        val restarted = openWith(KeystoreKeyProvider())
        assertRefused(EncryptionProblem.KEY_UNAVAILABLE, restarted)
        keystore.failingLookupCount.set(0)
        environment.run(getScheduledJob()!!)

        waitForUpload(docNo)
        assertEquals(1, keystore.listAliases().size)
    }

    @Test
    fun `concurrent first calls create one key, and a transient failure does not replace it`() {
        val keys = runBlocking(Dispatchers.IO) { List(4) { async { readKey() } }.awaitAll() }
        keystore.failingLookupCount.set(2)

        assertEquals(setOf(readKey()), keys.toSet())
        assertEquals(1, keystore.listAliases().size)
    }

    @Test
    fun `a missing wrapped key does not destroy the Keystore's key`() {
        val docNo = openWith(KeystoreKeyProvider()).use { it.submitNoteOffline() }
        val file = storeDirectory.resolve("keystore-key")
        val wrappedKey = file.readBytes().also { file.delete() }
        openWith(KeystoreKeyProvider()).use { assertRefused(EncryptionProblem.WRONG_KEY, it) }

        file.writeBytes(wrappedKey)
        assertEquals("""{"text":"x"}""", openWith(KeystoreKeyProvider()).blocking.payload(docNo))
    }

    @Test
    fun `a key that the Keystore does not return is reported, and not generated again`() {
        openWith(KeystoreKeyProvider()).use { it.submitNoteOffline() }
        keystore.deleteKey(keystore.listAliases().single())

        assertRefused(EncryptionProblem.KEY_UNAVAILABLE, openWith(KeystoreKeyProvider()))
        assertEquals(emptyList<String>(), keystore.listAliases())
    }

    @Test
    fun `a store with the app's own key moves to the Keystore`() {
        val ownKey = EncryptionKey.generate()
        val docNo = openWith(KeyProvider.of(ownKey)).use { it.submitNoteOffline() }
        environment.proxy.goOnline()

        openWith(KeystoreKeyProvider(previousKey = ownKey)).use { waitForUpload(docNo) }

        assertRefused(EncryptionProblem.WRONG_KEY, openWith(KeyProvider.of(ownKey)))
    }

    @Test
    fun `a second open encrypts the store although the first is waiting for a response`() {
        val server = MockWebServer().also(resources::add)
        server.enqueue(MockResponse().setBody("{}").setHeadersDelay(1, TimeUnit.SECONDS))
        val config = createRestConfig("http://127.0.0.1:${server.port}", """, "allowCleartext": true""")
        open(config).submitNote()
        waitUntil { assertEquals(1, server.requestCount) }

        val options = Options(keyProvider = KeystoreKeyProvider())
        val encrypted = Stowline.open(context, config, options).also(resources::add)
        assertEquals(1, encrypted.blocking.refreshSummary().synced)
    }

    @Test
    fun `a wrapped key that cannot be written leaves no key in the Keystore`() {
        storeDirectory.resolve("keystore-key.draft").mkdirs()
        assertThrows(IOException::class.java) { readKey() }
        assertEquals(emptyList<String>(), keystore.listAliases())
    }

    private fun readKey() = KeystoreKeyProvider().getKey(storeDirectory).toHex()

    private fun openWith(keyProvider: KeyProvider?): Stowline {
        val options = Options(Credentials.bearer(environment.token), keyProvider = keyProvider)
        return Stowline.open(context, environment.config(LONG_BACKOFF), options).also(resources::add)
    }

    private fun assertRefused(expected: EncryptionProblem, stowline: Stowline) {
        waitUntil {
            assertEquals(expected, (stowline.summary.value.openFailure as? StowlineException.Encryption)?.problem)
        }
        assertThrows(StowlineException.Encryption::class.java) { stowline.submitNote() }
    }
}
