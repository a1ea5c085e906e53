//! Parsing and escaping of cells. An ambiguous value is refused, never guessed.

use std::collections::BTreeSet;

use stowline_protocol::{check_label, limits::LABEL_BYTES};
use unicode_normalization::UnicodeNormalization;

use super::{
    CellType, RawCell, convert_to_half_width,
    date::{list_date_interpretations, parse_time},
    number::NumberInterpretations,
};
use crate::{
    DateOrder, DecimalMark, ImportOptions, Message,
    domain::{
        decimal::{self, PRICE_SCALE, QUANTITY_SCALE, UPPER_BOUND},
        identifier::{is_zero_width, trim_id},
        table::{CellFormat, join_list, split_list},
    },
    service::import::ids::is_digits,
};

/// The labels of a totals row, in lower case and without spaces or punctuation.
const TOTAL_LABELS: &[&str] = &[
    "total",
    "totals",
    "subtotal",
    "subtotals",
    "grandtotal",
    "pagetotal",
    "sum",
    "summe",
    "gesamt",
    "gesamtsumme",
    "gesamtergebnis",
    "zwischensumme",
    "totalgénéral",
    "soustotal",
    "totalgeneral",
    "totalgeral",
    "totale",
    "totaal",
    "razem",
    "suma",
    "toplam",
    "итого",
    "всего",
    "합계",
    "총계",
    "소계",
];

/// A label that contains one of these is a totals row's too, such as `本页合计`.
const TOTAL_WORDS: &[&str] = &["合计", "总计", "小计", "累计", "共计", "汇总", "合計", "總計", "総計", "小計", "累計"];

/// Parses cells by the conventions of one file.
pub(super) struct CellParser {
    decimal_mark: Option<DecimalMark>,
    /// Whether `1.250` means 1.25 if `decimal_mark` is unknown.
    is_dot_default: bool,
    /// The orders under which every date in the file is valid.
    date_orders: Vec<DateOrder>,
    current_year: i32,
}

impl CellParser {
    /// Infers from `cells` what `options` does not set.
    pub(super) fn new<'a>(
        cells: impl Iterator<Item = (CellFormat, &'a RawCell)>,
        options: &ImportOptions,
        has_semicolons: bool,
        current_year: i32,
    ) -> Self {
        let (mut marks, mut date_orders) = (BTreeSet::new(), DateOrder::ALL.to_vec());
        for (format, cell) in cells.filter(|(_, cell)| matches!(cell.cell_type, CellType::Untyped | CellType::Text)) {
            match format {
                CellFormat::Price | CellFormat::Quantity | CellFormat::Count => {
                    marks.extend(NumberInterpretations::parse(unwrap_text(&cell.text)).find_implied_mark());
                }
                CellFormat::Date => {
                    let interpretations = list_date_interpretations(unwrap_text(&cell.text), current_year);
                    let orders: Vec<_> = interpretations.into_iter().filter_map(|(order, _)| order).collect();
                    date_orders.retain(|order| orders.is_empty() || orders.contains(order));
                }
                _ => {}
            }
        }
        Self {
            decimal_mark: options.decimal_mark.or(marks.first().copied().filter(|_| marks.len() == 1)),
            is_dot_default: !has_semicolons && marks.is_empty(),
            date_orders: options.date_order.map_or(date_orders, |order| vec![order]),
            current_year,
        }
    }

    /// Converts a cell to its stored form. An error completes a sentence about the value.
    pub(super) fn parse_cell(&self, format: CellFormat, cell: &RawCell) -> Result<String, Message> {
        let text = unwrap_text(&cell.text);
        match format {
            CellFormat::Id => parse_id_cell(cell),
            CellFormat::Text => parse_text_cell(cell),
            CellFormat::List => Ok(join_list(split_list(&parse_text_cell(cell)?))),
            // `barcodes` splits the cell, once it is compared with the stored one.
            CellFormat::Barcodes => {
                check_id_type(cell).map(|()| convert_to_half_width(&trim_id(text).replace('\n', ";")))
            }
            _ if cell.cell_type == CellType::Error => Err(describe_formula_error()),
            CellFormat::Price => Ok(self.parse_number(text, cell.cell_type, PRICE_SCALE)?.to_string()),
            // Only an export writes a negative stock in this form.
            CellFormat::Quantity if let Some(magnitude) = cell.text.strip_prefix("'-") => {
                Ok((-self.parse_number(magnitude, CellType::Number, QUANTITY_SCALE)?).normalize().to_string())
            }
            CellFormat::Quantity => {
                Ok(self.parse_number(text, cell.cell_type, QUANTITY_SCALE)?.normalize().to_string())
            }
            CellFormat::Count => Ok(self.parse_number(text, cell.cell_type, 0)?.to_string()),
            CellFormat::Date => self.parse_date(text),
            CellFormat::Time => parse_time(text)
                .filter(|_| cell.cell_type != CellType::Number)
                .map(|time| time.format("%H:%M").to_string())
                .ok_or_else(|| Message::new("须为 14:30 这样的时间", "must be a time like 14:30")),
        }
    }

    fn parse_number(&self, text: &str, cell_type: CellType, max_scale: u32) -> Result<crate::Decimal, Message> {
        let NumberInterpretations { with_dot, with_comma } = NumberInterpretations::parse(text);
        let plain = match (with_dot, with_comma) {
            (Some(with_dot), Some(with_comma)) if with_dot != with_comma && cell_type != CellType::Number => {
                let is_dot_default = self.is_dot_default && text.contains(['.', '．']);
                match self.decimal_mark {
                    Some(DecimalMark::Dot) => with_dot,
                    Some(DecimalMark::Comma) => with_comma,
                    None if is_dot_default => with_dot,
                    // A whole number is not written with three decimals.
                    None if max_scale == 0 => {
                        if with_dot.contains('.') {
                            with_comma
                        } else {
                            with_dot
                        }
                    }
                    None => {
                        return Err(Message::new(
                            format!(
                                "可能是 {with_dot}，也可能是 {with_comma}，无法判断是小数还是千位分隔：请指定小数点符号"
                            ),
                            format!(
                                "could be decimals or thousands, {with_dot} or {with_comma}: choose the decimal mark"
                            ),
                        ));
                    }
                }
            }
            (with_dot, with_comma) => with_dot.or(with_comma).unwrap_or_default(),
        };
        decimal::parse(&plain, max_scale).ok_or_else(|| describe_number_format(max_scale))
    }

    fn parse_date(&self, text: &str) -> Result<String, Message> {
        let interpretations = list_date_interpretations(text, self.current_year);
        let is_possible = |order: &DateOrder| self.date_orders.is_empty() || self.date_orders.contains(order);
        let dates = interpretations.iter().filter(|(order, _)| order.as_ref().is_none_or(is_possible));
        let dates: Vec<_> = dates.map(|(_, date)| date.to_string()).collect::<BTreeSet<_>>().into_iter().collect();
        match dates.as_slice() {
            [date] => Ok(date.clone()),
            [] if interpretations.is_empty() => {
                Err(Message::new("须为 2027-01-04 这样的有效日期", "must be a valid date like 2027-01-04"))
            }
            [] => Err(Message::new("不符合指定的日期顺序", "does not fit the chosen date order")),
            _ => Err(Message::new(
                format!("可能是 {}：请指定日期顺序，或把年份写在前面", dates.join(" 或 ")),
                format!("could be {}: choose the date order, or write the year first", dates.join(" or ")),
            )),
        }
    }
}

/// Completes a sentence about `id`, if it is the label of a totals row.
pub(in crate::service::import) fn describe_totals_label(id: &str) -> Option<Message> {
    let label: String =
        convert_to_half_width(id).to_lowercase().chars().filter(|char| char.is_alphanumeric()).collect();
    let first_word = id.split([' ', '(', '（', ':', '：']).next().unwrap_or_default().to_lowercase();
    let is_totals_label = [&label, &first_word].iter().any(|text| TOTAL_LABELS.contains(&text.as_str()))
        || TOTAL_WORDS.iter().any(|word| label.contains(word));
    is_totals_label.then(|| Message::new("像是合计行，请删除该行", "looks like a row of totals: delete that row"))
}

/// Composes accents and replaces no-break spaces, so that the text equals what a user types to find it.
pub(super) fn normalize_text(text: &str) -> String {
    if text.is_ascii() {
        return text.to_owned();
    }
    text.nfc().map(|char| if matches!(char, '\u{a0}' | '\u{202f}') { ' ' } else { char }).collect()
}

fn describe_formula_error() -> Message {
    Message::new("是公式错误", "is a formula's error")
}

pub(super) fn parse_text_cell(cell: &RawCell) -> Result<String, Message> {
    (cell.cell_type != CellType::Error).ok_or_else(describe_formula_error)?;
    Ok(normalize_text(unwrap_text(&cell.text)))
}

fn check_id_type(cell: &RawCell) -> Result<(), Message> {
    match cell.cell_type {
        CellType::Error => Err(describe_formula_error()),
        CellType::DateTime => Err(Message::new(
            "被表格软件改成了日期：请把该列设为文本后重新输入",
            "was turned into a date by the spreadsheet: format the column as text, and enter it again",
        )),
        CellType::Untyped | CellType::Text | CellType::Number => Ok(()),
    }
}

pub(super) fn parse_id_cell(cell: &RawCell) -> Result<String, Message> {
    check_id_type(cell)?;
    let mut id = normalize_text(trim_id(unwrap_text(&cell.text)));
    id.retain(|char| !is_zero_width(char));
    if id.is_empty() {
        return Err(Message::new("是空的，须填写", "is empty, and is required"));
    }
    if check_label("id", &id).is_err() || id.contains(['\r', '\n']) {
        return Err(Message::new(
            format!("须为 1 至 {LABEL_BYTES} 字节的单行文字"),
            format!("must be one line of 1 to {LABEL_BYTES} bytes"),
        ));
    }
    Ok(id)
}

fn describe_number_format(max_scale: u32) -> Message {
    if max_scale == 0 {
        return Message::new(
            format!("须为小于 {UPPER_BOUND} 的非负整数"),
            format!("must be a whole number from 0 to below {UPPER_BOUND}"),
        );
    }
    Message::new(
        format!("须为 1234.5 这样的非负数，小于 {UPPER_BOUND}，最多 {max_scale} 位小数"),
        format!("must be a number like 1234.5, from 0 to below {UPPER_BOUND}, with at most {max_scale} decimals"),
    )
}

/// Whether the cell is marked as text.
pub(super) fn is_literal(cell: &RawCell) -> bool {
    unwrap_text(&cell.text).len() < cell.text.len()
        || (cell.cell_type == CellType::Text && cell.text.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Removes what marks a value as text for a spreadsheet: `="0012"`, or an apostrophe before a formula or digits.
fn unwrap_text(cell: &str) -> &str {
    let quoted = cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')).filter(|text| !text.contains('"'));
    quoted
        .or_else(|| cell.strip_prefix('\'').filter(|text| is_formula(text) || is_digits_after_apostrophes(text)))
        .unwrap_or(cell)
}

/// Prefixes an apostrophe to text that a spreadsheet would evaluate as a formula, or that import would unwrap.
pub(crate) fn escape_formula(text: String) -> String {
    if is_formula(&text) || (text.starts_with('\'') && is_digits_after_apostrophes(&text)) {
        format!("'{text}")
    } else {
        text
    }
}

/// Skips leading apostrophes, so that text which starts with its own survives the round trip too.
fn is_formula(text: &str) -> bool {
    text.trim_start_matches('\'').starts_with(['=', '+', '-', '@', '\t', '\r', '＝', '＋', '－', '＠'])
}

fn is_digits_after_apostrophes(text: &str) -> bool {
    is_digits(text.trim_start_matches('\''))
}
