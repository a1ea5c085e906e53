//! Reading and refreshing catalogs.

use std::{sync::Arc, time::Duration};

use rangemap::RangeInclusiveSet;
use stowline_protocol::check_label;
use tokio::sync::watch;

use super::Stowline;
use crate::{
    model::{CatalogId, CatalogProgress, CatalogStatus, Error, Result, RowPage, UnreflectedDocument},
    runtime::{CatalogThread, Context},
    storage::CatalogFile,
};

/// The terminal's copy of a catalog: read-only JSON rows, each with a key.
///
/// Queries need no network, and each sees one complete version. They return each row's text as the server wrote it.
/// Until the first refresh completes there are no rows, and [`CatalogStatus::version`] is `None`.
#[derive(Clone)]
pub struct Catalog {
    id: CatalogId,
    context: Arc<Context>,
    thread: Arc<CatalogThread>,
}

/// A catalog's status, each time that more than its age has changed.
pub struct CatalogChanges {
    catalog: Catalog,
    notifications: watch::Receiver<()>,
    last_status: Option<CatalogStatus>,
}

impl Stowline {
    /// The catalog that the config has under `name`.
    ///
    /// With an `operator`, it is that operator's own copy, downloaded with that operator's credentials. Of the operators'
    /// copies, the one that was last asked for is refreshed automatically.
    pub fn get_catalog(&self, name: &str, operator: Option<&str>) -> Result<Catalog> {
        let config = self.config().get_catalog(name)?;
        operator.map(|operator| check_label("operator", operator)).transpose()?;
        if config.is_per_operator && operator.is_none() {
            return Err(Error::InvalidInput(format!("the catalog {name:?} has perOperator, so it needs an operator")));
        }
        let id = CatalogId { name: name.to_owned(), operator: operator.map(str::to_owned) };
        let thread = self.catalog_thread.clone().ok_or(Error::Closed)?;
        thread.select_operator(&id);
        Ok(Catalog { id, context: self.context.clone(), thread })
    }
}

impl Catalog {
    /// The row with this key. A numeric key is given as its text.
    pub fn get_row(&self, key: &str) -> Result<Option<String>> {
        self.open_file()?.find_by_key(key)
    }

    /// The rows whose indexed `field` has `value`, by key. Values of 8 to 14 digits are compared as GTINs.
    pub fn find_rows(&self, field: &str, value: &str) -> Result<Vec<String>> {
        self.open_file()?.find_by_field(field, value)
    }

    /// Up to `limit` rows whose searched members contain every word of `text`, in any letter case or character width.
    pub fn search_rows(&self, text: &str, limit: u32) -> Result<Vec<String>> {
        self.open_file()?.search(text, limit)
    }

    /// A page of the sorted rows.
    pub fn list_rows(&self, page: &RowPage) -> Result<Vec<String>> {
        self.open_file()?.list(page)
    }

    /// Its version, its age and the progress of its refresh.
    pub fn get_status(&self) -> Result<CatalogStatus> {
        let state = self.open_file()?.read_state()?;
        let (version, now) = (state.version.as_ref(), self.context.store.get_device_time().0);
        Ok(CatalogStatus {
            name: self.id.name.clone(),
            version: version.map(|version| version.id),
            row_count: version.map_or(0, |version| version.index.row_count),
            current_at: version.map(|version| version.origin.server_time.unwrap_or(version.origin.device_time)),
            age_ms: version.map(|version| now - version.origin.device_time).filter(|age_ms| *age_ms >= 0),
            progress: state.download.map(|download| CatalogProgress {
                row_count: download.position.row_count,
                expected_row_count: download.position.expected_row_count,
            }),
            failure: state.failure,
        })
    }

    /// Uploads the documents that wait, and then brings the copy up to date. It is current if the result has no `failure`.
    ///
    /// After a failure or a timeout readers see the previous version, and the next refresh continues this one.
    pub async fn refresh(&self, timeout: Duration) -> Result<CatalogStatus> {
        self.context.store.require_writable()?;
        self.thread.select_operator(&self.id);
        let failure = self.thread.refresh(self.id.clone(), timeout).await?;
        Ok(CatalogStatus { failure, ..self.get_status()? })
    }

    /// This store's documents of `kind` whose effects this version lacks, by sequence: those that are not applied yet,
    /// and those that were applied after it. Voided ones are omitted.
    pub fn list_unreflected_documents(&self, kind: &str) -> Result<Vec<UnreflectedDocument>> {
        let ranges = self.open_file()?.read_state()?.version.map(|version| version.origin.reflected_seqs);
        let reflected: RangeInclusiveSet<_> = ranges.into_iter().flatten().map(|it| it.from..=it.to).collect();
        self.context.store.retry_after_recovery(|store| store.read_unreflected_documents(kind, &reflected))
    }

    /// Observes the status, starting with the current one.
    pub fn observe_status(&self) -> CatalogChanges {
        let notifications = self.context.notifier.subscribe_to_notifications();
        CatalogChanges { catalog: self.clone(), notifications, last_status: None }
    }

    /// Deletes the copy, as at a sign-out. An operator's copy is then no longer refreshed automatically.
    pub fn delete_copy(&self) -> Result<()> {
        self.context.store.require_writable()?;
        self.thread.deselect_operator(&self.id);
        self.open_file()?.withdraw().map(|()| self.context.notify_catalog_change())
    }

    pub(super) fn open_file(&self) -> Result<Arc<CatalogFile>> {
        self.context.store.open_catalog(&self.id)
    }
}

impl CatalogChanges {
    /// The next status, or `None` once Stowline is closed. A brief one may be skipped.
    pub async fn next(&mut self) -> Result<Option<CatalogStatus>> {
        let shutdown = &self.catalog.context.shutdown;
        while !shutdown.is_cancelled() {
            self.notifications.mark_unchanged();
            let status = match self.catalog.get_status() {
                Err(Error::Closed) => break,
                status => status?,
            };
            let comparable = Some(CatalogStatus { age_ms: None, ..status.clone() });
            if std::mem::replace(&mut self.last_status, comparable.clone()) != comparable {
                return Ok(Some(status));
            }
            shutdown.run_until_cancelled(self.notifications.changed()).await;
        }
        Ok(None)
    }
}
