//! Imports of CSV and .xlsx files, as spreadsheets save them.
//!
//! `read` parses a file. `plan` restores its ids, finds what the user changed in it, and compares that with the stored
//! rows; a dry run ends there. This module writes the changes, with the record by which `undo` reverses them.
//! `catalog` imports a file with any columns into a catalog.

mod barcodes;
mod base;
mod catalog;
mod count;
mod ids;
mod merge;
mod notes;
mod plan;
mod read;
mod row_errors;
mod undo;

use chrono::{Datelike, TimeDelta};
use encoding_rs::Encoding;

use self::plan::PreparedImport;
pub(crate) use self::{
    catalog::{CatalogImportRequest, import_catalog},
    read::{check_file_size, escape_formula},
    undo::undo_import,
};
use super::{Context, catalogs};
use crate::{
    Error, ImportOptions, ImportRecord, ImportSummary, Message, Result, Role, RowChange, Table,
    domain::{
        audit::{AuditAction, AuditEntry},
        document::sanitize_text,
        import::{ImportChanges, create_audit_changes},
        ledger::StockCount,
        secret,
        user::Actor,
    },
    repository::{Lock, Transaction, audit, import_uploads, imports, snapshots, tables},
};

const IMPORT_ROLE: Role = Role::Supervisor;
const MAX_FILE_NAME_CHARS: usize = 200;
const UPLOAD_RETENTION: TimeDelta = TimeDelta::days(1);

pub(crate) struct ImportRequest {
    pub(crate) table: Table,
    pub(crate) file: Vec<u8>,
    pub(crate) encoding: &'static Encoding,
    pub(crate) options: ImportOptions,
    pub(crate) confirmation: Option<PreviewConfirmation>,
}

/// The preview that a user confirmed. The import is refused if its changes would now be others.
pub(crate) struct PreviewConfirmation {
    pub(crate) upload_id: String,
    pub(crate) digest: String,
}

/// Imports all rows of the file or none.
pub(crate) async fn import_table(context: &Context, actor: &Actor, request: ImportRequest) -> Result<ImportSummary> {
    actor.require_role(IMPORT_ROLE)?;
    let ImportRequest { table, file, encoding, options, confirmation } = request;
    let name = table.as_str();
    if !table.is_importable() {
        return Err(Error::refused(format!("{name} 只能导出"), format!("{name} can only be exported")));
    }
    let (parse_options, current_year) = (options.clone(), context.now_local().year());
    let parse = move || read::parse_file(&file, encoding, table, &parse_options, current_year);
    let parsed = tokio::task::spawn_blocking(parse).await.map_err(Error::internal)??;
    let prepared =
        PreparedImport::load(&mut *context.database.read().await?, table, parsed, &options, context.now_ms()).await?;
    if options.dry_run {
        return prepared.compute_changes(&mut *context.database.read().await?).await;
    }

    let mut tx = context.database.begin(Lock::Documents).await?;
    let (mut summary, now) = (prepared.compute_changes(tx.connection()).await?, context.now_ms());
    if let Some(confirmation) = confirmation {
        check_confirmation(&mut tx, &confirmation, &summary).await?;
    }
    let count = StockCount { counted_at: options.counted_at.unwrap_or(now), imported_at: now };
    write_changes(&mut tx, table, &summary.rows, count).await?;
    let snapshot_digest = match prepared.into_snapshot() {
        Some(snapshot) => Some(snapshots::insert_snapshot(&mut tx, table, &snapshot).await?),
        None => None,
    };
    let rows: Vec<_> = summary.rows.iter().filter(|row| row.has_effect()).cloned().collect();
    catalogs::publish_table_changes(&mut tx, table, &rows).await?;
    let record = ImportRecord {
        id: imports::get_next_id(&mut tx).await?,
        table_name: table,
        file_name: sanitize_text(&options.file_name, MAX_FILE_NAME_CHARS),
        actor: actor.name.clone(),
        imported_at: now,
        row_count: summary.row_count as i64,
        changed_row_count: rows.len() as i64,
        undone_at: None,
    };
    let audit_changes = create_audit_changes(table, record.id, &rows);
    imports::insert_import(&mut tx, &record, snapshot_digest, &ImportChanges { rows, counted_at: count.counted_at })
        .await?;
    let detail = summary.row_count.to_string();
    let entry = AuditEntry { actor: &actor.name, action: AuditAction::Import, subject: name, detail: &detail };
    audit::insert_entry_with_changes(&mut tx, entry, &audit_changes, now).await?;
    tx.commit().await?;
    summary.import_id = Some(record.id);
    Ok(summary)
}

/// Keeps a file for its preview, and returns its id.
pub(crate) async fn save_upload(context: &Context, actor: &Actor, file_name: &str, file: &[u8]) -> Result<String> {
    actor.require_role(IMPORT_ROLE)?;
    check_file_size(file.len())?;
    let (id, now) = (secret::generate()?, context.now_ms());
    let mut tx = context.database.begin(Lock::Administration).await?;
    import_uploads::delete_uploads_before(&mut tx, now - UPLOAD_RETENTION.num_milliseconds()).await?;
    import_uploads::insert_upload(&mut tx, &id, &sanitize_text(file_name, MAX_FILE_NAME_CHARS), file, now).await?;
    tx.commit().await?;
    Ok(id)
}

/// The file's name and its bytes.
pub(crate) async fn get_upload(context: &Context, actor: &Actor, id: &str) -> Result<(String, Vec<u8>)> {
    actor.require_role(IMPORT_ROLE)?;
    let upload = import_uploads::find_upload(&mut *context.database.read().await?, id).await?;
    Ok(upload.ok_or_else(describe_missing_upload)?)
}

/// Newest first.
pub(crate) async fn list_imports(context: &Context, actor: &Actor) -> Result<Vec<ImportRecord>> {
    actor.require_role(IMPORT_ROLE)?;
    imports::list_imports(&mut *context.database.read().await?).await
}

pub(crate) async fn get_import(context: &Context, actor: &Actor, id: i64) -> Result<(ImportRecord, ImportChanges)> {
    actor.require_role(IMPORT_ROLE)?;
    let import = imports::find_import(&mut *context.database.read().await?, id).await?;
    Ok(import.ok_or_else(|| describe_missing_import(id))?)
}

async fn check_confirmation(
    tx: &mut Transaction,
    confirmation: &PreviewConfirmation,
    summary: &ImportSummary,
) -> Result<()> {
    if !import_uploads::delete_upload(tx, &confirmation.upload_id).await? {
        return Err(describe_missing_upload().into());
    }
    (confirmation.digest == summary.digest).ok_or_else(|| {
        Error::refused(
            "预览之后数据已变化，未导入任何内容。请核对新的预览后再导入。",
            "The data has changed since the preview, so nothing was imported. Check the new preview, and import again.",
        )
    })
}

async fn write_changes(tx: &mut Transaction, table: Table, rows: &[RowChange], count: StockCount) -> Result<()> {
    // A ledger's rows are replaced for a whole date and campus.
    let written_rows = rows.iter().filter(|row| row.has_effect() || table == Table::Consumption);
    tables::replace_rows(tx, table, &written_rows.filter_map(|row| row.after.clone()).collect::<Vec<_>>()).await?;
    let counts = rows.iter().filter(|row| row.is_counted).map(|row| (row.get_id(), Some(count)));
    tables::set_latest_counts(tx, counts.collect()).await
}

fn describe_missing_upload() -> Message {
    Message::new(
        "这个文件已导入或已过期，如需导入请重新上传",
        "This file is already imported or has expired: upload it again if needed",
    )
}

fn describe_missing_import(id: i64) -> Message {
    Message::new(format!("没有第 {id} 次导入的记录"), format!("There is no record of import {id}"))
}
