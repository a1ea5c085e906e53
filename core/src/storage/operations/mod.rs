//! The calls that [`Store`](super::Store) offers, grouped by subject.

mod attachments;
mod backend;
mod copy_detection;
mod events;
mod outgoing;
mod preclaims;
mod prune;
mod query;
mod queue;
mod registration;
mod replace;
mod rescue;
mod review;
mod snapshot;
mod submit;
mod upload;

pub(crate) use attachments::AttachmentRecord;
pub(super) use events::EventWriter;
pub(crate) use outgoing::OutgoingDocument;
pub(crate) use queue::Hold;
pub(super) use registration::find_current_seq;
pub(crate) use replace::Correction;
pub(super) use submit::StagedSubmission;
pub(crate) use upload::ResponseRecord;

/// Deliveries that the uploader changes in one transaction: few enough that a submit never waits long for the lock.
const CHUNK_SIZE: usize = 128;
