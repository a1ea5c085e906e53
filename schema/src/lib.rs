//! The contract between a Stowline terminal and a receiver.
//!
//! A terminal sends [`Hello`] to probe the receiver, then posts a [`Batch`] of [`Record`]s and gets a [`Verdict`] for
//! each. Streams are sent as [`Readings`]. Both sides check content against the same [`limits`]. Times are milliseconds
//! since the Unix epoch.

mod attachments;
mod block;
mod catalog;
mod content;
mod feed;
mod ids;
pub mod limits;
#[cfg(feature = "schema")]
pub mod openapi;
pub mod ppmd;
mod reading_input;
mod readings;
mod stream_page;
mod whole;
mod wire;

pub use attachments::{ATTACHMENTS_PATH, AttachmentInfo, check_attachments};
pub use block::{Block, Reading};
pub use catalog::{CATALOG_PATH, CatalogLayout, CatalogPage, CatalogRequest, CatalogVersion};
pub use content::{ContentError, check_label, check_labels, check_payload};
pub use feed::{FEED_PAGE_ENTRIES, FEED_PATH, FeedAttachment, FeedEntry, FeedPage};
pub use ids::{DocNo, InvalidDocNo, InvalidTerminalId, TerminalId};
pub use readings::{READINGS_PATH, Readings, ReadingsReply, Ring};
pub use stream_page::{STREAM_PAGE_ENTRIES, StoredReading, StreamEntry, StreamGap, StreamPage};
pub use wire::{
    Batch, BatchReply, DOCUMENTS_PATH, Diagnostics, HELLO_PATH, Hello, HelloReply, Outcome, Problem, PrunedDocument,
    Record, Sender, SeqRange, Verdict,
};

#[cfg(feature = "uniffi")]
uniffi::setup_scaffolding!();
