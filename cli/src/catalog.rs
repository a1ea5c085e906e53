//! `catalog`.

use std::{
    io::{self, Write},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use stowline::{Catalog, CatalogStatus, RowPage, Stowline};

use crate::{
    ExitStatus,
    args::parse_seconds,
    output::{self, Printer, escape_control_characters},
};

#[derive(Args)]
pub(crate) struct CatalogArgs {
    /// Use this operator's own copy
    #[arg(long, global = true)]
    pub operator: Option<String>,
    #[command(subcommand)]
    pub command: CatalogCommand,
}

#[derive(Subcommand)]
pub(crate) enum CatalogCommand {
    /// Upload the documents that wait, then bring one catalog or all of them up to date
    Refresh {
        name: Option<String>,
        /// Stop after this many seconds; the next refresh continues
        #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = parse_seconds)]
        timeout: Duration,
    },
    /// Show the row count and the age of one catalog or of all
    Status { name: Option<String> },
    /// Print the row that has a key
    Get {
        name: String,
        #[arg(allow_negative_numbers = true)]
        key: String,
    },
    /// Print the rows whose indexed field has a value
    Find {
        name: String,
        field: String,
        #[arg(allow_negative_numbers = true)]
        value: String,
    },
    /// Print the rows whose names contain a text
    Search {
        name: String,
        text: String,
        /// The most rows to print
        #[arg(long, default_value = "100")]
        limit: u32,
    },
    /// Print the rows in order
    List {
        name: String,
        /// An indexed field [default: the key]
        #[arg(long, value_name = "FIELD")]
        sort_by: Option<String>,
        /// Reverse the order
        #[arg(long)]
        descending: bool,
        /// The number of rows to skip
        #[arg(long, default_value = "0")]
        offset: u32,
        /// The most rows to print [default: all]
        #[arg(long)]
        limit: Option<u32>,
    },
    /// Delete the terminal's copy
    Delete { name: String },
}

pub(crate) async fn run(stowline: &Stowline, args: CatalogArgs, printer: &Printer<'_>) -> Result<ExitStatus> {
    let get_catalog = |name: &str| stowline.get_catalog(name, args.operator.as_deref());
    let list_catalogs = |name: Option<String>| -> Result<Vec<Catalog>> {
        let names = name.map_or_else(|| stowline.config().catalog_names().map(str::to_owned).collect(), |it| vec![it]);
        ensure!(!names.is_empty(), "the config has no catalogs");
        Ok(names.iter().map(|name| get_catalog(name)).collect::<Result<_, _>>()?)
    };
    let get_copy = |name: &str| -> Result<Catalog> {
        let catalog = get_catalog(name)?;
        let has_copy = catalog.get_status()?.version.is_some();
        ensure!(has_copy, "there is no copy of the catalog {name:?} yet: run `stowline catalog refresh`");
        Ok(catalog)
    };
    match args.command {
        CatalogCommand::Refresh { name, timeout } => return refresh(&list_catalogs(name)?, timeout, printer).await,
        CatalogCommand::Status { name } => {
            for catalog in list_catalogs(name)? {
                print_status(&catalog.get_status()?, printer)?;
            }
        }
        CatalogCommand::Get { name, key } => {
            let row = get_copy(&name)?.get_row(&key)?;
            print_rows(&[row.with_context(|| format!("the catalog {name:?} has no row with the key {key:?}"))?])?;
        }
        CatalogCommand::Find { name, field, value } => print_rows(&get_copy(&name)?.find_rows(&field, &value)?)?,
        CatalogCommand::Search { name, text, limit } => print_rows(&get_copy(&name)?.search_rows(&text, limit)?)?,
        CatalogCommand::List { name, sort_by, descending, offset, limit } => {
            let page = RowPage { sort_by, descending, offset, limit: limit.unwrap_or(u32::MAX) };
            print_rows(&get_copy(&name)?.list_rows(&page)?)?;
        }
        CatalogCommand::Delete { name } => get_catalog(&name)?.delete_copy()?,
    }
    Ok(ExitStatus::Success)
}

/// A catalog that fails does not stop the others.
async fn refresh(catalogs: &[Catalog], timeout: Duration, printer: &Printer<'_>) -> Result<ExitStatus> {
    let (started_at, mut exit_status) = (Instant::now(), ExitStatus::Success);
    for catalog in catalogs {
        let status = catalog.refresh(timeout.saturating_sub(started_at.elapsed())).await?;
        print_status(&status, printer)?;
        if status.failure.is_some() {
            exit_status = ExitStatus::Failure;
        }
    }
    Ok(exit_status)
}

fn print_status(status: &CatalogStatus, printer: &Printer<'_>) -> io::Result<()> {
    let mut sentence = match status.current_at {
        Some(time) => format!("{}: {} rows, as of {}", status.name, status.row_count, output::format_time(time)),
        None => format!("{}: no copy yet", status.name),
    };
    if let Some(progress) = status.progress {
        let total = progress.expected_row_count.map(|count| format!(" of {count}")).unwrap_or_default();
        sentence += &format!("; an unfinished refresh has {}{total} rows", progress.row_count);
    }
    printer.print_result(status, sentence)?;
    if let Some(failure) = &status.failure {
        eprintln!("{}", escape_control_characters(&format!("cannot refresh {}: {}", status.name, failure.reason)));
    }
    Ok(())
}

/// JSON has a line break only as white space between tokens, so a row is put on one line without it.
fn print_rows(rows: &[String]) -> io::Result<()> {
    let mut stdout = io::BufWriter::with_capacity(64 << 10, io::stdout().lock());
    for row in rows {
        row.lines().flat_map(|line| line.split('\r')).try_for_each(|part| stdout.write_all(part.as_bytes()))?;
        stdout.write_all(b"\n")?;
    }
    stdout.flush()
}
