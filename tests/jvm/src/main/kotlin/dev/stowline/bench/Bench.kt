package dev.stowline.bench

import dev.stowline.Logger
import dev.stowline.Stowline
import java.io.File
import kotlin.io.path.createTempDirectory

private val PARTS = linkedMapOf<String, BenchmarkContext.() -> Unit>(
    "submit" to BenchmarkContext::benchmarkSubmit,
    "taps" to BenchmarkContext::benchmarkTaps,
    "online" to BenchmarkContext::benchmarkOnline,
    "startup" to BenchmarkContext::benchmarkStartup,
    "wear" to BenchmarkContext::benchmarkWear,
    "drain" to BenchmarkContext::benchmarkDrain,
    "clients" to BenchmarkContext::benchmarkHttpClients,
    "flapping" to BenchmarkContext::benchmarkFlapping,
    "rest" to BenchmarkContext::benchmarkRest,
    "depth" to BenchmarkContext::benchmarkDepth,
    "calls" to BenchmarkContext::benchmarkCalls,
    "streams" to BenchmarkContext::benchmarkStreams,
    "attachments" to BenchmarkContext::benchmarkAttachments,
    "catalogs" to { benchmarkCatalogs(rowCount = 100_000, roundCount = 9) },
    "large-catalogs" to { benchmarkCatalogs(rowCount = 1_000_000, roundCount = 3) },
)

private const val SLOW_FLASH_SUFFIX = ":slow-flash"

/** The parts whose times depend on the disk. Each is also a part on slow flash, under its name with the suffix. */
private val DISK_BOUND_PARTS = setOf("submit", "online", "startup", "rest")

/** Benchmarks Stowline against baselines, and prints a Markdown table for each part in [args], or for all. */
fun main(args: Array<String>) {
    val parts = PARTS + PARTS.filterKeys(DISK_BOUND_PARTS::contains).mapKeys { it.key + SLOW_FLASH_SUFFIX }
    require(parts.keys.containsAll(args.toList())) { "the parts are ${parts.keys}" }
    val shadowingLibraries = System.getenv("LD_LIBRARY_PATH").orEmpty().split(':').map {
        File(it, "libstowline_ffi.so")
    }
    check(shadowingLibraries.none(File::exists)) {
        "JNA would load ${shadowingLibraries.first(File::exists)} in place of the shipped library"
    }
    Stowline.logger = Logger { _, _ -> }
    for ((name, part) in parts.filterKeys { args.isEmpty() || it in args }) {
        Disk.minSyncMicros = if (name.endsWith(SLOW_FLASH_SUFFIX)) Disk.SLOW_FLASH_SYNC_MICROS else 0
        // In the build directory, because the system's temporary directory may be in memory.
        val directory = createTempDirectory(File(System.getProperty("stowline.programs")).toPath(), "bench").toFile()
        try {
            println("\n## $name\n")
            BenchmarkContext(directory).use(part)
        } finally {
            directory.deleteRecursively()
        }
    }
}
