//! A file that is read the same way whether or not it is encrypted.

use std::{
    fmt,
    fs::File,
    io::{self, BufRead, BufReader, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use super::{ChunkCipher, ChunkReader, ChunkWriter, Cipher};

const READ_BUFFER_BYTES: usize = 64 << 10;

/// The content of a file, which may be encrypted on disk.
#[derive(Clone)]
pub struct FileSource {
    path: PathBuf,
    cipher: Option<ChunkCipher>,
}

impl FileSource {
    /// A file that is not encrypted.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), cipher: None }
    }

    /// An encrypted file is bound to its name, so it may be moved to another directory but not renamed.
    pub(crate) fn with_cipher(path: PathBuf, cipher: Cipher) -> Self {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        Self { cipher: Some(ChunkCipher::new(cipher, name)), path }
    }

    /// Returns a reader of the plaintext, which holds about 64 KiB of it in memory.
    pub fn open(&self) -> io::Result<Box<dyn BufRead + Send>> {
        self.open_at(0)
    }

    /// Returns the length in bytes of the plaintext.
    pub fn read_length(&self) -> io::Result<u64> {
        let length = self.path.metadata()?.len();
        Ok(if self.cipher.is_some() { ChunkCipher::compute_plaintext_length(length) } else { length })
    }

    /// The path from which the content can be read directly, or `None` if the file is encrypted.
    pub fn get_plaintext_path(&self) -> Option<&Path> {
        self.cipher.is_none().then_some(&self.path)
    }

    pub(crate) fn open_at(&self, offset: u64) -> io::Result<Box<dyn BufRead + Send>> {
        let mut file = File::open(&self.path)?;
        if let Some(cipher) = &self.cipher {
            return Ok(Box::new(ChunkReader::open_at(file, cipher.clone(), offset)?));
        }
        file.seek(SeekFrom::Start(offset))?;
        Ok(Box::new(BufReader::with_capacity(READ_BUFFER_BYTES, file)))
    }

    /// Creates the file with what `write_content` writes, and syncs it. A failure leaves no file.
    pub(crate) fn create<T>(&self, write_content: impl FnOnce(&mut dyn io::Write) -> io::Result<T>) -> io::Result<T> {
        let file = create_private_file(&self.path)?;
        let write = || {
            let mut writer = ChunkWriter::new(&file, self.cipher.clone());
            let output = write_content(&mut writer)?;
            writer.finish().and_then(|()| file.sync_all()).map(|()| output)
        };
        write().inspect_err(|_| _ = std::fs::remove_file(&self.path))
    }
}

impl fmt::Debug for FileSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { path, cipher } = self;
        formatter.debug_struct("FileSource").field("path", path).field("is_encrypted", &cipher.is_some()).finish()
    }
}

/// Creates a file that only its owner can read. Fails if `path` exists.
pub(crate) fn create_private_file(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(path)
}
