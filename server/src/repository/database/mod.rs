//! Connections to SQLite and PostgreSQL.
//!
//! Every write runs in a [`Transaction`] that holds a [`Lock`], whichever receiver it is on. Documents, rules and the
//! feed share one lock, so what such a transaction has read stays true until it commits: rules need no row locks and
//! cannot deadlock, and feed positions are assigned in commit order. Throughput comes from judging whole batches under
//! one lock and one sync.

mod bulk;
mod connection;
mod migrate;
mod pool;
mod postgres;
mod select;
mod sqlite;
mod sqlite_file;
mod transaction;

use std::{path::Path, sync::Arc, time::Duration};

pub use self::{bulk::Value, connection::Connection, transaction::Transaction};
pub(crate) use self::{pool::PooledConnection, select::Select, transaction::Lock};
use self::{
    pool::{ConnectOptions, Pool},
    sqlite_file::FileMonitor,
};
use crate::{Error, Result, SyncTokens};

/// The limit on each wait for a connection, a lock or a PostgreSQL response.
const DATABASE_TIMEOUT: Duration = Duration::from_secs(15);

const READER_COUNT: usize = 4;
const PRIORITY_READER_COUNT: usize = 2;
const POSTGRES_AUXILIARY_WRITER_COUNT: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Dialect {
    Sqlite,
    Postgres,
}

#[derive(Debug)]
pub(crate) struct Database {
    /// One connection, so that this process's uploads queue fairly here and not in the database.
    document_writer: Pool,
    /// For the other locks. On SQLite, which has one writer, it is `document_writer`.
    auxiliary_writers: Pool,
    readers: Pool,
    priority_readers: Pool,
    /// Set for a SQLite file.
    file_monitor: Option<Arc<FileMonitor>>,
}

impl Database {
    /// Opens a file path, a `postgres://` URL or `:memory:`, and migrates its schema.
    pub(crate) async fn open(location: &str, sync_tokens: &SyncTokens) -> Result<Self> {
        let database = match location.split_once("://") {
            Some(("postgres" | "postgresql", _)) => Self::open_postgres(location).await?,
            Some((scheme, _)) => return Err(Error::UnknownDatabase(scheme.to_owned())),
            None if location == ":memory:" => Self::open_in_memory(),
            None => Self::open_sqlite(Path::new(location)).await?,
        };
        migrate::apply_migrations(&database, sync_tokens).await?;
        Ok(database)
    }

    async fn open_postgres(url: &str) -> Result<Self> {
        let options = postgres::parse_url(url)?;
        let create_pool = |session_sql, size| Pool::new(ConnectOptions::Postgres(options.clone()), session_sql, size);
        let document_writer = create_pool(postgres::WRITER_SESSION_SQL, 1);
        postgres::warn_if_fsync_is_off(&mut *document_writer.acquire().await?).await?;
        Ok(Self {
            document_writer,
            auxiliary_writers: create_pool(postgres::WRITER_SESSION_SQL, POSTGRES_AUXILIARY_WRITER_COUNT),
            readers: create_pool(None, READER_COUNT),
            priority_readers: create_pool(None, PRIORITY_READER_COUNT),
            file_monitor: None,
        })
    }

    async fn open_sqlite(path: &Path) -> Result<Self> {
        sqlite_file::create_private_file(path).map_err(sqlx::Error::Io)?;
        let options = sqlite::create_options().filename(path);
        let create_pool = |session_sql, size| Pool::new(ConnectOptions::Sqlite(options.clone()), session_sql, size);
        let writer = create_pool(sqlite::WRITER_SESSION_SQL, 1);
        sqlite::enable_wal(&mut *writer.acquire().await?).await?;
        sqlite_file::restrict_permissions(path);
        Ok(Self {
            auxiliary_writers: writer.clone(),
            document_writer: writer,
            readers: create_pool(None, READER_COUNT),
            priority_readers: create_pool(None, PRIORITY_READER_COUNT),
            file_monitor: Some(Arc::new(FileMonitor::new(path).map_err(sqlx::Error::Io)?)),
        })
    }

    /// The database exists in its one connection.
    fn open_in_memory() -> Self {
        let pool = Pool::new(ConnectOptions::Sqlite(sqlite::create_options().in_memory(true)), None, 1);
        Self {
            document_writer: pool.clone(),
            auxiliary_writers: pool.clone(),
            readers: pool.clone(),
            priority_readers: pool,
            file_monitor: None,
        }
    }

    /// Acquires a connection for reads. Never call it while holding another: `:memory:` has only one.
    pub(crate) async fn read(&self) -> Result<PooledConnection> {
        self.readers.acquire().await
    }

    /// Like [`read`](Self::read), for the lookups of every upload, which must not queue behind reports.
    pub(crate) async fn read_with_priority(&self) -> Result<PooledConnection> {
        self.priority_readers.acquire().await
    }

    /// Like [`read`](Self::read), for several reads that must see the same commits. End it with
    /// [`Connection::rollback`], so that the connection can be reused.
    pub(crate) async fn begin_snapshot(&self) -> Result<PooledConnection> {
        let mut connection = self.readers.acquire().await?;
        let begin_sql = match connection.dialect {
            Dialect::Sqlite => "BEGIN",
            Dialect::Postgres => postgres::BEGIN_SNAPSHOT_SQL,
        };
        connection.begin(begin_sql).await?;
        Ok(connection)
    }

    /// Waits for `lock`, and begins a transaction that holds it.
    pub(crate) async fn begin(&self, lock: Lock<'_>) -> Result<Transaction> {
        self.begin_with_timeout(lock, DATABASE_TIMEOUT).await
    }

    async fn begin_with_timeout(&self, lock: Lock<'_>, timeout: Duration) -> Result<Transaction> {
        let pool = if lock == Lock::Documents { &self.document_writer } else { &self.auxiliary_writers };
        let mut connection = pool.acquire().await?;
        connection.timeout = timeout;
        Transaction::begin(connection, lock, self.file_monitor.clone()).await
    }

    /// Completes when the SQLite file is found to be deleted or replaced, after which every write fails.
    pub(crate) async fn wait_for_file_loss(&self) -> Error {
        match &self.file_monitor {
            Some(monitor) => monitor.wait_for_loss().await,
            None => std::future::pending().await,
        }
    }

    pub(crate) async fn close(&self) {
        self.readers.close().await;
        self.priority_readers.close().await;
        if self.file_monitor.as_ref().is_some_and(|monitor| monitor.is_wal_orphaned())
            && let Ok(mut connection) = self.document_writer.acquire().await
        {
            sqlite::truncate_wal(&mut connection).await;
        }
        self.auxiliary_writers.close().await;
        self.document_writer.close().await;
    }
}
