//! The calls by which a rule maintains a catalog of its own.

use serde::Serialize;

use super::{changes::write_changes, find_catalog, find_or_insert_catalog};
use crate::{
    Error, Result,
    domain::catalog::{CatalogChanges, check_custom_name, get_row_key},
    repository::Transaction,
};

impl Transaction {
    /// Adds `rows` to the catalog `name`, each in place of the stored row with its key. The first call creates the
    /// catalog. Terminals see the rows together with the verdicts of this transaction.
    ///
    /// A row must serialize to a JSON object of at most 1 MiB, with a string or a whole number in `key_member`.
    pub async fn publish_catalog_rows(&mut self, name: &str, key_member: &str, rows: &[impl Serialize]) -> Result<()> {
        check_custom_name(name).map_err(convert_to_rule_error)?;
        let mut changes = CatalogChanges::new();
        for row in rows {
            let row = serde_json::to_value(row).map_err(Error::internal)?;
            changes.insert(get_row_key(&row, key_member).map_err(convert_to_rule_error)?, Some(row.to_string()));
        }
        let mut catalog = find_or_insert_catalog(self, name, key_member).await.map_err(convert_to_rule_error)?;
        write_changes(self, &mut catalog, &changes).await.map(drop).map_err(convert_to_rule_error)
    }

    /// Deletes the rows of the catalog `name` that have one of `keys`. A number is given as its decimal text.
    pub async fn delete_catalog_rows(&mut self, name: &str, keys: &[impl AsRef<str>]) -> Result<()> {
        check_custom_name(name).map_err(convert_to_rule_error)?;
        let changes = keys.iter().map(|key| (key.as_ref().to_owned(), None)).collect();
        let Some(mut catalog) = find_catalog(self.connection(), name).await? else { return Ok(()) };
        write_changes(self, &mut catalog, &changes).await.map(drop)
    }
}

/// Invalid input is a defect of the rule here. As an internal error it is logged, and the terminal isolates the record.
fn convert_to_rule_error(error: impl Into<Error>) -> Error {
    match error.into() {
        Error::Refused(message) => Error::internal(message.en),
        error => error,
    }
}
