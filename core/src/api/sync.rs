//! Requesting a sync, and waiting for it.

use std::time::Duration;

use super::Stowline;
use crate::{
    http::Network,
    model::{AttachmentId, Drained, Handover, Link, Principal, Result, Shift, Snapshot, StreamState},
    runtime::{Context, time::run_with_timeout},
    storage::Store,
};

impl Stowline {
    /// Contacts the backend at once, whatever the backoff, and uploads what is pending. This returns immediately.
    pub fn sync_now(&self) {
        self.context.notifier.request_sync();
    }

    /// Resumes the operators whose credentials were refused.
    pub fn credentials_changed(&self) {
        self.sync_now();
    }

    /// Drops the connections of the old network, and tries the new one within `queue.backoff.baseMs`.
    pub fn network_changed(&self, network: Network) {
        let http_client = &self.context.network_thread.http_client;
        http_client.set_network(&network);
        http_client.close_connections();
        self.context.network.send_replace(network);
    }

    /// Contacts the backend at once, and waits up to `timeout` until nothing more can be uploaded.
    pub async fn drain(&self, timeout: Duration) -> Result<Drained> {
        let context = self.context.clone();
        let task = async move {
            // Readings that are appended from now on are not waited for. Otherwise a live stream would never be done.
            let streams = context.read_snapshot()?.streams;
            let get_result = |snapshot: &Snapshot| get_drain_result(&context, snapshot, &streams);
            sync_with_timeout(&context, &Principal::Terminal, timeout, |snapshot| Ok(get_result(snapshot)?.is_some()))
                .await?;
            Ok(get_result(&context.read_snapshot()?)?.unwrap_or(Drained::TimedOut))
        };
        self.storage_thread.run_task(task).await
    }

    /// Uploads what it can within `timeout`, then compares the store with the server. Offline, it returns at once.
    pub async fn handover(&self, shift: Shift, timeout: Duration) -> Result<Handover> {
        let context = self.context.clone();
        let task = async move {
            let is_finished = |snapshot: &Snapshot| {
                Ok(snapshot.report.link == Link::Offline || get_drain_result(&context, snapshot, &[])?.is_some())
            };
            let request_number =
                sync_with_timeout(&context, &shift.operator.clone().into(), timeout, is_finished).await?;
            let tally = context.store.retry_after_recovery(|store| store.tally_shift(&shift))?;
            let snapshot = context.read_snapshot()?;
            Ok(Handover {
                on_server: tally.synced_count,
                missing: tally.unsynced,
                missing_count: tally.unsynced_count,
                checked: snapshot.report.sync_answered >= request_number,
                lost: snapshot.history_lost_count,
                damaged: snapshot.corruption_lost_count.is_some(),
            })
        };
        self.storage_thread.run_task(task).await
    }
}

/// Requests a sync, and waits up to `timeout` until it has been served and `is_finished`. Returns the request's number.
async fn sync_with_timeout(
    context: &Context,
    principal: &Principal,
    timeout: Duration,
    is_finished: impl Fn(&Snapshot) -> Result<bool>,
) -> Result<i64> {
    let mut request_number = i64::MAX;
    let wait = context.sync_until(principal, &mut request_number, |snapshot, is_served| {
        let is_reconciled = !snapshot.is_pruned_report_pending || snapshot.report.is_failing;
        Ok(is_served && is_reconciled && is_finished(snapshot)?)
    });
    let result = run_with_timeout(timeout, wait).await;
    result.transpose().map(|_| request_number)
}

/// How a drain would end now. `None` while a document, an attachment, or a reading that `initial_streams` had, can still be sent.
fn get_drain_result(
    context: &Context,
    snapshot: &Snapshot,
    initial_streams: &[StreamState],
) -> Result<Option<Drained>> {
    let Snapshot { counts, report, streams, .. } = snapshot;
    if report.is_shared_token_refused && counts.in_flight == 0 {
        return Ok(Some(Drained::CredentialsRefused));
    }
    let is_behind = |stream: &StreamState| {
        initial_streams.iter().any(|it| it.name == stream.name && stream.confirmed_seq < it.last_seq)
    };
    let paused_senders = context.store.retry_after_recovery(Store::read_paused_senders)?;
    let can_send = |sender: &Principal| !paused_senders.contains(sender);
    let is_busy = counts.in_flight + counts.count_ready() > 0
        || (streams.iter().any(is_behind) && can_send(&Principal::Terminal));
    let find_attachment =
        || context.store.retry_after_recovery(|store| store.find_ready_attachment(AttachmentId::default(), can_send));
    let has_attachment = counts.ready_attachments > 0 && find_attachment()?.is_some();
    Ok(match () {
        () if is_busy => None,
        () if has_attachment => report.are_attachments_deferred.then_some(Drained::TimedOut),
        () if snapshot.paused_sender_count == 0 => Some(Drained::Done),
        () => Some(Drained::CredentialsRefused),
    })
}
