//! The two protocols, behind one trait. They encode requests and report the facts of a response; they do no I/O, and
//! leave the cause of a failure to the engine.

mod attachments;
mod batch;
pub(crate) mod catalog;
mod multipart;
mod ppmd_negotiation;
mod redirect;
mod request;
mod response;
mod rest;
mod status;

use std::sync::Arc;

pub(crate) use attachments::{AttachmentStep, OutgoingAttachment};
pub(crate) use batch::{decode_readings, encode_readings, has_ppmd_media_type};
pub(crate) use ppmd_negotiation::PpmdNegotiation;
pub(crate) use request::{add_credentials, build_request, disable_keep_alive};
pub(crate) use response::{Response, convert_http_error};
use stowline_protocol::{AttachmentInfo, Batch, DocNo, Hello, ppmd::DictionaryRecord};
use uuid::Uuid;

use crate::{
    config::{Config, Protocol},
    encoding::FileSource,
    http::HttpRequest,
    model::{
        AttachmentTiming, DocumentOutcome, ProbeResult, ReplyHeaders, RequestFailure, Result, ServerTime, Submission,
    },
    policy::{FilledPayload, Insertion, get_attachment_target, insert_values},
};

/// What a response says besides the outcomes of the documents that were sent.
#[derive(Debug, Default)]
pub(crate) struct BackendState {
    pub server_time: Option<ServerTime>,
    pub receiver_id: Option<Uuid>,
    pub sync_token: Option<String>,
    /// The receiver does not know the sync token that it was sent.
    pub is_restored: bool,
    /// From a probe: decisions on held documents, by hold id.
    pub decisions: Vec<(String, DocumentOutcome)>,
    /// From a probe: how many of the pruned documents the receiver lacks.
    pub history_lost_count: u32,
}

/// What is needed to read the response to an upload.
#[derive(Debug)]
pub(crate) struct SentDocuments {
    pub doc_nos: Vec<DocNo>,
    /// The first document's. Only `rest` uses it, and sends one at a time.
    pub kind: String,
    pub is_dry_run: bool,
    /// For [`PpmdNegotiation::record_success`].
    pub dictionary_candidates: Vec<(usize, DictionaryRecord)>,
}

#[derive(Debug)]
pub(crate) struct UploadResponse {
    /// One for each document, in order. At least one is not a failure.
    pub outcomes: Vec<DocumentOutcome>,
    /// The outcomes are only what they would have been.
    pub is_dry_run: bool,
    pub backend: BackendState,
    /// With `rest`, those of the one document.
    pub headers: ReplyHeaders,
}

/// What a request has besides its records.
#[derive(Default)]
pub(crate) struct UploadExtras {
    /// With `rest`, values from references.
    pub headers: Vec<(String, String)>,
    pub inline_files: Vec<(AttachmentInfo, FileSource)>,
    /// With `batch`, present if the request may use the PPMd encoding.
    pub dictionary: Option<Vec<DictionaryRecord>>,
}

pub(crate) trait BackendProtocol: Send + Sync {
    /// Refuses, before it is stored, a document that could never be sent.
    fn validate(&self, submission: &Submission) -> Result<()>;

    fn encode_probe(&self, hello: &Hello) -> Result<HttpRequest>;

    /// The state is present if the response is the backend's.
    fn decode_probe(&self, response: &Response) -> (ProbeResult, Option<BackendState>);

    /// Fails with `InvalidInput` for a document that a change of the config has made unsendable.
    fn encode_upload(&self, batch: Batch, extras: UploadExtras) -> Result<HttpRequest>;

    /// The request for the result that a `duplicate` response lacks, if the route has one.
    fn encode_lookup(&self, _sent: &SentDocuments) -> Option<HttpRequest> {
        None
    }

    fn decode_upload(&self, sent: &SentDocuments, response: &Response) -> Result<UploadResponse, RequestFailure>;
}

impl SentDocuments {
    pub(crate) fn new(batch: &Batch) -> Self {
        Self {
            doc_nos: batch.records.iter().map(|record| record.doc_no.clone()).collect(),
            kind: batch.records.first().map(|record| record.kind.clone()).unwrap_or_default(),
            is_dry_run: batch.dry_run,
            dictionary_candidates: ppmd_negotiation::list_dictionary_candidates(batch),
        }
    }
}

/// The payload as it would be sent, with a sample in place of each value that is not known yet.
fn fill_with_samples(submission: &Submission, timing: AttachmentTiming) -> Result<FilledPayload> {
    let attachments = submission.attachments.iter().filter(|_| timing == AttachmentTiming::Before);
    let targets = submission.references.iter().filter_map(|reference| reference.to.clone());
    let targets = targets.chain(attachments.map(|attachment| get_attachment_target(&attachment.name)));
    let insertions: Vec<_> = targets.map(|target| Insertion { target, value: "1".to_owned() }).collect();
    insert_values(submission.payload.clone(), &insertions)
}

pub(crate) fn create_protocol(config: &Arc<Config>) -> Arc<dyn BackendProtocol> {
    match config.backend.protocol {
        Protocol::Batch => Arc::new(batch::BatchProtocol(config.clone())),
        Protocol::Rest => Arc::new(rest::RestProtocol::new(config.clone())),
    }
}
