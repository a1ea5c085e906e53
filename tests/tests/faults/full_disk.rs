//! A real file system that has no space left.

use std::fs;

use serde_json::json;
use stowline::{Error, Stowline};
use stowline_tests::*;

fn submit_until_full(stowline: &Stowline) -> Vec<String> {
    let mut numbers = Vec::new();
    loop {
        match stowline.submit(make_large_note(numbers.len(), 1200)) {
            Ok(receipt) => numbers.push(receipt.doc_no.to_string()),
            Err(Error::DiskFull) => return numbers,
            Err(other) => panic!("{other}"),
        }
    }
}

#[test]
fn drain_on_disk_filled_by_queue_frees_space() {
    let site = TestSite::default();
    let Some(_disk) = SmallDisk::mount(&site.path("disk"), 4 << 10) else { return };
    let stowline = site.open("disk/store", &json!({}));
    let mut numbers = Vec::new();
    for _ in 0..3 {
        site.server.stop();
        let round = submit_until_full(&stowline);
        assert!(round.len() > 800, "only {} documents stored", round.len());
        numbers.extend(round);
        site.server.restart();
        drain(&stowline);
        assert_eq!(site.receiver.applied_numbers(), numbers);
    }
}

#[test]
fn externally_filled_disk_rejects_submit_but_allows_drain() {
    let site = TestSite::default();
    let Some(disk) = SmallDisk::mount(&site.path("disk"), 16 << 10) else { return };
    let mut numbers =
        submit_all(&site.open_offline("disk/store", &json!({})), (0..1500).map(|n| make_large_note(n, 1200)));
    disk.fill();
    let offline = site.open_offline("disk/store", &json!({}));
    assert_eq!(offline.submit(make_note(0)), Err(Error::DiskFull));
    assert_eq!(offline.summary().unwrap().warnings[0], stowline::Warning::DiskFull);
    drop(offline);

    let stowline = site.open("disk/store", &json!({}));
    drain(&stowline);
    numbers.extend(submit_notes(&stowline, 0..1));
    drain(&stowline);
    assert_eq!(site.receiver.applied_numbers(), numbers);
}

#[test]
fn submit_on_full_disk_prunes_history_before_failing() {
    let site = TestSite::default();
    let Some(_disk) = SmallDisk::mount(&site.path("disk"), 4 << 10) else { return };
    let online = site.open("disk/store", &json!({}));
    submit_all(&online, (0..600).map(|n| make_large_note(n, 1200)));
    drain(&online);
    drop(online);

    let offline = site.open_offline("disk/store", &json!({}));
    let stored_count = submit_until_full(&offline).len();
    let summary = offline.summary().unwrap();
    assert_eq!((summary.synced, summary.pending as usize), (0, stored_count));
    assert!(stored_count > 800, "only {stored_count} documents stored");
}

#[test]
fn drain_with_disk_full_before_verdict_uploads_once() {
    let site = TestSite::default();
    let Some(disk) = SmallDisk::mount(&site.path("disk"), 16 << 10).map(std::sync::Arc::new) else { return };
    let numbers = submit_notes(&site.open_offline("disk/store", &json!({})), 0..20);
    let shared_disk = disk.clone();
    site.intercept_uploads(move |request, receiver| {
        shared_disk.fill();
        receiver.handle(request)
    });
    drain(&site.open("disk/store", &json!({})));
    assert_eq!((site.receiver.applied_numbers(), site.server.uploads().len()), (numbers, 1));
    site.stop_intercepting();
}

#[test]
fn open_new_store_on_full_disk_returns_disk_full() {
    let site = TestSite::default();
    let Some(disk) = SmallDisk::mount(&site.path("disk"), 1 << 10) else { return };
    disk.fill();
    let open = || Stowline::open(site.path("disk/store"), parse_config(&site.config(&json!({}))), site.options());
    assert_eq!(open().err(), Some(Error::DiskFull));
    fs::remove_file(site.path("disk/filler")).unwrap();
    let stowline = open().unwrap();
    assert_eq!((stowline.submit(make_note(1)).unwrap().seq, stowline.summary().unwrap().warnings), (1, vec![]));
}

#[test]
fn append_on_full_disk_drops_oldest_readings_and_declares_gap() {
    let site = TestSite::default();
    let Some(_disk) = SmallDisk::mount(&site.path("disk"), 1 << 10) else { return };
    let offline = site.open_offline("disk/store", &json!({}));
    let mut last_seq = 0;
    for count in [8, 500, 8, 6000].into_iter().cycle().take(80) {
        append_random_readings(&offline, last_seq + 1..=last_seq + count);
        last_seq += count;
    }
    let status = offline.streams().unwrap().remove(0);
    assert!(status.dropped > 0 && status.ring.stored > 30_000, "{status:?}");
    drop(offline);

    drain(&site.open("disk/store", &json!({})));
    assert_eq!(
        site.receiver.get_coverage(),
        [format!("lost 1-{}", status.dropped), format!("{}-{last_seq}", status.dropped + 1)]
    );
}

#[test]
fn open_on_externally_filled_disk_drains_readings() {
    let site = TestSite::default();
    let Some(disk) = SmallDisk::mount(&site.path("disk"), 2 << 10) else { return };
    append_random_readings(&site.open_offline("disk/store", &json!({})), 1..=5000);
    disk.fill();
    drain(&site.open("disk/store", &json!({})));
    assert_eq!(site.receiver.get_coverage(), ["1-5000"]);
}

#[test]
fn export_to_full_disk_fails_and_changes_nothing() {
    let site = TestSite::default();
    let Some(disk) = SmallDisk::mount(&site.path("disk"), 1 << 10) else { return };
    let rest = make_rest_patch(false, "httpStatus");
    let stowline = site.open_offline("store", &rest);
    submit_all(&stowline, (0..20).map(|n| make_large_note(n, 100_000)));
    assert_eq!(stowline.export(disk.0.join("rescue")), Err(Error::DiskFull));
    assert_eq!((stowline.summary().unwrap().pending, disk.0.join("rescue").exists()), (20, false));
}
