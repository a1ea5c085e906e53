//! The calls that involve a key, apart from [`Options::encryption_key`](crate::Options::encryption_key).

use std::path::Path;

use super::{Stowline, rescue_file};
use crate::{
    encoding::EncryptionKey,
    model::{Imported, Result},
    storage::Store,
};

impl Stowline {
    /// Whether `directory` contains a store that needs a key.
    pub fn is_encrypted(directory: impl AsRef<Path>) -> Result<bool> {
        Store::is_encrypted(directory.as_ref())
    }

    /// As [`export`](Self::export), but encrypts the file with `rescue_key`, which is all that its importer needs.
    pub fn export_encrypted(&self, file: impl AsRef<Path>, rescue_key: &EncryptionKey) -> Result<u32> {
        self.export_file(file.as_ref(), Some(rescue_key))
    }

    /// As [`import`](Self::import), for a file that may be encrypted with `rescue_key`.
    pub fn import_encrypted(&self, file: impl AsRef<Path>, rescue_key: &EncryptionKey) -> Result<Imported> {
        self.change_store(|store| rescue_file::import_documents(store, file.as_ref(), Some(rescue_key)))
    }

    /// Writes the plaintext of an encrypted rescue file to a new file at `target`. It needs no store.
    pub fn decrypt_rescue_file(
        source: impl AsRef<Path>,
        target: impl AsRef<Path>,
        rescue_key: &EncryptionKey,
    ) -> Result<()> {
        rescue_file::decrypt_file(source.as_ref(), target.as_ref(), rescue_key)
    }

    /// Writes the plaintext of one of this store's `.encrypted` files to a new file at `target`: a recovery copy, or an
    /// attachment whose document was lost.
    pub fn decrypt_store_file(&self, source: impl AsRef<Path>, target: impl AsRef<Path>) -> Result<()> {
        self.context.store.decrypt_file(source.as_ref(), target.as_ref())
    }
}
