//! `cargo xtask upgrades`: checks this version against the previous release's programs, data and apps.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use crate::{
    IS_BUILT_VARIABLE, Profile, Project, VERSION, WORKSPACE_ARGS,
    consumers::{Consumer, ConsumerRunner, format_patch},
    installed_receiver::Receiver,
    package::maven_repository,
    tools::Postgres,
};

const PREVIOUS_COMMIT: &str = "4c87703";
const PREVIOUS_VERSION: &str = "0.1.0";

pub(crate) fn run(project: &Project) -> Result<()> {
    let previous_source = export_previous_source(project)?;
    let previous_programs = build_previous_programs(project, &previous_source)?;
    project.cargo().arg("build").args(WORKSPACE_ARGS).args(["--lib", "--bins", "--test", "suite"]).run()?;
    project.sh.set_var(IS_BUILT_VARIABLE, "1");
    test_programs(project, &previous_programs)?;
    test_previous_apps(project, &previous_source)
}

fn get_cache_directory(project: &Project) -> PathBuf {
    project.target.join(format!("release-{PREVIOUS_COMMIT}"))
}

fn export_previous_source(project: &Project) -> Result<PathBuf> {
    let sh = &project.sh;
    let source = get_cache_directory(project).join("source");
    sh.remove_path(&source)?;
    let archive = sh.create_dir(&source)?.with_extension("tar");
    let export = cmd!(sh, "git archive --output {archive} {PREVIOUS_COMMIT}");
    export.run().with_context(|| format!("the checkout needs its history back to {PREVIOUS_COMMIT}"))?;
    cmd!(sh, "tar -xf {archive} -C {source}").quiet().run()?;
    Ok(source)
}

/// Builds both programs unless they are cached, and returns their directory.
fn build_previous_programs(project: &Project, source: &Path) -> Result<PathBuf> {
    let (sh, prefix) = (&project.sh, get_cache_directory(project));
    let _in_source = sh.push_dir(source);
    for (package_directory, program) in [("cli", "stowline"), ("server", "stowline-server")] {
        if !prefix.join("bin").join(program).exists() {
            let install = project.cargo().args(["install", "--locked", "--debug", "--path", package_directory]);
            install.arg("--root").arg(&prefix).env("CARGO_TARGET_DIR", prefix.join("build")).run()?;
        }
    }
    sh.remove_path(prefix.join("build"))?;
    Ok(prefix.join("bin"))
}

fn test_programs(project: &Project, previous_programs: &Path) -> Result<()> {
    // Always a new server, because the test needs an empty database.
    let _postgres = Postgres::start(&project.sh).context("PostgreSQL is required")?;
    let test =
        project.cargo().arg("test").args(WORKSPACE_ARGS).args(["--test", "suite", "--", "--ignored", "upgrades::"]);
    Ok(test.env("STOWLINE_PREVIOUS_PROGRAMS", previous_programs).run()?)
}

/// Runs the previous release's consumer projects on this version, and compiles its manual's samples with them.
fn test_previous_apps(project: &Project, source: &Path) -> Result<()> {
    let Project { sh, root, .. } = project;
    let repository = tempfile::tempdir()?;
    let runner = ConsumerRunner {
        project,
        receiver: Receiver::start(project, &project.build(Profile::Debug)?)?,
        maven_repository: maven_repository::write_without_docs(project, Profile::Debug, repository.path())?,
        crate_patches: vec![format_patch("stowline", &root.join("core"))],
    };
    let edit_file = |path: &str, old: &str, new: &str| {
        let text = sh.read_file(path)?;
        ensure!(text.contains(old), "{path} of {PREVIOUS_VERSION} does not contain {old}");
        Ok(sh.write_file(path, text.replace(old, new))?)
    };
    let samples = source.join("tests/jvm/src/test");

    runner.run("rust", Consumer::Rust, source, |cargo| {
        edit_file("Cargo.toml", r#"stowline = "0.1""#, &format!(r#"stowline = "{VERSION}""#))?;
        Ok(cargo)
    })?;
    runner.run("kotlin", Consumer::Maven, source, |maven| {
        edit_file("pom.xml", PREVIOUS_VERSION, VERSION)?;
        sh.copy_file(samples.join("kotlin/dev/stowline/Samples.kt"), "src/main/kotlin")?;
        Ok(maven)
    })?;
    runner.run("java", Consumer::Gradle, source, |gradle| {
        edit_file("build.gradle", PREVIOUS_VERSION, VERSION)?;
        sh.copy_file(samples.join("java/dev/stowline/JavaSamples.java"), "src/main/java")?;
        Ok(gradle)
    })
}
