package dev.stowline.handheld.warehouse

import dev.stowline.Catalog
import dev.stowline.Stowline
import org.json.JSONObject
import java.math.BigDecimal

const val ITEMS_CATALOG = "items"

/** An item, with its stock less this terminal's issues that the catalog does not reflect yet. */
data class StockedItem(val name: String, val stock: BigDecimal)

/** Emits the item that has [code] as a barcode or as its SKU, or null. It needs no network. */
fun Stowline.observeItem(code: String) = getCatalog(ITEMS_CATALOG).observe(kind = IssueForm.KIND) {
    findItem(code)?.let { item ->
        val issues = listUnreflectedDocuments(IssueForm.KIND).map { IssueForm.of(it.payload) }
        val issuedQuantity = issues.filter { it.sku == item.getString("sku") }.sumOf { it.quantity }
        StockedItem(item.getString("name"), item.getString("qty").toBigDecimal() - issuedQuantity.toBigDecimal())
    }
}

/** Returns [form] with the SKU of its barcode. An unknown code is kept, so that an old catalog stops no work. */
suspend fun Stowline.resolveBarcode(form: IssueForm) =
    form.copy(sku = getCatalog(ITEMS_CATALOG).findItem(form.sku)?.getString("sku") ?: form.sku)

private suspend fun Catalog.findItem(code: String) =
    (findRows("barcodes", code).firstOrNull() ?: getRow(code))?.let(::JSONObject)
