//! One module for each page, with its markup and forms.

pub(super) mod account;
pub(super) mod attachments;
pub(super) mod audit;
mod blocked_backlog;
pub(super) mod catalog_grants;
pub(super) mod catalog_import;
pub(super) mod catalogs;
pub(super) mod data;
mod decision_input;
pub(super) mod document;
mod document_history;
pub(super) mod documents;
mod evidence;
pub(super) mod fleet;
pub(super) mod hold;
mod import_changes;
pub(super) mod import_preview;
pub(super) mod import_record;
pub(super) mod reconciliation;
pub(super) mod sign_in;
pub(super) mod stream;
pub(super) mod streams;
pub(super) mod tables;
pub(super) mod todo;
pub(super) mod tokens;
pub(super) mod users;
