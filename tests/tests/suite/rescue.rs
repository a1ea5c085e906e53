//! Export on one terminal, import on another.

use std::fs;

use serde_json::json;
use stowline::{Error, Imported, Options, Signoff, State, Stowline, Submission};
use stowline_tests::*;

use crate::{
    empty_patch,
    rest::{code_reply, non_idempotent_config, rest_config},
};

fn open_importer(site: &TestSite) -> Stowline {
    site.open_with(
        "spare",
        &json!({ "terminalId": "WH0099" }),
        Options::default().token(&site.receiver.enroll("WH0099")),
    )
}

#[test]
fn import_keeps_numbers_and_applies_once_when_both_terminals_upload() {
    let (site, file) = (TestSite::default(), "rescue.jsonl");
    let exporter = site.open("broken", &empty_patch());
    let mut numbers = submit_all(&exporter, [make_note(0), Submission::new("stock.issue", "{}")]);
    drain(&exporter);
    numbers.pop();
    site.server.stop();
    numbers
        .extend(submit_all(&exporter, [make_note(1).key("form-1").operator("张"), Submission::new("note", " 1.10\n")]));
    assert_eq!(exporter.export(site.path(file)), Ok(3));
    assert!(matches!(exporter.export(site.path(file)), Err(Error::Storage(_))), "a file is never overwritten");
    drop(exporter);

    site.server.restart();
    let importer = open_importer(&site);
    assert_eq!(importer.import(site.path(file)), Ok(Imported { added: 3, ..Imported::default() }));
    assert_eq!(importer.import(site.path(file)), Ok(Imported { already_here: 3, ..Imported::default() }));
    drain(&importer);
    assert_eq!(get_states(&importer), [State::NeedsReview, State::Synced, State::Synced]);
    assert_eq!(site.receiver.applied_numbers(), numbers);

    let reopened_exporter = site.open("broken", &empty_patch());
    drain(&reopened_exporter);
    assert_eq!((site.receiver.applied_numbers(), reopened_exporter.summary().unwrap().synced), (numbers, 3));
    assert_eq!(site.receiver.feed()[2].payload, " 1.10\n");
}

#[test]
fn exporter_with_rest_sends_duplicate_to_review_and_resends_only_if_idempotent() {
    for (config, uploads, exporter_state) in
        [(rest_config(&json!({})), 2, State::NeedsReview), (non_idempotent_config(), 1, State::NeedsReview)]
    {
        let site = TestSite::default();
        let exporter = site.open_offline("broken", &config);
        submit_notes(&exporter, 0..1);
        exporter.export(site.path("file")).unwrap();
        site.server.set_handler(|_| code_reply(0));
        let importer = site.open("spare", &config);
        importer.import(site.path("file")).unwrap();
        drain(&importer);
        site.server.set_handler(|_| code_reply(1001));
        drain(&site.open("broken", &config));
        assert_eq!((get_states(&importer), get_states(&exporter)), (vec![State::Synced], vec![exporter_state]));
        assert_eq!(site.server.uploads().len(), uploads);
    }
}

#[test]
fn import_rejects_truncated_or_edited_file_but_accepts_crlf() {
    let site = TestSite::default();
    let exporter = site.open_offline("broken", &empty_patch());
    submit_notes(&exporter, 0..3);
    exporter.export(site.path("file")).unwrap();
    let (text, importer) = (fs::read_to_string(site.path("file")).unwrap(), site.open_offline("spare", &empty_patch()));
    let import = |text: &str| {
        fs::write(site.path("changed"), text).unwrap();
        importer.import(site.path("changed"))
    };
    for (changed, cause) in [
        (&*text.lines().take(3).collect::<Vec<_>>().join("\n"), "ends after 2 of its 3"),
        (&text[..text.len() - 20], "line 4: the line is corrupt"),
        (&text.replace(": 1}", ": 7}"), "line 3: the document has been changed"),
        (
            &[0, 2, 1, 3].map(|index| text.lines().nth(index).unwrap()).join("\n"),
            "line 2: the document has been changed or moved",
        ),
        ("sku,qty", "not a Stowline rescue file"),
    ] {
        let error = import(changed).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(get_states(&importer), []);
    assert_eq!(import(&format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"))).unwrap().added, 3);
}

#[test]
fn import_with_conflicting_number_reports_clash() {
    let (site, clock) = (TestSite::default(), TestClock::at("2027-01-04T10:00:00Z"));
    let [a, b] = ["a", "b"]
        .map(|name| site.open_with(name, &empty_patch(), site.options().clock(clock.clone()).without_uploader()));
    let numbers = submit_notes(&a, 0..2);
    submit_notes(&b, 5..6);
    a.export(site.path("file")).unwrap();
    clock.set("2027-01-04T11:00:00Z");
    let imported = b.import(site.path("file")).unwrap();
    assert_eq!((imported.added, imported.clashes), (1, vec![numbers[0].parse().unwrap()]));
    assert_eq!(
        b.submit(make_note(6)).unwrap().doc_no.serial(),
        396_001,
        "the serial must exceed any that the exporter may have issued"
    );
}

#[test]
fn import_with_unknown_outcome_and_non_idempotent_backend_needs_review() {
    let site = TestSite::default();
    for (name, config, imported) in
        [("a", rest_config(&json!({})), State::Pending), ("b", non_idempotent_config(), State::NeedsReview)]
    {
        let mut exporter = VirtualTerminal::new(&config);
        submit_notes(&exporter.stowline, 0..2);
        exporter.stop_during_next_upload(|_, _| code_reply(0));
        exporter.stowline.export(site.path(&format!("{name}.rescue"))).unwrap();
        let importer = site.open_offline(name, &config);
        importer.import(site.path(&format!("{name}.rescue"))).unwrap();
        assert_eq!(get_states(&importer), [imported, State::Pending]);
    }
}

#[test]
fn second_import_after_pruning_sends_to_review_what_may_be_applied_twice_or_was_voided() {
    for (config, expected) in [(rest_config(&json!({})), State::Pending), (non_idempotent_config(), State::NeedsReview)]
    {
        let site = TestSite::default();
        let exporter = site.open_offline("broken", &config);
        let numbers = submit_notes(&exporter, 0..2);
        exporter.export(site.path("file")).unwrap();
        let patch = json!({ "terminalId": "WH0099", "offline": { "maxRecords": 1 } });
        let mut importer = VirtualTerminal::new(&merge_json(config, &patch));
        importer.stowline.import(site.path("file")).unwrap();
        importer
            .stowline
            .void(&numbers[1].parse().unwrap(), &Signoff::new("lead", "entered twice").not_on_server())
            .unwrap();
        submit_notes(&importer.stowline, 2..3);
        importer.run_with(5, |_, _| code_reply(0));

        assert_eq!(importer.stowline.import(site.path("file")).unwrap().added, 2);
        assert_eq!(get_states(&importer.stowline), [State::Synced, expected, State::NeedsReview]);
    }
}

#[test]
fn failed_import_on_the_command_line_creates_no_store() {
    let site = TestSite::default();
    let (exporter, cli) = (site.open_offline("broken", &empty_patch()), site.cli(&empty_patch()));
    fs::write(site.path("photo"), "bytes").unwrap();
    exporter.submit(make_note(0).attach(stowline::Attachment::new("photo", site.path("photo")))).unwrap();
    exporter.export(site.path("file")).unwrap();
    exporter.export_encrypted(site.path("encrypted"), &stowline::EncryptionKey::generate().unwrap()).unwrap();
    let bytes = fs::read(site.path("file")).unwrap();
    fs::write(site.path("truncated"), &bytes[..bytes.len() - 6]).unwrap();
    let import = |name: &str| cli.run(&format!("import {}", site.path(name).display()), "");

    for (name, cause) in [("missing", "cannot read"), ("encrypted", "--rescue-key-file"), ("truncated", "is truncated")]
    {
        let output = import(name);
        assert!(output.status == 1 && output.stderr.contains(cause) && !cli.store.exists(), "{}", output.stderr);
    }
    assert!(import("file").assert_success().stdout.starts_with("1 imported"));
}
