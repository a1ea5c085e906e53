//! What the host supplies in code rather than in the config.

use std::sync::Arc;

use crate::{
    config::Config,
    encoding::EncryptionKey,
    http::{Credentials, FixedCredentials, HttpClient, Network},
    model::{Clock, Result},
    runtime::time::SystemClock,
    storage::StoreKeys,
};

/// How to [`open`](crate::Stowline::open) a store. The default uploads, with no credentials.
#[derive(Clone)]
#[must_use]
pub struct Options {
    pub(super) credentials: Arc<dyn Credentials>,
    http_client: Option<Arc<dyn HttpClient>>,
    #[cfg(feature = "reqwest")]
    roots: Option<Vec<Vec<u8>>>,
    pub(super) network: Network,
    pub(super) clock: Arc<dyn Clock>,
    pub(super) keys: StoreKeys,
    pub(super) is_uploader_enabled: bool,
    pub(super) refreshes_catalogs: bool,
    pub(crate) detects_copies: bool,
    pub(crate) install_id: Option<uuid::Uuid>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            credentials: Arc::new(FixedCredentials::default()),
            http_client: None,
            #[cfg(feature = "reqwest")]
            roots: None,
            network: Network::default(),
            clock: Arc::new(SystemClock),
            keys: StoreKeys::default(),
            is_uploader_enabled: true,
            refreshes_catalogs: true,
            detects_copies: true,
            install_id: None,
        }
    }
}

impl Options {
    /// Sends this bearer token with every request.
    pub fn token(self, token: &str) -> Self {
        self.credentials(FixedCredentials::bearer(token))
    }

    /// Asks `credentials` for the headers of every request.
    pub fn credentials(self, credentials: impl Credentials) -> Self {
        Self { credentials: Arc::new(credentials), ..self }
    }

    /// Sends requests through `client` instead of reqwest. The client must apply [`Config::ca_file`] and
    /// [`Config::proxy`] itself.
    pub fn http_client(self, client: impl HttpClient) -> Self {
        Self { http_client: Some(Arc::new(client)), ..self }
    }

    /// Makes reqwest trust these DER certificates instead of the system's. `backend.caFile` adds to either.
    #[cfg(feature = "reqwest")]
    pub fn roots(self, certificates: Vec<Vec<u8>>) -> Self {
        Self { roots: Some(certificates), ..self }
    }

    /// The network as it is now. Report later changes with [`network_changed`](crate::Stowline::network_changed).
    pub fn network(self, network: Network) -> Self {
        Self { network, ..self }
    }

    /// Dates numbers and documents by `clock` instead of the system's.
    pub fn clock(self, clock: impl Clock) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// Encrypts the store with `key`, without which it can no longer be opened. A plaintext store is converted while
    /// it is opened.
    pub fn encryption_key(self, key: EncryptionKey) -> Self {
        Self { keys: StoreKeys { current: Some(key), ..self.keys }, ..self }
    }

    /// Rotates the key: a store that has `key` gets the [`encryption_key`](Self::encryption_key) instead. Keep passing
    /// both until an open has succeeded.
    pub fn previous_encryption_key(self, key: EncryptionKey) -> Self {
        Self { keys: StoreKeys { previous: Some(key), ..self.keys }, ..self }
    }

    /// Leaves uploading to another process, or to a later run.
    pub fn without_uploader(self) -> Self {
        Self { is_uploader_enabled: false, ..self }
    }

    /// Refreshes catalogs only on request. [`without_uploader`](Self::without_uploader) implies this.
    pub fn without_automatic_refresh(self) -> Self {
        Self { refreshes_catalogs: false, ..self }
    }

    #[cfg_attr(not(feature = "reqwest"), expect(unused_variables, reason = "only reqwest is configured here"))]
    pub(super) fn build_http_client(&self, config: &Config) -> Result<Arc<dyn HttpClient>> {
        if let Some(client) = &self.http_client {
            return Ok(client.clone());
        }
        cfg_select! {
            feature = "reqwest" => Ok(Arc::new(crate::http::ReqwestClient::new(config, self.roots.clone())?)),
            _ => Err(crate::model::Error::InvalidInput("without the feature `reqwest`, call Options::http_client".to_owned())),
        }
    }
}
