//! Enrolling and revoking terminals and feed readers.

use axum::{
    Router,
    response::Response,
    routing::{get, post},
};
use maud::html;
use serde::Deserialize;
use stowline_protocol::TerminalId;

use crate::{
    Message,
    domain::{
        token::{Scope, TokenHolder},
        user::{MAX_NAME_CHARS, normalize_name},
    },
    http::console::{
        error::PageResult,
        form::{Completion, PostedForm},
        labels::Labeled,
        layout::TOKENS,
        list::{ACTION, Cell, Filter, List, list_cells},
        session::ConsoleUser,
        widgets::{Label, render_code},
    },
    service::{Context, tokens},
};

const REVOKE: &str = "/console/tokens/revoke";

const HOLDER: Label = ("编号", "Id");
const SCOPE: Label = ("用途", "Use");

pub(in crate::http::console) fn build_routes() -> Router<Context> {
    Router::new().route(TOKENS.path, get(show_page).post(handle_enroll)).route(REVOKE, post(handle_revoke))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HolderInput {
    scope: Scope,
    holder: String,
}

async fn show_page(user: ConsoleUser) -> PageResult<Response> {
    let list = List::new(&user, "tokens", HOLDER, vec![Filter::Choice("scope", SCOPE, Scope::list_choices())])?;
    let mut holders = tokens::list_holders(&user.context, &user.actor).await?;
    holders.retain(|entry| {
        list.query.matches_search([&entry.holder]) && list.query.matches_filter("scope", entry.scope.as_str())
    });
    let page = list.query.select_page(holders).map(|TokenHolder { scope, holder, token_count, last_issued_at }| {
        let form = user.create_form(REVOKE).with_id("scope", scope.as_str()).with_id("holder", &holder);
        let effect = html! { p.hint { (user.t("它的所有令牌立即失效。", "All of its tokens stop working at once.")) } };
        list_cells![
            Cell::new(&holder, render_code(&holder)),
            user.translate(scope),
            token_count,
            user.create_time_cell(last_issued_at),
            Cell::new("", form.render_collapsed(("吊销", "Revoke"), effect)),
        ]
    });
    let form = user.create_form(TOKENS.path);
    let holder_label =
        ("终端编号（1 至 6 位字母或数字）或系统名称", "Terminal id (1 to 6 letters or digits) or reader's name");
    let enroll_form = form.render(html! {
        (form.render_select(SCOPE, "scope", &Scope::list_choices(), Scope::Terminal.as_str()))
        (form.render_text_input(holder_label, "holder", MAX_NAME_CHARS))
        button.primary { (user.t("发放令牌", "Issue a token")) }
    });
    let headings = [HOLDER, SCOPE, ("有效令牌", "Valid tokens"), ("最近发放", "Last issued"), ACTION];
    list.respond((&TOKENS, None), &headings, page, |list| html! { section.card { (enroll_form) } (list) }).await
}

pub(super) fn parse_terminal_id(text: &str) -> Result<TerminalId, Message> {
    text.parse::<TerminalId>().map_err(|error| Message::new("终端编号须为 1 至 6 位字母或数字", error.to_string()))
}

async fn handle_enroll(
    PostedForm { user, input: HolderInput { scope, holder }, .. }: PostedForm<HolderInput>,
) -> PageResult<Completion> {
    user.require_role(TOKENS.role)?;
    let holder = match scope {
        Scope::Feed => normalize_name(&holder)?,
        Scope::Terminal => parse_terminal_id(&holder)?.to_string(),
    };
    let holders = tokens::list_holders(&user.context, &user.actor).await?;
    let note = holders.iter().any(|other| other.scope == scope && other.holder == holder).then(|| {
        Message::new(
            "它之前已登记过，原有令牌仍然有效。",
            "It was already enrolled, and its earlier tokens stay valid.",
        )
    });
    let token = tokens::issue_token(&user.context, &user.actor, scope, &holder).await?;
    let completion =
        Completion::new(TOKENS.path, format!("这是 {holder} 的令牌。"), format!("This is the token for {holder}."));
    Ok(completion.with_notes(note).with_secret(token))
}

async fn handle_revoke(
    PostedForm { user, input: HolderInput { scope, holder }, .. }: PostedForm<HolderInput>,
) -> PageResult<Completion> {
    tokens::revoke_tokens(&user.context, &user.actor, scope, &holder).await?;
    Ok(Completion::new(
        TOKENS.path,
        format!("已吊销 {holder} 的所有令牌。"),
        format!("Revoked every token of {holder}."),
    ))
}
