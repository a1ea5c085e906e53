//! `cargo xtask bench`: the SDK from Kotlin, then the receiver.

use std::path::PathBuf;

use anyhow::Result;
use xshell::cmd;

use crate::{Profile, Project, jvm, tools::Postgres};

const RECEIVER: &str = "receiver";

pub(crate) fn run(project: &Project, mut parts: Vec<String>) -> Result<()> {
    let runs_all = parts.is_empty();
    let has_receiver = parts.extract_if(.., |part| part == RECEIVER).count() > 0;
    if runs_all || !parts.is_empty() {
        let java = jvm::build_command(project, Profile::Release, "dev.stowline.bench.BenchKt")?;
        java.env("LD_PRELOAD", build_disk_shim(project)?).args(&parts).run()?;
    }
    if runs_all || has_receiver {
        let _postgres = Postgres::start(&project.sh).inspect_err(|error| eprintln!("SKIPPED PostgreSQL: {error:#}"));
        println!("\n## {RECEIVER}\n");
        project
            .cargo()
            .args(["bench", "--quiet", "--locked", "--package", "stowline-server", "--bench", "speed"])
            .quiet()
            .run()?;
    }
    Ok(())
}

/// Compiles the library that counts and slows the contenders' syncs, and returns its path.
fn build_disk_shim(project: &Project) -> Result<PathBuf> {
    let (source, library) = ("tests/jvm/src/main/c/disk_shim.c", project.target.join("libdisk_shim.so"));
    cmd!(project.sh, "cc -std=c23 -O2 -Wall -Wextra -Werror -shared -fPIC -o {library} {source}").quiet().run()?;
    Ok(library)
}
