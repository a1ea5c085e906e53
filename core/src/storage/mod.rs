//! Everything on disk, and all SQL.
//!
//! [`Store`] is the only type that other layers see. Each of its [`operations`] is one transaction, or a few for a
//! large batch, and is synced unless it names a [`Durability`]. An operation calls the repositories in [`tables`], and leaves every decision about a delivery to
//! [`apply_event`](crate::policy::apply_event).
//!
//! Any number of processes may open a store. A call that finds the database corrupt closes it, and the next call
//! [rebuilds](recovery) it.

mod attachment_files;
mod catalog;
mod change_signal;
mod checkpoint;
mod column;
mod connection;
mod database;
mod directory;
mod disk_reserve;
mod encryption;
mod error;
mod file_identity;
mod group_commit;
mod high_water_mark;
mod migrations;
mod operations;
mod recovery;
mod recovery_log;
mod row_codec;
mod streams;
mod tables;
mod transaction;

use std::{
    fs::File,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use attachment_files::AttachmentFiles;
pub(crate) use attachment_files::FileStager;
use catalog::OpenCatalogs;
pub(crate) use catalog::{CatalogFile, CatalogUpdate, IndexChunk, RowBlocks, SettledDocuments, UpdateOutcome};
use change_signal::ChangeSignalFile;
use connection::{Connection, Durability};
use database::Database;
pub(crate) use directory::FileLock;
use directory::{StoreDirectory, WAL_FILE};
use disk_reserve::DiskReserve;
use encryption::SharedCipher;
pub(crate) use encryption::StoreKeys;
use error::{StorageError, StorageResult};
use group_commit::GroupCommit;
use high_water_mark::HighWaterMark;
pub(crate) use operations::{AttachmentRecord, Correction, Hold, OutgoingDocument, ResponseRecord};
use parking_lot::{Mutex, MutexGuard, RwLock, RwLockWriteGuard};
use recovery_log::RecoveryLog;
use tables::singletons::QueueRow;
use transaction::{Transaction, WriteTransaction};
use uuid::Uuid;

use crate::{
    config::Config,
    model::{Clock, DeviceTime, Error, Receipt, Result},
};

pub(crate) struct Store {
    directory: StoreDirectory,
    config: Arc<Config>,
    clock: Arc<dyn Clock>,
    keys: StoreKeys,
    cipher: SharedCipher,
    detects_copies: bool,
    install_id: Mutex<Uuid>,
    slot: RwLock<DatabaseSlot>,
    group_commit: GroupCommit<Vec<operations::StagedSubmission>, Result<Vec<Receipt>>>,
    buffers: streams::Buffers,
    files: AttachmentFiles,
    catalogs: OpenCatalogs,
    recovery_log: RecoveryLog,
    reserve: DiskReserve,
    change_signal: ChangeSignalFile,
    high_water_mark: HighWaterMark,
    has_unsignalled_commit: AtomicBool,
    is_preclaiming: AtomicBool,
}

pub(crate) struct StoreOptions {
    pub clock: Arc<dyn Clock>,
    /// Used only if the store is created now.
    pub new_install_id: Uuid,
    /// False only in tests that rebuild a store's files to model a power cut.
    pub detects_copies: bool,
    pub keys: StoreKeys,
}

#[derive(Default)]
struct DatabaseSlot {
    /// `None` after a close, and from the detection of corruption until the next call.
    database: Option<Database>,
    /// Once set, every call fails with it.
    final_error: Option<Error>,
    /// How many times the database has been closed for a recovery.
    generation: u64,
}

impl Store {
    pub(crate) fn open(path: &Path, config: Arc<Config>, options: StoreOptions) -> Result<Self> {
        let directory = StoreDirectory::open(path)?;
        let cipher = SharedCipher::default();
        let store = Self {
            keys: options.keys,
            clock: options.clock,
            detects_copies: options.detects_copies && !directory.is_read_only(),
            install_id: Mutex::new(options.new_install_id),
            slot: RwLock::default(),
            group_commit: GroupCommit::default(),
            buffers: streams::Buffers::default(),
            files: AttachmentFiles::new(directory.get_original_path(), cipher.clone()),
            catalogs: OpenCatalogs::default(),
            recovery_log: RecoveryLog::new(&directory),
            reserve: DiskReserve::new(&directory, &config),
            change_signal: ChangeSignalFile::open(&directory)?,
            high_water_mark: HighWaterMark::open(&directory)?,
            has_unsignalled_commit: AtomicBool::new(false),
            is_preclaiming: AtomicBool::new(false),
            cipher,
            config,
            directory,
        };
        store.with_database(|_| Ok(()))?;
        store.encrypt_catalogs()?;
        Ok(store)
    }

    /// Writes buffered readings, and waits for the calls in progress. Later calls fail with [`Error::Closed`].
    pub(crate) fn close(&self) {
        if let Err(error) = self.stop_buffering() {
            tracing::error!("buffered readings are lost, and will be declared as a gap: {error}");
        }
        self.signal_other_processes();
        *self.slot.write() = DatabaseSlot { final_error: Some(Error::Closed), ..DatabaseSlot::default() };
        self.close_catalogs();
    }

    pub(crate) fn get_config(&self) -> &Config {
        &self.config
    }

    pub(crate) fn is_writable(&self) -> bool {
        !self.directory.is_read_only()
    }

    pub(crate) fn require_writable(&self) -> Result<()> {
        self.directory.require_writable()
    }

    pub(crate) fn get_change_signal(&self) -> &ChangeSignalFile {
        &self.change_signal
    }

    pub(crate) fn get_install_id(&self) -> Uuid {
        *self.install_id.lock()
    }

    pub(crate) fn get_device_time(&self) -> DeviceTime {
        DeviceTime(self.clock.now().timestamp_millis())
    }

    /// Changes whenever the database may have been rebuilt, which invalidates everything known about it.
    pub(crate) fn get_generation(&self) -> u64 {
        self.slot.read().generation
    }

    /// The error of every call, once the store is closed or its files are gone.
    pub(crate) fn get_final_error(&self) -> Option<Error> {
        self.slot.read().final_error.clone()
    }

    /// The lock that the one uploading process holds.
    pub(crate) fn open_uploader_lock(&self) -> Result<FileLock> {
        FileLock::open(&self.directory.join("uploader.lock"))
    }

    /// Whether this process has committed anything that other processes have not been told about.
    pub(crate) fn has_unsignalled_commit(&self) -> bool {
        self.has_unsignalled_commit.load(Ordering::Acquire)
    }

    pub(crate) fn signal_other_processes(&self) {
        if self.has_unsignalled_commit.swap(false, Ordering::AcqRel) {
            self.change_signal.signal();
            if self.detects_copies {
                self.high_water_mark.flush();
            }
        }
    }

    /// Closes the database if another process has found it corrupt, and is waiting to replace it.
    pub(crate) fn check_corruption_marker(&self) {
        let slot = self.slot.read();
        // While the database is closed, the marker may belong to a recovery that is about to finish.
        if slot.database.is_some() && self.is_marked_corrupt() {
            let generation = slot.generation;
            drop(slot);
            self.close_corrupt_database(generation, "another process has detected corruption");
        }
    }

    /// Runs `operation`, and runs it again on the rebuilt database if it detects corruption.
    pub(crate) fn retry_after_recovery<T>(&self, mut operation: impl FnMut(&Self) -> Result<T>) -> Result<T> {
        operation(self).or_else(|error| if matches!(error, Error::Damaged(_)) { operation(self) } else { Err(error) })
    }

    /// Runs `change` in a transaction that is on disk when this returns, or rolls all of it back.
    fn write<T>(&self, change: impl FnOnce(&mut WriteTransaction<'_>) -> StorageResult<T>) -> Result<T> {
        self.write_with_durability(Durability::Synced, change)
    }

    fn write_with_durability<T>(
        &self,
        durability: Durability,
        change: impl FnOnce(&mut WriteTransaction<'_>) -> StorageResult<T>,
    ) -> Result<T> {
        self.directory.require_writable()?;
        self.with_unverified_database(|database| {
            let mut writer = database.writer.lock();
            let mut transaction = writer.begin(durability)?;
            let previous_change_count = transaction.queue.get_change_count();
            let output = change(&mut transaction)?;
            let change_count = transaction.queue.get_change_count();
            // A commit to a deleted file succeeds, and is on no disk. Callers may have joined a group until now.
            database.verify_files(&self.directory)?;
            writer.committed_state = Some(transaction.commit()?);
            // SQLite does not sync a transaction that has written nothing.
            if durability == Durability::Synced && change_count > previous_change_count {
                self.high_water_mark.set(change_count);
            }
            self.has_unsignalled_commit.store(true, Ordering::Release);
            // A fair unlock keeps the uploader's consecutive transactions from starving a submit.
            MutexGuard::unlock_fair(writer);
            Ok(output)
        })
    }

    /// Makes every deferred commit durable, before something outside the database comes to depend on it.
    fn sync_deferred_commits(&self) -> Result<()> {
        let change_count = self.read(QueueRow::load)?.get_change_count();
        self.sync_wal()?;
        self.high_water_mark.set(change_count);
        Ok(())
    }

    fn sync_wal(&self) -> Result<()> {
        // SQLite locks the database and the WAL's index but not the WAL, so closing this descriptor releases no lock.
        let path = self.directory.join(WAL_FILE);
        let synced = File::options().write(true).open(&path).and_then(|wal| wal.sync_data());
        synced.map_err(|error| self.reserve.detect_full_disk(Error::file("sync", &path, &error)))
    }

    /// Runs `query` on one consistent view of the store.
    fn read<T>(&self, query: impl FnOnce(&Connection) -> StorageResult<T>) -> Result<T> {
        self.with_database(|database| {
            let mut reader = database.reader.lock();
            query(&*Transaction::begin_read(&mut reader)?)
        })
    }

    fn with_database<T>(&self, work: impl FnOnce(&Database) -> StorageResult<T>) -> Result<T> {
        self.with_unverified_database(|database| database.verify_files(&self.directory).and_then(|()| work(database)))
    }

    /// `work` must call [`Database::verify_files`] before it succeeds.
    fn with_unverified_database<T>(&self, work: impl FnOnce(&Database) -> StorageResult<T>) -> Result<T> {
        let mut slot = self.slot.read();
        if slot.database.is_none() {
            drop(slot);
            let mut vacant_slot = self.slot.write();
            if vacant_slot.database.is_none() && vacant_slot.final_error.is_none() {
                vacant_slot.database = Some(self.open_database()?);
            }
            slot = RwLockWriteGuard::downgrade(vacant_slot);
        }
        let Some(database) = &slot.database else { return Err(slot.final_error.clone().unwrap_or(Error::Closed)) };
        let generation = slot.generation;
        let result = work(database).or_else(|error| database.verify_files(&self.directory).and(Err(error)));
        drop(slot);
        match &result {
            Err(StorageError::Corrupt(cause)) => self.close_corrupt_database(generation, cause),
            Err(error @ StorageError::FilesReplaced(_)) => {
                let final_error = Some(Error::Storage(error.to_string()));
                *self.slot.write() = DatabaseSlot { final_error, ..DatabaseSlot::default() };
            }
            _ => {}
        }
        result.map_err(|error| self.reserve.detect_full_disk(error.into()))
    }

    /// Closes the database of `generation`, unless another thread already has. The next call recovers it.
    fn close_corrupt_database(&self, generation: u64, cause: &str) {
        let mut slot = self.slot.write();
        if slot.generation == generation && slot.database.is_some() && self.mark_corrupt(cause).is_ok() {
            *slot = DatabaseSlot { generation: generation + 1, ..DatabaseSlot::default() };
        }
    }
}
