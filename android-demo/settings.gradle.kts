pluginManagement {
    repositories {
        google()
        mavenCentral()
        gradlePluginPortal()
    }
}

dependencyResolutionManagement {
    repositories {
        // Written by `cargo xtask package`.
        exclusiveContent {
            forRepository { maven(rootDir.resolve("../dist/maven")) }
            filter { includeGroup("dev.stowline") }
        }
        google()
        mavenCentral()
    }
}

rootProject.name = "stowline-demo"
include(":app")
