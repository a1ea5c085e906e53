//! `cargo xtask`: the build, test and release tasks that need more than one tool.

mod attachment_peers;
mod backends;
mod bench;
mod bindings;
mod consumers;
mod cross;
mod demo;
mod fixtures;
mod install;
mod installed_receiver;
mod jvm;
mod mutants;
mod package;
mod receiver_soak;
mod test;
mod tools;
mod upgrades;
mod verification;

use std::{
    env::{
        self,
        consts::{DLL_PREFIX, DLL_SUFFIX},
    },
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use xshell::{Shell, cmd};

/// Builds, tests, demonstrates and measures Stowline.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run a Kotlin app through a network outage, and check that each document is applied once
    Demo {
        /// Then keep a receiver running, with sample data in its console
        #[arg(long)]
        stay: bool,
    },
    /// Run everything that CI runs
    Test,
    /// Test against a Spring Boot application on PostgreSQL, behind nginx with TLS
    Backends {
        /// Run only the tests whose name contains one of these [default: all]
        filters: Vec<String>,
    },
    /// Test attachments against tusd, tus-js-client and SeaweedFS; needs Go, Node.js and micromamba
    AttachmentPeers,
    /// Run the deterministic simulation over many seeds
    Simulate {
        /// The first seed
        #[arg(long, default_value_t = 0)]
        from: u64,
        /// The number of seeds
        #[arg(long, default_value_t = 10_000)]
        seeds: u64,
    },
    /// Run the fault tests at full size: kills, power loss, many terminals, fuzzing and leaks
    Soak,
    /// Run two receivers behind nginx on replicated PostgreSQL, through kills, suspensions and a failover
    ReceiverSoak,
    /// Inject ten defects, one at a time, and check that the tests detect each
    Sabotage,
    /// Run mutation testing on the core's policy and engine, and fail if the unit tests catch under 95%
    Mutants {
        /// Mutate only the files whose path contains one of these [default: all]
        filters: Vec<String>,
        /// Run only shard K of N, counted from 0
        #[arg(long, value_name = "K/N")]
        shard: Option<String>,
    },
    /// Benchmark Stowline against comparable libraries
    Bench {
        /// The parts to run, such as `submit` or `submit:slow-flash` [default: all]
        parts: Vec<String>,
    },
    /// Write the programs, the crates and a Maven repository into dist/; the AAR needs the Android NDK
    Package(package::Options),
    /// Package, then install and use each deliverable outside the checkout
    Install,
    /// Build the previous release from git, and check its programs, data and apps with this version
    Upgrades,
    /// Write the current format's stores, rescue files and receiver database into tests/fixtures; never after its release
    Fixtures,
    /// Lint the native library for Android, and run the core's tests on 32-bit ARM under qemu
    Cross,
    /// Build the host's native library and generate its Kotlin; Maven calls this
    Bindings { profile: Profile },
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Profile {
    Debug,
    Release,
}

impl Profile {
    fn name(self) -> &'static str {
        match self {
            Self::Debug => "debug",
            Self::Release => "release",
        }
    }
}

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The tasks that select the same packages and features share one debug build.
const WORKSPACE_ARGS: [&str; 3] = ["--locked", "--workspace", "--all-features"];

/// Set once the debug programs and library are built, for the tasks that Maven starts too.
const IS_BUILT_VARIABLE: &str = "STOWLINE_XTASK_IS_BUILT";

/// The repository, and a shell whose working directory is its root.
struct Project {
    sh: Shell,
    root: PathBuf,
    target: PathBuf,
}

impl Project {
    fn new() -> Result<Self> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().context("xtask has no parent directory")?.to_owned();
        let sh = Shell::new()?;
        sh.change_dir(&root);
        let target = root.join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()));
        // `cargo run` adds the debug build to these, and JNA would load that in place of the library under test.
        for name in ["LD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH", "PATH"] {
            if let Some(paths) = env::var_os(name) {
                sh.set_var(name, env::join_paths(env::split_paths(&paths).filter(|path| !path.starts_with(&target)))?);
            }
        }
        Ok(Self { sh, root, target })
    }

    /// A cargo command that shares its build cache with commands run from the user's shell.
    fn cargo(&self) -> xshell::Cmd<'_> {
        clean_of_cargo(cmd!(self.sh, "cargo"))
    }

    /// Builds both programs and the native library, and returns the directory of the programs.
    fn build(&self, profile: Profile) -> Result<PathBuf> {
        let build = || self.cargo().args(["build", "--locked"]);
        match profile {
            Profile::Debug if self.sh.var_os(IS_BUILT_VARIABLE).is_some() => {}
            Profile::Debug => build().run()?,
            Profile::Release => {
                build().args(["--release", "--package", "stowline-cli", "--package", "stowline-server"]).run()?;
                build().args(["--profile", "library", "--package", "stowline-ffi"]).run()?;
            }
        }
        Ok(self.target.join(profile.name()))
    }

    /// The native library that [`build`](Self::build) makes.
    fn library(&self, profile: Profile) -> PathBuf {
        let directory = if profile == Profile::Release { "library" } else { "debug" };
        self.target.join(directory).join(format!("{DLL_PREFIX}stowline_ffi{DLL_SUFFIX}"))
    }
}

/// Removes the package variables that `cargo run` sets, because some build scripts rerun when they change.
fn clean_of_cargo(command: xshell::Cmd<'_>) -> xshell::Cmd<'_> {
    let is_package_variable = |name: &String| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names.filter(is_package_variable).fold(command, xshell::Cmd::env_remove)
}

fn main() -> ExitCode {
    run(Task::parse())
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(task: Task) -> Result<()> {
    let project = Project::new()?;
    match task {
        Task::Demo { stay } => demo::run(&project).and_then(|()| if stay { demo::stay(&project) } else { Ok(()) }),
        Task::Simulate { from, seeds } => verification::simulate(&project, from, seeds),
        Task::ReceiverSoak => receiver_soak::run(&project),
        Task::Soak => verification::soak(&project),
        Task::Sabotage => verification::sabotage(&project),
        Task::Mutants { filters, shard } => mutants::run(&project, &filters, shard.as_deref()),
        Task::Test => test::run(&project),
        Task::Backends { filters } => backends::run(&project, &filters),
        Task::AttachmentPeers => attachment_peers::run(&project),
        Task::Package(options) => package::run(&project, &options),
        Task::Install => install::run(&project),
        Task::Upgrades => upgrades::run(&project),
        Task::Fixtures => fixtures::run(&project),
        Task::Cross => cross::run(&project),
        Task::Bench { parts } => bench::run(&project, parts),
        Task::Bindings { profile } => bindings::generate(&project, profile),
    }
}
