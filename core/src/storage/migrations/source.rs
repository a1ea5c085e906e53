//! Reads a database of any format as current rows. The migration and recovery share it.

use std::collections::BTreeSet;

use super::format1::{Format1Delivery, Format1Store, Format1Uploader};
use crate::{
    model::{BackendEpoch, Delivery, RetentionTime, Seq, UploaderReport},
    storage::{
        connection::{Connection, Parameters},
        error::StorageResult,
        row_codec::Row,
        streams::{BlockRow, LooseReadingRow, StreamRow},
        tables::{
            acts::ActRow,
            deliveries,
            pruned::{LastPrunedRow, PrunedRangeRow},
            retired_keys::RetiredKeyRow,
            serials::SerialRow,
            singletons::{QueueRow, StoreRow, UploaderRow},
        },
        transaction::WriteTransaction,
    },
};

/// A corrupt page can claim any sequence, so one that is this far beyond the last admitted one is ignored.
const MAX_PLAUSIBLE_BACKLOG: i64 = 10_000_000;

#[derive(Clone, Copy)]
pub(in crate::storage) enum Source {
    Format1 { table_prefix: &'static str },
    Current,
}

/// A table whose rows are copied as they are.
pub(in crate::storage) struct CopiedTable {
    pub name: &'static str,
    #[cfg(test)]
    pub list_columns: fn() -> Vec<&'static str>,
    /// Copies from the first connection to the second, in `ASC` or `DESC` order. Skips the rows that cannot be read,
    /// and returns false if there were any.
    pub copy_rows: fn(Source, &Connection, &Connection, &str) -> StorageResult<bool>,
}

pub(in crate::storage) const COPIED_TABLES: [CopiedTable; 8] = [
    CopiedTable::new::<SerialRow>(),
    CopiedTable::new::<RetiredKeyRow>(),
    CopiedTable::new::<PrunedRangeRow>(),
    CopiedTable::new::<LastPrunedRow>(),
    CopiedTable::new::<ActRow>(),
    CopiedTable::new::<StreamRow>(),
    CopiedTable::new::<LooseReadingRow>(),
    CopiedTable::new::<BlockRow>(),
];

impl CopiedTable {
    const fn new<R: Row>() -> Self {
        Self {
            name: R::TABLE,
            #[cfg(test)]
            list_columns: R::list_columns,
            copy_rows: copy_rows::<R>,
        }
    }
}

impl Source {
    pub(in crate::storage) fn read_store_row(self, connection: &Connection) -> StorageResult<StoreRow> {
        match self {
            Self::Format1 { .. } => Ok(self.get::<Format1Store>(connection)?.into()),
            Self::Current => StoreRow::load(connection),
        }
    }

    pub(in crate::storage) fn read_queue_row(self, connection: &Connection) -> StorageResult<QueueRow> {
        match self {
            Self::Format1 { .. } => {
                let Format1Store { admitted_seq, sync_token, .. } = self.get(connection)?;
                Ok(QueueRow { last_seq: admitted_seq, sync_token, ..QueueRow::default() })
            }
            Self::Current => QueueRow::load(connection),
        }
    }

    pub(in crate::storage) fn read_report(self, connection: &Connection) -> StorageResult<UploaderReport> {
        match self {
            Self::Format1 { .. } => Ok(self.get::<Format1Uploader>(connection)?.report),
            Self::Current => UploaderRow::load_report(connection),
        }
    }

    /// The stored progress of the document whose delivery before any send is `new_delivery`.
    pub(in crate::storage) fn find_delivery(
        self,
        connection: &Connection,
        new_delivery: Delivery,
    ) -> StorageResult<Option<Delivery>> {
        let seq = new_delivery.seq;
        if let Self::Current = self {
            return deliveries::find(connection, seq);
        }
        match self.scan::<Format1Delivery, _>(connection, "WHERE seq = ?", &[&seq], |rows| rows.next().transpose())? {
            Some(old) => old.convert(new_delivery).map(Some),
            None => Ok((seq > self.get::<Format1Store>(connection)?.admitted_seq).then_some(new_delivery)),
        }
    }

    /// The sequences that the readable rows show to be unsynced.
    pub(in crate::storage) fn find_unsynced_seqs(self, connection: &Connection) -> BTreeSet<Seq> {
        let mut seqs = BTreeSet::new();
        for clause in ["ORDER BY seq", "ORDER BY seq DESC"] {
            _ = match self {
                Self::Format1 { .. } => self.scan::<Format1Delivery, _>(connection, clause, &[], |rows| {
                    seqs.extend(rows.flatten().filter(|row| row.settled_at.is_none()).map(|row| row.seq));
                    Ok(())
                }),
                Self::Current => self.scan::<Delivery, _>(connection, clause, &[], |rows| {
                    seqs.extend(rows.flatten().filter(|row| row.settled_at.is_none()).map(|row| row.seq));
                    Ok(())
                }),
            };
        }
        if let (Self::Format1 { .. }, Ok(QueueRow { last_seq: Seq(admitted), .. })) =
            (self, self.read_queue_row(connection))
        {
            let queries = ["SELECT max(seq) FROM documents", "SELECT seq FROM documents ORDER BY doc_no DESC LIMIT 1"];
            let last_seqs = queries.into_iter().filter_map(|sql| connection.select_value::<i64>(sql, &[]).ok());
            let last_seq = last_seqs.filter(|seq| *seq <= admitted.saturating_add(MAX_PLAUSIBLE_BACKLOG)).max();
            seqs.extend((admitted.saturating_add(1)..=last_seq.unwrap_or(0)).map(Seq));
        }
        seqs
    }

    fn get<R: Row>(self, connection: &Connection) -> StorageResult<R> {
        self.scan(connection, "", &[], |rows| rows.next().unwrap_or_else(|| R::decode_columns(&[])))
    }

    fn scan<R: Row, T>(
        self,
        connection: &Connection,
        clause: &str,
        parameters: Parameters<'_>,
        consume: impl FnOnce(&mut dyn Iterator<Item = StorageResult<R>>) -> StorageResult<T>,
    ) -> StorageResult<T> {
        let Self::Format1 { table_prefix } = self else { return connection.scan(clause, parameters, consume) };
        let columns = R::COLUMNS.join(", ").replace("sort_index", "place");
        let sql = format!("SELECT {columns} FROM {table_prefix}{} {clause}", R::TABLE);
        connection.scan_sql(&sql, parameters, R::decode_columns, consume)
    }
}

/// Completes the `queue` row once the deliveries are inserted. What `old` lacks is derived from the rows.
pub(in crate::storage) fn restore_counters(
    transaction: &mut WriteTransaction<'_>,
    old: Option<QueueRow>,
) -> StorageResult<()> {
    let old = old.unwrap_or(QueueRow { preclaimed_count: QueueRow::MAX_PRECLAIMED_COUNT, ..QueueRow::default() });
    let sql =
        "SELECT max(coalesce((SELECT max(last_seq) FROM pruned), 0), coalesce((SELECT max(seq) FROM retired_keys), 0))";
    let last_pruned_seq: Seq = transaction.select_value(sql, &[])?;
    // A revision becomes the replay order of the next document to be applied, so it must exceed every stored one.
    let sql = "SELECT max(coalesce((SELECT max(max(revision, sort_index)) FROM deliveries), 0),
                          coalesce((SELECT max(sort_index) FROM last_pruned), 0))";
    let last_revision: i64 = transaction.select_value(sql, &[])?;
    let backend_epoch: Option<BackendEpoch> =
        transaction.select_value("SELECT max(applied_by) FROM deliveries", &[])?;
    // The time of a response, if there is one, and not that of a user's action, which the device's clock dated.
    let sql = "SELECT coalesce(
                   (SELECT settled_at FROM deliveries WHERE settled_at NOT NULL AND applied_by NOT NULL ORDER BY seq DESC),
                   (SELECT settled_at FROM retired_keys ORDER BY seq DESC),
                   (SELECT min(settled_at) FROM deliveries), 0)";
    let last_settled_at: RetentionTime = transaction.select_value(sql, &[])?;

    let queue = &mut transaction.queue;
    queue.last_seq = queue.last_seq.max(old.last_seq).max(last_pruned_seq);
    queue.preclaimed_count = old.preclaimed_count;
    queue.last_revision = last_revision.max(old.last_revision);
    queue.backend_epoch = backend_epoch.unwrap_or_default().max(old.backend_epoch);
    queue.set_retention_clock(old.get_retention_clock());
    if old.last_device_time.is_none() {
        queue.retention_time = last_settled_at;
    }
    queue.sync_token = old.sync_token;
    Ok(())
}

fn copy_rows<R: Row>(source: Source, from: &Connection, to: &Connection, order: &str) -> StorageResult<bool> {
    let (mut is_complete, mut write_result) = (true, Ok(()));
    let read_result = source.scan::<R, _>(from, &format!("ORDER BY 1 {order}, 2 {order}"), &[], |rows| {
        write_result =
            rows.filter_map(|row| row.map_err(|_| is_complete = false).ok()).try_for_each(|row| to.upsert(&row));
        Ok(())
    });
    write_result.map(|()| is_complete && read_result.is_ok())
}
