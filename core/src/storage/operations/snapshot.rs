//! The store's totals, and the messages between the uploader and the other processes.

use crate::{
    model::{ChangeCursor, Principal, Result, Snapshot, Summary, UploaderReport},
    policy::build_summary,
    storage::{
        Store,
        connection::Connection,
        error::StorageResult,
        streams,
        tables::{
            blocking, deliveries, documents,
            singletons::{QueueRow, StoreRow, UploaderRow},
        },
    },
};

impl Store {
    pub(crate) fn read_snapshot(&self) -> Result<Snapshot> {
        self.read(|connection| self.load_snapshot(connection, QueueRow::load(connection)?))
    }

    /// The summary, and the snapshot that it was derived from.
    pub(crate) fn read_summary(&self) -> Result<(Summary, Snapshot)> {
        self.read(|connection| {
            let queue = QueueRow::load(connection)?;
            let oldest_waiting_seq = deliveries::find_first_waiting_seq(connection, queue.first_waiting_seq)?;
            let snapshot = self.load_snapshot(connection, queue)?;
            let oldest_waiting = oldest_waiting_seq.map(|seq| documents::get_header(connection, seq)).transpose()?;
            let paused_senders = blocking::get_paused_senders(connection)?;
            Ok((
                build_summary(&self.config, &snapshot, paused_senders, oldest_waiting.map(|it| it.created_at.0)),
                snapshot,
            ))
        })
    }

    pub(crate) fn save_report(&self, report: &UploaderReport) -> Result<()> {
        let row = UploaderRow { report: report.clone(), ..UploaderRow::default() };
        self.write_using_reserve(|transaction| transaction.update(&row))
    }

    /// Asks the uploader, in whichever process it runs, to contact the backend now. Returns the request's number.
    pub(crate) fn request_sync(&self, principal: &Principal) -> Result<i64> {
        self.write_using_reserve(|transaction| {
            StoreRow::modify(transaction, |row| {
                row.sync_principal = principal.clone();
                row.sync_request_count += 1;
                row.sync_request_count
            })
        })
    }

    pub(crate) fn acknowledge_losses(&self) -> Result<()> {
        self.write_using_reserve(|transaction| {
            StoreRow::modify(transaction, |row| (row.history_lost_count, row.corruption_lost_count) = (0, None))
        })
    }

    fn load_snapshot(&self, connection: &Connection, queue: QueueRow) -> StorageResult<Snapshot> {
        let store = StoreRow::load(connection)?;
        Ok(Snapshot {
            counts: queue.get_counts(),
            cursor: ChangeCursor { last_seq: queue.last_seq, last_revision: queue.last_revision },
            blocking_generation: queue.blocking_generation,
            has_preclaims: queue.preclaimed_count > 0,
            paused_sender_count: queue.paused_sender_count,
            sync_token: queue.sync_token,
            last_attachment_id: store.last_attachment_id,
            is_pruned_report_pending: store.is_pruned_report_pending,
            history_lost_count: store.history_lost_count,
            corruption_lost_count: store.corruption_lost_count,
            is_disk_full: self.reserve.is_released(),
            is_file_sweep_due: store.corruption_lost_count.is_none()
                && (queue.has_released_files || queue.releasable_bytes > self.config.attachments.max_kept_bytes),
            streams: streams::get_states(connection)?,
            sync_request_count: store.sync_request_count,
            sync_principal: store.sync_principal,
            report: UploaderRow::load_report(connection)?,
        })
    }
}
