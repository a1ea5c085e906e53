package dev.stowline.bench

import com.sun.net.httpserver.HttpServer
import dev.stowline.testing.Receiver
import dev.stowline.testing.TcpProxy
import okhttp3.Request
import okhttp3.RequestBody.Companion.toRequestBody
import java.io.ByteArrayOutputStream
import java.net.InetSocketAddress
import java.util.concurrent.CompletableFuture
import java.util.zip.GZIPOutputStream
import kotlin.concurrent.thread
import kotlin.time.Duration.Companion.milliseconds

private const val REST_ROUND_COUNT = 3

/** The bandwidth and latency of a link. */
internal class LinkProfile(val name: String, val bitsPerSecond: Long, private val roundTripMs: Int) {
    fun createProxy(receiver: Receiver) = createProxy(receiver.port)

    fun createProxy(port: Int) = TcpProxy(port, bitsPerSecond, roundTripMs.milliseconds)
}

internal val UNSHAPED = LinkProfile("loopback", Long.MAX_VALUE, 0)
internal val LAN = LinkProfile("100 Mbit/s, 2 ms", 100_000_000, 2)
internal val FAST = LinkProfile("20 Mbit/s, 20 ms", 20_000_000, 20)
internal val MEDIUM = LinkProfile("1 Mbit/s, 150 ms", 1_000_000, 150)
internal val SLOW = LinkProfile("20 kbit/s, 600 ms", 20_000, 600)

/** Runs [work] on a new thread. Slow links leave the CPU idle, so several are measured concurrently. */
internal fun <T> runInThread(work: () -> T) =
    CompletableFuture.supplyAsync(work) { thread(isDaemon = true, block = it::run) }

/** Drains a backlog. The baseline's rate is constant, so on slow links it is extrapolated from a sample. */
internal fun BenchmarkContext.benchmarkDrain() {
    val forms = FormGenerator(seed = 3).take(5000)
    fun compareDrain(link: LinkProfile, backlog: List<Form>, sample: Int): Array<String> {
        val (terminal, stowlineProxy) = terminal().withBacklog(backlog) to closeAfter(link.createProxy(receiver))
        val baselineProxy = closeAfter(link.createProxy(receiver))
        val baseline = createBaselineUploader(baselineProxy)
        val measureBaseline = { measureSeconds { baseline.upload(backlog.take(sample)) } * backlog.size / sample }
        val baselineResult = runInThread(measureBaseline).apply { if (link === FAST) join() }
        terminal.open(BenchmarkContext.UNREACHABLE_URL).close()
        val stowlineResult = measureSeconds { terminal.open(stowlineProxy.url).use { it.drainAll() } }
        val limit = getGzippedSize(backlog) * 8.0 / link.bitsPerSecond
        val sending = stowlineProxy.uplinkBytes * 8.0 / link.bitsPerSecond
        val cells = listOf(stowlineResult, sending, baselineResult.join(), limit).map { it.format(1) } +
            listOf(baselineResult.join() / stowlineResult, stowlineResult / limit).map(::formatRatio)
        // The links are measured concurrently, so the disk's counters belong to none of them.
        val traffic = listOf(stowlineProxy to backlog.size, baselineProxy to sample).map { (proxy, count) ->
            Cost.readTotals(proxy).formatCells(count).takeLast(2).joinToString("; ")
        }
        return (listOf("${link.name}, ${backlog.size}") + cells + traffic).toTypedArray()
    }
    printHeader(
        "Link, documents",
        "Stowline, s",
        "Of which sending",
        "Sites' policy, s",
        "Limit for gzipped bytes, s",
        "× sites' policy",
        "Of the limit",
        "Requests; bytes on the wire, for each document",
        "The same for the sites' policy",
    )
    compareDrain(FAST, forms, sample = forms.size)
    printRow(*compareDrain(FAST, forms, sample = forms.size))
    val slow = runInThread { compareDrain(SLOW, forms.take(1000), sample = 200) }
    printRow(*compareDrain(MEDIUM, forms, sample = 1000))
    printRow(*slow.join())
}

/** A link that is up for 3 s in every 10, with a network event each time that it comes back. */
internal fun BenchmarkContext.benchmarkFlapping() {
    val (forms, cycles) = FormGenerator(seed = 4).take(20_000) to 12
    val proxies = List(2) { closeAfter(MEDIUM.createProxy(receiver)).apply { goOffline() } }
    val stowline = terminal().withBacklog(forms).open(proxies[0].url)
    val baseline = createBaselineUploader(proxies[1])
    var isStopped = false
    thread(isDaemon = true) { baseline.upload(forms) { isStopped } }

    val (perCycle, firstUpload) = List(2) { mutableListOf<Double>() }
    repeat(cycles) {
        Thread.sleep(7000)
        val (before, upAt) = stowline.summary.value.waiting to System.nanoTime()
        proxies.forEach { it.goOnline() }
        stowline.networkChanged()
        baseline.signal.release()
        val down = runInThread {
            Thread.sleep(3000)
            proxies.forEach { it.goOffline() }
        }
        while (stowline.summary.value.waiting == before && !down.isDone) Thread.sleep(2)
        firstUpload += (System.nanoTime() - upAt) / 1e9
        down.join()
        perCycle += (before - stowline.summary.value.waiting).toDouble()
    }
    isStopped = true
    printHeader("${MEDIUM.name}, up 3 s in 10", "Stowline", "Sites' policy", "Ratio")
    val (stowlineResult, baselineResult) = perCycle.average() to baseline.uploaded.toDouble() / cycles
    printRow(
        "Documents in a cycle",
        "${stowlineResult.format()} (least ${perCycle.min().format()})",
        baselineResult.format(),
        formatRatio(stowlineResult / baselineResult),
    )
    printRow(
        "Signal back to first confirmed upload, s",
        "${firstUpload.median().format(2)} (worst ${firstUpload.max().format(2)})",
        "",
        "",
    )
}

/** Compares `rest` with a loop that posts the same documents on one connection. */
internal fun BenchmarkContext.benchmarkRest() {
    System.setProperty("sun.net.httpserver.nodelay", "true")
    val backend = HttpServer.create(InetSocketAddress("127.0.0.1", 0), 0)
    backend.createContext("/") { exchange ->
        val reply = """{"code":0}""".also { exchange.requestBody.readBytes() }.toByteArray()
        exchange.sendResponseHeaders(200, reply.size.toLong())
        exchange.use { it.responseBody.write(reply) }
    }
    backend.start()
    closeAfter(AutoCloseable { backend.stop(0) })
    val proxy = closeAfter(FAST.createProxy(backend.address.port))
    val (forms, client) = FormGenerator(seed = 5).take(200) to createBaselineClient()
    val settings = """, "protocol": "rest", "idempotent": true, "reply": "yudao", "routes": {"note": "/notes"}"""
    fun measureRun(work: () -> Unit): Pair<Double, Cost> {
        var seconds = 0.0
        val cost = measureCost(proxy) { seconds = measureSeconds(work) }
        return seconds to cost
    }
    fun post(form: Form) {
        val request = Request.Builder().url("${proxy.url}/notes").post(form.json.toRequestBody(BaselineUploader.JSON))
        client.newCall(request.build()).execute().use { it.body.string() }
    }
    val floorFile = closeAfter(RawFileOutbox(createDirectory()))
    fun markAndPost(form: Form) {
        floorFile.append(form.id)
        post(form)
    }
    val rounds = List(REST_ROUND_COUNT) {
        val terminal = terminal(backend = settings).withBacklog(forms).apply {
            open(BenchmarkContext.UNREACHABLE_URL).close()
        }
        listOf(
            measureRun { terminal.open(proxy.url).use { it.drainAll() } },
            measureRun { forms.forEach(::markAndPost) },
            measureRun { forms.forEach(::post) },
        )
    }
    printHeader("${FAST.name}, ${forms.size} documents", "Seconds", "Of the bare loop", *Cost.HEADERS)
    val bareSeconds = rounds.map { it.last().first }.median()
    listOf("Stowline", "The floor: a sync before each request", "Bare loop").forEachIndexed { index, name ->
        val (seconds, costs) = rounds.map { it[index] }.unzip()
        val cost = costs.reduce(Cost::plus).formatCells(rounds.size * forms.size)
        printRow(name, seconds.median().format(2), formatRatio(seconds.median() / bareSeconds), *cost)
    }
}

internal fun BenchmarkContext.createBaselineUploader(proxy: TcpProxy) = terminal().id.let {
    BaselineUploader(proxy.url, it, receiver.enroll(it))
}

/** Returns the size of the documents and keys as one gzip stream, which is the lower bound for a gzip upload. */
private fun getGzippedSize(forms: List<Form>) = ByteArrayOutputStream()
    .also { bytes ->
        GZIPOutputStream(bytes).use { gzip -> forms.forEach { gzip.write((it.id + it.json).toByteArray()) } }
    }
    .size()
