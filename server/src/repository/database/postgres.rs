//! What is specific to PostgreSQL: connecting, durability and advisory locks.

use std::time::{Duration, Instant};

use sqlx::{AssertSqlSafe, ConnectOptions, Executor, postgres::PgConnectOptions, query, query_scalar};

use super::{Connection, Dialect, Lock, connection::with_timeout};
use crate::Result;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A lock holder that has left the server waiting for this long is suspended or disconnected, and is terminated.
/// [`WRITER_SESSION_SQL`] has the same value.
const STALLED_SESSION_SECONDS: f64 = 10.0;

/// - A commit waits for the disk and the synchronous standbys, whatever the server's default.
/// - Writers look rows up by key: a table scan, planned while the table was small, would be reused as it grows.
/// - A document with its result is often over the 2 kB at which rows are compressed, and the default method is slow.
pub(super) const WRITER_SESSION_SQL: Option<&str> = Some(
    "SELECT set_config('synchronous_commit',
         CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, false);
     SELECT set_config(name, 'lz4', false) FROM pg_settings
         WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals);
     SET idle_in_transaction_session_timeout = '10s'; SET lock_timeout = '15s';
     SET enable_seqscan = off; SET jit = off; SET client_min_messages = warning",
);

/// A snapshot's queries page through an index. Before a new table is analysed, each page would sort all the rest.
pub(super) const BEGIN_SNAPSHOT_SQL: &str =
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL enable_sort = off; SET LOCAL jit = off";

/// The high half of every advisory lock's key, which `pg_locks` shows as `classid`.
const LOCK_CLASS: u32 = 0x7374_6f72;

const LOCK_NOT_AVAILABLE: &str = "55P03";

pub(super) fn parse_url(url: &str) -> sqlx::Result<PgConnectOptions> {
    // PgBouncer rejects this startup parameter. It affects only floats in text format, which are never read.
    Ok(url.parse::<PgConnectOptions>()?.extra_float_digits(None))
}

pub(super) async fn connect(options: &PgConnectOptions) -> sqlx::Result<Connection> {
    match with_timeout(Some(CONNECT_TIMEOUT), options.connect()).await {
        Ok(backend) => Ok(Connection::new(backend, Dialect::Postgres)),
        // rustls has this error only as text.
        Err(error) if error.to_string().contains("UnsupportedCertVersion") => Err(sqlx::Error::Tls(
            "the PostgreSQL server's certificate is X.509 v1, and v3 is required: reissue it with an extension \
             (openssl x509 -req -extfile, with a subjectAltName), or add sslmode=disable to the URL on a trusted network"
                .into(),
        )),
        Err(error) => Err(error),
    }
}

/// Unlike `synchronous_commit`, a session cannot override `fsync`.
pub(super) async fn warn_if_fsync_is_off(connection: &mut Connection) -> Result<()> {
    if query_scalar::<_, String>("SELECT current_setting('fsync')").fetch_one(connection).await? == "off" {
        tracing::warn!("PostgreSQL runs with fsync = off: a power failure can lose confirmed documents");
    }
    Ok(())
}

/// Waits for `lock` in short attempts, and terminates stalled holders between them.
pub(super) async fn begin_with_lock(connection: &mut Connection, lock: Lock<'_>) -> Result<()> {
    let begin_sql = format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '2s';
         SELECT 1 FROM pg_advisory_xact_lock({}); SET LOCAL lock_timeout = '{}s'",
        get_lock_key(lock),
        connection.timeout.as_secs(),
    );
    let deadline = Instant::now() + connection.timeout;
    loop {
        match connection.begin(AssertSqlSafe(begin_sql.as_str())).await {
            Err(error) if is_lock_timeout(&error) && Instant::now() < deadline => {
                terminate_stalled_sessions(connection).await;
            }
            result => return Ok(result?),
        }
    }
}

pub(super) async fn acquire_lock(connection: &mut Connection, lock: Lock<'_>) -> Result<()> {
    query("SELECT 1 FROM pg_advisory_xact_lock($1)").bind(get_lock_key(lock)).execute(connection).await?;
    Ok(())
}

/// Covers what `idle_in_transaction_session_timeout` does not: a session that is blocked in the middle of a statement,
/// such as on sending a large result to a suspended receiver.
async fn terminate_stalled_sessions(connection: &mut Connection) {
    let terminate = query(
        "SELECT CAST(pg_terminate_backend(pid) AS TEXT) FROM pg_stat_activity
         WHERE datname = current_database() AND wait_event_type = 'Client'
             AND state_change < clock_timestamp() - make_interval(secs => $1)
             AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted AND CAST(classid AS BIGINT) = $2)",
    );
    match connection.fetch_all(terminate.bind(STALLED_SESSION_SECONDS).bind(i64::from(LOCK_CLASS))).await {
        Ok(sessions) if sessions.is_empty() => {}
        Ok(sessions) => tracing::warn!(count = sessions.len(), "terminated stalled sessions that held a write lock"),
        Err(error) => tracing::warn!(%error, "failed to terminate stalled sessions"),
    }
}

fn is_lock_timeout(error: &sqlx::Error) -> bool {
    error.as_database_error().and_then(|error| error.code()).is_some_and(|code| code == LOCK_NOT_AVAILABLE)
}

fn get_lock_key(lock: Lock<'_>) -> i64 {
    let object_id = match lock {
        // Every release must use this key, so that a migration excludes the writes of older receivers.
        Lock::Documents => 0x61e8_6e65,
        // Six digits in base 36, which stay below the values that follow.
        Lock::Terminal(id) => {
            id.as_str().chars().filter_map(|char| char.to_digit(36)).fold(0, |sum, digit| sum * 36 + digit)
        }
        Lock::Administration => u32::MAX,
        Lock::Reports => u32::MAX - 1,
        Lock::Alerts => u32::MAX - 2,
        Lock::StreamIds => u32::MAX - 3,
        Lock::AuditIds => u32::MAX - 4,
        Lock::Attachments => u32::MAX - 16,
        Lock::SearchIndex => u32::MAX - 8,
    };
    i64::from(LOCK_CLASS) << 32 | i64::from(object_id)
}
