package dev.stowline.internal

import dev.stowline.EncryptionProblem
import dev.stowline.KeyProvider
import dev.stowline.StowlineException
import dev.stowline.internal.ffi.FfiErrorKind
import dev.stowline.internal.ffi.FfiException
import dev.stowline.internal.ffi.InternalException
import kotlinx.coroutines.CancellationException
import java.io.File
import java.nio.charset.CharacterCodingException

/** Runs [block], and maps every exception of the native library and its bindings to a [StowlineException]. */
internal inline fun <T> withErrorMapping(isClosed: () -> Boolean, block: () -> T): T = try {
    block()
} catch (error: Throwable) {
    throw mapError(error, isClosed())
}

internal fun mapError(error: Throwable, isClosed: Boolean): Throwable = when (error) {
    is FfiException.Call -> error.kind.toException(error.text)

    is InternalException -> StowlineException.Internal("internal error: ${error.message}", error)

    is CharacterCodingException -> StowlineException.InvalidInput("an argument has an unpaired surrogate")

    is LinkageError -> StowlineException.Internal("Stowline's native library cannot be loaded: $error", error)

    is CancellationException -> error

    // The bindings throw this if `close` frees the handle between `Session.open` and the call.
    is IllegalStateException -> if (isClosed) createClosedException() else error

    else -> error
}

/** Runs [block], which calls the app's code to get [description], and wraps its exception in a [StowlineException]. */
internal inline fun <T> callPlatform(description: String, block: () -> T): T = try {
    block()
} catch (error: StowlineException) {
    throw error
} catch (error: Exception) {
    throw StowlineException.Internal("cannot get $description: $error", error)
}

/** Returns the bytes of the current key and of any previous one. */
internal fun KeyProvider.readKeys(storeDirectory: File): Pair<ByteArray, ByteArray?> = try {
    getKey(storeDirectory).toByteArray() to getPreviousKey()?.toByteArray()
} catch (error: Exception) {
    throw StowlineException.Encryption("cannot get the store's key: $error", EncryptionProblem.KEY_UNAVAILABLE, error)
}

internal fun createClosedException() = StowlineException.Closed("Stowline is closed")

private fun FfiErrorKind.toException(text: String) = when (this) {
    is FfiErrorKind.Config -> StowlineException.InvalidConfig(text, field)
    is FfiErrorKind.InvalidInput -> StowlineException.InvalidInput(text)
    is FfiErrorKind.KeyConflict -> StowlineException.KeyConflict(text, first.toApi())
    is FfiErrorKind.UnknownDocument -> StowlineException.UnknownDocument(text)
    is FfiErrorKind.Refused -> StowlineException.Refused(text, refusal.toApi())
    is FfiErrorKind.DiskFull -> StowlineException.DiskFull(text)
    is FfiErrorKind.SerialExhausted -> StowlineException.SerialExhausted(text)
    is FfiErrorKind.NewerStore -> StowlineException.NewerStore(text)
    is FfiErrorKind.Encryption -> StowlineException.Encryption(text, problem.toApi())
    is FfiErrorKind.Storage -> StowlineException.Storage(text)
    is FfiErrorKind.Closed -> StowlineException.Closed(text)
    is FfiErrorKind.Internal -> StowlineException.Internal(text)
}
