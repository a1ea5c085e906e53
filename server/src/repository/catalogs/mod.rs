//! The tables of catalogs.
//!
//! Each change to a row takes the catalog's next change number, and a deleted row stays as a tombstone. Reading rows in
//! that order up to the last number therefore yields the catalog as it is then, whatever changed between the reads.
//!
//! Rows are stored once for each subset that they are in. A subset has tombstones only for rows that it once had, so a
//! terminal that reads one learns no other key, and its pages cost no more for a larger catalog.
//!
//! Every write needs [`Lock::Documents`](super::Lock::Documents).

pub(crate) mod changes;
pub(crate) mod grants;
pub(crate) mod pages;
mod publish;
pub(crate) mod subsets;

use sqlx::{query, query_as, query_scalar};

use super::{Connection, Transaction};
use crate::{
    CatalogSummary, Result, RowFilter,
    domain::{catalog::Catalog, secret},
};

pub(crate) async fn find_catalog(connection: &mut Connection, name: &str) -> Result<Option<Catalog>> {
    Ok(query_as("SELECT * FROM catalogs WHERE name = $1").bind(name).fetch_optional(connection).await?)
}

/// Creates an empty catalog if there is none. Refuses a stored one that has another key.
pub(crate) async fn find_or_insert_catalog(tx: &mut Transaction, name: &str, key_member: &str) -> Result<Catalog> {
    if let Some(catalog) = find_catalog(tx.connection(), name).await? {
        catalog.check_key_member(key_member)?;
        return Ok(catalog);
    }
    let catalog = Catalog {
        name: name.to_owned(),
        key_member: key_member.to_owned(),
        last_change_number: 0,
        version_digest: secret::compute_digest(name),
        feed_position: None,
    };
    save_catalog(tx, &catalog).await?;
    subsets::insert_subset(tx, name, RowFilter::default()).await?;
    Ok(catalog)
}

pub(crate) async fn save_catalog(tx: &mut Transaction, catalog: &Catalog) -> Result<()> {
    query(tx.combine_writes(
        "INSERT INTO catalog_versions (catalog, digest) VALUES ($1, $4) ON CONFLICT DO NOTHING",
        "INSERT INTO catalogs (name, key_member, last_change_number, version_digest, feed_position)
         VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (name) DO UPDATE SET last_change_number = $3, version_digest = $4, feed_position = $5",
    ))
    .bind(&catalog.name)
    .bind(&catalog.key_member)
    .bind(catalog.last_change_number)
    .bind(&catalog.version_digest)
    .bind(catalog.feed_position)
    .execute(tx.connection())
    .await?;
    Ok(())
}

/// Whether the catalog has ever had the version `digest`.
pub(crate) async fn has_version(connection: &mut Connection, name: &str, digest: &str) -> Result<bool> {
    let select = query("SELECT 1 FROM catalog_versions WHERE catalog = $1 AND digest = $2");
    Ok(select.bind(name).bind(digest).fetch_optional(connection).await?.is_some())
}

/// Removes up to `limit` SKUs from `changed_items`, and returns them.
pub(crate) async fn take_changed_skus(tx: &mut Transaction, limit: i64) -> Result<Vec<String>> {
    let delete = query_scalar(
        "DELETE FROM changed_items WHERE sku IN (SELECT sku FROM changed_items ORDER BY sku LIMIT $1) RETURNING sku",
    );
    Ok(delete.bind(limit).fetch_all(tx.connection()).await?)
}

pub(crate) async fn has_changed_skus(connection: &mut Connection) -> Result<bool> {
    Ok(query("SELECT 1 FROM changed_items LIMIT 1").fetch_optional(connection).await?.is_some())
}

/// By name.
pub(crate) async fn list_catalogs(connection: &mut Connection) -> Result<Vec<CatalogSummary>> {
    let select = query_as(
        "SELECT name, key_member, row_count FROM catalogs JOIN catalog_subsets ON catalog = name
         WHERE row_filter = '{}' ORDER BY name",
    );
    Ok(select.fetch_all(connection).await?)
}

/// Deletes its rows and its grants too.
pub(crate) async fn delete_catalog(tx: &mut Transaction, name: &str) -> Result<()> {
    for sql in [
        "DELETE FROM catalog_rows WHERE subset_id IN (SELECT id FROM catalog_subsets WHERE catalog = $1)",
        "DELETE FROM catalog_subsets WHERE catalog = $1",
        "DELETE FROM catalog_grants WHERE catalog = $1",
        "DELETE FROM catalog_versions WHERE catalog = $1",
        "DELETE FROM catalogs WHERE name = $1",
    ] {
        query(sql).bind(name).execute(tx.connection()).await?;
    }
    Ok(())
}
