//! The options, the changes and the record of an import.

use serde::{Deserialize, Serialize};

use super::{
    audit::{AuditChanges, ValueChange},
    ledger::StockCount,
    macros::{from_row, text_enum},
};
use crate::{ChangeCounts, Message, Table};

/// The largest file that can be imported.
pub const MAX_IMPORT_BYTES: usize = 15 << 20;

pub(crate) const MAX_IMPORT_ROWS: usize = 500_000;

/// An import's entry in the audit log lists this many values, and links to the rest.
const MAX_AUDITED_VALUES: usize = 10;

text_enum! {
    /// The character before a number's decimals.
    pub enum DecimalMark {
        /// `1,250.5`
        Dot = "dot",
        /// `1.250,5`
        Comma = "comma",
    }
}

text_enum! {
    /// The order of the parts of a date such as `04/01/27`.
    pub enum DateOrder {
        /// Day, month, year.
        DayFirst = "dmy",
        /// Month, day, year.
        MonthFirst = "mdy",
        /// Year, month, day.
        YearFirst = "ymd",
    }
}

/// How an import treats the values in a file. Set what differs, and take the rest from `ImportOptions::default()`.
#[derive(Clone, Debug, Default)]
pub struct ImportOptions {
    /// Set every value, including those that are unchanged since the file was exported or last imported.
    pub overwrite: bool,
    /// For `items`: every quantity is a count that was taken at this time, in milliseconds since the Unix epoch.
    /// Movements since then are added to it.
    pub counted_at: Option<i64>,
    /// Needed only if the file does not show it.
    pub decimal_mark: Option<DecimalMark>,
    /// Needed only if the file does not show it.
    pub date_order: Option<DateOrder>,
    /// Compute the changes, and write nothing.
    pub dry_run: bool,
    /// The name under which the import is listed.
    pub file_name: String,
}

/// The outcome of an import or of its dry run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ImportSummary {
    /// Identifies it to [`Receiver::undo_import`](crate::Receiver::undo_import). `None` for a dry run.
    pub import_id: Option<i64>,
    /// The rows in the file.
    pub row_count: usize,
    /// The rows in which a stored value was kept, because it is newer than the file's unchanged one.
    pub kept_row_count: usize,
    /// Each row of the file, then each stored row that it removes.
    pub rows: Vec<RowChange>,
    /// What the user may not expect, such as kept values and ignored columns.
    pub notes: Vec<Message>,
    /// Equal for two dry runs that make the same changes, whatever documents have moved the balances.
    pub(crate) digest: String,
}

/// How a file is imported into a catalog. Set what differs, and take the rest from `CatalogImportOptions::default()`.
#[derive(Clone, Debug, Default)]
pub struct CatalogImportOptions {
    /// The header of the column that identifies a row. Needed only for a new catalog.
    pub key_column: Option<String>,
    /// Delete the rows and members that the file lacks.
    pub replace: bool,
    /// Compute the changes, and keep none.
    pub dry_run: bool,
}

/// The outcome of an import into a catalog, or of its dry run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CatalogImportSummary {
    /// The rows in the file.
    pub row_count: usize,
    /// Its effect on the catalog.
    pub counts: ChangeCounts,
    /// The file's columns, with the key first.
    pub members: Vec<String>,
    /// The file's first rows, in the order of `members`.
    pub sample_rows: Vec<Vec<String>>,
    /// What the user may not expect, such as keys that were restored.
    pub notes: Vec<Message>,
}

/// A row before and after an import. Its cells are in the order of [`Table::get_headers`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RowChange {
    /// Its line in the file. `None` if it is removed.
    pub line_number: Option<usize>,
    /// `None` if it is new.
    pub before: Option<Vec<String>>,
    /// `None` if it is removed.
    pub after: Option<Vec<String>>,
    /// Whether its quantity is recorded as a stock count, even if that equals the stored one.
    pub is_counted: bool,
    /// Whether a stored value was kept although the file has another.
    pub has_kept_value: bool,
    /// Whether its balance is set although the user left it as it was in an earlier export or import.
    pub has_unedited_balance: bool,
    /// The count that this one supersedes.
    pub(crate) previous_count: Option<StockCount>,
}

impl RowChange {
    /// Whether the import writes it.
    pub fn has_effect(&self) -> bool {
        self.is_counted || self.before != self.after
    }

    /// The cells after the import, or before it if the row is removed.
    pub fn get_cells(&self) -> &[String] {
        self.after.as_deref().or(self.before.as_deref()).unwrap_or_default()
    }

    /// The index, the old value and the new value of each cell that changes in a row that stays.
    pub fn list_changed_cells(&self) -> impl Iterator<Item = (usize, &str, &str)> {
        let pairs = self.before.iter().flatten().zip(self.after.iter().flatten()).enumerate();
        pairs.filter(|(_, (old, new))| old != new).map(|(index, (old, new))| (index, old.as_str(), new.as_str()))
    }

    pub(crate) fn get_id(&self) -> &str {
        self.get_cells().first().map_or("", String::as_str)
    }
}

fn join_values(cells: &[String]) -> String {
    Vec::from_iter(cells.iter().map(String::as_str).filter(|cell| !cell.is_empty())).join(", ")
}

/// The first values that `rows` change. A new or removed row counts as one value.
pub(crate) fn create_audit_changes(table: Table, import_id: i64, rows: &[RowChange]) -> AuditChanges {
    let headers = table.get_headers();
    let mut values = rows.iter().flat_map(|row| match (&row.before, &row.after) {
        (Some(_), Some(_)) => {
            let cells = row.list_changed_cells();
            cells.map(|(index, old, new)| ValueChange::new(row.get_id(), headers[index], old, new)).collect()
        }
        (before, after) => {
            let [old, new] =
                [before, after].map(|cells| cells.as_ref().map(|cells| join_values(&cells[1..])).unwrap_or_default());
            vec![ValueChange::new(row.get_id(), "", old, new)]
        }
    });
    let changes: AuditChanges = values.by_ref().take(MAX_AUDITED_VALUES).collect();
    AuditChanges { omitted_count: values.count(), import_id: Some(import_id), ..changes }
}

from_row! {
    /// An import in the history.
    #[derive(Clone, Debug)]
    #[non_exhaustive]
    pub struct ImportRecord {
        /// Identifies it to [`Receiver::undo_import`](crate::Receiver::undo_import).
        pub id: i64,
        /// The table that it went into.
        pub table_name: Table,
        /// May be empty.
        pub file_name: String,
        /// The user who made it.
        pub actor: String,
        /// When it was made.
        pub imported_at: i64,
        /// The rows in the file.
        pub row_count: i64,
        /// The rows that it added, changed, counted or removed.
        pub changed_row_count: i64,
        /// When it was undone.
        pub undone_at: Option<i64>,
    }
}

/// What is needed to undo an import.
#[derive(Serialize, Deserialize)]
pub(crate) struct ImportChanges {
    /// Only those that have an effect.
    pub(crate) rows: Vec<RowChange>,
    /// The time of its stock counts.
    pub(crate) counted_at: i64,
}
