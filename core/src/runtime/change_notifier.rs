//! Notifies observers of committed changes, whichever process has committed them.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, watch};

use crate::{
    model::{ChangeCursor, Document, Filter, Page, Principal, Result, State, Summary, WaitReason},
    storage::Store,
};

/// Changes within this interval share a notification, so that observers add almost nothing to a burst of submits.
const COALESCING_INTERVAL: Duration = Duration::from_millis(10);

/// Closing an inotify watch takes longer than a one-shot command does, so only a handle that stays open gets one.
const WATCH_DELAY: Duration = Duration::from_millis(100);

/// How often to look for other processes' changes where the system cannot report them.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct ChangeNotifier {
    change_signal: Arc<Notify>,
    is_sync_requested: AtomicBool,
    /// Marked at every notification, for the uploader and for the calls that wait for it.
    notifications: watch::Sender<()>,
    /// `None` once the store is closed or gone, which ends every observer.
    observers: Mutex<Option<Observers>>,
}

#[derive(Clone)]
struct Observers {
    cursor: ChangeCursor,
    wait_reason: WaitReason,
    summary: watch::Sender<Summary>,
    subscriptions: Vec<(Filter, mpsc::UnboundedSender<Vec<Document>>)>,
}

impl ChangeNotifier {
    pub(crate) fn new(store: &Store) -> Result<Self> {
        let (summary, snapshot) = store.retry_after_recovery(Store::read_summary)?;
        let observers = Observers {
            cursor: snapshot.cursor,
            wait_reason: snapshot.report.get_wait_reason(),
            summary: watch::Sender::new(summary),
            subscriptions: Vec::new(),
        };
        Ok(Self {
            change_signal: Arc::default(),
            is_sync_requested: AtomicBool::new(false),
            notifications: watch::Sender::new(()),
            observers: Mutex::new(Some(observers)),
        })
    }

    /// Schedules a notification, because this process has changed the store.
    pub(crate) fn wake(&self) {
        self.change_signal.notify_one();
    }

    /// Requests a sync without making the caller wait for the disk.
    pub(crate) fn request_sync(&self) {
        self.is_sync_requested.store(true, Ordering::Release);
        self.wake();
    }

    pub(crate) fn subscribe_to_notifications(&self) -> watch::Receiver<()> {
        self.notifications.subscribe()
    }

    pub(crate) fn subscribe_to_summaries(&self) -> Option<watch::Receiver<Summary>> {
        Some(self.observers.lock().as_ref()?.summary.subscribe())
    }

    pub(crate) fn subscribe_to_documents(&self, filter: Filter) -> Option<mpsc::UnboundedReceiver<Vec<Document>>> {
        let (sender, receiver) = mpsc::unbounded_channel();
        self.observers.lock().as_mut()?.subscriptions.push((filter, sender));
        Some(receiver)
    }

    pub(crate) fn close(&self, store: &Store) {
        self.notify_observers(store);
        self.end_observers();
    }

    /// Notifies observers of every change. Never returns.
    pub(super) async fn run(&self, store: &Store) {
        let notify_continuously = async {
            loop {
                self.notify_observers(store);
                // A failed checkpoint loses nothing: the pages stay in the WAL.
                _ = store.checkpoint_if_due();
                tokio::time::sleep(COALESCING_INTERVAL).await;
                self.change_signal.notified().await;
            }
        };
        tokio::join!(notify_continuously, self.watch_other_processes(store));
    }

    pub(super) fn notify_observers(&self, store: &Store) {
        let is_open = self.observers.lock().is_some();
        if is_open && let Err(error) = store.retry_after_recovery(|store| self.publish_changes(store)) {
            tracing::error!("cannot notify observers: {error}");
            if store.get_final_error().is_some() {
                self.end_observers();
            }
        }
        self.notifications.send_replace(());
    }

    async fn watch_other_processes(&self, store: &Store) {
        tokio::time::sleep(WATCH_DELAY).await;
        let change_signal = self.change_signal.clone();
        let watcher = store.get_change_signal().watch(move || change_signal.notify_one());
        self.wake();
        let Err(error) = &watcher else { return std::future::pending().await };
        tracing::warn!("cannot watch the store, so other processes' changes are polled for: {error}");
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            self.wake();
        }
    }

    fn publish_changes(&self, store: &Store) -> Result<()> {
        store.check_corruption_marker();
        if self.is_sync_requested.swap(false, Ordering::AcqRel) {
            store.request_sync(&Principal::Terminal)?;
        }
        store.signal_other_processes();
        // Read before the subscriptions are: a later subscriber also reads the store later, so it misses nothing.
        let (summary, snapshot) = store.read_summary()?;
        let wait_reason = snapshot.report.get_wait_reason();

        let mut guard = self.observers.lock();
        let Some(observers) = guard.as_mut() else { return Ok(()) };
        observers.subscriptions.retain(|(_, sender)| !sender.is_closed());
        let previous = observers.clone();
        (observers.cursor, observers.wait_reason) = (snapshot.cursor, wait_reason.clone());
        // Sending wakes the host's code, which must never run under this lock.
        drop(guard);

        if let Err(error) = previous.send_documents(store, snapshot.cursor, &wait_reason) {
            // The next notification reads these changes again.
            if let Some(observers) = self.observers.lock().as_mut() {
                (observers.cursor, observers.wait_reason) = (previous.cursor, previous.wait_reason);
            }
            return Err(error);
        }
        previous.send_summary(summary, store.get_config().observability.log_queue_depth);
        Ok(())
    }

    fn end_observers(&self) {
        let observers = self.observers.lock().take();
        // Dropping wakes the host's code too.
        drop(observers);
    }
}

impl Observers {
    fn send_documents(&self, store: &Store, cursor: ChangeCursor, wait_reason: &WaitReason) -> Result<()> {
        let has_changes = self.cursor != cursor && !self.subscriptions.is_empty();
        let changed = if has_changes { store.read_changes(self.cursor, cursor)? } else { Vec::new() };
        for (filter, sender) in &self.subscriptions {
            let mut documents: Vec<_> =
                changed.iter().filter(|document| filter.matches_ignoring_state(document)).cloned().collect();
            // The reason is derived from the link, so it changes for every ready document without a write to any.
            if self.wait_reason != *wait_reason {
                let pending =
                    store.read_documents(&Filter { state: Some(State::Pending), ..filter.clone() }, Page::ALL)?;
                documents.splice(..0, pending.into_iter().filter(|it| it.waits_for.as_ref() == Some(wait_reason)));
                documents.sort_by_key(|document| document.seq);
                documents.dedup_by_key(|document| document.seq);
            }
            if !documents.is_empty() {
                _ = sender.send(documents);
            }
        }
        Ok(())
    }

    fn send_summary(&self, summary: Summary, logs_queue_depth: bool) {
        let previous = self.summary.borrow().clone();
        if logs_queue_depth && (previous.waiting(), previous.needs_review) != (summary.waiting(), summary.needs_review)
        {
            tracing::info!(waiting = summary.waiting(), needs_review = summary.needs_review, "queue depth");
        }
        if previous != summary {
            self.summary.send_replace(summary);
        }
    }
}
