//! Which attachment goes next, in what size of chunk, and whether a failure is the file's own.
//!
//! One request is in flight at a time. After a failure the next attachment is tried, so that none blocks another.
//! As with documents, a file goes to review only on evidence: it fails again straight after another has been confirmed.
//! An outage refunds every file's attempts. A failed probe shows one, and so does a file that succeeds after failing.

use std::{collections::HashMap, time::Duration};

use fastrand::Rng;

use super::{Transfer, backoff::BackoffState};
use crate::{
    config::{Backoff, Config},
    model::{AttachmentId, AttachmentOutcome, FailureHint, Principal, RequestFailure, Uptime},
};

const MIN_CHUNK_BYTES: usize = 4 << 10;
const INITIAL_CHUNK_BYTES: usize = 16 << 10;

/// The largest first chunk on a new network, whose speed is unknown.
const NEW_NETWORK_CHUNK_BYTES: usize = 64 << 10;

/// Half of nginx's default limit.
const MAX_CHUNK_BYTES: usize = 512 << 10;

/// How long a chunk occupies the link: the most that it delays a document, and that an interruption wastes.
const CHUNK_DURATION: Duration = Duration::from_millis(900);

/// On a link with a long round trip, a chunk lasts at least this many of them.
const ROUND_TRIPS_PER_CHUNK: u32 = 3;

/// An upload resumes at once if the network changes this soon after a chunk, as when a handheld roams between access
/// points. Few terminals are in that state together, so they need no random delay.
const RESUMPTION_WINDOW: Duration = Duration::from_secs(10);

/// A deadline assumes this many bytes a second, and half as many after each timeout, down to the minimum.
const INITIAL_ASSUMED_RATE: f64 = 16_000.0;
const MIN_ASSUMED_RATE: f64 = 500.0;

/// Consecutive error responses after which the backend is reported as faulty.
const FAULT_THRESHOLD: u32 = 3;

/// The attachment that would be uploaded next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct AttachmentCandidate {
    pub id: AttachmentId,
    pub principal: Principal,
    /// No other is ready, so none can show whether the backend works.
    pub is_only_one: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct AttachmentPlan {
    pub candidate: AttachmentCandidate,
    /// The last request was for this attachment, and succeeded.
    pub is_position_current: bool,
    pub max_chunk_bytes: usize,
}

/// What a request for an attachment carried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AttachmentBody {
    Empty,
    Chunk,
    WholeFile,
}

pub(super) struct AttachmentScheduler {
    backoff: Backoff,
    max_retry: u32,
    base_timeout: Duration,
    is_in_flight: bool,
    /// The search for the next attachment starts here.
    cursor: AttachmentId,
    positioned_id: Option<AttachmentId>,
    /// When a chunk of the unfinished upload was last accepted.
    last_chunk_at: Option<Uptime>,
    is_resuming: bool,
    failure_backoff: BackoffState,
    /// The attempts of each file since the last outage.
    failure_counts: HashMap<AttachmentId, u32>,
    error_response_count: u32,
    /// An attachment has been confirmed since the last failure.
    has_control: bool,
    chunk_bytes: usize,
    max_chunk_bytes: usize,
    round_trip: Duration,
    assumed_rate: f64,
}

impl AttachmentScheduler {
    pub(super) fn new(config: &Config) -> Self {
        Self {
            backoff: config.queue.backoff,
            max_retry: config.queue.max_retry,
            base_timeout: config.submit.get_timeout(),
            is_in_flight: false,
            cursor: AttachmentId::default(),
            positioned_id: None,
            last_chunk_at: None,
            is_resuming: false,
            failure_backoff: BackoffState::default(),
            failure_counts: HashMap::new(),
            error_response_count: 0,
            has_control: false,
            chunk_bytes: INITIAL_CHUNK_BYTES,
            max_chunk_bytes: MAX_CHUNK_BYTES,
            round_trip: Duration::ZERO,
            assumed_rate: INITIAL_ASSUMED_RATE,
        }
    }

    pub(super) fn get_cursor(&self) -> AttachmentId {
        self.cursor
    }

    /// `None` while a request is in flight.
    pub(super) fn get_ready_time(&self) -> Option<Uptime> {
        (!self.is_in_flight).then_some(self.failure_backoff.retry_at)
    }

    pub(super) fn is_resuming(&self) -> bool {
        self.is_resuming
    }

    pub(super) fn is_backend_fault(&self) -> bool {
        self.error_response_count >= FAULT_THRESHOLD
    }

    /// The last chunk is followed by the verification of the whole file, so the base timeout counts twice.
    pub(super) fn get_deadline(&self, wire_bytes: u64) -> Duration {
        2 * self.base_timeout + Duration::from_secs_f64(wire_bytes as f64 / self.assumed_rate)
    }

    pub(super) fn plan(&mut self, candidate: AttachmentCandidate) -> AttachmentPlan {
        (self.is_in_flight, self.is_resuming, self.cursor) = (true, false, candidate.id);
        let is_position_current = self.positioned_id.take() == Some(candidate.id);
        AttachmentPlan { candidate, is_position_current, max_chunk_bytes: self.chunk_bytes }
    }

    /// The planned request was not sent, or its failure concerns the credentials.
    pub(super) fn release(&mut self) {
        self.is_in_flight = false;
    }

    pub(super) fn end_backoff(&mut self) {
        self.failure_backoff.retry_at = Uptime::ZERO;
    }

    pub(super) fn handle_network_change(&mut self, now: Uptime) {
        self.is_resuming = self.last_chunk_at.is_some_and(|at| now <= at + RESUMPTION_WINDOW);
        self.end_backoff();
        self.chunk_bytes = self.chunk_bytes.min(NEW_NETWORK_CHUNK_BYTES);
    }

    /// An outage may explain every failure before it.
    pub(super) fn refund_attempts(&mut self) {
        self.failure_counts.clear();
        self.has_control = false;
    }

    pub(super) fn handle_outcome(
        &mut self,
        id: AttachmentId,
        outcome: &AttachmentOutcome,
        body: AttachmentBody,
        transfer: Transfer,
        now: Uptime,
        rng: &mut Rng,
    ) {
        self.release();
        match body {
            AttachmentBody::Empty => self.round_trip = transfer.elapsed,
            AttachmentBody::Chunk if transfer.wire_bytes >= self.chunk_bytes => self.resize_chunks(transfer),
            AttachmentBody::Chunk | AttachmentBody::WholeFile => {}
        }
        match outcome {
            AttachmentOutcome::Progressed { .. } => {
                self.positioned_id = Some(id);
                if body == AttachmentBody::Chunk {
                    self.last_chunk_at = Some(now);
                    self.record_acceptance(id);
                }
            }
            AttachmentOutcome::Confirmed { .. } | AttachmentOutcome::Rejected(_) => {
                self.record_acceptance(id);
                (self.has_control, self.last_chunk_at, self.cursor) = (true, None, AttachmentId::default());
            }
            // A server that forgets every upload must not get a loop of creations.
            AttachmentOutcome::Expired | AttachmentOutcome::Failed(_) => self.postpone_attachment(id, now, rng),
        }
    }

    /// Returns what to store for the attachment.
    pub(super) fn handle_failure(
        &mut self,
        candidate: &AttachmentCandidate,
        failure: &RequestFailure,
        body: AttachmentBody,
        now: Uptime,
        rng: &mut Rng,
    ) -> AttachmentOutcome {
        self.release();
        let has_control = std::mem::take(&mut self.has_control);
        if failure.hint == FailureHint::TimedOut {
            self.assumed_rate = (self.assumed_rate / 2.0).max(MIN_ASSUMED_RATE);
        }
        let may_be_chunk_size = body == AttachmentBody::Chunk && self.shrink_chunks(failure);
        let retry_limit = match failure.hint {
            _ if may_be_chunk_size => None,
            FailureHint::Refused | FailureHint::Rejected | FailureHint::Forbidden => Some(self.max_retry.min(1)),
            FailureHint::Transient | FailureHint::ResponseTooLarge => Some(self.max_retry),
            // Some servers close the connection instead of responding that a file is too large.
            FailureHint::ConnectionClosed if body == AttachmentBody::WholeFile => Some(self.max_retry),
            _ => None,
        };
        self.postpone_attachment(candidate.id, now, rng);
        let Some(retry_limit) = retry_limit else {
            if body != AttachmentBody::WholeFile && (may_be_chunk_size || failure.hint.is_link_failure()) {
                self.cursor = candidate.id;
            }
            return AttachmentOutcome::Failed(failure.to_failure());
        };
        self.error_response_count += u32::from(!failure.hint.is_link_failure());
        let failure_count = self.failure_counts.entry(candidate.id).or_default();
        *failure_count += 1;
        let is_lone_rejection =
            candidate.is_only_one && failure.hint == FailureHint::Rejected && failure.message.is_some();
        if *failure_count > retry_limit && (has_control || is_lone_rejection) {
            self.forget_failures(candidate.id);
            AttachmentOutcome::Rejected(failure.to_failure())
        } else {
            AttachmentOutcome::Failed(failure.to_failure())
        }
    }

    fn postpone_attachment(&mut self, id: AttachmentId, now: Uptime, rng: &mut Rng) {
        self.cursor = AttachmentId(id.0 + 1);
        self.failure_backoff.record_failure(now, self.backoff, rng);
    }

    /// If the backend has failed this file before, the cause was not the file, and may have failed the others too.
    fn record_acceptance(&mut self, id: AttachmentId) {
        if self.failure_counts.contains_key(&id) {
            self.refund_attempts();
        }
        self.forget_failures(id);
    }

    fn forget_failures(&mut self, id: AttachmentId) {
        self.failure_counts.remove(&id);
        (self.failure_backoff, self.error_response_count) = (BackoffState::default(), 0);
    }

    fn resize_chunks(&mut self, Transfer { wire_bytes, elapsed }: Transfer) {
        // A server that is slow for any size must not keep the chunks at their smallest.
        if wire_bytes <= MIN_CHUNK_BYTES {
            self.round_trip = elapsed;
        }
        let growth = CHUNK_DURATION
            .max(self.round_trip * ROUND_TRIPS_PER_CHUNK)
            .div_duration_f64(elapsed.max(Duration::from_millis(1)));
        self.chunk_bytes =
            ((wire_bytes as f64 * growth.min(4.0)) as usize).clamp(MIN_CHUNK_BYTES, self.max_chunk_bytes);
    }

    /// Returns true if smaller chunks may get through where this one was refused.
    fn shrink_chunks(&mut self, failure: &RequestFailure) -> bool {
        let is_refusal = matches!(failure.hint, FailureHint::Refused | FailureHint::Rejected | FailureHint::Forbidden);
        let can_shrink = self.chunk_bytes > MIN_CHUNK_BYTES;
        if is_refusal || failure.hint.is_link_failure() {
            self.chunk_bytes = (self.chunk_bytes / 2).max(MIN_CHUNK_BYTES);
        }
        if is_refusal {
            // If even the smallest chunk is refused, the size was not the cause.
            self.max_chunk_bytes = if can_shrink { self.chunk_bytes } else { MAX_CHUNK_BYTES };
        }
        is_refusal && can_shrink
    }
}

#[cfg(test)]
mod tests;
