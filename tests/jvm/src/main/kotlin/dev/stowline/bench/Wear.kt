package dev.stowline.bench

import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.runBlocking

private const val DOCUMENTS = 2000

/** Counts what a document costs from its submit to its pruning, checkpoints included. */
internal fun BenchmarkContext.benchmarkWear() = runBlocking(Dispatchers.IO) {
    val forms = FormGenerator(seed = 2).take(DOCUMENTS)
    printHeader("For each document", "Contender", *Cost.HEADERS, "Stowline's share of the bytes written")
    for ((name, isOnline) in listOf("Uploaded after an outage" to false, "Each uploaded at once" to true)) {
        val costs = mapOf(
            "Stowline" to measureStowlineWear(forms, isOnline),
            "WorkManager-style" to measurePeerWear(forms, isOnline),
            "Room-style" to measureOutboxWear(forms, isOnline),
        )
        for ((contender, cost) in costs) {
            val share = costs.getValue("Stowline").writtenBytes.toDouble() / cost.writtenBytes
            printRow(name, contender, *cost.formatCells(DOCUMENTS), share.format(3))
        }
    }
}

private suspend fun BenchmarkContext.measureStowlineWear(forms: List<Form>, isOnline: Boolean): Cost {
    val terminal = terminal(more = """, "offline": {"maxRecords": 500}""")
    val proxy = closeAfter(UNSHAPED.createProxy(receiver))
    terminal.open(proxy.url).close()
    return measureCost(proxy) {
        terminal.open(proxy.url.takeIf { isOnline }).use { stowline ->
            forms.forEach { if (isOnline) stowline.submitAndConfirm(it) else stowline.submit(it.keyed()) }
        }
        terminal.open(proxy.url).use { it.drainAll() }
    }
}

private suspend fun BenchmarkContext.measurePeerWear(forms: List<Form>, isOnline: Boolean): Cost {
    val (directory, proxy) = createDirectory() to closeAfter(UNSHAPED.createProxy(receiver))
    val uploader = createBaselineUploader(proxy)
    return measureCost(proxy) {
        if (!isOnline) {
            WorkManagerStyleQueue(directory, uploader = null).use { peer ->
                forms.forEach { peer.add(listOf(it)) }
            }
        }
        WorkManagerStyleQueue(directory, uploader).use { peer ->
            for (form in forms.filter { isOnline }) {
                peer.add(listOf(form))
                peer.awaitUploads()
            }
            peer.awaitUploads()
            peer.pruneAll()
        }
    }
}

/** The outbox alone, with an in-flight mark and no requests. */
private suspend fun BenchmarkContext.measureOutboxWear(forms: List<Form>, isOnline: Boolean) = measureCost {
    RoomStyleOutbox(createDirectory(), isKeyed = true).use { outbox ->
        for (group in forms.chunked(if (isOnline) 1 else forms.size)) {
            group.forEach { outbox.add(listOf(it)) }
            outbox.markUploaded()
        }
        outbox.pruneAll()
    }
}
