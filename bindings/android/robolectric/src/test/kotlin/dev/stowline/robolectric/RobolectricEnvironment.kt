package dev.stowline.robolectric

import android.app.job.JobInfo
import dev.stowline.handheld.support.TestEnvironment
import dev.stowline.testing.Receiver
import dev.stowline.testing.TcpProxy
import java.io.File
import kotlin.io.path.createTempDirectory

/** Starts a receiver with the sample data, on a Wi-Fi that has no internet access. */
class RobolectricEnvironment : TestEnvironment {
    private val directory = createTempDirectory("stowline").toFile()
    val receiver = Receiver(directory)
    val proxy = TcpProxy(receiver.port)
    val networks = FakeNetworks().apply { connect(wifi) }

    private var running: JobRun? = null

    override val server = proxy.url
    override val token = receiver.enroll(TestEnvironment.TERMINAL_ID)

    init {
        File(System.getProperty("stowline.samples")).listFiles()!!.forEach {
            receiver.import(it.nameWithoutExtension, it.readText())
        }
        listOf("items", "rosters").forEach { receiver.grantCatalog(TestEnvironment.TERMINAL_ID, it) }
    }

    override fun goOffline() {
        proxy.goOffline()
        networks.connect()
    }

    override fun goOnline() {
        proxy.goOnline()
        networks.connect(networks.wifi)
    }

    override fun run(job: JobInfo) {
        check(networks.satisfies(job)) { "Android would not run the job on this network" }
        if (running?.isFinished != false) running = JobRun(job)
    }

    override fun close() {
        running?.stop()
        proxy.close()
        receiver.close()
        directory.deleteRecursively()
    }
}
