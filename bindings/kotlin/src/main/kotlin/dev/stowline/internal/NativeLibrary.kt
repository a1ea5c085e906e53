package dev.stowline.internal

import com.sun.jna.CallbackThreadInitializer
import com.sun.jna.Native
import dev.stowline.internal.ffi.uniffiCallbackInterfaceForeignHttpClient
import dev.stowline.internal.ffi.uniffiEnsureInitialized
import dev.stowline.internal.ffi.uniffiRustFutureContinuationCallbackImpl
import kotlin.concurrent.thread

/** Loads the native library, once in a process. */
internal object NativeLibrary {
    private val loadResult = lazy {
        runCatching {
            keepCallbackThreadsAttached()
            uniffiEnsureInitialized()
        }
    }

    /** Starts to load it, so that the caller can meanwhile do other work, such as loading classes. */
    fun loadInBackground() {
        if (!loadResult.isInitialized()) thread(isDaemon = true, name = "stowline-load") { loadResult.value }
    }

    /** Returns once it is loaded, or throws the cause of the failure. */
    fun load(): Unit = loadResult.value.getOrThrow()

    /**
     * By default JNA attaches a native thread to the VM for each callback, which creates a `Thread` every time.
     *
     * JNA applies this only to a callback that it has not passed to native code yet.
     */
    private fun keepCallbackThreadsAttached() {
        val initializer = CallbackThreadInitializer(true, false, "stowline-native")
        Native.setCallbackThreadInitializer(uniffiRustFutureContinuationCallbackImpl, initializer)
        Native.setCallbackThreadInitializer(uniffiCallbackInterfaceForeignHttpClient.send, initializer)
    }
}
