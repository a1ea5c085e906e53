package dev.stowline

import okhttp3.OkHttpClient
import java.io.File

/** The manual's Kotlin samples, which only have to compile. A test keeps the two the same. */
@Suppress("UNUSED_VARIABLE")
private abstract class Samples(val stowline: Stowline, val folder: File, val config: String, val rejected: Document) {
    abstract fun refresh(operator: String?): String

    abstract fun cached(operator: String?): String

    abstract fun sign(method: String, url: String, body: ByteArray): String

    abstract fun show(message: String, numbers: List<String>)

    suspend fun documents(json: String, correctedJson: String) {
        val receipt = stowline.submit("stock.issue", json, key = "form-81", orderKeys = listOf("A-1"), operator = "op")

        val roster = stowline.observe(Query(kind = "attendance.checkin", keyPrefix = "L42/"))
        val results = stowline.results()
        val stuck = Query(state = State.NEEDS_REVIEW, limit = 20)
        val page = stowline.documents(stuck)
        val nextPage = page.lastOrNull()?.let { stowline.documents(stuck.pageAfter(it)) }

        val credentials = Credentials { request ->
            val token = if (request.wasRefused) refresh(request.operator) else cached(request.operator)
            mapOf("Authorization" to "Bearer $token", "X-Signature" to sign(request.method, request.url, request.body))
        }
        val signed = Stowline.open(folder, config, Options(credentials))

        val lead = Signoff(who = "lead-02", why = "quantity mistyped")
        val corrected = stowline.review.replace(rejected.docNo, correctedJson, lead)

        val handover = stowline.handover()
        show(handover.message, handover.missing.map { it.docNo })
    }

    fun httpClient(credentials: Credentials, okHttpClient: OkHttpClient) {
        val shared = Stowline.open(folder, config, Options(credentials, httpClient = okHttpClient))
    }

    fun encryption(credentials: Credentials, key: EncryptionKey, newKey: EncryptionKey) {
        val encrypted = Stowline.open(folder, config, Options(credentials, keyProvider = KeyProvider.of(key)))
        val rotating = KeyProvider.of(newKey, previousKey = key)
    }

    suspend fun encryptedRescue(spare: Stowline, file: File, rescueKey: EncryptionKey) {
        stowline.support.export(file, rescueKey)
        spare.support.import(file, rescueKey)
    }

    abstract fun countStock(row: String?, payloads: List<String>): Int

    suspend fun catalogs(scannedBarcode: String) {
        val items = stowline.getCatalog("items")
        val item = items.findRows("barcodes", scannedBarcode).firstOrNull()
        val page = items.listRows(RowPage(offset = 100, limit = 50))
        val matches = items.observe { searchRows("牛奶") }
        val failure = items.refresh().failure

        val stock = items.observe(kind = "stock.issue") {
            countStock(getRow("A-1"), listUnreflectedDocuments("stock.issue").map { it.payload })
        }

        val allItems = items.observe(kind = "item.create") {
            listUnreflectedDocuments("item.create").map { it.payload } + listRows()
        }
    }

    suspend fun streams() {
        stowline.streams.append("gas", Reading(ts = System.currentTimeMillis(), point = "ch4", value = 0.42))
        val coversMs = stowline.streams.status().single().coversMs
    }
}
