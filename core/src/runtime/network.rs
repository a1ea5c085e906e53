//! The network thread, which runs the two waits of a request: the app's credentials, then the HTTP client.
//!
//! Both are host code. Each runs in a task of its own, where a panic cannot reach the uploader, and each is timed on
//! this thread, where a slow disk cannot be mistaken for a slow link.

use std::{sync::Arc, time::Duration};

use http::HeaderMap;
use tokio_util::sync::CancellationToken;

use super::{
    Context,
    runtime_thread::RuntimeThread,
    time::{get_uptime, run_with_timeout},
};
use crate::{
    config::Config,
    http::{Credentials, CredentialsRequest, HttpClient, HttpRequest, HttpResponse, build_header_map},
    model::{FailureClass, FailureHint, RequestFailure, Result},
    protocol::{Response, add_credentials, convert_http_error},
};

/// Fraction of `submit.timeoutMs` that establishing a connection may take.
const CONNECT_TIMEOUT_FRACTION: f64 = 0.9;

/// The end of a request.
pub(crate) struct Completion {
    pub result: Result<HttpResponse, RequestFailure>,
    pub elapsed: Duration,
}

pub(crate) struct NetworkThread {
    pub credentials: Arc<dyn Credentials>,
    pub http_client: Arc<dyn HttpClient>,
    base_timeout: Duration,
    thread: RuntimeThread,
    shutdown: CancellationToken,
}

impl NetworkThread {
    pub(crate) fn start(
        config: &Config,
        credentials: Arc<dyn Credentials>,
        http_client: Arc<dyn HttpClient>,
    ) -> Result<Self> {
        let shutdown = CancellationToken::new();
        let stopped = shutdown.clone().cancelled_owned();
        let thread = RuntimeThread::start("stowline-net", |runtime| runtime.block_on(stopped))?;
        Ok(Self { credentials, http_client, base_timeout: config.submit.get_timeout(), thread, shutdown })
    }

    /// Asks the app for headers. The error omits the app's own message, which may quote a token.
    pub(crate) fn request_credentials(
        &self,
        request: CredentialsRequest,
    ) -> impl Future<Output = Result<HeaderMap, &'static str>> + use<> {
        let credentials = self.credentials.clone();
        let task =
            self.thread.spawn(run_with_timeout(self.base_timeout, async move { credentials.headers(request).await }));
        async move {
            match task.await {
                Ok(Some(Ok(headers))) => build_header_map(headers).ok_or("the credentials are not valid HTTP headers"),
                Ok(None) => Err("the credentials callback did not return within submit.timeoutMs"),
                Ok(Some(Err(_))) | Err(_) => Err("the credentials callback failed"),
            }
        }
    }

    /// Sends `request`, and reads its response within `deadline`.
    pub(crate) fn send_request(
        &self,
        request: HttpRequest,
        deadline: Duration,
    ) -> impl Future<Output = Completion> + use<> {
        let (client, connect_timeout) = (self.http_client.clone(), self.base_timeout.mul_f64(CONNECT_TIMEOUT_FRACTION));
        let task = self.thread.spawn(async move {
            let started_at = get_uptime();
            let result = match run_with_timeout(deadline, client.send(request, connect_timeout)).await {
                Some(result) => result.map_err(|error| convert_http_error(&error)),
                None => Err(RequestFailure::outcome_unknown(
                    FailureClass::Timeout,
                    FailureHint::TimedOut,
                    format!("no response in {deadline:.1?}"),
                )),
            };
            Completion { result, elapsed: get_uptime().saturating_sub(started_at) }
        });
        async move { task.await.unwrap_or_else(|_| Completion::interrupted("the HTTP client panicked")) }
    }

    pub(super) fn stop(&self) {
        self.shutdown.cancel();
        self.thread.join();
    }
}

impl Context {
    /// Starts `request` at once, with the app's credentials as `edit_credentials` leaves them. The deadline is
    /// `timeout_factor` times `submit.timeoutMs`. Dropping the result cancels the request.
    pub(crate) fn send_request<Edit: FnOnce(&mut HeaderMap) + Send + 'static>(
        self: &Arc<Self>,
        mut request: HttpRequest,
        credentials_request: CredentialsRequest,
        timeout_factor: u32,
        edit_credentials: Edit,
    ) -> impl Future<Output = Result<Response, RequestFailure>> + use<Edit> {
        let context = self.clone();
        let task = self.network_thread.thread.spawn(async move {
            let Self { store, network_thread, .. } = &*context;
            let mut headers = network_thread.request_credentials(credentials_request).await.map_err(|problem| {
                RequestFailure::not_applied(FailureClass::Auth, FailureHint::Unauthenticated, problem)
            })?;
            edit_credentials(&mut headers);
            add_credentials(store.get_config(), &mut request, headers);
            let url = request.url.clone();
            let completion = network_thread.send_request(request, network_thread.base_timeout * timeout_factor).await;
            completion.result.map(|response| Response::new(response, url, store.get_device_time()))
        });
        async move { task.await.unwrap_or_else(|_| Err(describe_interruption("the store was closed"))) }
    }
}

impl Drop for NetworkThread {
    fn drop(&mut self) {
        self.shutdown.cancel();
    }
}

impl Completion {
    /// A request that ended for a local reason, so that it says nothing about the backend.
    pub(super) fn interrupted(detail: &str) -> Self {
        Self { result: Err(describe_interruption(detail)), elapsed: Duration::ZERO }
    }
}

fn describe_interruption(detail: &str) -> RequestFailure {
    RequestFailure::outcome_unknown(FailureClass::Network, FailureHint::Unreachable, detail)
}
