//! Reads a page of a subset's changes.

use sqlx::query_as;

use crate::{
    Error, Result,
    domain::catalog::{CatalogPosition, MAX_PAGE_BYTES},
    repository::Connection,
};

/// A page has as many rows as would fit at this size, or fewer if they are larger.
const TYPICAL_ROW_BYTES: i64 = 160;

pub(crate) struct ChangePage {
    /// JSON objects, separated by commas.
    pub(crate) rows: String,
    pub(crate) deleted_keys: Vec<String>,
    /// The number of the first change that did not fit. `None` on the last page.
    pub(crate) next_change_number: Option<i64>,
}

/// The changes that a copy at the change `$after`, which began at `$3`, lacks.
macro_rules! from_unseen_changes {
    ($after:literal) => {
        concat!(
            " FROM catalog_rows WHERE subset_id = $1 AND change_number > ",
            $after,
            " AND (is_deleted = 0 OR change_number > $3) "
        )
    };
}

/// The page has at most `page_bytes` of rows, unless it is a single row. `snapshot` must be in a transaction.
pub(crate) async fn read_page(
    snapshot: &mut Connection,
    subset_id: i64,
    position: &CatalogPosition,
    page_bytes: usize,
) -> Result<ChangePage> {
    let next_change_number =
        find_page_end(snapshot, subset_id, position, page_bytes.min(MAX_PAGE_BYTES) as i64).await?;

    // The rows come as one value, since the driver's cost for each row exceeds the query's.
    let select = query_as(concat!(
        "SELECT COALESCE(string_agg(content, ',') FILTER (WHERE is_deleted = 0), ''),
             '[' || COALESCE(string_agg(content, ',') FILTER (WHERE is_deleted = 1), '') || ']'",
        from_unseen_changes!("$2"),
        "AND change_number < $4"
    ));
    let select = select.bind(subset_id).bind(position.change_number).bind(position.start_change_number);
    let (rows, deleted_keys): (String, String) =
        select.bind(next_change_number.unwrap_or(i64::MAX)).fetch_one(snapshot).await?;
    let deleted_keys = serde_json::from_str(&deleted_keys).map_err(Error::internal)?;
    Ok(ChangePage { rows, deleted_keys, next_change_number })
}

/// The number of the first change that does not fit. A running total would be exact, but costs more than the page.
async fn find_page_end(
    snapshot: &mut Connection,
    subset_id: i64,
    position: &CatalogPosition,
    page_bytes: i64,
) -> Result<Option<i64>> {
    let mut row_count = page_bytes / TYPICAL_ROW_BYTES + 1;
    loop {
        let select = query_as(concat!(
            "SELECT byte_count, (SELECT change_number",
            from_unseen_changes!("last_number"),
            "ORDER BY change_number LIMIT 1)
             FROM (SELECT CAST(COALESCE(SUM(size), 0) AS BIGINT) AS byte_count, MAX(change_number) AS last_number
                   FROM (SELECT change_number, octet_length(content) + 1 AS size",
            from_unseen_changes!("$2"),
            "ORDER BY change_number LIMIT $4) AS candidates) AS page"
        ));
        let select = select.bind(subset_id).bind(position.change_number).bind(position.start_change_number);
        let (byte_count, next_change_number): (i64, _) = select.bind(row_count).fetch_one(&mut *snapshot).await?;
        if byte_count <= page_bytes || row_count == 1 {
            return Ok(next_change_number);
        }
        row_count = (row_count * page_bytes / byte_count * 9 / 10).max(1);
    }
}
