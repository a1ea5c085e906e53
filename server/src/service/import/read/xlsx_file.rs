//! Finds the table in an .xlsx workbook, within a limit on its unpacked size.

use std::{
    fmt::Display,
    io::{self, Cursor, Read},
};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use zip::ZipArchive;

use super::{
    CellType, RawCell, RawRow, Sheet, check_sheet_size,
    header::{ExpectedColumns, Header},
};
use crate::Message;

/// The limit on the workbook's unpacked parts, and on the text of its cells, which may repeat one shared string.
const MAX_UNPACKED_BYTES: u64 = 100 << 20;

/// A spreadsheet keeps 15 significant digits.
const MAX_EXACT_NUMBER: f64 = 1e15;

/// Reads the visible sheet whose header fits `expected` best.
pub(super) fn read_sheet(file: &[u8], expected: ExpectedColumns<'_>) -> Result<Sheet, Message> {
    check_unpacked_size(file)?;
    let mut workbook = Xlsx::new(Cursor::new(file)).map_err(describe_error)?;
    let sheets = workbook.sheets_metadata().iter();
    let sheets = sheets.filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible);
    let names: Vec<_> = sheets.map(|sheet| sheet.name.clone()).collect();
    let (mut candidates, mut usage) = (Vec::new(), Usage::default());
    for name in &names {
        let mut rows = read_rows(&mut workbook, name, &mut usage)?;
        if let Some(header) = Header::find(&rows, expected) {
            rows.retain(|row| row.line_number > header.line_number);
            candidates.push((name, header, rows));
        }
    }
    candidates.sort_by_key(|(_, header, _)| header.count_missing_columns());
    let mut candidates = candidates.into_iter();
    let (name, header, rows) = candidates.next().ok_or_else(Header::create_empty_error)?;
    header.check_columns(expected)?;
    let mut notes = Vec::new();
    if let Some((other_name, other_header, _)) = candidates.next() {
        if other_header.count_missing_columns() == header.count_missing_columns() {
            return Err(Message::new(
                format!("工作表“{name}”和“{other_name}”都有这些列：请删除或隐藏不导入的那个"),
                format!("the sheets \"{name}\" and \"{other_name}\" both have the columns: delete or hide one"),
            ));
        }
        notes.push(Message::new(format!("只读取了工作表“{name}”"), format!("only the sheet \"{name}\" was read")));
    }
    Ok(Sheet { header, rows, has_semicolons: false, notes })
}

/// Inflates every part, since a size that the archive declares may be false.
fn check_unpacked_size(file: &[u8]) -> Result<(), Message> {
    let mut archive = ZipArchive::new(Cursor::new(file)).map_err(describe_error)?;
    let mut byte_count = 0;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(describe_error)?;
        check_byte_count(part.size().saturating_add(byte_count))?;
        byte_count +=
            io::copy(&mut part.take(MAX_UNPACKED_BYTES + 1 - byte_count), &mut io::sink()).map_err(describe_error)?;
        check_byte_count(byte_count)?;
    }
    Ok(())
}

fn check_byte_count(byte_count: u64) -> Result<(), Message> {
    let limit = MAX_UNPACKED_BYTES >> 20;
    (byte_count <= MAX_UNPACKED_BYTES).ok_or_else(|| {
        Message::new(
            format!("工作簿解压后超过 {limit} MiB 的上限：请拆分，或另存为 CSV"),
            format!("the workbook is over the limit of {limit} MiB once unpacked: split it, or save it as CSV"),
        )
    })
}

/// What has been read from all sheets so far.
#[derive(Default)]
struct Usage {
    cell_count: usize,
    text_bytes: u64,
}

fn read_rows(workbook: &mut Xlsx<Cursor<&[u8]>>, sheet_name: &str, usage: &mut Usage) -> Result<Vec<RawRow>, Message> {
    let mut reader = workbook.worksheet_cells_reader(sheet_name).map_err(describe_error)?;
    let mut rows = Vec::<RawRow>::new();
    while let Some((cell, style_id)) = reader.next_cell_with_style_id().map_err(describe_error)? {
        let number_format = reader.styles().get(style_id).and_then(|style| style.number_format.as_ref());
        let value = convert_value(cell.get_value(), number_format.map_or("", |format| &format.format_code));
        if value.text.is_empty() {
            continue;
        }
        let (line_number, column_index) = (cell.get_position().0 as usize + 1, cell.get_position().1 as usize);
        if rows.last().is_none_or(|row| row.line_number != line_number) {
            rows.push(RawRow { line_number, cells: Vec::new() });
        }
        let row_count = rows.len();
        let cells = &mut rows[row_count - 1].cells;
        usage.cell_count += (column_index + 1).saturating_sub(cells.len());
        usage.text_bytes += value.text.len() as u64;
        check_sheet_size(row_count - 1, usage.cell_count).and(check_byte_count(usage.text_bytes))?;
        cells.resize(cells.len().max(column_index + 1), RawCell::default());
        cells[column_index] = value;
    }
    Ok(rows)
}

fn convert_value(value: &DataRef<'_>, number_format: &str) -> RawCell {
    let (text, cell_type) = match value {
        DataRef::Empty => (String::new(), CellType::Text),
        DataRef::String(text) => (text.trim().replace('\0', ""), CellType::Text),
        DataRef::SharedString(text) => (text.trim().replace('\0', ""), CellType::Text),
        DataRef::Int(number) => (format_number(*number as f64, number_format), CellType::Number),
        DataRef::Float(number) => (format_number(*number, number_format), CellType::Number),
        DataRef::Bool(value) => (value.to_string().to_uppercase(), CellType::Text),
        DataRef::DateTime(time) => (format_date_time(time), CellType::DateTime),
        DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => (text.clone(), CellType::DateTime),
        DataRef::Error(error) => (error.to_string(), CellType::Error),
    };
    RawCell { text, cell_type }
}

/// A format such as `000000` shows leading zeros, which are part of an id.
fn format_number(number: f64, number_format: &str) -> String {
    const MAX_PADDED_WIDTH: usize = 40;
    if number.abs() >= MAX_EXACT_NUMBER {
        return format!("{number:E}").replace('E', "E+");
    }
    let is_padded = number.fract() == 0.0 && number_format.bytes().all(|byte| byte == b'0');
    format!("{number:0width$}", width = if is_padded { number_format.len().min(MAX_PADDED_WIDTH) } else { 0 })
}

fn format_date_time(value: &ExcelDateTime) -> String {
    const SECONDS_PER_DAY: f64 = 86_400.0;
    /// The serial of 10000-01-01.
    const END_SERIAL: f64 = 2_958_466.0;
    let serial = value.as_f64();
    if !(0.0..END_SERIAL).contains(&serial) {
        return serial.to_string();
    }
    // The serial 1 is 24:00.
    let is_time_only = serial <= 1.0;
    let seconds = ((if is_time_only { serial } else { serial.fract() }) * SECONDS_PER_DAY).round() as u32;
    let time = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    let (year, month, day, ..) = value.to_ymd_hms_milli();
    if is_time_only { time } else { format!("{year}-{month:02}-{day:02} {time}") }
}

fn describe_error(error: impl Display) -> Message {
    Message::new(
        format!("无法作为 .xlsx 工作簿读取（{error}）：请重新另存为 .xlsx 或 CSV"),
        format!("the file cannot be read as an .xlsx workbook ({error}): save it again as .xlsx or CSV"),
    )
}
