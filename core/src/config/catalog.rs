//! The `catalogs` section: where each catalog's rows come from, and how they are found.

use std::time::Duration;

use chrono::FixedOffset;
use serde::Deserialize;
use stowline_protocol::check_label;

use super::{Backend, Protocol, ReplyRule, Template, require, require_range, route::parse_path};
use crate::model::{DAY_MS, Error, IndexedFields, Origin, Result};

const PLACEHOLDERS: [&str; 5] = ["page", "offset", "size", "cursor", "since"];

/// A read-only set of JSON rows that the terminal keeps a copy of. With `batch`, `{}` is enough.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "a JSON object")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "Catalog"))]
pub(super) struct CatalogSection {
    /// Members to find and sort by. A member may hold an array of values.
    index: Vec<String>,
    /// Members to search by substring. The default is those whose names end in `name`, `名` or `名称`, or else all.
    search: Option<Vec<String>>,
    /// The rows depend on who is signed in, so the catalog cannot be read without naming an operator.
    per_operator: bool,
    /// How often it is refreshed while the store is open. 0 means never.
    refresh_interval_ms: u64,
    /// Whether it is refreshed after documents have been uploaded.
    refresh_after_uploads: bool,
    /// `rest`, required: the GET's path and query. It can have {page} or {offset} or {cursor}, {size} and {since}.
    path: Option<String>,
    /// `rest`, required: the member that identifies a row.
    key: Option<String>,
    /// `rest`: a JSON Pointer to the array of rows. If it is absent, the presets ruoyi, yudao and jeecg supply it, and
    /// add their paging parameters to a path that has none.
    rows_at: Option<String>,
    /// `rest`: a JSON Pointer to the number of rows in all pages. The default is a usual member, such as `total`, beside the rows.
    total_at: Option<String>,
    /// `rest`, required with {cursor}: a JSON Pointer to the next page's cursor.
    cursor_at: Option<String>,
    /// `rest`: the value of {size}. The default is 200.
    page_size: Option<u32>,
    /// `rest`: the first value of {page}. The default is 1.
    first_page: Option<u32>,
    /// `rest`: how {since} is written. The default is `iso8601`.
    since_format: Option<SinceFormatName>,
    /// `rest`, required with `dateTime`: the backend's time zone, such as `+08:00`.
    since_utc_offset: Option<String>,
    /// `rest`, with {since}: how often all rows are read, which finds deletions. The default is a day.
    full_refresh_interval_ms: Option<u64>,
    /// `rest`: overrides `backend.reply`.
    reply: Option<ReplyRule>,
}

impl Default for CatalogSection {
    fn default() -> Self {
        Self {
            index: Vec::new(),
            search: None,
            per_operator: false,
            refresh_interval_ms: 15 * 60 * 1000,
            refresh_after_uploads: true,
            path: None,
            key: None,
            rows_at: None,
            total_at: None,
            cursor_at: None,
            page_size: None,
            first_page: None,
            since_format: None,
            since_utc_offset: None,
            full_refresh_interval_ms: None,
            reply: None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
enum SinceFormatName {
    /// `2027-01-04T01:00:00Z`.
    #[default]
    Iso8601,
    /// `2027-01-04 09:00:00`, in the zone `sinceUtcOffset`.
    DateTime,
    /// Milliseconds since 1970.
    EpochMs,
    /// Seconds since 1970.
    EpochSeconds,
}

/// How a framework pages a list.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PagingPreset {
    pub query: &'static str,
    pub rows_at: &'static str,
}

/// A validated catalog.
#[derive(Clone, Debug)]
pub(crate) struct CatalogConfig {
    index: Vec<String>,
    search: Option<Vec<String>>,
    pub is_per_operator: bool,
    pub refresh_interval: Option<Duration>,
    pub refreshes_after_uploads: bool,
    /// `None` with `batch`.
    pub rest: Option<RestSource>,
    /// Rows that were downloaded under another value cannot be continued or updated, only replaced.
    pub source_id: String,
}

/// A list in an existing backend.
#[derive(Clone, Debug)]
pub(crate) struct RestSource {
    pub path: Template,
    pub key: String,
    pub rows_at: String,
    pub total_at: Option<String>,
    pub paging: Paging,
    pub page_size: u32,
    pub first_page: u32,
    /// Set if the path has {since}.
    pub since_format: Option<SinceFormat>,
    pub full_refresh_interval_ms: u64,
    pub reply: ReplyRule,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Paging {
    None,
    /// By page number or by offset, so that a change to the list shifts the later pages.
    Numbered,
    Cursor {
        cursor_at: String,
    },
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum SinceFormat {
    Iso8601,
    DateTime(FixedOffset),
    EpochMs,
    EpochSeconds,
}

impl CatalogConfig {
    /// The fields by which rows from `origin` are found.
    pub(crate) fn get_fields(&self, origin: &Origin) -> IndexedFields {
        let mut index: Vec<_> = self.index.iter().chain(&origin.announced_index).cloned().collect();
        index.sort();
        index.dedup();
        IndexedFields { key: origin.key_field.clone(), index, search: self.search.clone() }
    }
}

impl CatalogSection {
    pub(super) fn validate(self, name: &str, backend: &Backend, terminal_id: &str) -> Result<CatalogConfig> {
        let field = |member: &str| format!("catalogs.{name}.{member}");
        check_label("catalog's name", name).map_err(|error| Error::config("catalogs", error))?;
        if self.refresh_interval_ms != 0 {
            require_range(&field("refreshIntervalMs"), self.refresh_interval_ms, 100..=365 * DAY_MS as u64)?;
        }
        let rest = match backend.protocol {
            Protocol::Batch => self.refuse_rest_settings(field).map(|()| None)?,
            Protocol::Rest => Some(self.validate_rest(backend, field)?),
        };
        let source = (&backend.url, terminal_id, &self.path, &self.key, &self.rows_at, self.page_size, self.first_page);
        Ok(CatalogConfig {
            source_id: serde_json::to_string(&source).map_err(Error::internal)?,
            refresh_interval: Some(Duration::from_millis(self.refresh_interval_ms)).filter(|it| !it.is_zero()),
            refreshes_after_uploads: self.refresh_after_uploads,
            is_per_operator: self.per_operator,
            index: self.index,
            search: self.search,
            rest,
        })
    }

    fn refuse_rest_settings(&self, field: impl Fn(&str) -> String) -> Result<()> {
        [
            ("path", self.path.is_some()),
            ("key", self.key.is_some()),
            ("rowsAt", self.rows_at.is_some()),
            ("totalAt", self.total_at.is_some()),
            ("cursorAt", self.cursor_at.is_some()),
            ("pageSize", self.page_size.is_some()),
            ("firstPage", self.first_page.is_some()),
            ("sinceFormat", self.since_format.is_some()),
            ("sinceUtcOffset", self.since_utc_offset.is_some()),
            ("fullRefreshIntervalMs", self.full_refresh_interval_ms.is_some()),
            ("reply", self.reply.is_some()),
        ]
        .into_iter()
        .try_for_each(|(member, is_set)| {
            require(!is_set, &field(member), "applies only when backend.protocol is \"rest\"")
        })
    }

    fn validate_rest(&self, backend: &Backend, field: impl Fn(&str) -> String) -> Result<RestSource> {
        let error = |member, problem: &str| Error::config(field(member), problem);
        let reply = self.reply.as_ref().or(backend.reply.as_ref()).cloned().unwrap_or_default();
        let preset = reply.paging.filter(|_| self.rows_at.is_none());
        let path = self.path.as_deref().ok_or_else(|| error("path", "is required with \"rest\""))?;
        let path = add_paging_parameters(path, preset);
        let has = |placeholder: &str| path.contains(&format!("{{{placeholder}}}"));
        let template = parse_path(&path).map_err(|problem| error("path", &problem))?;
        if let Err(name) = template.render(|name| PLACEHOLDERS.contains(&name).then(String::new).ok_or(name.to_owned()))
        {
            return Err(error("path", &format!("has {{{name}}}: use one of {}", PLACEHOLDERS.join(", "))));
        }
        for (member, pointer) in [("rowsAt", &self.rows_at), ("totalAt", &self.total_at), ("cursorAt", &self.cursor_at)]
        {
            if let Some(pointer) = pointer.as_ref().filter(|it| !it.is_empty() && !it.starts_with('/')) {
                return Err(error(member, &format!("must be a JSON Pointer, such as \"/{pointer}\"")));
            }
        }
        let paging = match (has("page") || has("offset"), has("cursor"), self.cursor_at.clone()) {
            (true, true, _) => return Err(error("path", "cannot have {cursor} beside {page} or {offset}")),
            (_, true, None) => return Err(error("cursorAt", "is required, because the path has {cursor}")),
            (_, false, Some(_)) => return Err(error("path", "must have {cursor}, because cursorAt is set")),
            (false, true, Some(cursor_at)) => Paging::Cursor { cursor_at },
            (true, false, None) => Paging::Numbered,
            (false, false, None) => Paging::None,
        };
        let since_format = match self.since_format.unwrap_or_default() {
            SinceFormatName::Iso8601 => SinceFormat::Iso8601,
            SinceFormatName::EpochMs => SinceFormat::EpochMs,
            SinceFormatName::EpochSeconds => SinceFormat::EpochSeconds,
            SinceFormatName::DateTime => SinceFormat::DateTime(
                (self.since_utc_offset.as_ref().and_then(|offset| offset.parse().ok()))
                    .ok_or_else(|| error("sinceUtcOffset", "is required with dateTime, such as \"+08:00\""))?,
            ),
        };
        let page_size = self.page_size.unwrap_or(200);
        require_range(&field("pageSize"), page_size, 1..=100_000)?;
        Ok(RestSource {
            key: self.key.clone().ok_or_else(|| error("key", "is required: the member that identifies a row"))?,
            rows_at: (self.rows_at.clone().or(preset.map(|preset| preset.rows_at.to_owned()))).ok_or_else(|| {
                error("rowsAt", "is required: a JSON Pointer such as \"/data\", or \"\" if the response is the array")
            })?,
            total_at: self.total_at.clone(),
            first_page: self.first_page.unwrap_or(1),
            since_format: has("since").then_some(since_format),
            full_refresh_interval_ms: self.full_refresh_interval_ms.unwrap_or(DAY_MS as u64),
            path: template,
            paging,
            page_size,
            reply,
        })
    }
}

fn add_paging_parameters(path: &str, preset: Option<PagingPreset>) -> String {
    let is_paged = ["{page}", "{offset}", "{cursor}"].iter().any(|placeholder| path.contains(placeholder));
    match preset.filter(|_| !is_paged) {
        Some(PagingPreset { query, .. }) => format!("{path}{}{query}", if path.contains('?') { '&' } else { '?' }),
        None => path.to_owned(),
    }
}
