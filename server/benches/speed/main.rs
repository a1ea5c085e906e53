//! How fast the receiver takes documents, and how its other calls grow with a site. Prints Markdown tables.
//!
//! `cargo bench -p stowline-server`, with `-- uploads`, `-- calls` or `-- pages` for one table. It measures PostgreSQL
//! too if `STOWLINE_TEST_POSTGRES` names a server. `-- compare PROGRAM [ROUNDS]` measures uploads beside another build
//! of `stowline-server`.

#![expect(clippy::unwrap_used, reason = "in a benchmark, a panic is the report")]

mod calls;
mod pages;
#[expect(dead_code, unused_imports, unused_macros, reason = "the benchmark needs only some of the tests' helpers")]
#[path = "../../tests/receiver/support/mod.rs"]
mod support;
mod uploads;

use support::TestDatabase;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let has = |name: &str| std::env::args().any(|arg| arg == name);
    // `cargo test --all-targets` runs this too, without the flag.
    if !has("--bench") {
        return;
    }
    let mut engines = vec![Engine::SQLite];
    engines.extend(std::env::var_os("STOWLINE_TEST_POSTGRES").map(|_| Engine::PostgreSQL));
    let mut comparison_args = std::env::args().skip_while(|arg| arg != "compare").skip(1);
    if let Some(program) = comparison_args.next() {
        let round_count = comparison_args.next().and_then(|arg| arg.parse().ok()).unwrap_or(5);
        return uploads::print_comparison(&engines, &program, round_count).await;
    }
    let is_selected = |name| has(name) || !["uploads", "calls", "pages"].into_iter().any(has);
    if is_selected("uploads") {
        uploads::print_report(&engines).await;
    }
    if is_selected("calls") {
        calls::print_report(&engines).await;
    }
    if is_selected("pages") {
        pages::print_report(&engines).await;
    }
}

#[derive(Clone, Copy, Debug)]
enum Engine {
    SQLite,
    PostgreSQL,
}

impl Engine {
    async fn create_database(self) -> TestDatabase {
        match self {
            Self::SQLite => TestDatabase::sqlite(),
            Self::PostgreSQL => TestDatabase::postgres().await.unwrap(),
        }
    }
}

/// Prints a Markdown table. Each column starts with its heading, and all but the first hold figures.
fn print_table(columns: &[Vec<String>]) {
    for row in 0..columns[0].len() {
        println!("| {} |", Vec::from_iter(columns.iter().map(|column| column[row].as_str())).join(" | "));
        if row == 0 {
            println!("|---|{}", "---:|".repeat(columns.len() - 1));
        }
    }
    println!();
}
