package dev.stowline.handheld

import android.app.AlertDialog
import android.widget.ListView
import android.widget.TextView
import androidx.test.ext.junit.runners.AndroidJUnit4
import dev.stowline.Act
import dev.stowline.Attachment
import dev.stowline.Query
import dev.stowline.Submission
import dev.stowline.handheld.attendance.AttendanceScreen
import dev.stowline.handheld.attendance.Lesson
import dev.stowline.handheld.review.ReviewScreen
import dev.stowline.handheld.settings.Settings
import dev.stowline.handheld.support.DemoAppTest
import dev.stowline.handheld.support.waitUntil
import dev.stowline.handheld.ui.StatusStyle
import dev.stowline.handheld.ui.requireView
import dev.stowline.handheld.warehouse.IssueForm
import dev.stowline.handheld.warehouse.WarehouseScreen
import org.json.JSONObject
import org.junit.Assert.assertEquals
import org.junit.Assert.assertTrue
import org.junit.Test
import org.junit.runner.RunWith
import org.robolectric.shadows.ShadowAlertDialog

/** The demo's dialogs, which a device test could find only with Espresso. */
@RunWith(AndroidJUnit4::class)
class DialogsTest : DemoAppTest() {
    private val blocking get() = app.stowline.blocking
    private val dialog get() = ShadowAlertDialog.getLatestAlertDialog()

    @Test
    fun `a handover lists unsynced documents, and completes after their upload`() =
        with(launchScreen(WarehouseScreen::class.java)) {
            environment.goOffline()
            val docNo = blocking.submit(IssueForm("A-1").toSubmission(null)).docNo
            tap(R.id.action)
            waitForDialog(docNo)

            environment.goOnline()
            waitForRow(0, "Uploaded")
            tap(R.id.action)
            waitForDialog("You can hand over")
        }

    @Test
    fun `a make-up goes to the server for approval, with its day and reason`() =
        with(launchScreen(AttendanceScreen::class.java)) {
            waitForRow(2, "Pupil S03")
            tapRow(2, R.id.make_up)
            dialog.findViewById<TextView>(R.id.reason)!!.text = "The phone was flat"
            dialog.getButton(AlertDialog.BUTTON_POSITIVE).performClick()

            waitForRow(2, "Make-up: To be confirmed")
            val makeUp = blocking.documents(Query()).single()
            assertTrue(makeUp.isHeld)
            val payload = JSONObject(blocking.payload(makeUp.docNo)!!)
            assertEquals(Lesson.daysAgo(1).date to "The phone was flat", payload["date"] to payload["reason"])
        }

    @Test
    fun `a rejected document can be retried or voided, and both actions are recorded`() =
        with(launchScreen(ReviewScreen::class.java)) {
            val docNo = blocking.submit(IssueForm("NO-SUCH").toSubmission(null)).docNo
            waitForRow(0, docNo, "Ask your team lead")
            tapRow(0, R.id.retry)
            waitUntil { assertEquals(1, blocking.acts().size) }
            blocking.drain(60_000)

            waitForRow(0, docNo)
            tapRow(0, R.id.void_document)
            dialog.getButton(AlertDialog.BUTTON_POSITIVE).performClick()

            waitUntil { assertEquals(listOf(Act.Kind.RETRY, Act.Kind.VOID), blocking.acts(docNo).map { it.kind }) }
        }

    @Test
    fun `a rejected attachment of a synced document is listed for review, and can be retried or voided`() {
        environment.goOffline()
        val photo = app.cacheDir.resolve("crate.jpg").apply { writeText("original") }
        val docNo = blocking.submit(Submission("note", "{}").withAttachment(Attachment("photo", photo))).docNo
        app.noBackupFilesDir.resolve("stowline/attachments").listFiles()!!.single().writeText("modified")
        environment.goOnline()

        with(launchScreen(ReviewScreen::class.java)) {
            waitForRow(0, "$docNo · crate.jpg", "attachment could not be uploaded")
            assertEquals(StatusStyle.TO_CONFIRM, StatusStyle.of(blocking.refreshSummary()))
            tapRow(0, R.id.retry)
            waitUntil { assertEquals(1, blocking.acts().size) }
            blocking.drain(60_000)
            waitForRow(0, docNo)

            tapRow(0, R.id.void_document)
            dialog.getButton(AlertDialog.BUTTON_POSITIVE).performClick()
            waitUntil { assertEquals(0, runOnActivity { requireView<ListView>(R.id.rows).adapter.count }) }
        }
        assertEquals(listOf(Act.Kind.RETRY, Act.Kind.VOID_ATTACHMENT), blocking.acts(docNo).map { it.kind })
    }

    @Test
    fun `a failed submit shows an error and keeps the form`() {
        app.updateSettings(Settings(server = "", terminalId = "", token = ""))
        with(launchScreen(WarehouseScreen::class.java)) {
            waitForBanner("Not set up yet")
            type(R.id.barcode, "A-1")
            tap(R.id.submit)
            waitForDialog("Not set up yet")
            assertEquals("A-1", read(R.id.barcode))
        }
    }

    @Test
    fun `a loss warning stays in the banner until it is acknowledged`() {
        blocking.refreshSummary()
        app.stowline.close()
        app.noBackupFilesDir.resolve("stowline/stowline.db").writeText("")
        app.updateSettings(settings)
        with(launchScreen(WarehouseScreen::class.java)) {
            waitForBanner("damaged")
            tap(R.id.banner)
            waitForDialog("damaged")
            dialog.getButton(AlertDialog.BUTTON_POSITIVE).performClick()
            waitUntil { assertTrue(blocking.refreshSummary().warnings.isEmpty()) }
        }
    }

    private fun waitForDialog(text: String) = waitUntil {
        val message = dialog?.findViewById<TextView>(android.R.id.message)?.text ?: ""
        assertTrue("the dialog says \"$message\"", text in message)
    }
}
