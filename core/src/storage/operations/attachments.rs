//! What the uploader reads and writes for attachments, and the release of their files.

use std::{fs::File, path::Path};

use stowline_protocol::DocNo;
use uuid::Uuid;

use super::EventWriter;
use crate::{
    encoding::json::JsonView,
    model::{
        AttachmentId, AttachmentOutcome, AttachmentTiming, AttachmentUpload, DeliveryEvent, Error, Failure, Principal,
        Result,
    },
    policy::apply_attachment_outcome,
    storage::{
        Store,
        attachment_files::{AttachmentFiles, FileStager},
        tables::{attachments, deliveries, documents, singletons::StoreRow},
    },
};

/// An attachment that can be uploaded now.
pub(crate) struct ReadyAttachment {
    pub id: AttachmentId,
    pub sender: Principal,
    /// No other can.
    pub is_only_one: bool,
}

/// An attachment, with what identifies its document to a backend.
#[derive(Debug)]
pub(crate) struct AttachmentRecord {
    pub upload: AttachmentUpload,
    pub doc_no: DocNo,
    pub kind: String,
    pub install_id: Uuid,
    pub origin_seq: i64,
}

impl Store {
    pub(crate) fn get_files(&self) -> &AttachmentFiles {
        &self.files
    }

    pub(crate) fn start_staging(&self) -> Result<FileStager<'_>> {
        self.directory.require_writable()?;
        // The reserve comes first, so that files cannot take the space that draining needs.
        self.with_database(|_| Ok(self.reserve.allocate_for_documents()?))?;
        self.files.start_staging()
    }

    /// Releases `stager`, and deletes its files unless they have all been stored.
    pub(crate) fn finish_staging(&self, stager: Option<FileStager<'_>>, are_all_stored: bool) {
        let has_orphans = stager.is_some_and(|_| !are_all_stored);
        if has_orphans && let Err(error) = self.delete_unlisted_files() {
            tracing::warn!("cannot delete the attachments of a refused document yet: {error}");
        }
    }

    /// The first ready attachment from `cursor` on, or else the first of all, whose sender `is_allowed`.
    pub(crate) fn find_ready_attachment(
        &self,
        cursor: AttachmentId,
        is_allowed: impl Fn(&Principal) -> bool,
    ) -> Result<Option<ReadyAttachment>> {
        self.read(|connection| {
            let first_two = attachments::find_ready(connection, AttachmentId::default(), 2, &is_allowed)?;
            let Some(first) = first_two.first() else { return Ok(None) };
            let next = attachments::find_ready(connection, cursor, 1, &is_allowed)?.pop();
            let (id, sender) = next.unwrap_or_else(|| first.clone());
            Ok(Some(ReadyAttachment { id, sender, is_only_one: first_two.len() == 1 }))
        })
    }

    /// `None` if it is no longer ready.
    pub(crate) fn read_attachment(&self, id: AttachmentId) -> Result<Option<AttachmentRecord>> {
        self.read(|connection| {
            let Some(upload) = attachments::find(connection, id)?.filter(|upload| upload.is_ready) else {
                return Ok(None);
            };
            let record = documents::get(connection, id.get_seq())?.into_record(self.get_install_id(), 0);
            Ok(Some(AttachmentRecord {
                upload,
                doc_no: record.doc_no,
                kind: record.kind,
                install_id: record.install_id,
                origin_seq: record.seq,
            }))
        })
    }

    /// A document that needs a rejected attachment's value goes to review with it.
    pub(crate) fn record_attachment_outcome(&self, id: AttachmentId, outcome: &AttachmentOutcome) -> Result<()> {
        let events = EventWriter::new(self);
        self.write_using_reserve(|transaction| {
            let Some(delivery) = deliveries::find(transaction, id.get_seq())? else { return Ok(()) };
            let (mut document_failure, mut confirmed_id) = (None, None);
            deliveries::update_attachments(transaction, &delivery, |upload| {
                if upload.id == id && upload.is_ready {
                    apply_attachment_outcome(upload, outcome.clone());
                    match (outcome, upload.timing) {
                        (AttachmentOutcome::Rejected(failure), AttachmentTiming::Before) => {
                            let reason = format!("the attachment {:?}: {}", upload.file.info.name, failure.reason);
                            document_failure = Some(Failure::new(failure.class, &reason));
                        }
                        (AttachmentOutcome::Confirmed { value: Some(value) }, AttachmentTiming::After) => {
                            confirmed_id = JsonView::parse(value).and_then(JsonView::as_scalar_text);
                        }
                        _ => {}
                    }
                }
            })?;
            if confirmed_id.is_some() {
                StoreRow::modify(transaction, |row| row.last_attachment_id = confirmed_id)?;
            }
            if let Some(failure) = document_failure {
                let delivery = deliveries::get(transaction, delivery.seq)?;
                events.apply(
                    transaction,
                    &delivery,
                    &DeliveryEvent::FaultConfirmed { failure, was_never_applied: false },
                )?;
            }
            Ok(())
        })
    }

    /// Writes the attachment `name` of `doc_no` to a new file at `path`.
    pub(crate) fn copy_attachment(&self, doc_no: &DocNo, name: &str, path: &Path) -> Result<()> {
        let uploads = self.read(|connection| {
            let seq = documents::require_seq(connection, doc_no)?;
            attachments::find_by_document(connection, seq)
        })?;
        let upload = uploads.iter().find(|upload| upload.file.info.name == name && upload.has_file);
        let upload =
            upload.ok_or_else(|| Error::InvalidInput(format!("this store has no file {name:?} of {doc_no}")))?;
        let target = File::create_new(path).map_err(|error| Error::file("write", path, &error))?;
        self.files.copy_verified(&upload.file, target).map_err(|error| {
            _ = std::fs::remove_file(path);
            Error::file("copy the attachment to", path, &error)
        })
    }

    /// Releases the oldest confirmed files beyond `max_kept_bytes`, and deletes every file that no attachment has.
    pub(crate) fn sweep_files(&self, max_kept_bytes: u64) -> Result<()> {
        self.write_using_reserve(|transaction| {
            let clause = "INDEXED BY attachments_releasable WHERE is_releasable ORDER BY id";
            while transaction.queue.releasable_bytes > max_kept_bytes
                && let Some(upload) = transaction.find::<AttachmentUpload>(clause, &[])?
            {
                attachments::update(
                    transaction,
                    &upload,
                    &AttachmentUpload { has_file: false, is_releasable: false, ..upload.clone() },
                )?;
            }
            transaction.queue.has_released_files = false;
            Ok(())
        })?;
        self.delete_unlisted_files()
    }

    /// Postponed while a file is being staged, and until the losses of a recovery are acknowledged: a lost document's
    /// files are all that is left of it.
    fn delete_unlisted_files(&self) -> Result<()> {
        let read_kept_ids = || {
            self.read(|connection| {
                connection.scan::<AttachmentUpload, _>("", &[], |uploads| {
                    uploads
                        .filter_map(|upload| upload.map(|it| it.has_file.then_some(it.file.file_id)).transpose())
                        .collect()
                })
            })
        };
        // A power cut must not bring back a row whose file is gone.
        if self.read_snapshot()?.corruption_lost_count.is_none()
            && self.files.sweep(read_kept_ids, || self.sync_deferred_commits())?
        {
            return Ok(());
        }
        self.write_using_reserve(|transaction| {
            transaction.queue.has_released_files = true;
            Ok(())
        })
    }
}
