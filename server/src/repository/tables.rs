//! The tables that are imported and exported. A row is its cells as text, in the order of [`Table::get_columns`].

use std::collections::{BTreeSet, HashMap};

use sqlx::{AssertSqlSafe, FromRow, Row, any::AnyRow, query_as, query_scalar};

use super::{Connection, Select, Transaction, Value};
use crate::{
    Error, Result, Table,
    domain::{
        identifier::compute_match_key,
        ledger::StockCount,
        list::{ListPage, ListQuery},
    },
    row,
};

struct Cells(Vec<String>);

impl FromRow<'_, AnyRow> for Cells {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        (0..row.len()).map(|index| row.try_get(index)).collect::<sqlx::Result<_>>().map(Self)
    }
}

/// The columns, the table and the order of its key.
fn get_clauses(table: Table) -> [&'static str; 3] {
    match table {
        Table::Items => ["sku, name, price, qty, barcodes", "items", "sku"],
        Table::LessonPacks => {
            ["student_id, campus, CAST(remaining AS TEXT), name, classes", "lesson_packs", "student_id"]
        }
        Table::Timetable => ["lesson_id, date, campus, class, starts, ends", "timetable", "date, lesson_id"],
        Table::Consumption => {
            ["lesson_id, student_id, date, campus", "site_consumption", "date, lesson_id, student_id"]
        }
        Table::LessonFlows => {
            ["lesson_id, student_id, date, campus, state, doc_no", "lesson_flows", "date, lesson_id, student_id"]
        }
        Table::StockDiscrepancies => ["doc_no, sku, shortfall", "stock_discrepancies", "recorded_at, doc_no, sku"],
    }
}

/// In the order of the table's key.
pub(crate) async fn list_rows(connection: &mut Connection, table: Table) -> Result<Vec<Vec<String>>> {
    let [columns, name, order] = get_clauses(table);
    let rows =
        Select::default().fetch_all(connection, format!("SELECT {columns} FROM {name} ORDER BY {order}")).await?;
    Ok(rows.into_iter().map(|Cells(cells)| cells).collect())
}

/// Up to `limit` rows that follow `previous_row`, in the order of the key. For a table whose key is its id, after its
/// date if it has one.
pub(crate) async fn list_rows_after(
    connection: &mut Connection,
    table: Table,
    previous_row: Option<&[String]>,
    limit: i64,
) -> Result<Vec<Vec<String>>> {
    let ([columns, name, order], mut select) = (get_clauses(table), Select::default());
    if let Some(cells) = previous_row {
        let key_indexes = table.find_column_index("date").into_iter().chain([0]);
        let key = Vec::from_iter(key_indexes.map(|index| select.bind(&cells[index]))).join(", ");
        select.add_condition(&format!("({order}) > ({key})"));
    }
    let sql =
        format!("SELECT {columns} FROM {name} WHERE {} ORDER BY {order} LIMIT {limit}", select.format_conditions());
    Ok(select.fetch_all(connection, sql).await?.into_iter().map(|Cells(cells)| cells).collect())
}

pub(crate) async fn list_items(connection: &mut Connection, skus: Vec<&str>) -> Result<Vec<Vec<String>>> {
    let select = "SELECT sku, name, price, qty, barcodes FROM items WHERE sku IN ({keys})";
    Ok(connection.select_by_keys(select, skus).await?.into_iter().map(|Cells(cells)| cells).collect())
}

/// The barcodes of the items that have any, by match key.
pub(crate) async fn load_barcodes(connection: &mut Connection) -> Result<HashMap<String, String>> {
    let select = query_as("SELECT match_key, barcodes FROM items WHERE barcodes <> ''");
    Ok(select.fetch_all(connection).await?.into_iter().collect())
}

pub(crate) async fn count_rows(connection: &mut Connection, table: Table) -> Result<i64> {
    let [_, name, _] = get_clauses(table);
    Ok(query_scalar(AssertSqlSafe(format!("SELECT COUNT(*) FROM {name}"))).fetch_one(connection).await?)
}

/// For a table that has a date.
pub(crate) async fn list_rows_on_dates(
    connection: &mut Connection,
    table: Table,
    dates: &BTreeSet<&str>,
) -> Result<Vec<Vec<String>>> {
    let ([columns, name, order], mut rows) = (get_clauses(table), Vec::new());
    for &date in dates {
        let mut select = Select::default();
        let sql = format!("SELECT {columns} FROM {name} WHERE date = {} ORDER BY {order}", select.bind(date));
        rows.extend(select.fetch_all(connection, sql).await?.into_iter().map(|Cells(cells)| cells));
    }
    Ok(rows)
}

/// The filters are `balance`, `campus`, `date` and `state`, for a table that has such a column.
pub(crate) async fn list_page(
    connection: &mut Connection,
    table: Table,
    query: &ListQuery,
) -> Result<ListPage<Vec<String>>> {
    let mut select = Select::default();
    let searched_columns: &[_] = match table {
        Table::Items => &["sku", "name", "barcodes"],
        Table::LessonPacks => &["student_id", "campus", "name", "classes"],
        Table::Timetable => &["lesson_id", "campus", "class"],
        Table::Consumption | Table::LessonFlows => &["lesson_id", "student_id"],
        Table::StockDiscrepancies => &["doc_no", "sku"],
    };
    select.add_search(searched_columns, &query.search);
    select.add_search(&["campus"], query.get_filter("campus").unwrap_or_default());
    select.add_filter("date = ?", query.get_filter("date"));
    select.add_filter("state = ?", query.get_filter("state"));
    let balance = if table == Table::Items { "CAST(qty AS DOUBLE PRECISION)" } else { "remaining" };
    if let Some(filter) = query.get_filter("balance") {
        select.add_condition(&format!("{balance} {} 0", if filter == "empty" { "<=" } else { ">" }));
    }
    Ok(select.fetch_page(connection, get_clauses(table), query.range).await?.map(|Cells(cells)| cells))
}

/// The stored values of the id column `header`. Lessons are those of `dates`.
pub(crate) async fn list_known_ids(
    connection: &mut Connection,
    header: &str,
    dates: &BTreeSet<&str>,
) -> Result<Vec<String>> {
    let sql = match header {
        "sku" => "SELECT sku FROM items",
        "studentId" => "SELECT student_id FROM lesson_packs",
        "campus" => "SELECT campus FROM lesson_packs UNION SELECT campus FROM timetable",
        _ => {
            let sql = "SELECT lesson_id FROM timetable WHERE date IN ({keys})
                       UNION SELECT lesson_id FROM lesson_flows WHERE date IN ({keys})";
            let rows: Vec<(String,)> = connection.select_by_keys(sql, dates.iter().copied().collect()).await?;
            return Ok(rows.into_iter().map(|(id,)| id).collect());
        }
    };
    Ok(query_scalar(sql).fetch_all(connection).await?)
}

/// Deletes the rows that have the keys of `rows`. For `consumption`, those are all rows of their dates and campuses.
pub(crate) async fn delete_rows(tx: &mut Transaction, table: Table, rows: &[Vec<String>]) -> Result<()> {
    let (delete, key_columns) = match table {
        Table::Items => ("DELETE FROM items WHERE sku IN (SELECT * FROM (VALUES {rows}) AS keys)", 0..1),
        Table::LessonPacks => {
            ("DELETE FROM lesson_packs WHERE student_id IN (SELECT * FROM (VALUES {rows}) AS keys)", 0..1)
        }
        Table::Timetable => {
            ("DELETE FROM timetable WHERE (lesson_id, date) IN (SELECT * FROM (VALUES {rows}) AS keys)", 0..2)
        }
        Table::Consumption => {
            ("DELETE FROM site_consumption WHERE (date, campus) IN (SELECT * FROM (VALUES {rows}) AS keys)", 2..4)
        }
        Table::LessonFlows | Table::StockDiscrepancies => return Err(create_read_only_error(table)),
    };
    let keys: BTreeSet<_> = rows.iter().map(|cells| &cells[key_columns.clone()]).collect();
    tx.write_rows(delete, &keys.into_iter().map(|key| key.iter().map(Value::from).collect()).collect::<Vec<_>>()).await
}

fn create_read_only_error(table: Table) -> Error {
    Error::internal(format!("the table {} is not importable", table.as_str()))
}

/// Each row replaces the one with its key. For `consumption`, the rows replace all those of their dates and campuses.
pub(crate) async fn replace_rows(tx: &mut Transaction, table: Table, rows: &[Vec<String>]) -> Result<()> {
    let insert = match table {
        Table::Items => {
            "INSERT INTO items (sku, name, price, qty, barcodes, match_key) VALUES {rows}
             ON CONFLICT (sku) DO UPDATE SET name = excluded.name, price = excluded.price, qty = excluded.qty,
                 barcodes = excluded.barcodes"
        }
        // Without a WHERE, SQLite parses the ON as a join constraint.
        Table::LessonPacks => {
            "INSERT INTO lesson_packs (student_id, campus, remaining, name, classes, match_key)
             SELECT column1, column2, CAST(column3 AS BIGINT), column4, column5, column6
             FROM (VALUES {rows}) AS packs WHERE TRUE
             ON CONFLICT (student_id) DO UPDATE SET campus = excluded.campus, remaining = excluded.remaining,
                 name = excluded.name, classes = excluded.classes"
        }
        Table::Timetable => {
            "INSERT INTO timetable (lesson_id, date, campus, class, starts, ends) VALUES {rows}
             ON CONFLICT (date, lesson_id) DO UPDATE SET campus = excluded.campus, class = excluded.class,
                 starts = excluded.starts, ends = excluded.ends"
        }
        Table::Consumption => {
            delete_rows(tx, table, rows).await?;
            "INSERT INTO site_consumption (lesson_id, student_id, date, campus) VALUES {rows}"
        }
        Table::LessonFlows | Table::StockDiscrepancies => return Err(create_read_only_error(table)),
    };
    let rows = rows.iter().map(|cells| {
        let match_key = table.get_balance_index().map(|_| compute_match_key(&cells[0]).into());
        cells.iter().map(Value::from).chain(match_key).collect()
    });
    let rows: Vec<_> = rows.collect();
    tx.write_rows(insert, &rows).await
}

/// Sets the latest count of each SKU.
pub(crate) async fn set_latest_counts(tx: &mut Transaction, counts: Vec<(&str, Option<StockCount>)>) -> Result<()> {
    let rows = counts
        .into_iter()
        .map(|(sku, count)| row![sku, count.map(|count| count.counted_at), count.map(|count| count.imported_at)]);
    let rows: Vec<_> = rows.collect();
    tx.write_rows(
        "UPDATE items SET counted_at = counts.column2, count_imported_at = counts.column3
         FROM (VALUES {rows}) AS counts WHERE sku = counts.column1",
        &rows,
    )
    .await
}
