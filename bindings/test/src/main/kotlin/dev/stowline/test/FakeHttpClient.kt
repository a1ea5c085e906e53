package dev.stowline.test

import dev.stowline.Submission
import dev.stowline.internal.ffi.ForeignHttpClient
import dev.stowline.internal.ffi.ForeignOutcome
import dev.stowline.internal.ffi.ForeignRequest
import dev.stowline.internal.ffi.core.ConnectFailure
import dev.stowline.internal.ffi.core.HttpError
import dev.stowline.internal.ffi.core.Network
import dev.stowline.internal.http.writeBody
import kotlinx.serialization.json.Json
import kotlinx.serialization.json.JsonElement
import kotlinx.serialization.json.JsonObject
import kotlinx.serialization.json.JsonPrimitive
import kotlinx.serialization.json.contentOrNull
import kotlinx.serialization.json.jsonArray
import kotlinx.serialization.json.jsonObject
import kotlinx.serialization.json.jsonPrimitive
import okio.Buffer
import java.net.URI
import java.util.zip.GZIPInputStream

/** Implements the receiving side of the batch protocol (`docs/protocol.md`) in place of the HTTP client. */
internal class FakeHttpClient(private val backend: FakeBackend) : ForeignHttpClient {
    /** The sequence ranges of each stream that were received or declared lost. */
    private val streamRanges = HashMap<String, MutableList<LongRange>>()

    override suspend fun send(request: ForeignRequest): ForeignOutcome {
        if (!backend.isOnline) {
            return ForeignOutcome.Failure(HttpError.NotSent(ConnectFailure.UNREACHABLE, "FakeBackend is offline"))
        }
        val path = URI(request.url).path
        val uploadId = path.removePrefix(FakeTusEndpoint.PATH).removePrefix("/")
        val response = when {
            path == "/v1/hello" -> return createResponse(""" "decisions": [] """)
            path == "/v1/catalog" -> return copyCatalog(checkNotNull(parseBody(request).getText("catalog")))
            path == "/v1/documents" -> createResponse(judgeBatch(parseBody(request)))
            path == "/v1/readings" -> createResponse(storeReadings(parseBody(request)))
            path.startsWith(FakeTusEndpoint.PATH) -> backend.tusEndpoint.handleRequest(request, uploadId)
            else -> return ForeignOutcome.Response(status = 404u, headers = emptyList(), body = ByteArray(0))
        }
        if (backend.takeResponseLoss()) {
            return ForeignOutcome.Failure(HttpError.OutcomeUnknown("FakeBackend lost the response"))
        }
        return response
    }

    override fun closeConnections() = Unit

    override fun setNetwork(network: Network) = Unit

    private fun judgeBatch(batch: JsonObject): String {
        val isDryRun = batch.getText("dryRun").toBoolean()
        val blockedKeys = HashSet<String>()
        val verdicts = ArrayList<String>()
        for (record in batch.getArray("records").map { it.jsonObject }) {
            val docNo = checkNotNull(record.getText("docNo"))
            val document = parseDocument(record)
            if (document.orderKeys.any { it in blockedKeys }) {
                verdicts += """{"docNo": "$docNo", "outcome": "retry"}"""
                break
            }
            val verdict = backend.judge(docNo, record.getText("round")?.toInt() ?: 0, document, isDryRun)
            if (verdict.rejection != null) blockedKeys += document.orderKeys
            val outcome = when (verdict.rejection) {
                null -> """ "outcome": "applied", "result": ${verdict.reply} """
                else -> """ "outcome": "rejected", "reason": ${JsonPrimitive(verdict.rejection)} """
            }
            verdicts += """{"docNo": "$docNo", "duplicate": ${verdict.isDuplicate}, $outcome}"""
        }
        return """ "dryRun": $isDryRun, "verdicts": $verdicts """
    }

    private fun copyCatalog(name: String): ForeignOutcome {
        val catalog = backend.findCatalog(name) ?: return ForeignOutcome.Response(
            status = 404u,
            headers = emptyList(),
            body = """{"error": "call FakeBackend.setCatalog first"}""".encodeToByteArray(),
        )
        val layout = """{"key": ${JsonPrimitive(catalog.key)}, "index": ${catalog.index.map(::JsonPrimitive)},
            "expectedRowCount": ${catalog.rows.size}}"""
        return createResponse(
            """ "fullCopy": $layout, "rows": ${catalog.rows}, "position": "", "version": {"appliedSeqs": []} """,
        )
    }

    private fun parseDocument(record: JsonObject) = Submission(
        kind = checkNotNull(record.getText("kind")),
        payload = checkNotNull(record.getText("payload")),
        key = record.getText("key"),
        orderKeys = record.getArray("orderKeys").map { it.jsonPrimitive.content },
        operator = record.getText("operator"),
        occurredAt = record.getText("occurredAt")?.toLong(),
    )

    @Synchronized
    private fun storeReadings(readings: JsonObject): String {
        val ranges = streamRanges.getOrPut(checkNotNull(readings.getText("stream")), ::ArrayList)
        readings.getArray("gaps").mapTo(ranges) { it.getLong("from")..it.getLong("to") }
        readings.getArray("blocks").mapTo(ranges) { block ->
            block.getLong("firstSeq").let { it until it + block.jsonObject.getArray("order").size }
        }
        val position = ranges.sortedBy { it.first }
            .fold(0L) { end, range -> if (range.first <= end + 1) maxOf(end, range.last) else end }
        return """ "position": $position """
    }

    private fun parseBody(request: ForeignRequest): JsonObject {
        val isCompressed = request.headers.any { it.name.equals("Content-Encoding", ignoreCase = true) }
        val body = Buffer().also(request::writeBody).inputStream().let { if (isCompressed) GZIPInputStream(it) else it }
        return Json.parseToJsonElement(body.use { it.readBytes() }.decodeToString()).jsonObject
    }

    private fun createResponse(members: String) = ForeignOutcome.Response(
        status = 200u,
        headers = emptyList(),
        body = """{"serverTime": ${System.currentTimeMillis()}, $members}""".encodeToByteArray(),
    )

    private fun JsonObject.getText(name: String) = get(name)?.jsonPrimitive?.contentOrNull

    private fun JsonObject.getArray(name: String) = get(name)?.jsonArray.orEmpty()

    private fun JsonElement.getLong(name: String) = checkNotNull(jsonObject.getText(name)).toLong()
}
