//! Reading documents back.

use rangemap::RangeInclusiveSet;
use stowline_protocol::DocNo;

use crate::{
    model::{
        AttachmentUpload, ChangeCursor, Delivery, Document, Filter, Handover, Page, Reference, Result, Seq, Shift,
        State, UnreflectedDocument, WaitReason,
    },
    storage::{
        Store,
        column::Encode,
        connection::Connection,
        error::StorageResult,
        tables::{
            attachments::{self, UNSYNCED_SEQS_SQL},
            blocking::PausedSenderRow,
            children, deliveries, documents,
            singletons::{QueueRow, UploaderRow},
        },
    },
};

/// A key prefix with more matches than this is not looked up by its index, which would sort them all for every page.
const MAX_SORTED_MATCHES: i64 = 5000;

/// A shift's documents at one moment.
pub(crate) struct ShiftTally {
    pub synced_count: u32,
    pub unsynced_count: u32,
    /// The first [`Handover::MISSING_LIMIT`], by sequence.
    pub unsynced: Vec<Document>,
}

impl Store {
    pub(crate) fn read_documents(&self, filter: &Filter, page: Page) -> Result<Vec<Document>> {
        self.read(|connection| load_documents(connection, find_seqs(connection, filter, page)?))
    }

    /// The documents of `kind` that are not voided, and whose effects a version that reflects `reflected_seqs` lacks.
    pub(crate) fn read_unreflected_documents(
        &self,
        kind: &str,
        reflected_seqs: &RangeInclusiveSet<i64>,
    ) -> Result<Vec<UnreflectedDocument>> {
        let sql = "SELECT seq FROM deliveries WHERE seq BETWEEN ? AND ? AND kind = ? AND state <> ?";
        let pending = Filter { kind: Some(kind.to_owned()), state: Some(State::Pending), ..Filter::default() };
        self.read(|connection| {
            // A store that was rebuilt or restored uses sequences again, and what was never sent has no effect.
            let mut seqs = find_seqs(connection, &pending, Page::ALL)?;
            seqs.retain(|seq| reflected_seqs.contains(&seq.0));
            for gap in reflected_seqs.gaps(&(1..=i64::MAX - 1)) {
                seqs.extend(connection.select_values::<Seq>(sql, &[gap.start(), gap.end(), &kind, &State::Voided])?);
            }
            seqs.sort_unstable();
            let mut documents = load_documents(connection, seqs)?;
            documents.retain(|document| !(document.in_doubt && reflected_seqs.contains(&document.seq)));
            let add_payload = |document: Document| {
                Ok(UnreflectedDocument { payload: documents::get(connection, Seq(document.seq))?.payload, document })
            };
            documents.into_iter().map(add_payload).collect()
        })
    }

    pub(crate) fn read_payload(&self, doc_no: &DocNo) -> Result<Option<String>> {
        self.read(|connection| {
            documents::find_seq(connection, doc_no)?.map(|seq| Ok(documents::get(connection, seq)?.payload)).transpose()
        })
    }

    pub(crate) fn read_references(&self, doc_no: &DocNo) -> Result<Vec<Reference>> {
        self.read(|connection| {
            let child = deliveries::get(connection, documents::require_seq(connection, doc_no)?)?;
            Ok(children::read_references(connection, &child)?.into_iter().map(|(reference, _)| reference).collect())
        })
    }

    /// The current state of the documents that were submitted or changed after `from`, up to `to`.
    ///
    /// One that has changed again since `to` is reported by the next call.
    pub(crate) fn read_changes(&self, from: ChangeCursor, to: ChangeCursor) -> Result<Vec<Document>> {
        let sql = "SELECT seq FROM deliveries INDEXED BY deliveries_by_revision WHERE revision > 0 AND revision BETWEEN ? + 1 AND ?
                   UNION SELECT seq FROM deliveries WHERE seq > ? AND seq <= ?";
        self.read(|connection| {
            let mut seqs: Vec<Seq> = connection
                .select_values(sql, &[&from.last_revision, &to.last_revision, &from.last_seq, &to.last_seq])?;
            seqs.sort_unstable();
            load_documents(connection, seqs)
        })
    }

    /// A document that only an earlier backend has applied counts as neither synced nor unsynced.
    pub(crate) fn tally_shift(&self, Shift { operator, since }: &Shift) -> Result<ShiftTally> {
        const SOURCE: &str = "FROM deliveries CROSS JOIN documents USING (seq) WHERE (?1 IS NULL OR operator = ?1)";
        self.read(|connection| {
            let backend_epoch = QueueRow::load(connection)?.backend_epoch;
            let sql = format!(
                "SELECT count(*) {SOURCE} AND state = 'synced' AND coalesce(created_at >= ?2, 1) AND coalesce(applied_by = ?3, 1)
                 AND seq NOT IN ({UNSYNCED_SEQS_SQL})"
            );
            let synced_count = connection.select_value(&sql, &[operator, since, &backend_epoch])?;
            let unsynced_count = connection.select_value(&format!("SELECT count(*) {SOURCE} AND (settled_at IS NULL OR seq IN ({UNSYNCED_SEQS_SQL}))"), &[operator])?;
            let sql = format!("SELECT seq {SOURCE} AND (settled_at IS NULL OR seq IN ({UNSYNCED_SEQS_SQL})) ORDER BY deliveries.seq LIMIT ?2");
            let unsynced = load_documents(connection, connection.select_values(&sql, &[operator, &Handover::MISSING_LIMIT])?)?;
            Ok(ShiftTally { synced_count, unsynced_count, unsynced })
        })
    }
}

fn find_seqs(connection: &Connection, filter: &Filter, page: Page) -> StorageResult<Vec<Seq>> {
    // UTF-8 never contains the byte FF, so this range ends after every key that has the prefix.
    const KEY_RANGE: &str = "key >= ?3 AND key < ?3 || x'FF'";
    let Filter { doc_no, kind, key_prefix, operator, state, has_unsynced_attachment } = filter;
    let has_few_key_matches = || -> StorageResult<bool> {
        let sql = format!("SELECT count(*) < ?1 FROM (SELECT 1 FROM documents WHERE {KEY_RANGE} LIMIT ?2)");
        Ok(key_prefix.is_some()
            && connection.select_value(&sql, &[&MAX_SORTED_MATCHES, &MAX_SORTED_MATCHES, key_prefix])?)
    };
    let has_rare_state = state.is_some_and(|state| !matches!(state, State::Pending | State::Synced));
    // The first table drives the query, through its most selective index. All but the key's yield sequence order.
    let (driver, joined) = match () {
        () if doc_no.is_some() => ("documents AS driver", "deliveries"),
        () if has_few_key_matches()? => ("documents AS driver INDEXED BY documents_by_key", "deliveries"),
        () if operator.is_some() && !has_rare_state => {
            ("documents AS driver INDEXED BY documents_by_operator", "deliveries")
        }
        () if state.is_some_and(|state| state != State::Pending) => {
            ("deliveries AS driver INDEXED BY deliveries_by_state", "documents")
        }
        () => ("deliveries AS driver NOT INDEXED", "documents"),
    };
    let attachment_condition = format!("driver.seq IN ({UNSYNCED_SEQS_SQL})");
    let state_condition = state.map(|state| deliveries::format_state_condition(state, "?5"));
    let conditions = [
        (doc_no.is_some(), "doc_no = ?1"),
        (kind.is_some(), "driver.kind = ?2"),
        (key_prefix.is_some(), KEY_RANGE),
        (operator.is_some(), "operator = ?4"),
        (true, state_condition.as_deref().unwrap_or("driver.seq >= ?5")),
        (*has_unsynced_attachment, &attachment_condition),
        (true, "driver.seq < ?6"),
    ];
    let conditions: Vec<_> = conditions.into_iter().filter_map(|(is_set, sql)| is_set.then_some(sql)).collect();
    let sql = format!(
        "SELECT driver.seq FROM {driver} CROSS JOIN {joined} USING (seq) WHERE {} ORDER BY driver.seq {} LIMIT ?7",
        conditions.join(" AND "),
        if page.newest_first { "DESC" } else { "ASC" }
    );
    let (min_seq, before) = match page.after {
        Some(cursor) if page.newest_first => (0, cursor),
        cursor => (cursor.unwrap_or_default().saturating_add(1), i64::MAX),
    };
    let parameters: [&dyn Encode; 7] = [doc_no, kind, key_prefix, operator, &min_seq, &before, &page.limit];
    connection.select_values(&sql, &parameters)
}

fn load_documents(connection: &Connection, seqs: Vec<Seq>) -> StorageResult<Vec<Document>> {
    let queue_wait_reason = UploaderRow::load_report(connection)?.get_wait_reason();
    let load_document = |seq| {
        let (delivery, header) = (deliveries::get(connection, seq)?, documents::get_header(connection, seq)?);
        let uploads = if delivery.dependencies.has_attachments {
            attachments::find_by_document(connection, seq)?
        } else {
            Vec::new()
        };
        Ok(Document {
            attachments: uploads.into_iter().map(AttachmentUpload::into_status).collect(),
            unresolved: delivery.dependencies.is_unresolved && delivery.settled_at.is_none(),
            waits_for: get_wait_reason(connection, &delivery, &queue_wait_reason)?,
            occurred_at: header.get_business_time(),
            doc_no: header.doc_no,
            seq: seq.0,
            kind: delivery.kind,
            state: delivery.state,
            key: header.key,
            order_keys: delivery.order_keys,
            operator: header.operator,
            created_at: header.created_at.0,
            replaces: header.replaces,
            attempts: delivery.attempts,
            in_doubt: delivery.is_outcome_unknown,
            held: delivery.hold_id.is_some(),
            failure: delivery.failure,
            reply: delivery.reply,
        })
    };
    seqs.into_iter().map(load_document).collect()
}

fn get_wait_reason(
    connection: &Connection,
    delivery: &Delivery,
    queue_wait_reason: &WaitReason,
) -> StorageResult<Option<WaitReason>> {
    if !delivery.state.is_waiting() {
        return Ok(None);
    }
    let parent = children::find_awaited_parents(connection, delivery)?.into_iter().find(|it| it.settled_at.is_none());
    let blocker = delivery.blocked_by.map(|seq| deliveries::get(connection, seq)).transpose()?;
    let needs_user = match &blocker {
        Some(blocker) if blocker.state == State::Pending => {
            connection.find::<PausedSenderRow>("WHERE sender = ?", &[&blocker.sender])?.is_some()
        }
        other => other.is_some(),
    };
    // A child names its parent, unless something else stops it.
    let awaited = parent.filter(|parent| parent.get_root_blocker() == delivery.blocked_by).or(blocker);
    Ok(Some(match awaited {
        None => queue_wait_reason.clone(),
        Some(awaited) if awaited.seq != delivery.seq => {
            let doc_no = documents::get_header(connection, awaited.seq)?.doc_no;
            if needs_user { WaitReason::Document { doc_no } } else { WaitReason::Predecessor { doc_no } }
        }
        Some(_) if needs_user => WaitReason::SignIn { operator: delivery.sender.clone().into_operator() },
        Some(_) if *queue_wait_reason == WaitReason::Turn => WaitReason::Attachments,
        Some(_) => queue_wait_reason.clone(),
    }))
}
