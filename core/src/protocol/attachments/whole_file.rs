//! Uploads that send a file in one request: a multipart form, or a PUT to a presigned URL.

use http::{HeaderValue, Method, header::CONTENT_TYPE};
use url::Url;

use super::OutgoingAttachment;
use crate::{
    config::{Config, ReplyRule},
    encoding::json::JsonView,
    http::{BodyPart, HttpRequest},
    model::{AttachmentOutcome, DocumentOutcome, Error, Failure, FailureClass, FailureHint, RequestFailure, Result},
    protocol::{
        Response, build_request,
        multipart::{FormPart, set_form_body},
        rest::read_outcome,
        status::{PathPrivacy, describe_status, describe_unrecognized},
    },
};

pub(super) fn encode_form(
    config: &Config,
    attachment: &OutgoingAttachment,
    path: &str,
    field: &str,
) -> Result<HttpRequest> {
    let mut request = build_request(config, Method::POST, path);
    let (info, source) = (&attachment.upload.file.info, attachment.source.clone());
    set_form_body(
        &mut request,
        vec![FormPart::File { name: field, file_name: attachment.get_wire_name(), info, source }],
    )?;
    Ok(request)
}

/// It has none of the backend's headers.
pub(super) fn encode_put(OutgoingAttachment { upload, source, .. }: &OutgoingAttachment) -> Result<HttpRequest> {
    let info = &upload.file.info;
    Ok(HttpRequest {
        method: Method::PUT,
        url: upload.location.clone().unwrap_or_default(),
        headers: [(CONTENT_TYPE, HeaderValue::try_from(&info.media_type).map_err(Error::internal)?)]
            .into_iter()
            .collect(),
        body: Vec::new(),
        streamed_parts: vec![BodyPart::File { source: source.clone(), length: info.size }],
        is_presigned: true,
    })
}

pub(super) fn decode_form_response(
    config: &Config,
    attachment: &OutgoingAttachment,
    response: &Response,
    value_at: &str,
) -> Result<AttachmentOutcome, RequestFailure> {
    Ok(match find_rejection(config, attachment, response)? {
        Some(failure) => AttachmentOutcome::Rejected(failure),
        None => AttachmentOutcome::Confirmed { value: Some(find_value(response, value_at)?.get_source().to_owned()) },
    })
}

pub(super) fn decode_presigned_url(
    config: &Config,
    attachment: &OutgoingAttachment,
    response: &Response,
    url_at: &str,
    value_at: &str,
) -> Result<AttachmentOutcome, RequestFailure> {
    if let Some(failure) = find_rejection(config, attachment, response)? {
        return Ok(AttachmentOutcome::Rejected(failure));
    }
    let is_allowed =
        |url: &String| Url::parse(url).is_ok_and(|url| ["https", config.backend.url.scheme()].contains(&url.scheme()));
    let location = find_value(response, url_at)?.as_string().filter(is_allowed);
    let location = location.ok_or_else(|| describe_unrecognized(response, "has no https URL at urlAt"))?;
    let value = Some(find_value(response, value_at)?.get_source().to_owned());
    Ok(AttachmentOutcome::Progressed { location, uploaded_bytes: 0, value })
}

/// The request had no token, so a refusal says nothing about the app's credentials.
pub(super) fn decode_put_response(
    attachment: &OutgoingAttachment,
    response: &Response,
) -> Result<AttachmentOutcome, RequestFailure> {
    match describe_status(response, PathPrivacy::Private) {
        // Object stores respond with an empty body.
        None if response.is_html() => Err(describe_unrecognized(response, "")),
        None => Ok(AttachmentOutcome::Confirmed { value: attachment.upload.value.clone() }),
        Some(failure) if failure.hint.concerns_credentials() => {
            Err(RequestFailure { class: FailureClass::Unrecognized, hint: FailureHint::Refused, ..failure })
        }
        Some(failure) => Err(failure),
    }
}

/// `None` if the reply rule finds a success.
fn find_rejection(
    config: &Config,
    attachment: &OutgoingAttachment,
    response: &Response,
) -> Result<Option<Failure>, RequestFailure> {
    let own_rule = config.backend.get_attachment_endpoint(&attachment.kind).and_then(|it| it.reply.as_deref());
    // An upload's response does not repeat the document's number.
    let rule = ReplyRule { number_at: None, ..own_rule.or(config.backend.reply.as_ref()).cloned().unwrap_or_default() };
    Ok(match read_outcome(&rule, &attachment.doc_no, response, PathPrivacy::Private)? {
        DocumentOutcome::Rejected { failure, .. } => Some(failure),
        _ => None,
    })
}

fn find_value<'a>(response: &'a Response, pointer: &str) -> Result<JsonView<'a>, RequestFailure> {
    let value = JsonView::parse(&response.text).and_then(|root| root.find(pointer));
    let value = value.filter(|value| !matches!(value.get_source(), "null" | "\"\""));
    value.ok_or_else(|| describe_unrecognized(response, &format!("has no value at {pointer:?}")))
}
