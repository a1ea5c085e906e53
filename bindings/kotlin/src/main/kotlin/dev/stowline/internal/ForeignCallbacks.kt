package dev.stowline.internal

import dev.stowline.Clock
import dev.stowline.Credentials
import dev.stowline.FixedToken
import dev.stowline.Logger
import dev.stowline.Options
import dev.stowline.internal.ffi.ConfigHandle
import dev.stowline.internal.ffi.ForeignClock
import dev.stowline.internal.ffi.ForeignCredentials
import dev.stowline.internal.ffi.ForeignHttpClient
import dev.stowline.internal.ffi.OpenOptions
import dev.stowline.internal.ffi.core.CredentialsRequest
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.withContext

/** Limits the threads that callbacks which never return can occupy. */
private const val CREDENTIALS_THREADS = 8

internal fun Options.toFfi(config: ConfigHandle, httpClient: ForeignHttpClient, keys: Pair<ByteArray, ByteArray?>?) =
    OpenOptions(
        token = (credentials as? FixedToken)?.token,
        credentials = credentials?.takeUnless { it is FixedToken }?.let(::CredentialsAdapter),
        clock = clock?.let(::ClockAdapter),
        httpClient = httpClient,
        network = platform.networkTo(config.backendUrl()).toFfi(),
        encryptionKey = keys?.first,
        previousEncryptionKey = keys?.second,
    )

private class CredentialsAdapter(private val credentials: Credentials) : ForeignCredentials {
    private val dispatcher = Dispatchers.IO.limitedParallelism(CREDENTIALS_THREADS)

    override suspend fun headers(request: CredentialsRequest): Map<String, String> = try {
        val apiRequest = with(request) { Credentials.Request(operator, method, url, body, refused) }
        // A null from Java or an unpaired surrogate would throw inside the bindings, where nothing catches it.
        withContext(dispatcher) {
            credentials.headers(apiRequest).entries.associate { requireAscii(it.key) to requireAscii(it.value) }
        }
    } catch (error: Throwable) {
        // The message is omitted because it may contain a token. An Error would escape the bindings and crash the app.
        log(Logger.Level.WARNING, "the credentials callback threw ${error.javaClass.name}")
        throw IllegalStateException(error.javaClass.name)
    }

    private fun requireAscii(text: String) = text.also { require(text.all { it.code < 0x80 }) }
}

private class ClockAdapter(private val clock: Clock) : ForeignClock {
    override fun nowMillis() = clock.nowMillis()
}
