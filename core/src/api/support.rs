//! For support staff: diagnostics, and rescuing the documents of a terminal that cannot upload.

use std::path::Path;

use serde::Serialize;
use stowline_protocol::TerminalId;
use uuid::Uuid;

use super::{Stowline, rescue_file};
use crate::{
    encoding::EncryptionKey,
    model::{Imported, Incident, Result, StreamStatus, Summary},
    storage::Store,
};

/// A terminal's health. It holds no payloads, replies or tokens.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diagnostics {
    /// Stowline's version.
    pub version: &'static str,
    /// The terminal.
    pub terminal_id: TerminalId,
    /// This installation.
    pub install_id: Uuid,
    /// Where it uploads to.
    pub backend: String,
    /// The device's clock.
    pub device_time: i64,
    /// The last sequence issued.
    pub last_seq: i64,
    /// Depth, oldest waiting, link, clock skew and warnings.
    pub summary: Summary,
    /// The last failures, oldest first. One that persisted is listed once.
    pub last_failures: Vec<Incident>,
    /// The status of each stream.
    pub streams: Vec<StreamStatus>,
}

impl Stowline {
    /// A report that is safe to send to support.
    pub fn diagnostics(&self) -> Result<Diagnostics> {
        let (store, config) = (&self.context.store, self.config());
        let (summary, snapshot) = self.read_store(Store::read_summary)?;
        Ok(Diagnostics {
            version: env!("CARGO_PKG_VERSION"),
            terminal_id: config.terminal_id.clone(),
            install_id: store.get_install_id(),
            backend: config.backend.url.to_string(),
            device_time: store.get_device_time().0,
            last_seq: snapshot.cursor.last_seq.0,
            // A backend's message can quote a payload.
            summary: Summary { backend_message: None, ..summary },
            last_failures: snapshot.report.incidents,
            streams: self.streams()?,
        })
    }

    /// Clears the warnings of past losses, once a user has dealt with them.
    pub fn acknowledge_losses(&self) -> Result<()> {
        self.change_store(Store::acknowledge_losses)
    }

    /// Writes the unsynced documents to a new file, and returns how many. They stay in this store too.
    ///
    /// Those of a route that is not idempotent go to review here, so that only the importer sends them. An encrypted
    /// store refuses this call: use [`export_encrypted`](Self::export_encrypted).
    pub fn export(&self, file: impl AsRef<Path>) -> Result<u32> {
        self.export_file(file.as_ref(), None)
    }

    /// Stores the documents of an exported file, and uploads them under their own numbers.
    pub fn import(&self, file: impl AsRef<Path>) -> Result<Imported> {
        self.change_store(|store| rescue_file::import_documents(store, file.as_ref(), None))
    }

    /// Fails if an import would refuse `file` for its content or its key. It needs no store.
    pub fn verify_rescue_file(file: impl AsRef<Path>, rescue_key: Option<&EncryptionKey>) -> Result<()> {
        rescue_file::verify_file(file.as_ref(), rescue_key)
    }

    pub(super) fn export_file(&self, path: &Path, rescue_key: Option<&EncryptionKey>) -> Result<u32> {
        self.change_store(|store| {
            store.retry_after_recovery(|store| rescue_file::export_documents(store, path, rescue_key))
        })
    }
}
