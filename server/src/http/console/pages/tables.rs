//! The stored tables: items and discrepancies for the warehouse, and packs, lessons and ledgers for the school.

use axum::{Router, extract::Path, response::Response, routing::get};
use maud::{Render, html};

use crate::{
    Table,
    domain::flow::FlowState,
    http::console::{
        error::PageResult,
        labels::{Labeled, list_column_labels},
        layout::{DATA, DOCUMENTS, LESSONS, STOCK},
        list::{Cell, Filter, List},
        page_url::PageUrl,
        session::ConsoleUser,
        widgets::{Label, Severity, render_document_link, render_tag},
    },
    service::{Context, tables},
};

const STOCK_TABLES: &[Table] = &[Table::Items, Table::StockDiscrepancies];
const SCHOOL_TABLES: &[Table] = &[Table::LessonPacks, Table::Timetable, Table::LessonFlows, Table::Consumption];

pub(in crate::http::console) fn build_routes() -> Router<Context> {
    Router::new().route("/console/tables/{table}", get(show_page))
}

pub(super) fn format_path(table: Table) -> String {
    format!("/console/tables/{}", table.as_str())
}

async fn show_page(user: ConsoleUser, Path(table): Path<Table>) -> PageResult<Response> {
    let (section, tabs) =
        if STOCK_TABLES.contains(&table) { (&STOCK, STOCK_TABLES) } else { (&LESSONS, SCHOOL_TABLES) };
    let headers = table.get_headers();
    let list = List::new(&user, table.as_str(), get_search_label(table), list_filters(table))?
        .with_export_headers(headers.clone());
    let page = tables::list_page(&user.context, table, &list.query).await?;
    let page =
        page.map(|cells| headers.iter().zip(cells).map(|(header, text)| create_cell(&user, header, &text)).collect());
    let wrap = |list| {
        html! {
            p.tabs {
                @for &tab in tabs { a href=(format_path(tab)) aria-current=[(tab == table).then_some("page")] { (user.translate(tab)) } }
                @if table.is_importable() && user.actor.role >= DATA.role {
                    a href=(PageUrl::new(DATA.path).with_parameter("into", table.as_str())) { (user.t("导入文件…", "Import a file…")) }
                }
            }
            (list)
        }
    };
    list.respond((section, Some(user.translate(table))), &list_column_labels(table), page, wrap).await
}

fn get_search_label(table: Table) -> Label {
    match table {
        Table::Items => ("商品编码、名称或条码", "SKU, name or barcode"),
        Table::LessonPacks => ("学员、校区或班级", "Pupil, campus or class"),
        Table::Timetable => ("课次、校区或班级", "Lesson, campus or class"),
        Table::Consumption | Table::LessonFlows => ("学员或课次", "Pupil or lesson"),
        Table::StockDiscrepancies => ("单号或商品编码", "Number or SKU"),
    }
}

fn list_filters(table: Table) -> Vec<Filter> {
    let filters =
        table.get_headers().into_iter().zip(list_column_labels(table)).filter_map(|(header, label)| match header {
            "date" => Some(Filter::Date(header, label)),
            "campus" => Some(Filter::Text(header, label)),
            "state" => Some(Filter::Choice(header, label, FlowState::list_choices())),
            "qty" | "remaining" => Some(Filter::Choice(
                "balance",
                label,
                vec![("empty", ("0 或更少", "0 or less")), ("positive", ("大于 0", "More than 0"))],
            )),
            _ => None,
        });
    filters.collect()
}

fn create_cell(user: &ConsoleUser, header: &str, text: &str) -> Cell {
    let markup = match header {
        "sku" | "studentId" | "lessonId" => {
            html! { a href=(PageUrl::new(DOCUMENTS.path).with_parameter("q", text)) { code { (text) } } }
        }
        "docNo" => render_document_link(text),
        "state" => text.parse::<FlowState>().map_or(text, |state| user.translate(state)).render(),
        "qty" | "remaining" if text == "0" || text.starts_with('-') => render_tag(Severity::Bad, text),
        _ => text.render(),
    };
    Cell::new(text, markup)
}
