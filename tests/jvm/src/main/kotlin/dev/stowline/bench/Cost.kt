package dev.stowline.bench

import dev.stowline.testing.TcpProxy

/** What some work has cost besides time. Unlike times, these carry over to a handheld. */
internal data class Cost(
    val syncCount: Long = 0,
    val writtenBytes: Long = 0,
    val requestCount: Long = 0,
    val wireBytes: Long = 0,
) {
    operator fun plus(other: Cost) = combine(other, Long::plus)

    operator fun minus(other: Cost) = combine(other, Long::minus)

    /** The cells for [HEADERS], for each of [documentCount] documents. */
    fun formatCells(documentCount: Int) = listOf(syncCount to 3, writtenBytes to 0, requestCount to 3, wireBytes to 0)
        .map { (total, decimals) -> (total.toDouble() / documentCount).format(decimals) }
        .toTypedArray()

    private fun combine(other: Cost, operation: (Long, Long) -> Long) = Cost(
        operation(syncCount, other.syncCount),
        operation(writtenBytes, other.writtenBytes),
        operation(requestCount, other.requestCount),
        operation(wireBytes, other.wireBytes),
    )

    companion object {
        val HEADERS = arrayOf("Syncs", "Bytes written", "Requests", "Bytes on the wire")

        /** The totals so far of this process's disk, and of [proxy] in both directions. */
        fun readTotals(proxy: TcpProxy?) = Cost(
            Disk.syncCount,
            Disk.writtenBytes,
            proxy?.requestCount?.get() ?: 0,
            proxy?.run { uplinkBytes + downlinkBytes } ?: 0,
        )
    }
}

/** The disk's counters are the whole process's, so no other contender may run during [work]. */
internal inline fun measureCost(proxy: TcpProxy? = null, work: () -> Unit): Cost {
    val before = Cost.readTotals(proxy)
    work()
    return Cost.readTotals(proxy) - before
}
