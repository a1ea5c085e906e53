package dev.stowline

import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.async
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.flow.take
import kotlinx.coroutines.flow.toList
import kotlinx.coroutines.launch
import java.util.Locale
import java.util.concurrent.CopyOnWriteArrayList
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertNotNull
import kotlin.test.assertTrue

class UploadTest {
    @Test
    fun `the label and the summary change when an outage ends`() = runWithFixture { scope ->
        proxy.goOffline()
        val stowline = open()
        val receipt = stowline.submit("note", "{}")
        val labels = Channel<String>(Channel.UNLIMITED)
        val badge = scope.launch { stowline.observe(receipt.docNo).collect { labels.send(it.label) } }
        assertEquals("已暂存", labels.receive())
        assertEquals("已暂存 1 单，将自动上传。", stowline.summary.first { it.link == Link.OFFLINE }.message)

        proxy.goOnline()
        while (labels.receive() != "已上传") continue
        assertEquals("全部已上传。", stowline.summary.first { it.synced == 1 }.message)
        stowline.close()
        badge.join()
    }

    @Test
    fun `payloads of every character width and length round-trip`() = runWithFixture {
        val stowline = open()
        for (length in (2040..2050) + (8100..8200 step 7) + 200_000 + 0) {
            val payload = "\"" + "冷".repeat(length) + "😀é\uFFFD\""
            assertEquals(payload, stowline.payload(stowline.submit("note", payload).docNo))
        }
    }

    @Test
    fun `every field of a submission round-trips, present or not`() = runWithFixture {
        val stowline = open()
        val full = Submission("入库", "1", "😀", listOf("甲", "b"), "乙", occurredAt = -1)
        val sent = listOf(full, Submission("note", "2", occurredAt = 1L shl 40), full.copy(key = null))
        val stored = stowline.submitAll(sent).map { receipt ->
            val payload = checkNotNull(stowline.payload(receipt.docNo))
            checkNotNull(stowline.document(receipt.docNo))
                .run { Submission(kind, payload, key, orderKeys, operator, occurredAt) }
        }
        assertEquals(sent, stored)
        assertEquals(emptyList(), stowline.submitAll(emptyList()))
    }

    @Test
    fun `after a restart, observe emits the stored result`() = runWithFixture {
        receiver.setStock(10, "A-1")
        val (receipt, before) = open().use {
            it.submit("stock.issue", createIssue(4)).run { this to it.awaitResult(this) }
        }
        proxy.goOffline()
        assertEquals(before, open().observe(receipt.docNo).first())
        assertContains(before.reply.orEmpty(), "12.5")
    }

    @Test
    fun `results and paged queries return all of 40 documents`() = runWithFixture { scope ->
        val stowline = open()
        val lesson = Query(kind = "note", keyPrefix = "L42/")
        val results = scope.async(start = CoroutineStart.UNDISPATCHED) { stowline.results(lesson).take(40).toList() }
        stowline.submit("note", "{}", key = "L43/S1")
        val receipts = stowline.submitAll((1..40).map { Submission("note", "$it", key = "L42/S$it") })

        assertEquals(receipts.map { it.docNo to State.SYNCED }, results.await().map { it.docNo to it.state })
        val page = stowline.observe(lesson.withLimit(30)).first()
        assertEquals(listOf(30, 10), listOf(page, stowline.documents(lesson.pageAfter(page.last()))).map { it.size })
    }

    @Test
    fun `payloads arrive unchanged`() = runWithFixture {
        val payloads = listOf("""{"id": 9007199254740993, "p": 1.10, "gs1": "01\u001d21"}""", " [\"张😀\\u0000\"]\r\n")
        val stowline = open()
        payloads.forEach { stowline.submit("note", it) }
        assertEquals(Drained.DONE, stowline.drain(TEST_TIMEOUT))
        assertEquals(payloads, receiver.getFeed().map { it.payload })
    }

    @Test
    fun `numbers are ASCII and Gregorian in any locale`() = runWithFixture {
        val before = Locale.getDefault()
        try {
            for (tag in listOf("ar-EG", "th-TH-u-ca-buddhist-nu-thai")) {
                Locale.setDefault(Locale.forLanguageTag(tag))
                val noon = 1_799_064_000_000
                val stowline = open(tag, options = Options(clock = { noon }))
                val receipt = stowline.submit("note", "{}")
                assertTrue(Regex("WH000727010[45][0-9]{6}").matches(receipt.docNo), receipt.docNo)
                assertEquals("Saved", stowline.document(receipt.docNo)?.label)
            }
        } finally {
            Locale.setDefault(before)
        }
    }

    @Test
    fun `each operator's token comes from the short form, and a new one resumes the queue`() = runWithFixture {
        val requestedOperators = CopyOnWriteArrayList<String?>()
        val tokens = mutableMapOf<String?, String>("a" to "expired", "b" to token)
        val stowline =
            closeAfter(Stowline.open(directory.resolve("store"), config()) { tokens[it.also(requestedOperators::add)] })
        stowline.submitAll(listOf("a", "b").map { Submission("note", "{}", operator = it) })
        val summary = stowline.summary.first { it.synced == 1 && it.warnings.isNotEmpty() }
        assertEquals("a", summary.warnings.single().operator)
        // Checked before the drain, whose probe has no operator because nothing can be sent.
        assertEquals(setOf("a", "b"), requestedOperators.toSet())
        assertEquals(Drained.CREDENTIALS_REFUSED, stowline.drain(TEST_TIMEOUT))

        tokens["a"] = token
        stowline.credentialsChanged()
        stowline.summary.first { it.synced == 2 && it.warnings.isEmpty() }
        assertEquals(listOf("b", "a"), receiver.getFeed().map { it.operator })
    }

    @Test
    fun `void and replace clear documents in review before a handover`() = runWithFixture {
        receiver.setStock(10, "A-1")
        val (stowline, lead) = open() to Signoff("lead", "typo")
        val (wrong, short, extra) = stowline.submitAll(
            listOf("{}", createIssue(99), "[]").map {
                Submission("stock.issue", it)
            },
        )
        assertEquals(listOf(wrong, short, extra).map { it.docNo }, stowline.handover().missing.map { it.docNo })
        assertEquals("服务器已收到，正等待班组长处理，请勿重复提交。", stowline.document(short.docNo)?.sentence)

        val refused = assertFailsWith<StowlineException.Refused> { stowline.review.void(short.docNo, lead) }
        assertEquals(Refusal.HELD_BY_SERVER, refused.refusal)
        stowline.review.void(extra.docNo, lead)
        assertEquals(
            State.SYNCED,
            stowline.awaitResult(stowline.review.replace(wrong.docNo, createIssue(4), lead)).state,
        )
        assertEquals(listOf(Act.Kind.VOID, Act.Kind.REPLACE), stowline.review.acts().map { it.kind })
        assertEquals("还有 1 单未在服务器上确认，交班前请告知班组长。", stowline.handover().message)
    }

    @Test
    fun `readings arrive exactly, and an invalid one does not affect the others`() = runWithFixture {
        val stowline = open()
        stowline.streams.append("gas", Reading(ts = 1000, point = "ch4", value = 0.1 + 0.2))
        val refused = stowline.streams.appendAll(
            "gas",
            listOf(Reading(2000, "ch4", Double.NaN), Reading(3000, "ch4", 0.42)),
        )
        assertEquals(listOf(RefusedReading(0, "the value is not a finite number")), refused)
        assertEquals(Drained.DONE, stowline.drain(TEST_TIMEOUT))
        assertEquals(listOf(0.1 + 0.2, 0.42), receiver.getReadings("WH0007", "gas"))
        assertEquals(
            listOf(2L, 2L, 1000L),
            stowline.streams.status().single().run {
                listOf(confirmedSeq, stored, earliestTs)
            },
        )
    }

    @Test
    fun `the warning for a corrupt store has the count of lost documents`() = runWithFixture {
        proxy.goOffline()
        open().use { it.submit("note", "\"${"SECRET".repeat(10)}\"") }
        val database = directory.resolve("store/stowline.db")
        val text = database.readText(Charsets.ISO_8859_1)
        database.writeText(text.replace("SECRET", "BROKEN"), Charsets.ISO_8859_1)
        proxy.goOnline()

        val warning = open().summary.first { it.warnings.isNotEmpty() }.warnings.first()

        assertEquals(Warning.Kind.STORE_DAMAGED to 1, warning.kind to warning.documentCount)
    }

    @Test
    fun `export and import upload the documents of an offline terminal`() = runWithFixture {
        val startedAt = System.currentTimeMillis()
        val broken = open("broken", config(""""url": "http://127.0.0.1:9""""))
        val receipt = broken.submit("note", """"SECRET"""")
        val failure = broken.summary.first { it.lastFailure?.failureClass == FailureClass.NETWORK }.lastFailure
        assertContains(startedAt..System.currentTimeMillis(), assertNotNull(failure?.at))
        assertFalse("SECRET" in broken.support.diagnostics().also { assertContains(it, "NETWORK") })

        val (file, spare) = directory.resolve("rescue.jsonl") to open("spare")
        assertEquals(1, broken.support.export(file))
        assertEquals(Imported(added = 1, alreadyHere = 0, clashes = emptyList()), spare.support.import(file))
        assertTrue(spare.handover().isComplete)
        assertEquals(listOf(receipt.docNo), receiver.getFeed().map { it.docNo })

        val report = spare.support.check(CheckPlan(Submission("note", "{}")))
        assertEquals(
            (CheckResult.Clause.entries - CheckResult.Clause.CATALOG).map { it to CheckResult.Conclusion.KEPT },
            report.map { it.clause to it.conclusion },
        )
    }
}
