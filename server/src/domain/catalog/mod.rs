//! Catalogs: named sets of JSON rows, of which terminals keep copies.

mod built_in;
mod filter;
mod position;

use std::collections::BTreeMap;

use serde_json::Value;
use stowline_protocol::{check_label, limits::CATALOG_ROW_BYTES};

pub use self::filter::RowFilter;
pub(crate) use self::{built_in::BuiltInCatalog, position::CatalogPosition};
use super::macros::from_row;
use crate::Message;

pub(crate) const MAX_CATALOG_NAME_CHARS: usize = 64;

/// The limit on the rows of one page, before gzip.
pub(crate) const MAX_PAGE_BYTES: usize = 1 << 20;

from_row! {
    /// The stored state of a catalog.
    pub(crate) struct Catalog {
        pub(crate) name: String,
        pub(crate) key_member: String,
        pub(crate) last_change_number: i64,
        /// A hash chain over every change so far.
        pub(crate) version_digest: String,
        /// The last document whose effect the rows have. `None` if they have that of every applied document.
        pub(crate) feed_position: Option<i64>,
    }
}

from_row! {
    /// A catalog that can be granted.
    #[derive(Clone, Debug, PartialEq, Eq)]
    #[non_exhaustive]
    pub struct CatalogSummary {
        /// The name by which a terminal's config refers to it.
        pub name: String,
        /// The member that holds a row's key.
        pub key_member: String,
        /// Its rows.
        pub row_count: i64,
    }
}

/// A terminal's permission to read a catalog.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CatalogGrant {
    /// The terminal.
    pub terminal_id: String,
    /// The catalog's name.
    pub catalog: String,
    /// The rows that the terminal may read.
    pub filter: RowFilter,
    /// How many rows pass `filter`.
    pub row_count: i64,
    /// When it was made.
    pub granted_at: i64,
    /// Whether the terminal has a valid token.
    pub is_enrolled: bool,
}

impl CatalogGrant {
    /// Describes what suggests a misspelled terminal id or filter value.
    pub fn list_warnings(&self) -> Vec<Message> {
        let Self { terminal_id, catalog, filter, .. } = self;
        let not_enrolled = (!self.is_enrolled).then(|| {
            Message::new(format!("终端 {terminal_id} 尚未登记"), format!("the terminal {terminal_id} is not enrolled"))
        });
        let no_match = (self.row_count == 0 && !filter.is_empty()).then(|| {
            Message::new(
                format!("{catalog} 目前没有符合 {filter} 的行（区分大小写）"),
                format!("no row of {catalog} has {filter} yet (values are case-sensitive)"),
            )
        });
        not_enrolled.into_iter().chain(no_match).collect()
    }
}

/// The new JSON of each key, or `None` to delete its row.
pub(crate) type CatalogChanges = BTreeMap<String, Option<String>>;

/// The rows that a change to a catalog affected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChangeCounts {
    /// Rows with a new key.
    pub added: usize,
    /// Rows whose content differs from the stored one.
    pub changed: usize,
    /// Rows that were removed.
    pub deleted: usize,
}

pub(crate) fn is_valid_name(name: &str) -> bool {
    (1..=MAX_CATALOG_NAME_CHARS).contains(&name.chars().count())
        && name.chars().all(|char| char.is_alphanumeric() || matches!(char, '-' | '_' | '.'))
}

/// Validates the name of a catalog that an operator or a rule writes to.
pub(crate) fn check_custom_name(name: &str) -> Result<(), Message> {
    if let Ok(built_in) = name.parse::<BuiltInCatalog>() {
        let table = built_in.get_table().as_str();
        return Err(Message::new(
            format!("{name} 是内置目录：请改为导入数据表 {table}"),
            format!("the catalog {name} is built in: import the table {table} instead"),
        ));
    }
    is_valid_name(name).ok_or_else(|| {
        Message::new(
            format!("目录名“{name:.80}”须为 1 至 {MAX_CATALOG_NAME_CHARS} 个字母、汉字、数字或 - _ ."),
            format!("the catalog name \"{name:.80}\" must be 1 to {MAX_CATALOG_NAME_CHARS} letters, digits or - _ ."),
        )
    })
}

/// The text of the key of `row`, which must be an object with a string or a whole number in `key_member`.
pub(crate) fn get_row_key(row: &Value, key_member: &str) -> Result<String, Message> {
    let key = match row.get(key_member) {
        Some(Value::String(key)) => Some(key.clone()),
        Some(Value::Number(key)) if !key.is_f64() => Some(key.to_string()),
        _ => None,
    };
    key.filter(|key| check_label("key", key).is_ok()).ok_or_else(|| {
        let row = row.to_string();
        Message::new(
            format!("目录行 {row:.80} 的 {key_member} 不是有效的文字或整数"),
            format!("the catalog row {row:.80} has no valid string or whole number in its key member {key_member}"),
        )
    })
}

pub(crate) fn check_row_size(catalog: &str, key: &str, json: &str) -> Result<(), Message> {
    let limit = CATALOG_ROW_BYTES >> 20;
    (json.len() <= CATALOG_ROW_BYTES).ok_or_else(|| {
        Message::new(
            format!("目录 {catalog} 的 {key} 行超过 {limit} MiB 的上限"),
            format!("the row {key} of the catalog {catalog} is over the limit of {limit} MiB"),
        )
    })
}

impl Catalog {
    pub(crate) fn check_key_member(&self, key_member: &str) -> Result<(), Message> {
        let Self { name, key_member: expected, .. } = self;
        (key_member == expected).ok_or_else(|| {
            Message::new(
                format!("目录 {name} 的主键是 {expected}，不是 {key_member}：如需更换，请先删除该目录"),
                format!(
                    "the key of the catalog {name} is {expected}, not {key_member}: delete the catalog to change it"
                ),
            )
        })
    }
}
