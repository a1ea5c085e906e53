//! Describes the effects of an import that its user may not expect.

use std::collections::{BTreeSet, HashSet};

use crate::{Message, RowChange, Table, domain::identifier::compute_match_key};

const MAX_EXAMPLES: usize = 10;

/// The first few of `values`, separated by commas.
pub(super) fn list_examples(values: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut values = values.into_iter();
    let mut examples: Vec<_> = values.by_ref().take(MAX_EXAMPLES).map(|value| value.as_ref().to_owned()).collect();
    examples.extend(values.next().map(|_| "…".to_owned()));
    examples.join(", ")
}

pub(super) fn describe_changes(table: Table, rows: &[RowChange]) -> Vec<Message> {
    let summarize = |is_selected: &dyn Fn(&RowChange) -> bool| {
        let ids: Vec<_> = rows.iter().filter(|row| is_selected(row)).map(RowChange::get_id).collect();
        (!ids.is_empty()).then(|| (ids.len(), list_examples(ids)))
    };
    let mut notes = Vec::new();
    if let Some((count, ids)) = summarize(&|row| row.has_kept_value) {
        notes.push(Message::new(
            format!("{count} 行的值你未改动，而系统里已更新，因此保留系统里的值：{ids}"),
            format!("rows that keep a newer stored value, because you did not edit it in the file ({count}): {ids}"),
        ));
    }
    if let Some((count, ids)) = summarize(&|row| row.is_counted) {
        notes.push(Message::new(
            format!("{count} 个数量记为盘点数：{ids}"),
            format!("quantities that are set as stock counts ({count}): {ids}"),
        ));
    }
    if let Some((count, ids)) = summarize(&|row| row.has_unedited_balance) {
        notes.push(Message::new(
            format!("{count} 行的数量自导出或上次导入后未改动，但同样会写入（未盘点的行请从文件中删除）：{ids}"),
            format!("balances that you did not edit, and that are set too ({count}): {ids}. Delete rows that were not counted"),
        ));
    }
    let barcodes_index = table.find_column_index("barcodes");
    let erases_barcodes = |row: &RowChange| {
        row.list_changed_cells().any(|(index, _, new)| Some(index) == barcodes_index && new.is_empty())
    };
    if let Some((count, ids)) = summarize(&erases_barcodes) {
        notes.push(Message::new(
            format!("{count} 个商品的条码单元格为空，其现有条码将被删除；如需保留，请从文件中删去该列：{ids}"),
            format!(
                "items that lose all their barcodes, because the cell is empty ({count}): {ids}. \
                 To keep them, remove the column from the file"
            ),
        ));
    }
    if table == Table::Consumption {
        let removed_rows = rows.iter().filter(|row| row.after.is_none());
        let groups: BTreeSet<_> = removed_rows.clone().map(|row| row.get_cells()[2..].join(" ")).collect();
        let (count, groups) = (removed_rows.count(), list_examples(groups));
        notes.extend((count > 0).then(|| {
            Message::new(
                format!("此文件取代之前导入的 {groups} 课消，其中 {count} 行不在此文件中，将被删除"),
                format!(
                    "the file replaces the ledger of {groups}, and removes the earlier rows that it lacks ({count})"
                ),
            )
        }));
    }
    notes
}

/// A campus that no pack or lesson has may be misspelled.
pub(super) fn describe_unknown_campuses(
    table: Table,
    rows: &[RowChange],
    known_campuses: &[String],
) -> Option<Message> {
    let index = table.find_column_index("campus").filter(|_| !known_campuses.is_empty())?;
    let known_keys: HashSet<_> = known_campuses.iter().map(|campus| compute_match_key(campus)).collect();
    let campuses: BTreeSet<_> = rows.iter().filter_map(|row| Some(&row.after.as_ref()?[index])).collect();
    let unknown = list_examples(campuses.into_iter().filter(|campus| !known_keys.contains(&compute_match_key(campus))));
    let known = list_examples(known_campuses);
    (!unknown.is_empty()).then(|| {
        Message::new(
            format!("课时包和课表里没有校区 {unknown}，请检查是否写错。现有校区：{known}"),
            format!("no pack or lesson has the campus {unknown}: check its spelling. The known ones are {known}"),
        )
    })
}
