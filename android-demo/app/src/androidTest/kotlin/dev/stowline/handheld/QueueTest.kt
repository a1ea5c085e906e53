package dev.stowline.handheld

import androidx.test.ext.junit.runners.AndroidJUnit4
import dev.stowline.Drained
import dev.stowline.FailureClass
import dev.stowline.Link
import dev.stowline.State
import dev.stowline.Stowline
import dev.stowline.android.open
import dev.stowline.handheld.support.DemoAppTest
import dev.stowline.handheld.support.LONG_BACKOFF
import dev.stowline.handheld.support.context
import dev.stowline.handheld.support.getScheduledJob
import dev.stowline.handheld.support.waitUntil
import dev.stowline.handheld.warehouse.IssueForm
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitAll
import kotlinx.coroutines.runBlocking
import org.json.JSONObject
import org.junit.Assert.assertEquals
import org.junit.Assert.assertNull
import org.junit.Assert.assertTrue
import org.junit.Test
import org.junit.runner.RunWith
import kotlin.time.Duration.Companion.minutes
import kotlin.time.Duration.Companion.seconds

/** The SDK's guarantees, tested inside an Android app. */
@RunWith(AndroidJUnit4::class)
class QueueTest : DemoAppTest() {
    private val stowline get() = app.stowline

    @Test
    fun submitWhileOfflineIsUploadedAfterReconnect() {
        environment.goOffline()
        val docNo = stowline.submitIssue("A-1", 4)
        assertEquals("Saved", stowline.getDocument(docNo).label)

        environment.goOnline()

        waitUntil { assertEquals("Uploaded", stowline.getDocument(docNo).label) }
    }

    @Test
    fun pendingDocumentSurvivesReopen() = runBlocking {
        environment.goOffline()
        val form = IssueForm("A-1", 4).toSubmission(operator = null)
        val first = stowline.submit(form)
        stowline.close()

        app.updateSettings(settings)

        assertEquals(form.payload, stowline.payload(first.docNo))
        assertEquals(first.docNo, stowline.submit(form).docNo)
        assertEquals(1, stowline.refreshSummary().waiting)
    }

    @Test
    fun drainTimesOutOfflineAndThenAppliesEachDocumentOnceInOrder() = runBlocking {
        environment.goOffline()
        val docNos = List(30) { stowline.submitIssue("A-2", 1) }
        assertEquals(Drained.TIMED_OUT, stowline.drain(1.seconds))

        environment.goOnline()

        assertEquals(Drained.DONE, stowline.drain(1.minutes))
        val remainingStock = docNos.map(::getRemainingStock)
        assertEquals(List(30) { remainingStock.first() - it }, remainingStock)
    }

    @Test
    fun concurrentSubmitsWithOneKeyDeductStockOnce() = runBlocking {
        val before = stowline.submitIssue("B-7", 1)
        val form = IssueForm("B-7", 5).toSubmission(operator = null)

        val receipts = List(2) { async(Dispatchers.Default) { stowline.submit(form) } }.awaitAll()

        assertEquals(receipts[0].docNo, receipts[1].docNo)
        val after = stowline.submitIssue("B-7", 1)
        assertEquals(Drained.DONE, stowline.drain(1.minutes))
        assertEquals(getRemainingStock(before) - 5 - 1, getRemainingStock(after))
    }

    @Test
    fun rejectedDocumentMovesToReviewAndBlocksNoOther() = runBlocking {
        val (rejected, next) = stowline.submitIssue("NO-SUCH", 1) to stowline.submitIssue("A-1", 1)

        assertEquals(Drained.DONE, stowline.drain(1.minutes))

        val document = stowline.getDocument(rejected)
        assertEquals(State.NEEDS_REVIEW, document.state)
        assertEquals(FailureClass.VALIDATION, document.failure?.failureClass)
        assertTrue("NO-SUCH" in document.failure!!.reason)
        assertEquals(State.SYNCED, stowline.getDocument(next).state)
    }

    @Test
    fun backgroundJobUploadsPendingDocumentsAndIsCancelled() {
        environment.goOffline()
        val slowRetrying = Stowline.open(context, environment.config(LONG_BACKOFF)) {
            environment.token
        }.closeAfterTest()
        val docNo = slowRetrying.submitIssue("A-1", 1)
        assertTrue(getScheduledJob()!!.isPersisted)
        waitUntil { assertEquals(Link.OFFLINE, slowRetrying.summary.value.link) }

        environment.goOnline()

        waitUntil {
            // A run can fail on a network that has just connected. Android would then start another.
            getScheduledJob()?.let(environment::run)
            assertEquals(State.SYNCED, slowRetrying.getDocument(docNo).state)
        }
        waitUntil { assertNull(getScheduledJob()) }
    }

    private fun Stowline.submitIssue(sku: String, quantity: Int) =
        blocking.submit(IssueForm(sku, quantity).toSubmission(operator = null)).docNo

    private fun Stowline.getDocument(docNo: String) = blocking.document(docNo)!!

    private fun getRemainingStock(docNo: String) =
        JSONObject(stowline.getDocument(docNo).reply!!).getJSONArray("lines").getJSONObject(0).getInt("remaining")
}
