//! Which columns are encrypted, and how.
//!
//! Such a column holds TEXT in plaintext and a BLOB when sealed, so a store in conversion is readable. NULL stays NULL.
//! A row's checksum covers the sealed bytes: it reveals nothing about the plaintext, and detects corruption with no key.

use rusqlite::types::ValueRef;

use crate::{
    encoding::Cipher,
    model::{AttachmentUpload, Delivery, EncryptionProblem, Error},
    storage::{
        column::Encoded,
        connection::Connection,
        error::StorageResult,
        row_codec::Row,
        tables::{acts::ActRow, documents::DocumentRow, retired_keys::RetiredKeyRow, singletons::UploaderRow},
    },
};

/// A table with an integer primary key, whose `columns` have the type `ANY` and are never used in an SQL expression.
pub(super) struct EncryptedTable {
    pub name: &'static str,
    columns: &'static [&'static str],
    /// Reads the row with this primary key, and writes it back.
    pub rewrite_row: fn(&Connection, i64) -> StorageResult<()>,
}

/// Digests of payloads and of files are included, because they would confirm a guess of the content.
pub(super) const ENCRYPTED_TABLES: [EncryptedTable; 6] = [
    EncryptedTable::new::<UploaderRow>(&["report"]),
    EncryptedTable::new::<DocumentRow>(&["payload", "declarations"]),
    EncryptedTable::new::<Delivery>(&["failure", "reply", "reply_headers", "dependencies"]),
    EncryptedTable::new::<AttachmentUpload>(&["file", "location", "value", "failure"]),
    EncryptedTable::new::<RetiredKeyRow>(&["digest"]),
    EncryptedTable::new::<ActRow>(&["why"]),
];

impl EncryptedTable {
    const fn new<R: Row>(columns: &'static [&'static str]) -> Self {
        let rewrite_row =
            |connection: &Connection, key: i64| connection.update(&connection.get::<R>("WHERE rowid = ?", &[&key])?);
        Self { name: R::TABLE, columns, rewrite_row }
    }
}

/// Seals those of a row's `values` that belong to encrypted columns.
pub(in crate::storage) fn seal_values(
    cipher: &Cipher,
    table: &str,
    columns: &[&str],
    values: &mut [Encoded<'_>],
) -> StorageResult<()> {
    let Some(&Encoded::Integer(key)) = values.first() else { return Ok(()) };
    for (column, value) in columns.iter().zip(values) {
        if let Encoded::Text(text) = value
            && is_encrypted(table, column)
        {
            *value = Encoded::Sealed(cipher.seal(text.as_bytes(), &build_associated_data(table, column, key))?);
        }
    }
    Ok(())
}

/// Returns the plaintext of each of a row's `values` that is sealed, and `None` for the others.
///
/// The row's checksum has matched, so a value that does not open is not corrupt, and must not start a recovery that
/// would discard it.
pub(in crate::storage) fn open_values(
    cipher: Option<&Cipher>,
    table: &str,
    columns: &[&str],
    values: &[ValueRef<'_>],
) -> StorageResult<Vec<Option<Vec<u8>>>> {
    let open_value = |(column, value): (&&str, &ValueRef<'_>)| match (values.first(), value) {
        (Some(&ValueRef::Integer(key)), ValueRef::Blob(sealed)) if is_encrypted(table, column) => {
            let plaintext = cipher.and_then(|cipher| cipher.open(sealed, &build_associated_data(table, column, key)));
            Ok(Some(plaintext.ok_or(Error::from(EncryptionProblem::KeyFileLost))?))
        }
        _ => Ok(None),
    };
    columns.iter().zip(values).map(open_value).collect()
}

fn is_encrypted(table: &str, column: &str) -> bool {
    ENCRYPTED_TABLES.iter().any(|it| it.name == table && it.columns.contains(&column))
}

/// Binds a value to its cell, so that it does not open in another.
fn build_associated_data(table: &str, column: &str, key: i64) -> Vec<u8> {
    format!("column {table}.{column} {key}").into_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn open_values_rejects_a_value_from_another_row_column_or_table() {
        let cipher = Cipher::new(&[1; 32]).unwrap();
        let mut row = [Encoded::Integer(7), Encoded::Text("no stock".into())];
        seal_values(&cipher, "deliveries", &["seq", "failure"], &mut row).unwrap();
        let open_as = |table, column, key| {
            open_values(Some(&cipher), table, &["seq", column], &[ValueRef::Integer(key), row[1].as_value_ref()]).ok()
        };

        assert_eq!(open_as("deliveries", "failure", 7), Some(vec![None, Some(b"no stock".to_vec())]));
        assert_eq!(open_as("deliveries", "failure", 8), None);
        assert_eq!(open_as("deliveries", "reply", 7), None);
        assert_eq!(open_as("attachments", "failure", 7), None);
    }
}
