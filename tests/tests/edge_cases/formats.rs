//! Stores of format 1, and the rescue files of version 0.1.0.

use std::{fs, path::Path};

use serde_json::{Value, json};
use stowline::{CredentialsRequest, FixedCredentials, Options, Signoff, State, Stowline, Warning};
use stowline_tests::*;

use crate::recovery::{flip_bit_in, list_backups};

/// Written by `stowline export` of version 0.1.0: a rejected document, then two pending ones.
const RELEASED_RESCUE_FILE: &str = include_str!("rescue-0.1.0.jsonl");

fn restore_format_1_store(site: &TestSite) {
    copy_store_directory(Path::new(FORMAT_1_STORE), &site.path("store"));
}

#[test]
fn open_of_format_1_store_with_corrupt_document_keeps_others_with_their_progress() {
    let site = TestSite::default();
    restore_format_1_store(&site);
    let mut expected = list_documents(&site.open_offline("store", &json!({})));
    expected.pop();

    restore_format_1_store(&site);
    flip_bit_in(&site.path("store"), &make_note(3).payload);
    let recovered = site.open_offline("store", &json!({}));

    assert_eq!(list_documents(&recovered), expected);
    assert_eq!(recovered.summary().unwrap().warnings[0], Warning::StoreDamaged { lost_at_least: 1 });
    assert!(recovered.submit(make_note(0).key("pruned")).unwrap().repeat);
    assert_eq!(list_backups(&site.path("store")).len(), 1);
}

#[test]
fn open_of_format_1_store_with_any_zeroed_page_recovers_at_most_once_and_reports_loss() {
    const PAGE_BYTES: usize = 512;
    let (site, directory) = (TestSite::default(), create_tmpfs_directory());
    let (store, original) =
        (directory.path().join("store"), fs::read(Path::new(FORMAT_1_STORE).join("stowline.db")).unwrap());
    let open_with_database = |bytes: &[u8]| {
        copy_store_directory(Path::new(FORMAT_1_STORE), &store);
        fs::write(store.join("stowline.db"), bytes).unwrap();
        Stowline::open(&store, parse_config(&site.config(&json!({}))), site.options().without_uploader())
    };
    let intact_documents = list_documents(&open_with_database(&original).unwrap());
    for offset in (0..original.len()).step_by(PAGE_BYTES) {
        let mut bytes = original.clone();
        bytes[offset..][..PAGE_BYTES].fill(0);

        let stowline = open_with_database(&bytes).unwrap_or_else(|error| panic!("offset {offset}: {error}"));

        stowline.submit(make_note(9)).unwrap();
        stowline.streams().unwrap();
        let mut documents = list_documents(&stowline);
        documents.pop();
        assert!(documents.len() >= intact_documents.len() / 2, "offset {offset}: {} documents", documents.len());
        let is_reported = matches!(stowline.summary().unwrap().warnings.first(), Some(Warning::StoreDamaged { .. }));
        assert!(is_reported || documents == intact_documents, "offset {offset}");
        assert_eq!(list_backups(&store).len(), usize::from(is_reported), "offset {offset}");
    }
}

#[test]
fn import_of_released_rescue_file_keeps_progress_and_exports_same_format() {
    let site = TestSite::default();
    fs::write(site.path("released"), RELEASED_RESCUE_FILE).unwrap();
    let stowline = site.open_offline("store", &json!({}));

    assert_eq!(stowline.import(site.path("released")).unwrap().added, 3);
    assert_eq!(get_states(&stowline), [State::NeedsReview, State::Pending, State::Pending]);

    stowline.export(site.path("exported")).unwrap();
    // An import makes every outcome unknown, which changes the line's digest too.
    let parse_line = |line: &str| {
        let changed_members = json!({ "exportedAt": 0, "sha256": "", "document": { "inDoubt": true } });
        merge_json(serde_json::from_str(line).unwrap(), &changed_members)
    };
    let parse_file = |text: &str| text.lines().map(parse_line).collect::<Vec<Value>>();
    assert_eq!(parse_file(&fs::read_to_string(site.path("exported")).unwrap()), parse_file(RELEASED_RESCUE_FILE));
}

#[test]
fn import_after_send_for_uploads_with_supervisors_credentials() {
    let site = TestSite::default();
    let exporter = site.open_offline("broken", &json!({}));
    let numbers = submit_all(&exporter, [make_note(0).operator("left")]);
    exporter.send_for("left", &Signoff::new("supervisor", "has left")).unwrap();
    exporter.export(site.path("rescue")).unwrap();
    let token = site.token.clone();
    let options = Options::default().credentials(move |request: CredentialsRequest| {
        let is_signed_in = request.operator.as_deref() != Some("left");
        std::future::ready(is_signed_in.then(|| FixedCredentials::bearer(&token).0).ok_or("signed out".into()))
    });
    let importer = site.open_with("spare", &json!({}), options);

    importer.import(site.path("rescue")).unwrap();
    drain(&importer);

    assert_eq!(site.receiver.applied_numbers(), numbers);
    assert_eq!(site.receiver.feed()[0].operator.as_deref(), Some("left"));
}
