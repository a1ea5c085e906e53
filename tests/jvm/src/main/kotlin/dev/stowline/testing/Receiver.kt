package dev.stowline.testing

import kotlinx.serialization.json.Json
import kotlinx.serialization.json.jsonObject
import kotlinx.serialization.json.jsonPrimitive
import java.io.Closeable
import java.io.File
import java.net.URI

/**
 * The real receiver, as a process on a free port.
 *
 * @param database a file in [directory], unless a URL is given
 * @param launcher the command that starts it, such as `nice`
 */
class Receiver @JvmOverloads constructor(
    private val directory: File,
    private val database: String = directory.resolve("receiver.db").path,
    private val launcher: List<String> = emptyList(),
) : Closeable {
    /** A document that has taken effect. */
    data class AppliedDocument(val docNo: String, val kind: String, val operator: String?, val payload: String)

    private val process = command("serve", "--listen", "127.0.0.1:0")
        .redirectError(directory.apply { mkdirs() }.resolve("receiver.log"))
        .start()

    val url: String = checkNotNull(process.inputReader().readLine()) { directory.resolve("receiver.log").readText() }
        .substringAfter("listening on ")

    val port: Int = URI(url).port

    val pid: Long get() = process.pid()

    /** A new token for [terminalId]. */
    fun enroll(terminalId: String): String = run("enroll", terminalId).trim()

    /** A new token for reading the feed and streams. */
    fun enrollReader(): String = run("reader", "add", "tests").trim()

    /** Returns the applied documents, in order. */
    fun getFeed(): List<AppliedDocument> = run("feed").lineSequence().filter { it.isNotEmpty() }.map { line ->
        val entry = Json.parseToJsonElement(line).jsonObject
        fun text(name: String) = entry[name]?.jsonPrimitive?.takeIf { it.isString }?.content
        AppliedDocument(text("docNo")!!, text("kind")!!, text("operator"), text("payload")!!)
    }.toList()

    fun getAttachment(docNo: String, name: String): ByteArray = readOutput("get-attachment", docNo, name)

    /** The values of a stream, by time. */
    fun getReadings(terminalId: String, stream: String): List<Double> = run("readings", terminalId, stream)
        .lines()
        .mapNotNull { line -> line.ifEmpty { null }?.let(Json::parseToJsonElement)?.jsonObject?.get("value") }
        .map { it.jsonPrimitive.content.toDouble() }

    fun import(table: String, csv: String) {
        run("import", table, directory.resolve("$table.csv").apply { writeText(csv) }.path)
    }

    fun grantCatalog(terminalId: String, name: String) {
        run("grant-catalog", terminalId, name)
    }

    fun export(table: String): String = run("export", table)

    /** Puts [qty] of each of [skus] in stock. */
    fun setStock(qty: Int, vararg skus: String) =
        import("items", skus.joinToString("\n", prefix = "sku,name,price,qty\n") { "$it,Item $it,12.50,$qty" })

    fun getStock(sku: String): Int =
        export("items").lines().first { it.startsWith("$sku,") }.substringAfterLast(',').toBigDecimal().intValueExact()

    override fun close() {
        process.destroyForcibly().waitFor()
    }

    private fun run(vararg args: String): String = readOutput(*args).decodeToString()

    private fun readOutput(vararg args: String): ByteArray {
        val process = command(*args).redirectError(ProcessBuilder.Redirect.INHERIT).start()
        val output = process.inputStream.readBytes()
        check(process.waitFor() == 0) { "stowline-server ${args.first()} failed" }
        return output
    }

    private fun command(vararg args: String) =
        ProcessBuilder(launcher + getProgramPath("stowline-server") + args + listOf("--database", database))
}

/** The path of one of the programs that cargo has built. */
fun getProgramPath(name: String): String = File(System.getProperty("stowline.programs"), name).path
