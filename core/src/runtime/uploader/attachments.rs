//! The uploader's rounds for attachments.

use super::{PlannedRequest, Uploader, planned_request::Purpose, responses::FinishedRequest};
use crate::{
    engine::{AttachmentBody, AttachmentCandidate, AttachmentPlan, Event},
    http::HttpRequest,
    model::{AttachmentOutcome, Error, Failure, FailureClass, Principal, Result, Snapshot, Uptime},
    protocol::{AttachmentStep, OutgoingAttachment},
    storage::{AttachmentRecord, ResponseRecord},
};

/// What is needed to read the response to a request for an attachment.
pub(super) struct SentAttachment {
    candidate: AttachmentCandidate,
    attachment: OutgoingAttachment,
    pub step: AttachmentStep,
}

impl Uploader {
    pub(super) fn find_attachment_candidate(&self, snapshot: &Snapshot) -> Result<Option<AttachmentCandidate>> {
        if snapshot.counts.ready_attachments == 0 || self.are_attachments_deferred() {
            return Ok(None);
        }
        let is_allowed = |sender: &Principal| self.engine.allows_attachment(&self.get_principal(sender.clone()));
        let ready = self.store.find_ready_attachment(self.engine.get_attachment_cursor(), is_allowed)?;
        Ok(ready.map(|it| AttachmentCandidate {
            id: it.id,
            principal: self.get_principal(it.sender),
            is_only_one: it.is_only_one,
        }))
    }

    pub(super) fn are_attachments_deferred(&self) -> bool {
        self.is_metered && !self.store.get_config().attachments.upload_on_metered
    }

    /// Returns `None` if there turns out to be nothing to send.
    pub(super) fn plan_attachment(
        &mut self,
        plan: AttachmentPlan,
        snapshot: &Snapshot,
        now: Uptime,
    ) -> Result<Option<PlannedRequest>> {
        let id = plan.candidate.id;
        if let Some(AttachmentRecord { upload, doc_no, kind, install_id, origin_seq }) =
            self.store.read_attachment(id)?
        {
            let source = self.store.get_files().get_source(&upload.file);
            let attachment = OutgoingAttachment { upload, source, doc_no, kind, install_id, origin_seq };
            match self.encode_attachment(&attachment, &plan) {
                Ok((step, http_request)) => {
                    let principal = plan.candidate.principal.clone();
                    let purpose =
                        Purpose::Attachment(Box::new(SentAttachment { candidate: plan.candidate, attachment, step }));
                    return Ok(Some(self.build_request(http_request, purpose, principal, snapshot)));
                }
                Err(Error::InvalidInput(reason)) => {
                    let failure = Failure::new(FailureClass::Validation, &reason);
                    self.store.record_attachment_outcome(id, &AttachmentOutcome::Rejected(failure))?;
                }
                Err(error) => return Err(error),
            }
        }
        self.dispatch_event(Event::AttachmentWithdrawn, now).map(|()| None)
    }

    pub(super) fn finish_attachment(&mut self, sent: SentAttachment, finished: FinishedRequest) -> Result<()> {
        let (SentAttachment { candidate, attachment, step }, FinishedRequest { result, exchange, now, .. }) =
            (sent, finished);
        let result = result.and_then(|response| attachment.decode_response(self.store.get_config(), step, &response));
        match &result {
            Err(failure) => self.reporter.record_upload_failure(failure, self.store.get_device_time()),
            Ok(AttachmentOutcome::Progressed { .. }) if step != AttachmentStep::AppendChunk => {}
            Ok(_) => self.clear_failure_unless_documents_wait()?,
        }
        let body = match step {
            AttachmentStep::AppendChunk => AttachmentBody::Chunk,
            _ if step.sends_whole_file() => AttachmentBody::WholeFile,
            _ => AttachmentBody::Empty,
        };
        let id = candidate.id;
        let effects = self.engine.handle_event(Event::AttachmentCompleted { candidate, body, exchange, result }, now);
        effects.attachment_outcome.iter().try_for_each(|outcome| self.store.record_attachment_outcome(id, outcome))?;
        self.commit(effects, ResponseRecord::default())
    }

    /// Fails with `InvalidInput` if the attachment can never be sent as it is.
    fn encode_attachment(
        &self,
        attachment: &OutgoingAttachment,
        plan: &AttachmentPlan,
    ) -> Result<(AttachmentStep, HttpRequest)> {
        let (config, files, upload) = (self.store.get_config(), self.store.get_files(), &attachment.upload);
        let step = attachment.choose_step(config, plan.is_position_current)?;
        let build_error = |problem: &str| Error::InvalidInput(format!("the store's copy of the file {problem}"));
        let starts_file =
            step.sends_whole_file() || (step == AttachmentStep::AppendChunk && upload.uploaded_bytes == 0);
        if starts_file && !(upload.has_file && files.is_intact(&upload.file)) {
            return Err(build_error(if upload.has_file {
                "is missing or corrupt"
            } else {
                "was released after its first upload"
            }));
        }
        let chunk = if step == AttachmentStep::AppendChunk {
            let length = (upload.file.info.size - upload.uploaded_bytes).min(plan.max_chunk_bytes as u64) as usize;
            files
                .read_range(&upload.file, upload.uploaded_bytes, length)
                .map_err(|error| build_error(&format!("cannot be read: {error}")))?
        } else {
            Vec::new()
        };
        Ok((step, attachment.encode_request(config, step, chunk)?))
    }
}
