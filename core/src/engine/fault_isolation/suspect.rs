//! The evidence against a document that has failed alone.

use std::collections::{HashMap, VecDeque};

use crate::{
    engine::Candidate,
    model::{DeliveryEvent, DeliveryUpdate, FailureHint, QueuePosition, RequestFailure, Seq},
};

/// A document that has failed alone.
pub(super) struct Suspect {
    pub candidate: Candidate,
    pub history: FailureHistory,
    pub stage: Stage,
    /// Failures that a healthy probe followed, since the last outage.
    pub attempts: u32,
    /// The same, but never refunded, so that a flapping link does not let a bad document block the queue for ever.
    pub confirmed_failure_count: u32,
    pub round_count: u32,
    /// The last control that was tried.
    pub control_cursor: Option<QueuePosition>,
    /// Every control has failed at least once.
    pub has_tried_all_controls: bool,
    pub controls: VecDeque<Candidate>,
    /// Documents after this sequence were submitted since controls last failed. They are tried before the cursor's.
    pub submitted_after: Option<Seq>,
    /// `controls` are such documents.
    pub are_controls_new: bool,
    /// The probe before this round was healthy.
    pub is_probe_healthy: bool,
}

/// The evidence against a suspect, for when it is the head of the queue again.
pub(super) struct DisplacedSuspect {
    pub history: FailureHistory,
    pub failed_controls: HashMap<Seq, FailureHistory>,
}

#[derive(Clone)]
pub(super) struct FailureHistory {
    pub last: RequestFailure,
    /// No send before these failures had an unknown outcome.
    pub is_complete: bool,
    /// Every failure has been the same parsed rejection.
    pub is_consistent_rejection: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Retry,
    AwaitProbe {
        is_final: bool,
    },
    LoadControls,
    ResendBeforeControl,
    SendControl,
    /// A control has had a verdict, so one more failure confirms the suspect.
    FinalRetry,
}

impl Suspect {
    pub(super) fn new(candidate: &Candidate, history: FailureHistory, stage: Stage) -> Self {
        Self {
            attempts: candidate.attempts,
            candidate: candidate.clone(),
            history,
            stage,
            confirmed_failure_count: 0,
            round_count: 0,
            control_cursor: None,
            has_tried_all_controls: false,
            controls: VecDeque::new(),
            submitted_after: None,
            are_controls_new: false,
            is_probe_healthy: false,
        }
    }

    /// Returns the update to store, if the count has changed.
    pub(super) fn set_attempts(&mut self, attempts: u32) -> Option<DeliveryUpdate> {
        let update = DeliveryUpdate { seq: self.candidate.seq, event: DeliveryEvent::AttemptsCounted(attempts) };
        let has_changed = self.attempts != attempts;
        self.attempts = attempts;
        has_changed.then_some(update)
    }

    pub(super) fn has_spent_retries(&self) -> bool {
        self.round_count > 0 || !matches!(self.stage, Stage::Retry | Stage::AwaitProbe { is_final: false })
    }

    pub(super) fn has_tried_controls(&self) -> bool {
        self.control_cursor.is_some() || self.has_tried_all_controls
    }

    /// Retries before controls are tried.
    pub(super) fn get_retry_limit(&self, max_retry: u32) -> u32 {
        match self.history.last.hint {
            // The request has already been repeated with refreshed credentials.
            FailureHint::Forbidden | FailureHint::Unauthenticated => 0,
            FailureHint::Refused | FailureHint::Rejected => max_retry.min(1),
            _ => max_retry,
        }
    }
}

impl FailureHistory {
    pub(super) fn new(candidate: &Candidate, failure: &RequestFailure) -> Self {
        Self { last: failure.clone(), is_complete: !candidate.is_outcome_unknown, is_consistent_rejection: true }
    }

    pub(super) fn record(&mut self, failure: &RequestFailure) {
        self.is_consistent_rejection &= failure.hint == FailureHint::Rejected && failure.message == self.last.message;
        self.last = failure.clone();
    }
}
