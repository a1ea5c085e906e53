//! The database, and all SQL apart from a rule's own `load` and `save`.
//!
//! A function that reads takes a [`Connection`], and one that writes takes a [`Transaction`]. The caller, in `service`,
//! decides where a transaction begins and ends.

pub(crate) mod alerts;
pub(crate) mod attachments;
pub(crate) mod attachments_store;
pub(crate) mod audit;
pub(crate) mod catalogs;
mod database;
pub(crate) mod documents;
pub(crate) mod feed;
pub(crate) mod form_submissions;
pub(crate) mod health;
pub(crate) mod holds;
pub(crate) mod import_uploads;
pub(crate) mod imports;
pub(crate) mod installs;
pub(crate) mod ledgers;
pub(crate) mod lost_ranges;
pub(crate) mod order_blocks;
pub(crate) mod reports;
pub(crate) mod search;
pub(crate) mod search_index;
pub(crate) mod sessions;
pub(crate) mod snapshots;
pub(crate) mod streams;
pub(crate) mod sync_tokens;
pub(crate) mod tables;
pub(crate) mod tokens;
pub(crate) mod totals;
pub(crate) mod users;

use self::database::Select;
pub use self::database::{Connection, Transaction, Value};
pub(crate) use self::database::{Database, Lock};
