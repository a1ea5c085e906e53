//! The table `sync_conflict`: documents that are, or once were, held.

use sqlx::{query, query_as, query_scalar};

use super::{Connection, Select, Transaction, documents::select_verdicts, search::format_term_condition};
use crate::{
    Hold, Result,
    domain::{
        document::Document,
        hold::HoldQueue,
        list::{ListPage, ListQuery},
        search::list_number_parts,
        secret,
        verdict::StoredVerdict,
    },
};

/// A query for open holds, followed by `$suffix`.
macro_rules! select_open_holds {
    ($suffix:literal) => {
        concat!(
            "SELECT fingerprint AS hold_id, doc_no, kind, operator, cause, reason, held_at, escalated_at, required_role
             FROM sync_conflict JOIN documents USING (doc_no, fingerprint) WHERE decided_at IS NULL ",
            $suffix
        )
    };
}

/// Oldest first.
pub(crate) async fn list_open_holds(connection: &mut Connection) -> Result<Vec<Hold>> {
    Ok(query_as(select_open_holds!("ORDER BY held_at, doc_no, fingerprint")).fetch_all(connection).await?)
}

/// Oldest first. The filters are `cause`, `terminal` and `escalated`.
pub(crate) async fn list_queue(
    connection: &mut Connection,
    queue: HoldQueue,
    query: &ListQuery,
) -> Result<ListPage<Hold>> {
    for terms in query.list_term_sets() {
        let page = list_matching_holds(connection, queue, query, &terms).await?;
        if page.may_have_rows() {
            return Ok(page);
        }
    }
    Ok(ListPage::default())
}

async fn list_matching_holds(
    connection: &mut Connection,
    queue: HoldQueue,
    query: &ListQuery,
    terms: &[&str],
) -> Result<ListPage<Hold>> {
    let mut select = Select::default();
    select.add_condition(match queue {
        HoldQueue::Problems => "decided_at IS NULL AND cause <> 'approval'",
        HoldQueue::Approvals => "decided_at IS NULL AND cause = 'approval'",
    });
    select.add_filter("cause = ?", query.get_filter("cause"));
    select.add_search(&["SUBSTR(doc_no, 1, 6)"], query.get_filter("terminal").unwrap_or_default());
    select.add_time_filter("held_at", query);
    if let Some(escalated) = query.get_filter("escalated") {
        select.add_condition(if escalated == "yes" { "escalated_at IS NOT NULL" } else { "escalated_at IS NULL" });
    }
    for term in terms {
        let mut matches = vec![select.format_search(&["operator", "reason"], term)];
        matches.extend(list_number_parts(term).iter().map(|part| select.format_search(&["doc_no"], part)));
        let has_term = format_term_condition(connection, &mut select, term).await?;
        select.add_condition(&format!(
            "EXISTS (SELECT 1 FROM documents WHERE doc_no = sync_conflict.doc_no AND fingerprint = sync_conflict.fingerprint
                 AND ({} OR EXISTS (SELECT 1 FROM search_terms WHERE {has_term} AND entry_id = search_id)))",
            matches.join(" OR "),
        ));
    }
    // Only the rows of the page are joined with their documents.
    let clauses = ["fingerprint", "sync_conflict", "held_at, doc_no, fingerprint"];
    let ListPage::<(String,)> { rows: ids, total, is_total_exact } =
        select.fetch_page(connection, clauses, query.range).await?;
    let ids = ids.iter().map(|(id,)| id.as_str()).collect();
    let mut rows: Vec<Hold> = connection.select_by_keys(select_open_holds!("AND fingerprint IN ({keys})"), ids).await?;
    rows.sort_unstable_by(|a, b| (a.held_at, &a.doc_no, &a.hold_id).cmp(&(b.held_at, &b.doc_no, &b.hold_id)));
    Ok(ListPage { rows, total, is_total_exact })
}

/// The number of open holds for each terminal id that starts a number.
pub(crate) async fn count_by_terminal(connection: &mut Connection) -> Result<Vec<(String, i64)>> {
    let select =
        query_as("SELECT SUBSTR(doc_no, 1, 6), COUNT(*) FROM sync_conflict WHERE decided_at IS NULL GROUP BY 1");
    Ok(select.fetch_all(connection).await?)
}

pub(crate) async fn load_documents(connection: &mut Connection, hold_ids: Vec<&str>) -> Result<Vec<Document>> {
    let sql = "SELECT * FROM sync_conflict JOIN documents USING (doc_no, fingerprint) WHERE fingerprint IN ({keys})";
    connection.select_by_keys(sql, hold_ids).await
}

/// When the document was last held, if it ever was.
pub(crate) async fn find_hold_time(connection: &mut Connection, hold_id: &str) -> Result<Option<i64>> {
    let select = query_scalar("SELECT held_at FROM sync_conflict WHERE fingerprint = $1");
    Ok(select.bind(hold_id).fetch_optional(connection).await?)
}

pub(crate) async fn find_open_hold(connection: &mut Connection, hold_id: &str) -> Result<Option<Hold>> {
    if !secret::is_well_formed(hold_id) {
        return Ok(None);
    }
    Ok(query_as(select_open_holds!("AND fingerprint = $1")).bind(hold_id).fetch_optional(connection).await?)
}

/// The verdicts of those of `hold_ids` that are decided.
pub(crate) async fn list_decided_verdicts(tx: &mut Transaction, hold_ids: &[String]) -> Result<Vec<StoredVerdict>> {
    tx.select_by_keys(
        select_verdicts!(
            "JOIN sync_conflict USING (doc_no, fingerprint) WHERE fingerprint IN ({keys}) AND decided_at IS NOT NULL"
        ),
        hold_ids.iter().map(String::as_str).filter(|id| secret::is_well_formed(id)).collect(),
    )
    .await
}

pub(crate) async fn mark_decided(tx: &mut Transaction, hold_id: &str, now: i64) -> Result<()> {
    let update = query("UPDATE sync_conflict SET decided_at = $1 WHERE fingerprint = $2");
    update.bind(now).bind(hold_id).execute(tx.connection()).await?;
    Ok(())
}

/// Escalates the open holds from `held_before` or earlier, and returns their document numbers.
pub(crate) async fn escalate_holds(tx: &mut Transaction, held_before: i64, now: i64) -> Result<Vec<String>> {
    let update = query_scalar(
        "UPDATE sync_conflict SET escalated_at = $1 WHERE decided_at IS NULL AND escalated_at IS NULL AND held_at <= $2
         RETURNING doc_no",
    );
    Ok(update.bind(now).bind(held_before).fetch_all(tx.connection()).await?)
}
