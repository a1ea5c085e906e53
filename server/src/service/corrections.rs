//! Documents that are created in the console. They pass through the same rules and feed as a terminal's.

use std::collections::HashMap;

use chrono::{NaiveDate, Timelike};
use serde_json::json;
use stowline_protocol::{DocNo, Record};
use uuid::Uuid;

use super::{Context, balances::Balances, ingest};
use crate::{
    Difference, Error, Finding, Hold, Result, Role,
    domain::{
        audit::{AuditAction, AuditEntry, check_reason},
        document::CONSOLE_TERMINAL_ID,
        identifier::compute_match_key,
        report::FindingSet,
        user::Actor,
        verdict::StoredVerdict,
    },
    repository::{
        Connection, Lock, Transaction, audit,
        documents::{self, VerdictWriter},
        holds, reports,
    },
    rules::{Attendance, Document, Judgement, parse_request},
};

/// The kind of the document that corrects `difference`.
fn get_correction_kind(difference: Difference) -> &'static str {
    match difference {
        Difference::MissingDeduction => Attendance::VOID,
        Difference::MissingCheckIn => Attendance::MAKE_UP,
        Difference::Doubled => Attendance::REFUND,
    }
}

/// Creates and judges the document that corrects `finding`, unless the current data no longer has that difference. A
/// rejection is an error, and stores nothing. Returns the document, and whether it is held.
pub(crate) async fn submit_correction(
    context: &Context,
    actor: &Actor,
    date: NaiveDate,
    finding: &Finding,
    reason: &str,
) -> Result<(Document, bool)> {
    actor.require_role(Role::Lead)?;
    let reason = check_reason(reason)?;
    let Finding { lesson_id, student_id, difference, .. } = finding;
    let kind = get_correction_kind(*difference);
    let payload = json!({ "lessonId": lesson_id, "studentId": student_id, "date": date, "reason": reason }).to_string();
    let mut tx = context.database.begin(Lock::Documents).await?;
    let current_reports = reports::load_sources(tx.connection(), &date.to_string()).await?.compare();
    if !FindingSet::new(&current_reports).contains(finding) {
        return Err(Error::refused(
            format!("对账之后数据已变化，学员 {student_id} 已没有这项差异。请重新对账。"),
            format!(
                "The data has changed since the report, and pupil {student_id} no longer has this difference. Reconcile again."
            ),
        ));
    }
    if let Some(Hold { doc_no, .. }) =
        HeldCorrections::load(tx.connection(), &date.to_string()).await?.find_hold(finding)
    {
        return Err(Error::refused(
            format!("学员 {student_id} 的这节课已有单据 {doc_no} 等待审批，请先处理该单。"),
            format!(
                "{doc_no} already awaits approval for pupil {student_id} and this lesson. Decide that document first."
            ),
        ));
    }
    let now = context.now_ms();
    let seq = documents::get_last_console_seq(tx.connection()).await? + 1;
    let doc_no = allocate_number(context, &mut tx).await?;
    let sent_by = doc_no.terminal_id();
    let record = Record {
        doc_no,
        install_id: Uuid::nil(),
        seq,
        created_at: now,
        occurred_at: None,
        kind: kind.to_owned(),
        key: None,
        order_keys: Vec::new(),
        attachments: Vec::new(),
        operator: Some(actor.name.clone()),
        replaces: None,
        round: 0,
        payload,
    };
    let document = Document::from_record(record, &sent_by, now);

    let old_balances = Balances::load(tx.connection(), &document).await?;
    let judgement = ingest::judge_single_document(context, &mut tx, &document, None, None, now).await?;
    if let Judgement::Reject(message) = judgement {
        return Err(message.into());
    }
    VerdictWriter::write_one(&mut tx, &document, StoredVerdict::new(&document, &judgement, None), now).await?;
    let entry =
        AuditEntry { actor: &actor.name, action: AuditAction::Submit, subject: &document.doc_no, detail: reason };
    let changes = old_balances.list_changes(tx.connection(), &document).await?.into_iter().collect();
    audit::insert_entry_with_changes(&mut tx, entry, &changes, now).await?;
    tx.commit().await?;
    Ok((document, matches!(judgement, Judgement::Hold(..))))
}

/// The open holds of one date's attendance documents, by kind and the match keys of lesson and pupil.
pub(crate) struct HeldCorrections(HashMap<[String; 3], Hold>);

impl HeldCorrections {
    pub(super) async fn load(connection: &mut Connection, date: &str) -> Result<Self> {
        let mut open_holds = holds::list_open_holds(connection).await?;
        open_holds
            .retain(|hold| Difference::ALL.iter().any(|&difference| get_correction_kind(difference) == hold.kind));
        let hold_ids = open_holds.iter().map(|hold| hold.hold_id.as_str()).collect();
        let documents = holds::load_documents(connection, hold_ids).await?;
        let documents: HashMap<_, _> = documents.iter().map(|document| (&document.fingerprint, document)).collect();
        let entries = open_holds.into_iter().filter_map(|hold| {
            let key = parse_request::<Attendance>(documents.get(&hold.hold_id)?)?.key;
            (key.date == date).then(|| (Self::compute_key(&hold.kind, &key.lesson_id, &key.student_id), hold))
        });
        Ok(Self(entries.collect()))
    }

    /// The hold of a document that would correct `finding`.
    pub(crate) fn find_hold(&self, finding: &Finding) -> Option<&Hold> {
        self.0.get(&Self::compute_key(get_correction_kind(finding.difference), &finding.lesson_id, &finding.student_id))
    }

    fn compute_key(kind: &str, lesson_id: &str, student_id: &str) -> [String; 3] {
        [kind.to_owned(), compute_match_key(lesson_id), compute_match_key(student_id)]
    }
}

/// The serial is at least the time of day in tenths of a second, so that a restore does not reuse a number.
async fn allocate_number(context: &Context, tx: &mut Transaction) -> Result<DocNo> {
    let now = context.now_local();
    let format_number = |serial: u32| format!("{CONSOLE_TERMINAL_ID}{}{serial:06}", now.format("%y%m%d"));
    let (first, last) = (format_number(0), format_number(DocNo::MAX_SERIAL));
    let previous = documents::find_last_console_number(tx.connection(), &first, &last).await?;
    let serial = previous.map_or(1, |previous| previous.serial() + 1).max(now.num_seconds_from_midnight() * 10);
    format_number(serial).parse().map_err(Error::internal)
}
