//! Why a call failed. An upload's outcome is never an error: it is a document's [`State`](crate::State).

use std::{io, path::Path};

use stowline_protocol::{ContentError, DocNo};

use super::Receipt;

/// The result of a Stowline call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed call, grouped by what the caller should do about it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// Correct the config.
    #[error("config: {field}: {problem}")]
    Config {
        /// The path of the field, such as `queue.backoff.jitter`.
        field: String,
        /// What is wrong, and what is allowed.
        problem: String,
    },
    /// Correct the input. Nothing was stored and no number was used.
    #[error("{0}")]
    InvalidInput(String),
    /// This kind and key were submitted before with another payload. Nothing was stored.
    #[error("this kind and key were already submitted as {}, with another payload, file or reference", first.doc_no)]
    KeyConflict {
        /// The receipt of the first submission.
        first: Receipt,
    },
    /// The store has no document with this number; synced ones are pruned in time.
    #[error("there is no document {0} in this store")]
    UnknownDocument(DocNo),
    /// A safeguard refused a review action. Nothing was changed.
    #[error("{doc_no}: {refusal}")]
    Refused {
        /// The document.
        doc_no: DocNo,
        /// The safeguard.
        refusal: Refusal,
    },
    /// Free some space. No receipt was issued.
    #[error("the disk is full")]
    DiskFull,
    /// This terminal has used every number of the day.
    #[error("no serial available for prefix {day}: maximum 999999 reached")]
    SerialExhausted {
        /// The terminal id and date.
        day: String,
    },
    /// Upgrade Stowline. The store was left untouched.
    #[error("the store has format {found}, and this version of Stowline reads up to {supported}: upgrade it")]
    NewerStore {
        /// The store's format.
        found: u32,
        /// The newest format that this version reads.
        supported: u32,
    },
    /// Supply the right key, or do what the problem says. Nothing was changed.
    #[error(transparent)]
    Encryption(#[from] EncryptionProblem),
    /// Try again: the database is corrupt, and the next call rebuilds it from the readable rows.
    #[error("the store is damaged: {0}")]
    Damaged(String),
    /// A file could not be read or written.
    #[error("{0}")]
    Storage(String),
    /// The handle has been closed.
    #[error("Stowline is closed")]
    Closed,
    /// A bug in Stowline. The store is intact.
    #[error("internal error: {0}")]
    Internal(String),
}

/// The safeguards of review.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "uniffi", derive(uniffi::Enum))]
pub enum Refusal {
    /// It is synced or voided already.
    #[error("it is already uploaded or voided")]
    Settled,
    /// Its request is in progress.
    #[error("it is being uploaded now; try again in a moment")]
    InFlight,
    /// Only a document in review can be retried or confirmed.
    #[error("it is not in review")]
    NotInReview,
    /// The receiver has it, and a user decides there.
    #[error("the server holds it for a decision; settle it there")]
    HeldByServer,
    /// It may have taken effect, so a user must state that it has not.
    #[error("it may be on the server; check there, then state that it is not")]
    MayBeOnServer,
    /// It lacks an attachment or a reference's value, so no backend can have it, and it cannot be confirmed.
    #[error("it has never been sent, because it lacks an attachment or a reference's value: retry, replace or void it")]
    NeverSent,
}

/// Why a store or a rescue file cannot be encrypted or decrypted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "uniffi", derive(uniffi::Enum))]
pub enum EncryptionProblem {
    /// The store is encrypted, and was opened with no key.
    #[error("the store is encrypted, and no key was given")]
    MissingKey,
    /// An encrypted store was exported, or an encrypted rescue file imported, with no rescue key.
    #[error("the rescue file of an encrypted store needs a rescue key, and none was given")]
    MissingRescueKey,
    /// The store or the rescue file is encrypted with another key.
    #[error("wrong key: the data is encrypted with another one")]
    WrongKey,
    /// The store's `data-key` file is missing or corrupt, or belongs to another store.
    #[error("the store is encrypted, and its data-key file is missing, corrupt or another store's: restore that file")]
    KeyFileLost,
    /// A plaintext store cannot be encrypted while another handle has it open.
    #[error("the store cannot be encrypted while it is open elsewhere: close it in every process, and try again")]
    StoreInUse,
}

impl Error {
    pub(crate) fn config(field: impl Into<String>, problem: impl ToString) -> Self {
        Self::Config { field: field.into(), problem: problem.to_string() }
    }

    pub(crate) fn internal(cause: impl ToString) -> Self {
        Self::Internal(cause.to_string())
    }

    /// An I/O failure. `action` completes "cannot … {path}".
    pub(crate) fn file(action: &str, path: &Path, error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::DiskFull,
            _ => Self::Storage(format!("cannot {action} {}: {error}", path.display())),
        }
    }
}

impl From<ContentError> for Error {
    fn from(error: ContentError) -> Self {
        Self::InvalidInput(error.to_string())
    }
}
