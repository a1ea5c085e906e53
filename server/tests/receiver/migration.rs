//! A database that release 0.1.0 wrote.

use std::fs;

use sqlx::{AnyConnection, AssertSqlSafe, Column, Connection, Executor, Row, any::AnyRow, query, query_scalar};
use stowline_protocol::{Outcome::Held, Record};
use stowline_server::Table;

use crate::support::*;

on_both_databases!(format_1_migrates_whole, format_1_rejection_by_user_stands);

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/format-1/receiver.db");

const FORMAT_1_SCHEMA: [&str; 6] = [
    "CREATE TABLE schema_versions (version BIGINT PRIMARY KEY)",
    include_str!("../../migrations/0001_documents.sql"),
    include_str!("../../migrations/0002_stock.sql"),
    include_str!("../../migrations/0003_school.sql"),
    include_str!("../../migrations/0004_operations.sql"),
    include_str!("../../migrations/0005_streams.sql"),
];

/// The rows of one table, each as a list of SQL literals.
#[derive(Debug, PartialEq)]
struct TableDump {
    name: String,
    columns: String,
    rows: Vec<String>,
}

fn format_row(row: &AnyRow) -> String {
    let literals = (0..row.len()).map(|index| match (row.try_get::<i64, _>(index), row.try_get::<String, _>(index)) {
        (Ok(number), _) => number.to_string(),
        (_, Ok(text)) => format!("'{}'", text.replace('\'', "''")),
        _ => "NULL".to_owned(),
    });
    format!("({})", Vec::from_iter(literals).join(","))
}

/// `None` if the table is empty.
async fn dump_table(connection: &mut AnyConnection, name: &str, columns: &str) -> Option<TableDump> {
    let rows = query(AssertSqlSafe(format!("SELECT {columns} FROM {name}"))).fetch_all(connection).await.unwrap();
    let columns = Vec::from_iter(rows.first()?.columns().iter().map(Column::name)).join(",");
    let mut rows = Vec::from_iter(rows.iter().map(format_row));
    rows.sort();
    Some(TableDump { name: name.to_owned(), columns, rows })
}

/// Creates format 1 in `database`, with the fixture's rows. Returns those rows.
async fn load_fixture(database: &TestDatabase) -> Vec<TableDump> {
    let fixture = TestDatabase::sqlite();
    fs::copy(FIXTURE, &fixture.location).unwrap();
    let (mut source, mut target) = (fixture.connect().await, database.connect().await);
    for sql in FORMAT_1_SCHEMA {
        target.execute(sql).await.unwrap();
    }
    let names: Vec<String> =
        query_scalar("SELECT name FROM sqlite_schema WHERE type = 'table'").fetch_all(&mut source).await.unwrap();
    let mut dumps = Vec::new();
    for name in names {
        let Some(dump) = dump_table(&mut source, &name, "*").await else { continue };
        let insert = format!("INSERT INTO {name} ({}) VALUES {}", dump.columns, dump.rows.join(","));
        target.execute(AssertSqlSafe(insert)).await.unwrap();
        dumps.push(dump);
    }
    target.close().await.unwrap();
    dumps
}

async fn format_1_migrates_whole(database: TestDatabase) {
    let dumps = load_fixture(&database).await;
    let backup = database.create_copy().await;

    let mut site = Site::open(database).await;

    let mut connection = site.database.connect().await;
    assert!(dumps.len() > 12, "the fixture fills most tables");
    for expected in dumps.iter().filter(|dump| dump.name != "schema_versions") {
        assert_eq!(dump_table(&mut connection, &expected.name, &expected.columns).await.as_ref(), Some(expected));
    }
    let mut terminal = site.enroll_terminal("WH1").await;
    terminal.submit(&site, "stock.receipt", create_stock_payload(&[("a-1", 7)])).await;
    assert_eq!(site.get_balances(Table::Items).await, ["7"]);
    let mut items = site.grant_catalog(&terminal, "items", &[]).await;
    items.refresh(&site).await;
    assert_eq!((items.list_keys(), &items.rows["A-1"]["qty"]), (vec!["A-1"], &"7".into()));

    let receiver_id = terminal.send_hello(&site, &[], &[]).await.receiver_id;
    site.restore(&backup).await;
    assert_eq!(site.enroll_terminal("WH1").await.send_hello(&site, &[], &[]).await.receiver_id, receiver_id);
}

async fn format_1_rejection_by_user_stands(database: TestDatabase) {
    load_fixture(&database).await;
    let site = Site::open(database).await;
    let doc_no: String = query_scalar("SELECT subject FROM audit WHERE act = 'reject'")
        .fetch_one(&mut site.database.connect().await)
        .await
        .unwrap();
    let mut terminal = site.enroll_terminal("WH1").await;
    let replacement = Record { replaces: doc_no.parse().ok(), ..terminal.create_record("note", 1) };

    assert_verdict(&terminal.send_one(&site, &replacement).await, Held, "A user rejected");
}
