//! Every decision about when to send which request.
//!
//! The engine does no I/O, reads no clock and draws only from its seed. [`Engine::handle_event`] takes what has
//! happened and returns the [`Effects`] to store; [`Engine::poll_action`] says what to do next. Both work on plain
//! values, so the simulation runs this code on virtual time.
//!
//! Documents have one request slot, shared by uploads, probes and questions to the app. Readings have their own, up to
//! `streaming.window` requests wide, and attachments have one.

mod attachment_events;
mod attachment_scheduler;
mod auth_tracker;
mod backoff;
mod batch_selector;
mod batch_sizer;
mod document_events;
mod fault_isolation;
#[cfg(test)]
mod fixtures;
mod interface;
mod keep_alive;
mod pacing;
mod probe_baseline;
mod reading_events;
mod request_scheduler;
mod stream_scheduler;

use std::time::Duration;

use attachment_scheduler::AttachmentScheduler;
pub(crate) use attachment_scheduler::{AttachmentBody, AttachmentCandidate, AttachmentPlan};
use auth_tracker::AuthTracker;
pub(crate) use batch_selector::{Candidate, UploadBatch, select_batch, select_controls};
use batch_sizer::BatchSizer;
pub(crate) use batch_sizer::Transfer;
use fastrand::Rng;
use fault_isolation::{FaultIsolation, IsolationStep};
pub(crate) use interface::{Action, Effects, EngineStatus, Event, Exchange, QueueStatus, UploadPlan};
use keep_alive::KeepAlive;
use pacing::Pacing;
use probe_baseline::ProbeBaseline;
use request_scheduler::{Demand, RequestKind, RequestScheduler};
pub(crate) use stream_scheduler::ReadingBatch;
use stream_scheduler::StreamScheduler;

use crate::{
    config::{Config, Protocol},
    model::{AttachmentId, Link, Principal, Stall, UploaderReport, Uptime},
};

pub(crate) struct Engine {
    max_records_per_request: usize,
    rng: Rng,
    queue: QueueStatus,
    is_document_slot_busy: bool,
    scheduler: RequestScheduler,
    sizer: BatchSizer,
    pacing: Pacing,
    auth: AuthTracker,
    isolation: FaultIsolation,
    probe_baseline: ProbeBaseline,
    keep_alive: KeepAlive,
    streams: StreamScheduler,
    attachments: AttachmentScheduler,
}

/// A request that is or will be due.
#[derive(PartialEq, Eq)]
enum DueRequest {
    Scheduled(RequestKind),
    Credentials(Principal),
}

impl Engine {
    /// `previous` is the last uploader's report, and `since_last_unknown` the time since its last unknown outcome.
    pub(crate) fn new(
        config: &Config,
        previous: &UploaderReport,
        since_last_unknown: Duration,
        seed: u64,
        now: Uptime,
    ) -> Self {
        let mut scheduler = RequestScheduler::new(config);
        // Otherwise every start of the app would send another document to review.
        scheduler.set_unknown_outcome_count(previous.unknown_outcome_count, since_last_unknown, now);
        Self {
            max_records_per_request: if config.backend.protocol == Protocol::Rest { 1 } else { usize::MAX },
            rng: Rng::with_seed(seed),
            queue: QueueStatus::default(),
            is_document_slot_busy: false,
            scheduler,
            sizer: BatchSizer::new(config),
            pacing: Pacing::new(config),
            auth: AuthTracker::new(config),
            isolation: FaultIsolation::new(config),
            probe_baseline: ProbeBaseline::default(),
            keep_alive: KeepAlive::new(previous.is_keep_alive_disabled),
            streams: StreamScheduler::new(config),
            attachments: AttachmentScheduler::new(config),
        }
    }

    pub(crate) fn handle_event(&mut self, event: Event, now: Uptime) -> Effects {
        let mut effects = Effects::default();
        match event {
            Event::QueueObserved(queue) => {
                self.streams.observe(&queue.streams, now);
                if queue.head.is_none() {
                    self.isolation.handle_empty_queue();
                }
                self.queue = queue;
            }
            Event::DocumentSubmitted(last_seq) => {
                self.scheduler.handle_submit(self.isolation.lacks_controls(), now);
                self.isolation.handle_submit(last_seq);
                self.auth.resume_unconfirmed();
            }
            Event::SyncRequested => {
                self.scheduler.request_contact(now);
                self.isolation.discard_controls();
                self.auth.resume_all();
                self.streams.request_comparison();
                self.attachments.end_backoff();
            }
            Event::NetworkChanged => {
                self.scheduler.handle_network_change(now, &mut self.rng);
                self.isolation.reset_stage();
                self.sizer.reset_measurements();
                self.streams.reset_rate();
                self.attachments.handle_network_change(now);
                self.keep_alive = KeepAlive::new(false);
            }
            Event::BackendRestored => self.scheduler.handle_restore(now, &mut self.rng),
            Event::MoreHoldsRemain => self.scheduler.require_probe(),
            Event::ControlsLoaded(controls) => {
                let decision = self.isolation.handle_controls(controls);
                self.apply_decision(decision, &mut effects, now);
            }
            Event::RequestWithdrawn => {
                self.is_document_slot_busy = false;
                self.isolation.discard_controls();
            }
            Event::CredentialsFailed(principal) => self.handle_refusal(RequestKind::Probe, &principal, None, now),
            Event::CredentialsOffered { principal, digest } => {
                self.is_document_slot_busy = false;
                self.auth.handle_offer(&principal, digest, now, &mut self.rng);
            }
            Event::UploadStarted { record_count } => self.pacing.record_sent(record_count, now),
            Event::UploadCompleted { batch, exchange, result } => {
                self.handle_upload(&batch, exchange, result, &mut effects, now)
            }
            Event::ProbeCompleted { exchange, result } => self.handle_probe(exchange, result, &mut effects, now),
            Event::ReadingsEncoded { batch, body_bytes } => self.streams.record_sent(&batch, body_bytes, now),
            Event::AttachmentWithdrawn => self.attachments.release(),
            Event::AttachmentCompleted { candidate, body, exchange, result } => {
                effects.attachment_outcome = Some(self.handle_attachment(&candidate, body, exchange, result, now));
            }
            Event::ReadingsWithdrawn(batch) => self.streams.release(&batch),
            Event::ReadingsCompleted { batch, exchange, result } => {
                effects.confirmed_position = self.handle_readings(&batch, exchange, result, now);
            }
        }
        effects.pause_changes = self.auth.take_pause_changes();
        effects
    }

    /// The next action. A request occupies its slot until an event completes or withdraws it.
    pub(crate) fn poll_action(&mut self, now: Uptime) -> Action {
        let Some((request, due_at)) = self.find_next_request(now) else { return Action::Idle };
        if due_at > now {
            return Action::SleepUntil(due_at);
        }
        let action = match request {
            DueRequest::Credentials(principal) => Action::RequestCredentials(principal),
            DueRequest::Scheduled(RequestKind::Probe) => Action::Probe(self.choose_probe_principal()),
            DueRequest::Scheduled(RequestKind::Upload) => self.plan_upload(now),
            DueRequest::Scheduled(RequestKind::Attachment) => {
                return self.queue.attachment.clone().map_or(Action::Idle, |it| {
                    self.auth.record_attachment_trial(&it.principal);
                    Action::SendAttachment(self.attachments.plan(it))
                });
            }
            DueRequest::Scheduled(RequestKind::Readings) => {
                return self.streams.plan(!self.is_document_slot_busy, now).map_or(Action::Idle, Action::SendReadings);
            }
        };
        self.is_document_slot_busy = !matches!(action, Action::LoadControls(_));
        action
    }

    pub(crate) fn is_document_slot_busy(&self) -> bool {
        self.is_document_slot_busy
    }

    /// Whether a document that is not in flight could be sent when the store was last read.
    pub(crate) fn has_ready_document(&self) -> bool {
        self.queue.head.is_some()
    }

    /// The time that a request of `wire_bytes` may take, if its response has `record_count` verdicts.
    pub(crate) fn get_deadline(&self, is_upload: bool, wire_bytes: usize, record_count: usize) -> Duration {
        self.sizer.get_deadline(is_upload, wire_bytes, record_count)
    }

    pub(crate) fn get_attachment_deadline(&self, wire_bytes: u64) -> Duration {
        self.attachments.get_deadline(wire_bytes)
    }

    /// Whether [`QueueStatus::attachment`] may be one of `principal`.
    pub(crate) fn allows_attachment(&self, principal: &Principal) -> bool {
        self.auth.allows_attachment(principal)
    }

    /// Where the search for [`QueueStatus::attachment`] starts.
    pub(crate) fn get_attachment_cursor(&self) -> AttachmentId {
        self.attachments.get_cursor()
    }

    /// Whether to tell the app that its last headers for `principal` were refused. It is told once for each.
    pub(crate) fn take_refusal(&mut self, principal: &Principal) -> bool {
        self.auth.take_refusal(principal)
    }

    pub(crate) fn get_status(&self) -> EngineStatus {
        let link = self.scheduler.get_link();
        let is_terminal_paused = self.auth.is_paused(&Principal::Terminal);
        let is_comparing = link == Link::Online && !is_terminal_paused && self.streams.is_comparing();
        let is_backend_fault = self.isolation.is_backend_fault() || self.scheduler.is_halted();
        EngineStatus {
            link,
            // Without a connection, nothing shows that a fault of the backend still stands.
            stall: self.scheduler.get_stall().or((is_backend_fault && link != Link::Offline).then_some(Stall::Backend)),
            is_terminal_paused,
            is_attachment_upload_failing: self.attachments.is_backend_fault() && link != Link::Offline,
            unknown_outcome_count: self.scheduler.get_unknown_outcome_count(),
            is_keep_alive_disabled: self.keep_alive.is_disabled(),
            is_sync_pending: self.scheduler.is_contact_requested() || is_comparing,
        }
    }

    fn find_next_request(&self, now: Uptime) -> Option<(DueRequest, Uptime)> {
        let can_send = |principal: &Principal| !self.auth.is_paused(principal);
        let document_demand = Demand {
            request: self.queue.head.as_ref().filter(|head| can_send(&head.principal)).map(|_| RequestKind::Upload),
            ready_at: self.scheduler.get_upload_retry_time().max(self.pacing.get_next_allowed_time()),
            has_holds: self.queue.hold_principal.as_ref().is_some_and(can_send),
            is_resumption: false,
        };
        let readings_ready_at =
            self.streams.get_ready_time(!self.is_document_slot_busy).filter(|_| can_send(&Principal::Terminal));
        let reading_demand = readings_ready_at.map(|ready_at| Demand {
            request: Some(RequestKind::Readings),
            ready_at,
            has_holds: false,
            is_resumption: false,
        });
        let has_attachment = self.queue.attachment.is_some();
        let attachment_demand = self.attachments.get_ready_time().filter(|_| has_attachment).map(|ready_at| Demand {
            request: Some(RequestKind::Attachment),
            ready_at,
            has_holds: false,
            is_resumption: self.attachments.is_resuming(),
        });
        let schedule =
            |demand| self.scheduler.find_next(demand, now).map(|(kind, at)| (DueRequest::Scheduled(kind), at));
        let question = self.auth.get_next_question().filter(|_| self.queue.has_waiting_work);
        let question = question.map(|(principal, at)| (DueRequest::Credentials(principal.clone()), at));
        let requests = [
            schedule(document_demand),
            question,
            reading_demand.and_then(schedule),
            attachment_demand.and_then(schedule),
        ]
        .into_iter()
        .flatten();
        // Among those that are due the first wins, so documents go before readings, and both before attachments.
        requests
            .filter(|(request, _)| {
                !self.is_document_slot_busy || *request == DueRequest::Scheduled(RequestKind::Readings)
            })
            .min_by_key(|&(_, at)| at.max(now))
    }

    /// The principal whose request the probe precedes or explains.
    fn choose_probe_principal(&self) -> Principal {
        let head_principal = self.queue.head.as_ref().map(|head| &head.principal);
        let attachment_principal = self.queue.attachment.as_ref().map(|attachment| &attachment.principal);
        let sync_principal = self.scheduler.is_contact_requested().then_some(&self.queue.sync_principal);
        head_principal
            .or(self.queue.hold_principal.as_ref())
            .or(attachment_principal)
            .or(sync_principal)
            .cloned()
            .unwrap_or_default()
    }

    fn plan_upload(&mut self, now: Uptime) -> Action {
        match self.isolation.get_next_step(self.queue.head.as_ref()) {
            IsolationStep::LoadControls(query) => Action::LoadControls(query),
            IsolationStep::SendControl(batch) => Action::Upload(UploadPlan::Control(batch)),
            IsolationStep::SendHead { max_record_count } => {
                let max_record_count =
                    max_record_count.min(self.max_records_per_request).min(self.pacing.get_allowance(now));
                Action::Upload(UploadPlan::Head(self.sizer.get_capacity(max_record_count)))
            }
        }
    }
}

#[cfg(test)]
mod tests;
