//! `cargo xtask test`: everything that CI runs.

use std::{
    io::{self, Write},
    panic,
    process::Command,
    thread,
};

use anyhow::{Result, ensure};

use crate::{IS_BUILT_VARIABLE, Profile, Project, WORKSPACE_ARGS, demo, jvm, tools::Tools};

pub(crate) fn run(project: &Project) -> Result<()> {
    project.cargo().args(["fmt", "--all", "--check"]).run()?;
    let clippy = project.cargo().arg("clippy").args(WORKSPACE_ARGS).args(["--all-targets", "--", "-D", "warnings"]);
    // Installing the tools mostly waits for downloads, so Clippy runs meanwhile.
    let mut clippy = Command::from(clippy).spawn()?;
    let tools = Tools::install_all(project);
    ensure!(clippy.wait()?.success(), "`cargo clippy` failed");
    let tools = tools?;

    // The tests run the programs too. A separate build of those would compile most crates again, with other features.
    project.cargo().arg("build").args(WORKSPACE_ARGS).args(["--lib", "--bins", "--tests", "--examples"]).run()?;
    project.sh.set_var(IS_BUILT_VARIABLE, "1");
    let cargo_test = || project.cargo().args(["test", "--no-fail-fast"]).args(WORKSPACE_ARGS);

    // Both suites often wait for a timer or a process, so they run concurrently. Maven's output follows Cargo's.
    let skip_android = (!tools.can_test_android).then_some("--projects=!bindings/android/robolectric");
    let mut verify = Command::from(jvm::maven(project, Profile::Debug)?.arg("verify").args(skip_android));
    let maven_thread = thread::spawn(move || verify.output());
    let cargo_result = cargo_test().run();
    let maven_output = maven_thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))?;
    io::stdout().write_all(&maven_output.stdout)?;
    io::stderr().write_all(&maven_output.stderr)?;
    cargo_result?;
    ensure!(maven_output.status.success(), "`mvn verify` failed with {}", maven_output.status);

    jvm::record_compilation(project, Profile::Debug)?;
    demo::run(project)?;
    tools.report_missing()
}
