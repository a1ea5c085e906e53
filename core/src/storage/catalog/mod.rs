//! The terminal's copies of catalogs.
//!
//! Each has a disposable database of its own, so that a download never holds the queue's write lock, and so that a
//! corrupt copy, or one whose space a document needs, can be deleted.

mod blocks;
mod file;
mod indexer;
mod query;
mod term_list;
#[cfg(test)]
mod tests;
mod update;

use std::{collections::BTreeMap, fs, path::PathBuf, sync::Arc};

pub(crate) use blocks::RowBlocks;
pub(crate) use file::CatalogFile;
pub(crate) use indexer::IndexChunk;
use parking_lot::Mutex;
use rangemap::RangeInclusiveSet;
pub(crate) use update::{CatalogUpdate, UpdateOutcome};
use uuid::Uuid;

use super::{
    Store,
    directory::{self, FileLock},
    tables::{
        deliveries,
        singletons::{QueueRow, StoreRow},
    },
};
use crate::{
    encoding::compute_digest,
    model::{CatalogId, Error, Result, State},
};

const DIRECTORY: &str = "catalogs";

/// The extension of an encrypted copy's directory.
const ENCRYPTED_EXTENSION: &str = "encrypted";

/// The copies that this process has used.
#[derive(Default)]
pub(super) struct OpenCatalogs(Mutex<BTreeMap<CatalogId, Arc<CatalogFile>>>);

/// The documents that are synced or voided, and what lets a receiver detect that it has lost some of them.
#[derive(Default)]
pub(crate) struct SettledDocuments {
    pub seqs: RangeInclusiveSet<i64>,
    /// The lowest sequence that is not in `seqs`.
    pub first_unsettled_seq: i64,
    pub sync_token: Option<String>,
    pub receiver_id: Option<Uuid>,
}

impl Store {
    /// Fails if the config has no such catalog, or the store is closed.
    pub(crate) fn open_catalog(&self, id: &CatalogId) -> Result<Arc<CatalogFile>> {
        let config = self.config.get_catalog(&id.name)?;
        self.get_final_error().map_or(Ok(()), Err)?;
        if let Some(file) = self.catalogs.0.lock().get(id) {
            return Ok(file.clone());
        }
        let file = self.locate_catalog(id);
        match file.update_indexes(config) {
            Err(Error::DiskFull) => {
                tracing::warn!("the disk is full, so the catalog {:?} keeps its old indexes", id.name)
            }
            result => result?,
        }
        Ok(self.catalogs.0.lock().entry(id.clone()).or_insert(Arc::new(file)).clone())
    }

    /// How often the app has deleted the copy, in any process.
    pub(crate) fn read_withdrawal_count(&self, id: &CatalogId) -> u64 {
        self.locate_catalog(id).read_withdrawal_count()
    }

    pub(crate) fn read_settled_documents(&self) -> Result<SettledDocuments> {
        self.read(|connection| {
            let QueueRow { last_seq, sync_token, .. } = QueueRow::load(connection)?;
            let mut seqs = RangeInclusiveSet::new();
            seqs.insert(0..=last_seq.0);
            let unsynced_seqs = deliveries::find_seqs_in_states(connection, &State::UNSYNCED)?;
            unsynced_seqs.iter().for_each(|seq| seqs.remove(seq.0..=seq.0));
            Ok(SettledDocuments {
                first_unsettled_seq: unsynced_seqs.iter().min().map_or(last_seq.0 + 1, |seq| seq.0),
                receiver_id: StoreRow::load(connection)?.receiver_id,
                seqs,
                sync_token,
            })
        })
    }

    /// Deletes every copy, because a document needs the space. Returns false if there was none.
    pub(super) fn release_catalogs(&self) -> bool {
        let paths = self.list_catalog_directories();
        if paths.is_empty() {
            return false;
        }
        tracing::warn!("the disk is full; deleting the catalogs to make space for documents");
        let deleted_count = paths.iter().filter(|path| directory::remove_tree_if_present(path).is_ok()).count();
        self.close_catalogs();
        self.change_signal.signal();
        deleted_count > 0
    }

    /// Replaces the plaintext copies of a store that has a key with encrypted ones.
    pub(super) fn encrypt_catalogs(&self) -> Result<()> {
        let Some(cipher) = self.get_cipher() else { return Ok(()) };
        for path in self.list_catalog_directories().into_iter().filter(|path| path.extension().is_none()) {
            let lock = FileLock::open(&self.directory.join("open.lock"))?;
            lock.lock()?;
            let source = CatalogFile::new(path.clone(), None);
            let target = CatalogFile::new(path.with_extension(ENCRYPTED_EXTENSION), Some(cipher.clone()));
            match target.copy_version_from(&source) {
                Ok(()) => target.close(),
                Err(Error::DiskFull) => target.delete()?,
                Err(error) => return Err(error),
            }
            source.delete()?;
            directory::sync_directory(&self.directory.join(DIRECTORY))?;
        }
        Ok(())
    }

    pub(super) fn close_catalogs(&self) {
        let files: Vec<_> = self.catalogs.0.lock().values().cloned().collect();
        files.iter().for_each(|file| file.close());
    }

    fn locate_catalog(&self, id: &CatalogId) -> CatalogFile {
        // Names and operators are users' texts, which cannot be file names.
        let digest = compute_digest([Some(&id.name), id.operator.as_ref()].into_iter().flatten().map(String::as_bytes));
        let cipher = self.get_cipher();
        let extension = if cipher.is_some() { ENCRYPTED_EXTENSION } else { "" };
        CatalogFile::new(self.directory.join(DIRECTORY).join(&digest[..32]).with_extension(extension), cipher)
    }

    fn list_catalog_directories(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.directory.join(DIRECTORY)).into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect()
    }
}
