//! Users' decisions on held documents.

use serde_json::{Map, json, value::RawValue};
use stowline_protocol::check_label;

use super::{Context, balances::Balances, ingest};
use crate::{
    Decision, Error, Message, Resolution, Result,
    domain::{
        audit::{AuditAction, AuditChanges, AuditEntry, ValueChange, check_reason},
        hold::StockOverride,
        user::Actor,
        verdict::StoredVerdict,
    },
    repository::{
        Lock, audit,
        documents::{self, VerdictWriter},
        holds,
    },
    rules::{Document, Judgement, Stock, parse_request},
};

/// Refuses the decision if the hold is not open, or if its rule still cannot apply the document.
pub(crate) async fn decide_hold(
    context: &Context,
    actor: &Actor,
    hold_id: &str,
    decision: &Decision,
    stock_override: Option<StockOverride>,
) -> Result<()> {
    let Decision { resolution, by, reason } = decision;
    let (reason, action) = (check_reason(reason)?, resolution.get_audit_action());
    check_label("name of who decides", by).map_err(|error| Error::refused("处理人无效", error.to_string()))?;

    let mut tx = context.database.begin(Lock::Documents).await?;
    let now = context.now_ms();
    let hold = holds::find_open_hold(tx.connection(), hold_id).await?.ok_or_else(|| {
        Error::refused("这张单据已处理，或不在待办中", "This document is already decided, or was never held")
    })?;
    actor.require_role(hold.get_required_role())?;
    let document = documents::get_document(tx.connection(), &hold.doc_no, hold_id).await?;
    let old_balances = Balances::load(tx.connection(), &document).await?;

    let judgement = match resolution {
        Resolution::Reject => {
            Judgement::Reject(Message::new(format!("{by} 已驳回：{reason}"), format!("Rejected by {by}: {reason}")))
        }
        // A restore brings back holds that had been rejected, and then corrected on their terminal.
        _ if documents::is_replaced(tx.connection(), &document).await? => {
            return Err(Error::refused(
                "这张单据已被更正单取代，只能驳回",
                "A corrected document has replaced this one, so it can only be rejected",
            ));
        }
        Resolution::Adjust(_) | Resolution::Discrepancy if !context.settings.rules.can_adjust(&document.kind) => {
            return Err(Error::refused("这类单据只能入账或驳回", "This kind can only be applied or rejected"));
        }
        _ => match ingest::judge_single_document(context, &mut tx, &document, Some(resolution), stock_override, now)
            .await?
        {
            Judgement::Apply(result) => add_decision_to_result(result.as_deref(), action, by, reason)?,
            Judgement::Reject(message) | Judgement::Hold(_, message) => return Err(message.into()),
        },
    };
    // The library does not know the role of the user that it names.
    let decided_role = if actor.is_system() { hold.get_required_role() } else { actor.role };
    VerdictWriter::write_one(&mut tx, &document, StoredVerdict::new(&document, &judgement, Some(decided_role)), now)
        .await?;
    holds::mark_decided(&mut tx, hold_id, now).await?;
    let balance_changes = old_balances.list_changes(tx.connection(), &document).await?;
    let changes = AuditChanges {
        ended_hold: Some((hold.held_at, hold.reason)),
        ..list_adjustments(&document, resolution).into_iter().chain(balance_changes).collect()
    };
    let action = stock_override.map_or(action, StockOverride::get_audit_action);
    let entry = AuditEntry { actor: by, action, subject: &document.doc_no, detail: reason };
    audit::insert_entry_with_changes(&mut tx, entry, &changes, now).await?;
    tx.commit().await
}

fn list_adjustments(document: &Document, resolution: &Resolution) -> Vec<ValueChange> {
    let (Resolution::Adjust(quantities), Some(movement)) = (resolution, parse_request::<Stock>(document)) else {
        return Vec::new();
    };
    let lines = movement.lines.iter().zip(quantities);
    lines.map(|((sku, old), new)| ValueChange::new(sku, "qty", old, new.normalize())).collect()
}

/// Adds the member `decision` to a rule's result.
fn add_decision_to_result(result: Option<&RawValue>, action: AuditAction, by: &str, reason: &str) -> Result<Judgement> {
    let mut members: Map<_, _> = serde_json::from_str(result.map_or("{}", RawValue::get)).map_err(Error::internal)?;
    members.insert("decision".to_owned(), json!({ "action": action, "by": by, "reason": reason }));
    Judgement::applied(&members)
}
