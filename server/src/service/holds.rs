//! Held documents, and the current data that a user needs to decide them.

use std::{collections::HashMap, slice};

use super::{Context, search_index};
use crate::{
    Hold, Result,
    domain::{
        flow::FlowKey,
        hold::HoldQueue,
        identifier::IdMap,
        ledger::{AttendanceLedger, Item},
        list::{ListPage, ListQuery},
        payload_summary::PayloadSummary,
    },
    repository::{holds, ledgers},
    rules::{Attendance, Cause, Document, Stock, parse_request},
};

/// Documents that are read at once, which bounds the memory for their payloads.
const STATUS_CHUNK_ROWS: usize = 128;

pub(crate) async fn list_open_holds(context: &Context) -> Result<Vec<Hold>> {
    holds::list_open_holds(&mut *context.database.read().await?).await
}

/// An open hold, with its document.
pub(crate) struct HoldStatus {
    pub(crate) hold: Hold,
    /// Its lines or its lesson, in one line.
    pub(crate) content: String,
    pub(crate) is_shortage_resolved: bool,
}

pub(crate) async fn list_queue(context: &Context, queue: HoldQueue, query: &ListQuery) -> Result<ListPage<HoldStatus>> {
    if !query.search.is_empty() {
        search_index::prepare_search(context).await?;
    }
    let ListPage { rows: holds, total, is_total_exact } =
        holds::list_queue(&mut *context.database.read().await?, queue, query).await?;
    let mut rows = Vec::new();
    for holds in holds.chunks(STATUS_CHUNK_ROWS) {
        let hold_ids = holds.iter().map(|hold| hold.hold_id.as_str()).collect();
        let documents = holds::load_documents(&mut *context.database.read().await?, hold_ids).await?;
        let covered_ids = list_covered_documents(context, &documents).await?;
        rows.extend(holds.iter().map(|hold| {
            let document = documents.iter().find(|document| document.fingerprint == hold.hold_id);
            HoldStatus {
                hold: hold.clone(),
                content: document
                    .map(|document| PayloadSummary::parse(&document.payload).describe())
                    .unwrap_or_default(),
                is_shortage_resolved: hold.cause == Cause::Shortage && covered_ids.contains(&hold.hold_id.as_str()),
            }
        }));
    }
    Ok(ListPage { rows, total, is_total_exact })
}

/// Whether `document` is held for a shortage, and the current stock or lesson balance covers it.
pub(crate) async fn is_shortage_resolved(context: &Context, hold: &Hold, document: &Document) -> Result<bool> {
    Ok(hold.cause == Cause::Shortage && !list_covered_documents(context, slice::from_ref(document)).await?.is_empty())
}

/// The fingerprints of those `documents` that the current balances cover, each taken alone.
async fn list_covered_documents<'a>(context: &Context, documents: &'a [Document]) -> Result<Vec<&'a str>> {
    let movements: Vec<_> = documents.iter().map(parse_request::<Stock>).collect();
    let requests: Vec<_> = documents.iter().map(parse_request::<Attendance>).collect();
    let skus = movements.iter().flatten().flat_map(|movement| &movement.lines).map(|(sku, _)| sku.as_str()).collect();
    let flow_keys: Vec<_> = requests.iter().flatten().map(|request| &request.key).collect();
    let mut connection = context.database.read().await?;
    let items = ledgers::load_items(&mut connection, skus).await?;
    let packs = ledgers::load_attendance(&mut connection, &flow_keys).await?.packs;
    let has_lessons = |student_id| matches!(packs.resolve(student_id), Ok(Some((_, pack))) if pack.remaining > 0);
    let is_covered = |&index: &usize| {
        movements[index].as_ref().is_some_and(|movement| !movement.is_short_of_stock(&items))
            || requests[index].as_ref().is_some_and(|request| has_lessons(&request.key.student_id))
    };
    Ok((0..documents.len()).filter(is_covered).map(|index| documents[index].fingerprint.as_str()).collect())
}

pub(crate) async fn find_open_hold(context: &Context, hold_id: &str) -> Result<Option<Hold>> {
    holds::find_open_hold(&mut *context.database.read().await?, hold_id).await
}

/// The document of a hold, whether it is open or decided.
pub(crate) async fn find_held_document(context: &Context, hold_id: &str) -> Result<Option<Document>> {
    Ok(holds::load_documents(&mut *context.database.read().await?, vec![hold_id]).await?.pop())
}

/// The items that `skus` refer to, and their names by SKU.
pub(crate) async fn load_items(context: &Context, skus: Vec<&str>) -> Result<(IdMap<Item>, HashMap<String, String>)> {
    let mut connection = context.database.read().await?;
    let items = ledgers::load_items(&mut connection, skus).await?;
    let names = ledgers::load_item_names(&mut connection, items.iter().map(|(sku, _)| sku.as_str()).collect()).await?;
    Ok((items, names))
}

pub(crate) async fn load_attendance(context: &Context, key: &FlowKey) -> Result<AttendanceLedger> {
    ledgers::load_attendance(&mut *context.database.read().await?, &[key]).await
}
