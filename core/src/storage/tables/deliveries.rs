//! The mutable half of each document. Every write goes through [`insert`], [`update`] or [`delete`], which keep the
//! counts, the revision, the attachments, the references and the [blocking](super::blocking) state consistent with it.

use super::{attachments, blocking, children};
use crate::{
    model::{AttachmentTiming, AttachmentUpload, Delivery, QueuePosition, Seq, State},
    policy::{follow_document, update_attachment_flags},
    storage::{connection::Connection, error::StorageResult, row_codec::define_row, transaction::WriteTransaction},
};

define_row!(impl Delivery in "deliveries" {
    seq, state, priority, sort_time, sort_index, blocked_by, revision, kind, sender, order_keys, size_bytes, attempts,
    is_outcome_unknown, number_ownership, round, hold_id, failure, reply, reply_headers, dependencies, settled_at, applied_by
});

pub(in crate::storage) fn find(connection: &Connection, seq: Seq) -> StorageResult<Option<Delivery>> {
    connection.find("WHERE seq = ?", &[&seq])
}

pub(in crate::storage) fn get(connection: &Connection, seq: Seq) -> StorageResult<Delivery> {
    connection.get("WHERE seq = ?", &[&seq])
}

/// The sequences in any of `states`, in queue order.
pub(in crate::storage) fn find_seqs_in_states(connection: &Connection, states: &[State]) -> StorageResult<Vec<Seq>> {
    let select_state = |state| {
        format!(
            "SELECT seq, priority, sort_time, sort_index FROM deliveries WHERE {}",
            format_state_condition(state, "0")
        )
    };
    let selects = states.iter().copied().map(select_state).collect::<Vec<_>>().join(" UNION ALL ");
    connection.select_values(&format!("SELECT seq FROM ({selects}) ORDER BY priority, sort_time, sort_index, seq"), &[])
}

/// Selects the deliveries in `state` from `min_seq` on, by `deliveries_by_state` or, if it is pending, by a range of sequences.
///
/// `min_seq` is an SQL expression. It is merged into that range, because SQLite seeks by only one lower bound.
pub(in crate::storage) fn format_state_condition(state: State, min_seq: &str) -> String {
    match state {
        State::Pending => format!("state = 'pending' AND seq >= max({min_seq}, (SELECT first_waiting_seq FROM queue))"),
        _ => format!("state = '{state}' AND seq >= {min_seq}"),
    }
}

pub(in crate::storage) fn find_first_waiting_seq(connection: &Connection, start: Seq) -> StorageResult<Option<Seq>> {
    let sql = "SELECT seq FROM deliveries WHERE seq >= ? AND state IN ('pending', 'inFlight') ORDER BY seq LIMIT 1";
    connection.select_value(sql, &[&start])
}

/// Moves `first_waiting_seq` past the deliveries that have stopped waiting.
pub(in crate::storage) fn advance_first_waiting_seq(transaction: &mut WriteTransaction<'_>) -> StorageResult<()> {
    let found_seq = find_first_waiting_seq(transaction, transaction.queue.first_waiting_seq)?;
    transaction.queue.first_waiting_seq = found_seq.unwrap_or(transaction.queue.last_seq);
    Ok(())
}

/// Passes `consume` the pending deliveries from `start` on that are not marked as blocked, in queue order.
pub(in crate::storage) fn scan_ready<T>(
    connection: &Connection,
    start: QueuePosition,
    consume: impl FnOnce(&mut dyn Iterator<Item = StorageResult<Delivery>>) -> StorageResult<T>,
) -> StorageResult<T> {
    let clause = "INDEXED BY deliveries_ready
                  WHERE state = 'pending' AND blocked_by IS NULL AND (priority, sort_time, sort_index) >= (?, ?, ?)
                  ORDER BY priority, sort_time, sort_index, seq";
    connection.scan(clause, &[&start.priority, &start.sort_time, &start.sort_index], consume)
}

pub(in crate::storage) fn insert(transaction: &mut WriteTransaction<'_>, mut delivery: Delivery) -> StorageResult<()> {
    derive_fields(transaction, &mut delivery, |_, _| {})?;
    transaction.insert(&delivery)?;
    transaction.queue.adjust_counts(&delivery, 1);
    transaction.queue.last_seq = transaction.queue.last_seq.max(delivery.seq);
    // It counts back from `last_seq`, so it would now include this delivery.
    transaction.queue.preclaimed_count = 0;
    children::record_change(transaction, None, &delivery)?;
    blocking::record_change(transaction, None, &delivery)
}

/// Replaces `before` with `after`. Passing an unchanged delivery only evaluates `blocked_by` again.
pub(in crate::storage) fn update(
    transaction: &mut WriteTransaction<'_>,
    before: &Delivery,
    mut after: Delivery,
) -> StorageResult<()> {
    let has_attachment_change =
        derive_fields(transaction, &mut after, |upload, after| follow_document(upload, before, after))?;
    if has_attachment_change || after != *before { write_change(transaction, before, after) } else { Ok(()) }
}

/// Runs `change` on each attachment of `delivery`. Observers see that as a change of the document.
pub(in crate::storage) fn update_attachments(
    transaction: &mut WriteTransaction<'_>,
    delivery: &Delivery,
    mut change: impl FnMut(&mut AttachmentUpload),
) -> StorageResult<bool> {
    let mut after = delivery.clone();
    let has_change = derive_fields(transaction, &mut after, |upload, _| change(upload))?;
    if has_change {
        write_change(transaction, delivery, after)?;
    }
    Ok(has_change)
}

/// Runs `change` on each attachment, and sets what follows from the other rows. True if an attachment has changed.
fn derive_fields(
    transaction: &mut WriteTransaction<'_>,
    delivery: &mut Delivery,
    mut change: impl FnMut(&mut AttachmentUpload, &Delivery),
) -> StorageResult<bool> {
    let stored = if delivery.dependencies.has_attachments {
        attachments::find_by_document(transaction, delivery.seq)?
    } else {
        Vec::new()
    };
    let mut uploads = stored.clone();
    uploads.iter_mut().for_each(|upload| change(upload, delivery));
    delivery.dependencies.awaits_attachments =
        uploads.iter().any(|it| it.timing == AttachmentTiming::Before && it.is_unsynced());
    delivery.blocked_by = blocking::find_blocker(transaction, &transaction.queue, delivery)?;
    for (before, after) in stored.iter().zip(&mut uploads) {
        update_attachment_flags(after, delivery);
        if before != after {
            attachments::update(transaction, before, after)?;
        }
    }
    Ok(stored != uploads)
}

fn write_change(transaction: &mut WriteTransaction<'_>, before: &Delivery, mut after: Delivery) -> StorageResult<()> {
    transaction.queue.last_revision += 1;
    after.revision = transaction.queue.last_revision;
    transaction.update(&after)?;
    transaction.queue.adjust_counts(before, -1);
    transaction.queue.adjust_counts(&after, 1);
    children::record_change(transaction, Some(before), &after)?;
    blocking::record_change(transaction, Some(before), &after)
}

/// Deletes a synced or voided delivery. A trigger deletes its document, and refuses any other state.
pub(in crate::storage) fn delete(transaction: &mut WriteTransaction<'_>, delivery: &Delivery) -> StorageResult<()> {
    transaction.run("DELETE FROM deliveries WHERE seq = ?", &[&delivery.seq])?;
    transaction.queue.adjust_counts(delivery, -1);
    if delivery.dependencies.has_attachments {
        attachments::delete_by_document(transaction, delivery.seq)
    } else {
        Ok(())
    }
}

/// Evaluates again, in queue order, the deliveries that are marked as blocked by one of `stale_blockers`.
pub(in crate::storage) fn release_dependents(transaction: &mut WriteTransaction<'_>) -> StorageResult<()> {
    while let Some(&blocker) = transaction.stale_blockers.first() {
        let sql = "SELECT seq FROM deliveries WHERE blocked_by = ? ORDER BY priority, sort_time, sort_index, seq";
        for seq in transaction.select_values(sql, &[&blocker])? {
            let delivery = get(transaction, seq)?;
            update(transaction, &delivery, delivery.clone())?;
        }
        transaction.stale_blockers.remove(&blocker);
    }
    Ok(())
}
