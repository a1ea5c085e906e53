package dev.stowline.internal

import dev.stowline.Logger
import dev.stowline.Stowline
import dev.stowline.internal.ffi.LogReceiver
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.launch

private val logForwarding by lazy {
    val logs = LogReceiver()
    CoroutineScope(Dispatchers.IO).launch {
        while (true) {
            val line = logs.next() ?: break
            log(line.level.toApi(), line.text)
        }
    }
}

/** Starts to forward the native library's logs to [Stowline.logger], once per process. */
internal fun forwardLogs() {
    logForwarding.start()
}

/** Ignores an exception from the app's logger, because there is no other place to report it. */
internal fun log(level: Logger.Level, message: String) {
    runCatching { Stowline.logger.log(level, message) }
}
