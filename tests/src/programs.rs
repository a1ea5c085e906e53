//! Runs the built executables and locates external tools.

use std::{
    env,
    io::Write,
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread,
};

use serde_json::Value;

use crate::TestSite;

/// The path of a program that `cargo build` has written to the profile directory of the running test.
///
/// Cargo does not specify how deep a test executable is below that directory, so every ancestor is searched.
pub fn find_program(name: &str) -> PathBuf {
    let test_executable = env::current_exe().unwrap();
    let path = test_executable.ancestors().map(|directory| directory.join(name)).find(|path| path.is_file());
    path.unwrap_or_else(|| panic!("{name} is not built: run `cargo build` first, or `cargo xtask test`"))
}

/// Finds `name` on `PATH`; see [`require_or_skip`].
pub fn find_tool(name: &str) -> Option<PathBuf> {
    require_or_skip(name, which::which(name).ok())
}

/// Returns `found`. If it is `None`, reports the test as skipped for lack of `requirement`, or panics in CI.
pub fn require_or_skip<T>(requirement: &str, found: Option<T>) -> Option<T> {
    if found.is_none() {
        assert!(env::var("CI").as_deref() != Ok("true"), "{requirement} is required in CI");
        _ = writeln!(
            std::io::stderr(),
            "SKIPPED {}: needs {requirement}",
            thread::current().name().unwrap_or_default()
        );
    }
    found
}

/// A child process that gets SIGKILL when the guard is dropped.
pub struct ChildGuard(pub Child);

impl ChildGuard {
    pub fn spawn(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }
}

impl Drop for ChildGuard {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// The `stowline` program with a store, a config and a token.
pub struct Cli {
    pub program: PathBuf,
    pub store: PathBuf,
    pub config: PathBuf,
    pub token: String,
}

pub struct CliOutput {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl TestSite {
    pub fn cli(&self, patch: &Value) -> Cli {
        std::fs::write(self.path("config.json"), self.config(patch).to_string()).unwrap();
        Cli::new(self.path("store"), self.path("config.json"), &self.token)
    }
}

impl Cli {
    pub fn new(store: PathBuf, config: PathBuf, token: &str) -> Self {
        Self { program: find_program("stowline"), store, config, token: token.to_owned() }
    }

    /// `args` are split at spaces.
    pub fn command(&self, args: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.arg("--store").arg(&self.store).arg("--config").arg(&self.config).args(args.split(' '));
        command.env("STOWLINE_TOKEN", &self.token).env("LC_ALL", "C");
        command
    }

    pub fn run(&self, args: &str, input: &str) -> CliOutput {
        let mut child =
            self.command(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let output = thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input.as_bytes()));
            child.wait_with_output().unwrap()
        });
        let text = |bytes| String::from_utf8(bytes).unwrap();
        CliOutput { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl CliOutput {
    #[track_caller]
    pub fn assert_success(self) -> Self {
        assert_eq!(self.status, 0, "{}{}", self.stdout, self.stderr);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    pub fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
