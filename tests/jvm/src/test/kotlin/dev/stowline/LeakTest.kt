package dev.stowline

import com.sun.jna.NativeLibrary
import com.sun.jna.Structure
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.flow.collect
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import org.junit.jupiter.api.condition.EnabledOnOs
import org.junit.jupiter.api.condition.OS
import java.io.File
import java.nio.file.Files
import kotlin.io.path.Path
import kotlin.io.path.createTempDirectory
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertTrue

/** `STOWLINE_SOAK=1` runs this at its full size. */
@EnabledOnOs(OS.LINUX)
class LeakTest {
    private val cycles = if (System.getenv("STOWLINE_SOAK") == null) 300 else 100_000
    private val config = """{"terminalId": "WH0007", "backend": {"url": "http://127.0.0.1:9"}}"""

    /** Measures the bytes allocated by malloc, which Rust, SQLite and JNA use. */
    object Malloc {
        @Structure.FieldOrder("fields")
        class Info :
            Structure(),
            Structure.ByValue {
            @JvmField var fields = LongArray(10)
        }

        fun getBytesInUse(): Long {
            val mallinfo = NativeLibrary.getInstance("c").getFunction("mallinfo2")
            val fields = (mallinfo.invoke(Info::class.java, emptyArray()) as Info).fields
            return fields[4] + fields[7]
        }
    }

    @Test
    fun `opening, submitting, observing, cancelling and closing leaks nothing`() {
        val directory = createTempDirectory(Path("/dev/shm"), "stowline-leaks").toFile()
        Stowline.logger = Logger { _, _ -> }
        try {
            runCycles(directory, cycles / 10)
            val (memory, descriptors) = measureNativeMemory() to countOpenFiles(directory)
            runCycles(directory, cycles)
            val grown = measureNativeMemory() - memory
            println("$cycles cycles: native memory grew by $grown bytes")
            assertEquals(emptyList(), getNativeThreads())
            assertTrue(
                countOpenFiles(directory) <= descriptors,
                "${countOpenFiles(directory)} descriptors, up from $descriptors",
            )
            // The JIT compiler allocates too. One leaked store would add over 100 KB.
            assertTrue(grown < 12_000_000, "$grown bytes")
        } finally {
            Stowline.logger = Logger.JAVA_UTIL_LOGGING
            directory.deleteRecursively()
        }
    }

    private fun runCycles(directory: File, count: Int) = runBlocking(Dispatchers.IO) {
        val workerCount = 4
        repeat(workerCount) { worker ->
            launch { repeat(count / workerCount) { runCycle(directory.resolve("$worker")) } }
        }
    }

    private suspend fun runCycle(store: File) = coroutineScope {
        Stowline.open(store, config) { "token" }.use { stowline ->
            val results = launch(start = CoroutineStart.UNDISPATCHED) { stowline.results().collect() }
            val drain = launch(start = CoroutineStart.UNDISPATCHED) { stowline.drain(TEST_TIMEOUT) }
            stowline.observe(stowline.submit("note", "{}").docNo).first()
            listOf(results, drain).forEach { it.cancelAndJoin() }
        }
    }

    private fun measureNativeMemory(): Long = List(6) {
        System.gc()
        Thread.sleep(500)
        Malloc.getBytesInUse()
    }.min()

    /** Counts the store's files, and the types of descriptor that its uploader and watcher use. */
    private fun countOpenFiles(directory: File) = File("/proc/self/fd").listFiles().orEmpty()
        .mapNotNull { runCatching { Files.readSymbolicLink(it.toPath()).toString() }.getOrNull() }
        .count { it.startsWith(directory.path) || it.startsWith("anon_inode") || it.startsWith("socket") }

    private fun getNativeThreads() = File("/proc/self/task").listFiles().orEmpty()
        .mapNotNull { runCatching { it.resolve("comm").readText() }.getOrNull() }
        .filter { it.startsWith("stowline") || it.startsWith("notify") || it.startsWith("tokio") }
}
