//! The console's pages and searches with a million documents, and imports of two sizes.

use chrono::{Days, NaiveDate};
use stowline_protocol::Record;
use stowline_server::{Role, Table};

use crate::{
    Engine,
    calls::Timings,
    print_table,
    support::{Site, create_lesson_payload, create_stock_payload},
};

const TERMINALS: usize = 50;
const ITEMS: usize = 2000;
const DAYS: u64 = 100;

/// For each terminal and day. Of every 50, 15 are check-ins and one is rejected.
const DAILY_DOCUMENTS: usize = 200;

const PAGES: &[(&str, &str)] = &[
    ("Fleet", ""),
    ("To do", "/todo"),
    ("To do, by SKU", "/todo?q=FZ-0"),
    ("Documents", "/documents"),
    ("Documents, page 5000", "/documents?page=5000"),
    ("By last six digits", "/documents?q=028021"),
    ("By a number in groups", "/documents?q=07+261101-028"),
    ("By a text that matches nothing", "/documents?q=999+999"),
    ("By SKU", "/documents?q=FZ-1234"),
    ("By item name", "/documents?q=prawns+12"),
    ("By pupil", "/documents?q=S1234"),
    ("By operator", "/documents?q=operator+17"),
    ("By day, the oldest", "/documents?from=2026-09-27&to=2026-09-27"),
    ("By terminal and kind", "/documents?terminal=7&kind=attendance.checkin"),
    ("Applied", "/documents?outcome=applied"),
    ("Rejected", "/documents?outcome=rejected"),
    ("Held, by terminal", "/documents?outcome=held&terminal=7"),
    ("A document", "/documents/000007261101028021"),
    ("Items, by name", "/tables/items?q=prawns+12"),
    ("Lesson packs", "/tables/lesson-packs"),
    ("Lesson flows", "/tables/lesson-flows"),
    ("Reconciliation", "/reconciliation/2027-01-04"),
    ("Imports", "/data"),
    ("Audit, by number", "/audit?q=028021"),
];

pub(crate) async fn print_report(engines: &[Engine]) {
    let mut columns = Vec::new();
    for &engine in engines {
        let Timings(timings) = measure_pages(engine).await;
        let (names, times): (Vec<_>, Vec<_>) = timings.into_iter().map(|(name, ms)| (name, format!("{ms:.0}"))).unzip();
        if columns.is_empty() {
            columns.push([vec!["Milliseconds, with a million documents".to_owned()], names].concat());
        }
        columns.push([vec![format!("{engine:?}")], times].concat());
    }
    print_table(&columns);
}

fn create_items(count: usize) -> String {
    let rows = (0..count).map(|sku| format!("FZ-{sku},Prawns {sku},12.50,1000\n"));
    "sku,name,price,qty\n".to_owned() + &String::from_iter(rows)
}

async fn measure_pages(engine: Engine) -> Timings {
    let (mut timings, site) = (Timings::default(), Site::open(engine.create_database().await).await);
    upload_first_day(&site).await;
    copy_to_earlier_days(&site).await;
    timings.record_timing("Build the search index", 1, async || site.receiver.run_due_work().await.unwrap()).await;
    if matches!(engine, Engine::PostgreSQL) {
        // Autovacuum does this to a database that has grown over months.
        site.database.execute_sql("VACUUM ANALYZE").await;
    }
    let mut admin = site.sign_in_as(Role::Admin).await;
    admin.get("/console/documents").await.assert(200, "1000000 in all");
    for (name, path) in PAGES {
        timings
            .record_timing(name, 5, async || admin.get(&format!("/console{path}")).await.assert(200, "</html>"))
            .await;
    }
    for row_count in [10_000, 100_000] {
        let (site, items) = (Site::open(engine.create_database().await).await, create_items(row_count));
        let name = format!("Import {row_count} items into an empty table");
        timings.record_timing(&name, 1, async || site.import(Table::Items, &items).await).await;
    }
    timings
}

async fn upload_first_day(site: &Site) {
    site.import(Table::Items, &create_items(ITEMS)).await;
    let packs = String::from_iter((0..TERMINALS * DAILY_DOCUMENTS).map(|pupil| format!("S{pupil},East,9\n")));
    site.import(Table::LessonPacks, &format!("studentId,campus,remaining\n{packs}")).await;
    for number in 0..TERMINALS {
        let mut terminal = site.enroll_terminal(&number.to_string()).await;
        let records = (number * DAILY_DOCUMENTS..(number + 1) * DAILY_DOCUMENTS).map(|index| {
            let skus = [1, 7, 31].map(|factor| format!("FZ-{}", index * factor % ITEMS));
            let (kind, payload) = match index % 50 {
                0 => ("stock.issue", create_stock_payload(&[("unknown", 1)])),
                1..35 => ("stock.issue", create_stock_payload(&skus.each_ref().map(|sku| (sku.as_str(), 1)))),
                _ => ("attendance.checkin", create_lesson_payload(&format!("S{index}"))),
            };
            let doc_no = format!("{}270104{:06}", terminal.sender.terminal_id, index * 20 + 1).parse().unwrap();
            Record { doc_no, operator: Some(format!("Operator {number}")), ..terminal.create_record(kind, payload) }
        });
        let records = Vec::from_iter(records);
        terminal.send(site, &records).await;
    }
    site.receiver.reconcile("2027-01-04".parse().unwrap()).await.unwrap();
}

/// In SQL, which is many times faster than uploading them. The first day's rejections then become open holds.
async fn copy_to_earlier_days(site: &Site) {
    let applied_count = site.get_feed().await.len() as u64;
    for days_ago in 1..DAYS {
        let date = (NaiveDate::from_ymd_opt(2027, 1, 4).unwrap() - Days::new(days_ago)).format("%y%m%d");
        let (shift_ms, position_offset) = (days_ago * 86_400_000, (DAYS - days_ago) * applied_count);
        let copy = format!(
            "INSERT INTO documents (doc_no, fingerprint, install_id, seq, created_at, occurred_at, kind, operator, round,
                 sent_by, received_at, outcome, judged_at, position, reason, result, payload)
             SELECT sent_by || '{date}' || SUBSTR(doc_no, 13), '{date}' || SUBSTR(fingerprint, 7), install_id,
                 seq + {position_offset}, created_at - {shift_ms}, occurred_at - {shift_ms}, kind, operator, round, sent_by,
                 received_at - {shift_ms}, outcome, judged_at - {shift_ms}, position + {position_offset}, reason, result, payload
             FROM first_day"
        );
        let create = "CREATE TABLE IF NOT EXISTS first_day AS SELECT * FROM documents";
        site.database.execute_sql(&format!("{create}; {copy}")).await;
    }
    let hold = "UPDATE documents SET outcome = 'held', required_role = 'lead'
                WHERE position IS NULL AND doc_no IN (SELECT doc_no FROM first_day);
                INSERT INTO sync_conflict (fingerprint, doc_no, cause, held_at)
                SELECT fingerprint, doc_no, 'shortage', received_at FROM first_day WHERE position IS NULL";
    site.database.execute_sql(hold).await;
}
