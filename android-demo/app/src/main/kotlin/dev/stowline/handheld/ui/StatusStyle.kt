package dev.stowline.handheld.ui

import android.view.View
import android.widget.TextView
import dev.stowline.Document
import dev.stowline.State
import dev.stowline.Summary
import dev.stowline.handheld.R

/** The icon and colours of a state. Each has its own icon, so that colour is not the only indicator. */
enum class StatusStyle(val icon: Int, val color: Int, val tint: Int) {
    SAVED(R.drawable.ic_saved, R.color.saved, R.color.saved_tint),
    UPLOADED(R.drawable.ic_uploaded, R.color.uploaded, R.color.uploaded_tint),
    TO_CONFIRM(R.drawable.ic_to_confirm, R.color.to_confirm, R.color.to_confirm_tint),
    VOIDED(R.drawable.ic_voided, R.color.ink_soft, R.color.page),
    OPENING(0, R.color.ink_soft, R.color.page),
    ;

    companion object {
        fun of(state: State) = when (state) {
            State.PENDING, State.IN_FLIGHT -> SAVED
            State.SYNCED -> UPLOADED
            State.NEEDS_REVIEW -> TO_CONFIRM
            State.VOIDED -> VOIDED
        }

        fun of(summary: Summary) = when {
            summary.message.isEmpty() -> OPENING
            summary.openFailure != null || summary.warnings.isNotEmpty() -> TO_CONFIRM
            summary.waiting + summary.pendingAttachments > 0 -> SAVED
            summary.needsReview + summary.attachmentsInReview > 0 -> TO_CONFIRM
            else -> UPLOADED
        }
    }
}

fun TextView.showStatus(style: StatusStyle, label: String) {
    text = label
    setTextColor(context.getColor(style.color))
    setCompoundDrawablesRelativeWithIntrinsicBounds(style.icon, 0, 0, 0)
    compoundDrawableTintList = context.getColorStateList(style.color)
    backgroundTintList = context.getColorStateList(style.tint)
}

/** Shows the label of [document], or hides this view if it is null. */
fun TextView.showLabelOf(document: Document?) {
    visibility = if (document == null) View.GONE else View.VISIBLE
    if (document != null) showStatus(StatusStyle.of(document.state), document.label)
}
