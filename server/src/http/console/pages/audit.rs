//! The audit log.

use axum::{Router, response::Response, routing::get};
use maud::html;
use stowline_protocol::DocNo;

use super::import_record;
use crate::{
    Role, Table,
    domain::{
        audit::{AuditAction, AuditChanges, AuditRecord, ValueChange},
        token::Scope,
        user::SYSTEM_NAME,
    },
    http::console::{
        error::PageResult,
        labels::{Labeled, find_field_label},
        layout::AUDIT,
        list::{Cell, FROM_DATE, Filter, List, TO_DATE, list_cells},
        session::ConsoleUser,
        widgets::{Label, render_change, render_code, render_document_link},
    },
    service::{Context, audit},
};

pub(super) const ACTOR: Label = ("操作人", "Who");
pub(super) const DETAIL: Label = ("原因或说明", "Reason or detail");
pub(super) const CHANGES: Label = ("原值 → 新值", "Old → new");

pub(in crate::http::console) fn build_routes() -> Router<Context> {
    Router::new().route(AUDIT.path, get(show_page))
}

async fn show_page(user: ConsoleUser) -> PageResult<Response> {
    let action_label = ("操作", "Did");
    let filters = vec![
        Filter::Choice("action", action_label, AuditAction::list_choices()),
        Filter::Text("actor", ACTOR),
        FROM_DATE,
        TO_DATE,
    ];
    let list =
        List::new(&user, "audit", ("单号、商品、学员、用户或原因", "Number, SKU, pupil, user or reason"), filters)?;
    let page = audit::list_records(&user.context, &user.actor, &list.query).await?.map(|record| {
        let subject = match (record.subject.parse::<DocNo>(), record.subject.parse::<Table>()) {
            (Ok(_), _) => Cell::new(&record.subject, render_document_link(&record.subject)),
            (_, Ok(table)) => user.translate(table).into(),
            _ => Cell::new(&record.subject, render_code(&record.subject)),
        };
        list_cells![
            user.create_time_cell(record.acted_at),
            translate_actor(&user, &record.actor),
            user.translate(record.action),
            subject,
            translate_detail(&user, &record),
            create_changes_cell(&user, &record.parse_changes()),
        ]
    });
    list.respond(
        (&AUDIT, None),
        &[("时间", "When"), ACTOR, action_label, ("对象", "To"), DETAIL, CHANGES],
        page,
        |list| list,
    )
    .await
}

pub(super) fn translate_actor<'a>(user: &ConsoleUser, actor: &'a str) -> &'a str {
    if actor == SYSTEM_NAME { user.t("（系统）", SYSTEM_NAME) } else { actor }
}

pub(super) fn create_changes_cell(user: &ConsoleUser, changes: &AuditChanges) -> Cell {
    let values = changes.values.iter().map(|ValueChange { id, field, old, new }| {
        let label = find_field_label(field).map_or(field.as_str(), |label| user.select_label(label));
        let [old, new] = [old, new].map(|value| match value.parse::<Role>() {
            Ok(role) if field == "role" => user.translate(role),
            _ => value.as_str(),
        });
        (format!("{id} {label}").trim().to_owned(), old, new)
    });
    let omitted = (changes.omitted_count > 0).then(|| format!("… +{}", changes.omitted_count));
    let texts = values.clone().map(|(name, old, new)| format!("{name}: {old} → {new}")).chain(omitted.clone());
    let markup = html! {
        @for (name, old, new) in values { div { (name) ": " (render_change(old, new)) } }
        @if let Some(omitted) = &omitted { (omitted) " " }
        @if let Some(id) = changes.import_id { a href=(import_record::format_path(id)) { (import_record::format_title(user, id)) } }
    };
    Cell::new(texts.collect::<Vec<_>>().join("; "), markup)
}

/// Translates a detail that the receiver wrote. A user's reason is unchanged.
fn translate_detail(user: &ConsoleUser, AuditRecord { action, detail, .. }: &AuditRecord) -> String {
    let word = match action {
        AuditAction::Enroll | AuditAction::Revoke => detail.parse::<Scope>().ok().map(|scope| user.translate(scope)),
        AuditAction::SetUser => detail.parse::<Role>().ok().map(|role| user.translate(role)),
        AuditAction::Import | AuditAction::UndoImport | AuditAction::Export | AuditAction::ImportCatalog
            if !detail.is_empty() =>
        {
            return user.t(format!("{detail} 行"), format!("Rows: {detail}"));
        }
        _ => None,
    };
    word.unwrap_or(detail).to_owned()
}
