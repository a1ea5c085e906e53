//! The `stowline` command, for support staff, scripts and Linux gateways.

mod args;
mod catalog;
mod check;
mod credentials;
mod encryption;
mod input;
mod inspect;
mod output;
mod review;
mod stream;
mod submit;
mod upload;

use std::{env, io, path::Path, process::ExitCode};

use anyhow::{Context, Result, bail};
use args::{Cli, Command, StreamCommand};
use catalog::{CatalogArgs, CatalogCommand};
use clap::Parser;
use output::Printer;
use stowline::{Config, Options, Stowline};
use tracing::Level;

/// The exit status of a command that returned no error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ExitStatus {
    Success = 0,
    /// The command has already printed the failure.
    Failure = 1,
    Pending = 3,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let level = match cli.command {
        _ if cli.verbose => Level::INFO,
        Command::Run => Level::INFO,
        _ => Level::ERROR,
    };
    tracing_subscriber::fmt().with_writer(io::stderr).with_max_level(level).with_target(false).init();
    let is_read_only = !is_catalog_refresh(&cli.command)
        && matches!(
            cli.command,
            Command::List(_) | Command::Show { .. } | Command::Status { .. } | Command::Acts | Command::Catalog(_)
        );
    let exit_status = run(cli).unwrap_or_else(|error| {
        let is_broken_pipe =
            error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
        if is_read_only && is_broken_pipe {
            return ExitStatus::Success;
        }
        eprintln!("error: {}", output::escape_control_characters(&format!("{error:#}")));
        ExitStatus::Failure
    });
    ExitCode::from(exit_status as u8)
}

fn run(cli: Cli) -> Result<ExitStatus> {
    if let Command::Standalone(command) = &cli.command {
        return command.run().map(|()| ExitStatus::Success);
    }
    let stowline = &open_store(&cli)?;
    let printer = &Printer::new(cli.json, stowline.config());
    match cli.command {
        Command::Submit(args) => return submit::submit(stowline, &args),
        Command::Sync { timeout } => return block_on(upload::sync(stowline, timeout, printer)),
        Command::Handover { operator, since, timeout } => {
            return block_on(upload::handover(stowline, stowline::Shift { operator, since }, timeout, printer));
        }
        Command::Check(args) => return block_on(check::check(stowline, args, printer)),
        Command::Catalog(args) => return block_on(catalog::run(stowline, args, printer)),
        Command::Stream(StreamCommand::Append { name, file }) => {
            return block_on(stream::append(stowline, &name, file.as_deref()));
        }
        Command::Import(args) => return review::import(stowline, &args, printer),
        Command::Run => block_on(upload::run_until_stopped(stowline))?,
        Command::Status { acknowledge_losses } => inspect::print_status(stowline, acknowledge_losses, printer)?,
        Command::List(args) => inspect::list_documents(stowline, &args, printer)?,
        Command::Show { doc_no } => inspect::show_document(stowline, doc_no, printer)?,
        Command::Acts => inspect::print_acts(&stowline.acts(None)?, printer)?,
        Command::Diagnostics => output::print_line(serde_json::to_string_pretty(&stowline.diagnostics()?)?)?,
        Command::Retry { doc_no, signoff_args, .. } => {
            review::retry(stowline, doc_no.as_ref(), &signoff_args.to_signoff(), printer)?
        }
        Command::VoidAttachment { doc_no, name, signoff_args } => {
            review::void_attachment(stowline, &doc_no, &name, &signoff_args.to_signoff(), printer)?
        }
        Command::CopyAttachment { doc_no, name, file } => stowline.copy_attachment(&doc_no, &name, file)?,
        Command::Confirm { doc_no, reply, signoff_args } => {
            review::confirm(stowline, &doc_no, reply.as_deref(), &signoff_args.to_signoff(), printer)?
        }
        Command::Void(void_args) => review::void(stowline, &void_args, printer)?,
        Command::Replace { void_args, file, order_keys, attachments, no_attachments } => {
            review::replace(
                stowline,
                &void_args,
                file.as_deref(),
                order_keys,
                attachments.or(no_attachments.then(Vec::new)),
            )?;
        }
        Command::SendFor { operator, signoff_args } => {
            review::send_for(stowline, &operator, &signoff_args.to_signoff(), printer)?
        }
        Command::ResendHistory { signoff_args } => {
            review::resend_history(stowline, &signoff_args.to_signoff(), printer)?
        }
        Command::Export(args) => review::export(stowline, &args, printer)?,
        Command::Encryption(ref command) => command.run(stowline, cli.require_store_and_config().0, printer)?,
        Command::Standalone(_) => unreachable!("it has run with no store"),
    }
    Ok(ExitStatus::Success)
}

fn open_store(cli: &Cli) -> Result<Stowline> {
    let (store_directory, config_file) = cli.require_store_and_config();
    let config = Config::from_json(&input::read_text(Some(config_file))?)?;
    let needs_uploader = match cli.command {
        Command::Sync { .. } | Command::Run | Command::Handover { .. } => true,
        Command::Submit(_) => config.submit_waits_for_verdict(),
        _ => is_catalog_refresh(&cli.command),
    };
    // A mistyped directory would otherwise look like an empty queue.
    let has_store = contains_store(store_directory)?;
    match &cli.command {
        _ if has_store || is_catalog_refresh(&cli.command) => {}
        Command::Submit(_) | Command::Stream(_) | Command::Check(_) | Command::Run => {}
        // A failed import would leave an empty plaintext store, which refuses the key of the next attempt.
        Command::Import(args) => review::verify_rescue_file(args)?,
        Command::Sync { .. } => {
            eprintln!("note: there was no store at {}, so this is a new one", store_directory.display());
        }
        _ => bail!("no store at this path: {}", store_directory.display()),
    }
    let options = match (&cli.credentials, env::var("STOWLINE_TOKEN")) {
        (Some(program), _) => Options::default().credentials(credentials::CredentialsProgram(program.clone())),
        (None, Ok(token)) if !token.trim().is_empty() => Options::default().token(&token),
        (None, _) => Options::default(),
    };
    let options = if matches!(cli.command, Command::Run) { options } else { options.without_automatic_refresh() };
    let options = if needs_uploader { options } else { options.without_uploader() };
    let is_plaintext_store = has_store && !Stowline::is_encrypted(store_directory)?;
    let options = encryption::add_keys(options, cli, is_plaintext_store)?;
    Stowline::open(store_directory, config, options)
        .with_context(|| format!("cannot open {}", store_directory.display()))
}

fn is_catalog_refresh(command: &Command) -> bool {
    matches!(command, Command::Catalog(CatalogArgs { command: CatalogCommand::Refresh { .. }, .. }))
}

/// Whether `directory` contains a store, or the remains of one that opening it would recover or report as lost.
fn contains_store(directory: &Path) -> Result<bool> {
    for name in ["stowline.db", "stowline.db-wal", "register"] {
        match directory.join(name).metadata() {
            Ok(_) => return Ok(true),
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {}
            Err(error) => return Err(error).with_context(|| format!("cannot open {}", directory.display())),
        }
    }
    Ok(false)
}

fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(future)
}
