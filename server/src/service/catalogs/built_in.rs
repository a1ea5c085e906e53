//! Copies tables into the built-in catalogs.
//!
//! A catalog is filled at its first grant, and an import then updates it in its own transaction. An upload does not:
//! triggers record the items that any rule changes, and those are copied when a terminal asks for them.

use crate::{
    Error, Result, RowChange, Table,
    domain::catalog::{BuiltInCatalog, Catalog, CatalogChanges},
    repository::{
        Transaction,
        catalogs::{self, changes::write_changes},
        feed, tables,
    },
};

/// Rows for each query, which bounds the memory.
const CHUNK_ROWS: i64 = 1024;

/// Returns the catalog once it equals its table.
pub(super) async fn update_catalog(tx: &mut Transaction, built_in: BuiltInCatalog) -> Result<Catalog> {
    let mut catalog = match catalogs::find_catalog(tx.connection(), built_in.as_str()).await? {
        Some(catalog) => catalog,
        None => create_catalog(tx, built_in).await?,
    };
    if built_in == BuiltInCatalog::Items {
        publish_changed_items(tx, &mut catalog).await?;
    }
    Ok(catalog)
}

/// Call it after `rows` are written to `table`.
pub(in crate::service) async fn publish_table_changes(
    tx: &mut Transaction,
    table: Table,
    rows: &[RowChange],
) -> Result<()> {
    let Some(built_in) = BuiltInCatalog::find_by_table(table) else { return Ok(()) };
    let Some(mut catalog) = catalogs::find_catalog(tx.connection(), built_in.as_str()).await? else { return Ok(()) };
    if built_in == BuiltInCatalog::Items {
        return publish_changed_items(tx, &mut catalog).await;
    }
    let changes = rows.iter().map(|row| {
        let content = row.after.as_deref().map(|cells| built_in.format_row(cells)).transpose();
        Ok((built_in.format_key(row.get_cells()), content.map_err(Error::internal)?))
    });
    let changes = changes.collect::<Result<_>>()?;
    write_changes(tx, &mut catalog, &changes).await.map(drop)
}

async fn create_catalog(tx: &mut Transaction, built_in: BuiltInCatalog) -> Result<Catalog> {
    let mut catalog = catalogs::find_or_insert_catalog(tx, built_in.as_str(), built_in.get_key_member()).await?;
    publish_table(tx, &mut catalog, built_in).await?;
    Ok(catalog)
}

async fn publish_table(tx: &mut Transaction, catalog: &mut Catalog, built_in: BuiltInCatalog) -> Result<()> {
    let mut last_row = None;
    loop {
        let mut rows =
            tables::list_rows_after(tx.connection(), built_in.get_table(), last_row.as_deref(), CHUNK_ROWS).await?;
        if rows.is_empty() {
            return Ok(());
        }
        write_changes(tx, catalog, &format_rows(built_in, &rows)?).await?;
        last_row = rows.pop();
    }
}

/// Afterwards the catalog has the effect of every document so far.
async fn publish_changed_items(tx: &mut Transaction, catalog: &mut Catalog) -> Result<()> {
    catalog.feed_position = Some(feed::get_last_position(tx.connection()).await?);
    catalogs::save_catalog(tx, catalog).await?;
    loop {
        let skus = catalogs::take_changed_skus(tx, CHUNK_ROWS).await?;
        if skus.is_empty() {
            return Ok(());
        }
        let rows = tables::list_items(tx.connection(), skus.iter().map(String::as_str).collect()).await?;
        // An item that the table no longer has is deleted.
        let mut changes: CatalogChanges = skus.into_iter().map(|sku| (sku, None)).collect();
        changes.extend(format_rows(BuiltInCatalog::Items, &rows)?);
        write_changes(tx, catalog, &changes).await?;
    }
}

fn format_rows(built_in: BuiltInCatalog, rows: &[Vec<String>]) -> Result<CatalogChanges> {
    let changes = rows.iter().map(|cells| Ok((built_in.format_key(cells), Some(built_in.format_row(cells)?))));
    changes.collect::<serde_json::Result<_>>().map_err(Error::internal)
}
