//! Operating on a full disk.
//!
//! Uploading needs some space, to record what was sent and what the server said, before it can free any. So a store
//! keeps a reserve file, and releases it when the uploader runs out of space. Until it is restored, history is pruned
//! at once and submits are refused, so that they cannot take the space that draining needs. Rings stop growing earlier.

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use fs4::FileExt;

use super::{
    Store,
    connection::{Durability, PAGE_BYTES},
    directory,
    error::StorageResult,
    transaction::WriteTransaction,
};
use crate::{
    config::Config,
    model::{Error, Result},
    policy::PruneLimits,
};

/// The size at which the WAL is checkpointed and overwritten. The short one applies where space is scarce.
pub(super) const LONG_WAL_BYTES: u64 = 1000 << 10;
const SHORT_WAL_BYTES: u64 = 64 << 10;
const SCARCE_SPACE_BYTES: u64 = 8 << 20;

/// Enough to checkpoint a full WAL and to record the verdicts of a large batch.
const DOCUMENT_RESERVE_BYTES: u64 = 2 << 20;

/// With less free space than this, nothing can be committed.
const MIN_WORKING_BYTES: u64 = 64 << 10;

/// `VACUUM` copies the database through memory, so only a database up to this size is compacted.
const MAX_VACUUM_BYTES: usize = 4 << 20;

pub(super) struct DiskReserve {
    directory: PathBuf,
    allocated_path: PathBuf,
    /// Has the length of the reserve, and no blocks.
    released_path: PathBuf,
    /// The size last verified, which saves each submit a look at the directory. Every snapshot refreshes it.
    verified_bytes: AtomicU64,
    wal_limit_bytes: AtomicU64,
}

impl DiskReserve {
    pub(super) fn new(directory: &Path, config: &Config) -> Self {
        let mut bounds = config.streams.values().filter_map(|it| it.max_bytes).chain(fs4::available_space(directory));
        let is_scarce = bounds.any(|bytes| bytes < SCARCE_SPACE_BYTES);
        Self {
            directory: directory.to_owned(),
            allocated_path: directory.join("reserve"),
            released_path: directory.join("reserve.spent"),
            verified_bytes: AtomicU64::new(0),
            wal_limit_bytes: AtomicU64::new(if is_scarce { SHORT_WAL_BYTES } else { LONG_WAL_BYTES }),
        }
    }

    pub(super) fn get_wal_limit(&self) -> u64 {
        self.wal_limit_bytes.load(Ordering::Relaxed)
    }

    pub(super) fn is_released(&self) -> bool {
        let is_released = self.released_path.exists();
        if is_released {
            self.verified_bytes.store(0, Ordering::Relaxed);
        }
        is_released
    }

    /// The free space that a ring may take: all but what a short WAL needs to grow and to be checkpointed.
    pub(super) fn get_spare_bytes(&self) -> u64 {
        self.get_free_bytes().saturating_sub(2 * (SHORT_WAL_BYTES + MIN_WORKING_BYTES))
    }

    pub(super) fn allocate_for_documents(&self) -> Result<()> {
        self.allocate(DOCUMENT_RESERVE_BYTES)
    }

    /// Confirming readings writes one row, so only a full WAL needs space.
    pub(super) fn allocate_for_streams(&self) -> Result<()> {
        self.allocate(self.get_wal_limit())
    }

    /// Ensures a reserve of `target_bytes`, or of a quarter of the free space if that is less.
    fn allocate(&self, target_bytes: u64) -> Result<()> {
        if self.verified_bytes.load(Ordering::Relaxed) >= target_bytes {
            return Ok(());
        }
        let allocated_bytes = self.allocated_path.metadata().map_or(0, |metadata| metadata.len());
        let free_bytes = self.get_free_bytes();
        let bytes = match self.released_path.metadata().map(|metadata| metadata.len()) {
            Ok(bytes) if allocated_bytes == 0 && free_bytes < bytes + MIN_WORKING_BYTES => return Err(Error::DiskFull),
            Ok(bytes) => bytes,
            Err(_) => (free_bytes / 4).min(target_bytes),
        };
        if bytes > allocated_bytes
            && bytes >= MIN_WORKING_BYTES
            && directory::open_or_create(&self.allocated_path)?.allocate(bytes).is_err()
        {
            tracing::warn!("cannot reserve {bytes} bytes of disk space, so a full disk may stop uploads too");
        }
        directory::remove_if_present(&self.released_path)?;
        let is_usable = bytes.max(allocated_bytes) >= MIN_WORKING_BYTES;
        self.verified_bytes.store(if is_usable { target_bytes } else { 0 }, Ordering::Relaxed);
        Ok(())
    }

    /// Frees the reserve's blocks. Returns false if there is no reserve.
    pub(super) fn release(&self) -> bool {
        let deallocate = |file: File| {
            let bytes = file.metadata()?.len();
            file.set_len(0).and_then(|()| file.set_len(bytes))
        };
        let is_released = File::options().write(true).open(&self.allocated_path).and_then(deallocate).is_ok();
        if is_released {
            self.verified_bytes.store(0, Ordering::Relaxed);
            tracing::warn!("the disk is full; releasing the reserve to upload the waiting documents");
            _ = std::fs::rename(&self.allocated_path, &self.released_path);
        }
        is_released
    }

    /// SQLite reports some failures that a full disk causes as I/O errors.
    pub(super) fn detect_full_disk(&self, error: Error) -> Error {
        if matches!(error, Error::Storage(_)) && self.get_free_bytes() < MIN_WORKING_BYTES {
            Error::DiskFull
        } else {
            error
        }
    }

    fn get_free_bytes(&self) -> u64 {
        fs4::available_space(&self.directory).unwrap_or(u64::MAX)
    }
}

impl Store {
    /// Like [`write`](Self::write), for a change that uploading depends on: on a full disk it releases the reserve.
    pub(super) fn write_using_reserve<T>(
        &self,
        change: impl Fn(&mut WriteTransaction<'_>) -> StorageResult<T>,
    ) -> Result<T> {
        self.write_for_upload(Durability::Synced, change)
    }

    /// Like [`write_using_reserve`](Self::write_using_reserve), with a choice of `durability`.
    pub(super) fn write_for_upload<T>(
        &self,
        durability: Durability,
        change: impl Fn(&mut WriteTransaction<'_>) -> StorageResult<T>,
    ) -> Result<T> {
        match self.write_with_durability(durability, &change) {
            Err(Error::DiskFull) => {
                self.reserve.release();
                _ = self.run_maintenance("PRAGMA wal_checkpoint(TRUNCATE)");
                self.write_with_durability(durability, change)
            }
            result => result,
        }
    }

    /// Switches to the short WAL once space is scarce, so that a ring can use the space that the long one would need.
    pub(super) fn shorten_wal_if_space_is_scarce(&self) -> Result<()> {
        if self.reserve.get_wal_limit() == SHORT_WAL_BYTES || self.reserve.get_free_bytes() >= SCARCE_SPACE_BYTES {
            return Ok(());
        }
        self.with_database(|database| database.writer.lock().set_wal_limit(SHORT_WAL_BYTES))?;
        self.reserve.wal_limit_bytes.store(SHORT_WAL_BYTES, Ordering::Relaxed);
        // If this fails, the WAL shrinks at its next checkpoint.
        _ = self.run_maintenance("PRAGMA wal_checkpoint(TRUNCATE)");
        Ok(())
    }

    /// Prunes all history and returns its space to the file system, so that submits can succeed again.
    pub(crate) fn reclaim_space(&self) -> Result<()> {
        self.prune(PruneLimits::ALL_HISTORY)?;
        self.sweep_files(0)?;
        let sql = "SELECT page_count - freelist_count FROM pragma_page_count, pragma_freelist_count";
        let used_page_count: u32 = self.read(|connection| connection.select_value(sql, &[]))?;
        // If this fails too, the free pages stay in the file, where new documents can use them.
        if used_page_count as usize * PAGE_BYTES < MAX_VACUUM_BYTES {
            _ = self.run_maintenance("PRAGMA wal_checkpoint(TRUNCATE); VACUUM; PRAGMA wal_checkpoint(TRUNCATE)");
        }
        // A released reserve is restored at its previous size.
        self.reserve.allocate_for_streams().or_else(|_| directory::remove_if_present(&self.reserve.released_path))
    }

    fn run_maintenance(&self, sql: &str) -> Result<()> {
        self.with_database(|database| {
            // A checkpoint fails, instead of waiting, while another runs.
            let _checkpointer = database.checkpointer.lock();
            Ok(database.writer.lock().execute_batch(sql)?)
        })
    }
}
