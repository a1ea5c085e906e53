//! Encryption of a file in chunks, so that it can be streamed, and read from any offset.
//!
//! Each chunk is sealed with the file's identity and its own index as associated data, so it cannot be moved. The last
//! chunk, and no other, is shorter than [`CHUNK_BYTES`], so truncation is detected too. It may be empty.

use std::{
    io::{self, BufRead, Read, Seek, SeekFrom, Write},
    sync::Arc,
};

use super::Cipher;

/// Stored files depend on this, so it can never change.
const CHUNK_BYTES: usize = 64 << 10;
const SEALED_CHUNK_BYTES: usize = CHUNK_BYTES + Cipher::OVERHEAD_BYTES;

/// The cipher of one file.
#[derive(Clone)]
pub(crate) struct ChunkCipher {
    cipher: Cipher,
    file_identity: Arc<[u8]>,
}

impl ChunkCipher {
    pub(crate) fn new(cipher: Cipher, file_identity: &[u8]) -> Self {
        Self { cipher, file_identity: file_identity.into() }
    }

    /// The length of the plaintext of a file of `sealed_length` bytes.
    pub(super) fn compute_plaintext_length(sealed_length: u64) -> u64 {
        sealed_length.saturating_sub(sealed_length.div_ceil(SEALED_CHUNK_BYTES as u64) * Cipher::OVERHEAD_BYTES as u64)
    }

    fn build_associated_data(&self, chunk_index: u64) -> Vec<u8> {
        [b"chunk", &chunk_index.to_be_bytes()[..], &self.file_identity].concat()
    }
}

/// Encrypts what is written to it or, with no cipher, passes it through. The output is incomplete until
/// [`finish`](Self::finish).
pub(crate) struct ChunkWriter<W> {
    output: W,
    cipher: Option<ChunkCipher>,
    chunk: Vec<u8>,
    chunk_index: u64,
}

impl<W: Write> ChunkWriter<W> {
    pub(crate) fn new(output: W, cipher: Option<ChunkCipher>) -> Self {
        Self { output, cipher, chunk: Vec::new(), chunk_index: 0 }
    }

    /// Writes the last chunk, and flushes.
    pub(crate) fn finish(mut self) -> io::Result<()> {
        self.write_chunk().and_then(|()| self.flush())
    }

    fn write_chunk(&mut self) -> io::Result<()> {
        let Some(cipher) = &self.cipher else { return Ok(()) };
        let sealed = cipher.cipher.seal(&self.chunk, &cipher.build_associated_data(self.chunk_index));
        self.output.write_all(&sealed.map_err(io::Error::other)?)?;
        self.chunk.clear();
        self.chunk_index += 1;
        Ok(())
    }
}

impl<W: Write> Write for ChunkWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.cipher.is_none() {
            return self.output.write(bytes);
        }
        let length = bytes.len().min(CHUNK_BYTES - self.chunk.len());
        self.chunk.extend_from_slice(&bytes[..length]);
        if self.chunk.len() == CHUNK_BYTES {
            self.write_chunk()?;
        }
        Ok(length)
    }

    /// A partial chunk stays buffered, because only the last may be short.
    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

/// Decrypts what a [`ChunkWriter`] wrote. It returns no byte of a chunk before all of it is authenticated.
pub(crate) struct ChunkReader<R> {
    input: R,
    cipher: ChunkCipher,
    /// `None` before the first read.
    chunk: Option<Vec<u8>>,
    consumed_bytes: usize,
    next_chunk_index: u64,
}

impl<R: Read> ChunkReader<R> {
    pub(crate) fn new(input: R, cipher: ChunkCipher) -> Self {
        Self { input, cipher, chunk: None, consumed_bytes: 0, next_chunk_index: 0 }
    }

    /// Starts at `offset` of the plaintext.
    pub(super) fn open_at(mut input: R, cipher: ChunkCipher, offset: u64) -> io::Result<Self>
    where
        R: Seek,
    {
        let chunk_index = offset / CHUNK_BYTES as u64;
        input.seek(SeekFrom::Start(chunk_index * SEALED_CHUNK_BYTES as u64))?;
        let mut reader = Self { next_chunk_index: chunk_index, ..Self::new(input, cipher) };
        reader.read_chunk()?;
        reader.consume((offset % CHUNK_BYTES as u64) as usize);
        Ok(reader)
    }

    fn read_chunk(&mut self) -> io::Result<()> {
        let (index, mut sealed) = (self.next_chunk_index, Vec::with_capacity(SEALED_CHUNK_BYTES));
        self.input.by_ref().take(SEALED_CHUNK_BYTES as u64).read_to_end(&mut sealed)?;
        let chunk = self.cipher.cipher.open(&sealed, &self.cipher.build_associated_data(index)).ok_or_else(|| {
            io::Error::new(io::ErrorKind::InvalidData, format!("encrypted chunk {index} is missing or corrupt"))
        })?;
        (self.chunk, self.consumed_bytes, self.next_chunk_index) = (Some(chunk), 0, index + 1);
        Ok(())
    }
}

impl<R: Read> BufRead for ChunkReader<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        // A short chunk is the last, and never has this many bytes to consume.
        if self.chunk.is_none() || self.consumed_bytes == CHUNK_BYTES {
            self.read_chunk()?;
        }
        Ok(self.chunk.as_ref().and_then(|chunk| chunk.get(self.consumed_bytes..)).unwrap_or_default())
    }

    fn consume(&mut self, byte_count: usize) {
        self.consumed_bytes += byte_count;
    }
}

impl<R: Read> Read for ChunkReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?.read(buffer).inspect(|&length| self.consume(length))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_cipher(file_identity: &str) -> ChunkCipher {
        ChunkCipher::new(Cipher::new(&[1; 32]).unwrap(), file_identity.as_bytes())
    }

    fn encrypt_bytes(length: usize) -> (Vec<u8>, Vec<u8>) {
        let (plaintext, mut sealed) = ((0..=250).cycle().take(length).collect::<Vec<u8>>(), Vec::new());
        let mut writer = ChunkWriter::new(&mut sealed, Some(create_cipher("photo")));
        plaintext.chunks(50_000).try_for_each(|bytes| writer.write_all(bytes)).unwrap();
        writer.finish().unwrap();
        (plaintext, sealed)
    }

    fn decrypt_from(sealed: &[u8], file_identity: &str, offset: usize) -> io::Result<Vec<u8>> {
        let mut reader = ChunkReader::open_at(io::Cursor::new(sealed), create_cipher(file_identity), offset as u64)?;
        let mut plaintext = Vec::new();
        reader.read_to_end(&mut plaintext).map(|_| plaintext)
    }

    #[test]
    fn reader_returns_the_plaintext_from_any_offset() {
        let sizes = [0, 1, CHUNK_BYTES - 1, CHUNK_BYTES, CHUNK_BYTES + 1, 2 * CHUNK_BYTES, 2 * CHUNK_BYTES + 7];
        for length in sizes {
            let (plaintext, sealed) = encrypt_bytes(length);
            assert_eq!(ChunkCipher::compute_plaintext_length(sealed.len() as u64), length as u64);
            for offset in sizes.into_iter().filter(|&offset| offset <= length) {
                assert!(decrypt_from(&sealed, "photo", offset).unwrap() == plaintext[offset..], "{offset} of {length}");
            }
        }
    }

    #[test]
    fn reader_rejects_truncated_extended_reordered_and_foreign_chunks() {
        let (_, sealed) = encrypt_bytes(2 * CHUNK_BYTES + 7);
        let chunks: Vec<_> = sealed.chunks(SEALED_CHUNK_BYTES).collect();
        for order in [&[][..], &[0], &[0, 1], &[0, 2], &[1, 0, 2], &[0, 1, 2, 2]] {
            let changed = order.iter().map(|&index| chunks[index]).collect::<Vec<_>>().concat();
            assert_eq!(decrypt_from(&changed, "photo", 0).unwrap_err().kind(), io::ErrorKind::InvalidData, "{order:?}");
        }
        assert_eq!(decrypt_from(&sealed, "signature", 0).unwrap_err().kind(), io::ErrorKind::InvalidData);
    }
}
