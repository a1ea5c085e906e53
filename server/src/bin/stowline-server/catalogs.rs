//! The commands that import and grant catalogs.

use std::{io::Write, path::PathBuf};

use anyhow::{Context, Result};
use clap::Subcommand;
use stowline_protocol::TerminalId;
use stowline_server::{
    CatalogGrant, CatalogImportOptions, CatalogImportSummary, CatalogSummary, ChangeCounts, Encoding, Receiver,
    RowFilter,
};

use crate::{
    args::parse_encoding,
    import::{add_option_hint, read_file},
};

#[derive(Subcommand)]
pub(crate) enum CatalogCommand {
    /// List the catalogs: name, key and number of rows
    Catalogs,
    /// Load a CSV or .xlsx file into a catalog of your own, all of it or none
    ImportCatalog {
        catalog: String,
        file: PathBuf,
        /// The header of the column that identifies a row; needed for a new catalog
        #[arg(long, value_name = "COLUMN")]
        key: Option<String>,
        /// Delete the rows and columns that the file lacks
        #[arg(long)]
        replace: bool,
        /// Print the first rows and the number of changes, and write nothing
        #[arg(long, visible_alias = "preview")]
        dry_run: bool,
        /// A CSV file's encoding, such as gb18030
        #[arg(long, default_value = "utf-8", value_parser = parse_encoding)]
        encoding: &'static Encoding,
    },
    /// Delete rows of a catalog of your own
    DeleteCatalogRows {
        catalog: String,
        #[arg(required = true, value_name = "KEY")]
        keys: Vec<String>,
    },
    /// Delete a catalog of your own, with its grants
    DeleteCatalog { catalog: String },
    /// Let a terminal read a catalog, in place of its earlier grant of that catalog
    GrantCatalog {
        terminal_id: TerminalId,
        catalog: String,
        /// Only the rows that have this value. If repeated, a row needs one of the values of every field
        #[arg(long = "where", value_name = "FIELD=VALUE")]
        conditions: Vec<String>,
    },
    /// Stop a terminal from reading a catalog
    RevokeCatalog { terminal_id: TerminalId, catalog: String },
    /// List the grants: terminal, catalog, condition and number of rows
    CatalogGrants,
}

pub(crate) async fn run_command(receiver: &Receiver, command: CatalogCommand, out: &mut impl Write) -> Result<()> {
    match command {
        CatalogCommand::Catalogs => {
            for CatalogSummary { name, key_member, row_count, .. } in receiver.list_catalogs().await? {
                writeln!(out, "{name}\t{key_member}\t{row_count}")?;
            }
        }
        CatalogCommand::ImportCatalog { catalog, file, key, replace, dry_run, encoding } => {
            let options = CatalogImportOptions { key_column: key, replace, dry_run };
            let imported = receiver.import_catalog(&catalog, &read_file(&file)?, encoding, options).await;
            let summary = imported
                .map_err(add_option_hint)
                .with_context(|| format!("nothing was imported from {}", file.display()))?;
            print_import(&catalog, &summary, dry_run, out)?;
        }
        CatalogCommand::DeleteCatalogRows { catalog, keys } => receiver.delete_catalog_rows(&catalog, &keys).await?,
        CatalogCommand::DeleteCatalog { catalog } => receiver.delete_catalog(&catalog).await?,
        CatalogCommand::GrantCatalog { terminal_id, catalog, conditions } => {
            let grant = receiver.grant_catalog(&terminal_id, &catalog, &RowFilter::parse(conditions)?).await?;
            writeln!(out, "granted {catalog} to {terminal_id}; rows: {}", grant.row_count)?;
            grant.list_warnings().iter().for_each(|warning| eprintln!("note: {}", warning.en));
        }
        CatalogCommand::RevokeCatalog { terminal_id, catalog } => {
            receiver.revoke_catalog(&terminal_id, &catalog).await?
        }
        CatalogCommand::CatalogGrants => {
            for CatalogGrant { terminal_id, catalog, filter, row_count, .. } in receiver.list_catalog_grants().await? {
                writeln!(out, "{terminal_id}\t{catalog}\t{filter}\t{row_count}")?;
            }
        }
    }
    Ok(())
}

fn print_import(catalog: &str, summary: &CatalogImportSummary, is_dry_run: bool, out: &mut impl Write) -> Result<()> {
    if is_dry_run {
        [&summary.members].into_iter().chain(&summary.sample_rows).try_for_each(|cells| writeln!(out, "{cells:?}"))?;
    }
    let ChangeCounts { added, changed, deleted, .. } = summary.counts;
    let verb = if is_dry_run { "would import" } else { "imported" };
    writeln!(out, "{verb} into {catalog}: {added} added, {changed} changed, {deleted} deleted")?;
    summary.notes.iter().for_each(|note| eprintln!("note: {}", note.en));
    Ok(())
}
