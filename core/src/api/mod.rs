//! The handle that apps hold. Its methods are grouped by subject in the modules below.

mod catalog;
mod check;
mod encryption;
mod observe;
mod options;
mod rescue_file;
mod review;
mod streams;
mod submit;
mod support;
mod sync;

use std::{path::Path, sync::Arc};

pub use catalog::{Catalog, CatalogChanges};
pub use check::{CheckPlan, CheckResult, Clause, Conclusion};
pub use observe::Changes;
pub use options::Options;
pub use support::Diagnostics;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::{
    config::Config,
    model::Result,
    protocol::create_protocol,
    runtime::{CatalogThread, ChangeNotifier, Context, NetworkThread, StorageThread, resolve_abandoned_uploads},
    storage::{Store, StoreOptions},
};

/// An open store, and its uploader.
///
/// Share one between threads. Methods that touch only the store block for about one disk sync. Methods that wait for
/// the backend are `async`, and run on any executor.
pub struct Stowline {
    pub(crate) context: Arc<Context>,
    storage_thread: StorageThread,
    /// `None` if the config has no catalogs.
    catalog_thread: Option<Arc<CatalogThread>>,
}

impl Stowline {
    /// Opens the store in `directory`, which it creates if necessary, and starts to upload its pending documents.
    ///
    /// Any number of processes may open one store. One of them uploads, and another takes over if it stops. A store
    /// that is not writable can be read and exported, and does not upload.
    pub fn open(directory: impl AsRef<Path>, config: Config, options: Options) -> Result<Self> {
        let config = Arc::new(config);
        let http_client = options.build_http_client(&config)?;
        http_client.set_network(&options.network);
        let store_options = StoreOptions {
            clock: options.clock,
            new_install_id: options.install_id.unwrap_or_else(Uuid::new_v4),
            detects_copies: options.detects_copies,
            keys: options.keys,
        };
        let store = Arc::new(Store::open(directory.as_ref(), config.clone(), store_options)?);
        let is_writable = store.is_writable();
        if is_writable
            && let Err(error) = resolve_abandoned_uploads(&store).and_then(|()| store.declare_unclean_stops())
        {
            tracing::warn!("cannot recover from an unclean stop: {error}");
        }
        let context = Arc::new(Context {
            protocol: create_protocol(&config),
            network_thread: NetworkThread::start(&config, options.credentials, http_client)?,
            notifier: ChangeNotifier::new(&store)?,
            network: watch::Sender::new(options.network),
            shutdown: CancellationToken::new(),
            store,
        });
        let is_uploader_enabled = options.is_uploader_enabled && is_writable;
        let storage_thread = StorageThread::start(context.clone(), is_uploader_enabled)?;
        let mut stowline = Self { context: context.clone(), storage_thread, catalog_thread: None };
        stowline.catalog_thread =
            CatalogThread::start(context, is_uploader_enabled, options.refreshes_catalogs)?.map(Arc::new);
        Ok(stowline)
    }

    /// The config that it was opened with.
    pub fn config(&self) -> &Config {
        self.context.store.get_config()
    }

    /// Stops uploading, ends every observer and closes the store. Dropping the handle does the same.
    ///
    /// A request in flight is interrupted, unless its route is not idempotent: then this waits for its outcome.
    pub fn close(&self) {
        self.storage_thread.stop();
        self.catalog_thread.iter().for_each(|thread| thread.join());
        self.context.notifier.close(&self.context.store);
        self.context.store.close();
    }

    fn read_store<T>(&self, query: impl Fn(&Store) -> Result<T>) -> Result<T> {
        self.context.store.retry_after_recovery(query)
    }

    /// Runs `change`, and then has observers and the uploader notified.
    fn change_store<T>(&self, change: impl FnOnce(&Store) -> T) -> T {
        let output = change(&self.context.store);
        self.context.notifier.wake();
        output
    }
}

impl Drop for Stowline {
    fn drop(&mut self) {
        self.close();
    }
}
