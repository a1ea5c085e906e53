package dev.stowline.handheld.warehouse

import android.content.Intent
import android.os.Bundle
import android.text.Editable
import android.text.TextWatcher
import android.view.KeyEvent
import android.view.View
import android.widget.EditText
import android.widget.ListView
import android.widget.TextView
import dev.stowline.Document
import dev.stowline.Query
import dev.stowline.StowlineException
import dev.stowline.handheld.R
import dev.stowline.handheld.ui.ListAdapter
import dev.stowline.handheld.ui.Screen
import dev.stowline.handheld.ui.requireTextView
import dev.stowline.handheld.ui.requireView
import dev.stowline.handheld.ui.showLabelOf
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.flow.MutableStateFlow
import kotlinx.coroutines.flow.collectLatest
import kotlinx.coroutines.launch
import kotlinx.coroutines.withContext

/** The form for a stock issue or an order of several, and the latest issues with their labels. */
class WarehouseScreen : Screen(R.layout.warehouse, R.string.warehouse_title) {
    private val barcode by bindView<EditText>(R.id.barcode)
    private val itemLine by bindView<TextView>(R.id.item)
    private val enteredCode = MutableStateFlow("")
    private val quantity by bindView<EditText>(R.id.quantity)
    private val submit by bindView<TextView>(R.id.submit)
    private val addLine by bindView<View>(R.id.add_line)
    private lateinit var attachmentPanel: AttachmentPanel

    /** The lines of the order that is being entered. Without any, the form is submitted as a single issue. */
    private var orderLines = emptyList<IssueForm>()
    private var isSubmitting = false

    private var formId = IssueForm().id
    private var form: IssueForm
        get() = IssueForm(barcode.text.trim().toString(), quantity.text.toString().toIntOrNull() ?: 0, formId)
        set(value) {
            formId = value.id
            barcode.setText(value.sku)
            quantity.setText(value.quantity.toString())
            barcode.requestFocus()
            barcode.selectAll()
        }

    private var formBeforeKeys = IssueForm()
    private val wedge = KeyboardWedge({ formBeforeKeys = form }, { form = formBeforeKeys.addScan(it) })
    private val scanner = ScanReceiver { form = form.addScan(it) }

    private val rows = ListAdapter<Pair<Document, IssueForm>>(R.layout.row_issue) { (document, issue) ->
        requireTextView(R.id.heading).text = getString(R.string.stock_line, issue.sku, "${issue.quantity}")
        requireTextView(R.id.detail).text = document.docNo
        requireTextView(R.id.badge).showLabelOf(document)
        setOnClickListener { showMessage(R.string.warehouse_title, "${document.docNo}\n\n${document.sentence}") }
    }

    override fun onCreate(savedInstanceState: Bundle?) {
        super.onCreate(savedInstanceState)
        showTitleAction(R.string.handover, ::handOver)
        val list = requireView<ListView>(R.id.rows)
        list.emptyView = requireView(R.id.empty)
        list.adapter = rows
        requireView<View>(R.id.one_less).setOnClickListener { form += -1 }
        requireView<View>(R.id.one_more).setOnClickListener { form += 1 }
        submit.setOnClickListener { submitForm() }
        addLine.setOnClickListener { addOrderLine() }
        listOf(barcode, quantity).forEach { it.doAfterChange(::updateButtons) }
        barcode.doAfterChange { enteredCode.value = form.sku }
        attachmentPanel = AttachmentPanel(this).apply { if (savedInstanceState == null) deleteFiles() }
        orderLines = savedInstanceState?.getStringArray(LINE_IDS).orEmpty()
            .zip(savedInstanceState?.getStringArray(LINE_PAYLOADS).orEmpty())
            .map { (id, payload) -> IssueForm.of(payload).copy(id = id) }
        // The views restore their own state. The id must be restored too, or the form could be submitted twice.
        form = IssueForm(id = savedInstanceState?.getString(FORM_ID) ?: formId)
    }

    override fun onSaveInstanceState(outState: Bundle) {
        super.onSaveInstanceState(outState)
        outState.putString(FORM_ID, formId)
        outState.putStringArray(LINE_IDS, orderLines.map { it.id }.toTypedArray())
        outState.putStringArray(LINE_PAYLOADS, orderLines.map { it.toSubmission(null).payload }.toTypedArray())
    }

    override fun onActivityResult(requestCode: Int, resultCode: Int, data: Intent?) =
        attachmentPanel.handleActivityResult(requestCode, resultCode)

    override fun onResume() {
        super.onResume()
        scanner.start(this)
    }

    override fun onPause() {
        scanner.stop(this)
        super.onPause()
    }

    override fun dispatchKeyEvent(event: KeyEvent) = wedge.handleKeyEvent(event) || super.dispatchKeyEvent(event)

    override suspend fun observe() = coroutineScope {
        launch { enteredCode.collectLatest { code -> stowline.observeItem(code).collect(::showItem) } }
        stowline.observe(Query(kind = IssueForm.KIND, limit = RECENT_LIMIT, newestFirst = true)).collect { documents ->
            rows.items = documents.mapNotNull { document ->
                stowline.payload(document.docNo)?.let { document to IssueForm.of(it) }
            }
        }
    }

    private fun showItem(item: StockedItem?) {
        itemLine.text = item?.let { getString(R.string.item_line, it.name, it.stock.toPlainString()) }
    }

    private fun updateButtons() {
        val lineCount = orderLines.size + if (form.isComplete) 1 else 0
        addLine.isEnabled = form.isComplete
        submit.isEnabled = lineCount > 0
        submit.text =
            if (orderLines.isEmpty()) getString(R.string.submit) else getString(R.string.submit_order, lineCount)
    }

    private fun addOrderLine() {
        if (!form.isComplete || isSubmitting) return
        orderLines += form
        form = IssueForm()
    }

    /** A second tap is ignored during a submit, which deletes the files that the second would read. */
    private fun submitForm() {
        if (orderLines.isNotEmpty()) addOrderLine()
        if (isSubmitting || (orderLines.isEmpty() && !form.isComplete)) return
        isSubmitting = true
        val submittedForm = form
        launchAction {
            try {
                // Closing the screen must not leave an order without its lines.
                withContext(NonCancellable) { if (orderLines.isEmpty()) submitIssue(submittedForm) else submitOrder() }
                attachmentPanel.deleteFiles()
            } catch (conflict: StowlineException.KeyConflict) {
                formId = IssueForm().id
                orderLines = orderLines.map { it.copy(id = IssueForm().id) }
                showNotSaved(getString(R.string.already_submitted, conflict.first.docNo))
            } finally {
                isSubmitting = false
            }
        }
    }

    private suspend fun submitIssue(issue: IssueForm) {
        val submission = stowline.resolveBarcode(issue).toSubmission(app.settings.operator)
        stowline.submit(submission.copy(attachments = attachmentPanel.attachments))
        // A scan that arrived during the submit starts the next form.
        form = if (form == issue) IssueForm() else form.copy(id = IssueForm().id)
    }

    private suspend fun submitOrder() {
        val lines = orderLines.map { stowline.resolveBarcode(it) }
        stowline.submitOrder(lines, attachmentPanel.attachments, app.settings.operator)
        orderLines = emptyList()
        updateButtons()
    }

    private fun handOver() = launchAction {
        val dialog = showMessage(R.string.handover, getString(R.string.handover_checking))
        val handover = runCatching { stowline.handover(app.settings.operator) }
            .onFailure { dialog.dismiss() }
            .getOrThrow()
        val missing = handover.missing.take(RECENT_LIMIT).map { "${it.docNo}  ${it.label}" }
        dialog.setMessage("${handover.message}\n\n${missing.joinToString("\n")}".trim())
    }

    private fun EditText.doAfterChange(action: () -> Unit) = addTextChangedListener(
        object : TextWatcher {
            override fun beforeTextChanged(text: CharSequence, start: Int, count: Int, after: Int) = Unit

            override fun onTextChanged(text: CharSequence, start: Int, before: Int, count: Int) = Unit

            override fun afterTextChanged(text: Editable) = action()
        },
    )

    private companion object {
        const val FORM_ID = "formId"
        const val LINE_IDS = "lineIds"
        const val LINE_PAYLOADS = "linePayloads"
        const val RECENT_LIMIT = 20
    }
}
