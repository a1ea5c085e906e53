package dev.stowline.handheld.warehouse

import dev.stowline.Submission
import org.json.JSONArray
import org.json.JSONObject
import java.util.UUID

/** A stock issue that is being entered. [id] is its idempotency key, so stock is deducted once. */
data class IssueForm(val sku: String = "", val quantity: Int = 1, val id: String = UUID.randomUUID().toString()) {
    val isComplete get() = sku.isNotEmpty() && quantity > 0

    /** Scanning the same barcode again increments the quantity. */
    fun addScan(barcode: String) = if (barcode == sku) plus(1) else copy(sku = barcode, quantity = 1)

    operator fun plus(more: Int) = copy(quantity = (quantity + more).coerceIn(1, MAX_QUANTITY))

    fun toSubmission(operator: String?, orderNo: String? = null): Submission {
        val lines = JSONArray().put(JSONObject().put("sku", sku).put("qty", quantity))
        val payload = JSONObject().put("lines", lines).putOpt("orderNo", orderNo).toString()
        return Submission(KIND, payload, key = id, orderKeys = listOf(sku), operator = operator)
    }

    companion object {
        const val KIND = "stock.issue"
        private const val MAX_QUANTITY = 99_999

        /** Parses a submitted [payload]. */
        fun of(payload: String): IssueForm {
            val line = JSONObject(payload).optJSONArray("lines")?.optJSONObject(0) ?: JSONObject()
            return IssueForm(line.optString("sku"), line.optInt("qty"))
        }
    }
}
