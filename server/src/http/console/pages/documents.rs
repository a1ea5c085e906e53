//! Finding documents.

use axum::{
    Router,
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use chrono::NaiveDate;
use maud::{Markup, html};
use stowline_protocol::DocNo;

use crate::{
    domain::{document::DocumentSummary, search::list_number_parts, verdict::StoredOutcome},
    http::console::{
        error::PageResult,
        labels::{KINDS, Labeled},
        layout::DOCUMENTS,
        list::{Cell, Filter, List, list_cells},
        session::ConsoleUser,
        widgets::{Label, Severity, format_document_path, render_document_link, render_tag},
    },
    service::{Context, documents},
};

const OUTCOME: Label = ("结果", "Outcome");
const KIND: Label = ("类型", "Kind");
const OPERATOR: Label = ("经手人", "Operator");

pub(super) const HEADINGS: [Label; 6] =
    [("单号", "Number"), OUTCOME, KIND, ("内容", "Content"), OPERATOR, ("发生时间", "Occurred")];

pub(in crate::http::console) fn build_routes() -> Router<Context> {
    Router::new().route(DOCUMENTS.path, get(show_page))
}

async fn show_page(user: ConsoleUser) -> PageResult<Response> {
    let filters = vec![
        Filter::Choice("outcome", OUTCOME, StoredOutcome::list_choices()),
        Filter::Choice("kind", KIND, KINDS.into()),
        Filter::Text("operator", ("经手人全名", "Operator's full name")),
        Filter::Text("terminal", ("终端", "Terminal")),
        Filter::Date("from", ("发生日期从", "Occurred from")),
        Filter::Date("to", ("发生日期至", "Occurred until")),
    ];
    let search_label = (
        "单号的任何一段、商品、学员、课次编号、经手人或日期；多项用空格分隔",
        "Any part of a number, an item, a pupil, a lesson ID, an operator or a date; separate several with spaces",
    );
    let mut list = List::new(&user, "documents", search_label, filters)?;
    let doc_no = list_number_parts(&list.query.search).iter().find_map(|part| part.parse::<DocNo>().ok());
    if let Some(doc_no) = &doc_no
        && documents::has_document(&user.context, doc_no).await?
    {
        return Ok(Redirect::to(&format_document_path(doc_no.as_str())).into_response());
    }
    let mut words = Vec::from_iter(list.query.search.split_whitespace());
    if let Some((index, date)) = words.iter().enumerate().find_map(|(index, word)| Some((index, parse_date(word)?))) {
        words.remove(index);
        list.query.search = words.join(" ");
        list.restrict_dates(Some(date), Some(date));
    }
    let (page, unindexed_count) = documents::search_documents(&user.context, &list.query).await?;
    let is_number_missing = doc_no.is_some() && page.total == 0;
    let wrap = |list| {
        html! {
            @if unindexed_count > 0 {
                p.notice.warn role="status" {
                    (user.t(
                        format!("还有 {unindexed_count} 张单据正在建立索引，暂时只能按完整单号查找。请稍后刷新。"),
                        format!("Documents still being indexed, and found only by their whole number: {unindexed_count}. Reload shortly."),
                    ))
                }
            }
            @if is_number_missing { p.notice.warn { (user.select_label(super::document::NOT_RECEIVED)) } }
            (list)
        }
    };
    list.respond((&DOCUMENTS, None), &HEADINGS, page.map(|document| create_cells(&user, &document)), wrap).await
}

/// Only a date with a four-digit year first, since other digits may be part of a number.
fn parse_date(search: &str) -> Option<NaiveDate> {
    let has_year = search.starts_with("20") && search.bytes().take_while(u8::is_ascii_digit).count() == 4;
    let formats = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日"];
    formats.iter().find_map(|format| NaiveDate::parse_from_str(search, format).ok()).filter(|_| has_year)
}

/// For [`HEADINGS`].
pub(super) fn create_cells(user: &ConsoleUser, document: &DocumentSummary) -> Vec<Cell> {
    let reason = user.language.select_stored_text(document.reason.as_deref().unwrap_or_default());
    let outcome =
        html! { (render_outcome_tag(user, document.outcome)) @if !reason.is_empty() { div.hint { (reason) } } };
    list_cells![
        Cell::new(&document.doc_no, render_document_link(&document.doc_no)),
        Cell::new(format!("{} {reason}", user.translate(document.outcome)).trim_end(), outcome),
        user.translate_kind(&document.kind),
        &document.content,
        document.operator.as_deref().unwrap_or_default(),
        user.create_time_cell(document.business_time),
    ]
}

pub(super) fn render_outcome_tag(user: &ConsoleUser, outcome: StoredOutcome) -> Markup {
    let severity = match outcome {
        StoredOutcome::Applied => Severity::Good,
        StoredOutcome::Held => Severity::Warn,
        StoredOutcome::Rejected => Severity::Bad,
    };
    render_tag(severity, user.translate(outcome))
}
