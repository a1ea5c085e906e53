//! One catalog's database: opening it, its transactions, and deleting it.

use std::path::PathBuf;

use parking_lot::{Mutex, RwLock, RwLockWriteGuard};

use super::blocks::CatalogTables;
use crate::{
    encoding::Cipher,
    model::{Error, Result},
    storage::{
        connection::Connection,
        directory::{self, FileLock},
        error::{StorageError, StorageResult},
        file_identity::get_file_id,
        transaction::Transaction,
    },
};

const DATABASE_FILE: &str = "catalog.db";
const WAL_FILE: &str = "catalog.db-wal";

/// The extension of a file beside the directory, whose length is the number of withdrawals. It has no content, so it
/// can grow on a full disk.
const WITHDRAWALS_EXTENSION: &str = "withdrawals";

/// The `user_version` that `schema.sql` sets.
const FORMAT: u32 = 2;

/// The WAL is kept up to this size, so that a small refresh costs no sync.
const WAL_LIMIT_BYTES: u64 = 4 << 20;

/// A download checkpoints when the WAL has this size. Each checkpoint stalls it for two syncs.
const DOWNLOAD_WAL_BYTES: u64 = 32 << 20;

/// A download stops before it takes the space that documents need.
const MIN_FREE_BYTES: u64 = 8 << 20;

/// A catalog's directory. Nothing is created until the first write.
pub(crate) struct CatalogFile {
    directory: PathBuf,
    cipher: Option<Cipher>,
    database: RwLock<Option<Database>>,
}

struct Database {
    reader: Mutex<Connection>,
    writer: Mutex<Connection>,
    file_id: Option<u64>,
}

impl CatalogFile {
    pub(super) fn new(directory: PathBuf, cipher: Option<Cipher>) -> Self {
        Self { directory, cipher, database: RwLock::default() }
    }

    /// Runs `query` on one version. A database that is absent, or corrupt and therefore deleted, gives the default.
    pub(super) fn read<T: Default>(&self, query: impl FnOnce(CatalogTables<'_>) -> StorageResult<T>) -> Result<T> {
        self.read_through(|database| &database.reader, query)
    }

    /// As [`read`](Self::read), for a refresh's long queries, which must not delay the app's.
    pub(super) fn read_for_refresh<T: Default>(
        &self,
        query: impl FnOnce(CatalogTables<'_>) -> StorageResult<T>,
    ) -> Result<T> {
        self.read_through(|database| &database.writer, query)
    }

    fn read_through<T: Default>(
        &self,
        select_connection: fn(&Database) -> &Mutex<Connection>,
        query: impl FnOnce(CatalogTables<'_>) -> StorageResult<T>,
    ) -> Result<T> {
        let result = self.with_database(false, |database| {
            let mut reader = select_connection(database).lock();
            query(CatalogTables { connection: &*Transaction::begin_read(&mut reader)?, cipher: self.cipher.as_ref() })
        });
        if let Err(StorageError::Corrupt(_)) = result { Ok(T::default()) } else { Ok(result?.unwrap_or_default()) }
    }

    /// Runs `change` in one transaction. A power cut may roll it back, whole.
    pub(super) fn write<T>(&self, change: impl FnOnce(CatalogTables<'_>) -> StorageResult<T>) -> StorageResult<T> {
        let output = self.with_database(true, |database| {
            let mut writer = database.writer.lock();
            let transaction = Transaction::begin_write(&mut writer)?;
            let output = change(CatalogTables { connection: &transaction, cipher: self.cipher.as_ref() })?;
            transaction.commit().map(|()| output)
        })?;
        output.ok_or_else(|| Error::internal("the catalog's database was not created").into())
    }

    /// Also counts the space that a checkpoint needs.
    pub(super) fn require_free_space(&self, byte_count: u64) -> Result<()> {
        let free_bytes = self.directory.ancestors().find_map(|path| fs4::available_space(path).ok());
        (byte_count == 0 || free_bytes.is_none_or(|free| free >= MIN_FREE_BYTES + byte_count + self.get_wal_bytes()))
            .ok_or(Error::DiskFull)
    }

    /// Bounds the WAL between two pages of a download.
    pub(super) fn limit_download_wal(&self) {
        self.truncate_wal_above(DOWNLOAD_WAL_BYTES);
    }

    /// Frees the WAL's space after a refresh.
    pub(crate) fn truncate_large_wal(&self) {
        self.truncate_wal_above(WAL_LIMIT_BYTES);
    }

    fn get_wal_bytes(&self) -> u64 {
        self.directory.join(WAL_FILE).metadata().map_or(0, |metadata| metadata.len())
    }

    /// Checkpoints, which no commit does by itself. If a reader prevents that, a later call does it.
    fn truncate_wal_above(&self, limit_bytes: u64) {
        if self.get_wal_bytes() > limit_bytes {
            let sql = "PRAGMA wal_checkpoint(TRUNCATE)";
            _ = self.with_database(false, |database| Ok(database.writer.lock().execute_batch(sql)?));
        }
    }

    /// Waits for the calls in progress. The last connection to close syncs the database.
    pub(super) fn close(&self) {
        *self.database.write() = None;
    }

    /// Deletes the copy at the app's request, which no refresh that has begun may undo, in any process.
    pub(crate) fn withdraw(&self) -> Result<()> {
        let path = self.directory.with_extension(WITHDRAWALS_EXTENSION);
        let count_withdrawal = || {
            path.parent().map(directory::create_private).transpose()?;
            let file = directory::open_or_create(&path)?;
            file.set_len(self.read_withdrawal_count() + 1).map_err(|error| Error::file("write", &path, &error))
        };
        count_withdrawal().and(self.delete())
    }

    pub(crate) fn read_withdrawal_count(&self) -> u64 {
        self.directory.with_extension(WITHDRAWALS_EXTENSION).metadata().map_or(0, |metadata| metadata.len())
    }

    pub(crate) fn delete(&self) -> Result<()> {
        let mut database = self.database.write();
        // SQLite does not checkpoint a deleted file when it closes, which would need space.
        let result = directory::remove_tree_if_present(&self.directory);
        *database = None;
        result
    }

    /// Returns `None` if there is no database, unless it `may_create` one.
    fn with_database<T>(
        &self,
        may_create: bool,
        work: impl FnOnce(&Database) -> StorageResult<T>,
    ) -> StorageResult<Option<T>> {
        let result = self.run_on_current_file(may_create, work);
        if let Err(StorageError::Corrupt(cause)) = &result {
            tracing::warn!("a catalog's copy is corrupt, so it is deleted and will be downloaded again: {cause}");
            self.delete()?;
        }
        result
    }

    fn run_on_current_file<T>(
        &self,
        may_create: bool,
        work: impl FnOnce(&Database) -> StorageResult<T>,
    ) -> StorageResult<Option<T>> {
        // Another process may have created, deleted or replaced the file.
        let get_current_id = || get_file_id(&self.directory.join(DATABASE_FILE));
        let is_current = |database: &Option<Database>| match database {
            Some(database) => database.file_id == get_current_id(),
            None => !may_create && get_current_id().is_none(),
        };
        let mut database = self.database.read();
        if !is_current(&database) {
            drop(database);
            let mut outdated = self.database.write();
            if !is_current(&outdated) {
                *outdated = None;
                *outdated = (may_create || get_current_id().is_some()).then(|| self.open_database()).transpose()?;
            }
            database = RwLockWriteGuard::downgrade(outdated);
        }
        database.as_ref().map(work).transpose()
    }

    fn open_database(&self) -> StorageResult<Database> {
        if !self.directory.exists() {
            self.require_free_space(WAL_LIMIT_BYTES)?;
            directory::create_private(&self.directory)?;
        }
        // The switch to WAL mode fails, instead of waiting, if another process makes it at the same time.
        let open_lock = FileLock::open(&self.directory.join("open.lock"))?;
        open_lock.lock()?;
        let path = self.directory.join(DATABASE_FILE);
        let connect = || Connection::open(&path, WAL_LIMIT_BYTES).map_err(StorageError::assume_corrupt);
        let mut writer = connect()?;
        // The rows can be downloaded again, so a commit need not be durable.
        writer
            .execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0")?;
        // A response's blocks are read again for their terms, in the transaction that writes them.
        writer.execute_batch("PRAGMA cache_size = -3072")?;
        match writer.select_value("PRAGMA user_version", &[])? {
            0 => {
                let transaction = Transaction::begin_write(&mut writer)?;
                let created = transaction.execute_batch(include_str!("schema.sql"));
                created.map_err(|error| StorageError::from(error).assume_corrupt())?;
                transaction.commit()?;
            }
            FORMAT => {}
            format => return Err(StorageError::Corrupt(format!("its format is {format}"))),
        }
        Ok(Database { reader: Mutex::new(connect()?), writer: Mutex::new(writer), file_id: get_file_id(&path) })
    }
}
