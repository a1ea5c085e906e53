package dev.stowline.handheld.attendance

import dev.stowline.Document
import dev.stowline.Query
import dev.stowline.Submission
import org.json.JSONObject
import java.text.SimpleDateFormat
import java.util.GregorianCalendar
import java.util.Locale

/** One session of a class. A document's key is the lesson, date and pupil, so a pupil is charged once. */
data class Lesson(val id: String, val date: String) {
    val checkIns get() = Query(kind = CHECK_IN, keyPrefix = "$id/$date/")

    /** The make-up requests of this class on any date, newest first. */
    val makeUps get() = Query(kind = MAKE_UP, keyPrefix = "$id/", newestFirst = true)

    fun checkIn(pupil: String, operator: String?) = buildSubmission(CHECK_IN, pupil, operator, reason = null)

    fun makeUp(pupil: String, operator: String?, reason: String?) = buildSubmission(MAKE_UP, pupil, operator, reason)

    private fun buildSubmission(kind: String, pupil: String, operator: String?, reason: String?): Submission {
        val payload = JSONObject()
            .put("lessonId", id)
            .put("studentId", pupil)
            .put("date", date)
            .putOpt("reason", reason)
        return Submission(kind, payload.toString(), "$id/$date/$pupil", orderKeys = listOf(pupil), operator = operator)
    }

    companion object {
        private const val CHECK_IN = "attendance.checkin"
        private const val MAKE_UP = "attendance.makeup"

        /** The sample class, as in `sample/lesson-packs.csv`. */
        const val CLASS_NAME = "Piano 3"

        fun daysAgo(days: Int): Lesson {
            val day = GregorianCalendar().apply { add(GregorianCalendar.DATE, -days) }
            return Lesson("L42", SimpleDateFormat("yyyy-MM-dd", Locale.US).format(day.time))
        }

        fun getPupilId(document: Document) = document.key?.substringAfterLast('/')
    }
}
