//! How processes that share a store wake each other without polling.
//!
//! Each keeps one empty file open, and truncates it after a commit; the others watch it. On Linux, closing the file is
//! an event too, so a process that is killed between its commit and its signal still signals.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::directory::open_or_create;
use crate::model::Result;

const FILE_NAME: &str = "doorbell";

pub(crate) struct ChangeSignalFile {
    directory: PathBuf,
    file: File,
}

impl ChangeSignalFile {
    pub(super) fn open(directory: &Path) -> Result<Self> {
        Ok(Self { file: open_or_create(&directory.join(FILE_NAME))?, directory: directory.to_owned() })
    }

    /// Truncating needs no free space, so this works on a full disk.
    pub(crate) fn signal(&self) {
        if let Err(error) = self.file.set_len(0) {
            tracing::warn!("cannot signal a change to other processes: {error}");
        }
    }

    /// Calls `on_change` at every signal, and when the directory is moved or deleted, until the watcher is dropped.
    pub(crate) fn watch(&self, on_change: impl Fn() + Send + 'static) -> notify::Result<RecommendedWatcher> {
        let (directory, file_path) = (self.directory.clone(), self.directory.join(FILE_NAME));
        let is_sibling = move |path: &PathBuf| path.parent() == directory.parent() && *path != directory;
        let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            if !event.is_ok_and(|event| !event.paths.is_empty() && event.paths.iter().all(&is_sibling)) {
                on_change();
            }
        })?;
        watcher.watch(&file_path, RecursiveMode::NonRecursive)?;
        // Moving a directory is an event only in its parent. If that cannot be watched, the next call finds out.
        if let Some(parent) = self.directory.parent() {
            _ = watcher.watch(parent, RecursiveMode::NonRecursive);
        }
        Ok(watcher)
    }
}
