//! The table `catalog_grants`.

use sqlx::{FromRow, Row, any::AnyRow, query, query_as};
use stowline_protocol::TerminalId;

use super::subsets::{Subset, delete_unused_subsets};
use crate::{
    CatalogGrant, Result,
    domain::catalog::Catalog,
    repository::{Connection, Transaction},
};

/// A grant, with the state of its catalog and subset.
pub(crate) struct StoredGrant {
    pub(crate) grant_id: String,
    /// The catalog's last change before the grant. The terminal may not learn of rows that were deleted by then.
    pub(crate) start_change_number: i64,
    pub(crate) catalog: Catalog,
    pub(crate) subset: Subset,
}

pub(crate) async fn find_grant(
    connection: &mut Connection,
    terminal_id: &TerminalId,
    catalog: &str,
) -> Result<Option<StoredGrant>> {
    let select = query_as(
        "SELECT * FROM catalog_grants JOIN catalog_subsets ON id = subset_id JOIN catalogs ON name = $2
         WHERE terminal_id = $1 AND catalog_grants.catalog = $2",
    );
    Ok(select.bind(terminal_id.as_str()).bind(catalog).fetch_optional(connection).await?)
}

/// Replaces the terminal's earlier grant of the catalog.
pub(crate) async fn upsert_grant(
    tx: &mut Transaction,
    terminal_id: &TerminalId,
    grant: &StoredGrant,
    now: i64,
) -> Result<()> {
    query(
        "INSERT INTO catalog_grants (terminal_id, catalog, subset_id, grant_id, start_change_number, granted_at)
         VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (terminal_id, catalog) DO UPDATE SET subset_id = $3, grant_id = $4, start_change_number = $5,
             granted_at = $6",
    )
    .bind(terminal_id.as_str())
    .bind(&grant.catalog.name)
    .bind(grant.subset.id)
    .bind(&grant.grant_id)
    .bind(grant.start_change_number)
    .bind(now)
    .execute(tx.connection())
    .await?;
    delete_unused_subsets(tx).await
}

pub(crate) async fn delete_grant(tx: &mut Transaction, terminal_id: &TerminalId, catalog: &str) -> Result<()> {
    let delete = query("DELETE FROM catalog_grants WHERE terminal_id = $1 AND catalog = $2");
    delete.bind(terminal_id.as_str()).bind(catalog).execute(tx.connection()).await?;
    delete_unused_subsets(tx).await
}

/// By terminal and catalog.
pub(crate) async fn list_grants(connection: &mut Connection) -> Result<Vec<CatalogGrant>> {
    let select = query_as(
        "SELECT terminal_id, granted_at, catalog_subsets.*, (
             SELECT COUNT(*) FROM tokens WHERE holder = terminal_id AND scope = 'terminal' AND revoked_at IS NULL
         ) AS token_count
         FROM catalog_grants JOIN catalog_subsets ON id = subset_id ORDER BY terminal_id, catalog_subsets.catalog",
    );
    Ok(select.fetch_all(connection).await?)
}

impl FromRow<'_, AnyRow> for StoredGrant {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self {
            grant_id: row.try_get("grant_id")?,
            start_change_number: row.try_get("start_change_number")?,
            catalog: Catalog::from_row(row)?,
            subset: Subset::from_row(row)?,
        })
    }
}

impl FromRow<'_, AnyRow> for CatalogGrant {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        let Subset { filter, row_count, .. } = Subset::from_row(row)?;
        Ok(Self {
            terminal_id: row.try_get("terminal_id")?,
            catalog: row.try_get("catalog")?,
            filter,
            row_count,
            granted_at: row.try_get("granted_at")?,
            is_enrolled: row.try_get::<i64, _>("token_count")? > 0,
        })
    }
}
