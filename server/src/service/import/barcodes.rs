//! Splits the cells of the column `barcodes`, and restores or refuses those that a spreadsheet has altered.

use std::collections::{BTreeSet, HashMap};

use stowline_protocol::limits::LABEL_BYTES;

use super::{
    ids::{compute_loose_key, describe_artefact, has_rounded_tail, is_digits, is_scientific, list_rounded_forms},
    notes::list_examples,
    read::{ParsedRow, describe_cell},
    row_errors::RowErrors,
};
use crate::{
    Message,
    domain::{
        identifier::compute_match_key,
        table::{join_list, split_list},
    },
};

/// The length of an EAN-8, the shortest retail barcode.
const MIN_GTIN_DIGITS: usize = 8;

/// The length of a UPC-A, which usually starts with a zero.
const UPC_DIGITS: usize = 12;

/// Converts the column `index` of `rows` to its stored form, and returns notes. `stored_barcodes` is by match key.
pub(super) fn normalize_barcodes(
    rows: &mut [ParsedRow],
    index: usize,
    stored_barcodes: &HashMap<String, String>,
) -> Result<Vec<Message>, Message> {
    let (mut restored, mut shortened, mut errors) = (BTreeSet::new(), BTreeSet::new(), RowErrors::default());
    for row in rows {
        let stored = row.cells[0].as_deref().and_then(|sku| stored_barcodes.get(&compute_match_key(sku)));
        let is_literal = row.literal_columns.contains(&index);
        let Some(cell) = row.cells[index].as_mut().filter(|cell| Some(&**cell) != stored) else { continue };
        if let Some(stored) = stored.filter(|stored| !is_literal && is_altered_form(cell, stored)) {
            restored.insert(format!("{cell} → {stored}"));
            cell.clone_from(stored);
            continue;
        }
        let barcodes: Vec<_> = split_list(cell).flat_map(split_at_spaces).collect();
        if let Some(problem) = describe_problem(cell, &barcodes, is_literal) {
            errors.add_error(row.line_number, &describe_cell("barcodes", cell, &problem));
        }
        shortened.extend((!is_literal && may_lack_leading_zeros(cell)).then(|| cell.clone()));
        *cell = join_list(barcodes.iter().map(String::as_str));
    }
    errors.into_result()?;

    let summarize = |values: BTreeSet<String>| (!values.is_empty()).then(|| (values.len(), list_examples(values)));
    let restored_note = summarize(restored).map(|(count, examples)| {
        Message::new(
            format!("{count} 个条码被表格软件改写，已保留现有的条码；如需修改，请先把该列设为文本：{examples}"),
            format!(
                "barcodes that a spreadsheet altered, and that keep their stored value ({count}): {examples}. \
                 To change one, format the column as text"
            ),
        )
    });
    let shortened_note = summarize(shortened).map(|(count, examples)| {
        Message::new(
            format!("{count} 个条码可能被表格软件去掉了开头的 0，请核对：{examples}"),
            format!("barcodes that may have lost leading zeros in a spreadsheet ({count}): {examples}"),
        )
    });
    Ok(restored_note.into_iter().chain(shortened_note).collect())
}

/// Whether a spreadsheet that reads the barcode `stored` as a number may save it as `cell`.
fn is_altered_form(cell: &str, stored: &str) -> bool {
    let is_padded = is_digits(cell) && cell.starts_with('0');
    is_digits(stored)
        && !is_padded
        && (compute_loose_key(cell) == compute_loose_key(stored)
            || list_rounded_forms(stored).iter().any(|rounded| rounded == cell)
            || (is_scientific(cell) && is_rounded_from(cell, stored).unwrap_or(false)))
}

/// Whether `scientific`, such as `6.90123E+12`, is within half of its last digit of `number`.
fn is_rounded_from(scientific: &str, number: &str) -> Option<bool> {
    let scientific = compute_match_key(scientific).replace(',', ".");
    let (mantissa, exponent) = scientific.split_once('E')?;
    let decimal_count = i32::try_from(mantissa.split_once('.').map_or(0, |(_, decimals)| decimals.len())).ok()?;
    let last_digit = 10_f64.powi(exponent.parse::<i32>().ok()?.checked_sub(decimal_count)?);
    Some((scientific.parse::<f64>().ok()? - number.parse::<f64>().ok()?).abs() <= last_digit / 2.0)
}

/// Spaces separate whole barcodes, group the digits of one as on its label, or belong to an alphanumeric code.
fn split_at_spaces(text: &str) -> Vec<String> {
    let words: Vec<_> = text.split_whitespace().collect();
    if words.iter().all(|word| word.len() >= MIN_GTIN_DIGITS) {
        words.into_iter().map(str::to_owned).collect()
    } else if words.iter().all(|word| is_digits(word)) {
        vec![words.concat()]
    } else {
        vec![text.to_owned()]
    }
}

/// Completes a sentence about `cell`.
fn describe_problem(cell: &str, barcodes: &[String], is_literal: bool) -> Option<Message> {
    if barcodes.iter().any(|barcode| barcode.len() > LABEL_BYTES) {
        return Some(Message::new(
            format!("含有超过 {LABEL_BYTES} 字节的条码"),
            format!("has a barcode of more than {LABEL_BYTES} bytes"),
        ));
    }
    if is_literal {
        return None;
    }
    // The whole cell comes first, since a comma in it may be a decimal mark or a thousands separator.
    describe_artefact(cell, has_rounded_tail(cell))
        .or_else(|| barcodes.iter().find_map(|barcode| describe_artefact(barcode, false)))
}

/// Whether `cell` is too short for a UPC-A, and has the check digit of one.
fn may_lack_leading_zeros(cell: &str) -> bool {
    let weighted_digits = cell.chars().rev().filter_map(|char| char.to_digit(10)).zip([1, 3].into_iter().cycle());
    is_digits(cell)
        && (MIN_GTIN_DIGITS + 1..UPC_DIGITS).contains(&cell.len())
        && weighted_digits.map(|(digit, weight)| digit * weight).sum::<u32>().is_multiple_of(10)
}
