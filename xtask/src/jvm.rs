//! Maven, and the Kotlin programs in `tests/jvm`.

use std::{path::Path, time::SystemTime};

use anyhow::{Context, Result};
use walkdir::WalkDir;
use xshell::cmd;

use crate::{Profile, Project, clean_of_cargo};

/// Returns a Maven command that uses the programs and the native library of `profile`.
pub(crate) fn maven(project: &Project, profile: Profile) -> Result<xshell::Cmd<'_>> {
    let mvn = which::which("mvn").context("Maven 3.10 and JDK 25 are required")?;
    let (name, programs) = (profile.name(), project.target.join(profile.name()));
    project.sh.remove_path(get_stamp_path(project))?;
    Ok(clean_of_cargo(cmd!(project.sh, "{mvn} -B -ntp -Dcargo.profile={name} -Dstowline.programs={programs}")))
}

/// Returns a command that runs `main_class`, after compiling it if a source has changed.
pub(crate) fn build_command<'a>(project: &'a Project, profile: Profile, main_class: &str) -> Result<xshell::Cmd<'a>> {
    let Project { sh, root, .. } = project;
    let programs = project.build(profile)?;
    if !is_current(project, profile) {
        maven(project, profile)?.args(["-q", "-pl", "tests/jvm", "-am", "compile"]).run()?;
        record_compilation(project, profile)?;
    }
    let module = root.join("tests/jvm/target");
    let dependencies = sh.read_file(module.join("classpath.txt"))?;
    let classpath = std::env::join_paths(std::env::split_paths(&dependencies).chain([module.join("classes")]))?;
    let options = ["--enable-native-access=ALL-UNNAMED", "-Dstdout.encoding=UTF-8"];
    let java = cmd!(sh, "java {options...} -Dstowline.programs={programs} {main_class}");
    Ok(java.env("CLASSPATH", classpath).quiet())
}

/// Notes that Maven has just compiled `tests/jvm` for `profile`.
pub(crate) fn record_compilation(project: &Project, profile: Profile) -> Result<()> {
    Ok(project.sh.write_file(get_stamp_path(project), profile.name())?)
}

/// Maven recompiles all Kotlin on every run, which takes longer than the demo.
fn is_current(project: &Project, profile: Profile) -> bool {
    let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).unwrap_or(SystemTime::now());
    let sources = ["pom.xml", "bindings", "tests/jvm", "xtask"].into_iter().flat_map(|top| {
        WalkDir::new(project.root.join(top)).into_iter().filter_entry(|entry| entry.file_name() != "target")
    });
    let mut inputs =
        sources.chain(WalkDir::new(project.library(profile))).flatten().filter(|entry| entry.file_type().is_file());
    let built_at = modified(&get_stamp_path(project));
    project.sh.read_file(get_stamp_path(project)).is_ok_and(|built| built == profile.name())
        && inputs.all(|entry| modified(entry.path()) <= built_at)
}

fn get_stamp_path(project: &Project) -> std::path::PathBuf {
    project.root.join("tests/jvm/target/built-for")
}
