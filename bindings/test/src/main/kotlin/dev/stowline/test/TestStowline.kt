package dev.stowline.test

import dev.stowline.Options
import dev.stowline.Platform
import dev.stowline.Stowline
import dev.stowline.internal.Session
import kotlinx.serialization.json.JsonPrimitive
import java.io.Closeable
import java.nio.file.Files
import java.util.Locale

/**
 * A real [stowline] in a temporary directory, which uploads to the in-process [backend] and opens no socket.
 *
 * Uploads run in the background, as in production. To wait for one, collect a flow or call [Stowline.drain].
 *
 * @param locale the language of labels and sentences
 * @param catalogNames the catalogs in the config, whose rows [FakeBackend.setCatalog] supplies
 */
public class TestStowline @JvmOverloads constructor(
    locale: Locale = Locale.ENGLISH,
    catalogNames: List<String> = emptyList(),
) : Closeable {
    private val directory = Files.createTempDirectory("stowline-test").toFile()

    /** The backend, which is initially online and applies every document. */
    public val backend: FakeBackend = FakeBackend(onReconnect = { stowline.syncNow() })

    /** The instance to pass to the code under test. */
    public val stowline: Stowline = run {
        val platform = object : Platform {
            override val locale = locale
        }
        val config = buildConfig(catalogNames)
        val session = Session({ directory }, config, Options(platform = platform)) { _, _ -> FakeHttpClient(backend) }
        Stowline(session.apply { open() })
    }

    /** Closes [stowline], and deletes its store. */
    override fun close() {
        stowline.close()
        directory.deleteRecursively()
    }
}

/** The backoff is short, so that a resend does not slow a test. Catalogs are refreshed only on request. */
private fun buildConfig(catalogNames: List<String>) = """
    {"terminalId": "TEST01", "backend": {"url": "https://backend.invalid"},
     "queue": {"backoff": {"baseMs": 10, "capMs": 100}},
     "catalogs": {${catalogNames.joinToString { "${JsonPrimitive(it)}: $CATALOG_CONFIG" }}}}
"""

private const val CATALOG_CONFIG = """{"refreshIntervalMs": 0, "refreshAfterUploads": false}"""
