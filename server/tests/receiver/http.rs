//! Tokens, encodings, limits, the feed and metrics.

use std::{
    io::{Read, Write},
    num::NonZeroU32,
};

use axum::{body::Body, http::Request};
use chrono::TimeDelta;
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use stowline_protocol::{BatchReply, DOCUMENTS_PATH, FeedPage, Outcome, limits};
use stowline_server::{Settings, Table};

use crate::support::*;

on_both_databases!(feed_is_paged_for_readers_only, metrics_count_verdicts_and_backlog);

fn create_get_request(path: &str, token: &str) -> Request<Body> {
    Request::get(path).header("authorization", format!("Bearer {token}")).body(Body::empty()).unwrap()
}

fn create_gzip_request(terminal: &Terminal, body: &[u8]) -> Request<Body> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(body).unwrap();
    let mut request = terminal.post(DOCUMENTS_PATH, encoder.finish().unwrap());
    request.headers_mut().insert("content-encoding", "gzip".parse().unwrap());
    request
}

#[tokio::test]
async fn token_of_other_terminal_is_refused() {
    let site = Site::open(TestDatabase::sqlite()).await;
    let (mut terminal, other) = (site.enroll_terminal("WH1").await, site.enroll_terminal("WH2").await);
    let records = terminal.create_notes(1);
    let batch = terminal.create_batch(&records);

    site.call(other.post_json(DOCUMENTS_PATH, &batch)).await.assert(403, "000WH2");
    site.call(Request::post(DOCUMENTS_PATH).body(Body::empty()).unwrap()).await.assert(401, "no bearer token");
    let unenrolled = Terminal::new(terminal.sender.terminal_id.clone(), "guess".into());
    site.call(unenrolled.post(DOCUMENTS_PATH, "not even read")).await.assert(401, "unknown");
    assert!(site.get_feed().await.is_empty());

    site.enroll_terminal("WH1").await;
    site.call(terminal.post_json(DOCUMENTS_PATH, &batch)).await.assert(200, "applied");
}

#[tokio::test]
async fn requests_and_replies_may_be_gzipped() {
    let site = Site::open(TestDatabase::sqlite()).await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let records = terminal.create_notes(20);
    let mut request = create_gzip_request(&terminal, &serde_json::to_vec(&terminal.create_batch(&records)).unwrap());
    request.headers_mut().insert("accept-encoding", "gzip".parse().unwrap());

    let reply = site.call(request).await;

    assert_eq!(reply.headers["content-encoding"], "gzip");
    let mut json = String::new();
    GzDecoder::new(&reply.body[..]).read_to_string(&mut json).unwrap();
    assert_eq!(serde_json::from_str::<BatchReply>(&json).unwrap().verdicts.len(), 20);
}

#[tokio::test]
async fn request_over_limit_gets_413_naming_limit() {
    let site = Site::open(TestDatabase::sqlite()).await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let blanks = vec![b' '; limits::REQUEST_BYTES + 1];
    let records = terminal.create_notes(limits::BATCH_RECORDS + 1);

    site.call(create_gzip_request(&terminal, &blanks)).await.assert(413, "16 MiB");
    site.call(terminal.post(DOCUMENTS_PATH, blanks)).await.assert(413, "16 MiB");
    site.call(terminal.post_json(DOCUMENTS_PATH, &terminal.create_batch(&records))).await.assert(413, "limit of 1000");
    assert!(site.get_feed().await.is_empty());
}

#[tokio::test]
async fn malformed_request_gets_400_naming_cause() {
    let site = Site::open(TestDatabase::sqlite()).await;
    let terminal = site.enroll_terminal("WH1").await;
    let mut not_gzip = terminal.post(DOCUMENTS_PATH, "this is plain text");
    not_gzip.headers_mut().insert("content-encoding", "gzip".parse().unwrap());

    site.call(terminal.post(DOCUMENTS_PATH, "{}")).await.assert(400, "missing field `sender`");
    site.call(not_gzip).await.assert(400, "not valid gzip");
}

#[tokio::test]
async fn integer_with_zero_fraction_is_accepted() {
    let site = Site::open(TestDatabase::sqlite()).await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let records = terminal.create_notes(1);
    let body = serde_json::to_string(&terminal.create_batch(&records)).unwrap();
    let with_seq = |seq| terminal.post(DOCUMENTS_PATH, body.replace("\"seq\":1", &format!("\"seq\":{seq}")));

    site.call(with_seq("1.0")).await.assert(200, "applied");
    site.call(with_seq("1")).await.assert(200, "duplicate");
    site.call(with_seq("1.5")).await.assert(400, "1.5 is not an integer");
}

#[tokio::test]
async fn revoke_invalidates_all_tokens_of_terminal() {
    let site = Site::open(TestDatabase::sqlite()).await;
    let terminals = [site.enroll_terminal("WH1").await, site.enroll_terminal("WH1").await];

    site.receiver.revoke(&"WH1".parse().unwrap()).await.unwrap();

    for terminal in terminals {
        site.call(terminal.post_json(DOCUMENTS_PATH, &terminal.create_batch(&[]))).await.assert(401, "revoked");
    }
    assert_refused(site.receiver.enroll(&"CONSOL".parse().unwrap()).await, "reserved");
}

#[tokio::test]
async fn rate_limit_applies_per_terminal() {
    let settings = Settings { requests_per_second: NonZeroU32::new(2), ..Settings::default() };
    let site = Site::open_with(TestDatabase::sqlite(), settings).await;
    let (limited, other) = (site.enroll_terminal("WH1").await, site.enroll_terminal("WH2").await);
    let call =
        async |terminal: &Terminal| site.call(terminal.post_json(DOCUMENTS_PATH, &terminal.create_batch(&[]))).await;

    assert_eq!([call(&limited).await.status, call(&limited).await.status], [200, 200]);
    let refused = call(&limited).await;
    refused.assert(429, "rate limit");
    assert_eq!(refused.headers["retry-after"], "1");
    assert_eq!(call(&other).await.status, 200);

    site.advance(TimeDelta::seconds(1));
    assert_eq!(call(&limited).await.status, 200);
}

#[tokio::test]
async fn batch_stops_before_reply_exceeds_limit() {
    let site = Site::open(TestDatabase::sqlite()).await;
    let sku = "S".repeat(200);
    site.import(Table::Items, &format!("sku,name,price,qty\n{sku},,1,0")).await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let records = Vec::from_iter(
        (0..5).map(|_| terminal.create_record("stock.receipt", create_stock_payload(&[(sku.as_str(), 1); 4096]))),
    );

    let reply = site.call(terminal.post_json(DOCUMENTS_PATH, &terminal.create_batch(&records))).await;

    assert!(reply.body.len() <= limits::REPLY_BYTES);
    assert_eq!(get_outcomes(&reply.json()), [Outcome::Applied, Outcome::Applied, Outcome::Retry]);
    assert_eq!(site.get_balances(Table::Items).await, ["8192"]);
}

#[tokio::test]
async fn unavailable_database_gets_503() {
    let site = Site::open(TestDatabase::sqlite()).await;
    let terminal = site.enroll_terminal("WH1").await;
    site.call(create_get_request("/healthz", "")).await.assert(200, "ok");

    site.receiver.close().await;

    site.call(create_get_request("/healthz", "")).await.assert(503, "unavailable");
    site.call(terminal.post_json(DOCUMENTS_PATH, &terminal.create_batch(&[]))).await.assert(503, "unavailable");
}

async fn feed_is_paged_for_readers_only(database: TestDatabase) {
    let site = Site::open(database).await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let large = format!("\"{}\"", "x".repeat(limits::PAYLOAD_BYTES - 2));
    let records = Vec::from_iter((0..6).map(|_| terminal.create_record("note", &large)));
    terminal.send(&site, &records).await;
    let reader = site.receiver.enroll_reader("erp").await.unwrap();
    let page = async |query: &str| {
        let page: FeedPage = site.call(create_get_request(&format!("/v1/feed?{query}"), &reader)).await.json();
        (page.entries.len(), page.next)
    };

    assert_eq!(page("limit=1").await, (1, 1));
    assert_eq!(page("after=1").await, (4, 5), "large documents make a short page");
    assert_eq!(page("after=6").await, (0, 6));
    site.call(create_get_request("/v1/feed?after=7", &reader)).await.assert(409, "restored");
    site.call(create_get_request("/v1/feed?limit=0", &reader)).await.assert(400, "1 to 1000");
    site.call(create_get_request("/v1/feed", &terminal.token)).await.assert(401, "not for this path");
    site.receiver.revoke_reader("ERP").await.unwrap();
    site.call(create_get_request("/v1/feed", &reader)).await.assert(401, "revoked");
}

async fn metrics_count_verdicts_and_backlog(database: TestDatabase) {
    let site = open_warehouse(database).await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let records = [
        terminal.create_record("note", 1),
        terminal.create_record("stock.issue", create_stock_payload(&[("A-1", 99)])),
    ];
    terminal.report_backlog(10, START);
    terminal.send(&site, &records).await;
    terminal.sender.diagnostics = None;
    terminal.send(&site, &records[..1]).await;

    let metrics = site.call(create_get_request("/metrics", "")).await;

    for line in [
        "stowline_verdicts_total{outcome=\"applied\"} 1\n",
        "stowline_verdicts_total{outcome=\"duplicate\"} 1\n",
        "stowline_requests_total{path=\"/v1/documents\",status=\"200\"} 2\n",
        "stowline_held_documents 1\n",
        "stowline_waiting_documents 7\n",
    ] {
        metrics.assert(200, line);
    }
}
