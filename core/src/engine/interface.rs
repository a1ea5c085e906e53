//! The engine's inputs and outputs.

use super::{
    AttachmentBody, AttachmentCandidate, AttachmentPlan, Candidate, ReadingBatch, Transfer, UploadBatch,
    batch_selector::{Capacity, ControlQuery},
};
use crate::model::{
    AttachmentOutcome, DeliveryUpdate, DocumentOutcome, Link, PauseChange, Principal, ProbeResult, RequestFailure, Seq,
    Stall, StreamState, Uptime,
};

/// Something that has happened.
#[derive(Debug)]
pub(crate) enum Event {
    /// The store has been read. This precedes every poll.
    QueueObserved(QueueStatus),
    /// There are documents after this sequence, which was the last.
    DocumentSubmitted(Seq),
    /// A user or the app wants the backend contacted now.
    SyncRequested,
    NetworkChanged,
    /// The receiver does not know the sync token, and must be told what cannot be resent.
    BackendRestored,
    /// The last probe could not carry every hold.
    MoreHoldsRemain,
    /// The result of [`Action::LoadControls`].
    ControlsLoaded(Vec<Candidate>),
    /// The request in the document slot was not sent after all.
    RequestWithdrawn,
    /// The app's callback failed or timed out. The request is withdrawn by an event of its own.
    CredentialsFailed(Principal),
    /// The result of [`Action::RequestCredentials`]: headers with this digest.
    CredentialsOffered {
        principal: Principal,
        digest: String,
    },
    UploadStarted {
        record_count: usize,
    },
    /// `Ok` has an outcome for each document of the batch.
    UploadCompleted {
        batch: UploadBatch,
        exchange: Exchange,
        result: Result<Vec<DocumentOutcome>, RequestFailure>,
    },
    ProbeCompleted {
        exchange: Exchange,
        result: ProbeResult,
    },
    ReadingsEncoded {
        batch: ReadingBatch,
        body_bytes: usize,
    },
    /// The planned request for an attachment was not sent after all.
    AttachmentWithdrawn,
    AttachmentCompleted {
        candidate: AttachmentCandidate,
        body: AttachmentBody,
        exchange: Exchange,
        result: Result<AttachmentOutcome, RequestFailure>,
    },
    ReadingsWithdrawn(ReadingBatch),
    /// `Ok` has the receiver's unbroken position.
    ReadingsCompleted {
        batch: ReadingBatch,
        exchange: Exchange,
        result: Result<i64, RequestFailure>,
    },
}

/// What there is to send.
#[derive(Clone, Debug, Default)]
pub(crate) struct QueueStatus {
    /// The first document that is not blocked.
    pub head: Option<Candidate>,
    /// Whose credentials to fetch decisions with, if the receiver holds any document.
    pub hold_principal: Option<Principal>,
    /// Whose credentials the latest sync request asks for.
    pub sync_principal: Principal,
    /// Something waits, if only for credentials.
    pub has_waiting_work: bool,
    pub attachment: Option<AttachmentCandidate>,
    pub streams: Vec<StreamState>,
}

/// How a request was sent.
#[derive(Clone, Debug, Default)]
pub(crate) struct Exchange {
    pub principal: Principal,
    /// The digest of the app's headers.
    pub credentials_digest: String,
    pub transfer: Transfer,
    /// The request has an optional encoding. If it fails, the next one has the standard encoding.
    pub has_encoding_fallback: bool,
}

/// What to do next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    /// Nothing, until an event.
    Idle,
    SleepUntil(Uptime),
    Probe(Principal),
    Upload(UploadPlan),
    /// Run [`select_controls`](super::select_controls) over the queue.
    LoadControls(ControlQuery),
    SendReadings(ReadingBatch),
    SendAttachment(AttachmentPlan),
    /// Ask the app whether it has other credentials for a paused principal.
    RequestCredentials(Principal),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum UploadPlan {
    /// Run [`select_batch`](super::select_batch) over the queue.
    Head(Capacity),
    /// A document behind one that keeps failing.
    Control(UploadBatch),
}

/// What an event requires the store to record.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Effects {
    pub updates: Vec<DeliveryUpdate>,
    pub pause_changes: Vec<PauseChange>,
    /// After a probe: it shows a working backend, even if its response looks like a failure.
    pub has_probe_passed: bool,
    pub attachment_outcome: Option<AttachmentOutcome>,
    /// After readings: the position that the station and the receiver agree on.
    pub confirmed_position: Option<i64>,
}

/// What other processes are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct EngineStatus {
    pub link: Link,
    pub stall: Option<Stall>,
    pub is_terminal_paused: bool,
    pub is_attachment_upload_failing: bool,
    pub unknown_outcome_count: u32,
    pub is_keep_alive_disabled: bool,
    /// The request that the last [`Event::SyncRequested`] asked for has not ended yet.
    pub is_sync_pending: bool,
}
