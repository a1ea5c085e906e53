package dev.stowline

import dev.stowline.internal.Session
import dev.stowline.internal.launchUndispatched
import dev.stowline.internal.requireNonNull
import dev.stowline.internal.requireValid
import dev.stowline.internal.runUninterruptibly
import dev.stowline.internal.subscribe
import dev.stowline.internal.toApi
import dev.stowline.internal.toFfi
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.async
import kotlinx.coroutines.sync.Mutex
import kotlinx.coroutines.sync.withLock
import kotlinx.coroutines.withContext
import java.io.Closeable
import java.io.File
import java.util.concurrent.Executor
import kotlin.time.Duration.Companion.milliseconds

/**
 * [Stowline], [Review], [Streams] and [Support] for Java.
 *
 * Methods that return a result block, so call them off the main thread. An interrupt does not abort them, so that no
 * receipt is lost; the thread's interrupt flag stays set. Methods with an [Executor] return immediately and call back on
 * it. Their documents are stored, and their callbacks are passed to it, in the order of the calls.
 */
public class BlockingStowline internal constructor(private val stowline: Stowline, private val session: Session) {
    private val callOrderLock = Mutex()
    private val callbackOrderLock = Mutex()

    /** Receives the values of a subscription. */
    public fun interface Listener<in T> {
        /** Receives the latest value. */
        public fun onChange(value: T)
    }

    /** Receives the outcome of a call: exactly one of its methods is called. */
    public interface Callback<in T> {
        /** The call succeeded. */
        public fun onResult(result: T)

        /** The call failed. */
        public fun onError(error: StowlineException)
    }

    /** Closing it stops a listener. Closing [Stowline] stops every listener. */
    public interface Subscription : Closeable {
        override fun close()
    }

    /** See [Stowline.summary]. It does not block. */
    public val summary: Summary get() = stowline.summary.value

    /** See [Stowline.submit]. */
    public fun submit(submission: Submission): Receipt {
        requireValid("submission" to submission)
        return session.enqueueBlocking { submit(submission.toFfi()).toApi() }
    }

    /** See [Stowline.submit]. */
    public fun submit(submission: Submission, executor: Executor, callback: Callback<Receipt>) {
        val snapshot = copyLists(submission)
        runWithCallback(executor, callback) { stowline.submit(requireNonNull("submission", snapshot)) }
    }

    /** See [Stowline.submitAll]. */
    public fun submitAll(submissions: List<Submission>): List<Receipt> {
        requireValid("submissions" to submissions)
        return session.enqueueBlocking { submitAll(submissions.map { it.toFfi() }).map { it.toApi() } }
    }

    /** See [Stowline.submitAll]. */
    public fun submitAll(submissions: List<Submission>, executor: Executor, callback: Callback<List<Receipt>>) {
        val snapshot = copySubmissions(submissions)
        runWithCallback(executor, callback) { stowline.submitAll(requireNonNull("submissions", snapshot)) }
    }

    /** See [Stowline.document]. */
    public fun document(docNo: String): Document? = runUninterruptibly { stowline.document(docNo) }

    /** See [Stowline.documents]. */
    public fun documents(query: Query): List<Document> = runUninterruptibly { stowline.documents(query) }

    /** See [Stowline.payload]. */
    public fun payload(docNo: String): String? = runUninterruptibly { stowline.payload(docNo) }

    /** See [Stowline.copyAttachment]. */
    public fun copyAttachment(docNo: String, name: String, target: File): Unit =
        runUninterruptibly { stowline.copyAttachment(docNo, name, target) }

    /** See [Stowline.getCatalog]. */
    @JvmOverloads
    public fun getCatalog(name: String, operator: String? = null): BlockingCatalog =
        stowline.getCatalog(name, operator).blocking

    /** See [Stowline.summary]. */
    public fun observeSummary(executor: Executor, listener: Listener<Summary>): Subscription =
        session.subscribe(stowline.summary, executor, listener)

    /** See [Stowline.observe]. */
    public fun observe(docNo: String, executor: Executor, listener: Listener<Document>): Subscription =
        session.subscribe(stowline.observe(docNo), executor, listener)

    /** See [Stowline.observe]. */
    public fun observe(query: Query, executor: Executor, listener: Listener<List<Document>>): Subscription =
        session.subscribe(stowline.observe(query), executor, listener)

    /** See [Stowline.results]. */
    public fun observeResults(query: Query, executor: Executor, listener: Listener<Document>): Subscription =
        session.subscribe(stowline.results(query), executor, listener)

    /** See [Stowline.refreshSummary]. */
    public fun refreshSummary(): Summary = runUninterruptibly { stowline.refreshSummary() }

    /** See [Stowline.drain]. */
    public fun drain(timeoutMillis: Long): Drained = runUninterruptibly { stowline.drain(timeoutMillis.milliseconds) }

    /** See [Stowline.handover]. */
    @JvmOverloads
    public fun handover(
        operator: String? = null,
        since: Long? = null,
        timeoutMillis: Long = Stowline.HANDOVER_TIMEOUT.inWholeMilliseconds,
    ): Handover = runUninterruptibly { stowline.handover(operator, since, timeoutMillis.milliseconds) }

    /** See [Review.retry]. */
    public fun retry(docNo: String, signoff: Signoff): Unit =
        runUninterruptibly { stowline.review.retry(docNo, signoff) }

    /** See [Review.retryAll]. */
    public fun retryAll(signoff: Signoff): Int = runUninterruptibly { stowline.review.retryAll(signoff) }

    /** See [Review.confirm]. */
    @JvmOverloads
    public fun confirm(docNo: String, signoff: Signoff, reply: String? = null): Unit =
        runUninterruptibly { stowline.review.confirm(docNo, signoff, reply) }

    /** See [Review.void]. */
    public fun voidDocument(docNo: String, signoff: Signoff): Unit =
        runUninterruptibly { stowline.review.void(docNo, signoff) }

    /** See [Review.voidAttachment]. */
    public fun voidAttachment(docNo: String, name: String, signoff: Signoff): Unit =
        runUninterruptibly { stowline.review.voidAttachment(docNo, name, signoff) }

    /** See [Review.replace]. */
    @JvmOverloads
    public fun replace(
        docNo: String,
        payload: String,
        signoff: Signoff,
        orderKeys: List<String>? = null,
        attachments: List<Attachment>? = null,
    ): Receipt = runUninterruptibly { stowline.review.replace(docNo, payload, signoff, orderKeys, attachments) }

    /** See [Review.sendFor]. */
    public fun sendFor(operator: String, signoff: Signoff): Int =
        runUninterruptibly { stowline.review.sendFor(operator, signoff) }

    /** See [Review.resendHistory]. */
    public fun resendHistory(signoff: Signoff): Int = runUninterruptibly { stowline.review.resendHistory(signoff) }

    /** See [Review.acts]. */
    @JvmOverloads
    public fun acts(docNo: String? = null): List<Act> = runUninterruptibly { stowline.review.acts(docNo) }

    /** See [Streams.append]. */
    public fun append(stream: String, reading: Reading): Unit =
        runUninterruptibly { stowline.streams.append(stream, reading) }

    /** See [Streams.appendAll]. */
    public fun appendAll(stream: String, readings: List<Reading>): List<RefusedReading> =
        runUninterruptibly { stowline.streams.appendAll(stream, readings) }

    /** See [Streams.status]. */
    public fun streamStatus(): List<StreamStatus> = runUninterruptibly { stowline.streams.status() }

    /** See [Support.export]. */
    @JvmOverloads
    public fun exportTo(file: File, rescueKey: EncryptionKey? = null): Int =
        runUninterruptibly { stowline.support.export(file, rescueKey) }

    /** See [Support.import]. */
    @JvmOverloads
    public fun importFrom(file: File, rescueKey: EncryptionKey? = null): Imported =
        runUninterruptibly { stowline.support.import(file, rescueKey) }

    /** See [Support.diagnostics]. */
    public fun diagnostics(): String = runUninterruptibly { stowline.support.diagnostics() }

    /** See [Support.acknowledgeLosses]. */
    public fun acknowledgeLosses(): Unit = runUninterruptibly { stowline.support.acknowledgeLosses() }

    /** See [Support.check]. */
    public fun check(plan: CheckPlan): List<CheckResult> = runUninterruptibly { stowline.support.check(plan) }

    /** See [Support.checkCatalogs]. */
    @JvmOverloads
    public fun checkCatalogs(operator: String? = null): List<CheckResult> =
        runUninterruptibly { stowline.support.checkCatalogs(operator) }

    /** The caller may modify its lists as soon as an asynchronous call returns. A null is reported by that call. */
    private fun copyLists(submission: Submission?) = submission?.run {
        copy(orderKeys = orderKeys.toList(), attachments = attachments.toList(), references = references.toList())
    }

    @Suppress("UNCHECKED_CAST")
    private fun copySubmissions(submissions: List<Submission>?) = submissions?.map(::copyLists) as List<Submission>?

    /** Undispatched and not cancellable, so that calls keep their order and get a result even after a close. */
    private fun <T> runWithCallback(executor: Executor, callback: Callback<T>, call: suspend () -> T) {
        requireNonNull("executor" to executor, "callback" to callback)
        session.launchUndispatched {
            withContext(NonCancellable) {
                val notification = async(start = CoroutineStart.UNDISPATCHED) {
                    try {
                        val result = callOrderLock.withLock { call() }
                        Runnable { callback.onResult(result) }
                    } catch (error: StowlineException) {
                        Runnable { callback.onError(error) }
                    }
                }
                // A separate lock, so that a slow callback on a direct executor delays no later call.
                callbackOrderLock.withLock { executor.execute(notification.await()) }
            }
        }
    }
}
