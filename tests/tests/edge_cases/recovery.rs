//! What a recovery preserves, and how often one runs.

use std::{
    collections::BTreeSet,
    fs,
    path::Path,
    sync::atomic::{AtomicUsize, Ordering},
};

use serde_json::{Value, json};
use stowline::{Filter, Page, Reading, Signoff, State, Stowline, Submission, Warning};
use stowline_tests::*;

/// Flips one bit of every occurrence of `text` in the database of the closed store. The file keeps its inode.
pub fn flip_bit_in(store: &Path, text: &str) {
    let path = store.join("stowline.db");
    let mut bytes = fs::read(&path).unwrap();
    let offsets: Vec<_> = (0..bytes.len()).filter(|&offset| bytes[offset..].starts_with(text.as_bytes())).collect();
    assert!(!offsets.is_empty(), "{text} is not in the database");
    offsets.into_iter().for_each(|offset| bytes[offset] ^= 0x80);
    fs::write(path, bytes).unwrap();
}

pub fn list_backups(store: &Path) -> BTreeSet<String> {
    let names = fs::read_dir(store).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.starts_with("damaged-")).collect()
}

/// Opens the store after corrupting a new, unrelated document, which causes a recovery.
fn open_after_recovery(site: &TestSite, patch: &Value) -> Stowline {
    let submission = Submission::new("note", r#"{"text": "to be corrupted"}"#);
    let doc_no = site.open_offline("store", patch).submit(submission).unwrap().doc_no;
    flip_bit_in(&site.path("store"), "to be corrupted");
    let stowline = site.open_offline("store", patch);
    assert_eq!(stowline.payload(&doc_no), Ok(None));
    stowline
}

#[test]
fn recovery_after_a_power_cut_has_left_a_stale_or_empty_marker_keeps_later_documents() {
    let site = TestSite::default();
    let (store, mut numbers) = (site.path("store"), Vec::new());
    drop(open_after_recovery(&site, &json!({})));

    for marker in [list_backups(&store).pop_first().unwrap(), String::new(), String::new()] {
        numbers.extend(submit_notes(&site.open_offline("store", &json!({})), 0..1));
        fs::write(store.join("damaged"), marker).unwrap();

        let documents = list_documents(&site.open_offline("store", &json!({})));

        assert_eq!(documents.iter().map(|document| document.doc_no.to_string()).collect::<Vec<_>>(), numbers);
    }
}

#[test]
fn drain_with_flipped_bit_in_sender_reply_or_point_recovers_once_and_continues() {
    for text in ["supervisor-7", "unique-point", "remaining"] {
        let site = TestSite::default();
        site.intercept_uploads(|request, receiver| {
            receiver.handle(request).with_edited_json(|body| {
                if let Some(verdict) = body.pointer_mut("/verdicts/0") {
                    verdict["result"] = json!({ "remaining": 96 });
                }
            })
        });
        let online = site.open("store", &json!({}));
        let mut numbers = submit_all(&online, [make_note(0)]);
        drain(&online);
        drop(online);
        let offline = site.open_offline("store", &json!({}));
        numbers.extend(submit_all(&offline, [make_note(1).operator("left"), make_note(2)]));
        offline.send_for("left", &Signoff::new("supervisor-7", "has left")).unwrap();
        offline.append("gas", Reading { ts: 1, point: "unique-point".into(), value: 0.5, quality: 0 }).unwrap();
        drop(offline);

        flip_bit_in(&site.path("store"), text);
        for id in 3..5 {
            let stowline = site.open("store", &json!({}));
            list_documents(&stowline);
            numbers.extend(submit_notes(&stowline, id..id + 1));
            drain(&stowline);
        }

        assert_eq!(list_backups(&site.path("store")).len(), 1, "{text}");
        assert_eq!(site.receiver.applied_numbers(), numbers, "{text}");
    }
}

#[test]
fn drain_with_flipped_bit_at_random_offset_recovers_at_most_once_and_continues() {
    let (site, directory, mut rng) = (TestSite::default(), create_tmpfs_directory(), fastrand::Rng::with_seed(7));
    let (store, clock) = (directory.path().join("store"), TestClock::at("2027-01-04T10:00:00Z"));
    let options = site.options().clock(clock);
    let online = site.open_with("original", &json!({}), options.clone());
    let submissions = (0..6).map(|n| make_note(n).key(n.to_string())).chain([Submission::new("stock.issue", "{}")]);
    submit_all(&online, submissions.chain([make_note(6)]).map(|it| it.operator("张").order_keys(["A-1"])));
    drain(&online);
    drop(online);
    let offline = site.open_with("original", &json!({}), options.clone().without_uploader());
    submit_notes(&offline, 7..12);
    append_random_readings(&offline, 1..=20);
    drop(offline);
    let (original, backup) = (fs::read(site.path("original/stowline.db")).unwrap(), site.receiver.backup());
    // Most zero bytes are unused space.
    let offsets: Vec<_> = (0..original.len()).filter(|&offset| original[offset] != 0).collect();

    let mut recovery_count = 0;
    for _ in 0..50 {
        let (offset, bit, mut bytes) = (offsets[rng.usize(..offsets.len())], rng.u8(..8), original.clone());
        bytes[offset] ^= 1 << bit;
        site.receiver.restore(&backup);
        copy_store_directory(&site.path("original"), &store);
        fs::write(store.join("stowline.db"), bytes).unwrap();
        let label = format!("offset {offset}, bit {bit}");

        let stowline = Stowline::open(&store, parse_config(&site.config(&json!({}))), options.clone()).expect(&label);
        let doc_no = stowline.submit(make_note(99).key("new")).expect(&label).doc_no;
        drain(&stowline);
        stowline.documents(&Filter::default(), Page::ALL).expect(&label);
        drop(stowline);

        assert!(site.receiver.applied_numbers().contains(&doc_no.to_string()), "{label}");
        assert!(list_backups(&store).len() <= 1, "{label}");
        recovery_count += list_backups(&store).len();
    }
    assert!(recovery_count > 0);
}

#[test]
fn recovery_repeated_five_times_keeps_newest_three_backups() {
    let site = TestSite::default();
    let mut created = BTreeSet::new();
    for _ in 0..5 {
        drop(open_after_recovery(&site, &json!({})));
        created.extend(list_backups(&site.path("store")));
    }

    assert_eq!(created.len(), 5);
    assert_eq!(list_backups(&site.path("store")), created.into_iter().skip(2).collect());
}

#[test]
fn recovery_keeps_count_of_lost_history_and_pending_report_of_pruned_documents() {
    for is_reported_before_recovery in [true, false] {
        let (site, patch) = (TestSite::default(), json!({ "offline": { "maxRecords": 2 } }));
        let (stowline, backup) = (site.open("store", &patch), site.receiver.backup());
        submit_notes(&stowline, 0..6);
        drain(&stowline);
        wait_until(|| get_states(&stowline).len() == 2);
        site.receiver.restore(&backup);
        if is_reported_before_recovery {
            drain(&stowline);
        } else {
            // The first response reveals the restore, and no later request is answered.
            let (receiver, request_count) = (site.receiver.clone(), AtomicUsize::new(0));
            site.server.set_handler(move |request| {
                let is_first = request_count.fetch_add(1, Ordering::SeqCst) == 0;
                if is_first { receiver.handle(request) } else { Reply::Disconnect }
            });
            stowline.sync_now();
            wait_until(|| stowline.summary().unwrap().synced == 0);
        }
        drop(stowline);

        drop(open_after_recovery(&site, &patch));
        site.stop_intercepting();
        let recovered = site.open("store", &patch);
        drain(&recovered);

        let expected = [Warning::StoreDamaged { lost_at_least: 1 }, Warning::HistoryLost { documents: 4 }];
        assert_eq!(recovered.summary().unwrap().warnings, expected, "reported: {is_reported_before_recovery}");
    }
}

#[test]
fn duplicate_response_after_recovery_or_import_confirms_only_document_with_lost_response() {
    let reply = json!({ "codeAt": "/code", "ok": [0], "duplicate": [1001] });
    let (site, patch) = (TestSite::default(), make_rest_patch(true, reply));
    site.server.set_handler(|request| if request.is_probe() { status_reply(200, "") } else { Reply::Hang });
    let stowline = site.open("store", &patch);
    submit_notes(&stowline, 0..2);
    wait_until(|| !site.server.uploads().is_empty());
    drop(stowline);
    site.server.set_handler(|_| json_reply(json!({ "code": 1001 })));

    open_after_recovery(&site, &patch).export(site.path("rescue")).unwrap();
    site.open_offline("spare", &patch).import(site.path("rescue")).unwrap();

    for name in ["store", "spare"] {
        let stowline = site.open(name, &patch);
        drain(&stowline);
        assert_eq!(get_states(&stowline), [State::Synced, State::NeedsReview], "{name}");
    }
}

#[test]
fn recovery_of_non_idempotent_store_does_not_treat_it_as_copy() {
    let (site, patch) = (TestSite::default(), make_rest_patch(false, "httpStatus"));
    submit_notes(&site.open_offline("store", &patch), 0..3);

    drop(open_after_recovery(&site, &patch));

    assert_eq!(get_states(&site.open_offline("store", &patch)), [State::Pending; 3]);
}
