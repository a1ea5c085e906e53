//! What an app reads about a catalog, and how it asks for a page of rows.

use serde::Serialize;

use super::{Document, Failure};

/// The state of a terminal's copy of a catalog.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "uniffi", derive(uniffi::Record))]
pub struct CatalogStatus {
    /// The catalog's name in the config.
    pub name: String,
    /// An opaque value that changes whenever a query's result may have. Absent until the first refresh completes.
    pub version: Option<i64>,
    /// The number of rows in this version.
    pub row_count: i64,
    /// When it was last known to be current, by the server's clock.
    pub current_at: Option<i64>,
    /// The time since then. Absent also if the device's clock has been set back to before it.
    pub age_ms: Option<i64>,
    /// Set while a refresh is running or interrupted.
    pub progress: Option<CatalogProgress>,
    /// Why the last refresh failed. Absent if it succeeded.
    pub failure: Option<Failure>,
}

/// How far a refresh has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "uniffi", derive(uniffi::Record))]
pub struct CatalogProgress {
    /// The rows that have been downloaded.
    pub row_count: i64,
    /// The rows that the server has announced.
    pub expected_row_count: Option<i64>,
}

/// Which rows of a sorted catalog to read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "uniffi", derive(uniffi::Record))]
pub struct RowPage {
    /// An indexed field, or the key if absent. Numbers sort before texts, and rows without the field last.
    pub sort_by: Option<String>,
    /// Reverses the order.
    pub descending: bool,
    /// The number of rows to skip.
    pub offset: u32,
    /// The most rows to return.
    pub limit: u32,
}

impl RowPage {
    /// Every row, by key.
    pub const ALL: Self = Self { sort_by: None, descending: false, offset: 0, limit: u32::MAX };
}

impl Default for RowPage {
    fn default() -> Self {
        Self { limit: 100, ..Self::ALL }
    }
}

/// A document whose effect is not in the terminal's version of a catalog.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "uniffi", derive(uniffi::Record))]
pub struct UnreflectedDocument {
    /// The document and its state.
    pub document: Document,
    /// Its text, as it was submitted.
    pub payload: String,
}
