//! Catalogs: serving their pages, granting them, and keeping the built-in ones current. `import` loads the others.

mod built_in;
mod grants;
mod pages;

use stowline_protocol::check_label;

pub(super) use self::built_in::publish_table_changes;
pub(crate) use self::{
    grants::{grant_catalog, list_grants, revoke_catalog},
    pages::{PageRefusal, get_page},
};
use super::Context;
use crate::{
    CatalogSummary, Error, Result, Role,
    domain::{
        audit::{AuditAction, AuditEntry},
        catalog::{BuiltInCatalog, Catalog, CatalogChanges, check_custom_name, is_valid_name},
        list::{ListPage, ListQuery},
        user::Actor,
    },
    repository::{
        Connection, Lock, audit,
        catalogs::{self, changes, subsets},
        tables,
    },
};

/// The least role that may read or change the rows of a catalog.
pub(super) const CATALOG_ROLE: Role = Role::Supervisor;

/// The built-in catalogs, then the others by name.
pub(crate) async fn list_catalogs(context: &Context, actor: &Actor) -> Result<Vec<CatalogSummary>> {
    actor.require_role(CATALOG_ROLE)?;
    list_summaries(&mut *context.database.read().await?).await
}

/// The key and the JSON of rows of a catalog that is not built in.
pub(crate) async fn list_rows(
    context: &Context,
    actor: &Actor,
    name: &str,
    query: &ListQuery,
) -> Result<ListPage<(String, String)>> {
    actor.require_role(CATALOG_ROLE)?;
    let mut connection = context.database.read().await?;
    get_custom_catalog(&mut connection, name).await?;
    let subset = subsets::get_whole_subset(&mut connection, name).await?;
    Ok(subsets::list_page(&mut connection, &subset, query).await?.map(|row| (row.key, row.content)))
}

/// Deletes all of the rows or, if a key is unknown, none.
pub(crate) async fn delete_rows(context: &Context, actor: &Actor, name: &str, keys: &[String]) -> Result<()> {
    actor.require_role(CATALOG_ROLE)?;
    let mut tx = context.database.begin(Lock::Documents).await?;
    let mut catalog = get_custom_catalog(tx.connection(), name).await?;
    for key in keys {
        let deletion = CatalogChanges::from([(key.clone(), None)]);
        if check_label("key", key).is_err()
            || changes::write_changes(&mut tx, &mut catalog, &deletion).await?.deleted == 0
        {
            return Err(Error::refused(
                format!("目录 {name} 没有“{key:.80}”这一行"),
                format!("the catalog {name} has no row \"{key:.80}\""),
            ));
        }
    }
    let (action, detail) = (AuditAction::DeleteCatalogRows, keys.join(", "));
    let entry = AuditEntry { actor: &actor.name, action, subject: name, detail: &detail };
    audit::insert_entry(&mut tx, entry, context.now_ms()).await?;
    tx.commit().await
}

/// Revokes its grants too.
pub(crate) async fn delete_catalog(context: &Context, actor: &Actor, name: &str) -> Result<()> {
    actor.require_role(grants::GRANT_ROLE)?;
    let mut tx = context.database.begin(Lock::Documents).await?;
    get_custom_catalog(tx.connection(), name).await?;
    catalogs::delete_catalog(&mut tx, name).await?;
    let entry = AuditEntry { actor: &actor.name, action: AuditAction::DeleteCatalog, subject: name, detail: "" };
    audit::insert_entry(&mut tx, entry, context.now_ms()).await?;
    tx.commit().await
}

async fn list_summaries(connection: &mut Connection) -> Result<Vec<CatalogSummary>> {
    let mut summaries = Vec::new();
    for catalog in BuiltInCatalog::ALL {
        summaries.push(CatalogSummary {
            name: catalog.as_str().to_owned(),
            key_member: catalog.get_key_member().to_owned(),
            row_count: tables::count_rows(connection, catalog.get_table()).await?,
        });
    }
    let stored = catalogs::list_catalogs(connection).await?;
    summaries.extend(stored.into_iter().filter(|summary| summary.name.parse::<BuiltInCatalog>().is_err()));
    Ok(summaries)
}

/// Refuses a name that is built in or unknown.
async fn get_custom_catalog(connection: &mut Connection, name: &str) -> Result<Catalog> {
    check_custom_name(name)?;
    if let Some(catalog) = catalogs::find_catalog(connection, name).await? {
        return Ok(catalog);
    }
    let known = Vec::from_iter(list_summaries(connection).await?.into_iter().map(|summary| summary.name)).join(", ");
    Err(Error::refused(
        format!("没有目录 {name}。现有目录：{known}"),
        format!("there is no catalog {name}: the catalogs are {known}"),
    ))
}

async fn has_catalog(connection: &mut Connection, name: &str) -> Result<bool> {
    Ok(name.parse::<BuiltInCatalog>().is_ok()
        || (is_valid_name(name) && catalogs::find_catalog(connection, name).await?.is_some()))
}
