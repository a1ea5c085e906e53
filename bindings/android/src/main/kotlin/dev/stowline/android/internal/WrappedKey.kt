package dev.stowline.android.internal

import android.security.keystore.KeyGenParameterSpec
import android.security.keystore.KeyProperties
import dev.stowline.EncryptionKey
import java.io.ByteArrayOutputStream
import java.io.DataInputStream
import java.io.DataOutputStream
import java.security.KeyStore
import java.security.KeyStoreException
import java.util.UUID
import javax.crypto.Cipher
import javax.crypto.KeyGenerator
import javax.crypto.spec.GCMParameterSpec

/** A store's key, encrypted with the Keystore's key [alias]. */
internal class WrappedKey private constructor(
    private val alias: String,
    private val nonce: ByteArray,
    private val ciphertext: ByteArray,
) {
    /** Retries, because the Keystore can return null or throw while its service is busy or restarting. */
    fun unwrap(): EncryptionKey {
        for (delayMs in RETRY_DELAYS_MS) {
            try {
                return unwrapOnce()
            } catch (_: Exception) {
                Thread.sleep(delayMs)
            }
        }
        return unwrapOnce()
    }

    fun encode(): ByteArray = ByteArrayOutputStream().also { bytes ->
        DataOutputStream(bytes).writeUTF(alias)
        bytes.write(nonce + ciphertext)
    }.toByteArray()

    fun deleteKeystoreKey() = loadKeystore().deleteEntry(alias)

    private fun loadKeystore() = KeyStore.getInstance(PROVIDER).apply { load(null) }

    private fun unwrapOnce(): EncryptionKey {
        val keystoreKey = loadKeystore().getKey(alias, null)
            ?: throw KeyStoreException("the Android Keystore did not return the key $alias")
        val cipher = Cipher.getInstance(TRANSFORMATION)
        cipher.init(Cipher.DECRYPT_MODE, keystoreKey, GCMParameterSpec(TAG_BITS, nonce))
        return EncryptionKey.fromBytes(cipher.doFinal(ciphertext))
    }

    companion object {
        private const val PROVIDER = "AndroidKeyStore"
        private const val TRANSFORMATION = "AES/GCM/NoPadding"
        private const val KEY_BITS = 256
        private const val TAG_BITS = 128

        /** The only size that the Keystore supports. */
        private const val NONCE_BYTES = 12

        private val RETRY_DELAYS_MS = listOf(50L, 200L)

        /** Generating a Keystore key replaces any that has its alias, so each gets a new one. */
        fun wrap(key: EncryptionKey): WrappedKey {
            val alias = "dev.stowline.${UUID.randomUUID()}"
            val purposes = KeyProperties.PURPOSE_ENCRYPT or KeyProperties.PURPOSE_DECRYPT
            val specification = KeyGenParameterSpec.Builder(alias, purposes)
                .setKeySize(KEY_BITS)
                .setBlockModes(KeyProperties.BLOCK_MODE_GCM)
                .setEncryptionPaddings(KeyProperties.ENCRYPTION_PADDING_NONE)
                .build()
            val generator = KeyGenerator.getInstance(KeyProperties.KEY_ALGORITHM_AES, PROVIDER)
            generator.init(specification)
            val cipher = Cipher.getInstance(TRANSFORMATION).apply { init(Cipher.ENCRYPT_MODE, generator.generateKey()) }
            return WrappedKey(alias, cipher.iv, cipher.doFinal(key.toByteArray()))
        }

        fun decode(bytes: ByteArray): WrappedKey = with(DataInputStream(bytes.inputStream())) {
            WrappedKey(readUTF(), ByteArray(NONCE_BYTES).also(::readFully), readBytes())
        }
    }
}
