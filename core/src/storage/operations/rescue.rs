//! Moving unsynced documents from one store to another.

use stowline_protocol::Record;

use super::{EventWriter, registration::find_current_seq};
use crate::{
    model::{
        ActKind, AttachmentOutcome, AttachmentTiming, AttachmentUpload, Declarations, Delivery, DeliveryEvent,
        DeviceTime, ExportedAttachment, ExportedDocument, ExportedReference, Failure, FailureClass, Imported, Parent,
        Result, Seq, State, Submission,
    },
    policy::{apply_attachment_outcome, get_exported_progress},
    storage::{
        Store,
        connection::Connection,
        error::StorageResult,
        tables::{acts, attachments, children, deliveries, documents, documents::DocumentRow},
        transaction::WriteTransaction,
    },
};

impl Store {
    /// Passes `write` the number of documents that are unsynced or have an unsynced attachment, and each in queue order.
    /// If it fails, nothing has changed.
    pub(crate) fn export<T>(
        &self,
        write: impl FnOnce(usize, &mut dyn Iterator<Item = Result<ExportedDocument>>) -> Result<T>,
    ) -> Result<T> {
        if self.directory.is_read_only() {
            tracing::warn!("the store is read-only, so it cannot record the export: do not let it upload again");
            return self.read(|connection| self.read_unsynced(connection, write));
        }
        self.write(|transaction| {
            let output = self.read_unsynced(transaction, write)?;
            EventWriter::new(self).apply_to_all(transaction, &State::UNSYNCED, &DeliveryEvent::Exported)?;
            Ok(output)
        })
    }

    /// Stores `documents` under their own numbers: all of them, or none if one cannot be read.
    pub(crate) fn import(&self, documents: impl Iterator<Item = Result<ExportedDocument>>) -> Result<Imported> {
        self.write(|transaction| {
            let (mut imported, mut has_own_prefix) = (Imported::default(), false);
            for exported in documents {
                let mut exported = exported?;
                let Some(seq) = documents::find_seq(transaction, &exported.record.doc_no)? else {
                    has_own_prefix |= exported.record.doc_no.terminal_id() == self.config.terminal_id;
                    add_pruned_history(transaction, &mut exported)?;
                    self.insert_exported(transaction, exported, &imported)?;
                    imported.added += 1;
                    continue;
                };
                let stored = documents::get(transaction, seq)?.into_record(self.get_install_id(), 0);
                if is_same_document(&stored, &exported.record) {
                    imported.already_here += 1;
                } else {
                    imported.clashes.push(stored.doc_no);
                }
            }
            // This device has taken over the exporter's id, and the exporter may have issued later numbers too.
            if has_own_prefix {
                self.skip_past_serials(transaction)?;
            }
            Ok(imported)
        })
    }

    fn read_unsynced<T>(
        &self,
        connection: &Connection,
        consume: impl FnOnce(usize, &mut dyn Iterator<Item = Result<ExportedDocument>>) -> Result<T>,
    ) -> StorageResult<T> {
        let sql = format!(
            "SELECT seq FROM deliveries WHERE settled_at IS NULL OR seq IN ({}) ORDER BY priority, sort_time, sort_index, seq",
            attachments::UNSYNCED_SEQS_SQL
        );
        let seqs: Vec<Seq> = connection.select_values(&sql, &[])?;
        let read_document = |seq| Ok(self.read_exported(connection, &deliveries::get(connection, seq)?)?);
        Ok(consume(seqs.len(), &mut seqs.into_iter().map(read_document))?)
    }

    fn read_exported(&self, connection: &Connection, delivery: &Delivery) -> StorageResult<ExportedDocument> {
        let record = documents::get(connection, delivery.seq)?.into_record(self.get_install_id(), delivery.round);
        let references = children::read_references(connection, delivery)?.into_iter();
        let references =
            references.map(|(reference, value)| ExportedReference { reference, value: value.ok() }).collect();
        let mut exported =
            ExportedDocument { record, progress: get_exported_progress(delivery), references, attachments: Vec::new() };
        for upload in attachments::find_by_document(connection, delivery.seq)? {
            let is_done =
                upload.state == State::Voided || (upload.state == State::Synced && delivery.state == State::Synced);
            match () {
                () if is_done => {}
                () if upload.has_file && self.files.is_intact(&upload.file) => {
                    let value = upload.value.filter(|_| upload.state == State::Synced);
                    exported.attachments.push(ExportedAttachment { file: upload.file, value });
                }
                () => {
                    let reason =
                        format!("its attachment {:?} was missing or corrupt at the export", upload.file.info.name);
                    exported.progress.review = Some(Failure::new(FailureClass::Validation, &reason));
                }
            }
        }
        Ok(exported)
    }

    fn insert_exported(
        &self,
        transaction: &mut WriteTransaction<'_>,
        exported: ExportedDocument,
        imported: &Imported,
    ) -> StorageResult<()> {
        let ExportedDocument { record, progress, references, attachments } = exported;
        let mut parents = Vec::new();
        for ExportedReference { reference, value } in &references {
            // Under a number that has clashed, this store has another document.
            let is_awaited = value.is_none() && !imported.clashes.contains(&reference.doc_no);
            let seq = if is_awaited { find_current_seq(transaction, &reference.doc_no)? } else { None };
            parents.push(Parent { seq, value: value.clone() });
        }
        let (files, values): (Vec<_>, Vec<_>) = attachments.into_iter().map(|it| (it.file, it.value)).unzip();
        let Record { doc_no, kind, payload, key, order_keys, operator, occurred_at, .. } = record;
        let submission = Submission { kind, payload, key, order_keys, operator, occurred_at, ..Submission::default() };
        let document = DocumentRow {
            replaces: record.replaces,
            origin_install: Some(record.install_id),
            origin_seq: Some(record.seq),
            declarations: Declarations { files, references: references.into_iter().map(|it| it.reference).collect() },
            ..DocumentRow::new(
                transaction.queue.last_seq.get_next(),
                doc_no,
                submission,
                Vec::new(),
                DeviceTime(record.created_at),
            )
        };
        transaction.insert(&document)?;
        let restore_value = |upload: &mut AttachmentUpload| {
            let value = values[upload.id.get_index() as usize].clone();
            if upload.timing == AttachmentTiming::Before && value.is_some() {
                upload.is_ready = true;
                apply_attachment_outcome(upload, AttachmentOutcome::Confirmed { value });
            }
        };
        let delivery = self.register_document(transaction, &document, parents, restore_value)?;
        EventWriter::new(self).insert(transaction, delivery, &DeliveryEvent::Imported(progress))
    }
}

/// This store may have imported the document before, and have settled and pruned it since.
fn add_pruned_history(
    connection: &Connection,
    ExportedDocument { record, progress, .. }: &mut ExportedDocument,
) -> StorageResult<()> {
    // Pruning reserves the document's serial.
    let (doc_no, sql) = (&record.doc_no, "SELECT last_serial >= ? FROM serials WHERE day = ?");
    progress.is_outcome_unknown |= connection.select_value::<bool>(sql, &[&doc_no.serial(), &doc_no.day()])?;
    if acts::find_all(connection, Some(doc_no))?.iter().any(|it| matches!(it.act, ActKind::Void | ActKind::Replace)) {
        let reason = "a user has voided or replaced a document with this number in this store";
        progress.review = Some(Failure::new(FailureClass::Conflict, reason));
    }
    Ok(())
}

fn is_same_document(first: &Record, second: &Record) -> bool {
    (first.install_id, first.seq, first.created_at, &first.kind, &first.payload)
        == (second.install_id, second.seq, second.created_at, &second.kind, &second.payload)
}
