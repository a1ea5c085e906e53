package dev.stowline.bench

import dev.stowline.testing.getProgramPath
import java.io.File

private const val DOCUMENT_COUNT = 5000
private const val ROUNDS = 5

/**
 * Drains the same backlog through OkHttp, from Kotlin, and through reqwest, with `stowline sync`.
 *
 * Each time includes opening and closing the store, and reqwest's includes starting its process.
 */
internal fun BenchmarkContext.benchmarkHttpClients() {
    val forms = FormGenerator(seed = 10).take(DOCUMENT_COUNT)
    printHeader("Link, $DOCUMENT_COUNT documents", "OkHttp, s", "reqwest, s", "Ratio")
    for (link in listOf(UNSHAPED, FAST)) {
        val url = closeAfter(link.createProxy(receiver)).url
        // The first round warms up the JVM.
        val (okHttpSeconds, reqwestSeconds) = List(ROUNDS + 1) {
            val (okHttpTerminal, reqwestTerminal) = List(2) { terminal().withBacklog(forms).apply { token } }
            val command = createSyncCommand(reqwestTerminal, url)
            measureSeconds { okHttpTerminal.open(url).use { it.drainAll() } } to
                measureSeconds { check(command.start().waitFor() == 0) }
        }.drop(1).unzip()
        val (okHttp, reqwest) = okHttpSeconds.median() to reqwestSeconds.median()
        printRow(link.name, okHttp.format(2), reqwest.format(2), formatRatio(okHttp / reqwest))
    }
}

/** Returns `stowline sync` for [terminal], or for [store] with its config and token. */
internal fun BenchmarkContext.createSyncCommand(
    terminal: BenchmarkContext.Terminal,
    url: String,
    store: File = terminal.store,
) = createCliCommand(terminal, url, listOf("sync", "--timeout", "600"), store)

/** Returns `stowline` with [args], and with the config and token of [terminal]. */
internal fun BenchmarkContext.createCliCommand(
    terminal: BenchmarkContext.Terminal,
    url: String,
    args: List<String>,
    store: File = terminal.store,
): ProcessBuilder {
    val config = createDirectory().resolve("config.json")
    config.writeText("""{"terminalId": "${terminal.id}", "backend": {"url": "$url"}${terminal.more}}""")
    return ProcessBuilder(listOf(getProgramPath("stowline"), "--store", "$store", "--config", "$config") + args)
        .apply { environment()["STOWLINE_TOKEN"] = terminal.token }
}
