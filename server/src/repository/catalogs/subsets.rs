//! The table `catalog_subsets`, and reading a subset's current rows.

use sqlx::{FromRow, Row, any::AnyRow, query, query_as, query_scalar};

use crate::{
    Error, Result, RowFilter,
    domain::{
        list::{ListPage, ListQuery},
        macros::from_row,
    },
    repository::{Connection, Select, Transaction},
    row,
};

/// Bounds the memory of a scan.
const SCAN_CHUNK_ROWS: i64 = 1024;

pub(crate) struct Subset {
    pub(crate) id: i64,
    pub(crate) filter: RowFilter,
    pub(crate) row_count: i64,
}

impl FromRow<'_, AnyRow> for Subset {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        let filter = serde_json::from_str(&row.try_get::<String, _>("row_filter")?);
        let filter = filter.map_err(|error| sqlx::Error::Decode(error.into()))?;
        Ok(Self { id: row.try_get("id")?, filter, row_count: row.try_get("row_count")? })
    }
}

from_row! {
    pub(crate) struct StoredRow {
        pub(crate) key: String,
        pub(crate) change_number: i64,
        pub(crate) content: String,
    }
}

pub(crate) async fn list_subsets(connection: &mut Connection, catalog: &str) -> Result<Vec<Subset>> {
    Ok(query_as("SELECT * FROM catalog_subsets WHERE catalog = $1").bind(catalog).fetch_all(connection).await?)
}

/// The subset that has every row of a stored catalog.
pub(crate) async fn get_whole_subset(connection: &mut Connection, catalog: &str) -> Result<Subset> {
    let select = query_as("SELECT * FROM catalog_subsets WHERE catalog = $1 AND row_filter = '{}'");
    Ok(select.bind(catalog).fetch_one(connection).await?)
}

/// The new subset has no rows.
pub(crate) async fn insert_subset(tx: &mut Transaction, catalog: &str, filter: RowFilter) -> Result<Subset> {
    let insert = query_scalar(
        "INSERT INTO catalog_subsets (id, catalog, row_filter, row_count)
         SELECT COALESCE(MAX(id), 0) + 1, $1, $2, 0 FROM catalog_subsets RETURNING id",
    );
    let insert = insert.bind(catalog).bind(serde_json::to_string(&filter).map_err(Error::internal)?);
    Ok(Subset { id: insert.fetch_one(tx.connection()).await?, filter, row_count: 0 })
}

/// Adds rows of the whole catalog to a new subset, under their change numbers.
pub(crate) async fn copy_rows(tx: &mut Transaction, subset: &mut Subset, rows: &[StoredRow]) -> Result<()> {
    subset.row_count += rows.len() as i64;
    let rows = rows.iter().map(|row| row![&row.key, subset.id, row.change_number, 0, &row.content]);
    let insert = "INSERT INTO catalog_rows (key, subset_id, change_number, is_deleted, content) VALUES {rows}";
    tx.write_rows(insert, &Vec::from_iter(rows)).await
}

pub(crate) async fn save_row_counts(tx: &mut Transaction, subsets: &[Subset]) -> Result<()> {
    tx.write_rows(
        "UPDATE catalog_subsets SET row_count = counts.column2 FROM (VALUES {rows}) AS counts
         WHERE id = counts.column1 AND row_count <> counts.column2",
        &Vec::from_iter(subsets.iter().map(|subset| row![subset.id, subset.row_count])),
    )
    .await
}

/// Deletes the filtered subsets that no grant refers to.
pub(super) async fn delete_unused_subsets(tx: &mut Transaction) -> Result<()> {
    let delete = query_scalar(
        "DELETE FROM catalog_subsets WHERE row_filter <> '{}' AND id NOT IN (SELECT subset_id FROM catalog_grants)
         RETURNING id",
    );
    let subset_ids: Vec<i64> = delete.fetch_all(tx.connection()).await?;
    for subset_id in subset_ids {
        query("DELETE FROM catalog_rows WHERE subset_id = $1").bind(subset_id).execute(tx.connection()).await?;
    }
    Ok(())
}

/// Reads a subset's rows in chunks, in the order of their change numbers.
pub(crate) struct RowScan {
    subset_id: i64,
    last_change_number: i64,
}

impl RowScan {
    pub(crate) fn new(subset: &Subset) -> Self {
        Self { subset_id: subset.id, last_change_number: 0 }
    }

    pub(crate) async fn read_chunk(&mut self, connection: &mut Connection) -> Result<Option<Vec<StoredRow>>> {
        let select = query_as(
            "SELECT key, change_number, content FROM catalog_rows
             WHERE subset_id = $1 AND change_number > $2 AND is_deleted = 0 ORDER BY change_number LIMIT $3",
        );
        let select = select.bind(self.subset_id).bind(self.last_change_number).bind(SCAN_CHUNK_ROWS);
        let rows: Vec<StoredRow> = select.fetch_all(connection).await?;
        let Some(last_row) = rows.last() else { return Ok(None) };
        self.last_change_number = last_row.change_number;
        Ok(Some(rows))
    }
}

/// By key. The search covers a row's JSON.
pub(crate) async fn list_page(
    connection: &mut Connection,
    subset: &Subset,
    query: &ListQuery,
) -> Result<ListPage<StoredRow>> {
    let mut select = Select::default();
    select.add_filter("subset_id = ? AND is_deleted = 0", Some(subset.id));
    select.add_search(&["content"], &query.search);
    select.fetch_page(connection, ["key, change_number, content", "catalog_rows", "key"], query.range).await
}
