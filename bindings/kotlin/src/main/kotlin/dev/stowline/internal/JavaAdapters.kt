package dev.stowline.internal

import dev.stowline.BlockingStowline.Listener
import dev.stowline.BlockingStowline.Subscription
import dev.stowline.Logger
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.Job
import kotlinx.coroutines.async
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import java.util.concurrent.Executor
import java.util.concurrent.atomic.AtomicBoolean

// Turns suspending calls into blocking ones, and flows into listeners.

/** Blocks until [call] returns. An interrupt does not abort it; the thread's interrupt flag stays set. */
internal fun <T> runUninterruptibly(call: suspend () -> T): T {
    val result = CoroutineScope(Dispatchers.IO).async(start = CoroutineStart.UNDISPATCHED) {
        runCatching { call() }
    }
    var wasInterrupted = false
    while (true) {
        try {
            val outcome = runBlocking { result.await() }
            if (wasInterrupted) Thread.currentThread().interrupt()
            return outcome.getOrThrow()
        } catch (_: InterruptedException) {
            wasInterrupted = true
        }
    }
}

/**
 * Runs [block] on the calling thread until it first suspends, which keeps the order of calls, and does no I/O there.
 *
 * With [Dispatchers.IO] itself as the dispatcher, [Session] would not dispatch, and would block the calling thread.
 */
internal fun Session.launchUndispatched(block: suspend CoroutineScope.() -> Unit): Job =
    scope.launch(Dispatchers.IO.limitedParallelism(1), CoroutineStart.UNDISPATCHED, block)

/** If the store is open, no change after this call is missed. */
internal fun <T> Session.subscribe(values: Flow<T>, executor: Executor, listener: Listener<T>): Subscription {
    requireNonNull("executor" to executor, "listener" to listener)
    val isStopped = AtomicBoolean()
    val job = launchUndispatched {
        values.collect { value ->
            // On a direct executor, a listener's exception would otherwise end the subscription.
            runCatching { executor.execute { if (!isStopped.get()) listener.onChange(value) } }
                .onFailure { log(Logger.Level.ERROR, "a listener threw ${it.javaClass.name}") }
        }
    }
    return object : Subscription {
        override fun close() {
            isStopped.set(true)
            job.cancel()
        }
    }
}
