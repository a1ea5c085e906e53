//! The list of an import's rows, each with its old and new values.

use maud::Render;

use crate::{
    RowChange, Table,
    domain::list::ListPage,
    http::console::{
        error::PageResult,
        labels::list_column_labels,
        list::{Cell, Filter, List},
        session::ConsoleUser,
        widgets::{Label, Severity, render_change},
    },
};

const EFFECT: Label = ("变更", "Effect");

/// Each kind of row, in the order in which they are listed.
const EFFECTS: [(&str, Label, Severity); 5] = [
    ("removed", ("删除", "Removed"), Severity::Bad),
    ("changed", ("修改", "Changed"), Severity::Warn),
    ("added", ("新增", "Added"), Severity::Good),
    ("kept", ("保留系统里较新的值", "Newer stored value kept"), Severity::Plain),
    ("unchanged", ("不变", "Unchanged"), Severity::Plain),
];

/// An index into [`EFFECTS`].
fn get_effect_index(row: &RowChange) -> usize {
    let conditions =
        [row.after.is_none(), row.before.is_some() && row.has_effect(), row.before.is_none(), row.has_kept_value];
    conditions.iter().take_while(|&&applies| !applies).count()
}

pub(super) fn create_list(user: &ConsoleUser) -> PageResult<List<'_>> {
    let filter = Filter::Choice("effect", EFFECT, EFFECTS.map(|(value, label, _)| (value, label)).into());
    List::new(user, "import-changes", ("任何单元格", "Any cell"), vec![filter])
}

/// Such as `Changed 2 · Added 1`.
pub(super) fn format_counts(user: &ConsoleUser, rows: &[RowChange]) -> String {
    let counts = EFFECTS.iter().enumerate().filter_map(|(index, (_, label, _))| {
        let count = rows.iter().filter(|row| get_effect_index(row) == index).count();
        (count > 0).then(|| format!("{} {count}", user.select_label(*label)))
    });
    counts.collect::<Vec<_>>().join(" · ")
}

/// The headings and the requested page.
pub(super) fn select_page(
    user: &ConsoleUser,
    list: &List<'_>,
    table: Table,
    rows: &[RowChange],
) -> (Vec<Label>, ListPage<Vec<Cell>>) {
    let matches = |row: &&RowChange| {
        list.query.matches_filter("effect", EFFECTS[get_effect_index(row)].0)
            && list.query.matches_search(row.get_cells())
    };
    let mut rows: Vec<_> = rows.iter().filter(matches).collect();
    rows.sort_by_key(|row| get_effect_index(row));
    let headings = [list_column_labels(table), vec![EFFECT, ("文件行号", "Line")]].concat();
    (headings, list.query.select_page(rows).map(|row| create_cells(user, row)))
}

fn create_cells(user: &ConsoleUser, row: &RowChange) -> Vec<Cell> {
    let mut cells: Vec<_> = row.get_cells().iter().map(|text| Cell::new(text, text.render())).collect();
    for (index, old, new) in row.list_changed_cells() {
        cells[index] = Cell::new(format!("{old} → {new}"), render_change(old, new));
    }
    let (_, label, severity) = EFFECTS[get_effect_index(row)];
    let tags = [
        Some((severity, user.select_label(label))),
        row.is_counted.then(|| (Severity::Plain, user.t("记为盘点", "Stock count"))),
        row.has_unedited_balance.then(|| (Severity::Bad, user.t("未改动，但会写入", "Not edited, but set"))),
        (row.has_kept_value && row.has_effect()).then(|| (Severity::Plain, user.select_label(EFFECTS[3].1))),
    ];
    cells.push(Cell::from_tags(tags.into_iter().flatten()));
    cells.push(row.line_number.map(|number| number.to_string()).unwrap_or_default().into());
    cells
}
