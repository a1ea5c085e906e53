//! The table `audit`.

use sqlx::{query, query_as};

use super::{Connection, Lock, Select, Transaction};
use crate::{
    Error, Result,
    domain::{
        audit::{AuditChanges, AuditEntry, AuditRecord},
        list::{ListPage, ListQuery},
        search::list_number_parts,
    },
};

/// Call it as the last write of a transaction: other audited actions wait from here until the commit.
pub(crate) async fn insert_entry(tx: &mut Transaction, entry: AuditEntry<'_>, now: i64) -> Result<()> {
    insert_row(tx, entry, None, now).await
}

/// Like [`insert_entry`], for an action that changed values.
pub(crate) async fn insert_entry_with_changes(
    tx: &mut Transaction,
    entry: AuditEntry<'_>,
    changes: &AuditChanges,
    now: i64,
) -> Result<()> {
    insert_row(tx, entry, Some(serde_json::to_string(changes).map_err(Error::internal)?), now).await
}

async fn insert_row(tx: &mut Transaction, entry: AuditEntry<'_>, changes: Option<String>, now: i64) -> Result<()> {
    tx.acquire_lock(Lock::AuditIds).await?;
    query(
        "INSERT INTO audit (id, acted_at, actor, act, subject, detail, changes)
         SELECT COALESCE(MAX(id), 0) + 1, $1, $2, $3, $4, $5, $6 FROM audit",
    )
    .bind(now)
    .bind(entry.actor)
    .bind(entry.action.as_str())
    .bind(entry.subject)
    .bind(entry.detail)
    .bind(changes)
    .execute(tx.connection())
    .await?;
    Ok(())
}

/// Newest first. The filters are `action` and `actor`.
pub(crate) async fn list_records(connection: &mut Connection, query: &ListQuery) -> Result<ListPage<AuditRecord>> {
    for terms in query.list_term_sets() {
        let page = list_matching_records(connection, query, &terms).await?;
        if page.may_have_rows() {
            return Ok(page);
        }
    }
    Ok(ListPage::default())
}

async fn list_matching_records(
    connection: &mut Connection,
    query: &ListQuery,
    terms: &[&str],
) -> Result<ListPage<AuditRecord>> {
    let mut select = Select::default();
    for term in terms {
        let mut matches = vec![select.format_search(&["subject", "actor", "detail", "changes"], term)];
        matches.extend(list_number_parts(term).iter().map(|part| select.format_search(&["subject"], part)));
        select.add_condition(&matches.join(" OR "));
    }
    select.add_filter("act = ?", query.get_filter("action"));
    select.add_filter("LOWER(actor) = LOWER(?)", query.get_filter("actor"));
    select.add_time_filter("acted_at", query);
    select.fetch_page(connection, ["*, act AS action", "audit", "id DESC"], query.range).await
}

/// Oldest first.
pub(crate) async fn list_records_by_subject(connection: &mut Connection, subject: &str) -> Result<Vec<AuditRecord>> {
    let select = query_as("SELECT *, act AS action FROM audit WHERE subject = $1 ORDER BY id");
    Ok(select.bind(subject).fetch_all(connection).await?)
}
