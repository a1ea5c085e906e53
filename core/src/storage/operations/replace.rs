//! Replacing a document with a corrected one.

use stowline_protocol::DocNo;

use super::{EventWriter, submit::NumberIssuer};
use crate::{
    model::{
        ActKind, Attachment, Delivery, DeliveryEvent, Error, Parent, Receipt, Reference, Result, Signoff, State,
        StoredFile, Submission,
    },
    policy::{Unresolved, is_kept_by_correction},
    storage::{
        Store,
        connection::Connection,
        error::StorageResult,
        tables::{attachments, children, deliveries, documents, documents::DocumentRow},
        transaction::WriteTransaction,
    },
};

/// What differs in a replacement. `None` keeps the original's.
pub(crate) struct Correction {
    pub payload: String,
    pub order_keys: Option<Vec<String>>,
    pub attachments: Option<Vec<Attachment>>,
}

impl Store {
    /// Voids a document, and stores the corrected one under a new number, at the same queue position, if `validate`
    /// accepts it. The original's children then refer to the replacement.
    pub(crate) fn replace(
        &self,
        doc_no: &DocNo,
        correction: Correction,
        signoff: &Signoff,
        validate: impl FnOnce(&Submission) -> Result<()>,
    ) -> Result<Receipt> {
        let new_attachments = correction.attachments.as_deref().unwrap_or_default();
        let stager = (!new_attachments.is_empty()).then(|| self.start_staging()).transpose()?;
        let staged = stager.as_ref().map_or(Ok(Vec::new()), |stager| stager.copy_attachments(new_attachments));
        let result = staged.and_then(|files| {
            let files = correction.attachments.is_some().then_some(files);
            self.write(|transaction| self.store_replacement(transaction, doc_no, correction, files, signoff, validate))
        });
        self.finish_staging(stager, result.is_ok());
        result
    }

    fn store_replacement(
        &self,
        transaction: &mut WriteTransaction<'_>,
        doc_no: &DocNo,
        Correction { payload, order_keys, .. }: Correction,
        new_files: Option<Vec<StoredFile>>,
        signoff: &Signoff,
        validate: impl FnOnce(&Submission) -> Result<()>,
    ) -> StorageResult<Receipt> {
        let old_uploads = attachments::find_by_document(transaction, documents::require_seq(transaction, doc_no)?)?;
        let replaced = self.apply_action(transaction, ActKind::Replace, doc_no, signoff)?;
        let kept_files = || old_uploads.into_iter().filter(|it| it.state != State::Voided).map(|it| it.file).collect();
        let files: Vec<StoredFile> = new_files.unwrap_or_else(kept_files);
        let (references, parents) = list_kept_references(transaction, &replaced, &payload)?.into_iter().unzip();
        let original = documents::get(transaction, replaced.seq)?;
        let submission = Submission {
            occurred_at: Some(original.get_business_time()),
            kind: original.kind,
            payload,
            key: original.key,
            order_keys: order_keys.unwrap_or(original.order_keys),
            operator: original.operator,
            attachments: files.iter().map(|file| Attachment::new(&file.info.name, &file.info.file_name)).collect(),
            references,
        };
        validate(&submission)?;

        let (mut issuer, seq) = (NumberIssuer::new(self, transaction)?, transaction.queue.last_seq.get_next());
        let mut document = DocumentRow::new(seq, issuer.issue_number()?, submission, files, issuer.device_time);
        document.replaces = Some(doc_no.clone());
        self.recovery_log.record_number(&document.doc_no)?;
        transaction.insert(&document)?;
        let Delivery { priority, sort_time, sort_index, sender, seq: old_seq, .. } = replaced;
        let delivery = self.register_document(transaction, &document, parents, |_| {})?;
        deliveries::insert(transaction, Delivery { priority, sort_time, sort_index, sender, ..delivery })?;
        for child_seq in children::find_seqs(transaction, old_seq)? {
            let child = deliveries::get(transaction, child_seq)?;
            EventWriter::new(self).apply(
                transaction,
                &child,
                &DeliveryEvent::ParentReplaced { old_seq, new_seq: seq },
            )?;
        }
        Ok(Receipt { doc_no: document.doc_no, seq: seq.0, repeat: false, state: State::Pending })
    }
}

/// Fails if the replacement would keep a reference that cannot get a value.
fn list_kept_references(
    connection: &Connection,
    original: &Delivery,
    payload: &str,
) -> StorageResult<Vec<(Reference, Parent)>> {
    let mut kept = Vec::new();
    for ((reference, value), parent) in
        children::read_references(connection, original)?.into_iter().zip(&original.dependencies.parents)
    {
        let problem = value.as_ref().err().and_then(Unresolved::get_problem);
        match (is_kept_by_correction(&reference, payload, problem.is_some()), problem) {
            (false, _) => {}
            (true, None) => kept.push((reference, Parent { seq: parent.seq, value: value.ok() })),
            (true, Some(problem)) => {
                let target = reference.to.unwrap_or_default();
                return Err(
                    Error::InvalidInput(format!("the replacement has no value for {target:?}: {problem}")).into()
                );
            }
        }
    }
    Ok(kept)
}
