//! Command-line arguments. The doc comments are the help text.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use clap::{Args, CommandFactory, Parser, Subcommand, builder::TypedValueParser, error::ErrorKind};
use stowline::{Attachment, DocNo, Filter, Reference, Signoff, State};

use crate::catalog::CatalogArgs;
use crate::encryption::{EncryptionCommand, RescueArgs, StandaloneCommand};

/// Stores documents on disk at once, and uploads each exactly once.
///
/// The bearer token is read from STOWLINE_TOKEN.
/// Exit status: 0 done, 1 error, 2 wrong usage, 3 documents still waiting.
#[derive(Parser)]
#[command(name = "stowline", version, verbatim_doc_comment)]
pub(crate) struct Cli {
    /// The store's directory
    #[arg(long, value_name = "DIR", env = "STOWLINE_STORE")]
    pub store: Option<PathBuf>,
    /// The config, a JSON file
    #[arg(long, value_name = "FILE", env = "STOWLINE_CONFIG")]
    pub config: Option<PathBuf>,
    /// The key of an encrypted store, in place of STOWLINE_KEY
    #[arg(long, value_name = "FILE", env = "STOWLINE_KEY_FILE")]
    pub key_file: Option<PathBuf>,
    /// A program that supplies each request's headers, in place of STOWLINE_TOKEN
    ///
    /// It gets STOWLINE_OPERATOR, STOWLINE_METHOD, STOWLINE_URL and STOWLINE_REFUSED (1 or 0) in its environment and
    /// the body on standard input, and prints a `Name: value` line for each header.
    #[arg(long, value_name = "PROGRAM", env = "STOWLINE_CREDENTIALS")]
    pub credentials: Option<PathBuf>,
    /// Print JSON, for programs
    #[arg(long, global = true)]
    pub json: bool,
    /// Log more to standard error
    #[arg(short, long, global = true)]
    pub verbose: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Store a document and print its receipt
    Submit(SubmitArgs),
    /// Contact the backend now, and upload the pending documents
    Sync {
        /// The timeout in seconds
        #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = parse_seconds)]
        timeout: Duration,
    },
    /// Keep running, and upload the documents that other processes store
    Run,
    /// Show counts, the link and warnings
    Status {
        /// Clear the warnings of past losses, once they have been dealt with
        #[arg(long)]
        acknowledge_losses: bool,
    },
    /// List documents by sequence
    List(ListArgs),
    /// Show one document with its payload, its references, the server's reply and its review actions
    Show { doc_no: DocNo },
    /// Send documents in review again, for a new verdict
    Retry {
        #[arg(required_unless_present = "all")]
        doc_no: Option<DocNo>,
        /// All in review, except those that the server holds or that a resend could apply twice
        #[arg(long, conflicts_with = "doc_no")]
        all: bool,
        #[command(flatten)]
        signoff_args: SignoffArgs,
    },
    /// State that a document in review did arrive
    Confirm {
        doc_no: DocNo,
        /// The backend's reply as JSON, from which the documents that refer to this one get their values
        #[arg(long, value_name = "JSON")]
        reply: Option<String>,
        #[command(flatten)]
        signoff_args: SignoffArgs,
    },
    /// Withdraw a document
    Void(VoidArgs),
    /// Withdraw an attachment that cannot be uploaded
    VoidAttachment {
        doc_no: DocNo,
        name: String,
        #[command(flatten)]
        signoff_args: SignoffArgs,
    },
    /// Write a document's attachment to a new file
    CopyAttachment { doc_no: DocNo, name: String, file: PathBuf },
    /// Withdraw a document, and store a corrected one in its place
    Replace {
        #[command(flatten)]
        void_args: VoidArgs,
        /// The corrected payload [default: standard input]
        file: Option<PathBuf>,
        /// Its order keys, if they differ from the old document's
        #[arg(long = "order-key", value_name = "KEY")]
        order_keys: Option<Vec<String>>,
        /// Its attachments, instead of the old document's; may be repeated
        #[arg(long = "attach", value_name = "NAME=FILE", value_parser = parse_attachment)]
        attachments: Option<Vec<Attachment>>,
        /// Leave out the old document's attachments
        #[arg(long, conflicts_with = "attachments")]
        no_attachments: bool,
    },
    /// Have the documents of an operator who has left sent with the credentials of --who
    SendFor {
        operator: String,
        #[command(flatten)]
        signoff_args: SignoffArgs,
    },
    /// Upload the stored documents that an earlier backend has applied to the current one
    ResendHistory {
        #[command(flatten)]
        signoff_args: SignoffArgs,
    },
    /// List the review actions
    Acts,
    /// Upload the pending documents, then report whether everything is on the server
    Handover {
        /// This operator's documents only
        #[arg(long)]
        operator: Option<String>,
        /// Count uploaded documents from this time on
        #[arg(long, value_name = "TIME", value_parser = parse_time)]
        since: Option<i64>,
        /// Wait this many seconds at most for uploads
        #[arg(long, value_name = "SECONDS", default_value = "20", value_parser = parse_seconds)]
        timeout: Duration,
    },
    /// Write the unsynced documents to a new file, for another terminal to upload
    Export(RescueArgs),
    /// Store the documents of an exported file, under their own numbers
    Import(RescueArgs),
    /// Print a report for support, with no payloads or tokens
    Diagnostics,
    /// Write test documents to a test backend, download the catalogs, and report whether it keeps the contract
    Check(CheckArgs),
    /// Readings from instruments
    #[command(subcommand)]
    Stream(StreamCommand),
    #[command(flatten)]
    Encryption(EncryptionCommand),
    #[command(flatten)]
    Standalone(StandaloneCommand),
    /// The terminal's copies of the server's lists
    Catalog(CatalogArgs),
}

#[derive(Subcommand)]
pub(crate) enum StreamCommand {
    /// Append readings from JSON Lines: {"ts": 1767225600000, "point": "ch4", "value": 0.42, "quality": 0}
    Append {
        /// The stream
        name: String,
        /// The readings [default: standard input]
        file: Option<PathBuf>,
    },
}

#[derive(Args)]
pub(crate) struct SubmitArgs {
    /// The type of document, such as stock.issue
    #[arg(long)]
    pub kind: String,
    /// Identifies the business action: the same kind and key again returns the first receipt
    #[arg(long, allow_hyphen_values = true, conflicts_with = "lines")]
    pub key: Option<String>,
    /// It is not sent before an earlier document with this order key, such as a SKU; may be repeated
    #[arg(long = "order-key", value_name = "KEY", allow_hyphen_values = true)]
    pub order_keys: Vec<String>,
    /// The operator who created it
    #[arg(long)]
    pub operator: Option<String>,
    /// Its business time, as 2027-01-04T09:00:00+08:00 or milliseconds since 1970
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub occurred_at: Option<i64>,
    /// A file to upload with it; may be repeated
    #[arg(long = "attach", value_name = "NAME=FILE", value_parser = parse_attachment, conflicts_with = "lines")]
    pub attachments: Vec<Attachment>,
    /// Fill the null at the pointer TO with the value at FROM in that document's reply: /orderId=WH0007270104360012:/data/id
    #[arg(long = "ref", value_name = "TO=NUMBER:FROM", value_parser = parse_reference)]
    pub references: Vec<Reference>,
    /// Wait until that document is uploaded; may be repeated
    #[arg(long = "after", value_name = "NUMBER")]
    pub parents: Vec<DocNo>,
    /// Each line is a document. A bad line is reported and skipped, and the exit status is 1
    #[arg(long)]
    pub lines: bool,
    /// The payload [default: standard input]
    pub file: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct ListArgs {
    /// Only this kind
    #[arg(long)]
    kind: Option<String>,
    /// Only documents with an attachment that is pending or in review
    #[arg(long)]
    unsynced_attachments: bool,
    /// Only keys that start with this
    #[arg(long, value_name = "PREFIX")]
    key_prefix: Option<String>,
    /// Only this operator's
    #[arg(long)]
    operator: Option<String>,
    /// Only this state
    #[arg(long, ignore_case = true, value_parser = build_state_parser())]
    state: Option<State>,
    /// Start after this sequence
    #[arg(long, value_name = "SEQ")]
    pub after: Option<i64>,
    /// Stop after this many
    #[arg(long, value_name = "COUNT")]
    pub limit: Option<u32>,
    /// Start from the newest
    #[arg(long)]
    pub newest_first: bool,
}

#[derive(Args)]
pub(crate) struct SignoffArgs {
    /// The user; recorded with the action
    #[arg(long, value_name = "NAME")]
    who: String,
    /// The reason; recorded with the action
    #[arg(long, value_name = "REASON")]
    why: String,
}

#[derive(Args)]
pub(crate) struct VoidArgs {
    pub doc_no: DocNo,
    #[command(flatten)]
    signoff_args: SignoffArgs,
    /// State that you have checked, and it is not on the server; needed if it may have arrived
    #[arg(long)]
    not_on_server: bool,
}

#[derive(Args)]
pub(crate) struct CheckArgs {
    /// The kind of the test documents
    #[arg(long, requires = "valid")]
    pub kind: Option<String>,
    /// A payload that the backend accepts. Without one, only the catalogs are checked
    #[arg(requires = "kind")]
    pub valid: Option<PathBuf>,
    /// Another that it accepts [default: the valid one with a member added]
    #[arg(long, value_name = "FILE")]
    pub other: Option<PathBuf>,
    /// A payload that it must reject [default: {}]
    #[arg(long, value_name = "FILE")]
    pub invalid: Option<PathBuf>,
    /// A path that answers GET with how many effects {docNo} has had, such as /api/outbound/count?no={docNo}
    #[arg(long, value_name = "PATH")]
    pub count_path: Option<String>,
    /// Whose credentials to use
    #[arg(long)]
    pub operator: Option<String>,
    /// Do not ask before writing
    #[arg(short, long)]
    pub yes: bool,
}

impl Cli {
    /// Returns `--store` and `--config`. Exits with a usage error if either is missing.
    pub(crate) fn require_store_and_config(&self) -> (&Path, &Path) {
        self.store.as_deref().zip(self.config.as_deref()).unwrap_or_else(|| {
            let message = "this command needs --store <DIR> and --config <FILE>";
            Self::command().error(ErrorKind::MissingRequiredArgument, message).exit()
        })
    }
}

impl ListArgs {
    pub(crate) fn to_filter(&self) -> Filter {
        let Self { kind, key_prefix, operator, state, .. } = self;
        Filter {
            doc_no: None,
            kind: kind.clone(),
            key_prefix: key_prefix.clone(),
            operator: operator.clone(),
            state: *state,
            has_unsynced_attachment: self.unsynced_attachments,
        }
    }
}

impl SignoffArgs {
    pub(crate) fn to_signoff(&self) -> Signoff {
        Signoff::new(&self.who, &self.why)
    }
}

impl VoidArgs {
    pub(crate) fn to_signoff(&self) -> Signoff {
        Signoff { not_on_server: self.not_on_server, ..self.signoff_args.to_signoff() }
    }
}

pub(crate) fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("expected a number of seconds")
}

fn parse_attachment(text: &str) -> Result<Attachment, &'static str> {
    text.split_once('=')
        .map(|(name, path)| Attachment::new(name, path))
        .ok_or("write NAME=FILE, such as photo=IMG_0012.jpg")
}

/// A pointer may itself contain `=` and `:`, so the number is what separates the two.
fn parse_reference(text: &str) -> Result<Reference, &'static str> {
    let split_at = |(index, _)| {
        let (doc_no, from) = text.get(index..)?.strip_prefix('=')?.split_once(':')?;
        Some(Reference::new(text.get(..index)?, doc_no.parse().ok()?, from))
    };
    text.match_indices('=')
        .find_map(split_at)
        .ok_or("write TO=NUMBER:FROM, such as /orderId=WH0007270104360012:/data/id")
}

fn parse_time(text: &str) -> Result<i64, &'static str> {
    let parse_rfc3339 = || chrono::DateTime::parse_from_rfc3339(text).map(|time| time.timestamp_millis());
    text.parse()
        .or_else(|_| parse_rfc3339())
        .map_err(|_| "expected 2027-01-04T09:00:00+08:00, or milliseconds since 1970")
}

fn build_state_parser() -> impl TypedValueParser<Value = State> {
    clap::builder::PossibleValuesParser::new(State::ALL.map(State::as_str)).try_map(|name| {
        State::ALL.into_iter().find(|state| state.as_str().eq_ignore_ascii_case(&name)).ok_or("not a state")
    })
}
