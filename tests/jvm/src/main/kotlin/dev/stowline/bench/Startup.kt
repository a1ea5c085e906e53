package dev.stowline.bench

import com.sun.jna.Function
import com.sun.jna.Platform
import dev.stowline.Stowline
import kotlinx.coroutines.runBlocking
import java.io.File
import java.util.UUID
import kotlin.time.DurationUnit
import kotlin.time.measureTimedValue

private const val BACKLOG_COUNT = 50_000
private const val START_COUNT = 11

/** Measures a new JVM, from its start to its first receipt, while offline with a backlog. */
internal fun BenchmarkContext.benchmarkStartup() {
    val forms = FormGenerator(seed = 11).take(BACKLOG_COUNT + 1)
    val backlog = forms.drop(1)
    val terminal = Disk.runUnthrottled { terminal().withBacklog(backlog) }
    val peerDirectory = createDirectory()
    WorkManagerStyleQueue(peerDirectory, uploader = null).use { runBlocking { it.add(backlog) } }
    val contenders = mapOf(
        "Stowline" to listOf("stowline", terminal.store.path, terminal.buildConfig()),
        "WorkManager-style" to listOf("peer", peerDirectory.path),
        "The floor: JNA, and one call of the C library" to listOf("jna"),
        "The JVM alone" to listOf("nothing"),
    )
    val rounds = List(START_COUNT) { contenders.values.map { measureStart(forms[0].json, it) } }
    val medians = List(contenders.size) { index -> rounds.map { it[index].first }.median() }
    printHeader("Process start to first receipt, 50,000 waiting", "p50, ms", "× the peer", "Syncs", "Bytes written")
    contenders.keys.forEachIndexed { index, name ->
        val cost = rounds.map { it[index].second }.reduce(Cost::plus).formatCells(START_COUNT)
        printRow(name, medians[index].format(), formatRatio(medians[1] / medians[index]), cost[0], cost[1])
    }
}

/** Returns the milliseconds until [StartupProcess] reports its receipt, and what it has cost by its exit. */
private fun measureStart(payload: String, arguments: List<String>): Pair<Double, Cost> {
    val java = ProcessHandle.current().info().command().get()
    val command = listOf(java, "--enable-native-access=ALL-UNNAMED", StartupProcess::class.java.name)
    val builder = Disk.configureChild(ProcessBuilder(command + "${UUID.randomUUID()}" + payload + arguments))
    val (process, elapsed) = measureTimedValue {
        builder.redirectError(ProcessBuilder.Redirect.INHERIT).start().apply {
            check(inputReader().readLine() == StartupProcess.RECEIPT) { "${arguments[0]} printed no receipt" }
        }
    }
    val (syncCount, writtenBytes) = process.inputReader().readLine().split(' ').map(String::toLong)
    check(process.waitFor() == 0) { "${arguments[0]} exited with ${process.exitValue()}" }
    return elapsed.toDouble(DurationUnit.MILLISECONDS) to Cost(syncCount, writtenBytes)
}

/** An app that opens its queue and submits one document: `KEY PAYLOAD CONTENDER [DIRECTORY [CONFIG]]`. */
internal object StartupProcess {
    const val RECEIPT = "stored"

    @JvmStatic
    fun main(args: Array<String>) {
        val outbox = when (args[2]) {
            "stowline" -> StowlineOutbox(Stowline.open(File(args[3]), args[4]), isKeyed = true)
            "peer" -> WorkManagerStyleQueue(File(args[3]), uploader = null)
            else -> null
        }
        if (args[2] == "jna") Function.getFunction(Platform.C_LIBRARY_NAME, "getpid").invokeInt(emptyArray())
        runBlocking { outbox?.add(listOf(Form(args[0], args[1]))) }
        println(RECEIPT)
        outbox?.close()
        println("${Disk.syncCount} ${Disk.writtenBytes}")
    }
}
