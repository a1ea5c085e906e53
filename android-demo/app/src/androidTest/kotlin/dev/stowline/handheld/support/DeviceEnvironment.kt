package dev.stowline.handheld.support

import android.app.job.JobInfo
import android.net.ConnectivityManager
import android.os.ParcelFileDescriptor
import androidx.test.platform.app.InstrumentationRegistry
import org.junit.Assert.assertEquals

/** Switches the device's radios. The instrumentation arguments `server` and `token` identify the receiver. */
class DeviceEnvironment : TestEnvironment {
    override val server = getArgument("server")
    override val token = getArgument("token")

    override fun goOffline() = switchRadios(on = false)

    override fun goOnline() = switchRadios(on = true)

    override fun run(job: JobInfo) = runShellCommand("cmd jobscheduler run -f ${context.packageName} ${job.id}")

    override fun close() = goOnline()

    private fun switchRadios(on: Boolean) {
        listOf("wifi", "data").forEach { runShellCommand("svc $it ${if (on) "enable" else "disable"}") }
        val connectivity = context.getSystemService(ConnectivityManager::class.java)!!
        waitUntil { assertEquals(on, connectivity.activeNetwork != null) }
    }

    /** Reads the output to its end, which waits for the command to exit. */
    private fun runShellCommand(command: String) {
        val output = instrumentation.uiAutomation.executeShellCommand(command)
        ParcelFileDescriptor.AutoCloseInputStream(output).use { it.readBytes() }
    }

    private fun getArgument(name: String) = checkNotNull(InstrumentationRegistry.getArguments().getString(name)) {
        "pass -Pandroid.testInstrumentationRunnerArguments.$name=…, as android-demo/test-on-device.sh does"
    }
}
