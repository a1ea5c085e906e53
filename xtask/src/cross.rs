//! `cargo xtask cross`: checks the device targets on a Debian machine that has no NDK.

use std::env::consts::ARCH;

use anyhow::Result;

use crate::{Project, tools};

const ANDROID: [&str; 2] = ["aarch64-linux-android", "armv7-linux-androideabi"];

/// Has the 32-bit pointers and `long` of the oldest handhelds, and runs under qemu.
const ARM: &str = "armv7-unknown-linux-gnueabihf";

pub(crate) fn run(project: &Project) -> Result<()> {
    let sh = &project.sh;
    tools::program(sh, "clang-19", &["clang-19"])?;
    tools::program(sh, &format!("{ARCH}-linux-musl-gcc"), &["musl-dev"])?;
    tools::program(sh, "arm-linux-gnueabihf-gcc", &["gcc-arm-linux-gnueabihf", "libc6-dev-armhf-cross"])?;
    tools::program(sh, "qemu-arm-static", &["qemu-user-static"])?;
    ANDROID.into_iter().chain([ARM]).try_for_each(|triple| tools::install_rust_target(sh, triple))?;

    // Nothing is linked, so the dependencies' C code only has to compile: any libc headers of the same word size work.
    project
        .cargo()
        .args(["clippy", "--locked", "--package", "stowline-ffi"])
        .args(ANDROID.iter().flat_map(|target| ["--target", target]))
        .args(["--", "-D", "warnings"])
        .env("TARGET_CC", "clang-19")
        .env("TARGET_AR", "ar")
        .env("CFLAGS_aarch64_linux_android", format!("-w -isystem /usr/include/{ARCH}-linux-musl"))
        .env("CFLAGS_armv7_linux_androideabi", "-w -D__ARM_PCS_VFP -isystem /usr/arm-linux-gnueabihf/include")
        .run()?;

    let setting = |name: &str| format!("CARGO_TARGET_{}_{name}", ARM.to_uppercase().replace('-', "_"));
    Ok(project
        .cargo()
        .args(["test", "--locked", "--package", "stowline", "--target", ARM])
        .env(setting("LINKER"), "arm-linux-gnueabihf-gcc")
        .env(setting("RUNNER"), "qemu-arm-static -L /usr/arm-linux-gnueabihf")
        .run()?)
}
