use std::{
    fs,
    io::{BufRead, BufReader},
    net::SocketAddr,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::Value;

use crate::{ChildGuard, Cli, build_test_config, find_program};

/// The real receiver as a child process, which can be killed and restarted on the same port.
pub struct ReceiverProcess {
    pub address: SocketAddr,
    /// Takes effect at the next restart or command.
    pub program: PathBuf,
    database: String,
    directory: PathBuf,
    process: Option<ChildGuard>,
}

impl ReceiverProcess {
    pub fn start(directory: &Path) -> Self {
        Self::start_with(directory, find_program("stowline-server"), None)
    }

    /// Without a `database_url`, it uses a SQLite file in `directory`.
    pub fn start_with(directory: &Path, program: PathBuf, database_url: Option<String>) -> Self {
        let database = database_url.unwrap_or_else(|| directory.join("receiver.db").display().to_string());
        let address = ([127, 0, 0, 1], 0).into();
        let mut receiver = Self { address, program, database, directory: directory.to_owned(), process: None };
        receiver.kill_and_restart();
        receiver
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn get_process_id(&self) -> u32 {
        self.process.as_ref().unwrap().0.id()
    }

    pub fn kill_and_restart(&mut self) {
        self.kill();
        // Retry, because the port may briefly be in use as the ephemeral port of another connection.
        crate::wait_until(|| {
            let mut serve = self.command(&["serve", "--listen", &self.address.to_string()]);
            let process = self.process.insert(ChildGuard::spawn(serve.stdout(Stdio::piped()).stderr(Stdio::null())));
            let first_line = BufReader::new(process.0.stdout.as_mut().unwrap()).lines().next();
            first_line.map(|line| self.address = line.unwrap().rsplit_once("//").unwrap().1.parse().unwrap()).is_some()
        });
    }

    /// Enrolls `terminal_id`, and returns a command line with its store directory, config and token.
    pub fn cli(&self, terminal_id: &str, patch: &Value) -> Cli {
        let store = self.directory.join(terminal_id);
        let config = store.with_extension("json");
        fs::write(&config, build_test_config(terminal_id, &self.url(), patch).to_string()).unwrap();
        Cli::new(store, config, self.run(&["enroll", terminal_id]).trim())
    }

    /// Runs `stowline-server` with `args`, and parses its output as JSON Lines.
    pub fn lines(&self, args: &[&str]) -> Vec<Value> {
        self.run(args).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn read_attachment(&self, doc_no: &str, name: &str) -> String {
        self.run(&["get-attachment", doc_no, name])
    }

    pub fn get_peak_memory_mb(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.get_process_id())).unwrap();
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<u64>().unwrap() / 1024
    }

    /// Runs `stowline-server` with `args`, and returns its output.
    pub fn run(&self, args: &[&str]) -> String {
        let output = self.command(args).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(args).arg("--database").arg(&self.database);
        command
    }
}
