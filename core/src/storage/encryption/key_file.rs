//! The file that holds the data key, encrypted with the app's key.
//!
//! Without it every document is lost, so it has two copies of its record, in separate disk blocks. A record ends in a
//! CRC-32, which distinguishes corruption from a wrong key. The file is replaced by a rename, and never modified.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{
    encoding::{Cipher, EncryptionKey, FileSource},
    model::{EncryptionProblem, Error, Result},
    storage::directory,
};

const FILE_NAME: &str = "data-key";
const ASSOCIATED_DATA: &[u8] = b"data key";

const BLOCK_BYTES: usize = 4096;
const SEALED_KEY_BYTES: usize = 32 + Cipher::OVERHEAD_BYTES;

pub(super) struct KeyFile(PathBuf);

impl KeyFile {
    pub(super) fn new(store_directory: &Path) -> Self {
        Self(store_directory.join(FILE_NAME))
    }

    /// An I/O error is not reported as absence, which would let a new data key replace this one.
    pub(super) fn exists(&self) -> Result<bool> {
        self.0.try_exists().map_err(|error| Error::file("read", &self.0, &error))
    }

    /// Returns the data key.
    pub(super) fn read(&self, app_key: &EncryptionKey) -> Result<EncryptionKey> {
        let bytes = fs::read(&self.0).map_err(|error| Error::file("read", &self.0, &error))?;
        let sealed_key = bytes.chunks(BLOCK_BYTES).find_map(parse_record).ok_or(EncryptionProblem::KeyFileLost)?;
        let data_key = app_key.create_cipher()?.open(sealed_key, ASSOCIATED_DATA);
        EncryptionKey::from_bytes(&data_key.ok_or(EncryptionProblem::WrongKey)?)
    }

    /// Creates or replaces the file, atomically and durably.
    pub(super) fn write(&self, data_key: &EncryptionKey, app_key: &EncryptionKey) -> Result<()> {
        let mut block = app_key.create_cipher()?.seal(data_key.as_bytes(), ASSOCIATED_DATA)?;
        block.extend(crc32fast::hash(&block).to_le_bytes());
        block.resize(BLOCK_BYTES, 0);
        let draft_path = self.0.with_extension("draft");
        directory::remove_if_present(&draft_path)?;
        let written = FileSource::new(&draft_path).create(|writer| writer.write_all(&block.repeat(2)));
        written.map_err(|error| Error::file("write", &draft_path, &error))?;
        directory::rename_durably(&draft_path, &self.0)
    }
}

/// The sealed key at the start of `block`, if its checksum matches.
fn parse_record(block: &[u8]) -> Option<&[u8]> {
    let (sealed_key, rest) = block.split_at_checked(SEALED_KEY_BYTES)?;
    rest.starts_with(&crc32fast::hash(sealed_key).to_le_bytes()).then_some(sealed_key)
}
