//! Creates a database, or brings one to the current format in a single transaction.
//!
//! A new database runs every migration too, so that it cannot differ from a migrated one.

mod format1;
mod source;

use rusqlite::config::DbConfig;
pub(super) use source::{COPIED_TABLES, Source, restore_counters};
use uuid::Uuid;

use super::{
    connection::{Connection, PAGE_BYTES},
    error::{StorageError, StorageResult},
    row_codec::{Row, compute_checksum},
    streams::BlockRow,
    tables::{
        deliveries,
        documents::{self, DocumentRow},
        singletons::{QueueRow, UploaderRow},
    },
    transaction::{Transaction, WriteTransaction},
};
use crate::{
    config::{Config, Order},
    model::{Error, Seq},
};

const CURRENT_FORMAT: u32 = 2;

pub(super) fn migrate(connection: &mut Connection, new_install_id: Uuid, config: &Config) -> StorageResult<()> {
    let found: u32 = connection.select_value("PRAGMA user_version", &[])?;
    if found > CURRENT_FORMAT {
        // Closing would otherwise checkpoint the WAL into a file that this version must not change.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        return Err(Error::NewerStore { found, supported: CURRENT_FORMAT }.into());
    }
    connection.pragma_update(None, "page_size", PAGE_BYTES as u32)?;
    // The pragma returns its row before it commits, and only `query_one` steps on to see whether the commit failed.
    let journal_mode: String = connection.query_one("PRAGMA journal_mode = wal", [], |row| row.get(0))?;
    if journal_mode != "wal" {
        return Err(Error::Storage("the file system does not support a write-ahead log".to_owned()).into());
    }
    if found < CURRENT_FORMAT {
        let is_ordered_by_time = config.queue.order == Order::ByOccurredAt;
        // Format 1 has no checksums, so its corruption shows only as a statement or a conversion that fails.
        run_migrations(connection, found, new_install_id, is_ordered_by_time).map_err(StorageError::assume_corrupt)?;
    }
    let stored_checksum: i32 = connection.select_value("PRAGMA application_id", &[])?;
    (stored_checksum == compute_schema_checksum(connection)?)
        .ok_or_else(|| StorageError::Corrupt("the schema does not match its checksum".to_owned()))
}

fn run_migrations(
    connection: &mut Connection,
    found: u32,
    new_install_id: Uuid,
    is_ordered_by_time: bool,
) -> StorageResult<()> {
    let transaction = Transaction::begin_write(connection)?;
    if found == 0 {
        transaction.execute_batch(include_str!("1.sql"))?;
        transaction.run("INSERT INTO store (id, install_id) VALUES (1, ?)", &[&new_install_id])?;
    }
    transaction.execute_batch(include_str!("2.sql"))?;
    transaction.insert(&QueueRow { is_ordered_by_time, ..QueueRow::default() })?;
    let mut transaction = WriteTransaction::new(transaction)?;
    convert_format1_rows(&mut transaction)?;
    let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB 'format1_*'";
    for table in transaction.select_values::<String>(sql, &[])? {
        transaction.execute_batch(&format!("DROP TABLE {table}"))?;
    }
    transaction.pragma_update(None, "application_id", compute_schema_checksum(&transaction)?)?;
    transaction.pragma_update(None, "user_version", CURRENT_FORMAT)?;
    transaction.commit().map(drop)
}

fn convert_format1_rows(transaction: &mut WriteTransaction<'_>) -> StorageResult<()> {
    let source = Source::Format1 { table_prefix: "format1_" };
    transaction.insert(&source.read_store_row(transaction)?)?;
    transaction.insert(&UploaderRow { report: source.read_report(transaction)?, ..UploaderRow::default() })?;
    let old_queue = source.read_queue_row(transaction)?;
    for table in COPIED_TABLES.iter().filter(|table| table.name != BlockRow::TABLE) {
        (table.copy_rows)(source, transaction, transaction, "ASC")?
            .ok_or_else(|| StorageError::Corrupt(format!("a row of {} cannot be read", table.name)))?;
    }
    for seq in transaction.select_values::<Seq>(&format!("SELECT seq FROM {} ORDER BY seq", DocumentRow::TABLE), &[])? {
        let new_delivery = documents::get(transaction, seq)?.build_delivery(transaction.queue.is_ordered_by_time);
        let delivery = source.find_delivery(transaction, new_delivery)?;
        deliveries::insert(
            transaction,
            delivery.ok_or_else(|| StorageError::Corrupt(format!("delivery {seq} is missing")))?,
        )?;
    }
    let sql = "SELECT count(*) FROM format1_deliveries WHERE seq NOT IN (SELECT seq FROM documents)";
    if transaction.select_value::<i64>(sql, &[])? > 0 {
        return Err(StorageError::Corrupt("a document is missing".to_owned()));
    }
    restore_counters(transaction, Some(old_queue))
}

/// A corrupt schema can still parse, and would then fail statements in a way that looks like a bug.
fn compute_schema_checksum(connection: &Connection) -> StorageResult<i32> {
    let sql = "SELECT type, name, tbl_name, sql FROM sqlite_schema WHERE name NOT GLOB 'sqlite_*'";
    let checksum = connection.scan_sql(
        sql,
        &[],
        |values| Ok(compute_checksum(values.iter().copied())),
        // XOR, because `VACUUM` may reorder the rows.
        |checksums| {
            let mut combined = 0;
            for checksum in checksums {
                combined ^= checksum?;
            }
            Ok(combined)
        },
    );
    Ok(checksum.map_err(StorageError::assume_corrupt)? as i32)
}
