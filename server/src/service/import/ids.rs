//! Restores the ids that a spreadsheet has altered, and refuses those that cannot be restored, so that none of them
//! creates a row.

use std::collections::{BTreeSet, HashMap, HashSet};

use chrono::Month;

use super::{
    notes::list_examples,
    read::{ParsedRow, describe_cell, describe_totals_label},
    row_errors::RowErrors,
};
use crate::{Message, domain::identifier::compute_match_key};

/// The digits of a number that a spreadsheet keeps. It replaces the rest with zeros.
const SIGNIFICANT_DIGITS: usize = 15;

/// Checks the column `index` of `rows` against `known_ids`, and replaces each altered id with the stored one. Returns a
/// note if it replaced any.
pub(super) fn restore_ids(
    rows: &mut [ParsedRow],
    index: usize,
    header: &str,
    known_ids: &[String],
) -> Result<Option<Message>, Message> {
    let known_keys: HashSet<_> = known_ids.iter().map(|id| compute_match_key(id)).collect();
    let file_keys: HashSet<_> =
        rows.iter().filter_map(|row| row.cells[index].as_deref()).map(compute_match_key).collect();
    let mut ids_by_loose_key = HashMap::<_, BTreeSet<_>>::new();
    for id in known_ids {
        ids_by_loose_key.entry(compute_loose_key(&compute_match_key(id))).or_default().insert(id.as_str());
    }
    let rounded_known_ids: HashSet<_> = known_keys.iter().flat_map(|key| list_rounded_forms(key)).collect();
    // A spreadsheet that rounded one long number would have rounded all of them.
    let has_intact_long_number = file_keys.iter().any(|key| is_long_number(key) && !has_rounded_tail(key));

    let (mut replacements, mut errors) = (BTreeSet::new(), RowErrors::default());
    for row in rows.iter_mut().filter(|row| !row.literal_columns.contains(&index)) {
        let Some(id) = &mut row.cells[index] else { continue };
        let key = compute_match_key(id);
        if known_keys.contains(&key) {
            continue;
        }
        // If the file also has the stored spelling, nothing has altered this column. Leading zeros are never added.
        let candidates = ids_by_loose_key.get(&compute_loose_key(&key)).into_iter().flatten().copied();
        let is_padded = key.len() > 1 && key.starts_with('0') && is_digits(&key);
        let candidates: Vec<_> =
            candidates.filter(|known| !is_padded && !file_keys.contains(&compute_match_key(known))).collect();
        let is_rounded = has_rounded_tail(&key) && (rounded_known_ids.contains(&key) || !has_intact_long_number);
        let problem = match candidates.as_slice() {
            [known] => {
                replacements.insert(format!("{id} → {known}"));
                (*known).clone_into(id);
                continue;
            }
            [] => describe_totals_label(id).or_else(|| describe_artefact(id, is_rounded)),
            _ => Some(Message::new(
                format!("可能是 {}：请写出完整编号", candidates.join(" 或 ")),
                format!("could be {}: write it in full", candidates.join(" or ")),
            )),
        };
        if let Some(problem) = problem {
            errors.add_error(row.line_number, &describe_cell(header, id, &problem));
        }
    }
    errors.into_result()?;
    let (count, examples) = (replacements.len(), list_examples(&replacements));
    Ok((count > 0).then(|| {
        Message::new(
            format!("{count} 个被表格软件改写的 {header} 已对应到现有编号：{examples}"),
            format!(
                "{header} values that a spreadsheet altered, and that were matched to stored ones ({count}): {examples}"
            ),
        )
    }))
}

/// Gives each id in the column `index` the spelling of the known id with its match key, if there is one.
pub(super) fn apply_known_spellings(rows: &mut [ParsedRow], index: usize, known_ids: &[String]) {
    let ids_by_key: HashMap<_, _> = known_ids.iter().map(|id| (compute_match_key(id), id)).collect();
    for id in rows.iter_mut().filter_map(|row| row.cells[index].as_mut()).filter(|id| !known_ids.contains(id)) {
        if let Some(known_id) = ids_by_key.get(&compute_match_key(id)) {
            id.clone_from(known_id);
        }
    }
}

pub(super) fn describe_repeated_id(id: &str, earlier_line: usize) -> Message {
    Message::new(format!("{id} 与第 {earlier_line} 行重复"), format!("{id} is already on line {earlier_line}"))
}

/// Equal for an id and for what a spreadsheet makes of it: without leading or trailing zeros, with grouped digits, or
/// with typographic dashes.
pub(super) fn compute_loose_key(match_key: &str) -> String {
    let key = match_key.replace(['‐', '‑', '‒', '–', '—', '−'], "-");
    let number = if has_grouped_digits(&key) { key.replace([',', ' '], "") } else { key.replace(',', ".") };
    let (whole, fraction) = number.split_once('.').unwrap_or((&number, "0"));
    if !is_digits(whole) || !is_digits(fraction) {
        return key;
    }
    format!("{}.{}", whole.trim_start_matches('0'), fraction.trim_end_matches('0'))
}

/// Completes a sentence about `id`, if it is not something that a user would have written.
pub(super) fn describe_artefact(id: &str, is_rounded: bool) -> Option<Message> {
    let (zh, en) = if is_rounded || is_scientific(id) {
        ("像是被表格软件舍入的条码或长编号", "looks like a barcode that the spreadsheet has rounded")
    } else if has_grouped_digits(id) || has_zero_decimals(id) {
        ("像是被表格软件当作数字改写的编号", "looks like an id that the spreadsheet has formatted as a number")
    } else if is_short_date(id) {
        ("像是被表格软件改成日期的编号", "looks like an id that the spreadsheet has turned into a date")
    } else if id.starts_with('=') || (id.starts_with('#') && (id.ends_with(['!', '?', '#']) || id == "#N/A")) {
        ("像是公式或公式错误", "looks like a formula, or a formula's error")
    } else {
        return None;
    };
    Some(Message::new(
        format!("{zh}：请把该列设为文本后重新输入；若确实如此，请写成 =\"{id:.40}\""),
        format!("{en}: format the column as text and enter it again, or write =\"{id:.40}\" if it is right"),
    ))
}

pub(super) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Such as `6.90123E+12`, `6,9e+12` or `6.9E12`, but not the part number `12E3`.
pub(super) fn is_scientific(id: &str) -> bool {
    let id = compute_match_key(id).replace(',', ".");
    id.contains('E') && id.contains(['.', '+']) && id.parse::<f64>().is_ok()
}

/// Such as `6,901,234`.
fn has_grouped_digits(id: &str) -> bool {
    id.split_once(',').is_some_and(|(first, rest)| {
        first.len() <= 3 && is_digits(first) && rest.split(',').all(|group| group.len() == 3 && is_digits(group))
    })
}

/// Such as `1001.0`, but not the version-like `1.0`.
fn has_zero_decimals(id: &str) -> bool {
    id.split_once(['.', ','])
        .is_some_and(|(whole, fraction)| whole.len() > 2 && is_digits(whole) && matches!(fraction, "0" | "00"))
}

/// Such as `2-Jan`, `Mar-01` or `1月2日`, which a spreadsheet makes of `1-2`.
fn is_short_date(id: &str) -> bool {
    let is_month =
        |text: &str| text.len() == 3 && text.parse::<Month>().is_ok_and(|month| month.name().starts_with(text));
    let is_day = |text: &str| text.len() <= 2 && is_digits(text);
    id.split_once('-').is_some_and(|(a, b)| (is_day(a) && is_month(b)) || (is_month(a) && is_day(b)))
        || id
            .strip_suffix('日')
            .and_then(|id| id.split_once('月'))
            .is_some_and(|(month, day)| is_day(month) && is_day(day))
}

fn is_long_number(key: &str) -> bool {
    key.len() > SIGNIFICANT_DIGITS && is_digits(key)
}

pub(super) fn has_rounded_tail(key: &str) -> bool {
    is_long_number(key) && key.bytes().skip(SIGNIFICANT_DIGITS).all(|byte| byte == b'0')
}

/// A long number as it is after truncation, and after rounding up.
pub(super) fn list_rounded_forms(key: &str) -> Vec<String> {
    let head = key.get(..SIGNIFICANT_DIGITS).filter(|_| is_long_number(key)).and_then(|head| head.parse::<u64>().ok());
    let heads = head.into_iter().flat_map(|head| [head, head + 1]);
    heads.map(|head| format!("{head}{}", "0".repeat(key.len() - SIGNIFICANT_DIGITS))).collect()
}
