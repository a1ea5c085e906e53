//! SHA-256, to compare content that is not kept.

use std::io::{self, BufRead, Write};

use ring::digest::{Context, SHA256, digest};

/// The hex digest of `parts`, which differs for any other split of the same bytes.
pub(crate) fn compute_digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut context = Context::new(&SHA256);
    for part in parts {
        context.update(&(part.len() as u64).to_be_bytes());
        context.update(part);
    }
    hex::encode(context.finish())
}

/// The first 64 bits of the digest of `bytes`.
pub(crate) fn compute_short_digest(bytes: &[u8]) -> u64 {
    u64::from_be_bytes(digest(&SHA256, bytes).as_ref().first_chunk().copied().unwrap_or_default())
}

/// Copies `reader` to `writer`, and returns the byte count and the plain hex digest.
pub(crate) fn copy_with_digest(mut reader: impl BufRead, mut writer: impl Write) -> io::Result<(u64, String)> {
    let (mut context, mut byte_count) = (Context::new(&SHA256), 0);
    loop {
        let bytes = reader.fill_buf()?;
        let length = bytes.len();
        if length == 0 {
            return Ok((byte_count, hex::encode(context.finish())));
        }
        context.update(bytes);
        writer.write_all(bytes)?;
        reader.consume(length);
        byte_count += length as u64;
    }
}
