//! Building a new database from what is readable in a corrupt one.

use std::path::Path;

use rusqlite::types::ValueRef;
use uuid::Uuid;

use super::pages::PageReader;
use crate::{
    encoding::Cipher,
    model::{AttachmentUpload, Delivery, DeliveryEvent, Parent, Reference, Seq},
    storage::{
        Store,
        connection::Connection,
        directory::{DATABASE_FILE, WAL_FILE},
        error::{StorageError, StorageResult},
        file_identity::compute_fingerprint,
        migrations::{self, COPIED_TABLES, Source},
        operations::{EventWriter, find_current_seq},
        recovery_log::RecoveryEntries,
        row_codec::Row,
        tables::{
            attachments, deliveries,
            documents::DocumentRow,
            serials,
            singletons::{StoreRow, UploaderRow},
        },
        transaction::{Transaction, WriteTransaction},
    },
};

/// The corrupt database, as far as SQLite can read it. Any query may fail.
struct CorruptDatabase {
    connection: Connection,
    source: Source,
    /// The highest sequence that the database knows to have had a delivery.
    last_seq: Option<Seq>,
}

impl CorruptDatabase {
    fn open(path: &Path, cipher: Option<Cipher>) -> StorageResult<Self> {
        let connection = Connection::open_unconfigured(if path.exists() { path } else { Path::new(":memory:") })?
            .with_cipher(cipher);
        // This makes SQLite read a file that is shorter than its header says, and skip invalid schema entries.
        _ = connection.pragma_update(None, "writable_schema", true);
        let is_format1 = ["SELECT admitted_seq FROM store", "SELECT lane FROM deliveries"]
            .iter()
            .any(|sql| connection.prepare(sql).is_ok());
        let source = if is_format1 { Source::Format1 { table_prefix: "" } } else { Source::Current };
        Ok(Self { last_seq: source.read_queue_row(&connection).ok().map(|queue| queue.last_seq), connection, source })
    }

    /// True only if both tables confirm that the document is gone. Its bytes can remain in a free page.
    fn has_pruned(&self, seq: Seq) -> bool {
        let sql = "SELECT seq FROM deliveries WHERE seq = ?1 UNION ALL SELECT seq FROM documents WHERE seq = ?1";
        self.last_seq.is_some_and(|last_seq| seq <= last_seq)
            && self.connection.select_values::<Seq>(sql, &[&seq]).is_ok_and(|seqs| seqs.is_empty())
    }
}

impl Store {
    /// Writes the new database to `draft_path`, and returns how many unsynced documents are known to be lost.
    pub(super) fn rebuild_database(&self, backup_directory: &Path, draft_path: &Path) -> StorageResult<u32> {
        let (old, entries) = (
            CorruptDatabase::open(&self.directory.join(DATABASE_FILE), self.get_cipher())?,
            self.recovery_log.read_entries()?,
        );
        let old_store_row = old.source.read_store_row(&old.connection).ok();
        let install_id =
            entries.install_id.or(old_store_row.as_ref().map(|row| row.install_id)).unwrap_or_else(Uuid::new_v4);
        let mut connection = Connection::open(draft_path, self.reserve.get_wal_limit())?.with_cipher(self.get_cipher());
        migrations::migrate(&mut connection, install_id, &self.config)?;
        let mut transaction = WriteTransaction::new(Transaction::begin_write(&mut connection)?)?;

        let old_queue = old.source.read_queue_row(&old.connection).ok();
        if let (Source::Current, Some(old_queue)) = (old.source, &old_queue) {
            transaction.queue.is_ordered_by_time = old_queue.is_ordered_by_time;
        }
        self.copy_tables(&old, &transaction, &entries)?;
        PageReader::open(&backup_directory.join(DATABASE_FILE), &backup_directory.join(WAL_FILE))
            .visit_rows(|values| restore_document(&old, &transaction, values))?;
        self.restore_deliveries(&old, &mut transaction, &entries)?;
        migrations::restore_counters(&mut transaction, old_queue)?;
        let lost_count = count_lost_documents(&old, &mut transaction)?;

        let mut store_row = StoreRow { install_id, ..old_store_row.unwrap_or_default() };
        *store_row.corruption_lost_count.get_or_insert_default() += lost_count;
        // The new file has a new fingerprint. Keep the old one only if it already showed the store to be a copy.
        let fingerprint = compute_fingerprint(&self.directory)?;
        store_row.file_fingerprint.take_if(|stored| *stored == fingerprint);
        transaction.update(&store_row)?;
        let mut report = old.source.read_report(&old.connection).unwrap_or_default();
        // If either row was lost, the counts of sync requests no longer correspond.
        (report.sync_served, report.sync_answered) = (
            report.sync_served.min(store_row.sync_request_count),
            report.sync_answered.min(store_row.sync_request_count),
        );
        transaction.update(&UploaderRow { report, ..UploaderRow::default() })?;
        transaction.commit()?;
        // Only the main file is renamed, so nothing may remain in its WAL.
        connection.execute_batch("PRAGMA journal_mode = DELETE")?;
        Ok(lost_count)
    }

    fn copy_tables(&self, old: &CorruptDatabase, new: &Connection, entries: &RecoveryEntries) -> StorageResult<()> {
        for table in &COPIED_TABLES {
            // A corrupt page ends a scan, so the rows behind it are read from the other end.
            if !(table.copy_rows)(old.source, &old.connection, new, "ASC")? {
                (table.copy_rows)(old.source, &old.connection, new, "DESC")?;
            }
        }
        entries.number_bounds.iter().try_for_each(|bound| serials::reserve_up_to(new, bound.day(), bound.serial()))?;
        self.restore_streams(new)
    }

    /// Gives each restored document its stored delivery or, if that is unreadable, the most cautious one.
    fn restore_deliveries(
        &self,
        old: &CorruptDatabase,
        transaction: &mut WriteTransaction<'_>,
        entries: &RecoveryEntries,
    ) -> StorageResult<()> {
        let events = EventWriter::new(self);
        for seq in transaction.select_values::<Seq>("SELECT seq FROM documents ORDER BY seq", &[])? {
            let document: DocumentRow = transaction.get("WHERE seq = ?", &[&seq])?;
            let find_parent = |reference: &Reference| {
                let parent_seq = find_current_seq(transaction, &reference.doc_no)?;
                Ok(Parent { seq: parent_seq, value: None })
            };
            let parents = document.declarations.references.iter().map(find_parent).collect::<StorageResult<_>>()?;
            let restore_upload = |upload: &mut AttachmentUpload| {
                if let Ok(Some(stored)) = attachments::find(&old.connection, upload.id)
                    && stored.file == upload.file
                {
                    *upload = stored;
                }
            };
            let new_delivery = self.register_document(transaction, &document, parents, restore_upload)?;
            match old.source.find_delivery(&old.connection, new_delivery.clone()) {
                Ok(Some(delivery @ Delivery { seq: stored_seq, .. })) if stored_seq == seq => {
                    deliveries::insert(transaction, delivery)?
                }
                _ => {
                    let was_settled_by_user = entries.settled_by_users.contains(&document.doc_no);
                    events.insert(transaction, new_delivery, &DeliveryEvent::ProgressLost { was_settled_by_user })?;
                }
            }
        }
        Ok(())
    }
}

/// Stores `values` if they are an intact document that has not been pruned.
fn restore_document(old: &CorruptDatabase, new: &Connection, values: &[ValueRef<'_>]) -> StorageResult<()> {
    // `declarations` is stored after the checksum, and is absent from a row that format 1 wrote.
    let (values, added_values) = values.split_at(values.len().min(DocumentRow::COLUMNS.len()));
    let [columns @ .., checksum] = values else { return Ok(()) };
    let values = [columns, &[added_values.first().copied().unwrap_or(ValueRef::Null), *checksum]].concat();
    match new.decode_row::<DocumentRow>(&values) {
        Ok(document) if !old.has_pruned(document.seq) => new.upsert(&document),
        // The row is intact, and the right key file would open it.
        Err(error @ StorageError::Public(_)) => Err(error),
        _ => Ok(()),
    }
}

/// Counts the documents that were unsynced and are gone, and ensures that their sequences are not used again.
fn count_lost_documents(old: &CorruptDatabase, transaction: &mut WriteTransaction<'_>) -> StorageResult<u32> {
    let mut lost_count = 0;
    for seq in old.source.find_unsynced_seqs(&old.connection) {
        lost_count += u32::from(deliveries::find(transaction, seq)?.is_none());
        transaction.queue.last_seq = transaction.queue.last_seq.max(seq);
    }
    Ok(lost_count)
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use super::*;
    use crate::{
        policy::build_test_config,
        storage::tables::{
            blocking::{OrderKeyRow, PausedSenderRow},
            children::ChildRow,
            singletons::QueueRow,
        },
    };

    fn describe<R: Row>() -> (&'static str, Vec<&'static str>) {
        (R::TABLE, R::list_columns())
    }

    #[test]
    fn recovery_covers_every_table_and_column_of_the_schema() {
        let directory = tempfile::tempdir().unwrap();
        let mut connection = Connection::open(&directory.path().join(DATABASE_FILE), 1 << 20).unwrap();
        migrations::migrate(&mut connection, Uuid::nil(), &build_test_config(serde_json::json!({}))).unwrap();

        let copied = COPIED_TABLES.iter().map(|table| (table.name, (table.list_columns)()));
        let restored = [
            describe::<DocumentRow>(),
            describe::<Delivery>(),
            describe::<AttachmentUpload>(),
            describe::<StoreRow>(),
            describe::<QueueRow>(),
            describe::<UploaderRow>(),
        ];
        // Inserting the deliveries fills the first two, and a new uploader starts with no sender paused.
        let derived = [describe::<OrderKeyRow>(), describe::<ChildRow>(), describe::<PausedSenderRow>()];
        let covered: BTreeMap<_, _> = copied
            .chain(restored)
            .chain(derived)
            .map(|(table, columns)| (table.to_owned(), BTreeSet::from_iter(columns.into_iter().map(str::to_owned))))
            .collect();

        let tables: Vec<String> =
            connection.select_values("SELECT name FROM sqlite_schema WHERE type = 'table'", &[]).unwrap();
        // Nothing refers to the rowid of a block, so recovery assigns a new one.
        let sql = "SELECT name FROM pragma_table_info(?1) WHERE (?1, name) <> ('blocks', 'id')";
        let get_columns =
            |table: &String| connection.select_values::<String>(sql, &[table]).unwrap().into_iter().collect();
        assert_eq!(covered, tables.iter().map(|table| (table.clone(), get_columns(table))).collect());
    }
}
