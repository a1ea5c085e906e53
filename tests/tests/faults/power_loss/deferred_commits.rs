//! How many syncs the uploader makes, and what a power loss does to the commits that it does not sync.

use std::{collections::HashSet, fs, ops::Range};

use serde_json::{Value, json};
use stowline::{
    DocNo, Document, Error, Options, Refusal, Signoff, State, Stowline, simulation::disable_copy_detection,
};
use stowline_tests::*;

use super::{
    disk::{DiskModel, PowerLoss},
    get_written_bytes, parse_receipt, trace_syscalls,
};

const SUBMIT: &str = "submit --kind note --lines";
const REJECTED_CODE: u32 = 7;

/// The program prints each receipt only after the verdict, so each document is uploaded before the next is submitted.
fn build_online_config(patch: &Value) -> Value {
    merge_json(json!({ "offline": { "enabled": false, "maxRecords": 4 } }), patch)
}

/// Makes `site` an existing backend that responds to every upload with `code`, and returns the config for it.
fn serve_rest(site: &TestSite, is_idempotent: bool, code: u32) -> Value {
    site.server.set_handler(move |_| json_reply(json!({ "code": code })));
    let (routes, reply) = (json!({ "note": "/v1/documents" }), json!({ "codeAt": "/code", "ok": [0] }));
    json!({ "backend": { "protocol": "rest", "idempotent": is_idempotent, "routes": routes, "reply": reply } })
}

fn build_payloads(count: usize) -> Vec<String> {
    (0..count).map(|n| make_large_note(n, 1200).payload).collect()
}

fn is_upload(line: &str) -> bool {
    get_written_bytes(line).starts_with(b"POST /v1/documents")
}

/// The syncs from the upload with the index `uploads.start` to that with `uploads.end`.
fn count_syncs(calls: &str, uploads: Range<usize>) -> usize {
    let lines: Vec<_> = calls.lines().collect();
    let upload_indexes: Vec<_> = (0..lines.len()).filter(|&index| is_upload(lines[index])).collect();
    lines[upload_indexes[uploads.start]..upload_indexes[uploads.end]].iter().filter(|it| it.contains("sync(")).count()
}

#[test]
fn submit_while_online_adds_a_sync_only_where_a_resend_would_not_repeat_the_verdict() {
    let Some(_) = find_tool("strace") else { return };
    for (rest_idempotency, expected_sync_count) in [(None, 0), (Some(true), 2), (Some(false), 2)] {
        let site = TestSite::default();
        let patch = rest_idempotency.map_or(json!({}), |is_idempotent| serve_rest(&site, is_idempotent, 0));
        let calls = trace_syscalls(&site.cli(&build_online_config(&patch)), SUBMIT, &build_payloads(12));
        assert_eq!(count_syncs(&calls, 1..11), 10 * (1 + expected_sync_count), "{patch}");
    }
}

#[test]
fn drain_of_an_idempotent_route_syncs_once_for_each_document() {
    let Some(_) = find_tool("strace") else { return };
    for (is_idempotent, expected_sync_count) in [(true, 1), (false, 2)] {
        let site = TestSite::default();
        let cli = site.cli(&serve_rest(&site, is_idempotent, 0));
        cli.run(SUBMIT, &build_payloads(22).join("\n")).assert_success();
        assert_eq!(count_syncs(&trace_syscalls(&cli, "sync", &[]), 1..21), 20 * expected_sync_count);
    }
}

/// Submits documents while online, and returns how each crash image stores the last one that was sent: its state, if it
/// is in doubt, and if its verdict had been shown.
fn collect_states_after_power_loss(site: &TestSite, patch: &Value) -> HashSet<(State, bool, bool)> {
    let patch = merge_json(build_online_config(patch), &json!({ "offline": { "maxRecords": 100 } }));
    let (cli, config) = (site.cli(&patch), parse_config(&site.config(&patch)));
    let mut disk = DiskModel::new(&cli.store);
    let calls = trace_syscalls(&cli, SUBMIT, &build_payloads(3));
    let doc_numbers: Vec<DocNo> = calls.lines().filter_map(parse_receipt).collect();
    let (images, mut rng) = (create_tmpfs_directory(), fastrand::Rng::with_seed(7));
    let (mut sent_count, mut shown_count, mut states) = (0, 0, HashSet::new());
    for line in calls.lines() {
        let (is_sent, is_shown) = (is_upload(line), parse_receipt(line).is_some());
        (sent_count, shown_count) = (sent_count + usize::from(is_sent), shown_count + usize::from(is_shown));
        if !(disk.apply(line) || is_sent || is_shown) || sent_count == 0 {
            continue;
        }
        let image = images.path().join("store");
        let power_loss =
            if is_sent || is_shown || rng.bool() { PowerLoss::DropUnsynced } else { PowerLoss::TornWrites };
        disk.write_crash_image(power_loss, &image, &mut rng);
        let options = disable_copy_detection(Options::default().without_uploader());
        let stowline = Stowline::open(&image, config.clone(), options).unwrap();
        let doc_no = &doc_numbers[sent_count - 1];
        let Document { state, in_doubt, .. } = stowline.document(doc_no).unwrap().unwrap();
        states.insert((state, in_doubt, shown_count == sent_count));
        if state == State::Pending {
            let refusal = Error::Refused { doc_no: doc_no.clone(), refusal: Refusal::MayBeOnServer };
            assert_eq!(stowline.void(doc_no, &Signoff::new("lead", "entered twice")), Err(refusal));
        }
        drop(stowline);
        fs::remove_dir_all(image).unwrap();
    }
    states
}

#[test]
fn power_loss_after_an_unsynced_claim_or_confirmation_leaves_the_document_in_doubt() {
    let Some(_) = find_tool("strace") else { return };
    let states = collect_states_after_power_loss(&TestSite::default(), &json!({}));
    assert!(states.contains(&(State::Pending, true, false)) && states.contains(&(State::Pending, true, true)));
    assert!(states.iter().all(|&(state, in_doubt, _)| state != State::Pending || in_doubt), "{states:?}");
}

#[test]
fn power_loss_undoes_no_rejection_and_no_last_verdict_of_an_existing_backend() {
    let Some(_) = find_tool("strace") else { return };
    for (is_idempotent, code, expected) in
        [(true, 0, State::Synced), (false, 0, State::Synced), (true, REJECTED_CODE, State::NeedsReview)]
    {
        let site = TestSite::default();
        let states = collect_states_after_power_loss(&site, &serve_rest(&site, is_idempotent, code));
        let shown_states: Vec<_> = states.iter().filter(|(.., is_shown)| *is_shown).map(|it| it.0).collect();
        assert_eq!(shown_states, [expected], "{states:?}");
    }
}
