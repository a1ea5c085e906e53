package dev.stowline.android

import android.app.Application
import android.content.Context
import android.widget.TextView
import dev.stowline.Credentials
import dev.stowline.Drained
import dev.stowline.Options
import dev.stowline.Stowline
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.launch
import kotlin.time.Duration.Companion.minutes

/** The manual's Android samples, which only have to compile. A test keeps the two the same. */
private object Samples {
    class Tokens {
        fun of(operator: String?) = operator
    }

    class Form(val id: String)

    /** A stand-in for WorkManager's class. */
    class Result {
        companion object {
            fun success() = Result()

            fun retry() = Result()
        }
    }

    interface Worker {
        suspend fun doWork(): Result
    }

    val tokens = Tokens()
    val config = "{}"

    suspend fun quickStart(context: Context, json: String, form: Form, skus: List<String>, views: List<TextView>) =
        coroutineScope {
            val (badge, banner) = views
            val config = """{"terminalId": "WH0007", "backend": {"url": "https://wms.example.com"}}"""
            val stowline = Stowline.open(context, config) { operator -> tokens.of(operator) }

            val receipt = stowline.submit("stock.issue", json, key = form.id, orderKeys = skus)
            launch { stowline.observe(receipt.docNo).collect { badge.text = it.label } }
            launch { stowline.summary.collect { banner.text = it.message } }
        }

    suspend fun firstUpload(stowline: Stowline, badge: TextView) {
        val receipt = stowline.submit("note", """{"text": "first upload"}""")
        stowline.observe(receipt.docNo).collect { badge.text = it.label }
    }

    fun encryption(context: Context, credentials: Credentials) {
        val options = Options(credentials, keyProvider = KeystoreKeyProvider())
        val stowline = Stowline.open(context, config, options)
    }

    class App : Application() {
        lateinit var stowline: Stowline

        override fun onCreate() {
            super.onCreate()
            stowline = Stowline.open(this, config) { operator -> tokens.of(operator) }
        }
    }

    class Upload(val stowline: Stowline) : Worker {
        override suspend fun doWork() =
            if (stowline.drain(2.minutes) == Drained.DONE) Result.success() else Result.retry()
    }
}
