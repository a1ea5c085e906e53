//! A backend that has lost the store's history, or that never had it.

use super::EventWriter;
use crate::{
    config::Protocol,
    model::{AttachmentTiming, Delivery, DeliveryEvent, Failure, FailureClass, Seq, State},
    policy::{BackendIdentity, BackendMatch, restart_attachment},
    storage::{
        Store,
        connection::Connection,
        error::StorageResult,
        tables::{deliveries, documents, pruned, singletons::StoreRow},
        transaction::WriteTransaction,
    },
};

impl Store {
    /// Handles a receiver that does not know the sync token. It gets the history again only if it once had it.
    pub(super) fn resynchronize(
        &self,
        transaction: &mut WriteTransaction<'_>,
        current: &BackendIdentity,
    ) -> StorageResult<()> {
        clear_commit_proofs(transaction)?;
        match StoreRow::load(transaction)?.get_backend_identity().compare(current) {
            BackendMatch::Same => {
                tracing::warn!("the receiver was restored from a backup; resending the history");
                let states = [State::Synced, State::NeedsReview];
                EventWriter::new(self).apply_to_all(transaction, &states, &DeliveryEvent::BackendRestored)?;
                // A parent that is applied again may get another id.
                self.discard_parent_values(transaction, None)?;
                let has_pruned = !pruned::get_latest_ranges(transaction)?.is_empty();
                StoreRow::modify(transaction, |row| row.is_pruned_report_pending = has_pruned)
            }
            BackendMatch::Replaced => {
                let sql = "SELECT count(*) FROM deliveries WHERE applied_by = ?";
                let applied_count: u32 = transaction.select_value(sql, &[&transaction.queue.backend_epoch])?;
                StoreRow::modify(transaction, |row| row.history_lost_count += applied_count)?;
                self.change_backend(transaction, current)
            }
            BackendMatch::Different => self.change_backend(transaction, current),
        }
    }

    /// Without a sync token no response will reveal a different backend, so the configured URL decides.
    pub(super) fn check_backend_url(&self, transaction: &mut WriteTransaction<'_>) -> StorageResult<()> {
        if self.config.backend.protocol == Protocol::Batch && transaction.queue.sync_token.is_some() {
            return Ok(());
        }
        self.adopt_configured_url(transaction)
    }

    /// Treats the configured backend as a different one if its URL is not the stored one.
    pub(super) fn adopt_configured_url(&self, transaction: &mut WriteTransaction<'_>) -> StorageResult<()> {
        let current = BackendIdentity::new(&self.config, None);
        match StoreRow::load(transaction)?.backend_url {
            None => StoreRow::modify(transaction, |row| row.set_backend_identity(&current)),
            url if url == current.url => Ok(()),
            Some(_) => self.change_backend(transaction, &current),
        }
    }

    fn change_backend(&self, transaction: &mut WriteTransaction<'_>, current: &BackendIdentity) -> StorageResult<()> {
        tracing::warn!("the backend is not the one that applied the history, which is resent only on request");
        EventWriter::new(self).apply_to_all(transaction, &State::UNSYNCED, &DeliveryEvent::BackendChanged)?;
        let reason = "it refers to a value in the response of the previous backend, which this one may not have";
        self.discard_parent_values(transaction, Some(Failure::new(FailureClass::Conflict, reason)))?;
        restart_attachments(transaction)?;
        transaction.queue.backend_epoch.0 += 1;
        clear_commit_proofs(transaction)?;
        pruned::clear(transaction)?;
        StoreRow::modify(transaction, |row| {
            row.set_backend_identity(current);
            row.is_pruned_report_pending = false;
        })
    }

    /// Makes each unsettled child read again the values of those parents that have been synced. With a `failure`, the
    /// child goes to review first.
    fn discard_parent_values(
        &self,
        transaction: &mut WriteTransaction<'_>,
        failure: Option<Failure>,
    ) -> StorageResult<()> {
        let to_review = failure.map(|failure| DeliveryEvent::FaultConfirmed { failure, was_never_applied: false });
        for seq in transaction.select_values::<Seq>("SELECT DISTINCT child_seq FROM children", &[])? {
            let child = deliveries::get(transaction, seq)?;
            let Some(parent_seq) = find_value_source(transaction, &child)? else { continue };
            // An unresolved child reads every one of its values again.
            let to_unresolved =
                (!child.dependencies.is_unresolved).then_some(DeliveryEvent::ParentReplyChanged(parent_seq));
            for event in to_review.iter().chain(&to_unresolved) {
                let child = deliveries::get(transaction, seq)?;
                EventWriter::new(self).apply(transaction, &child, event)?;
            }
        }
        Ok(())
    }
}

/// A parent that has been synced, and from whose response `child` takes a value.
fn find_value_source(connection: &Connection, child: &Delivery) -> StorageResult<Option<Seq>> {
    let references = documents::get(connection, child.seq)?.declarations.references;
    let links = references.iter().zip(&child.dependencies.parents);
    for seq in links.filter_map(|(reference, link)| link.seq.filter(|_| reference.from.is_some())) {
        if deliveries::find(connection, seq)?.is_some_and(|it| it.state == State::Synced || it.applied_by.is_some()) {
            return Ok(Some(seq));
        }
    }
    Ok(None)
}

/// Uploads again the files that went ahead of their documents, unless a resend must repeat their values.
fn restart_attachments(transaction: &mut WriteTransaction<'_>) -> StorageResult<()> {
    for seq in deliveries::find_seqs_in_states(transaction, &[State::Pending])? {
        let delivery = deliveries::get(transaction, seq)?;
        if !delivery.is_outcome_unknown {
            deliveries::update_attachments(transaction, &delivery, |upload| {
                if upload.timing == AttachmentTiming::Before && upload.state != State::Voided {
                    restart_attachment(upload);
                }
            })?;
        }
    }
    Ok(())
}

/// Forgets what lets a receiver detect that it has lost commits.
fn clear_commit_proofs(transaction: &mut WriteTransaction<'_>) -> StorageResult<()> {
    transaction.queue.sync_token = None;
    StoreRow::modify(transaction, |row| row.last_attachment_id = None)
}
