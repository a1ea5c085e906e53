//! A batch and its records, with the checks that need no stored verdict.

use std::mem;

use stowline_protocol::{
    AttachmentInfo, Batch, ContentError, DocNo, Outcome, Record, Sender, Verdict, check_attachments, check_labels,
    check_payload, limits,
};

use crate::{
    Message,
    domain::document::{CONSOLE_TERMINAL_ID, sanitize_text},
    rules::{Cause, Document, Judgement},
};

pub(super) struct IncomingBatch {
    pub(super) sender: Sender,
    pub(super) documents: Vec<IncomingDocument>,
    pub(super) is_dry_run: bool,
    pub(super) received_at: i64,
}

impl IncomingBatch {
    pub(super) fn new(Batch { sender, records, dry_run }: Batch, now: i64) -> Self {
        let documents = records.into_iter().map(|record| IncomingDocument::new(record, &sender, now)).collect();
        Self { sender, documents, is_dry_run: dry_run, received_at: now }
    }

    /// False for a dry run, which is rolled back, and for a batch with another terminal's numbers, whose verdicts depend
    /// on what that terminal's requests have stored.
    pub(super) fn can_share_transaction(&self) -> bool {
        !self.is_dry_run && self.documents.iter().all(|incoming| incoming.find_foreign_terminal_id().is_none())
    }
}

pub(super) struct IncomingDocument {
    pub(super) doc_no: DocNo,
    pub(super) document: Document,
    pub(super) order_keys: Vec<String>,
    /// Empty if any declaration is invalid.
    pub(super) attachments: Vec<AttachmentInfo>,
    /// Whether the sender's installation created it, and did not import it from another store.
    pub(super) is_from_sender_install: bool,
    /// Whether it has the console's terminal id or install id.
    pub(super) has_reserved_identity: bool,
    content_error: Option<ContentError>,
}

impl IncomingDocument {
    fn new(mut record: Record, sender: &Sender, now: i64) -> Self {
        let attachments_check = check_attachments(&record.attachments);
        let attachments = if attachments_check.is_ok() { mem::take(&mut record.attachments) } else { Vec::new() };
        let content_error =
            check_labels(&record.kind, record.key.as_deref(), &record.order_keys, record.operator.as_deref())
                .and_then(|()| check_payload(&record.payload))
                .and(attachments_check)
                .err();
        let is_from_sender_install = record.install_id == sender.install_id;
        let has_reserved_identity =
            record.install_id.is_nil() || record.doc_no.as_str().starts_with(CONSOLE_TERMINAL_ID);
        let (doc_no, order_keys) = (record.doc_no.clone(), mem::take(&mut record.order_keys));
        let mut document = Document::from_record(record, &sender.terminal_id, now);
        if content_error.is_some() {
            // Its rejection is stored like any other, with as much of its content as the database accepts.
            let labels = [Some(&mut document.kind), document.key.as_mut(), document.operator.as_mut()];
            labels.into_iter().flatten().for_each(|label| *label = sanitize_text(label, limits::LABEL_BYTES));
            document.payload = sanitize_text(&document.payload, limits::PAYLOAD_BYTES);
        }
        Self { doc_no, document, order_keys, attachments, is_from_sender_install, has_reserved_identity, content_error }
    }

    /// The terminal id in its number, if that is not the sender's.
    pub(super) fn find_foreign_terminal_id(&self) -> Option<&str> {
        let terminal_id = &self.doc_no.as_str()[..self.document.sent_by.len()];
        (terminal_id != self.document.sent_by).then_some(terminal_id)
    }

    pub(super) fn check_content(&self) -> Option<Judgement> {
        Some(Judgement::Reject(Message::new("单据内容不合要求", self.content_error.as_ref()?.to_string())))
    }

    /// Holds a document with another terminal's number, unless it comes from one of that terminal's installations, as
    /// after a rescue or a rename. A terminal that has never made a request has no installation to compare with.
    pub(super) fn check_number_owner(&self, known_installs: &[(String, String)]) -> Option<Judgement> {
        let owner = self.find_foreign_terminal_id()?;
        let mut owner_installs = known_installs.iter().filter(|(terminal_id, _)| terminal_id == owner).peekable();
        owner_installs.peek()?;
        let sent_by = &self.document.sent_by;
        owner_installs.all(|(_, install_id)| *install_id != self.document.install_id).then(|| {
            let zh = format!("终端 {sent_by} 上传了 {owner} 的单号，但该单据并非来自 {owner}");
            let en = format!("Terminal {sent_by} sent a number of {owner}, from no known installation of {owner}");
            Judgement::Hold(Cause::Clash, Message::new(zh, en))
        })
    }

    /// A verdict that is not stored.
    pub(super) fn create_transient_verdict(&self, outcome: Outcome, reason: Option<Message>) -> Verdict {
        let (doc_no, reason) = (self.doc_no.clone(), reason.map(|reason| reason.to_string()));
        Verdict { doc_no, outcome, duplicate: false, reason, result: None, hold_id: None }
    }
}
