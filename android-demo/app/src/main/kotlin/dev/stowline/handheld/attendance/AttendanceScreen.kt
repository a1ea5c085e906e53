package dev.stowline.handheld.attendance

import android.app.AlertDialog
import android.os.Bundle
import android.view.View
import android.widget.ArrayAdapter
import android.widget.ListView
import android.widget.Spinner
import android.widget.TextView
import dev.stowline.Document
import dev.stowline.State
import dev.stowline.StowlineException
import dev.stowline.handheld.R
import dev.stowline.handheld.ui.ListAdapter
import dev.stowline.handheld.ui.Screen
import dev.stowline.handheld.ui.requireTextView
import dev.stowline.handheld.ui.requireView
import dev.stowline.handheld.ui.showLabelOf
import kotlinx.coroutines.flow.combine

/** Today's roster. It has no state of its own: each row shows a pupil from the catalog, and that pupil's documents. */
class AttendanceScreen : Screen(R.layout.attendance, R.string.attendance_title) {
    private class Row(val pupil: Pupil, val checkIn: Document?, val makeUp: Document?)

    private val lessonLine by bindView<TextView>(R.id.lesson)
    private var lesson = Lesson.daysAgo(0)

    private val rows = ListAdapter<Row>(R.layout.row_pupil) { row ->
        val hint = if (row.checkIn == null) getString(R.string.tap_to_check_in) else null
        val detail = row.makeUp?.let { getString(R.string.make_up_line, it.label) } ?: hint
        requireTextView(R.id.heading).text = getString(R.string.pupil, row.pupil.id, row.pupil.name)
        requireTextView(R.id.detail).text = detail
        requireTextView(R.id.detail).visibility = if (detail == null) View.GONE else View.VISIBLE
        requireTextView(R.id.badge).showLabelOf(row.checkIn)
        requireTextView(R.id.make_up).setOnClickListener { showMakeUpDialog(row.pupil.id) }
        setOnClickListener { checkIn(listOf(row.pupil.id)) }
    }

    override fun onCreate(savedInstanceState: Bundle?) {
        super.onCreate(savedInstanceState)
        showTitleAction(R.string.check_in_all) { checkIn(rows.items.map { it.pupil.id }) }
        val list = requireView<ListView>(R.id.rows)
        list.emptyView = requireView(R.id.empty)
        list.adapter = rows
    }

    override suspend fun observe() {
        lesson = Lesson.daysAgo(0)
        combine(
            stowline.observePupils(Lesson.CLASS_NAME),
            stowline.observe(lesson.checkIns),
            stowline.observe(lesson.makeUps),
        ) { pupils, checkIns, makeUps ->
            pupils.map { Row(it, checkIns.findForPupil(it.id), makeUps.findForPupil(it.id)) }
        }.collect { roster ->
            rows.items = roster
            val present = roster.count { it.checkIn != null }
            lessonLine.text = getString(R.string.lesson_line, lesson.id, lesson.date, present, roster.size)
        }
    }

    private fun List<Document>.findForPupil(pupil: String) =
        find { Lesson.getPupilId(it) == pupil && it.state != State.VOIDED }

    /** For a pupil who is already checked in, the submit is a repeat and stores nothing. */
    private fun checkIn(pupils: List<String>) = launchAction {
        val today = Lesson.daysAgo(0)
        // The date may have changed while the screen was open.
        if (today != lesson) restartObservation()
        stowline.submitAll(pupils.map { today.checkIn(it, app.settings.operator) })
    }

    private fun showMakeUpDialog(pupil: String) {
        val lessons = (1..MAKE_UP_DAYS).map(Lesson::daysAgo)
        val form = View.inflate(this, R.layout.make_up, null)
        val date = form.requireView<Spinner>(R.id.date)
        date.adapter = ArrayAdapter(this, android.R.layout.simple_spinner_dropdown_item, lessons.map { it.date })
        AlertDialog.Builder(this)
            .setTitle(getString(R.string.make_up_title, pupil))
            .setView(form)
            .setNegativeButton(android.R.string.cancel, null)
            .setPositiveButton(R.string.submit) { _, _ ->
                val reason = form.requireTextView(R.id.reason).text.trim().toString().ifEmpty { null }
                requestMakeUp(lessons[date.selectedItemPosition], pupil, reason)
            }
            .show()
    }

    private fun requestMakeUp(missed: Lesson, pupil: String, reason: String?) = launchAction {
        try {
            stowline.submit(missed.makeUp(pupil, app.settings.operator, reason))
        } catch (_: StowlineException.KeyConflict) {
            showNotSaved(getString(R.string.make_up_repeated))
        }
    }

    private companion object {
        const val MAKE_UP_DAYS = 14
    }
}
