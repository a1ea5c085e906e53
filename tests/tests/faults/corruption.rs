//! Recovery of a store whose database is corrupt, truncated or zeroed.

use std::{collections::HashSet, fs, path::Path, process::Command};

use serde_json::json;
use stowline::{Filter, Page, Signoff, State, Stowline, Submission, Warning};
use stowline_tests::*;

const PAGE_BYTES: usize = 512;

struct PopulatedStore {
    site: TestSite,
    clock: TestClock,
    /// The first 10 are synced, the 11th is voided, and the rest are pending.
    submissions: Vec<Submission>,
    numbers: Vec<String>,
    backup: Vec<u8>,
}

impl PopulatedStore {
    fn new() -> Self {
        let (site, clock) = (TestSite::default(), TestClock::at("2027-01-04T10:00:00Z"));
        let submissions: Vec<_> = (0..40).map(|n| make_large_note(n, 150 + n % 4 * 700).key(n.to_string())).collect();
        let online = site.open_with("original", &json!({}), site.options().clock(clock.clone()));
        let mut numbers = submit_all(&online, submissions[..10].to_vec());
        drain(&online);
        drop(online);
        let offline = site.open_with("original", &json!({}), site.options().clock(clock.clone()).without_uploader());
        numbers.extend(submit_all(&offline, submissions[10..25].to_vec()));
        offline.void(&numbers[10].parse().unwrap(), &Signoff::new("lead", "typo")).unwrap();
        numbers.extend(submit_all(&offline, submissions[25..].to_vec()));
        drop(offline);
        Self { backup: site.receiver.backup(), site, clock, submissions, numbers }
    }

    fn get_database_bytes(&self) -> usize {
        fs::read(self.site.path("original/stowline.db")).unwrap().len()
    }

    /// Applies `corrupt` to a copy of the database, drains it, and returns the number of pending documents lost.
    fn count_lost_after(&self, label: &str, corrupt: impl FnOnce(&mut Vec<u8>)) -> usize {
        let site = &self.site;
        site.receiver.restore(&self.backup);
        site.copy_store("original", "store");
        corrupt_store(site, corrupt);

        let stowline = site.open_with("store", &json!({}), site.options().clock(self.clock.clone()));
        let new = stowline.submit(make_note(99).key("new")).unwrap().doc_no.to_string();
        assert!(!self.numbers.contains(&new), "{label}: {new} was issued twice");
        drain(&stowline);

        let (feed, mut applied_indexes) = (site.receiver.feed(), HashSet::new());
        for entry in feed.iter().filter(|entry| entry.doc_no.as_str() != new) {
            let index = self.numbers.iter().position(|number| number == entry.doc_no.as_str()).unwrap();
            assert!(index != 10 && applied_indexes.insert(index), "{label}: {index} was voided or applied twice");
            assert_eq!(entry.payload, self.submissions[index].payload, "{label}");
        }
        assert_eq!(feed.len(), applied_indexes.len() + 1, "{label}: the new document did not arrive");
        assert_eq!(site.receiver.call(async |receiver| receiver.holds().await).len(), 0, "{label}");
        let (missing, reported) = (39 - applied_indexes.len(), get_reported_loss(&stowline));
        assert!(missing == 0 || reported.is_some(), "{label}: {missing} documents lost, none reported");
        assert!(reported.unwrap_or(0) as usize <= missing, "{label}: {reported:?} are reported, and {missing} lost");
        assert_eq!(reported.is_some(), has_quarantined_database(&site.path("store")), "{label}");
        missing
    }
}

fn get_reported_loss(stowline: &Stowline) -> Option<u32> {
    stowline.summary().unwrap().warnings.iter().find_map(|warning| match warning {
        Warning::StoreDamaged { lost_at_least } => Some(*lost_at_least),
        _ => None,
    })
}

/// Copies an open store, as a kill would leave it. Uses a child process, because closing any descriptor of the database
/// releases this process's POSIX locks on it.
fn copy_open_store(site: &TestSite, from: &str, to: &str) {
    assert!(Command::new("cp").arg("-r").args([site.path(from), site.path(to)]).status().unwrap().success());
}

fn corrupt_store(site: &TestSite, corrupt: impl FnOnce(&mut Vec<u8>)) {
    let database = site.path("store/stowline.db");
    let mut file = fs::read(&database).unwrap();
    corrupt(&mut file);
    fs::write(database, file).unwrap();
}

fn flip_bit_in(text: &[u8], file: &mut [u8]) {
    let offsets: Vec<_> = (0..file.len()).filter(|&index| file[index..].starts_with(text)).collect();
    offsets.into_iter().for_each(|index| file[index] ^= 1);
}

fn has_quarantined_database(store: &Path) -> bool {
    fs::read_dir(store).unwrap().any(|entry| entry.unwrap().path().join("stowline.db").exists())
}

#[test]
fn read_with_changed_column_type_detects_corruption() {
    // SQLite's serial types for the columns of a pending document up to `origin_seq`, and for an empty text.
    let (types, empty_text) = ([0, 49, 21, 17, 0, 0, 5, 0, 0, 0, 0], 13);
    let missing = PopulatedStore::new().count_lost_after("a null became a text", |file| {
        let rows: Vec<_> = (0..file.len()).filter(|&index| file[index..].starts_with(&types)).collect();
        rows.into_iter().for_each(|index| file[index + types.len() - 1] = empty_text);
    });
    assert_eq!(missing, 29);
}

#[test]
fn recovery_with_one_corrupt_page_loses_only_its_documents() {
    let (fixture, mut rng) = (PopulatedStore::new(), fastrand::Rng::with_seed(7));
    let mut lost = 0;
    for page in 0..fixture.get_database_bytes() / PAGE_BYTES {
        for is_zeroed in [page % 2 == 0, page % 2 == 1].into_iter().take(crate::get_iteration_count(1, 2)) {
            let missing = fixture.count_lost_after(&format!("page {page}, zeroed: {is_zeroed}"), |file| {
                file[page * PAGE_BYTES..][..PAGE_BYTES].fill_with(|| if is_zeroed { 0 } else { rng.u8(..) });
            });
            assert!(missing <= 4, "page {page} cost {missing} documents");
            lost += missing;
        }
    }
    assert!(lost >= 29, "each waiting document is on some page");
}

#[test]
fn recovery_with_corrupt_stream_page_declares_gap() {
    let site = TestSite::default();
    let fixture = site.open_offline("original", &json!({}));
    [1..=600, 601..=1100, 1101..=1150].into_iter().for_each(|seqs| append_random_readings(&fixture, seqs));
    drop(fixture);
    let (original, empty) = (fs::read(site.path("original/stowline.db")).unwrap(), site.receiver.backup());
    let mut outcomes = HashSet::new();
    for corrupt_range in (0..original.len())
        .step_by(PAGE_BYTES)
        .map(|index| index..index + PAGE_BYTES)
        .chain(std::iter::once(0..original.len()))
    {
        site.receiver.restore(&empty);
        site.copy_store("original", "store");
        let mut bytes = original.clone();
        bytes[corrupt_range.clone()].fill(0);
        fs::write(site.path("store/stowline.db"), bytes).unwrap();

        let stowline = site.open("store", &json!({}));
        append_random_readings(&stowline, 2000..=2000);
        drain(&stowline);
        let (status, coverage) = (stowline.streams().unwrap().remove(0), site.receiver.get_coverage());
        let is_accounted_for = status.last_seq > 1150
            && !coverage.iter().any(|run| run.starts_with("pending"))
            && coverage[0].trim_start_matches("lost ").starts_with("1-")
            && coverage.last().unwrap().ends_with(&format!("-{}", status.last_seq));
        assert!(is_accounted_for && status.conflicts == 0, "{corrupt_range:?}: {coverage:?}");
        outcomes.insert(coverage.join(", "));
    }
    // If the stream's metadata row is lost, every reading is kept and the possibly used sequences after them are
    // declared lost.
    assert!(outcomes.contains("1-1150, lost 1151-2047, 2048-2048"), "{outcomes:?}");
    assert!(outcomes.contains("lost 1-2047, 2048-2048"), "{outcomes:?}");
}

#[test]
fn upload_with_flipped_payload_bit_skips_document() {
    let fixture = PopulatedStore::new();
    let noise = &fixture.submissions[20].payload.as_bytes()[30..60];
    assert_eq!(fixture.count_lost_after("one bit", |file| flip_bit_in(noise, file)), 1);
    assert_eq!(get_reported_loss(&fixture.site.open_offline("store", &json!({}))), Some(1));
}

#[test]
fn submit_with_same_key_replaces_corrupt_document() {
    let (site, submission) = (TestSite::default(), Submission::new("note", r#""to be damaged""#).key("form-1"));
    site.open_offline("store", &json!({})).submit(submission.clone()).unwrap();
    corrupt_store(&site, |file| flip_bit_in(b"to be damaged", file));
    let stowline = site.open_offline("store", &json!({}));
    let receipt = stowline.submit(submission.clone()).unwrap();
    assert_eq!(
        (stowline.payload(&receipt.doc_no), get_reported_loss(&stowline)),
        (Ok(Some(submission.payload)), Some(1))
    );
}

#[test]
fn recovery_does_not_count_synced_documents_as_lost() {
    let site = TestSite::default();
    submit_all(&site.open_offline("store", &json!({})), (0..200).map(|n| make_large_note(n, 300)));
    drain(&site.open("store", &json!({})));
    corrupt_store(&site, |file| file.truncate(file.len() / 2));
    assert_eq!(get_reported_loss(&site.open_offline("store", &json!({}))), Some(0));
}

#[test]
fn recovery_keeps_delivery_state_and_omits_pruned_documents() {
    let (site, capped) = (TestSite::default(), json!({ "offline": { "maxRecords": 5 } }));
    let online = site.open("store", &capped);
    submit_all(&online, (0..40).map(|n| make_large_note(n, 300)).chain([Submission::new("stock.issue", "{}")]));
    drain(&online);
    wait_until(|| get_states(&online).len() == 5);
    drop(online);
    let offline = site.open_offline("store", &capped);
    let numbers = submit_all(&offline, [Submission::new("note", r#""to be damaged""#), make_note(1)]);
    let mut expected = list_documents(&offline);
    expected.retain(|document| document.doc_no.as_str() != numbers[0]);
    drop(offline);

    corrupt_store(&site, |file| flip_bit_in(b"to be damaged", file));
    let rebuilt = site.open_offline("store", &capped);
    assert_eq!(rebuilt.payload(&numbers[0].parse().unwrap()), Ok(None));
    assert_eq!(
        (rebuilt.documents(&Filter::default(), Page::ALL), get_reported_loss(&rebuilt)),
        (Ok(expected), Some(1))
    );
}

#[test]
fn recovery_of_truncated_or_zeroed_store_reports_loss_and_reissues_no_number() {
    let fixture = PopulatedStore::new();
    let three_quarters = fixture.get_database_bytes() * 3 / 4;
    assert!((1..20).contains(&fixture.count_lost_after("truncated", |file| file.truncate(three_quarters))));
    assert_eq!(fixture.count_lost_after("emptied", Vec::clear), 29);
    assert_eq!(fixture.count_lost_after("zeroed", |file| file.fill(0)), 29);

    let stowline = fixture.site.open("store", &json!({}));
    let handover = || pollster::block_on(stowline.handover(Default::default(), TEST_TIMEOUT)).unwrap().is_complete();
    assert!(!handover());
    stowline.acknowledge_losses().unwrap();
    assert!(handover());
}

#[test]
fn recovery_with_empty_database_reads_wal() {
    let site = TestSite::default();
    let running = site.open_offline("running", &json!({}));
    let numbers = submit_notes(&running, 0..5);
    copy_open_store(&site, "running", "killed");
    fs::write(site.path("killed/stowline.db"), "").unwrap();
    drain(&site.open("killed", &json!({})));
    assert_eq!(site.receiver.applied_numbers(), numbers);
}

#[test]
fn recovery_reopens_all_processes_and_resends_no_unknown_outcome() {
    let site = TestSite::default();
    site.server.set_handler(|_| status_reply(204, ""));
    let rest = make_rest_patch(false, "httpStatus");
    let cli = site.cli(&rest);
    cli.run("submit --kind note --lines", "1\n2").assert_success();
    cli.run("sync", "").assert_success();
    cli.run("submit --kind note", "3").assert_success();
    let other_handle = site.open_offline("store", &rest);
    let overwrite = format!("of={}", site.path("store/stowline.db").display());
    let dd = Command::new("dd")
        .args(["if=/dev/zero", &overwrite, "bs=1024", "count=1", "conv=notrunc", "status=none"])
        .status();
    assert!(dd.unwrap().success());

    cli.run("sync", "").assert_success();
    other_handle.submit(make_note(4)).unwrap();
    cli.run("sync", "").assert_success();
    assert_eq!(get_states(&other_handle), [State::NeedsReview, State::NeedsReview, State::NeedsReview, State::Synced]);
    assert_eq!(site.server.uploads().len(), 3);
}

#[test]
fn recovery_without_first_page_keeps_install_id_and_values() {
    let site = TestSite::default();
    let times = [0, 1, -1, 200, -40_000, 1 << 30, 1 << 40, i64::MIN, i64::MAX];
    let read_contents = |stowline: &Stowline| {
        let documents = list_documents(stowline);
        let documents: Vec<_> = documents.into_iter().map(|it| (it.doc_no, it.occurred_at)).collect();
        (documents, stowline.diagnostics().unwrap().install_id)
    };
    let original = site.open_offline("store", &json!({}));
    submit_all(&original, times.map(|time| make_note(0).occurred_at(time)));
    let before = read_contents(&original);
    assert_ne!(before.1, read_contents(&site.open_offline("another", &json!({}))).1);
    drop(original);

    corrupt_store(&site, |file| file[..PAGE_BYTES].fill(0));
    let rebuilt = site.open_offline("store", &json!({}));
    assert_eq!((read_contents(&rebuilt), get_reported_loss(&rebuilt)), (before, Some(0)));
}

#[test]
fn submit_after_zeroed_database_reissues_no_number_of_any_day() {
    let (site, clock) = (TestSite::default(), TestClock::default());
    let open = || site.open_with("store", &json!({}), site.options().clock(clock.clone()).without_uploader());
    let days = ["2027-01-05T10:00:00Z", "2027-01-04T10:00:00Z"];
    let stowline = open();
    let last_numbers = days.map(|day| {
        clock.set(day);
        (0..4).flat_map(|_| submit_notes(&stowline, 0..700)).last().unwrap()
    });
    drop(stowline);

    corrupt_store(&site, |file| file.fill(0));
    let stowline = open();
    for (day, last) in days.into_iter().zip(last_numbers) {
        clock.set(day);
        assert!(submit_notes(&stowline, 0..1)[0] > last);
    }
}

#[test]
fn open_after_kill_recovers_commit_larger_than_cache_from_wal() {
    let (site, mut rng) = (TestSite::default(), fastrand::Rng::with_seed(7));
    let running = site.open_offline("running", &json!({}));
    // An open read transaction prevents a WAL checkpoint.
    let reader = rusqlite::Connection::open(site.path("running/stowline.db")).unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM documents").unwrap();
    // Random keys modify pages that have already spilled to the WAL, so SQLite reads and rewrites their frames.
    submit_all(&running, (0..4000).map(|n| make_large_note(n, 1200).key(format!("{:0200}", rng.u64(..)))));
    copy_open_store(&site, "running", "killed");
    fs::remove_file(site.path("killed/stowline.db-shm")).unwrap();
    let killed = site.open_offline("killed", &json!({}));
    assert_eq!((killed.summary().unwrap().pending, get_reported_loss(&killed)), (4000, None));
}
