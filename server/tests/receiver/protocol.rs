//! Exactly once, in order: replays, clashes, restores and the feed.

use stowline_protocol::{
    Outcome::{Applied, Held, Rejected, Retry},
    Record,
};
use stowline_server::{Error, Receiver, Settings, SyncTokens};

use crate::support::*;

on_both_databases!(
    replay_gets_stored_verdict_without_second_effect,
    payloads_reach_the_feed_byte_for_byte,
    different_document_with_known_number_is_held,
    invalid_content_is_rejected_and_batch_continues,
    batch_stops_at_record_with_blocked_order_key,
    record_sent_by_other_terminal_keeps_its_number,
    unknown_sync_token_reports_restore_and_applies_nothing,
    hello_counts_only_missing_pruned_sequences_as_lost,
    open_refuses_newer_schema,
    every_reply_has_the_same_receiver_id,
);

async fn replay_gets_stored_verdict_without_second_effect(database: TestDatabase) {
    let site = Site::open(database).await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let mut records = terminal.create_notes(700);
    terminal.send(&site, &records[..300]).await;
    records.push(Record { round: 1, ..records[699].clone() });

    let reply = terminal.send(&site, &records).await;

    assert_eq!(get_outcomes(&reply), [Applied; 701]);
    let new_indexes: Vec<_> = (0..701).filter(|&index| !reply.verdicts[index].duplicate).collect();
    assert_eq!(new_indexes, Vec::from_iter(300..700));
    let feed: Vec<_> = site.get_feed().await.iter().map(|entry| (entry.position, entry.seq)).collect();
    assert_eq!(feed, Vec::from_iter((1..=700).zip(1..=700)));
}

async fn payloads_reach_the_feed_byte_for_byte(database: TestDatabase) {
    let site = Site::open(database).await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let payloads = ["9007199254740993", "1.10", r#"{"a":"\u0000\u001d\ud800", "a" : "冻虾'"}"#, " [\r\n] "];

    for payload in payloads {
        assert_eq!(terminal.submit(&site, "note", payload).await.outcome, Applied);
    }

    assert_eq!(Vec::from_iter(site.get_feed().await.into_iter().map(|entry| entry.payload)), payloads);
}

async fn different_document_with_known_number_is_held(database: TestDatabase) {
    let site = Site::open(database).await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let first = terminal.create_record("note", 1);
    let variants = [
        first.clone(),
        Record { payload: "2".into(), ..first.clone() },
        Record { install_id: uuid::Uuid::new_v4(), ..first.clone() },
        Record { seq: 9, ..first.clone() },
        Record { created_at: 0, ..first.clone() },
        Record { kind: "memo".into(), ..first.clone() },
    ];

    let (reply, replay) = (terminal.send(&site, &variants).await, terminal.send(&site, &variants).await);

    assert_eq!(get_outcomes(&reply), [Applied, Held, Held, Held, Held, Held]);
    assert_eq!(get_outcomes(&replay), get_outcomes(&reply));
    assert!(replay.verdicts.iter().all(|verdict| verdict.duplicate));
    let holds: std::collections::HashSet<_> =
        reply.verdicts.iter().chain(&replay.verdicts).filter_map(|verdict| verdict.hold_id.as_ref()).collect();
    assert_eq!(holds.len(), 5);
    assert_eq!(site.get_feed().await.len(), 1);
}

async fn invalid_content_is_rejected_and_batch_continues(database: TestDatabase) {
    let site = Site::open(database).await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let records = [
        terminal.create_record("note", "{\0"),
        terminal.create_record("no\0te", "{}"),
        terminal.create_record("note", format!("\"{}\"", "x".repeat(1 << 20))),
        Record { operator: Some("王".repeat(5000)), ..terminal.create_record("note", "{}") },
        terminal.create_record("note", "{}"),
    ];

    let reply = terminal.send(&site, &records).await;

    for (verdict, cause) in reply.verdicts.iter().zip(["not JSON", "NUL", "1 MiB", "operator is longer"]) {
        assert_verdict(verdict, Rejected, cause);
    }
    assert_eq!(Vec::from_iter(site.get_feed().await.iter().map(|entry| entry.seq)), [5]);
}

async fn batch_stops_at_record_with_blocked_order_key(database: TestDatabase) {
    let site = Site::open(database).await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let records = [("not json", "A"), ("1", "B"), ("2", "A"), ("3", "C")]
        .map(|(payload, key)| Record { order_keys: vec![key.into()], ..terminal.create_record("note", payload) });

    for _first_time_and_replayed in 0..2 {
        assert_eq!(get_outcomes(&terminal.send(&site, &records).await), [Rejected, Applied, Retry]);
    }
    assert_eq!(site.get_feed().await.len(), 1);
}

async fn record_sent_by_other_terminal_keeps_its_number(database: TestDatabase) {
    let site = Site::open(database).await;
    let record = Record { key: Some("form-1".into()), ..site.enroll_terminal("BROKEN").await.create_record("note", 1) };

    site.enroll_terminal("RESCUE").await.send(&site, &[record]).await;

    let entry = &site.get_feed().await[0];
    assert_eq!((entry.terminal_id.as_str(), entry.sent_by.as_str()), ("BROKEN", "RESCUE"));
    assert_eq!(entry.key.as_deref(), Some("form-1"));
}

async fn unknown_sync_token_reports_restore_and_applies_nothing(database: TestDatabase) {
    let site = Site::open(database).await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let records = terminal.create_notes(4);
    let old_token = terminal.send(&site, &records[..1]).await.sync_token;
    assert_ne!(terminal.send(&site, &records[1..2]).await.sync_token, old_token);

    terminal.sender.sync_token = old_token;
    assert_eq!(get_outcomes(&terminal.send(&site, &records[2..3]).await), [Applied]);

    for unknown in ["0123abcd", "\0"] {
        terminal.sender.sync_token = Some(unknown.into());
        let reply = terminal.send(&site, &records[3..]).await;
        assert!(reply.restored && reply.verdicts.is_empty() && reply.sync_token.is_none());
        assert!(terminal.send_hello(&site, &[], &[]).await.restored);
    }
    assert_eq!(site.get_feed().await.len(), 3);
}

async fn hello_counts_only_missing_pruned_sequences_as_lost(database: TestDatabase) {
    let site = Site::open(database).await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let mut records = terminal.create_notes(10);
    records.retain(|record| ![1, 5, 6].contains(&record.seq));
    terminal.send(&site, &records).await;

    let lost = async |pruned: &[(i64, i64)]| terminal.send_hello(&site, &[], pruned).await.lost;

    assert_eq!(lost(&[(2, 4), (7, 10)]).await, 0);
    assert_eq!(lost(&[(6, 12), (1, 8), (3, 3)]).await, 5);
    assert_eq!(lost(&[(9, 2), (i64::MIN, 0)]).await, 0);
    assert_eq!(lost(&[(i64::MIN, i64::MAX)]).await, u32::MAX);
}

async fn open_refuses_newer_schema(database: TestDatabase) {
    Receiver::open(&database.location).await.unwrap().close().await;
    database.execute_sql("INSERT INTO schema_versions (version) VALUES (999)").await;

    assert!(matches!(Receiver::open(&database.location).await, Err(Error::NewerSchema { found: 999, .. })));
}

#[tokio::test]
async fn receivers_in_memory_share_nothing() {
    let open = async || {
        let mut database = TestDatabase::sqlite();
        database.location = ":memory:".into();
        Site::open(database).await
    };
    let (one, other) = (open().await, open().await);

    one.enroll_terminal("WH1").await.submit(&one, "note", 1).await;

    assert_eq!((one.get_feed().await.len(), other.get_feed().await.len()), (1, 0));
}

#[tokio::test]
async fn closed_sqlite_file_is_complete_without_wal() {
    let site = Site::open(TestDatabase::sqlite()).await;
    site.enroll_terminal("WH1").await.submit(&site, "note", 1).await;
    assert_eq!(site.get_feed().await.len(), 1);
    site.receiver.close().await;

    let copy = site.database.get_temp_path("备份 #1?100%.db");
    std::fs::copy(&site.database.location, &copy).unwrap();

    assert_eq!(Receiver::open(copy.to_str().unwrap()).await.unwrap().feed(0, 10).await.unwrap().len(), 1);
}

#[tokio::test]
async fn seeded_sync_tokens_repeat_between_runs_and_never_within_one() {
    let run = async |sync_tokens: &SyncTokens| {
        let settings = Settings { sync_tokens: sync_tokens.clone(), ..Settings::default() };
        let site = Site::open_with(TestDatabase::sqlite(), settings).await;
        let terminal = site.enroll_terminal("WH1").await;
        (terminal.send(&site, &[]).await.sync_token, terminal.token)
    };
    let source = SyncTokens::seeded(7);
    let (first, restored, rerun) = (run(&source).await, run(&source).await, run(&SyncTokens::seeded(7)).await);

    assert_eq!(first.0, rerun.0);
    assert_ne!(first.0, restored.0);
    assert_ne!(first.1, rerun.1, "bearer tokens must stay random");
}

async fn every_reply_has_the_same_receiver_id(database: TestDatabase) {
    let site = Site::open(database).await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let records = terminal.create_notes(1);
    let expected = terminal.send_hello(&site, &[], &[]).await.receiver_id;
    assert!(expected.is_some());
    site.open_second_receiver().await;

    assert_eq!(terminal.send(&site, &records).await.receiver_id, expected);
    terminal.sender.sync_token = Some("0123".into());
    let (hello, batch) = (terminal.send_hello(&site, &[], &[]).await, terminal.send(&site, &records).await);
    assert_eq!([(hello.restored, hello.receiver_id), (batch.restored, batch.receiver_id)], [(true, expected); 2]);
}

#[tokio::test]
async fn receiver_id_is_random_unless_sync_tokens_are_seeded() {
    let get_receiver_id = async |sync_tokens| {
        let site = Site::open_with(TestDatabase::sqlite(), Settings { sync_tokens, ..Settings::default() }).await;
        site.enroll_terminal("WH1").await.send_hello(&site, &[], &[]).await.receiver_id
    };

    assert_ne!(get_receiver_id(SyncTokens::default()).await, get_receiver_id(SyncTokens::default()).await);
    assert_eq!(get_receiver_id(SyncTokens::seeded(1)).await, get_receiver_id(SyncTokens::seeded(1)).await);
    assert_ne!(get_receiver_id(SyncTokens::seeded(1)).await, get_receiver_id(SyncTokens::seeded(2)).await);
}
