//! Errors of the receiver's calls. The outcome of a document is a verdict, never an error.

use std::path::PathBuf;

use crate::{Message, Role};

/// The result of a call to the receiver.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call to the receiver failed. Nothing was changed, unless the database was lost during a commit.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request is invalid or cannot be carried out. The message is for the user who made it.
    #[error("{}", .0.en)]
    Refused(Message),
    /// The user lacks this role.
    #[error("the action requires the role {}", .0.as_str())]
    Forbidden(Role),
    /// The database cannot be reached, or failed.
    #[error("{}", describe_database_error(.0))]
    Database(sqlx::Error),
    /// The SQLite file at this path was deleted, replaced or overwritten while it was open.
    #[error(
        "the database file {} or its -wal file was deleted, replaced or overwritten while it was open: \
         no further write is accepted; restore a backup, then restart the receiver",
        .0.display()
    )]
    DatabaseFileLost(PathBuf),
    /// The directory or bucket of attachments cannot be reached or is full, or a file in it is missing or damaged.
    #[error("attachment storage: {0}")]
    AttachmentStorage(std::io::Error),
    /// The location is a URL of something other than PostgreSQL.
    #[error("{0}:// is not supported: give a file path or a postgres:// URL")]
    UnknownDatabase(String),
    /// A later release has migrated the database.
    #[error(
        "the database has schema version {found}, but this release knows only {supported}: upgrade stowline-server"
    )]
    NewerSchema {
        /// The database's version.
        found: i64,
        /// This release's version.
        supported: i64,
    },
    /// A bug in the receiver, or stored data that it did not write.
    #[error("internal error: {0}")]
    Internal(Box<dyn std::error::Error + Send + Sync>),
}

/// sqlx would add a line number in PostgreSQL's own source, which reads as a line of the user's file.
fn describe_database_error(error: &sqlx::Error) -> String {
    match error.as_database_error() {
        Some(error) => format!("database error: {}", error.message()),
        None => error.to_string(),
    }
}

/// Whether a value or a rule's statement failed, so that other records might still succeed.
pub(crate) fn may_be_caused_by_record(error: &sqlx::Error) -> bool {
    use sqlx::Error::{ColumnDecode, ColumnIndexOutOfBounds, ColumnNotFound, Database, Decode, Encode, RowNotFound};
    // PostgreSQL's classes for bad data, bad statements, exceeded limits and raised exceptions.
    const CLASSES: [&str; 4] = ["22", "42", "54", "P0"];
    const SQLITE_ERROR: &str = "1";
    let is_listed =
        |code: &str| code == SQLITE_ERROR || (code.len() == 5 && CLASSES.iter().any(|class| code.starts_with(class)));
    match error {
        Database(error) => {
            error.kind() != sqlx::error::ErrorKind::Other || error.code().is_some_and(|code| is_listed(&code))
        }
        RowNotFound
        | ColumnNotFound(_)
        | ColumnIndexOutOfBounds { .. }
        | ColumnDecode { .. }
        | Decode(_)
        | Encode(_) => true,
        _ => false,
    }
}

impl Error {
    pub(crate) fn refused(zh: impl Into<String>, en: impl Into<String>) -> Self {
        Self::Refused(Message::new(zh, en))
    }

    pub(crate) fn database_timeout() -> Self {
        Self::Database(sqlx::Error::PoolTimedOut)
    }

    pub(crate) fn internal(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Internal(cause.into())
    }
}

impl From<Message> for Error {
    fn from(message: Message) -> Self {
        Self::Refused(message)
    }
}

// Not `#[from]`: sqlx's messages already include their causes, which a report would then print twice.
impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error)
    }
}
