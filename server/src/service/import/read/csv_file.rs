//! Finds the table in a CSV file: past any title, and under any usual separator.

use csv::{ReaderBuilder, StringRecord};
use encoding_rs::{Encoding, UTF_8};

use super::{
    CellType, RawCell, RawRow, Sheet, add_line_number, check_sheet_size,
    header::{ExpectedColumns, Header},
};
use crate::Message;

const SEPARATORS: [u8; 4] = *b",;\t|";

pub(super) fn read_sheet(
    file: &[u8],
    encoding: &'static Encoding,
    expected: ExpectedColumns<'_>,
) -> Result<Sheet, Message> {
    let (text, encoding, is_malformed) = encoding.decode(file);
    let name = encoding.name();
    if let Some(index) = text.find('\0').filter(|_| !is_malformed) {
        let message = Message::new(
            "含有 NUL 字符：请删除它，或另存为“CSV UTF-8”",
            "there is a NUL character: delete it, or save the file as CSV UTF-8",
        );
        return Err(add_line_number(text[..index].matches('\n').count() + 1, &message));
    }
    if is_malformed {
        return Err(Message::new(
            format!("文件不是 {name} 编码的文本：请选择正确的编码（如 GB18030），或另存为“CSV UTF-8”"),
            format!("the file is not {name} text: choose its encoding, such as GB18030, or save it as CSV UTF-8"),
        ));
    }
    let mut notes = Vec::new();
    if encoding != UTF_8 && !file.is_ascii() && str::from_utf8(file).is_ok() {
        notes.push(Message::new(
            format!("文件看起来是 UTF-8，却按 {name} 读取：请检查文字是否乱码"),
            format!("the file looks like UTF-8 but was read as {name}: check that its text is not garbled"),
        ));
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");

    let headers = SEPARATORS.into_iter().filter_map(|separator| {
        Some((Header::find(split_rows(&text, separator).map(|(row, _)| row), expected)?, separator))
    });
    let (header, separator) =
        headers.min_by_key(|(header, _)| header.count_missing_columns()).ok_or_else(Header::create_empty_error)?;
    let (mut rows, mut cell_count) = (Vec::new(), 0);
    for (row, source) in split_rows(&text, separator).filter(|(row, _)| row.line_number > header.line_number) {
        // A second stray quote closes the first, and the cell between them contains a whole row's separators.
        let is_unclosed = |cell: &str| {
            source.matches('"').count() % 2 == 1
                || cell.matches(char::from(separator)).count() + 1 >= header.width.max(3)
        };
        if row.cells.iter().any(|cell| cell.text.contains('\n') && is_unclosed(&cell.text)) {
            return Err(add_line_number(
                row.line_number,
                &Message::new("引号没有闭合", "a quotation mark is never closed"),
            ));
        }
        cell_count += row.cells.len();
        rows.push(row);
        check_sheet_size(rows.len(), cell_count)?;
    }
    Ok(Sheet { header, rows, has_semicolons: separator == b';', notes })
}

/// The rows that are not blank, each with its source text.
fn split_rows(text: &str, separator: u8) -> impl Iterator<Item = (RawRow, &str)> {
    let mut reader =
        ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let (mut start, mut line_number, mut record) = (0, 1, StringRecord::new());
    let rows = std::iter::from_fn(move || {
        // Reading valid text from memory, with rows of any length, has no way to fail.
        reader.read_record(&mut record).ok().filter(|&has_record| has_record)?;
        let width = record
            .iter()
            .enumerate()
            .filter(|(_, cell)| !cell.trim().is_empty())
            .last()
            .map_or(0, |(index, _)| index + 1);
        let cells = record
            .iter()
            .take(width)
            .map(|cell| RawCell { text: cell.trim().to_owned(), cell_type: CellType::Untyped });
        // The reader's own line number points at any empty lines that it skipped before the row.
        let span = text.get(start..reader.position().byte() as usize)?;
        let source = span.trim_start_matches('\n');
        let row = RawRow { line_number: line_number + span.len() - source.len(), cells: cells.collect() };
        (start, line_number) = (start + span.len(), line_number + span.matches('\n').count());
        Some((row, source))
    });
    rows.filter(|(row, _)| !row.cells.is_empty())
}
