package dev.stowline.test

import dev.stowline.Attachment
import dev.stowline.Drained
import dev.stowline.Link
import dev.stowline.Reading
import dev.stowline.Signoff
import dev.stowline.State
import dev.stowline.Submission
import dev.stowline.TEST_TIMEOUT
import dev.stowline.awaitResult
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.test.runTest
import org.junit.jupiter.api.io.TempDir
import java.io.File
import java.util.Locale
import kotlin.random.Random
import kotlin.test.Test
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals
import kotlin.test.assertNull

class TestStowlineTest {
    private fun runWithStowline(test: suspend TestStowline.() -> Unit) =
        runTest { TestStowline(Locale.SIMPLIFIED_CHINESE).use { it.test() } }

    @Test
    fun `an offline backend receives nothing until it is online`() = runWithStowline {
        val submission = Submission("note", "{}", key = "k", orderKeys = listOf("A-1"), operator = "op", occurredAt = 5)
        backend.isOnline = false
        val receipt = stowline.submit(submission)
        assertEquals(1, stowline.summary.first { it.link == Link.OFFLINE && it.waiting > 0 }.waiting)
        assertEquals(emptyList(), backend.appliedDocuments)

        backend.reply = """{"total":1.50}"""
        backend.isOnline = true

        assertEquals("已上传" to backend.reply, stowline.awaitResult(receipt).run { label to reply })
        assertEquals(listOf(submission), backend.appliedDocuments)
    }

    @Test
    fun `a rejected document blocks its order key until it is retried`() = runWithStowline {
        backend.rejectNext("out of \"stock\"")
        val (rejected) = stowline.submitAll(List(2) { Submission("note", "$it", orderKeys = listOf("A-1")) })
        assertEquals(Drained.DONE, stowline.drain(TEST_TIMEOUT))
        assertEquals(listOf(State.NEEDS_REVIEW, State.PENDING), stowline.documents().map { it.state })
        assertEquals("out of \"stock\"", stowline.document(rejected.docNo)?.failure?.reason)

        stowline.review.retry(rejected.docNo, Signoff("lead", "restocked"))

        assertEquals(Drained.DONE, stowline.drain(TEST_TIMEOUT))
        assertEquals(listOf("0", "1"), backend.appliedDocuments.map { it.payload })
    }

    @Test
    fun `a lost response causes a resend and one effect`() = runWithStowline {
        backend.loseNextResponse()
        assertEquals(State.SYNCED, stowline.awaitResult(stowline.submit("note", "{}")).state)
        assertEquals(1 to 1, backend.appliedDocuments.size to backend.duplicateCount)
    }

    @Test
    fun `a photo arrives whole after an outage and a lost response`(@TempDir directory: File) = runWithStowline {
        val photo = directory.resolve("photo.jpg").apply { writeBytes(Random(1).nextBytes(1_200_000)) }
        backend.isOnline = false
        val docNo = stowline.submit("note", "{}", attachments = listOf(Attachment("photo", photo))).docNo
        assertNull(backend.getAttachment(docNo, "photo"))

        backend.loseNextResponse()
        backend.isOnline = true

        assertEquals(Drained.DONE, stowline.drain(TEST_TIMEOUT))
        assertContentEquals(photo.readBytes(), backend.getAttachment(docNo, "photo"))
    }

    @Test
    fun `a catalog has the backend's rows after a refresh`() = runTest {
        TestStowline(catalogNames = listOf("items")).use { test ->
            val row = """{"sku": "A-1", "barcodes": ["036000291452"]}"""
            test.backend.setCatalog("items", key = "sku", rows = listOf(row), index = listOf("barcodes"))
            val items = test.stowline.getCatalog("items")

            assertNull(items.refresh().failure)
            assertEquals(listOf(row), items.findRows("barcodes", "0036000291452"))
        }
    }

    @Test
    fun `readings are confirmed`() = runWithStowline {
        stowline.streams.appendAll("gas", List(300) { Reading(ts = 1000L + it, point = "ch4", value = 0.5) })
        assertEquals(Drained.DONE, stowline.drain(TEST_TIMEOUT))
        assertEquals(300, stowline.streams.status().single().confirmedSeq)
    }
}
