plugins {
    id("com.android.application") version "9.1.0" apply false
    // Upgrades the Android plugin's built-in Kotlin compiler, to the latest version that its lint and R8 can read.
    id("org.jetbrains.kotlin.android") version "2.4.21" apply false
}
