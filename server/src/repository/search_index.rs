//! The search index: `search_entries` has a narrow row for each document, and `search_terms` the ids in its payload.

use std::collections::BTreeSet;

use sqlx::{query, query_as, query_scalar};
use stowline_protocol::DocNo;

use super::{Connection, Transaction};
use crate::{
    Error, Result,
    domain::{
        document::convert_to_receiver_time,
        search::{IndexSource, compute_name_key},
    },
    row,
};

macro_rules! select_sources {
    ($suffix:literal) => {
        concat!(
            "SELECT doc_no, fingerprint, kind, key, operator, occurred_at, clock_skew_ms, received_at, position,
                 search_id, payload FROM documents ",
            $suffix
        )
    };
}

pub(crate) async fn count_unindexed_documents(connection: &mut Connection) -> Result<i64> {
    let select = query_scalar(
        "SELECT (SELECT COALESCE(MAX(position), 0) FROM documents WHERE position IS NOT NULL) - indexed_position
             + (SELECT COUNT(*) FROM documents WHERE position IS NULL AND search_id IS NULL)
         FROM search_progress",
    );
    Ok(select.fetch_one(connection).await?)
}

/// The next `limit` entries of the feed, and up to `limit` unapplied documents from the same time or earlier.
pub(crate) async fn list_unindexed_documents(tx: &mut Transaction, limit: i64) -> Result<Vec<IndexSource>> {
    let select = query_as(select_sources!(
        "WHERE position > (SELECT indexed_position FROM search_progress) ORDER BY position LIMIT $1"
    ));
    let mut sources: Vec<IndexSource> = select.bind(limit).fetch_all(tx.connection()).await?;
    let latest_time = sources.get(limit as usize - 1).map_or(i64::MAX, |last| last.received_at);
    let select = query_as(select_sources!(
        "WHERE position IS NULL AND search_id IS NULL AND outcome IN ('held', 'rejected') AND received_at <= $1 LIMIT $2"
    ));
    sources.extend(select.bind(latest_time).bind(limit).fetch_all(tx.connection()).await?);
    sources.sort_by_key(|source| source.received_at);
    Ok(sources)
}

/// A document that was indexed before it was applied keeps its entry.
pub(crate) async fn insert_entries(tx: &mut Transaction, sources: &[IndexSource]) -> Result<()> {
    let last_id = get_last_id(tx.connection()).await?;
    let (mut entries, mut terms, mut unapplied) = (Vec::new(), Vec::new(), Vec::new());
    let mut names = BTreeSet::new();
    for (id, source) in (last_id + 1..).zip(sources.iter().filter(|source| source.search_id.is_none())) {
        let operator_key = compute_name_key(source.operator.as_deref().unwrap_or_default());
        let business_time = convert_to_receiver_time(source.occurred_at, source.clock_skew_ms, source.received_at);
        let terminal_id = source.doc_no.parse::<DocNo>().map_err(Error::internal)?.terminal_id();
        names.extend([operator_key.clone(), terminal_id.to_string()]);
        entries.push(row![id, &source.doc_no, operator_key, &source.kind, business_time, source.position]);
        terms.extend(source.list_terms().into_iter().map(|term| row![term, id]));
        if source.position.is_none() {
            unapplied.push(row![&source.doc_no, &source.fingerprint, id]);
        }
    }
    tx.write_rows(
        "INSERT INTO search_entries (id, doc_no, operator_key, kind, business_time, feed_position) VALUES {rows}",
        &entries,
    )
    .await?;
    let names: Vec<_> = names.into_iter().map(|name| row![name]).collect();
    tx.write_rows("INSERT INTO search_names (name) VALUES {rows} ON CONFLICT DO NOTHING", &names).await?;
    tx.write_rows("INSERT INTO search_terms (term, entry_id) VALUES {rows}", &terms).await?;
    tx.write_rows(
        "UPDATE documents SET search_id = ids.column3 FROM (VALUES {rows}) AS ids
         WHERE doc_no = ids.column1 AND fingerprint = ids.column2",
        &unapplied,
    )
    .await?;
    if let Some(position) = sources.iter().filter_map(|source| source.position).max() {
        query("UPDATE search_progress SET indexed_position = $1").bind(position).execute(tx.connection()).await?;
    }
    Ok(())
}

pub(super) async fn get_last_id(connection: &mut Connection) -> Result<i64> {
    Ok(query_scalar("SELECT CAST(COALESCE(MAX(id), 0) AS BIGINT) FROM search_entries").fetch_one(connection).await?)
}
