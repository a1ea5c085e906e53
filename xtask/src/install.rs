//! `cargo xtask install`: installs and uses each deliverable outside the checkout, as a user would.

use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::cmd;

use crate::{
    Project, VERSION,
    consumers::{self, Consumer, ConsumerRunner},
    installed_receiver::Receiver,
    package::{self, CRATES},
};

const PROGRAMS: [&str; 2] = ["stowline-cli", "stowline-server"];

pub(crate) fn run(project: &Project) -> Result<()> {
    let (sh, root, work_directory) = (&project.sh, &project.root, tempfile::tempdir()?);
    let old_jdk = find_old_jdk(project)?;
    package::run(project, &package::Options::default())?;

    let _outside =
        (sh.push_dir(work_directory.path()), sh.push_env("CARGO_TARGET_DIR", consumers::get_target_directory(project)));
    let checkout = package::build_directory_url(root)?;
    let install = |to: &str| project.cargo().args(["install", "--debug", "--quiet", "--root", to]);
    install("from-git").args(["--locked", "--git", checkout.as_str()]).args(PROGRAMS).run()?;

    let mut patches = Vec::new();
    for name in CRATES {
        let packaged = root.join(format!("dist/crates/{name}-{VERSION}.crate"));
        cmd!(sh, "tar -xzmf {packaged}").quiet().run()?;
        let unpacked = work_directory.path().join(format!("{name}-{VERSION}"));
        patches.push(consumers::format_patch(name, &unpacked));
    }
    for name in PROGRAMS {
        install("from-crates").args(["--path", &format!("{name}-{VERSION}")]).args(&patches[..2]).run()?;
    }

    for prefix in ["from-git", "from-crates"] {
        let receiver = Receiver::start(project, &work_directory.path().join(prefix).join("bin"))?;
        let stowline = work_directory.path().join(prefix).join("bin/stowline");
        receiver.expect_one_document(prefix, |config, token| {
            sh.write_file("config.json", config)?;
            let call =
                || cmd!(sh, "{stowline} --store {prefix}/store --config config.json").env("STOWLINE_TOKEN", token);
            (0..2).try_for_each(|_| call().args(["submit", "--kind", "note", "--key", "form-1"]).stdin("{}").run())?;
            Ok(call().arg("sync").run()?)
        })?;
    }

    let runner = ConsumerRunner {
        project,
        receiver: Receiver::start(project, &work_directory.path().join("from-crates/bin"))?,
        maven_repository: checkout.join("dist/maven")?,
        crate_patches: patches[..2].to_vec(),
    };
    runner.run("rust", Consumer::Rust, root, Ok)?;
    runner.run("kotlin", Consumer::Maven, root, Ok)?;
    runner.run("kotlin-1.9", Consumer::Maven, root, |maven| {
        Ok(maven.arg("-Dkotlin.version=1.9.25").env("JAVA_HOME", old_jdk))
    })?;
    runner.run("java", Consumer::Gradle, root, Ok)
}

/// The Kotlin 1.9 compiler does not start on JDK 25.
fn find_old_jdk(project: &Project) -> Result<PathBuf> {
    let jdks = project.sh.read_dir("/usr/lib/jvm").unwrap_or_default();
    let installed =
        jdks.into_iter().find(|jdk| jdk.to_string_lossy().contains("-17-") && jdk.join("bin/javac").exists());
    let configured = project.sh.var_os("JAVA_17_HOME").map(PathBuf::from);
    configured.or(installed).context("the Kotlin 1.9 consumer needs JDK 17: install it, or set JAVA_17_HOME")
}
