//! `cargo xtask attachment-peers`: attachments against other implementations of tus, and S3-compatible storage.

use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::cmd;

use crate::{
    Project, WORKSPACE_ARGS,
    tools::{self, Postgres},
};

const TUSD_VERSION: &str = "v2.10.4";
const TUS_JS_CLIENT_VERSION: &str = "4.3.1";

pub(crate) fn run(project: &Project) -> Result<()> {
    let sh = &project.sh;
    tools::add_sbin_to_path(sh)?;
    tools::program(sh, "nginx", &["nginx-light"]).context("nginx is required")?;
    sh.set_var("STOWLINE_TEST_TUSD", install_tusd(project)?);
    sh.set_var("STOWLINE_TEST_NODE_MODULES", install_tus_js_client(project)?);
    sh.set_var("STOWLINE_TEST_SEAWEEDFS", install_seaweedfs(project)?);
    let _postgres = sh.var_os("STOWLINE_TEST_POSTGRES").is_none().then(|| Postgres::start(sh)).transpose()?;

    // The tests that cross crates run the programs.
    project.cargo().arg("build").args(WORKSPACE_ARGS).arg("--bins").run()?;
    let test = project.cargo().args(["test", "--no-fail-fast", "--tests"]).args(WORKSPACE_ARGS);
    Ok(test.args(["--", "--ignored", "--nocapture", "attachment_peers"]).run()?)
}

/// Returns the path of the program.
fn install_tusd(project: &Project) -> Result<PathBuf> {
    let directory = project.target.join(format!("tools/tusd-{TUSD_VERSION}"));
    let program = directory.join("tusd");
    if !program.exists() {
        let install = cmd!(project.sh, "go install github.com/tus/tusd/v2/cmd/tusd@{TUSD_VERSION}");
        install.env("GOBIN", directory).run().context("building tusd requires Go")?;
    }
    Ok(program)
}

/// Returns the path of its `node_modules`.
fn install_tus_js_client(project: &Project) -> Result<PathBuf> {
    let prefix = project.target.join(format!("tools/tus-js-client-{TUS_JS_CLIENT_VERSION}"));
    let modules = prefix.join("node_modules");
    if !modules.join("tus-js-client").exists() {
        let options = ["--ignore-scripts", "--no-audit", "--no-fund"];
        let install =
            cmd!(project.sh, "npm install {options...} --prefix {prefix} tus-js-client@{TUS_JS_CLIENT_VERSION}");
        install.run().context("installing tus-js-client requires Node.js")?;
    }
    Ok(modules)
}

/// Returns the path of the program.
fn install_seaweedfs(project: &Project) -> Result<PathBuf> {
    which::which("weed").or_else(|_| {
        let prefix = project.target.join("tools/seaweedfs");
        let program = prefix.join("bin/weed");
        if !program.exists() {
            let create = cmd!(project.sh, "micromamba create -y -q -p {prefix} -c conda-forge seaweedfs");
            create.run().context("install SeaweedFS, or micromamba to get it with")?;
        }
        Ok(program)
    })
}
