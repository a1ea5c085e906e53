package dev.stowline.bench

import dev.stowline.Query
import dev.stowline.Signoff
import dev.stowline.State
import dev.stowline.Stowline
import dev.stowline.Submission
import java.io.File

private val DEPTHS = listOf(5000, 50_000)

/** Measures the calls whose cost must not depend on the queue depth, and the memory and wake-ups of a process. */
internal fun BenchmarkContext.benchmarkDepth() {
    val forms = FormGenerator(seed = 6)
    val terminals = DEPTHS.map { terminal().withBacklog(forms.take(it)) }
    printHeader("Call, p50 µs", "5,000 waiting", "50,000 waiting", "Ratio")
    fun <T> compare(name: String, subjects: List<T>, count: Int, call: (T) -> Unit) {
        val (small, large) = List(count) { subjects.map { measureSeconds { call(it) } * 1e6 } }.let { rounds ->
            subjects.indices.map { at -> rounds.drop(count / 2).map { it[at] }.median() }
        }
        printRow(name, small.format(), large.format(), formatRatio(large / small))
    }
    compare("Open and close", terminals, 100) { it.open().close() }
    val stores = terminals.map { it.open() }
    val taps = forms.take(4000).iterator()
    compare("Status", stores, 2000) { it.blocking.diagnostics() }
    compare("A page of 20 by kind", stores, 2000) {
        it.blocking.documents(Query(kind = "note", limit = 20, newestFirst = true))
    }
    compare("By key prefix", stores, 2000) { it.blocking.documents(Query(keyPrefix = "L42/")) }
    compare("By state, none matching", stores, 2000) { it.blocking.documents(Query(state = State.NEEDS_REVIEW)) }
    compare("By operator, none matching", stores, 200) { it.blocking.documents(Query(operator = "op-17")) }
    compare("Submit", stores, 2000) { it.blocking.submit(taps.next().keyed()) }
    stores.forEach { it.close() }

    println()
    printHeader("Cost to the host", "Measured")
    printRow(
        "Memory that draining 50,000 adds to a process",
        "${(measureDrainMemory(terminals[1]) / 1024).format(1)} MB",
    )
    printRow("Wake-ups in 10 s with nothing waiting", "${countIdleWakeUps(terminals[0].open(receiver.url))}")
    val library = checkNotNull(Stowline::class.java.classLoader.getResource("linux-x86-64/libstowline_ffi.so"))
    printRow("The native library, stripped", "${(library.readBytes().size / 1e6).format(2)} MB")
}

/** Returns the peak RSS of `stowline sync` in kilobytes, minus that with an empty store. A JVM's heap would hide it. */
private fun BenchmarkContext.measureDrainMemory(terminal: BenchmarkContext.Terminal): Double {
    val (draining, empty) = listOf(terminal.store, createDirectory()).map { store ->
        measurePeakMemory(createSyncCommand(terminal, receiver.url, store))
    }
    return (draining - empty).toDouble()
}

private fun countIdleWakeUps(stowline: Stowline): Long {
    fun switches() = File("/proc/self/task").listFiles().orEmpty()
        .filter { runCatching { it.resolve("comm").readText() }.getOrDefault("").contains(Regex("^(stowline|notify)")) }
        .also { check(it.isNotEmpty()) { "found no thread of the core" } }
        .sumOf { readProcValue("$it/status", "voluntary_ctxt_switches") }
    stowline.drainAll()
    // Its connection is closed after four idle seconds.
    Thread.sleep(6000)
    return switches().let { before -> Thread.sleep(10_000).run { switches() - before } }
}

/** Measures the remaining calls with 5,000 and 50,000 documents. None should grow by much more than 10 times. */
internal fun BenchmarkContext.benchmarkCalls() {
    val signoff = Signoff("lead", "benchmark")
    val (small, large) = (listOf(2000) + DEPTHS).map { depth ->
        val timings = LinkedHashMap<String, Double>()
        fun time(name: String, call: () -> Unit) = timings.put(name, measureSeconds(call) * 1000)
        val forms = FormGenerator(seed = 7).take(depth)
        val terminal = terminal(more = """, "offline": {"maxRecords": 100000}""")
        val file = createDirectory().resolve("rescue")
        terminal.open().use { stowline ->
            val calls = stowline.blocking
            val rejected = forms.take(depth / 10).map { Submission("stock.issue", it.json, operator = "op-17") }
            time("`submitAll`") {
                (rejected + forms.drop(depth / 10).map(Form::keyed)).chunked(5000).forEach(calls::submitAll)
            }
            time("Handover, all missing") { check(calls.handover().missingCount == depth) }
            time("`sendFor` a tenth") { calls.sendFor("op-17", signoff) }
        }
        // Another terminal, because exported documents are in doubt, and go to review when the backend's URL changes.
        terminal().withBacklog(forms).open().use { time("Export") { it.blocking.exportTo(file) } }
        terminal().open().use { time("Import") { it.blocking.importFrom(file) } }
        terminal.open(receiver.url).use { stowline ->
            val calls = stowline.blocking
            time("Drain on loopback") { stowline.drainAll() }
            time("Handover, a tenth in review") { calls.handover() }
            val reviewDocuments = calls.documents(Query(state = State.NEEDS_REVIEW, limit = 40))
            time("Void 20") { reviewDocuments.take(20).forEach { calls.voidDocument(it.docNo, signoff) } }
            time("Replace 20") { reviewDocuments.drop(20).forEach { calls.replace(it.docNo, "{}", signoff) } }
            time("`retryAll` a tenth") { calls.retryAll(signoff) }
            time("Read every act") { calls.acts() }
        }
        timings
    }.drop(1)
    printHeader("Call, ms", "5,000 documents", "50,000 documents", "Ratio")
    small.forEach { (name, ms) ->
        printRow(name, ms.format(1), large.getValue(name).format(1), formatRatio(large.getValue(name) / ms))
    }
}
