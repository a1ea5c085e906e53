use serde_json::json;

use super::{AttachmentBody::*, *};
use crate::{
    engine::fixtures::{MILLISECOND, SECOND, build_config, build_failure, build_rng},
    model::FailureHint::*,
};

const NOW: Uptime = Duration::from_secs(100);
const FIRST_ID: AttachmentId = AttachmentId(256);
const SECOND_ID: AttachmentId = AttachmentId(512);
const CONFIRMED: AttachmentOutcome = AttachmentOutcome::Confirmed { value: None };

fn build_scheduler() -> AttachmentScheduler {
    let queue = json!({ "maxRetry": 3, "backoff": { "baseMs": 1000, "factor": 2, "jitter": 0 } });
    AttachmentScheduler::new(&build_config(json!({ "queue": queue })))
}

fn build_candidate(id: AttachmentId) -> AttachmentCandidate {
    AttachmentCandidate { id, principal: Principal::Terminal, is_only_one: false }
}

fn build_progress() -> AttachmentOutcome {
    AttachmentOutcome::Progressed { location: "/files/1".to_owned(), uploaded_bytes: 1, value: None }
}

impl AttachmentScheduler {
    fn report_outcome(&mut self, id: AttachmentId, outcome: &AttachmentOutcome, body: AttachmentBody) {
        self.handle_outcome(id, outcome, body, Transfer { wire_bytes: 0, elapsed: SECOND }, NOW, &mut build_rng());
    }

    /// Returns the size of the next chunk.
    fn report_transfer(&mut self, body: AttachmentBody, wire_bytes: usize, elapsed: Duration) -> usize {
        self.handle_outcome(FIRST_ID, &build_progress(), body, Transfer { wire_bytes, elapsed }, NOW, &mut build_rng());
        self.chunk_bytes
    }

    /// Returns true if the attachment goes to review.
    fn report_failure(&mut self, hint: FailureHint, body: AttachmentBody) -> bool {
        let outcome =
            self.handle_failure(&build_candidate(FIRST_ID), &build_failure(hint), body, NOW, &mut build_rng());
        matches!(outcome, AttachmentOutcome::Rejected(_))
    }
}

#[test]
fn plan_allows_one_request_and_trusts_only_the_position_just_reported() {
    let mut scheduler = build_scheduler();
    assert!(!scheduler.plan(build_candidate(FIRST_ID)).is_position_current);
    assert_eq!((scheduler.get_ready_time(), scheduler.get_cursor()), (None, FIRST_ID));
    for (next_id, expected) in [(FIRST_ID, true), (SECOND_ID, false)] {
        scheduler.report_outcome(FIRST_ID, &build_progress(), Chunk);
        assert_eq!(scheduler.get_ready_time(), Some(Uptime::ZERO));
        assert_eq!(scheduler.plan(build_candidate(next_id)).is_position_current, expected);
        scheduler.release();
        assert!(!scheduler.plan(build_candidate(FIRST_ID)).is_position_current);
    }
    scheduler.report_outcome(FIRST_ID, &CONFIRMED, Chunk);
    assert_eq!(scheduler.get_cursor(), AttachmentId::default());
}

#[test]
fn handle_outcome_sizes_chunks_by_duration_within_limits() {
    // The body, its KiB, its milliseconds, and the KiB of the next chunk.
    let cases = [
        (Chunk, 16, 450, 32),
        (Chunk, 16, 1800, 8),
        (Chunk, 16, 0, 64),
        (Chunk, 16, 60_000, 4),
        (Chunk, 256, 10, 512),
        (Chunk, 15, 10, 16),
        (WholeFile, 256, 10, 16),
    ];
    for case @ (body, kib, millis, expected_kib) in cases {
        let chunk_bytes = build_scheduler().report_transfer(body, kib << 10, millis * MILLISECOND);
        assert_eq!(chunk_bytes, expected_kib << 10, "{case:?}");
    }
}

#[test]
fn handle_outcome_with_long_round_trip_lengthens_chunks_until_the_network_changes() {
    let mut scheduler = build_scheduler();
    scheduler.report_transfer(Empty, 0, SECOND);
    assert_eq!(scheduler.report_transfer(Chunk, 32 << 10, SECOND), 96 << 10);
    scheduler.report_failure(Busy, Chunk);
    scheduler.handle_network_change(NOW);
    assert_eq!(scheduler.get_ready_time(), Some(Uptime::ZERO));
    assert_eq!(scheduler.plan(build_candidate(FIRST_ID)).max_chunk_bytes, 64 << 10);
}

#[test]
fn handle_network_change_resumes_only_a_recent_unfinished_upload_and_only_once() {
    let cases = [
        (build_progress(), Chunk, 10, true),
        (build_progress(), Chunk, 11, false),
        (build_progress(), Empty, 0, false),
        (CONFIRMED, Chunk, 0, false),
    ];
    for (outcome, body, seconds, expected) in cases {
        let mut scheduler = build_scheduler();
        scheduler.report_outcome(FIRST_ID, &build_progress(), body);
        scheduler.report_outcome(FIRST_ID, &outcome, body);
        scheduler.handle_network_change(NOW + seconds * SECOND);
        assert_eq!(scheduler.is_resuming(), expected, "{outcome:?} {body:?} {seconds}");
        scheduler.plan(build_candidate(FIRST_ID));
        assert!(!scheduler.is_resuming());
    }
}

#[test]
fn handle_outcome_with_constant_response_time_grows_chunks_from_the_minimum() {
    let mut scheduler = build_scheduler();
    let sizes_kib = [(); 5].map(|()| scheduler.report_transfer(Chunk, scheduler.chunk_bytes, 5 * SECOND) >> 10);
    assert_eq!(sizes_kib, [4, 12, 36, 108, 324]);
}

#[test]
fn handle_outcome_with_repeated_expiry_backs_off_until_a_chunk_is_accepted() {
    let mut scheduler = build_scheduler();
    for (body, expected_delay) in [(Empty, SECOND), (Empty, 2 * SECOND), (Chunk, SECOND)] {
        scheduler.report_outcome(FIRST_ID, &build_progress(), body);
        scheduler.report_outcome(FIRST_ID, &AttachmentOutcome::Expired, Chunk);
        assert_eq!(scheduler.get_ready_time(), Some(NOW + expected_delay));
    }
}

#[test]
fn get_deadline_doubles_the_transfer_time_after_each_timeout_up_to_a_limit() {
    let mut scheduler = build_scheduler();
    scheduler.report_failure(ConnectionClosed, Chunk);
    for transfer_seconds in [2, 4, 8, 16, 32, 64, 64] {
        assert_eq!(scheduler.get_deadline(32_000), (16 + transfer_seconds) * SECOND);
        scheduler.report_failure(TimedOut, Chunk);
    }
}

#[test]
fn handle_failure_between_confirmations_goes_to_review_after_the_retry_limit() {
    let cases = [
        (Refused, WholeFile, Some(2)),
        (Rejected, Empty, Some(2)),
        (Forbidden, Empty, Some(2)),
        (Transient, Chunk, Some(4)),
        (ConnectionClosed, WholeFile, Some(4)),
        (ConnectionClosed, Chunk, None),
        (TimedOut, WholeFile, None),
        (Busy, WholeFile, None),
    ];
    for (hint, body, expected) in cases {
        let mut scheduler = build_scheduler();
        let failure_count = (1..20).find(|_| {
            scheduler.report_outcome(SECOND_ID, &CONFIRMED, body);
            scheduler.report_failure(hint, body)
        });
        assert_eq!(failure_count, expected, "{hint:?} {body:?}");
    }
}

#[test]
fn handle_failure_without_a_recent_confirmation_reports_a_backend_fault_instead() {
    for (hint, is_fault) in [(Refused, true), (Rejected, true), (Transient, true), (ConnectionClosed, false)] {
        let mut scheduler = build_scheduler();
        scheduler.report_outcome(SECOND_ID, &CONFIRMED, WholeFile);
        for failure_count in 1..20 {
            assert!(!scheduler.report_failure(hint, WholeFile), "{hint:?}");
            assert_eq!(scheduler.is_backend_fault(), is_fault && failure_count >= 3, "{hint:?} {failure_count}");
        }
    }
}

#[test]
fn handle_failure_of_the_only_attachment_goes_to_review_only_with_the_backends_message() {
    let cases = [
        (true, Rejected, Some("bad type"), true),
        (false, Rejected, Some("bad type"), false),
        (true, Rejected, None, false),
        (true, Refused, Some("bad type"), false),
    ];
    for case @ (is_only_one, hint, message, expected) in cases {
        let (mut scheduler, candidate) =
            (build_scheduler(), AttachmentCandidate { is_only_one, ..build_candidate(FIRST_ID) });
        let failure = RequestFailure { message: message.map(str::to_owned), ..build_failure(hint) };
        let are_rejected = [(); 2]
            .map(|()| scheduler.handle_failure(&candidate, &failure, WholeFile, NOW, &mut build_rng()))
            .map(|outcome| matches!(outcome, AttachmentOutcome::Rejected(_)));
        assert_eq!(are_rejected, [false, expected], "{case:?}");
    }
}

#[test]
fn handle_failure_keeps_the_cursor_only_if_the_same_upload_can_resume() {
    let cases = [
        (ConnectionClosed, Chunk, FIRST_ID, 8),
        (Unreachable, Empty, FIRST_ID, 16),
        (Refused, Chunk, FIRST_ID, 8),
        (TimedOut, WholeFile, AttachmentId(257), 16),
        (Busy, Chunk, AttachmentId(257), 16),
        (Refused, Empty, AttachmentId(257), 16),
    ];
    for (hint, body, cursor, chunk_kib) in cases {
        let mut scheduler = build_scheduler();
        scheduler.report_failure(hint, body);
        assert_eq!((scheduler.get_cursor(), scheduler.chunk_bytes), (cursor, chunk_kib << 10), "{hint:?} {body:?}");
    }
}

#[test]
fn handle_failure_with_refused_chunks_lowers_the_limit_unless_the_smallest_is_refused() {
    for (refusal_count, expected_kib) in [(1, 8), (2, 4), (3, 512)] {
        let mut scheduler = build_scheduler();
        for _ in 0..refusal_count {
            scheduler.report_failure(Refused, Chunk);
        }
        assert_eq!(scheduler.report_transfer(Chunk, 512 << 10, MILLISECOND), expected_kib << 10);
    }
}

#[test]
fn handle_outcome_for_a_file_that_had_failed_refunds_the_attempts_of_the_others() {
    for (has_control_failed, outcome, is_rejected) in
        [(false, CONFIRMED, true), (true, CONFIRMED, false), (true, build_progress(), false)]
    {
        let mut scheduler = build_scheduler();
        scheduler.report_failure(Refused, WholeFile);
        if has_control_failed {
            let (control, failure) = (build_candidate(SECOND_ID), build_failure(Transient));
            scheduler.handle_failure(&control, &failure, Chunk, NOW, &mut build_rng());
        }
        scheduler.report_outcome(SECOND_ID, &outcome, Chunk);
        scheduler.report_outcome(SECOND_ID, &CONFIRMED, Chunk);
        assert_eq!(scheduler.report_failure(Refused, WholeFile), is_rejected, "{has_control_failed} {outcome:?}");
    }
}
