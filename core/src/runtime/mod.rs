//! The background work: one thread for the store, one for the [network](network), and one for [catalogs](catalog).
//!
//! The storage thread executes the engine's actions, notifies observers and writes buffered readings.

mod action_executor;
pub(crate) mod catalog;
mod change_notifier;
mod network;
mod runtime_thread;
pub(crate) mod time;
pub(crate) mod uploader;
mod uploader_lock;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};

pub(crate) use catalog::CatalogThread;
pub(crate) use change_notifier::ChangeNotifier;
#[cfg(feature = "simulation")]
pub(crate) use network::Completion;
pub(crate) use network::NetworkThread;
use runtime_thread::RuntimeThread;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
pub(crate) use uploader_lock::resolve_abandoned_uploads;

use crate::{
    http::Network,
    model::{Principal, Result, Snapshot},
    protocol::BackendProtocol,
    storage::Store,
};

/// The delay before another attempt after an error of the store, or a panic.
const RESTART_DELAY: Duration = Duration::from_secs(2);

/// What the handle and the storage thread share.
pub(crate) struct Context {
    pub store: Arc<Store>,
    pub protocol: Arc<dyn BackendProtocol>,
    pub network_thread: NetworkThread,
    pub notifier: ChangeNotifier,
    pub network: watch::Sender<Network>,
    pub shutdown: CancellationToken,
}

impl Context {
    /// Wakes the observers of catalogs, in every process.
    pub(crate) fn notify_catalog_change(&self) {
        self.store.get_change_signal().signal();
        self.notifier.wake();
    }

    pub(crate) fn read_snapshot(&self) -> Result<Snapshot> {
        self.store.retry_after_recovery(Store::read_snapshot)
    }

    /// Requests a sync, and waits until `is_finished`, which also gets whether the request has been served.
    /// `request_number` is the request's, also after a cancellation.
    ///
    /// It reads only the store, so it works whichever process uploads.
    pub(crate) async fn sync_until(
        &self,
        principal: &Principal,
        request_number: &mut i64,
        is_finished: impl Fn(&Snapshot, bool) -> Result<bool>,
    ) -> Result<()> {
        let mut notifications = self.notifier.subscribe_to_notifications();
        let request_sync =
            || self.store.retry_after_recovery(|store| store.request_sync(principal)).inspect(|_| self.notifier.wake());
        *request_number = request_sync()?;
        while notifications.changed().await.is_ok() {
            let snapshot = self.read_snapshot()?;
            if snapshot.sync_request_count < *request_number {
                // The store was rebuilt, and has lost the request.
                *request_number = request_sync()?;
            } else if is_finished(&snapshot, snapshot.report.sync_served >= *request_number)? {
                break;
            }
        }
        Ok(())
    }
}

pub(crate) struct StorageThread {
    context: Arc<Context>,
    thread: RuntimeThread,
}

impl StorageThread {
    pub(crate) fn start(context: Arc<Context>, is_uploader_enabled: bool) -> Result<Self> {
        let thread_context = context.clone();
        let thread = RuntimeThread::start("stowline", move |runtime| {
            let context = &*thread_context;
            while catch_unwind(AssertUnwindSafe(|| runtime.block_on(run_tasks(context, is_uploader_enabled)))).is_err()
            {
                tracing::error!("the uploader panicked, and will restart");
                runtime.block_on(wait_before_restart(context));
            }
        })?;
        Ok(Self { context, thread })
    }

    /// Runs `task` on the thread, so that the caller needs no runtime. Dropping the future cancels it.
    pub(crate) async fn run_task<T: Send + 'static>(
        &self,
        task: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        self.thread.run_task(task).await
    }

    /// Stops both threads.
    pub(crate) fn stop(&self) {
        self.context.shutdown.cancel();
        self.thread.join();
        self.context.network_thread.stop();
    }
}

async fn run_tasks(context: &Context, is_uploader_enabled: bool) {
    let upload = async {
        if is_uploader_enabled {
            action_executor::run_uploader(context).await;
        }
        context.shutdown.cancelled().await;
    };
    tokio::select! {
        biased;
        () = upload => {}
        () = context.notifier.run(&context.store) => {}
        () = flush_buffers(context) => {}
    }
}

async fn wait_before_restart(context: &Context) {
    context.shutdown.run_until_cancelled(tokio::time::sleep(RESTART_DELAY)).await;
}

/// Writes buffered readings when they are due. Never returns.
async fn flush_buffers(context: &Context) {
    loop {
        let due_at = context.store.flush_buffers(time::get_uptime()).unwrap_or_else(|error| {
            tracing::error!("cannot write buffered readings: {error}");
            Some(time::get_uptime() + RESTART_DELAY)
        });
        context.notifier.wake();
        match due_at {
            Some(due_at) => time::sleep_until(due_at).await,
            None => context.store.wait_for_buffered_reading().await,
        }
    }
}
