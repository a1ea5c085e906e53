package dev.stowline

import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.flow.collect
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.flow.toList
import kotlinx.coroutines.launch
import java.util.concurrent.CountDownLatch
import java.util.concurrent.TimeUnit
import java.util.concurrent.atomic.AtomicBoolean
import java.util.concurrent.atomic.AtomicInteger
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertIs

/** No misuse by the app crashes the process or corrupts the store. */
class HostSafetyTest {
    @Test
    fun `a cancelled coroutine still stores its document, and cancelled waits leave the uploader running`() =
        runWithFixture { scope ->
            proxy.goOffline()
            val stowline = open()
            repeat(20) { n ->
                scope.launch(start = CoroutineStart.UNDISPATCHED) { stowline.submit("note", "$n") }.cancelAndJoin()
                scope.launch(Dispatchers.IO, CoroutineStart.UNDISPATCHED) {
                    stowline.drain(TEST_TIMEOUT)
                }.cancelAndJoin()
                scope.launch(Dispatchers.IO, CoroutineStart.UNDISPATCHED) {
                    stowline.results().collect()
                }.cancelAndJoin()
            }
            proxy.goOnline()
            assertEquals(Drained.DONE, stowline.drain(TEST_TIMEOUT))
            assertEquals((0..<20).map { "$it" }, receiver.getFeed().map { it.payload })
        }

    @Test
    fun `callbacks that throw or hang lose nothing, and their messages are not logged`() = runWithFixture {
        val (calls, logged) = AtomicInteger() to CompletableDeferred<String>()
        val credentials = Credentials {
            when (calls.getAndIncrement()) {
                0 -> error("SECRET is not a token")
                1 -> throw StackOverflowError()
                2 -> awaitCancellation()
                else -> mapOf("Authorization" to "Bearer $token")
            }
        }
        Stowline.logger = Logger { _, message ->
            if ("threw" in message) logged.complete(message)
            error("the logger's own bug")
        }
        try {
            val stowline = open(options = Options(credentials))
            assertEquals(State.SYNCED, stowline.awaitResult(stowline.submit("note", "{}")).state)
            assertFalse("SECRET" in logged.await())
        } finally {
            Stowline.logger = Logger.JAVA_UTIL_LOGGING
        }
    }

    @Test
    fun `the core's logs reach the host`() = runWithFixture {
        val warning = CompletableDeferred<Logger.Level>()
        Stowline.logger = Logger { level, message -> if ("NETWORK" in message) warning.complete(level) }
        try {
            proxy.goOffline()
            open().submit("note", "{}")
            assertEquals(Logger.Level.WARNING, warning.await())
        } finally {
            Stowline.logger = Logger.JAVA_UTIL_LOGGING
        }
    }

    @Test
    fun `a Rust panic in the middle of a transaction is an exception, and the store stays usable`() = runWithFixture {
        // The clock is read inside a submit's transaction and by the uploader, and an exception from it is a panic.
        val isBroken = AtomicBoolean()
        val clock = Clock { System.currentTimeMillis().also { check(!isBroken.get()) } }
        proxy.goOffline()
        val stowline = open(options = options().copy(clock = clock))
        val first = stowline.submit("note", "1")
        isBroken.set(true)
        assertFailsWith<StowlineException.Internal> { stowline.submit("note", "2") }
        assertEquals(Drained.TIMED_OUT, stowline.drain(TEST_TIMEOUT / 200))

        isBroken.set(false)
        proxy.goOnline()
        assertEquals(first.seq + 1, stowline.submit("note", "3").seq)
        assertEquals(Drained.DONE, stowline.drain(TEST_TIMEOUT))
        assertEquals(listOf("1", "3"), receiver.getFeed().map { it.payload })
    }

    @Test
    fun `calls after close are refused, waits and flows end, and the store opens again`() = runWithFixture { scope ->
        proxy.goOffline()
        val stowline = open()
        val receipt = stowline.submit("note", "{}")
        val waiting = scope.launch(start = CoroutineStart.UNDISPATCHED) {
            assertFailsWith<StowlineException.Closed> { stowline.drain(TEST_TIMEOUT) }
        }
        repeat(2) { stowline.close() }
        waiting.join()
        assertFailsWith<StowlineException.Closed> { stowline.submit("note", "{}") }
        assertEquals(emptyList(), stowline.observe(receipt.docNo).toList())
        stowline.syncNow()
        assertEquals(listOf(receipt.docNo), open().documents().map { it.docNo })
    }

    @Test
    fun `invalid calls throw typed exceptions that name the cause`() = runWithFixture {
        val stowline = open()
        val first = stowline.submit("note", "1", key = "k")
        val conflict = assertFailsWith<StowlineException.KeyConflict> { stowline.submit("note", "2", key = "k") }
        assertEquals(first.docNo, conflict.first.docNo)
        suspend fun getErrorMessage(call: suspend () -> Unit) =
            assertFailsWith<StowlineException.InvalidInput> { call() }.message.orEmpty()
        assertContains(getErrorMessage { stowline.submit("note", "oops") }, "not JSON")
        assertContains(getErrorMessage { stowline.submit("note", "\"\uD83D\"") }, "surrogate")
        val malformed = listOf(Submission("note", "1"), Submission("note", "2", key = "\uDE00"))
        assertContains(getErrorMessage { stowline.submitAll(malformed) }, "submissions[1].key has an unpaired")
        assertContains(getErrorMessage { stowline.documents(Query(kind = "\uD83D")) }, "unpaired surrogate")
        assertContains(getErrorMessage { stowline.document("WH0007") }, "not a document number")
        assertEquals(2, stowline.submit("note", "2").seq)

        val badId = assertFailsWith<StowlineException.InvalidConfig> { open(options = Options(terminalId = "WH-7")) }
        assertEquals("terminalId", badId.field)
        assertFailsWith<StowlineException.Storage> { open("receiver.log/store") }
    }

    @Test
    fun `adding a listener returns while the store is still opening`() = runWithFixture {
        val (listenerAdded, hasTimedOut) = CountDownLatch(1) to AtomicBoolean()
        val getDirectory = {
            if (!listenerAdded.await(TEST_TIMEOUT.inWholeSeconds, TimeUnit.SECONDS)) hasTimedOut.set(true)
            directory.resolve("store")
        }
        val stowline = closeAfter(Stowline.openInBackground(getDirectory, config(), options()))
        val firstPage = CompletableDeferred<List<Document>>()
        stowline.blocking.observe(Query(), Runnable::run) { firstPage.complete(it) }
        listenerAdded.countDown()

        assertEquals(emptyList(), firstPage.await())
        assertFalse(hasTimedOut.get(), "observe blocked until the store was open")
    }

    @Test
    fun `a store that opens in the background reports its failure and tries again`() = runWithFixture {
        val regularFile = directory.resolve("file").apply { writeText("") }
        val stowline = closeAfter(Stowline.openInBackground({ regularFile.resolve("store") }, config(), options()))
        assertIs<StowlineException.Storage>(stowline.summary.first { it.openFailure != null }.openFailure)
        regularFile.delete()
        assertEquals(State.SYNCED, stowline.awaitResult(stowline.submit("note", "{}")).state)
        assertEquals(null, stowline.summary.value.openFailure)
    }
}
