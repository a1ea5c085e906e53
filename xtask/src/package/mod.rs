//! `cargo xtask package`: writes `dist/bin`, `dist/native`, `dist/crates` and the Maven repository `dist/maven`.

mod aar;
pub(crate) mod jvm_libraries;
pub(crate) mod maven_repository;
mod ndk;

use std::{
    env::consts::EXE_SUFFIX,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use url::Url;

use self::aar::{ABIS, Abi};
use crate::{Profile, Project, VERSION};

/// In dependency order.
pub(crate) const CRATES: [&str; 4] = ["stowline-protocol", "stowline", "stowline-cli", "stowline-server"];

#[derive(clap::Args, Default)]
pub(crate) struct Options {
    /// Write only this machine's programs and native library, to dist/bin and dist/native
    #[arg(long)]
    native_only: bool,
    /// Also put these libraries into stowline-jvm: the merged dist/native directories of other machines
    #[arg(long, value_name = "DIRECTORY", conflicts_with = "native_only")]
    native_libraries: Option<PathBuf>,
}

pub(crate) fn run(project: &Project, options: &Options) -> Result<()> {
    let Project { sh, root, .. } = project;
    let (dist, resources) = (root.join("dist"), root.join(jvm_libraries::RESOURCES));
    // The output of an earlier build would be mistaken for this build's.
    sh.remove_path(&resources)?;
    if let Some(libraries) = &options.native_libraries {
        ensure!(
            !path::absolute(libraries)?.starts_with(&dist),
            "--native-libraries must be outside dist, which is deleted"
        );
        jvm_libraries::copy_libraries(libraries, &resources)?;
    }
    sh.remove_path(&dist)?;

    write_native_files(project, &dist)?;
    if options.native_only {
        return Ok(());
    }
    write_crates(project, &dist)?;
    let repository = maven_repository::write_with_docs(project, &dist.join("maven"))?;
    eprintln!("Wrote stowline-kotlin, stowline-jvm and stowline-test to dist/maven.");

    match ndk::Ndk::find(project) {
        Ok(ndk) => {
            let abis = select_abis(project)?;
            maven_repository::write_aar(project, &ndk.build_libraries(&abis)?, &abis, &repository)?;
            eprintln!("Wrote stowline-android to dist/maven.");
        }
        Err(missing) => eprintln!("No AAR was written. {missing}"),
    }
    Ok(())
}

pub(crate) fn build_directory_url(directory: &Path) -> Result<Url> {
    Url::from_directory_path(directory).ok().with_context(|| format!("{} has no file URL", directory.display()))
}

fn write_native_files(project: &Project, dist: &Path) -> Result<()> {
    let (programs, bin) = (project.build(Profile::Release)?, project.sh.create_dir(dist.join("bin"))?);
    for name in ["stowline", "stowline-server"] {
        project.sh.copy_file(programs.join(format!("{name}{EXE_SUFFIX}")), &bin)?;
    }
    jvm_libraries::copy_host_library(project, Profile::Release, &dist.join("native"))?;
    eprintln!("Wrote the programs to dist/bin, and the native library to dist/native.");
    Ok(())
}

/// `cargo xtask install` compiles them.
fn write_crates(project: &Project, dist: &Path) -> Result<()> {
    let packages = CRATES.into_iter().flat_map(|name| ["--package", name]);
    project.cargo().args(["package", "--locked", "--allow-dirty", "--no-verify", "--quiet"]).args(packages).run()?;
    let directory = project.sh.create_dir(dist.join("crates"))?;
    for name in CRATES {
        project.sh.copy_file(project.target.join(format!("package/{name}-{VERSION}.crate")), &directory)?;
    }
    eprintln!("Wrote the crates to dist/crates.");
    Ok(())
}

/// Returns the ABIs in `STOWLINE_ANDROID_ABIS`, a comma-separated list, or all of them if it is not set.
fn select_abis(project: &Project) -> Result<Vec<&'static Abi>> {
    let Ok(names) = project.sh.var("STOWLINE_ANDROID_ABIS") else { return Ok(ABIS.iter().collect()) };
    let find_abi = |name| {
        ABIS.iter().find(|abi| abi.name == name).with_context(|| format!("STOWLINE_ANDROID_ABIS: unknown ABI {name:?}"))
    };
    names.split(',').map(find_abi).collect()
}
