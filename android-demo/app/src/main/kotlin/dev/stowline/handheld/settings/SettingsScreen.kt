package dev.stowline.handheld.settings

import android.os.Bundle
import android.view.View
import android.widget.CheckBox
import android.widget.EditText
import android.widget.Toast
import dev.stowline.StowlineException
import dev.stowline.handheld.R
import dev.stowline.handheld.ui.Screen
import dev.stowline.handheld.ui.requireView

class SettingsScreen : Screen(R.layout.settings, R.string.settings_title) {
    private val server by bindView<EditText>(R.id.server)
    private val terminalId by bindView<EditText>(R.id.terminal_id)
    private val token by bindView<EditText>(R.id.token)
    private val operator by bindView<EditText>(R.id.operator)
    private val allowCleartext by bindView<CheckBox>(R.id.allow_cleartext)

    override fun onCreate(savedInstanceState: Bundle?) {
        super.onCreate(savedInstanceState)
        server.setText(app.settings.server)
        terminalId.setText(app.settings.terminalId)
        token.setText(app.settings.token)
        operator.setText(app.settings.operator)
        allowCleartext.isChecked = app.settings.allowCleartext
        requireView<View>(R.id.save).setOnClickListener { save() }
    }

    private fun save() = launchAction {
        val previous = app.settings
        app.updateSettings(readForm())
        try {
            // If the store failed to open, any call throws the cause.
            stowline.refreshSummary()
            Toast.makeText(this, R.string.settings_saved, Toast.LENGTH_SHORT).show()
        } catch (error: StowlineException.InvalidConfig) {
            app.updateSettings(previous)
            val field = if (error.field == "terminalId") terminalId else server
            field.error = error.message
            field.requestFocus()
        } finally {
            restartObservation()
        }
    }

    private fun readForm() = Settings(
        server = server.text.trim().toString(),
        terminalId = terminalId.text.trim().toString(),
        token = token.text.trim().toString(),
        operator = operator.text.trim().toString().ifEmpty { null },
        allowCleartext = allowCleartext.isChecked,
    )
}
