//! The `stowline-server` command. Standard output carries only what a script would read.

mod args;
mod attachments;
mod catalogs;
mod import;

use std::{
    io::{self, BufWriter, Write},
    path::Path,
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use chrono::NaiveDate;
use clap::Parser;
use stowline_protocol::{FEED_PAGE_ENTRIES, TerminalId};
use stowline_server::{Encoding, Finding, ReadingsFilter, Receiver, Report, Table};
use tokio::net::TcpListener;

use self::args::{Cli, Command, Reader, User};

#[tokio::main]
async fn main() -> ExitCode {
    let cli = Cli::parse();
    tracing_subscriber::fmt().with_writer(io::stderr).init();
    match open_and_run(cli).await {
        Ok(()) => ExitCode::SUCCESS,
        // The reader closed the pipe, as with `feed | head`.
        Err(error)
            if error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn open_and_run(Cli { database, attachments, command }: Cli) -> Result<()> {
    // A URL may hold a password, so is never printed.
    let is_url = database.contains("://");
    ensure!(!database.is_empty(), "--database is empty");
    ensure!(
        is_url || command.may_create_database() || Path::new(&database).exists(),
        "there is no database at {database}"
    );
    let receiver = Receiver::open_with(&database, command.to_settings(attachments))
        .await
        .with_context(|| format!("cannot open {}", if is_url { "the database" } else { &database }))?;
    let mut out = BufWriter::new(io::stdout());
    let outcome = run_command(&receiver, command, &mut out).await;
    receiver.close().await;
    outcome.and_then(|()| Ok(out.flush()?))
}

async fn run_command(receiver: &Receiver, command: Command, out: &mut impl Write) -> Result<()> {
    match command {
        Command::Serve(options) => serve(receiver, &options.listen, out).await?,
        Command::Enroll { terminal_id } => writeln!(out, "{}", receiver.enroll(&terminal_id).await?)?,
        Command::Revoke { terminal_id } => receiver.revoke(&terminal_id).await?,
        Command::Feed { after } => print_feed(receiver, after, out).await?,
        Command::Readings { terminal_id, stream, point, from, to } => {
            print_readings(receiver, &terminal_id, &stream, &ReadingsFilter { point, from, to }, out).await?;
        }
        Command::GetAttachment { number, name } => {
            receiver.visit_attachment(&number, &name, |chunk| anyhow::Ok(out.write_all(chunk)?)).await?;
        }
        Command::CopyAttachments { destination } => attachments::copy_attachments(receiver, &destination, out).await?,
        Command::Import(arguments) => import::import_file(receiver, arguments, out).await?,
        Command::Imports => import::print_imports(receiver, out).await?,
        Command::UndoImport { id } => {
            writeln!(out, "undid import {id}; rows restored: {}", receiver.undo_import(id).await?)?
        }
        Command::Export { table, encoding, bom } => print_table(receiver, table, encoding, bom, out).await?,
        Command::Catalog(command) => catalogs::run_command(receiver, command, out).await?,
        Command::Reconcile { date } => print_reconciliation(receiver, date, out).await?,
        Command::User(User::Add { name, role }) => writeln!(out, "{}", receiver.set_user(&name, role).await?)?,
        Command::User(User::Remove { name }) => receiver.remove_user(&name).await?,
        Command::Reader(Reader::Add { name }) => writeln!(out, "{}", receiver.enroll_reader(&name).await?)?,
        Command::Reader(Reader::Remove { name }) => receiver.revoke_reader(&name).await?,
    }
    Ok(())
}

async fn serve(receiver: &Receiver, address: &str, out: &mut impl Write) -> Result<()> {
    let stop = listen_for_shutdown()?;
    let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    writeln!(out, "listening on http://{}", listener.local_addr()?)?;
    out.flush()?;
    Ok(receiver.serve(listener, stop).await?)
}

/// Starts listening at once, so that a signal just after start-up is not missed.
#[cfg(unix)]
fn listen_for_shutdown() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
fn listen_for_shutdown() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { _ = interrupt.recv().await })
}

async fn print_feed(receiver: &Receiver, mut after: i64, out: &mut impl Write) -> Result<()> {
    loop {
        let page = receiver.feed_page(after, FEED_PAGE_ENTRIES).await?;
        if page.entries.is_empty() {
            return Ok(());
        }
        for entry in &page.entries {
            writeln!(out, "{}", serde_json::to_string(entry)?)?;
        }
        after = page.next;
    }
}

async fn print_readings(
    receiver: &Receiver,
    terminal: &TerminalId,
    stream: &str,
    filter: &ReadingsFilter,
    out: &mut impl Write,
) -> Result<()> {
    let print = |entry| anyhow::Ok(writeln!(out, "{}", serde_json::to_string(&entry)?)?);
    if !receiver.visit_readings(terminal, stream, filter, print).await? {
        // Not an error: a script may be waiting for the first reading.
        eprintln!("{terminal} has sent nothing on a stream {stream:?}");
    }
    Ok(())
}

async fn print_table(
    receiver: &Receiver,
    table: Table,
    encoding: &'static Encoding,
    bom: bool,
    out: &mut impl Write,
) -> Result<()> {
    let csv = receiver.export(table).await?;
    let (bytes, used, unmappable) = encoding.encode(&csv);
    ensure!(
        used == encoding && !unmappable,
        "{} cannot be written as {}: use utf-8 or gb18030",
        table.as_str(),
        encoding.name()
    );
    if bom {
        out.write_all("\u{feff}".as_bytes())?;
    }
    Ok(out.write_all(&bytes)?)
}

async fn print_reconciliation(receiver: &Receiver, date: NaiveDate, out: &mut impl Write) -> Result<()> {
    let reports = receiver.reconcile(date).await?;
    if reports.is_empty() {
        writeln!(out, "no attendance or consumption on {date}")?;
    }
    for Report { campus, books, attended, consumed, findings, .. } in reports {
        let (books, differences) = (books.as_str(), findings.len());
        writeln!(out, "{campus}: attended {attended}, consumed {consumed} ({books}), differences {differences}")?;
        for Finding { lesson_id, student_id, difference, consumed, .. } in findings {
            writeln!(out, "  {} lesson {lesson_id}, pupil {student_id}, consumed {consumed}", difference.as_str())?;
        }
    }
    Ok(())
}
