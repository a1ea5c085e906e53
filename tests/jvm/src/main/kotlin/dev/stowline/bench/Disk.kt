package dev.stowline.bench

import java.lang.foreign.Arena
import java.lang.foreign.SymbolLookup
import java.lang.foreign.ValueLayout.JAVA_LONG
import kotlin.io.path.Path

/** This process's disk, as `disk_shim.c` counts and slows it. */
internal object Disk {
    /** About what a sync takes on a handheld's eMMC. */
    const val SLOW_FLASH_SYNC_MICROS = 2300L

    private val shim = SymbolLookup.libraryLookup(
        Path(checkNotNull(System.getenv("LD_PRELOAD")) { "LD_PRELOAD is not set: run `cargo xtask bench`" }),
        Arena.global(),
    )

    val syncCount get() = findVariable("shim_sync_count").get(JAVA_LONG, 0)

    /** The bytes passed to writes of files. The file system may write more. */
    val writtenBytes get() = findVariable("shim_written_bytes").get(JAVA_LONG, 0)

    var minSyncMicros: Long
        get() = findVariable("shim_min_sync_micros").get(JAVA_LONG, 0)
        set(micros) = findVariable("shim_min_sync_micros").set(JAVA_LONG, 0, micros)

    val isSlow get() = minSyncMicros > 0

    /** Runs [preparation] at the speed of the host's disk. */
    inline fun <T> runUnthrottled(preparation: () -> T): T {
        val micros = minSyncMicros
        minSyncMicros = 0
        try {
            return preparation()
        } finally {
            minSyncMicros = micros
        }
    }

    /** Gives the child [process] a disk of the same speed. */
    fun configureChild(process: ProcessBuilder) =
        process.apply { environment()["SHIM_MIN_SYNC_MICROS"] = "$minSyncMicros" }

    private fun findVariable(name: String) = shim.findOrThrow(name).reinterpret(JAVA_LONG.byteSize())
}
