//! Numbers as locales write them: with a currency, grouped digits, and either decimal mark.

use super::convert_to_half_width;
use crate::{DecimalMark, service::import::ids::is_digits};

/// Longer ones first.
const CURRENCIES: [&str; 13] = ["CN¥", "US$", "HK$", "RMB", "CNY", "USD", "EUR", "¥", "￥", "元", "$", "€", "£"];

/// Those of the currencies that are always written with a decimal point.
const DOT_CURRENCIES: [&str; 4] = ["¥", "￥", "元", "£"];

/// The plain form of a number under each decimal mark, if it is valid under that mark.
pub(super) struct NumberInterpretations {
    pub(super) with_dot: Option<String>,
    pub(super) with_comma: Option<String>,
}

impl NumberInterpretations {
    pub(super) fn parse(cell: &str) -> Self {
        let text = convert_to_half_width(cell);
        let strip_currency = |currency| text.strip_prefix(currency).or_else(|| text.strip_suffix(currency));
        let digits = CURRENCIES.into_iter().find_map(strip_currency).unwrap_or(&text).trim();
        let with_dot = convert_to_plain(digits, '.', ',');
        let is_dot_implied = with_dot.is_some() && DOT_CURRENCIES.iter().any(|currency| text.contains(currency));
        Self { with_dot, with_comma: convert_to_plain(digits, ',', '.').filter(|_| !is_dot_implied) }
    }

    /// The decimal mark, if the number is valid under only one.
    pub(super) fn find_implied_mark(&self) -> Option<DecimalMark> {
        match (&self.with_dot, &self.with_comma) {
            (Some(_), None) => Some(DecimalMark::Dot),
            (None, Some(_)) => Some(DecimalMark::Comma),
            _ => None,
        }
    }
}

/// Groups must be of three digits, after a first one that does not start with 0.
fn convert_to_plain(text: &str, decimal_mark: char, group_mark: char) -> Option<String> {
    let (whole, fraction) =
        text.split_once(decimal_mark).map_or((text, None), |(whole, fraction)| (whole, Some(fraction)));
    let is_plain = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit() || b"+-eE".contains(&byte));
    let groups: Vec<_> = whole.split([group_mark, ' ', '\'', '’']).collect();
    let is_valid = match groups.as_slice() {
        [only] => is_plain(only),
        [first, rest @ ..] => {
            let is_first_valid = (1..=3).contains(&first.len()) && is_digits(first) && !first.starts_with('0');
            is_first_valid && rest.iter().all(|group| group.len() == 3 && is_digits(group))
        }
        [] => false,
    };
    (is_valid && fraction.is_none_or(is_plain))
        .then(|| fraction.map_or_else(|| groups.concat(), |fraction| format!("{}.{fraction}", groups.concat())))
}
