package dev.stowline.handheld.ui

import android.app.Activity
import android.app.AlertDialog
import android.content.Intent
import android.os.Bundle
import android.view.View
import android.view.ViewGroup
import android.widget.Button
import android.widget.TextView
import android.widget.Toast
import dev.stowline.StowlineException
import dev.stowline.Summary
import dev.stowline.Warning
import dev.stowline.handheld.DemoApp
import dev.stowline.handheld.R
import dev.stowline.handheld.attendance.AttendanceScreen
import dev.stowline.handheld.review.ReviewScreen
import dev.stowline.handheld.settings.SettingsScreen
import dev.stowline.handheld.warehouse.WarehouseScreen
import kotlinx.coroutines.Job
import kotlinx.coroutines.MainScope
import kotlinx.coroutines.cancel
import kotlinx.coroutines.launch

/** The base class of the screens, with the title, the banner and the tabs. */
abstract class Screen(private val layout: Int, private val title: Int) : Activity() {
    private val scope = MainScope()
    private var observationJob: Job? = null
    private val banner by bindView<TextView>(R.id.banner)

    protected val app get() = application as DemoApp
    protected val stowline get() = app.stowline

    /** Collects the store's flows while the screen is visible. */
    protected open suspend fun observe() {}

    override fun onCreate(savedInstanceState: Bundle?) {
        super.onCreate(savedInstanceState)
        setContentView(R.layout.screen)
        layoutInflater.inflate(layout, requireView<ViewGroup>(R.id.content))
        requireView<TextView>(R.id.title).setText(title)
        for ((id, screen) in TABS) {
            val tab = requireView<View>(id)
            tab.isSelected = screen == javaClass
            tab.setOnClickListener {
                startActivity(Intent(this, screen).addFlags(Intent.FLAG_ACTIVITY_REORDER_TO_FRONT))
            }
        }
    }

    override fun onStart() {
        super.onStart()
        restartObservation()
    }

    override fun onStop() {
        observationJob?.cancel()
        super.onStop()
    }

    override fun onDestroy() {
        scope.cancel()
        super.onDestroy()
    }

    protected fun restartObservation() {
        observationJob?.cancel()
        observationJob = scope.launch {
            launch { stowline.summary.collect(::showBanner) }
            try {
                observe()
            } catch (_: StowlineException) {
                // The store failed to open. The banner shows the cause.
            }
        }
    }

    /** Runs a user's [action]. A failure shows a dialog, because a toast is easy to miss. */
    protected fun launchAction(action: suspend () -> Unit) {
        scope.launch {
            try {
                action()
            } catch (error: StowlineException) {
                showNotSaved(getErrorMessage(error))
            }
        }
    }

    /** A write is not cancellable, so it can fail after its screen is destroyed, when a dialog would crash the app. */
    protected fun showNotSaved(reason: String) {
        if (isDestroyed || isFinishing) {
            Toast.makeText(app, "${getString(R.string.not_saved)}\n$reason", Toast.LENGTH_LONG).show()
        } else {
            showMessage(R.string.not_saved, reason)
        }
    }

    protected fun showMessage(title: Int, message: String): AlertDialog = AlertDialog.Builder(this)
        .setTitle(title)
        .setMessage(message)
        .setPositiveButton(android.R.string.ok, null)
        .show()

    protected fun showTitleAction(text: Int, onTap: () -> Unit) = with(requireView<Button>(R.id.action)) {
        visibility = View.VISIBLE
        setText(text)
        setOnClickListener { onTap() }
    }

    protected fun <V : View> bindView(id: Int) = lazy<V> { requireView(id) }

    private fun showBanner(summary: Summary) {
        banner.showStatus(StatusStyle.of(summary), summary.openFailure?.let(::getErrorMessage) ?: summary.message)
        val losses = summary.warnings.filter { it.kind in LOSS_WARNINGS }
        banner.setOnClickListener { showLossDialog(losses) }
        banner.isClickable = losses.isNotEmpty()
    }

    /** A loss warning stays in the banner until a user acknowledges it. */
    private fun showLossDialog(losses: List<Warning>) {
        AlertDialog.Builder(this)
            .setMessage(losses.joinToString("\n\n") { it.message })
            .setNegativeButton(android.R.string.cancel, null)
            .setPositiveButton(R.string.dealt_with) { _, _ -> launchAction { stowline.support.acknowledgeLosses() } }
            .show()
    }

    private fun getErrorMessage(error: StowlineException) = when (error) {
        is StowlineException.InvalidConfig -> getString(R.string.not_set_up)
        is StowlineException.DiskFull -> getString(R.string.disk_full)
        else -> getString(R.string.try_again, error.message)
    }

    private companion object {
        val LOSS_WARNINGS = setOf(Warning.Kind.STORE_DAMAGED, Warning.Kind.HISTORY_LOST)
        val TABS = mapOf(
            R.id.tab_warehouse to WarehouseScreen::class.java,
            R.id.tab_attendance to AttendanceScreen::class.java,
            R.id.tab_review to ReviewScreen::class.java,
            R.id.tab_settings to SettingsScreen::class.java,
        )
    }
}
