//! The native libraries in `stowline-jvm`: one directory for each platform, named as JNA expects.

use std::{
    env::consts::{ARCH, OS},
    fs,
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use goblin::{Object, elf, mach, pe};

use crate::{Profile, Project};

/// The resource directory of `stowline-jvm`.
pub(crate) const RESOURCES: &str = "bindings/jvm/target/native";

/// Copies this machine's library into its subdirectory of `libraries`.
pub(crate) fn copy_host_library(project: &Project, profile: Profile, libraries: &Path) -> Result<()> {
    let directory = project.sh.create_dir(libraries.join(format_platform(OS, ARCH)))?;
    Ok(project.sh.copy_file(project.library(profile), directory)?)
}

/// Copies each subdirectory of `from` into `to`. Fails if its library is not for the platform that it names.
pub(super) fn copy_libraries(from: &Path, to: &Path) -> Result<()> {
    for entry in fs::read_dir(from).with_context(|| format!("cannot read {}", from.display()))? {
        let entry = entry?;
        let platform = entry.file_name().to_string_lossy().into_owned();
        let file_name = get_file_name(&platform);
        let path = entry.path().join(file_name);
        let library = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let actual_platform = detect_platform(&library).with_context(|| path.display().to_string())?;
        ensure!(actual_platform == platform, "{} is for {actual_platform}", path.display());
        fs::create_dir_all(to.join(&platform))?;
        fs::write(to.join(&platform).join(file_name), library)?;
    }
    Ok(())
}

/// `os` and `architecture` have Rust's names.
fn format_platform(os: &str, architecture: &str) -> String {
    let os = match os {
        "macos" => "darwin",
        "windows" => "win32",
        os => os,
    };
    format!("{os}-{}", architecture.replace('_', "-"))
}

fn get_file_name(platform: &str) -> &'static str {
    match platform.split_once('-') {
        Some(("darwin", _)) => "libstowline_ffi.dylib",
        Some(("win32", _)) => "stowline_ffi.dll",
        _ => "libstowline_ffi.so",
    }
}

fn detect_platform(library: &[u8]) -> Result<String> {
    let (os, architecture) = match Object::parse(library)? {
        Object::Elf(it) if it.header.e_machine == elf::header::EM_X86_64 => ("linux", "x86_64"),
        Object::Elf(it) if it.header.e_machine == elf::header::EM_AARCH64 => ("linux", "aarch64"),
        Object::Mach(mach::Mach::Binary(it)) if it.header.cputype == mach::cputype::CPU_TYPE_X86_64 => {
            ("macos", "x86_64")
        }
        Object::Mach(mach::Mach::Binary(it)) if it.header.cputype == mach::cputype::CPU_TYPE_ARM64 => {
            ("macos", "aarch64")
        }
        Object::PE(it) if it.header.coff_header.machine == pe::header::COFF_MACHINE_X86_64 => ("windows", "x86_64"),
        Object::PE(it) if it.header.coff_header.machine == pe::header::COFF_MACHINE_ARM64 => ("windows", "aarch64"),
        _ => bail!("not a library for Linux, macOS or Windows on x86-64 or arm64"),
    };
    Ok(format_platform(os, architecture))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The header of a 64-bit Mach-O library for arm64, with no load commands.
    fn build_macos_library() -> Vec<u8> {
        let words = [mach::header::MH_MAGIC_64, mach::cputype::CPU_TYPE_ARM64, 0, mach::header::MH_DYLIB, 0, 0, 0, 0];
        words.map(u32::to_le_bytes).concat()
    }

    /// Copies a directory that contains only `library` at `path`, and returns the copy of that file.
    fn copy_one_library(path: &str, library: &[u8]) -> Result<Vec<u8>> {
        let (from, to) = (tempfile::tempdir()?, tempfile::tempdir()?);
        xshell::Shell::new()?.write_file(from.path().join(path), library)?;
        copy_libraries(from.path(), to.path())?;
        Ok(fs::read(to.path().join(path))?)
    }

    #[test]
    fn copy_libraries_copies_library_in_directory_of_its_platform() -> Result<()> {
        let library = build_macos_library();
        assert_eq!(copy_one_library("darwin-aarch64/libstowline_ffi.dylib", &library)?, library);
        Ok(())
    }

    #[test]
    fn copy_libraries_fails_if_library_is_misplaced_or_invalid() {
        for (path, library, expected) in [
            ("darwin-x86-64/libstowline_ffi.dylib", build_macos_library(), "is for darwin-aarch64"),
            ("win32-x86-64/libstowline_ffi.dylib", build_macos_library(), "stowline_ffi.dll"),
            ("linux-x86-64/libstowline_ffi.so", vec![b'x'; 64], "not a library"),
        ] {
            let error = copy_one_library(path, &library).map_or_else(|error| format!("{error:#}"), |_| String::new());
            assert!(error.contains(expected), "{path}: {error}");
        }
    }
}
