package dev.stowline.bench

import dev.stowline.Stowline
import dev.stowline.testing.TcpProxy
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.runBlocking

private const val WARM_UP_COUNT = 600
private const val MEASURED_COUNT = 300

/** Long enough for a contender's background work to end, so that it is counted and delays no other. */
private const val PAUSE_MS = 25L

private class OnlineContender(val name: String, val proxy: TcpProxy, val submitAndConfirm: suspend (Form) -> Unit) {
    val millis = mutableListOf<Double>()
    var cost = Cost()
}

/** Measures one document at a time on a LAN, from the call of submit until an observer sees it confirmed. */
internal fun BenchmarkContext.benchmarkOnline() = runBlocking(Dispatchers.IO) {
    val forms = FormGenerator(seed = 10)
    val (stowlineProxy, floorProxy, peerProxy) = List(3) { closeAfter(LAN.createProxy(receiver)) }
    val stowline = terminal().open(stowlineProxy.url)
    val peer = closeAfter(WorkManagerStyleQueue(createDirectory(), createBaselineUploader(peerProxy)))
    val (floorFile, floorUploader) = closeAfter(RawFileOutbox(createDirectory())) to createBaselineUploader(floorProxy)
    var floorSeq = 0L
    val contenders = listOf(
        OnlineContender("Stowline", stowlineProxy) { stowline.submitAndConfirm(it) },
        OnlineContender("The floor: one sync, then one request", floorProxy) {
            floorFile.add(listOf(it))
            floorUploader.post(listOf(it), firstSeq = ++floorSeq)
        },
        OnlineContender("WorkManager-style", peerProxy) {
            peer.add(listOf(it))
            peer.awaitUploads()
        },
    )
    Disk.runUnthrottled {
        forms.take(WARM_UP_COUNT).forEach { form -> contenders.forEach { it.submitAndConfirm(form) } }
    }
    delay(PAUSE_MS)
    for (form in forms.take(MEASURED_COUNT)) {
        for (contender in contenders.shuffled()) {
            contender.cost += measureCost(contender.proxy) {
                contender.millis += measureSeconds { contender.submitAndConfirm(form) } * 1000
                delay(PAUSE_MS)
            }
        }
    }
    printHeader("Submit to confirmed, ${LAN.name}", "p50, ms", "p99, ms", "× the peer", *Cost.HEADERS)
    for (contender in contenders) {
        val (median, p99) = listOf(50, 99).map(contender.millis::percentile)
        val ratio = formatRatio(contenders.last().millis.median() / median)
        printRow(contender.name, median.format(1), p99.format(1), ratio, *contender.cost.formatCells(MEASURED_COUNT))
    }
}

internal suspend fun Stowline.submitAndConfirm(form: Form) {
    observe(submit(form.keyed()).docNo).first { !it.state.isWaiting }
}
