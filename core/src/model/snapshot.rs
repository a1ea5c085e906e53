//! A store's totals at one moment, and the uploader's report, through which every process sees the link.

use serde::{Deserialize, Serialize};

use super::{Incident, Link, Principal, Seq, StreamState, WaitReason};

/// Reading one costs the same at any queue depth.
#[derive(Clone, Debug, Default)]
pub(crate) struct Snapshot {
    pub counts: Counts,
    pub cursor: ChangeCursor,
    /// Increases whenever a pending document may have become blocked without being marked so.
    pub blocking_generation: i64,
    /// Some documents were stored in the expectation that they would be sent at once.
    pub has_preclaims: bool,
    pub paused_sender_count: u32,
    pub sync_token: Option<String>,
    pub last_attachment_id: Option<String>,
    /// The receiver was restored, and has not yet been told which documents are pruned.
    pub is_pruned_report_pending: bool,
    pub history_lost_count: u32,
    /// Set by a recovery, until a user acknowledges it.
    pub corruption_lost_count: Option<u32>,
    pub is_disk_full: bool,
    /// There are attachment files to release or to delete.
    pub is_file_sweep_due: bool,
    pub streams: Vec<StreamState>,
    /// Counts the sync requests of all processes.
    pub sync_request_count: i64,
    /// Whose credentials the latest sync request is sent with, if there is no document to send.
    pub sync_principal: Principal,
    pub report: UploaderReport,
}

impl Snapshot {
    pub(crate) fn count_unconfirmed_readings(&self) -> i64 {
        self.streams.iter().map(|stream| stream.last_seq - stream.confirmed_seq).sum()
    }

    /// Whether there is anything to send, or a decision to fetch.
    pub(crate) fn has_waiting_work(&self) -> bool {
        self.counts.count_waiting() + self.counts.held + self.counts.ready_attachments > 0
            || self.count_unconfirmed_readings() > 0
    }
}

/// A point in a store's history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ChangeCursor {
    pub last_seq: Seq,
    pub last_revision: i64,
}

/// Documents by state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Counts {
    pub pending: u32,
    /// Those of `pending` that wait for another document.
    pub blocked: u32,
    /// Those of `pending` whose own sender is paused.
    pub paused: u32,
    /// Those of `pending` that wait for their own attachments.
    pub awaiting_attachments: u32,
    pub in_flight: u32,
    pub synced: u32,
    pub needs_review: u32,
    /// Those of `needs_review` that the receiver holds.
    pub held: u32,
    pub voided: u32,
    pub pending_attachments: u32,
    /// Those of `pending_attachments` that their documents allow to be uploaded now.
    pub ready_attachments: u32,
    pub attachments_in_review: u32,
}

impl Counts {
    pub(crate) fn count_waiting(self) -> u32 {
        self.pending + self.in_flight
    }

    /// Pending documents that are not known to be blocked or paused.
    pub(crate) fn count_ready(self) -> u32 {
        self.pending - self.blocked - self.paused - self.awaiting_attachments
    }

    pub(crate) fn count_unsynced(self) -> u32 {
        self.count_waiting() + self.needs_review
    }

    pub(crate) fn count_history(self) -> u32 {
        self.synced + self.voided
    }
}

/// What the uploader last knew. Stored as JSON, and written only when it changes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct UploaderReport {
    pub link: Link,
    /// The last of `incidents` has not been resolved.
    #[serde(rename = "failing")]
    pub is_failing: bool,
    pub incidents: Vec<Incident>,
    /// One token serves every document, and the backend has refused it.
    pub is_shared_token_refused: bool,
    pub stall: Option<Stall>,
    /// The backend's message for the failure behind `stall`.
    pub backend_message: Option<String>,
    /// Consecutive documents that went to review with an unknown outcome.
    #[serde(rename = "unknowns")]
    pub unknown_outcome_count: u32,
    /// When the last of them was sent, by the device's clock.
    pub last_unknown_at: i64,
    /// The server closes idle connections without notice, so none is reused.
    pub is_keep_alive_disabled: bool,
    /// The backend responds, but fails every request for an attachment.
    pub is_attachment_upload_failing: bool,
    /// The network is metered, and the config keeps attachments off it.
    pub are_attachments_deferred: bool,
    pub clock_skew_ms: Option<i64>,
    /// The latest sync request after which the backend was tried.
    pub sync_served: i64,
    /// The latest sync request after which the backend responded.
    pub sync_answered: i64,
}

/// A failure of every upload that waiting may not fix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Stall {
    Backend,
    UntrustedCertificate,
    CertificateDate,
}

impl UploaderReport {
    /// What a document waits for if nothing specific to it holds it back.
    pub(crate) fn get_wait_reason(&self) -> WaitReason {
        match (self.stall, self.link) {
            _ if self.is_shared_token_refused => WaitReason::SignIn { operator: None },
            (Some(Stall::UntrustedCertificate), _) => WaitReason::Certificate,
            (Some(Stall::CertificateDate), _) => WaitReason::Clock,
            (Some(Stall::Backend), _) => WaitReason::BackendFault,
            (None, Link::Offline) => WaitReason::Signal,
            (None, Link::Unavailable) => WaitReason::Backend,
            (None, Link::Online | Link::Unknown) => WaitReason::Turn,
        }
    }
}
