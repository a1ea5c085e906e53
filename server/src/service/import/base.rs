//! Finds the earlier file that an imported one was edited from, which shows the values that the user changed.

use std::collections::HashMap;

use rust_decimal::Decimal;

use super::read::ParsedRow;
use crate::{
    Table,
    domain::{
        identifier::compute_match_key,
        table::{CellFormat, TableSnapshot},
    },
};

/// A snapshot, compared with the imported file.
pub(super) struct Base {
    table: Table,
    /// For each row of the file, whether each cell equals the snapshot's.
    is_cell_unchanged: Vec<Vec<bool>>,
    is_export: bool,
    /// Whether the file has any row or value that the snapshot lacks.
    is_edited: bool,
    has_all_columns: bool,
}

impl Base {
    /// `None` if the file repeats an import, or some rows of an export, with no edit: setting those values again is
    /// then its only possible purpose.
    pub(super) fn compare(table: Table, rows: &[ParsedRow], snapshot: &TableSnapshot) -> Option<Self> {
        let get_key = |cells: &[Option<String>]| compute_match_key(cells[0].as_deref().unwrap_or_default());
        let mut snapshot_rows = HashMap::<_, Vec<_>>::new();
        snapshot.rows.iter().for_each(|cells| snapshot_rows.entry(get_key(cells)).or_default().push(cells));
        let (mut is_cell_unchanged, mut is_edited) = (Vec::new(), false);
        for ParsedRow { cells, .. } in rows {
            let candidates = snapshot_rows.get(&get_key(cells)).into_iter().flatten();
            let old_cells = candidates.max_by_key(|old_cells| old_cells[0] == cells[0]);
            let flags = table.get_columns().iter().enumerate().map(|(index, column)| {
                let Some(cell) = &cells[index] else { return false };
                let old_cell = old_cells.and_then(|old_cells| old_cells[index].as_ref());
                let is_unchanged =
                    old_cell.is_some_and(|old_cell| index == 0 || are_equal(column.format, cell, old_cell));
                is_edited |= !is_unchanged;
                is_unchanged
            });
            is_cell_unchanged.push(flags.collect());
        }
        let has_all_columns =
            rows.iter().all(|row| row.cells[..table.count_required_columns()].iter().all(Option::is_some));
        (is_edited || (snapshot.is_export && rows.len() == snapshot.rows.len())).then_some(Self {
            table,
            is_cell_unchanged,
            is_export: snapshot.is_export,
            is_edited,
            has_all_columns,
        })
    }

    /// The base of a file is the snapshot with the highest value.
    pub(super) fn compute_similarity(&self) -> (usize, bool) {
        (self.is_cell_unchanged.iter().flatten().filter(|&&is_unchanged| is_unchanged).count(), self.is_export)
    }

    pub(super) fn is_unchanged(&self, row_index: usize, column_index: usize) -> bool {
        self.is_cell_unchanged[row_index][column_index]
    }

    /// Whether the user left this cell as it was, so that the stored value stays.
    pub(super) fn is_stale(&self, row_index: usize, column_index: usize) -> bool {
        // Other columns change only by imports, so an old value there is deliberate, except in an edited export.
        let is_merged = self.table.get_balance_index() == Some(column_index)
            || (self.is_export && self.is_edited && self.has_all_columns);
        is_merged && self.is_unchanged(row_index, column_index)
    }
}

/// A spreadsheet saves `12.50` as `12.5`.
pub(super) fn are_equal(format: CellFormat, a: &str, b: &str) -> bool {
    a == b || (format == CellFormat::Price && a.parse::<Decimal>().is_ok_and(|a| b.parse() == Ok(a)))
}
