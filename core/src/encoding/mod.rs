//! Byte encodings that several layers use.

pub(crate) mod catalog_terms;
mod chunk_cipher;
mod cipher;
mod digest;
mod encryption_key;
mod file_source;
pub(crate) mod gzip;
pub(crate) mod json;

pub(crate) use chunk_cipher::{ChunkCipher, ChunkReader, ChunkWriter};
pub(crate) use cipher::Cipher;
pub(crate) use digest::{compute_digest, compute_short_digest, copy_with_digest};
pub use encryption_key::EncryptionKey;
pub use file_source::FileSource;
pub(crate) use file_source::create_private_file;
