//! Sends a check's requests as the uploader would, without the queue.

use std::sync::Arc;

use http::{HeaderMap, HeaderValue, Method, header::AUTHORIZATION};
use serde_json::Value;
use stowline_protocol::{Batch, DocNo, Hello, Record, Sender};
use uuid::Uuid;

use super::CheckPlan;
use crate::{
    config::{BodyFormat, Config, Protocol, ReplyRule},
    http::{CredentialsRequest, HttpRequest},
    model::{DocumentOutcome, ProbeResult, RequestFailure, Result},
    protocol::{self, BackendProtocol, Response, SentDocuments, UploadExtras},
    runtime::Context,
};

/// The uploader's timeout grows for a slow backend, so a check also waits for this multiple of `submit.timeoutMs`.
const TIMEOUT_FACTOR: u32 = 4;

pub(super) struct TestClient {
    context: Arc<Context>,
    pub plan: CheckPlan,
    install_id: Uuid,
}

/// An upload's outcome, and the response that it was read from.
pub(super) struct TestUpload {
    pub outcome: DocumentOutcome,
    pub response: Option<Response>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Token {
    Valid,
    Invalid,
}

impl TestClient {
    pub(super) fn new(context: Arc<Context>, plan: CheckPlan) -> Self {
        Self { context, plan, install_id: Uuid::new_v4() }
    }

    pub(super) fn get_config(&self) -> &Config {
        self.context.store.get_config()
    }

    pub(super) fn is_batch(&self) -> bool {
        self.get_config().backend.protocol == Protocol::Batch
    }

    pub(super) fn is_idempotent(&self) -> bool {
        self.get_config().backend.is_idempotent(&self.plan.valid.kind)
    }

    pub(super) fn get_reply_rule(&self) -> Option<&ReplyRule> {
        self.get_config().backend.get_reply_rule(&self.plan.valid.kind)
    }

    /// A record with `payload`, under a number that no other document gets.
    pub(super) fn create_record(&self, payload: &str) -> Result<Record> {
        let doc_no = self.context.store.reserve_number()?;
        Ok(Record {
            seq: doc_no.serial().into(),
            doc_no,
            install_id: self.install_id,
            created_at: self.context.store.get_device_time().0,
            occurred_at: None,
            kind: self.plan.valid.kind.clone(),
            key: None,
            order_keys: Vec::new(),
            attachments: Vec::new(),
            operator: self.plan.valid.operator.clone(),
            replaces: None,
            round: 0,
            payload: payload.to_owned(),
        })
    }

    /// Returns the probe's URL, and its result.
    pub(super) async fn send_probe(&self) -> Result<(String, ProbeResult)> {
        let hello =
            Hello { sender: self.build_sender(), held: Vec::new(), pruned: Vec::new(), last_pruned: Vec::new() };
        let request = self.context.protocol.encode_probe(&hello)?;
        let (url, response) = (request.url.clone(), self.send_request(request, Token::Valid).await);
        Ok((url, response.map_or_else(ProbeResult::from, |response| self.context.protocol.decode_probe(&response).0)))
    }

    pub(super) async fn upload(&self, record: &Record) -> Result<TestUpload> {
        self.send_upload(&*self.context.protocol, record, Token::Valid).await
    }

    pub(super) async fn upload_with_invalid_token(&self, record: &Record) -> Result<TestUpload> {
        self.send_upload(&*self.context.protocol, record, Token::Invalid).await
    }

    /// Uploads `record` as if its route had `"body": "form"`. `None` if it has, or if the payload has no such encoding.
    pub(super) async fn upload_as_form(&self, record: &Record) -> Option<TestUpload> {
        let mut config = self.get_config().clone();
        config.backend.routes.get_mut(&record.kind).filter(|route| route.body == BodyFormat::Json)?.body =
            BodyFormat::Form;
        self.send_upload(&*protocol::create_protocol(&Arc::new(config)), record, Token::Valid).await.ok()
    }

    /// How many effects the backend reports for `doc_no`, if the plan has a count path.
    pub(super) async fn count_effects(&self, doc_no: &DocNo) -> Result<Option<u64>, String> {
        let Some(path) = &self.plan.count_path else { return Ok(None) };
        let request =
            protocol::build_request(self.get_config(), Method::GET, &path.replace("{docNo}", doc_no.as_str()));
        let response =
            self.send_request(request, Token::Valid).await.map_err(|failure| format!("failed: {}", failure.detail))?;
        let body: Value = serde_json::from_str(&response.text).unwrap_or_default();
        let result_pointer = self.get_reply_rule().and_then(|rule| rule.result_at.as_deref());
        let read_count = |pointer| {
            let value = body.pointer(pointer)?;
            value.as_u64().or_else(|| value.as_str()?.parse().ok()).or_else(|| Some(value.as_array()?.len() as u64))
        };
        let count = result_pointer.into_iter().chain(["", "/data", "/result"]).find_map(read_count);
        let status = response.status.as_u16();
        count.map(Some).ok_or_else(|| format!("returned HTTP {status}, but not a number or an array"))
    }

    /// The part of a reply that a resend must repeat.
    pub(super) fn extract_result(&self, reply: Option<&str>) -> Value {
        let reply = reply.map_or(Value::Null, |text| serde_json::from_str(text).unwrap_or_else(|_| text.into()));
        let pointer = self.get_reply_rule().and_then(|rule| rule.result_at.as_deref()).filter(|_| reply.is_object());
        reply.pointer(pointer.unwrap_or_default()).cloned().unwrap_or_default()
    }

    async fn send_upload(&self, protocol: &dyn BackendProtocol, record: &Record, token: Token) -> Result<TestUpload> {
        let batch = Batch { sender: self.build_sender(), records: vec![record.clone()], dry_run: false };
        let sent = SentDocuments::new(&batch);
        let response = self.send_request(protocol.encode_upload(batch, UploadExtras::default())?, token).await;
        let decoded =
            response.as_ref().map_err(Clone::clone).and_then(|response| protocol.decode_upload(&sent, response));
        let outcome = decoded
            .map_or_else(DocumentOutcome::Failed, |mut it| it.outcomes.pop().unwrap_or(DocumentOutcome::Skipped));
        Ok(TestUpload { outcome, response: response.ok() })
    }

    pub(super) async fn send_request(
        &self,
        mut request: HttpRequest,
        token: Token,
    ) -> Result<Response, RequestFailure> {
        // The uploader adapts to a server that closes its connections early, so that must not fail a clause.
        protocol::disable_keep_alive(&mut request);
        let credentials_request = CredentialsRequest::new(&request, self.plan.valid.operator.clone(), false);
        let edit_credentials = move |headers: &mut HeaderMap| {
            if token == Token::Invalid {
                let invalid_token = HeaderValue::from_static("Bearer stowline-check-bad-token");
                headers.entry(AUTHORIZATION).or_insert(invalid_token.clone());
                headers.values_mut().for_each(|value| *value = invalid_token.clone());
            }
        };
        self.context.send_request(request, credentials_request, TIMEOUT_FACTOR, edit_credentials).await
    }

    fn build_sender(&self) -> Sender {
        let terminal_id = self.get_config().terminal_id.clone();
        Sender {
            terminal_id,
            install_id: self.context.store.get_install_id(),
            sync_token: None,
            last_attachment_id: None,
            diagnostics: None,
        }
    }
}
