//! Listing and exporting tables.

use super::{Context, import::escape_formula};
use crate::{
    Error, Result, Role, Table,
    domain::{
        audit::{AuditAction, AuditEntry},
        list::{ListPage, ListQuery},
        table::TableSnapshot,
        user::Actor,
    },
    repository::{Lock, audit, snapshots, tables},
};

/// The least role that may export a table or a list.
pub(crate) const EXPORT_ROLE: Role = Role::Supervisor;

pub(crate) async fn list_page(context: &Context, table: Table, query: &ListQuery) -> Result<ListPage<Vec<String>>> {
    tables::list_page(&mut *context.database.read().await?, table, query).await
}

pub(crate) async fn export_table(context: &Context, actor: &Actor, table: Table) -> Result<String> {
    actor.require_role(EXPORT_ROLE)?;
    let rows = tables::list_rows(&mut *context.database.read().await?, table).await?;
    export_rows(context, actor, table.as_str(), &table.get_headers(), rows).await
}

/// Formats the rows of the list or table `name` as CSV, and records the export. Rows of a table with a balance are also
/// kept as a snapshot, since they may be edited and imported.
pub(crate) async fn export_rows(
    context: &Context,
    actor: &Actor,
    name: &str,
    headers: &[&str],
    rows: Vec<Vec<String>>,
) -> Result<String> {
    actor.require_role(EXPORT_ROLE)?;
    let table = name.parse::<Table>().ok();
    let required_count = table.map_or(headers.len(), Table::count_required_columns);
    let has_optional_values = rows.iter().flat_map(|cells| &cells[required_count..]).any(|cell| !cell.is_empty());
    let column_count = if has_optional_values { headers.len() } else { required_count };
    let mut csv = csv::Writer::from_writer(Vec::new());
    csv.write_record(&headers[..column_count]).map_err(Error::internal)?;
    for cells in &rows {
        csv.write_record(cells[..column_count].iter().cloned().map(escape_formula)).map_err(Error::internal)?;
    }

    let detail = rows.len().to_string();
    let mut tx = context.database.begin(Lock::Administration).await?;
    if let Some(table) = table.filter(|table| table.get_balance_index().is_some()) {
        let rows = rows.into_iter().map(|cells| cells.into_iter().map(Some).collect()).collect();
        snapshots::insert_snapshot(&mut tx, table, &TableSnapshot { is_export: true, rows }).await?;
    }
    let entry = AuditEntry { actor: &actor.name, action: AuditAction::Export, subject: name, detail: &detail };
    audit::insert_entry(&mut tx, entry, context.now_ms()).await?;
    tx.commit().await?;
    String::from_utf8(csv.into_inner().map_err(Error::internal)?).map_err(Error::internal)
}
