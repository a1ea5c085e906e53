//! Granting catalogs to terminals, and revoking them.

use axum::{
    Router,
    response::Response,
    routing::{get, post},
};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    catalogs::{CATALOG, ROW_COUNT, create_name_cell, render_tabs},
    tokens::parse_terminal_id,
};
use crate::{
    CatalogGrant, CatalogSummary, RowFilter,
    domain::user::MAX_NAME_CHARS,
    http::console::{
        error::PageResult,
        form::{Completion, PostedForm},
        layout::{CATALOG_GRANTS, CATALOGS},
        list::{ACTION, Cell, List, list_cells},
        session::ConsoleUser,
        widgets::{Label, render_code},
    },
    service::{Context, catalogs},
};

const REVOKE: &str = "/console/catalogs/grants/revoke";

const TERMINAL: Label = ("终端", "Terminal");

pub(in crate::http::console) fn build_routes() -> Router<Context> {
    Router::new().route(CATALOG_GRANTS.path, get(show_grants).post(handle_grant)).route(REVOKE, post(handle_revoke))
}

async fn show_grants(user: ConsoleUser) -> PageResult<Response> {
    let list = List::new(&user, "catalog-grants", ("终端、目录或条件", "Terminal, catalog or condition"), Vec::new())?;
    let mut grants = catalogs::list_grants(&user.context, &user.actor).await?;
    grants.retain(|grant| list.query.matches_search([&grant.terminal_id, &grant.catalog, &grant.filter.to_string()]));
    let page = list.query.select_page(grants).map(|grant| create_cells(&user, grant));
    let form = render_grant_form(&user, &catalogs::list_catalogs(&user.context, &user.actor).await?);
    let headings = [TERMINAL, CATALOG, ("条件", "Condition"), ROW_COUNT, ("授权时间", "Granted"), ACTION];
    let wrap = |list| html! { (render_tabs(&user)) section.card { (form) } (list) };
    list.respond((&CATALOGS, Some(user.select_label(CATALOG_GRANTS.label))), &headings, page, wrap).await
}

fn create_cells(user: &ConsoleUser, grant: CatalogGrant) -> Vec<Cell> {
    let CatalogGrant { terminal_id, catalog, filter, row_count, granted_at, .. } = grant;
    let form = user.create_form(REVOKE).with_id("terminal", &terminal_id).with_id("catalog", &catalog);
    let effect = html! { p.hint { (user.t("该终端不再收到更新。", "The terminal gets no further updates.")) } };
    list_cells![
        Cell::new(&terminal_id, render_code(&terminal_id)),
        create_name_cell(&catalog),
        if filter.is_empty() { user.t("全部", "All rows").to_owned() } else { filter.to_string() },
        row_count,
        user.create_time_cell(granted_at),
        Cell::new("", form.render_collapsed(("撤销", "Revoke"), effect)),
    ]
}

fn render_grant_form(user: &ConsoleUser, summaries: &[CatalogSummary]) -> Markup {
    let form = user.create_form(CATALOG_GRANTS.path);
    form.render(html! {
        (form.render_text_input(TERMINAL, "terminal", MAX_NAME_CHARS))
        label {
            (user.select_label(CATALOG))
            select name="catalog" {
                @for CatalogSummary { name, .. } in summaries {
                    option value=(name) selected[name == form.get_value("catalog", "")] { (name) }
                }
            }
        }
        label.grow {
            (user.t("条件，每行一个 字段=值（留空为全部）", "Conditions, one FIELD=VALUE on each line (empty means all rows)"))
            textarea name="conditions" rows="2" placeholder="campus=East" { (form.get_value("conditions", "")) }
        }
        button.primary { (user.t("授权", "Grant")) }
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GrantInput {
    terminal: String,
    catalog: String,
    #[serde(default)]
    conditions: String,
}

async fn handle_grant(PostedForm { user, input, .. }: PostedForm<GrantInput>) -> PageResult<Completion> {
    user.require_role(CATALOG_GRANTS.role)?;
    let (terminal_id, name) = (parse_terminal_id(&input.terminal)?, input.catalog);
    let filter = RowFilter::parse(input.conditions.lines().filter(|line| !line.trim().is_empty()))?;
    let grant = catalogs::grant_catalog(&user.context, &user.actor, &terminal_id, &name, &filter).await?;
    let zh = format!("已将 {name} 授权给 {terminal_id}，共 {} 行。", grant.row_count);
    let en = format!("Granted {name} to {terminal_id}. Rows: {}.", grant.row_count);
    Ok(Completion::new(CATALOG_GRANTS.path, zh, en).with_notes(grant.list_warnings()))
}

async fn handle_revoke(PostedForm { user, input, .. }: PostedForm<GrantInput>) -> PageResult<Completion> {
    let (terminal_id, name) = (parse_terminal_id(&input.terminal)?, input.catalog);
    catalogs::revoke_catalog(&user.context, &user.actor, &terminal_id, &name).await?;
    let (zh, en) = (format!("已撤销 {terminal_id} 对 {name} 的授权。"), format!("Revoked {name} from {terminal_id}."));
    Ok(Completion::new(CATALOG_GRANTS.path, zh, en))
}
