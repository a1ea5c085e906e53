//! What is stored beside a catalog's rows: its current version, and the refresh in progress.

use serde::{Deserialize, Serialize};
use stowline_protocol::SeqRange;

use super::Failure;

/// One catalog, as one operator or the terminal itself may read it. Each has a database of its own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CatalogId {
    pub name: String,
    pub operator: Option<String>,
}

/// Stored as JSON, in the same transaction as the rows that it describes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CatalogState {
    pub version: Option<StoredVersion>,
    pub download: Option<Download>,
    /// The part of a full download that is indexed.
    pub download_index: Option<StoredIndex>,
    pub failure: Option<Failure>,
}

/// The complete version that readers see.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct StoredVersion {
    pub id: i64,
    /// Later blocks belong to the download.
    pub index: StoredIndex,
    /// When the last full copy was current, by the device's clock.
    pub full_copy_at: i64,
    pub origin: Origin,
}

/// The sorted lists by which the rows of some blocks are found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct StoredIndex {
    pub id: i64,
    pub fields: IndexedFields,
    pub row_count: i64,
    pub last_block_id: i64,
}

/// Where and when rows come from, and how to ask for the changes after them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// Identifies the URL, the terminal and the settings that select the rows.
    pub source_id: String,
    /// The member that holds a row's key.
    pub key_field: String,
    /// The members that the receiver wants indexed.
    pub announced_index: Vec<String>,
    /// The receiver's position, or the `ETag` of a response that is not paged.
    pub validator: Option<String>,
    /// The digest of the keys of a full copy that was read by page number.
    pub keys_digest: Option<u64>,
    pub server_time: Option<i64>,
    /// The same instant by the device's clock.
    pub device_time: i64,
    /// This store's documents whose effects the rows have.
    pub reflected_seqs: Vec<SeqRange>,
}

/// A refresh that has stored some of its pages.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Download {
    /// The rows replace the version's. Otherwise they are changes to it.
    pub is_full: bool,
    pub origin: Origin,
    pub position: PagePosition,
    /// The digest of the keys of the previous pass over the pages.
    pub previous_keys_digest: Option<u64>,
    /// The last stored page, which a resumed refresh reads again to detect that the pages have shifted.
    pub last_page: Option<(PagePosition, String)>,
}

/// The position of the next page in a paged list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PagePosition {
    pub page_count: i64,
    pub row_count: i64,
    pub expected_row_count: Option<i64>,
    pub cursor: Option<String>,
}

/// The members by which rows are found. Each is a name, or a JSON Pointer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct IndexedFields {
    pub key: String,
    pub index: Vec<String>,
    /// `None` selects the members that hold names.
    pub search: Option<Vec<String>>,
}
