//! The external tools that the tests need. Each is installed if possible, and otherwise reported as missing.

use std::{net::TcpListener, path::PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use xshell::{Shell, cmd};

use crate::Project;

const SCHEMATHESIS: &str = "schemathesis>=4,<5";

/// The available tools. Dropping this stops the PostgreSQL server, if one was started.
pub(crate) struct Tools<'a> {
    pub(crate) can_test_android: bool,
    missing: Vec<String>,
    _postgres: Option<Postgres<'a>>,
}

impl<'a> Tools<'a> {
    /// Installs each missing tool, and sets the environment variables through which the tests find it.
    pub(crate) fn install_all(project: &'a Project) -> Result<Self> {
        let sh = &project.sh;
        let mut missing = Vec::new();
        let mut record_missing = |tool: &str, tests: &str, found: Result<()>| {
            missing.extend(found.err().map(|error| format!("{tool} ({error:#}): {tests}")));
        };
        add_sbin_to_path(sh)?;

        record_missing(
            "nginx",
            "the receiver behind TLS, a body limit and a rate limit",
            program(sh, "nginx", &["nginx-light"]),
        );
        record_missing("OpenSSL", "self-signed certificates", program(sh, "openssl", &["openssl"]));
        let pooler = program(sh, "pgbouncer", &["pgbouncer"]);
        record_missing("PgBouncer", "the receiver behind a connection pooler", pooler);
        record_missing("strace", "power loss", program(sh, "strace", &["strace"]));
        let browser = program(sh, "chromedriver", &["chromium", "chromium-driver", "fonts-noto-cjk"]);
        record_missing("Chromium", "the console in a browser", browser);
        record_missing("Schemathesis", "the receiver against its OpenAPI file", install_schemathesis(project));
        let aapt2 = program(sh, "aapt2", &["aapt"]).and_then(|()| install_android_framework(sh));
        let can_test_android = aapt2.is_ok();
        record_missing("aapt2", "the Android library and demo under Robolectric", aapt2);
        let mut postgres = None;
        if sh.var_os("STOWLINE_TEST_POSTGRES").is_none() {
            record_missing(
                "PostgreSQL",
                "the receiver on PostgreSQL",
                Postgres::start(sh).map(|started| postgres = Some(started)),
            );
        }
        let is_ci = sh.var("CI").is_ok_and(|value| value == "true");
        ensure!(!is_ci || missing.is_empty(), "CI may skip no tests, but lacks:\n  {}", missing.join("\n  "));
        Ok(Self { can_test_android, missing, _postgres: postgres })
    }

    pub(crate) fn report_missing(self) -> Result<()> {
        self.missing.iter().for_each(|tool| eprintln!("SKIPPED, missing {tool}"));
        Ok(())
    }
}

/// Debian installs nginx in `/usr/sbin`, which only root has on `PATH`.
pub(crate) fn add_sbin_to_path(sh: &Shell) -> Result<()> {
    let path =
        std::env::split_paths(&sh.var_os("PATH").unwrap_or_default()).chain(["/usr/sbin".into()]).collect::<Vec<_>>();
    sh.set_var("PATH", std::env::join_paths(path)?);
    Ok(())
}

pub(crate) fn program(sh: &Shell, name: &str, packages: &[&str]) -> Result<()> {
    let find = || which::which_in(name, sh.var_os("PATH"), ".");
    if find().is_err() {
        install_packages(sh, packages)?;
    }
    Ok(find().map(drop)?)
}

/// Calls rustup only if the standard library for `triple` is missing, so that a toolchain from elsewhere works too.
pub(crate) fn install_rust_target(sh: &Shell, triple: &str) -> Result<()> {
    if !sh.path_exists(cmd!(sh, "rustc --print target-libdir --target {triple}").read()?) {
        cmd!(sh, "rustup target add {triple}").run()?;
    }
    Ok(())
}

/// Installs Debian packages, if that needs no password.
fn install_packages(sh: &Shell, packages: &[&str]) -> Result<()> {
    let sudo = if is_root(sh) { &[][..] } else { &["sudo", "-n"] };
    cmd!(sh, "env {sudo...} apt-get update -qq")
        .run()
        .and_then(|()| {
            let apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "install", "-qq", "--no-install-recommends"];
            cmd!(sh, "env {sudo...} {apt...} {packages...}").ignore_stdout().run()
        })
        .ok()
        .with_context(|| format!("install {}", packages.join(", ")))
}

fn is_root(sh: &Shell) -> bool {
    cmd!(sh, "id -u").read().is_ok_and(|id| id == "0")
}

/// Installs the framework resources that the demo app's resources are linked against.
fn install_android_framework(sh: &Shell) -> Result<()> {
    if sh.path_exists("/usr/share/android-framework-res") {
        Ok(())
    } else {
        install_packages(sh, &["android-framework-res"])
    }
}

fn install_schemathesis(project: &Project) -> Result<()> {
    let (sh, venv) = (&project.sh, project.target.join("tools/schemathesis"));
    let executable = venv.join("bin/schemathesis");
    if !executable.exists() {
        let create = || cmd!(sh, "python3 -m venv {venv}").run();
        create().or_else(|_| install_packages(sh, &["python3-venv"]).and_then(|()| Ok(create()?)))?;
        cmd!(sh, "{venv}/bin/pip install --quiet --disable-pip-version-check {SCHEMATHESIS}").run()?;
    }
    sh.set_var("STOWLINE_TEST_SCHEMATHESIS", executable);
    Ok(())
}

/// A private PostgreSQL server, on a free port and in a temporary directory.
pub(crate) struct Postgres<'a> {
    sh: &'a Shell,
    programs: PathBuf,
    directory: TempDir,
}

impl<'a> Postgres<'a> {
    pub(crate) fn start(sh: &'a Shell) -> Result<Self> {
        let programs = install_postgres(sh)?;
        let postgres = Self { sh, programs, directory: tempfile::tempdir()? };
        let directory = postgres.directory.path();
        if is_root(sh) {
            cmd!(sh, "chown postgres {directory}").quiet().run()?;
        }
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let settings = format!("-p {port} -h 127.0.0.1 -k {} -c max_connections=300", directory.display());
        postgres
            .command("initdb")
            .args(["-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"])
            .run()?;
        postgres.command("pg_ctl").args(["start", "-w", "-o", &settings, "-l"]).arg(directory.join("log")).run()?;
        sh.set_var("STOWLINE_TEST_POSTGRES", format!("postgres://postgres@127.0.0.1:{port}/postgres"));
        Ok(postgres)
    }

    /// PostgreSQL refuses to run as root.
    fn command(&self, name: &str) -> xshell::Cmd<'a> {
        let user = if is_root(self.sh) { &["runuser", "-u", "postgres", "--"][..] } else { &[] };
        let (program, directory) = (self.programs.join(name), self.directory.path());
        cmd!(self.sh, "env -C {directory} {user...} {program} -D {directory}/data").quiet().ignore_stdout()
    }
}

impl Drop for Postgres<'_> {
    fn drop(&mut self) {
        _ = self.command("pg_ctl").args(["stop", "-m", "immediate"]).run();
    }
}

/// Installs PostgreSQL if it is missing, and returns the directory of its programs.
pub(crate) fn install_postgres(sh: &Shell) -> Result<PathBuf> {
    match find_postgres(sh) {
        Some(programs) => Ok(programs),
        None => install_packages(sh, &["postgresql"]).and_then(|()| find_postgres(sh).context("no initdb")),
    }
}

/// Finds the directory of `initdb`, which Debian does not add to `PATH`.
fn find_postgres(sh: &Shell) -> Option<PathBuf> {
    let on_path = which::which("initdb").ok().and_then(|initdb| Some(initdb.canonicalize().ok()?.parent()?.to_owned()));
    let versions = sh.read_dir("/usr/lib/postgresql").unwrap_or_default();
    on_path.or_else(|| versions.into_iter().map(|version| version.join("bin")).rfind(|bin| bin.join("initdb").exists()))
}
