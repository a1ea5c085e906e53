package dev.stowline.bench

import dev.stowline.EncryptionKey
import dev.stowline.KeyProvider
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking

private const val SUBMITTERS = 8
private const val CLASS_SIZE = 40

/** On slow flash a submit takes ten times as long and varies less, so the samples are smaller. */
private val roundCount get() = if (Disk.isSlow) 10 else 20
private fun scaleCount(count: Int) = if (Disk.isSlow) count / 10 else count

/** Each size's name, its bytes, and the documents in a round. */
private val SIZES = listOf(Triple("1.2 KB", 1200, 400), Triple("200 B", 200, 200), Triple("50 KB", 50_000, 25))

/** Measures durable submits while offline. The outboxes alternate in short rounds, so disk noise affects all. */
internal fun BenchmarkContext.benchmarkSubmit() = runBlocking(Dispatchers.IO) {
    val forms = FormGenerator(seed = 1)
    println("Pairs are without a key, and with one. The encrypted store's documents have keys.\n")
    val outboxes = arrayOf("Stowline", "Floor", "Tape", "Room-style", "Bare SQLite", "Encrypted")
    printHeader("Measure", *outboxes, "Of the floor", "× Tape", "× Room-style", "Encrypted cost")
    // Warm-up: the JIT fully compiles a method only after about 10,000 calls.
    Disk.runUnthrottled { measureLatencies(rounds = 10) { forms.take(1200).chunked(1) } }

    fun report(measure: String, results: List<Double>, isRate: Boolean = false, decimals: Int = 0) {
        val costs = results.map { if (isRate) 1 / it else it }
        val (floor, tape) = costs.drop(2)
        fun pair(cell: (Int) -> String) = "${cell(0)}, ${cell(1)}"
        printRow(
            measure,
            pair { results[it].format(decimals) },
            results[2].format(decimals),
            results[3].format(decimals),
            pair { results[it + 4].format(decimals) },
            results[6].format(decimals),
            results[7].format(decimals),
            pair { formatRatio(costs[it] / floor) },
            pair { formatRatio(tape / costs[it]) },
            pair { formatRatio(costs[it + 4] / costs[it]) },
            formatRatio(costs[7] / costs[1]),
        )
    }
    for ((name, bytes, count) in SIZES) {
        val results = measureLatencies { forms.take(scaleCount(count), bytes).chunked(1) }
        report("$name, p50 µs", results.map { it.samples.median() })
        if (bytes == FormGenerator.DEFAULT_BYTES) report("$name, p99 µs", results.map { it.samples.percentile(99) })
        report("$name, syncs", results.map { it.cost.syncCount.toDouble() / it.samples.size }, decimals = 2)
        report("$name, bytes written", results.map { it.cost.writtenBytes.toDouble() / it.samples.size })
    }
    report(
        "A class of 40, p50 µs",
        measureLatencies {
            forms.take(CLASS_SIZE * scaleCount(10)).chunked(CLASS_SIZE)
        }.map { it.samples.median() },
    )

    val shareSize = scaleCount(100)
    val createShares = { forms.take(SUBMITTERS * shareSize).chunked(shareSize) }
    val rates = measureInterleaved(roundCount, createShares) { outbox, shares ->
        val elapsedSeconds = measureSeconds {
            coroutineScope { shares.forEach { share -> launch { share.forEach { outbox.add(listOf(it)) } } } }
        }
        listOf(SUBMITTERS * shareSize / elapsedSeconds)
    }
    report("Eight submitters, documents/s", rates.map { it.samples.median() }, isRate = true)
    val documentCount = roundCount * SUBMITTERS * shareSize
    report("Eight submitters, syncs", rates.map { it.cost.syncCount.toDouble() / documentCount }, decimals = 2)
}

private class OutboxResult {
    val samples = mutableListOf<Double>()
    var cost = Cost()
}

private suspend fun BenchmarkContext.measureLatencies(rounds: Int = roundCount, calls: () -> List<List<Form>>) =
    measureInterleaved(rounds, calls) { outbox, round -> round.map { measureSeconds { outbox.add(it) } * 1e6 } }

private suspend fun BenchmarkContext.measureInterleaved(
    rounds: Int,
    input: () -> List<List<Form>>,
    measure: suspend (Outbox, List<List<Form>>) -> List<Double>,
): List<OutboxResult> {
    val outboxes = listOf(
        StowlineOutbox(terminal().open(), isKeyed = false),
        StowlineOutbox(terminal().open(), isKeyed = true),
        RawFileOutbox(createDirectory()),
        TapeOutbox(createDirectory()),
        RoomStyleOutbox(createDirectory(), isKeyed = false),
        RoomStyleOutbox(createDirectory(), isKeyed = true),
        SqliteOutbox(createDirectory()),
        StowlineOutbox(terminal().open(keyProvider = KeyProvider.of(EncryptionKey.generate())), isKeyed = true),
    )
    val results = outboxes.associateWith { OutboxResult() }
    repeat(rounds) {
        val round = input()
        for ((outbox, result) in results.entries.shuffled()) {
            result.cost += measureCost { result.samples += measure(outbox, round) }
        }
    }
    outboxes.forEach { it.close() }
    return results.values.toList()
}

/** Measures a submit every 5 ms, when idle and while a backlog of 5,000 drains at 20 Mbit/s. */
internal fun BenchmarkContext.benchmarkTaps() = runBlocking(Dispatchers.IO) {
    val forms = FormGenerator(seed = 9)
    terminal().open().use { warmUp -> forms.take(15_000).forEach { warmUp.submit(it.keyed()) } }
    val (idle, draining) = List(2) { mutableListOf<Double>() }
    repeat(16) {
        for (results in listOf(idle, draining)) {
            val backlog = terminal().withBacklog(forms.take(5000))
            val taps = forms.take(150)
            backlog.open(
                if (results ===
                    draining
                ) {
                    closeAfter(FAST.createProxy(receiver)).url
                } else {
                    null
                },
            ).use { stowline ->
                for (form in taps) {
                    if (stowline.summary.value.waiting < 100) break
                    results += measureSeconds { stowline.submit(form.keyed()) } * 1e6
                    Thread.sleep(5)
                }
            }
        }
    }
    printHeader("Submit, µs", "Idle", "While 5,000 drain", "Ratio")
    for (percent in listOf(50, 99)) {
        val (idleMicros, drainingMicros) = listOf(idle, draining).map { it.percentile(percent) }
        printRow("p$percent", idleMicros.format(), drainingMicros.format(), formatRatio(drainingMicros / idleMicros))
    }
}
