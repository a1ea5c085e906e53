//! Matches a header row with a table's columns, in any order and under any of their names.

use std::borrow::Borrow;

use super::{RawCell, RawRow, convert_to_half_width};
use crate::{
    Message,
    domain::table::{CellFormat, Column},
};

/// The header must be among this many first rows, and has at most this many cells.
const MAX_HEADER_ROW: usize = 50;
const MAX_HEADER_CELLS: usize = 1000;

/// A unit that scales a column's values, so that its header is not simply the column's.
const SCALING_UNITS: [&str; 8] = ["万", "千", "百", "分", "角", "cent", "thousand", "000"];

static EMPTY_CELL: RawCell = RawCell { text: String::new(), cell_type: super::CellType::Untyped };

/// The columns that a file should have. The first one is its id.
#[derive(Clone, Copy)]
pub(super) struct ExpectedColumns<'a> {
    pub(super) columns: &'a [Column<'a>],
    /// Whether the id and any one other column are enough.
    pub(super) is_partial_allowed: bool,
}

pub(super) struct Header {
    pub(super) line_number: usize,
    pub(super) width: usize,
    pub(super) names: Vec<String>,
    /// For each column of the table, the cells that name it.
    positions: Vec<Vec<usize>>,
    /// The cells that name no column.
    unknown_names: Vec<String>,
}

impl Header {
    /// The first row that names the most columns. `None` if there are no rows.
    pub(super) fn find(
        rows: impl IntoIterator<Item = impl Borrow<RawRow>>,
        expected: ExpectedColumns<'_>,
    ) -> Option<Self> {
        let candidates =
            rows.into_iter().take(MAX_HEADER_ROW).map(|row| Self::from_row(row.borrow(), expected.columns));
        candidates.min_by_key(Self::count_missing_columns)
    }

    pub(super) fn create_empty_error() -> Message {
        Message::new("文件是空的", "the file is empty")
    }

    pub(super) fn count_missing_columns(&self) -> usize {
        self.positions.iter().filter(|found| found.is_empty()).count()
    }

    /// The index of the cell that names the expected column `column_index`.
    pub(super) fn find_position(&self, column_index: usize) -> Option<usize> {
        self.positions[column_index].first().copied()
    }

    /// A file that may be partial is still refused if an unknown column may mean a missing one.
    pub(super) fn check_columns(
        &self,
        ExpectedColumns { columns, is_partial_allowed }: ExpectedColumns<'_>,
    ) -> Result<(), Message> {
        let found_count = self.positions.iter().filter(|found| !found.is_empty()).count();
        let may_be_partial = is_partial_allowed && !self.positions[0].is_empty() && found_count > 1;
        for (column, found) in columns.iter().zip(&self.positions) {
            let Column { header: name, header_zh: name_zh, .. } = column;
            let expected =
                Vec::from_iter(columns.iter().filter(|column| !column.is_optional).map(|column| column.header))
                    .join(",");
            let (zh, en) = match (found.len(), self.unknown_names.iter().find(|unknown| may_refer_to(unknown, column)))
            {
                (1, _) => continue,
                (0, _) if column.is_optional => continue,
                (0, None) if may_be_partial => continue,
                (0, Some(unknown)) if may_be_partial => {
                    return Err(Message::new(
                        format!("表头缺少 {name}（{name_zh}）列，又有无法识别的“{unknown:.40}”列：请改名或删除该列"),
                        format!(
                            "the header has no column {name}, and an unknown column \"{unknown:.40}\": rename or delete it"
                        ),
                    ));
                }
                (0, _) => ("缺少", "no"),
                _ => ("重复", "more than one"),
            };
            let names = if name == name_zh { (*name).to_owned() } else { format!("{name}（{name_zh}）") };
            return Err(Message::new(
                format!("表头{zh} {names}列，应为 {expected}"),
                format!("the header has {en} column {name}: expected {expected}"),
            ));
        }
        Ok(())
    }

    pub(super) fn describe_ignored_columns(&self) -> Option<Message> {
        let names = self.unknown_names.join(", ");
        (!names.is_empty()).then(|| {
            Message::new(format!("未导入这些列：{names:.200}"), format!("these columns are not imported: {names:.200}"))
        })
    }

    /// A printed report repeats its header on each page.
    pub(super) fn is_repeated_by(&self, row: &RawRow) -> bool {
        row.cells.iter().map(|cell| &cell.text).eq(&self.names)
    }

    pub(super) fn check_width(&self, row: &RawRow) -> Result<(), Message> {
        (row.cells.len() <= self.width).ok_or_else(|| {
            Message::new(
                "单元格比表头多：含分隔符的文字须加引号",
                "there are more cells than the header has: put quotes around text that holds the separator",
            )
        })
    }

    /// The row's cell for each column of the table, or `None` if the file lacks that column.
    pub(super) fn select_cells<'a>(&self, row: &'a RawRow) -> impl Iterator<Item = Option<&'a RawCell>> {
        self.positions.iter().map(|found| Some(row.cells.get(*found.first()?).unwrap_or(&EMPTY_CELL)))
    }

    fn from_row(row: &RawRow, columns: &[Column<'_>]) -> Self {
        let names: Vec<_> = row.cells.iter().take(MAX_HEADER_CELLS).map(|cell| cell.text.clone()).collect();
        let full_keys: Vec<_> = names.iter().map(|name| normalize_header(name)).collect();
        let short_keys: Vec<_> = names.iter().map(|name| normalize_header(&remove_unit(name))).collect();
        let find_positions = |column: &Column<'_>| {
            let headers = [normalize_header(column.header), normalize_header(column.header_zh)];
            let bilingual = [headers.concat(), format!("{}{}", headers[1], headers[0])];
            let select = |is_match: &dyn Fn(usize) -> bool| {
                (0..names.len()).filter(|&index| is_match(index)).collect::<Vec<_>>()
            };
            let matches_by_preference = [
                select(&|index| headers.contains(&full_keys[index])),
                select(&|index| headers.contains(&short_keys[index]) || bilingual.contains(&full_keys[index])),
                select(&|index| column.aliases.contains(&short_keys[index].as_str())),
            ];
            matches_by_preference.into_iter().find(|found| !found.is_empty()).unwrap_or_default()
        };
        let positions: Vec<_> = columns.iter().map(find_positions).collect();
        let is_unknown =
            |index: &usize| !full_keys[*index].is_empty() && !positions.iter().any(|found| found.contains(index));
        let unknown_names = (0..names.len()).filter(is_unknown).map(|index| names[index].clone()).collect();
        Self { line_number: row.line_number, width: names.len(), names, positions, unknown_names }
    }
}

/// Makes `Student ID`, `student_id` and `studentId` the same.
fn normalize_header(name: &str) -> String {
    convert_to_half_width(name).chars().filter(|char| char.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Makes `单价（元）` and `单价/元` into `单价`.
fn remove_unit(name: &str) -> String {
    let name = convert_to_half_width(name).to_lowercase();
    match name.split_once(['(', '[', '【', '/']) {
        Some((stem, unit)) if !SCALING_UNITS.iter().any(|scaling| unit.replace("千克", "").contains(scaling)) => {
            stem.to_owned()
        }
        _ => name,
    }
}

/// Whether `name` is a misspelling, a longer form or a synonym of the column's header.
fn may_refer_to(name: &str, column: &Column<'_>) -> bool {
    const MIN_SIMILARITY: f64 = 0.6;
    let synonyms: &[&str] = match column.format {
        CellFormat::Price => &["cost", "价"],
        CellFormat::Quantity => &["quantity", "stock", "count", "onhand", "库存", "数"],
        CellFormat::Count => &["balance", "lessons", "课时", "余"],
        _ => &[],
    };
    let name = normalize_header(name);
    [column.header, column.header_zh]
        .iter()
        .chain(synonyms)
        .any(|header| name.contains(header) || strsim::normalized_damerau_levenshtein(&name, header) >= MIN_SIMILARITY)
}
