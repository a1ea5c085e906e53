//! Encrypting a plaintext store.
//!
//! The key file is written first, and the recovery log's `encrypted` line last. Every step between them leaves the store
//! readable with the key and can run again, so an open after a power cut repeats them all.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use rusqlite::types::{ToSqlOutput, ValueRef};

use super::{KeyFile, columns::ENCRYPTED_TABLES, get_encrypted_path, get_encrypted_source, has_encrypted_suffix};
use crate::{
    encoding::{Cipher, EncryptionKey},
    model::{EncryptionProblem, Error, Result},
    storage::{
        Store, attachment_files,
        connection::Connection,
        directory::{self, DATABASE_FILE, WAL_FILE, WAL_INDEX_FILE},
        error::StorageResult,
        recovery::BACKUP_PREFIX,
        tables::singletons::StoreRow,
        transaction::Transaction,
    },
};

const DRAFT_FILE: &str = "stowline.db.compacted";

/// Bounds the size of the WAL.
const ROWS_PER_TRANSACTION: usize = 500;

impl Store {
    /// The caller holds the open lock and the in-use lock exclusively, has migrated the database, and has no connection.
    pub(in crate::storage) fn encrypt_store(&self) -> Result<()> {
        let files = list_plaintext_files(&self.directory)?;
        if self.cipher.get().is_none() {
            require_free_space(&self.directory, &files)?;
            let app_key = self.keys.current.as_ref().ok_or(EncryptionProblem::MissingKey)?;
            let data_key = EncryptionKey::generate()?;
            // The app may have created the directory, to keep its own key there. Its parent need not be readable.
            _ = self.directory.parent().map(directory::sync_directory);
            KeyFile::new(&self.directory).write(&data_key, app_key)?;
            self.set_data_key(&data_key)?;
        }
        let cipher = self.get_cipher().ok_or(EncryptionProblem::MissingKey)?;
        self.encrypt_database()?;
        files.iter().try_for_each(|path| encrypt_file(path, &cipher))?;
        self.recovery_log.record_encryption()
    }

    /// Seals every row, and then replaces the file with a compacted copy, which has no free space to retain plaintext.
    fn encrypt_database(&self) -> StorageResult<()> {
        let (path, draft_path) = (self.directory.join(DATABASE_FILE), self.directory.join(DRAFT_FILE));
        let remove_file = |name: &str| directory::remove_if_present(&self.directory.join(name));
        [DRAFT_FILE, &format!("{DRAFT_FILE}-journal")].into_iter().try_for_each(remove_file)?;

        let mut connection = Connection::open(&path, self.reserve.get_wal_limit())?.with_cipher(self.get_cipher());
        rewrite_rows(&mut connection)?;
        // The new file has a new fingerprint, and must not be mistaken for a restored copy.
        StoreRow::modify(&connection, |row| row.file_fingerprint = None)?;
        // A plain `VACUUM` would hold the whole database in memory.
        let draft_name = ValueRef::Text(draft_path.as_os_str().as_encoded_bytes());
        connection.execute("VACUUM INTO ?", [ToSqlOutput::Borrowed(draft_name)])?;
        let synced = directory::open_or_create(&draft_path)?.sync_all();
        synced.map_err(|error| Error::file("sync", &draft_path, &error))?;

        // The WAL must be gone before the rename, or SQLite would apply it to the new file.
        let is_busy: bool = connection.query_one("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        (!is_busy).ok_or(Error::from(EncryptionProblem::StoreInUse))?;
        drop(connection);
        [WAL_FILE, WAL_INDEX_FILE].into_iter().try_for_each(remove_file)?;
        directory::sync_directory(&self.directory)?;
        Ok(directory::rename_durably(&draft_path, &path)?)
    }
}

fn rewrite_rows(connection: &mut Connection) -> StorageResult<()> {
    for table in &ENCRYPTED_TABLES {
        let keys: Vec<i64> = connection.select_values(&format!("SELECT rowid FROM {}", table.name), &[])?;
        for batch in keys.chunks(ROWS_PER_TRANSACTION) {
            let transaction = Transaction::begin_write(connection)?;
            batch.iter().try_for_each(|&key| (table.rewrite_row)(&transaction, key))?;
            transaction.commit()?;
        }
    }
    Ok(())
}

/// Replaces the file at `path` with its encrypted counterpart, which is complete once the original is gone.
fn encrypt_file(path: &Path, cipher: &Cipher) -> Result<()> {
    directory::remove_if_present(&get_encrypted_path(path))?;
    let copied = get_encrypted_source(path, cipher).create(|writer| io::copy(&mut File::open(path)?, writer));
    copied.map_err(|error| Error::file("encrypt", path, &error))?;
    let sync_parent = || path.parent().map_or(Ok(()), directory::sync_directory);
    sync_parent()?;
    directory::remove_if_present(path)?;
    sync_parent()
}

/// The attachments and the recovery copies that are not encrypted yet.
fn list_plaintext_files(store_directory: &Path) -> Result<Vec<PathBuf>> {
    let list_directory = |path: &Path| {
        let paths = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        paths.map_err(|error| Error::file("list", path, &error))
    };
    let has_content = |name: &str| name == attachment_files::DIRECTORY_NAME || name.starts_with(BACKUP_PREFIX);
    let (entries, mut files): (Vec<PathBuf>, Vec<PathBuf>) = (list_directory(store_directory)?, Vec::new());
    for path in entries {
        if path.is_dir() && path.file_name().and_then(|name| name.to_str()).is_some_and(has_content) {
            files.extend(list_directory(&path)?.into_iter().filter(|it| it.is_file() && !has_encrypted_suffix(it)));
        }
    }
    Ok(files)
}

/// A store in conversion cannot be used, so one that might not finish is left in plaintext.
fn require_free_space(store_directory: &Path, files: &[PathBuf]) -> Result<()> {
    let get_length = |path: &PathBuf| path.metadata().map_or(0, |metadata| metadata.len());
    // The database grows, and has a WAL and then a copy beside it. Files are copied one at a time.
    let database_bytes = get_length(&store_directory.join(DATABASE_FILE));
    let required_bytes = 3 * database_bytes + files.iter().map(get_length).max().unwrap_or(0);
    (fs4::available_space(store_directory).unwrap_or(u64::MAX) >= required_bytes).ok_or(Error::DiskFull)
}
