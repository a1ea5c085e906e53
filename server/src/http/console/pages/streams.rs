//! Every station's streams, and the state of each.

use axum::{Router, response::Response, routing::get};
use maud::{Markup, html};

use super::stream;
use crate::{
    domain::stream::StreamSummary,
    http::console::{
        error::PageResult,
        layout::STREAMS,
        list::{Cell, List, list_cells},
        session::ConsoleUser,
        widgets::{Label, Severity, render_code, render_tag},
    },
    service::{self, Context},
};

pub(super) const HEADINGS: [Label; 9] = [
    ("数据流", "Stream"),
    ("最近联系", "Last seen"),
    ("读数", "Readings"),
    ("待补传", "Backlog"),
    ("已丢失", "Lost"),
    ("冲突", "Conflicts"),
    ("本地缓存", "Ring"),
    ("最早可补传", "Can resend from"),
    ("可承受断网", "Outage covered"),
];

pub(in crate::http::console) fn build_routes() -> Router<Context> {
    Router::new().route(STREAMS.path, get(show_page))
}

async fn show_page(user: ConsoleUser) -> PageResult<Response> {
    let list = List::new(&user, "streams", ("分站或数据流", "Station or stream"), Vec::new())?;
    let page = service::streams::list_streams(&user.context, &list.query).await?;
    list.respond((&STREAMS, None), &HEADINGS, page.map(|stream| create_cells(&user, &stream)), |list| list).await
}

/// For [`HEADINGS`].
pub(super) fn create_cells(user: &ConsoleUser, stream: &StreamSummary) -> Vec<Cell> {
    let create_count_cell = |severity, count: i64| {
        Cell::new(count, html! { @if count > 0 { (render_tag(severity, &count.to_string())) } @else { "0" } })
    };
    let link = html! {
        a href=(stream::format_link(&stream.terminal_id, &stream.name, &[])) {
            (render_code(&stream.terminal_id)) " " (stream.name)
        }
        @if stream.installs > 1 { br; span.hint { (render_code(format!("{:.8}", stream.install_id))) } }
    };
    let ring = stream.ring_stored.zip(stream.ring_capacity).map(|(stored, capacity)| format!("{stored} / {capacity}"));
    list_cells![
        Cell::new(format!("{} {}", stream.terminal_id, stream.name), link),
        user.create_age_cell(stream.last_seen_at),
        stream.stored,
        create_count_cell(Severity::Warn, stream.last_seq - stream.stored - stream.lost),
        create_count_cell(Severity::Bad, stream.lost),
        create_count_cell(Severity::Bad, stream.conflicts),
        Cell::new(ring.unwrap_or_default(), render_ring(user, stream)),
        stream.ring_earliest_ts.map_or_else(|| "".into(), |ts| user.create_time_cell(ts)),
        stream.ring_covers_ms.map(|ms| user.format_duration(ms.max(0).unsigned_abs())).unwrap_or_default(),
    ]
}

/// A full ring is normal: it keeps confirmed readings until it needs their space.
fn render_ring(user: &ConsoleUser, stream: &StreamSummary) -> Markup {
    html! {
        @if let (Some(at), Some(stored), Some(capacity @ 1..)) =
            (stream.ring_reported_at, stream.ring_stored, stream.ring_capacity)
        {
            span title={ (stored) " / " (capacity) } { (format!("{:.0}%", stored as f64 / capacity as f64 * 100.0)) }
            " " span.hint { (user.render_age(at)) }
        }
    }
}
