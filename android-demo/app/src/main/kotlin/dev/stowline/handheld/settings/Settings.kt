package dev.stowline.handheld.settings

import android.content.Context
import dev.stowline.handheld.attendance.ROSTERS_CATALOG
import dev.stowline.handheld.warehouse.ITEMS_CATALOG
import org.json.JSONObject

/** The settings that an administrator enters once on each device. */
data class Settings(
    val server: String,
    val terminalId: String,
    val token: String,
    val operator: String? = null,
    val allowCleartext: Boolean = false,
) {
    fun toConfig(): String = JSONObject()
        .put("terminalId", terminalId)
        .put("backend", JSONObject().put("url", server).put("allowCleartext", allowCleartext))
        .put("catalogs", JSONObject().put(ITEMS_CATALOG, JSONObject()).put(ROSTERS_CATALOG, JSONObject()))
        .toString()

    fun save(context: Context) = context.preferences.edit()
        .putString(SERVER, server)
        .putString(TERMINAL_ID, terminalId)
        .putString(TOKEN, token)
        .putString(OPERATOR, operator)
        .putBoolean(ALLOW_CLEARTEXT, allowCleartext)
        .apply()

    /** Omits the token. */
    override fun toString() = "Settings($terminalId at $server)"

    companion object {
        private const val SERVER = "server"
        private const val TERMINAL_ID = "terminalId"
        private const val TOKEN = "token"
        private const val OPERATOR = "operator"
        private const val ALLOW_CLEARTEXT = "allowCleartext"

        private val Context.preferences get() = getSharedPreferences("settings", Context.MODE_PRIVATE)

        fun load(context: Context) = with(context.preferences) {
            Settings(
                server = getString(SERVER, null).orEmpty(),
                terminalId = getString(TERMINAL_ID, null).orEmpty(),
                token = getString(TOKEN, null).orEmpty(),
                operator = getString(OPERATOR, null),
                allowCleartext = getBoolean(ALLOW_CLEARTEXT, false),
            )
        }
    }
}
