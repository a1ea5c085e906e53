package dev.stowline.android

import dev.stowline.EncryptionKey
import dev.stowline.KeyProvider
import dev.stowline.android.internal.WrappedKey
import dev.stowline.android.internal.runAndLogFailure
import dev.stowline.internal.requireNonNull
import java.io.File
import java.io.FileOutputStream
import java.io.IOException

/**
 * Encrypts the store with a random key that only this app on this device can unwrap, through the Android Keystore.
 *
 * The key needs no user authentication, so the upload job can use it while the screen is locked. It does not survive
 * an uninstall or a factory reset, and is in no backup.
 *
 * @param previousKey the key that the app has supplied itself until now, if any
 */
public class KeystoreKeyProvider @JvmOverloads constructor(private val previousKey: EncryptionKey? = null) :
    KeyProvider {
    override fun getKey(storeDirectory: File): EncryptionKey {
        requireNonNull("storeDirectory", storeDirectory).mkdirs()
        // A file lock excludes other processes. Within one process it throws instead of waiting.
        synchronized(KeystoreKeyProvider::class.java) {
            FileOutputStream(File(storeDirectory, "$FILE_NAME.lock")).use { lockFile ->
                lockFile.channel.lock()
                return readOrCreateKey(storeDirectory)
            }
        }
    }

    override fun getPreviousKey(): EncryptionKey? = previousKey

    /** Only the directory decides whether a key exists: the Keystore reports a transient error as an absent key. */
    private fun readOrCreateKey(storeDirectory: File): EncryptionKey {
        val file = File(storeDirectory, FILE_NAME)
        // `File.exists` would also return false for an I/O error.
        val names = storeDirectory.list() ?: throw IOException("cannot list $storeDirectory")
        if (FILE_NAME in names) return WrappedKey.decode(file.readBytes()).unwrap()

        val wrappedKey = WrappedKey.wrap(EncryptionKey.generate())
        try {
            // Unwrapping first proves that this device's Keystore can return the key, before any data depends on it.
            return wrappedKey.unwrap().also { writeAtomically(file, wrappedKey.encode()) }
        } catch (error: Exception) {
            // Every call retries a failed open, and each retry would leave another key in the Keystore.
            runAndLogFailure("delete the unused Keystore key") { wrappedKey.deleteKeystoreKey() }
            throw error
        }
    }

    /** The core syncs the directory before it encrypts anything. */
    private fun writeAtomically(file: File, content: ByteArray) {
        val draft = File("$file.draft")
        FileOutputStream(draft).use { output ->
            output.write(content)
            output.fd.sync()
        }
        if (!draft.renameTo(file)) throw IOException("cannot rename $draft")
    }
}

private const val FILE_NAME = "keystore-key"
