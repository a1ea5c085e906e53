//! Documents a second through a real receiver with the stock rule on, by batch size.

use std::{process::Command, time::Instant};

use serde_json::{Value, json};
use stowline_protocol::{BatchReply, DOCUMENTS_PATH, Outcome};
use tokio::task::JoinSet;

use crate::{
    Engine, print_table,
    support::{self, ChildProcess, Terminal, TestDatabase, create_http_client, get_outcomes},
};

const PROGRAM: &str = env!("CARGO_BIN_EXE_stowline-server");

const SKUS: usize = 2000;
const LINES: usize = 8;

/// What a row is called, its terminals, and the size of each one's requests.
type Run = (&'static str, usize, &'static [usize]);

const BASELINE: Run = ("50 terminals, one document a request", 50, &[1; 40]);

const RUNS: [Run; 4] = [
    ("**50 terminals, batches that adapt (20, 320, 1000)**", 50, &[20, 320, 1000]),
    ("50 terminals, batches of 20", 50, &[20; 10]),
    ("50 terminals, batches of 100", 50, &[100; 4]),
    ("1000 terminals, batches of 20", 1000, &[20; 2]),
];

pub(crate) async fn print_report(engines: &[Engine]) {
    let names = ["Documents a second", BASELINE.0].into_iter().chain(RUNS.map(|(name, ..)| name));
    let mut columns = vec![Vec::from_iter(names.map(String::from))];
    for engine in engines {
        let Measurement { rate: baseline, memory, .. } =
            measure_drain(PROGRAM, engine.create_database().await, BASELINE).await;
        let mut rates = vec![format!("{engine:?}"), format!("{baseline:.0}")];
        let mut memories = vec!["Peak memory".to_owned(), memory];
        for run in RUNS {
            let Measurement { rate, memory, .. } = measure_drain(PROGRAM, engine.create_database().await, run).await;
            rates.push(format!("{rate:.0} ({:.1}×)", rate / baseline));
            memories.push(memory);
        }
        columns.extend([rates, memories]);
    }
    print_table(&columns);
}

/// Prints the medians of this build beside those of `other_program`. The two alternate `round_count` times.
pub(crate) async fn print_comparison(engines: &[Engine], other_program: &str, round_count: usize) {
    let headings = ["Run", "Documents a second: this build", "Other", "Receiver's CPU µs each: this build", "Other"];
    let mut columns = headings.map(|heading| vec![heading.to_owned()]);
    for engine in engines {
        for run in [BASELINE, RUNS[0], RUNS[1], RUNS[2]] {
            let mut samples = [const { Vec::new() }; 4];
            for _ in 0..round_count {
                for (index, program) in [PROGRAM, other_program].into_iter().enumerate() {
                    let measurement = measure_drain(program, engine.create_database().await, run).await;
                    samples[index].push(measurement.rate);
                    samples[index + 2].push(measurement.cpu_us);
                }
            }
            columns[0].push(format!("{engine:?}: {}", run.0));
            for (column, mut values) in columns[1..].iter_mut().zip(samples) {
                values.sort_by(f64::total_cmp);
                column.push(format!("{:.0}", values[round_count / 2]));
            }
        }
    }
    print_table(&columns);
}

struct Measurement {
    /// Documents a second.
    rate: f64,
    /// The receiver's CPU time for each document.
    cpu_us: f64,
    /// The receiver's peak.
    memory: String,
}

/// From Linux's counters, which are in hundredths of a second. 0 on other systems.
fn read_cpu_us(server: &ChildProcess) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", server.0.id())).unwrap_or_default();
    stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap() * 10_000.0).sum()
}

/// About 1.2 KB.
fn create_stock_issue(random: &mut fastrand::Rng) -> Value {
    let line = |_| {
        json!({
            "sku": format!("FZ-{:05}", random.usize(..SKUS)),
            "qty": random.u32(1..40),
            "name": "冷冻去壳南美白虾仁 10kg/箱",
            "barcode": format!("69{:011}", random.u64(..100_000_000_000)),
            "lot": format!("L27{:08}", random.u32(..100_000_000)),
            "bin": format!("C-{:02}-{:02}", random.u8(..40), random.u8(..12)),
        })
    };
    json!({ "customer": "海鲜城水产批发市场", "lines": Vec::from_iter((0..LINES).map(line)) })
}

/// Has every terminal drain its backlog at once. The database is set up by `program`, which may be another release.
async fn measure_drain(program: &str, database: TestDatabase, (_, terminals, batches): Run) -> Measurement {
    let each: usize = batches.iter().sum();
    let create_command = |args: &[&str]| {
        let mut command = Command::new(program);
        command.args(args).args(["--database", &database.location]);
        command
    };
    let run_command = |args: &[&str]| String::from_utf8(create_command(args).output().unwrap().stdout).unwrap();
    let (items_path, items) = (
        database.get_temp_path("items.csv"),
        String::from_iter((0..SKUS).map(|sku| format!("FZ-{sku:05},,12.50,100000000\n"))),
    );
    std::fs::write(&items_path, format!("sku,name,price,qty\n{items}")).unwrap();
    run_command(&["import", "items", items_path.to_str().unwrap()]);
    let mut serve = create_command(&["serve", "--listen", "127.0.0.1:0", "--rate-limit", "0"]);
    let ((server, url), client) = (ChildProcess::spawn_until(&mut serve, "listening on "), create_http_client());
    let mut random = fastrand::Rng::with_seed(1);
    let mut backlogs = Vec::new();
    for id in (0..terminals).map(|number| number.to_string()) {
        let mut terminal = Terminal::new(id.parse().unwrap(), run_command(&["enroll", &id]).trim_end().to_owned());
        let reply = terminal.create_upload(&client, &url, &[]).send().await.unwrap().bytes().await.unwrap();
        terminal.sender.sync_token = serde_json::from_slice::<BatchReply>(&reply).unwrap().sync_token;
        let bodies = Vec::from_iter(batches.iter().map(|&size| {
            let records = Vec::from_iter(
                (0..size).map(|_| terminal.create_record("stock.issue", create_stock_issue(&mut random))),
            );
            serde_json::to_vec(&terminal.create_batch(&records)).unwrap()
        }));
        backlogs.push((terminal.token, bodies));
    }

    let (started, initial_cpu_us) = (Instant::now(), read_cpu_us(&server));
    let uploads = backlogs
        .into_iter()
        .map(|(token, bodies)| upload_bodies(client.post(format!("{url}{DOCUMENTS_PATH}")).bearer_auth(token), bodies));
    let replies = uploads.collect::<JoinSet<_>>().join_all().await.concat();
    let rate = (terminals * each) as f64 / started.elapsed().as_secs_f64();
    let cpu_us = (read_cpu_us(&server) - initial_cpu_us) / (terminals * each) as f64;

    let outcomes = replies.iter().flat_map(|reply| get_outcomes(&serde_json::from_slice::<BatchReply>(reply).unwrap()));
    assert_eq!(outcomes.filter(|&outcome| outcome == Outcome::Applied).count(), terminals * each);
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.0.id())).unwrap_or_default();
    let peak_kb = support::find_between(&status, "VmHWM:", "kB").map(|kb| kb.trim().parse::<u64>().unwrap());
    Measurement { rate, cpu_us, memory: peak_kb.map_or("unknown".to_owned(), |kb| format!("{} MB", kb / 1024)) }
}

async fn upload_bodies(request: reqwest::RequestBuilder, bodies: Vec<Vec<u8>>) -> Vec<axum::body::Bytes> {
    let mut replies = Vec::new();
    for body in bodies {
        let request = request.try_clone().unwrap().body(body);
        let response = loop {
            let response = request.try_clone().unwrap().send().await.unwrap();
            if response.status() != 429 {
                break response;
            }
        };
        replies.push(response.error_for_status().unwrap().bytes().await.unwrap());
    }
    replies
}
