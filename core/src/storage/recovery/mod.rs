//! Recovering from a corrupt database.
//!
//! The process that detects corruption writes the file `damaged`, and signals all processes to close their connections.
//! The first to open the store again copies the files into a subdirectory, builds a new database from the readable
//! rows, and renames it into place. A power cut can interrupt any step, which then runs again.

mod pages;
mod rebuild;

use std::{fs, path::PathBuf, time::Duration};

use super::{
    Store,
    directory::{self, DATABASE_FILE, FileLock, WAL_FILE, WAL_INDEX_FILE},
};
use crate::model::{Error, Result};

/// Contains the name of the subdirectory for the corrupt files.
const MARKER_FILE: &str = "damaged";
pub(super) const BACKUP_PREFIX: &str = "damaged-";

/// Each backup is as large as the database, so only the newest are kept.
const MAX_BACKUP_COUNT: usize = 3;

/// Other processes close their connections as soon as they are signalled.
const CLOSE_POLL_INTERVAL: Duration = Duration::from_millis(10);
const CLOSE_POLL_COUNT: u32 = 500;

impl Store {
    pub(super) fn is_marked_corrupt(&self) -> bool {
        self.directory.join(MARKER_FILE).exists()
    }

    pub(super) fn mark_corrupt(&self, cause: &str) -> Result<()> {
        if !self.is_marked_corrupt() {
            tracing::error!("the store is damaged: {cause}");
            let path = self.directory.join(MARKER_FILE);
            fs::write(&path, self.generate_backup_name()).map_err(|error| Error::file("write", &path, &error))?;
        }
        self.change_signal.signal();
        Ok(())
    }

    /// The caller holds the open lock, and has no connection.
    pub(super) fn recover_database(&self, in_use_lock: &FileLock) -> Result<()> {
        self.wait_for_exclusive_use(in_use_lock)?;
        let remove_file = |name: &str| directory::remove_if_present(&self.directory.join(name));
        let (rebuilt_path, draft_path) =
            (self.directory.join("stowline.db.rebuilt"), self.directory.join("stowline.db.draft"));
        if !rebuilt_path.exists() {
            let backup_directory = self.back_up_corrupt_files()?;
            ["", "-wal", "-shm", "-journal"]
                .into_iter()
                .try_for_each(|suffix| remove_file(&format!("stowline.db.draft{suffix}")))?;
            let lost_count = self.rebuild_database(&backup_directory, &draft_path).map_err(Error::from)?;
            directory::rename_durably(&draft_path, &rebuilt_path)?;
            tracing::error!(
                "the store was rebuilt; at least {lost_count} unsynced documents are lost, and its old files are in {}",
                backup_directory.display()
            );
        }
        self.high_water_mark.reset();
        [WAL_FILE, WAL_INDEX_FILE].into_iter().try_for_each(remove_file)?;
        directory::rename_durably(&rebuilt_path, &self.directory.join(DATABASE_FILE))?;
        remove_file(MARKER_FILE)
    }

    /// Copies the database and its WAL, and returns the directory of the copy.
    ///
    /// An existing copy is never reused: a power cut can leave a marker that names the copy of an earlier recovery.
    fn back_up_corrupt_files(&self) -> Result<PathBuf> {
        let name =
            fs::read_to_string(self.directory.join(MARKER_FILE)).ok().filter(|name| name.starts_with(BACKUP_PREFIX));
        let backup_directory = self.directory.join(name.unwrap_or_else(|| self.generate_backup_name()));
        directory::remove_tree_if_present(&backup_directory)?;
        self.delete_old_backups();
        let partial_directory = self.directory.join("damaged.partial");
        directory::create_private(&partial_directory)?;
        for name in [DATABASE_FILE, WAL_FILE] {
            directory::remove_if_present(&partial_directory.join(name))?;
            directory::copy_if_present(&self.directory.join(name), &partial_directory.join(name))?;
        }
        directory::sync_directory(&partial_directory)?;
        directory::rename_durably(&partial_directory, &backup_directory)?;
        Ok(backup_directory)
    }

    fn generate_backup_name(&self) -> String {
        format!("{BACKUP_PREFIX}{}-{:04x}", self.get_device_time().0, fastrand::u16(..))
    }

    /// Leaves room for one more backup. A failure only costs disk space.
    fn delete_old_backups(&self) {
        let entries = fs::read_dir(&*self.directory).into_iter().flatten().flatten();
        let mut backups: Vec<_> =
            entries.filter(|it| it.file_name().to_string_lossy().starts_with(BACKUP_PREFIX)).collect();
        backups.sort_by_key(|entry| entry.metadata().and_then(|metadata| metadata.modified()).ok());
        for backup in backups.iter().rev().skip(MAX_BACKUP_COUNT - 1) {
            if let Err(error) = directory::remove_tree_if_present(&backup.path()) {
                tracing::warn!("an old recovery copy is kept: {error}");
            }
        }
    }

    fn wait_for_exclusive_use(&self, in_use_lock: &FileLock) -> Result<()> {
        for _ in 0..CLOSE_POLL_COUNT {
            if in_use_lock.try_lock()? {
                return Ok(());
            }
            std::thread::sleep(CLOSE_POLL_INTERVAL);
        }
        Err(Error::Damaged(format!(
            "cannot rebuild {}: still open in another process after {} ms",
            self.directory.join(DATABASE_FILE).display(),
            (CLOSE_POLL_INTERVAL * CLOSE_POLL_COUNT).as_millis()
        )))
    }
}
