//! Encryption at rest.
//!
//! A random data key encrypts the sensitive [`columns`] and the attachments. The app's key encrypts only the data key,
//! in the [`key_file`], so a rotation replaces one small file and a destroyed database does not take the key with it.
//!
//! | Key file | `encrypted` line in the recovery log | The store is |
//! |---|---|---|
//! | No | No | Plaintext |
//! | Yes | No | In [`conversion`], which the next open resumes |
//! | Yes | Yes | Encrypted |
//! | No | Yes | Unreadable, and refused untouched |

pub(super) mod columns;
mod conversion;
mod key_file;

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use key_file::KeyFile;

use super::{Store, directory, recovery_log::RecoveryLog};
use crate::{
    encoding::{Cipher, EncryptionKey, FileSource},
    model::{EncryptionProblem, Error, Result},
};

/// Appended to the name of a file that is encrypted whole.
const ENCRYPTED_SUFFIX: &str = ".encrypted";

/// The cipher of the data key. It is set, if at all, before [`Store::open`] returns.
pub(super) type SharedCipher = Arc<OnceLock<Cipher>>;

/// The app's keys.
#[derive(Clone, Default)]
pub(crate) struct StoreKeys {
    pub current: Option<EncryptionKey>,
    pub previous: Option<EncryptionKey>,
}

impl Store {
    /// Whether the store in `store_directory` needs a key.
    pub(crate) fn is_encrypted(store_directory: &Path) -> Result<bool> {
        Ok(KeyFile::new(store_directory).exists()? || RecoveryLog::new(store_directory).read_entries()?.is_encrypted)
    }

    /// The cipher of the store's data key, if it is encrypted. It is the same for as long as the store is open, and
    /// after a rotation of the app's key.
    pub(crate) fn get_cipher(&self) -> Option<Cipher> {
        self.cipher.get().cloned()
    }

    /// Writes the plaintext of `source`, a file that this store has encrypted whole, to a new file at `target`.
    pub(crate) fn decrypt_file(&self, source: &Path, target: &Path) -> Result<()> {
        let cipher = self.get_cipher().filter(|_| has_encrypted_suffix(source)).ok_or_else(|| {
            Error::InvalidInput(format!("{} is not a {ENCRYPTED_SUFFIX} file of this store", source.display()))
        })?;
        let reader = FileSource::with_cipher(source.to_owned(), cipher).open();
        let mut reader = reader.map_err(|error| Error::file("decrypt", source, &error))?;
        let copied = FileSource::new(target).create(|writer| io::copy(&mut reader, writer));
        copied.map(drop).map_err(|error| Error::file("write the plaintext to", target, &error))
    }

    /// Loads the data key, and rotates the app's key if the previous one is still in use. Returns whether the store has
    /// yet to be converted. The caller holds the open lock, and has not touched the database.
    pub(super) fn unlock(&self) -> Result<bool> {
        let is_converted = self.recovery_log.read_entries()?.is_encrypted;
        let key_file = KeyFile::new(self.directory.get_original_path());
        // After a recovery the data key is known, although another process may have rotated the app's key since.
        if self.cipher.get().is_none() {
            match key_file.exists()? {
                true => self.load_data_key(&key_file)?,
                false if is_converted => return Err(EncryptionProblem::KeyFileLost.into()),
                false => {}
            }
        }
        Ok(self.keys.current.is_some() && !is_converted && self.is_writable())
    }

    fn load_data_key(&self, key_file: &KeyFile) -> Result<()> {
        let current_key = self.keys.current.as_ref().ok_or(EncryptionProblem::MissingKey)?;
        let data_key = match (key_file.read(current_key), &self.keys.previous) {
            (Err(Error::Encryption(EncryptionProblem::WrongKey)), Some(previous_key)) => {
                let data_key = key_file.read(previous_key)?;
                self.directory.require_writable()?;
                key_file.write(&data_key, current_key).map(|()| data_key)?
            }
            // The app may now discard the previous key, and a killed rotation may not have synced its rename.
            (Ok(data_key), Some(_)) => directory::sync_directory(&self.directory).map(|()| data_key)?,
            (result, _) => result?,
        };
        self.set_data_key(&data_key)
    }

    fn set_data_key(&self, data_key: &EncryptionKey) -> Result<()> {
        data_key.create_cipher().map(|cipher| _ = self.cipher.set(cipher))
    }
}

/// The encrypted counterpart of the file at `plaintext_path`.
pub(super) fn get_encrypted_source(plaintext_path: &Path, cipher: &Cipher) -> FileSource {
    FileSource::with_cipher(get_encrypted_path(plaintext_path), cipher.clone())
}

/// The name that the file `name` would have in plaintext.
pub(super) fn get_plaintext_name(name: &str) -> &str {
    name.strip_suffix(ENCRYPTED_SUFFIX).unwrap_or(name)
}

fn get_encrypted_path(plaintext_path: &Path) -> PathBuf {
    let mut path = plaintext_path.as_os_str().to_owned();
    path.push(ENCRYPTED_SUFFIX);
    path.into()
}

fn has_encrypted_suffix(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(ENCRYPTED_SUFFIX.as_bytes())
}
