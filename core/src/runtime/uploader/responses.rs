//! Turns responses into events for the engine, and stores their effects.

use stowline_protocol::limits;

use super::{PlannedRequest, Uploader, planned_request::Purpose};
use crate::{
    config::Protocol,
    engine::{Event, Exchange, ReadingBatch, UploadBatch},
    model::{
        DeliveryEvent, DeliveryUpdate, DocumentOutcome, FailureClass, FailureHint, ProbeResult, ReplyHeaders,
        RequestFailure, Result, Seq, Uptime,
    },
    policy::{BackendIdentity, ClockReading, ResendPolicy},
    protocol::{self, BackendState, Response, SentDocuments, UploadResponse},
    runtime::network::Completion,
    storage::{Hold, ResponseRecord},
};

/// A request that has ended.
pub(super) struct FinishedRequest {
    pub result: Result<Response, RequestFailure>,
    pub exchange: Exchange,
    has_sync_token: bool,
    pub now: Uptime,
}

impl Uploader {
    pub(crate) fn finish_request(
        &mut self,
        request: PlannedRequest,
        completion: Completion,
        now: Uptime,
    ) -> Result<()> {
        let PlannedRequest { http_request, purpose, mut exchange, has_sync_token, .. } = request;
        exchange.transfer.elapsed = completion.elapsed;
        let result =
            completion.result.map(|response| Response::new(response, http_request.url, self.store.get_device_time()));
        let finished = FinishedRequest { result, exchange, has_sync_token, now };
        match purpose {
            Purpose::Probe { holds, reports_pruned } => self.finish_probe(&holds, reports_pruned, finished),
            Purpose::Upload { batch, sent } => self.finish_upload(batch, sent, finished),
            Purpose::Lookup { batch, sent, duplicate } => self.finish_lookup(batch, &sent, duplicate, finished),
            Purpose::Attachment(sent) => self.finish_attachment(*sent, finished),
            Purpose::Readings(batch) => self.finish_readings(batch, finished),
            Purpose::CredentialsQuestion => Ok(()),
        }
    }

    fn finish_probe(&mut self, holds: &[Hold], reports_pruned: bool, finished: FinishedRequest) -> Result<()> {
        let FinishedRequest { result, exchange, has_sync_token, now } = finished;
        let decoded = result.and_then(|response| {
            let (result, state) = self.protocol.decode_probe(&response);
            if state.is_some() {
                self.ppmd.record_offer(&response);
            }
            state.as_ref().map_or(Ok(()), |state| validate_state(state, has_sync_token)).map(|()| (result, state))
        });
        let (result, state) = decoded.unwrap_or_else(|failure| (ProbeResult::from(failure), None));
        let failure = result.failure.clone();
        let effects = self.engine.handle_event(Event::ProbeCompleted { exchange, result }, now);
        if let Some(failure) = failure.filter(|_| !effects.has_probe_passed) {
            self.reporter.record_failure(&failure, self.store.get_device_time());
            return self.commit(effects, ResponseRecord::default());
        }
        let state = state.unwrap_or_default();
        let mut record = self.record_backend_state(&state, false, now);
        record.history_lost_count = (reports_pruned && !state.is_restored).then_some(state.history_lost_count);
        record.may_defer_sync = true;
        record.updates = match_decisions(holds, state.decisions);
        self.hold_cursor = Seq(0);
        if let Some(last_hold) = holds.get(limits::HELD_PER_HELLO - 1) {
            self.hold_cursor = last_hold.seq;
            self.engine.handle_event(Event::MoreHoldsRemain, now);
        }
        self.commit(effects, record)
    }

    fn finish_upload(&mut self, batch: UploadBatch, mut sent: SentDocuments, finished: FinishedRequest) -> Result<()> {
        let FinishedRequest { result, exchange, has_sync_token, now } = finished;
        let decoded = result
            .and_then(|response| {
                self.protocol.decode_upload(&sent, &response).inspect(|_| self.ppmd.record_offer(&response))
            })
            .and_then(|response| validate_state(&response.backend, has_sync_token).map(|()| response));
        let is_ppmd = exchange.has_encoding_fallback;
        match &decoded {
            Ok(response) if !response.is_dry_run => {
                self.ppmd.record_success(is_ppmd, std::mem::take(&mut sent.dictionary_candidates), &response.outcomes)
            }
            Err(failure) if is_ppmd && !failure.hint.is_connect_failure() => self.ppmd.record_failure(),
            _ => {}
        }
        match decoded {
            Ok(duplicate)
                if matches!(duplicate.outcomes[..], [DocumentOutcome::Duplicate { .. }])
                    && let Some(request) = self.protocol.encode_lookup(&sent) =>
            {
                let (purpose, snapshot) = (Purpose::Lookup { batch, sent, duplicate }, self.store.read_snapshot()?);
                self.follow_up = Some(self.build_request(request, purpose, exchange.principal, &snapshot));
                Ok(())
            }
            decoded => self.complete_upload(batch, exchange, decoded, now),
        }
    }

    /// If the lookup may succeed later, the document is resent, so that it is not synced without its result.
    fn finish_lookup(
        &mut self,
        batch: UploadBatch,
        sent: &SentDocuments,
        mut duplicate: UploadResponse,
        finished: FinishedRequest,
    ) -> Result<()> {
        let FinishedRequest { result, exchange, now, .. } = finished;
        match result.and_then(|response| self.protocol.decode_upload(sent, &response)) {
            Ok(mut lookup) => {
                if let Some(DocumentOutcome::Applied { reply, .. }) = lookup.outcomes.pop() {
                    (duplicate.outcomes, duplicate.headers) =
                        (vec![DocumentOutcome::Duplicate { reply }], lookup.headers);
                }
            }
            Err(failure)
                if failure.hint.is_link_failure()
                    || matches!(failure.hint, FailureHint::Busy | FailureHint::Unauthenticated) =>
            {
                // The lookup itself has no effect, and must not make a foreign number look like this document's own.
                let failure = RequestFailure { may_be_applied: false, ..failure };
                return self.complete_upload(batch, exchange, Err(failure), now);
            }
            Err(_) => {}
        }
        self.complete_upload(batch, exchange, Ok(duplicate), now)
    }

    fn complete_upload(
        &mut self,
        mut batch: UploadBatch,
        exchange: Exchange,
        result: Result<UploadResponse, RequestFailure>,
        now: Uptime,
    ) -> Result<()> {
        let UploadResponse { outcomes, is_dry_run, backend, headers } = match result {
            Ok(response) => response,
            Err(failure) => {
                self.reporter.record_upload_failure(&failure, self.store.get_device_time());
                return self.dispatch_event(Event::UploadCompleted { batch, exchange, result: Err(failure) }, now);
            }
        };
        // A backend that ignores the flag has applied the documents, so its verdicts are real.
        batch.is_dry_run = is_dry_run;
        let may_defer_sync = self.may_defer_sync(&batch);
        let (seq, has_verdict) = (batch.get_first().seq, outcomes.iter().any(DocumentOutcome::is_verdict));
        let mut effects =
            self.engine.handle_event(Event::UploadCompleted { batch, exchange, result: Ok(outcomes) }, now);
        if headers != ReplyHeaders::default() {
            effects.updates.push(DeliveryUpdate { seq, event: DeliveryEvent::ReplyHeadersReceived(headers) });
        }
        let record = self.record_backend_state(&backend, has_verdict, now);
        self.commit(effects, ResponseRecord { may_defer_sync, ..record })
    }

    /// The receiver repeats its verdict for a resend. An existing backend may say only "duplicate", or forget a number in
    /// time, so its verdict is deferred only if the next document's claim is about to sync it.
    fn may_defer_sync(&self, batch: &UploadBatch) -> bool {
        batch.get_resend_policy() == ResendPolicy::Automatic
            && (self.store.get_config().backend.protocol == Protocol::Batch || self.engine.has_ready_document())
    }

    fn finish_readings(&mut self, batch: ReadingBatch, finished: FinishedRequest) -> Result<()> {
        let FinishedRequest { result, exchange, now, .. } = finished;
        let (stream, reply) = (batch.stream.clone(), result.and_then(|response| protocol::decode_readings(&response)));
        let result = reply.as_ref().map(|reply| reply.position).map_err(Clone::clone);
        let effects = self.engine.handle_event(Event::ReadingsCompleted { batch, exchange, result }, now);
        match reply {
            Ok(reply) => {
                self.store.confirm_readings(&stream, effects.confirmed_position.unwrap_or(0), reply)?;
                self.clear_failure_unless_documents_wait()?;
            }
            Err(failure) => self.reporter.record_upload_failure(&failure, self.store.get_device_time()),
        }
        self.commit(effects, ResponseRecord::default())
    }

    /// Another kind of request has succeeded, which shows nothing about the uploads of documents.
    pub(super) fn clear_failure_unless_documents_wait(&mut self) -> Result<()> {
        let counts = self.store.read_snapshot()?.counts;
        if counts.count_waiting() == counts.awaiting_attachments {
            self.reporter.clear_failure();
        }
        Ok(())
    }

    /// Handles what any response of the backend says about the backend itself. Returns the part that is to be stored.
    fn record_backend_state(&mut self, state: &BackendState, has_verdict: bool, now: Uptime) -> ResponseRecord {
        let (device_time, server_time) = (self.store.get_device_time(), state.server_time);
        self.reporter.record_response(has_verdict, device_time, server_time);
        let uptime_elapsed = now.saturating_sub(self.last_response_at.replace(now).unwrap_or(now));
        self.retention_clock = self.retention_clock.advance(ClockReading { device_time, server_time, uptime_elapsed });
        self.may_prune = true;

        let identity = BackendIdentity::new(self.store.get_config(), state.receiver_id);
        if state.is_restored {
            self.engine.handle_event(Event::BackendRestored, now);
            return ResponseRecord { unsynchronized_backend: Some(identity), ..ResponseRecord::default() };
        }
        let is_renamed = std::mem::replace(&mut self.backend, identity.clone()) != identity;
        ResponseRecord {
            sync_token: state.sync_token.clone(),
            renamed_backend: is_renamed.then_some(identity),
            ..ResponseRecord::default()
        }
    }
}

/// Believing a receiver that reports a restore without a sync token would resend the history for ever.
fn validate_state(state: &BackendState, has_sync_token: bool) -> Result<(), RequestFailure> {
    let detail = "the receiver says `restored`, although it was sent no token";
    (has_sync_token || !state.is_restored)
        .ok_or_else(|| RequestFailure::not_applied(FailureClass::Unrecognized, FailureHint::Transient, detail))
}

fn match_decisions(holds: &[Hold], decisions: Vec<(String, DocumentOutcome)>) -> Vec<DeliveryUpdate> {
    let build_update = |(hold_id, outcome)| {
        let hold = holds.iter().find(|hold| hold.hold_id == hold_id)?;
        Some(DeliveryUpdate { seq: hold.seq, event: DeliveryEvent::Completed(outcome) })
    };
    decisions.into_iter().filter_map(build_update).collect()
}
