//! Users' actions. Each is logged in the transaction that applies it.

use stowline_protocol::DocNo;

use super::EventWriter;
use crate::{
    config::Protocol,
    model::{Act, ActKind, AttachmentTiming, Delivery, DeliveryEvent, Error, Result, Seq, Signoff, State},
    policy::{ResendPolicy, check_supplied_reply, restart_attachment, void_attachment},
    storage::{
        Store,
        error::StorageResult,
        tables::{acts, attachments, children, deliveries, documents},
        transaction::WriteTransaction,
    },
};

impl Store {
    /// Retries, confirms or voids one document. If it is synced or held, a retry concerns its attachments in review.
    pub(crate) fn review(&self, kind: ActKind, doc_no: &DocNo, signoff: &Signoff) -> Result<()> {
        self.write(|transaction| {
            let seq = documents::require_seq(transaction, doc_no)?;
            if kind == ActKind::Retry && self.retry_attachments(transaction, seq, signoff)? {
                return Ok(());
            }
            self.apply_action(transaction, kind, doc_no, signoff).map(drop)
        })
    }

    /// Confirms a document unless it is synced, stores `reply` as its response, and retries the children that lack one.
    pub(crate) fn confirm_with_reply(&self, doc_no: &DocNo, reply: &str, signoff: &Signoff) -> Result<()> {
        let events = EventWriter::new(self);
        self.write(|transaction| {
            let seq = documents::require_seq(transaction, doc_no)?;
            if deliveries::get(transaction, seq)?.state == State::Synced {
                acts::insert(transaction, doc_no.clone(), ActKind::Confirm, signoff, events.device_time)?;
            } else {
                self.apply_action(transaction, ActKind::Confirm, doc_no, signoff)?;
            }
            let parent = deliveries::get(transaction, seq)?;
            events.apply(transaction, &parent, &DeliveryEvent::ReplySupplied(reply.to_owned()))?;
            let child_seqs = children::find_seqs(transaction, seq)?;
            distribute_reply(transaction, &events, seq, &child_seqs)?;
            let retry = DeliveryEvent::UserAction(ActKind::Retry, signoff.clone());
            let is_selected = |child: &Delivery| child.dependencies.is_unresolved && self.is_safe_to_resend(child);
            self.apply_bulk_action(transaction, child_seqs, is_selected, &retry, ActKind::Retry, signoff).map(drop)
        })
    }

    /// Withdraws an unsynced attachment of a document that the receiver has.
    pub(crate) fn void_attachment(&self, doc_no: &DocNo, name: &str, signoff: &Signoff) -> Result<()> {
        self.write(|transaction| {
            let delivery = deliveries::get(transaction, documents::require_seq(transaction, doc_no)?)?;
            let is_voided = deliveries::update_attachments(transaction, &delivery, |upload| {
                if upload.file.info.name == name && upload.is_unsynced() && upload.timing == AttachmentTiming::After {
                    void_attachment(upload);
                }
            })?;
            let problem = format!(
                "{doc_no} has no unsynced attachment {name:?} that it can go without: replace the document instead"
            );
            is_voided.ok_or(Error::InvalidInput(problem))?;
            let signoff = Signoff { why: format!("{name}: {}", signoff.why), ..signoff.clone() };
            acts::insert(transaction, doc_no.clone(), ActKind::VoidAttachment, &signoff, self.get_device_time())
        })
    }

    /// Retries every document in review that a resend cannot apply twice. Returns how many.
    pub(crate) fn retry_all(&self, signoff: &Signoff) -> Result<u32> {
        let event = DeliveryEvent::UserAction(ActKind::Retry, signoff.clone());
        self.write(|transaction| {
            let seqs = deliveries::find_seqs_in_states(transaction, &[State::NeedsReview])?;
            let mut count = self.apply_bulk_action(
                transaction,
                seqs,
                |it| self.is_safe_to_resend(it),
                &event,
                ActKind::Retry,
                signoff,
            )?;
            for seq in transaction
                .select_values::<Seq>(&format!("SELECT DISTINCT * FROM ({})", attachments::UNSYNCED_SEQS_SQL), &[])?
            {
                count += u32::from(self.retry_attachments(transaction, seq, signoff)?);
            }
            Ok(count)
        })
    }

    /// Makes `signoff.who` the sender of every document of `operator` that is unsynced or has an unsynced attachment.
    /// Returns how many there are.
    pub(crate) fn send_for(&self, operator: &str, signoff: &Signoff) -> Result<u32> {
        let event = DeliveryEvent::UserAction(ActKind::SendFor, signoff.clone());
        self.write(|transaction| {
            let sql = format!(
                "SELECT seq FROM documents CROSS JOIN deliveries USING (seq)
                 WHERE operator = ? AND (settled_at IS NULL OR seq IN ({}))",
                attachments::UNSYNCED_SEQS_SQL
            );
            let seqs = transaction.select_values(&sql, &[&operator])?;
            self.apply_bulk_action(transaction, seqs, |_| true, &event, ActKind::SendFor, signoff)
        })
    }

    /// Queues the stored documents that an earlier backend applied, for the current one. Returns how many.
    pub(crate) fn resend_history(&self, signoff: &Signoff) -> Result<u32> {
        // No request may have revealed the new backend yet. With `rest`, a running uploader has compared the URLs
        // already, and may have another config, to whose backend a resend could have a second effect.
        let adopts_url = self.config.backend.protocol == Protocol::Batch || self.open_uploader_lock()?.try_lock()?;
        self.write(|transaction| {
            if adopts_url {
                self.adopt_configured_url(transaction)?;
            }
            let sql = "SELECT seq FROM deliveries WHERE state = 'synced' AND applied_by < ?";
            let seqs = transaction.select_values(sql, &[&transaction.queue.backend_epoch])?;
            self.apply_bulk_action(
                transaction,
                seqs,
                |_| true,
                &DeliveryEvent::ResendRequested,
                ActKind::Retry,
                signoff,
            )
        })
    }

    /// The actions on one document, or on all, oldest first.
    pub(crate) fn read_acts(&self, doc_no: Option<&DocNo>) -> Result<Vec<Act>> {
        self.read(|connection| acts::find_all(connection, doc_no))
    }

    fn is_safe_to_resend(&self, delivery: &Delivery) -> bool {
        !ResendPolicy::for_kind(&self.config, &delivery.kind).requires_review(delivery.is_outcome_unknown)
    }

    /// Restarts the attachments in review of a document that is synced or held. True if it has any.
    fn retry_attachments(
        &self,
        transaction: &mut WriteTransaction<'_>,
        seq: Seq,
        signoff: &Signoff,
    ) -> StorageResult<bool> {
        let delivery = deliveries::get(transaction, seq)?;
        let is_retried = (delivery.state == State::Synced || delivery.hold_id.is_some())
            && deliveries::update_attachments(transaction, &delivery, |upload| {
                if upload.state == State::NeedsReview {
                    restart_attachment(upload);
                }
            })?;
        if is_retried {
            let doc_no = documents::get_header(transaction, seq)?.doc_no;
            acts::insert(transaction, doc_no, ActKind::Retry, signoff, self.get_device_time())?;
        }
        Ok(is_retried)
    }

    /// Returns the delivery as it was before the action.
    pub(super) fn apply_action(
        &self,
        transaction: &mut WriteTransaction<'_>,
        kind: ActKind,
        doc_no: &DocNo,
        signoff: &Signoff,
    ) -> StorageResult<Delivery> {
        let seq = documents::require_seq(transaction, doc_no)?;
        let (events, before) = (EventWriter::new(self), deliveries::get(transaction, seq)?);
        let after = events
            .evaluate(transaction, before.clone(), &DeliveryEvent::UserAction(kind, signoff.clone()))
            .map_err(|refusal| Error::Refused { doc_no: doc_no.clone(), refusal })?;
        if after.settled_at.is_some() {
            self.recovery_log.record_user_settlement(doc_no)?;
        }
        deliveries::update(transaction, &before, after)?;
        acts::insert(transaction, doc_no.clone(), kind, signoff, events.device_time)?;
        Ok(before)
    }

    /// Applies `event` to those of `seqs` that `is_selected` and the safeguards allow, and logs each as `logged_as`.
    fn apply_bulk_action(
        &self,
        transaction: &mut WriteTransaction<'_>,
        seqs: Vec<Seq>,
        is_selected: impl Fn(&Delivery) -> bool,
        event: &DeliveryEvent,
        logged_as: ActKind,
        signoff: &Signoff,
    ) -> StorageResult<u32> {
        let (events, mut count) = (EventWriter::new(self), 0);
        for seq in seqs {
            let before = deliveries::get(transaction, seq)?;
            if is_selected(&before)
                && let Ok(after) = events.evaluate(transaction, before.clone(), event)
            {
                deliveries::update(transaction, &before, after)?;
                let doc_no = documents::get_header(transaction, seq)?.doc_no;
                acts::insert(transaction, doc_no, logged_as, signoff, events.device_time)?;
                count += 1;
            }
        }
        Ok(count)
    }
}

/// Makes `child_seqs` read the new reply of `parent_seq`. Fails if one of them cannot use it.
fn distribute_reply(
    transaction: &mut WriteTransaction<'_>,
    events: &EventWriter<'_>,
    parent_seq: Seq,
    child_seqs: &[Seq],
) -> StorageResult<()> {
    let parent = deliveries::get(transaction, parent_seq)?;
    for &child_seq in child_seqs {
        let (child, document) = (deliveries::get(transaction, child_seq)?, documents::get(transaction, child_seq)?);
        let links = document.declarations.references.iter().zip(&child.dependencies.parents);
        let mut is_changed = false;
        for (reference, link) in links.filter(|(_, link)| link.seq == Some(parent_seq)) {
            is_changed |= check_supplied_reply(reference, link, &child, &parent)
                .map_err(|problem| Error::InvalidInput(format!("document {} {problem}", document.doc_no)))?;
        }
        if is_changed {
            events.apply(transaction, &child, &DeliveryEvent::ParentReplyChanged(parent_seq))?;
        }
    }
    Ok(())
}
