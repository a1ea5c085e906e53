//! One stream: a plot of one point, and its gaps and conflicts.

use std::ops::Range;

use axum::{Router, extract::Query, http::StatusCode, routing::get};
use chrono::TimeDelta;
use maud::{Markup, html};
use serde::Deserialize;
use stowline_protocol::limits::READING_TIMES;
use url::form_urlencoded;

use super::streams;
use crate::{
    Message,
    domain::stream::{GapSummary, ReadingConflict, Sample},
    http::console::{
        error::{PageError, PageResult},
        layout::STREAMS,
        plot,
        session::ConsoleUser,
        time_field::{format_time_field, parse_time_field},
        widgets::{Label, PAGE_ROWS, Severity, cells, render_error_notice, render_tag},
    },
    service::Context,
    service::{self, streams::StreamDetails},
};

const PATH: &str = "/console/streams/plot";

const DEFAULT_RANGE: TimeDelta = TimeDelta::days(1);

/// Ranges that end now.
const SHORTCUTS: [(Label, TimeDelta); 3] = [
    (("最近 1 小时", "Last hour"), TimeDelta::hours(1)),
    (("最近 1 天", "Last day"), DEFAULT_RANGE),
    (("最近 7 天", "Last week"), TimeDelta::weeks(1)),
];

pub(in crate::http::console) fn build_routes() -> Router<Context> {
    Router::new().route(PATH, get(show_page))
}

pub(super) fn format_link(terminal: &str, stream: &str, choices: &[(&str, &str)]) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    format!(
        "{PATH}?{}",
        query.extend_pairs([("terminal", terminal), ("stream", stream)]).extend_pairs(choices).finish()
    )
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PlotQuery {
    terminal: String,
    stream: String,
    point: String,
    from: String,
    to: String,
}

async fn show_page(user: ConsoleUser, Query(query): Query<PlotQuery>) -> PageResult {
    let StreamDetails { parts, gaps, conflicts } =
        service::streams::get_details(&user.context, &query.terminal, &query.stream, PAGE_ROWS).await?;
    if parts.is_empty() {
        return Err(PageError::new(StatusCode::NOT_FOUND, "没有这个数据流", "There is no such stream"));
    }
    let stream_ids: Vec<_> = parts.iter().map(|part| part.id).collect();
    let content = html! {
        (render_chart(&user, &query, &stream_ids).await?)
        (user.render_rows(&streams::HEADINGS, parts.iter().map(|part| streams::create_cells(&user, part)), ("", "")))
        (render_gaps(&user, &gaps))
        (render_conflicts(&user, &conflicts))
    };
    user.render_titled_page(&STREAMS, &format!("{} {}", query.terminal, query.stream), content).await
}

async fn render_chart(user: &ConsoleUser, query: &PlotQuery, stream_ids: &[i64]) -> PageResult<Markup> {
    let points = service::streams::list_points(&user.context, stream_ids).await?;
    // The fields hold whole seconds.
    let round_up = |ts: i64| ts - ts.rem_euclid(1000) + 1000;
    let now = round_up(user.context.now_ms());
    let selected = points.get_key_value(&query.point).or(points.first_key_value());
    // A stream may have only gaps.
    let (point, (first_ts, last_ts)) = selected.map_or(("", (now, now)), |(point, times)| (point.as_str(), *times));
    // The margin shows a gap before the first reading, and one after the last.
    let margin = ((last_ts - first_ts) / 20).max(2000);
    let all_times = (first_ts - margin).max(*READING_TIMES.start())
        ..round_up(last_ts + margin).min(*READING_TIMES.end() - DEFAULT_RANGE.num_milliseconds());
    let get_range_start = |end: i64, range: TimeDelta| end - range.num_milliseconds();
    let parse_range = || -> Result<Range<i64>, Message> {
        let to = parse_time_field(user, &query.to)?.unwrap_or(now);
        let times = parse_time_field(user, &query.from)?.unwrap_or(get_range_start(to, DEFAULT_RANGE))..to;
        if times.is_empty() { Err(Message::new("开始须早于结束", "From must be before To")) } else { Ok(times) }
    };
    let (times, figure) = match parse_range() {
        Ok(times) => (
            times.clone(),
            plot::render_plot(
                user,
                point,
                &service::streams::load_series(&user.context, stream_ids, point, times).await?,
            ),
        ),
        Err(message) => (get_range_start(now, DEFAULT_RANGE)..now, render_error_notice(user.language, &message)),
    };
    Ok(html! {
        form.card method="get" action=(PATH) {
            input type="hidden" name="terminal" value=(query.terminal);
            input type="hidden" name="stream" value=(query.stream);
            label {
                (user.t("测点", "Point"))
                select name="point" { @for name in points.keys() { option value=(name) selected[name == point] { (name) } } }
            }
            @for (name, label, ts) in [("from", user.t("开始", "From"), times.start), ("to", user.t("结束", "To"), times.end)] {
                label { (label) input type="datetime-local" step="1" name=(name) value=(format_time_field(user, ts)); }
            }
            button.primary { (user.t("绘图", "Plot")) }
            p.shortcuts {
                @for ((zh, en), range) in SHORTCUTS {
                    @let from = format_time_field(user, get_range_start(now, range));
                    a href=(format_link(&query.terminal, &query.stream, &[("point", point), ("from", &from)])) {
                        (user.t(zh, en))
                    }
                }
                @let [from, to] = [all_times.start, all_times.end].map(|ts| format_time_field(user, ts));
                a href=(format_link(&query.terminal, &query.stream, &[("point", point), ("from", &from), ("to", &to)])) {
                    (user.t("全部读数", "All readings"))
                }
                @if selected.is_some() { span.hint { (user.t("最后一条读数：", "Latest reading: ")) (user.render_time(last_ts)) } }
            }
        }
        (figure)
    })
}

fn render_gaps(user: &ConsoleUser, gaps: &[GapSummary]) -> Markup {
    let neighbour = |ts| html! { @if READING_TIMES.contains(&ts) { (user.render_time(ts)) } };
    let rows = gaps.iter().map(|&GapSummary { from_seq, to_seq, lost, previous_ts, next_ts }| {
        let state = match lost {
            0 => render_tag(Severity::Warn, user.t("待补传", "Still to come")),
            _ => render_tag(Severity::Bad, user.t("已丢失", "Lost")),
        };
        cells![format!("{from_seq}–{to_seq}"), state, to_seq - from_seq + 1, neighbour(previous_ts), neighbour(next_ts)]
    });
    let headings = [
        ("序号", "Sequences"),
        ("状态", "State"),
        ("读数", "Readings"),
        ("前一条读数", "Reading before"),
        ("后一条读数", "Reading after"),
    ];
    html! { @if !gaps.is_empty() { h2 { (user.t("最近的缺口", "Latest gaps")) } (user.render_table(headings, rows)) } }
}

fn render_conflicts(user: &ConsoleUser, conflicts: &[ReadingConflict]) -> Markup {
    let render_sample = |Sample { ts, point, value }: &Sample| html! { (user.render_time(*ts)) " " (point) " = " (plot::format_number(*value)) };
    let rows = conflicts
        .iter()
        .map(|ReadingConflict { seq, first, later }| cells![seq, render_sample(first), render_sample(later)]);
    html! {
        @if !conflicts.is_empty() {
            h2 { (user.t("最近的冲突", "Latest conflicts")) }
            p.hint {
                (user.t(
                    "同一序号收到了不同的内容，多半是分站从备份恢复过。两条都已保留。",
                    "Other content arrived under these sequences, as when a station is restored. Both are kept.",
                ))
            }
            (user.render_table([("序号", "Sequence"), ("先到", "First"), ("后到", "Later")], rows))
        }
    }
}
