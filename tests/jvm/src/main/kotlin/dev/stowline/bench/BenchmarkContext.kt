package dev.stowline.bench

import dev.stowline.Credentials
import dev.stowline.Drained
import dev.stowline.KeyProvider
import dev.stowline.Options
import dev.stowline.Stowline
import dev.stowline.testing.Receiver
import java.io.Closeable
import java.io.File
import java.net.InetSocketAddress
import java.net.Socket
import java.util.Locale
import kotlin.time.Duration.Companion.hours

/** The directory, the receiver and the open resources of one benchmark. */
internal class BenchmarkContext(private val directory: File) : Closeable {
    private val resources = ArrayDeque<AutoCloseable>()
    private var count = 0

    /** Runs at low priority and on the host's disk, because in production it has its own machine. */
    val receiver by lazy { closeAfter(Receiver(createDirectory(), launcher = RECEIVER_LAUNCHER)) }

    fun createDirectory() = directory.resolve("${count++}").apply { mkdirs() }

    fun <T : AutoCloseable> closeAfter(closeable: T) = closeable.also {
        synchronized(resources) { resources.addFirst(it) }
    }

    /** A new terminal with the default config. [backend] and [more] add members to that section and to the whole. */
    @Synchronized
    fun terminal(backend: String = "", more: String = "") =
        Terminal("B%05d".format(count), createDirectory(), backend, more)

    inner class Terminal(val id: String, val store: File, private val backend: String, val more: String) {
        val token by lazy { receiver.enroll(id) }

        /** Without [url], the backend is unreachable. */
        fun buildConfig(url: String? = null) =
            """{"terminalId": "$id", "backend": {"url": "${url ?: UNREACHABLE_URL}"$backend}$more}"""

        fun open(url: String? = null, keyProvider: KeyProvider? = null): Stowline {
            val options = Options(url?.let { Credentials.bearer(token) }, keyProvider = keyProvider)
            return closeAfter(Stowline.open(store, buildConfig(url), options))
        }

        /** Stores [documents] while offline. */
        fun withBacklog(documents: List<Form>) = apply {
            open().use { stowline ->
                documents.chunked(5000).forEach { stowline.blocking.submitAll(it.map(Form::keyed)) }
            }
        }
    }

    override fun close() = resources.forEach { it.close() }

    companion object {
        private val RECEIVER_LAUNCHER = listOf("env", "-u", "LD_PRELOAD", "nice", "-n", "19")

        /** Bound and not listening, so its port refuses every connection. */
        private val refusingSocket = Socket().apply { bind(InetSocketAddress("127.0.0.1", 0)) }
        val UNREACHABLE_URL = "http://127.0.0.1:${refusingSocket.localPort}"
    }
}

internal fun Stowline.drainAll() = check(blocking.drain(1.hours.inWholeMilliseconds) == Drained.DONE)

internal fun printHeader(vararg names: String) {
    printRow(*names)
    println("|" + "---|".repeat(names.size))
}

internal fun printRow(vararg cells: String) = println(cells.joinToString(" | ", "| ", " |"))

internal fun Double.format(decimals: Int = 0) = "%,.${decimals}f".format(Locale.ROOT, this)

internal fun formatRatio(ratio: Double) = ratio.format(if (ratio < 10) 2 else 0) + "×"

internal inline fun measureSeconds(work: () -> Unit): Double {
    val start = System.nanoTime()
    work()
    return (System.nanoTime() - start) / 1e9
}

internal fun List<Double>.percentile(percent: Int) = sorted()[(size - 1) * percent / 100]

internal fun List<Double>.median() = percentile(50)

/** Reads a number from a file of `name: value` lines under /proc. */
internal fun readProcValue(path: String, name: String) =
    File(path).readLines().first { it.startsWith("$name:") }.split(Regex("\\s+"))[1].toLong()

/** Returns the peak RSS of the process [pid] so far, in kilobytes. */
internal fun readPeakMemory(pid: Long) = readProcValue("/proc/$pid/status", "VmHWM")

/** Runs [command], and returns its peak RSS in kilobytes. */
internal fun measurePeakMemory(command: ProcessBuilder): Long {
    val process = command.start()
    var peak = 0L
    while (process.isAlive) peak = runCatching { readPeakMemory(process.pid()) }.getOrDefault(peak)
    return peak.also { check(process.waitFor() == 0) }
}
