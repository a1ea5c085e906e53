//! The two lists of held documents: problems, and requests for approval.

use axum::{Router, response::Response, routing::get};
use maud::html;

use super::hold;
use crate::{
    domain::hold::HoldQueue,
    http::console::{
        error::PageResult,
        labels::Labeled,
        layout::{APPROVALS, Section, TODO},
        list::{Cell, FROM_DATE, Filter, List, TO_DATE, list_cells},
        session::ConsoleUser,
    },
    rules::Cause,
    service::{
        Context,
        holds::{self, HoldStatus},
    },
};

pub(in crate::http::console) fn build_routes() -> Router<Context> {
    Router::new()
        .route(TODO.path, get(|user| show_page(user, &TODO, HoldQueue::Problems)))
        .route(APPROVALS.path, get(|user| show_page(user, &APPROVALS, HoldQueue::Approvals)))
}

async fn show_page(user: ConsoleUser, section: &Section, queue: HoldQueue) -> PageResult<Response> {
    let escalation_choices = vec![("yes", ("是", "Yes")), ("no", ("否", "No"))];
    let mut filters = vec![
        Filter::Choice("escalated", ("已转主管", "Escalated"), escalation_choices),
        Filter::Text("terminal", ("终端", "Terminal")),
        FROM_DATE,
        TO_DATE,
    ];
    if queue == HoldQueue::Problems {
        let causes = Cause::list_choices().into_iter().filter(|(cause, _)| *cause != Cause::Approval.as_str());
        filters.insert(0, Filter::Choice("cause", ("类别", "Cause"), causes.collect()));
    }
    let list = List::new(&user, "holds", ("单号、商品编码、学员或经手人", "Number, SKU, pupil or operator"), filters)?;
    let page = holds::list_queue(&user.context, queue, &list.query).await?;
    let page = page.map(|HoldStatus { hold, content, is_shortage_resolved }| {
        list_cells![
            Cell::new(&hold.doc_no, html! { a href=(hold::format_path(&hold.hold_id)) { code { (hold.doc_no) } } }),
            hold::create_tags_cell(&user, &hold, is_shortage_resolved),
            user.language.select_stored_text(&hold.reason),
            user.translate_kind(&hold.kind),
            content,
            hold.operator.as_deref().unwrap_or_default(),
            user.create_age_cell(hold.held_at),
        ]
    });
    let headings = [
        ("单号", "Number"),
        ("类别", "Cause"),
        ("说明", "Detail"),
        ("类型", "Kind"),
        ("内容", "Content"),
        ("经手人", "Operator"),
        ("挂起", "Held"),
    ];
    list.respond((section, None), &headings, page, |list| list).await
}
