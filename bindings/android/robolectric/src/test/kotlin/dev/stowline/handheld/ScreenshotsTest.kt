package dev.stowline.handheld

import android.graphics.Bitmap
import android.graphics.Canvas
import android.widget.EditText
import androidx.test.ext.junit.runners.AndroidJUnit4
import dev.stowline.handheld.attendance.AttendanceScreen
import dev.stowline.handheld.review.ReviewScreen
import dev.stowline.handheld.settings.SettingsScreen
import dev.stowline.handheld.support.DemoAppTest
import dev.stowline.handheld.support.ScreenDriver
import dev.stowline.handheld.warehouse.IssueForm
import dev.stowline.handheld.warehouse.WarehouseScreen
import org.junit.Test
import org.junit.runner.RunWith
import org.robolectric.annotation.Config
import org.robolectric.shadows.ShadowLooper
import java.io.File
import java.util.concurrent.TimeUnit

/** Drives each screen through an outage in both languages, and writes screenshots to `target/screenshots`. */
@RunWith(AndroidJUnit4::class)
class ScreenshotsTest : DemoAppTest() {
    @Test
    @Config(qualifiers = "+zh-rCN")
    fun `the screens show Chinese labels`() = captureScreens("zh", "已暂存", "已上传", "待确认", banner = "已暂存 3 单")

    @Test
    fun `the screens show English labels`() =
        captureScreens("en", "Saved", "Uploaded", "To be confirmed", banner = "3 saved")

    private fun captureScreens(language: String, saved: String, uploaded: String, toConfirm: String, banner: String) {
        with(launchScreen(AttendanceScreen::class.java)) {
            waitForRow(0, "S01")
            listOf(0, 1, 3).forEach { tapRow(it).also { _ -> waitForRow(it, uploaded) } }
            environment.goOffline()
            listOf(2, 4, 5).forEach { tapRow(it).also { _ -> waitForRow(it, saved) } }
            waitForBanner(banner)
            capture("attendance-$language")
            environment.goOnline()
        }

        submitIssues("X-9" to 1, "C-3" to 5, "A-1" to 12)
        app.stowline.blocking.drain(60_000)
        environment.goOffline()
        submitIssues("B-7" to 40, "A-2" to 6, "A-1" to 4)
        with(launchScreen(WarehouseScreen::class.java)) {
            listOf(saved, saved, saved, uploaded, toConfirm).forEachIndexed { row, label -> waitForRow(row, label) }
            waitForBanner(banner)
            type(R.id.barcode, "B-7")
            type(R.id.quantity, "24")
            capture("warehouse-$language")
        }
        with(launchScreen(ReviewScreen::class.java)) {
            waitForRow(1, "C-3")
            capture("review-$language")
        }
        launchScreen(SettingsScreen::class.java).capture("settings-$language")
    }

    private fun submitIssues(vararg lines: Pair<String, Int>) =
        app.stowline.blocking.submitAll(lines.map { (sku, quantity) -> IssueForm(sku, quantity).toSubmission(null) })

    private fun ScreenDriver.capture(name: String) {
        activity.findViewById<EditText>(R.id.barcode)?.isCursorVisible = false
        ShadowLooper.idleMainLooper(5, TimeUnit.SECONDS)
        val window = activity.window.decorView
        val picture = Bitmap.createBitmap(window.width, window.height, Bitmap.Config.ARGB_8888)
        window.draw(Canvas(picture))
        val file = File(System.getProperty("stowline.screenshots"), "$name.png").apply { parentFile.mkdirs() }
        file.outputStream().use { picture.compress(Bitmap.CompressFormat.PNG, 100, it) }
    }
}
