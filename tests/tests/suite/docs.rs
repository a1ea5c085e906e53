//! The samples in the manual: code is compiled, configs load, and the shell session runs.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};
use stowline::{Attachment, Reference, Submission};
use stowline_protocol::{Batch, BatchReply, Readings, StreamEntry};
use stowline_tests::*;

/// Finds the files under `directory` whose name ends in one of `extensions`, excluding build output.
fn find_files(directory: &Path, extensions: &[&str]) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let visit = |path: PathBuf| match path.file_name().unwrap().to_str().unwrap() {
        "target" | "build" | "dist" | ".git" => Vec::new(),
        _ if path.is_dir() => find_files(&path, extensions),
        name if extensions.iter().any(|extension| name.ends_with(extension)) => vec![path],
        _ => Vec::new(),
    };
    entries.flat_map(visit).collect()
}

fn get_repository_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The fenced blocks in `language`, each with its page.
fn find_samples(language: &str) -> Vec<(PathBuf, String)> {
    let blocks = |page: PathBuf| {
        let text = fs::read_to_string(&page).unwrap();
        let fenced =
            text.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
        fenced.map(|block| (page.clone(), block.to_owned())).collect::<Vec<_>>()
    };
    let samples: Vec<_> = find_files(get_repository_root(), &[".md"]).into_iter().flat_map(blocks).collect();
    assert!(!samples.is_empty(), "no {language} sample found");
    samples
}

#[test]
fn code_samples_appear_in_compiled_sources() {
    let normalize_code = |text: &str| -> String {
        let lines =
            text.lines().filter(|line| !line.starts_with("import ")).map(|line| line.split(" // ").next().unwrap());
        lines.flat_map(str::split_whitespace).collect()
    };
    for (language, extension) in [("kotlin", ".kt"), ("java", ".java"), ("rust", ".rs")] {
        let sources: String = find_files(get_repository_root(), &[extension])
            .iter()
            .map(|file| normalize_code(&fs::read_to_string(file).unwrap()))
            .collect();
        for (page, sample) in find_samples(language) {
            assert!(
                sources.contains(&normalize_code(&sample)),
                "{} has a sample that nothing compiles:\n{sample}",
                page.display()
            );
        }
    }
}

#[test]
fn json_samples_parse_as_configs_or_messages() {
    for (page, sample) in find_samples("json") {
        println!("{}:\n{sample}", page.display());
        for value in serde_json::Deserializer::from_str(&sample).into_iter::<Value>().map(Result::unwrap) {
            let has = |name| value.get(name).is_some();
            match () {
                () if has("backend") => drop(parse_config(&value)),
                () if has("preset") => {
                    let terminal =
                        json!({ "terminalId": "A", "backend": { "url": "https://a.example", "reply": value } });
                    drop(parse_config(&merge_json(
                        crate::rest::rest_config(&json!({ "backend": { "reply": null } })),
                        &terminal,
                    )));
                }
                () if has("records") => drop(serde_json::from_value::<Batch>(value).unwrap()),
                () if has("verdicts") => drop(serde_json::from_str::<BatchReply>(&sample).unwrap()),
                () if has("blocks") => {
                    serde_json::from_value::<Readings>(value)
                        .unwrap()
                        .blocks
                        .iter()
                        .for_each(|block| drop(block.unpack().unwrap()));
                }
                () if has("gap") || has("quality") => drop(serde_json::from_value::<StreamEntry>(value).unwrap()),
                () => {}
            }
        }
    }
}

#[test]
fn command_line_samples_run_successfully() {
    let find_sample = |name| find_samples("sh").into_iter().find(|(page, _)| page.ends_with(name)).unwrap().1;
    let session = ["command-line.md", "attachments.md", "references.md", "catalogs.md", "encryption.md"]
        .map(find_sample)
        .concat();
    let (directory, free_address) = (tempfile::tempdir().unwrap(), find_free_address());
    fs::write(directory.path().join("IMG_0412.jpg"), "photo").unwrap();
    let script =
        format!("set -e; trap 'kill $!' EXIT\n{}", session.replace("127.0.0.1:8480", &free_address.to_string()));
    let path = format!("{}:{}", find_program("stowline").parent().unwrap().display(), std::env::var("PATH").unwrap());
    let output = Command::new("sh").args(["-c", &script]).current_dir(&directory).env("PATH", path).output().unwrap();
    assert!(output.status.success() && String::from_utf8_lossy(&output.stdout).contains("hello"), "{output:?}");
}

#[test]
fn rust_samples_store_attachment_and_reference() -> stowline::Result<()> {
    let (terminal, path) = (VirtualTerminal::new(&json!({})), get_repository_root().join("README.md"));
    let stowline = &terminal.stowline;

    let submission = Submission::new("receipt", r#"{"photo": null}"#).attach(Attachment::new("photo", path));
    let receipt = stowline.submit(submission)?;
    assert_eq!(stowline.document(&receipt.doc_no)?.unwrap().attachments[0].file_name, "README.md");

    let order = stowline.submit(Submission::new("order", "{}"))?;
    let order_id = Reference::new("/orderId", order.doc_no, "/data/id");
    let line = stowline.submit(Submission::new("order.line", r#"{"orderId": null}"#).reference(order_id))?;
    assert!(stowline.document(&line.doc_no)?.unwrap().unresolved);
    Ok(())
}

#[test]
fn relative_links_resolve_to_file_and_heading() {
    for page in find_files(get_repository_root(), &[".md"]) {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("http")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let anchor = |line: &str| {
                line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-").replace(['.', ',', '`'], "")
            };
            let has_heading = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(target.exists() && (heading.is_empty() || has_heading()), "{} links to {link}", page.display());
        }
    }
}

#[test]
fn tests_cited_in_promises_exist() {
    let sources: String = find_files(get_repository_root(), &[".rs", ".kt"])
        .iter()
        .map(|file| fs::read_to_string(file).unwrap())
        .collect();
    let page = fs::read_to_string(get_repository_root().join("docs/promises.md")).unwrap();
    let cited: Vec<_> = page.split('`').skip(1).step_by(2).filter(|name| name.matches('_').count() > 3).collect();
    assert!(cited.len() >= 10);
    cited.iter().for_each(|name| assert!(sources.contains(&format!("fn {name}(")), "{name}"));
}

#[expect(dead_code, reason = "it only has to compile")]
mod compiled {
    use std::time::Duration;

    use stowline::{Config, Drained, Options, Stowline, Submission};

    async fn issue(config: &str, token: &str) -> stowline::Result<Drained> {
        let stowline = Stowline::open("outbox", Config::from_json(config)?, Options::default().token(token))?;
        stowline.submit(Submission::new("stock.issue", r#"{"lines": [{"sku": "A-1", "qty": 4}]}"#).key("form-81"))?;
        stowline.drain(Duration::from_secs(30)).await
    }

    fn open_encrypted(directory: &str, config: Config, key: stowline::EncryptionKey) -> stowline::Result<()> {
        let stowline = Stowline::open(directory, config, Options::default().encryption_key(key))?;
        stowline.summary().map(drop)
    }

    fn scan(stowline: &Stowline) -> stowline::Result<Option<String>> {
        let items = stowline.get_catalog("items", None)?;
        let item = items.find_rows("barcodes", "036000291452")?.pop();
        Ok(item)
    }
}
