//! The audit log. An entry commits with its action, and is never changed.

use serde::{Deserialize, Serialize};

use super::macros::{from_row, text_enum};
use crate::Message;

text_enum! {
    pub(crate) enum AuditAction {
        Enroll = "enroll",
        Revoke = "revoke",
        Apply = "apply",
        Adjust = "adjust",
        Discrepancy = "discrepancy",
        ApplyNegative = "apply-negative",
        ApplyCounted = "apply-counted",
        Reject = "reject",
        Reopen = "reopen",
        Escalate = "escalate",
        Submit = "submit",
        Reconcile = "reconcile",
        Import = "import",
        UndoImport = "undo-import",
        Export = "export",
        ImportCatalog = "import-catalog",
        DeleteCatalogRows = "delete-catalog-rows",
        DeleteCatalog = "delete-catalog",
        GrantCatalog = "grant-catalog",
        RevokeCatalog = "revoke-catalog",
        SignIn = "sign-in",
        SignOut = "sign-out",
        SetUser = "set-user",
        AddUser = "add-user",
        ResetPassword = "reset-password",
        ChangeRole = "change-role",
        RemoveUser = "remove-user",
        ChangePassword = "change-password",
    }
}

pub(crate) const MAX_REASON_CHARS: usize = 500;

/// Validates and trims a reason that a user entered.
pub(crate) fn check_reason(reason: &str) -> Result<&str, Message> {
    let reason = reason.trim();
    if (1..=MAX_REASON_CHARS).contains(&reason.chars().count()) && !reason.contains('\0') {
        return Ok(reason);
    }
    Err(Message::new(
        format!("请填写原因（{MAX_REASON_CHARS} 字以内）"),
        format!("Give a reason of up to {MAX_REASON_CHARS} characters"),
    ))
}

/// An entry to be written.
pub(crate) struct AuditEntry<'a> {
    pub(crate) actor: &'a str,
    pub(crate) action: AuditAction,
    /// The target of the action: a document number, a terminal id, a user, a table, a catalog or a date.
    pub(crate) subject: &'a str,
    pub(crate) detail: &'a str,
}

from_row! {
    /// A stored entry.
    pub(crate) struct AuditRecord {
        pub(crate) acted_at: i64,
        pub(crate) actor: String,
        pub(crate) action: AuditAction,
        pub(crate) subject: String,
        pub(crate) detail: String,
        /// [`AuditChanges`], as JSON.
        pub(crate) changes: Option<String>,
    }
}

impl AuditRecord {
    pub(crate) fn parse_changes(&self) -> AuditChanges {
        self.changes.as_deref().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }
}

/// What an action changed.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct AuditChanges {
    pub(crate) values: Vec<ValueChange>,
    /// The number of further values, which are not listed.
    pub(crate) omitted_count: usize,
    pub(crate) import_id: Option<i64>,
    /// The time and the reason of the hold that a decision ended.
    pub(crate) ended_hold: Option<(i64, String)>,
}

impl FromIterator<ValueChange> for AuditChanges {
    fn from_iter<I: IntoIterator<Item = ValueChange>>(values: I) -> Self {
        Self { values: values.into_iter().filter(|value| value.old != value.new).collect(), ..Self::default() }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ValueChange {
    /// The row's id, such as a SKU. Empty if it is the entry's subject.
    pub(crate) id: String,
    pub(crate) field: String,
    /// Empty if there was no value.
    pub(crate) old: String,
    pub(crate) new: String,
}

impl ValueChange {
    pub(crate) fn new(id: &str, field: &str, old: impl ToString, new: impl ToString) -> Self {
        Self { id: id.to_owned(), field: field.to_owned(), old: old.to_string(), new: new.to_string() }
    }
}
