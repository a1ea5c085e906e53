//! What the uploader reads: the documents that can be sent, in order, and those that the receiver holds.

use stowline_protocol::{PrunedDocument, SeqRange, limits};

use super::CHUNK_SIZE;
use crate::{
    model::{Delivery, Principal, QueuePosition, Result, Seq, State},
    storage::{
        Store,
        connection::Connection,
        error::{StorageError, StorageResult},
        tables::{blocking, deliveries, pruned, singletons::QueueRow},
    },
};

/// Marking starts with a small chunk and grows it, so that one blocked delivery costs little and many share a commit.
const MIN_MARKING_CHUNK_SIZE: usize = 4;
const MAX_MARKING_CHUNK_SIZE: usize = 4 * CHUNK_SIZE;

/// A document that waits for a decision on the receiver.
pub(crate) struct Hold {
    pub seq: Seq,
    pub hold_id: String,
}

/// Why a scan of the queue ended before its consumer was done.
enum ScanStop {
    /// This delivery is blocked, and must be marked before those behind it can be evaluated.
    Unmarked(QueuePosition),
    Failed(StorageError),
}

impl Store {
    /// Passes `consume` the deliveries that can be sent, in queue order, from one consistent view.
    ///
    /// If it reaches a blocked delivery that is not marked yet, that is marked and `consume` runs again.
    pub(crate) fn scan_queue<T>(&self, consume: impl Fn(&mut dyn Iterator<Item = Delivery>) -> T) -> Result<T> {
        let mut chunk_size = MIN_MARKING_CHUNK_SIZE;
        loop {
            match self.read(|connection| scan_sendable(connection, QueuePosition::START, &consume))? {
                Ok(output) => return Ok(output),
                Err(position) => self.mark_blocked_from(position, &mut chunk_size)?,
            }
        }
    }

    /// Marks every blocked delivery, so that each document's status is accurate while the uploader sleeps.
    pub(crate) fn mark_all_blocked(&self) -> Result<()> {
        let (mut start, mut chunk_size) = (QueuePosition::START, MIN_MARKING_CHUNK_SIZE);
        while let Err(position) = self.read(|connection| scan_sendable(connection, start, |ready| ready.count()))? {
            self.mark_blocked_from(position, &mut chunk_size)?;
            start = position;
        }
        Ok(())
    }

    /// As many holds after `after` as one hello can carry.
    pub(crate) fn read_holds(&self, after: Seq) -> Result<Vec<Hold>> {
        self.read(|connection| {
            let clause = "INDEXED BY deliveries_held WHERE hold_id IS NOT NULL AND seq > ? ORDER BY seq LIMIT ?";
            let held: Vec<Delivery> = connection.find_all(clause, &[&after, &(limits::HELD_PER_HELLO as i64)])?;
            Ok(held.into_iter().filter_map(|it| Some(Hold { seq: it.seq, hold_id: it.hold_id? })).collect())
        })
    }

    /// The sender of the oldest held document whose sender is not paused.
    pub(crate) fn find_hold_sender(&self) -> Result<Option<Principal>> {
        let clause = "INDEXED BY deliveries_held
                      WHERE hold_id IS NOT NULL AND sender NOT IN (SELECT sender FROM paused_senders) ORDER BY seq";
        self.read(|connection| Ok(connection.find::<Delivery>(clause, &[])?.map(|delivery| delivery.sender)))
    }

    pub(crate) fn read_paused_senders(&self) -> Result<Vec<Principal>> {
        self.read(blocking::get_paused_senders)
    }

    /// What the receiver has applied and this store can no longer resend.
    pub(crate) fn read_pruned(&self) -> Result<(Vec<SeqRange>, Vec<PrunedDocument>)> {
        self.read(|connection| Ok((pruned::get_latest_ranges(connection)?, pruned::get_last_documents(connection)?)))
    }

    /// Marks the blocked deliveries from `start` on, a chunk at a time, up to the first chunk that has none.
    ///
    /// `chunk_size` grows with each chunk.
    fn mark_blocked_from(&self, start: QueuePosition, chunk_size: &mut usize) -> Result<()> {
        let mut next_start = Some(start);
        while let Some(start) = next_start {
            next_start = self.write_using_reserve(|transaction| {
                let chunk: Vec<_> =
                    deliveries::scan_ready(transaction, start, |rows| rows.take(*chunk_size).collect())?;
                let revision_before = transaction.queue.last_revision;
                for delivery in &chunk {
                    deliveries::update(transaction, delivery, delivery.clone())?;
                }
                Ok(chunk
                    .last()
                    .map(Delivery::get_position)
                    .filter(|_| transaction.queue.last_revision > revision_before))
            })?;
            *chunk_size = (4 * *chunk_size).min(MAX_MARKING_CHUNK_SIZE);
        }
        Ok(())
    }
}

/// Returns the output of `consume`, or the position of a blocked delivery that is not marked.
fn scan_sendable<T>(
    connection: &Connection,
    start: QueuePosition,
    consume: impl FnOnce(&mut dyn Iterator<Item = Delivery>) -> T,
) -> StorageResult<Result<T, QueuePosition>> {
    let queue = QueueRow::load(connection)?;
    let build_index_error = || StorageError::Corrupt("the index of the queue contradicts its table".to_owned());
    deliveries::scan_ready(connection, start, |rows| {
        let mut row_count = 0;
        let mut read_next = || {
            let Some(delivery) = rows.next().transpose().map_err(ScanStop::Failed)? else {
                let is_complete = start != QueuePosition::START || row_count == queue.get_counts().count_ready();
                return is_complete.then_some(None).ok_or_else(|| ScanStop::Failed(build_index_error()));
            };
            row_count += 1;
            if delivery.state != State::Pending || delivery.blocked_by.is_some() {
                return Err(ScanStop::Failed(build_index_error()));
            }
            match blocking::find_blocker(connection, &queue, &delivery).map_err(ScanStop::Failed)? {
                Some(_) => Err(ScanStop::Unmarked(delivery.get_position())),
                None => Ok(Some(delivery)),
            }
        };
        let mut stop = None;
        let next = || read_next().map_err(|cause| stop = Some(cause)).ok().flatten();
        let output = consume(&mut std::iter::from_fn(next).fuse());
        match stop {
            None => Ok(Ok(output)),
            Some(ScanStop::Unmarked(position)) => Ok(Err(position)),
            Some(ScanStop::Failed(error)) => Err(error),
        }
    })
}
