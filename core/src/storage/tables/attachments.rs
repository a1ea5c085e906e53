//! Each attachment's progress. It is written only through its [delivery](super::deliveries), whose state it follows.

use rusqlite::types::ValueRef;

use super::singletons::QueueRow;
use crate::{
    model::{AttachmentId, AttachmentUpload, Principal, Seq, State},
    storage::{
        connection::Connection,
        error::{StorageError, StorageResult},
        row_codec::{decode_column, define_row},
        transaction::WriteTransaction,
    },
};

define_row!(impl AttachmentUpload in "attachments" {
    id, file, timing, state, is_ready, has_file, is_releasable, location, uploaded_bytes, value, failure
});

/// A subquery for the sequences of the documents that have an attachment that is pending or in review.
pub(in crate::storage) const UNSYNCED_SEQS_SQL: &str =
    "SELECT id / 256 FROM attachments INDEXED BY attachments_unsynced WHERE state IN ('pending', 'needsReview')";

pub(in crate::storage) fn find(connection: &Connection, id: AttachmentId) -> StorageResult<Option<AttachmentUpload>> {
    connection.find("WHERE id = ?", &[&id])
}

pub(in crate::storage) fn find_by_document(connection: &Connection, seq: Seq) -> StorageResult<Vec<AttachmentUpload>> {
    connection.find_all(
        "WHERE id >= ? AND id < ? ORDER BY id",
        &[&AttachmentId::new(seq, 0), &AttachmentId::new(seq.get_next(), 0)],
    )
}

/// Up to `max_count` ready attachments from `start` on whose senders `is_allowed`, each with its sender.
pub(in crate::storage) fn find_ready(
    connection: &Connection,
    start: AttachmentId,
    max_count: usize,
    is_allowed: impl Fn(&Principal) -> bool,
) -> StorageResult<Vec<(AttachmentId, Principal)>> {
    let sql = "SELECT id, sender FROM attachments INDEXED BY attachments_ready CROSS JOIN deliveries ON seq = id / 256
               WHERE is_ready AND id >= ? ORDER BY id";
    let decode = |values: &[ValueRef<'_>]| {
        let id = decode_column(values.first().copied(), "attachments", "id")?;
        Ok((id, decode_column(values.get(1).copied(), "deliveries", "sender")?))
    };
    let found = connection.scan_sql(sql, &[&start], decode, |rows| {
        rows.filter(|row| row.as_ref().map_or(true, |(_, sender)| is_allowed(sender))).take(max_count).collect()
    });
    found.map_err(StorageError::assume_corrupt)
}

pub(in crate::storage) fn insert(
    transaction: &mut WriteTransaction<'_>,
    upload: &AttachmentUpload,
) -> StorageResult<()> {
    adjust_counts(&mut transaction.queue, upload, 1);
    transaction.insert(upload)
}

pub(in crate::storage) fn update(
    transaction: &mut WriteTransaction<'_>,
    before: &AttachmentUpload,
    after: &AttachmentUpload,
) -> StorageResult<()> {
    adjust_counts(&mut transaction.queue, before, -1);
    adjust_counts(&mut transaction.queue, after, 1);
    transaction.queue.has_released_files |= before.has_file && !after.has_file;
    transaction.update(after)
}

pub(super) fn delete_by_document(transaction: &mut WriteTransaction<'_>, seq: Seq) -> StorageResult<()> {
    for upload in find_by_document(transaction, seq)? {
        adjust_counts(&mut transaction.queue, &upload, -1);
        transaction.queue.has_released_files |= upload.has_file;
        transaction.run("DELETE FROM attachments WHERE id = ?", &[&upload.id])?;
    }
    Ok(())
}

fn adjust_counts(queue: &mut QueueRow, upload: &AttachmentUpload, delta: i32) {
    for (count, is_included) in [
        (&mut queue.pending_attachment_count, upload.state == State::Pending),
        (&mut queue.ready_attachment_count, upload.is_ready),
        (&mut queue.review_attachment_count, upload.state == State::NeedsReview),
    ] {
        *count = count.saturating_add_signed(if is_included { delta } else { 0 });
    }
    if upload.is_releasable {
        queue.releasable_bytes =
            queue.releasable_bytes.saturating_add_signed(i64::from(delta) * upload.file.info.size.cast_signed());
    }
}
