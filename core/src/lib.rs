//! An offline-first upload queue.
//!
//! A document is on disk, with an 18-character number, before [`Stowline::submit`] returns. It then takes effect on the
//! server exactly once, in order, whatever the network, the battery or the clock do in between.
//!
//! ```
//! use stowline::{Config, Options, State, Stowline, Submission};
//!
//! # let directory = tempfile::tempdir()?;
//! let config = Config::from_json(r#"{"terminalId": "WH0007", "backend": {"url": "http://127.0.0.1:9"}}"#)?;
//! let stowline = Stowline::open(&directory, config, Options::default().token("the terminal's token"))?;
//!
//! let issue = Submission::new("stock.issue", r#"{"lines": [{"sku": "A-1", "qty": 4}]}"#).key("form-81");
//! let receipt = stowline.submit(issue.clone())?;
//! assert!(receipt.doc_no.as_str().starts_with("WH0007"));
//! assert_eq!(stowline.submit(issue)?.doc_no, receipt.doc_no); // a second tap is the same document
//! assert_eq!(stowline.document(&receipt.doc_no)?.map(|document| document.state), Some(State::Pending));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Layers
//!
//! Each module imports only those below it in this list.
//!
//! | Module | Job |
//! |---|---|
//! | `api` | The public handle |
//! | `runtime` | The background threads, which execute the engine's actions |
//! | `storage`, `protocol`, `engine` | All SQL; the encoding of requests; what to send when. None imports another |
//! | `policy`, `http` | The rules that keep the guarantees, as pure functions; the boundary to the network |
//! | `config`, `encoding` | The parsed and validated config; digests, compression and ciphers |
//! | `model` | Shared values |

#[macro_use]
mod fault_point;

mod api;
mod config;
mod encoding;
mod engine;
mod http;
mod model;
mod policy;
mod protocol;
mod runtime;
#[cfg(feature = "simulation")]
pub mod simulation;
mod storage;

pub use stowline_protocol::{DocNo, Reading, Ring, TerminalId, limits};

pub use crate::{
    api::{
        Catalog, CatalogChanges, Changes, CheckPlan, CheckResult, Clause, Conclusion, Diagnostics, Options, Stowline,
    },
    config::Config,
    encoding::{EncryptionKey, FileSource},
    http::{
        BodyPart, ConnectFailure, Credentials, CredentialsRequest, FixedCredentials, Headers, HeadersFuture,
        HttpClient, HttpError, HttpFuture, HttpRequest, HttpResponse, IDLE_CONNECTION_TIMEOUT, Network,
    },
    model::{
        Act, ActKind, Attachment, AttachmentStatus, CatalogProgress, CatalogStatus, Clock, Document, Drained,
        EncryptionProblem, Error, Failure, FailureClass, Filter, Handover, Imported, Incident, Language, Link, Page,
        Receipt, Reference, Refusal, RefusedReading, Result, RowPage, Shift, Signoff, State, StreamStatus, Submission,
        Summary, UnreflectedDocument, WaitReason, Warning, Wording,
    },
};

#[cfg(feature = "uniffi")]
uniffi::setup_scaffolding!();
