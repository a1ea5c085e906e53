//! Batches and replies in the PPMd encoding.

use axum::{
    Json,
    extract::Request,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Serialize;
use stowline_protocol::{
    Batch,
    ppmd::{self, DecodeError},
};
use tokio::{sync::OwnedSemaphorePermit, task::spawn_blocking};

use super::{ApiError, ApiState, admission};
use crate::{Error, service::documents};

pub(super) fn has_ppmd_body(headers: &HeaderMap) -> bool {
    headers.get(header::CONTENT_TYPE).is_some_and(|value| ppmd::contains_media_type(value.as_bytes()))
}

/// Reads a batch of the authenticated `terminal_id`. Keep the permit until the reply is ready.
pub(super) async fn read_batch(
    api: &ApiState,
    terminal_id: &str,
    request: Request,
) -> Result<(Batch, OwnedSemaphorePermit), ApiError> {
    let (body, permit) = api.admission.read_bytes(terminal_id, request).await?;
    let seqs = ppmd::parse_dictionary_seqs(&body)?;
    let records = documents::list_dictionary_records(&api.context, terminal_id, seqs.clone()).await?;
    if !records.iter().map(|record| record.seq).eq(seqs) {
        let cause = "the receiver does not have the records of the dictionary";
        return Err(ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, cause));
    }
    // The task owns the permit, because it continues if the terminal disconnects.
    let task = spawn_blocking(move || admission::parse_json(&ppmd::decode_request(&body, &records)?, permit));
    task.await.map_err(Error::internal)?
}

/// A JSON response that offers the encoding.
pub(super) fn create_json_response(reply: impl Serialize) -> Response {
    ([(ppmd::ACCEPT_POST, ppmd::MEDIA_TYPE)], Json(reply)).into_response()
}

/// An encoded response, or a JSON one if `reply` is too large or compresses poorly.
pub(super) fn create_ppmd_response(reply: impl Serialize) -> Response {
    match serde_json::to_vec(&reply).ok().and_then(|json| ppmd::encode_reply(&json)) {
        Some(body) => ([(header::CONTENT_TYPE, ppmd::MEDIA_TYPE)], body).into_response(),
        None => create_json_response(reply),
    }
}

impl From<DecodeError> for ApiError {
    fn from(error: DecodeError) -> Self {
        let status = match error {
            DecodeError::TooLarge | DecodeError::TooManyRecords => StatusCode::PAYLOAD_TOO_LARGE,
            DecodeError::Corrupt => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        };
        Self::new(status, error.to_string())
    }
}
