//! Refreshing catalogs, on a thread of its own, so that indexing a large one delays no upload.

mod executor;
mod refresh;
mod rest_pass;
mod scheduler;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use executor::RefreshTrigger;
use refresh::describe_failure;
#[cfg(feature = "simulation")]
pub(crate) use refresh::{Refresh, RefreshStep};
use tokio::sync::watch;

use super::{Context, runtime_thread::RuntimeThread, time::run_with_timeout};
use crate::model::{CatalogId, Failure, FailureClass, Result};

pub(crate) struct CatalogThread {
    refresher: Arc<Refresher>,
    thread: RuntimeThread,
}

/// What the tasks on the thread share.
struct Refresher {
    context: Arc<Context>,
    /// Whether this process uploads, or would if the uploader stopped.
    is_uploader_enabled: bool,
    /// One for each catalog's name, held during a refresh.
    locks: BTreeMap<String, tokio::sync::Mutex<()>>,
    /// For each catalog's name, the operator whose copy is kept current beside the terminal's.
    operators: BTreeMap<String, watch::Sender<Option<SelectedOperator>>>,
}

#[derive(Clone, PartialEq, Eq)]
struct SelectedOperator {
    name: String,
    /// That of the operator's copy. The selection ends when any process deletes the copy.
    withdrawal_count: u64,
}

impl CatalogThread {
    /// Returns `None` if the config has no catalogs.
    pub(crate) fn start(context: Arc<Context>, is_uploader_enabled: bool, is_automatic: bool) -> Result<Option<Self>> {
        let names = || context.store.get_config().catalog_names().map(str::to_owned);
        if names().next().is_none() {
            return Ok(None);
        }
        let refresher = Arc::new(Refresher {
            locks: names().map(|name| (name, tokio::sync::Mutex::default())).collect(),
            operators: names().map(|name| (name, watch::Sender::default())).collect(),
            context: context.clone(),
            is_uploader_enabled,
        });
        let thread_refresher = refresher.clone();
        let thread = RuntimeThread::start("stowline-catalog", move |runtime| {
            if is_automatic && is_uploader_enabled {
                scheduler::spawn_all(runtime, &thread_refresher);
            }
            runtime.block_on(thread_refresher.context.shutdown.cancelled());
        })?;
        Ok(Some(Self { refresher, thread }))
    }

    /// Refreshes a copy now. Returns why it is not current, if it is not.
    pub(crate) async fn refresh(&self, id: CatalogId, timeout: Duration) -> Result<Option<Failure>> {
        let refresher = self.refresher.clone();
        let task = async move {
            let result = run_with_timeout(timeout, refresher.refresh(&id, RefreshTrigger::Request, 0)).await;
            let detail = format!("the refresh did not finish in {timeout:.1?}; the next one continues it");
            result.map_or(Ok(Some(Failure::new(FailureClass::Timeout, &detail))), |outcome| {
                Ok(outcome?.err().as_ref().map(describe_failure))
            })
        };
        self.thread.run_task(task).await
    }

    /// From now on keeps the copy of `id`'s operator current, instead of the previous operator's.
    pub(crate) fn select_operator(&self, id: &CatalogId) {
        if let Some((sender, name)) = self.refresher.operators.get(&id.name).zip(id.operator.clone()) {
            let withdrawal_count = self.refresher.context.store.read_withdrawal_count(id);
            let selected = Some(SelectedOperator { name, withdrawal_count });
            sender.send_if_modified(|current| std::mem::replace(current, selected.clone()) != selected);
        }
    }

    /// Stops keeping the copy of `id`'s operator current.
    pub(crate) fn deselect_operator(&self, id: &CatalogId) {
        if let Some(sender) = self.refresher.operators.get(&id.name) {
            sender.send_if_modified(|current| current.take_if(|it| id.operator.as_ref() == Some(&it.name)).is_some());
        }
    }

    /// Waits for the thread, which the context's shutdown ends.
    pub(crate) fn join(&self) {
        self.thread.join();
    }
}
