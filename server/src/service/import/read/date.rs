//! Dates and times as locales write them.

use chrono::{Days, Month, NaiveDate, NaiveTime, Weekday};

use super::convert_to_half_width;
use crate::DateOrder;

/// A two-digit year is read only if it is this close to the current one.
const MAX_SHORT_YEAR_DISTANCE: u32 = 10;

/// A spreadsheet's serial numbers for the years 2000 to 2099, which it shows when a cell has lost its date format.
const SERIAL_RANGE: std::ops::RangeInclusive<u64> = 36_526..=73_050;

/// Each date that `cell` may mean, with the order that gives it. The order is `None` if the text itself settles it.
pub(super) fn list_date_interpretations(cell: &str, current_year: i32) -> Vec<(Option<DateOrder>, NaiveDate)> {
    let text = convert_to_half_width(cell).to_lowercase();
    let text = split_time(&text).0;
    let text = text.split(['星', '周', '(']).next().unwrap_or_default().trim();
    let parts =
        text.split(|char: char| !char.is_ascii_alphanumeric() && !char.is_alphabetic() || "年月日号".contains(char));
    let parts: Vec<_> = parts.filter(|part| !part.is_empty() && part.parse::<Weekday>().is_err()).collect();
    let parse_year = |text: &str| match (text.len(), text.parse::<i32>().ok()?) {
        (4, year @ 1000..) => Some(year),
        (2, year) => Some(2000 + year).filter(|year| year.abs_diff(current_year) <= MAX_SHORT_YEAR_DISTANCE),
        _ => None,
    };
    let create_date = |year, month: &str, day: &str| {
        let month_name = if month == "sept" { "sep" } else { month };
        let month = month.parse().ok().or_else(|| Some(month_name.parse::<Month>().ok()?.number_from_month()))?;
        let day = ["st", "nd", "rd", "th"].iter().find_map(|suffix| day.strip_suffix(suffix)).unwrap_or(day);
        NaiveDate::from_ymd_opt(parse_year(year)?, month, day.parse().ok()?)
    };
    let only_date = match *parts.as_slice() {
        [digits] if digits.len() == 8 && digits.is_ascii() => create_date(&digits[..4], &digits[4..6], &digits[6..]),
        [serial] => serial
            .parse()
            .ok()
            .filter(|serial| SERIAL_RANGE.contains(serial))
            .and_then(|serial| NaiveDate::from_ymd_opt(1899, 12, 30)?.checked_add_days(Days::new(serial))),
        [year, month, day] if year.len() == 4 && year.parse::<u32>().is_ok() || text.contains('年') => {
            create_date(year, month, day)
        }
        [day, month, year] if month.starts_with(char::is_alphabetic) => create_date(year, month, day),
        [month, day, year] if month.starts_with(char::is_alphabetic) => create_date(year, month, day),
        [first, second, third] => {
            let day_first = create_date(third, second, first);
            // No locale writes the month first with dots.
            let month_first = create_date(third, first, second).filter(|_| !text.contains('.') || day_first.is_none());
            let dates = [day_first, month_first, create_date(first, second, third)];
            return DateOrder::ALL.iter().zip(dates).filter_map(|(&order, date)| Some((Some(order), date?))).collect();
        }
        _ => None,
    };
    only_date.into_iter().map(|date| (None, date)).collect()
}

/// `24:00` is midnight. A date before the time is ignored.
pub(super) fn parse_time(cell: &str) -> Option<NaiveTime> {
    let text = convert_to_half_width(cell).to_lowercase();
    let text = match split_time(&text) {
        (_, "") => &text,
        (_, time) => time,
    };
    let has_any = |words: &[&str]| words.iter().any(|word| text.contains(word));
    let (is_before_noon, is_after_noon) =
        (has_any(&["am", "a.m", "上午", "早上", "凌晨"]), has_any(&["pm", "p.m", "下午", "晚上"]));
    let digits = text.trim_matches(|char: char| "apm. 上下午早晚凌晨".contains(char)).replace('半', "30");
    let parts: Vec<_> = digits.trim_end_matches(['分', '点', '时', 'h']).split([':', '点', '时', 'h', '.']).collect();
    let has_hour_marker = is_before_noon || is_after_noon || text.contains(['点', '时', 'h']);
    let (hour, minute): (u32, u32) = match *parts.as_slice() {
        [hour] if has_hour_marker => (hour.parse().ok()?, 0),
        // `9.5` and `0.375` are decimals.
        [hour, minute] if !digits.contains('.') || (minute.len() == 2 && hour != "0") => {
            (hour.parse().ok()?, minute.parse().ok()?)
        }
        [hour, minute, second, ..] if second.parse::<u32>().is_ok_and(|second| second < 60) && parts.len() <= 4 => {
            (hour.parse().ok()?, minute.parse().ok()?)
        }
        _ => return None,
    };
    let hour = match hour {
        12 if is_before_noon || text.contains("晚上") => 0,
        13.. if is_before_noon => return None,
        1..12 if is_after_noon => hour + 12,
        24 if minute == 0 => 0,
        _ => hour,
    };
    NaiveTime::from_hms_opt(hour, minute, 0)
}

/// Splits `2027/1/4 0:00` before the word that has the first colon. The time is empty if there is no colon.
fn split_time(text: &str) -> (&str, &str) {
    let Some(colon) = text.find(':') else { return (text, "") };
    let start = text[..colon].trim_end_matches(|char: char| char.is_ascii_digit());
    let start = start.trim_end().trim_end_matches(|char| "上下午早晚凌晨".contains(char));
    (
        start.strip_suffix('t').filter(|date| date.ends_with(|char: char| char.is_ascii_digit())).unwrap_or(start),
        text[start.len()..].trim(),
    )
}
