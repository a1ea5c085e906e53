//! Imports a file into a catalog that is not built in. Every column becomes a member, and every value a string.

use std::collections::{BTreeSet, HashMap};

use encoding_rs::Encoding;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use stowline_protocol::check_label;

use super::{
    describe_missing_upload, ids,
    notes::list_examples,
    read::{self, ParsedFile, ParsedRow, add_line_number, describe_cell},
};
use crate::{
    CatalogImportOptions, CatalogImportSummary, ChangeCounts, Error, Message, Result,
    domain::{
        audit::{AuditAction, AuditChanges, AuditEntry, ValueChange},
        catalog::{CatalogChanges, check_custom_name},
        identifier::{IdMap, compute_match_key},
        user::Actor,
    },
    repository::{
        Connection, Lock, audit,
        catalogs::{
            self, changes,
            subsets::{self, RowScan},
        },
        import_uploads,
    },
    service::{Context, catalogs::CATALOG_ROLE},
};

/// The rows of the file that a summary has.
const SAMPLE_ROW_COUNT: usize = 20;

pub(crate) struct CatalogImportRequest {
    pub(crate) name: String,
    pub(crate) file: Vec<u8>,
    pub(crate) encoding: &'static Encoding,
    pub(crate) options: CatalogImportOptions,
    /// The console's upload that `file` came from, which the import consumes.
    pub(crate) upload_id: Option<String>,
}

/// Imports all rows of the file or none. A dry run makes the same writes, and rolls them back.
pub(crate) async fn import_catalog(
    context: &Context,
    actor: &Actor,
    request: CatalogImportRequest,
) -> Result<CatalogImportSummary> {
    actor.require_role(CATALOG_ROLE)?;
    let CatalogImportRequest { name, file, encoding, options, upload_id } = request;
    check_custom_name(&name)?;
    let key_column = select_key_column(context, &name, options.key_column.as_deref()).await?;
    let parse = move || read::parse_catalog_file(&file, encoding, &key_column);
    let (mut members, ParsedFile { mut rows, mut notes }) =
        tokio::task::spawn_blocking(parse).await.map_err(Error::internal)??;
    if options.replace && rows.is_empty() {
        return Err(Error::refused(
            format!("文件没有数据行，会清空目录 {name}"),
            format!("the file has no rows, so it would empty the catalog {name}"),
        ));
    }
    check_rounded_values(&members, &rows)?;
    notes.extend(describe_rows_without_values(&rows));

    let mut tx = context.database.begin(Lock::Documents).await?;
    let mut catalog = catalogs::find_or_insert_catalog(&mut tx, &name, &members[0]).await?;
    let stored_rows = load_rows(tx.connection(), &name).await?;
    let stored_keys: Vec<_> = stored_rows.iter().map(|(key, _)| key.clone()).collect();
    notes.extend(ids::restore_ids(&mut rows, 0, &members[0], &stored_keys)?);
    apply_stored_spellings(&mut members, &stored_rows)?;
    let changes = merge_rows(&members, &rows, &stored_rows, options.replace)?;
    let counts = changes::write_changes(&mut tx, &mut catalog, &changes).await?;
    let sample_rows = rows.iter().take(SAMPLE_ROW_COUNT).map(|row| row.cells.iter().flatten().cloned().collect());
    let summary =
        CatalogImportSummary { row_count: rows.len(), counts, members, sample_rows: sample_rows.collect(), notes };
    if options.dry_run {
        return tx.rollback().await.map(|()| summary);
    }

    if let Some(upload_id) = upload_id
        && !import_uploads::delete_upload(&mut tx, &upload_id).await?
    {
        return Err(describe_missing_upload().into());
    }
    let detail = summary.row_count.to_string();
    let entry = AuditEntry { actor: &actor.name, action: AuditAction::ImportCatalog, subject: &name, detail: &detail };
    audit::insert_entry_with_changes(&mut tx, entry, &create_audit_changes(counts), context.now_ms()).await?;
    tx.commit().await?;
    Ok(summary)
}

async fn select_key_column(context: &Context, name: &str, requested: Option<&str>) -> Result<String> {
    let stored = catalogs::find_catalog(&mut *context.database.read().await?, name).await?;
    match (requested.map(str::trim), stored) {
        (Some(key), _) if check_label("key", key).is_ok() && key.contains(char::is_alphanumeric) => Ok(key.to_owned()),
        (None, Some(catalog)) => Ok(catalog.key_member),
        _ => Err(Error::refused(
            format!("请为目录 {name} 指定主键列，即能唯一确定一行的那一列的列名"),
            format!("the catalog {name} needs the header that identifies a row: choose the key column"),
        )),
    }
}

/// Refuses a value such as `6.9E+12`, whose digits a spreadsheet has dropped. Keys are checked against stored ones.
fn check_rounded_values(members: &[String], rows: &[ParsedRow]) -> Result<(), Message> {
    // A spreadsheet's default format switches to an exponent at 12 digits.
    let is_rounding = |exponent| exponent >= 11;
    for row in rows {
        for (index, value) in row.cells.iter().flatten().enumerate().skip(1) {
            if value.split_once("E+").is_some_and(|(_, exponent)| exponent.parse::<u32>().is_ok_and(is_rounding))
                && ids::is_scientific(value)
                && !row.literal_columns.contains(&index)
                && let Some(problem) = ids::describe_artefact(value, true)
            {
                return Err(add_line_number(row.line_number, &describe_cell(&members[index], value, &problem)));
            }
        }
    }
    Ok(())
}

/// A row with only a key may be a footer, such as the author's name.
fn describe_rows_without_values(rows: &[ParsedRow]) -> Option<Message> {
    let keys = rows.iter().filter_map(|row| {
        let (key, values) = row.cells.split_first()?;
        key.as_deref().filter(|_| !values.is_empty() && values.iter().flatten().all(String::is_empty))
    });
    let (count, examples) = (keys.clone().count(), list_examples(keys));
    (count > 0).then(|| {
        Message::new(
            format!("{count} 行只有主键，没有其他内容，也会导入：{examples}"),
            format!("rows that have only a key, and that are imported too ({count}): {examples}"),
        )
    })
}

/// Gives the header `Region` the spelling of a stored member `region`, by which grants and apps know it.
fn apply_stored_spellings(members: &mut [String], stored_rows: &IdMap<String>) -> Result<()> {
    let mut stored_members = BTreeSet::new();
    for (_, json) in stored_rows.iter() {
        let row: HashMap<String, IgnoredAny> = serde_json::from_str(json).map_err(Error::internal)?;
        stored_members.extend(row.into_keys());
    }
    let new_indexes = Vec::from_iter((1..members.len()).filter(|&index| !stored_members.contains(&members[index])));
    for index in new_indexes {
        let match_key = compute_match_key(&members[index]);
        let is_same = |stored: &&String| compute_match_key(stored) == match_key && !members.contains(stored);
        if let Some(stored) = stored_members.iter().find(is_same) {
            members[index].clone_from(stored);
        }
    }
    Ok(())
}

/// The JSON of each row.
async fn load_rows(connection: &mut Connection, name: &str) -> Result<IdMap<String>> {
    let mut scan = RowScan::new(&subsets::get_whole_subset(connection, name).await?);
    let mut rows = IdMap::default();
    while let Some(chunk) = scan.read_chunk(connection).await? {
        chunk.into_iter().for_each(|row| rows.insert(row.key, row.content));
    }
    Ok(rows)
}

/// With `replace`, the rows and members that the file lacks are deleted. Otherwise they stay.
fn merge_rows(
    members: &[String],
    rows: &[ParsedRow],
    stored_rows: &IdMap<String>,
    replace: bool,
) -> Result<CatalogChanges> {
    let deletions = stored_rows.iter().filter(|_| replace).map(|(key, _)| (key.clone(), None));
    let (mut changes, mut line_by_key) = (CatalogChanges::from_iter(deletions), HashMap::new());
    for row in rows {
        let file_key = row.cells[0].as_deref().unwrap_or_default();
        let stored = stored_rows.resolve(file_key).map_err(|message| add_line_number(row.line_number, &message))?;
        let unique_key = stored.map_or_else(|| compute_match_key(file_key), |(key, _)| key.to_owned());
        if let Some(earlier) = line_by_key.insert(unique_key, row.line_number) {
            return Err(add_line_number(row.line_number, &ids::describe_repeated_id(file_key, earlier)).into());
        }
        let mut object = match stored {
            Some((_, json)) if !replace => serde_json::from_str(json).map_err(Error::internal)?,
            _ => Map::new(),
        };
        let key = stored.map_or(file_key, |(key, _)| key);
        let values = [key].into_iter().chain(row.cells.iter().flatten().skip(1).map(String::as_str));
        object.extend(members.iter().cloned().zip(values.map(Value::from)));
        changes.insert(key.to_owned(), Some(Value::Object(object).to_string()));
    }
    Ok(changes)
}

fn create_audit_changes(ChangeCounts { added, changed, deleted }: ChangeCounts) -> AuditChanges {
    let counts = [("addedRows", added), ("changedRows", changed), ("deletedRows", deleted)];
    counts
        .into_iter()
        .filter(|(_, count)| *count > 0)
        .map(|(field, count)| ValueChange::new("", field, "", count))
        .collect()
}
