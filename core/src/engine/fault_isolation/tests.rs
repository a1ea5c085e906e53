use FailureHint::{Busy, Forbidden, Refused, Rejected, TimedOut, Transient, Unauthenticated};
use IsolationDecision::{BackOff, CredentialsFault, DocumentFault, Probe, Proceed, Split};
use ProbeEvidence::{Changed, Failing, Healthy, Inconclusive, Unreachable};
use serde_json::json;

use super::*;
use crate::engine::fixtures::{build_batch, build_candidate, build_config, build_failure, build_operator};

const SEND_ALONE: IsolationStep = IsolationStep::SendHead { max_record_count: 1 };
const SEND_ALL: IsolationStep = IsolationStep::SendHead { max_record_count: usize::MAX };

/// For the `batch` protocol, with three retries.
fn build_isolation() -> FaultIsolation {
    FaultIsolation::new(&build_config(json!({ "queue": { "maxRetry": 3 } })))
}

fn build_rejection(message: &str) -> RequestFailure {
    RequestFailure { message: Some(message.into()), ..build_failure(Rejected) }
}

fn build_fault(seq: i64, failure: &RequestFailure, was_never_applied: bool) -> IsolationDecision {
    let event = DeliveryEvent::FaultConfirmed { failure: failure.to_failure(), was_never_applied };
    DocumentFault(DeliveryUpdate { seq: Seq(seq), event })
}

fn get_step(isolation: &mut FaultIsolation, head_seq: i64) -> IsolationStep {
    isolation.get_next_step(Some(&build_candidate(head_seq)))
}

/// Fails a document alone, and answers the probe that this asks for, if any, with `evidence`.
fn fail_head(
    isolation: &mut FaultIsolation,
    seq: i64,
    failure: &RequestFailure,
    evidence: ProbeEvidence,
) -> IsolationDecision {
    match isolation.handle_failure(&build_batch([seq]), failure) {
        Probe => isolation.handle_probe(evidence),
        decision => decision,
    }
}

/// Fails a document until controls are to be loaded, and returns their query.
fn start_round(isolation: &mut FaultIsolation, seq: i64, failure: &RequestFailure) -> ControlQuery {
    for _ in 0..10 {
        fail_head(isolation, seq, failure, Healthy);
        if let IsolationStep::LoadControls(query) = get_step(isolation, seq) {
            return query;
        }
    }
    panic!("no controls were requested after 10 failures of document {seq}");
}

fn load_controls(isolation: &mut FaultIsolation, seqs: &[i64]) -> IsolationDecision {
    isolation.handle_controls(seqs.iter().copied().map(build_candidate).collect())
}

/// Asserts that the next step is to send document `seq` as a control for document 1.
fn expect_control(isolation: &mut FaultIsolation, seq: i64) -> UploadBatch {
    let batch = UploadBatch { is_control: true, is_dry_run: isolation.has_dry_runs, ..build_batch([seq]) };
    assert_eq!(get_step(isolation, 1), IsolationStep::SendControl(batch.clone()));
    batch
}

fn fail_control(isolation: &mut FaultIsolation, seq: i64, failure: &RequestFailure) -> IsolationDecision {
    let batch = expect_control(isolation, seq);
    isolation.handle_failure(&batch, failure)
}

#[test]
fn get_next_step_for_a_head_with_stored_attempts_sends_it_alone() {
    let heads = [0, 1].map(|attempts| Candidate { attempts, ..build_candidate(1) });
    assert_eq!(heads.map(|head| build_isolation().get_next_step(Some(&head))), [SEND_ALL, SEND_ALONE]);
}

#[test]
fn get_next_step_for_another_head_drops_the_suspect() {
    let mut isolation = build_isolation();
    start_round(&mut isolation, 1, &build_failure(Refused));
    assert!(!isolation.is_idle());
    assert_eq!((get_step(&mut isolation, 2), isolation.is_idle()), (SEND_ALL, true));
}

#[test]
fn handle_probe_healthy_after_a_failed_batch_bisects_it() {
    for (hint, expected) in [(Refused, Split { failed_bytes: 900 }), (TimedOut, Proceed)] {
        let mut isolation = build_isolation();
        assert_eq!(isolation.handle_failure(&build_batch(1..=9), &build_failure(hint)), Probe);
        assert_eq!(isolation.handle_probe(Healthy), expected);
        for (first_seq, count) in [(1, 5), (6, 2), (8, 1), (9, 1)] {
            assert_eq!(get_step(&mut isolation, first_seq), IsolationStep::SendHead { max_record_count: count });
            isolation.handle_verdicts(&build_batch((first_seq..).take(count)), count);
        }
        assert_eq!((get_step(&mut isolation, 10), isolation.is_idle()), (SEND_ALL, true));
    }
}

#[test]
fn handle_probe_after_an_outage_splits_only_a_refused_batch() {
    let build_split = || Split { failed_bytes: 200 };
    for (hint, expected) in [(Refused, build_split()), (Rejected, build_split()), (Transient, Proceed)] {
        let mut isolation = build_isolation();
        isolation.handle_failure(&build_batch(1..=2), &build_failure(hint));
        assert_eq!([Unreachable, Healthy].map(|it| isolation.handle_probe(it)), [Proceed, expected]);
    }
}

#[test]
fn handle_verdicts_for_part_of_a_batch_sends_the_next_document_alone() {
    let mut isolation = build_isolation();
    isolation.handle_verdicts(&build_batch(1..=5), 4);
    assert_eq!(get_step(&mut isolation, 5), SEND_ALONE);
}

#[test]
fn handle_failure_of_a_busy_backend_only_backs_off_twice() {
    for batch in [build_batch([1]), build_batch(1..=4)] {
        let (mut isolation, busy) = (build_isolation(), build_failure(Busy));
        assert_eq!([(); 3].map(|()| isolation.handle_failure(&batch, &busy)), [BackOff, BackOff, Probe]);
    }
}

#[test]
fn extend_busy_grace_allows_one_backoff_for_each_failure_from_two_to_eight() {
    for (failure_count, expected) in [(1, 2), (5, 5), (9, 8)] {
        let (mut isolation, batch, busy) = (build_isolation(), build_batch([1]), build_failure(Busy));
        for _ in 0..failure_count {
            isolation.handle_failure(&batch, &busy);
        }
        isolation.extend_busy_grace();
        assert_eq!((0..20).take_while(|_| isolation.handle_failure(&batch, &busy) == BackOff).count(), expected);
    }
}

#[test]
fn handle_probe_requests_controls_after_the_retries_for_the_hint_and_evidence() {
    for (hint, evidence, expected_failure_count) in [
        (Transient, &[Healthy][..], Some(4)),
        (Busy, &[Healthy], Some(6)),
        (Refused, &[Healthy], Some(2)),
        (Rejected, &[Healthy], Some(2)),
        (Forbidden, &[Healthy], Some(1)),
        (Unauthenticated, &[Healthy], Some(1)),
        (Transient, &[Failing], Some(4)),
        (Refused, &[Inconclusive], Some(2)),
        (Refused, &[Changed], Some(7)),
        (Transient, &[Unreachable], None),
        (Transient, &[Unreachable, Healthy], Some(16)),
    ] {
        let mut isolation = build_isolation();
        let last_failure = (1..50).zip(evidence.iter().cycle()).find(|&(_, &evidence)| {
            let decision = fail_head(&mut isolation, 1, &build_failure(hint), evidence);
            let is_retry = get_step(&mut isolation, 1) == SEND_ALONE;
            assert_eq!(decision, if is_retry && evidence != Unreachable { BackOff } else { Proceed });
            !is_retry
        });
        assert_eq!(last_failure.map(|(count, _)| count), expected_failure_count, "{hint:?}, {evidence:?}");
    }
}

#[test]
fn handle_probe_that_follows_no_failure_decides_nothing() {
    let mut isolation = build_isolation();
    fail_head(&mut isolation, 1, &build_failure(Transient), Healthy);
    assert_eq!([Healthy, Failing].map(|it| isolation.handle_probe(it)), [Proceed, Proceed]);
}

#[test]
fn take_attempts_update_charges_for_a_healthy_probe_and_refunds_for_an_outage() {
    let mut isolation = build_isolation();
    for (evidence, attempts) in [(Healthy, Some(1)), (Healthy, Some(2)), (Unreachable, Some(0)), (Unreachable, None)] {
        fail_head(&mut isolation, 1, &build_failure(Transient), evidence);
        let expected = attempts.map(|it| DeliveryUpdate { seq: Seq(1), event: DeliveryEvent::AttemptsCounted(it) });
        assert_eq!([(); 2].map(|()| isolation.take_attempts_update()), [expected, None]);
    }
}

#[test]
fn handle_probe_for_a_class_in_no_retry_on_confirms_at_once_if_it_is_otherwise_retried() {
    let config = build_config(json!({ "submit": { "noRetryOn": ["SERVER_5XX", "VALIDATION"] } }));
    let failure = build_failure(Transient);
    for (class, expected) in
        [(FailureClass::Server5xx, build_fault(1, &failure, false)), (FailureClass::Validation, BackOff)]
    {
        let failure = RequestFailure { class, ..failure.clone() };
        assert_eq!(fail_head(&mut FaultIsolation::new(&config), 1, &failure, Healthy), expected);
    }
}

#[test]
fn handle_verdicts_for_a_control_lets_one_more_failure_confirm_the_suspect_and_each_failed_control() {
    let (mut isolation, failure) = (build_isolation(), build_failure(Refused));
    start_round(&mut isolation, 1, &failure);
    assert_eq!(load_controls(&mut isolation, &[2, 3]), Proceed);
    assert_eq!(fail_control(&mut isolation, 2, &failure), Proceed);
    let control = expect_control(&mut isolation, 3);
    isolation.handle_verdicts(&control, 1);
    for seq in [1, 2] {
        assert_eq!(get_step(&mut isolation, seq), SEND_ALONE);
        assert_eq!(fail_head(&mut isolation, seq, &failure, Healthy), build_fault(seq, &failure, false));
    }
    assert_eq!(get_step(&mut isolation, 3), SEND_ALL);
}

#[test]
fn handle_failure_of_a_control_without_dry_runs_resends_the_suspect_before_the_next() {
    let (mut isolation, failure) =
        (FaultIsolation { has_dry_runs: false, ..build_isolation() }, build_failure(Refused));
    assert!(start_round(&mut isolation, 1, &failure).must_be_independent);
    load_controls(&mut isolation, &[2, 3]);
    fail_control(&mut isolation, 2, &failure);
    assert_eq!(get_step(&mut isolation, 1), SEND_ALONE);
    assert_eq!(isolation.handle_failure(&build_batch([1]), &failure), Proceed);
    assert_eq!((fail_control(&mut isolation, 3, &failure), isolation.is_backend_fault()), (BackOff, true));
    isolation.handle_verdicts(&build_batch([1]), 1);
    assert_eq!((get_step(&mut isolation, 2), isolation.is_backend_fault()), (SEND_ALL, false));
}

#[test]
fn handle_failure_of_a_control_is_evidence_only_with_its_own_rejection_message() {
    let rejection = build_rejection("no stock");
    for (first_failure, evidence, control_failure, expected) in [
        (build_rejection("no stock"), Healthy, build_rejection("no price"), Proceed),
        (build_rejection("no stock"), Healthy, build_rejection("no stock"), BackOff),
        (build_rejection("no stock"), Healthy, build_failure(Refused), BackOff),
        (build_rejection("no stock"), Failing, build_rejection("no price"), BackOff),
        (build_rejection("trace 81"), Healthy, build_rejection("no price"), BackOff),
    ] {
        let mut isolation = build_isolation();
        fail_head(&mut isolation, 1, &first_failure, evidence);
        fail_head(&mut isolation, 1, &rejection, evidence);
        load_controls(&mut isolation, &[2]);
        assert_eq!(fail_control(&mut isolation, 2, &control_failure), expected);
        let decision = fail_head(&mut isolation, 1, &rejection, Healthy);
        assert_eq!(decision, if expected == Proceed { build_fault(1, &rejection, true) } else { Proceed });
    }
}

#[test]
fn handle_failure_of_a_control_on_a_busy_backend_ends_the_round() {
    let mut isolation = build_isolation();
    start_round(&mut isolation, 1, &build_failure(Refused));
    load_controls(&mut isolation, &[2, 3]);
    assert_eq!(fail_control(&mut isolation, 2, &build_failure(Busy)), BackOff);
}

#[test]
fn handle_controls_with_none_confirms_at_most_three_identical_rejections_in_a_row() {
    let mut isolation = build_isolation();
    for (seq, message) in (1..).zip(["a", "a", "b", "b", "b", "b"]) {
        let rejection = build_rejection(message);
        start_round(&mut isolation, seq, &rejection);
        let expected = if seq < 6 { build_fault(seq, &rejection, true) } else { BackOff };
        assert_eq!(load_controls(&mut isolation, &[]), expected);
    }
}

#[test]
fn handle_controls_with_none_confirms_only_a_rejection_with_a_message_under_a_healthy_probe() {
    let rejection = build_rejection("no stock");
    for (failure, evidence, is_outcome_unknown, expected) in [
        (rejection.clone(), Healthy, true, build_fault(1, &rejection, false)),
        (rejection.clone(), Failing, false, BackOff),
        (build_failure(Rejected), Healthy, false, BackOff),
        (RequestFailure { hint: Refused, ..rejection.clone() }, Healthy, false, BackOff),
    ] {
        let mut isolation = build_isolation();
        for _ in 0..2 {
            isolation
                .handle_failure(&UploadBatch::new(Candidate { is_outcome_unknown, ..build_candidate(1) }), &failure);
            isolation.handle_probe(evidence);
        }
        assert!(!isolation.lacks_controls());
        assert_eq!(load_controls(&mut isolation, &[]), expected);
        assert_eq!(isolation.lacks_controls(), expected == BackOff);
    }
}

#[test]
fn handle_controls_for_refused_credentials_confirms_the_fault_only_if_a_control_failed() {
    for (hint, initial_count) in [(Unauthenticated, 2), (Forbidden, 16)] {
        let (mut isolation, failure) = (build_isolation(), build_failure(hint));
        let build_decision = |is_confirmed| CredentialsFault { principal: Principal::Terminal, is_confirmed };
        let query = start_round(&mut isolation, 1, &failure);
        assert_eq!((query.principal, query.max_count), (Some(Principal::Terminal), initial_count));
        assert_eq!(load_controls(&mut isolation, &[]), build_decision(false));
        start_round(&mut isolation, 1, &failure);
        load_controls(&mut isolation, &[2]);
        assert_eq!(fail_control(&mut isolation, 2, &failure), build_decision(true));
        assert_eq!([isolation.is_backend_fault(), isolation.lacks_controls()], [false; 2]);
    }
}

#[test]
fn get_next_step_in_each_round_doubles_the_controls_and_after_the_last_repeats_one_every_third_round() {
    let (mut isolation, failure) = (build_isolation(), build_failure(Transient));
    start_round(&mut isolation, 1, &failure);
    for (after_seq, max_count, controls, is_sent) in [
        (1, 16, &[2][..], true),
        (2, 32, &[3], true),
        (3, 64, &[4], true),
        (4, 128, &[5], true),
        (5, 128, &[], false),
        (1, 1, &[2], false),
        (1, 1, &[2], true),
        (2, 1, &[3], false),
        (2, 1, &[3], false),
    ] {
        let after = build_candidate(after_seq).position;
        let query = ControlQuery { after, after_seq: Seq(0), principal: None, must_be_independent: false, max_count };
        assert_eq!(get_step(&mut isolation, 1), IsolationStep::LoadControls(query));
        assert_eq!(load_controls(&mut isolation, controls), if is_sent { Proceed } else { BackOff });
        if is_sent {
            assert_eq!(fail_control(&mut isolation, controls[0], &failure), BackOff);
        }
        isolation.take_attempts_update();
        assert_eq!(fail_head(&mut isolation, 1, &failure, Healthy), Proceed);
        assert_eq!(isolation.take_attempts_update(), None);
    }
}

#[test]
fn handle_submit_after_controls_failed_tries_one_new_document_and_then_resumes_at_the_cursor() {
    let (mut isolation, failure) = (build_isolation(), build_failure(Refused));
    start_round(&mut isolation, 1, &failure);
    for (last_seqs, after, after_seq, max_count, control) in
        [(&[7][..], 1, 0, 16, 2), (&[8, 9], 1, 8, 1, 9), (&[], 2, 0, 64, 3)]
    {
        last_seqs.iter().for_each(|&seq| isolation.handle_submit(Seq(seq)));
        let query = start_round(&mut isolation, 1, &failure);
        assert_eq!((query.after.seq, query.after_seq, query.max_count), (Seq(after), Seq(after_seq), max_count));
        load_controls(&mut isolation, &[control]);
        fail_control(&mut isolation, control, &failure);
    }
}

#[test]
fn handle_submit_during_a_round_reloads_the_controls_and_reset_stage_resends_the_suspect() {
    let mut isolation = build_isolation();
    let query = start_round(&mut isolation, 1, &build_failure(Refused));
    load_controls(&mut isolation, &[2]);
    isolation.handle_submit(Seq(2));
    assert_eq!(get_step(&mut isolation, 1), IsolationStep::LoadControls(query));
    isolation.reset_stage();
    assert_eq!(get_step(&mut isolation, 1), SEND_ALONE);
}

/// What happens between the displacement of the suspect, document 9, and its return to the head of the queue.
#[derive(Clone, Copy, Debug)]
enum Interlude {
    Verdict,
    OperatorVerdict,
    VerdictForSuspect,
    Failure,
    Outage,
    EmptyQueue,
    Wait,
}

fn run_interlude(isolation: &mut FaultIsolation, interlude: Interlude) {
    get_step(isolation, 1);
    match interlude {
        Interlude::Verdict => isolation.handle_verdicts(&build_batch([1]), 1),
        Interlude::OperatorVerdict => {
            let candidate = Candidate { principal: build_operator("ann"), ..build_candidate(1) };
            isolation.handle_verdicts(&UploadBatch::new(candidate), 1);
        }
        Interlude::VerdictForSuspect => isolation.handle_verdicts(&build_batch([1, 9]), 2),
        Interlude::Failure => _ = fail_head(isolation, 1, &build_failure(Transient), Healthy),
        Interlude::Outage => _ = isolation.handle_probe(Unreachable),
        Interlude::EmptyQueue => isolation.handle_empty_queue(),
        Interlude::Wait => isolation.reset_stage(),
    }
}

#[test]
fn handle_failure_of_a_displaced_suspect_confirms_it_only_directly_after_a_verdict() {
    use Interlude::*;
    for case @ (hint, interludes, is_confirmed) in [
        (Transient, &[Verdict][..], true),
        (Transient, &[OperatorVerdict], true),
        (Transient, &[Failure, Outage, Verdict], true),
        (Transient, &[Failure], false),
        (Transient, &[VerdictForSuspect], false),
        (Transient, &[Verdict, Failure], false),
        (Transient, &[Verdict, Outage], false),
        (Transient, &[Verdict, EmptyQueue], false),
        (Transient, &[Verdict, Wait], false),
        (Forbidden, &[Verdict], true),
        (Forbidden, &[OperatorVerdict], false),
        (Forbidden, &[OperatorVerdict, EmptyQueue, Verdict], true),
    ] {
        let (mut isolation, failure) = (build_isolation(), build_failure(hint));
        start_round(&mut isolation, 9, &failure);
        load_controls(&mut isolation, &[]);
        interludes.iter().for_each(|&interlude| run_interlude(&mut isolation, interlude));
        assert_eq!(get_step(&mut isolation, 9), if is_confirmed { SEND_ALONE } else { SEND_ALL }, "{case:?}");
        let decision = fail_head(&mut isolation, 9, &failure, Healthy);
        assert_eq!(decision == build_fault(9, &failure, false), is_confirmed, "{case:?}");
    }
}

#[test]
fn handle_failure_of_a_displaced_suspect_confirms_it_only_if_it_had_spent_its_retries() {
    for (failure_count, is_confirmed) in [(3, false), (4, true)] {
        let (mut isolation, failure) = (build_isolation(), build_failure(Transient));
        for _ in 0..failure_count {
            fail_head(&mut isolation, 9, &failure, Healthy);
        }
        run_interlude(&mut isolation, Interlude::Verdict);
        let expected = if is_confirmed { build_fault(9, &failure, false) } else { BackOff };
        assert_eq!(fail_head(&mut isolation, 9, &failure, Healthy), expected);
    }
}

#[test]
fn handle_failure_after_a_displaced_suspect_is_confirmed_confirms_its_failed_controls() {
    let (mut isolation, failure) = (build_isolation(), build_failure(Refused));
    start_round(&mut isolation, 1, &failure);
    load_controls(&mut isolation, &[2]);
    fail_control(&mut isolation, 2, &failure);
    get_step(&mut isolation, 3);
    isolation.handle_verdicts(&build_batch([3]), 1);
    for seq in [1, 2] {
        assert_eq!(fail_head(&mut isolation, seq, &failure, Healthy), build_fault(seq, &failure, false));
    }
}
