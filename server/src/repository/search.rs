//! Queries on the search index.
//!
//! Part of a number or of an operator's name is found by one scan of the entries, newest first. An id is looked up.

use sqlx::{query, query_scalar};
use stowline_protocol::TerminalId;

use super::{Connection, Select, search_index::get_last_id};
use crate::{
    Result,
    domain::{
        document::{DocumentSummary, JudgedDocument},
        list::{ListPage, ListQuery, PageRange},
        search::{compute_name_key, create_term, list_number_parts},
        verdict::StoredOutcome,
    },
};

/// Counting stops this many rows after the requested range.
const COUNT_LIMIT: i64 = 10_000;

/// A term covers this many of the items and pupils that it describes, since each adds all of its documents to the query.
const MAX_MATCHED_IDS: usize = 200;

/// Documents that are read at once, which bounds the memory for their payloads.
const READ_CHUNK_ROWS: usize = 128;

/// Newest first. The filters are `outcome`, `kind`, `operator` and `terminal`.
pub(crate) async fn search_documents(
    connection: &mut Connection,
    query: &ListQuery,
) -> Result<ListPage<DocumentSummary>> {
    for terms in query.list_term_sets() {
        let page = list_matching_documents(connection, query, &terms).await?;
        if page.may_have_rows() {
            return Ok(page);
        }
    }
    Ok(ListPage::default())
}

async fn list_matching_documents(
    connection: &mut Connection,
    query: &ListQuery,
    terms: &[&str],
) -> Result<ListPage<DocumentSummary>> {
    let mut select = create_filters(query);
    let alternatives = match terms {
        [] => vec!["TRUE".to_owned()],
        [term] => list_search_conditions(connection, &mut select, term).await?,
        _ => vec![format_intersection(connection, &mut select, terms).await?],
    };
    let PageRange { limit, offset } = query.range;
    let (ids, total, is_total_exact) = if terms.is_empty() && !select.has_conditions() {
        // Ids have no gaps.
        let total = get_last_id(connection).await?;
        ((1..=total - offset).rev().take(limit as usize).collect(), total, true)
    } else {
        let (filters, max_count) = (select.format_conditions(), offset + limit + COUNT_LIMIT);
        let branches = alternatives.iter().map(|condition| {
            format!(
                "SELECT id FROM (
                     SELECT id FROM search_entries WHERE ({condition}) AND {filters} ORDER BY id DESC LIMIT {max_count}
                 ) AS branch"
            )
        });
        let sql = format!(
            "SELECT CAST(id AS BIGINT), COUNT(*) OVER () FROM ({}) AS found ORDER BY id DESC LIMIT {limit} OFFSET {offset}",
            branches.collect::<Vec<_>>().join(" UNION "),
        );
        let rows: Vec<(i64, i64)> = select.fetch_all(connection, sql).await?;
        let count = rows.first().map_or(0, |&(_, count)| count);
        let total = if count < max_count { count } else { offset + limit.max(COUNT_LIMIT) };
        (rows.into_iter().map(|(id, _)| id).collect::<Vec<_>>(), total, count < max_count && select.is_complete())
    };
    Ok(ListPage { rows: load_summaries(connection, &ids).await?, total, is_total_exact })
}

/// The latest `limit` documents that have `term`, newest first.
pub(crate) async fn list_by_term(connection: &mut Connection, term: &str, limit: i64) -> Result<Vec<DocumentSummary>> {
    let select = query_scalar(
        "SELECT CAST(entry_id AS BIGINT) FROM search_terms WHERE term = $1 ORDER BY search_terms.entry_id DESC LIMIT $2",
    );
    let ids: Vec<i64> = select.bind(term).bind(limit).fetch_all(&mut *connection).await?;
    load_summaries(connection, &ids).await
}

fn create_filters(query: &ListQuery) -> Select<'_> {
    let mut select = Select::default();
    select.add_filter("kind = ?", query.get_filter("kind"));
    select.add_filter("operator_key = ?", query.get_filter("operator").map(compute_name_key));
    let terminal_id = query.get_filter("terminal").map(|id| id.parse::<TerminalId>());
    // No number starts with a dash, so an invalid id matches nothing.
    select.add_filter("doc_no LIKE ?", terminal_id.map(|id| id.map_or_else(|_| "-".to_owned(), |id| format!("{id}%"))));
    select.add_time_filter("business_time", query);
    match query.get_filter("outcome") {
        Some(outcome) if outcome == StoredOutcome::Applied.as_str() => select.add_condition(
            "feed_position IS NOT NULL OR NOT EXISTS (SELECT 1 FROM documents WHERE position IS NULL AND search_id = id)",
        ),
        outcome => select.add_filter("id IN (SELECT search_id FROM documents WHERE position IS NULL AND outcome = ?)", outcome),
    }
    select
}

/// A document matches if it meets one of the returned conditions. They are separate queries, so that each has its own plan.
async fn list_search_conditions(
    connection: &mut Connection,
    select: &mut Select<'_>,
    search: &str,
) -> Result<Vec<String>> {
    let has_term = format_term_condition(connection, select, search).await?;
    let mut conditions = vec![format!("id IN (SELECT entry_id FROM search_terms WHERE {has_term})")];

    // The scan costs by the comparison, so it has only those that can match.
    let (parts, operator_key) = (list_number_parts(search), compute_name_key(search));
    let mut matches = Vec::new();
    if let Some(first_part) = parts.first()
        && has_name_containing(connection, first_part.trim_end_matches(|char: char| char.is_ascii_digit())).await?
    {
        let mut format_match = |part: &str| format!("doc_no LIKE {}", select.bind(format!("%{part}%")));
        let alternatives: Vec<_> = parts.iter().map(|part| format_match(part)).collect();
        matches.push(format!("{} AND ({})", format_match(find_selective_part(&parts)), alternatives.join(" OR ")));
    }
    if !operator_key.is_empty() && has_name_containing(connection, &operator_key).await? {
        matches.push(format!("operator_key LIKE {}", select.bind(format!("%{operator_key}%"))));
    }
    conditions.extend((!matches.is_empty()).then(|| matches.join(" OR ")));
    Ok(conditions)
}

/// The condition that an entry matches every one of `terms`.
async fn format_intersection(connection: &mut Connection, select: &mut Select<'_>, terms: &[&str]) -> Result<String> {
    let mut id_queries = Vec::new();
    for term in terms {
        let conditions = list_search_conditions(connection, select, term).await?;
        let branches = conditions.iter().map(|condition| format!("SELECT id FROM search_entries WHERE {condition}"));
        id_queries.push(format!("SELECT id FROM ({}) AS matches", Vec::from_iter(branches).join(" UNION ALL ")));
    }
    Ok(format!("id IN ({})", id_queries.join(" INTERSECT ")))
}

/// The condition that a row of `search_terms` is the id `search`, or an item or a pupil that `search` describes.
pub(super) async fn format_term_condition(
    connection: &mut Connection,
    select: &mut Select<'_>,
    search: &str,
) -> Result<String> {
    let term = create_term(search);
    // The whole SKU `A-1` does not also mean `A-10`.
    let find_id =
        query("SELECT 1 FROM items WHERE match_key = $1 UNION ALL SELECT 1 FROM lesson_packs WHERE match_key = $1");
    let mut ids = Vec::new();
    if find_id.bind(&term).fetch_optional(&mut *connection).await?.is_none() {
        ids = list_matching_ids(connection, search).await?;
    }
    if ids.len() > MAX_MATCHED_IDS {
        ids.truncate(MAX_MATCHED_IDS);
        select.mark_incomplete();
    }
    let placeholders = ids.into_iter().chain([term]).map(|id| select.bind(id));
    Ok(format!("term IN ({})", Vec::from_iter(placeholders).join(", ")))
}

/// The match keys of the items and pupils whose name or id, with or without hyphens, contains `search`. It returns one
/// more than [`MAX_MATCHED_IDS`] at most.
async fn list_matching_ids(connection: &mut Connection, search: &str) -> Result<Vec<String>> {
    let mut select = Select::default();
    let sql = format!(
        "SELECT match_key FROM items WHERE {} UNION ALL SELECT match_key FROM lesson_packs WHERE {} LIMIT {}",
        select.format_search(&["name", "sku", "REPLACE(sku, '-', '')"], search),
        select.format_search(&["name", "student_id", "REPLACE(student_id, '-', '')"], search),
        MAX_MATCHED_IDS + 1,
    );
    Ok(select.fetch_all(connection, sql).await?.into_iter().map(|(id,)| id).collect())
}

/// `text` has only letters and digits.
async fn has_name_containing(connection: &mut Connection, text: &str) -> Result<bool> {
    let select = query("SELECT 1 FROM search_names WHERE name LIKE $1 LIMIT 1").bind(format!("%{text}%"));
    Ok(select.fetch_optional(connection).await?.is_some())
}

/// A text that every one of `parts` contains, and that is quick to look for: most of a number's digits are zeros.
fn find_selective_part(parts: &[String]) -> &str {
    let [first, others @ ..] = parts else { return "" };
    let mut prefixes = (0..=first.len()).rev().map(|length| &first[..length]);
    prefixes
        .find(|prefix| others.iter().all(|other| other.starts_with(prefix)))
        .unwrap_or_default()
        .trim_start_matches('0')
}

/// `ids` must be in descending order.
async fn load_summaries(connection: &mut Connection, ids: &[i64]) -> Result<Vec<DocumentSummary>> {
    let mut summaries = Vec::new();
    for ids in ids.chunks(READ_CHUNK_ROWS) {
        let mut select = Select::default();
        let placeholders: Vec<_> = ids.iter().map(|&id| select.bind(id)).collect();
        let sql = format!(
            "SELECT documents.*, CAST(NULL AS TEXT) AS cause FROM search_entries CROSS JOIN documents
             WHERE id IN ({}) AND documents.doc_no = search_entries.doc_no
                 AND COALESCE(position = feed_position, search_id = id)
             ORDER BY id DESC",
            placeholders.join(", "),
        );
        summaries
            .extend(select.fetch_all::<JudgedDocument>(connection, sql).await?.into_iter().map(DocumentSummary::from));
    }
    Ok(summaries)
}
