//! What is specific to SQLite's connections.

use std::time::Duration;

use sqlx::{Executor, sqlite::SqliteConnectOptions};

use super::{Connection, DATABASE_TIMEOUT};

/// Without `fullfsync`, a sync on macOS leaves the data in the drive's cache.
pub(super) const WRITER_SESSION_SQL: Option<&str> =
    Some("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -16000");

/// Switching a new file to WAL fails without waiting if another process is doing the same.
const MAX_WAL_ATTEMPTS: u32 = 20;
const WAL_RETRY_DELAY: Duration = Duration::from_millis(50);

const SQLITE_BUSY: &str = "5";

pub(super) fn create_options() -> SqliteConnectOptions {
    SqliteConnectOptions::new().busy_timeout(DATABASE_TIMEOUT)
}

/// On return the `-wal` file exists, and stays for as long as `connection` is open.
pub(super) async fn enable_wal(connection: &mut Connection) -> sqlx::Result<()> {
    let mut attempt_count = 1;
    while let Err(error) = connection.execute("PRAGMA journal_mode = WAL; SELECT COUNT(*) FROM sqlite_schema").await {
        let is_busy = error.as_database_error().and_then(|error| error.code()).is_some_and(|code| code == SQLITE_BUSY);
        if !is_busy || attempt_count == MAX_WAL_ATTEMPTS {
            return Err(error);
        }
        attempt_count += 1;
        tokio::time::sleep(WAL_RETRY_DELAY).await;
    }
    Ok(())
}

/// Moves the WAL's content into the file that `connection` has open, so that it cannot be replayed into another file
/// that now has its path.
pub(super) async fn truncate_wal(connection: &mut Connection) {
    if let Err(error) = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").await {
        tracing::error!(%error, "failed to empty the -wal file: delete it and the -shm file before restarting");
    }
}
