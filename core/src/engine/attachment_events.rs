//! How the engine handles the end of a request for an attachment. They share the link's state with documents.

use super::{AttachmentBody, AttachmentCandidate, Engine, Exchange, request_scheduler::RequestKind};
use crate::model::{AttachmentOutcome, FailureHint, RequestFailure, Uptime};

impl Engine {
    /// Returns what to store for the attachment.
    pub(super) fn handle_attachment(
        &mut self,
        candidate: &AttachmentCandidate,
        body: AttachmentBody,
        exchange: Exchange,
        result: Result<AttachmentOutcome, RequestFailure>,
        now: Uptime,
    ) -> AttachmentOutcome {
        let failure = match result {
            Ok(outcome) => {
                self.scheduler.record_end(RequestKind::Attachment, now);
                self.scheduler.record_response(now);
                if self.isolation.is_idle() || self.auth.is_paused(&exchange.principal) {
                    self.auth.record_acceptance(&exchange.principal);
                }
                self.attachments.handle_outcome(candidate.id, &outcome, body, exchange.transfer, now, &mut self.rng);
                return outcome;
            }
            Err(failure) => failure,
        };
        if failure.hint == FailureHint::Unauthenticated {
            self.attachments.release();
            self.handle_refusal(RequestKind::Attachment, &exchange.principal, Some(exchange.credentials_digest), now);
            return AttachmentOutcome::Failed(failure.to_failure());
        }
        self.scheduler.record_end(RequestKind::Attachment, now);
        if !failure.hint.is_link_failure() {
            self.scheduler.honour_retry_after(&failure, now);
            // The probe shows whether the credentials are refused, or a restored receiver has lost the document.
            if failure.hint != FailureHint::Busy {
                self.scheduler.require_probe();
            }
        } else if !self.scheduler.is_in_outage_backoff(now) {
            self.scheduler.record_outage(&failure, now, &mut self.rng);
        }
        if failure.hint.is_connect_failure() {
            self.attachments.refund_attempts();
        }
        self.attachments.handle_failure(candidate, &failure, body, now, &mut self.rng)
    }
}
