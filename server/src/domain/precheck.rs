//! The checks that come before a document's rule: replays, number clashes, replacements and users' earlier decisions.

use std::collections::HashMap;

use super::{
    document::Document,
    hold::Cause,
    hold_history::HoldHistory,
    verdict::{Judgement, StoredOutcome, StoredVerdict},
};
use crate::{Message, Role};

/// The verdicts that concern a batch, including those that the batch itself has produced.
#[derive(Default)]
pub(crate) struct VerdictIndex {
    by_number: HashMap<String, Vec<StoredVerdict>>,
    by_replaced_number: HashMap<String, Vec<StoredVerdict>>,
    /// The documents that the sender saw held before a restore.
    restored_holds: HoldHistory,
}

impl VerdictIndex {
    /// `verdicts` must include those with the batch's numbers, with the numbers that it replaces, and of every document
    /// that replaces one of either.
    pub(crate) fn new(verdicts: Vec<StoredVerdict>) -> Self {
        let mut index = Self::default();
        verdicts.into_iter().for_each(|verdict| index.upsert(verdict));
        index
    }

    /// Call it before each sender's documents.
    pub(crate) fn set_restored_holds(&mut self, restored_holds: HoldHistory) {
        self.restored_holds = restored_holds;
    }

    /// A new verdict is final for the rest of its batch, whatever round a second copy has.
    pub(crate) fn insert_new(&mut self, verdict: &StoredVerdict) {
        self.upsert(StoredVerdict { round: i64::MAX, ..verdict.clone() });
    }

    /// The stored verdict, unless it is a rejection that a user has since asked to retry.
    pub(crate) fn find_replay_verdict(&self, document: &Document) -> Option<&StoredVerdict> {
        self.find_own_verdict(document)
            .filter(|verdict| verdict.outcome != StoredOutcome::Rejected || document.round <= verdict.round)
    }

    /// The role of the user whose rejection `document` would reverse, as a retry or as a replacement.
    pub(crate) fn find_rejecting_role(&self, document: &Document) -> Option<Role> {
        let verdicts = [self.find_own_verdict(document), self.find_original(document)].into_iter().flatten();
        verdicts
            .filter(|verdict| verdict.outcome == StoredOutcome::Rejected)
            .filter_map(|verdict| verdict.required_role)
            .max()
    }

    /// The least role that may decide `document`, if an earlier decision or hold sets one.
    pub(crate) fn find_required_role(&self, document: &Document) -> Option<Role> {
        self.find_rejecting_role(document).max(self.find_restored_role(document))
    }

    /// The judgement of a document that is not a replay, or `None` if that is up to its rule.
    pub(crate) fn check_document(&self, document: &Document) -> Option<Judgement> {
        let hold = |zh: String, en: String| Some(Judgement::Hold(Cause::Conflict, Message::new(zh, en)));
        let replacements = || self.list_replacements(&document.doc_no);
        // After a clash a number belongs to two documents, and a replacement refers to that of its own installation.
        if let Some(StoredVerdict { doc_no, .. }) = replacements().find(|other| other.install_id == document.install_id)
        {
            return Some(Judgement::Reject(Message::new(
                format!("这张单据已被更正单 {doc_no} 取代"),
                format!("This document was replaced by {doc_no}"),
            )));
        }
        if self.has_clash(document) {
            let message = Message::new("另一张单据已使用此单号", "Another document already has this number");
            return Some(Judgement::Hold(Cause::Clash, message));
        }
        if self.find_rejecting_role(document).is_some() {
            return hold(
                "此单或其原单已被人工驳回，再次提交须重新审批".into(),
                "A user rejected this document or the one that it replaces, so it needs a new decision".into(),
            );
        }
        if self.find_restored_role(document).is_some() {
            return hold(
                // The sync token does not show whether it comes from this receiver before a restore, or from another.
                "此单或其原单曾待人工处理，但本服务器没有处理记录，请重新处理".into(),
                "This document or the one that it replaces was held earlier, and this receiver has no record of the \
                 decision: decide it again"
                    .into(),
            );
        }
        let original = self.find_original(document).filter(|original| original.outcome == StoredOutcome::Applied);
        let siblings = document.replaces.iter().flat_map(|replaced| self.list_replacements(replaced));
        let mut other_versions = original.into_iter().chain(siblings).chain(replacements());
        let StoredVerdict { doc_no, .. } = other_versions.find(|other| other.outcome != StoredOutcome::Rejected)?;
        hold(
            format!("同一单据的另一版本 {doc_no} 已入账或待处理"),
            format!("Another version of this document, {doc_no}, is already applied or held"),
        )
    }

    fn upsert(&mut self, verdict: StoredVerdict) {
        let upsert_into = |verdicts: &mut Vec<StoredVerdict>, verdict: StoredVerdict| {
            verdicts.retain(|other| other.fingerprint != verdict.fingerprint);
            verdicts.push(verdict);
        };
        if let Some(replaced) = verdict.replaces.clone().filter(|replaced| *replaced != verdict.doc_no) {
            upsert_into(self.by_replaced_number.entry(replaced).or_default(), verdict.clone());
        }
        upsert_into(self.by_number.entry(verdict.doc_no.clone()).or_default(), verdict);
    }

    fn list_by_number(&self, doc_no: &str) -> impl Iterator<Item = &StoredVerdict> {
        self.by_number.get(doc_no).into_iter().flatten()
    }

    fn list_replacements(&self, doc_no: &str) -> impl Iterator<Item = &StoredVerdict> {
        self.by_replaced_number.get(doc_no).into_iter().flatten()
    }

    fn find_own_verdict(&self, document: &Document) -> Option<&StoredVerdict> {
        self.list_by_number(&document.doc_no).find(|verdict| verdict.fingerprint == document.fingerprint)
    }

    /// The document that `document` replaces: that of its own installation, or after a rescue another's.
    fn find_original(&self, document: &Document) -> Option<&StoredVerdict> {
        self.list_by_number(document.replaces.as_ref()?).max_by_key(|verdict| verdict.install_id == document.install_id)
    }

    /// The role that the document or its original required before a restore lost the decision.
    fn find_restored_role(&self, document: &Document) -> Option<Role> {
        let numbers = [Some(&document.doc_no), document.replaces.as_ref()].into_iter().flatten();
        numbers.filter_map(|doc_no| self.restored_holds.find_required_role(doc_no)).max()
    }

    /// A terminal's own number is not taken from it by what another terminal sent, unless that was applied.
    fn has_clash(&self, document: &Document) -> bool {
        let is_owner = |sent_by: &str| document.doc_no.starts_with(sent_by);
        self.list_by_number(&document.doc_no).filter(|other| other.fingerprint != document.fingerprint).any(|other| {
            other.outcome == StoredOutcome::Applied || is_owner(&other.sent_by) || !is_owner(&document.sent_by)
        })
    }
}
