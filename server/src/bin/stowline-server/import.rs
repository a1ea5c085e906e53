//! The commands `import` and `imports`.

use std::{
    fs::File,
    io::{Read, Write},
    path::Path,
};

use anyhow::{Context, Result, anyhow};
use chrono::{DateTime, Local, SecondsFormat};
use stowline_server::{ImportOptions, ImportRecord, MAX_IMPORT_BYTES, Receiver, RowChange, Table};

use crate::args::Import;

/// A phrase in an error, and the option that resolves it.
const OPTION_HINTS: [(&str, &str); 4] = [
    ("choose the key column", "--key COLUMN"),
    ("choose its encoding", "--encoding gb18030"),
    ("choose the decimal mark", "--decimal-mark dot or comma"),
    ("choose the date order", "--date-order dmy, mdy or ymd"),
];

pub(crate) async fn import_file(receiver: &Receiver, arguments: Import, out: &mut impl Write) -> Result<()> {
    let Import { table, file, dry_run, encoding, overwrite, counted_at, decimal_mark, date_order } = arguments;
    let file_name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let options = ImportOptions { overwrite, counted_at, decimal_mark, date_order, dry_run, file_name };
    let imported = receiver.import_with(table, &read_file(&file)?, encoding, options).await.map_err(add_option_hint);
    let summary = imported.with_context(|| format!("nothing was imported from {}", file.display()))?;

    if dry_run {
        summary.rows.iter().try_for_each(|row| writeln!(out, "{}", format_row(table, row)))?;
    }
    let (verb, noun) =
        (if dry_run { "would import" } else { "imported" }, if summary.row_count == 1 { "row" } else { "rows" });
    writeln!(out, "{verb} {} {noun} into {}", summary.row_count, table.as_str())?;
    out.flush()?;
    summary.notes.iter().for_each(|note| eprintln!("note: {}", note.en));
    if summary.kept_row_count > 0 {
        eprintln!("note: --overwrite sets the kept values too");
    }
    if let Some(id) = summary.import_id {
        eprintln!("to reverse it: stowline-server undo-import {id}");
    }
    Ok(())
}

/// Reads one byte past the limit at most, which is enough for the import to refuse the file.
pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|reader| reader.take(MAX_IMPORT_BYTES as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes)
}

pub(crate) fn add_option_hint(error: stowline_server::Error) -> anyhow::Error {
    match OPTION_HINTS.iter().find(|(phrase, _)| error.to_string().contains(phrase)) {
        Some((_, option)) => anyhow!("{error} ({option})"),
        None => error.into(),
    }
}

/// Such as `line 2: change ["A-1", "Prawns", "13", "70"] (price "12.50" -> "13")`.
fn format_row(table: Table, row: &RowChange) -> String {
    let action = match (&row.before, &row.after) {
        (None, _) => "add",
        (_, None) => "remove",
        _ if row.has_effect() => "change",
        _ => "keep",
    };
    let headers = table.get_headers();
    let changes = row.list_changed_cells().map(|(index, old, new)| format!("{} {old:?} -> {new:?}", headers[index]));
    let flags = [
        (row.is_counted, "stock count"),
        (row.has_unedited_balance, "not edited, but set"),
        (row.has_kept_value, "newer stored value kept"),
    ];
    let details: Vec<_> = changes.chain(flags.iter().filter(|flag| flag.0).map(|flag| flag.1.to_owned())).collect();
    let origin = row.line_number.map_or_else(|| "stored".to_owned(), |number| format!("line {number}"));
    let details = if details.is_empty() { String::new() } else { format!(" ({})", details.join("; ")) };
    // Empty optional columns are omitted.
    let cells = row.get_cells();
    let cell_count = cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |index| index + 1);
    format!("{origin}: {action} {:?}{details}", &cells[..cell_count])
}

pub(crate) async fn print_imports(receiver: &Receiver, out: &mut impl Write) -> Result<()> {
    for record in receiver.list_imports().await? {
        let ImportRecord { id, table_name, file_name, actor, row_count, changed_row_count, .. } = &record;
        let time = DateTime::from_timestamp_millis(record.imported_at).unwrap_or_default().with_timezone(&Local);
        let (time, table) = (time.to_rfc3339_opts(SecondsFormat::Secs, false), table_name.as_str());
        let state = if record.undone_at.is_some() { ", undone" } else { "" };
        writeln!(
            out,
            "{id}\t{time}\t{table}\t{file_name:?}\t{actor}\t{changed_row_count} of {row_count} rows changed{state}"
        )?;
    }
    Ok(())
}
