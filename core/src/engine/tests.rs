//! Tests of the whole engine against a scripted backend, on virtual time.

use serde_json::{Value, json};

use super::{fixtures::*, *};
use crate::{
    model::{
        AttachmentOutcome, DeliveryEvent, DocumentOutcome,
        FailureHint::{self, *},
        PauseChange, ProbeResult, RequestFailure, Seq, StreamState,
    },
    policy::ResendPolicy,
};

/// The failure, if any, of a request with the given sequences. A probe has none.
type Backend = fn(&[i64]) -> Option<FailureHint>;

/// Stands in for the runtime and the store. Requests take no time.
struct Harness {
    engine: Engine,
    now: Uptime,
    documents: Vec<Candidate>,
    /// Everything in the queue's status but its head.
    queue: QueueStatus,
    credentials_digest: &'static str,
    log: Vec<String>,
}

impl Harness {
    fn new(config: Value, document_count: i64) -> Self {
        Self {
            engine: Engine::new(&build_config(config), &UploaderReport::default(), Duration::ZERO, 7, Uptime::ZERO),
            now: Uptime::ZERO,
            documents: (1..=document_count).map(build_candidate).collect(),
            queue: QueueStatus { has_waiting_work: true, ..QueueStatus::default() },
            credentials_digest: "old",
            log: Vec::new(),
        }
    }

    fn new_rest(document_count: i64, resend_policy: ResendPolicy) -> Self {
        let backend = json!({ "url": "https://a.example", "protocol": "rest", "reply": "yudao", "idempotent": false, "routes": { "note": "/a" } });
        let mut harness = Self::new(json!({ "backend": backend }), document_count);
        harness.documents.iter_mut().for_each(|it| it.resend_policy = resend_policy);
        harness
    }

    /// A harness whose first probe has succeeded, with a backlog of 9000 readings.
    fn new_streaming() -> Self {
        let mut harness = Self::new(json!({}), 0);
        harness.queue.streams =
            vec![StreamState { name: "gas".into(), first_seq: 1, last_seq: 9000, confirmed_seq: 0 }];
        assert_eq!(harness.poll_action(), Action::Probe(Principal::Terminal));
        harness.complete_probe(ProbeResult::default());
        harness
    }

    fn poll_action(&mut self) -> Action {
        let queue = QueueStatus { head: self.documents.first().cloned(), ..self.queue.clone() };
        self.send_event(Event::QueueObserved(queue));
        self.engine.poll_action(self.now)
    }

    /// Handles `event`, and stores its effects.
    fn send_event(&mut self, event: Event) -> Effects {
        let effects = self.engine.handle_event(event, self.now);
        for update in &effects.updates {
            let index = self.documents.iter().position(|it| it.seq == update.seq).unwrap();
            match &update.event {
                DeliveryEvent::AttemptsCounted(attempts) => self.documents[index].attempts = *attempts,
                DeliveryEvent::Completed(DocumentOutcome::Skipped) => {}
                DeliveryEvent::Completed(DocumentOutcome::Failed(failure))
                    if !self.documents[index].resend_policy.requires_review(failure.may_be_applied) => {}
                DeliveryEvent::Completed(DocumentOutcome::Applied { .. }) => drop(self.documents.remove(index)),
                _ => {
                    self.documents.remove(index);
                    self.log.push(format!("review {}", update.seq));
                }
            }
        }
        let describe_change =
            |change: &_| if matches!(change, PauseChange::Paused(_)) { "pause" } else { "resume" }.into();
        self.log.extend(effects.pause_changes.iter().map(describe_change));
        effects
    }

    fn build_exchange(&self, principal: Principal) -> Exchange {
        Exchange { principal, credentials_digest: self.credentials_digest.into(), ..Exchange::default() }
    }

    fn complete_probe(&mut self, result: ProbeResult) -> Effects {
        self.send_event(Event::ProbeCompleted { exchange: self.build_exchange(Principal::Terminal), result })
    }

    fn complete_upload(&mut self, batch: UploadBatch, result: Result<Vec<DocumentOutcome>, RequestFailure>) {
        let exchange = self.build_exchange(batch.get_first().principal.clone());
        self.send_event(Event::UploadCompleted { batch, exchange, result });
    }

    fn complete_readings(&mut self, batch: ReadingBatch, result: Result<i64, RequestFailure>) -> Effects {
        self.send_event(Event::ReadingsCompleted { batch, exchange: self.build_exchange(Principal::Terminal), result })
    }

    /// Fails the only attachment, and returns true if it goes to review.
    fn fail_attachment(&mut self, failure: RequestFailure) -> bool {
        let effects = self.send_event(Event::AttachmentCompleted {
            candidate: AttachmentCandidate { id: AttachmentId(256), principal: Principal::Terminal, is_only_one: true },
            body: AttachmentBody::WholeFile,
            exchange: self.build_exchange(Principal::Terminal),
            result: Err(failure),
        });
        matches!(effects.attachment_outcome, Some(AttachmentOutcome::Rejected(_)))
    }

    fn expect_readings(&mut self) -> ReadingBatch {
        match self.poll_action() {
            Action::SendReadings(batch) => batch,
            action => panic!("expected SendReadings, got {action:?}"),
        }
    }

    fn expect_capacity(&mut self) -> batch_selector::Capacity {
        match self.poll_action() {
            Action::Upload(UploadPlan::Head(capacity)) => capacity,
            action => panic!("expected an upload of the head, got {action:?}"),
        }
    }

    fn run_upload(&mut self, plan: UploadPlan, backend: Backend) {
        let batch = match plan {
            UploadPlan::Head(capacity) => select_batch(self.documents.iter().cloned(), capacity).unwrap(),
            UploadPlan::Control(batch) => batch,
        };
        let seqs: Vec<_> = batch.candidates.iter().map(|it| it.seq.0).collect();
        let range = if let [first, .., last] = seqs[..] { format!("{first}-{last}") } else { seqs[0].to_string() };
        self.log.push(format!("{} {range}", if batch.is_dry_run { "dry-run" } else { "send" }));
        self.send_event(Event::UploadStarted { record_count: seqs.len() });
        let failure = backend(&seqs)
            .map(|hint| RequestFailure { may_be_applied: !hint.is_connect_failure(), ..build_failure(hint) });
        self.complete_upload(batch, failure.map_or(Ok(vec![APPLIED; seqs.len()]), Err));
    }

    /// Executes actions until the engine is idle, sends readings or sleeps beyond `end_seconds`. Returns the log.
    fn run_until(&mut self, end_seconds: u32, backend: Backend) -> String {
        for _ in 0..200 {
            match self.poll_action() {
                Action::SleepUntil(at) if at <= end_seconds * SECOND => {
                    self.log.push(format!("wait {:?}", at - self.now));
                    self.now = at;
                }
                Action::Idle | Action::SleepUntil(_) => return std::mem::take(&mut self.log).join(", "),
                Action::Probe(principal) => {
                    self.log.push("probe".into());
                    let (exchange, result) = (self.build_exchange(principal), build_probe_result(None, backend(&[])));
                    self.send_event(Event::ProbeCompleted { exchange, result });
                }
                Action::Upload(plan) => self.run_upload(plan, backend),
                Action::LoadControls(query) => {
                    self.send_event(Event::ControlsLoaded(select_controls(self.documents.iter().cloned(), &query)));
                }
                Action::RequestCredentials(principal) => {
                    self.log.push("ask".into());
                    self.send_event(Event::CredentialsOffered { principal, digest: self.credentials_digest.into() });
                }
                Action::SendAttachment(plan) => panic!("no attachment was queued: {plan:?}"),
                Action::SendReadings(batch) => {
                    self.log.push(format!("readings {}-{}", batch.ranges[0].start, batch.ranges[0].end - 1));
                    return std::mem::take(&mut self.log).join(", ");
                }
            }
        }
        panic!("still active after 200 actions: {:?}", self.log);
    }
}

const APPLIED: DocumentOutcome = DocumentOutcome::Applied { reply: None, is_replay: false };
const HEALTHY: Backend = |_| None;

#[test]
fn poll_action_with_a_healthy_backend_probes_once_and_sends_in_order() {
    let paced = json!({ "queue": { "batchSize": 2, "batchIntervalMs": 5000 } });
    for (mut harness, expected) in [
        (Harness::new(json!({}), 0), ""),
        (Harness::new(json!({}), 90), "probe, send 1-20, send 21-90"),
        (Harness::new(paced, 3), "probe, send 1-2, wait 5s, send 3"),
        (Harness::new_rest(2, ResendPolicy::Manual), "probe, send 1, send 2"),
    ] {
        assert_eq!(harness.run_until(60, HEALTHY), expected);
    }
}

#[test]
fn poll_action_during_an_outage_only_probes_and_then_sends_everything() {
    let mut harness = Harness::new(json!({}), 3);
    assert_eq!(harness.run_until(6, |_| Some(Unreachable)), "probe, wait 2s, probe, wait 4s, probe");
    assert_eq!(harness.engine.get_status().link, Link::Offline);
    assert_eq!(harness.run_until(60, HEALTHY), "wait 8s, probe, send 1-3");
}

#[test]
fn poll_action_with_a_size_limit_sends_smaller_requests() {
    let log = Harness::new(json!({}), 4).run_until(60, |seqs| (seqs.len() > 2).then_some(Refused));
    assert_eq!(log, "probe, send 1-4, probe, send 1-2, send 3, send 4");
}

#[test]
fn poll_action_with_one_refused_document_moves_only_that_to_review() {
    let backend: Backend = |seqs| seqs.contains(&1).then_some(Refused);
    assert_eq!(
        Harness::new(json!({}), 4).run_until(60, backend),
        "probe, send 1-4, probe, send 1-2, probe, send 1, probe, wait 2s, send 1, probe, dry-run 2, send 1, probe, \
         review 1, send 2-4"
    );
    assert_eq!(
        Harness::new_rest(3, ResendPolicy::Automatic).run_until(60, backend),
        "probe, send 1, probe, wait 2s, send 1, probe, send 2, send 1, probe, review 1, send 3"
    );
}

#[test]
fn get_status_when_every_document_fails_reports_a_backend_stall_unless_offline() {
    let mut harness = Harness::new(json!({}), 2);
    harness.run_until(60, |seqs| (!seqs.is_empty()).then_some(Refused));
    assert_eq!((harness.documents.len(), harness.engine.get_status().stall), (2, Some(Stall::Backend)));
    harness.run_until(200, |_| Some(Unreachable));
    assert_eq!(harness.engine.get_status().stall, None);
}

#[test]
fn poll_action_with_refused_credentials_refreshes_once_and_pauses_until_they_change() {
    let mut harness = Harness::new(json!({}), 1);
    assert_eq!(harness.run_until(2, |_| Some(Unauthenticated)), "probe, probe, pause, wait 2s, ask");
    assert!(harness.engine.get_status().is_terminal_paused);
    assert_eq!([(); 2].map(|()| harness.engine.take_refusal(&Principal::Terminal)), [true, false]);
    harness.queue.has_waiting_work = false;
    assert_eq!(harness.poll_action(), Action::Idle);
    (harness.queue.has_waiting_work, harness.credentials_digest) = (true, "new");
    assert_eq!(harness.run_until(60, HEALTHY), "wait 4s, ask, resume, probe, send 1");
}

#[test]
fn handle_event_for_a_submit_resumes_a_principal_with_only_one_refused_document() {
    let mut harness = Harness::new(json!({}), 1);
    let log = harness.run_until(0, |seqs| seqs.contains(&1).then_some(Forbidden));
    assert_eq!(log, "probe, send 1, send 1, probe, pause");
    let effects = harness.send_event(Event::DocumentSubmitted(Seq(1)));
    assert_eq!(effects.pause_changes, [PauseChange::Resumed(Principal::Terminal)]);
}

#[test]
fn handle_event_for_credentials_failed_twice_pauses_until_a_sync() {
    let mut harness = Harness::new(json!({}), 1);
    for expected in [false, true] {
        harness.send_event(Event::CredentialsFailed(Principal::Terminal));
        assert_eq!(harness.engine.get_status().is_terminal_paused, expected);
    }
    harness.send_event(Event::SyncRequested);
    assert_eq!(harness.run_until(0, HEALTHY), "pause, resume, probe, send 1");
}

#[test]
fn poll_action_after_unknown_outcomes_on_a_manual_route_never_resends_and_halts_at_the_third() {
    let mut harness = Harness::new_rest(4, ResendPolicy::Manual);
    assert_eq!(
        harness.run_until(20, |seqs| (!seqs.is_empty()).then_some(Transient)),
        "probe, send 1, review 1, probe, wait 2s, send 2, review 2, probe, wait 4s, send 3, review 3, probe"
    );
    let status = harness.engine.get_status();
    assert_eq!((status.unknown_outcome_count, status.stall), (3, Some(Stall::Backend)));
}

#[test]
fn handle_event_for_refusals_that_may_be_applied_on_a_manual_route_pauses_at_the_second() {
    let mut harness = Harness::new_rest(2, ResendPolicy::Manual);
    for seq in [1, 2] {
        let batch = UploadBatch::new(harness.documents[0].clone());
        harness.complete_upload(batch, Err(RequestFailure { may_be_applied: true, ..build_failure(Forbidden) }));
        let status = harness.engine.get_status();
        assert_eq!((status.unknown_outcome_count, status.is_terminal_paused), (seq, seq == 2));
    }
}

#[test]
fn new_with_a_previous_report_keeps_the_halt_and_disables_keep_alive_until_the_network_changes() {
    let report = UploaderReport { unknown_outcome_count: 3, is_keep_alive_disabled: true, ..UploaderReport::default() };
    let engine = Engine::new(&build_config(json!({})), &report, 290 * SECOND, 7, Uptime::ZERO);
    let mut harness = Harness { engine, ..Harness::new(json!({}), 1) };
    assert_eq!(harness.run_until(60, HEALTHY), "wait 10s, probe, send 1");
    assert!(harness.engine.get_status().is_keep_alive_disabled);
    harness.send_event(Event::NetworkChanged);
    assert!(!harness.engine.get_status().is_keep_alive_disabled);
}

#[test]
fn handle_event_for_a_failed_upload_sets_the_link_the_timeout_and_the_next_request() {
    for (hint, link, timeout, expected) in [
        (Unreachable, Link::Offline, 8, "wait 2s, probe, send 1"),
        (Busy, Link::Unavailable, 8, "wait 2s, send 1"),
        (TimedOut, Link::Online, 16, "probe, wait 2s, send 1"),
        (ConnectionClosed, Link::Online, 8, "probe, wait 2s, send 1"),
        (Unauthenticated, Link::Online, 8, "send 1"),
    ] {
        let mut harness = Harness::new(json!({}), 1);
        harness.complete_probe(ProbeResult::default());
        harness.complete_upload(build_batch([1]), Err(build_failure(hint)));
        assert_eq!(
            (harness.engine.get_status().link, harness.engine.get_deadline(true, 0, 0)),
            (link, timeout * SECOND)
        );
        assert_eq!(harness.run_until(60, HEALTHY), expected, "{hint:?}");
    }
}

#[test]
fn handle_event_for_a_large_failed_upload_extends_deadlines_only_if_it_was_interrupted() {
    for (hint, expected) in [(TimedOut, 10), (ConnectionClosed, 10), (Transient, 9)] {
        let mut harness = Harness::new(json!({}), 300);
        harness.complete_upload(build_batch(1..=300), Err(build_failure(hint)));
        assert_eq!(harness.engine.get_deadline(false, 2000, 0), expected * SECOND, "{hint:?}");
    }
}

#[test]
fn handle_event_for_verdicts_measures_the_link_only_from_a_full_batch_with_every_verdict() {
    for (is_full, last_outcome, expected) in
        [(true, APPLIED, 1000), (false, APPLIED, 20), (true, DocumentOutcome::Skipped, 20)]
    {
        let mut harness = Harness::new(json!({}), 3);
        harness.complete_upload(UploadBatch { is_full, ..build_batch([1, 2]) }, Ok(vec![APPLIED, last_outcome]));
        assert_eq!(harness.engine.sizer.get_capacity(usize::MAX).record_count, expected);
    }
}

#[test]
fn handle_event_for_a_failed_rest_probe_uploads_only_if_that_risks_no_review() {
    use ResendPolicy::{Automatic, Manual};
    for (status, hint, policy, is_uploaded) in [
        (Some(200), None, Manual, true),
        (Some(404), Some(Refused), Manual, true),
        (Some(500), Some(Transient), Automatic, true),
        (Some(500), Some(Transient), Manual, false),
        (None, Some(TimedOut), Automatic, false),
    ] {
        let mut harness = Harness::new_rest(1, policy);
        harness.poll_action();
        assert_eq!(harness.complete_probe(build_probe_result(status, hint)).has_probe_passed, hint.is_none());
        assert_eq!(harness.run_until(0, HEALTHY).starts_with("send 1"), is_uploaded, "{status:?}, {policy:?}");
    }
}

#[test]
fn poll_action_with_holds_probes_every_flush_interval_with_their_principal_unless_it_is_paused() {
    let (mut harness, ann) = (Harness::new(json!({}), 0), build_operator("ann"));
    harness.queue = QueueStatus { hold_principal: Some(ann.clone()), ..QueueStatus::default() };
    assert_eq!(harness.run_until(30, HEALTHY), "probe, wait 30s, probe");
    for event in [Event::MoreHoldsRemain, Event::BackendRestored] {
        harness.send_event(event);
        assert_eq!(harness.poll_action(), Action::Probe(ann.clone()));
        harness.complete_probe(ProbeResult::default());
    }
    assert_eq!(harness.run_until(200, |_| Some(Unauthenticated)), "wait 30s, probe, probe, pause");
}

#[test]
fn poll_action_for_a_sync_occupies_the_slot_until_the_probe_is_withdrawn_or_ends() {
    let mut harness = Harness::new(json!({}), 0);
    harness.queue.sync_principal = build_operator("ann");
    harness.send_event(Event::SyncRequested);
    for _ in 0..2 {
        harness.send_event(Event::RequestWithdrawn);
        assert!(!harness.engine.is_document_slot_busy());
        assert_eq!([(); 2].map(|()| harness.poll_action()), [Action::Probe(build_operator("ann")), Action::Idle]);
        assert!(harness.engine.is_document_slot_busy() && harness.engine.get_status().is_sync_pending);
    }
    harness.complete_probe(ProbeResult::default());
    assert!(!harness.engine.get_status().is_sync_pending);
}

#[test]
fn get_status_during_a_comparison_of_streams_is_pending_only_while_it_can_be_sent() {
    for (hint, expected) in [(None, true), (Some(Unreachable), false), (Some(Unauthenticated), false)] {
        let mut harness = Harness::new_streaming();
        harness.send_event(Event::SyncRequested);
        for _ in 0..2 {
            harness.complete_probe(build_probe_result(None, hint));
        }
        assert_eq!(harness.engine.get_status().is_sync_pending, expected, "{hint:?}");
    }
}

#[test]
fn poll_action_during_an_upload_sends_only_live_readings() {
    let mut harness = Harness::new_streaming();
    harness.documents.push(build_candidate(1));
    assert_eq!(harness.expect_capacity().record_count, 20);
    assert_eq!(harness.poll_action(), Action::Idle);
    harness.queue.streams[0].last_seq = 9002;
    assert_eq!(harness.expect_readings().ranges.into_iter().flatten().collect::<Vec<_>>(), [9001, 9002]);
}

#[test]
fn handle_event_for_readings_resends_a_withdrawn_batch_paces_it_and_confirms_its_position() {
    let mut harness = Harness::new_streaming();
    let withdrawn = harness.expect_readings();
    harness.send_event(Event::ReadingsWithdrawn(withdrawn.clone()));
    let batch = harness.expect_readings();
    assert_eq!(batch.ranges, withdrawn.ranges);
    harness.send_event(Event::ReadingsEncoded { batch: batch.clone(), body_bytes: 2150 });
    assert_eq!(harness.poll_action(), Action::SleepUntil(SECOND));
    assert_eq!(harness.complete_readings(batch, Ok(666)).confirmed_position, Some(666));
}

#[test]
fn handle_event_for_two_failed_reading_batches_reacts_to_the_hint() {
    for (hint, expected, next_reading_count) in [
        (Unreachable, "wait 2s, probe", 666),
        (Unauthenticated, "pause, wait 2s, ask, resume", 666),
        (Busy, "wait 4s", 666),
        (Refused, "wait 4s", 333),
        (Forbidden, "probe, wait 4s", 333),
    ] {
        let mut harness = Harness::new_streaming();
        for batch in [(); 2].map(|()| harness.expect_readings()) {
            assert_eq!(harness.complete_readings(batch, Err(build_failure(hint))).confirmed_position, None);
        }
        harness.credentials_digest = "new";
        assert_eq!(harness.run_until(60, HEALTHY), format!("{expected}, readings 1-{next_reading_count}"));
    }
}

#[test]
fn handle_event_for_a_busy_probe_lets_later_busy_uploads_repeat_without_a_probe() {
    for (probe_hint, expected) in [(Busy, "wait 2s, send 1"), (Transient, "probe, wait 2s, send 1")] {
        let mut harness = Harness::new(json!({}), 1);
        for _ in 0..3 {
            harness.complete_upload(build_batch([1]), Err(build_failure(Busy)));
        }
        harness.complete_probe(build_probe_result(None, Some(probe_hint)));
        harness.complete_probe(ProbeResult::default());
        harness.engine.scheduler.reset_upload_backoff();
        harness.complete_upload(build_batch([1]), Err(build_failure(Busy)));
        assert_eq!(harness.run_until(60, HEALTHY), expected, "{probe_hint:?}");
    }
}

#[test]
fn handle_event_for_a_failed_upload_restores_the_size_ceiling_only_if_it_had_one_document() {
    for (last_seq, expected_bytes) in [(2, 200), (1, 1_382_400)] {
        let mut harness = Harness::new(json!({}), 4);
        harness.complete_upload(build_batch(1..=4), Err(build_failure(Refused)));
        harness.complete_probe(ProbeResult::default());
        harness.complete_upload(build_batch(1..=last_seq), Err(build_failure(Refused)));
        assert_eq!(harness.engine.sizer.get_capacity(usize::MAX).bytes, expected_bytes);
    }
}

#[test]
fn handle_event_for_a_probe_after_a_timeout_restores_the_upload_timeout_only_in_an_outage() {
    for (hint, expected) in [(None, 16), (Some(Unreachable), 8)] {
        let mut harness = Harness::new(json!({}), 1);
        harness.complete_upload(build_batch([1]), Err(build_failure(TimedOut)));
        harness.complete_probe(build_probe_result(None, hint));
        assert_eq!(harness.engine.get_deadline(true, 0, 0), expected * SECOND);
    }
}

#[test]
fn handle_event_for_a_success_between_two_refusals_allows_another_refresh() {
    let successes: [fn(&mut Harness); 3] = [
        |it| drop(it.complete_probe(ProbeResult::default())),
        |it| it.complete_upload(build_batch([1]), Ok(vec![APPLIED])),
        |it| {
            let batch = it.expect_readings();
            it.complete_readings(batch, Ok(666));
        },
    ];
    for (index, complete_request) in successes.into_iter().enumerate() {
        let mut harness = Harness::new_streaming();
        harness.documents.extend((index == 1).then(|| build_candidate(1)));
        harness.send_event(Event::CredentialsFailed(Principal::Terminal));
        complete_request(&mut harness);
        harness.send_event(Event::CredentialsFailed(Principal::Terminal));
        assert!(!harness.engine.get_status().is_terminal_paused, "case {index}");
    }
}

#[test]
fn handle_event_for_an_outage_between_two_rejections_of_an_attachment_refunds_the_first() {
    type Interlude = fn(&mut Harness);
    let interludes: [(Interlude, bool); 6] = [
        (|it| _ = it.complete_probe(ProbeResult::default()), true),
        (|it| _ = it.complete_probe(build_probe_result(Some(404), Some(Refused))), true),
        (|it| _ = it.complete_probe(build_probe_result(Some(400), Some(Rejected))), false),
        (|it| _ = it.complete_probe(build_probe_result(None, Some(TimedOut))), false),
        (|it| it.complete_upload(build_batch([1]), Err(build_failure(Unreachable))), false),
        (|it| _ = it.fail_attachment(build_failure(Unreachable)), false),
    ];
    for (index, (interlude, expected)) in interludes.into_iter().enumerate() {
        let mut harness = Harness::new(json!({}), 1);
        let rejection = RequestFailure { message: Some("bad type".into()), ..build_failure(Rejected) };
        assert!(!harness.fail_attachment(rejection.clone()));
        interlude(&mut harness);
        assert_eq!(harness.fail_attachment(rejection), expected, "case {index}");
    }
}
