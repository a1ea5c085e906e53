//! The secret that an app or an operator holds.

use std::{fmt, str::FromStr};

use super::{Cipher, cipher::generate_random_bytes};
use crate::model::{Error, Result};

/// A 256-bit key for a store or a rescue file. Its text form is 64 hexadecimal digits.
///
/// It must be random. It is not stretched, so a password is not a safe key.
#[derive(Clone)]
pub struct EncryptionKey([u8; 32]);

impl EncryptionKey {
    /// A new key from the operating system's secure generator.
    pub fn generate() -> Result<Self> {
        generate_random_bytes().map(Self)
    }

    /// Fails unless `bytes` has a length of 32.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let build_error = |_| Error::InvalidInput(format!("an encryption key has 32 bytes, not {}", bytes.len()));
        bytes.try_into().map(Self).map_err(build_error)
    }

    /// The secret itself, for the app to store.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }

    /// The secret in the form that [`str::parse`] reads.
    pub fn to_hex(&self) -> String {
        hex::encode(self.0)
    }

    pub(crate) fn create_cipher(&self) -> Result<Cipher> {
        Cipher::new(&self.0)
    }
}

impl FromStr for EncryptionKey {
    type Err = Error;

    /// Ignores surrounding white space. The error does not quote `text`.
    fn from_str(text: &str) -> Result<Self> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text.trim(), &mut bytes)
            .map_err(|_| Error::InvalidInput("an encryption key is 64 hexadecimal digits".to_owned()))?;
        Ok(Self(bytes))
    }
}

impl fmt::Debug for EncryptionKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("EncryptionKey").finish_non_exhaustive()
    }
}
