//! Transactions. Their `BEGIN` and `COMMIT` are cached statements, which rusqlite's own are not.

use std::{collections::BTreeSet, ops::Deref};

use stowline_protocol::DocNo;

use super::{
    connection::Connection,
    error::StorageResult,
    tables::{children, deliveries, singletons::QueueRow},
};
use crate::model::Seq;

/// Rolls back unless it is committed.
pub(super) struct Transaction<'a>(&'a Connection);

impl<'a> Transaction<'a> {
    pub(super) fn begin_read(connection: &'a mut Connection) -> StorageResult<Self> {
        connection.run("BEGIN", &[]).map(|_| Self(connection))
    }

    /// Waits for the write lock, which one connection of one process holds at a time.
    pub(super) fn begin_write(connection: &'a mut Connection) -> StorageResult<Self> {
        connection.run("BEGIN IMMEDIATE", &[]).map(|_| Self(connection))
    }

    pub(super) fn commit(self) -> StorageResult<()> {
        self.run("COMMIT", &[]).map(drop)
    }
}

impl Deref for Transaction<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.0
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        // After some errors SQLite has already rolled back.
        if !self.is_autocommit() {
            _ = self.run("ROLLBACK", &[]);
        }
    }
}

/// What a write transaction has left in the database, so that the connection's next one need not read it.
pub(super) struct CommittedState {
    /// SQLite changes it when another connection commits.
    data_version: i64,
    queue: QueueRow,
    last_number: Option<DocNo>,
}

/// A write transaction that keeps the `queue` row in memory, so that it is written once however many deliveries change.
pub(super) struct WriteTransaction<'a> {
    transaction: Transaction<'a>,
    data_version: i64,
    /// The `last_number` of the store's previous transaction, if it is known.
    pub previous_number: Option<DocNo>,
    /// The highest number of its day. Only a submit sets it, because other operations may reserve or import numbers.
    pub last_number: Option<DocNo>,
    pub queue: QueueRow,
    stored_queue: QueueRow,
    /// Documents whose dependents may no longer be blocked by them. They are evaluated again before the commit.
    pub stale_blockers: BTreeSet<Seq>,
    /// Documents whose references may now have values. They are resolved before the commit.
    pub unresolved_seqs: BTreeSet<Seq>,
}

impl<'a> WriteTransaction<'a> {
    pub(super) fn new(transaction: Transaction<'a>) -> StorageResult<Self> {
        Self::resume(transaction, None)
    }

    /// Uses `previous`, from this connection's last write, unless another connection has written since.
    pub(super) fn resume(transaction: Transaction<'a>, previous: Option<CommittedState>) -> StorageResult<Self> {
        let data_version = transaction.prepare_cached("PRAGMA data_version")?.query_one([], |row| row.get(0))?;
        let (queue, previous_number) = match previous.filter(|state| state.data_version == data_version) {
            Some(state) => (state.queue, state.last_number),
            None => (QueueRow::load(&transaction)?, None),
        };
        Ok(Self {
            transaction,
            data_version,
            previous_number,
            last_number: None,
            stored_queue: queue.clone(),
            queue,
            stale_blockers: BTreeSet::new(),
            unresolved_seqs: BTreeSet::new(),
        })
    }

    pub(super) fn commit(mut self) -> StorageResult<CommittedState> {
        children::resolve_pending(&mut self)?;
        deliveries::release_dependents(&mut self)?;
        if self.queue.last_revision != self.stored_queue.last_revision {
            deliveries::advance_first_waiting_seq(&mut self)?;
        }
        if self.queue != self.stored_queue {
            self.update(&self.queue)?;
        }
        self.transaction.commit()?;
        Ok(CommittedState { data_version: self.data_version, queue: self.queue, last_number: self.last_number })
    }
}

impl Deref for WriteTransaction<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.transaction
    }
}
