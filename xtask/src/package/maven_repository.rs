//! Deploys the Kotlin and Android libraries to a Maven repository in a directory.

use std::path::Path;

use anyhow::Result;
use url::Url;

use super::{
    aar::{self, Abi},
    build_directory_url,
};
use crate::{Profile, Project, jvm};

const DEPLOY: &str = "org.apache.maven.plugins:maven-deploy-plugin:3.2.0";

/// Deploys the JVM libraries with their sources and API docs, and builds the classes for [`write_aar`].
pub(super) fn write_with_docs(project: &Project, directory: &Path) -> Result<Url> {
    deploy(project, Profile::Release, directory, &["-pl", "bindings/test,bindings/android", "-Pdocs"])
}

/// Deploys `stowline-jvm` and its dependencies.
pub(crate) fn write_without_docs(project: &Project, profile: Profile, directory: &Path) -> Result<Url> {
    deploy(project, profile, directory, &["-pl", "bindings/jvm"])
}

fn deploy(project: &Project, profile: Profile, directory: &Path, selection: &[&str]) -> Result<Url> {
    let repository = build_directory_url(directory)?;
    jvm::maven(project, profile)?
        .args(selection)
        .args(["-q", "-am", "-DskipTests", "package", &format!("{DEPLOY}:deploy")])
        .arg(format!("-DaltDeploymentRepository=dist::{repository}"))
        .run()?;
    Ok(repository)
}

/// `libraries` has a directory for each of `abis`.
pub(super) fn write_aar(project: &Project, libraries: &Path, abis: &[&Abi], repository: &Url) -> Result<()> {
    let module = project.root.join("bindings/android");
    let built = |name: &str| module.join("target").join(name).display().to_string();
    project.sh.write_file(built("stowline-android.aar"), aar::assemble(&module, libraries, abis)?)?;
    Ok(jvm::maven(project, Profile::Release)?
        .args(["-q", "-N", &format!("{DEPLOY}:deploy-file"), &format!("-Durl={repository}")])
        .arg(format!("-Dfile={}", built("stowline-android.aar")))
        .arg(format!("-DpomFile={}", built("aar.pom")))
        .arg(format!("-Dsources={}", built("classes-sources.jar")))
        .arg(format!("-Djavadoc={}", built("classes-javadoc.jar")))
        .run()?)
}
