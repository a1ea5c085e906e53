//! The values that every other layer shares. Nothing here does I/O or depends on the config.

mod attachment;
mod catalog;
mod catalog_state;
mod delivery;
mod document;
mod error;
mod failure;
mod handover;
mod ids;
mod outcome;
mod phrases;
mod reference;
mod rescue;
mod review;
mod snapshot;
mod stream;
mod summary;
mod time;
mod wording;

pub use attachment::{Attachment, AttachmentStatus};
pub(crate) use attachment::{AttachmentId, AttachmentOutcome, AttachmentTiming, AttachmentUpload, StoredFile};
pub use catalog::{CatalogProgress, CatalogStatus, RowPage, UnreflectedDocument};
pub(crate) use catalog_state::{
    CatalogId, CatalogState, Download, IndexedFields, Origin, PagePosition, StoredIndex, StoredVersion,
};
pub(crate) use delivery::{
    Delivery, DeliveryEvent, DeliveryUpdate, ExportedProgress, NumberOwnership, Priority, QueuePosition,
};
pub use document::{Document, Filter, Page, Receipt, State, Submission, WaitReason};
pub use error::{EncryptionProblem, Error, Refusal, Result};
pub use failure::{Failure, FailureClass};
pub use handover::{Drained, Handover, Shift};
pub(crate) use ids::{BackendEpoch, PauseChange, Principal, Seq};
pub(crate) use outcome::{DocumentOutcome, FailureHint, ProbeResult, ProbeSignature, RequestFailure};
pub use phrases::Language;
pub(crate) use phrases::PhraseOverrides;
pub use reference::Reference;
pub(crate) use reference::{Declarations, Dependencies, Parent, ReplyHeaders};
pub use rescue::Imported;
pub(crate) use rescue::{ExportedAttachment, ExportedDocument, ExportedReference};
pub use review::{Act, ActKind, Signoff};
pub(crate) use snapshot::{ChangeCursor, Counts, Snapshot, Stall, UploaderReport};
pub(crate) use stream::StreamState;
pub use stream::{RefusedReading, StreamStatus};
pub use summary::{Incident, Link, Summary, Warning};
pub use time::Clock;
pub(crate) use time::{DAY_MS, DeviceTime, RetentionTime, ServerTime, Uptime};
pub use wording::Wording;
