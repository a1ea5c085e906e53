//! Which terminal may read which rows of which catalog.

use std::collections::BTreeSet;

use serde_json::Value;
use stowline_protocol::TerminalId;

use super::{built_in, get_custom_catalog};
use crate::{
    CatalogGrant, Error, Result, Role, RowFilter,
    domain::{
        audit::{AuditAction, AuditChanges, AuditEntry, ValueChange},
        catalog::{BuiltInCatalog, is_valid_name},
        user::Actor,
    },
    repository::{
        Lock, Transaction, audit,
        catalogs::{
            grants::{self, StoredGrant},
            subsets::{self, RowScan, Subset},
        },
    },
    service::Context,
};

pub(super) const GRANT_ROLE: Role = Role::Admin;

/// Replaces the terminal's earlier grant of the catalog. Repeating a grant changes nothing, so it causes no full copy.
pub(crate) async fn grant_catalog(
    context: &Context,
    actor: &Actor,
    terminal_id: &TerminalId,
    name: &str,
    filter: &RowFilter,
) -> Result<CatalogGrant> {
    actor.require_role(GRANT_ROLE)?;
    let mut tx = context.database.begin(Lock::Documents).await?;
    let catalog = match name.parse() {
        Ok(built_in) => built_in::update_catalog(&mut tx, built_in).await?,
        Err(_) => get_custom_catalog(tx.connection(), name).await?,
    };
    let old_filter = grants::find_grant(tx.connection(), terminal_id, name).await?.map(|grant| grant.subset.filter);
    if old_filter.as_ref() != Some(filter) {
        let grant = StoredGrant {
            grant_id: context.settings.sync_tokens.generate()?,
            start_change_number: catalog.last_change_number,
            subset: find_or_create_subset(&mut tx, name, filter).await?,
            catalog,
        };
        let now = context.now_ms();
        grants::upsert_grant(&mut tx, terminal_id, &grant, now).await?;
        record_change(&mut tx, actor, terminal_id, name, [old_filter.as_ref(), Some(filter)], now).await?;
    }
    let mut grants = grants::list_grants(tx.connection()).await?.into_iter();
    let grant = grants.find(|grant| grant.terminal_id == terminal_id.as_str() && grant.catalog == name);
    tx.commit().await?;
    grant.ok_or_else(|| Error::internal(format!("the grant of {name} to {terminal_id} was not stored")))
}

pub(crate) async fn revoke_catalog(
    context: &Context,
    actor: &Actor,
    terminal_id: &TerminalId,
    name: &str,
) -> Result<()> {
    actor.require_role(GRANT_ROLE)?;
    let mut tx = context.database.begin(Lock::Documents).await?;
    let grant = if is_valid_name(name) { grants::find_grant(tx.connection(), terminal_id, name).await? } else { None };
    let grant = grant.ok_or_else(|| {
        Error::refused(
            format!("{terminal_id} 没有目录 {name:.80} 的授权"),
            format!("{terminal_id} has no grant of the catalog {name:.80}"),
        )
    })?;
    grants::delete_grant(&mut tx, terminal_id, name).await?;
    record_change(&mut tx, actor, terminal_id, name, [Some(&grant.subset.filter), None], context.now_ms()).await?;
    tx.commit().await
}

/// By terminal and catalog.
pub(crate) async fn list_grants(context: &Context, actor: &Actor) -> Result<Vec<CatalogGrant>> {
    actor.require_role(GRANT_ROLE)?;
    grants::list_grants(&mut *context.database.read().await?).await
}

/// Refuses a filter on a member that no row has.
async fn find_or_create_subset(tx: &mut Transaction, name: &str, filter: &RowFilter) -> Result<Subset> {
    let mut stored_subsets = subsets::list_subsets(tx.connection(), name).await?.into_iter();
    if let Some(subset) = stored_subsets.find(|subset| subset.filter == *filter) {
        return Ok(subset);
    }
    let built_in_members = name.parse().into_iter().flat_map(BuiltInCatalog::list_members);
    let mut known_members: BTreeSet<_> = built_in_members.map(str::to_owned).collect();
    let mut scan = RowScan::new(&subsets::get_whole_subset(tx.connection(), name).await?);
    let mut subset = subsets::insert_subset(tx, name, filter.clone()).await?;
    while let Some(rows) = scan.read_chunk(tx.connection()).await? {
        let mut matching_rows = Vec::new();
        for row in rows {
            let members: Value = serde_json::from_str(&row.content).map_err(Error::internal)?;
            matching_rows.extend(filter.matches(&members).then_some(row));
            if let Value::Object(members) = members {
                known_members.extend(members.into_iter().map(|(member, _)| member));
            }
        }
        subsets::copy_rows(tx, &mut subset, &matching_rows).await?;
    }
    if let Some(member) = filter.list_members().find(|&member| !known_members.contains(member)) {
        let known = Vec::from_iter(known_members).join(", ");
        return Err(Error::refused(
            format!("目录 {name} 没有任何一行含字段 {member:.80}。现有字段：{known:.400}"),
            format!("no row of the catalog {name} has the field {member:.80}: its fields are {known:.400}"),
        ));
    }
    subsets::save_row_counts(tx, std::slice::from_ref(&subset)).await?;
    Ok(subset)
}

/// `filters` are the old one and the new one, each `None` if there is no grant.
async fn record_change(
    tx: &mut Transaction,
    actor: &Actor,
    terminal_id: &TerminalId,
    name: &str,
    filters: [Option<&RowFilter>; 2],
    now: i64,
) -> Result<()> {
    let action = if filters[1].is_some() { AuditAction::GrantCatalog } else { AuditAction::RevokeCatalog };
    let [old, new] = filters.map(|filter| filter.map(RowFilter::to_string).unwrap_or_default());
    let entry = AuditEntry { actor: &actor.name, action, subject: terminal_id.as_str(), detail: name };
    let changes = AuditChanges::from_iter([ValueChange::new("", "grantedRows", old, new)]);
    audit::insert_entry_with_changes(tx, entry, &changes, now).await
}
