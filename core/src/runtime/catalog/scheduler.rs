//! Refreshes catalogs at their intervals, and after uploads.

use std::{sync::Arc, time::Duration};

use tokio::{runtime::Runtime, sync::watch};

use super::{RefreshTrigger, Refresher, SelectedOperator};
use crate::{
    model::{CatalogId, Error, Result, Snapshot, Uptime},
    policy::RefreshSchedule,
    runtime::{time::get_uptime, wait_before_restart},
};

/// Tokio's timers stop in suspend, so the due time is compared with the uptime at least this often.
const MAX_SLEEP: Duration = Duration::from_mins(1);

/// The store's changes within this interval share one read. It is well below the shortest pause before a refresh.
const SAMPLING_INTERVAL: Duration = Duration::from_millis(250);

/// The queue, some time after each change to the store. `None` until the first.
type Snapshots = watch::Receiver<Option<Snapshot>>;

/// For each catalog, one task keeps the terminal's copy current, and another the selected operator's.
pub(super) fn spawn_all(runtime: &Runtime, refresher: &Arc<Refresher>) {
    let (sender, snapshots) = watch::channel(None);
    for (name, config) in &refresher.context.store.get_config().catalogs {
        if !config.is_per_operator {
            let (refresher, id) = (refresher.clone(), CatalogId { name: name.clone(), operator: None });
            let mut snapshots = snapshots.clone();
            runtime.spawn(async move { refresher.keep_current(&id, None, &mut snapshots).await });
        }
        let (refresher, name, snapshots) = (refresher.clone(), name.clone(), snapshots.clone());
        runtime.spawn(async move { refresher.follow_operator(name, snapshots).await });
    }
    let refresher = refresher.clone();
    runtime.spawn(async move { refresher.sample_snapshots(sender).await });
}

impl Refresher {
    async fn sample_snapshots(&self, sender: watch::Sender<Option<Snapshot>>) {
        let mut notifications = self.context.notifier.subscribe_to_notifications();
        while notifications.changed().await.is_ok() {
            tokio::time::sleep(SAMPLING_INTERVAL).await;
            notifications.mark_unchanged();
            // The notifier logs the same error.
            sender.send_replace(self.context.read_snapshot().ok());
        }
    }

    async fn follow_operator(&self, name: String, mut snapshots: Snapshots) {
        let Some(mut operators) = self.operators.get(&name).map(|sender| sender.subscribe()) else { return };
        loop {
            let selected = operators.borrow_and_update().clone();
            let keep_current = async {
                if let Some(SelectedOperator { name: operator, withdrawal_count }) = selected {
                    let id = CatalogId { name: name.clone(), operator: Some(operator) };
                    self.keep_current(&id, Some(withdrawal_count), &mut snapshots).await;
                }
                std::future::pending().await
            };
            tokio::select! {
                () = keep_current => {}
                _ = operators.changed() => {}
            }
        }
    }

    /// Returns when the store is closed or its files are gone, or the copy no longer has `withdrawal_count`.
    async fn keep_current(&self, id: &CatalogId, withdrawal_count: Option<u64>, snapshots: &mut Snapshots) {
        while let Err(error) = self.follow_schedule(id, withdrawal_count, snapshots).await
            && self.context.store.get_final_error().is_none()
            && !self.context.shutdown.is_cancelled()
        {
            tracing::error!("refreshing the catalog {:?} stopped, and will restart: {error}", id.name);
            wait_before_restart(&self.context).await;
        }
    }

    async fn follow_schedule(
        &self,
        id: &CatalogId,
        withdrawal_count: Option<u64>,
        snapshots: &mut Snapshots,
    ) -> Result<()> {
        let store = &self.context.store;
        let config = store.get_config().get_catalog(&id.name)?;
        let read_refresh_time = || -> Result<Option<i64>> {
            let origin = store.open_catalog(id)?.read_state()?.version.map(|version| version.origin);
            Ok(origin.filter(|it| it.source_id == config.source_id).map(|it| it.device_time))
        };
        let plan = |refreshed_at: Option<i64>| {
            let age_ms = refreshed_at.and_then(|time| (store.get_device_time().0 - time).try_into().ok());
            RefreshSchedule::new(config.refresh_interval, age_ms.map(Duration::from_millis), get_uptime())
        };
        let mut network = self.context.network.subscribe();
        snapshots.mark_unchanged();
        let Snapshot { mut sync_request_count, cursor, .. } = self.context.read_snapshot()?;
        let (mut refreshed_at, mut revision) = (read_refresh_time()?, cursor.last_revision);
        let (mut schedule, mut has_unreflected_uploads) = (plan(refreshed_at), false);
        loop {
            let mut snapshot = None;
            tokio::select! {
                result = snapshots.changed() => {
                    result.map_err(|_| Error::Closed)?;
                    snapshot = snapshots.borrow_and_update().clone();
                }
                _ = network.changed() => schedule.handle_retry_hint(get_uptime()),
                () = sleep_toward(schedule.get_due_time()) => {}
            }
            if withdrawal_count.is_some_and(|count| count != store.read_withdrawal_count(id)) {
                return Ok(());
            }
            // The app or another process has refreshed the copy, or has deleted it.
            let stored_time = read_refresh_time()?;
            if std::mem::replace(&mut refreshed_at, stored_time) != stored_time {
                schedule = plan(refreshed_at);
                if has_unreflected_uploads {
                    schedule.handle_uploads(get_uptime());
                }
            }
            if let Some(snapshot) = snapshot {
                if std::mem::replace(&mut sync_request_count, snapshot.sync_request_count) != sync_request_count {
                    schedule.handle_retry_hint(get_uptime());
                }
                // Failures change documents too, so the revision is compared only while uploads succeed.
                let has_verdicts = !snapshot.report.is_failing
                    && std::mem::replace(&mut revision, snapshot.cursor.last_revision) != revision;
                if config.refreshes_after_uploads && has_verdicts {
                    has_unreflected_uploads = true;
                    schedule.handle_uploads(get_uptime());
                }
            }
            let started_at = get_uptime();
            if schedule.get_due_time().is_some_and(|due_at| due_at <= started_at) {
                match self.refresh(id, RefreshTrigger::Schedule, schedule.get_failure_count()).await? {
                    Ok(()) => schedule.handle_success(get_uptime() - started_at, get_uptime()),
                    Err(failure) => schedule.handle_failure(failure.retry_after, get_uptime()),
                }
                (refreshed_at, has_unreflected_uploads) = (read_refresh_time()?, false);
            }
        }
    }
}

/// Sleeps until `due_at`, or for [`MAX_SLEEP`] if that is sooner.
async fn sleep_toward(due_at: Option<Uptime>) {
    let Some(due_at) = due_at else { return std::future::pending().await };
    tokio::time::sleep(due_at.saturating_sub(get_uptime()).min(MAX_SLEEP)).await;
}
