//! Judges batches of records. Verdicts, effects, feed positions and sync tokens commit together or not at all.

use std::collections::HashMap;

use stowline_protocol::{AttachmentInfo, BatchReply, Outcome, Verdict};

use super::{
    REPLY_BUDGET_BYTES,
    incoming::{IncomingBatch, IncomingDocument},
    order_blocks::find_order_blocks,
    sender::SenderState,
};
use crate::{
    Message, Result,
    domain::{
        audit::{AuditAction, AuditEntry},
        precheck::VerdictIndex,
        verdict::{StoredOutcome, StoredVerdict},
    },
    repository::{
        Transaction, audit,
        documents::{self, VerdictWriter},
        installs, order_blocks,
    },
    rules::{Case, Cause, Document, RuleExecutor},
    service::{Context, attachments},
};

/// Returns a reply for each of `batches`, which are of different terminals. A dry run must be the only one.
///
/// `tx` must hold the documents' lock, and `executor` must have parsed every document.
pub(super) async fn judge_batches(
    context: &Context,
    mut tx: Transaction,
    batches: &mut [IncomingBatch],
    executor: RuleExecutor,
) -> Result<Vec<BatchReply>> {
    let is_dry_run = batches.iter().any(|batch| batch.is_dry_run);
    let mut uploads = Vec::with_capacity(batches.len());
    for batch in batches {
        uploads.push(Upload::load(&mut tx, batch).await?);
    }
    let mut judge = BatchJudge::load(context, &mut tx, &uploads, executor).await?;
    for upload in &mut uploads {
        upload.verdicts = judge.judge_documents(upload.documents, &mut upload.sender)?;
    }
    let reopened_documents = judge.save(&mut tx).await?;
    let mut replies = Vec::with_capacity(uploads.len());
    for upload in uploads {
        replies.push(upload.save(context, &mut tx, is_dry_run).await?);
    }
    for Document { doc_no, sent_by, received_at, .. } in reopened_documents {
        let entry = AuditEntry { actor: sent_by, action: AuditAction::Reopen, subject: doc_no, detail: "" };
        audit::insert_entry(&mut tx, entry, *received_at).await?;
    }

    // A sender that has detected a restore drops its token, so the history in it is stored even by a dry run.
    if is_dry_run && replies.iter().all(|reply| !reply.restored) {
        tx.rollback().await?;
    } else {
        tx.commit().await?;
    }
    Ok(replies)
}

/// One terminal's part of the transaction.
struct Upload<'a> {
    sender: SenderState<'a>,
    /// Empty if the sender has detected a restore, since it must offer its history first.
    documents: &'a [IncomingDocument],
    verdicts: Vec<Verdict>,
    received_at: i64,
}

impl<'a> Upload<'a> {
    async fn load(tx: &mut Transaction, batch: &'a mut IncomingBatch) -> Result<Self> {
        let sender = SenderState::load(tx, &batch.sender, batch.received_at).await?;
        for incoming in batch.documents.iter_mut().filter(|incoming| incoming.is_from_sender_install) {
            incoming.document.clock_skew_ms = sender.clock_skew_ms;
        }
        let documents = if sender.is_restored { &[][..] } else { &batch.documents };
        Ok(Self { sender, documents, verdicts: Vec::new(), received_at: batch.received_at })
    }

    /// Writes what depends on the verdicts, and returns the reply.
    async fn save(self, context: &Context, tx: &mut Transaction, dry_run: bool) -> Result<BatchReply> {
        let Self { mut sender, documents, verdicts, received_at } = self;
        attachments::store_declarations(tx, list_declarations(documents, &verdicts)).await?;
        order_blocks::upsert_blocks(tx, &find_order_blocks(documents, &verdicts)).await?;
        let (receiver_id, restored) = (Some(sender.receiver_id), sender.is_restored);
        let sync_token = if restored || dry_run { None } else { Some(sender.issue_token(context)?) };
        let judged_count = verdicts.iter().filter(|verdict| verdict.outcome != Outcome::Retry).count();
        sender.save(tx, judged_count, received_at).await?;
        Ok(BatchReply { server_time: received_at, receiver_id, restored, dry_run, sync_token, verdicts })
    }
}

/// The documents that are stored and declare attachments, whatever their verdicts.
fn list_declarations<'a>(
    batch: &'a [IncomingDocument],
    verdicts: &[Verdict],
) -> Vec<(&'a Document, &'a [AttachmentInfo])> {
    let judged = batch.iter().zip(verdicts).filter(|(_, verdict)| verdict.outcome != Outcome::Retry);
    let declaring = judged.filter(|(incoming, _)| !incoming.has_reserved_identity && !incoming.attachments.is_empty());
    declaring.map(|(incoming, _)| (&incoming.document, &*incoming.attachments)).collect()
}

/// The in-memory state of one transaction, between loading and saving.
struct BatchJudge<'a> {
    context: &'a Context,
    /// Read under the lock, so that no verdict is dated before an import whose stock count it has seen.
    now: i64,
    /// The end of the feed when the transaction began.
    last_position: i64,
    executor: RuleExecutor,
    index: VerdictIndex,
    /// The installations of the other terminals whose numbers the batch has.
    foreign_installs: Vec<(String, String)>,
    writer: VerdictWriter<'a>,
    /// The documents that are held because they would reverse a user's rejection.
    reopened_documents: Vec<&'a Document>,
}

impl<'a> BatchJudge<'a> {
    async fn load(
        context: &'a Context,
        tx: &mut Transaction,
        uploads: &[Upload<'_>],
        mut executor: RuleExecutor,
    ) -> Result<Self> {
        let batch = Vec::from_iter(uploads.iter().flat_map(|upload| upload.documents));
        let replaced_numbers = batch.iter().filter_map(|incoming| incoming.document.replaces.as_deref());
        let doc_nos = batch.iter().map(|incoming| incoming.doc_no.as_str()).chain(replaced_numbers).collect();
        let index = VerdictIndex::new(documents::list_related_verdicts(tx, doc_nos).await?);
        let foreign_terminal_ids = batch.into_iter().filter_map(IncomingDocument::find_foreign_terminal_id).collect();
        let foreign_installs = installs::list_install_ids(tx, foreign_terminal_ids).await?;
        executor.load(tx).await?;
        Ok(Self {
            context,
            now: context.now_ms(),
            last_position: uploads.first().map_or(0, |upload| upload.sender.last_position),
            executor,
            index,
            foreign_installs,
            writer: VerdictWriter::default(),
            reopened_documents: Vec::new(),
        })
    }

    /// Returns a verdict for each document, up to and including the first `retry`.
    fn judge_documents(&mut self, batch: &'a [IncomingDocument], sender: &mut SenderState<'_>) -> Result<Vec<Verdict>> {
        self.index.set_restored_holds(sender.restored_holds.clone());
        let mut verdicts = Vec::with_capacity(batch.len());
        // For each blocked order key, whether only shortages block it.
        let mut blocked_keys = HashMap::<&str, bool>::new();
        let mut reply_bytes = 0;
        for incoming @ IncomingDocument { document, order_keys, .. } in batch {
            let is_blocked = order_keys
                .iter()
                .filter_map(|key| blocked_keys.get(key.as_str()))
                .any(|&is_shortage| !(is_shortage && self.context.settings.rules.is_replenishing(&document.kind)));
            if is_blocked || reply_bytes > REPLY_BUDGET_BYTES {
                verdicts.push(incoming.create_transient_verdict(Outcome::Retry, None));
                break;
            }
            if incoming.has_reserved_identity {
                let reason =
                    Message::new("单号或安装编号为控制台专用", "The number or install id is reserved for the console");
                verdicts.push(incoming.create_transient_verdict(Outcome::Rejected, Some(reason)));
                blocked_keys.extend(order_keys.iter().map(|key| (key.as_str(), false)));
                continue;
            }
            let (verdict, duplicate) = match self.index.find_replay_verdict(document) {
                Some(verdict) => (verdict.clone(), true),
                None => (self.judge_new_document(incoming)?, false),
            };
            if verdict.outcome != StoredOutcome::Applied {
                let is_shortage = verdict.outcome == StoredOutcome::Held && verdict.cause == Some(Cause::Shortage);
                blocked_keys.extend(order_keys.iter().map(|key| (key.as_str(), is_shortage)));
            }
            reply_bytes += verdict.estimate_wire_bytes();
            verdicts.push(Verdict { duplicate, ..sender.report_verdict(verdict)? });
        }
        Ok(verdicts)
    }

    fn judge_new_document(&mut self, incoming: &'a IncomingDocument) -> Result<StoredVerdict> {
        let (document, utc_offset) = (&incoming.document, self.context.settings.utc_offset);
        let precheck = incoming
            .check_content()
            .or_else(|| self.index.check_document(document))
            .or_else(|| incoming.check_number_owner(&self.foreign_installs));
        let case = Case { document, resolution: None, now: self.now, utc_offset, stock_override: None };
        let judgement = precheck.map_or_else(|| self.executor.judge(&case), Ok)?;
        let verdict = StoredVerdict::new(document, &judgement, self.index.find_required_role(document));
        if verdict.outcome == StoredOutcome::Held && self.index.find_rejecting_role(document).is_some() {
            self.reopened_documents.push(document);
        }
        self.index.insert_new(&verdict);
        self.writer.add(document, verdict.clone());
        Ok(verdict)
    }

    /// Returns `reopened_documents`.
    async fn save(self, tx: &mut Transaction) -> Result<Vec<&'a Document>> {
        self.executor.save(tx).await?;
        self.writer.write(tx, self.last_position, self.now).await?;
        Ok(self.reopened_documents)
    }
}
