//! The error of every exported call. No field is named `message`, which would clash with `Throwable.message`.

use stowline::{EncryptionProblem, Error, Receipt, Refusal};

pub(crate) type Result<T> = std::result::Result<T, FfiError>;

#[derive(Debug, thiserror::Error, uniffi::Error)]
pub(crate) enum FfiError {
    #[error("{text}")]
    Call { text: String, kind: FfiErrorKind },
}

#[derive(Debug, uniffi::Enum)]
pub(crate) enum FfiErrorKind {
    Config { field: String },
    InvalidInput,
    KeyConflict { first: Receipt },
    UnknownDocument,
    Refused { refusal: Refusal },
    DiskFull,
    SerialExhausted,
    NewerStore,
    Encryption { problem: EncryptionProblem },
    Storage,
    Closed,
    Internal,
}

impl From<Error> for FfiError {
    fn from(error: Error) -> Self {
        let text = error.to_string();
        let kind = match error {
            Error::Config { field, .. } => FfiErrorKind::Config { field },
            Error::InvalidInput(_) => FfiErrorKind::InvalidInput,
            Error::KeyConflict { first } => FfiErrorKind::KeyConflict { first },
            Error::UnknownDocument(_) => FfiErrorKind::UnknownDocument,
            Error::Refused { refusal, .. } => FfiErrorKind::Refused { refusal },
            Error::DiskFull => FfiErrorKind::DiskFull,
            Error::SerialExhausted { .. } => FfiErrorKind::SerialExhausted,
            Error::NewerStore { .. } => FfiErrorKind::NewerStore,
            Error::Encryption(problem) => FfiErrorKind::Encryption { problem },
            Error::Damaged(_) | Error::Storage(_) => FfiErrorKind::Storage,
            Error::Closed => FfiErrorKind::Closed,
            Error::Internal(_) => FfiErrorKind::Internal,
        };
        Self::Call { text, kind }
    }
}

impl From<uniffi::UnexpectedUniFFICallbackError> for FfiError {
    fn from(error: uniffi::UnexpectedUniFFICallbackError) -> Self {
        Error::Internal(error.reason).into()
    }
}
