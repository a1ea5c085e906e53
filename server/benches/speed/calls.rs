//! The time of every other call, on a site of the usual size and on one with ten times as much of everything.

use std::time::Instant;

use chrono::DateTime;
use serde_json::json;
use stowline_protocol::{Block, Reading, limits};
use stowline_server::{ReadingsFilter, Role, Table};

use crate::{
    Engine, print_table,
    support::{START, Site, Terminal, create_lesson_payload, create_stock_payload},
};

// The usual site.
const TERMINALS: usize = 50;
const ITEMS: usize = 2000;
const PUPILS: usize = 3000;
const ISSUES: usize = 5000;
const READINGS: i64 = 100_000;

/// One issue in this many is short of stock, and one pupil in this many is missing from the site's ledger.
const ONE_IN: usize = 50;

/// A station has eight points, each read once a second.
const READING_INTERVAL_MS: i64 = 125;

pub(crate) async fn print_report(engines: &[Engine]) {
    let mut columns = Vec::new();
    for &engine in engines {
        for (scale, heading) in [(1, format!("{engine:?}")), (10, "10× the data".to_owned())] {
            let Timings(timings) = measure_calls(&Site::open(engine.create_database().await).await, scale).await;
            let (calls, times): (Vec<_>, Vec<_>) =
                timings.into_iter().map(|(call, ms)| (call, format!("{ms:.1}"))).unzip();
            if columns.is_empty() {
                columns.push([vec!["Milliseconds".to_owned()], calls].concat());
            }
            columns.push([vec![heading], times].concat());
        }
    }
    print_table(&columns);
}

#[derive(Default)]
pub(crate) struct Timings(pub(crate) Vec<(String, f64)>);

impl Timings {
    /// Takes the median of `runs`.
    pub(crate) async fn record_timing(&mut self, name: &str, runs: usize, mut call: impl AsyncFnMut()) {
        let mut times = Vec::new();
        for _ in 0..runs {
            let started = Instant::now();
            call().await;
            times.push(started.elapsed());
        }
        times.sort_unstable();
        self.0.push((name.to_owned(), times[runs / 2].as_secs_f64() * 1000.0));
    }
}

async fn measure_calls(site: &Site, scale: usize) -> Timings {
    let mut timings = Timings::default();
    let csv = |header: &str, rows: usize, row: fn(usize) -> String| {
        header.to_owned() + &String::from_iter((0..rows).map(row))
    };
    let items = csv("sku,name,price,qty\n", ITEMS * scale, |sku| format!("FZ-{sku},冻虾仁,12.50,1000\n"));
    timings.record_timing(&format!("Import {ITEMS} items"), 3, async || site.import(Table::Items, &items).await).await;
    site.import(
        Table::LessonPacks,
        &csv("studentId,campus,remaining\n", PUPILS * scale, |index| format!("S{index},East,9\n")),
    )
    .await;
    let hold_id = upload_documents(site, scale).await;
    let ledger = csv("lessonId,studentId,date,campus\n", PUPILS * scale, |index| {
        if index % ONE_IN == 0 { String::new() } else { format!("L1,S{index},2027-01-04,East\n") }
    });
    timings
        .record_timing(&format!("Import a ledger of {PUPILS}"), 3, async || {
            site.import(Table::Consumption, &ledger).await
        })
        .await;
    for (name, table) in [("Export the items", Table::Items), ("Export the lesson flows", Table::LessonFlows)] {
        timings.record_timing(name, 3, async || _ = site.receiver.export(table).await.unwrap()).await;
    }
    let reconcile = async || {
        let reports = site.receiver.reconcile("2027-01-04".parse().unwrap()).await.unwrap();
        assert_eq!(reports[0].findings.len(), PUPILS * scale / ONE_IN);
    };
    timings.record_timing(&format!("Reconcile {PUPILS} check-ins"), 3, reconcile).await;
    let applied = ((PUPILS + ISSUES - ISSUES / ONE_IN) * scale) as i64;
    let last_page = async || assert_eq!(site.receiver.feed_page(applied - 1000, 1000).await.unwrap().next, applied);
    timings.record_timing("The feed's last page of 1000", 5, last_page).await;

    let (station, readings) = (site.enroll_terminal("MINE01").await, READINGS * scale as i64);
    timings
        .record_timing(&format!("Store {READINGS} readings"), 1, async || {
            upload_readings(site, &station, readings).await
        })
        .await;
    let read_stream = async || {
        let (mut entries, all) = (0, ReadingsFilter::default());
        let count = |_| {
            entries += 1;
            stowline_server::Result::<()>::Ok(())
        };
        site.receiver.visit_readings(&station.sender.terminal_id, "gas", &all, count).await.unwrap();
        assert!(entries > readings * 99 / 100);
    };
    timings.record_timing("Read them all back", 1, read_stream).await;
    let mut seq = readings;
    let live = async || {
        seq += 8;
        assert_eq!(station.send_readings(site, seq, &[create_sensor_block(seq - 7, 8)], &[]).await.position, seq);
    };
    timings.record_timing("Store 8 more", 21, live).await;

    measure_pages(site, &mut timings, &hold_id, readings).await;
    timings
}

async fn measure_pages(site: &Site, timings: &mut Timings, hold_id: &str, readings: i64) {
    let plot_from = |ts| {
        let local = DateTime::from_timestamp_millis(ts).unwrap() + chrono::TimeDelta::hours(8);
        format!("/streams/plot?terminal=MINE01&stream=gas&from={}", local.format("%Y-%m-%dT%H:%M"))
    };
    site.receiver.run_due_work().await.unwrap();
    let mut admin = site.sign_in_as(Role::Admin).await;
    for (name, path) in [
        ("plot of everything", plot_from(START).as_str()),
        ("plot of the last hour", &plot_from(START + readings * READING_INTERVAL_MS - 3_600_000)),
        ("streams", "/streams"),
        ("fleet", ""),
        ("to do", "/todo"),
        ("approvals", "/approvals"),
        ("a held document", &format!("/holds/{hold_id}")),
        ("documents", "/documents"),
        ("a terminal's documents", "/documents?terminal=000007"),
        ("a document's history", "/documents/000007270104000001"),
        ("reconciliation", "/reconciliation"),
        ("a date's differences", "/reconciliation/2027-01-04"),
        ("data", "/data"),
        ("audit", "/audit"),
        ("enrolment", "/tokens"),
        ("users", "/users"),
    ] {
        let show = async || admin.get(&format!("/console{path}")).await.assert(200, "</html>");
        timings.record_timing(&format!("Console: {name}"), 5, show).await;
    }
}

/// Returns the id of a hold.
async fn upload_documents(site: &Site, scale: usize) -> String {
    let (terminals, mut hold_id) = (TERMINALS * scale, None);
    for number in 0..terminals {
        let mut terminal = site.enroll_terminal(&number.to_string()).await;
        terminal.report_backlog(0, START);
        let share = |total: usize| (number..total * scale).step_by(terminals);
        let check_ins = share(PUPILS).map(|pupil| ("attendance.checkin", create_lesson_payload(&format!("S{pupil}"))));
        let issues = share(ISSUES).enumerate().map(|(index, issue)| {
            let qty = if index % ONE_IN == 0 { 5000 } else { 1 };
            let mut payload = create_stock_payload(&[(&format!("FZ-{}", issue % ITEMS), qty)]);
            payload["remark"] = json!("冷库".repeat(190));
            ("stock.issue", payload)
        });
        let records =
            Vec::from_iter(check_ins.chain(issues).map(|(kind, payload)| terminal.create_record(kind, payload)));
        hold_id = terminal.send(site, &records).await.verdicts.into_iter().find_map(|verdict| verdict.hold_id);
    }
    hold_id.unwrap()
}

/// In full requests, each with a few readings lost.
async fn upload_readings(site: &Site, station: &Terminal, count: i64) {
    for first in (1..=count).step_by(limits::READINGS_PER_REQUEST) {
        let last = first + limits::READINGS_PER_REQUEST as i64 - 1;
        let reply = station
            .send_readings(site, last, &[create_sensor_block(first, last - first - 9)], &[(last - 9, last)])
            .await;
        assert_eq!(reply.position, last);
    }
}

fn create_sensor_block(first_seq: i64, count: i64) -> Block {
    let reading = |seq: i64| Reading {
        ts: START + seq * READING_INTERVAL_MS,
        point: format!("ch4-{}", seq % 8),
        value: ((seq as f64 / 9000.0).sin() * 100.0).round() / 100.0,
        quality: 0,
    };
    Block::pack(first_seq, &Vec::from_iter((first_seq..first_seq + count).map(reading)))
}
