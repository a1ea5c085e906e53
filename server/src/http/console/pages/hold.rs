//! One held document, and the form that decides it.

use std::collections::HashMap;

use axum::{Router, extract::Path, http::StatusCode, routing::get};
use maud::{Markup, html};

use super::{
    attachments, blocked_backlog,
    decision_input::{Action, DecisionInput},
    document, evidence,
};
use crate::{
    Decision, Error, Hold, Message, Role,
    domain::{audit::MAX_REASON_CHARS, hold::StockOverride, identifier::IdMap, ledger::Item, verdict::StoredOutcome},
    http::console::{
        error::{PageError, PageResult},
        form::{Completion, Form, PostedForm},
        labels::Labeled,
        layout::{APPROVALS, Section, TODO},
        list::Cell,
        session::ConsoleUser,
        widgets::{Label, Severity, format_document_path},
    },
    rules::{Attendance, Cause, Document, Movement, Stock, parse_request},
    service::{
        Context, decisions,
        documents::{self, BlockedBacklog},
        holds,
    },
};

pub(in crate::http::console) fn build_routes() -> Router<Context> {
    Router::new().route(&format_path("{hold_id}"), get(show_page).post(handle_decision))
}

pub(super) fn format_path(hold_id: &str) -> String {
    format!("/console/holds/{hold_id}")
}

pub(super) fn create_tags_cell(user: &ConsoleUser, hold: &Hold, is_shortage_resolved: bool) -> Cell {
    let tags = [
        Some((Severity::Warn, user.translate(hold.cause))),
        hold.escalated_at.map(|_| (Severity::Bad, user.t("已转主管", "Escalated"))),
        is_shortage_resolved.then(|| (Severity::Good, user.t("现已充足", "Now covered"))),
    ];
    Cell::from_tags(tags.into_iter().flatten())
}

/// An open hold with the current data that its decision depends on.
struct HoldContext {
    hold: Hold,
    document: Document,
    /// Set if its quantities can be adjusted.
    movement: Option<Movement>,
    items: IdMap<Item>,
    item_names: HashMap<String, String>,
    is_counted_since: bool,
    is_shortage_resolved: bool,
    backlog: BlockedBacklog,
}

impl HoldContext {
    async fn load(context: &Context, hold_id: &str) -> PageResult<Option<Self>> {
        let Some(hold) = holds::find_open_hold(context, hold_id).await? else { return Ok(None) };
        let document = holds::find_held_document(context, hold_id).await?.ok_or_else(create_not_found_error)?;
        let movement = parse_request::<Stock>(&document).filter(|_| context.settings.rules.can_adjust(&document.kind));
        let skus = movement.iter().flat_map(|movement| &movement.lines).map(|(sku, _)| sku.as_str()).collect();
        let (items, item_names) = holds::load_items(context, skus).await?;
        let is_counted_since = items.iter().any(|(_, item)| Stock::needs_count_decision(item, &document));
        let is_shortage_resolved = holds::is_shortage_resolved(context, &hold, &document).await?;
        let backlog = documents::get_blocked_backlog(context, &document).await?;
        Ok(Some(Self { hold, document, movement, items, item_names, is_counted_since, is_shortage_resolved, backlog }))
    }

    /// Differs if the page would now give the user other grounds for a decision.
    fn format_state(&self) -> String {
        format!("{} {} {}", self.hold.held_at, self.is_counted_since, self.is_shortage_resolved)
    }

    fn get_section(&self) -> &'static Section {
        if self.hold.cause == Cause::Approval { &APPROVALS } else { &TODO }
    }

    fn list_actions(&self) -> Vec<(Action, Label)> {
        let is_short = self.movement.as_ref().is_some_and(|movement| movement.is_short_of_stock(&self.items));
        let find_label = |action| match action {
            Action::Apply if self.hold.cause == Cause::Approval => Some(("批准", "Approve")),
            Action::Apply => Some(("按原单入账", "Apply as it is")),
            Action::Counted => self.is_counted_since.then_some((
                "盘点已包含此单：入账，但不改变已盘点的库存",
                "The count includes it: apply it without moving the counted stock",
            )),
            Action::Adjust => self.movement.as_ref().map(|_| ("按调整后的数量入账", "Apply the adjusted quantities")),
            Action::Negative => is_short.then_some((
                "入库单尚未到达：先入账并放行后续单据，允许库存暂时为负",
                "A receipt is still to come: apply it, release what waits behind it, and let stock go negative",
            )),
            Action::Discrepancy => is_short.then_some((
                "货已出库：扣完现有库存，其余记为库存差异",
                "The goods left: take what is in stock, and record the rest as a discrepancy",
            )),
            Action::Reject => Some(("驳回", "Reject")),
        };
        Action::ALL.iter().filter_map(|&action| Some((action, find_label(action)?))).collect()
    }
}

fn create_not_found_error() -> PageError {
    PageError::new(StatusCode::NOT_FOUND, "没有这张待处理的单据", "There is no such held document")
}

async fn handle_decision(
    Path(hold_id): Path<String>,
    PostedForm { user, input, fields }: PostedForm<DecisionInput>,
) -> PageResult<Completion> {
    user.require_role(Role::Lead)?;
    let held = HoldContext::load(&user.context, &hold_id).await?.ok_or_else(|| {
        Message::new(
            "这张单据已有人处理，你的决定没有执行。处理结果见下方。",
            "This document is already decided, so your decision was not applied. Its history is below.",
        )
    })?;
    user.require_role(held.hold.get_required_role())?;
    if input.state.as_ref().is_some_and(|state| *state != held.format_state()) {
        return Err(Message::new(
            "打开页面之后，库存、课时或这张单据已有变化，你的决定没有执行。请核对后重新提交。",
            "The balance or this hold has changed since you opened the page, so nothing was done. Check it, and decide again.",
        )
        .into());
    }
    let action = input.action.filter(|action| held.list_actions().iter().any(|(offered, _)| offered == action));
    let action = action.ok_or_else(|| Message::new("请选择处理方式", "Choose what to do"))?;
    let (resolution, stock_override, mut warnings) = input.parse_resolution(action, held.movement.as_ref())?;
    let blocking_warning = (action == Action::Reject && held.backlog.may_have_documents())
        .then(blocked_backlog::describe_rejection_effect);
    warnings.extend(blocking_warning.clone());
    fields.require_confirmation(&warnings)?;

    let (zh, en) = stock_override.map_or(resolution.get_audit_action(), StockOverride::get_audit_action).get_label();
    let decision = Decision { resolution, by: user.actor.name.clone(), reason: input.reason };
    decisions::decide_hold(&user.context, &user.actor, &hold_id, &decision, stock_override).await.map_err(|error| {
        match error {
            Error::Refused(Message { zh, en }) => {
                Error::refused(format!("未能处理。{zh}"), format!("Not decided. {en}"))
            }
            error => error,
        }
    })?;
    let doc_no = &held.hold.doc_no;
    Ok(Completion::new(held.get_section().path, format!("{doc_no}：已{zh}。"), format!("{doc_no}: {en}."))
        .with_notes(blocking_warning))
}

async fn show_page(user: ConsoleUser, Path(hold_id): Path<String>) -> PageResult {
    let Some(held) = HoldContext::load(&user.context, &hold_id).await? else {
        let decided = holds::find_held_document(&user.context, &hold_id).await?.ok_or_else(create_not_found_error)?;
        return document::render_page(&user, &decided.doc_no.parse().map_err(Error::internal)?).await;
    };
    let HoldContext { hold, document, .. } = &held;
    let form = user.create_form(&format_path(&hold_id));
    let may_decide = user.actor.role >= hold.get_required_role();
    let evidence = html! {
        @if let Some(movement) = &held.movement {
            (evidence::render_stock(&user, movement, &held.items, &held.item_names, may_decide.then_some(&form)))
        }
        @if let Some(request) = parse_request::<Attendance>(document) { (evidence::render_attendance(&user, &request).await?) }
        (render_notices(&user, &held))
    };
    let content = html! {
        section.card {
            p.lead { (create_tags_cell(&user, hold, held.is_shortage_resolved)) (user.language.select_stored_text(&hold.reason)) }
            p {
                a href=(format_document_path(&hold.doc_no)) {
                    @if hold.cause == Cause::Clash { (user.t("对比同号的单据", "Compare the documents with this number")) }
                    @else { (user.t("查看经过和相关单据", "History and related documents")) }
                }
            }
            (document::render_details(&user, document))
        }
        (attachments::render_section(&user, document).await?)
        @if may_decide {
            div.sheet { (form.render(html! { (evidence) (render_decision_fields(&user, &form, &held)) })) }
        } @else {
            (evidence)
            p.hint { (user.t("处理这张单据需要的角色：", "Deciding this needs the role: ")) (user.translate(hold.get_required_role())) }
        }
    };
    user.render_titled_page(held.get_section(), &hold.doc_no, content).await
}

fn render_notices(user: &ConsoleUser, held: &HoldContext) -> Markup {
    html! {
        @if held.is_shortage_resolved {
            p.notice.good {
                (user.t("上面的不足是挂起时的情况。现在余量已够，可以按原单入账。", "The shortage above is out of date: the current balance covers this document."))
            }
        }
        @if held.is_counted_since {
            p.notice.bad {
                (user.t(
                    "此单之后导入过盘点数。若盘点时货物已出入库，再按原单入账会重复计算。",
                    "A count was imported after this movement. If the count includes it, applying it as it is moves the stock twice.",
                ))
            }
        }
        (blocked_backlog::render_notice(user, &held.backlog, StoredOutcome::Held))
    }
}

fn render_decision_fields(user: &ConsoleUser, form: &Form<'_>, held: &HoldContext) -> Markup {
    let reason_label = (
        "原因（500 字以内；记录在案，并发给终端）",
        "Reason (up to 500 characters; goes on record, and to the terminal)",
    );
    html! {
        input type="hidden" name="state" value=(held.format_state());
        // Radio buttons, since with a button for each the Enter key would choose the first.
        fieldset.card.stacked aria-label=(user.t("处理方式", "Decision")) {
            @for (action, label) in held.list_actions() {
                label.choice {
                    input type="radio" name="action" value=(action.as_str()) checked[form.get_value("action", "") == action.as_str()] required;
                    (user.select_label(label))
                }
            }
            (form.render_text_input(reason_label, "reason", MAX_REASON_CHARS))
            (form.render_confirmation())
            button.primary { (user.t("提交", "Decide")) }
        }
    }
}
