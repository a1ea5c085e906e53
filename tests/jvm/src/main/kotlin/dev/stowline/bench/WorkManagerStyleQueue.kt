package dev.stowline.bench

import kotlinx.coroutines.flow.MutableStateFlow
import kotlinx.coroutines.flow.first
import java.io.File
import java.util.concurrent.Executors
import java.util.concurrent.TimeUnit
import java.util.concurrent.atomic.AtomicBoolean

/**
 * The end-to-end peer: a [RoomStyleOutbox], a [JobTable] and a worker that posts through OkHttp.
 *
 * A receipt waits only for the outbox. At most one job waits to run, and it runs as soon as there is an [uploader],
 * which stands for the network constraint. The backend is idempotent, so the worker writes no in-flight mark.
 */
internal class WorkManagerStyleQueue(directory: File, private val uploader: BaselineUploader?) : Outbox {
    private val outbox = RoomStyleOutbox(directory, isKeyed = true)
    private val jobs = lazy { JobTable(directory) }
    private val taskExecutor = Executors.newSingleThreadExecutor()
    private val workerExecutor = Executors.newSingleThreadExecutor()
    private val hasWaitingJob = AtomicBoolean()

    /** A failure of the worker ends [awaitUploads]. */
    private val lastSyncedId = MutableStateFlow(Result.success(0L))

    init {
        enqueueJob()
    }

    override suspend fun add(forms: List<Form>) {
        outbox.add(forms)
        enqueueJob()
    }

    /** Waits until the outbox shows every row as synced. */
    suspend fun awaitUploads() {
        val lastId = outbox.getLastId()
        lastSyncedId.first { it.getOrThrow() >= lastId }
    }

    fun pruneAll() = outbox.pruneAll()

    override fun close() {
        for (executor in listOf(taskExecutor, workerExecutor)) {
            executor.shutdown()
            check(executor.awaitTermination(1, TimeUnit.MINUTES)) { "a job is still running after 1 minute" }
        }
        jobs.value.close()
        outbox.close()
    }

    private fun enqueueJob() {
        if (hasWaitingJob.getAndSet(true)) return
        taskExecutor.execute {
            val id = jobs.value.enqueue()
            if (uploader != null) workerExecutor.execute { runJob(id, uploader) }
        }
    }

    private fun runJob(id: String, uploader: BaselineUploader) {
        runCatching {
            jobs.value.markRunning(id)
            hasWaitingJob.set(false)
            while (true) {
                val rows = outbox.readPending(BaselineUploader.BATCH).ifEmpty { break }
                uploader.post(rows.values.toList(), firstSeq = rows.keys.first())
                outbox.markSynced(lastId = rows.keys.last())
                lastSyncedId.value = Result.success(rows.keys.last())
            }
            jobs.value.markSucceeded(id)
        }.onFailure { lastSyncedId.value = Result.failure(it) }
    }
}
