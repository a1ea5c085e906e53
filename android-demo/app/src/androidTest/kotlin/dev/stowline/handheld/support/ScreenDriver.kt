package dev.stowline.handheld.support

import android.app.Activity
import android.content.Intent
import android.view.View
import android.view.ViewGroup
import android.widget.ListView
import android.widget.TextView
import dev.stowline.handheld.R
import dev.stowline.handheld.ui.requireView
import org.junit.Assert.assertTrue
import java.io.Closeable

/** Launches one of the demo's screens and interacts with its views. */
class ScreenDriver(screen: Class<out Activity>) : Closeable {
    val activity: Activity =
        instrumentation.startActivitySync(Intent(context, screen).addFlags(Intent.FLAG_ACTIVITY_NEW_TASK))

    fun type(id: Int, text: String) = runOnActivity { requireView<TextView>(id).text = text }

    /** Performs all taps in one main-thread task, before the app can handle the first result. */
    fun tap(id: Int, times: Int = 1) = runOnActivity { repeat(times) { requireView<View>(id).performClick() } }

    fun tapRow(position: Int, id: Int? = null, times: Int = 1) = runOnActivity {
        val row = createRow(position)
        repeat(times) { (if (id == null) row else row.requireView<View>(id)).performClick() }
    }

    fun read(id: Int) = runOnActivity { requireView<TextView>(id).text.toString() }

    /** Waits until the row at [position] shows all of [texts]. */
    fun waitForRow(position: Int, vararg texts: String) = waitUntil {
        val shown = runOnActivity { createRow(position).collectTexts() }
        assertTrue("row $position shows $shown", texts.all { text -> shown.any { text in it } })
    }

    fun waitForBanner(text: String) = waitUntil {
        val banner = read(R.id.banner)
        assertTrue("the banner says \"$banner\"", text in banner)
    }

    fun <T> runOnActivity(action: Activity.() -> T): T {
        var result: Result<T>? = null
        instrumentation.runOnMainSync { result = runCatching { activity.action() } }
        return result!!.getOrThrow()
    }

    override fun close() = runOnActivity { finish() }

    /** Creates the row through the adapter, so that the list does not have to scroll. */
    private fun Activity.createRow(position: Int): View {
        val list = requireView<ListView>(R.id.rows)
        assertTrue("the list has ${list.adapter.count} rows", position < list.adapter.count)
        return list.adapter.getView(position, null, list)
    }

    private fun View.collectTexts(): List<String> = when {
        visibility != View.VISIBLE -> emptyList()
        this is ViewGroup -> (0 until childCount).flatMap { getChildAt(it).collectTexts() }
        this is TextView -> listOf(text.toString())
        else -> emptyList()
    }
}
