package dev.stowline.bench

import com.google.gson.Gson
import okhttp3.MediaType.Companion.toMediaType
import okhttp3.OkHttpClient
import okhttp3.Request
import okhttp3.RequestBody.Companion.toRequestBody
import okhttp3.ResponseBody
import java.io.File
import java.sql.DriverManager
import java.util.UUID

/** The catalog that an app would write itself: OkHttp, Gson, and batched inserts in one transaction on sqlite-jdbc. */
internal class CatalogPeer(directory: File, private val url: String, private val terminal: BenchmarkContext.Terminal) :
    AutoCloseable {
    private class Item(
        val sku: String,
        val name: String,
        val price: String,
        val qty: String,
        val barcodes: List<String>,
    )

    private class Page(val rows: List<Item>, val position: String, val version: Any?)

    private val gson = Gson()
    private val httpClient = OkHttpClient()
    private val connection = DriverManager.getConnection("jdbc:sqlite:${directory.resolve("catalog.db")}").apply {
        createStatement().use { statement -> SCHEMA.forEach(statement::execute) }
        autoCommit = false
    }

    fun download() {
        val insertItem = connection.prepareStatement("REPLACE INTO items VALUES (?, ?, ?, ?, ?)")
        val insertBarcode = connection.prepareStatement("REPLACE INTO barcodes VALUES (?, ?)")
        var position: String? = null
        do {
            val page = requestPage(position) { gson.fromJson(it.charStream(), Page::class.java) }
            for (item in page.rows) {
                val values = listOf(item.sku, item.name, item.price, item.qty, item.barcodes.joinToString(";"))
                values.forEachIndexed { index, value -> insertItem.setString(index + 1, value) }
                insertItem.addBatch()
                for (barcode in item.barcodes) {
                    insertBarcode.setString(1, barcode.padStart(GTIN_LENGTH, '0'))
                    insertBarcode.setString(2, item.sku)
                    insertBarcode.addBatch()
                }
            }
            insertItem.executeBatch()
            insertBarcode.executeBatch()
            position = page.position
        } while (page.version == null)
        connection.commit()
    }

    /** The floor: requests every page, and reads nothing of it but its end. */
    fun transferPages() {
        var position: String? = null
        do {
            val end = requestPage(position) { it.bytes() }.let { it.decodeToString(maxOf(it.size - END_BYTES, 0)) }
            position = end.substringAfter("\"position\":\"").substringBefore('"')
        } while ("\"version\"" !in end)
    }

    private fun <T> requestPage(position: String?, read: (ResponseBody) -> T): T {
        val members = mapOf("terminalId" to terminal.id, "installId" to "${UUID.randomUUID()}", "catalog" to "items")
        val body = gson.toJson(members + mapOf("position" to position, "fromSeq" to 1))
        val request = Request.Builder().url("$url/v1/catalog").header("Authorization", "Bearer ${terminal.token}")
            .post(body.toRequestBody("application/json".toMediaType()))
        return httpClient.newCall(request.build()).execute().use {
            check(it.isSuccessful) { "HTTP ${it.code}" }
            read(it.body)
        }
    }

    override fun close() = connection.close()

    private companion object {
        const val GTIN_LENGTH = 14
        const val END_BYTES = 1000
        val SCHEMA = listOf(
            "PRAGMA journal_mode = WAL",
            "PRAGMA synchronous = NORMAL",
            "CREATE TABLE items (sku TEXT PRIMARY KEY, name TEXT, price TEXT, qty TEXT, barcodes TEXT)",
            "CREATE TABLE barcodes (gtin TEXT, sku TEXT, PRIMARY KEY (gtin, sku)) WITHOUT ROWID",
        )
    }
}
