package dev.stowline.handheld

import android.content.Intent
import android.view.KeyCharacterMap
import android.view.KeyEvent
import android.view.View
import android.widget.EditText
import androidx.test.ext.junit.runners.AndroidJUnit4
import dev.stowline.Act
import dev.stowline.Query
import dev.stowline.Signoff
import dev.stowline.Submission
import dev.stowline.handheld.attendance.AttendanceScreen
import dev.stowline.handheld.attendance.Lesson
import dev.stowline.handheld.review.ReviewScreen
import dev.stowline.handheld.settings.Settings
import dev.stowline.handheld.settings.SettingsScreen
import dev.stowline.handheld.support.DemoAppTest
import dev.stowline.handheld.support.ScreenDriver
import dev.stowline.handheld.support.context
import dev.stowline.handheld.support.waitUntil
import dev.stowline.handheld.ui.requireView
import dev.stowline.handheld.warehouse.WarehouseScreen
import org.junit.Assert.assertEquals
import org.junit.Assert.assertNotNull
import org.junit.Assert.assertNull
import org.junit.Assert.assertTrue
import org.junit.Test
import org.junit.runner.RunWith

@RunWith(AndroidJUnit4::class)
class ScreensTest : DemoAppTest() {
    private val storedDocuments get() = app.stowline.blocking.documents(Query())

    @Test
    fun doubleTapStoresOneDocumentAndUpdatesItsLabel(): Unit = with(launchScreen(WarehouseScreen::class.java)) {
        environment.goOffline()
        type(R.id.barcode, "A-1")
        tap(R.id.one_more, times = 3)
        tap(R.id.submit, times = 2)

        waitForRow(0, "A-1 × 4", "Saved")
        waitForBanner("1 saved")
        waitUntil { assertEquals("", read(R.id.barcode)) }

        environment.goOnline()

        waitForRow(0, "Uploaded")
        waitForBanner("Everything is uploaded")
        assertEquals(1, storedDocuments.size)
    }

    @Test
    fun offlineAfterARestartABarcodeShowsItsStockLessPendingIssuesAndTheRosterIsListed() {
        for (name in listOf("items", "rosters")) assertNull(app.stowline.blocking.getCatalog(name).refresh().failure)
        environment.goOffline()
        app.stowline.close()
        app.updateSettings(settings)

        with(launchScreen(WarehouseScreen::class.java)) {
            type(R.id.barcode, "02000000000046")
            waitUntil { assertEquals("汤圆 Rice balls · 300 in stock", read(R.id.item)) }
            tap(R.id.one_more, times = 3)
            tap(R.id.submit)
            waitForRow(0, "D-4 × 4", "Saved")
            waitUntil { assertEquals("", read(R.id.barcode)) }
            type(R.id.barcode, "2000000000046")
            waitUntil { assertEquals("汤圆 Rice balls · 296 in stock", read(R.id.item)) }
        }
        launchScreen(AttendanceScreen::class.java).waitForRow(11, "Pupil S12")
        // Other tests on a device share the receiver's stock.
        app.stowline.blocking.voidDocument(storedDocuments.single().docNo, Signoff("test", "clean-up"))
    }

    @Test
    fun eachVendorBroadcastIncrementsTheQuantity() = with(launchScreen(WarehouseScreen::class.java)) {
        listOf(
            "dev.stowline.handheld.SCAN" to "com.symbol.datawedge.data_string",
            "dev.stowline.handheld.SCAN" to "data",
            "android.intent.ACTION_DECODE_DATA" to "barcode_string",
            "nlscan.action.SCANNER_RESULT" to "SCAN_BARCODE1",
            "android.intent.action.SCANRESULT" to "value",
            "com.android.server.scannerservice.broadcast" to "scannerdata",
        ).forEach { (action, extra) -> context.sendBroadcast(Intent(action).putExtra(extra, "B-7\n")) }

        waitUntil { assertEquals("B-7" to "6", read(R.id.barcode) to read(R.id.quantity)) }
    }

    @Test
    fun fastKeysSetTheBarcodeAndSlowKeysSetTheQuantity() = with(launchScreen(WarehouseScreen::class.java)) {
        runOnActivity { requireView<View>(R.id.quantity).requestFocus() }
        pressKeys("6901234567892\n", gapMs = 5)
        assertEquals("6901234567892" to "1", read(R.id.barcode) to read(R.id.quantity))

        runOnActivity { requireView<EditText>(R.id.quantity).apply { requestFocus() }.selectAll() }
        pressKeys("120\n", gapMs = 200)
        assertEquals("6901234567892" to "120", read(R.id.barcode) to read(R.id.quantity))
    }

    @Test
    fun aShortIssueIsListedForReviewAsHeldByTheServer() {
        with(launchScreen(WarehouseScreen::class.java)) {
            type(R.id.barcode, "C-3")
            type(R.id.quantity, "3")
            tap(R.id.submit)
            waitForRow(0, "To be confirmed")
        }
        launchScreen(ReviewScreen::class.java).waitForRow(0, "C-3", "your team lead")
    }

    @Test
    fun aRejectedIssueIsRetriedFromTheReviewScreen() {
        with(launchScreen(WarehouseScreen::class.java)) {
            type(R.id.barcode, "NO-SUCH")
            tap(R.id.submit)
            waitForRow(0, "To be confirmed")
        }
        environment.goOffline()
        with(launchScreen(ReviewScreen::class.java)) {
            waitForRow(0, "NO-SUCH")
            tapRow(0, R.id.retry)
            waitForBanner("1 saved")
        }
        assertEquals(listOf(Act.Kind.RETRY), app.stowline.blocking.acts().map { it.kind })
    }

    @Test
    fun aCheckInWithNoLessonsLeftIsListedForReview() {
        with(launchScreen(AttendanceScreen::class.java)) {
            waitForRow(11, "Pupil S12", "Tap to check in")
            tapRow(11)
            waitForRow(11, "To be confirmed")
        }
        val document = storedDocuments.single()
        assertTrue(document.isHeld)
        launchScreen(ReviewScreen::class.java).waitForRow(0, document.docNo, "S12", document.sentence)
    }

    @Test
    fun repeatedTapsCheckInEachPupilOnce() = with(launchScreen(AttendanceScreen::class.java)) {
        waitForRow(0, "Pupil S01", "Tap to check in")
        environment.goOffline()
        tapRow(0, times = 2)
        waitForRow(0, "Saved")
        tap(R.id.action, times = 2)
        waitForBanner("12 saved")

        environment.goOnline()

        waitForRow(10, "Pupil S11", "Uploaded")
        waitForRow(11, "Pupil S12", "To be confirmed")
        assertEquals(List(12) { "S%02d".format(it + 1) }, storedDocuments.map { Lesson.getPupilId(it) })
    }

    @Test
    fun validSettingsApplyImmediatelyAndInvalidOnesAreNotSaved() = with(launchScreen(SettingsScreen::class.java)) {
        type(R.id.terminal_id, "far too long")
        tap(R.id.save)
        waitUntil { assertNotNull(runOnActivity { requireView<EditText>(R.id.terminal_id).error }) }
        assertEquals(settings, Settings.load(context))

        type(R.id.terminal_id, "WH0008")
        tap(R.id.save)
        waitUntil { assertEquals("WH0008", Settings.load(context).terminalId) }
        assertEquals("WH0008", app.stowline.blocking.submit(Submission("note", "{}")).docNo.take(6))
    }

    private var keyClock = 0L

    private fun ScreenDriver.pressKeys(text: String, gapMs: Long) = runOnActivity {
        for (key in KeyCharacterMap.load(KeyCharacterMap.VIRTUAL_KEYBOARD).getEvents(text.toCharArray())) {
            keyClock += gapMs
            dispatchKeyEvent(KeyEvent.changeTimeRepeat(key, keyClock, 0))
        }
    }
}
