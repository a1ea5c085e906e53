//! Finds the cause of a failed upload: an outage, the request's size, the credentials or the document.
//!
//! A status does not identify the cause, so it only sets the pace, and further requests decide:
//!
//! 1. The probe. If it fails or has changed, the cause is an outage: wait, and refund the attempts.
//! 2. A smaller request. The batch is halved until it succeeds, or one document fails alone and becomes the suspect.
//! 3. The suspect's retries: `queue.maxRetry` for what may be transient, and one for a refusal.
//! 4. Control documents: the next ones in order. If one gets a verdict and the suspect then fails again, the cause is
//!    the document. If they all fail, it is the backend or the credentials, and everything stays pending.
//!
//! With `batch` a control is a dry run. With `rest` it takes effect, so the suspect is resent before each control, to
//! preserve the order if the backend recovers in the meantime.
//!
//! A document that is sent ahead of the suspect is a control too: one with an earlier business time, for example.

mod controls;
mod suspect;

use std::collections::HashMap;

use suspect::{DisplacedSuspect, FailureHistory, Stage, Suspect};

use super::{Candidate, UploadBatch, batch_selector::ControlQuery, probe_baseline::ProbeEvidence};
use crate::{
    config::{Config, Protocol},
    model::{DeliveryEvent, DeliveryUpdate, FailureClass, FailureHint, Principal, RequestFailure, Seq},
};

/// A busy backend gets this many consecutive failures with only a backoff. Under a rate limit, a probe or a split
/// would use up the requests that are allowed.
const BUSY_GRACE_COUNT: u32 = 2;
const MAX_BUSY_GRACE_COUNT: u32 = 8;

pub(super) struct FaultIsolation {
    max_retry: u32,
    has_dry_runs: bool,
    no_retry_on: Vec<FailureClass>,
    /// Failed uploads from the head of the queue since the last verdict.
    failure_count: u32,
    /// How many more busy responses get only a backoff.
    busy_grace_count: u32,
    /// The faulty document, if there is one, is among this many at the head of the queue.
    search_size: usize,
    failed_batch: Option<FailedBatch>,
    suspect: Option<Suspect>,
    /// Controls that failed while the suspect did. After it is confirmed, one more failure confirms each of them.
    failed_controls: HashMap<Seq, FailureHistory>,
    /// Suspects that spent their retries, and then lost the head of the queue to another document.
    displaced_suspects: HashMap<Seq, DisplacedSuspect>,
    /// The principal of the last upload, if it got a verdict and no wait or failure has followed.
    last_verdict_principal: Option<Principal>,
    /// The last message that sent a document to review with no control, and how often it has in a row.
    uncontrolled_rejections: (Option<String>, u32),
    is_backend_fault: bool,
    attempts_update: Option<DeliveryUpdate>,
}

/// A request with several documents that the next probe is to explain.
struct FailedBatch {
    record_count: usize,
    size_bytes: usize,
    hint: FailureHint,
}

/// What the next upload is.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum IsolationStep {
    SendHead { max_record_count: usize },
    LoadControls(ControlQuery),
    SendControl(UploadBatch),
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum IsolationDecision {
    Proceed,
    Probe,
    BackOff,
    /// Continue with smaller requests.
    Split {
        failed_bytes: usize,
    },
    DocumentFault(DeliveryUpdate),
    /// Not confirmed if there was no other document of this principal to compare with.
    CredentialsFault {
        principal: Principal,
        is_confirmed: bool,
    },
}

impl FaultIsolation {
    pub(super) fn new(config: &Config) -> Self {
        Self {
            max_retry: config.queue.max_retry,
            has_dry_runs: config.backend.protocol == Protocol::Batch,
            no_retry_on: config.submit.no_retry_on.iter().copied().filter(|class| class.is_retried()).collect(),
            failure_count: 0,
            busy_grace_count: BUSY_GRACE_COUNT,
            search_size: 0,
            failed_batch: None,
            suspect: None,
            failed_controls: HashMap::new(),
            displaced_suspects: HashMap::new(),
            last_verdict_principal: None,
            uncontrolled_rejections: (None, 0),
            is_backend_fault: false,
            attempts_update: None,
        }
    }

    pub(super) fn is_backend_fault(&self) -> bool {
        self.is_backend_fault
    }

    pub(super) fn is_idle(&self) -> bool {
        self.failure_count == 0
    }

    /// The suspect has used up its retries, and there has been no document to compare it with.
    pub(super) fn lacks_controls(&self) -> bool {
        self.suspect.as_ref().is_some_and(|suspect| suspect.round_count > 0 && !suspect.has_tried_controls())
    }

    /// The change to the suspect's attempts that the last call made, if any.
    pub(super) fn take_attempts_update(&mut self) -> Option<DeliveryUpdate> {
        self.attempts_update.take()
    }

    pub(super) fn get_next_step(&mut self, head: Option<&Candidate>) -> IsolationStep {
        self.follow_head(head);
        let Some(suspect) = &self.suspect else {
            let has_failed = head.is_some_and(|head| head.attempts > 0 || self.failed_controls.contains_key(&head.seq));
            let max_record_count = match self.search_size {
                _ if has_failed => 1,
                0 => usize::MAX,
                search_size => search_size.div_ceil(2),
            };
            return IsolationStep::SendHead { max_record_count };
        };
        match (suspect.stage, suspect.controls.front()) {
            (Stage::SendControl, Some(control)) => IsolationStep::SendControl(UploadBatch {
                is_control: true,
                is_dry_run: self.has_dry_runs,
                ..UploadBatch::new(control.clone())
            }),
            (Stage::SendControl | Stage::LoadControls, _) => {
                IsolationStep::LoadControls(suspect.build_control_query(self.has_dry_runs))
            }
            _ => IsolationStep::SendHead { max_record_count: 1 },
        }
    }

    /// The first `verdict_count` documents of `batch` got verdicts.
    pub(super) fn handle_verdicts(&mut self, batch: &UploadBatch, verdict_count: usize) {
        (self.failure_count, self.is_backend_fault, self.uncontrolled_rejections) = (0, false, (None, 0));
        (self.busy_grace_count, self.failed_batch) = (BUSY_GRACE_COUNT, None);
        if let Some(suspect) = self.suspect.as_mut().filter(|_| batch.is_control) {
            suspect.stage = Stage::FinalRetry;
            return;
        }
        self.suspect = None;
        for candidate in &batch.candidates[..verdict_count] {
            self.displaced_suspects.remove(&candidate.seq);
        }
        self.last_verdict_principal = (verdict_count > 0).then(|| batch.get_first().principal.clone());
        // Their failures may have been an outage's too.
        self.failed_controls.clear();
        // If the first document without a verdict is the cause, it will now fail alone.
        self.search_size =
            if verdict_count < batch.candidates.len() { 1 } else { self.search_size.saturating_sub(verdict_count) };
    }

    /// `batch` reached a server, and got no verdict.
    pub(super) fn handle_failure(&mut self, batch: &UploadBatch, failure: &RequestFailure) -> IsolationDecision {
        let first = batch.get_first();
        if batch.is_control {
            return self.handle_control_failure(first, failure);
        }
        self.follow_head(Some(first));
        self.last_verdict_principal = None;
        self.failure_count = self.failure_count.saturating_add(1);
        let is_within_grace = failure.hint == FailureHint::Busy && self.busy_grace_count > 0;
        self.busy_grace_count -= u32::from(is_within_grace);
        if batch.candidates.len() > 1 {
            let (record_count, size_bytes) = (batch.candidates.len(), batch.get_size_bytes());
            self.failed_batch =
                (!is_within_grace).then_some(FailedBatch { record_count, size_bytes, hint: failure.hint });
            return if is_within_grace { IsolationDecision::BackOff } else { IsolationDecision::Probe };
        }
        let suspect = self.suspect.get_or_insert_with(|| match self.failed_controls.remove(&first.seq) {
            Some(history) => Suspect::new(first, history, Stage::FinalRetry),
            None => Suspect::new(first, FailureHistory::new(first, failure), Stage::Retry),
        });
        suspect.history.record(failure);
        let (stage, decision) = match suspect.stage {
            Stage::ResendBeforeControl => (Stage::SendControl, IsolationDecision::Proceed),
            Stage::FinalRetry => (Stage::AwaitProbe { is_final: true }, IsolationDecision::Probe),
            _ if is_within_grace => (Stage::Retry, IsolationDecision::BackOff),
            _ => (Stage::AwaitProbe { is_final: false }, IsolationDecision::Probe),
        };
        suspect.stage = stage;
        decision
    }

    pub(super) fn handle_probe(&mut self, evidence: ProbeEvidence) -> IsolationDecision {
        if evidence != ProbeEvidence::Healthy {
            return self.handle_outage(evidence);
        }
        if let Some(FailedBatch { record_count, size_bytes, hint }) = self.failed_batch.take() {
            self.search_size = record_count;
            // A timeout has its own way of shortening batches, and a busy backend says nothing about their size.
            return match hint {
                FailureHint::Busy | FailureHint::TimedOut => IsolationDecision::Proceed,
                _ => IsolationDecision::Split { failed_bytes: size_bytes },
            };
        }
        let Some(suspect @ Suspect { stage: Stage::AwaitProbe { .. }, .. }) = &mut self.suspect else {
            return IsolationDecision::Proceed;
        };
        if suspect.stage == (Stage::AwaitProbe { is_final: true })
            || self.no_retry_on.contains(&suspect.history.last.class)
        {
            return self.confirm_suspect();
        }
        if suspect.round_count == 0 {
            suspect.confirmed_failure_count += 1;
            self.attempts_update = suspect.set_attempts(suspect.attempts + 1);
        }
        let retry_limit = suspect.get_retry_limit(self.max_retry);
        if suspect.round_count > 0
            || suspect.attempts > retry_limit
            || suspect.confirmed_failure_count / 2 > retry_limit
        {
            (suspect.stage, suspect.is_probe_healthy) = (Stage::LoadControls, true);
            IsolationDecision::Proceed
        } else {
            suspect.stage = Stage::Retry;
            IsolationDecision::BackOff
        }
    }

    /// The probe has had a busy response too. Under a rate limit, the next successful probe would take the upload's
    /// slot every time, so probes become rarer as failures accumulate.
    pub(super) fn extend_busy_grace(&mut self) {
        self.busy_grace_count = self.failure_count.clamp(BUSY_GRACE_COUNT, MAX_BUSY_GRACE_COUNT);
    }

    /// After any wait, the suspect is resent before a control, to preserve the order.
    pub(super) fn reset_stage(&mut self) {
        (self.failed_batch, self.last_verdict_principal) = (None, None);
        if let Some(suspect) = &mut self.suspect {
            suspect.stage = Stage::Retry;
        }
    }

    /// No document can be sent, so the last verdict shows nothing about the backend at the time of the next upload.
    pub(super) fn handle_empty_queue(&mut self) {
        self.last_verdict_principal = None;
    }

    /// Only the head of the queue can be the suspect. One that was displaced, and returns directly after another
    /// document's verdict, has had its control.
    fn follow_head(&mut self, head: Option<&Candidate>) {
        if let Some(suspect) = self.suspect.take_if(|it| head.is_none_or(|head| head.seq != it.candidate.seq)) {
            let failed_controls = std::mem::take(&mut self.failed_controls);
            self.failure_count = 0;
            if suspect.has_spent_retries() {
                let Suspect { candidate, history, .. } = suspect;
                self.displaced_suspects.insert(candidate.seq, DisplacedSuspect { history, failed_controls });
            }
        }
        if let Some(head) = head
            && let Some(DisplacedSuspect { history, failed_controls }) = self.displaced_suspects.remove(&head.seq)
            && let Some(principal) = &self.last_verdict_principal
            && (*principal == head.principal || !history.last.hint.concerns_credentials())
        {
            self.suspect = Some(Suspect::new(head, history, Stage::FinalRetry));
            self.failed_controls = failed_controls;
        }
    }

    /// An outage may explain every failure before it, so the attempts are refunded.
    fn handle_outage(&mut self, evidence: ProbeEvidence) -> IsolationDecision {
        (self.search_size, self.last_verdict_principal) = (0, None);
        // A rate limit can fail the probe too, so a refusal remains for a later probe to explain.
        self.failed_batch.take_if(|batch| !matches!(batch.hint, FailureHint::Refused | FailureHint::Rejected));
        let Some(suspect) = &mut self.suspect else { return IsolationDecision::Proceed };
        let follows_failure = matches!(suspect.stage, Stage::AwaitProbe { .. });
        self.attempts_update = suspect.set_attempts(0);
        suspect.stage = Stage::Retry;
        // A health check can fail for good while the API works, and a bad document must not block the queue then.
        let failure_limit = match evidence {
            _ if !follows_failure => return IsolationDecision::Proceed,
            ProbeEvidence::Inconclusive | ProbeEvidence::Failing => suspect.get_retry_limit(self.max_retry),
            ProbeEvidence::Changed => self.max_retry.saturating_mul(2),
            _ => return IsolationDecision::Proceed,
        };
        if self.failure_count <= failure_limit {
            return IsolationDecision::BackOff;
        }
        (suspect.stage, suspect.is_probe_healthy) = (Stage::LoadControls, false);
        IsolationDecision::Proceed
    }

    fn confirm_suspect(&mut self) -> IsolationDecision {
        (self.search_size, self.failure_count, self.is_backend_fault) = (0, 0, false);
        self.suspect.take().map_or(IsolationDecision::Proceed, |Suspect { candidate, history, .. }| {
            let event = DeliveryEvent::FaultConfirmed {
                failure: history.last.to_failure(),
                was_never_applied: history.is_complete && history.is_consistent_rejection,
            };
            IsolationDecision::DocumentFault(DeliveryUpdate { seq: candidate.seq, event })
        })
    }
}

#[cfg(test)]
mod tests;
