//! The feed: applied documents by their `position`.

use serde_json::value::RawValue;
use sqlx::{FromRow, Row, any::AnyRow, error::BoxDynError, query, query_scalar};
use stowline_protocol::{DocNo, FeedEntry};

use super::Connection;
use crate::{Error, Result, domain::document::Document};

pub(crate) async fn list_entries(connection: &mut Connection, after: i64, limit: u32) -> Result<Vec<FeedEntry>> {
    let select = query("SELECT * FROM documents WHERE position > $1 ORDER BY position LIMIT $2");
    let rows = select.bind(after).bind(i64::from(limit)).fetch_all(connection).await?;
    rows.into_iter().map(|row| decode_entry(&row).map_err(Error::Internal)).collect()
}

/// The size in bytes of each entry that [`list_entries`] would return.
pub(crate) async fn list_entry_sizes(connection: &mut Connection, after: i64, limit: u32) -> Result<Vec<i64>> {
    let select = query_scalar(
        "SELECT octet_length(payload) + COALESCE(octet_length(result), 0) FROM documents
         WHERE position > $1 ORDER BY position LIMIT $2",
    );
    Ok(select.bind(after).bind(i64::from(limit)).fetch_all(connection).await?)
}

/// The position of the latest entry, or 0.
pub(crate) async fn get_last_position(connection: &mut Connection) -> Result<i64> {
    let select = query_scalar("SELECT COALESCE(MAX(position), 0) FROM documents WHERE position IS NOT NULL");
    Ok(select.fetch_one(connection).await?)
}

fn decode_entry(row: &AnyRow) -> Result<FeedEntry, BoxDynError> {
    let document = Document::from_row(row)?;
    let doc_no: DocNo = document.doc_no.parse()?;
    Ok(FeedEntry {
        position: row.try_get("position")?,
        terminal_id: doc_no.terminal_id(),
        doc_no,
        sent_by: document.sent_by.parse()?,
        install_id: document.install_id.parse()?,
        seq: document.seq,
        kind: document.kind,
        key: document.key,
        operator: document.operator,
        replaces: document.replaces.map(DocNo::try_from).transpose()?,
        created_at: document.created_at,
        occurred_at: document.occurred_at,
        applied_at: row.try_get("judged_at")?,
        payload: document.payload,
        result: row.try_get::<Option<String>, _>("result")?.map(RawValue::from_string).transpose()?,
        attachments: Vec::new(),
    })
}
