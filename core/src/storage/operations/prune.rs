//! Deleting synced and voided documents. Nothing else is ever deleted.

use super::CHUNK_SIZE;
use crate::{
    model::{Result, Seq, State},
    policy::PruneLimits,
    storage::{
        Store,
        connection::{Connection, Durability},
        error::StorageResult,
        tables::{
            deliveries, documents, pruned, pruned::LastPrunedRow, retired_keys, retired_keys::RetiredKeyRow, serials,
        },
        transaction::WriteTransaction,
    },
};

impl Store {
    /// Whether [`prune`](Self::prune) would delete a document.
    pub(crate) fn is_prune_due(&self, limits: PruneLimits) -> Result<bool> {
        self.read(|connection| Ok(!find_due_seqs(connection, limits, 1)?.is_empty()))
    }

    /// Needs no sync: if a power cut brings the documents back, they are pruned again.
    pub(crate) fn prune(&self, mut limits: PruneLimits) -> Result<()> {
        loop {
            let pruned_count = self.write_for_upload(Durability::Deferred, |transaction| {
                let seqs = find_due_seqs(transaction, limits, CHUNK_SIZE)?;
                seqs.iter().try_for_each(|&seq| prune_document(transaction, seq))?;
                if seqs.len() < CHUNK_SIZE {
                    retired_keys::delete_expired(transaction, limits.keys_before)?;
                    pruned::trim(transaction)?;
                }
                if fault_point!("prune_unsynced") {
                    transaction.run("DELETE FROM documents WHERE seq = ?", &[&transaction.queue.last_seq])?;
                }
                Ok(seqs.len())
            })?;
            if pruned_count < CHUNK_SIZE {
                return Ok(());
            }
            limits.excess_count = limits.excess_count.saturating_sub(CHUNK_SIZE as u32);
        }
    }
}

/// Up to `max_count` of the oldest documents of the history that are outside `limits`, apart from those
/// that an unsettled child or an unsynced attachment needs.
fn find_due_seqs(connection: &Connection, limits: PruneLimits, max_count: usize) -> StorageResult<Vec<Seq>> {
    let select_unneeded = |state: State| {
        format!(
            "SELECT seq FROM deliveries WHERE state = '{state}'
                 AND NOT EXISTS (SELECT 1 FROM children WHERE parent_seq = seq)
                 AND NOT EXISTS (SELECT 1 FROM attachments AS file WHERE id BETWEEN seq * 256 AND seq * 256 + 255
                                     AND file.state IN ('pending', 'needsReview'))"
        )
    };
    let sql = &format!(
        "{} UNION ALL {} ORDER BY seq LIMIT ?",
        select_unneeded(State::Synced),
        select_unneeded(State::Voided)
    );
    let mut seqs: Vec<Seq> = connection.select_values(sql, &[&(max_count as i64)])?;
    for index in limits.excess_count as usize..seqs.len() {
        if deliveries::get(connection, seqs[index])?.settled_at >= Some(limits.documents_before) {
            seqs.truncate(index);
            break;
        }
    }
    Ok(seqs)
}

/// Deletes a document, and keeps its serial, its key and what a restored receiver needs to count it as lost.
fn prune_document(transaction: &mut WriteTransaction<'_>, seq: Seq) -> StorageResult<()> {
    let (delivery, document) = (deliveries::get(transaction, seq)?, documents::get(transaction, seq)?);
    serials::reserve_up_to(transaction, document.doc_no.day(), document.doc_no.serial())?;
    if delivery.applied_by == Some(transaction.queue.backend_epoch) && document.origin_install.is_none() {
        pruned::insert(
            transaction,
            &LastPrunedRow { sort_index: delivery.sort_index, seq, created_at: document.created_at },
        )?;
    }
    if let (State::Synced, Some(key), Some(settled_at)) = (delivery.state, document.key.clone(), delivery.settled_at) {
        let digest = document.compute_content_digest();
        transaction.upsert(&RetiredKeyRow {
            seq,
            key,
            kind: document.kind,
            doc_no: document.doc_no,
            digest,
            settled_at,
        })?;
    }
    deliveries::delete(transaction, &delivery)
}
