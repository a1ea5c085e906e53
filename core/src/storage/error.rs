//! The errors of this layer, and which of them cause a recovery.

use std::path::PathBuf;

use rusqlite::ErrorCode;

use crate::model::Error;

pub(super) type StorageResult<T> = Result<T, StorageError>;

#[derive(Debug, thiserror::Error)]
pub(super) enum StorageError {
    /// SQLite reports corruption, a checksum differs, or an index contradicts its table. Only this causes a recovery.
    #[error("{0}")]
    Corrupt(String),
    /// A value does not fit its type. With a matching checksum that is a bug, and not corruption.
    #[error("invalid value in {table}.{column}")]
    InvalidValue { table: &'static str, column: &'static str },
    /// A catalog cannot store the rows of a response.
    #[error("{0}")]
    InvalidPage(String),
    /// The open files are no longer the ones in this directory.
    #[error("the store at {} was deleted, moved or replaced while it was open: open it again", .0.display())]
    FilesReplaced(PathBuf),
    #[error(transparent)]
    Sqlite(rusqlite::Error),
    /// An error that already has its public form.
    #[error(transparent)]
    Public(Error),
}

impl StorageError {
    /// For data that has no checksum, where a failed statement or an invalid value can only mean corruption.
    pub(super) fn assume_corrupt(self) -> Self {
        match &self {
            Self::Sqlite(error)
                if !matches!(
                    error.sqlite_error_code(),
                    None | Some(ErrorCode::Unknown | ErrorCode::ConstraintViolation)
                ) =>
            {
                self
            }
            Self::Public(_) | Self::FilesReplaced(_) => self,
            _ => Self::Corrupt(self.to_string()),
        }
    }
}

impl From<rusqlite::Error> for StorageError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Corrupt(error.to_string()),
            // Every insert follows a lookup in the same transaction, so an index contradicts its table.
            Some(ErrorCode::ConstraintViolation) if is_uniqueness_violation(&error) => Self::Corrupt(error.to_string()),
            Some(ErrorCode::DiskFull) => Self::Public(Error::DiskFull),
            _ => Self::Sqlite(error),
        }
    }
}

impl From<Error> for StorageError {
    fn from(error: Error) -> Self {
        match error {
            Error::Damaged(cause) => Self::Corrupt(cause),
            other => Self::Public(other),
        }
    }
}

impl From<StorageError> for Error {
    fn from(error: StorageError) -> Self {
        match error {
            StorageError::Corrupt(cause) => Self::Damaged(cause),
            StorageError::InvalidValue { .. } | StorageError::InvalidPage(_) => Self::internal(error),
            StorageError::Sqlite(error) => Self::Storage(format!("the store cannot be used: {error}")),
            StorageError::FilesReplaced(_) => Self::Storage(error.to_string()),
            StorageError::Public(error) => error,
        }
    }
}

fn is_uniqueness_violation(error: &rusqlite::Error) -> bool {
    use rusqlite::ffi::{SQLITE_CONSTRAINT_PRIMARYKEY, SQLITE_CONSTRAINT_UNIQUE};
    error
        .sqlite_error()
        .is_some_and(|it| matches!(it.extended_code, SQLITE_CONSTRAINT_PRIMARYKEY | SQLITE_CONSTRAINT_UNIQUE))
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    #[test]
    fn uniqueness_violation_is_corruption() {
        let connection = rusqlite::Connection::open_in_memory().unwrap();
        let error = connection.execute_batch("CREATE TABLE t (a UNIQUE); INSERT INTO t VALUES (1), (1)").unwrap_err();
        assert_matches!(StorageError::from(error), StorageError::Corrupt(_));
    }

    #[test]
    fn query_bug_is_not_corruption() {
        let connection = rusqlite::Connection::open_in_memory().unwrap();
        for sql in ["SELECT 1 WHERE 0", "SELECT 'text'", "SELECT missing_column"] {
            let error = StorageError::from(connection.query_row(sql, [], |row| row.get::<_, i64>(0)).unwrap_err());
            assert_matches!(Error::from(error), Error::Storage(_));
        }
    }
}
