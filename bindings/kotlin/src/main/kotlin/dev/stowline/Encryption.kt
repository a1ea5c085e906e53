package dev.stowline

import dev.stowline.internal.requireNonNull
import okio.ByteString
import okio.ByteString.Companion.decodeHex
import okio.ByteString.Companion.toByteString
import java.io.File
import java.security.SecureRandom

/**
 * A 256-bit key for a store or a rescue file. [toString] does not reveal it.
 *
 * It must be random. It is not stretched, so a password is not a safe key.
 */
public class EncryptionKey private constructor(private val bytes: ByteString) {
    /** Returns a copy of the secret, for the app to store. */
    public fun toByteArray(): ByteArray = bytes.toByteArray()

    /** Returns the secret in the form of the command line's key files. */
    public fun toHex(): String = bytes.hex()

    /** Creates keys. */
    public companion object {
        private const val SIZE_BYTES = 32

        /** Returns a new key from the system's secure generator. */
        @JvmStatic
        public fun generate(): EncryptionKey = fromBytes(ByteArray(SIZE_BYTES).also(SecureRandom()::nextBytes))

        /** @throws StowlineException.InvalidInput unless [bytes] has a size of 32 */
        @JvmStatic
        public fun fromBytes(bytes: ByteArray): EncryptionKey {
            if (requireNonNull("bytes", bytes).size != SIZE_BYTES) {
                throw StowlineException.InvalidInput("an encryption key has $SIZE_BYTES bytes, not ${bytes.size}")
            }
            return EncryptionKey(bytes.toByteString())
        }

        /** @throws StowlineException.InvalidInput unless [hex] is 64 hexadecimal digits, with optional white space around */
        @JvmStatic
        public fun fromHex(hex: String): EncryptionKey {
            val digits = requireNonNull("hex", hex).trim()
            if (!digits.matches(Regex("[0-9a-fA-F]{64}"))) {
                throw StowlineException.InvalidInput("an encryption key is 64 hexadecimal digits")
            }
            return EncryptionKey(digits.decodeHex())
        }
    }
}

/**
 * Supplies the key of an encrypted store. It is called on the thread that opens the store, and may block.
 *
 * If it throws, opening fails with [EncryptionProblem.KEY_UNAVAILABLE].
 */
public fun interface KeyProvider {
    /** Returns the key of the store in [storeDirectory], which may not exist yet. A plaintext store is converted. */
    public fun getKey(storeDirectory: File): EncryptionKey

    /** Returns a key to rotate away from: a store that has it gets the result of [getKey] instead. */
    public fun getPreviousKey(): EncryptionKey? = null

    /** Providers for keys that the app already has. */
    public companion object {
        /** To rotate a key, pass it as [previousKey] until an open has succeeded. */
        @JvmStatic
        @JvmOverloads
        public fun of(key: EncryptionKey, previousKey: EncryptionKey? = null): KeyProvider {
            requireNonNull("key", key)
            return object : KeyProvider {
                override fun getKey(storeDirectory: File) = key

                override fun getPreviousKey() = previousKey
            }
        }
    }
}

/** Why a store or a rescue file cannot be encrypted or decrypted. */
public enum class EncryptionProblem {
    /** The store is encrypted, and [Options.keyProvider] is null. */
    MISSING_KEY,

    /** An encrypted store was exported, or an encrypted rescue file imported, with no rescue key. */
    MISSING_RESCUE_KEY,

    /** The store or the rescue file is encrypted with another key. */
    WRONG_KEY,

    /** The [KeyProvider] threw the exception's cause. With the Android Keystore that is usually transient. */
    KEY_UNAVAILABLE,

    /** The store's `data-key` file is missing or corrupt, or belongs to another store. */
    KEY_FILE_LOST,

    /** A plaintext store cannot be encrypted while another [Stowline] has it open. */
    STORE_IN_USE,
}
