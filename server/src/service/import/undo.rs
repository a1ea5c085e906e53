//! Reverses an import. The result is as if it had not been made: documents since then keep their effect.

use std::collections::{BTreeSet, HashMap, HashSet};

use rust_decimal::Decimal;

use super::{IMPORT_ROLE, count, describe_missing_import};
use crate::{
    Error, ImportRecord, Result, RowChange, Table,
    domain::{
        audit::{AuditAction, AuditEntry},
        import::{ImportChanges, create_audit_changes},
        user::Actor,
    },
    repository::{Connection, Lock, Transaction, audit, imports, tables},
    rules::PostedLine,
    service::{Context, catalogs},
};

/// Returns the number of rows that were restored.
pub(crate) async fn undo_import(context: &Context, actor: &Actor, id: i64) -> Result<usize> {
    actor.require_role(IMPORT_ROLE)?;
    let mut tx = context.database.begin(Lock::Documents).await?;
    let (record, changes) =
        imports::find_import(tx.connection(), id).await?.ok_or_else(|| describe_missing_import(id))?;
    if record.undone_at.is_some() {
        return Err(Error::refused(format!("第 {id} 次导入已撤销"), format!("Import {id} is already undone")));
    }
    check_later_imports(tx.connection(), &record, &changes.rows).await?;
    let (table, now) = (record.table_name, context.now_ms());
    let reversals = match table {
        Table::Consumption => restore_ledger_rows(&mut tx, &changes.rows).await?,
        _ => restore_rows(&mut tx, &record, &changes).await?,
    };
    catalogs::publish_table_changes(&mut tx, table, &reversals).await?;
    imports::mark_undone(&mut tx, id, now).await?;
    let detail = reversals.len().to_string();
    let entry =
        AuditEntry { actor: &actor.name, action: AuditAction::UndoImport, subject: table.as_str(), detail: &detail };
    audit::insert_entry_with_changes(&mut tx, entry, &create_audit_changes(table, id, &reversals), now).await?;
    tx.commit().await?;
    Ok(reversals.len())
}

/// The cells that identify a row. For a ledger, those of its date and campus.
fn get_key(table: Table, cells: &[String]) -> &[String] {
    match table {
        Table::Consumption => &cells[2..],
        Table::Timetable => &cells[..2],
        _ => &cells[..1],
    }
}

async fn check_later_imports(connection: &mut Connection, record: &ImportRecord, rows: &[RowChange]) -> Result<()> {
    let table = record.table_name;
    let keys: HashSet<_> = rows.iter().map(|row| get_key(table, row.get_cells())).collect();
    let mut later_imports = imports::list_imports(connection).await?;
    later_imports.retain(|later| later.id > record.id && later.table_name == table && later.undone_at.is_none());
    for ImportRecord { id, .. } in later_imports {
        let later_rows =
            imports::find_import(connection, id).await?.map(|(_, changes)| changes.rows).unwrap_or_default();
        if let Some(key) = later_rows.iter().map(|row| get_key(table, row.get_cells())).find(|key| keys.contains(key)) {
            let key = key.join(" ");
            return Err(Error::refused(
                format!("之后的第 {id} 次导入又修改了 {key}，请先撤销那一次"),
                format!("The later import {id} changed {key} again: undo that one first"),
            ));
        }
    }
    Ok(())
}

fn create_reversal(current: Option<Vec<String>>, restored: Option<Vec<String>>) -> RowChange {
    RowChange { before: current, after: restored, ..RowChange::default() }
}

async fn restore_ledger_rows(tx: &mut Transaction, rows: &[RowChange]) -> Result<Vec<RowChange>> {
    let table = Table::Consumption;
    let keys: HashSet<_> = rows.iter().map(|row| get_key(table, row.get_cells())).collect();
    let dates: BTreeSet<_> = keys.iter().map(|key| key[0].as_str()).collect();
    let mut ledger = tables::list_rows_on_dates(tx.connection(), table, &dates).await?;
    ledger.retain(|cells| keys.contains(get_key(table, cells)));
    tables::delete_rows(tx, table, &ledger).await?;

    let mut added_counts = HashMap::<_, usize>::new();
    rows.iter().filter_map(|row| row.after.as_ref()).for_each(|cells| *added_counts.entry(cells).or_default() += 1);
    ledger.retain(|cells| added_counts.get_mut(cells).filter(|count| **count > 0).map(|count| *count -= 1).is_none());
    ledger.extend(rows.iter().filter_map(|row| row.before.clone()));
    tables::replace_rows(tx, table, &ledger).await?;
    Ok(rows.iter().map(|row| create_reversal(row.after.clone(), row.before.clone())).collect())
}

async fn restore_rows(tx: &mut Transaction, record: &ImportRecord, changes: &ImportChanges) -> Result<Vec<RowChange>> {
    let table = record.table_name;
    let uncounted_movements = sum_uncounted_movements(tx.connection(), record, changes).await?;
    let stored_rows = tables::list_rows(tx.connection(), table).await?;
    let stored_rows: HashMap<_, _> = stored_rows.iter().map(|cells| (get_key(table, cells), cells)).collect();
    let mut reversals = Vec::new();
    for row in &changes.rows {
        let Some(&current) = stored_rows.get(get_key(table, row.get_cells())) else { continue };
        let mut restored = row.before.clone();
        if let Some(index) = table.get_balance_index() {
            let parse_balance = |cells: &[String]| cells[index].parse::<Decimal>().map_err(Error::internal);
            let (id, current_balance) = (row.get_id(), parse_balance(current)?);
            let moved = current_balance - parse_balance(row.get_cells())?
                + uncounted_movements.get(id).unwrap_or(&Decimal::ZERO);
            let balance = (restored.as_deref().map_or(Ok(Decimal::ZERO), parse_balance)? + moved).normalize();
            match &mut restored {
                None if !moved.is_zero() => {
                    return Err(Error::refused(
                        format!("{id} 是这次导入新增的，之后已有单据使用，不能撤销。请导入正确的值来更正。"),
                        format!(
                            "This import added {id}, and documents have used it since. Import the right values instead."
                        ),
                    ));
                }
                Some(_) if balance < current_balance.min(Decimal::ZERO) && !moved.is_zero() => {
                    return Err(Error::refused(
                        format!("导入之后已有单据扣减，撤销会使 {id} 变为 {balance}。请导入正确的值来更正。"),
                        format!(
                            "Documents since the import would leave {id} at {balance}. Import the right values instead."
                        ),
                    ));
                }
                Some(cells) => cells[index] = balance.to_string(),
                None => {}
            }
        }
        reversals.push(create_reversal(Some(current.clone()), restored));
    }
    let added_rows = reversals.iter().filter(|row| row.after.is_none()).filter_map(|row| row.before.clone());
    tables::delete_rows(tx, table, &added_rows.collect::<Vec<_>>()).await?;
    tables::replace_rows(tx, table, &reversals.iter().filter_map(|row| row.after.clone()).collect::<Vec<_>>()).await?;
    let counts = changes.rows.iter().filter(|row| row.is_counted).map(|row| (row.get_id(), row.previous_count));
    tables::set_latest_counts(tx, counts.collect()).await?;
    Ok(reversals)
}

/// The movements that moved no stock only because this import's count included them.
async fn sum_uncounted_movements(
    connection: &mut Connection,
    record: &ImportRecord,
    changes: &ImportChanges,
) -> Result<HashMap<String, Decimal>> {
    let counted_rows = changes.rows.iter().filter(|row| row.is_counted);
    let previous_times: HashMap<_, _> =
        counted_rows.map(|row| (row.get_id(), row.previous_count.map_or(i64::MIN, |count| count.counted_at))).collect();
    if previous_times.is_empty() {
        return Ok(HashMap::new());
    }
    let is_included = |line: &PostedLine, business_time| {
        line.counted
            && previous_times
                .get(line.sku.as_str())
                .is_some_and(|&time| (time..changes.counted_at).contains(&business_time))
    };
    count::sum_movements(connection, record.imported_at, is_included).await
}
