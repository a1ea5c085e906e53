package dev.stowline.android.internal

import android.content.ComponentCallbacks
import android.content.Context
import android.content.res.Configuration
import kotlinx.coroutines.channels.awaitClose
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.callbackFlow
import kotlinx.coroutines.flow.conflate
import java.util.Locale

/** The app's locale, which is the device's unless the user has set a per-app language. */
@Suppress("DEPRECATION") // `locales` requires API 24, and this is its first element.
internal val Context.locale: Locale get() = resources.configuration.locale ?: Locale.getDefault()

/** Emits whenever [locale] may have changed, and once after registering. */
internal fun Context.observeLocaleChanges(): Flow<Unit> = callbackFlow {
    val callbacks = object : ComponentCallbacks {
        override fun onConfigurationChanged(newConfig: Configuration) {
            trySend(Unit)
        }

        @Suppress("OVERRIDE_DEPRECATION")
        override fun onLowMemory() = Unit
    }
    registerComponentCallbacks(callbacks)
    send(Unit)
    awaitClose { unregisterComponentCallbacks(callbacks) }
}.conflate()
