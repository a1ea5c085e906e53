package dev.stowline.bench

import kotlinx.serialization.json.JsonPrimitive
import okhttp3.MediaType.Companion.toMediaType
import okhttp3.OkHttpClient
import okhttp3.Request
import okhttp3.RequestBody.Companion.toRequestBody
import java.io.IOException
import java.time.Duration
import java.util.UUID
import java.util.concurrent.Semaphore
import java.util.concurrent.TimeUnit
import kotlin.math.min
import kotlin.math.pow
import kotlin.random.Random

/** Returns a client with no read or write timeout and with `TCP_NODELAY`. */
internal fun createBaselineClient(): OkHttpClient = OkHttpClient.Builder()
    .readTimeout(Duration.ZERO)
    .writeTimeout(Duration.ZERO)
    .addNetworkInterceptor { chain ->
        chain.apply { connection()?.socket()?.tcpNoDelay = true }.proceed(chain.request())
    }
    .build()

/** The baseline: sequential uncompressed batches of 20, with exponential backoff and no timeout. */
internal class BaselineUploader(private val url: String, private val terminalId: String, private val token: String) {
    private val client = createBaselineClient()
    private val install = UUID.randomUUID()
    private val random = Random(1)

    /** Released on a network event, which ends the backoff. */
    val signal = Semaphore(0)

    @Volatile var uploaded = 0

    /** Uploads [forms] until all are confirmed or [isStopped]. */
    fun upload(forms: List<Form>, isStopped: () -> Boolean = { false }) {
        var failures = 0
        while (uploaded < forms.size && !isStopped()) {
            val batch = forms.subList(uploaded, min(uploaded + BATCH, forms.size))
            try {
                post(batch, firstSeq = uploaded + 1L)
                uploaded += batch.size
                failures = 0
            } catch (_: IOException) {
                val waitMs = min(2000 * 2.0.pow(failures++), 300_000.0) * random.nextDouble(0.7, 1.3)
                signal.drainPermits()
                signal.tryAcquire(waitMs.toLong(), TimeUnit.MILLISECONDS)
            }
        }
    }

    fun post(batch: List<Form>, firstSeq: Long) {
        val records = batch.withIndex().joinToString(",") { (at, form) ->
            val seq = firstSeq + at
            val docNo = "${terminalId}270104" + "$seq".padStart(6, '0')
            """{"docNo":"$docNo","installId":"$install","seq":$seq,"createdAt":1799049600000,""" +
                """"kind":"note","key":"${form.id}","payload":${JsonPrimitive(form.json)}}"""
        }
        val body = """{"sender":{"terminalId":"$terminalId","installId":"$install"},"records":[$records]}"""
        val request = Request.Builder().url("$url/v1/documents").header("Authorization", "Bearer $token")
        client.newCall(request.post(body.toRequestBody(JSON)).build()).execute().use {
            check(it.body.string().split("applied").size == batch.size + 1) { "HTTP ${it.code}" }
        }
    }

    companion object {
        const val BATCH = 20
        val JSON = "application/json".toMediaType()
    }
}
