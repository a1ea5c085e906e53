//! The native library for devices, built with cargo-ndk.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::cmd;

use super::aar::Abi;
use crate::{Project, clean_of_cargo, tools};

const MIN_SDK: &str = "23";

pub(super) struct Ndk<'a> {
    project: &'a Project,
}

impl<'a> Ndk<'a> {
    /// The error names the tools to install.
    pub(super) fn find(project: &'a Project) -> Result<Self> {
        let sh = &project.sh;
        // The locations that cargo-ndk searches.
        let is_in_environment = ["ANDROID_NDK_HOME", "ANDROID_NDK_ROOT"]
            .iter()
            .filter_map(|name| sh.var_os(name))
            .any(|ndk| sh.path_exists(ndk));
        let is_in_sdk = sh.var_os("ANDROID_HOME").is_some_and(|sdk| Path::new(&sdk).join("ndk").exists());
        let missing: Vec<_> = [
            (
                is_in_environment || is_in_sdk,
                "the Android NDK (sdkmanager \"ndk;28.2.13676358\"), with ANDROID_NDK_HOME set to it",
            ),
            (which::which("cargo-ndk").is_ok(), "cargo-ndk (cargo install cargo-ndk --locked)"),
        ]
        .into_iter()
        .filter_map(|(is_installed, tool)| (!is_installed).then_some(tool))
        .collect();
        ensure!(missing.is_empty(), "To build it, install:\n  {}", missing.join("\n  "));
        Ok(Self { project })
    }

    /// Returns a directory with a subdirectory for each of `abis`.
    pub(super) fn build_libraries(&self, abis: &[&Abi]) -> Result<PathBuf> {
        let Project { sh, target, .. } = self.project;
        let output_directory = target.join("jniLibs");
        sh.remove_path(&output_directory)?;
        abis.iter().try_for_each(|abi| tools::install_rust_target(sh, abi.triple))?;
        let abis = abis.iter().flat_map(|abi| ["--target", abi.name]);
        let build = ["build", "--locked", "--package", "stowline-ffi", "--profile", "library"];
        clean_of_cargo(cmd!(sh, "cargo ndk {abis...} --platform {MIN_SDK} --output-dir {output_directory} {build...}"))
            .run()?;
        Ok(output_directory)
    }
}
