//! Lets OkHttp stream a file that is encrypted on disk. The key stays in native memory.

use std::{
    io::{self, BufRead},
    sync::{Mutex, PoisonError},
};

use stowline::{Error, FileSource};

use crate::error::{FfiError, Result};

#[derive(uniffi::Object)]
pub(crate) struct FileSourceHandle(pub FileSource);

#[uniffi::export]
impl FileSourceHandle {
    fn read_length(&self) -> Result<u64> {
        self.0.read_length().map_err(convert_error)
    }

    fn open_reader(&self) -> Result<FileReaderHandle> {
        Ok(FileReaderHandle(Mutex::new(self.0.open().map_err(convert_error)?)))
    }
}

#[derive(uniffi::Object)]
pub(crate) struct FileReaderHandle(Mutex<Box<dyn BufRead + Send>>);

#[uniffi::export]
impl FileReaderHandle {
    /// The next bytes of the plaintext, or none at its end.
    fn read_chunk(&self) -> Result<Vec<u8>> {
        let mut reader = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let chunk = reader.fill_buf().map_err(convert_error)?.to_vec();
        reader.consume(chunk.len());
        Ok(chunk)
    }
}

fn convert_error(error: io::Error) -> FfiError {
    Error::Storage(error.to_string()).into()
}
