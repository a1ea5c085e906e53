//! The Stowline receiver: it applies each document that terminals upload exactly once, in their order.
//!
//! ```
//! # #[tokio::main] async fn main() -> anyhow::Result<()> {
//! let receiver = stowline_server::Receiver::open(":memory:").await?;
//! let token = receiver.enroll(&"WH0007".parse()?).await?;
//! let app: axum::Router = receiver.router();
//! # Ok(()) }
//! ```
//!
//! The modules are layers, and each imports only those to its right:
//!
//! ```text
//! receiver → http, jobs → service → settings → rules → repository → domain
//! ```
//!
//! A batch arrives through `http::api`, and `service::ingest` judges it: a replay gets its stored verdict, a number
//! clash is held, and the rest goes to the [`rules`]. Verdicts and effects commit together. An applied document appears
//! in the feed. A held one waits for a user in `http::console`, and `jobs` escalates it if nobody decides.

mod domain;
mod http;
mod jobs;
mod receiver;
mod repository;
pub mod rules;
mod service;
mod settings;

pub use encoding_rs::{Encoding, UTF_8};
pub use rust_decimal::Decimal;
pub use stowline_protocol::{FeedAttachment, FeedEntry, FeedPage, StoredReading, StreamEntry, StreamGap};

pub use self::{
    domain::{
        attachments::{AttachmentCopySummary, AttachmentLocation, AttachmentSettings, S3Location},
        catalog::{CatalogGrant, CatalogSummary, ChangeCounts, RowFilter},
        clock::Clock,
        error::{Error, Result},
        hold::{Decision, Hold, Resolution},
        import::{
            CatalogImportOptions, CatalogImportSummary, DateOrder, DecimalMark, ImportOptions, ImportRecord,
            ImportSummary, MAX_IMPORT_BYTES, RowChange,
        },
        message::Message,
        report::{Books, Difference, Finding, Report},
        stream::ReadingsFilter,
        sync_token::SyncTokens,
        table::Table,
        user::Role,
    },
    receiver::Receiver,
    settings::Settings,
};
