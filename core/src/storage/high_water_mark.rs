//! Reveals a database that was overwritten in place by an earlier copy of itself, which keeps its fingerprint.
//!
//! A file beside the database holds the change count of a recent commit. It is written only after that commit is on
//! disk, so it needs no sync, and exceeds the database's count only if the database has lost commits.

use std::{
    fs::File,
    io::{Read, Seek, Write},
    path::Path,
    sync::atomic::{AtomicI64, Ordering},
};

use parking_lot::Mutex;

use super::directory::open_or_create;
use crate::model::Result;

const FILE_NAME: &str = "high-water-mark";

pub(super) struct HighWaterMark {
    file: Mutex<File>,
    change_count: AtomicI64,
}

impl HighWaterMark {
    pub(super) fn open(directory: &Path) -> Result<Self> {
        Ok(Self { file: Mutex::new(open_or_create(&directory.join(FILE_NAME))?), change_count: AtomicI64::new(0) })
    }

    /// The change count in the file, or 0 if there is none.
    pub(super) fn read(&self) -> i64 {
        let (mut file, mut bytes) = (self.file.lock(), [0; 8]);
        file.rewind().and_then(|()| file.read_exact(&mut bytes)).map_or(0, |()| i64::from_le_bytes(bytes))
    }

    /// Sets the value for the next [`flush`](Self::flush), which keeps the write off the path of a submit.
    pub(super) fn set(&self, change_count: i64) {
        self.change_count.fetch_max(change_count, Ordering::AcqRel);
    }

    /// Writes the value if it was set since the last call. A failure, as on a full disk, leaves an earlier one.
    pub(super) fn flush(&self) {
        let mut file = self.file.lock();
        if let change_count @ 1.. = self.change_count.swap(0, Ordering::AcqRel) {
            _ = file.rewind().and_then(|()| file.write_all(&change_count.to_le_bytes()));
        }
    }

    /// Discards the mark, once the database's loss of commits has been handled.
    pub(super) fn reset(&self) {
        self.change_count.store(0, Ordering::Release);
        let file = self.file.lock();
        _ = file.set_len(0).and_then(|()| file.sync_data());
    }
}
