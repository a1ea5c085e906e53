package dev.stowline.handheld.review

import android.app.AlertDialog
import android.os.Bundle
import android.view.View
import android.widget.ListView
import dev.stowline.AttachmentStatus
import dev.stowline.Document
import dev.stowline.Query
import dev.stowline.Signoff
import dev.stowline.State
import dev.stowline.handheld.R
import dev.stowline.handheld.ui.ListAdapter
import dev.stowline.handheld.ui.Screen
import dev.stowline.handheld.ui.requireTextView
import dev.stowline.handheld.ui.requireView
import kotlinx.coroutines.flow.combine

/** Lists the documents and attachments in review, with the server's reason and the next step. */
class ReviewScreen : Screen(R.layout.review, R.string.review_title) {
    /** A [document] in review, or its [attachment] in review. */
    private class Row(val document: Document, val attachment: AttachmentStatus? = null)

    private val rows = ListAdapter<Row>(R.layout.row_review) { row ->
        requireTextView(R.id.sentence).text = row.document.sentence
        if (row.attachment == null) bindDocument(row.document) else bindAttachment(row.document, row.attachment)
    }

    override fun onCreate(savedInstanceState: Bundle?) {
        super.onCreate(savedInstanceState)
        val list = requireView<ListView>(R.id.rows)
        list.emptyView = requireView(R.id.empty)
        list.adapter = rows
    }

    override suspend fun observe() = combine(
        stowline.observe(Query(state = State.NEEDS_REVIEW)),
        stowline.observe(Query(hasUnsyncedAttachment = true)),
    ) { inReview, withUnsyncedAttachment ->
        // An attachment has a row of its own only if the server has its document.
        val onServer = withUnsyncedAttachment.filter { it.state == State.SYNCED || it.isHeld }
        val attachmentRows = onServer.flatMap { document ->
            document.attachments.filter { it.state == State.NEEDS_REVIEW }.map { Row(document, it) }
        }
        (inReview.map(::Row) + attachmentRows).sortedBy { it.document.seq }
    }.collect { rows.items = it }

    private fun View.bindDocument(document: Document) {
        requireTextView(R.id.heading).text = document.failure?.reason ?: document.label
        requireTextView(R.id.detail).text = (listOf(document.docNo) + document.orderKeys).joinToString(" · ")
        // A held document is decided on the server. One with an unknown outcome must be verified first.
        requireView<View>(R.id.acts).visibility = if (document.isHeld) View.GONE else View.VISIBLE
        requireTextView(R.id.void_document).visibility = if (document.isInDoubt) View.GONE else View.VISIBLE
        requireTextView(R.id.retry).setOnClickListener {
            if (document.isInDoubt) showOutcomeDialog(document) else retry(document)
        }
        requireTextView(R.id.void_document).setOnClickListener {
            showVoidDialog(document.docNo) { stowline.review.void(document.docNo, createSignoff()) }
        }
    }

    private fun View.bindAttachment(document: Document, attachment: AttachmentStatus) {
        val description = "${document.docNo} · ${attachment.fileName}"
        requireTextView(R.id.heading).text = attachment.failure?.reason ?: attachment.fileName
        requireTextView(R.id.detail).text = description
        requireView<View>(R.id.acts).visibility = View.VISIBLE
        requireTextView(R.id.void_document).visibility = View.VISIBLE
        requireTextView(R.id.retry).setOnClickListener { retry(document) }
        requireTextView(R.id.void_document).setOnClickListener {
            showVoidDialog(description) {
                stowline.review.voidAttachment(document.docNo, attachment.name, createSignoff())
            }
        }
    }

    private fun retry(document: Document) = launchAction { stowline.review.retry(document.docNo, createSignoff()) }

    private fun showOutcomeDialog(document: Document) {
        AlertDialog.Builder(this)
            .setMessage(getString(R.string.arrived_question, document.docNo))
            .setNeutralButton(android.R.string.cancel, null)
            .setNegativeButton(R.string.not_arrived) { _, _ -> retry(document) }
            .setPositiveButton(R.string.arrived) { _, _ ->
                launchAction { stowline.review.confirm(document.docNo, createSignoff()) }
            }
            .show()
    }

    private fun showVoidDialog(description: String, void: suspend () -> Unit) {
        AlertDialog.Builder(this)
            .setMessage(getString(R.string.void_question, description))
            .setNegativeButton(android.R.string.cancel, null)
            .setPositiveButton(R.string.void_document) { _, _ -> launchAction(void) }
            .show()
    }

    private fun createSignoff() =
        Signoff(who = app.settings.operator ?: app.settings.terminalId, why = "from the review list")
}
