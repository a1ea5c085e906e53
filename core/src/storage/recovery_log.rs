//! What must survive the destruction of the database, kept in an append-only text file beside it.
//!
//! It holds the install id, an upper bound for each day's numbers, the documents that users have settled, and
//! whether the store is encrypted. The bound is recorded a thousand serials ahead, so only one submit in a thousand
//! writes here.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use parking_lot::Mutex;
use stowline_protocol::DocNo;
use uuid::Uuid;

use super::directory::sync_directory;
use crate::{
    model::{Error, Result},
    policy::numbering,
};

pub(super) const FILE_NAME: &str = "register";

const SERIALS_AHEAD: u32 = 1000;

pub(super) struct RecoveryLog {
    path: PathBuf,
    /// The recorded bound for the day of the last number.
    cached_bound: Mutex<Option<DocNo>>,
}

#[derive(Default)]
pub(super) struct RecoveryEntries {
    pub install_id: Option<Uuid>,
    pub number_bounds: Vec<DocNo>,
    pub settled_by_users: HashSet<DocNo>,
    pub is_encrypted: bool,
}

impl RecoveryLog {
    pub(super) fn new(directory: &Path) -> Self {
        Self { path: directory.join(FILE_NAME), cached_bound: Mutex::default() }
    }

    /// True once a store has been created in the directory.
    pub(super) fn exists(&self) -> bool {
        self.path.exists()
    }

    pub(super) fn record_install(&self, install_id: Uuid) -> Result<()> {
        self.append_line("install", install_id)?;
        self.path.parent().map_or(Ok(()), sync_directory)
    }

    /// Called before `doc_no` is committed, under the store's write lock.
    pub(super) fn record_number(&self, doc_no: &DocNo) -> Result<()> {
        let covers_number = |bound: &DocNo| bound.day() == doc_no.day() && bound >= doc_no;
        let mut cached_bound = self.cached_bound.lock();
        if !cached_bound.as_ref().is_some_and(covers_number) {
            *cached_bound = self.read_entries()?.number_bounds.into_iter().rfind(covers_number);
        }
        if cached_bound.is_none() {
            let bound =
                numbering::build_number(doc_no.day(), (doc_no.serial() + SERIALS_AHEAD).min(DocNo::MAX_SERIAL))?;
            self.append_line("issued", &bound)?;
            *cached_bound = Some(bound);
        }
        Ok(())
    }

    /// Called before a user's confirm, void or replace is committed.
    pub(super) fn record_user_settlement(&self, doc_no: &DocNo) -> Result<()> {
        self.append_line("settled", doc_no)
    }

    /// Called once no plaintext is left in the store.
    pub(super) fn record_encryption(&self) -> Result<()> {
        self.append_line("encrypted", true)
    }

    /// A line that a power cut has torn does not parse, and the commit that it preceded never happened.
    pub(super) fn read_entries(&self) -> Result<RecoveryEntries> {
        let bytes = match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            result => result.map_err(|error| Error::file("read", &self.path, &error))?,
        };
        let mut entries = RecoveryEntries::default();
        for line in String::from_utf8_lossy_owned(bytes).lines() {
            match line.split_once(' ') {
                Some(("install", id)) => entries.install_id = id.parse().ok().or(entries.install_id),
                Some(("issued", doc_no)) => entries.number_bounds.extend(doc_no.parse()),
                Some(("settled", doc_no)) => entries.settled_by_users.extend(doc_no.parse::<DocNo>()),
                Some(("encrypted", "true")) => entries.is_encrypted = true,
                _ => {}
            }
        }
        Ok(entries)
    }

    fn append_line(&self, keyword: &str, value: impl std::fmt::Display) -> Result<()> {
        // The leading line break terminates whatever a torn write has left.
        let write_line = |mut file: File| {
            file.write_all(format!("\n{keyword} {value}\n").as_bytes()).and_then(|()| file.sync_data())
        };
        let file = File::options().create(true).append(true).open(&self.path);
        file.and_then(write_line).map_err(|error| Error::file("write", &self.path, &error))
    }
}
