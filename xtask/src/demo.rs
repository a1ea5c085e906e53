//! `cargo xtask demo`.

use anyhow::Result;
use xshell::cmd;

use crate::{Profile, Project, jvm};

pub(crate) fn run(project: &Project) -> Result<()> {
    Ok(jvm::build_command(project, Profile::Debug, "dev.stowline.demo.DemoKt")?.run()?)
}

/// Serves a warehouse, a school and a mine until it is interrupted.
pub(crate) fn stay(project: &Project) -> Result<()> {
    let (sh, directory) = (&project.sh, project.target.join("showcase"));
    let server = project.build(Profile::Debug)?.join("stowline-server");
    sh.remove_path(&directory)?;
    let database = sh.create_dir(directory)?.join("receiver.db");
    println!("\n== The console, at /console on the address below. Ctrl-C ends it.");
    project
        .cargo()
        .args(["run", "--quiet", "--package", "stowline-server", "--example", "showcase"])
        .arg(&database)
        .quiet()
        .run()?;
    Ok(cmd!(sh, "{server} serve --database {database} --listen 127.0.0.1:0").quiet().run()?)
}
