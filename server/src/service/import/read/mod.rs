//! Reads a file into validated rows. It uses no stored data.
//!
//! `csv_file` and `xlsx_file` produce raw rows, `header` finds the columns, and `cell` converts each value. A number or
//! a date that has several interpretations gets the one that the rest of the file shows, or is refused.

mod catalog_file;
mod cell;
mod csv_file;
mod date;
mod header;
mod number;
mod xlsx_file;

use encoding_rs::Encoding;

pub(crate) use self::cell::escape_formula;
pub(super) use self::{catalog_file::parse_catalog_file, cell::describe_totals_label};
use self::{
    cell::CellParser,
    header::{ExpectedColumns, Header},
};
use super::row_errors::RowErrors;
use crate::{
    ImportOptions, MAX_IMPORT_BYTES, Message, Table,
    domain::{import::MAX_IMPORT_ROWS, table::Column},
};

/// With [`MAX_IMPORT_ROWS`], it bounds the memory for a file of empty cells.
const MAX_CELLS: usize = 10_000_000;

/// A row whose cells have been validated, in the order of the table's columns.
pub(super) struct ParsedRow {
    pub(super) line_number: usize,
    /// A cell is `None` if the file lacks its column.
    pub(super) cells: Vec<Option<String>>,
    /// The indexes of the cells that are marked as text, which a spreadsheet therefore has not altered.
    pub(super) literal_columns: Vec<usize>,
}

pub(super) struct ParsedFile {
    pub(super) rows: Vec<ParsedRow>,
    pub(super) notes: Vec<Message>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum CellType {
    /// From a CSV file.
    #[default]
    Untyped,
    Text,
    /// With a decimal point and no separators.
    Number,
    /// `YYYY-MM-DD HH:MM:SS`, or `HH:MM:SS`.
    DateTime,
    /// Such as `#N/A`.
    Error,
}

#[derive(Clone, Default)]
struct RawCell {
    text: String,
    cell_type: CellType,
}

/// A row that is not blank, with its cells trimmed.
struct RawRow {
    line_number: usize,
    cells: Vec<RawCell>,
}

/// A header and the rows below it.
struct Sheet {
    header: Header,
    rows: Vec<RawRow>,
    /// Spreadsheets separate with semicolons where the decimal mark is a comma.
    has_semicolons: bool,
    notes: Vec<Message>,
}

pub(super) fn parse_file(
    file: &[u8],
    encoding: &'static Encoding,
    table: Table,
    options: &ImportOptions,
    current_year: i32,
) -> Result<ParsedFile, Message> {
    let columns = table.get_columns();
    let expected = ExpectedColumns { columns, is_partial_allowed: table.get_balance_index().is_some() };
    let Sheet { header, rows, has_semicolons, mut notes } = read_sheet(file, encoding, expected)?;
    notes.extend(header.describe_ignored_columns());

    let cells = rows.iter().flat_map(|row| columns.iter().zip(header.select_cells(row)));
    let cells = cells.filter_map(|(column, cell)| Some((column.format, cell?)));
    let parser = CellParser::new(cells, options, has_semicolons, current_year);
    // A totals row often lacks some values, and its label is then the better explanation.
    let describe_totals_row = |row: &RawRow| {
        let label = &row.cells.iter().find(|cell| !cell.text.is_empty())?.text;
        Some(describe_cell(columns[0].header, label, &describe_totals_label(label)?))
    };
    let (mut parsed_rows, mut errors) = (Vec::new(), RowErrors::default());
    for row in &rows {
        match parse_row(row, &header, columns, &parser) {
            Ok(parsed) => parsed_rows.push(parsed),
            Err(messages) => {
                let messages = describe_totals_row(row).map_or(messages, |message| vec![message]);
                messages.iter().for_each(|message| errors.add_error(row.line_number, message));
            }
        }
    }
    errors.into_result()?;
    Ok(ParsedFile { rows: parsed_rows, notes })
}

/// An error has a message for each invalid cell.
fn parse_row(
    row: &RawRow,
    header: &Header,
    columns: &[Column<'_>],
    parser: &CellParser,
) -> Result<ParsedRow, Vec<Message>> {
    header.check_width(row).map_err(|message| vec![message])?;
    let mut parsed = ParsedRow { line_number: row.line_number, cells: Vec::new(), literal_columns: Vec::new() };
    let mut messages = Vec::new();
    for (index, (column, cell)) in columns.iter().zip(header.select_cells(row)).enumerate() {
        parsed.cells.push(cell.and_then(|cell| {
            let value = parser.parse_cell(column.format, cell);
            value.map_err(|message| messages.push(describe_cell(column.header, &cell.text, &message))).ok()
        }));
        parsed.literal_columns.extend(cell.is_some_and(cell::is_literal).then_some(index));
    }
    if messages.is_empty() { Ok(parsed) } else { Err(messages) }
}

/// The sheet has the expected columns, and no repetition of its header.
fn read_sheet(file: &[u8], encoding: &'static Encoding, expected: ExpectedColumns<'_>) -> Result<Sheet, Message> {
    check_file_size(file.len())?;
    let mut sheet = match file {
        [b'P', b'K', 3, 4, ..] => xlsx_file::read_sheet(file, expected)?,
        [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            return Err(Message::new(
                "这是旧版 .xls 或加密的工作簿：请另存为不加密的 .xlsx 或 CSV",
                "this is an .xls or encrypted workbook: save it as .xlsx without a password, or as CSV",
            ));
        }
        _ => csv_file::read_sheet(file, encoding, expected)?,
    };
    sheet.header.check_columns(expected)?;
    sheet.rows.retain(|row| !sheet.header.is_repeated_by(row));
    Ok(sheet)
}

pub(crate) fn check_file_size(byte_count: usize) -> Result<(), Message> {
    let limit = MAX_IMPORT_BYTES >> 20;
    (byte_count <= MAX_IMPORT_BYTES).ok_or_else(|| {
        Message::new(
            format!("文件超过 {limit} MiB 的上限，请拆分后导入"),
            format!("the file is over the limit of {limit} MiB: split it"),
        )
    })
}

fn check_sheet_size(row_count: usize, cell_count: usize) -> Result<(), Message> {
    (row_count <= MAX_IMPORT_ROWS && cell_count <= MAX_CELLS).ok_or_else(|| {
        Message::new(
            format!("文件超过 {MAX_IMPORT_ROWS} 行或 {MAX_CELLS} 个单元格的上限，请拆分后导入"),
            format!("the file is over the limit of {MAX_IMPORT_ROWS} rows or {MAX_CELLS} cells: split it"),
        )
    })
}

pub(super) fn add_line_number(number: usize, message: &Message) -> Message {
    Message::new(format!("第 {number} 行：{}", message.zh), format!("line {number}: {}", message.en))
}

/// `message` completes a sentence about the value.
pub(super) fn describe_cell(header: &str, value: &str, Message { zh, en }: &Message) -> Message {
    let value = value.replace('\n', " ");
    Message::new(format!("{header} 列的“{value:.40}”{zh}"), format!("{header} \"{value:.40}\" {en}"))
}

/// Converts full-width characters and unusual spaces to ASCII. Unlike NFKC, it leaves `²`.
fn convert_to_half_width(text: &str) -> String {
    const FULL_WIDTH_OFFSET: u32 = 0xfee0;
    let convert = |char| match char {
        '！'..='～' => char::from_u32(u32::from(char) - FULL_WIDTH_OFFSET).unwrap_or(char),
        _ if char::is_whitespace(char) => ' ',
        _ => char,
    };
    text.chars().filter(|&char| !crate::domain::identifier::is_zero_width(char)).map(convert).collect()
}
