//! Finding stored documents, and their history.

use std::ops::Range;

use stowline_protocol::{DocNo, ppmd::DictionaryRecord};

use super::{Context, search_index};
use crate::{
    Hold, Result,
    domain::{
        audit::AuditRecord,
        document::{Document, DocumentSummary, JudgedDocument},
        list::{ListPage, ListQuery},
        order_block::OrderBlock,
        payload_summary::PayloadSummary,
        search::list_relation_terms,
    },
    repository::{audit, documents, holds, installs, order_blocks, search},
};

/// The limit on each list in a history.
const MAX_HISTORY_ROWS: i64 = 100;

/// Everything that is stored about one number.
pub(crate) struct DocumentHistory {
    /// In the order of arrival. There are several only after a clash.
    pub(crate) versions: Vec<DocumentVersion>,
    pub(crate) replacements: Vec<DocumentSummary>,
    /// The other documents of its flow or its key, such as its void.
    pub(crate) related_documents: Vec<DocumentSummary>,
    pub(crate) audit_records: Vec<AuditRecord>,
}

pub(crate) struct DocumentVersion {
    pub(crate) judged: JudgedDocument,
    /// When it was last held.
    pub(crate) held_at: Option<i64>,
    pub(crate) open_hold: Option<Hold>,
}

/// What may wait on a terminal behind a document that is held or rejected.
pub(crate) struct BlockedBacklog {
    /// Empty if the document has no order keys, or was stored by release 0.1.0.
    pub(crate) block: OrderBlock,
    /// The terminal's whole backlog, as of `reported_at`.
    pub(crate) waiting_count: i64,
    pub(crate) reported_at: i64,
}

impl BlockedBacklog {
    pub(crate) fn may_have_documents(&self) -> bool {
        self.waiting_count > 0 || !self.block.blocked_documents.is_empty()
    }
}

/// Returns the page, and the number of recent documents that are not yet indexed and so were not searched.
pub(crate) async fn search_documents(context: &Context, query: &ListQuery) -> Result<(ListPage<DocumentSummary>, i64)> {
    let unindexed_count = search_index::prepare_search(context).await?;
    Ok((search::search_documents(&mut *context.database.read().await?, query).await?, unindexed_count))
}

pub(crate) async fn has_document(context: &Context, doc_no: &DocNo) -> Result<bool> {
    Ok(!documents::list_by_number(&mut *context.database.read().await?, doc_no, 1).await?.is_empty())
}

/// The records of a PPMd dictionary. Those that `terminal_id` did not upload itself are absent.
pub(crate) async fn list_dictionary_records(
    context: &Context,
    terminal_id: &str,
    seqs: Range<i64>,
) -> Result<Vec<DictionaryRecord>> {
    if seqs.is_empty() {
        return Ok(Vec::new());
    }
    documents::list_dictionary_records(&mut *context.database.read().await?, terminal_id, seqs).await
}

pub(crate) async fn get_history(context: &Context, doc_no: &DocNo) -> Result<DocumentHistory> {
    search_index::prepare_search(context).await?;
    let mut connection = context.database.read().await?;
    let (mut versions, mut related_documents) = (Vec::new(), Vec::new());
    for judged in documents::list_by_number(&mut connection, doc_no, MAX_HISTORY_ROWS).await? {
        let Document { kind, key, payload, fingerprint, .. } = &judged.document;
        for term in list_relation_terms(kind, key.as_deref(), &PayloadSummary::parse(payload)) {
            related_documents.extend(search::list_by_term(&mut connection, &term, MAX_HISTORY_ROWS).await?);
        }
        let held_at = holds::find_hold_time(&mut connection, fingerprint).await?;
        let open_hold = holds::find_open_hold(&mut connection, fingerprint).await?;
        versions.push(DocumentVersion { judged, held_at, open_hold });
    }
    let replacements = documents::list_replacements(&mut connection, doc_no.as_str(), MAX_HISTORY_ROWS).await?;
    let replacements: Vec<_> = replacements.into_iter().map(DocumentSummary::from).collect();
    related_documents.retain(|related| {
        related.doc_no != doc_no.as_str() && replacements.iter().all(|other| other.doc_no != related.doc_no)
    });
    let audit_records = audit::list_records_by_subject(&mut connection, doc_no.as_str()).await?;
    Ok(DocumentHistory { versions, replacements, related_documents, audit_records })
}

pub(crate) async fn get_blocked_backlog(context: &Context, document: &Document) -> Result<BlockedBacklog> {
    let mut connection = context.database.read().await?;
    let block = order_blocks::find_block(&mut connection, &document.fingerprint).await?.unwrap_or_default();
    let (waiting_count, reported_at) = installs::get_backlog(&mut connection, &document.sent_by).await?;
    Ok(BlockedBacklog { block, waiting_count, reported_at })
}
