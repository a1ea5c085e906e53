//! The store's directory and its lock files.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io,
    ops::Deref,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use crate::model::{Error, Result};

pub(super) const DATABASE_FILE: &str = "stowline.db";
pub(super) const WAL_FILE: &str = "stowline.db-wal";
pub(super) const WAL_INDEX_FILE: &str = "stowline.db-shm";

/// The directory that holds the open files.
pub(super) struct StoreDirectory {
    path: PathBuf,
    /// SQLite must write to read a WAL, and a migration or a recovery writes too. So a store that cannot be written is
    /// read through a private copy.
    read_only_copy: Option<TempDir>,
}

impl StoreDirectory {
    pub(super) fn open(path: &Path) -> Result<Self> {
        // Absolute, so that a later change of the working directory does not look like a deleted store.
        let path = std::path::absolute(path).map_err(|error| Error::file("resolve", path, &error))?;
        create_private(&path)?;
        let database = path.join(DATABASE_FILE);
        let is_read_only = database.exists() && !(is_writable(&path) && is_writable(&database));
        Ok(Self { read_only_copy: is_read_only.then(|| copy_to_temporary(&path)).transpose()?, path })
    }

    /// The directory that was opened, even if the database is read through a copy.
    pub(super) fn get_original_path(&self) -> &Path {
        &self.path
    }

    pub(super) fn is_read_only(&self) -> bool {
        self.read_only_copy.is_some()
    }

    pub(super) fn require_writable(&self) -> Result<()> {
        (!self.is_read_only())
            .ok_or_else(|| Error::Storage(format!("cannot write to {}: it is read-only", self.path.display())))
    }
}

impl Deref for StoreDirectory {
    type Target = Path;

    fn deref(&self) -> &Path {
        self.read_only_copy.as_ref().map_or(&self.path, TempDir::path)
    }
}

/// An advisory lock. Dropping it, or the death of the process, releases it.
pub(crate) struct FileLock(File);

impl FileLock {
    /// Opens the file, without locking it.
    pub(super) fn open(path: &Path) -> Result<Self> {
        open_or_create(path).map(Self)
    }

    pub(crate) fn try_lock(&self) -> Result<bool> {
        match self.0.try_lock() {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(build_lock_error(error)),
        }
    }

    pub(crate) fn lock(&self) -> Result<()> {
        self.0.lock().map_err(build_lock_error)
    }

    pub(super) fn lock_shared(&self) -> Result<()> {
        self.0.lock_shared().map_err(build_lock_error)
    }
}

/// Creates the missing part of `path`, durably, and accessible to its owner only.
pub(super) fn create_private(path: &Path) -> Result<()> {
    let missing_count = path.ancestors().take_while(|ancestor| !ancestor.exists()).count();
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).map_err(|error| Error::file("create the directory", path, &error))?;
    path.ancestors().skip(1).take(missing_count).try_for_each(sync_directory)
}

/// Makes the directory's entries durable, where the system needs and allows that.
pub(super) fn sync_directory(path: &Path) -> Result<()> {
    if cfg!(unix) {
        File::open(path)
            .and_then(|directory| directory.sync_all())
            .map_err(|error| Error::file("sync", path, &error))?;
    }
    Ok(())
}

pub(super) fn open_or_create(path: &Path) -> Result<File> {
    let file = File::options().create(true).truncate(false).read(true).write(true).open(path);
    file.map_err(|error| Error::file("write", path, &error))
}

pub(super) fn remove_if_present(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::file("remove", path, &error)),
        _ => Ok(()),
    }
}

pub(super) fn remove_tree_if_present(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::file("remove", path, &error)),
        _ => Ok(()),
    }
}

pub(super) fn rename_durably(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).map_err(|error| Error::file("rename", from, &error))?;
    to.parent().map_or(Ok(()), sync_directory)
}

/// Copies the content of `from`, if it exists, but not its permissions, and syncs the copy.
pub(super) fn copy_if_present(from: &Path, to: &Path) -> Result<()> {
    let copy = || {
        let mut target = File::create(to)?;
        io::copy(&mut File::open(from)?, &mut target).and_then(|_| target.sync_all())
    };
    if from.exists() { copy().map_err(|error| Error::file("copy", from, &error)) } else { Ok(()) }
}

fn copy_to_temporary(path: &Path) -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let copy = builder.tempdir().map_err(|error| Error::file("create a temporary copy of", path, &error))?;
    for name in [DATABASE_FILE, WAL_FILE, super::recovery_log::FILE_NAME] {
        copy_if_present(&path.join(name), &copy.path().join(name))?;
    }
    Ok(copy)
}

/// Opening the database to find out would release this process's SQLite locks on it.
fn is_writable(path: &Path) -> bool {
    cfg_select! {
        unix => rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok(),
        _ => path.is_dir() || path.metadata().is_ok_and(|metadata| !metadata.permissions().readonly()),
    }
}

fn build_lock_error(error: io::Error) -> Error {
    Error::Storage(format!("cannot lock the store: {error}"))
}
