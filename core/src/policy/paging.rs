//! Decides whether the pages of an existing backend's list add up to the whole list.
//!
//! A short page is not the end, because a backend may cap the page size. A page with no new key is, because RuoYi
//! repeats its last page.

use crate::{config::Paging, model::PagePosition};

/// A backend may filter every row out of a cursor's page. Without a limit, one that always does would be read for ever.
const MAX_EMPTY_PAGE_COUNT: i64 = 1000;

/// What one response says.
#[derive(Clone, Debug, Default)]
pub(crate) struct PageFacts {
    pub row_count: i64,
    /// The rows whose keys an earlier row of this pass has.
    pub repeated_count: i64,
    pub total: Option<i64>,
    pub next_cursor: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum PageVerdict {
    /// Store the rows, and request the next page.
    More(PagePosition),
    /// Store the rows. The list is complete.
    Last(PagePosition),
    /// The list was complete before this page.
    PastEnd,
}

/// Why the pages are not the whole list.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum PagingFault {
    #[error("a key is repeated: `key` must be unique, and the list must keep its order while it is paged")]
    RepeatedKey,
    #[error("the total fell from {from} to {to} rows while the list was paged")]
    TotalFell { from: i64, to: i64 },
    #[error(
        "the list ended after {row_count} of its {total} rows: check the paging parameters in `path`, and `firstPage`"
    )]
    Incomplete { row_count: i64, total: i64 },
    #[error("the second page repeats the first, so the backend ignores the paging parameters in `path`")]
    ParametersIgnored,
    #[error("over {MAX_EMPTY_PAGE_COUNT} pages have a cursor and no rows")]
    EndlessCursor,
}

/// Judges the page that was requested at `position`.
pub(crate) fn judge_page(
    paging: &Paging,
    position: &PagePosition,
    page: PageFacts,
) -> Result<PageVerdict, PagingFault> {
    let is_repeat = page.row_count > 0 && page.repeated_count == page.row_count;
    if is_repeat && position.page_count == 1 && !has_every_row(position) {
        return Err(PagingFault::ParametersIgnored);
    }
    if page.repeated_count > 0 && !(is_repeat && *paging == Paging::Numbered) {
        return Err(PagingFault::RepeatedKey);
    }
    let row_count = position.row_count + page.row_count - page.repeated_count;
    // A number below the rows that were read counts something else, such as this page's rows.
    let total = page.total.filter(|total| *total >= row_count);
    let expected_row_count = match (position.expected_row_count, total) {
        // A deletion moves a row that has not been read to a page that has.
        (Some(from), Some(to)) if to < from && *paging == Paging::Numbered => {
            return Err(PagingFault::TotalFell { from, to });
        }
        // A cursor skips no row, but it does not return those that are inserted behind it.
        (Some(earlier), Some(total)) if *paging != Paging::Numbered => Some(earlier.min(total)),
        (earlier, total) => total.or(earlier),
    };
    let cursor = page.next_cursor.filter(|cursor| page.row_count > 0 || position.cursor.as_ref() != Some(cursor));
    let next = PagePosition { page_count: position.page_count + 1, row_count, expected_row_count, cursor };
    let has_new_rows = row_count > position.row_count;
    let is_last = match paging {
        Paging::None => true,
        // On the first page, a total that equals the page's rows may count only those.
        Paging::Numbered => !has_new_rows || (position.page_count > 0 && total == Some(row_count)),
        Paging::Cursor { .. } => next.cursor.is_none(),
    };
    match expected_row_count {
        Some(total) if is_last && row_count < total => Err(PagingFault::Incomplete { row_count, total }),
        _ if is_last && !has_new_rows => Ok(PageVerdict::PastEnd),
        _ if is_last => Ok(PageVerdict::Last(next)),
        _ if next.page_count - row_count > MAX_EMPTY_PAGE_COUNT => Err(PagingFault::EndlessCursor),
        _ => Ok(PageVerdict::More(next)),
    }
}

/// Whether the pages before `position` have as many rows as the backend announced.
pub(crate) fn has_every_row(position: &PagePosition) -> bool {
    position.expected_row_count.is_some_and(|total| position.row_count >= total)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each page is its row count, its repeated keys, its total and its cursor. Returns the stored row count.
    fn read_pages(paging: &Paging, pages: &[(i64, i64, Option<i64>, Option<&str>)]) -> Result<i64, PagingFault> {
        let mut position = PagePosition::default();
        for (index, &(row_count, repeated_count, total, cursor)) in pages.iter().enumerate() {
            let facts = PageFacts { row_count, repeated_count, total, next_cursor: cursor.map(str::to_owned) };
            let final_position = match judge_page(paging, &position, facts)? {
                PageVerdict::More(next) => {
                    position = next;
                    continue;
                }
                PageVerdict::Last(next) => next,
                PageVerdict::PastEnd => position,
            };
            assert_eq!(index, pages.len() - 1, "the list ended early: {pages:?}");
            return Ok(final_position.row_count);
        }
        panic!("the list did not end: {pages:?}");
    }

    #[test]
    fn judge_page_finds_the_end_of_a_numbered_list() {
        use PagingFault::{Incomplete, ParametersIgnored, RepeatedKey, TotalFell};
        let cases: [(&[_], _); 14] = [
            (&[(0, 0, Some(0))], Ok(0)),
            (&[(10, 0, Some(15)), (5, 0, Some(15))], Ok(15)),
            (&[(10, 0, None), (3, 0, None), (10, 0, None), (0, 0, None)], Ok(23)),
            (&[(10, 0, None), (5, 0, None), (5, 5, None)], Ok(15)),
            (&[(5, 0, Some(5)), (5, 5, Some(5))], Ok(5)),
            (&[(5, 0, Some(5)), (0, 0, Some(0))], Ok(5)),
            (&[(10, 0, Some(10)), (10, 0, Some(10)), (4, 0, Some(4)), (0, 0, Some(0))], Ok(24)),
            (&[(10, 0, Some(15)), (6, 0, Some(16))], Ok(16)),
            (&[(10, 0, Some(30)), (10, 10, Some(30))], Err(ParametersIgnored)),
            (&[(10, 0, None), (10, 10, None)], Err(ParametersIgnored)),
            (&[(10, 0, Some(30)), (10, 1, Some(31))], Err(RepeatedKey)),
            (&[(10, 0, Some(30)), (10, 0, Some(29))], Err(TotalFell { from: 30, to: 29 })),
            (&[(10, 0, Some(30)), (0, 0, Some(0))], Err(Incomplete { row_count: 10, total: 30 })),
            (&[(10, 0, Some(30)), (10, 0, None), (10, 10, None)], Err(Incomplete { row_count: 20, total: 30 })),
        ];
        for (pages, expected) in cases {
            let pages: Vec<_> = pages.iter().map(|&(rows, repeated, total)| (rows, repeated, total, None)).collect();
            assert_eq!(read_pages(&Paging::Numbered, &pages), expected, "{pages:?}");
        }
    }

    #[test]
    fn judge_page_follows_a_cursor_until_it_is_absent() {
        let read = |pages: &[_]| read_pages(&Paging::Cursor { cursor_at: String::new() }, pages);
        let first = (10, 0, None, Some("a"));

        assert_eq!(read(&[first, (0, 0, None, Some("b")), (2, 0, None, None)]), Ok(12));
        assert_eq!(read(&[first, (0, 0, None, Some("a"))]), Ok(10));
        assert_eq!(read(&[(10, 0, Some(12), Some("a")), (2, 0, Some(13), None)]), Ok(12));
        assert_eq!(read(&[first, (10, 10, None, Some("a"))]), Err(PagingFault::ParametersIgnored));
        assert_eq!(read(&[first, (9, 0, None, Some("b")), (9, 9, None, Some("b"))]), Err(PagingFault::RepeatedKey));
        assert_eq!(read(&[(10, 0, Some(12), None)]), Err(PagingFault::Incomplete { row_count: 10, total: 12 }));
        let endless: Vec<_> = (0..2000).map(|index| (0, 0, None, Some(["a", "b"][index % 2]))).collect();
        assert_eq!(read(&endless), Err(PagingFault::EndlessCursor));
    }

    #[test]
    fn judge_page_refuses_one_response_that_has_fewer_rows_than_its_total() {
        assert_eq!(read_pages(&Paging::None, &[(10, 0, Some(10), None)]), Ok(10));
        assert_eq!(
            read_pages(&Paging::None, &[(10, 0, Some(11), None)]),
            Err(PagingFault::Incomplete { row_count: 10, total: 11 })
        );
    }
}
