//! Lets a submit's sync stand in for that of the claim which follows it.
//!
//! Before a request is sent, the disk must show that its documents may have been. While the uploader is online, a submit
//! records that in advance: it *preclaims* its document. The claim itself is then committed without a sync.
//!
//! A preclaim has no effect as long as any process has the store open, because every claim is still visible. The first
//! process to open the store cannot know that, and treats each preclaimed document's outcome as unknown.

use std::sync::atomic::Ordering;

use super::EventWriter;
use crate::{
    config::Protocol,
    model::{DeliveryEvent, Result, Seq, Submission},
    storage::{
        Store,
        connection::{Connection, Durability},
        error::StorageResult,
        tables::{deliveries, singletons::QueueRow},
        transaction::{Transaction, WriteTransaction},
    },
};

impl Store {
    /// Whether this process's uploader expects to send a new document at once.
    pub(crate) fn set_preclaiming(&self, is_preclaiming: bool) {
        self.is_preclaiming.store(is_preclaiming, Ordering::Relaxed);
    }

    /// Withdraws the preclaims, so that no document that has to wait is in doubt after a kill.
    pub(crate) fn release_preclaims(&self) -> Result<()> {
        self.write_for_upload(Durability::Deferred, |transaction| {
            transaction.queue.preclaimed_count = 0;
            Ok(())
        })
    }

    /// Only a document that can be sent as it is. With `rest`, the claim must be synced, because that also syncs the
    /// previous document's response.
    pub(super) fn should_preclaim(&self, submission: &Submission) -> bool {
        self.is_preclaiming.load(Ordering::Relaxed)
            && self.config.backend.protocol == Protocol::Batch
            && submission.references.is_empty()
            && submission.attachments.is_empty()
    }

    /// The caller is the only process that has the store open, so a power cut may have undone the last claims.
    pub(in crate::storage) fn resolve_preclaims(&self, writer: &mut Connection) -> StorageResult<()> {
        if QueueRow::load(writer)?.preclaimed_count == 0 {
            return Ok(());
        }
        let mut transaction = WriteTransaction::new(Transaction::begin_write(writer)?)?;
        let events = EventWriter::new(self);
        for seq in transaction.queue.get_preclaimed_range() {
            if let Some(delivery) = deliveries::find(&transaction, Seq(seq))? {
                events.apply(&mut transaction, &delivery, &DeliveryEvent::ClaimLost)?;
            }
        }
        transaction.queue.preclaimed_count = 0;
        transaction.commit().map(drop)
    }
}
