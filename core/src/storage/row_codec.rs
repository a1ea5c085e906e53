//! Converts between structs and table rows, and keeps each row's checksum.
//!
//! SQLite detects damage to its own structure, but not to the bytes of a value. Without the checksum, a corrupt payload
//! would be uploaded and a corrupt state believed.
//!
//! [`define_row!`] names each column once, as a field. Queries, the migration and recovery all use that one list.

use rusqlite::types::ValueRef;

use super::{
    column::Encoded,
    encryption::columns::open_values,
    error::{StorageError, StorageResult},
};
use crate::encoding::Cipher;

pub(super) trait Row: Sized {
    const TABLE: &'static str;
    /// The primary key comes first. `checksum` is not included.
    const COLUMNS: &'static [&'static str];
    const HAS_CHECKSUM: bool;
    /// The last column was added to a table that had rows, so the checksum covers it only if it is not NULL.
    const HAS_ADDED_COLUMN: bool = false;
    /// Selects [`COLUMNS`](Self::COLUMNS) and any checksum. A `WHERE` clause can follow.
    const SELECT_SQL: &'static str;
    const INSERT_SQL: &'static str;
    /// Finds the row by its first column, which is the last parameter.
    const UPDATE_SQL: &'static str;

    #[cfg(test)]
    fn list_columns() -> Vec<&'static str> {
        Self::COLUMNS.iter().copied().chain(Self::HAS_CHECKSUM.then_some("checksum")).collect()
    }

    fn encode_columns(&self) -> Vec<Encoded<'_>>;

    fn decode_columns(values: &[ValueRef<'_>]) -> StorageResult<Self>;

    fn compute_row_checksum<'a>(columns: impl Iterator<Item = ValueRef<'a>>) -> i64 {
        let is_covered = |(index, value): &(usize, ValueRef<'_>)| {
            !(Self::HAS_ADDED_COLUMN && index + 1 == Self::COLUMNS.len() && *value == ValueRef::Null)
        };
        compute_checksum(columns.enumerate().filter(is_covered).map(|(_, value)| value))
    }

    /// Decodes the values of [`SELECT_SQL`](Self::SELECT_SQL), after verifying their checksum and decrypting them.
    fn decode(values: &[ValueRef<'_>], cipher: Option<&Cipher>) -> StorageResult<Self> {
        match values {
            _ if !Self::HAS_CHECKSUM => Self::decode_columns(values),
            [columns @ .., ValueRef::Integer(checksum)]
                if *checksum == Self::compute_row_checksum(columns.iter().copied()) =>
            {
                Self::decode_sealed_columns(columns, cipher)
            }
            _ => Err(StorageError::Corrupt(format!("a row of {} does not match its checksum", Self::TABLE))),
        }
    }

    fn decode_sealed_columns(values: &[ValueRef<'_>], cipher: Option<&Cipher>) -> StorageResult<Self> {
        if !values.iter().any(|value| matches!(value, ValueRef::Blob(_))) {
            return Self::decode_columns(values);
        }
        let plaintexts = open_values(cipher, Self::TABLE, Self::COLUMNS, values)?;
        let values = plaintexts.iter().zip(values).map(|(text, value)| text.as_deref().map_or(*value, ValueRef::Text));
        Self::decode_columns(&values.collect::<Vec<_>>())
    }
}

/// Implements [`Row`], and declares the struct unless it is given as `impl Name`. `unchecked` means no checksum,
/// and `extended` sets [`Row::HAS_ADDED_COLUMN`].
macro_rules! define_row {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident in $table:literal $($mode:ident)? {
            $($(#[$field_attribute:meta])* $field:ident: $type:ty,)+
        }
    ) => {
        $(#[$attribute])*
        $visibility struct $name {
            $($(#[$field_attribute])* pub $field: $type,)+
        }
        define_row!(impl $name in $table $($mode)? { $($field),+ });
    };
    (impl $name:ident in $table:literal { $($field:ident),+ }) => {
        define_row!(@impl $name, $table, true, false, [$($field),+], [checksum]);
    };
    (impl $name:ident in $table:literal extended { $($field:ident),+ }) => {
        define_row!(@impl $name, $table, true, true, [$($field),+], [checksum]);
    };
    (impl $name:ident in $table:literal unchecked { $($field:ident),+ }) => {
        define_row!(@impl $name, $table, false, false, [$($field),+], []);
    };
    (@impl $name:ident, $table:literal, $has_checksum:literal, $has_added_column:literal, [$key:ident $(, $field:ident)*], [$($checksum:ident)?]) => {
        impl $crate::storage::row_codec::Row for $name {
            const TABLE: &'static str = $table;
            const COLUMNS: &'static [&'static str] = &[stringify!($key), $(stringify!($field)),*];
            const HAS_CHECKSUM: bool = $has_checksum;
            const HAS_ADDED_COLUMN: bool = $has_added_column;
            const SELECT_SQL: &'static str =
                concat!("SELECT ", stringify!($key $(, $field)* $(, $checksum)?), " FROM ", $table);
            const INSERT_SQL: &'static str = concat!(
                "INSERT INTO ", $table, " (", stringify!($key $(, $field)* $(, $checksum)?), ") VALUES (:",
                stringify!($key), $(", :", stringify!($field),)* $(", :", stringify!($checksum),)? ")"
            );
            const UPDATE_SQL: &'static str = concat!(
                "UPDATE ", $table, " SET ", $(stringify!($field), " = ?, ",)* "checksum = ? WHERE ", stringify!($key), " = ?"
            );

            fn encode_columns(&self) -> Vec<$crate::storage::column::Encoded<'_>> {
                use $crate::storage::column::Encode;
                vec![self.$key.encode(), $(self.$field.encode()),*]
            }

            fn decode_columns(values: &[rusqlite::types::ValueRef<'_>]) -> $crate::storage::error::StorageResult<Self> {
                use $crate::storage::row_codec::decode_column;
                let mut values = values.iter().copied();
                Ok(Self {
                    $key: decode_column(values.next(), $table, stringify!($key))?,
                    $($field: decode_column(values.next(), $table, stringify!($field))?,)*
                })
            }
        }
    };
}

pub(super) use define_row;

pub(super) fn decode_column<T: super::column::Decode>(
    value: Option<ValueRef<'_>>,
    table: &'static str,
    column: &'static str,
) -> StorageResult<T> {
    value.and_then(T::decode).ok_or(StorageError::InvalidValue { table, column })
}

/// CRC-32 of the values and their types. Stored data depends on it, so it can never change.
pub(super) fn compute_checksum<'a>(values: impl IntoIterator<Item = ValueRef<'a>>) -> i64 {
    // One call to the hasher is several times faster than one for each short value.
    let mut bytes = Vec::with_capacity(256);
    for value in values {
        // UTF-8 never contains the terminators, so no value can pass for another or for another type.
        match value {
            ValueRef::Real(number) => bytes.extend(number.to_le_bytes().into_iter().chain([0xfb])),
            ValueRef::Integer(number) => {
                bytes.extend_from_slice(&number.to_le_bytes());
                bytes.push(0xfc);
            }
            ValueRef::Text(text) => {
                bytes.extend_from_slice(text);
                bytes.push(0xfd);
            }
            ValueRef::Null => bytes.push(0xfe),
            ValueRef::Blob(blob) => bytes.extend(blob.iter().chain(&(blob.len() as u64).to_le_bytes()).chain(&[0xff])),
        }
    }
    crc32fast::hash(&bytes).into()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn compute_checksum_covers_the_bytes_and_the_type_of_every_value() {
        use ValueRef::{Blob, Integer, Null, Real, Text};
        let rows: [&[ValueRef<'_>]; 11] = [
            &[Null],
            &[Integer(0)],
            &[Real(0.0)],
            &[Real(1.0)],
            &[Text(b"")],
            &[Blob(b"")],
            &[Blob(b"a")],
            &[Blob(b"b")],
            &[Text(b"a"), Text(b"b")],
            &[Text(b"ab"), Text(b"")],
            &[Blob(b"a\xff"), Blob(b"")],
        ];
        assert_eq!(
            rows.iter().map(|row| compute_checksum(row.iter().copied())).collect::<HashSet<_>>().len(),
            rows.len()
        );
    }
}
