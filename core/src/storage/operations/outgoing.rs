//! A document as it is sent: with the values of its references and attachments.

use stowline_protocol::{AttachmentInfo, Record};

use crate::{
    encoding::FileSource,
    model::{AttachmentTiming, Delivery, Error, Result, Seq, State},
    policy::{Insertion, get_attachment_target, insert_values},
    storage::{
        Store,
        connection::Connection,
        error::StorageResult,
        tables::{attachments, deliveries, documents},
    },
};

pub(crate) struct OutgoingDocument {
    pub record: Record,
    pub headers: Vec<(String, String)>,
    /// The files that go in its own request.
    pub inline_files: Vec<(AttachmentInfo, FileSource)>,
}

impl Store {
    /// The documents of `seqs`, verified against their checksums, or `None` if one has been pruned since its selection.
    ///
    /// The inner error says why a document can never be sent as it is.
    pub(crate) fn read_outgoing(
        &self,
        seqs: impl Iterator<Item = Seq>,
    ) -> Result<Option<Vec<Result<OutgoingDocument>>>> {
        self.read(|connection| {
            let read_document =
                |seq| deliveries::find(connection, seq)?.map(|it| self.build_outgoing(connection, &it)).transpose();
            seqs.map(read_document).collect()
        })
    }

    fn build_outgoing(&self, connection: &Connection, delivery: &Delivery) -> StorageResult<Result<OutgoingDocument>> {
        let mut document = documents::get(connection, delivery.seq)?;
        let references =
            std::mem::take(&mut document.declarations.references).into_iter().zip(&delivery.dependencies.parents);
        let mut insertions: Vec<_> = references
            .filter_map(|(reference, parent)| Some(Insertion { target: reference.to?, value: parent.value.clone()? }))
            .collect();
        let (mut record, mut inline_files) = (document.into_record(self.get_install_id(), delivery.round), Vec::new());
        let uploads = if delivery.dependencies.has_attachments {
            attachments::find_by_document(connection, delivery.seq)?
        } else {
            Vec::new()
        };
        for upload in uploads.into_iter().filter(|upload| upload.state != State::Voided) {
            let name = &upload.file.info.name;
            match upload.timing {
                timing if timing != self.config.backend.get_attachment_timing(&record.kind) => {
                    return Ok(Err(build_error(
                        name,
                        "the config has changed how files are uploaded: replace the document",
                    )));
                }
                AttachmentTiming::Before => insertions
                    .extend(upload.value.map(|value| Insertion { target: get_attachment_target(name), value })),
                AttachmentTiming::Inline if !self.files.is_intact(&upload.file) => {
                    return Ok(Err(build_error(name, "the store's copy is missing or corrupt")));
                }
                AttachmentTiming::Inline => {
                    inline_files.push((upload.file.info.clone(), self.files.get_source(&upload.file)))
                }
                AttachmentTiming::After => record.attachments.push(upload.file.info),
            }
        }
        Ok(insert_values(std::mem::take(&mut record.payload), &insertions).map(|filled| OutgoingDocument {
            record: Record { payload: filled.payload, ..record },
            headers: filled.headers,
            inline_files,
        }))
    }
}

fn build_error(attachment_name: &str, problem: &str) -> Error {
    Error::InvalidInput(format!("the attachment {attachment_name:?}: {problem}"))
}
