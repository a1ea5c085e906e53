//! Brings the schema up to date, under the write lock so that receivers can start together.

use std::time::Duration;

use sqlx::{Executor, query, query_scalar};

use super::{Database, Dialect, Lock, Transaction};
use crate::{
    Error, Result, SyncTokens,
    domain::{identifier::compute_match_key, secret},
    row,
};

/// The schema's version is how many of these have run. Append only.
const MIGRATIONS: &[&str] = &[
    include_str!("../../../migrations/0001_documents.sql"),
    include_str!("../../../migrations/0002_stock.sql"),
    include_str!("../../../migrations/0003_school.sql"),
    include_str!("../../../migrations/0004_operations.sql"),
    include_str!("../../../migrations/0005_streams.sql"),
    include_str!("../../../migrations/0006_format_2.sql"),
];

/// Building an index on a large table takes much longer than any other statement.
const MIGRATION_TIMEOUT: Duration = Duration::from_hours(1);

/// The version whose new columns are filled in by the code below.
const FORMAT_2_VERSION: i64 = 6;

pub(super) async fn apply_migrations(database: &Database, sync_tokens: &SyncTokens) -> Result<()> {
    let mut tx = database.begin_with_timeout(Lock::Documents, MIGRATION_TIMEOUT).await?;
    tx.connection().execute("CREATE TABLE IF NOT EXISTS schema_versions (version BIGINT PRIMARY KEY)").await?;
    let found: i64 =
        query_scalar("SELECT COALESCE(MAX(version), 0) FROM schema_versions").fetch_one(tx.connection()).await?;
    let supported = MIGRATIONS.len() as i64;
    if found > supported {
        return Err(Error::NewerSchema { found, supported });
    }
    for (version, &sql) in (1_i64..).zip(MIGRATIONS).filter(|(version, _)| *version > found) {
        tx.connection().execute(sql).await?;
        query("INSERT INTO schema_versions (version) VALUES ($1)").bind(version).execute(tx.connection()).await?;
    }
    if found < FORMAT_2_VERSION {
        create_receiver_id(&mut tx, sync_tokens).await?;
        fill_match_keys(&mut tx).await?;
        let triggers_sql = match tx.connection().dialect {
            Dialect::Sqlite => include_str!("../../../migrations/0006_triggers_sqlite.sql"),
            Dialect::Postgres => include_str!("../../../migrations/0006_triggers_postgres.sql"),
        };
        tx.connection().execute(triggers_sql).await?;
    }
    tx.commit().await
}

/// Derives the id from the oldest bearer token if there is one, so that every backup of a format-1 database migrates
/// to the same id. Otherwise terminals would take a restored backup for a different receiver.
async fn create_receiver_id(tx: &mut Transaction, sync_tokens: &SyncTokens) -> Result<()> {
    let oldest_token: Option<String> = query_scalar("SELECT digest FROM tokens ORDER BY issued_at, digest LIMIT 1")
        .fetch_optional(tx.connection())
        .await?;
    let seed = oldest_token.map_or_else(|| sync_tokens.generate(), Ok)?;
    query("INSERT INTO receiver_identity (receiver_id) VALUES ($1)")
        .bind(secret::derive_uuid(&seed).to_string())
        .execute(tx.connection())
        .await?;
    Ok(())
}

async fn fill_match_keys(tx: &mut Transaction) -> Result<()> {
    for (select_sql, update_sql) in [
        (
            "SELECT sku FROM items",
            "UPDATE items SET match_key = keys.column2 FROM (VALUES {rows}) AS keys WHERE sku = keys.column1",
        ),
        (
            "SELECT student_id FROM lesson_packs",
            "UPDATE lesson_packs SET match_key = keys.column2 FROM (VALUES {rows}) AS keys WHERE student_id = keys.column1",
        ),
    ] {
        let ids: Vec<String> = query_scalar(select_sql).fetch_all(tx.connection()).await?;
        tx.write_rows(update_sql, &ids.iter().map(|id| row![id, compute_match_key(id)]).collect::<Vec<_>>()).await?;
    }
    Ok(())
}
