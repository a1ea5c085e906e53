//! Authenticated encryption of short values, with ChaCha20-Poly1305, which is fast on CPUs without AES instructions.
//!
//! A sealed value is `nonce || ciphertext || tag`. Each nonce is random: a counter would repeat in a restored copy of a
//! store. After 2^32 values under one key, the probability of a repeated nonce is still below 2^-32.

use std::sync::Arc;

use ring::{
    aead::{Aad, CHACHA20_POLY1305, LessSafeKey, MAX_TAG_LEN, NONCE_LEN, Nonce, UnboundKey},
    hkdf::{HKDF_SHA256, Prk, Salt},
    rand::{SecureRandom, SystemRandom},
};

use crate::model::{Error, Result};

/// A key that seals and opens values. Clones share it.
#[derive(Clone)]
pub(crate) struct Cipher(Arc<LessSafeKey>);

impl Cipher {
    /// How much longer a sealed value is than its plaintext.
    pub(crate) const OVERHEAD_BYTES: usize = NONCE_LEN + MAX_TAG_LEN;

    pub(crate) fn new(key: &[u8; 32]) -> Result<Self> {
        let root: Prk = Salt::new(HKDF_SHA256, b"stowline").extract(key);
        let key: UnboundKey = root.expand(&[b"aead"], &CHACHA20_POLY1305).map_err(Error::internal)?.into();
        Ok(Self(Arc::new(LessSafeKey::new(key))))
    }

    /// Encrypts `plaintext`. The result opens only with the same `associated_data`, which should identify its row.
    pub(crate) fn seal(&self, plaintext: &[u8], associated_data: &[u8]) -> Result<Vec<u8>> {
        let nonce = generate_random_bytes::<NONCE_LEN>()?;
        let mut sealed = Vec::with_capacity(plaintext.len() + Self::OVERHEAD_BYTES);
        sealed.extend_from_slice(&nonce);
        sealed.extend_from_slice(plaintext);
        let (nonce, aad) = (Nonce::assume_unique_for_key(nonce), Aad::from(associated_data));
        let tag = self.0.seal_in_place_separate_tag(nonce, aad, &mut sealed[NONCE_LEN..]).map_err(Error::internal)?;
        sealed.extend_from_slice(tag.as_ref());
        Ok(sealed)
    }

    /// Reverses [`seal`](Self::seal). Returns `None` if `sealed` is corrupt, or the key or `associated_data` differs.
    pub(crate) fn open(&self, sealed: &[u8], associated_data: &[u8]) -> Option<Vec<u8>> {
        let mut bytes = sealed.to_vec();
        let length = self.open_in_place(&mut bytes, associated_data)?.len();
        bytes.truncate(NONCE_LEN + length);
        bytes.drain(..NONCE_LEN);
        Some(bytes)
    }

    /// As [`open`](Self::open), with no allocation: it overwrites `sealed`, and returns the plaintext's part of it.
    pub(crate) fn open_in_place<'a>(&self, sealed: &'a mut [u8], associated_data: &[u8]) -> Option<&'a [u8]> {
        let (nonce, ciphertext) = sealed.split_first_chunk_mut()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        Some(self.0.open_in_place(nonce, Aad::from(associated_data), ciphertext).ok()?)
    }
}

/// Bytes from the operating system's secure generator.
pub(crate) fn generate_random_bytes<const LENGTH: usize>() -> Result<[u8; LENGTH]> {
    let mut bytes = [0; LENGTH];
    SystemRandom::new().fill(&mut bytes).map_err(|_| Error::internal("the system's random generator failed"))?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn open_returns_the_plaintext_only_for_the_same_key_and_associated_data() -> Result<()> {
        let cipher = Cipher::new(&[1; 32])?;
        let mut sealed = cipher.seal(b"pupil", b"row 1")?;
        assert_eq!(sealed.len(), 5 + Cipher::OVERHEAD_BYTES);
        assert_eq!(cipher.open(&sealed, b"row 1").as_deref(), Some(&b"pupil"[..]));
        assert_eq!(cipher.open(&sealed, b"row 2"), None);
        assert_eq!(Cipher::new(&[2; 32])?.open(&sealed, b"row 1"), None);
        assert_eq!(cipher.open_in_place(&mut sealed, b"row 1"), Some(&b"pupil"[..]));
        Ok(())
    }

    #[test]
    fn open_rejects_every_truncation_and_changed_byte() -> Result<()> {
        let cipher = Cipher::new(&[1; 32])?;
        let sealed = cipher.seal(b"pupil", b"")?;
        for index in 0..sealed.len() {
            let mut changed = sealed.clone();
            changed[index] ^= 1;
            assert_eq!((cipher.open(&changed, b""), cipher.open(&sealed[..index], b"")), (None, None), "byte {index}");
        }
        Ok(())
    }

    #[test]
    fn seal_uses_a_new_nonce_for_each_value() -> Result<()> {
        let [original, restored] = [Cipher::new(&[1; 32])?, Cipher::new(&[1; 32])?];
        assert_ne!(original.seal(b"pupil", b"")?[..NONCE_LEN], restored.seal(b"pupil", b"")?[..NONCE_LEN]);
        Ok(())
    }
}
