//! The client side of tus 1.0: creation, the query of an offset, and chunks.

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{
    HeaderName, HeaderValue, Method,
    header::{CONTENT_TYPE, LOCATION},
};
use url::{Position, Url};

use super::{AttachmentStep, OutgoingAttachment};
use crate::{
    config::Config,
    http::HttpRequest,
    model::{AttachmentOutcome, Error, FailureClass, FailureHint, RequestFailure, Result},
    policy::parse_last_segment,
    protocol::{
        Response, build_request,
        status::{PathPrivacy, describe_status, describe_unrecognized},
    },
};

const UPLOAD_OFFSET: &str = "upload-offset";

/// The status that tus defines for a wrong checksum.
const CHECKSUM_MISMATCH: u16 = 460;

pub(super) fn encode_creation(config: &Config, attachment: &OutgoingAttachment, path: &str) -> Result<HttpRequest> {
    let info = &attachment.upload.file.info;
    let metadata = [
        ("docNo", attachment.doc_no.to_string()),
        ("installId", attachment.install_id.to_string()),
        ("seq", attachment.origin_seq.to_string()),
        ("name", info.name.clone()),
        ("filename", attachment.get_wire_name()),
        ("filetype", info.media_type.clone()),
    ];
    let metadata = metadata.map(|(key, value)| format!("{key} {}", BASE64_STANDARD.encode(value))).join(",");
    add_headers(
        build_request(config, Method::POST, path),
        &[("upload-length", &info.size.to_string()), ("upload-metadata", &metadata)],
    )
}

pub(super) fn encode_query(config: &Config, attachment: &OutgoingAttachment) -> Result<HttpRequest> {
    add_headers(build_upload_request(config, Method::HEAD, attachment)?, &[])
}

/// A POST that overrides its method passes the firewalls that block PATCH.
pub(super) fn encode_chunk(config: &Config, attachment: &OutgoingAttachment, chunk: Vec<u8>) -> Result<HttpRequest> {
    let headers = [
        ("x-http-method-override", "PATCH"),
        (CONTENT_TYPE.as_str(), "application/offset+octet-stream"),
        (UPLOAD_OFFSET, &attachment.upload.uploaded_bytes.to_string()),
    ];
    add_headers(HttpRequest { body: chunk, ..build_upload_request(config, Method::POST, attachment)? }, &headers)
}

pub(super) fn decode_response(
    attachment: &OutgoingAttachment,
    step: AttachmentStep,
    response: &Response,
) -> Result<AttachmentOutcome, RequestFailure> {
    let upload = &attachment.upload;
    if let Some(failure) = describe_status(response, PathPrivacy::Private) {
        return match (step, response.status.as_u16()) {
            (AttachmentStep::CreateUpload, _) => Err(failure),
            (_, 404 | 410) | (AttachmentStep::QueryOffset, 403) => Ok(AttachmentOutcome::Expired),
            // The upload is locked, or another request has moved its offset.
            (_, 400 | 409 | 423) => {
                Err(RequestFailure { class: FailureClass::Unavailable, hint: FailureHint::Busy, ..failure })
            }
            (_, CHECKSUM_MISMATCH) => Err(RequestFailure { hint: FailureHint::Rejected, ..failure }),
            _ => Err(failure),
        };
    }
    let get_header = |name: &str| response.headers.get(name).and_then(|value| value.to_str().ok());
    let offset = get_header(UPLOAD_OFFSET).and_then(|text| text.parse::<u64>().ok());
    let (location, offset) = match step {
        AttachmentStep::CreateUpload => (
            get_header(LOCATION.as_str()).and_then(|it| resolve_location(&response.request_url, it)),
            offset.or(Some(0)),
        ),
        AttachmentStep::AppendChunk => {
            (upload.location.clone(), offset.filter(|offset| *offset > upload.uploaded_bytes))
        }
        _ => (upload.location.clone(), offset),
    };
    match (location, offset) {
        (Some(location), Some(offset)) if offset == upload.file.info.size => {
            Ok(AttachmentOutcome::Confirmed { value: parse_last_segment(&location) })
        }
        (Some(location), Some(offset)) if offset < upload.file.info.size => {
            Ok(AttachmentOutcome::Progressed { location, uploaded_bytes: offset, value: None })
        }
        _ => Err(describe_unrecognized(response, "has no valid Location or Upload-Offset")),
    }
}

/// Keeps only the path and the query. A proxy may have named the wrong origin, and no token may follow to another.
///
/// `None` if the path has no last segment, which is the value that the document gets.
fn resolve_location(request_url: &str, location: &str) -> Option<String> {
    let url = Url::parse(request_url).ok()?.join(location).ok()?;
    Some(url[Position::BeforePath..Position::AfterQuery].to_owned())
        .filter(|path| path.starts_with('/') && parse_last_segment(path).is_some())
}

fn build_upload_request(config: &Config, method: Method, attachment: &OutgoingAttachment) -> Result<HttpRequest> {
    let path = attachment.upload.location.as_deref().filter(|location| location.starts_with('/'));
    let path = path.ok_or_else(|| Error::InvalidInput("the config has changed how files are uploaded".to_owned()))?;
    Ok(HttpRequest {
        url: format!("{}{path}", &config.backend.url[..Position::BeforePath]),
        ..build_request(config, method, "/")
    })
}

fn add_headers(mut request: HttpRequest, headers: &[(&str, &str)]) -> Result<HttpRequest> {
    for (name, value) in headers.iter().chain(&[("tus-resumable", "1.0.0")]) {
        let name = HeaderName::try_from(*name).map_err(Error::internal)?;
        request.headers.insert(name, HeaderValue::try_from(*value).map_err(Error::internal)?);
    }
    Ok(request)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resolve_location_never_keeps_an_origin() {
        for (location, expected) in [
            ("attachments/7", Some("/prefix/v1/attachments/7")),
            ("http://127.0.0.1:1080/files/7?v=1#x", Some("/files/7?v=1")),
            ("//other.example/7", Some("/7")),
            ("mailto:a@b.example", None),
            ("/", None),
            ("/?id=7", None),
            ("/files/%FF", None),
        ] {
            assert_eq!(resolve_location("https://a.example/prefix/v1/attachments", location).as_deref(), expected);
        }
    }
}
