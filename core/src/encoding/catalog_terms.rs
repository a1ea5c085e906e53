//! What a catalog's row is found by: its key, its indexed values and its searchable text.

use std::borrow::Cow;

use icu_normalizer::ComposingNormalizerBorrowed;
use smallvec::SmallVec;

use super::json::{JsonView, Members, list_members};
use crate::model::IndexedFields;

/// The lengths of a GTIN, from EAN-8 to ITF-14, with or without its leading zeros.
const GTIN_LENGTHS: std::ops::RangeInclusive<usize> = 8..=14;

/// The first byte of a term, which orders numbers before texts.
const NUMBER_TAG: u8 = 0;
const TEXT_TAG: u8 = 1;

/// The term of a row that lacks an indexed field, so that a sorted page still has the row.
pub(crate) const ABSENT_TERM: &[u8] = &[2];

/// A value as bytes that are equal only for equal texts, and that sort numbers by magnitude.
pub(crate) type Term = SmallVec<[u8; 24]>;

/// Everything that the indexes hold for one row.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct RowTerms {
    pub key: Term,
    pub entries: Vec<IndexEntry>,
    pub search_text: String,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct IndexEntry {
    /// The field's index in [`IndexedFields::index`].
    pub field_index: u32,
    pub term: Term,
    /// A row has one such entry for each field, however many values the field has.
    pub is_sort_key: bool,
}

/// `12` and `"12"` are one key.
pub(crate) fn encode_key(text: &str) -> Term {
    let is_decimal = text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'-'));
    let Some(number) = is_decimal.then(|| text.parse::<f64>().ok()).flatten() else {
        return concatenate(&[&[TEXT_TAG], text.as_bytes()]);
    };
    // These bytes sort as the numbers do. The text follows, because a 19-digit id is not exact as a float.
    let bits = if number.is_sign_negative() { !number.to_bits() } else { number.to_bits() | 1 << 63 };
    concatenate(&[&[NUMBER_TAG], &bits.to_be_bytes(), text.as_bytes()])
}

fn concatenate(parts: &[&[u8]]) -> Term {
    let mut term = Term::new();
    parts.iter().for_each(|part| term.extend_from_slice(part));
    term
}

/// Ignores a scanner's line ending, and the leading zeros of a GTIN.
pub(crate) fn encode_indexed_value(text: &str) -> Term {
    let text = text.trim();
    let is_gtin = GTIN_LENGTHS.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit());
    encode_key(if is_gtin { text.trim_start_matches('0') } else { text })
}

/// Folds letter case and full-width forms. The result has no control character.
pub(crate) fn normalize_search_text(text: &str) -> String {
    let mut folded = String::new();
    append_search_text(&mut folded, text);
    folded
}

fn append_search_text(folded: &mut String, text: &str) {
    // The bytes of printable ASCII and of U+4000 to U+9FFF, which are most CJK ideographs. NFKC changes none of them.
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | 0x80..=0xBF | 0xE4..=0xE9)) {
        let start_index = folded.len();
        folded.push_str(text);
        folded[start_index..].make_ascii_lowercase();
    } else {
        folded.push_str(&fold_unicode(text));
    }
}

fn fold_unicode(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    for char in ComposingNormalizerBorrowed::new_nfkc().normalize(text).chars() {
        match char {
            _ if char.is_control() => folded.push(' '),
            _ if char.is_uppercase() => folded.extend(char.to_lowercase()),
            _ => folded.push(char),
        }
    }
    folded
}

/// The text of the row's key. `None` unless the row is an object whose key is a number or a string that is not empty.
pub(crate) fn find_key(row: &str, key_field: &str) -> Option<String> {
    read_key(row, &list_members(row)?, key_field).map(Cow::into_owned)
}

fn read_key<'a>(row: &'a str, members: &Members<'a>, key_field: &str) -> Option<Cow<'a, str>> {
    find_field(row, members, key_field)?.borrow_scalar_text().filter(|key| !key.is_empty())
}

/// `None` if the row has no key.
pub(crate) fn extract_terms(row: &str, fields: &IndexedFields) -> Option<RowTerms> {
    let members = list_members(row)?;
    let key = read_key(row, &members, &fields.key)?;
    let mut terms = RowTerms { key: encode_key(&key), ..RowTerms::default() };
    for (field_index, field) in (0..).zip(&fields.index) {
        let first_index = terms.entries.len();
        for value in list_values(find_field(row, &members, field)).filter(|value| !value.trim().is_empty()) {
            let is_sort_key = terms.entries.len() == first_index;
            terms.entries.push(IndexEntry { field_index, term: encode_indexed_value(&value), is_sort_key });
        }
        if terms.entries.len() == first_index {
            terms.entries.push(IndexEntry { field_index, term: ABSENT_TERM.into(), is_sort_key: true });
        }
    }
    let mut add_searched = |value| {
        for text in list_values(value) {
            if !terms.search_text.is_empty() {
                terms.search_text.push(' ');
            }
            append_search_text(&mut terms.search_text, &text);
        }
    };
    match &fields.search {
        Some(names) => names.iter().for_each(|name| add_searched(find_field(row, &members, name))),
        None => {
            let mut names = members.iter().filter(|(member, _)| is_name_member(member)).peekable();
            let searched: &mut dyn Iterator<Item = _> =
                if names.peek().is_some() { &mut names } else { &mut members.iter() };
            searched.for_each(|(_, value)| add_searched(Some(*value)));
        }
    }
    Some(terms)
}

fn is_name_member(member: &str) -> bool {
    member.as_bytes().last_chunk::<4>().is_some_and(|suffix| suffix.eq_ignore_ascii_case(b"name"))
        || !member.is_ascii() && ["名", "名称", "名稱", "名字"].iter().any(|suffix| member.ends_with(suffix))
}

fn find_field<'a>(row: &'a str, members: &Members<'a>, field: &str) -> Option<JsonView<'a>> {
    if field.starts_with('/') {
        return JsonView::parse(row)?.find(field);
    }
    members.iter().rfind(|(name, _)| name == field).map(|(_, value)| *value)
}

/// The text of a scalar, or of each scalar in an array.
fn list_values(value: Option<JsonView<'_>>) -> impl Iterator<Item = Cow<'_, str>> {
    let elements = value.and_then(JsonView::get_elements).unwrap_or_default();
    value.into_iter().chain(elements).filter_map(JsonView::borrow_scalar_text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn encode_key_sorts_numbers_by_magnitude_before_texts() {
        let keys = ["-10", "-9.5", "0", "9.90", "10", "1234567890123456788", "1234567890123456789", "1-2", "A", "牛"];
        assert!(keys.map(encode_key).is_sorted_by(|first, second| first < second));
    }

    #[test]
    fn encode_indexed_value_ignores_leading_zeros_only_in_gtins() {
        for (first, second, is_equal) in [
            ("036000291452", "0036000291452", true),
            ("036000291452", "00036000291452\r\n", true),
            ("036000291452", "36000291452", true),
            ("96385074", "00000096385074", true),
            ("16901234567892", "6901234567892", false),
            ("007", "7", false),
            ("1.10", "1.1", false),
            ("0A1234567", "A1234567", false),
        ] {
            assert_eq!(encode_indexed_value(first) == encode_indexed_value(second), is_equal, "{first} {second}");
        }
    }

    #[test]
    fn normalize_search_text_equals_unicode_folding_for_every_character_of_the_basic_plane() {
        for text in ('\0'..='\u{ffff}').map(|char| format!("A{char}")) {
            assert_eq!(normalize_search_text(&text), fold_unicode(&text));
        }
    }

    #[test]
    fn extract_terms_indexes_arrays_pointers_and_absent_fields() {
        let index = ["codes", "/unit/code", "bin"].map(str::to_owned).to_vec();
        let fields = IndexedFields { key: "id".to_owned(), index, search: None };
        let row = r#"{"id": 7, "itemName": "ＵＨＴ\n牛奶", "note": "x", "codes": ["a", 1], "unit": {"code": "b"}}"#;
        let entry = |field_index, term, is_sort_key| IndexEntry { field_index, term, is_sort_key };

        assert_eq!(
            extract_terms(row, &fields).unwrap(),
            RowTerms {
                key: encode_key("7"),
                entries: vec![
                    entry(0, encode_key("a"), true),
                    entry(0, encode_key("1"), false),
                    entry(1, encode_key("b"), true),
                    entry(2, ABSENT_TERM.into(), true),
                ],
                search_text: "uht 牛奶".to_owned(),
            }
        );
    }

    #[test]
    fn extract_terms_searches_names_by_default_and_every_member_of_a_row_without_one() {
        let fields = IndexedFields { key: "id".to_owned(), ..IndexedFields::default() };
        for (row, expected) in
            [(r#"{"id": 1, "姓名": "张三", "电话": "5"}"#, "张三"), (r#"{"id": 1, "title": "A"}"#, "1 a")]
        {
            assert_eq!(extract_terms(row, &fields).unwrap().search_text, expected);
        }
    }

    #[test]
    fn find_key_refuses_a_row_without_a_scalar_key() {
        for row in ["[1]", "{}", r#"{"id": null}"#, r#"{"id": ""}"#, r#"{"id": [1]}"#] {
            assert_eq!(find_key(row, "id"), None, "{row}");
        }
    }
}
