//! The home page: every terminal, the latest alerts, and what a restore has lost.

use axum::{Router, response::Response, routing::get};
use maud::{Markup, html};

use crate::{
    domain::{
        alert::Alert,
        document::CLOCK_SKEW_TOLERANCE_MS,
        fleet::{Condition, LostRange, TerminalStatus},
    },
    http::console::{
        error::PageResult,
        labels::Labeled,
        layout::{APPROVALS, DOCUMENTS, FLEET, TODO},
        list::{Cell, Filter, List, list_cells},
        page_url::PageUrl,
        session::ConsoleUser,
        widgets::{PAGE_ROWS, Severity, cells, render_code, render_tag},
    },
    service::{Context, alerts, fleet},
};

const ALERT_ROWS: i64 = 10;

/// The value of the filter `state` for every condition that needs attention.
const ATTENTION: &str = "attention";

pub(in crate::http::console) fn build_routes() -> Router<Context> {
    Router::new().route(FLEET.path, get(show_page))
}

async fn show_page(user: ConsoleUser) -> PageResult<Response> {
    let states = [vec![(ATTENTION, ("需要关注", "Needs attention"))], Condition::list_choices()].concat();
    let list = List::new(
        &user,
        "terminals",
        ("终端编号", "Terminal id"),
        vec![Filter::Choice("state", ("状态", "State"), states)],
    )?;
    let terminals = fleet::list_terminals(&user.context).await?;
    let needs_attention =
        |terminal: &&TerminalStatus| terminal.conditions.iter().any(|condition| condition.needs_attention());
    let matching = terminals.iter().filter(|terminal| {
        let has_state =
            terminal.conditions.iter().any(|condition| list.query.matches_filter("state", condition.as_str()));
        list.query.matches_search([&terminal.install.holder])
            && (has_state || (list.query.matches_filter("state", ATTENTION) && needs_attention(terminal)))
    });
    let page = list.query.select_page(matching).map(|terminal| create_cells(&user, terminal));

    let (totals, fleet_url) = (fleet::get_totals(&user.context).await?, PageUrl::new(FLEET.path));
    let attention_count = terminals.iter().filter(needs_attention).count() as i64;
    let tiles = [
        (
            fleet_url.with_parameter("state", ATTENTION),
            user.t("需要关注的终端", "Terminals needing attention"),
            attention_count,
            Severity::Bad,
        ),
        (PageUrl::new(TODO.path), user.t("待处理", "To decide"), totals.held - totals.approvals, Severity::Warn),
        (PageUrl::new(APPROVALS.path), user.t("待审批", "To approve"), totals.approvals, Severity::Warn),
        (fleet_url, user.t("终端上待上传", "Waiting on terminals"), totals.waiting, Severity::Plain),
        (
            PageUrl::new(DOCUMENTS.path).with_parameter("outcome", "applied"),
            user.t("已入账", "Applied"),
            totals.applied,
            Severity::Plain,
        ),
    ];
    let (lost_ranges, alerts) = (render_lost_ranges(&user).await?, render_alerts(&user).await?);
    let wrap = |list| {
        html! {
            div.tiles {
                @for (url, label, count, severity) in tiles {
                    a.card href=(url) { strong class=[(count > 0).then(|| severity.get_css_class())] { (count) } (label) }
                }
            }
            (list) (lost_ranges) (alerts)
        }
    };
    let headings = [
        ("终端", "Terminal"),
        ("状态", "State"),
        ("最近联系", "Last seen"),
        ("积压", "Backlog"),
        ("待确认", "In review"),
        ("时钟", "Clock"),
    ];
    list.respond((&FLEET, None), &headings, page, wrap).await
}

fn create_cells(
    user: &ConsoleUser,
    TerminalStatus { install, held_count, review_count, conditions }: &TerminalStatus,
) -> Vec<Cell> {
    let documents_url = PageUrl::new(DOCUMENTS.path).with_parameter("terminal", &install.holder);

    let backlog = install.waiting.zip(install.warn_depth).map(|(waiting, depth)| {
        Cell::new(
            waiting,
            html! { meter value=(waiting) max=(depth) low=(depth / 2) high=(depth - 1) optimum="0" {} " " (waiting) },
        )
    });
    let clock = install.skew_ms.map(|skew| match user.format_duration(skew.unsigned_abs()) {
        _ if skew.unsigned_abs() < CLOCK_SKEW_TOLERANCE_MS => user.t("准确", "In step").to_owned(),
        duration if skew > 0 => user.t(format!("快 {duration}"), format!("{duration} ahead")),
        duration => user.t(format!("慢 {duration}"), format!("{duration} behind")),
    });
    let review_link = html! {
        @if *held_count > 0 { a href=(documents_url.with_parameter("outcome", "held")) { (review_count) } } @else { (review_count) }
        @if review_count > held_count { " " (user.t("（终端上次报告）", "(as last reported)")) }
    };
    list_cells![
        Cell::new(&install.holder, html! { a href=(documents_url) { code { (install.holder) } } }),
        Cell::from_tags(conditions.iter().map(|&condition| (get_severity(condition), user.translate(condition)))),
        install.last_seen_at.map_or_else(|| "".into(), |time| user.create_age_cell(time)),
        backlog.unwrap_or_else(|| "".into()),
        Cell::new(review_count, review_link),
        clock.unwrap_or_default(),
    ]
}

fn get_severity(condition: Condition) -> Severity {
    match condition {
        Condition::ConcurrentInstalls | Condition::ReinstalledWithBacklog | Condition::SilentWithBacklog => {
            Severity::Bad
        }
        Condition::Healthy => Severity::Good,
        _ if condition.needs_attention() => Severity::Warn,
        _ => Severity::Plain,
    }
}

async fn render_lost_ranges(user: &ConsoleUser) -> PageResult<Markup> {
    let gaps = fleet::list_lost_ranges(&user.context, PAGE_ROWS).await?;
    Ok(html! {
        @if !gaps.is_empty() {
            h2 { (user.t("恢复备份后缺失的单据", "Documents lost by a restore")) }
            p.hint {
                (user.t(
                    "这些单据曾经入账，但备份里没有，终端也已清理。请对照纸质单据或对接系统核实。",
                    "These were applied once, but are neither in the backup nor still on the terminal. \
                     Check them against paper or the system that reads the feed.",
                ))
            }
            (user.render_table(
                [("终端", "Terminal"), ("安装编号", "Install"), ("序号", "Sequences"), ("发现时间", "Reported")],
                gaps.iter().map(|LostRange { terminal_id, install_id, from_seq, to_seq, reported_at }| {
                    cells![render_code(terminal_id), render_code(install_id), format!("{from_seq}–{to_seq}"), user.render_time(*reported_at)]
                }),
            ))
        }
    })
}

async fn render_alerts(user: &ConsoleUser) -> PageResult<Markup> {
    let alerts = alerts::list_latest_alerts(&user.context, ALERT_ROWS).await?;
    let rows = alerts.iter().map(|Alert { raised_at, text_zh, text_en, attempts, delivered_at, .. }| {
        let delivery = match (delivered_at, attempts) {
            (Some(_), _) => render_tag(Severity::Good, user.t("已送达", "Delivered")),
            (None, 0) => render_tag(Severity::Plain, user.t("未推送", "Not sent")),
            (None, _) => render_tag(Severity::Warn, user.t("重试中", "Retrying")),
        };
        cells![user.t(text_zh, text_en), user.render_age(*raised_at), delivery]
    });
    Ok(html! {
        h2 { (user.t("最近的告警", "Latest alerts")) }
        (user.render_table([("告警", "Alert"), ("时间", "Raised"), ("推送", "Webhook")], rows))
    })
}
