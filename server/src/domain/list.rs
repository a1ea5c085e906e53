//! A request for part of a list, and its result.

use std::{collections::BTreeMap, ops::Range};

use super::identifier::compute_match_key;

/// Each word costs a query, so a longer search text is matched only as a whole.
const MAX_SEARCH_WORDS: usize = 8;

/// A range of rows in a list.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PageRange {
    pub(crate) limit: i64,
    pub(crate) offset: i64,
}

#[derive(Clone, Debug)]
pub(crate) struct ListQuery {
    /// Trimmed. Empty selects every row.
    pub(crate) search: String,
    /// The filters that are set, by name.
    pub(crate) filters: BTreeMap<&'static str, String>,
    /// `None` selects every time.
    pub(crate) times: Option<Range<i64>>,
    pub(crate) range: PageRange,
}

impl ListQuery {
    pub(crate) fn get_filter(&self, name: &str) -> Option<&str> {
        self.filters.get(name).map(String::as_str)
    }

    /// Whether the filter `name` is unset, or set to `value`.
    pub(crate) fn matches_filter(&self, name: &str, value: &str) -> bool {
        self.get_filter(name).is_none_or(|selected| selected == value)
    }

    /// Whether each word of the search text is in one of `texts`, whatever its case and width.
    pub(crate) fn matches_search(&self, texts: impl IntoIterator<Item = impl AsRef<str>>) -> bool {
        let mut missing_words = Vec::from_iter(self.search.split_whitespace().map(compute_match_key));
        let mut texts = texts.into_iter();
        while !missing_words.is_empty()
            && let Some(text) = texts.next()
        {
            let text = compute_match_key(text.as_ref());
            missing_words.retain(|word| !text.contains(word));
        }
        missing_words.is_empty()
    }

    /// The sets of terms to try until one matches a row: the whole search text, which may be a number in groups, and
    /// then its words. A row must match every term of a set.
    pub(crate) fn list_term_sets(&self) -> Vec<Vec<&str>> {
        let words = Vec::from_iter(self.search.split_whitespace());
        match words.len() {
            0 | 1 => vec![words],
            2..=MAX_SEARCH_WORDS => vec![vec![&self.search], words],
            _ => vec![vec![&self.search]],
        }
    }

    /// Selects the requested range from all the rows that match.
    pub(crate) fn select_page<T>(&self, matching_rows: impl IntoIterator<Item = T>) -> ListPage<T> {
        let PageRange { limit, offset } = self.range;
        let mut page = ListPage::default();
        for row in matching_rows {
            page.rows.extend((offset..offset + limit).contains(&page.total).then_some(row));
            page.total += 1;
        }
        page
    }
}

pub(crate) struct ListPage<T> {
    pub(crate) rows: Vec<T>,
    /// The number of matching rows on all pages.
    pub(crate) total: i64,
    /// False if counting stopped at `total`, or if the search did not cover everything that it matches.
    pub(crate) is_total_exact: bool,
}

impl<T> Default for ListPage<T> {
    fn default() -> Self {
        Self { rows: Vec::new(), total: 0, is_total_exact: true }
    }
}

impl<T> ListPage<T> {
    /// On this page or on another.
    pub(crate) fn may_have_rows(&self) -> bool {
        self.total > 0 || !self.is_total_exact
    }

    pub(crate) fn map<U>(self, convert: impl FnMut(T) -> U) -> ListPage<U> {
        let Self { rows, total, is_total_exact } = self;
        ListPage { rows: rows.into_iter().map(convert).collect(), total, is_total_exact }
    }
}
