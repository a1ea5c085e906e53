//! Keeps the search index up to date. It reads the feed, so that an upload never waits for indexing.

use std::time::{Duration, Instant};

use super::Context;
use crate::{
    Result,
    repository::{Lock, search_index},
};

/// Documents for each transaction. On SQLite, uploads wait for it.
const CHUNK_DOCUMENTS: i64 = 256;

/// How long a search may spend on indexing first.
const SEARCH_INDEXING_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) async fn count_unindexed_documents(context: &Context) -> Result<i64> {
    search_index::count_unindexed_documents(&mut *context.database.read().await?).await
}

/// Indexes documents until none is left or `timeout` has passed. Returns the number that is left.
pub(crate) async fn update_index(context: &Context, timeout: Option<Duration>) -> Result<i64> {
    let started_at = Instant::now();
    if count_unindexed_documents(context).await? == 0 {
        return Ok(0);
    }
    while timeout.is_none_or(|timeout| started_at.elapsed() < timeout) {
        let mut tx = context.database.begin(Lock::SearchIndex).await?;
        let sources = search_index::list_unindexed_documents(&mut tx, CHUNK_DOCUMENTS).await?;
        search_index::insert_entries(&mut tx, &sources).await?;
        tx.commit().await?;
        if (sources.len() as i64) < CHUNK_DOCUMENTS {
            return Ok(0);
        }
    }
    count_unindexed_documents(context).await
}

/// Returns the number of documents that the search will miss. A search still works if the database refuses writes.
pub(super) async fn prepare_search(context: &Context) -> Result<i64> {
    match update_index(context, Some(SEARCH_INDEXING_TIMEOUT)).await {
        Ok(unindexed_count) => Ok(unindexed_count),
        Err(error) => {
            tracing::warn!(%error, "failed to update the search index before a search");
            count_unindexed_documents(context).await
        }
    }
}
