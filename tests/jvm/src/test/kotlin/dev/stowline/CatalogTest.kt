package dev.stowline

import kotlinx.coroutines.async
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.flow.produceIn
import kotlinx.coroutines.flow.toList
import java.util.concurrent.LinkedBlockingQueue
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertNotNull
import kotlin.test.assertNull

class CatalogTest {
    private fun Fixture.openWithItems(): Stowline {
        receiver.import("items", "sku,name,price,qty,barcodes\nA-1,纯牛奶,3.5,10,036000291452\nB-7,酸奶,4,5,\n")
        val options = options()
        receiver.grantCatalog("WH0007", "items")
        return open(config = config().replaceFirst("{", """{"catalogs": {"items": {}},"""), options = options)
    }

    private fun readMember(row: String, name: String) = row.substringAfter("\"$name\":\"").substringBefore('"')

    @Test
    fun `queries work offline after a refresh, which reports a later failure`() = runWithFixture {
        val items = openWithItems().getCatalog("items")
        assertNull(items.refresh().failure)
        proxy.goOffline()

        val milk = assertNotNull(items.getRow("A-1"))
        assertEquals(listOf(milk), items.findRows("barcodes", "0036000291452"))
        assertEquals(listOf(milk), items.searchRows("牛"))
        assertEquals(listOf(milk), items.listRows(RowPage(offset = 1, descending = true)))
        with(items.refresh()) { assertEquals(2L to FailureClass.NETWORK, rowCount to failure?.failureClass) }
        assertNotNull(items.getStatus().ageMs)
        items.deleteCopy()
        assertFalse(items.getStatus().hasCopy)
    }

    @Test
    fun `a large page arrives whole, and a call after close throws Closed`() = runWithFixture {
        val stowline = openWithItems()
        receiver.setStock(7, *Array(1000) { "C-$it" })
        val items = stowline.getCatalog("items")

        assertEquals(1002, items.refresh().rowCount)
        assertEquals("Item C-999", readMember(assertNotNull(items.getRow("C-999")), "name"))
        stowline.close()
        assertFailsWith<StowlineException.Closed> { items.getRow("C-999") }
    }

    @Test
    fun `observe counts an issue once, before and after its upload`() = runWithFixture { scope ->
        val stowline = openWithItems()
        val items = stowline.getCatalog("items")
        val stock = items.observe(kind = "stock.issue") {
            getRow("A-1")?.let { readMember(it, "qty").toInt() - 4 * listUnreflectedDocuments("stock.issue").size }
        }
        val values = scope.async { stock.toList() }
        stock.first { it == 10 }

        proxy.goOffline()
        stowline.submit("stock.issue", createIssue(4))
        assertEquals(6, stock.first())
        proxy.goOnline()
        items.observe { getRow("A-1") }.first { it != null && readMember(it, "qty") == "6" }
        assertEquals(6, stock.first())
        stowline.close()

        assertEquals(emptyList(), values.await().filterNotNull().dropWhile { it == 10 } - 6)
    }

    @Test
    fun `a status flow reports the first copy`() = runWithFixture { scope ->
        val statuses = openWithItems().getCatalog("items").observeStatus().produceIn(scope)
        while (statuses.receive().rowCount != 2L) continue
        statuses.cancel()
    }

    @Test
    fun `the blocking API reads and observes rows`() = runWithFixture {
        val items = openWithItems().blocking.getCatalog("items")
        val names = LinkedBlockingQueue<List<String>>()
        val reader = BlockingCatalog.Reader { catalog -> catalog.searchRows("奶").map { readMember(it, "name") } }
        items.refresh()

        items.observe(reader = reader, executor = Runnable::run, listener = names::put).use {
            assertEquals(listOf("纯牛奶", "酸奶"), names.take())
            receiver.import("items", "sku,name\nB-7,奶酪\n")
            items.refresh()
            assertEquals(listOf("纯牛奶", "奶酪"), names.take())
        }
    }

    @Test
    fun `checkCatalogs reports each catalog`() = runWithFixture {
        val result = openWithItems().support.checkCatalogs().single()
        assertEquals(CheckResult.Clause.CATALOG to CheckResult.Conclusion.KEPT, result.clause to result.conclusion)
    }

    @Test
    fun `an unknown catalog or field throws InvalidInput with the known ones`() = runWithFixture {
        val stowline = openWithItems()
        stowline.getCatalog("items").refresh()
        val calls = mapOf<String, suspend () -> Any?>(
            "items" to { stowline.getCatalog("item").getRow("A-1") },
            "barcodes" to { stowline.getCatalog("items").findRows("barcode", "1") },
        )
        for ((known, call) in calls) {
            assertContains(assertFailsWith<StowlineException.InvalidInput> { call() }.message.orEmpty(), "\"$known\"")
        }
    }
}
