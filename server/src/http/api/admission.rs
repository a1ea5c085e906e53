//! Reads request bodies within a fixed amount of memory, however many terminals call at once.
//!
//! A body is charged for the bytes that have arrived, never for those that it announces, so a slow terminal costs only
//! what it has sent. A complete body then takes enough permits for the largest request, to be inflated and parsed. It keeps
//! those for its actual size until it is applied, so that many small batches can wait for the same commit.

use std::{io::Read, sync::Arc, time::Duration};

use axum::{
    body::{Body, HttpBody},
    extract::Request,
    http::{StatusCode, header},
};
use flate2::read::MultiGzDecoder;
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use stowline_protocol::limits::REQUEST_BYTES;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use super::{
    ApiError,
    buffer_budget::{BufferBudget, Reservation},
};

/// The inflated bytes that one permit covers.
const PERMIT_BYTES: usize = 1 << 20;
const MAX_PERMITS_PER_REQUEST: usize = REQUEST_BYTES / PERMIT_BYTES;

/// Enough to have the next batches ready whenever the write lock is released.
const PERMIT_COUNT: usize = 4 * MAX_PERMITS_PER_REQUEST;

/// Shorter than a terminal's own timeout, which it would attribute to its records.
const PERMIT_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Admission {
    budget: BufferBudget,
    permits: Arc<Semaphore>,
}

impl Admission {
    pub(crate) fn new() -> Self {
        Self { budget: BufferBudget::default(), permits: Arc::new(Semaphore::new(PERMIT_COUNT)) }
    }

    /// Reads a JSON body, plain or gzipped. Keep the permit until the reply is ready.
    pub(crate) async fn read_json<T: DeserializeOwned>(
        &self,
        terminal_id: &str,
        request: Request,
    ) -> Result<(T, OwnedSemaphorePermit), ApiError> {
        let (json, permit) = self.read_bytes(terminal_id, request).await?;
        parse_json(&json, permit)
    }

    /// Reads a body, plain or gzipped. The permit covers the largest request.
    pub(super) async fn read_bytes(
        &self,
        terminal_id: &str,
        request: Request,
    ) -> Result<(Vec<u8>, OwnedSemaphorePermit), ApiError> {
        let is_gzipped = match request.headers().get(header::CONTENT_ENCODING).map(|value| value.as_bytes()) {
            None => false,
            Some(encoding) if encoding.eq_ignore_ascii_case(b"identity") => false,
            Some(encoding) if encoding.eq_ignore_ascii_case(b"gzip") => true,
            Some(_) => return Err(ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "Content-Encoding must be gzip")),
        };
        if request.body().size_hint().lower() > REQUEST_BYTES as u64 {
            return Err(create_too_large_error());
        }

        let mut reservation = self.budget.create_reservation(terminal_id);
        let body = read_body(request.into_body(), &mut reservation).await?;
        let permit =
            timeout(PERMIT_TIMEOUT, self.permits.clone().acquire_many_owned(MAX_PERMITS_PER_REQUEST as u32)).await;
        let permit = permit.ok().and_then(Result::ok).ok_or_else(create_busy_error)?;
        Ok((if is_gzipped { inflate(&body)? } else { body }, permit))
    }
}

/// Parses `json`, and reduces the permit from [`Admission::read_bytes`] to its size.
pub(super) fn parse_json<T: DeserializeOwned>(
    json: &[u8],
    mut permit: OwnedSemaphorePermit,
) -> Result<(T, OwnedSemaphorePermit), ApiError> {
    drop(permit.split(MAX_PERMITS_PER_REQUEST - json.len().div_ceil(PERMIT_BYTES).max(1)));
    let message = serde_json::from_slice(json).map_err(|error| {
        ApiError::bad_request(format!("the body is not a valid request: {:.500}", error.to_string()))
    })?;
    Ok((message, permit))
}

async fn read_body(mut body: Body, reservation: &mut Reservation<'_>) -> Result<Vec<u8>, ApiError> {
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in full"))?;
        let Some(chunk) = frame.data_ref() else { continue };
        let length = bytes.len() + chunk.len();
        if length > REQUEST_BYTES {
            return Err(create_too_large_error());
        }
        // Waiting here could deadlock, with the whole budget held by incomplete bodies.
        reservation.try_grow_to(length).ok_or_else(create_busy_error)?;
        bytes.extend_from_slice(chunk);
    }
    Ok(bytes)
}

fn create_busy_error() -> ApiError {
    ApiError::new(StatusCode::TOO_MANY_REQUESTS, "the receiver is busy")
}

fn inflate(gzip: &[u8]) -> Result<Vec<u8>, ApiError> {
    let mut json = Vec::new();
    MultiGzDecoder::new(gzip)
        .take(REQUEST_BYTES as u64 + 1)
        .read_to_end(&mut json)
        .map_err(|error| ApiError::bad_request(format!("the body is not valid gzip: {error}")))?;
    if json.len() > REQUEST_BYTES { Err(create_too_large_error()) } else { Ok(json) }
}

fn create_too_large_error() -> ApiError {
    let cause = format!("the body is larger than the limit of {} MiB once inflated", REQUEST_BYTES >> 20);
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, cause)
}
