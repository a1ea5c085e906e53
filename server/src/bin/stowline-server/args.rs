//! The command line. These comments are its help.

use std::{num::NonZeroU32, path::PathBuf, time::Duration};

use chrono::{DateTime, FixedOffset, NaiveDate};
use clap::{
    Args, Parser, Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
};
use stowline_protocol::{DocNo, TerminalId};
use stowline_server::{AttachmentLocation, DateOrder, DecimalMark, Encoding, Role, Settings, Table};
use url::Url;

use crate::{
    attachments::{QuotaArgs, parse_location},
    catalogs::CatalogCommand,
};

/// Receives documents from Stowline terminals and applies each once.
#[derive(Parser)]
#[command(name = "stowline-server", version)]
pub(crate) struct Cli {
    /// A SQLite file, or a postgres:// URL
    #[arg(long, global = true, value_name = "DB", default_value = "stowline.db")]
    #[arg(env = "STOWLINE_DATABASE", hide_env_values = true)]
    pub(crate) database: String,
    /// A directory or an s3:// URL [default: DB.attachments for SQLite, and the database itself for PostgreSQL]
    #[arg(long, global = true, value_name = "LOCATION", env = "STOWLINE_ATTACHMENTS", value_parser = parse_location)]
    pub(crate) attachments: Option<AttachmentLocation>,
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run the receiver and the console
    Serve(Serve),
    /// Print a new bearer token for a terminal; its earlier ones stay valid
    Enroll { terminal_id: TerminalId },
    /// Revoke every token of a terminal
    Revoke { terminal_id: TerminalId },
    /// Print applied documents as JSON Lines, in the order applied
    Feed {
        /// Start after this position
        #[arg(long, default_value_t = 0, value_name = "POSITION")]
        after: i64,
    },
    /// Print a stream's readings and gaps as JSON Lines, by time and then sequence
    Readings {
        terminal_id: TerminalId,
        stream: String,
        /// Only this point's readings
        #[arg(long)]
        point: Option<String>,
        /// Only from this time on: milliseconds since 1970, or as in 2027-01-04T09:00:00+08:00
        #[arg(long, value_name = "TIME", value_parser = parse_time)]
        from: Option<i64>,
        /// Only before this time
        #[arg(long, value_name = "TIME", value_parser = parse_time)]
        to: Option<i64>,
    },
    /// Write the bytes of a document's attachment to standard output
    GetAttachment { number: DocNo, name: String },
    /// Copy the attachments that a directory or an s3:// URL lacks, as a backup or to move them
    CopyAttachments {
        #[arg(value_parser = parse_location)]
        destination: AttachmentLocation,
    },
    /// Load a CSV or .xlsx file of up to 15 MiB into a table, all of it or none
    Import(Import),
    /// List the latest imports
    Imports,
    /// Reverse an import, keeping the effect of the documents since
    UndoImport {
        /// As printed by import and imports
        id: i64,
    },
    /// Print a table as CSV
    Export {
        #[arg(value_parser = create_table_parser())]
        table: Table,
        /// The encoding to write, such as gb18030
        #[arg(long, default_value = "utf-8", value_parser = parse_encoding)]
        encoding: &'static Encoding,
        /// Start with the byte-order mark by which Excel knows UTF-8
        #[arg(long, conflicts_with = "encoding")]
        bom: bool,
    },
    #[command(flatten)]
    Catalog(CatalogCommand),
    /// Compare a date's lessons consumed with its attendance, and print the differences
    Reconcile {
        /// As YYYY-MM-DD
        date: NaiveDate,
    },
    /// Manage the console's users
    #[command(subcommand)]
    User(User),
    /// Manage the systems that read the feed and streams over HTTP
    #[command(subcommand)]
    Reader(Reader),
}

#[derive(Args)]
pub(crate) struct Import {
    #[arg(value_parser = create_table_parser())]
    pub(crate) table: Table,
    pub(crate) file: PathBuf,
    /// Print the decoded rows and every change, and write nothing
    #[arg(long, visible_alias = "preview")]
    pub(crate) dry_run: bool,
    /// A CSV file's encoding, such as gb18030
    #[arg(long, default_value = "utf-8", value_parser = parse_encoding)]
    pub(crate) encoding: &'static Encoding,
    /// Also set the values that are unchanged since the file was exported or last imported
    #[arg(long)]
    pub(crate) overwrite: bool,
    /// When every item in the file was counted, as in 2027-01-04T09:00:00+08:00; later movements are added [default: now]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub(crate) counted_at: Option<i64>,
    /// How to read 1,250, if the file does not show it
    #[arg(long, value_name = "MARK")]
    #[arg(value_parser = create_enum_parser::<DecimalMark>(DecimalMark::ALL.iter().map(|mark| mark.as_str())))]
    pub(crate) decimal_mark: Option<DecimalMark>,
    /// How to read 04/01/2027, if the file does not show it
    #[arg(long, value_name = "ORDER")]
    #[arg(value_parser = create_enum_parser::<DateOrder>(DateOrder::ALL.iter().map(|order| order.as_str())))]
    pub(crate) date_order: Option<DateOrder>,
}

#[derive(Args)]
pub(crate) struct Serve {
    /// Where to listen; 0.0.0.0:8080 opens it to the network
    #[arg(long, default_value = "127.0.0.1:8080", value_name = "HOST:PORT")]
    pub(crate) listen: String,
    /// Where to post alerts
    #[arg(long, value_name = "URL", env = "STOWLINE_WEBHOOK", hide_env_values = true, value_parser = parse_http_url)]
    webhook: Option<Url>,
    /// The signing secret of a DingTalk or Feishu webhook
    #[arg(long, value_name = "SECRET", env = "STOWLINE_WEBHOOK_SECRET", hide_env_values = true, requires = "webhook")]
    webhook_secret: Option<String>,
    /// Alert when a terminal with documents waiting is silent for this long
    #[arg(long, default_value_t = 30, value_name = "MINUTES")]
    silence_minutes: u32,
    /// Requests a second from one terminal or feed reader, past which it gets 429; 0 for no limit
    #[arg(long, default_value_t = 1000, value_name = "REQUESTS")]
    rate_limit: u32,
    /// The site's time zone, such as +08:00 [default: this machine's]
    #[arg(long, value_name = "OFFSET", allow_hyphen_values = true)]
    utc_offset: Option<FixedOffset>,
    /// The size of a page of a catalog before gzip; lower it if pages time out on a slow link
    #[arg(long, default_value_t = 1024, value_name = "KIB", value_parser = clap::value_parser!(u16).range(1..=1024))]
    catalog_page_kib: u16,
    #[command(flatten)]
    quotas: QuotaArgs,
}

#[derive(Subcommand)]
pub(crate) enum User {
    /// Add a user, or reset one who exists, and print their new password
    Add {
        name: String,
        #[arg(long, value_parser = create_enum_parser::<Role>(Role::ALL.iter().map(|role| role.as_str())))]
        role: Role,
    },
    /// Remove a user and sign them out
    Remove { name: String },
}

#[derive(Subcommand)]
pub(crate) enum Reader {
    /// Print a new bearer token that reads the feed and streams
    Add { name: String },
    /// Revoke every token of a reader
    Remove { name: String },
}

impl Command {
    pub(crate) fn to_settings(&self, location: Option<AttachmentLocation>) -> Settings {
        let mut defaults = Settings::default();
        defaults.attachments.location = location;
        let Self::Serve(serve) = self else { return defaults };
        Settings {
            webhook: serve.webhook.clone(),
            webhook_secret: serve.webhook_secret.clone(),
            silence: Duration::from_mins(serve.silence_minutes.into()),
            requests_per_second: NonZeroU32::new(serve.rate_limit),
            utc_offset: serve.utc_offset.unwrap_or(defaults.utc_offset),
            attachments: serve.quotas.apply_to(defaults.attachments),
            catalog_page_bytes: usize::from(serve.catalog_page_kib) << 10,
            ..defaults
        }
    }

    /// Whether it may create the database. For the other commands, a missing file means a mistyped path.
    pub(crate) fn may_create_database(&self) -> bool {
        use Command::{Enroll, Import, Serve};
        matches!(
            self,
            Serve(_)
                | Enroll { .. }
                | Import(_)
                | Self::Catalog(CatalogCommand::ImportCatalog { .. })
                | Self::User(User::Add { .. })
                | Self::Reader(Reader::Add { .. })
        )
    }
}

fn create_table_parser() -> impl TypedValueParser<Value = Table> {
    create_enum_parser(Table::ALL.iter().map(|table| table.as_str()))
}

fn create_enum_parser<T>(words: impl Iterator<Item = &'static str>) -> impl TypedValueParser<Value = T>
where
    T: std::str::FromStr<Err = String> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(words).try_map(|word| word.parse::<T>())
}

pub(crate) fn parse_encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or("not an encoding; try utf-8, gb18030 or big5")
}

fn parse_time(text: &str) -> Result<i64, &'static str> {
    let ms = text.parse().or_else(|_| DateTime::parse_from_rfc3339(text).map(|time| time.timestamp_millis()));
    ms.map_err(|_| "not milliseconds since 1970, or a time with its zone such as 2027-01-04T09:00:00+08:00")
}

fn parse_http_url(text: &str) -> Result<Url, &'static str> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or("not an http:// or https:// URL")
}
