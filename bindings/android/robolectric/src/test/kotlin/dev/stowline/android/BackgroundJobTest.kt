package dev.stowline.android

import android.Manifest
import android.app.job.JobInfo
import android.app.job.JobScheduler
import android.app.usage.UsageStatsManager
import android.content.ComponentName
import android.content.pm.PackageManager
import dev.stowline.Link
import dev.stowline.Reading
import dev.stowline.Signoff
import dev.stowline.Stowline
import dev.stowline.Submission
import dev.stowline.android.internal.drainWhileProgressing
import dev.stowline.handheld.support.LONG_BACKOFF
import dev.stowline.handheld.support.context
import dev.stowline.handheld.support.getScheduledJob
import dev.stowline.handheld.support.waitUntil
import dev.stowline.robolectric.JobRun
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withTimeout
import okhttp3.mockwebserver.MockResponse
import okhttp3.mockwebserver.MockWebServer
import okhttp3.mockwebserver.SocketPolicy
import org.junit.Assert.assertEquals
import org.junit.Assert.assertFalse
import org.junit.Assert.assertNotNull
import org.junit.Assert.assertNotSame
import org.junit.Assert.assertNull
import org.junit.Assert.assertSame
import org.junit.Assert.assertTrue
import org.junit.Test
import org.robolectric.Shadows.shadowOf
import org.robolectric.annotation.Config
import kotlin.time.Duration.Companion.hours
import kotlin.time.Duration.Companion.minutes
import kotlin.time.Duration.Companion.seconds

class BackgroundJobTest : LibraryTest() {
    private val scheduler = context.getSystemService(JobScheduler::class.java)!!

    @Test
    @Config(sdk = [24, 37])
    fun `on a Wi-Fi with no internet, the job drains to a server on the LAN`() {
        val stowline = open(environment.config(LONG_BACKOFF))
        val docNo = stowline.submitNoteOffline()
        environment.proxy.goOnline()
        sleepForSideEffects()
        assertEquals("only the job can end this backoff", 1, stowline.summary.value.waiting)

        val job = getScheduledJob()!!
        val usual = JobInfo.Builder(1, job.service).setRequiredNetworkType(JobInfo.NETWORK_TYPE_ANY).build()
        assertFalse("the usual constraint is never met here", environment.networks.satisfies(usual))
        environment.run(job)

        waitForUpload(docNo)
        waitUntil { assertNull(getScheduledJob()) }
    }

    @Test
    fun `the job's constraint is unmet on a device that has no network`() {
        environment.goOffline()
        open().submitNote()
        assertFalse(environment.networks.satisfies(getScheduledJob()!!))
    }

    @Test
    fun `every call that queues an upload schedules a persisted job before it returns`() {
        val stowline = open()
        val rejected = runBlocking { stowline.submit("stock.issue", "{}") }.docNo
        waitUntil { assertEquals(1, stowline.summary.value.needsReview) }
        environment.proxy.goOffline()
        // A document is always waiting from here on, so no change of the summary can reschedule the job.
        stowline.submitNote()
        sleepForSideEffects()

        val enqueueCalls = listOf<() -> Any>(
            { stowline.submitNote() },
            { stowline.blocking.submit(Submission("note", "{}")) },
            { stowline.blocking.submitAll(listOf(Submission("note", "{}"))) },
            { stowline.blocking.replace(rejected, "{}", Signoff("lead", "corrected")) },
            { stowline.blocking.resendHistory(Signoff("lead", "migration")) },
        )
        for (enqueue in enqueueCalls) {
            scheduler.cancelAll()
            enqueue()
            assertTrue(getScheduledJob()!!.isPersisted)
        }
        val app = context.packageManager.getPackageInfo(context.packageName, PackageManager.GET_PERMISSIONS)
        assertTrue(Manifest.permission.RECEIVE_BOOT_COMPLETED in app.requestedPermissions!!)
    }

    @Test
    fun `submits share one job, so a running one is not restarted`() {
        environment.proxy.goOffline()
        val stowline = open().apply { submitNote() }
        val job = getScheduledJob()!!
        repeat(20) { stowline.submitNote() }
        assertSame(job, getScheduledJob())
    }

    @Test
    fun `the job is cancelled after the upload, and the app's own jobs are not`() {
        val own = JobInfo.Builder(1, ComponentName(context, "Own")).setMinimumLatency(1).build()
        scheduler.schedule(own)
        waitForUpload(open().submitNote())
        waitUntil { assertEquals(listOf(own), scheduler.allPendingJobs) }
    }

    @Test
    fun `a job that starts before the app has opened its store waits for it`() {
        val docNo = open().use { it.submitNoteOffline() }
        environment.proxy.goOnline()

        val run = JobRun(getScheduledJob()!!)
        sleepForSideEffects()
        assertFalse(run.isFinished)
        open()

        waitForUpload(docNo)
        waitUntil { assertTrue(run.isFinished) }
        assertNull(getScheduledJob())
    }

    @Test
    fun `a job in an app that never opens its store logs a warning and is retried`() {
        open().use { it.submitNoteOffline() }
        assertEquals(30_000, runUntilReplaced().minLatencyMillis)
        assertTrue(logcat.any { "call Stowline.open in Application.onCreate" in it })
    }

    @Test
    @Config(sdk = [24, 37])
    fun `a run without progress replaces the job, with a longer delay each time, and reports no failure`() {
        openWithHeldDocument()
        assertEquals(listOf(30_000L, 60_000L), List(2) { runUntilReplaced().minLatencyMillis })
    }

    @Test
    fun `a run during an outage counts as one without progress`() {
        val stowline = openWithHeldDocument()
        runUntilReplaced()
        stowline.submitNoteOffline()
        assertEquals(60_000, runUntilReplaced().minLatencyMillis)
    }

    @Test
    fun `the delay depends on the standby bucket, and a submit shortens it once the app is active`() {
        val usageStats = shadowOf(context.getSystemService(UsageStatsManager::class.java))
        usageStats.setCurrentAppStandbyBucket(UsageStatsManager.STANDBY_BUCKET_RARE)
        val stowline = openWithHeldDocument()
        val retry = runUntilReplaced()
        assertEquals(12.hours.inWholeMilliseconds, retry.minLatencyMillis)
        stowline.submitNote()
        assertSame(retry, getScheduledJob())

        usageStats.setCurrentAppStandbyBucket(UsageStatsManager.STANDBY_BUCKET_ACTIVE)
        stowline.submitNote()

        assertEquals(5_000, getScheduledJob()!!.minLatencyMillis)
    }

    @Test
    fun `a run that cannot replace its job asks Android to reschedule it`() {
        openWithHeldDocument()
        shadowOf(scheduler).failOnJob(getScheduledJob()!!.id)
        val run = JobRun(getScheduledJob()!!)
        waitUntil { assertTrue(run.isRescheduleRequested) }
    }

    @Test
    fun `a run ends at its time limit although a request is in flight`() {
        val server = MockWebServer().also(resources::add)
        server.enqueue(MockResponse().setBody("""{"serverTime": 0, "decisions": []}"""))
        server.enqueue(MockResponse().setSocketPolicy(SocketPolicy.NO_RESPONSE))
        val noTimeout = """, "submit": {"timeoutMs": 600000}"""
        val stowline = open(environment.config(noTimeout, url = "http://127.0.0.1:${server.port}"))
        stowline.submitNote()
        waitUntil { assertEquals(Link.ONLINE to 1, stowline.summary.value.run { link to inFlight }) }

        val hasProgressed = runBlocking { withTimeout(1.minutes) { stowline.drainWhileProgressing(1.seconds) } }

        assertFalse(hasProgressed)
        assertEquals(1, stowline.summary.value.inFlight)
    }

    @Test
    fun `onStopJob stops the drain and requests a reschedule`() {
        val stowline = open()
        val docNo = stowline.submitNoteOffline()
        val run = JobRun(getScheduledJob()!!)

        assertTrue(run.stop())

        environment.proxy.goOnline()
        stowline.syncNow()
        waitForUpload(docNo)
        sleepForSideEffects()
        assertFalse("a job that was still draining would have finished", run.isFinished)
    }

    @Test
    fun `a document that the server holds keeps the job, to fetch the decision`() {
        openWithHeldDocument()
        assertTrue(runUntilReplaced().isPersisted)
    }

    @Test
    fun `an unconfirmed reading schedules the job`() {
        environment.proxy.goOffline()
        open().use { it.blocking.append("gas", Reading(1_767_225_600_000, "ch4", 0.42)) }
        scheduler.cancelAll()
        open()
        waitUntil { assertNotNull(getScheduledJob()) }
    }

    @Test
    fun `opening the app restores the job that a force-stop removed`() {
        open().use { it.submitNoteOffline() }
        scheduler.cancelAll()
        open()
        waitUntil { assertNotNull(getScheduledJob()) }
    }

    @Test
    fun `a submit through another handle schedules the job`() {
        environment.proxy.goOffline()
        runBlocking { open().refreshSummary() }
        Stowline.open(context.noBackupFilesDir.resolve("stowline"), environment.config()).use { it.submitNote() }
        waitUntil { assertNotNull(getScheduledJob()) }
    }

    @Test
    fun `a scheduling failure is logged and loses no document`() {
        val first = open().use { it.submitNoteOffline() }
        shadowOf(scheduler).failOnJob(getScheduledJob()!!.id)
        scheduler.cancelAll()
        environment.proxy.goOnline()

        waitForUpload(first, open().submitNote())
        assertTrue(logcat.any { "cannot schedule the upload job" in it })
    }

    @Test
    fun `an app that removes the service gets no job`() {
        shadowOf(context.packageManager).removeService(ComponentName(context, UploadJobService::class.java))
        open().submitNoteOffline()
        assertNull(getScheduledJob())
    }

    private fun openWithHeldDocument() = open().also { stowline ->
        runBlocking { stowline.submit("stock.issue", """{"lines":[{"sku":"C-3","qty":3}]}""") }
        waitUntil { assertEquals(1, stowline.summary.value.held) }
    }

    /** Runs the scheduled job, checks that it ends without reporting a failure, and returns its replacement. */
    private fun runUntilReplaced(): JobInfo {
        val job = getScheduledJob()!!
        val run = JobRun(job)
        waitUntil { assertTrue(run.isFinished) }
        assertFalse(run.isRescheduleRequested)
        return getScheduledJob()!!.also { assertNotSame(job, it) }
    }
}
