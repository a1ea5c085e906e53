//! One request, from when it is planned until its response is decoded.

use std::time::Duration;

use super::attachments::SentAttachment;
use crate::{
    engine::{Exchange, ReadingBatch, UploadBatch},
    http::{CredentialsRequest, HttpRequest},
    policy::ResendPolicy,
    protocol::{SentDocuments, UploadResponse},
    storage::Hold,
};

pub(crate) struct PlannedRequest {
    pub deadline: Duration,
    pub(super) http_request: HttpRequest,
    pub(super) purpose: Purpose,
    pub(super) exchange: Exchange,
    /// The app is to be told that its last headers were refused.
    pub(super) was_refused: bool,
    pub(super) has_sync_token: bool,
}

pub(super) enum Purpose {
    Probe {
        holds: Vec<Hold>,
        reports_pruned: bool,
    },
    Upload {
        batch: UploadBatch,
        sent: SentDocuments,
    },
    /// Follows an upload whose response was `duplicate`, and completes it.
    Lookup {
        batch: UploadBatch,
        sent: SentDocuments,
        duplicate: UploadResponse,
    },
    Readings(ReadingBatch),
    Attachment(Box<SentAttachment>),
    /// Never sent: it only gives the app a request to supply credentials for.
    CredentialsQuestion,
}

impl Purpose {
    pub(super) fn needs_credentials(&self) -> bool {
        !matches!(self, Self::Attachment(sent) if !sent.step.needs_credentials())
    }
}

impl PlannedRequest {
    pub(crate) fn build_credentials_request(&self) -> CredentialsRequest {
        CredentialsRequest::new(&self.http_request, self.exchange.principal.clone().into_operator(), self.was_refused)
    }

    pub(crate) fn needs_credentials(&self) -> bool {
        self.purpose.needs_credentials()
    }

    pub(crate) fn is_upload(&self) -> bool {
        matches!(self.purpose, Purpose::Upload { .. })
    }

    /// Leaves the URL, which decoding the response needs.
    pub(crate) fn take_http_request(&mut self) -> HttpRequest {
        let remainder = HttpRequest { url: self.http_request.url.clone(), ..HttpRequest::default() };
        std::mem::replace(&mut self.http_request, remainder)
    }

    /// An interruption leaves the outcome unknown, which costs a user's time unless the request can be repeated.
    pub(crate) fn is_interruptible(&self) -> bool {
        !matches!(&self.purpose, Purpose::Upload { batch, .. } if batch.get_resend_policy() == ResendPolicy::Manual)
    }
}
