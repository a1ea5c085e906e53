//! Turns the engine's actions into requests.

use http::HeaderMap;
use stowline_protocol::{Batch, Diagnostics, Hello, Sender};

use super::{PlannedRequest, Uploader, planned_request::Purpose};
use crate::{
    encoding::compute_digest,
    engine::{Event, Exchange, ReadingBatch, Transfer, UploadBatch, UploadPlan, select_batch},
    http::HttpRequest,
    model::{
        DeliveryEvent, DeliveryUpdate, Error, Failure, FailureClass, FailureHint, Principal, RequestFailure, Result,
        Seq, Snapshot, Uptime,
    },
    protocol::{self, SentDocuments, UploadExtras},
    storage::{OutgoingDocument, ResponseRecord},
};

impl Uploader {
    /// Takes the app's headers for `request`, or the reason that there are none. True if it is now to be sent.
    pub(crate) fn begin_request(
        &mut self,
        request: &mut PlannedRequest,
        headers: Result<HeaderMap, &str>,
        now: Uptime,
    ) -> Result<bool> {
        let principal = request.exchange.principal.clone();
        let headers = match headers {
            Ok(headers) => headers,
            Err(problem) => {
                let failure = RequestFailure::not_applied(FailureClass::Auth, FailureHint::Unauthenticated, problem);
                self.reporter.record_failure(&failure, self.store.get_device_time());
                let withdrawal = match &request.purpose {
                    Purpose::Readings(batch) => Event::ReadingsWithdrawn(batch.clone()),
                    Purpose::Attachment(_) => Event::AttachmentWithdrawn,
                    // The document's resend will lead to another lookup.
                    Purpose::Lookup { .. } => self.store.cancel_claims().map(|()| Event::RequestWithdrawn)?,
                    _ => Event::RequestWithdrawn,
                };
                self.engine.handle_event(withdrawal, now);
                return self.dispatch_event(Event::CredentialsFailed(principal), now).map(|()| false);
            }
        };
        let digest =
            compute_digest(headers.iter().flat_map(|(name, value)| [name.as_str().as_bytes(), value.as_bytes()]));
        protocol::add_credentials(self.store.get_config(), &mut request.http_request, headers);
        request.exchange.credentials_digest.clone_from(&digest);
        match &request.purpose {
            Purpose::Probe { .. } | Purpose::Lookup { .. } | Purpose::Readings(_) | Purpose::Attachment(_) => Ok(true),
            Purpose::CredentialsQuestion => {
                self.dispatch_event(Event::CredentialsOffered { principal, digest }, now).map(|()| false)
            }
            Purpose::Upload { batch, .. } => {
                let seqs = get_seqs(batch);
                let is_claimed = self.store.claim(&seqs)?;
                let event = if is_claimed {
                    Event::UploadStarted { record_count: seqs.len() }
                } else {
                    Event::RequestWithdrawn
                };
                self.engine.handle_event(event, now);
                Ok(is_claimed)
            }
        }
    }

    pub(super) fn plan_probe(&mut self, principal: Principal, snapshot: &Snapshot) -> Result<PlannedRequest> {
        let holds = if snapshot.counts.held > 0 { self.store.read_holds(self.hold_cursor)? } else { Vec::new() };
        let reports_pruned = snapshot.is_pruned_report_pending;
        let (pruned, last_pruned) = if reports_pruned { self.store.read_pruned()? } else { Default::default() };
        let held = holds.iter().map(|hold| hold.hold_id.clone()).collect();
        let http_request =
            self.protocol.encode_probe(&Hello { sender: self.build_sender(snapshot), held, pruned, last_pruned })?;
        Ok(self.build_request(http_request, Purpose::Probe { holds, reports_pruned }, principal, snapshot))
    }

    pub(super) fn plan_question(&mut self, principal: Principal, snapshot: &Snapshot) -> Result<PlannedRequest> {
        let hello = Hello {
            sender: self.build_sender(snapshot),
            held: Vec::new(),
            pruned: Vec::new(),
            last_pruned: Vec::new(),
        };
        Ok(self.build_request(self.protocol.encode_probe(&hello)?, Purpose::CredentialsQuestion, principal, snapshot))
    }

    /// Returns `None` if there turns out to be nothing to send.
    pub(super) fn plan_upload(
        &mut self,
        plan: UploadPlan,
        snapshot: &Snapshot,
        now: Uptime,
    ) -> Result<Option<PlannedRequest>> {
        let batch = match plan {
            UploadPlan::Head(capacity) => self.scan_candidates(|candidates| select_batch(candidates, capacity))?,
            UploadPlan::Control(batch) => Some(batch),
        };
        let request = batch.map(|batch| self.encode_upload(batch, snapshot)).transpose()?.flatten();
        if request.is_none() {
            self.dispatch_event(Event::RequestWithdrawn, now)?;
        }
        Ok(request)
    }

    pub(super) fn plan_readings(
        &mut self,
        batch: ReadingBatch,
        snapshot: &Snapshot,
        now: Uptime,
    ) -> Result<PlannedRequest> {
        let readings =
            self.store.read_readings(&batch.stream, &batch.ranges, batch.reports_ring && self.sends_diagnostics())?;
        let http_request = protocol::encode_readings(self.store.get_config(), &readings)?;
        self.engine
            .handle_event(Event::ReadingsEncoded { batch: batch.clone(), body_bytes: http_request.body.len() }, now);
        Ok(self.build_request(http_request, Purpose::Readings(batch), Principal::Terminal, snapshot))
    }

    fn encode_upload(&mut self, batch: UploadBatch, snapshot: &Snapshot) -> Result<Option<PlannedRequest>> {
        let Some(documents) = self.store.read_outgoing(batch.candidates.iter().map(|it| it.seq))? else {
            return Ok(None);
        };
        let (mut records, mut extras) = (Vec::new(), UploadExtras::default());
        for (document, candidate) in documents.into_iter().zip(&batch.candidates) {
            match document {
                Ok(OutgoingDocument { record, headers, inline_files }) => {
                    records.push(record);
                    (extras.headers, extras.inline_files) = (headers, inline_files);
                }
                Err(error) => return self.reject_unsendable(vec![candidate.seq], &error.to_string()).map(|()| None),
            }
        }
        extras.dictionary = self.ppmd.get_dictionary().map(<[_]>::to_vec);
        let message = Batch { sender: self.build_sender(snapshot), records, dry_run: batch.is_dry_run };
        let (sent, principal) = (SentDocuments::new(&message), batch.get_first().principal.clone());
        match self.protocol.encode_upload(message, extras) {
            Ok(http_request) => {
                Ok(Some(self.build_request(http_request, Purpose::Upload { batch, sent }, principal, snapshot)))
            }
            Err(Error::InvalidInput(reason)) => self.reject_unsendable(get_seqs(&batch), &reason).map(|()| None),
            Err(error) => Err(error),
        }
    }

    /// Sends documents to review that cannot be sent as they are, as after a change of the config.
    fn reject_unsendable(&self, seqs: Vec<Seq>, reason: &str) -> Result<()> {
        let failure = Failure::new(FailureClass::Validation, reason);
        let event = DeliveryEvent::FaultConfirmed { failure, was_never_applied: false };
        let updates = seqs.into_iter().map(|seq| DeliveryUpdate { seq, event: event.clone() }).collect();
        self.store.record_response(&ResponseRecord {
            updates,
            retention_clock: self.retention_clock,
            ..ResponseRecord::default()
        })
    }

    pub(super) fn build_request(
        &mut self,
        mut http_request: HttpRequest,
        purpose: Purpose,
        principal: Principal,
        snapshot: &Snapshot,
    ) -> PlannedRequest {
        if self.engine.get_status().is_keep_alive_disabled {
            protocol::disable_keep_alive(&mut http_request);
        }
        let record_count = match &purpose {
            Purpose::Upload { sent, .. } => sent.doc_nos.len(),
            Purpose::Probe { holds, .. } => holds.len(),
            _ => 0,
        };
        let transfer = Transfer { wire_bytes: http_request.get_content_length() as usize, ..Transfer::default() };
        PlannedRequest {
            deadline: match purpose {
                Purpose::Attachment(_) => self.engine.get_attachment_deadline(http_request.get_content_length()),
                _ => self.engine.get_deadline(
                    matches!(purpose, Purpose::Upload { .. }),
                    transfer.wire_bytes,
                    record_count,
                ),
            },
            was_refused: purpose.needs_credentials() && self.engine.take_refusal(&principal),
            has_sync_token: snapshot.sync_token.is_some(),
            exchange: Exchange {
                principal,
                credentials_digest: String::new(),
                transfer,
                has_encoding_fallback: protocol::has_ppmd_media_type(&http_request.headers),
            },
            http_request,
            purpose,
        }
    }

    fn build_sender(&self, snapshot: &Snapshot) -> Sender {
        let config = self.store.get_config();
        let diagnostics = Diagnostics {
            client_time: self.store.get_device_time().0,
            waiting: snapshot.counts.count_waiting(),
            needs_review: snapshot.counts.needs_review,
            warn_depth: config.offline.warn_depth,
        };
        Sender {
            terminal_id: config.terminal_id.clone(),
            install_id: self.store.get_install_id(),
            sync_token: snapshot.sync_token.clone(),
            last_attachment_id: snapshot.last_attachment_id.clone(),
            diagnostics: self.sends_diagnostics().then_some(diagnostics),
        }
    }

    fn sends_diagnostics(&self) -> bool {
        !(self.is_metered && self.store.get_config().observability.upload_network_only)
    }
}

fn get_seqs(batch: &UploadBatch) -> Vec<Seq> {
    batch.candidates.iter().map(|candidate| candidate.seq).collect()
}
