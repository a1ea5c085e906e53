//! An existing backend: one request for each document, and a response that the config's reply rule reads.

mod payload;
mod reply_rules;

use std::sync::Arc;

use http::{
    HeaderMap, HeaderName, HeaderValue, Method,
    header::{ETAG, LOCATION},
};
use payload::Payload;
pub(super) use payload::percent_encode;
pub(super) use reply_rules::{read_outcome, require_success};
use stowline_protocol::{AttachmentInfo, Batch, DocNo, Hello, Record};

use super::{
    BackendProtocol, BackendState, Response, SentDocuments, UploadExtras, UploadResponse, fill_with_samples,
    multipart::{FormPart, build_wire_name, set_form_body},
    redirect::Redirect,
    request::{JSON_MEDIA_TYPE, build_request, set_body},
    status::{PathPrivacy, describe_probe_failure, describe_status, describe_unrecognized, may_be_from_portal},
};
use crate::{
    config::{BodyFormat, Config, ReplyRule, Route, UploadMode},
    encoding::FileSource,
    http::HttpRequest,
    model::{Error, FailureHint, ProbeResult, ProbeSignature, ReplyHeaders, RequestFailure, Result, Submission},
};

/// Probed if the config names no path. No backend serves it, so its response is that for an unknown path.
const DEFAULT_PROBE_PATH: &str = "/stowline-probe";

/// Stands for the number while a submission is validated, before it has one.
const SAMPLE_NUMBER: &str = "000000000000000000";

const TEXT_MEDIA_TYPE: &str = "text/plain; charset=UTF-8";

/// Headers that frame, route or identify a request, which a reference may not set.
const RESERVED_HEADERS: [&str; 5] = ["authorization", "connection", "host", "idempotency-key", "transfer-encoding"];

pub(super) struct RestProtocol {
    config: Arc<Config>,
    default_rule: ReplyRule,
}

impl RestProtocol {
    pub(super) fn new(config: Arc<Config>) -> Self {
        Self { default_rule: config.backend.reply.clone().unwrap_or_default(), config }
    }

    fn get_route(&self, kind: &str) -> Result<&Route> {
        let routes = &self.config.backend.routes;
        routes.get(kind).ok_or_else(|| {
            let known_kinds = routes.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            Error::InvalidInput(format!("the kind {kind:?} has no route: backend.routes has {known_kinds}"))
        })
    }

    /// The request for one document, with its body uncompressed, or why there can be none.
    fn build_upload(&self, kind: &str, payload: &str, doc_no: &str) -> Result<(HttpRequest, &Route)> {
        let (route, payload) = (self.get_route(kind)?, Payload::parse(payload)?);
        let number_member = route.idempotency_key.as_ref().unwrap_or(&self.config.submit.idempotency_key).as_deref();
        let get_value = |name: &str| match payload.format_member(name) {
            Err(_) if name == "docNo" || Some(name) == number_member => Ok(doc_no.to_owned()),
            value => value,
        };
        let mut request = build_request(&self.config, route.method.clone(), &route.path.render(get_value)?);
        for (name, template) in &route.headers {
            request.headers.insert(name, HeaderValue::try_from(template.render(get_value)?).map_err(Error::internal)?);
        }
        let json = payload.insert_number(number_member, doc_no)?;
        request.body = if route.body == BodyFormat::Form { Payload::parse(&json)?.encode_form()? } else { json }.into();
        Ok((request, route))
    }
}

impl BackendProtocol for RestProtocol {
    fn validate(&self, submission: &Submission) -> Result<()> {
        let (backend, kind) = (&self.config.backend, &submission.kind);
        self.get_route(kind)?;
        if !submission.attachments.is_empty() && backend.get_attachment_endpoint(kind).is_none() {
            return Err(Error::InvalidInput(format!(
                "the kind {kind:?} takes no attachments: set backend.attachments"
            )));
        }
        if let Some(UploadMode::Inline { field: None, document_field }) =
            backend.get_attachment_endpoint(kind).map(|it| &it.mode)
            && submission.attachments.iter().any(|attachment| attachment.name == *document_field)
        {
            return Err(Error::InvalidInput(format!(
                "the attachment {document_field:?} has the name of documentField"
            )));
        }
        let filled = fill_with_samples(submission, backend.get_attachment_timing(kind))?;
        parse_reference_headers(&filled.headers)?;
        self.build_upload(kind, &filled.payload, SAMPLE_NUMBER).map(drop)
    }

    fn encode_probe(&self, _: &Hello) -> Result<HttpRequest> {
        Ok(build_request(
            &self.config,
            Method::GET,
            self.config.backend.probe_path.as_deref().unwrap_or(DEFAULT_PROBE_PATH),
        ))
    }

    fn decode_probe(&self, response: &Response) -> (ProbeResult, Option<BackendState>) {
        let (is_health_check, is_portal) = (self.config.backend.probe_path.is_some(), may_be_from_portal(response));
        let business_code = reply_rules::find_code(&self.default_rule, response);
        let failure = match describe_status(response, PathPrivacy::Public) {
            None if is_portal => Some(describe_unrecognized(response, "")),
            None => reply_rules::describe_refused_credentials(&self.default_rule, business_code.as_ref(), response),
            // This is how a working backend responds to an unknown path.
            Some(failure)
                if !is_health_check
                    && response.status.is_client_error()
                    && matches!(failure.hint, FailureHint::Refused | FailureHint::Rejected) =>
            {
                None
            }
            failure => failure,
        };
        let is_conclusive = is_health_check
            || is_portal
            || failure.as_ref().is_some_and(|failure| failure.hint == FailureHint::Busy)
            || Redirect::parse(response).is_some_and(|redirect| redirect.changes_scheme);
        // A web server that serves an app's page for every unknown path looks like a portal, and only an upload tells.
        let may_be_backend = !is_portal || (!is_health_check && response.status.is_success());
        let signature = may_be_backend.then(|| ProbeSignature {
            status: response.status.as_u16(),
            business_code: business_code.map(|code| code.0),
            is_html: response.is_html(),
            is_health_check,
        });
        let state = (failure.is_none()).then(|| BackendState { server_time: response.date, ..BackendState::default() });
        (
            ProbeResult { failure: failure.map(|it| describe_probe_failure(it, response)), signature, is_conclusive },
            state,
        )
    }

    fn encode_upload(&self, batch: Batch, extras: UploadExtras) -> Result<HttpRequest> {
        let [record] = &batch.records[..] else { return Err(Error::internal("rest sends one document at a time")) };
        let (mut request, route) = self.build_upload(&record.kind, &record.payload, record.doc_no.as_str())?;
        let media_type = if route.body == BodyFormat::Form {
            "application/x-www-form-urlencoded; charset=UTF-8"
        } else {
            JSON_MEDIA_TYPE
        };
        let (route_headers, body) = (std::mem::take(&mut request.headers), std::mem::take(&mut request.body));
        for (name, value) in list_record_headers(record) {
            request
                .headers
                .insert(HeaderName::from_static(name), HeaderValue::try_from(value).map_err(Error::internal)?);
        }
        match self.config.backend.get_attachment_endpoint(&record.kind).map(|endpoint| &endpoint.mode) {
            Some(UploadMode::Inline { field, document_field }) => {
                let fields: Vec<_> = match route.body {
                    BodyFormat::Form => {
                        url::form_urlencoded::parse(&body).map(|(name, text)| (name, TEXT_MEDIA_TYPE, text)).collect()
                    }
                    BodyFormat::Json => vec![(document_field.into(), JSON_MEDIA_TYPE, String::from_utf8_lossy(&body))],
                };
                let texts = fields.iter().map(|(name, media_type, text)| FormPart::Text { name, media_type, text });
                set_form_body(
                    &mut request,
                    texts.chain(list_file_parts(record, field.as_deref(), &extras.inline_files)).collect(),
                )?;
            }
            _ => set_body(&mut request, media_type, body, self.config.backend.is_compressed())?,
        }
        request.headers.extend(route_headers);
        request.headers.extend(parse_reference_headers(&extras.headers)?);
        Ok(request)
    }

    fn encode_lookup(&self, sent: &SentDocuments) -> Option<HttpRequest> {
        let path = self
            .get_route(&sent.kind)
            .ok()?
            .lookup_path
            .as_ref()?
            .render(|_| sent.doc_nos.first().map(DocNo::to_string).ok_or(()));
        Some(build_request(&self.config, Method::GET, &path.ok()?))
    }

    fn decode_upload(&self, sent: &SentDocuments, response: &Response) -> Result<UploadResponse, RequestFailure> {
        let route = self.get_route(&sent.kind).ok();
        let rule = route.and_then(|route| route.reply.as_ref()).unwrap_or(&self.default_rule);
        let privacy = if route.is_some_and(|route| route.path.has_placeholder()) {
            PathPrivacy::Private
        } else {
            PathPrivacy::Public
        };
        let outcomes = sent.doc_nos.iter().map(|doc_no| reply_rules::read_outcome(rule, doc_no, response, privacy));
        let backend = BackendState { server_time: response.date, ..BackendState::default() };
        let get_header = |name| response.headers.get(name).and_then(|value| value.to_str().ok()).map(str::to_owned);
        Ok(UploadResponse {
            headers: ReplyHeaders { location: get_header(LOCATION), etag: get_header(ETAG) },
            outcomes: outcomes.collect::<Result<_, _>>()?,
            is_dry_run: false,
            backend,
        })
    }
}

fn list_file_parts<'a>(
    record: &'a Record,
    field: Option<&'a str>,
    files: &'a [(AttachmentInfo, FileSource)],
) -> impl Iterator<Item = FormPart<'a>> {
    files.iter().enumerate().map(move |(index, (info, source))| FormPart::File {
        name: field.unwrap_or(&info.name),
        file_name: build_wire_name(&record.doc_no, index, info),
        info,
        source: source.clone(),
    })
}

fn parse_reference_headers(headers: &[(String, String)]) -> Result<HeaderMap> {
    let is_reserved = |name: &HeaderName| {
        let name = name.as_str();
        RESERVED_HEADERS.contains(&name) || name.starts_with("content-") || name.starts_with("stowline-")
    };
    let parse_header = |(name, value): &(String, String)| {
        let value = HeaderValue::try_from(value).ok().filter(|_| value.is_ascii());
        HeaderName::try_from(name).ok().filter(|name| !is_reserved(name)).zip(value).ok_or_else(|| {
            Error::InvalidInput(format!(
                "a reference cannot set the header {name:?}: the name is reserved or invalid, or the value is not printable ASCII"
            ))
        })
    };
    headers.iter().map(parse_header).collect()
}

/// Users' texts are percent-encoded, because a header can hold only ASCII.
fn list_record_headers(record: &Record) -> impl Iterator<Item = (&'static str, String)> {
    [
        ("idempotency-key", Some(format!("\"{}\"", record.doc_no))),
        ("stowline-seq", Some(record.seq.to_string())),
        ("stowline-client-time", Some(record.created_at.to_string())),
        ("stowline-occurred-at", record.occurred_at.map(|time| time.to_string())),
        ("stowline-operator", record.operator.as_deref().map(percent_encode)),
        ("stowline-key", record.key.as_deref().map(percent_encode)),
        ("stowline-replaces", record.replaces.as_ref().map(DocNo::to_string)),
    ]
    .into_iter()
    .filter_map(|(name, value)| Some((name, value?)))
}
