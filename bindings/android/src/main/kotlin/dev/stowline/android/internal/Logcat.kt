package dev.stowline.android.internal

import android.util.Log
import dev.stowline.Logger

internal object Logcat : Logger {
    private const val TAG = "Stowline"

    override fun log(level: Logger.Level, message: String) {
        when (level) {
            Logger.Level.INFO -> Log.i(TAG, message)
            Logger.Level.WARNING -> Log.w(TAG, message)
            Logger.Level.ERROR -> Log.e(TAG, message)
        }
    }
}
