//! The real uploader, with time, randomness and the network under the caller's control. It is for Stowline's own
//! tests, and may change in any release.
//!
//! Open the store with [`configure`], [`attach`](Uploader::attach), and do what each [`Step`] says. Dropping the
//! uploader simulates a process kill.

use std::{io::Read, sync::Arc, time::Duration};

use crate::{
    api::{Options, Stowline},
    http::{
        BodyPart, ConnectFailure, CredentialsRequest, Headers, HttpError, HttpRequest, HttpResponse, build_header_map,
    },
    model::{CatalogId, Error, FailureClass, FailureHint, Principal, RequestFailure, Result},
    protocol::{Response, convert_http_error},
    runtime::{
        Completion,
        catalog::{Refresh, RefreshStep},
        uploader,
    },
    storage::Store,
};

/// Returns `options` with the background uploader disabled, and the install id derived from `seed`.
pub fn configure(mut options: Options, seed: u64) -> Options {
    options.install_id = Some(uuid::Uuid::from_u64_pair(seed, !seed));
    options.without_uploader()
}

/// Returns `options` for a store whose files a test has rebuilt to model a power cut, which is not a copy.
pub fn disable_copy_detection(mut options: Options) -> Options {
    options.detects_copies = false;
    options
}

/// An uploader that does nothing until it is polled. Times are measured from any fixed start.
pub struct Uploader {
    uploader: uploader::Uploader,
    store: Arc<Store>,
}

/// What the uploader needs next.
pub enum Step {
    /// Nothing, until the store or the network changes.
    Idle,
    /// Another poll at this time, or when something changes.
    SleepUntil(Duration),
    /// Credentials for a request, through [`Uploader::begin_request`].
    Request(PlannedRequest),
}

/// A request that is planned or in flight.
pub struct PlannedRequest(Box<uploader::PlannedRequest>);

/// How a request has ended.
pub enum Outcome {
    /// No connection was made.
    NotConnected,
    /// The connection was closed before the response.
    ConnectionClosed,
    /// The deadline passed.
    TimedOut,
    /// The whole response, decompressed.
    Response(http::Response<Vec<u8>>),
}

impl PlannedRequest {
    /// What the app's callback would be asked.
    pub fn build_credentials_request(&self) -> CredentialsRequest {
        self.0.build_credentials_request()
    }

    /// How long the request may take.
    pub fn get_deadline(&self) -> Duration {
        self.0.deadline
    }
}

impl Uploader {
    /// Takes over the uploads of `stowline`, with jitter drawn from `seed`.
    pub fn attach(stowline: &Stowline, seed: u64, now: Duration) -> Result<Self> {
        Ok(Self {
            uploader: uploader::Uploader::start(&stowline.context, seed, now)?,
            store: stowline.context.store.clone(),
        })
    }

    /// What to do at `now`.
    pub fn poll(&mut self, now: Duration) -> Result<Step> {
        self.uploader.prune_if_due(|| {})?;
        Ok(match self.uploader.poll(now)? {
            uploader::Step::Idle => Step::Idle,
            uploader::Step::SleepUntil(wake_at) => Step::SleepUntil(wake_at),
            uploader::Step::Request(request) => Step::Request(PlannedRequest(request)),
        })
    }

    /// Takes the app's headers, or `None` if its callback failed. Returns the request if it is now to be sent.
    pub fn begin_request(
        &mut self,
        request: &mut PlannedRequest,
        headers: Option<Headers>,
        now: Duration,
    ) -> Result<Option<http::Request<Vec<u8>>>> {
        let headers = headers.and_then(build_header_map).ok_or("the credentials callback failed");
        if request.0.needs_credentials() && !self.uploader.begin_request(&mut request.0, headers, now)? {
            return Ok(None);
        }
        let mut request = request.0.take_http_request();
        for part in std::mem::take(&mut request.streamed_parts) {
            request.body.extend(match part {
                BodyPart::Bytes(bytes) => bytes,
                BodyPart::File { source, .. } => {
                    let mut bytes = Vec::new();
                    source.open().and_then(|mut reader| reader.read_to_end(&mut bytes)).map_err(Error::internal)?;
                    bytes
                }
            });
        }
        convert_request(request).map(Some)
    }

    /// Takes the outcome of `request`, which took `elapsed`.
    pub fn finish_request(
        &mut self,
        request: PlannedRequest,
        outcome: Outcome,
        elapsed: Duration,
        now: Duration,
    ) -> Result<()> {
        let result = match outcome {
            Outcome::NotConnected => Err(convert_http_error(&HttpError::NotSent {
                cause: ConnectFailure::Unreachable,
                detail: "cannot connect".to_owned(),
            })),
            Outcome::ConnectionClosed => {
                Err(convert_http_error(&HttpError::OutcomeUnknown { detail: "connection closed".to_owned() }))
            }
            Outcome::TimedOut => {
                Err(RequestFailure::outcome_unknown(FailureClass::Timeout, FailureHint::TimedOut, "no response"))
            }
            Outcome::Response(response) => {
                let (head, body) = response.into_parts();
                Ok(HttpResponse { status: head.status, headers: head.headers, body })
            }
        };
        self.uploader.finish_request(*request.0, Completion { result, elapsed }, now)
    }

    /// As [`Stowline::network_changed`].
    pub fn handle_network_change(&mut self, now: Duration) {
        self.uploader.handle_network_change(now);
    }

    /// Sets [`Network::metered`](crate::Network::metered).
    pub fn set_metered(&mut self, is_metered: bool) {
        self.uploader.set_metered(is_metered);
    }

    /// As [`Stowline::sync_now`], which leaves the request to another thread.
    pub fn request_sync(&mut self) -> Result<()> {
        self.store.request_sync(&Principal::Terminal).map(drop)
    }
}

/// One refresh of a catalog, a request at a time. Dropping it simulates a kill, or a request that got no response.
pub struct CatalogRefresh {
    refresh: Refresh,
    store: Arc<Store>,
    id: CatalogId,
}

/// How a response has left a [`CatalogRefresh`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefreshProgress {
    /// It needs another request.
    Continue,
    /// The copy is current.
    Done,
    /// It has ended with a failure.
    Failed,
}

impl CatalogRefresh {
    /// Starts a refresh of the terminal's copy of `name`, or resumes one.
    pub fn start(stowline: &Stowline, name: &str) -> Result<Self> {
        let (store, id) = (stowline.context.store.clone(), CatalogId { name: name.to_owned(), operator: None });
        Ok(Self { refresh: Refresh::start(store.clone(), &id, store.read_withdrawal_count(&id))?, store, id })
    }

    /// The next request, without credentials.
    pub fn build_request(&mut self) -> Result<http::Request<Vec<u8>>> {
        convert_request(self.refresh.build_request()?)
    }

    /// Stores the page before the last request, as the executor does while that is in flight. If it returns a progress,
    /// the request is obsolete.
    pub fn store_page(&mut self) -> Result<Option<RefreshProgress>> {
        self.refresh.store_page()?.map(|step| self.convert_step(step)).transpose()
    }

    /// Takes the response to the last request, after [`store_page`](Self::store_page).
    pub fn handle_response(&mut self, response: http::Response<Vec<u8>>) -> Result<RefreshProgress> {
        let (head, body) = response.into_parts();
        let response = HttpResponse { status: head.status, headers: head.headers, body };
        let step =
            self.refresh.handle_response(&Response::new(response, String::new(), self.store.get_device_time()))?;
        self.convert_step(step)
    }

    fn convert_step(&self, step: RefreshStep) -> Result<RefreshProgress> {
        Ok(match step {
            RefreshStep::Continue => RefreshProgress::Continue,
            step => Refresh::finish(&self.store, &self.id, Ok(step))?
                .map_or(RefreshProgress::Failed, |()| RefreshProgress::Done),
        })
    }
}

fn convert_request(request: HttpRequest) -> Result<http::Request<Vec<u8>>> {
    let builder = http::Request::builder().method(request.method).uri(request.url);
    let mut http_request = builder.body(request.body).map_err(Error::internal)?;
    *http_request.headers_mut() = request.headers;
    Ok(http_request)
}
