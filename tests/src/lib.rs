//! Shared test fixtures: the real receiver, a mock HTTP server that injects faults, and a terminal on virtual time.

mod clock;
mod exchange;
mod list_backend;
mod mock_server;
mod nginx;
mod openssl;
mod programs;
mod receiver;
mod receiver_process;
mod request_decoder;
pub mod simulation;
mod site;
mod small_disk;
mod virtual_time;

use std::{
    collections::BTreeMap,
    fs,
    net::{SocketAddr, TcpListener},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

pub use clock::TestClock;
pub use exchange::{Reply, Request, challenge_reply, json_reply, status_reply};
pub use list_backend::ListBackend;
pub use mock_server::MockHttpServer;
pub use nginx::NginxProcess;
pub use openssl::run_openssl;
pub use programs::{ChildGuard, Cli, CliOutput, find_program, find_tool, require_or_skip};
pub use receiver::TestReceiver;
pub use receiver_process::ReceiverProcess;
use serde_json::Value;
pub use site::TestSite;
pub use small_disk::SmallDisk;
use stowline::{Config, Document, Filter, Page, State, Stowline, Submission};
pub use virtual_time::VirtualTerminal;

/// The timeout of every wait in a test. It only bounds a failing test, and is not a performance assertion.
pub const TEST_TIMEOUT: Duration = Duration::from_secs(60);

/// A closed store that version 0.1.0 wrote.
pub const FORMAT_1_STORE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/format-1/store");

/// Polls `condition` until it is true. Panics after [`TEST_TIMEOUT`].
#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + TEST_TIMEOUT;
    while !condition() {
        assert!(Instant::now() < deadline, "condition still false after {TEST_TIMEOUT:?}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A loopback address whose port is unused now, for a child process to listen on.
pub fn find_free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

/// Creates a temporary directory on tmpfs if available, for tests that do not depend on `fsync`.
pub fn create_tmpfs_directory() -> tempfile::TempDir {
    tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap()
}

/// Replaces the directory `to` with a copy of `from`: a closed store, or a receiver's attachments.
pub fn copy_store_directory(from: &Path, to: &Path) {
    _ = fs::remove_dir_all(to);
    fs::create_dir(to).unwrap();
    // The `reserve` file has no content, and the store recreates it.
    for file in fs::read_dir(from).unwrap().map(Result::unwrap).filter(|file| file.file_name() != "reserve") {
        match file.path().is_dir() {
            true => copy_store_directory(&file.path(), &to.join(file.file_name())),
            false => _ = fs::copy(file.path(), to.join(file.file_name())).unwrap(),
        }
    }
}

/// The content of every file below `directory`, which no handle may have open.
pub fn read_files(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let read_entry = |path: PathBuf| match path.is_dir() {
        true => read_files(&path),
        false => BTreeMap::from([(path.clone(), fs::read(path).unwrap())]),
    };
    fs::read_dir(directory).unwrap().flat_map(|entry| read_entry(entry.unwrap().path())).collect()
}

/// Whether any file below `directory` contains `text`. Another process searches, because closing a database file would
/// release this one's SQLite locks.
pub fn contains_text(directory: &Path, text: &str) -> bool {
    let mut grep = std::process::Command::new("grep");
    let status = grep.args(["-rqF", text]).arg(directory).env("LC_ALL", "C").status().unwrap();
    assert!(matches!(status.code(), Some(0 | 1)), "grep: {status}");
    status.success()
}

/// A config with short retry intervals, merged with `patch`.
fn build_test_config(terminal_id: &str, url: &str, patch: &Value) -> Value {
    let queue = serde_json::json!({ "maxRetry": 2, "flushIntervalMs": 200, "backoff": { "baseMs": 10, "capMs": 50 } });
    merge_json(serde_json::json!({ "terminalId": terminal_id, "backend": { "url": url }, "queue": queue }), patch)
}

/// A config patch for an existing backend that takes notes at `/notes`. `reply` is a preset's name or a rule.
pub fn make_rest_patch(is_idempotent: bool, reply: impl Into<Value>) -> Value {
    let (reply, routes) = (reply.into(), serde_json::json!({ "note": "/notes" }));
    serde_json::json!({ "backend": {
        "protocol": "rest", "idempotent": is_idempotent, "reply": reply, "routes": routes,
    } })
}

/// Merges the members of `patch` into `base`, recursively.
pub fn merge_json(mut base: Value, patch: &Value) -> Value {
    let (Some(members), Some(patch_members)) = (base.as_object_mut(), patch.as_object()) else { return patch.clone() };
    for (name, change) in patch_members {
        let old = members.remove(name).unwrap_or_default();
        members.insert(name.clone(), merge_json(old, change));
    }
    base
}

/// Whether `actual` contains all of `expected`. A later version may add object members.
pub fn includes_json(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(actual), Value::Object(expected)) => expected
            .iter()
            .all(|(name, expected)| actual.get(name).is_some_and(|actual| includes_json(actual, expected))),
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len()
                && actual.iter().zip(expected).all(|(actual, expected)| includes_json(actual, expected))
        }
        _ => actual == expected,
    }
}

pub fn parse_config(json: &Value) -> Config {
    Config::from_json(&json.to_string()).unwrap()
}

/// A document of a kind with no business rule.
pub fn make_note(n: usize) -> Submission {
    Submission::new("note", format!(r#"{{"n": {n}}}"#))
}

/// A note of about `bytes` bytes with random, poorly compressible content.
pub fn make_large_note(n: usize, bytes: usize) -> Submission {
    let mut rng = fastrand::Rng::with_seed(n as u64);
    let noise: String = std::iter::repeat_with(|| rng.alphanumeric()).take(bytes).collect();
    Submission::new("note", format!(r#"{{"n": {n}, "noise": "{noise}"}}"#))
}

/// Submits one note per element of `ids` in one transaction, and returns the document numbers.
pub fn submit_notes(stowline: &Stowline, ids: impl IntoIterator<Item = usize>) -> Vec<String> {
    submit_all(stowline, ids.into_iter().map(make_note))
}

pub fn submit_all(stowline: &Stowline, submissions: impl IntoIterator<Item = Submission>) -> Vec<String> {
    let receipts = stowline.submit_all(submissions.into_iter().collect()).unwrap();
    receipts.iter().map(|receipt| receipt.doc_no.to_string()).collect()
}

/// Appends one reading per element of `ids` to the stream `gas`, with random, poorly compressible values.
#[track_caller]
pub fn append_random_readings(stowline: &Stowline, ids: std::ops::RangeInclusive<i64>) {
    let reading = |n: i64| stowline::Reading {
        ts: n,
        point: "ch4".into(),
        value: fastrand::Rng::with_seed(n as u64).f64(),
        quality: 0,
    };
    assert_eq!(stowline.append_all("gas", ids.map(reading).collect()), Ok(vec![]));
}

/// Every document, by sequence.
#[track_caller]
pub fn list_documents(stowline: &Stowline) -> Vec<Document> {
    stowline.documents(&Filter::default(), Page::ALL).unwrap()
}

/// The state of every document, by sequence.
pub fn get_states(stowline: &Stowline) -> Vec<State> {
    list_documents(stowline).iter().map(|document| document.state).collect()
}

#[track_caller]
pub fn drain(stowline: &Stowline) {
    let drained = pollster::block_on(stowline.drain(TEST_TIMEOUT));
    assert_eq!(drained, Ok(stowline::Drained::Done), "{:?}", stowline.summary());
}
