//! The directory that holds the attachments' bytes.
//!
//! A file is synced before the row that names it is committed, and is deleted only by a sweep, which removes what no
//! row names. Between the copy and the commit its writer holds a shared lock, which excludes sweeps.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use stowline_protocol::{AttachmentInfo, check_attachments, limits};
use uuid::Uuid;

use super::{
    directory::{self, FileLock},
    encryption::{SharedCipher, get_encrypted_source, get_plaintext_name},
};
use crate::{
    encoding::{Cipher, FileSource, copy_with_digest},
    model::{Attachment, Error, Result, StoredFile},
};

pub(super) const DIRECTORY_NAME: &str = "attachments";

const COPY_BUFFER_BYTES: usize = 256 << 10;

pub(crate) struct AttachmentFiles {
    directory: PathBuf,
    lock_path: PathBuf,
    cipher: SharedCipher,
}

/// Copies files in, and keeps them from being swept until it is dropped.
pub(crate) struct FileStager<'a> {
    directory: &'a Path,
    cipher: Option<&'a Cipher>,
    _lock: FileLock,
}

impl AttachmentFiles {
    pub(super) fn new(store_directory: &Path, cipher: SharedCipher) -> Self {
        Self {
            directory: store_directory.join(DIRECTORY_NAME),
            lock_path: store_directory.join("attachments.lock"),
            cipher,
        }
    }

    pub(crate) fn get_source(&self, file: &StoredFile) -> FileSource {
        let path = self.directory.join(&file.file_id);
        match self.cipher.get() {
            // A read-only store cannot finish its conversion, so it may have files of both kinds.
            Some(cipher) if !path.exists() => get_encrypted_source(&path, cipher),
            _ => FileSource::new(path),
        }
    }

    /// Whether the store's copy still has the size and the digest that it was stored with.
    pub(crate) fn is_intact(&self, file: &StoredFile) -> bool {
        self.copy_verified(file, io::sink()).is_ok()
    }

    /// Fails at the end if the bytes are not the ones that were stored.
    pub(crate) fn copy_verified(&self, file: &StoredFile, writer: impl io::Write) -> io::Result<()> {
        let (size, sha256) = copy_with_digest(self.get_source(file).open()?, writer)?;
        (size == file.info.size && sha256 == file.info.sha256)
            .ok_or_else(|| io::Error::other("the stored file is corrupt"))
    }

    pub(crate) fn read_range(&self, file: &StoredFile, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.get_source(file).open_at(offset)?.read_exact(&mut bytes).map(|()| bytes)
    }

    pub(super) fn start_staging(&self) -> Result<FileStager<'_>> {
        directory::create_private(&self.directory)?;
        let lock = FileLock::open(&self.lock_path)?;
        lock.lock_shared()?;
        Ok(FileStager { directory: &self.directory, cipher: self.cipher.get(), _lock: lock })
    }

    /// Deletes every file that `read_kept_ids` does not list. Returns false, and does nothing, while one is being staged.
    pub(super) fn sweep(
        &self,
        read_kept_ids: impl FnOnce() -> Result<HashSet<String>>,
        before_deleting: impl FnOnce() -> Result<()>,
    ) -> Result<bool> {
        let Ok(entries) = fs::read_dir(&self.directory) else { return Ok(true) };
        let lock = FileLock::open(&self.lock_path)?;
        if !lock.try_lock()? {
            return Ok(false);
        }
        let kept_ids = read_kept_ids()?;
        let is_kept = |entry: &fs::DirEntry| {
            entry.file_name().to_str().is_some_and(|name| kept_ids.contains(get_plaintext_name(name)))
        };
        let mut unlisted = entries.flatten().filter(|entry| !is_kept(entry)).peekable();
        if unlisted.peek().is_some() {
            before_deleting()?;
        }
        for entry in unlisted {
            if let Err(error) = fs::remove_file(entry.path()) {
                tracing::warn!("cannot delete a released attachment: {error}");
            }
        }
        Ok(true)
    }
}

impl FileStager<'_> {
    pub(super) fn copy_attachments(&self, attachments: &[Attachment]) -> Result<Vec<StoredFile>> {
        let files =
            attachments.iter().map(|attachment| self.copy_attachment(attachment)).collect::<Result<Vec<_>>>()?;
        check_attachments(&files.iter().map(|file| file.info.clone()).collect::<Vec<_>>())?;
        Ok(files)
    }

    /// Copies an app's file. Fails if it is empty, too large or still being written.
    fn copy_attachment(&self, Attachment { name, path, file_name, media_type }: &Attachment) -> Result<StoredFile> {
        let build_error = |problem: &dyn std::fmt::Display| {
            Error::InvalidInput(format!("the attachment {name:?} at {}: {problem}", path.display()))
        };
        // Opening a pipe would block, so the type is checked first.
        let before = path.metadata().map_err(|error| build_error(&error))?;
        let source = match before.len() {
            _ if !before.is_file() => Err(build_error(&"it is not a regular file")),
            0 => Err(build_error(&"the file is empty")),
            size if size > limits::ATTACHMENT_BYTES => {
                Err(build_error(&format_args!("{size} bytes are over the limit of 100 MiB")))
            }
            // Closing a descriptor of the database would release this process's SQLite locks.
            _ if self.is_in_store(path) => Err(build_error(&"it is a file of the store itself")),
            _ => File::open(path).map_err(|error| build_error(&error)),
        }?;
        let mut reader = BufReader::with_capacity(COPY_BUFFER_BYTES, (&source).take(before.len() + 1));
        let detected_type = infer::get(reader.fill_buf().map_err(|error| build_error(&error))?);
        let (file_id, size, sha256) = self.write_file(reader)?;
        let after = source.metadata().map_err(|error| build_error(&error))?;
        if (size, after.len(), after.modified().ok()) != (before.len(), before.len(), before.modified().ok()) {
            return Err(build_error(&"the file changed while it was copied: submit it once it is complete"));
        }
        let mut file_name =
            PathBuf::from(file_name.as_ref().map_or(path.file_name().unwrap_or_default(), AsRef::as_ref));
        // Backends filter uploads by extension, and a camera's temporary file may have none.
        if let Some(detected_type) = detected_type.filter(|_| file_name.extension().is_none_or(|it| it == "tmp")) {
            file_name.set_extension(detected_type.extension());
        }
        let media_type =
            media_type.as_deref().or(detected_type.map(|it| it.mime_type())).unwrap_or("application/octet-stream");
        media_type.parse::<mime::Mime>().map_err(|_| build_error(&"its media type is not one such as image/jpeg"))?;
        let file_name = file_name.to_string_lossy().into_owned();
        let info = AttachmentInfo { name: name.clone(), file_name, media_type: media_type.to_owned(), size, sha256 };
        Ok(StoredFile { file_id, info })
    }

    /// Stores the bytes of `reader` durably. Returns the file's id, size and digest.
    pub(crate) fn write_file(&self, reader: impl BufRead) -> Result<(String, u64, String)> {
        let file_id = Uuid::new_v4().simple().to_string();
        let path = self.directory.join(&file_id);
        let target = self.cipher.map_or_else(|| FileSource::new(&path), |cipher| get_encrypted_source(&path, cipher));
        let (size, sha256) = target
            .create(|writer| copy_with_digest(reader, writer))
            .map_err(|error| Error::file("copy an attachment to", self.directory, &error))?;
        directory::sync_directory(self.directory).map(|()| (file_id, size, sha256))
    }

    fn is_in_store(&self, path: &Path) -> bool {
        let store_directory = self.directory.parent().and_then(|parent| parent.canonicalize().ok());
        path.canonicalize().is_ok_and(|path| path.parent() == store_directory.as_deref())
            && path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(directory::DATABASE_FILE))
    }
}
