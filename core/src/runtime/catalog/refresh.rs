//! One refresh of one copy, as requests and responses. It waits for nothing: the executor, or a simulation, sends them.

use std::sync::Arc;

use rangemap::RangeInclusiveSet;
use serde_json::value::RawValue;
use stowline_protocol::{CatalogPage, CatalogRequest, CatalogVersion, SeqRange};

use super::rest_pass::RestPass;
use crate::{
    config::CatalogConfig,
    http::HttpRequest,
    model::{
        CatalogId, CatalogState, Download, Error, Failure, FailureClass, FailureHint, Origin, PagePosition,
        RequestFailure, Result,
    },
    protocol::{
        Response,
        catalog::{decode_receiver_page, encode_receiver_request, is_revocation},
    },
    storage::{CatalogFile, CatalogUpdate, IndexChunk, RowBlocks, SettledDocuments, Store, UpdateOutcome},
};

/// What follows a response.
pub(crate) enum RefreshStep {
    /// Another request.
    Continue,
    /// The copy is current.
    Done,
    /// The request failed. The stored pages are intact, so it can be repeated.
    Interrupted(RequestFailure),
    /// The pages are not the catalog, so the next refresh must start again.
    Invalid(RequestFailure),
}

pub(crate) struct Refresh {
    target: RefreshTarget,
    /// `None` with a receiver, whose pages need no checks against each other.
    rest_pass: Option<RestPass>,
}

/// The copy that is refreshed.
pub(super) struct RefreshTarget {
    pub store: Arc<Store>,
    pub name: String,
    pub config: CatalogConfig,
    pub file: Arc<CatalogFile>,
    /// As this refresh last read or wrote it.
    pub state: CatalogState,
    /// The documents that were settled when the last request was built, so that its response has their effects.
    settled: SettledDocuments,
    /// When that was, by the device's clock.
    requested_at: i64,
    /// When the refresh started, by the device's clock.
    pub started_at: i64,
    /// The last response's changes, until they are stored.
    pending_update: Option<CatalogUpdate>,
    /// The terms of `state`'s download that are not in its index yet.
    chunk: IndexChunk,
    /// The file's, when the refresh was requested.
    withdrawal_count: u64,
}

impl Refresh {
    /// The refresh fails once the copy's withdrawal count is not `withdrawal_count`.
    pub(crate) fn start(store: Arc<Store>, id: &CatalogId, withdrawal_count: u64) -> Result<Self> {
        let (config, file) = (store.get_config().get_catalog(&id.name)?.clone(), store.open_catalog(id)?);
        let target = RefreshTarget {
            withdrawal_count,
            state: CatalogState::default(),
            name: id.name.clone(),
            settled: SettledDocuments::default(),
            requested_at: 0,
            started_at: store.get_device_time().0,
            pending_update: None,
            chunk: IndexChunk::default(),
            store,
            config,
            file,
        };
        let mut refresh = Self { target, rest_pass: None };
        refresh.resume().map(|()| refresh)
    }

    /// Records how the refresh of `id` has ended. The outer error is the store's; the inner one is in the status.
    pub(crate) fn finish(
        store: &Store,
        id: &CatalogId,
        last_step: Result<RefreshStep>,
    ) -> Result<Result<(), RequestFailure>> {
        let (failure, is_resumable) = match last_step {
            Ok(RefreshStep::Continue | RefreshStep::Done) => return Ok(Ok(())),
            Ok(RefreshStep::Interrupted(failure)) => (failure, true),
            Ok(RefreshStep::Invalid(failure)) => (failure, false),
            Err(error @ Error::DiskFull) => {
                (RequestFailure::not_applied(FailureClass::Unavailable, FailureHint::Refused, error.to_string()), false)
            }
            Err(error) => return Err(error),
        };
        tracing::warn!("cannot refresh the catalog {:?}: {}", id.name, failure.class);
        match store.open_catalog(id)?.record_failure(describe_failure(&failure), is_resumable) {
            Ok(()) | Err(Error::DiskFull) => Ok(Err(failure)),
            Err(error) => Err(error),
        }
    }

    /// Call [`store_page`](Self::store_page) between this and [`handle_response`](Self::handle_response).
    pub(crate) fn build_request(&mut self) -> Result<HttpRequest> {
        let target = &mut self.target;
        if let Some(pass) = &self.rest_pass {
            return pass.build_request(target);
        }
        target.date_request()?;
        let config = target.store.get_config();
        let download = target.pending_update.as_ref().map(|update| &update.download).or(target.get_download());
        let origin = download.map(|download| &download.origin).or(target.get_version_origin());
        let request = CatalogRequest {
            terminal_id: config.terminal_id.clone(),
            install_id: target.store.get_install_id(),
            catalog: target.name.clone(),
            position: origin.and_then(|origin| origin.validator.clone()),
            from_seq: target.settled.first_unsettled_seq,
            sync_token: target.settled.sync_token.clone(),
            receiver_id: target.settled.receiver_id,
        };
        encode_receiver_request(config, &request)
    }

    /// Stores the last response's page, which can overlap the next request. If it returns a step, that request is obsolete.
    pub(crate) fn store_page(&mut self) -> Result<Option<RefreshStep>> {
        let target = &mut self.target;
        let Some(update) = target.pending_update.take() else { return Ok(None) };
        let is_last_page = update.is_last_page;
        let is_withdrawn = || target.file.read_withdrawal_count() != target.withdrawal_count;
        let withdrawn_step = RefreshStep::invalid("the copy was deleted during the refresh");
        if is_withdrawn() {
            return Ok(Some(withdrawn_step));
        }
        let outcome =
            target.file.apply_update(&target.config, &target.state, update, std::mem::take(&mut target.chunk))?;
        // The update may have created the copy again, just after its deletion.
        if is_withdrawn() {
            return target.file.delete().map(|()| Some(withdrawn_step));
        }
        match outcome {
            UpdateOutcome::Applied(state, chunk) => (target.state, target.chunk) = (*state, chunk),
            UpdateOutcome::Conflict => return self.resume().map(|()| Some(RefreshStep::Continue)),
            UpdateOutcome::Invalid(problem) => return Ok(Some(RefreshStep::invalid(problem))),
        }
        if is_last_page && self.rest_pass.as_ref().is_some_and(RestPass::is_outdated) {
            return self.resume().map(|()| Some(RefreshStep::Continue));
        }
        Ok(is_last_page.then_some(RefreshStep::Done))
    }

    pub(crate) fn handle_response(&mut self, response: &Response) -> Result<RefreshStep> {
        let step = match &mut self.rest_pass {
            Some(pass) => pass.handle_response(&mut self.target, response),
            None => match decode_receiver_page(response) {
                Ok(page) => self.target.accept_receiver_page(page),
                Err(failure) if is_revocation(response) => {
                    self.target.file.delete().map(|()| RefreshStep::Invalid(failure))?
                }
                Err(failure) => RefreshStep::Interrupted(failure),
            },
        };
        if self.target.pending_update.as_ref().is_some_and(|update| update.is_last_page) {
            return Ok(self.store_page()?.unwrap_or(step));
        }
        Ok(step)
    }

    /// Continues from what is stored, which another refresh may have written.
    fn resume(&mut self) -> Result<()> {
        match self.target.config.rest.clone() {
            Some(source) => self.rest_pass = Some(RestPass::start(source, &mut self.target)?),
            None => self.target.state = self.target.file.read_state()?,
        }
        Ok(())
    }
}

/// Has the status and the code beside the server's message.
pub(super) fn describe_failure(RequestFailure { class, hint, detail, message, .. }: &RequestFailure) -> Failure {
    let advice = if *hint == FailureHint::ResponseTooLarge { ": page the list, or lower `pageSize`" } else { "" };
    let message = message.as_ref().map(|message| format!(": {message}")).unwrap_or_default();
    Failure::new(*class, &format!("{detail}{message}{advice}"))
}

impl RefreshStep {
    pub(super) fn invalid(problem: impl ToString) -> Self {
        Self::Invalid(RequestFailure::not_applied(
            FailureClass::Unrecognized,
            FailureHint::Refused,
            problem.to_string(),
        ))
    }
}

impl RefreshTarget {
    /// The stored pages, unless the config has since named another source.
    pub(super) fn get_download(&self) -> Option<&Download> {
        self.state.download.as_ref().filter(|download| download.origin.source_id == self.config.source_id)
    }

    pub(super) fn get_version_origin(&self) -> Option<&Origin> {
        let origin = self.state.version.as_ref().map(|version| &version.origin);
        origin.filter(|origin| origin.source_id == self.config.source_id)
    }

    /// `origin`, dated by the last request.
    pub(super) fn date_origin(
        &self,
        origin: Origin,
        server_time: Option<i64>,
        version: Option<&CatalogVersion>,
    ) -> Origin {
        let (applied_seqs, is_restored) = version.map_or((&[][..], false), |it| (&it.applied_seqs, it.restored));
        // A restored receiver may lack documents that are synced here, so it lists all that it has.
        let mut reflected = if is_restored { RangeInclusiveSet::new() } else { self.settled.seqs.clone() };
        reflected.extend(applied_seqs.iter().filter(|it| it.from <= it.to).map(|it| it.from..=it.to.min(i64::MAX - 1)));
        Origin {
            source_id: self.config.source_id.clone(),
            reflected_seqs: reflected.iter().map(|it| SeqRange { from: *it.start(), to: *it.end() }).collect(),
            device_time: self.requested_at,
            server_time,
            ..origin
        }
    }

    /// Notes the time and the settled documents before a request.
    pub(super) fn date_request(&mut self) -> Result<()> {
        self.settled = self.store.read_settled_documents()?;
        self.requested_at = self.store.get_device_time().0;
        Ok(())
    }

    /// Leaves `update` for [`Refresh::store_page`].
    pub(super) fn accept_update(&mut self, update: CatalogUpdate) -> RefreshStep {
        self.pending_update = Some(update);
        RefreshStep::Continue
    }

    fn accept_receiver_page(&mut self, page: CatalogPage<Vec<&RawValue>>) -> RefreshStep {
        let CatalogPage { server_time, full_copy, rows, deleted_keys, position, version } = page;
        let is_first_page = full_copy.is_some() || self.get_download().is_none();
        let mut download = match (full_copy, self.get_download(), self.get_version_origin()) {
            (Some(layout), ..) => Download {
                is_full: true,
                origin: Origin { key_field: layout.key, announced_index: layout.index, ..Origin::default() },
                position: PagePosition {
                    expected_row_count: Some(layout.expected_row_count),
                    ..PagePosition::default()
                },
                ..Download::default()
            },
            (None, Some(download), _) => download.clone(),
            (None, None, Some(origin)) => Download { origin: origin.clone(), ..Download::default() },
            (None, None, None) => return RefreshStep::invalid("the first page of a copy has no `fullCopy`"),
        };
        if version.is_none() && download.origin.validator.as_ref() == Some(&position) {
            return RefreshStep::invalid("a page has neither a `version` nor a new `position`");
        }
        if rows.iter().any(|row| !row.get().starts_with('{')) {
            return RefreshStep::invalid("a row is not a JSON object");
        }
        download.origin = self.date_origin(download.origin, Some(server_time), version.as_ref());
        download.origin.validator = Some(position);
        download.position.row_count += rows.len() as i64;
        let deletions: Vec<_> = deleted_keys.into_iter().map(|key| serde_json::Value::from(key).to_string()).collect();
        let changes: Vec<_> = rows.iter().map(|row| row.get()).chain(deletions.iter().map(String::as_str)).collect();
        let blocks = RowBlocks::new(&changes);
        self.accept_update(CatalogUpdate { is_first_page, blocks, download, is_last_page: version.is_some() })
    }
}
