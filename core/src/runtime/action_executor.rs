//! Performs the uploader's requests and waits, in the one process that holds its lock.

use http::HeaderMap;
use tokio::task::JoinSet;

use super::{
    Context,
    network::Completion,
    time::{self, get_uptime},
    uploader::{PlannedRequest, Step, Uploader},
    uploader_lock, wait_before_restart,
};
use crate::{
    http::IDLE_CONNECTION_TIMEOUT,
    model::{Error, Result, Uptime},
};

/// One of a request's two waits has ended.
enum Progress {
    Credentials(PlannedRequest, Result<HeaderMap, &'static str>),
    Completed(PlannedRequest, Completion),
}

struct ActionExecutor<'a> {
    context: &'a Context,
    uploader: Uploader,
    requests: JoinSet<Progress>,
    /// A request is in flight that must not be interrupted.
    has_critical_request: bool,
}

/// Uploads, and restarts after an error. Returns at shutdown, or when the store's files are gone.
pub(super) async fn run_uploader(context: &Context) {
    let mut was_corrupt = false;
    while let Err(error) = upload_until_shutdown(context).await {
        if context.store.get_final_error().is_some() {
            context.notifier.wake();
            return tracing::error!("uploading has stopped: {error}");
        }
        tracing::error!("uploading stopped, and will restart: {error}");
        // The first detection of corruption has started a recovery, so there is no reason to wait.
        let is_corrupt = matches!(error, Error::Damaged(_));
        if std::mem::replace(&mut was_corrupt, is_corrupt) || !is_corrupt {
            wait_before_restart(context).await;
        }
    }
}

async fn upload_until_shutdown(context: &Context) -> Result<()> {
    let Some(_lock) = context.shutdown.run_until_cancelled(uploader_lock::acquire(context)).await.transpose()? else {
        return Ok(());
    };
    let uploader = Uploader::start(context, fastrand::u64(..), get_uptime())?;
    let mut executor = ActionExecutor { context, uploader, requests: JoinSet::new(), has_critical_request: false };
    executor.run().await?;
    executor.stop().await
}

impl ActionExecutor<'_> {
    async fn run(&mut self) -> Result<()> {
        let Context { store, notifier, network, shutdown, .. } = self.context;
        let (mut notifications, mut network) = (notifier.subscribe_to_notifications(), network.subscribe());
        let mut has_network_changed = false;
        loop {
            self.uploader.set_metered(network.borrow().metered);
            // Only after the interrupted requests have failed. Otherwise their failures would start a new backoff.
            if self.requests.is_empty() && std::mem::take(&mut has_network_changed) {
                self.uploader.handle_network_change(get_uptime());
            }
            let step = if has_network_changed { Step::Idle } else { self.uploader.poll(get_uptime())? };
            let wake_at = match step {
                Step::Request(request) => {
                    self.request_credentials(*request);
                    continue;
                }
                Step::SleepUntil(wake_at) => Some(wake_at),
                Step::Idle => None,
            };
            if store.has_unsignalled_commit() {
                notifier.wake();
            }
            notifications.mark_unchanged();
            let needs_timer = wake_at.is_some() || self.requests.is_empty();
            tokio::select! {
                biased;
                () = shutdown.cancelled() => return Ok(()),
                Some(progress) = self.requests.join_next() => self.handle_progress(progress.map_err(Error::internal)?)?,
                _ = network.changed() => has_network_changed = true,
                _ = notifications.changed() => {}
                () = sleep(self.context, wake_at), if needs_timer => {}
            }
        }
    }

    /// Waits for a request that must not be interrupted, and resolves those that were.
    async fn stop(mut self) -> Result<()> {
        while self.has_critical_request
            && let Some(progress) = self.requests.join_next().await
        {
            if let Ok(progress @ Progress::Completed(..)) = progress {
                self.handle_progress(progress)?;
            }
        }
        self.requests.shutdown().await;
        drop(self.uploader);
        self.context.store.resolve_interrupted()?;
        self.context.store.release_preclaims()
    }

    fn handle_progress(&mut self, progress: Progress) -> Result<()> {
        match progress {
            Progress::Credentials(mut request, headers) => {
                if self.uploader.begin_request(&mut request, headers, get_uptime())? {
                    self.send_request(request);
                }
                Ok(())
            }
            Progress::Completed(request, completion) => {
                self.has_critical_request &= request.is_interruptible();
                let is_upload = request.is_upload();
                self.uploader.finish_request(request, completion, get_uptime())?;
                let Context { store, notifier, .. } = self.context;
                // No later verdict can share this notification, so coalescing would only delay it.
                if is_upload && !self.uploader.has_ready_document() {
                    notifier.notify_observers(store);
                    notifier.wake();
                }
                // Observers must see that a document is synced before it is pruned.
                self.uploader.prune_if_due(|| notifier.notify_observers(store))
            }
        }
    }

    fn request_credentials(&mut self, request: PlannedRequest) {
        if !request.needs_credentials() {
            return self.send_request(request);
        }
        let headers = self.context.network_thread.request_credentials(request.build_credentials_request());
        self.requests.spawn(async move { Progress::Credentials(request, headers.await) });
    }

    fn send_request(&mut self, mut request: PlannedRequest) {
        self.has_critical_request |= !request.is_interruptible();
        let mut network = self.context.network.subscribe();
        let sending = self.context.network_thread.send_request(request.take_http_request(), request.deadline);
        self.requests.spawn(async move {
            let completion = tokio::select! {
                completion = sending => completion,
                _ = network.changed(), if request.is_interruptible() => {
                    Completion::interrupted("the network changed during the request")
                }
            };
            Progress::Completed(request, completion)
        });
    }
}

/// Sleeps until `wake_at`. Without one it never returns, and eventually has no timer running.
async fn sleep(context: &Context, wake_at: Option<Uptime>) {
    if let Some(wake_at) = wake_at {
        return time::sleep_until(wake_at).await;
    }
    // The pool keeps a timer for as long as it has a connection.
    tokio::time::sleep(IDLE_CONNECTION_TIMEOUT).await;
    context.network_thread.http_client.close_connections();
    std::future::pending().await
}
