//! The tables that have one row.

use std::ops::RangeInclusive;

use uuid::Uuid;

use crate::{
    model::{
        BackendEpoch, Counts, Delivery, DeviceTime, Principal, RetentionTime, Seq, ServerTime, State, UploaderReport,
    },
    policy::{BackendIdentity, RetentionClock},
    storage::{connection::Connection, error::StorageResult, row_codec::define_row},
};

define_row! {
    /// What rarely changes.
    #[derive(Clone, Debug, Default, PartialEq, Eq)]
    pub(in crate::storage) struct StoreRow in "store" {
        id: i64,
        install_id: Uuid,
        /// Identifies the files on disk. It differs in a copy.
        file_fingerprint: Option<String>,
        backend_url: Option<String>,
        receiver_id: Option<Uuid>,
        /// The receiver's id for the last attachment that it confirmed. No sync token covers that commit.
        last_attachment_id: Option<String>,
        is_pruned_report_pending: bool,
        history_lost_count: u32,
        corruption_lost_count: Option<u32>,
        sync_request_count: i64,
        sync_principal: Principal,
    }
}

define_row! {
    /// What changes with every submit and every upload.
    #[derive(Clone, Debug, Default, PartialEq, Eq)]
    pub(in crate::storage) struct QueueRow in "queue" {
        id: i64,
        last_seq: Seq,
        /// No delivery before it is pending or in flight.
        first_waiting_seq: Seq,
        /// This many of the newest documents may be sent before their claim is on disk.
        preclaimed_count: u32,
        last_revision: i64,
        blocking_generation: i64,
        is_ordered_by_time: bool,
        backend_epoch: BackendEpoch,
        pending_count: u32,
        blocked_count: u32,
        paused_count: u32,
        awaiting_attachments_count: u32,
        in_flight_count: u32,
        synced_count: u32,
        needs_review_count: u32,
        held_count: u32,
        voided_count: u32,
        paused_sender_count: u32,
        pending_attachment_count: u32,
        ready_attachment_count: u32,
        review_attachment_count: u32,
        releasable_bytes: u64,
        has_released_files: bool,
        sync_token: Option<String>,
        retention_time: RetentionTime,
        last_device_time: Option<DeviceTime>,
        last_server_time: Option<ServerTime>,
    }
}

define_row! {
    #[derive(Debug, Default)]
    pub(in crate::storage) struct UploaderRow in "uploader" {
        id: i64,
        report: UploaderReport,
    }
}

impl StoreRow {
    pub(in crate::storage) fn load(connection: &Connection) -> StorageResult<Self> {
        connection.get("", &[])
    }

    /// Runs `change` on the row, and writes it if it has changed.
    pub(in crate::storage) fn modify<T>(
        connection: &Connection,
        change: impl FnOnce(&mut Self) -> T,
    ) -> StorageResult<T> {
        let stored = Self::load(connection)?;
        let mut row = stored.clone();
        let output = change(&mut row);
        if row != stored {
            connection.update(&row)?;
        }
        Ok(output)
    }

    pub(in crate::storage) fn get_backend_identity(&self) -> BackendIdentity {
        BackendIdentity { url: self.backend_url.clone(), receiver_id: self.receiver_id }
    }

    pub(in crate::storage) fn set_backend_identity(&mut self, identity: &BackendIdentity) {
        (self.backend_url, self.receiver_id) = (identity.url.clone(), identity.receiver_id);
    }
}

impl UploaderRow {
    pub(in crate::storage) fn load_report(connection: &Connection) -> StorageResult<UploaderReport> {
        Ok(connection.get::<Self>("", &[])?.report)
    }
}

impl QueueRow {
    /// The most documents that a power cut or a kill can put in doubt although they were never claimed.
    pub(in crate::storage) const MAX_PRECLAIMED_COUNT: u32 = 8;

    pub(in crate::storage) fn get_preclaimed_range(&self) -> RangeInclusive<i64> {
        self.last_seq.0 + 1 - i64::from(self.preclaimed_count)..=self.last_seq.0
    }

    /// Increases with every new document and every change of a delivery.
    pub(in crate::storage) fn get_change_count(&self) -> i64 {
        self.last_seq.0 + self.last_revision
    }

    pub(in crate::storage) fn load(connection: &Connection) -> StorageResult<Self> {
        connection.get("", &[])
    }

    pub(in crate::storage) fn get_counts(&self) -> Counts {
        Counts {
            pending: self.pending_count,
            blocked: self.blocked_count,
            paused: self.paused_count,
            awaiting_attachments: self.awaiting_attachments_count,
            pending_attachments: self.pending_attachment_count,
            ready_attachments: self.ready_attachment_count,
            attachments_in_review: self.review_attachment_count,
            in_flight: self.in_flight_count,
            synced: self.synced_count,
            needs_review: self.needs_review_count,
            held: self.held_count,
            voided: self.voided_count,
        }
    }

    /// Adds `delta` to every count that includes `delivery`, and keeps `first_waiting_seq` a lower bound.
    pub(super) fn adjust_counts(&mut self, delivery: &Delivery, delta: i32) {
        let adjust = |count: &mut u32| *count = count.saturating_add_signed(delta);
        adjust(match delivery.state {
            State::Pending => &mut self.pending_count,
            State::InFlight => &mut self.in_flight_count,
            State::Synced => &mut self.synced_count,
            State::NeedsReview => &mut self.needs_review_count,
            State::Voided => &mut self.voided_count,
        });
        if let Some(blocker) = delivery.blocked_by {
            adjust(match () {
                () if blocker != delivery.seq => &mut self.blocked_count,
                () if delivery.dependencies.awaits_attachments => &mut self.awaiting_attachments_count,
                () => &mut self.paused_count,
            });
        }
        if delivery.hold_id.is_some() {
            adjust(&mut self.held_count);
        }
        if delivery.state.is_waiting() {
            self.first_waiting_seq = self.first_waiting_seq.min(delivery.seq);
        }
    }

    pub(in crate::storage) fn get_retention_clock(&self) -> RetentionClock {
        let Self { retention_time: now, last_device_time, last_server_time, .. } = *self;
        RetentionClock { now, last_device_time, last_server_time }
    }

    pub(in crate::storage) fn set_retention_clock(&mut self, clock: RetentionClock) {
        (self.retention_time, self.last_device_time, self.last_server_time) =
            (clock.now, clock.last_device_time, clock.last_server_time);
    }
}
