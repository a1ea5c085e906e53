//! Stowline's own protocol: a batch of records in, a verdict for each out.

use std::{collections::HashMap, sync::Arc};

use http::{
    HeaderMap, Method,
    header::{ACCEPT, CONTENT_TYPE},
};
use serde::{Deserialize, Serialize};
use stowline_protocol::{
    Batch, BatchReply, DOCUMENTS_PATH, HELLO_PATH, Hello, HelloReply, Outcome, Problem, READINGS_PATH, Readings,
    ReadingsReply, Verdict, ppmd,
};

use super::{
    BackendProtocol, BackendState, Response, SentDocuments, UploadExtras, UploadResponse, fill_with_samples,
    request::{JSON_MEDIA_TYPE, build_request, set_body},
    status::{PathPrivacy, describe_probe_failure, describe_status, describe_unrecognized},
};
use crate::{
    config::Config,
    http::HttpRequest,
    model::{
        AttachmentTiming, DocumentOutcome, Error, Failure, FailureClass, FailureHint, ProbeResult, ReplyHeaders,
        RequestFailure, Result, ServerTime, Submission,
    },
};

/// Up to this size, gzip's header and `Content-Encoding` cost more than compression saves.
const MAX_UNCOMPRESSED_BYTES: usize = 400;

pub(super) struct BatchProtocol(pub Arc<Config>);

impl BackendProtocol for BatchProtocol {
    fn validate(&self, submission: &Submission) -> Result<()> {
        if submission.references.is_empty() {
            return Ok(());
        }
        if submission.references.iter().flat_map(|it| [&it.to, &it.from]).flatten().any(|it| it.starts_with("header:"))
        {
            return Err(Error::InvalidInput(
                "a reference can use a header only when backend.protocol is \"rest\"".to_owned(),
            ));
        }
        fill_with_samples(submission, AttachmentTiming::After).map(drop)
    }

    fn encode_probe(&self, hello: &Hello) -> Result<HttpRequest> {
        encode_message(&self.0, HELLO_PATH, hello)
    }

    fn decode_probe(&self, response: &Response) -> (ProbeResult, Option<BackendState>) {
        let reply: HelloReply = match decode_message(response) {
            Ok(reply) => reply,
            Err(mut failure) => {
                // Something other than a receiver serves this URL, which waiting does not fix.
                if response.status.is_success() && response.is_html() {
                    failure.hint = FailureHint::Refused;
                }
                let failure = Some(describe_probe_failure(failure, response));
                return (ProbeResult { failure, signature: None, is_conclusive: true }, None);
            }
        };
        let decisions =
            reply.decisions.into_iter().filter(|it| matches!(it.outcome, Outcome::Applied | Outcome::Rejected));
        let state = BackendState {
            decisions: decisions.filter_map(|it| Some((it.hold_id.clone()?, convert_verdict(it)))).collect(),
            server_time: Some(ServerTime(reply.server_time)),
            receiver_id: reply.receiver_id,
            sync_token: reply.sync_token,
            is_restored: reply.restored,
            history_lost_count: reply.lost,
        };
        (ProbeResult::default(), Some(state))
    }

    fn encode_upload(&self, batch: Batch, extras: UploadExtras) -> Result<HttpRequest> {
        let json = serialize_message(batch)?;
        let dictionary = extras.dictionary.filter(|_| self.0.backend.is_compressed());
        let Some(body) = dictionary.and_then(|records| ppmd::encode_request(&json, &records)) else {
            return build_json_request(&self.0, DOCUMENTS_PATH, json);
        };
        let mut request = build_request(&self.0, Method::POST, DOCUMENTS_PATH);
        // The reply may have either media type.
        request.headers.remove(ACCEPT);
        set_body(&mut request, ppmd::MEDIA_TYPE, body, false).map(|()| request)
    }

    fn decode_upload(&self, sent: &SentDocuments, response: &Response) -> Result<UploadResponse, RequestFailure> {
        let reply: BatchReply = decode_message(response)?;
        if reply.dry_run && !sent.is_dry_run {
            return Err(describe_unrecognized(response, "is for a dry run, which was not requested"));
        }
        let mut verdicts: HashMap<_, _> =
            reply.verdicts.into_iter().map(|verdict| (verdict.doc_no.clone(), verdict)).collect();
        let (mut outcomes, mut is_stopped, mut has_blocker) = (Vec::new(), reply.restored, false);
        for doc_no in &sent.doc_nos {
            outcomes.push(match verdicts.remove(doc_no).filter(|_| !reply.restored) {
                Some(verdict) => {
                    // After a rejection or a hold, `retry` means that the record shares an order key with it.
                    let is_blocked = verdict.outcome == Outcome::Retry && has_blocker;
                    is_stopped |= verdict.outcome == Outcome::Retry;
                    has_blocker |= matches!(verdict.outcome, Outcome::Rejected | Outcome::Held);
                    if is_blocked { DocumentOutcome::Skipped } else { convert_verdict(verdict) }
                }
                None if is_stopped => DocumentOutcome::Skipped,
                None => DocumentOutcome::Failed(describe_unrecognized(response, "has no verdict for this number")),
            });
        }
        // An upload that gets no verdict at all has failed, however well-formed the response is.
        if let Some(DocumentOutcome::Failed(failure)) = outcomes.first()
            && !outcomes.iter().any(DocumentOutcome::is_verdict)
        {
            return Err(failure.clone());
        }
        let backend = BackendState {
            server_time: Some(ServerTime(reply.server_time)),
            receiver_id: reply.receiver_id,
            sync_token: reply.sync_token,
            is_restored: reply.restored,
            ..BackendState::default()
        };
        Ok(UploadResponse { headers: ReplyHeaders::default(), outcomes, is_dry_run: reply.dry_run, backend })
    }
}

/// Only this protocol has streams.
pub(crate) fn encode_readings(config: &Config, readings: &Readings) -> Result<HttpRequest> {
    encode_message(config, READINGS_PATH, readings)
}

pub(crate) fn decode_readings(response: &Response) -> Result<ReadingsReply, RequestFailure> {
    decode_message(response)
}

pub(super) fn encode_message(config: &Config, path: &str, message: impl Serialize) -> Result<HttpRequest> {
    build_json_request(config, path, serialize_message(message)?)
}

pub(crate) fn has_ppmd_media_type(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|value| ppmd::contains_media_type(value.as_bytes()))
}

/// Takes `message` by value: a batch is freed before it is compressed, which halves the peak memory.
fn serialize_message(message: impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(&message).map_err(Error::internal)
}

fn build_json_request(config: &Config, path: &str, json: Vec<u8>) -> Result<HttpRequest> {
    let is_compressed = config.backend.is_compressed() && json.len() > MAX_UNCOMPRESSED_BYTES;
    let mut request = build_request(config, Method::POST, path);
    set_body(&mut request, JSON_MEDIA_TYPE, json, is_compressed).map(|()| request)
}

pub(super) fn decode_message<'a, Reply: Deserialize<'a>>(response: &'a Response) -> Result<Reply, RequestFailure> {
    match describe_status(response, PathPrivacy::Public) {
        Some(mut failure) => {
            // A receiver sends its own error body with a 4xx status only before it has applied anything.
            failure.may_be_applied &=
                !(response.status.is_client_error() && serde_json::from_str::<Problem>(&response.text).is_ok());
            Err(failure)
        }
        None => serde_json::from_str(&response.text)
            .map_err(|_| describe_unrecognized(response, "is not a Stowline receiver's")),
    }
}

fn convert_verdict(verdict: Verdict) -> DocumentOutcome {
    let reply = verdict.result.map(|result| Box::<str>::from(result).into_string());
    let build_failure =
        |class, default_reason| Failure::new(class, verdict.reason.as_deref().unwrap_or(default_reason));
    match (verdict.outcome, verdict.hold_id) {
        (Outcome::Applied, _) => DocumentOutcome::Applied { reply, is_replay: verdict.duplicate },
        (Outcome::Rejected, _) => DocumentOutcome::Rejected {
            failure: build_failure(FailureClass::Validation, "the receiver rejected it"),
            reply,
            covers_earlier_sends: true,
        },
        (Outcome::Held, Some(hold_id)) => DocumentOutcome::Held {
            failure: build_failure(FailureClass::Conflict, "the receiver holds it"),
            reply,
            hold_id,
        },
        (Outcome::Held, None) => DocumentOutcome::Failed(RequestFailure::outcome_unknown(
            FailureClass::Unrecognized,
            FailureHint::Transient,
            "a held verdict has no holdId",
        )),
        (Outcome::Retry, _) => DocumentOutcome::Failed(RequestFailure {
            message: verdict.reason,
            ..RequestFailure::not_applied(
                FailureClass::Server5xx,
                FailureHint::Transient,
                "the receiver asked for a retry",
            )
        }),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::policy::build_test_config;

    /// The outcomes of three documents, by name, or `None` if the upload has failed.
    fn decode_outcomes(verdicts: &[(usize, &str)], mut reply: Value) -> Option<String> {
        let doc_nos: Vec<_> = (0..3).map(|index| format!("WH000727010400000{index}").parse().unwrap()).collect();
        reply["serverTime"] = 0.into();
        reply["verdicts"] =
            verdicts.iter().map(|&(index, outcome)| json!({ "docNo": doc_nos[index], "outcome": outcome })).collect();
        let sent = SentDocuments { doc_nos, kind: "note".into(), is_dry_run: false, dictionary_candidates: Vec::new() };
        let protocol = BatchProtocol(build_test_config(json!({})).into());
        let outcomes =
            protocol.decode_upload(&sent, &Response::for_test("", 200, &[], reply.to_string())).ok()?.outcomes;
        Some(outcomes.iter().map(|outcome| format!("{outcome:?}")[..4].to_owned()).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn decode_upload_gives_each_document_its_own_outcome() {
        let cases: [(&[_], _, _); 7] = [
            (&[(2, "applied"), (0, "rejected")], json!({}), Some("Reje Fail Appl")),
            (&[(0, "applied"), (1, "retry")], json!({}), Some("Appl Fail Skip")),
            (&[(0, "rejected"), (1, "retry")], json!({}), Some("Reje Skip Skip")),
            (&[(0, "applied")], json!({ "restored": true }), Some("Skip Skip Skip")),
            (&[(0, "retry")], json!({}), None),
            (&[(0, "held")], json!({}), None),
            (&[(0, "applied")], json!({ "dryRun": true }), None),
        ];
        for (verdicts, reply, expected) in cases {
            assert_eq!(decode_outcomes(verdicts, reply).as_deref(), expected, "{verdicts:?}");
        }
    }
}
