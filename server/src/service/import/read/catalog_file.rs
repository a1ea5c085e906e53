//! Reads a file whose columns are not known in advance, apart from its key.

use std::collections::HashSet;

use encoding_rs::Encoding;

use super::{
    CellType, ParsedFile, ParsedRow, RawCell, Sheet, add_line_number,
    cell::{self, normalize_text},
    describe_cell,
    header::ExpectedColumns,
    read_sheet,
};
use crate::{
    Message,
    domain::table::{CellFormat, Column},
};

/// Returns the names of the columns, and rows of text in that order. The key comes first, under `key_column`.
pub(in crate::service::import) fn parse_catalog_file(
    file: &[u8],
    encoding: &'static Encoding,
    key_column: &str,
) -> Result<(Vec<String>, ParsedFile), Message> {
    let columns = [Column::new(key_column, key_column, CellFormat::Id)];
    let Sheet { header, rows, notes, .. } =
        read_sheet(file, encoding, ExpectedColumns { columns: &columns, is_partial_allowed: false })?;
    let key_index = header.find_position(0).unwrap_or_default();
    let mut columns: Vec<_> = header.names.iter().map(|name| format_member(name)).enumerate().collect();
    columns.remove(key_index);
    columns.insert(0, (key_index, key_column.to_owned()));

    let has_value =
        |index: usize| rows.iter().any(|row| row.cells.get(index).is_some_and(|cell| !cell.text.is_empty()));
    columns.retain(|(index, name)| !name.is_empty() || has_value(*index));
    check_names(&columns).map_err(|message| add_line_number(header.line_number, &message))?;
    super::check_sheet_size(rows.len(), rows.len() * columns.len())?;

    let empty_cell = RawCell::default();
    let rows = rows.iter().map(|row| {
        let get_cell = |index| row.cells.get(index).unwrap_or(&empty_cell);
        let cells = columns.iter().map(|(index, name)| {
            let cell: &RawCell = get_cell(*index);
            let value = if *index == key_index { cell::parse_id_cell(cell) } else { parse_value(cell) };
            value.map(Some).map_err(|message| describe_cell(name, &cell.text, &message))
        });
        let cells = header.check_width(row).and_then(|()| cells.collect());
        Ok(ParsedRow {
            line_number: row.line_number,
            cells: cells.map_err(|message| add_line_number(row.line_number, &message))?,
            literal_columns: (0..columns.len()).filter(|&index| cell::is_literal(get_cell(columns[index].0))).collect(),
        })
    });
    let rows = rows.collect::<Result<_, Message>>()?;
    Ok((columns.into_iter().map(|(_, name)| name).collect(), ParsedFile { rows, notes }))
}

/// A header may be wrapped over several lines.
fn format_member(header: &str) -> String {
    Vec::from_iter(normalize_text(header).split_whitespace()).join(" ")
}

fn check_names(columns: &[(usize, String)]) -> Result<(), Message> {
    let mut names = HashSet::new();
    for (index, name) in columns {
        let number = index + 1;
        if name.is_empty() {
            return Err(Message::new(
                format!("第 {number} 列有内容，但没有列名"),
                format!("column {number} has values, but no header"),
            ));
        }
        if !names.insert(name) {
            return Err(Message::new(
                format!("表头有不止一个“{name:.40}”列"),
                format!("the header has more than one column \"{name:.40}\""),
            ));
        }
    }
    Ok(())
}

fn parse_value(cell: &RawCell) -> Result<String, Message> {
    let text = cell::parse_text_cell(cell)?;
    let date = text.strip_suffix(" 00:00:00").filter(|_| cell.cell_type == CellType::DateTime);
    Ok(date.map(str::to_owned).unwrap_or(text))
}
