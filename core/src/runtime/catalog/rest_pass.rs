//! One pass over the pages of an existing backend's list, which may change between any two of them.
//!
//! With page numbers, the deletion of a row that has been read moves another to a page that has been read, and an
//! insertion can hide that from the total. The next pass then lacks the deleted row. So a pass is published only if it
//! has every key of the pass before it, or if it has a total and exactly the version's keys.

use std::collections::HashSet;

use http::StatusCode;

use super::refresh::{RefreshStep, RefreshTarget};
use crate::{
    config::{Paging, RestSource},
    encoding::{catalog_terms::find_key, compute_digest, compute_short_digest, json::list_members},
    http::HttpRequest,
    model::{Download, Origin, PagePosition, Result},
    policy::paging::{PageFacts, PageVerdict, has_every_row, judge_page},
    protocol::{
        Response,
        catalog::{RestPage, RestQuery, decode_rest_page, encode_rest_request},
    },
    storage::{CatalogUpdate, RowBlocks},
};

/// How often one refresh reads the list while rows keep leaving it.
const MAX_PASS_COUNT: u32 = 4;

pub(super) struct RestPass {
    source: RestSource,
    download: Download,
    /// The download is from an earlier refresh, so its last page is read again before the next one.
    is_resuming: bool,
    /// The first page was requested before this refresh started.
    is_outdated: bool,
    keys: KeySet,
    /// Those of the previous pass, unless an earlier refresh made it. The download then has their digest.
    previous_keys: Option<KeySet>,
    pass_count: u32,
}

/// The keys of a pass, as 64-bit hashes. A collision would only fail one refresh, as a repeated key.
#[derive(Default)]
struct KeySet(HashSet<u64>);

impl KeySet {
    fn insert(&mut self, key: &str) -> bool {
        self.0.insert(compute_short_digest(key.as_bytes()))
    }

    fn compute_digest(&self) -> u64 {
        self.0.iter().fold(0, |sum, hash| sum.wrapping_add(*hash))
    }
}

impl RestPass {
    pub(super) fn start(source: RestSource, target: &mut RefreshTarget) -> Result<Self> {
        let mut keys = KeySet::default();
        // Another process may store a page at any time, so the state is read with the keys.
        target.state = target.file.scan_download(|row| _ = find_key(row, &source.key).map(|key| keys.insert(&key)))?;
        let stored = target.get_download().filter(|download| download.last_page.is_some());
        if stored.is_none() {
            keys = KeySet::default();
        }
        let download = stored.cloned().unwrap_or_else(|| plan_download(&source, target));
        let refresh_times = target.started_at..=target.store.get_device_time().0;
        let is_outdated = stored.is_some_and(|download| !refresh_times.contains(&download.origin.device_time));
        Ok(Self {
            is_resuming: stored.is_some(),
            is_outdated,
            source,
            download,
            keys,
            previous_keys: None,
            pass_count: 1,
        })
    }

    /// Whether the list must be read again after this pass, so that the copy is as recent as the refresh.
    pub(super) fn is_outdated(&self) -> bool {
        self.is_outdated
    }

    pub(super) fn build_request(&self, target: &mut RefreshTarget) -> Result<HttpRequest> {
        if self.download.position.page_count == 0 {
            target.date_request()?;
        }
        let origin = target.get_version_origin();
        let query = RestQuery {
            position: self.get_page_to_verify().map_or(&self.download.position, |(position, _)| position),
            changed_since: origin.filter(|_| !self.download.is_full).and_then(|origin| origin.server_time),
            // With {since} the URL differs each time, and a tag is valid only for its own URL.
            etag: origin.filter(|_| self.source.since_format.is_none()).and_then(|it| it.validator.as_deref()),
        };
        Ok(encode_rest_request(target.store.get_config(), &self.source, &query))
    }

    pub(super) fn handle_response(&mut self, target: &mut RefreshTarget, response: &Response) -> RefreshStep {
        if response.status == StatusCode::NOT_MODIFIED
            && let Some(origin) = target.get_version_origin().filter(|origin| origin.validator.is_some())
        {
            let origin = target.date_origin(origin.clone(), response.date.map(|time| time.0), None);
            self.download = Download { origin, ..Download::default() };
            return self.accept_page(target, &[], None, true);
        }
        // Django and others have no page after the last one.
        let position = &self.download.position;
        let is_past_end =
            self.source.paging == Paging::Numbered && position.expected_row_count == Some(position.row_count);
        if response.status == StatusCode::NOT_FOUND && !self.is_resuming && is_past_end {
            return self.accept_page(target, &[], None, true);
        }
        let page = decode_rest_page(&self.source, response);
        if let Some((_, stored_digest)) = self.get_page_to_verify() {
            match page {
                Ok(page) if digest_page(&page) == *stored_digest => {
                    // The stored cursor may have expired.
                    (self.is_resuming, self.download.position.cursor) = (false, page.next_cursor);
                }
                Err(failure) if failure.is_unrelated_to_request() => return RefreshStep::Interrupted(failure),
                // The list has changed, or the cursor has expired.
                _ => self.restart(target, self.download.previous_keys_digest),
            }
            return RefreshStep::Continue;
        }
        match page {
            Ok(page) => self.handle_page(target, page, response.date.map(|time| time.0)),
            Err(failure) => RefreshStep::Interrupted(failure),
        }
    }

    fn handle_page(&mut self, target: &mut RefreshTarget, page: RestPage<'_>, server_time: Option<i64>) -> RefreshStep {
        let page_number = self.download.position.page_count + 1;
        let rows: Vec<_> = page.rows.iter().map(|row| row.get_source()).collect();
        let mut repeated_keys = Vec::new();
        for (row, row_number) in rows.iter().zip(1..) {
            let key_field = &self.source.key;
            let Some(key) = find_key(row, key_field) else {
                let names: Vec<_> = list_members(row).into_iter().flatten().map(|(name, _)| name).collect();
                return RefreshStep::invalid(format!(
                    "row {row_number} of page {page_number} has no string or number in its `key`, {key_field:?}; its members are {names:?}"
                ));
            };
            repeated_keys.extend((!self.keys.insert(&key)).then_some(key));
        }
        if page_number == 1 {
            let origin =
                Origin { key_field: self.source.key.clone(), validator: page.etag.clone(), ..Origin::default() };
            self.download.origin = target.date_origin(origin, server_time, None);
        }
        let facts = PageFacts {
            row_count: rows.len() as i64,
            repeated_count: repeated_keys.len() as i64,
            total: page.total,
            next_cursor: page.next_cursor.clone(),
        };
        match judge_page(&self.source.paging, &self.download.position, facts) {
            Ok(PageVerdict::More(next)) => self.accept_page(target, &rows, Some((next, digest_page(&page))), false),
            Ok(PageVerdict::Last(next)) => self.accept_page(target, &rows, Some((next, digest_page(&page))), true),
            Ok(PageVerdict::PastEnd) => self.accept_page(target, &[], None, true),
            Err(fault) => {
                let example = repeated_keys.first().map(|key| format!(", at the key {key:?}")).unwrap_or_default();
                RefreshStep::invalid(format!("page {page_number}{example}: {fault}"))
            }
        }
    }

    /// `next` is the position after the rows, and their page's digest.
    fn accept_page(
        &mut self,
        target: &mut RefreshTarget,
        rows: &[&str],
        next: Option<(PagePosition, String)>,
        is_last_page: bool,
    ) -> RefreshStep {
        let is_first_page = self.download.position.page_count == 0;
        if let Some((next, digest)) = next {
            self.download.last_page = Some((std::mem::replace(&mut self.download.position, next), digest));
        }
        if is_last_page && self.source.paging == Paging::Numbered {
            let keys_digest = self.keys.compute_digest();
            if self.may_have_skipped_rows(target, keys_digest) {
                if self.pass_count == MAX_PASS_COUNT {
                    return RefreshStep::invalid(format!(
                        "rows left the list during each of {MAX_PASS_COUNT} passes over its pages: page it by cursor"
                    ));
                }
                (self.previous_keys, self.pass_count) = (Some(std::mem::take(&mut self.keys)), self.pass_count + 1);
                self.restart(target, Some(keys_digest));
                return RefreshStep::Continue;
            }
            self.download.origin.keys_digest = self.download.is_full.then_some(keys_digest);
        }
        let (blocks, download) = (RowBlocks::new(rows), self.download.clone());
        target.accept_update(CatalogUpdate { is_first_page, blocks, download, is_last_page })
    }

    fn may_have_skipped_rows(&self, target: &RefreshTarget, keys_digest: u64) -> bool {
        let Download { position, is_full, previous_keys_digest, .. } = &self.download;
        let is_one_response = position.page_count == 0 || (position.page_count == 1 && has_every_row(position));
        let has_version_keys = target.get_version_origin().is_some_and(|it| it.keys_digest == Some(keys_digest));
        let has_previous_keys = *previous_keys_digest == Some(keys_digest)
            || self.previous_keys.as_ref().is_some_and(|previous| previous.0.is_subset(&self.keys.0));
        let has_total = position.expected_row_count == Some(position.row_count);
        !(is_one_response || has_previous_keys || (*is_full && has_total && has_version_keys))
    }

    fn get_page_to_verify(&self) -> Option<&(PagePosition, String)> {
        self.download.last_page.as_ref().filter(|_| self.is_resuming)
    }

    fn restart(&mut self, target: &RefreshTarget, previous_keys_digest: Option<u64>) {
        self.download = Download { previous_keys_digest, ..plan_download(&self.source, target) };
        (self.is_resuming, self.is_outdated, self.keys) = (false, false, KeySet::default());
    }
}

/// Only the changes are read if the backend can select them, and the last full copy is recent.
fn plan_download(source: &RestSource, target: &RefreshTarget) -> Download {
    let now = target.store.get_device_time().0;
    let has_recent_copy = (target.state.version.as_ref())
        .is_some_and(|version| now.abs_diff(version.full_copy_at) < source.full_refresh_interval_ms);
    let has_server_time = target.get_version_origin().is_some_and(|origin| origin.server_time.is_some());
    Download { is_full: !(source.since_format.is_some() && has_recent_copy && has_server_time), ..Download::default() }
}

fn digest_page(page: &RestPage<'_>) -> String {
    let (total, has_cursor) = (page.total.unwrap_or(-1).to_le_bytes(), [page.next_cursor.is_some().into()]);
    compute_digest(page.rows.iter().map(|row| row.get_source().as_bytes()).chain([&total[..], &has_cursor]))
}
