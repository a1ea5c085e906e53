//! The core's `HttpClient`, implemented in Kotlin.

use std::{
    iter,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use http::{HeaderName, HeaderValue, StatusCode};
use stowline::{BodyPart, HttpClient, HttpError, HttpFuture, HttpRequest, HttpResponse, Network, limits};

use crate::{error::Result, file_reader::FileSourceHandle, foreign::ForeignAdapter, foreign_call::ForeignCall};

/// See [`HttpClient`] for the contract.
#[uniffi::export(with_foreign)]
#[async_trait::async_trait]
pub(crate) trait ForeignHttpClient: Send + Sync {
    async fn send(&self, request: ForeignRequest) -> Result<ForeignOutcome>;

    fn close_connections(&self) -> Result<()>;

    fn set_network(&self, network: Network) -> Result<()>;
}

#[derive(uniffi::Record)]
pub(crate) struct ForeignRequest {
    method: String,
    url: String,
    headers: Vec<ForeignHeader>,
    /// `HttpRequest::body`, then `HttpRequest::streamed_parts`.
    body_parts: Vec<ForeignBodyPart>,
    content_length: u64,
    is_presigned: bool,
    connect_timeout_ms: u64,
    max_response_bytes: u64,
}

/// [`BodyPart`], with a path that uniffi can pass.
#[derive(uniffi::Enum)]
pub(crate) enum ForeignBodyPart {
    Bytes { bytes: Vec<u8> },
    File { path: String, length: u64 },
    EncryptedFile { source: Arc<FileSourceHandle>, length: u64 },
}

#[derive(uniffi::Record)]
pub(crate) struct ForeignHeader {
    name: String,
    value: Vec<u8>,
}

#[derive(uniffi::Enum)]
pub(crate) enum ForeignOutcome {
    Response { status: u16, headers: Vec<ForeignHeader>, body: Vec<u8> },
    LargeResponse { status: u16, headers: Vec<ForeignHeader>, body: Arc<ResponseBody> },
    Failure { error: HttpError },
}

/// A body that is copied at once. uniffi reads a `Vec<u8>` one byte at a time.
#[derive(uniffi::Object)]
pub(crate) struct ResponseBody(Mutex<Vec<u8>>);

#[uniffi::export]
impl ResponseBody {
    #[uniffi::constructor]
    fn new(bytes: &[u8]) -> Self {
        Self(Mutex::new(bytes.to_vec()))
    }
}

impl ResponseBody {
    /// Leaves the object empty, because Kotlin frees it only when it is collected.
    fn take_bytes(&self) -> Vec<u8> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

#[uniffi::export]
fn get_idle_connection_timeout_ms() -> u64 {
    convert_to_millis(stowline::IDLE_CONNECTION_TIMEOUT)
}

impl HttpClient for ForeignAdapter<dyn ForeignHttpClient> {
    fn send(&self, request: HttpRequest, connect_timeout: Duration) -> HttpFuture {
        let client = self.0.clone();
        Box::pin(async move {
            let outcome = ForeignCall::new(client.send(ForeignRequest::new(request, connect_timeout))).await;
            outcome.map_err(|error| HttpError::OutcomeUnknown { detail: error.to_string() })?.into_response()
        })
    }

    fn close_connections(&self) {
        if let Err(error) = self.0.close_connections() {
            tracing::warn!("cannot close the HTTP connections: {error}");
        }
    }

    fn set_network(&self, network: &Network) {
        if let Err(error) = self.0.set_network(network.clone()) {
            tracing::warn!("cannot pass the network to the HTTP client: {error}");
        }
    }
}

impl ForeignRequest {
    fn new(request: HttpRequest, connect_timeout: Duration) -> Self {
        let headers = request.headers.iter();
        Self {
            method: request.method.to_string(),
            headers: headers
                .map(|(name, value)| ForeignHeader { name: name.to_string(), value: value.as_bytes().to_vec() })
                .collect(),
            content_length: request.get_content_length(),
            is_presigned: request.is_presigned,
            url: request.url,
            body_parts: iter::once(BodyPart::Bytes(request.body))
                .chain(request.streamed_parts)
                .map(Into::into)
                .collect(),
            connect_timeout_ms: convert_to_millis(connect_timeout),
            max_response_bytes: limits::REPLY_BYTES as u64,
        }
    }
}

impl From<BodyPart> for ForeignBodyPart {
    fn from(part: BodyPart) -> Self {
        match part {
            BodyPart::Bytes(bytes) => Self::Bytes { bytes },
            BodyPart::File { source, length } => match source.get_plaintext_path() {
                // The conversion is lossless: the store's directory was passed as a string.
                Some(path) => Self::File { path: path.to_string_lossy().into_owned(), length },
                None => Self::EncryptedFile { source: Arc::new(FileSourceHandle(source)), length },
            },
        }
    }
}

impl ForeignOutcome {
    fn into_response(self) -> std::result::Result<HttpResponse, HttpError> {
        let (status, headers, body) = match self {
            Self::Response { status, headers, body } => (status, headers, body),
            Self::LargeResponse { status, headers, body } => (status, headers, body.take_bytes()),
            Self::Failure { error } => return Err(error),
        };
        let status = StatusCode::from_u16(status)
            .map_err(|_| HttpError::OutcomeUnknown { detail: format!("invalid HTTP status {status}") })?;
        // OkHttp accepts malformed headers. They are skipped, so that they do not invalidate a confirmation.
        let parse_header = |ForeignHeader { name, value }| {
            Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
        };
        Ok(HttpResponse { status, headers: headers.into_iter().filter_map(parse_header).collect(), body })
    }
}

fn convert_to_millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
