//! A document's upload progress, and the events that change it.

use super::{
    ActKind, BackendEpoch, Dependencies, DocumentOutcome, Failure, Principal, ReplyHeaders, RetentionTime, Seq,
    Signoff, State,
};

/// Approximate size of a record's JSON members other than its payload and keys.
const ENVELOPE_BYTES: usize = 150;

/// The mutable half of a document. Only [`apply_event`](crate::policy::apply_event) changes its progress.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Delivery {
    pub seq: Seq,
    pub state: State,
    pub priority: Priority,
    /// The business time under `byOccurredAt`. Otherwise, and for a replay, 0.
    pub sort_time: i64,
    /// Its own sequence, or that of the document that it replaces. For a replay, the order in which it was applied.
    pub sort_index: i64,
    /// The document in review, or waiting for a sign-in, that it may not overtake. Its own sequence if its sender is
    /// paused or it awaits its attachments. Maintained by storage.
    pub blocked_by: Option<Seq>,
    /// The store's revision at its last change; 0 if it has not changed since the submit. Maintained by storage.
    pub revision: i64,
    pub kind: String,
    /// Its operator, or the supervisor who sends it for them.
    pub sender: Principal,
    pub order_keys: Vec<String>,
    /// Approximate size in a request, before compression.
    pub size_bytes: u32,
    pub attempts: u32,
    /// It may have taken effect without a confirmation, from this store or from a copy or an importer.
    pub is_outcome_unknown: bool,
    pub number_ownership: NumberOwnership,
    /// How many times a user has requested a retry.
    pub round: u32,
    pub hold_id: Option<String>,
    pub failure: Option<Failure>,
    pub reply: Option<String>,
    pub reply_headers: ReplyHeaders,
    pub dependencies: Dependencies,
    /// Set while it is synced or voided.
    pub settled_at: Option<RetentionTime>,
    /// The backend that applied it. `None` if none has, or if a user confirmed it.
    pub applied_by: Option<BackendEpoch>,
}

/// Documents are sent in the order of their positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct QueuePosition {
    pub priority: Priority,
    pub sort_time: i64,
    pub sort_index: i64,
    pub seq: Seq,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Priority {
    /// It has been applied once. A restored receiver gets it again before any new document.
    Replay,
    Normal,
}

/// Whether a document that the backend has under this number can be this one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NumberOwnership {
    /// No send has had an unknown outcome.
    Unclaimed,
    /// A send had an unknown outcome, so a "duplicate" response confirms it.
    Claimed,
    /// The backend had the number before any send could have been applied. This is permanent.
    Foreign,
}

impl NumberOwnership {
    /// From the form in a rescue file and in a column.
    pub(crate) fn from_flag(is_claimed: Option<bool>) -> Self {
        is_claimed.map_or(Self::Unclaimed, |is_claimed| if is_claimed { Self::Claimed } else { Self::Foreign })
    }

    pub(crate) fn to_flag(self) -> Option<bool> {
        (self != Self::Unclaimed).then_some(self == Self::Claimed)
    }
}

/// Everything that can happen to a delivery.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum DeliveryEvent {
    /// Its request is about to be sent.
    Claimed,
    /// Its request has ended, or the receiver has decided its hold.
    Completed(DocumentOutcome),
    /// The process stopped while it was in flight.
    Interrupted,
    /// It was preclaimed, and a power cut may have undone the record of its request.
    ClaimLost,
    /// Fault isolation has charged or refunded attempts.
    AttemptsCounted(u32),
    /// Fault isolation has shown that the failure is specific to this document.
    FaultConfirmed {
        failure: Failure,
        /// Every send has had the same parsed rejection.
        was_never_applied: bool,
    },
    UserAction(ActKind, Signoff),
    /// The response that has just applied it had these headers.
    ReplyHeadersReceived(ReplyHeaders),
    /// A user has supplied the response that the backend gave, or would have given.
    ReplySupplied(String),
    /// Every reference has its value, in order.
    ReferencesResolved(Vec<String>),
    /// The parent with this sequence has a new reply, or may get one, from which its references must be read again.
    ParentReplyChanged(Seq),
    /// Its parent has been replaced.
    ParentReplaced {
        old_seq: Seq,
        new_seq: Seq,
    },
    /// A user wants it sent to the current backend, although another has applied it.
    ResendRequested,
    /// It has been written to a rescue file.
    Exported,
    /// It has been read from a rescue file, with the exporter's progress.
    Imported(ExportedProgress),
    /// Recovery found the document, but not its delivery.
    ProgressLost {
        was_settled_by_user: bool,
    },
    /// The store is a copy, and the original may have uploaded it since.
    StoreCopied,
    /// The current backend has lost commits.
    BackendRestored,
    /// The store now uploads to a different backend.
    BackendChanged,
}

/// An event for one delivery.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct DeliveryUpdate {
    pub seq: Seq,
    pub event: DeliveryEvent,
}

/// The part of a delivery that a rescue file carries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ExportedProgress {
    pub is_outcome_unknown: bool,
    pub number_ownership: NumberOwnership,
    pub round: u32,
    /// Set if it is in review on the exporter.
    pub review: Option<Failure>,
    /// The operator whose credentials it is sent with.
    pub sender: Option<String>,
}

impl QueuePosition {
    /// Before every delivery.
    pub(crate) const START: Self = Self { priority: Priority::Replay, sort_time: i64::MIN, sort_index: 0, seq: Seq(0) };
}

impl Delivery {
    /// True if it lacks something that a send needs, and no earlier send or other store can have applied it.
    pub(crate) fn is_certainly_unsent(&self) -> bool {
        let Dependencies { is_unresolved, awaits_attachments, .. } = self.dependencies;
        (is_unresolved || awaits_attachments) && !self.is_outcome_unknown
    }

    /// The delivery of a document that has never been sent. `content_bytes` is the size of its payload and keys.
    pub(crate) fn new(seq: Seq, kind: String, content_bytes: usize) -> Self {
        Self {
            seq,
            state: State::Pending,
            priority: Priority::Normal,
            sort_time: 0,
            sort_index: seq.0,
            blocked_by: None,
            revision: 0,
            kind,
            sender: Principal::Terminal,
            order_keys: Vec::new(),
            size_bytes: (content_bytes + ENVELOPE_BYTES).try_into().unwrap_or(u32::MAX),
            attempts: 0,
            is_outcome_unknown: false,
            number_ownership: NumberOwnership::Unclaimed,
            round: 0,
            hold_id: None,
            failure: None,
            reply: None,
            reply_headers: ReplyHeaders::default(),
            dependencies: Dependencies::default(),
            settled_at: None,
            applied_by: None,
        }
    }

    pub(crate) fn get_position(&self) -> QueuePosition {
        QueuePosition { priority: self.priority, sort_time: self.sort_time, sort_index: self.sort_index, seq: self.seq }
    }

    /// The document that later ones wait for if they share an order key with this one, or `None` if it is in motion.
    pub(crate) fn get_root_blocker(&self) -> Option<Seq> {
        if self.state == State::NeedsReview { Some(self.seq) } else { self.blocked_by }
    }
}
