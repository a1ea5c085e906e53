//! Batches in the PPMd encoding: whose records a dictionary may have, and the limits.

use axum::{body::Body, http::Request};
use stowline_protocol::{
    BatchReply, DOCUMENTS_PATH, Outcome, Record, limits,
    ppmd::{self, DictionaryRecord},
};

use crate::support::*;

on_both_databases!(
    dictionary_is_known_to_every_receiver_of_the_database,
    dictionary_excludes_records_of_other_terminals,
    dictionary_has_last_applied_record_of_reused_sequence,
);

fn encode_batch(terminal: &Terminal, records: &[Record], dictionary: &[Record]) -> Vec<u8> {
    let dictionary: Vec<_> = dictionary.iter().map(DictionaryRecord::from).collect();
    ppmd::encode_request(&serde_json::to_vec(&terminal.create_batch(records)).unwrap(), &dictionary).unwrap()
}

fn create_request(terminal: &Terminal, body: Vec<u8>) -> Request<Body> {
    let mut request = terminal.post(DOCUMENTS_PATH, body);
    request.headers_mut().insert("content-type", ppmd::MEDIA_TYPE.parse().unwrap());
    request
}

async fn send_note(site: &Site, terminal: &mut Terminal, dictionary: &[Record]) -> Reply {
    let records = terminal.create_notes(1);
    site.call(create_request(terminal, encode_batch(terminal, &records, dictionary))).await
}

#[track_caller]
fn assert_applied(reply: &Reply) {
    assert_eq!(reply.status, 200, "{}", reply.text());
    let reply: BatchReply = serde_json::from_slice(&ppmd::decode_reply(&reply.body).unwrap()).unwrap();
    assert_eq!(get_outcomes(&reply), [Outcome::Applied]);
}

async fn dictionary_is_known_to_every_receiver_of_the_database(database: TestDatabase) {
    let mut site = Site::open(database).await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let long_payload = format!("\"{}\"", "冻😀\\n".repeat(limits::DICTIONARY_PAYLOAD_CHARS));
    let dictionary = [
        Record { key: Some("k".into()), operator: Some("李".into()), ..terminal.create_record("note", 1) },
        terminal.create_record("note", long_payload),
    ];
    terminal.send(&site, &dictionary).await;

    site.router = site.open_second_receiver().await.router();

    assert_applied(&send_note(&site, &mut terminal, &dictionary).await);
}

async fn dictionary_excludes_records_of_other_terminals(database: TestDatabase) {
    let site = Site::open(database).await;
    let (mut owner, mut other) = (site.enroll_terminal("WH1").await, site.enroll_terminal("WH2").await);
    let dictionary = owner.create_notes(2);
    owner.send(&site, &dictionary).await;
    other.sender.install_id = owner.sender.install_id;
    other.send_hello(&site, &[], &[]).await;

    send_note(&site, &mut other, &dictionary).await.assert(415, "does not have the records");

    // Records with the same install id and sequences do not change the owner's dictionary.
    let colliding_records = other.create_notes(2);
    assert_eq!(get_outcomes(&other.send(&site, &colliding_records).await), [Outcome::Applied; 2]);
    assert_applied(&send_note(&site, &mut owner, &dictionary).await);
}

async fn dictionary_has_last_applied_record_of_reused_sequence(database: TestDatabase) {
    let site = Site::open(database).await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let first = terminal.create_record("note", 1);
    let second = Record { seq: first.seq, ..terminal.create_record("note", 2) };
    terminal.send(&site, &[first.clone(), second.clone()]).await;

    send_note(&site, &mut terminal, &[first]).await.assert(415, "another dictionary");
    assert_applied(&send_note(&site, &mut terminal, &[second]).await);
}

#[tokio::test]
async fn body_over_limit_or_truncated_is_refused_and_applies_nothing() {
    let site = Site::open(TestDatabase::sqlite()).await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let records = terminal.create_notes(1);
    let body = encode_batch(&terminal, &records, &[]);
    let oversized_length = (limits::PPMD_BYTES as u32 + 1).to_be_bytes();

    for (body, status, cause) in [
        ([&body[..5], &oversized_length, &body[9..]].concat(), 413, "2 MiB"),
        ([&body[..4], &[9], &body[5..]].concat(), 413, "8 records"),
        (body[..body.len() / 2].to_vec(), 415, "corrupt"),
        (Vec::new(), 415, "corrupt"),
    ] {
        site.call(create_request(&terminal, body)).await.assert(status, cause);
    }
    assert!(site.get_feed().await.is_empty());
}
