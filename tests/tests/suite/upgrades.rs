//! This version's programs together with those of the previous release, which `cargo xtask upgrades` builds.

use std::{
    env,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Stdio,
};

use serde_json::{Value, json};
use stowline_protocol::DOCUMENTS_PATH;
use stowline_tests::*;

use crate::fixtures::{ENCRYPTED_STORE, FIXTURES, RESCUE_FILES};

/// Enough documents for several compressed requests.
const NOTE_COUNT: usize = 600;
const READING_COUNT: usize = 50;
const SIGNOFF: &str = "--who lead --why checked";

fn find_previous_program(name: &str) -> PathBuf {
    Path::new(&env::var("STOWLINE_PREVIOUS_PROGRAMS").expect("STOWLINE_PREVIOUS_PROGRAMS is not set")).join(name)
}

fn format_issue(quantity: i32) -> String {
    format!(r#"{{"lines": [{{"sku": "A-1", "qty": {quantity}}}]}}"#)
}

/// A receiver and one terminal.
struct Deployment {
    receiver: ReceiverProcess,
    terminal: Cli,
    /// The numbers of the documents that the receiver must have applied once the terminal has synced, in order.
    expected_numbers: Vec<Value>,
    directory: tempfile::TempDir,
}

impl Deployment {
    fn start(terminal_program: PathBuf, receiver_program: PathBuf, database_url: Option<String>) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let receiver = ReceiverProcess::start_with(directory.path(), receiver_program, database_url);
        let items = directory.path().join("items.csv");
        fs::write(&items, "sku,name,price,qty\nA-1,冻虾仁,12.50,10").unwrap();
        receiver.run(&["import", "items", items.to_str().unwrap()]);
        let terminal =
            Cli { program: terminal_program, ..receiver.cli("WH0007", &json!({ "submit": { "timeoutMs": 60_000 } })) };
        Self { receiver, terminal, expected_numbers: Vec::new(), directory }
    }

    fn run(&self, args: &str, input: &str) -> Vec<Value> {
        self.terminal.run(&format!("--json {args}"), input).assert_success().lines()
    }

    /// Submits documents that the receiver accepts.
    fn submit_valid(&mut self, args: &str, input: &str) {
        let receipts = self.run(&format!("submit {args}"), input);
        self.expected_numbers.extend(receipts.iter().map(|receipt| receipt["docNo"].clone()));
    }

    fn append_readings(&self) {
        let format_reading = |index| {
            format!("{}\n", json!({ "ts": 1_798_000_000_000 + index, "point": "ch4", "value": 0.5, "quality": 0 }))
        };
        self.run("stream append gas", &(0..READING_COUNT).map(format_reading).collect::<String>());
    }

    fn count_documents(&self, state: &str) -> usize {
        self.run(&format!("list --state {state}"), "").len()
    }

    /// Leaves documents in every state, unconfirmed readings, and the receiver stopped.
    fn write_history(&mut self) {
        self.submit_valid(
            "--kind note --lines",
            &(0..NOTE_COUNT).map(|n| make_note(n).payload + "\n").collect::<String>(),
        );
        self.submit_valid("--kind stock.issue --key form-1 --order-key A-1 --operator 张", &format_issue(4));
        // The receiver holds the first and rejects the others.
        let [_, _, to_void, to_confirm, to_replace] = [90, -1, -2, -3, -4].map(|quantity| {
            self.run("submit --kind stock.issue", &format_issue(quantity))[0]["docNo"].as_str().unwrap().to_owned()
        });
        self.append_readings();
        self.run("sync", "");
        self.run(&format!("void {to_void} {SIGNOFF}"), "");
        self.run(&format!("confirm {to_confirm} {SIGNOFF}"), "");
        let replacement = self.run(&format!("replace {to_replace} {SIGNOFF}"), &format_issue(1));
        self.expected_numbers.push(replacement[0]["docNo"].clone());

        self.run("sync", "");

        self.submit_valid("--kind note", r#"{"state": "inFlight"}"#);
        let uploader = self.start_unanswered_upload();
        self.submit_valid("--kind note", r#"{"state": "pending"}"#);
        self.append_readings();
        let states = ["pending", "inFlight", "synced", "needsReview", "voided"];
        assert_eq!(states.map(|state| self.count_documents(state)), [1, 1, NOTE_COUNT + 3, 2, 2]);
        // Last, because the next program to open the store makes the in-flight document pending.
        drop(uploader);
        self.receiver.kill();
    }

    /// Starts an uploader whose credentials program suspends the receiver just before documents are sent.
    fn start_unanswered_upload(&self) -> ChildGuard {
        let (process_id, token) = (self.receiver.get_process_id(), &self.terminal.token);
        let script = format!(
            "#!/bin/sh\ncase $STOWLINE_URL in *{DOCUMENTS_PATH}) kill -STOP {process_id};; esac\n\
             echo 'Authorization: Bearer {token}'\n"
        );
        let program = self.directory.path().join("credentials");
        fs::write(&program, script).unwrap();
        fs::set_permissions(&program, Permissions::from_mode(0o700)).unwrap();
        let mut command = self.terminal.command("run");
        let uploader = ChildGuard::spawn(command.env("STOWLINE_CREDENTIALS", program).stderr(Stdio::null()));
        wait_until(|| self.count_documents("inFlight") == 1);
        uploader
    }

    /// What both programs print about their data.
    fn read_contents(&self) -> Value {
        let documents = self.run("list", "");
        let show = |document: &Value| self.run(&format!("show {}", document["docNo"].as_str().unwrap()), "");
        json!({
            "details": documents[NOTE_COUNT - 1..].iter().flat_map(show).collect::<Vec<_>>(),
            "documents": documents,
            "acts": self.run("acts", ""),
            "feed": self.receiver.lines(&["feed"]),
            "readings": self.receiver.lines(&["readings", "WH0007", "gas"]),
        })
    }

    #[track_caller]
    fn assert_each_document_applied_once(&self) {
        let applied_numbers: Vec<_> =
            self.receiver.lines(&["feed"]).iter().map(|entry| entry["docNo"].clone()).collect();
        assert_eq!(applied_numbers, self.expected_numbers);
        let items = self.receiver.run(&["export", "items"]);
        assert_eq!(
            items.lines().nth(1).unwrap().split(',').take(4).collect::<Vec<_>>(),
            ["A-1", "冻虾仁", "12.50", "5"]
        );
    }

    #[track_caller]
    fn assert_sync_completes(&self) {
        self.run("sync", "");
        self.assert_each_document_applied_once();
        assert_eq!(["pending", "inFlight", "needsReview"].map(|state| self.count_documents(state)), [0, 0, 2]);
        assert_eq!(self.receiver.lines(&["readings", "WH0007", "gas"]).len(), 2 * READING_COUNT);
        assert_eq!(
            self.run("submit --kind stock.issue --key form-1", &format_issue(4))[0]["docNo"],
            self.expected_numbers[NOTE_COUNT]
        );
    }
}

fn assert_versions_interoperate(terminal_program: PathBuf, receiver_program: PathBuf) {
    let mut deployment = Deployment::start(terminal_program, receiver_program, None);
    deployment.write_history();
    deployment.receiver.kill_and_restart();
    deployment.assert_sync_completes();
}

#[test]
#[ignore = "run by `cargo xtask upgrades`"]
fn previous_terminal_uploads_to_current_receiver() {
    assert_versions_interoperate(find_previous_program("stowline"), find_program("stowline-server"));
}

#[test]
#[ignore = "run by `cargo xtask upgrades`"]
fn current_terminal_uploads_to_previous_receiver() {
    assert_versions_interoperate(find_program("stowline"), find_previous_program("stowline-server"));
}

fn assert_upgrade_keeps_all_data(database_url: Option<String>) {
    let previous_receiver = find_previous_program("stowline-server");
    let mut deployment = Deployment::start(find_previous_program("stowline"), previous_receiver.clone(), database_url);
    deployment.write_history();
    // The previous program reads a copy, so that the store is migrated with its in-flight document.
    let (store, copy) = (deployment.terminal.store.clone(), deployment.directory.path().join("copy"));
    copy_store_directory(&store, &copy);
    deployment.terminal.store = copy;
    let expected = deployment.read_contents();
    let rescue_file = deployment.directory.path().join("rescue.jsonl");
    deployment.run(&format!("export {}", rescue_file.display()), "");

    deployment.terminal.store = store;
    deployment.terminal.program = find_program("stowline");
    deployment.receiver.program = find_program("stowline-server");
    deployment.receiver.kill_and_restart();
    let actual = deployment.read_contents();
    for (name, expected) in expected.as_object().unwrap() {
        let [actual, expected] = [&actual[name], expected].map(|list| list.as_array().unwrap());
        assert_eq!(actual.len(), expected.len(), "{name}");
        for (actual, expected) in actual.iter().zip(expected) {
            assert!(includes_json(actual, expected), "{name}: expected {expected}, got {actual}");
        }
    }

    let importer = deployment.receiver.cli("WH0008", &json!({}));
    importer.run(&format!("import {}", rescue_file.display()), "").assert_success();
    importer.run("sync", "").assert_success();
    deployment.assert_each_document_applied_once();
    deployment.assert_sync_completes();

    deployment.receiver.kill();
    let contents = deployment.read_contents();
    deployment.receiver.program = previous_receiver;
    let output = deployment.receiver.command(&["revoke", "WH0007"]).output().unwrap();
    assert_refused(output.status.code().unwrap(), &String::from_utf8_lossy(&output.stderr), "upgrade stowline-server");
    deployment.receiver.program = find_program("stowline-server");
    assert!(deployment.read_contents() == contents, "the previous receiver has changed the database");
    deployment.receiver.kill_and_restart();
    deployment.submit_valid("--kind note", "{}");
    deployment.assert_sync_completes();
}

#[test]
#[ignore = "run by `cargo xtask upgrades`"]
fn upgrade_keeps_store_rescue_file_and_sqlite_database() {
    assert_upgrade_keeps_all_data(None);
}

#[test]
#[ignore = "run by `cargo xtask upgrades`"]
fn upgrade_keeps_store_rescue_file_and_postgres_database() {
    assert_upgrade_keeps_all_data(Some(env::var("STOWLINE_TEST_POSTGRES").expect("STOWLINE_TEST_POSTGRES is not set")));
}

#[track_caller]
fn assert_refused(exit_status: i32, message: &str, expected: &str) {
    assert!(exit_status == 1 && message.contains(expected), "exit status {exit_status}: {message}");
}

#[test]
#[ignore = "run by `cargo xtask upgrades`"]
fn previous_terminal_refuses_format_2_store_and_changes_no_file() {
    for store_name in ["store", ENCRYPTED_STORE] {
        let site = TestSite::default();
        let terminal = Cli { program: find_previous_program("stowline"), ..site.cli(&json!({})) };
        copy_store_directory(&Path::new(FIXTURES).join("format-2").join(store_name), &terminal.store);
        let files = read_files(&terminal.store);

        for args in ["status", "submit --kind note", "sync"] {
            let output = terminal.run(args, "{}");
            assert_refused(output.status, &output.stderr, "the store has format 2, and this version");
            let mut new_files = read_files(&terminal.store);
            // SQLite creates a WAL and its index even for a reader.
            new_files.remove(&terminal.store.join("stowline.db-shm"));
            assert_eq!(new_files.remove(&terminal.store.join("stowline.db-wal")).unwrap_or_default(), b"");
            assert!(new_files == files, "`{args}` has changed a file of {store_name}");
        }
    }
}

#[test]
#[ignore = "run by `cargo xtask upgrades`"]
fn previous_terminal_refuses_newer_rescue_files_and_imports_nothing() {
    let site = TestSite::default();
    let terminal = Cli { program: find_previous_program("stowline"), ..site.cli(&json!({})) };
    for file in fs::read_dir(Path::new(FIXTURES).join("format-2").join(RESCUE_FILES)).unwrap() {
        let output = terminal.run(&format!("import {}", file.unwrap().path().display()), "");
        assert_refused(output.status, &output.stderr, "a newer Stowline wrote this file");
    }
    assert_eq!(terminal.run("--json list", "").assert_success().stdout, "");
}
