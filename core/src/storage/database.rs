//! Opening the database: recovery, migration, and the check that its files are still in the directory.

use std::{
    ops::Deref,
    path::{Path, PathBuf},
};

use parking_lot::Mutex;

use super::{
    Store,
    connection::{Connection, Durability},
    directory::{DATABASE_FILE, FileLock, WAL_FILE},
    error::{StorageError, StorageResult},
    file_identity::get_file_id,
    migrations,
    tables::singletons::{StoreRow, UploaderRow},
    transaction::{CommittedState, Transaction, WriteTransaction},
};
use crate::model::{EncryptionProblem, Error, Result};

/// One connection writes, one reads and one checkpoints, so that a query never waits for a sync.
pub(super) struct Database {
    pub reader: Mutex<Connection>,
    pub checkpointer: Mutex<Connection>,
    /// Declared last of the three, so that it closes last and checkpoints the WAL.
    pub writer: Mutex<Writer>,
    /// The paths of the database and its WAL, and their ids when they were opened.
    file_ids: [(PathBuf, Option<u64>); 2],
    /// Every process that has the database open holds this shared, so that recovery can wait until none does.
    _in_use_lock: FileLock,
}

/// The connection that writes.
pub(super) struct Writer {
    connection: Connection,
    durability: Durability,
    /// `None` from the start of a transaction until it has been committed.
    pub committed_state: Option<CommittedState>,
}

impl Writer {
    pub(super) fn begin(&mut self, durability: Durability) -> StorageResult<WriteTransaction<'_>> {
        if self.durability != durability {
            self.connection.set_durability(durability)?;
            self.durability = durability;
        }
        WriteTransaction::resume(Transaction::begin_write(&mut self.connection)?, self.committed_state.take())
    }
}

impl Deref for Writer {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl Database {
    /// Fails if the database or its WAL has been deleted, moved or replaced since it was opened.
    pub(super) fn verify_files(&self, directory: &Path) -> StorageResult<()> {
        let is_unchanged = self.file_ids.iter().all(|(path, id)| get_file_id(path) == *id);
        is_unchanged.ok_or_else(|| StorageError::FilesReplaced(directory.to_owned()))
    }
}

impl Store {
    /// Opens the database, after recovering it if it is marked or found to be corrupt, and encrypting it if it is
    /// in plaintext and there is a key.
    pub(super) fn open_database(&self) -> Result<Database> {
        // The switch to WAL mode fails, instead of waiting, if another process makes it at the same time.
        let open_lock = FileLock::open(&self.directory.join("open.lock"))?;
        open_lock.lock()?;
        let in_use_lock = FileLock::open(&self.directory.join("in-use.lock"))?;
        let needs_encryption = self.unlock()?;
        let connect = || {
            let is_first_user = in_use_lock.try_lock()?;
            if needs_encryption {
                // Another handle would go on writing plaintext, to a database file that is about to be replaced.
                is_first_user.ok_or(Error::from(EncryptionProblem::StoreInUse))?;
                drop(self.open_connections(is_first_user)?);
                self.encrypt_store()?;
            }
            self.open_connections(is_first_user)
        };
        let connect = || connect().map_err(|error| self.reserve.detect_full_disk(error.into()));
        let mut connections = if self.is_marked_corrupt() { Err(Error::Damaged(String::new())) } else { connect() };
        if matches!(connections, Err(Error::DiskFull)) && self.reserve.release() {
            connections = connect();
        }
        if let Err(Error::Damaged(cause)) = &connections {
            self.mark_corrupt(cause)?;
            self.recover_database(&in_use_lock)?;
            connections = connect();
        }
        let [reader, checkpointer, writer] = connections?;
        in_use_lock.lock_shared()?;
        Ok(Database {
            reader: Mutex::new(reader),
            checkpointer: Mutex::new(checkpointer),
            writer: Mutex::new(Writer { connection: writer, durability: Durability::Synced, committed_state: None }),
            file_ids: get_file_ids(&self.directory),
            _in_use_lock: in_use_lock,
        })
    }

    /// `is_first_user` if no other handle has the database open.
    fn open_connections(&self, is_first_user: bool) -> StorageResult<[Connection; 3]> {
        let path = self.directory.join(DATABASE_FILE);
        let is_new = !self.recovery_log.exists();
        // SQLite would treat an empty file as a new database, and delete the WAL beside it.
        if !is_new && path.metadata().map_or(0, |metadata| metadata.len()) == 0 {
            return Err(StorageError::Corrupt("the database file is missing or empty".to_owned()));
        }
        // A process may have been killed between the write of a commit and its sync. SQLite is about to accept that
        // commit, and a repeated submit would get its receipt without writing anything.
        if is_first_user && self.directory.join(WAL_FILE).metadata().is_ok_and(|metadata| metadata.len() > 0) {
            self.sync_wal()?;
        }
        let connect = || Ok(Connection::open(&path, self.reserve.get_wal_limit())?.with_cipher(self.get_cipher()));
        // The first statement parses the header and the schema, which have no checksum.
        let mut writer = connect().map_err(StorageError::assume_corrupt)?;
        migrations::migrate(&mut writer, self.get_install_id(), &self.config)?;
        // The file is writable, so only a corrupt version byte in its header can make it read-only.
        if writer.is_readonly(rusqlite::MAIN_DB)? {
            return Err(StorageError::Corrupt("the database header forbids writing".to_owned()));
        }
        // This row always has an encrypted column, so it reveals a database that was separated from its key file.
        if let Err(error @ StorageError::Public(Error::Encryption(_))) = UploaderRow::load_report(&writer) {
            return Err(error);
        }
        let install_id = StoreRow::load(&writer)?.install_id;
        *self.install_id.lock() = install_id;
        if is_new {
            self.recovery_log.record_install(install_id)?;
        }
        self.detect_copy(&mut writer)?;
        if is_first_user {
            self.resolve_preclaims(&mut writer)?;
        }
        Ok([connect()?, connect()?, writer])
    }
}

fn get_file_ids(directory: &Path) -> [(PathBuf, Option<u64>); 2] {
    [DATABASE_FILE, WAL_FILE].map(|name| (directory.join(name), get_file_id(&directory.join(name))))
}
