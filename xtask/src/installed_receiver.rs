//! A receiver process against which the installed programs and the consumer projects are checked.

use std::{
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use crate::Project;

/// An installed receiver with a temporary database. Dropping it stops the process.
pub(crate) struct Receiver<'a> {
    project: &'a Project,
    program: PathBuf,
    directory: tempfile::TempDir,
    url: String,
    process: Child,
}

impl<'a> Receiver<'a> {
    /// Starts the `stowline-server` in the directory `programs`.
    pub(crate) fn start(project: &'a Project, programs: &Path) -> Result<Self> {
        let (program, directory) = (programs.join("stowline-server"), tempfile::tempdir()?);
        let mut serve = Command::new(&program);
        let mut process =
            serve.args(["serve", "--listen", "127.0.0.1:0"]).current_dir(&directory).stdout(Stdio::piped()).spawn()?;
        let line = BufReader::new(process.stdout.as_mut().context("no output")?)
            .lines()
            .next()
            .context("the receiver did not start")??;
        Ok(Self { project, program, directory, url: line.trim_start_matches("listening on ").to_owned(), process })
    }

    /// Calls `terminal`, which submits one key twice with the given config and token, and expects one applied document.
    pub(crate) fn expect_one_document(
        &self,
        name: &str,
        terminal: impl FnOnce(&str, &str) -> Result<()>,
    ) -> Result<()> {
        let (sh, program, database) = (&self.project.sh, &self.program, self.directory.path().join("stowline.db"));
        let applied = || cmd!(sh, "{program} feed --database {database}").read().map(|feed| feed.lines().count());
        let before = applied()?;
        let id = format!("T{before}");
        let token = cmd!(sh, "{program} enroll --database {database} {id}").read()?;
        terminal(&format!(r#"{{"terminalId": "{id}", "backend": {{"url": "{}"}}}}"#, self.url), &token)?;
        ensure!(applied()? == before + 1, "{name}: expected one applied document after two submits");
        println!("{name}: two submits, one document");
        Ok(())
    }
}

impl Drop for Receiver<'_> {
    fn drop(&mut self) {
        _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
