//! The receiver's operations. They own the transactions, the role checks and the audit entries.

pub(crate) mod accounts;
pub(crate) mod alerts;
pub(crate) mod attachments;
pub(crate) mod audit;
mod balances;
pub(crate) mod catalogs;
pub(crate) mod corrections;
pub(crate) mod decisions;
pub(crate) mod documents;
pub(crate) mod feed;
pub(crate) mod fleet;
pub(crate) mod forms;
pub(crate) mod health;
pub(crate) mod holds;
pub(crate) mod import;
pub(crate) mod ingest;
mod password;
pub(crate) mod reconciliation;
pub(crate) mod search_index;
pub(crate) mod sessions;
pub(crate) mod streams;
pub(crate) mod tables;
pub(crate) mod tokens;

use std::sync::{Arc, atomic::AtomicI64};

use chrono::NaiveDateTime;

use crate::{
    Error, Result, Settings,
    repository::{
        Database,
        attachments_store::{AttachmentStore, open_store},
    },
};

/// The database and settings that every operation takes. Clones share them.
///
/// The database is private to this module, so a handler can reach it only through a service.
#[derive(Clone, Debug)]
pub(crate) struct Context {
    database: Arc<Database>,
    attachments: Arc<dyn AttachmentStore>,
    batch_queue: Arc<ingest::BatchQueue>,
    next_orphan_scan_at: Arc<AtomicI64>,
    pub(crate) settings: Arc<Settings>,
}

impl Context {
    pub(crate) async fn open(location: &str, settings: Settings) -> Result<Self> {
        let database = Arc::new(Database::open(location, &settings.sync_tokens).await?);
        let attachments = open_store(&database, location, settings.attachments.location.as_ref()).await?;
        Ok(Self {
            database,
            attachments,
            batch_queue: Arc::default(),
            next_orphan_scan_at: Arc::default(),
            settings: Arc::new(settings),
        })
    }

    pub(crate) async fn close(&self) {
        self.database.close().await;
    }

    /// Completes when the database can no longer be used without a restart.
    pub(crate) async fn wait_for_fatal_error(&self) -> Error {
        self.database.wait_for_file_loss().await
    }

    pub(crate) fn now_ms(&self) -> i64 {
        self.settings.clock.now_ms()
    }

    /// The current date and time in the site's time zone.
    pub(crate) fn now_local(&self) -> NaiveDateTime {
        self.settings.to_local_time(self.now_ms()).unwrap_or_default().naive_local()
    }
}
