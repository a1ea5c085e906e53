//! Sends a refresh's requests, whenever no document needs the link.

use std::time::Duration;

use super::{
    Refresher,
    refresh::{Refresh, RefreshStep},
};
use crate::{
    http::CredentialsRequest,
    model::{CatalogId, Error, FailureHint, Link, Principal, RequestFailure, Result, Snapshot},
    runtime::time::run_with_timeout,
};

/// A page is larger than a document, so it may take this multiple of `submit.timeoutMs`. Each timeout doubles that.
const TIMEOUT_FACTOR: u32 = 4;
const MAX_TIMEOUT_DOUBLING_COUNT: u32 = 4;

/// The pauses before a page is requested again after a failure that may not repeat.
const RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(1)];

/// A request is cancelled once documents have waited this long beside it, because it may be what delays them.
const MAX_DOCUMENT_DELAY: Duration = Duration::from_millis(500);

/// Why a refresh runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RefreshTrigger {
    /// The app has asked for it, so waiting documents are tried at once.
    Request,
    Schedule,
}

impl Refresher {
    /// The outer error is the store's; the inner one is recorded in the catalog's status.
    pub(super) async fn refresh(
        &self,
        id: &CatalogId,
        trigger: RefreshTrigger,
        failure_count: u32,
    ) -> Result<Result<(), RequestFailure>> {
        let withdrawal_count = self.context.store.read_withdrawal_count(id);
        // Offline, a scheduled refresh waits here indefinitely, so it must not hold the lock yet.
        self.wait_for_uploads(trigger).await?;
        let _guard = self.locks.get(&id.name).ok_or(Error::Closed)?.lock().await;
        let result = match Refresh::start(self.context.store.clone(), id, withdrawal_count) {
            Ok(mut refresh) => self.download(&mut refresh, id, failure_count).await,
            Err(error) => Err(error),
        };
        let outcome = Refresh::finish(&self.context.store, id, result)?;
        self.context.notify_catalog_change();
        // Readers have the version already, so the caller does not wait for this.
        let file = self.context.store.open_catalog(id)?;
        tokio::spawn(async move { file.truncate_large_wal() });
        Ok(outcome)
    }

    async fn download(&self, refresh: &mut Refresh, id: &CatalogId, failure_count: u32) -> Result<RefreshStep> {
        let (mut retry_delays, mut timeout_count) = (RETRY_DELAYS.iter(), failure_count);
        let mut are_credentials_refused = false;
        loop {
            let timeout_factor = TIMEOUT_FACTOR << timeout_count.min(MAX_TIMEOUT_DOUBLING_COUNT);
            let Some(step) = self.request_page(refresh, id, are_credentials_refused, timeout_factor).await? else {
                continue;
            };
            match step {
                RefreshStep::Continue => (retry_delays, are_credentials_refused) = (RETRY_DELAYS.iter(), false),
                // The app gets one chance to renew its token.
                RefreshStep::Interrupted(failure)
                    if failure.hint == FailureHint::Unauthenticated && !are_credentials_refused =>
                {
                    are_credentials_refused = true;
                }
                RefreshStep::Interrupted(failure)
                    if may_not_repeat(&failure)
                        && let Some(delay) = retry_delays.next() =>
                {
                    timeout_count += u32::from(failure.hint == FailureHint::TimedOut);
                    tokio::time::sleep(*delay).await;
                }
                step => return Ok(step),
            }
        }
    }

    /// Requests a page, and stores the previous one meanwhile. Returns `None` if the request must be made again.
    async fn request_page(
        &self,
        refresh: &mut Refresh,
        id: &CatalogId,
        are_credentials_refused: bool,
        timeout_factor: u32,
    ) -> Result<Option<RefreshStep>> {
        let mut network = self.context.network.subscribe();
        let mut sending = None;
        if !self.are_documents_waiting(&self.context.read_snapshot()?) {
            let request = refresh.build_request()?;
            let credentials_request = CredentialsRequest::new(&request, id.operator.clone(), are_credentials_refused);
            sending = Some(self.context.send_request(request, credentials_request, timeout_factor, |_| {}));
        }
        if let Some(step) = refresh.store_page()? {
            return Ok(Some(step));
        }
        self.context.notify_catalog_change();
        let Some(sending) = sending else {
            return self.wait_until(|snapshot| !self.are_documents_waiting(snapshot)).await.map(|()| None);
        };
        tokio::select! {
            biased;
            response = sending => match response {
                Ok(response) => refresh.handle_response(&response).map(Some),
                Err(failure) => Ok(Some(RefreshStep::Interrupted(failure))),
            },
            _ = network.changed() => Ok(None),
            result = self.wait_for_delayed_documents() => result.map(|()| None),
        }
    }

    /// The uploader's report may be old, so documents that are in backoff get their turn before a refresh starts.
    async fn wait_for_uploads(&self, trigger: RefreshTrigger) -> Result<()> {
        let has_ready = |snapshot: &Snapshot| self.is_uploader_enabled && snapshot.counts.count_ready() > 0;
        if !has_ready(&self.context.read_snapshot()?) {
            return Ok(());
        }
        if trigger == RefreshTrigger::Schedule {
            return self.wait_until(|snapshot| !has_ready(snapshot) || snapshot.report.link != Link::Offline).await;
        }
        let is_finished = |snapshot: &Snapshot, is_served| Ok(is_served || !has_ready(snapshot));
        self.context.sync_until(&Principal::Terminal, &mut 0, is_finished).await
    }

    /// Documents that the backend keeps failing do not need the link, and must not stop the catalogs too.
    fn are_documents_waiting(&self, Snapshot { counts, report, .. }: &Snapshot) -> bool {
        let can_upload = self.is_uploader_enabled && !report.is_failing && !report.is_shared_token_refused;
        counts.in_flight > 0 || (can_upload && counts.count_ready() > 0)
    }

    async fn wait_for_delayed_documents(&self) -> Result<()> {
        loop {
            self.wait_until(|snapshot| self.are_documents_waiting(snapshot)).await?;
            let drained = self.wait_until(|snapshot| !self.are_documents_waiting(snapshot));
            let Some(result) = run_with_timeout(MAX_DOCUMENT_DELAY, drained).await else { return Ok(()) };
            result?;
        }
    }

    async fn wait_until(&self, predicate: impl Fn(&Snapshot) -> bool) -> Result<()> {
        let mut notifications = self.context.notifier.subscribe_to_notifications();
        while !predicate(&self.context.read_snapshot()?) {
            notifications.changed().await.map_err(|_| Error::Closed)?;
        }
        Ok(())
    }
}

fn may_not_repeat(failure: &RequestFailure) -> bool {
    use FailureHint::{Busy, ConnectionClosed, TimedOut, Transient};
    failure.retry_after.is_none() && matches!(failure.hint, Busy | ConnectionClosed | TimedOut | Transient)
}
