//! A thread that runs a Tokio runtime.

use std::thread::{self, JoinHandle};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio_util::task::AbortOnDropHandle;
use tracing::subscriber::NoSubscriber;

use crate::model::{Error, Result};

pub(super) struct RuntimeThread {
    handle: Handle,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl RuntimeThread {
    /// Spawned tasks run until `main` returns.
    pub(super) fn start(name: &str, main: impl FnOnce(&Runtime) + Send + 'static) -> Result<Self> {
        let build_error = |error| Error::Internal(format!("cannot start the thread {name}: {error}"));
        let runtime = Builder::new_current_thread().enable_all().build().map_err(build_error)?;
        let (handle, dispatcher) = (runtime.handle().clone(), tracing::dispatcher::get_default(Clone::clone));
        let thread = thread::Builder::new().name(name.to_owned()).spawn(move || {
            // Log to the caller's subscriber. If it has none, a global one may be set later.
            let _guard = (!dispatcher.is::<NoSubscriber>()).then(|| tracing::dispatcher::set_default(&dispatcher));
            main(&runtime);
            // A DNS lookup cannot be cancelled, and must not delay a close.
            runtime.shutdown_background();
        });
        Ok(Self { handle, thread: Mutex::new(Some(thread.map_err(build_error)?)) })
    }

    /// Dropping the result cancels the task.
    pub(super) fn spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> AbortOnDropHandle<T> {
        AbortOnDropHandle::new(self.handle.spawn(task))
    }

    /// Runs `task` on the thread, so that the caller needs no runtime. Dropping the future cancels it.
    pub(super) async fn run_task<T: Send + 'static>(
        &self,
        task: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        self.spawn(task).await.map_err(|error| if error.is_panic() { Error::internal(error) } else { Error::Closed })?
    }

    /// Waits for the thread to end, unless it is the calling thread.
    pub(super) fn join(&self) {
        // The lock is held throughout, so that a second caller also returns only after the thread has ended.
        let mut thread = self.thread.lock();
        if let Some(thread) = thread.take().filter(|thread| thread.thread().id() != thread::current().id()) {
            _ = thread.join();
        }
    }
}
