//! The table `documents`.

use std::{collections::BTreeMap, ops::Range};

use sqlx::{FromRow, Row, any::AnyRow, query, query_as, query_scalar};
use stowline_protocol::{DocNo, SeqRange, TerminalId, limits, ppmd::DictionaryRecord};
use uuid::Uuid;

use super::{Connection, Transaction, feed};
use crate::{
    Error, Result, Role,
    domain::{
        document::{CONSOLE_TERMINAL_ID, Document, JudgedDocument},
        hold::Cause,
        hold_history::HoldRange,
        verdict::{StoredOutcome, StoredVerdict},
    },
    row,
};

/// A query for [`StoredVerdict`]s, followed by `$suffix`.
macro_rules! select_verdicts {
    ($suffix:literal) => {
        concat!(
            "SELECT doc_no, fingerprint, round, outcome, reason, result, install_id, sent_by, replaces, required_role,
                 (SELECT cause FROM sync_conflict WHERE fingerprint = documents.fingerprint) AS cause
             FROM documents ",
            $suffix
        )
    };
}
pub(super) use select_verdicts;

/// Buffers new verdicts, to write them in few statements.
#[derive(Default)]
pub(crate) struct VerdictWriter<'a> {
    /// In the order judged, which becomes the order of the feed.
    entries: Vec<(&'a Document, StoredVerdict)>,
    holds: BTreeMap<&'a str, (&'a str, Cause)>,
}

impl<'a> VerdictWriter<'a> {
    /// Call it at most once for each document.
    pub(crate) fn add(&mut self, document: &'a Document, verdict: StoredVerdict) {
        if let Some(cause) = verdict.cause {
            self.holds.insert(&document.fingerprint, (&document.doc_no, cause));
        }
        self.entries.push((document, verdict));
    }

    pub(crate) async fn write_one(
        tx: &mut Transaction,
        document: &'a Document,
        verdict: StoredVerdict,
        now: i64,
    ) -> Result<()> {
        let mut writer = Self::default();
        writer.add(document, verdict);
        let last_position = feed::get_last_position(tx.connection()).await?;
        writer.write(tx, last_position, now).await
    }

    /// Stores the verdicts, assigns the feed positions after `last_position` to applied documents, and opens a hold for each held one.
    pub(crate) async fn write(self, tx: &mut Transaction, mut last_position: i64, now: i64) -> Result<()> {
        if self.entries.is_empty() {
            return Ok(());
        }
        let mut documents = Vec::with_capacity(self.entries.len());
        for (document, verdict) in &self.entries {
            let position = (verdict.outcome == StoredOutcome::Applied).then(|| {
                last_position += 1;
                last_position
            });
            documents.push(row![
                &document.doc_no,
                &document.fingerprint,
                &document.install_id,
                document.seq,
                document.created_at,
                document.occurred_at,
                &document.kind,
                document.key.as_deref(),
                document.operator.as_deref(),
                document.replaces.as_deref(),
                document.round,
                &document.sent_by,
                document.received_at,
                &document.payload,
                verdict.outcome.as_str(),
                verdict.reason.as_deref(),
                verdict.result.as_deref(),
                now,
                position,
                document.clock_skew_ms,
                verdict.required_role.map(Role::as_str),
            ]);
        }
        tx.write_rows(
            "INSERT INTO documents (doc_no, fingerprint, install_id, seq, created_at, occurred_at, kind, key, operator,
                 replaces, round, sent_by, received_at, payload, outcome, reason, result, judged_at, position,
                 clock_skew_ms, required_role)
             VALUES {rows}
             ON CONFLICT (doc_no, fingerprint) DO UPDATE SET key = excluded.key, operator = excluded.operator,
                 round = excluded.round, outcome = excluded.outcome, reason = excluded.reason, result = excluded.result,
                 judged_at = excluded.judged_at, position = excluded.position,
                 clock_skew_ms = excluded.clock_skew_ms, required_role = excluded.required_role",
            &documents,
        )
        .await?;

        let holds: Vec<_> =
            self.holds.into_iter().map(|(id, (doc_no, cause))| row![id, doc_no, cause.as_str(), now]).collect();
        tx.write_rows(
            "INSERT INTO sync_conflict (fingerprint, doc_no, cause, held_at) VALUES {rows}
             ON CONFLICT (fingerprint) DO UPDATE SET cause = excluded.cause, held_at = excluded.held_at,
                 decided_at = NULL",
            &holds,
        )
        .await
    }
}

/// The verdicts of the documents that have one of `doc_nos`, or replace one.
pub(crate) async fn list_related_verdicts(tx: &mut Transaction, doc_nos: Vec<&str>) -> Result<Vec<StoredVerdict>> {
    const SQL: &str = concat!(
        select_verdicts!("WHERE doc_no IN ({keys}) UNION ALL "),
        select_verdicts!("WHERE replaces IN ({keys})")
    );
    tx.select_by_keys(SQL, doc_nos).await
}

/// Raises the required role of the documents in `range` that `sent_by` uploaded and that are held.
pub(crate) async fn raise_required_role(tx: &mut Transaction, sent_by: &TerminalId, range: &HoldRange) -> Result<()> {
    let update = query(
        "UPDATE documents SET required_role = $1
         WHERE doc_no BETWEEN $2 AND $3 AND sent_by = $4 AND outcome = 'held' AND required_role <> 'admin'",
    );
    let update = update.bind(range.role.as_str()).bind(range.first.as_str()).bind(range.last.as_str());
    update.bind(sent_by.as_str()).execute(tx.connection()).await?;
    Ok(())
}

/// Up to `limit` entries of the feed before `position`, newest first.
pub(crate) async fn list_applied_before(
    connection: &mut Connection,
    position: i64,
    limit: i64,
) -> Result<Vec<JudgedDocument>> {
    let select = query_as(
        "SELECT *, CAST(NULL AS TEXT) AS cause FROM documents WHERE position < $1 ORDER BY position DESC LIMIT $2",
    );
    Ok(select.bind(position).bind(limit).fetch_all(connection).await?)
}

/// Up to `limit` ranges of an installation's sequences, from `from_seq` on, that the feed has up to `last_position`.
pub(crate) async fn list_applied_seqs(
    connection: &mut Connection,
    install_id: Uuid,
    from_seq: i64,
    last_position: i64,
    limit: i64,
) -> Result<Vec<SeqRange>> {
    // Consecutive sequences have the same distance from their rank. COALESCE keeps the feed's index out of the plan.
    let select = query_as(
        "SELECT MIN(seq), MAX(seq) FROM (
             SELECT seq, seq - DENSE_RANK() OVER (ORDER BY seq) AS distance FROM documents
             WHERE install_id = $1 AND seq >= $2 AND COALESCE(position <= $3, FALSE)
         ) AS applied GROUP BY distance ORDER BY distance LIMIT $4",
    );
    let select = select.bind(install_id.to_string()).bind(from_seq.max(0)).bind(last_position).bind(limit);
    Ok(select.fetch_all(connection).await?.into_iter().map(|(from, to)| SeqRange { from, to }).collect())
}

/// The applied records with `seqs` that `sent_by` uploaded from its most recently seen installation, in order. Where a
/// restored terminal has used a sequence again, only the record that was applied last is returned.
pub(crate) async fn list_dictionary_records(
    connection: &mut Connection,
    sent_by: &str,
    seqs: Range<i64>,
) -> Result<Vec<DictionaryRecord>> {
    let select = query_as(
        "SELECT doc_no, install_id, seq, created_at, kind, key, operator, SUBSTR(payload, 1, CAST($4 AS INTEGER))
         FROM documents
         WHERE install_id = (SELECT install_id FROM installs WHERE terminal_id = $1 ORDER BY last_seen_at DESC LIMIT 1)
             AND seq >= $2 AND seq < $3 AND sent_by = $1 AND outcome = 'applied'
         ORDER BY seq, position DESC LIMIT 64",
    );
    let select = select.bind(sent_by).bind(seqs.start).bind(seqs.end).bind(limits::DICTIONARY_PAYLOAD_CHARS as i64);
    let build_record = |(doc_no, install_id, seq, created_at, kind, key, operator, payload)| DictionaryRecord {
        doc_no,
        install_id,
        seq,
        created_at,
        kind,
        key,
        operator,
        payload,
    };
    let mut records: Vec<_> = select.fetch_all(connection).await?.into_iter().map(build_record).collect();
    records.dedup_by_key(|record| record.seq);
    Ok(records)
}

pub(crate) async fn get_document(connection: &mut Connection, doc_no: &str, fingerprint: &str) -> Result<Document> {
    let select = query_as("SELECT * FROM documents WHERE doc_no = $1 AND fingerprint = $2");
    Ok(select.bind(doc_no).bind(fingerprint).fetch_one(connection).await?)
}

/// Whether its installation has sent a replacement that is applied or held.
pub(crate) async fn is_replaced(connection: &mut Connection, document: &Document) -> Result<bool> {
    // After a clash a number belongs to two documents, and a replacement refers to that of its own installation.
    let select =
        query("SELECT 1 FROM documents WHERE replaces = $1 AND install_id = $2 AND outcome <> 'rejected' LIMIT 1");
    Ok(select.bind(&document.doc_no).bind(&document.install_id).fetch_optional(connection).await?.is_some())
}

/// The documents that replace one with this number, in the order of arrival.
pub(crate) async fn list_replacements(
    connection: &mut Connection,
    doc_no: &str,
    limit: i64,
) -> Result<Vec<JudgedDocument>> {
    let select = query_as(
        "SELECT *, CAST(NULL AS TEXT) AS cause FROM documents WHERE replaces = $1 ORDER BY received_at LIMIT $2",
    );
    Ok(select.bind(doc_no).bind(limit).fetch_all(connection).await?)
}

/// The documents with one number, in the order of arrival. There are several only after a clash.
pub(crate) async fn list_by_number(
    connection: &mut Connection,
    doc_no: &DocNo,
    limit: i64,
) -> Result<Vec<JudgedDocument>> {
    let select = query_as(
        "SELECT * FROM documents LEFT JOIN sync_conflict USING (doc_no, fingerprint)
         WHERE doc_no = $1 ORDER BY received_at, position IS NULL LIMIT $2",
    );
    Ok(select.bind(doc_no.as_str()).bind(limit).fetch_all(connection).await?)
}

/// The highest sequence of the console's documents, or 0.
pub(crate) async fn get_last_console_seq(connection: &mut Connection) -> Result<i64> {
    let select = query_scalar("SELECT COALESCE(MAX(seq), 0) FROM documents WHERE install_id = $1 AND sent_by = $2");
    Ok(select.bind(Uuid::nil().to_string()).bind(CONSOLE_TERMINAL_ID).fetch_one(connection).await?)
}

/// The highest of the console's numbers from `first` to `last`.
pub(crate) async fn find_last_console_number(
    connection: &mut Connection,
    first: &str,
    last: &str,
) -> Result<Option<DocNo>> {
    let select = query_scalar("SELECT MAX(doc_no) FROM documents WHERE doc_no BETWEEN $1 AND $2 AND sent_by = $3");
    let doc_no: Option<String> = select.bind(first).bind(last).bind(CONSOLE_TERMINAL_ID).fetch_one(connection).await?;
    doc_no.map(DocNo::try_from).transpose().map_err(Error::internal)
}

impl FromRow<'_, AnyRow> for JudgedDocument {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        let (document, verdict) = (Document::from_row(row)?, StoredVerdict::from_row(row)?);
        Ok(Self { document, verdict, judged_at: row.try_get("judged_at")? })
    }
}
