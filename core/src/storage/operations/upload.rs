//! What the uploader writes: the in-flight mark before a request, and the result of its response.

use super::{CHUNK_SIZE, EventWriter, registration::sort_after_parents};
use crate::{
    config::Order,
    model::{DeliveryEvent, DeliveryUpdate, DocumentOutcome, PauseChange, Priority, Result, Seq, State},
    policy::{BackendIdentity, RetentionClock},
    storage::{
        Store,
        connection::Durability,
        error::StorageResult,
        tables::{blocking, deliveries, documents, singletons::StoreRow},
        transaction::WriteTransaction,
    },
};

/// Everything that one response changes.
#[derive(Debug, Default)]
pub(crate) struct ResponseRecord {
    pub updates: Vec<DeliveryUpdate>,
    pub pause_changes: Vec<PauseChange>,
    pub sync_token: Option<String>,
    /// The backend's identity, if it differs from the stored one although the backend knows the sync token.
    pub renamed_backend: Option<BackendIdentity>,
    /// The identity of a backend that does not know the sync token.
    pub unsynchronized_backend: Option<BackendIdentity>,
    /// The receiver was told which documents are pruned, and lacks this many of them.
    pub history_lost_count: Option<u32>,
    /// Stored with any other change, and not worth a commit of its own.
    pub retention_clock: RetentionClock,
    /// It may be committed without a sync, if it only confirms documents that can be sent again.
    pub may_defer_sync: bool,
}

impl ResponseRecord {
    fn is_empty(&self) -> bool {
        self.updates.is_empty() && self.sync_token.is_none() && !self.changes_backend_state()
    }

    fn changes_backend_state(&self) -> bool {
        !self.pause_changes.is_empty()
            || self.renamed_backend.is_some()
            || self.unsynchronized_backend.is_some()
            || self.history_lost_count.is_some()
    }

    /// If a power cut undoes a confirmation, a resend gets it again. A rejection must not be undone: a user may have
    /// acted on it, and the resend might be applied.
    fn get_durability(&self) -> Durability {
        let is_confirmation = |update: &DeliveryUpdate| {
            matches!(
                update.event,
                DeliveryEvent::Completed(DocumentOutcome::Applied { .. }) | DeliveryEvent::ReplyHeadersReceived(_)
            )
        };
        if self.may_defer_sync && self.updates.iter().all(is_confirmation) && !self.changes_backend_state() {
            Durability::Deferred
        } else {
            Durability::Synced
        }
    }
}

impl Store {
    /// Takes over from the previous uploader, which may have been killed and may have had another config.
    ///
    /// The caller holds the uploader's lock.
    pub(crate) fn prepare_for_uploads(&self) -> Result<(RetentionClock, BackendIdentity)> {
        self.resolve_interrupted()?;
        self.write_using_reserve(|transaction| {
            for sender in blocking::get_paused_senders(transaction)? {
                blocking::resume_sender(transaction, &sender)?;
            }
            set_order(transaction, self.config.queue.order == Order::ByOccurredAt)?;
            self.check_backend_url(transaction)?;
            Ok((transaction.queue.get_retention_clock(), StoreRow::load(transaction)?.get_backend_identity()))
        })
    }

    /// Resolves the deliveries that are in flight with no request in progress. The caller holds the uploader's lock.
    pub(crate) fn resolve_interrupted(&self) -> Result<()> {
        self.end_flights(&DeliveryEvent::Interrupted)
    }

    /// Records on disk that `seqs` are about to be sent. Returns false, with none in flight, if a user has acted on one.
    ///
    /// It syncs once, outside the write lock, and not at all if every document is [preclaimed](super::preclaims).
    pub(crate) fn claim(&self, seqs: &[Seq]) -> Result<bool> {
        let events = EventWriter::new(self);
        let mut needs_sync = false;
        for chunk in seqs.chunks(CHUNK_SIZE) {
            let preclaimed_range = self.write_for_upload(Durability::Deferred, |transaction| {
                for &seq in chunk {
                    let Some(delivery) = deliveries::find(transaction, seq)? else { return Ok(None) };
                    if !events.apply(transaction, &delivery, &DeliveryEvent::Claimed)? {
                        return Ok(None);
                    }
                }
                Ok(Some(transaction.queue.get_preclaimed_range()))
            })?;
            let Some(preclaimed_range) = preclaimed_range else { return self.cancel_claims().map(|()| false) };
            needs_sync |= chunk.iter().any(|seq| !preclaimed_range.contains(&seq.0));
        }
        if needs_sync {
            // Nothing is sent then, so no outcome is unknown.
            self.sync_deferred_commits().inspect_err(|_| _ = self.cancel_claims())?;
        }
        Ok(true)
    }

    /// Makes the deliveries in flight pending again, because their request has had no effect.
    pub(crate) fn cancel_claims(&self) -> Result<()> {
        self.end_flights(&DeliveryEvent::Completed(DocumentOutcome::Skipped))
    }

    /// The sync token is committed with the first verdicts. After a kill, the rest are in flight and are sent again.
    pub(crate) fn record_response(&self, record: &ResponseRecord) -> Result<()> {
        if record.is_empty() {
            return Ok(());
        }
        let (events, chunk_count) = (EventWriter::new(self), record.updates.len().div_ceil(CHUNK_SIZE).max(1));
        for index in 0..chunk_count {
            self.write_for_upload(record.get_durability(), |transaction| {
                if index == 0 {
                    record_totals(transaction, record)?;
                }
                for DeliveryUpdate { seq, event } in record.updates.iter().skip(index * CHUNK_SIZE).take(CHUNK_SIZE) {
                    if let Some(delivery) = deliveries::find(transaction, *seq)? {
                        events.apply(transaction, &delivery, event)?;
                    }
                }
                // This saves the commit that would release them.
                if transaction.queue.get_counts().count_waiting() == 0 {
                    transaction.queue.preclaimed_count = 0;
                }
                match &record.unsynchronized_backend {
                    Some(backend) if index + 1 == chunk_count => self.resynchronize(transaction, backend),
                    _ => Ok(()),
                }
            })?;
        }
        Ok(())
    }

    fn end_flights(&self, event: &DeliveryEvent) -> Result<()> {
        if self.read_snapshot()?.counts.in_flight > 0 {
            let events = EventWriter::new(self);
            self.write_using_reserve(|transaction| events.apply_to_all(transaction, &[State::InFlight], event))?;
        }
        Ok(())
    }
}

/// Writes the parts of `record` that concern no single delivery.
fn record_totals(transaction: &mut WriteTransaction<'_>, record: &ResponseRecord) -> StorageResult<()> {
    transaction.queue.set_retention_clock(record.retention_clock);
    if record.sync_token.is_some() {
        transaction.queue.sync_token.clone_from(&record.sync_token);
    }
    if let Some(backend) = &record.renamed_backend {
        StoreRow::modify(transaction, |row| row.set_backend_identity(backend))?;
    }
    if let Some(count) = record.history_lost_count {
        StoreRow::modify(transaction, |row| {
            (row.is_pruned_report_pending, row.history_lost_count) = (false, row.history_lost_count.max(count));
        })?;
    }
    record.pause_changes.iter().try_for_each(|change| match change {
        PauseChange::Paused(sender) => blocking::pause_sender(transaction, sender),
        PauseChange::Resumed(sender) => blocking::resume_sender(transaction, sender),
    })
}

/// Sorts the unsynced deliveries again if `queue.order` has changed.
fn set_order(transaction: &mut WriteTransaction<'_>, is_ordered_by_time: bool) -> StorageResult<()> {
    if transaction.queue.is_ordered_by_time == is_ordered_by_time {
        return Ok(());
    }
    transaction.queue.is_ordered_by_time = is_ordered_by_time;
    // The first pass moves them. The second, in the new order, corrects the marks that the first based on the old one.
    for _ in 0..2 {
        for seq in deliveries::find_seqs_in_states(transaction, &State::UNSYNCED)? {
            let before = deliveries::get(transaction, seq)?;
            let mut after = before.clone();
            let is_sorted_by_time = is_ordered_by_time && before.priority == Priority::Normal;
            after.sort_time =
                if is_sorted_by_time { documents::get_header(transaction, seq)?.get_business_time() } else { 0 };
            sort_after_parents(transaction, &mut after)?;
            deliveries::update(transaction, &before, after)?;
        }
    }
    Ok(())
}
