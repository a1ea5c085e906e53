package dev.stowline.testing

import java.io.Closeable
import java.io.IOException
import java.net.InetAddress
import java.net.InetSocketAddress
import java.net.ServerSocket
import java.net.Socket
import java.util.concurrent.ConcurrentHashMap
import java.util.concurrent.LinkedBlockingQueue
import java.util.concurrent.atomic.AtomicBoolean
import java.util.concurrent.atomic.AtomicInteger
import java.util.concurrent.atomic.AtomicLong
import java.util.concurrent.locks.LockSupport
import kotlin.concurrent.thread
import kotlin.time.Duration

/**
 * A TCP proxy to a local server, which can limit bandwidth, add latency, go offline and drop a response.
 *
 * All connections share [bitsPerSecond] in each direction. A new one costs a [roundTrip], as TCP's handshake does.
 */
class TcpProxy(
    private val serverPort: Int,
    private val bitsPerSecond: Long = Long.MAX_VALUE,
    private val roundTrip: Duration = Duration.ZERO,
) : Closeable {
    private val loopback = InetAddress.getLoopbackAddress()
    private val sockets = ConcurrentHashMap.newKeySet<Socket>()
    private val shouldDropResponse = AtomicBoolean()

    @Volatile private var shouldGoOfflineOnDrop = false
    private val uplink = Throttle()
    private val downlink = Throttle()
    private var acceptThread: Thread? = null
    private var listener: ServerSocket? = listen(port = 0)

    private val port = checkNotNull(listener).localPort
    val url = "http://127.0.0.1:$port"

    val droppedResponseCount = AtomicInteger()
    val connectionCount = AtomicInteger()

    /** Counts plaintext HTTP/1.1 requests that are not pipelined. */
    val requestCount = AtomicLong()
    val uplinkBytes: Long get() = uplink.bytes.get()
    val downlinkBytes: Long get() = downlink.bytes.get()

    /** Closes every connection, and refuses new ones. */
    @Synchronized
    fun goOffline() {
        listener?.close()
        listener = null
        // The port stays bound until the thread that is blocked on it has woken.
        acceptThread?.join()
        sockets.forEach(::closeSocket)
    }

    @Synchronized
    fun goOnline() {
        if (listener == null) listener = listen(port)
    }

    /** Forwards the next upload, and closes its connection when the response arrives. */
    @JvmOverloads
    fun dropNextResponse(thenGoOffline: Boolean = false) {
        shouldGoOfflineOnDrop = thenGoOffline
        shouldDropResponse.set(true)
    }

    override fun close() = goOffline()

    private fun listen(port: Int) = ServerSocket().apply {
        reuseAddress = true
        bind(InetSocketAddress(loopback, port), BACKLOG)
        acceptThread = startDaemon { while (true) connect(accept()) }
    }

    private fun connect(client: Socket) = startDaemon {
        connectionCount.incrementAndGet()
        sockets += client
        val server = runCatching { Socket(loopback, serverPort) }.onFailure { closeSocket(client) }.getOrThrow()
        sockets += server
        LockSupport.parkNanos(roundTrip.inWholeNanoseconds)
        val isDropping = AtomicBoolean()
        forward(client, server, uplink) { bytes ->
            if (METHODS.any { bytes.startsWith("$it /") }) requestCount.incrementAndGet()
            val isUpload = bytes.startsWith("POST ") && !bytes.startsWith("POST /v1/hello")
            if (isUpload && shouldDropResponse.getAndSet(false)) isDropping.set(true)
            true
        }
        forward(server, client, downlink) {
            if (isDropping.get()) {
                droppedResponseCount.incrementAndGet()
                if (shouldGoOfflineOnDrop) goOffline()
            }
            !isDropping.get()
        }
    }

    private fun forward(from: Socket, to: Socket, throttle: Throttle, shouldForward: (ByteArray) -> Boolean) {
        val inTransit = LinkedBlockingQueue<Pair<Long, ByteArray>>()
        to.tcpNoDelay = true
        startDaemon {
            try {
                val buffer = ByteArray(if (bitsPerSecond == Long.MAX_VALUE) 64 * 1024 else SEGMENT_BYTES)
                while (true) {
                    val bytes = buffer.copyOf(from.getInputStream().read(buffer).takeIf { it > 0 } ?: break)
                    if (!shouldForward(bytes)) break
                    inTransit.put(throttle.send(bytes.size) + roundTrip.inWholeNanoseconds / 2 to bytes)
                }
            } finally {
                inTransit.put(0L to ByteArray(0))
            }
        }
        startDaemon {
            try {
                while (true) {
                    val (arrival, bytes) = inTransit.take().takeIf { it.second.isNotEmpty() } ?: break
                    sleepUntil(arrival)
                    to.getOutputStream().write(bytes)
                }
            } finally {
                closeSocket(from)
                closeSocket(to)
            }
        }
    }

    private fun closeSocket(socket: Socket) {
        sockets -= socket
        socket.close()
    }

    /** One direction of the link. */
    private inner class Throttle {
        val bytes = AtomicLong()
        private val idleAtNanos = AtomicLong(System.nanoTime())

        /** Queues [size] bytes, and returns the time at which the last is transmitted. Connections interleave by segment. */
        fun send(size: Int): Long {
            bytes.addAndGet(size.toLong())
            val transmitNanos = size * 8L * 1_000_000_000 / bitsPerSecond
            val done = idleAtNanos.updateAndGet { maxOf(it, System.nanoTime()) + transmitNanos }
            sleepUntil(done - transmitNanos - LOOKAHEAD_NANOS)
            return done
        }
    }

    private companion object {
        const val BACKLOG = 256
        const val SEGMENT_BYTES = 1400
        val METHODS = listOf("GET", "HEAD", "PATCH", "POST", "PUT")

        /** Keeps a fast link saturated although this thread wakes up late. */
        const val LOOKAHEAD_NANOS = 5_000_000

        fun ByteArray.startsWith(text: String) = size >= text.length && decodeToString(0, text.length) == text

        fun sleepUntil(nanoTime: Long) {
            while (nanoTime - System.nanoTime() > 0) LockSupport.parkNanos(nanoTime - System.nanoTime())
        }

        fun startDaemon(work: () -> Unit) = thread(isDaemon = true) {
            try {
                work()
            } catch (_: IOException) {
                // Closing a socket or the listener ends its threads.
            }
        }
    }
}
