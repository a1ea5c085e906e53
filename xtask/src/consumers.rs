//! Builds and runs the projects of `tests/consumers`, which depend on Stowline as an app does.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use url::Url;
use walkdir::WalkDir;
use xshell::{Cmd, cmd};

use crate::{Project, clean_of_cargo, installed_receiver::Receiver};

#[derive(Clone, Copy)]
pub(crate) enum Consumer {
    Rust,
    Maven,
    Gradle,
}

impl Consumer {
    fn get_directory_name(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Maven => "maven",
            Self::Gradle => "gradle",
        }
    }
}

/// Where the consumers get Stowline from, and upload to.
pub(crate) struct ConsumerRunner<'a> {
    pub(crate) project: &'a Project,
    pub(crate) receiver: Receiver<'a>,
    pub(crate) maven_repository: Url,
    /// Cargo arguments from [`format_patch`].
    pub(crate) crate_patches: Vec<String>,
}

impl<'a> ConsumerRunner<'a> {
    /// Runs a copy of the `consumer` project of the source tree `source`, outside the checkout, and expects it to upload one document.
    /// `configure` runs in the copy's directory, and may change its files and the build command.
    pub(crate) fn run(
        &self,
        name: &str,
        consumer: Consumer,
        source: &Path,
        configure: impl FnOnce(Cmd<'a>) -> Result<Cmd<'a>>,
    ) -> Result<()> {
        let directory = tempfile::tempdir()?;
        let source = source.join("tests/consumers").join(consumer.get_directory_name());
        copy_project(self.project, &source, directory.path())?;
        let _in_project = self.project.sh.push_dir(directory.path());
        let build = configure(self.build_command(consumer)?)?;
        self.receiver
            .expect_one_document(name, |config, token| Ok(build.env("CONFIG", config).env("TOKEN", token).run()?))
    }

    fn build_command(&self, consumer: Consumer) -> Result<Cmd<'a>> {
        let Project { sh, target, .. } = self.project;
        let repository = format!("stowline.repository={}", self.maven_repository);
        // A separate cache, without any earlier build of this version.
        let cache = target.join("tools").join(format!("{}-cache", consumer.get_directory_name()));
        sh.remove_path(cache.join("dev/stowline"))?;
        Ok(match consumer {
            Consumer::Rust => {
                let run = self.project.cargo().args(["run", "--quiet"]).args(&self.crate_patches);
                run.env("CARGO_TARGET_DIR", get_target_directory(self.project))
            }
            Consumer::Maven => cmd!(sh, "mvn -B -q -Dmaven.repo.local={cache} -D{repository} kotlin:compile exec:exec"),
            Consumer::Gradle => {
                let gradle = install_gradle(self.project)?;
                clean_of_cargo(cmd!(sh, "{gradle} --no-daemon -q -g {cache} -P{repository} run"))
            }
        })
    }
}

/// Every Cargo build outside the checkout uses it, so that the dependencies are compiled once.
pub(crate) fn get_target_directory(project: &Project) -> PathBuf {
    project.target.join("outside")
}

/// The crates are not published, so each dependency on one is patched to a `directory`.
pub(crate) fn format_patch(crate_name: &str, directory: &Path) -> String {
    format!("--config=patch.crates-io.{crate_name}.path='{}'", directory.display())
}

fn copy_project(project: &Project, from: &Path, to: &Path) -> Result<()> {
    for file in WalkDir::new(from).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        // Cargo would treat a file named Cargo.toml as a package of this checkout.
        let name = file.path().strip_prefix(from)?.to_string_lossy().replace(".template", "");
        project.sh.write_file(to.join(name), project.sh.read_binary_file(file.path())?)?;
    }
    Ok(())
}

fn install_gradle(project: &Project) -> Result<PathBuf> {
    which::which("gradle").or_else(|_| {
        let prefix = project.target.join("tools/gradle");
        if !prefix.exists() {
            let create = cmd!(project.sh, "micromamba create -y -q -p {prefix} -c conda-forge --no-deps gradle");
            create.run().context("install Gradle, or micromamba to get it with")?;
        }
        Ok(prefix.join("bin/gradle"))
    })
}
