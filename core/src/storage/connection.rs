//! A SQLite connection that reads and writes [`Row`]s through cached statements.

use std::{ops::Deref, path::Path, time::Duration};

use rusqlite::{
    OpenFlags, Statement,
    config::DbConfig,
    params_from_iter,
    types::{ToSqlOutput, ValueRef},
};

use super::{
    column::{Decode, Encode, Encoded},
    encryption::columns::seal_values,
    error::{StorageError, StorageResult},
    row_codec::{Row, decode_column},
};
use crate::encoding::Cipher;

/// A commit writes whole pages, so small pages reduce flash wear.
pub(super) const PAGE_BYTES: usize = 512;

/// Another process holds the write lock for about one sync. Retry at this interval, for 30 seconds in total.
const BUSY_RETRY_INTERVAL: Duration = Duration::from_micros(500);
const BUSY_RETRY_COUNT: i32 = 60_000;

pub(super) type Parameters<'a> = &'a [&'a dyn Encode];

/// When a commit reaches the disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Durability {
    /// Before the commit returns.
    Synced,
    /// With the next synced commit of any process, at the latest. It survives a kill. A power cut can undo it, and then
    /// undoes every later commit too, because each frame of the WAL depends on those before it.
    Deferred,
}

pub(super) struct Connection {
    sqlite: rusqlite::Connection,
    /// Encrypts and decrypts the sensitive columns of rows.
    cipher: Option<Cipher>,
}

impl Connection {
    pub(super) fn open(path: &Path, wal_limit_bytes: u64) -> StorageResult<Self> {
        let mut connection = Self::open_unconfigured(path)?;
        connection.sqlite.busy_handler(Some(|retry_count| {
            std::thread::sleep(BUSY_RETRY_INTERVAL);
            retry_count < BUSY_RETRY_COUNT
        }))?;
        // Without this, a statement that could use a partial index is planned again for every bound value.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        connection.set_durability(Durability::Synced)?;
        connection.execute_batch("PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -1024;")?;
        connection.set_wal_limit(wal_limit_bytes)?;
        Ok(connection)
    }

    /// Opens the file without reading it, which a pragma would do.
    pub(super) fn open_unconfigured(path: &Path) -> StorageResult<Self> {
        let connection =
            rusqlite::Connection::open_with_flags(path, OpenFlags::default() - OpenFlags::SQLITE_OPEN_URI)?;
        connection.set_prepared_statement_cache_capacity(96);
        Ok(Self { sqlite: connection, cipher: None })
    }

    pub(super) fn with_cipher(self, cipher: Option<Cipher>) -> Self {
        Self { cipher, ..self }
    }

    /// Decodes the values of [`Row::SELECT_SQL`].
    pub(super) fn decode_row<R: Row>(&self, values: &[ValueRef<'_>]) -> StorageResult<R> {
        R::decode(values, self.cipher.as_ref())
    }

    /// Applies to the following transactions. With either value, a checkpoint syncs the WAL and the database.
    pub(super) fn set_durability(&self, durability: Durability) -> StorageResult<()> {
        let is_synced = durability == Durability::Synced && !fault_point!("skip_sync");
        Ok(self.execute_batch(if is_synced { "PRAGMA synchronous = FULL" } else { "PRAGMA synchronous = NORMAL" })?)
    }

    /// Sets the size at which a commit checkpoints the WAL, so that it is overwritten from its start.
    pub(super) fn set_wal_limit(&self, bytes: u64) -> StorageResult<()> {
        let (page_count, file_bytes) = (bytes / PAGE_BYTES as u64, 2 * bytes);
        Ok(self.execute_batch(&format!(
            "PRAGMA wal_autocheckpoint = {page_count}; PRAGMA journal_size_limit = {file_bytes};"
        ))?)
    }

    /// Runs a statement that returns no rows, and returns how many rows it changed.
    pub(super) fn run(&self, sql: &str, parameters: Parameters<'_>) -> StorageResult<usize> {
        let mut statement = self.prepare_cached(sql)?;
        bind_parameters(&mut statement, parameters)?;
        Ok(statement.raw_execute()?)
    }

    pub(super) fn insert<R: Row>(&self, row: &R) -> StorageResult<()> {
        self.write_values(R::INSERT_SQL, &self.encode_row(row)?)
    }

    /// Inserts `row`, or replaces the row that has its primary key.
    pub(super) fn upsert<R: Row>(&self, row: &R) -> StorageResult<()> {
        self.write_values(&R::INSERT_SQL.replacen("INSERT", "REPLACE", 1), &self.encode_row(row)?)
    }

    pub(super) fn update<R: Row>(&self, row: &R) -> StorageResult<()> {
        let mut values = self.encode_row(row)?;
        values.rotate_left(1);
        self.write_values(R::UPDATE_SQL, &values)
    }

    /// The first row that `clause` selects.
    pub(super) fn find<R: Row>(&self, clause: &str, parameters: Parameters<'_>) -> StorageResult<Option<R>> {
        self.scan(clause, parameters, |rows| rows.next().transpose())
    }

    /// Like [`find`](Self::find), for a row that another table or an index says exists.
    pub(super) fn get<R: Row>(&self, clause: &str, parameters: Parameters<'_>) -> StorageResult<R> {
        self.find(clause, parameters)?.ok_or_else(|| StorageError::Corrupt(format!("a row of {} is missing", R::TABLE)))
    }

    pub(super) fn find_all<R: Row>(&self, clause: &str, parameters: Parameters<'_>) -> StorageResult<Vec<R>> {
        self.scan(clause, parameters, |rows| rows.collect())
    }

    /// Passes `consume` the rows that `clause` selects, read as it asks for them.
    pub(super) fn scan<R: Row, T>(
        &self,
        clause: &str,
        parameters: Parameters<'_>,
        consume: impl FnOnce(&mut dyn Iterator<Item = StorageResult<R>>) -> StorageResult<T>,
    ) -> StorageResult<T> {
        self.scan_sql(&[R::SELECT_SQL, " ", clause].concat(), parameters, |values| self.decode_row(values), consume)
    }

    /// The values of a query with one column.
    pub(super) fn select_values<T: Decode>(&self, sql: &str, parameters: Parameters<'_>) -> StorageResult<Vec<T>> {
        let decode = |values: &[ValueRef<'_>]| decode_column(values.first().copied(), "query", "result");
        // No checksum covers an index, or the part of a row that a query selects.
        self.scan_sql(sql, parameters, decode, |values| values.collect()).map_err(|error| match error {
            StorageError::InvalidValue { .. } => error.assume_corrupt(),
            other => other,
        })
    }

    /// The value of a query with one column and at most one row. No row reads as the default.
    pub(super) fn select_value<T: Decode + Default>(&self, sql: &str, parameters: Parameters<'_>) -> StorageResult<T> {
        Ok(self.select_values(sql, parameters)?.pop().unwrap_or_default())
    }

    pub(super) fn scan_sql<R, T>(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
        decode: impl Fn(&[ValueRef<'_>]) -> StorageResult<R>,
        consume: impl FnOnce(&mut dyn Iterator<Item = StorageResult<R>>) -> StorageResult<T>,
    ) -> StorageResult<T> {
        let mut statement = self.prepare_cached(sql)?;
        bind_parameters(&mut statement, parameters)?;
        consume(&mut query_rows(&mut statement, &decode))
    }

    fn encode_row<'a, R: Row>(&self, row: &'a R) -> StorageResult<Vec<Encoded<'a>>> {
        let mut values = row.encode_columns();
        if let Some(cipher) = &self.cipher {
            seal_values(cipher, R::TABLE, R::COLUMNS, &mut values)?;
        }
        if R::HAS_CHECKSUM {
            values.push(Encoded::Integer(R::compute_row_checksum(values.iter().map(Encoded::as_value_ref))));
        }
        Ok(values)
    }

    fn write_values(&self, sql: &str, values: &[Encoded<'_>]) -> StorageResult<()> {
        let parameters = values.iter().map(|value| ToSqlOutput::Borrowed(value.as_value_ref()));
        self.prepare_cached(sql)?.execute(params_from_iter(parameters))?;
        Ok(())
    }
}

impl Deref for Connection {
    type Target = rusqlite::Connection;

    fn deref(&self) -> &Self::Target {
        &self.sqlite
    }
}

/// `decode` is `dyn`, so that the library has one copy of this iterator for each `R`, and not one for each caller.
fn query_rows<R>(
    statement: &mut Statement<'_>,
    decode: &dyn Fn(&[ValueRef<'_>]) -> StorageResult<R>,
) -> impl Iterator<Item = StorageResult<R>> {
    let column_count = statement.column_count();
    statement.raw_query().and_then(move |row| {
        let mut values = Vec::with_capacity(column_count);
        for index in 0..column_count {
            values.push(row.get_ref(index)?);
        }
        decode(&values)
    })
}

fn bind_parameters(statement: &mut Statement<'_>, parameters: Parameters<'_>) -> StorageResult<()> {
    for (index, parameter) in (1_usize..).zip(parameters) {
        statement.raw_bind_parameter(index, ToSqlOutput::Borrowed(parameter.encode().as_value_ref()))?;
    }
    Ok(())
}
