//! How the engine handles the end of an upload or a probe.

use super::{
    Effects, Engine, Exchange, UploadBatch, fault_isolation::IsolationDecision, probe_baseline::ProbeEvidence,
    request_scheduler::RequestKind,
};
use crate::{
    model::{
        DeliveryEvent, DeliveryUpdate, DocumentOutcome, FailureHint, Principal, ProbeResult, RequestFailure, Uptime,
    },
    policy::ResendPolicy,
};

impl Engine {
    pub(super) fn handle_upload(
        &mut self,
        batch: &UploadBatch,
        exchange: Exchange,
        result: Result<Vec<DocumentOutcome>, RequestFailure>,
        effects: &mut Effects,
        now: Uptime,
    ) {
        self.is_document_slot_busy = false;
        self.keep_alive.record_result(result.as_ref().err(), batch.get_resend_policy(), exchange.transfer.elapsed, now);
        let (outcomes, decision) = match result {
            Ok(mut outcomes) => {
                self.handle_verdicts(batch, &exchange, &outcomes, now);
                if batch.is_dry_run {
                    outcomes.fill(DocumentOutcome::Skipped);
                }
                (outcomes, IsolationDecision::Proceed)
            }
            Err(failure) => {
                let decision = self.handle_upload_failure(batch, exchange, &failure, now);
                (vec![DocumentOutcome::Failed(failure); batch.candidates.len()], decision)
            }
        };
        let updates = batch.candidates.iter().zip(outcomes);
        effects.updates.extend(
            updates.map(|(it, outcome)| DeliveryUpdate { seq: it.seq, event: DeliveryEvent::Completed(outcome) }),
        );
        self.apply_decision(decision, effects, now);
    }

    pub(super) fn handle_probe(&mut self, exchange: Exchange, result: ProbeResult, effects: &mut Effects, now: Uptime) {
        self.is_document_slot_busy = false;
        self.keep_alive.record_result(result.failure.as_ref(), ResendPolicy::Automatic, exchange.transfer.elapsed, now);
        let evidence = self.probe_baseline.evaluate(&result);
        if evidence == ProbeEvidence::CredentialsRefused {
            return self.handle_refusal(
                RequestKind::Probe,
                &exchange.principal,
                Some(exchange.credentials_digest),
                now,
            );
        }
        self.scheduler.record_end(RequestKind::Probe, now);
        match result.failure.filter(|_| evidence != ProbeEvidence::Healthy) {
            None => {
                effects.has_probe_passed = true;
                self.scheduler.record_response(now);
                self.sizer.record_round_trip(exchange.transfer.elapsed);
                if self.isolation.is_idle() {
                    self.auth.record_acceptance(&exchange.principal);
                }
            }
            // A health check can fail while the API works. Trying costs nothing if the document can be resent.
            Some(failure) if self.may_upload_despite(evidence) => {
                self.scheduler.record_failed_health_check(&failure, now)
            }
            Some(failure) => {
                self.scheduler.record_outage(&failure, now, &mut self.rng);
                self.sizer.reset_timeout();
                if failure.hint == FailureHint::Busy {
                    self.isolation.extend_busy_grace();
                }
            }
        }
        if !matches!(evidence, ProbeEvidence::Healthy | ProbeEvidence::Inconclusive) {
            self.attachments.refund_attempts();
        }
        let decision =
            self.isolation.handle_probe(if fault_point!("count_outages") { ProbeEvidence::Healthy } else { evidence });
        self.apply_decision(decision, effects, now);
    }

    /// The first refusal leaves the schedule as it is, so that the same request is repeated with refreshed headers.
    pub(super) fn handle_refusal(
        &mut self,
        request: RequestKind,
        principal: &Principal,
        digest: Option<String>,
        now: Uptime,
    ) {
        if !self.auth.record_refusal(principal, digest) {
            self.scheduler.record_end(request, now);
            self.pause_principal(principal, true, now);
        }
    }

    pub(super) fn apply_decision(&mut self, decision: IsolationDecision, effects: &mut Effects, now: Uptime) {
        effects.updates.extend(self.isolation.take_attempts_update());
        match decision {
            IsolationDecision::Proceed => {}
            IsolationDecision::Probe => self.scheduler.require_probe(),
            IsolationDecision::BackOff => self.scheduler.back_off_uploads(now, &mut self.rng),
            IsolationDecision::Split { failed_bytes } => self.sizer.lower_ceiling(failed_bytes),
            IsolationDecision::DocumentFault(update) => {
                effects.updates.push(update);
                self.scheduler.reset_upload_backoff();
            }
            IsolationDecision::CredentialsFault { principal, is_confirmed } => {
                self.pause_principal(&principal, is_confirmed, now)
            }
        }
    }

    fn handle_verdicts(&mut self, batch: &UploadBatch, exchange: &Exchange, outcomes: &[DocumentOutcome], now: Uptime) {
        self.scheduler.record_end(RequestKind::Upload, now);
        self.scheduler.record_response(now);
        self.scheduler.record_verdict();
        self.auth.record_acceptance(&exchange.principal);
        if self.probe_baseline.record_upload_success() {
            self.scheduler.require_probe();
        }
        let verdict_count = outcomes.iter().filter(|outcome| outcome.is_verdict()).count();
        self.isolation.handle_verdicts(batch, verdict_count);
        self.sizer.record_upload(exchange.transfer.elapsed);
        if batch.is_full && verdict_count == outcomes.len() {
            self.sizer.record_full_batch(batch.get_size_bytes(), exchange.transfer);
        }
    }

    fn handle_upload_failure(
        &mut self,
        batch: &UploadBatch,
        exchange: Exchange,
        failure: &RequestFailure,
        now: Uptime,
    ) -> IsolationDecision {
        let goes_to_review = batch.get_resend_policy().requires_review(failure.may_be_applied);
        // A firewall refuses an unknown encoding with 403.
        let is_refused = failure.hint.concerns_credentials()
            && !(exchange.has_encoding_fallback && failure.hint == FailureHint::Forbidden);
        let is_first_refusal =
            is_refused && self.auth.record_refusal(&exchange.principal, Some(exchange.credentials_digest));
        self.scheduler.honour_retry_after(failure, now);
        if is_first_refusal && !goes_to_review {
            return IsolationDecision::Proceed;
        }
        self.scheduler.record_end(RequestKind::Upload, now);
        self.probe_baseline.record_upload_failure();
        if failure.hint == FailureHint::TimedOut || failure.hint == FailureHint::ConnectionClosed {
            self.sizer.record_interruption(batch.get_size_bytes(), failure.hint == FailureHint::TimedOut);
        }
        if goes_to_review {
            self.isolation.reset_stage();
            self.scheduler.record_unknown_outcome(failure, now, &mut self.rng);
            if is_refused && !is_first_refusal {
                self.pause_principal(&exchange.principal, true, now);
            }
            return IsolationDecision::Proceed;
        }
        if failure.hint.is_connect_failure() {
            self.scheduler.record_outage(failure, now, &mut self.rng);
            self.attachments.refund_attempts();
            return self.isolation.handle_probe(ProbeEvidence::Unreachable);
        }
        if failure.hint == FailureHint::Busy {
            self.scheduler.record_busy_backend();
        }
        if exchange.has_encoding_fallback {
            // The encoding may be the cause, so the failure is no evidence against a document or a batch size.
            return match failure.hint {
                FailureHint::Busy => IsolationDecision::BackOff,
                FailureHint::TimedOut | FailureHint::ConnectionClosed => IsolationDecision::Probe,
                _ => IsolationDecision::Proceed,
            };
        }
        if batch.candidates.len() == 1 {
            // Even the smallest request fails, so the size of the earlier ones was not the cause.
            self.sizer.reset_ceiling();
        }
        self.isolation.handle_failure(batch, failure)
    }

    fn may_upload_despite(&self, evidence: ProbeEvidence) -> bool {
        let can_resend = self.queue.head.as_ref().is_some_and(|head| head.resend_policy == ResendPolicy::Automatic);
        match evidence {
            ProbeEvidence::Inconclusive => true,
            ProbeEvidence::Failing | ProbeEvidence::Changed => can_resend,
            ProbeEvidence::Healthy | ProbeEvidence::Unreachable | ProbeEvidence::CredentialsRefused => false,
        }
    }

    fn pause_principal(&mut self, principal: &Principal, is_confirmed: bool, now: Uptime) {
        self.auth.pause(principal, is_confirmed, now, &mut self.rng);
        self.isolation.reset_stage();
        // If the probe has started to require credentials for good, only an upload can show that these are valid.
        self.probe_baseline = Default::default();
    }
}
