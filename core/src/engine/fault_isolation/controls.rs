//! The rounds of control documents, which test whether the suspect's failure is specific to it.

use super::{
    FaultIsolation, IsolationDecision,
    suspect::{FailureHistory, Stage, Suspect},
};
use crate::{
    engine::{Candidate, batch_selector::ControlQuery},
    model::{FailureHint, RequestFailure, Seq},
};

/// Controls in the first round. The count doubles with each round, because bad documents tend to come together.
const INITIAL_CONTROL_COUNT: usize = 16;
const MAX_CONTROL_COUNT: usize = 128;

/// Invalid credentials are rarely specific to a document, and backends lock accounts that keep presenting them.
const INITIAL_UNAUTHENTICATED_CONTROL_COUNT: usize = 2;

/// Once every control has failed, one is tried again in every this many rounds.
const REPEAT_ROUND_INTERVAL: u32 = 3;

/// After this many identical rejections with no control and no verdict in between, the backend is suspected instead.
const MAX_UNCONTROLLED_REJECTION_COUNT: u32 = 3;

impl FaultIsolation {
    /// Takes the result of [`LoadControls`](super::IsolationStep::LoadControls).
    pub(in crate::engine) fn handle_controls(&mut self, controls: Vec<Candidate>) -> IsolationDecision {
        let Some(suspect) = &mut self.suspect else { return IsolationDecision::Proceed };
        suspect.are_controls_new = suspect.submitted_after.take().is_some();
        let is_repeat_due = suspect.round_count.is_multiple_of(REPEAT_ROUND_INTERVAL);
        if suspect.are_controls_new || (!controls.is_empty() && (is_repeat_due || !suspect.has_tried_all_controls)) {
            (suspect.controls, suspect.stage) = (controls.into(), Stage::SendControl);
            return IsolationDecision::Proceed;
        }
        if suspect.has_tried_controls() {
            if controls.is_empty() {
                (suspect.control_cursor, suspect.has_tried_all_controls) = (None, true);
            }
        } else if suspect.history.last.hint == FailureHint::Rejected
            && suspect.history.last.message.is_some()
            && suspect.is_probe_healthy
        {
            // With nothing to compare it with, only the backend's own message can confirm a document.
            let (message, count) = &mut self.uncontrolled_rejections;
            *count = if *message == suspect.history.last.message { *count + 1 } else { 1 };
            message.clone_from(&suspect.history.last.message);
            if *count <= MAX_UNCONTROLLED_REJECTION_COUNT {
                return self.confirm_suspect();
            }
        }
        self.end_round()
    }

    /// Documents have been submitted after `last_seq`.
    pub(in crate::engine) fn handle_submit(&mut self, last_seq: Seq) {
        self.discard_controls();
        if let Some(suspect) = self.suspect.as_mut().filter(|suspect| suspect.has_tried_controls()) {
            suspect.submitted_after.get_or_insert(last_seq);
        }
    }

    /// The queue has changed, so the loaded controls may no longer be eligible.
    pub(in crate::engine) fn discard_controls(&mut self) {
        if let Some(suspect) = &mut self.suspect {
            suspect.controls.clear();
        }
    }

    pub(super) fn handle_control_failure(
        &mut self,
        control: &Candidate,
        failure: &RequestFailure,
    ) -> IsolationDecision {
        let Some(suspect) = &mut self.suspect else { return IsolationDecision::Proceed };
        let history = self.failed_controls.entry(control.seq).or_insert_with(|| FailureHistory::new(control, failure));
        history.record(failure);
        if !suspect.are_controls_new {
            suspect.control_cursor = Some(control.position);
        }
        suspect.controls.pop_front();
        // A backend that repeats one message for the suspect, and has another for the control, is evaluating each.
        let has_own_message = failure.hint == FailureHint::Rejected && failure.message != suspect.history.last.message;
        suspect.stage = match () {
            () if has_own_message && suspect.history.is_consistent_rejection && suspect.is_probe_healthy => {
                Stage::FinalRetry
            }
            () if suspect.controls.is_empty() || failure.hint == FailureHint::Busy => return self.end_round(),
            () if self.has_dry_runs => Stage::SendControl,
            () => Stage::ResendBeforeControl,
        };
        IsolationDecision::Proceed
    }

    /// No control got a verdict, so the suspect gets its attempts back.
    fn end_round(&mut self) -> IsolationDecision {
        let Some(suspect) = &mut self.suspect else { return IsolationDecision::Proceed };
        self.attempts_update = suspect.set_attempts(0);
        (suspect.stage, suspect.round_count) = (Stage::Retry, suspect.round_count.saturating_add(1));
        if suspect.history.last.hint.concerns_credentials() {
            let is_confirmed = suspect.has_tried_controls();
            return IsolationDecision::CredentialsFault {
                principal: suspect.candidate.principal.clone(),
                is_confirmed,
            };
        }
        self.is_backend_fault = true;
        IsolationDecision::BackOff
    }
}

impl Suspect {
    pub(super) fn build_control_query(&self, has_dry_runs: bool) -> ControlQuery {
        let hint = self.history.last.hint;
        let initial_count = if hint == FailureHint::Unauthenticated {
            INITIAL_UNAUTHENTICATED_CONTROL_COUNT
        } else {
            INITIAL_CONTROL_COUNT
        };
        let grown_count = initial_count.saturating_mul(2_usize.saturating_pow(self.round_count)).min(MAX_CONTROL_COUNT);
        ControlQuery {
            after: self.control_cursor.filter(|_| self.submitted_after.is_none()).unwrap_or(self.candidate.position),
            after_seq: self.submitted_after.unwrap_or_default(),
            principal: hint.concerns_credentials().then(|| self.candidate.principal.clone()),
            must_be_independent: !has_dry_runs,
            max_count: if self.has_tried_all_controls || self.submitted_after.is_some() { 1 } else { grown_count },
        }
    }
}
