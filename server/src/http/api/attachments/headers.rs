//! The headers of tus 1.0.0.

use std::str::FromStr;

use axum::http::{HeaderMap, StatusCode};
use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::DateTime;
use stowline_protocol::{DocNo, check_label};
use uuid::Uuid;

use super::ApiError;
use crate::domain::attachments::{Attachment, UploadRequest};

pub(super) const TUS_VERSION: &str = "1.0.0";

const MAX_METADATA_BYTES: usize = 4096;

pub(super) fn check_version(headers: &HeaderMap) -> Result<(), ApiError> {
    if headers.get("tus-resumable").is_some_and(|version| version == TUS_VERSION) {
        return Ok(());
    }
    Err(ApiError::new(StatusCode::PRECONDITION_FAILED, format!("Tus-Resumable must be {TUS_VERSION}")))
}

pub(super) fn parse_byte_count(headers: &HeaderMap, name: &str) -> Result<u64, ApiError> {
    let count = headers.get(name).and_then(|value| value.to_str().ok()?.parse().ok());
    count.ok_or_else(|| ApiError::bad_request(format!("{name} must be a non-negative integer")))
}

pub(super) fn parse_upload_request(headers: &HeaderMap) -> Result<UploadRequest, ApiError> {
    let length = parse_byte_count(headers, "Upload-Length")?;
    let metadata = headers.get("upload-metadata").and_then(|value| value.to_str().ok()).unwrap_or_default();
    if metadata.len() > MAX_METADATA_BYTES {
        return Err(ApiError::bad_request(format!("Upload-Metadata is longer than {MAX_METADATA_BYTES} bytes")));
    }
    let name: String = parse_metadata_value(metadata, "name")?;
    check_label("attachment name", &name).map_err(|error| ApiError::bad_request(error.to_string()))?;
    Ok(UploadRequest {
        doc_no: parse_metadata_value::<DocNo>(metadata, "docNo")?.to_string(),
        install_id: parse_metadata_value::<Uuid>(metadata, "installId")?.to_string(),
        seq: parse_metadata_value(metadata, "seq")?,
        name,
        length,
        metadata: metadata.to_owned(),
    })
}

fn parse_metadata_value<T: FromStr>(metadata: &str, key: &str) -> Result<T, ApiError> {
    let encoded = metadata.split(',').find_map(|pair| pair.trim().strip_prefix(key)?.strip_prefix(' '));
    let text = encoded.and_then(|encoded| String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok());
    text.and_then(|text| text.parse().ok())
        .ok_or_else(|| ApiError::bad_request(format!("Upload-Metadata must have a valid {key}, in Base64")))
}

/// The headers that give the progress of `upload`.
pub(super) fn describe_progress(upload: &Attachment) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert("upload-offset", upload.received_bytes.into());
    if let Some(expiry) = upload.expires_at.and_then(DateTime::from_timestamp_millis)
        && let Ok(date) = expiry.format("%a, %d %b %Y %H:%M:%S GMT").to_string().parse()
    {
        headers.insert("upload-expires", date);
    }
    headers
}

/// The headers of the response to HEAD.
pub(super) fn describe_upload(upload: &Attachment) -> HeaderMap {
    let mut headers = describe_progress(upload);
    headers.insert("upload-length", upload.size.into());
    if let Some(metadata) = upload.upload_metadata.as_ref().and_then(|metadata| metadata.parse().ok()) {
        headers.insert("upload-metadata", metadata);
    }
    headers
}
