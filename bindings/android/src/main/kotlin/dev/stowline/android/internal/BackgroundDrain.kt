package dev.stowline.android.internal

import dev.stowline.Drained
import dev.stowline.Link
import dev.stowline.Query
import dev.stowline.Stowline
import dev.stowline.Summary
import dev.stowline.Warning
import kotlinx.coroutines.delay
import kotlinx.coroutines.withTimeoutOrNull
import kotlin.time.Duration
import kotlin.time.Duration.Companion.minutes
import kotlin.time.Duration.Companion.seconds

/** Android counts a run of 10 minutes as a timeout, and restricts an app that has several in a day. */
internal val MAX_RUN_TIME = 9.minutes

/** Long enough for a Wi-Fi network that has just connected to become usable. */
private val DRAIN_TIMEOUT = 10.seconds

/** The documents, readings and attachments that are queued for upload. */
internal val Summary.backlog: Long get() = waiting + unconfirmedReadings + pendingAttachments

/** True if something is queued, or the server holds a document whose decision has to be fetched. */
internal val Summary.needsBackend: Boolean get() = backlog + held > 0

/** True if the backend is needed for something that does not wait for an attachment. */
internal val Summary.needsAnyNetwork: Boolean
    get() = waiting - blocked - awaitingAttachments + unconfirmedReadings + held > 0

/** True if `attachments.uploadOnMetered` defers all that remains. */
internal val Summary.needsUnmeteredNetwork: Boolean get() = hasWarning(Warning.Kind.METERED_NETWORK) && !needsAnyNetwork

/**
 * Uploads until nothing is queued, [DRAIN_TIMEOUT] passes without progress, or [maxRunTime] elapses.
 *
 * Returns true if the server confirmed anything, including a part of an attachment.
 */
internal suspend fun Stowline.drainWhileProgressing(maxRunTime: Duration = MAX_RUN_TIME): Boolean {
    val initial = readProgress()
    val last = withTimeoutOrNull(maxRunTime) { drainFrom(initial) } ?: readProgress()
    return last.isAheadOf(initial)
}

/** Returns the progress after the last drain. */
private suspend fun Stowline.drainFrom(initial: Progress): Progress {
    var before = initial
    while (before.summary.needsBackend) {
        // A drain would end the backoff that stops a faulty backend from moving every document to review.
        if (before.summary.hasWarning(Warning.Kind.BACKEND_FAULT)) {
            delay(DRAIN_TIMEOUT)
        } else if (drain(DRAIN_TIMEOUT) != Drained.TIMED_OUT) {
            return readProgress()
        }
        val after = readProgress()
        val isProgressing = after.isAheadOf(before) || after.isSendingSince(before)
        if (after.summary.link != Link.ONLINE || !isProgressing) return after
        before = after
    }
    return before
}

/** [remainingBytes] are those of the attachments that the server has not acknowledged. */
private class Progress(val summary: Summary, private val remainingBytes: Long) {
    private val unconfirmedCount = summary.run { backlog + needsReview + attachmentsInReview }

    fun isAheadOf(earlier: Progress) =
        unconfirmedCount < earlier.unconfirmedCount || remainingBytes < earlier.remainingBytes

    /** A file that goes in one request has no progress until it ends, so it counts as sending while nothing fails. */
    fun isSendingSince(earlier: Progress) = with(summary) {
        val isDeferred = hasWarning(Warning.Kind.METERED_NETWORK) || hasWarning(Warning.Kind.BACKEND_FAULT)
        inFlight > 0 || (pendingAttachments > 0 && !isDeferred && lastFailure == earlier.summary.lastFailure)
    }
}

private suspend fun Stowline.readProgress(): Progress {
    val attachments = documents(Query(hasUnsyncedAttachment = true, limit = Int.MAX_VALUE)).flatMap { it.attachments }
    return Progress(refreshSummary(), attachments.sumOf { it.size - it.uploadedBytes })
}

private fun Summary.hasWarning(kind: Warning.Kind) = warnings.any { it.kind == kind }
