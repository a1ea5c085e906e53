package dev.stowline.robolectric

import java.security.KeyStore
import java.security.Provider
import java.security.Security
import java.util.concurrent.atomic.AtomicInteger

private const val PROVIDER_NAME = "AndroidKeyStore"

/** Wraps Android's Keystore provider, which Robolectric runs on a simulated service, so that lookups can fail. */
class UnreliableKeystore :
    Provider(PROVIDER_NAME, "1.0", "Injects failures"),
    AutoCloseable {
    private val original = Security.getProvider(PROVIDER_NAME)

    /** How many of the next lookups fail. */
    val failingLookupCount = AtomicInteger()

    init {
        install(this)
    }

    fun listAliases(): List<String> = loadKeyStore().aliases().toList()

    fun deleteKey(alias: String) = loadKeyStore().deleteEntry(alias)

    override fun getService(type: String, algorithm: String): Service? =
        original.getService(type, algorithm).takeUnless {
            type == "KeyStore" && failingLookupCount.getAndDecrement() > 0
        }

    override fun close() = install(original)

    private fun loadKeyStore() = KeyStore.getInstance(PROVIDER_NAME, original).apply { load(null) }

    private fun install(provider: Provider) {
        Security.removeProvider(PROVIDER_NAME)
        Security.addProvider(provider)
    }
}
