//! Generates the Kotlin bindings, and copies the host's native library to where Maven expects it.

use anyhow::Result;
use regex::Regex;
use uniffi_bindgen::bindings::{GenerateOptions, TargetLanguage};
use walkdir::WalkDir;

use crate::{Profile, Project, package::jvm_libraries};

pub(crate) fn generate(project: &Project, profile: Profile) -> Result<()> {
    let Project { sh, root, .. } = project;
    project.build(profile)?;
    // The release library lacks the symbols that uniffi reads. uniffi's checksums verify that both have the same API.
    project.build(Profile::Debug)?;

    jvm_libraries::copy_host_library(project, profile, &root.join(jvm_libraries::RESOURCES))?;

    let sources = root.join("bindings/kotlin/target/generated-sources/uniffi");
    sh.remove_path(&sources)?;
    uniffi_bindgen::bindings::generate(GenerateOptions {
        languages: vec![TargetLanguage::Kotlin],
        source: project.library(Profile::Debug).try_into()?,
        out_dir: sources.clone().try_into()?,
        config_override: Some(root.join("bindings/ffi/bindgen.toml").try_into()?),
        metadata_no_deps: true,
        ..GenerateOptions::default()
    })?;
    for entry in WalkDir::new(sources) {
        let file = entry?.into_path();
        if file.is_file() {
            sh.write_file(&file, make_internal(&encode_from_arrays(&sh.read_file(&file)?))?)?;
        }
    }
    Ok(())
}

/// The JVM's UTF-8 encoder has a fast loop only for a buffer that an array backs.
fn encode_from_arrays(source: &str) -> String {
    source.replace("CharBuffer.wrap(value)", "CharBuffer.wrap(value.toCharArray())")
}

/// Makes every top-level declaration `internal`, for which uniffi has no setting, and silences its warnings.
fn make_internal(source: &str) -> Result<String> {
    let declaration = Regex::new(
        r"(?m)^(?:public )?((?:(?:open|data|enum|sealed|abstract|inline|suspend) )*(?:class|interface|object|fun|typealias)\b)",
    )?;
    // uniffi indents a top-level function by one space, or puts its annotation on the same line.
    let function = Regex::new(r"(?m)^((?: *@Throws\(\w+::class\))?) fun")?;
    let suppression = r#"@file:Suppress("NAME_SHADOWING")"#;
    let extended_suppression =
        r#"@file:Suppress("NAME_SHADOWING", "UNUSED_EXPRESSION", "REDUNDANT_CALL_OF_CONVERSION_METHOD")"#;
    let source = declaration.replace_all(source, "internal $1");
    Ok(function.replace_all(&source, "$1 internal fun").replace(suppression, extended_suppression))
}
