//! The messages that copy a catalog to a terminal. Their comments become the descriptions in the OpenAPI file.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::{SeqRange, TerminalId, whole};

/// Where a [`CatalogRequest`] is posted, below the backend's URL.
pub const CATALOG_PATH: &str = "/v1/catalog";

/// Asks for the next page of a catalog's changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct CatalogRequest {
    /// Must be the terminal that the bearer token was issued to.
    pub terminal_id: TerminalId,
    /// The installation whose documents `appliedSeqs` lists.
    pub install_id: Uuid,
    /// The catalog's name.
    pub catalog: String,
    /// The `position` of the last page that the terminal stored. Absent if it has no copy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub position: Option<String>,
    /// The lowest sequence that `appliedSeqs` must cover.
    #[serde(deserialize_with = "whole::number")]
    pub from_seq: i64,
    /// The terminal's latest `syncToken`. A receiver that does not know it may lack documents below `fromSeq`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sync_token: Option<String>,
    /// The `receiverId` that came with `syncToken`, if there was one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receiver_id: Option<Uuid>,
}

/// Changes to a catalog. A key occurs at most once in a page, in `rows` or in `deletedKeys`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(rename = "CatalogPage"))]
pub struct CatalogPage<Rows = Vec<Box<RawValue>>> {
    /// The receiver's clock.
    #[serde(deserialize_with = "whole::number")]
    pub server_time: i64,
    /// Present if this page starts a full copy, which replaces the terminal's: the request had no `position`, or one
    /// from before a restore, a change of grant or a change of layout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub full_copy: Option<CatalogLayout>,
    /// New and changed rows, each a JSON object.
    pub rows: Rows,
    /// The keys of rows that were deleted, or that left the terminal's subset.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deleted_keys: Vec<String>,
    /// Opaque. The terminal sends it in its next request.
    pub position: String,
    /// Present on the last page. The pages up to it add up to the catalog as it was at one instant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<CatalogVersion>,
}

/// How the rows of a full copy are identified and found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct CatalogLayout {
    /// The member that holds a row's key: a string or a number.
    pub key: String,
    /// The members that the terminal indexes, in addition to those of its config.
    #[serde(default)]
    pub index: Vec<String>,
    /// About how many rows the copy has, for a progress display.
    #[serde(deserialize_with = "whole::number")]
    pub expected_row_count: i64,
}

/// A complete version of a catalog.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct CatalogVersion {
    /// The sequences, from the request's `fromSeq` on, of that installation's documents whose effect this version has.
    pub applied_seqs: Vec<SeqRange>,
    /// The receiver was restored from a backup that lacks the request's `syncToken`. `appliedSeqs` then starts at 1.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub restored: bool,
}
