//! Combines the rows of a file with the stored ones.

use std::collections::{HashMap, HashSet};

use chrono::{NaiveTime, TimeDelta};

use super::{
    base::{Base, are_equal},
    ids::describe_repeated_id,
    read::ParsedRow,
    row_errors::RowErrors,
};
use crate::{
    Message, RowChange, Table,
    domain::{
        identifier::{IdMap, compute_match_key},
        ledger::compute_lesson_duration,
    },
};

const MAX_LESSON_DURATION: TimeDelta = TimeDelta::hours(12);

/// For `consumption`, which has no key: the file's rows, then the stored rows of its dates and campuses that it lacks.
pub(super) fn merge_ledger_rows(rows: &[ParsedRow], stored_rows: Vec<Vec<String>>) -> Vec<RowChange> {
    let mut unmatched_counts = HashMap::<_, usize>::new();
    stored_rows.iter().for_each(|cells| *unmatched_counts.entry(cells.clone()).or_default() += 1);
    let mut take_stored_row = |cells: &Vec<String>| {
        unmatched_counts.get_mut(cells).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
    };
    let mut changes = Vec::new();
    for row in rows {
        let cells: Vec<_> = row.cells.iter().flatten().cloned().collect();
        let before = take_stored_row(&cells).then(|| cells.clone());
        changes.push(RowChange {
            line_number: Some(row.line_number),
            before,
            after: Some(cells),
            ..RowChange::default()
        });
    }
    let groups: HashSet<_> = changes.iter().map(|change| change.get_cells()[2..].to_vec()).collect();
    let removed_rows = stored_rows.into_iter().filter(|cells| groups.contains(&cells[2..]) && take_stored_row(cells));
    changes.extend(removed_rows.map(|cells| RowChange { before: Some(cells), ..RowChange::default() }));
    changes
}

/// For a table whose key is its id, and its date if it has one.
pub(super) fn merge_rows(
    table: Table,
    rows: &[ParsedRow],
    stored_rows: Vec<Vec<String>>,
    base: Option<&Base>,
) -> Result<Vec<RowChange>, Message> {
    let date_index = (table == Table::Timetable).then_some(1);
    let mut stored_by_date = HashMap::<_, IdMap<_>>::new();
    for cells in stored_rows {
        stored_by_date.entry(date_index.map(|index| cells[index].clone())).or_default().insert(cells[0].clone(), cells);
    }
    let (mut line_by_key, mut merged_rows, mut errors) = (HashMap::new(), Vec::new(), RowErrors::default());
    for (row_index, row) in rows.iter().enumerate() {
        let (id, date) =
            (row.cells[0].as_deref().unwrap_or_default(), date_index.and_then(|index| row.cells[index].clone()));
        let merged_row = stored_by_date.get(&date).map_or(Ok(None), |stored| stored.resolve(id)).and_then(|stored| {
            let key = stored.map_or_else(|| compute_match_key(id), |(stored_id, _)| stored_id.to_owned());
            if let Some(earlier) = line_by_key.insert((key, date), row.line_number) {
                return Err(describe_repeated_id(id, earlier));
            }
            let is_stale = |column_index| base.is_some_and(|base| base.is_stale(row_index, column_index));
            let merged_row = match stored {
                Some((_, stored_cells)) => update_row(table, row, stored_cells, is_stale),
                None => create_row(table, row)?,
            };
            if table == Table::Timetable && merged_row.has_effect() {
                check_lesson_duration(merged_row.get_cells())?;
            }
            Ok(merged_row)
        });
        match merged_row {
            Ok(merged_row) => merged_rows.push(merged_row),
            Err(message) => errors.add_error(row.line_number, &message),
        }
    }
    errors.into_result().map(|()| merged_rows)
}

fn update_row(table: Table, row: &ParsedRow, stored_cells: &[String], is_stale: impl Fn(usize) -> bool) -> RowChange {
    let (mut cells, mut has_kept_value) = (stored_cells.to_vec(), false);
    for (index, column) in table.get_columns().iter().enumerate().skip(1) {
        match row.cells[index].as_ref().filter(|cell| !are_equal(column.format, cell, &cells[index])) {
            Some(_) if is_stale(index) => has_kept_value = true,
            Some(cell) => cells[index].clone_from(cell),
            None => {}
        }
    }
    let (line_number, before) = (Some(row.line_number), Some(stored_cells.to_vec()));
    RowChange { line_number, before, after: Some(cells), has_kept_value, ..RowChange::default() }
}

fn create_row(table: Table, row: &ParsedRow) -> Result<RowChange, Message> {
    let cells = row.cells.iter().zip(table.get_columns()).map(|(cell, column)| {
        cell.clone().or_else(|| column.is_optional.then(String::new)).ok_or_else(|| {
            let (id, name) = (row.cells[0].as_deref().unwrap_or_default(), column.header);
            Message::new(
                format!("{id} 是新记录，但表头缺少 {name}（{}）列", column.header_zh),
                format!("{id} is new, and the header has no column {name}"),
            )
        })
    });
    let cells = cells.collect::<Result<_, _>>()?;
    Ok(RowChange { line_number: Some(row.line_number), after: Some(cells), ..RowChange::default() })
}

/// `cells` ends with the start and the end.
fn check_lesson_duration(cells: &[String]) -> Result<(), Message> {
    let [.., start, end] = cells else { return Ok(()) };
    let times = start.parse::<NaiveTime>().ok().zip(end.parse().ok());
    let duration = times.map(|(starts, ends)| compute_lesson_duration(starts, ends));
    if duration.is_some_and(|duration| !duration.is_zero() && duration <= MAX_LESSON_DURATION) {
        return Ok(());
    }
    let hours = MAX_LESSON_DURATION.num_hours();
    Err(Message::new(
        format!("课次从 {start} 到 {end}，时长不合理：须大于 0 且不超过 {hours} 小时"),
        format!("a lesson from {start} to {end} is implausible: its duration must be over 0 and at most {hours} hours"),
    ))
}
