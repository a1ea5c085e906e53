//! Write transactions and their locks.

use std::sync::Arc;

use sqlx::AssertSqlSafe;
use stowline_protocol::TerminalId;

use super::{Connection, Dialect, PooledConnection, postgres, sqlite_file::FileMonitor};
use crate::Result;

/// What a transaction has exclusive access to. On SQLite, which has one writer, each lock excludes all the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lock<'a> {
    /// Documents, holds, the rules' tables, the feed and catalogs.
    Documents,
    /// One terminal's streams and lost ranges.
    Terminal(&'a TerminalId),
    /// Users, sessions, form submissions, tokens, uploaded files and exports.
    Administration,
    Reports,
    Alerts,
    /// The uploads of attachments, and their quotas.
    Attachments,
    SearchIndex,
    /// The next id of `streams`. It is taken in addition to another lock.
    StreamIds,
    /// The next id of `audit`. It is taken in addition to another lock, and last.
    AuditIds,
}

/// A transaction that holds a write lock. Dropping it rolls it back.
///
/// Its SQL must run on both databases: `$1` placeholders, and `BIGINT` or `TEXT` columns.
#[derive(Debug)]
pub struct Transaction {
    connection: PooledConnection,
    file_monitor: Option<Arc<FileMonitor>>,
}

impl Transaction {
    pub(super) async fn begin(
        mut connection: PooledConnection,
        lock: Lock<'_>,
        file_monitor: Option<Arc<FileMonitor>>,
    ) -> Result<Self> {
        if let Some(monitor) = &file_monitor {
            monitor.check_before_write(&mut connection).await?;
        }
        match connection.dialect {
            Dialect::Sqlite => connection.begin("BEGIN IMMEDIATE").await?,
            Dialect::Postgres => postgres::begin_with_lock(&mut connection, lock).await?,
        }
        Ok(Self { connection, file_monitor })
    }

    /// The connection, to run a query on.
    pub fn connection(&mut self) -> &mut Connection {
        &mut self.connection
    }

    /// The SQL that runs two independent writes in one round trip. They share their numbered placeholders.
    pub(in crate::repository) fn combine_writes(
        &self,
        first: &'static str,
        second: &'static str,
    ) -> AssertSqlSafe<String> {
        AssertSqlSafe(match self.connection.dialect {
            Dialect::Sqlite => [first, ";", second].concat(),
            Dialect::Postgres => ["WITH first_write AS (", first, ") ", second].concat(),
        })
    }

    /// Takes a further lock, until the transaction ends.
    pub(in crate::repository) async fn acquire_lock(&mut self, lock: Lock<'_>) -> Result<()> {
        match self.connection.dialect {
            Dialect::Sqlite => Ok(()),
            Dialect::Postgres => postgres::acquire_lock(&mut self.connection, lock).await,
        }
    }

    /// Succeeds only if the changes are durable in the database that a restarted receiver would open.
    pub(crate) async fn commit(mut self) -> Result<()> {
        self.connection.commit().await?;
        self.file_monitor.map_or(Ok(()), |monitor| monitor.check_after_write())
    }

    /// Unlike a drop, this keeps a PostgreSQL connection open.
    pub(crate) async fn rollback(mut self) -> Result<()> {
        self.connection.rollback().await
    }
}
