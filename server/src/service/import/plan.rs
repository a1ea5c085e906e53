//! Computes what an import would change. It writes nothing.

use std::collections::BTreeSet;

use super::{
    barcodes,
    base::Base,
    count, ids, merge, notes,
    read::{ParsedFile, ParsedRow},
};
use crate::{
    Error, ImportOptions, ImportSummary, Message, Result, RowChange, Table,
    domain::{
        secret,
        table::{CellFormat, TableSnapshot},
    },
    repository::{Connection, ledgers, snapshots, tables},
};

/// A file with its ids restored and its base found, which needs no lock.
pub(super) struct PreparedImport {
    table: Table,
    rows: Vec<ParsedRow>,
    notes: Vec<Message>,
    mode: BalanceMode,
    base: Option<Base>,
    known_campuses: Vec<String>,
}

impl PreparedImport {
    pub(super) async fn load(
        connection: &mut Connection,
        table: Table,
        ParsedFile { mut rows, mut notes }: ParsedFile,
        options: &ImportOptions,
        now: i64,
    ) -> Result<Self> {
        let mut known_campuses = Vec::new();
        for (index, column) in
            table.get_columns().iter().enumerate().filter(|(_, column)| column.format == CellFormat::Id)
        {
            let known_ids = tables::list_known_ids(connection, column.header, &list_dates(table, &rows)).await?;
            notes.extend(ids::restore_ids(&mut rows, index, column.header, &known_ids)?);
            if column.header == "campus" {
                // A ledger replaces the one of its campus, which `east` and `East` must both name.
                if table == Table::Consumption {
                    ids::apply_known_spellings(&mut rows, index, &known_ids);
                }
                known_campuses = known_ids;
            }
        }
        let has_column = |index: &usize| rows.first().is_some_and(|row| row.cells[*index].is_some());
        if let Some(index) = table.find_column_index("barcodes").filter(has_column) {
            notes.extend(barcodes::normalize_barcodes(&mut rows, index, &tables::load_barcodes(connection).await?)?);
        }
        let mode = BalanceMode::select(table, &rows, options, now)?;
        let base = if mode == BalanceMode::Absent { None } else { find_base(connection, table, &rows).await? };
        Ok(Self { table, rows, notes, mode, base, known_campuses })
    }

    /// Compares the file with the stored rows.
    pub(super) async fn compute_changes(&self, connection: &mut Connection) -> Result<ImportSummary> {
        let table = self.table;
        let stored_rows = match table.get_balance_index() {
            Some(_) => tables::list_rows(connection, table).await?,
            None => tables::list_rows_on_dates(connection, table, &list_dates(table, &self.rows)).await?,
        };
        let mut rows = if table == Table::Consumption {
            merge::merge_ledger_rows(&self.rows, stored_rows)
        } else {
            let base = self.base.as_ref().filter(|_| self.mode == BalanceMode::SetChanged);
            merge::merge_rows(table, &self.rows, stored_rows, base)?
        };
        self.flag_balances(&mut rows);
        let digest = compute_digest(table, &rows)?;

        let counted_skus = rows.iter().filter(|row| row.is_counted).map(RowChange::get_id).collect();
        let items = ledgers::load_items(connection, counted_skus).await?;
        for row in rows.iter_mut().filter(|row| row.is_counted) {
            row.previous_count = items.resolve(row.get_id())?.and_then(|(_, item)| item.latest_count);
        }
        if let BalanceMode::CountedAt(counted_at) = self.mode {
            count::add_movements_since(connection, &mut rows, counted_at).await?;
        }
        let mut notes = notes::describe_changes(table, &rows);
        notes.extend(notes::describe_unknown_campuses(table, &rows, &self.known_campuses));
        notes.extend_from_slice(&self.notes);
        let kept_row_count = rows.iter().filter(|row| row.has_kept_value).count();
        Ok(ImportSummary { import_id: None, row_count: self.rows.len(), kept_row_count, rows, notes, digest })
    }

    /// `None` if the file has no balances.
    pub(super) fn into_snapshot(self) -> Option<TableSnapshot> {
        let rows = self.rows.into_iter().map(|row| row.cells);
        (self.mode != BalanceMode::Absent).then(|| TableSnapshot { is_export: false, rows: rows.collect() })
    }

    fn flag_balances(&self, rows: &mut [RowChange]) {
        let Some(balance_index) = self.table.get_balance_index() else { return };
        for (row_index, row) in rows.iter_mut().enumerate() {
            let is_changed = row.list_changed_cells().any(|(index, ..)| index == balance_index);
            // A new item's quantity is its opening balance, to which every movement applies.
            row.is_counted = match self.mode {
                _ if self.table != Table::Items => false,
                BalanceMode::Absent => false,
                BalanceMode::SetChanged => is_changed,
                BalanceMode::SetAll => row.before.is_some(),
                BalanceMode::CountedAt(_) => true,
            };
            let is_unedited = self.base.as_ref().is_some_and(|base| base.is_unchanged(row_index, balance_index));
            row.has_unedited_balance = is_unedited && (row.is_counted || is_changed);
        }
    }
}

fn list_dates(table: Table, rows: &[ParsedRow]) -> BTreeSet<&str> {
    let date_index = table.find_column_index("date");
    rows.iter().filter_map(|row| row.cells[date_index?].as_deref()).collect()
}

/// Omits the stored balances, which documents keep changing while a user reads the preview.
fn compute_digest(table: Table, rows: &[RowChange]) -> Result<String> {
    let balance_index = table.get_balance_index();
    let effects = rows.iter().filter(|row| row.has_effect()).map(|row| {
        let is_balance_set = row.is_counted
            || row.before.is_none()
            || row.list_changed_cells().any(|(index, ..)| Some(index) == balance_index);
        [(&row.before, false), (&row.after, is_balance_set)].map(|(cells, has_balance)| {
            let cells = cells.iter().flatten().enumerate();
            Vec::from_iter(cells.filter(|&(index, _)| has_balance || Some(index) != balance_index))
        })
    });
    Ok(secret::compute_digest(&serde_json::to_string(&effects.collect::<Vec<_>>()).map_err(Error::internal)?))
}

/// Which of a file's balances are set.
#[derive(Clone, Copy, PartialEq, Eq)]
enum BalanceMode {
    /// The file has none.
    Absent,
    /// Those that differ from the file's base.
    SetChanged,
    SetAll,
    /// All, as they were at this time.
    CountedAt(i64),
}

impl BalanceMode {
    fn select(table: Table, rows: &[ParsedRow], options: &ImportOptions, now: i64) -> Result<Self> {
        let cells = rows.first().map_or(&[][..], |row| &row.cells);
        let has_balance = table.get_balance_index().is_some_and(|index| cells.get(index).is_some_and(Option::is_some));
        match options.counted_at {
            Some(_) if table != Table::Items || !has_balance => Err(Error::refused(
                "只有带数量列的商品文件才能指定盘点时间",
                "a count time needs an items file with the column qty",
            )),
            Some(counted_at) if counted_at > now => {
                Err(Error::refused("盘点时间不能晚于现在", "the count time is in the future"))
            }
            Some(counted_at) => Ok(Self::CountedAt(counted_at)),
            None if !has_balance => Ok(Self::Absent),
            // A file with only ids and balances has no other purpose than to set them.
            None if options.overwrite || cells.iter().flatten().count() == 2 => Ok(Self::SetAll),
            None => Ok(Self::SetChanged),
        }
    }
}

/// Loads one snapshot at a time. Among equally similar ones, the latest wins.
async fn find_base(connection: &mut Connection, table: Table, rows: &[ParsedRow]) -> Result<Option<Base>> {
    let mut best_base = None;
    for digest in snapshots::list_digests(connection, table).await? {
        let snapshot = snapshots::find_snapshot(connection, table, &digest).await?;
        let base = snapshot.and_then(|snapshot| Base::compare(table, rows, &snapshot));
        best_base = best_base.into_iter().chain(base).max_by_key(Base::compute_similarity);
    }
    Ok(best_base)
}
