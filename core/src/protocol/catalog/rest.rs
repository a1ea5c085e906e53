//! A catalog from an existing backend: a GET for each page.

use std::convert::Infallible;

use chrono::{DateTime, SecondsFormat};
use http::{
    HeaderValue, Method,
    header::{ETAG, IF_NONE_MATCH},
};

use crate::{
    config::{Config, Paging, RestSource, SinceFormat},
    encoding::json::{JsonView, Members, list_members},
    http::HttpRequest,
    model::{PagePosition, RequestFailure},
    protocol::{
        Response, build_request,
        rest::{percent_encode, require_success},
        status::describe_unrecognized,
    },
};

/// A transaction that began before the last refresh may have committed after it, with the earlier time in its rows.
const SINCE_OVERLAP_MS: i64 = 5 * 60 * 1000;

/// Stands for a placeholder that has no value, until its query parameter is removed.
const NO_VALUE: &str = "\0";

/// The names under which frameworks put the total beside the rows, in lower case and without underscores.
const TOTAL_MEMBERS: [&str; 7] =
    ["total", "totalelements", "totalcount", "totalrows", "totalrecords", "totalitems", "count"];

/// The same for members that say that another page follows.
const CONTINUATION_MEMBERS: [&str; 8] =
    ["next", "nextcursor", "nextpage", "nextpagetoken", "nexttoken", "hasmore", "hasnext", "hasnextpage"];

pub(crate) struct RestQuery<'a> {
    pub position: &'a PagePosition,
    /// The server's time at the start of the last refresh, if only the changes since then are needed.
    pub changed_since: Option<i64>,
    pub etag: Option<&'a str>,
}

pub(crate) struct RestPage<'a> {
    pub rows: Vec<JsonView<'a>>,
    pub total: Option<i64>,
    pub next_cursor: Option<String>,
    pub etag: Option<String>,
}

pub(crate) fn encode_rest_request(config: &Config, source: &RestSource, query: &RestQuery<'_>) -> HttpRequest {
    let Ok(path) = source.path.render::<Infallible>(|name| {
        let value = match name {
            "page" => Some((i64::from(source.first_page) + query.position.page_count).to_string()),
            "offset" => Some(query.position.row_count.to_string()),
            "size" => Some(source.page_size.to_string()),
            "cursor" => query.position.cursor.clone(),
            _ => query.changed_since.zip(source.since_format).map(|(time, format)| format_since(time, format)),
        };
        Ok(value.map_or_else(|| NO_VALUE.to_owned(), |value| percent_encode(&value)))
    });
    let mut request = build_request(config, Method::GET, &remove_parameters_without_value(&path));
    if let Some(Ok(etag)) = query.etag.map(HeaderValue::try_from) {
        request.headers.insert(IF_NONE_MATCH, etag);
    }
    request
}

pub(crate) fn decode_rest_page<'a>(
    source: &RestSource,
    response: &'a Response,
) -> Result<RestPage<'a>, RequestFailure> {
    let describe = |defect: String| describe_unrecognized(response, &defect);
    let body = JsonView::parse(&response.text);
    if body.is_none() && response.status.is_success() {
        return Err(describe("is not complete JSON".to_owned()));
    }
    require_success(&source.reply, response)?;
    let find = |pointer: &str| body?.find(pointer);
    let read_count = |value: JsonView<'_>| value.as_scalar_text()?.parse::<i64>().ok();
    if response.has_invalid_bytes {
        return Err(describe("is not valid in its charset, which is UTF-8 unless `Content-Type` names one".to_owned()));
    }
    let envelope = source.rows_at.rsplit_once('/').and_then(|(parent, _)| list_members(find(parent)?.get_source()));
    let envelope = envelope.unwrap_or_default();
    let total = match &source.total_at {
        Some(pointer) => Some(
            find(pointer)
                .and_then(read_count)
                .ok_or_else(|| describe(format!("has no number at totalAt, {pointer:?}")))?,
        ),
        None => find_members(&envelope, &TOTAL_MEMBERS).find_map(|(_, value)| read_count(value)),
    };
    let rows = match find(&source.rows_at) {
        // Go and some Java serializers write an empty list as null.
        Some(rows) if rows.get_source() == "null" && total.is_some() => Some(Vec::new()),
        rows => rows.and_then(JsonView::get_elements),
    };
    let next_cursor = match &source.paging {
        Paging::Cursor { cursor_at } => find(cursor_at).and_then(JsonView::as_scalar_text).filter(|it| !it.is_empty()),
        Paging::None | Paging::Numbered => None,
    };
    let is_set = |value: JsonView<'_>| value.as_scalar_text().is_some_and(|text| !["", "0", "false"].contains(&&*text));
    let continuation = find_members(&envelope, &CONTINUATION_MEMBERS).find(|(_, value)| is_set(*value));
    let is_unfollowed = |(_, value): &(&str, JsonView<'_>)| match source.paging {
        // Some backends give the next page's number after the end too.
        Paging::Numbered => value.get_source() == "true" && rows.as_ref().is_some_and(Vec::is_empty),
        Paging::None | Paging::Cursor { .. } => next_cursor.is_none(),
    };
    if let Some((name, _)) = continuation.filter(is_unfollowed) {
        return Err(describe(format!("says in {name:?} that another page follows: check `path` and `cursorAt`")));
    }
    Ok(RestPage {
        rows: rows.ok_or_else(|| {
            let pointers = body.map(|body| list_array_pointers(body, "", 3)).unwrap_or_default();
            describe(format!("has no array at rowsAt, {:?}; it has arrays at {pointers:?}", source.rows_at))
        })?,
        // One page's tag says nothing about the others.
        etag: (response.headers.get(ETAG).and_then(|etag| etag.to_str().ok()).map(str::to_owned))
            .filter(|_| source.paging == Paging::None),
        total,
        next_cursor,
    })
}

/// The members that have one of `names`, in the order of those.
fn find_members<'a>(members: &'a Members<'_>, names: &'a [&str]) -> impl Iterator<Item = (&'a str, JsonView<'a>)> {
    let find_member = |name: &&str| members.iter().find(|(it, _)| it.replace('_', "").eq_ignore_ascii_case(name));
    names.iter().filter_map(find_member).map(|(name, value)| (&**name, *value))
}

fn list_array_pointers(value: JsonView<'_>, pointer: &str, max_depth: u32) -> Vec<String> {
    if value.get_source().starts_with('[') {
        return vec![pointer.to_owned()];
    }
    let members = value.get_members().filter(|_| max_depth > 0).into_iter().flatten();
    members.flat_map(|(name, value)| list_array_pointers(value, &format!("{pointer}/{name}"), max_depth - 1)).collect()
}

fn format_since(server_time: i64, format: SinceFormat) -> String {
    let seconds = (server_time - SINCE_OVERLAP_MS).div_euclid(1000);
    let time = DateTime::from_timestamp_secs(seconds).unwrap_or_default();
    match format {
        SinceFormat::Iso8601 => time.to_rfc3339_opts(SecondsFormat::Secs, true),
        SinceFormat::DateTime(offset) => time.with_timezone(&offset).naive_local().to_string(),
        SinceFormat::EpochMs => time.timestamp_millis().to_string(),
        SinceFormat::EpochSeconds => seconds.to_string(),
    }
}

fn remove_parameters_without_value(path_and_query: &str) -> String {
    let (path, query) = path_and_query.split_once('?').unwrap_or((path_and_query, ""));
    let parameters: Vec<_> = query.split('&').filter(|it| !it.is_empty() && !it.contains(NO_VALUE)).collect();
    let separator = if parameters.is_empty() { "" } else { "?" };
    format!("{}{separator}{}", path.replace(NO_VALUE, ""), parameters.join("&"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn build_url(reply: &str, mut catalog: Value, position: &PagePosition, changed_since: Option<i64>) -> String {
        catalog["key"] = "id".into();
        let backend = json!({
            "url": "https://h", "protocol": "rest", "idempotent": true, "reply": reply, "routes": { "k": "/k" }
        });
        let config = json!({ "terminalId": "A", "backend": backend, "catalogs": { "c": catalog } });
        let config = Config::from_json(&config.to_string()).unwrap();
        let source = config.catalogs["c"].rest.as_ref().unwrap();
        encode_rest_request(&config, source, &RestQuery { position, changed_since, etag: None }).url
    }

    #[test]
    fn encode_rest_request_adds_the_paging_parameters_of_a_preset() {
        let position = PagePosition { page_count: 2, row_count: 150, ..PagePosition::default() };
        for (reply, catalog, expected) in [
            ("ruoyi", json!({ "path": "/l" }), "/l?pageNum=3&pageSize=200"),
            ("yudao", json!({ "path": "/l?on=1" }), "/l?on=1&pageNo=3&pageSize=200"),
            ("jeecg", json!({ "path": "/l", "pageSize": 50 }), "/l?pageNo=3&pageSize=50"),
            ("ruoyi", json!({ "path": "/l", "rowsAt": "/data" }), "/l"),
            ("ruoyi", json!({ "path": "/l/{page}?skip={offset}", "firstPage": 0 }), "/l/2?skip=150"),
        ] {
            assert_eq!(build_url(reply, catalog, &position, None), format!("https://h{expected}"));
        }
    }

    #[test]
    fn encode_rest_request_omits_absent_values_and_encodes_present_ones() {
        let build_catalog = |format: &str| {
            json!({
                "path": "/l?after={cursor}&since={since}", "rowsAt": "", "cursorAt": "/next",
                "sinceFormat": format, "sinceUtcOffset": "+08:00"
            })
        };
        assert_eq!(build_url("httpStatus", build_catalog("iso8601"), &PagePosition::default(), None), "https://h/l");

        let position = PagePosition { cursor: Some("a&b=#".to_owned()), ..PagePosition::default() };
        for (format, expected) in [
            ("iso8601", "2027-01-04T00%3A55%3A00Z"),
            ("dateTime", "2027-01-04%2008%3A55%3A00"),
            ("epochMs", "1799024100000"),
            ("epochSeconds", "1799024100"),
        ] {
            assert_eq!(
                build_url("httpStatus", build_catalog(format), &position, Some(1_799_024_400_000)),
                format!("https://h/l?after=a%26b%3D%23&since={expected}")
            );
        }
    }
}
