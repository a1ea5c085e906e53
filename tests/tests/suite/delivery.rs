//! The batch protocol over real sockets.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use pollster::block_on;
use serde_json::json;
use stowline::{Drained, FailureClass, Link, Network, State, Submission, Warning};
use stowline_server::{Table, UTF_8};
use stowline_tests::*;

use crate::empty_patch;

fn import_stock(site: &TestSite, qty: u32) {
    let csv = format!("sku,name,price,qty\nA-1,Cod,12.50,{qty}\n");
    site.receiver.call(async |receiver| receiver.import(Table::Items, csv.as_bytes(), UTF_8).await);
}

#[test]
fn resend_after_lost_reply_applies_once_and_returns_first_result() {
    let site = TestSite::default();
    import_stock(&site, 10);
    let (first_reply, lost_result) = std::sync::mpsc::channel();
    let has_disconnected = AtomicBool::new(false);
    site.intercept_uploads(move |request, receiver| match receiver.handle(request) {
        reply if has_disconnected.swap(true, SeqCst) => reply,
        reply => {
            drop(reply.with_edited_json(|body| first_reply.send(body["verdicts"][0]["result"].clone()).unwrap()));
            Reply::Disconnect
        }
    });
    let stowline = site.open("store", &empty_patch());
    let receipt = stowline.submit(Submission::new("stock.issue", r#"{"lines": [{"sku": "A-1", "qty": 4}]}"#)).unwrap();
    drain(&stowline);

    let sent: Vec<_> = site.server.uploads().iter().flat_map(Request::doc_numbers).collect();
    assert_eq!(sent, [receipt.doc_no.as_str(); 2]);
    assert_eq!(site.receiver.applied_numbers(), [receipt.doc_no.as_str()]);
    let reply = stowline.document(&receipt.doc_no).unwrap().unwrap().reply.unwrap();
    assert_eq!(serde_json::from_str::<serde_json::Value>(&reply).unwrap(), lost_result.recv().unwrap());
}

#[test]
fn reply_without_verdict_marks_nothing_synced() {
    let other_number =
        json!({ "serverTime": 0, "verdicts": [{ "docNo": "WH0007270104000001", "outcome": "applied" }] });
    for body in ["<html>Sign in</html>".to_owned(), String::new(), "{}".to_owned(), other_number.to_string()] {
        let site = TestSite::default();
        site.intercept_uploads(move |_, _| status_reply(200, &body));
        let stowline = site.open("store", &empty_patch());
        let numbers = submit_all(&stowline, (0..6).map(|n| make_note(n).order_keys(["shared"])));
        wait_until(|| stowline.summary().unwrap().warnings.contains(&Warning::BackendFault));
        assert!(get_states(&stowline).into_iter().all(State::is_waiting));

        site.stop_intercepting();
        drain(&stowline);
        assert_eq!(site.receiver.applied_numbers(), numbers);
    }
}

#[test]
fn probe_behind_captive_portal_fails_without_following_redirect() {
    let site = TestSite::default();
    let portal = MockHttpServer::start(|_| status_reply(200, "<html>"));
    let location = portal.url().replace("127.0.0.1", "localhost") + "/login";
    site.server.set_handler(move |_| status_reply(302, "").with_header("location", &location));
    let stowline = site.open("store", &empty_patch());
    submit_notes(&stowline, 0..2);
    wait_until(|| site.server.requests().len() > 5);
    assert!(portal.requests().is_empty() && site.server.uploads().is_empty());
    let summary = stowline.summary().unwrap();
    assert_eq!((summary.link, summary.last_failure.unwrap().class), (Link::Offline, FailureClass::Network));
}

#[test]
fn reply_with_missing_verdict_leaves_that_document_pending() {
    let site = TestSite::default();
    let numbers = submit_notes(&site.open_offline("store", &empty_patch()), 0..20);
    site.intercept_uploads(|request, receiver| match request.doc_numbers().len() {
        20 => {
            receiver.handle(request).with_edited_json(|body| drop(body["verdicts"].as_array_mut().unwrap().remove(7)))
        }
        _ => status_reply(503, ""),
    });
    let stowline = site.open("store", &empty_patch());
    wait_until(|| site.server.uploads().len() > 2);
    let summary = stowline.summary().unwrap();
    assert_eq!((summary.synced, summary.waiting(), summary.needs_review), (19, 1, 0));
    assert!(get_states(&stowline)[7].is_waiting());

    site.stop_intercepting();
    drain(&stowline);
    assert_eq!(site.receiver.applied_numbers(), numbers);
}

#[test]
fn rejected_document_blocks_only_documents_linked_by_order_keys() {
    let site = TestSite::default();
    import_stock(&site, 10);
    let stowline = site.open("store", &empty_patch());
    let numbers = submit_all(
        &stowline,
        [
            Submission::new("stock.issue", r#"{"lines": [{"sku": "A-1", "qty": -4}]}"#).order_keys(["A-1"]),
            Submission::new("stock.return", r#"{"lines": [{"sku": "A-1", "qty": 4}]}"#).order_keys(["A-1", "B-2"]),
            make_note(1).order_keys(["B-2"]),
            make_note(2).order_keys(["C-3"]),
        ],
    );
    drain(&stowline);
    assert_eq!(get_states(&stowline), [State::NeedsReview, State::Pending, State::Pending, State::Synced]);
    assert_eq!(site.receiver.applied_numbers(), numbers[3..]);
}

#[test]
fn upload_after_503_is_retried_automatically() {
    let site = TestSite::default();
    let has_failed = AtomicBool::new(false);
    site.intercept_uploads(move |request, receiver| {
        if has_failed.swap(true, SeqCst) { receiver.handle(request) } else { status_reply(503, "") }
    });
    let stowline = site.open("store", &empty_patch());
    let receipt = stowline.submit(make_note(1)).unwrap();
    wait_until(|| get_states(&stowline) == [State::Synced]);
    assert_eq!((site.server.uploads().len(), stowline.document(&receipt.doc_no).unwrap().unwrap().attempts), (2, 0));
}

#[test]
fn upload_with_stalled_or_endless_reply_fails_with_unknown_outcome() {
    let cases = [(0, FailureClass::Timeout), (1, FailureClass::Timeout), (1 << 20, FailureClass::Unrecognized)];
    for (bytes, class) in cases {
        let site = TestSite::default();
        site.intercept_uploads(move |_, _| if bytes == 0 { Reply::Hang } else { Reply::EndlessBody(bytes) });
        let timeout_ms = if class == FailureClass::Timeout { 300 } else { 60_000 };
        let patch = json!({ "submit": { "timeoutMs": timeout_ms }, "queue": { "maxRetry": 1000 } });
        let stowline = site.open("store", &patch);
        let receipt = stowline.submit(make_note(1)).unwrap();
        let document = || stowline.document(&receipt.doc_no).unwrap().unwrap();
        wait_until(|| document().failure.is_some() && document().state == State::Pending);
        assert_eq!((document().failure.unwrap().class, document().in_doubt), (class, true));
    }
}

#[test]
fn concurrent_sync_on_two_handles_uses_one_uploader() {
    let site = TestSite::default();
    let (in_flight, max_in_flight) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let shared_max = max_in_flight.clone();
    site.intercept_uploads(move |request, receiver| {
        shared_max.fetch_max(in_flight.fetch_add(1, SeqCst) + 1, SeqCst);
        thread::sleep(Duration::from_millis(5));
        let reply = receiver.handle(request);
        in_flight.fetch_sub(1, SeqCst);
        reply
    });
    let patch = json!({ "queue": { "batchSize": 5 } });
    let handles = [site.open("store", &patch), site.open("store", &patch)];
    let numbers = submit_notes(&handles[1], 0..100);
    thread::scope(|scope| {
        for stowline in handles.iter().cycle().take(10) {
            scope.spawn(|| {
                stowline.sync_now();
                drain(stowline);
            });
        }
    });
    assert_eq!(max_in_flight.load(SeqCst), 1);
    assert_eq!(site.server.uploads().iter().flat_map(Request::doc_numbers).collect::<Vec<_>>(), numbers);
}

#[test]
fn second_handle_uploads_after_first_closes() {
    let site = TestSite::default();
    site.intercept_uploads(|_, _| Reply::Hang);
    let first = site.open("store", &empty_patch());
    let numbers = submit_notes(&first, 0..3);
    wait_until(|| site.server.uploads().len() == 1);
    let second = site.open("store", &empty_patch());
    site.stop_intercepting();
    drop(first);
    wait_until(|| second.summary().unwrap().synced == 3);
    assert_eq!(site.receiver.applied_numbers(), numbers);
}

#[test]
fn upload_preserves_payload_byte_for_byte() {
    let payloads = [
        r#"{"id": 9007199254740993, "price": 1.10, "big": 1e400, "gs1": "01\u001d21", "nul": "\u0000"}"#,
        " \t{\r\n\"名\" : \"张三 😀\u{2028}\",\"a\":1,\"a\":2, \"half\": \"\\ud800\"}\n",
        "-0.0",
        &format!("\"{}\"", "\\\"".repeat((1 << 19) - 1)),
    ];
    let site = TestSite::default();
    let stowline = site.open("store", &empty_patch());
    submit_all(&stowline, payloads.map(|payload| Submission::new("note", payload)));
    drain(&stowline);
    assert!(site.receiver.feed().iter().map(|entry| &entry.payload).eq(payloads));
}

#[test]
fn upload_sorts_by_occurred_at_only_when_configured() {
    for (order, expected) in [("bySeqNo", [0, 1, 2, 3]), ("byOccurredAt", [2, 1, 3, 0])] {
        let (site, config) = (TestSite::default(), json!({ "queue": { "order": order } }));
        let submissions = [30, 20, 10, 20].map(|at| make_note(0).occurred_at(at));
        let numbers = submit_all(&site.open_offline("store", &config), submissions);
        drain(&site.open("store", &config));
        assert_eq!(site.receiver.applied_numbers(), expected.map(|index| numbers[index].clone()));
    }
}

#[test]
fn clock_jump_preserves_order_and_raises_warning() {
    let (site, clock) = (TestSite::default(), TestClock::default());
    site.server.stop();
    let stowline =
        site.open_with("store", &json!({ "offline": { "maxDays": 1 } }), site.options().clock(clock.clone()));
    let mut numbers = Vec::new();
    for time in ["2027-01-04T10:00:00Z", "1970-01-01T00:00:00Z", "2027-01-03T10:00:00Z", "2099-01-01T00:00:00Z"] {
        clock.set(time);
        numbers.extend(submit_notes(&stowline, 0..2));
    }
    site.server.restart();
    drain(&stowline);
    drain(&stowline);
    assert_eq!(site.receiver.applied_numbers(), numbers);
    let summary = stowline.summary().unwrap();
    assert_eq!((summary.synced, summary.warnings), (8, vec![Warning::ClockSkew]));
    assert!(summary.clock_skew_ms.unwrap() > 10 * 365 * 86_400_000);
}

#[test]
fn submit_with_offline_disabled_stores_then_waits_for_verdict() {
    let site = TestSite::default();
    let online = site.open("store", &json!({ "offline": { "enabled": false }, "submit": { "timeoutMs": 60_000 } }));
    assert_eq!(online.submit(make_note(1)).unwrap().state, State::Synced);
    assert_eq!(online.submit(Submission::new("stock.issue", "{}")).unwrap().state, State::NeedsReview);
    drop(online);

    site.server.stop();
    let offline = site.open("store", &json!({ "offline": { "enabled": false }, "submit": { "timeoutMs": 50 } }));
    assert!(offline.submit(make_note(2)).unwrap().state.is_waiting());
    assert_eq!(block_on(offline.drain(Duration::from_millis(50))), Ok(Drained::TimedOut));
    assert_eq!(list_documents(&offline).len(), 3);
}

#[test]
fn upload_on_metered_network_omits_diagnostics_when_configured() {
    for (upload_network_only, metered, expects_diagnostics) in
        [(true, true, false), (true, false, true), (false, true, true)]
    {
        let site = TestSite::default();
        let config = json!({ "observability": { "uploadNetworkOnly": upload_network_only } });
        let stowline = site.open_with("store", &config, site.options().network(Network { metered, proxy: None }));
        let numbers = submit_notes(&stowline, 0..1);
        drain(&stowline);
        assert_eq!(site.receiver.applied_numbers(), numbers);
        assert!(
            site.server
                .requests()
                .iter()
                .all(|request| request.json()["sender"].get("diagnostics").is_some() == expects_diagnostics)
        );
    }
}

#[test]
fn network_changed_cancels_stalled_request_and_reconnects() {
    let site = TestSite::default();
    site.intercept_uploads(|_, _| Reply::Hang);
    let stowline = site.open("store", &json!({ "submit": { "timeoutMs": 3_600_000 } }));
    let receipt = stowline.submit(make_note(1)).unwrap();
    wait_until(|| site.server.uploads().len() == 1);
    site.stop_intercepting();
    stowline.network_changed(Network::default());
    wait_until(|| get_states(&stowline) == [State::Synced]);
    assert_eq!((site.server.connection_count(), stowline.document(&receipt.doc_no).unwrap().unwrap().attempts), (2, 0));
}

#[test]
fn upload_with_proxy_configured_uses_proxy() {
    let site = TestSite::default();
    let backend =
        json!({ "backend": { "url": "http://wms.invalid", "allowCleartext": true, "proxy": site.server.url() } });
    let stowline = site.open("store", &backend);
    let numbers = submit_notes(&stowline, 0..1);
    drain(&stowline);
    assert_eq!(site.receiver.applied_numbers(), numbers);
    assert!(site.server.requests().iter().all(|request| request.0.uri().host() == Some("wms.invalid")));
}
