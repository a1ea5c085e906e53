//! Random secrets, and the digests that are stored instead of them.

use ring::{aead, digest, rand, rand::SecureRandom};

use crate::{Error, Result};

/// Random bytes in a secret.
const SECRET_BYTES: usize = 24;

/// Generates a secret, in hex.
pub(crate) fn generate() -> Result<String> {
    Ok(hex::encode(generate_bytes::<SECRET_BYTES>()?))
}

fn generate_bytes<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    rand::SystemRandom::new()
        .fill(&mut bytes)
        .map_err(|_| Error::internal("the system random number generator failed"))?;
    Ok(bytes)
}

/// SHA-256, in hex. A secret from [`generate`] cannot be guessed, so it needs no salt or stretching.
pub(crate) fn compute_digest(secret: &str) -> String {
    compute_bytes_digest(secret.as_bytes())
}

pub(crate) fn compute_bytes_digest(bytes: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, bytes))
}

/// A version 4 UUID that is determined by `seed` and does not reveal it.
pub(crate) fn derive_uuid(seed: &str) -> uuid::Uuid {
    let hash = digest::digest(&digest::SHA256, seed.as_bytes());
    uuid::Builder::from_random_bytes(std::array::from_fn(|index| hash.as_ref()[index])).into_uuid()
}

/// Whether `text` has the form of a secret or a digest. Checked before a lookup, since PostgreSQL rejects a NUL.
pub(crate) fn is_well_formed(text: &str) -> bool {
    text.len() <= 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Encrypts `plaintext` with a key that is derived from `secret`. Returns the nonce and the ciphertext, in hex.
pub(crate) fn encrypt(secret: &str, mut plaintext: Vec<u8>) -> Result<String> {
    let nonce: [u8; aead::NONCE_LEN] = generate_bytes()?;
    derive_key(secret)
        .and_then(|key| {
            key.seal_in_place_append_tag(aead::Nonce::assume_unique_for_key(nonce), aead::Aad::empty(), &mut plaintext)
                .ok()
        })
        .ok_or_else(|| Error::internal("encryption failed"))?;
    Ok(hex::encode(nonce) + &hex::encode(plaintext))
}

/// `None` unless `encrypted` is the result of [`encrypt`] with the same `secret`.
pub(crate) fn decrypt(secret: &str, encrypted: &str) -> Option<Vec<u8>> {
    let mut bytes = hex::decode(encrypted).ok()?;
    let (nonce, ciphertext) = bytes.split_first_chunk_mut()?;
    let nonce = aead::Nonce::assume_unique_for_key(*nonce);
    Some(derive_key(secret)?.open_in_place(nonce, aead::Aad::empty(), ciphertext).ok()?.to_vec())
}

fn derive_key(secret: &str) -> Option<aead::LessSafeKey> {
    let key_bytes = digest::digest(&digest::SHA256, format!("encryption {secret}").as_bytes());
    aead::UnboundKey::new(&aead::CHACHA20_POLY1305, key_bytes.as_ref()).ok().map(aead::LessSafeKey::new)
}
