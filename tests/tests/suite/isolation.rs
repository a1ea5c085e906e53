//! Fault isolation between a failing document and a failing backend, on virtual time with the default config.

use serde_json::json;
use stowline::{FailureClass, Filter, Page, State, Warning};
use stowline_tests::*;

use crate::empty_patch;

const HOUR_SECONDS: u64 = 3600;

fn fail_requests_containing(
    poison_numbers: &[String],
    reply: fn() -> Reply,
) -> impl FnMut(&Request, &TestReceiver) -> Reply {
    move |request, receiver| {
        let is_poisoned = request.doc_numbers().iter().any(|number| poison_numbers.contains(number));
        if is_poisoned { reply() } else { receiver.handle(request) }
    }
}

fn get_numbers_in_review(terminal: &VirtualTerminal) -> Vec<String> {
    let filter = Filter { state: Some(State::NeedsReview), ..Filter::default() };
    terminal.stowline.documents(&filter, Page::ALL).unwrap().iter().map(|it| it.doc_no.to_string()).collect()
}

fn count_single_sends(terminal: &VirtualTerminal, number: &str) -> usize {
    terminal.requests.iter().filter(|(_, request)| request.doc_numbers() == [number]).count()
}

#[test]
fn document_failing_every_batch_goes_to_review_alone() {
    let faults: [(fn() -> Reply, _); 3] = [
        (|| status_reply(500, ""), FailureClass::Server5xx),
        (|| Reply::Hang, FailureClass::Timeout),
        (|| status_reply(200, "<html>"), FailureClass::Unrecognized),
    ];
    for (fault, class) in faults {
        let mut terminal = VirtualTerminal::new(&empty_patch());
        let mut submissions: Vec<_> = (0..60).map(make_note).collect();
        submissions[13].payload = r#"{"name": "\u0000"}"#.to_owned();
        let mut numbers = submit_all(&terminal.stowline, submissions);
        let poison_numbers = [numbers.remove(13)];
        terminal.run_with_uploads(HOUR_SECONDS, fail_requests_containing(&poison_numbers, fault));

        assert_eq!(
            (get_numbers_in_review(&terminal), terminal.receiver.applied_numbers()),
            (poison_numbers.to_vec(), numbers)
        );
        assert_eq!(
            count_single_sends(&terminal, &poison_numbers[0]),
            1 + 8 + 1,
            "first attempt, 8 retries and one final attempt"
        );
        let document = terminal.stowline.document(&poison_numbers[0].parse().unwrap()).unwrap().unwrap();
        assert_eq!(document.failure.unwrap().class, class);
    }
}

#[test]
fn only_pending_document_goes_to_review_once_another_is_accepted() {
    let mut terminal = VirtualTerminal::new(&empty_patch());
    let poison_numbers = submit_notes(&terminal.stowline, 0..1);
    terminal.run_with_uploads(HOUR_SECONDS, fail_requests_containing(&poison_numbers, || status_reply(500, "")));
    let summary = terminal.stowline.summary().unwrap();
    assert_eq!((summary.pending, summary.warnings), (1, vec![Warning::BackendFault]));

    let numbers = submit_notes(&terminal.stowline, 1..2);
    terminal.run_with_uploads(15, fail_requests_containing(&poison_numbers, || status_reply(500, "")));
    assert_eq!((get_numbers_in_review(&terminal), terminal.receiver.applied_numbers()), (poison_numbers, numbers));
}

#[test]
fn no_retry_on_sends_document_to_review_after_first_single_failure() {
    // A failed PPMd request may be the encoding's fault, so the document is sent once more, with gzip.
    for (is_compressed, expected_send_count) in [(false, 1), (true, 2)] {
        let patch = json!({ "backend": { "compress": is_compressed }, "submit": { "noRetryOn": ["SERVER_5XX"] } });
        let mut terminal = VirtualTerminal::new(&patch);
        let numbers = submit_notes(&terminal.stowline, 0..8);
        terminal.run_with_uploads(2, fail_requests_containing(&numbers[2..3], || status_reply(500, "")));
        assert_eq!(
            (get_numbers_in_review(&terminal), count_single_sends(&terminal, &numbers[2])),
            (numbers[2..3].to_vec(), expected_send_count)
        );
    }
}

#[test]
fn backend_failing_all_uploads_causes_no_review_and_preserves_order() {
    for code in [500, 404, 400, 413] {
        let mut terminal = VirtualTerminal::new(&empty_patch());
        let numbers = submit_notes(&terminal.stowline, 0..30);
        terminal.run_with_uploads(12 * HOUR_SECONDS, |_, _| status_reply(code, ""));
        let summary = terminal.stowline.summary().unwrap();
        assert_eq!((summary.pending, summary.warnings), (30, vec![Warning::BackendFault]), "{code}");
        assert!(terminal.uploads().len() < 250, "{code}: {} uploads", terminal.uploads().len());

        terminal.run(HOUR_SECONDS);
        assert_eq!(
            (terminal.receiver.applied_numbers(), terminal.stowline.summary().unwrap().warnings),
            (numbers, vec![])
        );
    }
}

#[test]
fn consecutive_failing_documents_go_to_review_without_backend_fault() {
    let mut terminal = VirtualTerminal::new(&empty_patch());
    let numbers = submit_notes(&terminal.stowline, 0..20);
    terminal.run_with_uploads(6 * HOUR_SECONDS, fail_requests_containing(&numbers[..6], || status_reply(500, "")));
    assert_eq!(get_numbers_in_review(&terminal), numbers[..6]);
    assert_eq!(terminal.stowline.summary().unwrap().synced, 14);
}

#[test]
fn valid_document_at_end_of_long_queue_serves_as_control() {
    let mut terminal = VirtualTerminal::new(&empty_patch());
    let poison_numbers = submit_notes(&terminal.stowline, 0..700);
    terminal.run_with_uploads(HOUR_SECONDS, fail_requests_containing(&poison_numbers, || status_reply(500, "")));
    assert_eq!(
        (get_numbers_in_review(&terminal), terminal.stowline.summary().unwrap().warnings[0].clone()),
        (vec![], Warning::BackendFault)
    );

    submit_notes(&terminal.stowline, 0..1);
    terminal.run_with_uploads(420, fail_requests_containing(&poison_numbers, || status_reply(500, "")));
    assert_eq!(get_numbers_in_review(&terminal)[..1], poison_numbers[..1]);
}

#[test]
fn document_sharing_order_key_with_failing_document_stays_pending() {
    let mut terminal = VirtualTerminal::new(&empty_patch());
    let keyed = ["a", "a", "b", "b", "c", "c"].map(|key| make_note(0).order_keys([key]));
    let numbers = submit_all(&terminal.stowline, keyed);
    terminal.run_with_uploads(
        6 * HOUR_SECONDS,
        fail_requests_containing(&[numbers[0].clone(), numbers[2].clone()], || status_reply(500, "")),
    );
    assert_eq!(terminal.receiver.applied_numbers(), numbers[4..]);
    assert_eq!(
        get_states(&terminal.stowline)[..4],
        [State::NeedsReview, State::Pending, State::NeedsReview, State::Pending]
    );
}

#[test]
fn body_limit_splits_batches_and_sends_only_oversized_document_to_review() {
    let limit_body_size = |request: &Request, receiver: &TestReceiver| {
        if request.0.body().len() > 64 << 10 { status_reply(413, "<html>") } else { receiver.handle(request) }
    };
    let mut terminal = VirtualTerminal::new(&json!({ "queue": { "batchSize": 20 } }));
    let mut numbers =
        submit_all(&terminal.stowline, (0..60).map(|n| make_large_note(n, if n == 40 { 100_000 } else { 10_000 })));
    terminal.run_with_uploads(5, limit_body_size);
    assert_eq!(get_numbers_in_review(&terminal), [numbers.remove(40)]);
    assert_eq!(terminal.receiver.applied_numbers(), numbers);
}

#[test]
fn failed_probe_resets_attempt_count() {
    let mut terminal = VirtualTerminal::new(&json!({ "queue": { "maxRetry": 4 } }));
    let number = terminal.stowline.submit(make_note(1)).unwrap().doc_no;
    let attempts = |terminal: &VirtualTerminal| terminal.stowline.document(&number).unwrap().unwrap().attempts;
    terminal.run_with_uploads(9, |_, _| status_reply(500, ""));
    assert_eq!(attempts(&terminal), 3);
    terminal.run_with(60, |_, _| Reply::Refuse);
    assert_eq!((attempts(&terminal), get_numbers_in_review(&terminal)), (0, vec![]));
}

#[test]
fn failing_document_on_flapping_link_goes_to_review() {
    let mut terminal = VirtualTerminal::new(&empty_patch());
    let numbers = submit_notes(&terminal.stowline, 0..5);
    for _ in 0..60 {
        terminal.run_with_uploads(180, fail_requests_containing(&numbers[..1], || status_reply(500, "")));
        terminal.run_with(45, |_, _| Reply::Refuse);
    }
    assert_eq!(
        (get_numbers_in_review(&terminal), terminal.receiver.applied_numbers()),
        (numbers[..1].to_vec(), numbers[1..].to_vec())
    );
}

#[test]
fn requests_interrupted_by_outage_consume_no_attempts() {
    let mut terminal = VirtualTerminal::new(&json!({ "queue": { "maxRetry": 0 } }));
    let numbers = submit_notes(&terminal.stowline, 0..2);
    let mut is_down = false;
    terminal.run_with(HOUR_SECONDS, |request, receiver| match std::mem::replace(&mut is_down, !request.is_probe()) {
        true => Reply::Refuse,
        false if request.is_probe() => receiver.handle(request),
        false => Reply::Disconnect,
    });
    assert!(terminal.uploads().len() > 100 && get_numbers_in_review(&terminal).is_empty());
    terminal.run(60);
    assert_eq!(terminal.receiver.applied_numbers(), numbers);
}

#[test]
fn backend_recovery_at_any_request_preserves_order() {
    for failures in 0..30 {
        let mut terminal = VirtualTerminal::new(&json!({ "queue": { "maxRetry": 3 } }));
        let (numbers, mut uploads) = (submit_notes(&terminal.stowline, 0..6), 0);
        terminal.run_with_uploads(3 * HOUR_SECONDS, |request, receiver| {
            uploads += 1;
            if uploads <= failures { status_reply(500, "") } else { receiver.handle(request) }
        });
        assert_eq!(terminal.receiver.applied_numbers(), numbers, "after {failures} failures");
    }
}

#[test]
fn receiver_always_reporting_restore_gets_bounded_resends() {
    let mut terminal = VirtualTerminal::new(&json!({ "queue": { "batchSize": 1 } }));
    submit_notes(&terminal.stowline, 0..3);
    terminal.run_with(HOUR_SECONDS, |request, receiver| match request.json()["sender"].get("syncToken") {
        Some(_) => json_reply(json!({ "serverTime": 0, "restored": true, "verdicts": [], "decisions": [] })),
        None => receiver.handle(request),
    });
    assert!((10..100).contains(&terminal.requests.len()), "{}", terminal.requests.len());
}
