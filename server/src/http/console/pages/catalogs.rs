//! The list of catalogs, and the rows of one that is not built in.

use axum::{
    Router,
    response::Response,
    routing::{get, post},
};
use maud::{Markup, html};
use serde::Deserialize;

use super::{catalog_import, tables};
use crate::{
    CatalogSummary,
    domain::catalog::BuiltInCatalog,
    http::console::{
        error::PageResult,
        form::{Completion, PostedForm},
        layout::{CATALOG_GRANTS, CATALOGS},
        list::{ACTION, Cell, List, list_cells},
        page_url::PageUrl,
        session::ConsoleUser,
        widgets::{Label, render_code},
    },
    service::{Context, catalogs},
};

const ROWS: &str = "/console/catalogs/rows";
const DELETE: &str = "/console/catalogs/delete";

pub(super) const CATALOG: Label = ("目录", "Catalog");
pub(super) const ROW_COUNT: Label = ("行数", "Rows");
const KEY: Label = ("主键", "Key");

pub(in crate::http::console) fn build_routes() -> Router<Context> {
    Router::new()
        .route(CATALOGS.path, get(show_catalogs).post(catalog_import::handle_upload))
        .route(ROWS, get(show_rows).post(handle_delete_row))
        .route(DELETE, post(handle_delete_catalog))
}

/// The rows of a built-in catalog are on the page of its table.
pub(super) fn format_url(name: &str) -> PageUrl {
    match name.parse::<BuiltInCatalog>() {
        Ok(built_in) => PageUrl::new(&tables::format_path(built_in.get_table())),
        Err(_) => PageUrl::new(ROWS).with_parameter("catalog", name),
    }
}

pub(super) fn create_name_cell(name: &str) -> Cell {
    Cell::new(name, html! { a href=(format_url(name)) { code { (name) } } })
}

/// Links between this page and the grants, for a user who may open both.
pub(super) fn render_tabs(user: &ConsoleUser) -> Markup {
    html! {
        @if user.actor.role >= CATALOG_GRANTS.role {
            p.tabs {
                @for tab in [CATALOGS, CATALOG_GRANTS] {
                    a href=(tab.path) aria-current=[(tab.path == user.url.path).then_some("page")] { (user.select_label(tab.label)) }
                }
            }
        }
    }
}

async fn show_catalogs(user: ConsoleUser) -> PageResult<Response> {
    let list = List::new(&user, "catalogs", CATALOG, Vec::new())?;
    let mut summaries = catalogs::list_catalogs(&user.context, &user.actor).await?;
    summaries.retain(|summary| list.query.matches_search([&summary.name]));
    let page = list.query.select_page(summaries).map(|CatalogSummary { name, key_member, row_count }| {
        let may_delete = name.parse::<BuiltInCatalog>().is_err() && user.actor.role >= CATALOG_GRANTS.role;
        let effect =
            html! { p.hint { (user.t("它的所有行和授权都会删除。", "All of its rows and grants are deleted.")) } };
        let form = user.create_form(DELETE).with_id("catalog", &name).render_collapsed(("删除", "Delete"), effect);
        list_cells![create_name_cell(&name), key_member, row_count, Cell::new("", html! { @if may_delete { (form) } })]
    });
    let wrap = |list| html! { (render_tabs(&user)) (catalog_import::render_upload_form(&user)) (list) };
    list.respond((&CATALOGS, None), &[CATALOG, KEY, ROW_COUNT, ACTION], page, wrap).await
}

async fn show_rows(user: ConsoleUser) -> PageResult<Response> {
    let (name, content_label) = (user.url.get_parameter("catalog"), ("内容", "Content"));
    let list = List::new(&user, "catalog-rows", content_label, Vec::new())?;
    let page = catalogs::list_rows(&user.context, &user.actor, name, &list.query).await?.map(|(key, content)| {
        let form = user.create_form(ROWS).with_id("catalog", name).with_id("key", &key);
        let action = Cell::new("", form.render_collapsed(("删除", "Delete"), Markup::default()));
        list_cells![Cell::new(&key, render_code(&key)), content, action]
    });
    list.respond((&CATALOGS, Some(name)), &[KEY, content_label, ACTION], page, |list| list).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RowInput {
    catalog: String,
    key: String,
}

async fn handle_delete_row(
    PostedForm { user, input: RowInput { catalog, key }, .. }: PostedForm<RowInput>,
) -> PageResult<Completion> {
    catalogs::delete_rows(&user.context, &user.actor, &catalog, std::slice::from_ref(&key)).await?;
    Ok(Completion::new(format_url(&catalog), format!("已删除 {key}。"), format!("Deleted the row {key}.")))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CatalogInput {
    catalog: String,
}

async fn handle_delete_catalog(
    PostedForm { user, input: CatalogInput { catalog }, .. }: PostedForm<CatalogInput>,
) -> PageResult<Completion> {
    catalogs::delete_catalog(&user.context, &user.actor, &catalog).await?;
    Ok(Completion::new(CATALOGS.path, format!("已删除目录 {catalog}。"), format!("Deleted the catalog {catalog}.")))
}
