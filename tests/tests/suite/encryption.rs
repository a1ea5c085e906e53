//! Encryption at rest: no plaintext on disk, typed errors for keys, and rescue files.

use std::{assert_matches, fs, path::Path};

use serde_json::{Value, json};
use stowline::{
    Attachment, EncryptionKey, EncryptionProblem, Error, Filter, Options, Page, Reference, Signoff, State, Stowline,
    Submission, Warning,
};
use stowline_tests::*;

use crate::empty_patch;

/// Each kind of content has its own, so that a test can tell which are on disk.
const MARKERS: [&str; 6] =
    ["payload-MARKER", "photo-MARKER", "file-name-MARKER", "reply-MARKER", "rejection-MARKER", "why-MARKER"];

fn create_key(byte: u8) -> EncryptionKey {
    EncryptionKey::from_bytes(&[byte; 32]).unwrap()
}

fn build_options(site: &TestSite, key_byte: Option<u8>) -> Options {
    key_byte.map(create_key).into_iter().fold(site.options().without_uploader(), Options::encryption_key)
}

fn open_store(site: &TestSite, key_byte: Option<u8>) -> stowline::Result<Stowline> {
    Stowline::open(site.path("store"), parse_config(&site.config(&empty_patch())), build_options(site, key_byte))
}

#[track_caller]
fn assert_refused_untouched(site: &TestSite, key_byte: Option<u8>, expected: EncryptionProblem) {
    let files = read_files(&site.path("store"));
    assert_eq!(open_store(site, key_byte).err(), Some(expected.into()));
    assert!(read_files(&site.path("store")) == files, "a file has changed");
}

fn find_markers(path: &Path) -> Vec<&'static str> {
    MARKERS.into_iter().filter(|marker| contains_text(path, marker)).collect()
}

/// More than two chunks, in which no two lines are equal.
fn build_photo() -> String {
    (0..8000).map(|line| format!("photo-MARKER {line}\n")).collect()
}

fn build_note_with_photo(site: &TestSite) -> Submission {
    fs::write(site.path("file-name-MARKER.txt"), build_photo()).unwrap();
    Submission::new("note", r#"{"text": "payload-MARKER", "photo": null}"#)
        .attach(Attachment::new("photo", site.path("file-name-MARKER.txt")))
}

#[track_caller]
fn assert_has_note_with_photo(stowline: &Stowline) {
    let documents = list_documents(stowline);
    let doc_no = &documents.iter().rfind(|it| !it.attachments.is_empty()).unwrap().doc_no;
    assert!(stowline.payload(doc_no).unwrap().unwrap().contains("payload-MARKER"));
    let directory = create_tmpfs_directory();
    stowline.copy_attachment(doc_no, "photo", directory.path().join("photo")).unwrap();
    assert!(fs::read_to_string(directory.path().join("photo")).unwrap() == build_photo());
}

/// Overwrites the database's header, so that the next open recovers it.
fn corrupt_database(site: &TestSite) {
    let path = site.path("store/stowline.db");
    let mut bytes = fs::read(&path).unwrap();
    bytes[..16].fill(0);
    fs::write(path, bytes).unwrap();
}

fn build_rest_patch(max_records: u32) -> Value {
    let routes = json!({ "note": "/notes", "rejected": "/rejected" });
    json!({
        "backend": { "protocol": "rest", "idempotent": true, "reply": "ruoyi", "routes": routes },
        "offline": { "maxRecords": max_records },
    })
}

/// Submits, uploads, rejects, voids, prunes and recovers, and calls `inspect` after each stage.
fn run_life_cycle(site: &TestSite, key_byte: Option<u8>, mut inspect: impl FnMut(&str)) {
    site.server.set_handler(|request| match request.path() {
        "/common/upload" if String::from_utf8_lossy(request.0.body()).contains(&build_photo()) => {
            json_reply(json!({ "code": 200, "url": "reply-MARKER" }))
        }
        "/notes" => json_reply(json!({ "code": 200, "data": "reply-MARKER" })).with_header("etag", "reply-MARKER"),
        "/rejected" => json_reply(json!({ "code": 7, "msg": "rejection-MARKER" })),
        _ => status_reply(404, ""),
    });
    let options = key_byte.map(create_key).into_iter().fold(site.options(), Options::encryption_key);
    let stowline = site.open_with("store", &build_rest_patch(100), build_options(site, key_byte));
    let parent = stowline.submit(build_note_with_photo(site).key("form-1")).unwrap().doc_no;
    stowline
        .submit(Submission::new("note", r#"{"id": null}"#).reference(Reference::new("/id", parent, "/data")))
        .unwrap();
    let rejected = stowline.submit(Submission::new("rejected", "{}")).unwrap().doc_no;
    submit_notes(&stowline, 0..6);
    inspect("submit");

    drain(&site.open_with("store", &build_rest_patch(100), options.clone()));
    assert_eq!(get_states(&stowline)[..3], [State::Synced, State::Synced, State::NeedsReview]);
    assert_eq!(stowline.document(&rejected).unwrap().unwrap().failure.unwrap().reason, "rejection-MARKER");
    stowline.void(&rejected, &Signoff::new("lead", "why-MARKER").not_on_server()).unwrap();
    inspect("upload");

    let pruner = site.open_with("store", &build_rest_patch(2), options);
    wait_until(|| get_states(&stowline).len() <= 2);
    drop(pruner);
    assert!(stowline.submit(build_note_with_photo(site).key("form-1")).unwrap().repeat);
    stowline.submit(build_note_with_photo(site)).unwrap();
    inspect("pruning");

    drop(stowline);
    corrupt_database(site);
    let stowline = open_store(site, key_byte).unwrap();
    assert_matches!(stowline.summary().unwrap().warnings[..], [Warning::StoreDamaged { lost_at_least: 0 }]);
    assert_has_note_with_photo(&stowline);
    inspect("recovery");
}

#[test]
fn encrypted_store_has_no_plaintext_after_submit_upload_pruning_recovery_and_rotation() {
    let site = TestSite::default();
    let assert_no_plaintext = |stage: &str| assert_eq!(find_markers(&site.path("store")), [""; 0], "after {stage}");
    run_life_cycle(&site, Some(1), assert_no_plaintext);

    let options = build_options(&site, Some(2)).previous_encryption_key(create_key(1));
    let rotated = site.open_with("store", &empty_patch(), options);
    assert_has_note_with_photo(&rotated);
    assert_no_plaintext("rotation");
    drop(rotated);
    assert_refused_untouched(&site, Some(1), EncryptionProblem::WrongKey);
    assert_has_note_with_photo(&open_store(&site, Some(2)).unwrap());
}

#[test]
fn open_with_key_removes_all_plaintext_from_existing_store() {
    let site = TestSite::default();
    run_life_cycle(&site, None, |stage| {
        assert!(stage != "upload" || find_markers(&site.path("store")) == MARKERS, "the search misses a marker");
    });
    let documents = open_store(&site, None).unwrap().documents(&Filter::default(), Page::ALL);
    let mut files = read_files(&site.path("store")).into_iter();
    let (recovery_copy, content) = files.find(|(path, _)| path.to_string_lossy().contains("damaged-")).unwrap();

    let stowline = open_store(&site, Some(1)).unwrap();
    assert_eq!(find_markers(&site.path("store")), [""; 0]);
    assert_eq!(stowline.documents(&Filter::default(), Page::ALL), documents);
    assert_has_note_with_photo(&stowline);
    stowline.decrypt_store_file(recovery_copy.with_added_extension("encrypted"), site.path("copy")).unwrap();
    assert!(fs::read(site.path("copy")).unwrap() == content);
}

#[test]
fn open_with_key_recovers_and_encrypts_store_with_corrupt_row() {
    let site = TestSite::default();
    let submissions = vec![Submission::new("note", r#"{"text": "to be corrupted"}"#), build_note_with_photo(&site)];
    open_store(&site, None).unwrap().submit_all(submissions).unwrap();
    let mut bytes = fs::read(site.path("store/stowline.db")).unwrap();
    let offset = bytes.windows(9).position(|window| window == b"corrupted").unwrap();
    bytes[offset] ^= 1;
    fs::write(site.path("store/stowline.db"), bytes).unwrap();

    let stowline = open_store(&site, Some(1)).unwrap();
    assert_eq!(stowline.summary().unwrap().warnings, [Warning::StoreDamaged { lost_at_least: 1 }]);
    assert_eq!(find_markers(&site.path("store")), [""; 0]);
    assert_has_note_with_photo(&stowline);
}

#[test]
fn encrypted_attachment_uploads_from_offsets_inside_chunks() {
    let site = TestSite::default();
    let stowline = site.open_with("store", &empty_patch(), site.options().encryption_key(create_key(1)));
    let doc_no = stowline.submit(build_note_with_photo(&site)).unwrap().doc_no;
    drain(&stowline);
    // The first request has 16 KiB. The receiver confirms a file only if its SHA-256 matches.
    assert_eq!(stowline.document(&doc_no).unwrap().unwrap().attachments[0].state, State::Synced);
}

#[test]
fn open_with_missing_or_wrong_key_changes_nothing_even_if_store_is_corrupt() {
    let site = TestSite::default();
    open_store(&site, Some(1)).unwrap().submit(build_note_with_photo(&site)).unwrap();
    for _ in ["intact", "corrupt"] {
        assert_refused_untouched(&site, None, EncryptionProblem::MissingKey);
        assert_refused_untouched(&site, Some(2), EncryptionProblem::WrongKey);
        corrupt_database(&site);
    }
    assert_has_note_with_photo(&open_store(&site, Some(1)).unwrap());
}

#[test]
fn open_survives_one_corrupt_block_of_key_file_and_refuses_a_lost_or_foreign_one() {
    let (site, other_site) = (TestSite::default(), TestSite::default());
    open_store(&site, Some(1)).unwrap().submit(build_note_with_photo(&site)).unwrap();
    drop(open_store(&other_site, Some(1)).unwrap());
    let (path, original) = (site.path("store/data-key"), fs::read(site.path("store/data-key")).unwrap());

    for content in [vec![0xff; 8192], Vec::new(), fs::read(other_site.path("store/data-key")).unwrap()] {
        fs::write(&path, content).unwrap();
        assert_refused_untouched(&site, Some(1), EncryptionProblem::KeyFileLost);
    }
    fs::remove_file(&path).unwrap();
    for key_byte in [None, Some(1)] {
        assert_refused_untouched(&site, key_byte, EncryptionProblem::KeyFileLost);
    }
    fs::remove_file(site.path("store/register")).unwrap();
    for key_byte in [None, Some(1)] {
        assert_refused_untouched(&site, key_byte, EncryptionProblem::KeyFileLost);
    }
    fs::write(&path, [&[0xff; 4096], &original[4096..]].concat()).unwrap();
    assert_has_note_with_photo(&open_store(&site, Some(1)).unwrap());
}

#[test]
fn other_handle_prevents_encryption_but_not_rotation() {
    let site = TestSite::default();
    let plaintext_handle = open_store(&site, None).unwrap();
    assert_eq!(open_store(&site, Some(1)).err(), Some(EncryptionProblem::StoreInUse.into()));
    assert_eq!(Stowline::is_encrypted(site.path("store")), Ok(false));
    submit_notes(&plaintext_handle, [1]);
    drop(plaintext_handle);

    let old_handle = open_store(&site, Some(1)).unwrap();
    let options = build_options(&site, Some(2)).previous_encryption_key(create_key(1));
    let new_handle = site.open_with("store", &empty_patch(), options);
    old_handle.submit(build_note_with_photo(&site)).unwrap();
    assert_has_note_with_photo(&new_handle);
    assert_eq!(get_states(&new_handle), [State::Pending; 2]);
}

#[test]
fn rescue_file_of_encrypted_store_opens_only_with_rescue_key() {
    let (site, rescue_key) = (TestSite::default(), create_key(9));
    let (stowline, file) = (open_store(&site, Some(1)).unwrap(), site.path("rescue/file"));
    fs::create_dir(site.path("rescue")).unwrap();
    stowline.submit(build_note_with_photo(&site)).unwrap();
    assert_eq!(stowline.export(&file), Err(EncryptionProblem::MissingRescueKey.into()));
    assert_eq!(stowline.export_encrypted(&file, &rescue_key), Ok(1));
    assert_eq!(find_markers(&site.path("rescue")), [""; 0]);

    let importer = site.open_with("importer", &empty_patch(), build_options(&site, Some(2)));
    assert_eq!(importer.import(&file), Err(EncryptionProblem::MissingRescueKey.into()));
    assert_eq!(importer.import_encrypted(&file, &create_key(1)), Err(EncryptionProblem::WrongKey.into()));
    let (bytes, truncated_file) = (fs::read(&file).unwrap(), site.path("truncated"));
    fs::write(&truncated_file, &bytes[..bytes.len() - 1]).unwrap();
    assert_matches!(importer.import_encrypted(&truncated_file, &rescue_key), Err(Error::InvalidInput(_)));
    assert!(Stowline::decrypt_rescue_file(&truncated_file, site.path("plaintext"), &rescue_key).is_err());
    assert_eq!(importer.import_encrypted(&file, &rescue_key).unwrap().added, 1);
    assert_has_note_with_photo(&importer);
    assert_eq!(find_markers(&site.path("importer")), [""; 0]);

    Stowline::decrypt_rescue_file(&file, site.path("plaintext"), &rescue_key).unwrap();
    let plaintext_importer = site.open_offline("plaintext-importer", &empty_patch());
    assert_eq!(plaintext_importer.import(site.path("plaintext")).unwrap().added, 1);
    assert_has_note_with_photo(&plaintext_importer);
}

#[test]
fn command_line_encrypts_only_on_request_and_names_key_problems() {
    let site = TestSite::default();
    let (cli, key_file) = (site.cli(&empty_patch()), site.path("key").display().to_string());
    let assert_fails = |args: &str, expected: &str| {
        let CliOutput { status, stderr, .. } = cli.run(args, "");
        assert!(status == 1 && stderr.contains(expected), "{args}: {stderr}");
    };
    cli.run("submit --kind note", r#"{"text": "payload-MARKER"}"#).assert_success();
    cli.run(&format!("generate-key {key_file}"), "").assert_success();
    assert_fails(&format!("generate-key {key_file}"), "File exists");
    assert_fails(&format!("--key-file {key_file} status"), "the store is not encrypted");
    assert_fails(&format!("--key-file {} encrypt", cli.config.display()), "64 hexadecimal digits");
    assert_fails("encrypt", "give --key-file");
    cli.run(&format!("--key-file {key_file} encrypt"), "").assert_success();
    assert_eq!(find_markers(&cli.store), [""; 0]);

    assert_fails("status", "no key was given");
    assert_fails(&format!("--key-file {key_file} export {key_file}.rescue"), "needs a rescue key");
    let list_with = |key: String| cli.command("list").env("STOWLINE_KEY", key).output().unwrap();
    assert!(String::from_utf8_lossy(&list_with(create_key(1).to_hex()).stderr).contains("wrong key"));
    assert!(String::from_utf8_lossy(&list_with(fs::read_to_string(&key_file).unwrap()).stdout).contains("WH0007"));
}
