//! Connects the engine to the store and the protocol. It waits for nothing: the executor, or a simulation, performs
//! the requests that it returns and tells it the time.
//!
//! One round is [`poll`](Uploader::poll), the app's credentials, [`begin_request`](Uploader::begin_request), the HTTP
//! exchange, and [`finish_request`](Uploader::finish_request). Rounds for readings may overlap each other, and
//! those for documents and attachments.

mod attachments;
mod planned_request;
mod reporter;
mod requests;
mod responses;

use std::{sync::Arc, time::Duration};

pub(crate) use planned_request::PlannedRequest;
use reporter::Reporter;

use super::Context;
use crate::{
    engine::{Action, Candidate, Effects, Engine, Event, QueueStatus, select_controls},
    model::{Delivery, Error, Link, Principal, Result, Seq, Snapshot, Uptime},
    policy::{BackendIdentity, PruneLimits, ResendPolicy, RetentionClock},
    protocol::{BackendProtocol, PpmdNegotiation},
    storage::{ResponseRecord, Store},
};

/// Before a sleep of at least this length, every blocked document is marked, which reads the whole queue.
const MIN_SLEEP_FOR_MARKING: Duration = Duration::from_millis(500);

/// What the uploader needs next.
pub(crate) enum Step {
    /// Nothing, until the store or the network changes.
    Idle,
    SleepUntil(Uptime),
    Request(Box<PlannedRequest>),
}

pub(crate) struct Uploader {
    store: Arc<Store>,
    protocol: Arc<dyn BackendProtocol>,
    ppmd: PpmdNegotiation,
    engine: Engine,
    reporter: Reporter,
    /// If not, every document's principal is the terminal.
    credentials_vary_by_operator: bool,
    is_metered: bool,
    store_generation: u64,
    last_seq: Seq,
    /// The snapshot's `blocking_generation` when every blocked document was last marked.
    marked_generation: Option<i64>,
    /// The next probe asks about the holds after this document.
    hold_cursor: Seq,
    backend: BackendIdentity,
    retention_clock: RetentionClock,
    last_response_at: Option<Uptime>,
    /// The backend has responded since the history was last pruned.
    may_prune: bool,
    /// A request that continues the one in the document slot.
    follow_up: Option<PlannedRequest>,
}

impl Uploader {
    /// Takes over the store's uploads. The caller holds the uploader's lock.
    pub(crate) fn start(context: &Context, seed: u64, now: Uptime) -> Result<Self> {
        let store = context.store.clone();
        let (retention_clock, backend) = store.prepare_for_uploads()?;
        // A process may have been killed between the copy of a file and its commit.
        store.sweep_files(store.get_config().attachments.max_kept_bytes)?;
        let Snapshot { report, cursor, is_pruned_report_pending, .. } = store.read_snapshot()?;
        let since_last_unknown_ms =
            store.get_device_time().0.saturating_sub(report.last_unknown_at).try_into().unwrap_or(0);
        let mut engine =
            Engine::new(store.get_config(), &report, Duration::from_millis(since_last_unknown_ms), seed, now);
        if is_pruned_report_pending {
            engine.handle_event(Event::BackendRestored, now);
        }
        Ok(Self {
            protocol: context.protocol.clone(),
            ppmd: PpmdNegotiation::default(),
            engine,
            reporter: Reporter::new(report),
            credentials_vary_by_operator: context.network_thread.credentials.vary_by_operator(),
            is_metered: false,
            store_generation: store.get_generation(),
            last_seq: cursor.last_seq,
            marked_generation: None,
            hold_cursor: Seq(0),
            backend,
            retention_clock,
            last_response_at: None,
            may_prune: false,
            follow_up: None,
            store,
        })
    }

    pub(crate) fn set_metered(&mut self, is_metered: bool) {
        self.is_metered = is_metered;
    }

    pub(crate) fn has_ready_document(&self) -> bool {
        self.engine.has_ready_document()
    }

    pub(crate) fn handle_network_change(&mut self, now: Uptime) {
        self.engine.handle_event(Event::NetworkChanged, now);
    }

    pub(crate) fn poll(&mut self, now: Uptime) -> Result<Step> {
        if let Some(request) = self.follow_up.take() {
            return Ok(Step::Request(Box::new(request)));
        }
        loop {
            let snapshot = self.observe_store(now)?;
            let request = match self.engine.poll_action(now) {
                Action::Idle => return self.prepare_to_wait(&snapshot).map(|()| Step::Idle),
                Action::SleepUntil(wake_at) => {
                    if wake_at >= now + MIN_SLEEP_FOR_MARKING {
                        self.prepare_to_wait(&snapshot)?;
                    }
                    return Ok(Step::SleepUntil(wake_at));
                }
                Action::LoadControls(query) => {
                    let controls = self.scan_candidates(|candidates| select_controls(candidates, &query))?;
                    self.dispatch_event(Event::ControlsLoaded(controls), now).map(|()| None)?
                }
                Action::Probe(principal) => Some(self.plan_probe(principal, &snapshot)?),
                Action::RequestCredentials(principal) => Some(self.plan_question(principal, &snapshot)?),
                Action::Upload(plan) => self.plan_upload(plan, &snapshot, now)?,
                Action::SendAttachment(plan) => self.plan_attachment(plan, &snapshot, now)?,
                Action::SendReadings(batch) => Some(self.plan_readings(batch, &snapshot, now)?),
            };
            if let Some(request) = request {
                return Ok(Step::Request(Box::new(request)));
            }
        }
    }

    /// Prunes the history if the backend has just responded, and calls `before_pruning` first if there is any to prune.
    pub(crate) fn prune_if_due(&mut self, before_pruning: impl FnOnce()) -> Result<()> {
        if std::mem::take(&mut self.may_prune) {
            let counts = self.store.read_snapshot()?.counts;
            let limits = PruneLimits::new(self.store.get_config(), counts, self.retention_clock.now);
            if self.store.is_prune_due(limits)? {
                before_pruning();
                self.store.prune(limits)?;
            }
        }
        Ok(())
    }

    /// Tells the engine what any process has done to the store.
    fn observe_store(&mut self, now: Uptime) -> Result<Snapshot> {
        loop {
            let snapshot = self.store.read_snapshot()?;
            if self.store.get_generation() != self.store_generation {
                return Err(Error::Storage("the store has been rebuilt".to_owned()));
            }
            self.engine.handle_event(Event::QueueObserved(self.read_queue_status(&snapshot)?), now);
            let mut effects = Effects::default();
            let last_seq = std::mem::replace(&mut self.last_seq, snapshot.cursor.last_seq);
            if last_seq < self.last_seq {
                effects = self.engine.handle_event(Event::DocumentSubmitted(last_seq), now);
            }
            // The response to a request in flight may predate the sync request, so the next request serves it.
            if !self.engine.is_document_slot_busy() && self.reporter.take_sync_request(snapshot.sync_request_count) {
                effects.pause_changes.extend(self.engine.handle_event(Event::SyncRequested, now).pause_changes);
            }
            if effects.pause_changes.is_empty() {
                return Ok(snapshot);
            }
            self.commit(effects, ResponseRecord::default())?;
        }
    }

    fn read_queue_status(&self, snapshot: &Snapshot) -> Result<QueueStatus> {
        let has_ready = snapshot.counts.count_ready() > 0;
        let hold_sender = if snapshot.counts.held > 0 { self.store.find_hold_sender()? } else { None };
        Ok(QueueStatus {
            head: if has_ready { self.scan_candidates(|candidates| candidates.next())? } else { None },
            hold_principal: hold_sender.map(|sender| self.get_principal(sender)),
            sync_principal: self.get_principal(snapshot.sync_principal.clone()),
            has_waiting_work: snapshot.has_waiting_work(),
            attachment: self.find_attachment_candidate(snapshot)?,
            streams: snapshot.streams.clone(),
        })
    }

    /// Does the maintenance that must not delay a request.
    fn prepare_to_wait(&mut self, snapshot: &Snapshot) -> Result<()> {
        if self.engine.is_document_slot_busy() {
            return Ok(());
        }
        if snapshot.has_preclaims {
            self.store.release_preclaims()?;
        }
        let has_blockers =
            snapshot.counts.needs_review + snapshot.counts.awaiting_attachments + snapshot.paused_sender_count > 0;
        if has_blockers
            && self.marked_generation.replace(snapshot.blocking_generation) != Some(snapshot.blocking_generation)
        {
            self.store.mark_all_blocked()?;
        }
        if snapshot.is_file_sweep_due {
            self.store.sweep_files(self.store.get_config().attachments.max_kept_bytes)?;
        }
        self.reporter.save_deferral(self.are_attachments_deferred(), &self.store)?;
        if snapshot.is_disk_full && snapshot.counts.count_ready() == 0 { self.store.reclaim_space() } else { Ok(()) }
    }

    fn scan_candidates<T>(&self, consume: impl Fn(&mut dyn Iterator<Item = Candidate>) -> T) -> Result<T> {
        self.store.scan_queue(|deliveries| consume(&mut deliveries.map(|delivery| self.build_candidate(delivery))))
    }

    fn build_candidate(&self, delivery: Delivery) -> Candidate {
        Candidate {
            seq: delivery.seq,
            position: delivery.get_position(),
            awaits_parent: delivery.dependencies.is_unresolved,
            resend_policy: ResendPolicy::for_kind(self.store.get_config(), &delivery.kind),
            principal: self.get_principal(delivery.sender),
            order_keys: delivery.order_keys,
            size_bytes: delivery.size_bytes as usize,
            attempts: delivery.attempts,
            is_outcome_unknown: delivery.is_outcome_unknown,
        }
    }

    fn get_principal(&self, sender: Principal) -> Principal {
        if self.credentials_vary_by_operator { sender } else { Principal::Terminal }
    }

    fn dispatch_event(&mut self, event: Event, now: Uptime) -> Result<()> {
        let effects = self.engine.handle_event(event, now);
        self.commit(effects, ResponseRecord::default())
    }

    /// Stores `effects` with `record`, and then the report: whoever sees a sync as served also sees its results.
    fn commit(&mut self, effects: Effects, mut record: ResponseRecord) -> Result<()> {
        record.updates.extend(effects.updates);
        // A shared token stops every document at once, which the report says without a write to any of them.
        if self.credentials_vary_by_operator {
            record.pause_changes = effects.pause_changes;
        }
        record.retention_clock = self.retention_clock;
        self.store.record_response(&record)?;
        let status = self.engine.get_status();
        self.store.set_preclaiming(status.link == Link::Online && status.stall.is_none() && !status.is_terminal_paused);
        self.reporter.save(status, status.is_terminal_paused && !self.credentials_vary_by_operator, &self.store)
    }
}

impl Drop for Uploader {
    fn drop(&mut self) {
        self.store.set_preclaiming(false);
    }
}
