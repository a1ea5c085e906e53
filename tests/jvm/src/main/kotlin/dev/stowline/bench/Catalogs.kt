package dev.stowline.bench

import dev.stowline.BlockingCatalog
import dev.stowline.RowPage
import dev.stowline.testing.TcpProxy
import kotlin.random.Random

private const val CATALOG_CONFIG = """, "catalogs": {"items": {"refreshIntervalMs": 0}}"""
private const val MAX_IMPORT_ROW_COUNT = 200_000
private val NAME_WORDS = "冻 虾仁 带鱼 水饺 牛奶 酸奶 三文鱼 鸡翅 玉米 汤圆 Frozen Organic Family 500g 1kg 250ml".split(' ')

/** Measures the first download of a catalog beside a peer, a small refresh, and queries. */
internal fun BenchmarkContext.benchmarkCatalogs(rowCount: Int, roundCount: Int) {
    val random = Random(20)
    val barcodes = ArrayList<String>()
    while (barcodes.size < rowCount) importItems(minOf(rowCount, MAX_IMPORT_ROW_COUNT), barcodes, random)
    printHeader("A catalog of ${rowCount.toDouble().format()} items", "Measured")
    for ((name, value) in measureDownloads(
        rowCount,
        roundCount,
    ) + measureQueries(barcodes, random)) {
        printRow(name, value)
    }
}

private fun BenchmarkContext.importItems(rowCount: Int, barcodes: MutableList<String>, random: Random) {
    val rows = List(rowCount) {
        barcodes += "69%011d".format(random.nextLong(100_000_000_000))
        val name = List(4) { NAME_WORDS.random(random) }.joinToString(" ")
        "SKU-%07d,$name,${random.nextInt(1, 500)}.50,${random.nextInt(9000)},${barcodes.last()}".format(barcodes.size)
    }
    receiver.import("items", rows.joinToString("\n", prefix = "sku,name,price,qty,barcodes\n"))
}

private fun BenchmarkContext.createGrantedTerminal() =
    terminal(more = CATALOG_CONFIG).also { it.token }.also { receiver.grantCatalog(it.id, "items") }

private fun BlockingCatalog.refreshAll() = refresh().also { check(it.failure == null) { "${it.failure}" } }

private fun BenchmarkContext.measureDownloads(rowCount: Int, roundCount: Int): Map<String, String> {
    val rounds = List(roundCount) {
        val terminal = createGrantedTerminal()
        CatalogPeer(createDirectory(), receiver.url, terminal).use { peer ->
            val floor = measureSeconds(peer::transferPages)
            val stowline = terminal.open(receiver.url)
            val own = measureSeconds {
                check(stowline.blocking.getCatalog("items").refreshAll().rowCount == rowCount.toLong())
            }
            // A refresh returns before its last checkpoint, and closing waits for that.
            val ownUntilClosed = own + measureSeconds(stowline::close)
            listOf(own, ownUntilClosed, measureSeconds(peer::download), floor)
        }
    }
    val (own, ownUntilClosed, peer, floor) = List(4) { index -> rounds.map { it[index] }.median() }
    val (refreshing, idle) = listOf("refresh", "status").let { commands ->
        val terminal = createGrantedTerminal()
        commands.map { measurePeakMemory(createCliCommand(terminal, receiver.url, listOf("catalog", it))) }
    }
    return mapOf(
        "First download, s" to own.format(2),
        "With its last checkpoint, s" to ownUntilClosed.format(2),
        "The peer's, s" to peer.format(2),
        "Beside the peer" to formatRatio(peer / own),
        "The pages alone, s" to floor.format(2),
        "Memory that it adds to `stowline`, MB" to ((refreshing - idle) / 1024.0).format(1),
    )
}

private fun BenchmarkContext.measureQueries(barcodes: List<String>, random: Random): Map<String, String> {
    val proxy = closeAfter(TcpProxy(receiver.port))
    val items = createGrantedTerminal().open(proxy.url).blocking.getCatalog("items").apply { refreshAll() }
    val changes = List(10) { "SKU-%07d,%d.99".format(random.nextInt(1, barcodes.size), random.nextInt(500)) }
    receiver.import("items", changes.joinToString("\n", prefix = "sku,price\n"))
    val bytesBefore = proxy.uplinkBytes + proxy.downlinkBytes
    val refreshSeconds = measureSeconds { items.refreshAll() }
    val refreshBytes = proxy.uplinkBytes + proxy.downlinkBytes - bytesBefore
    fun measureMs(count: Int, query: () -> Unit) = (List(count) { measureSeconds(query) }.median() * 1000).format(2)
    return mapOf(
        "10 changed rows, bytes on the wire" to "$refreshBytes",
        "10 changed rows, ms" to (refreshSeconds * 1000).format(1),
        "A barcode, ms" to measureMs(5000) { check(items.findRows("barcodes", barcodes.random(random)).isNotEmpty()) },
        "A search with 100 results, ms" to measureMs(200) { check(items.searchRows("奶").size == 100) },
        "A search that reads every name, ms" to measureMs(20) { check(items.searchRows("牛奶 羊").isEmpty()) },
        "A sorted page of 100, ms" to measureMs(200) { check(items.listRows(RowPage("barcodes", 5000)).size == 100) },
    )
}
