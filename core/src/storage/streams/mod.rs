//! Streams: a ring of readings for each, and its confirmed position.
//!
//! New readings are rows. Once there are enough, they are sealed into a compressed block at about three bytes a
//! reading, and the ring drops whole blocks. A sequence that is in neither is lost, and is declared as a gap.

mod buffer;
mod lease;
mod read;
mod ring;

use std::path::{Path, PathBuf};

pub(super) use buffer::Buffers;
use stowline_protocol::{Reading, ReadingsReply};

use super::{Store, connection::Connection, error::StorageResult, row_codec::define_row};
use crate::{
    encoding::compute_digest,
    model::{Result, StreamState},
};

/// Readings in one transaction, which bounds the size of the WAL.
const APPEND_CHUNK_SIZE: usize = 8192;

define_row! {
    /// The ring holds the sequences from `first_seq` to `last_seq`: in blocks up to `sealed_seq`, and as rows after it.
    #[derive(Clone, Default, PartialEq, Eq)]
    pub(super) struct StreamRow in "streams" {
        id: i64,
        name: String,
        first_seq: i64,
        last_seq: i64,
        sealed_seq: i64,
        confirmed_seq: i64,
        sealed_bytes: i64,
        loose_bytes: i64,
        dropped: i64,
        conflicts: i64,
        is_buffering: bool,
    }
}

define_row! {
    pub(super) struct LooseReadingRow in "loose_readings" {
        stream: i64,
        seq: i64,
        ts: i64,
        point: String,
        /// SQLite would store -0.0 as 0, and NaN as NULL.
        value_bits: i64,
        quality: i32,
    }
}

define_row! {
    pub(super) struct BlockRow in "blocks" unchecked {
        stream: i64,
        last_seq: i64,
        /// The protocol's block as gzipped JSON. gzip has its own CRC.
        data: Vec<u8>,
    }
}

impl Store {
    /// Records the position that the station and the receiver agree on.
    pub(crate) fn confirm_readings(&self, name: &str, position: i64, reply: ReadingsReply) -> Result<()> {
        self.write_using_reserve(|transaction| {
            let stored = StreamRow::load(transaction, name)?;
            let conflicts = stored.conflicts + i64::from(reply.conflicts);
            let stream = StreamRow { confirmed_seq: position, conflicts, ..stored.clone() };
            if stream == stored { Ok(()) } else { transaction.update(&stream) }
        })
    }

    /// Appends `readings` durably.
    fn append_unbuffered(&self, name: &str, readings: &[Reading]) -> Result<()> {
        self.retry_after_recovery(Self::shorten_wal_if_space_is_scarce)?;
        readings.chunks(APPEND_CHUNK_SIZE).try_for_each(|chunk| {
            self.modify_stream(name, &|connection, stream| {
                let (settings, sealed_bytes_before) = (self.config.get_stream(name), stream.sealed_bytes);
                ring::append(connection, stream, chunk, settings)?;
                let added_bytes = stream.sealed_bytes - sealed_bytes_before;
                let is_disk_full = added_bytes > 0 && self.reserve.get_spare_bytes() == 0;
                ring::trim(connection, stream, settings, is_disk_full.then_some(added_bytes))
            })
        })
    }

    /// Runs `change` on the stream, after creating it if necessary and declaring any unclean stop.
    fn modify_stream(
        &self,
        name: &str,
        change: &dyn Fn(&Connection, &mut StreamRow) -> StorageResult<()>,
    ) -> Result<()> {
        self.retry_after_recovery(|store| {
            store.write_using_reserve(|transaction| {
                // Unlike a submit, an append does not need the reserve: a ring frees its own space.
                _ = store.reserve.allocate_for_streams();
                let mut stream = StreamRow::find(transaction, name)?.unwrap_or_else(|| StreamRow::new(name));
                let previous_last_seq = stream.last_seq;
                if stream.is_buffering && store.is_buffer_abandoned(&stream)? {
                    let count = buffer::CAPACITY as i64;
                    tracing::warn!(
                        stream = name,
                        "a buffered stream stopped uncleanly; declaring up to {count} readings lost"
                    );
                    ring::skip(transaction, &mut stream, count, store.config.get_stream(name))?;
                    stream.is_buffering = false;
                }
                change(transaction, &mut stream)?;
                lease::renew_if_due(&store.directory, &stream, previous_last_seq)?;
                transaction.upsert(&stream)
            })
        })
    }
}

pub(super) fn get_states(connection: &Connection) -> StorageResult<Vec<StreamState>> {
    let to_state = |StreamRow { name, first_seq, last_seq, confirmed_seq, .. }| StreamState {
        name,
        first_seq,
        last_seq,
        confirmed_seq,
    };
    Ok(StreamRow::load_all(connection)?.into_iter().map(to_state).collect())
}

impl StreamRow {
    fn new(name: &str) -> Self {
        Self { id: Self::compute_id(name), name: name.to_owned(), first_seq: 1, ..Self::default() }
    }

    /// The id is derived from the name, so that recovery can find a stream's readings without this row.
    fn compute_id(name: &str) -> i64 {
        i64::from_str_radix(&compute_digest([name.as_bytes()])[..11], 16).unwrap_or_default()
    }

    fn find(connection: &Connection, name: &str) -> StorageResult<Option<Self>> {
        connection.find("WHERE id = ?", &[&Self::compute_id(name)])
    }

    fn load(connection: &Connection, name: &str) -> StorageResult<Self> {
        connection.get("WHERE id = ?", &[&Self::compute_id(name)])
    }

    fn load_all(connection: &Connection) -> StorageResult<Vec<Self>> {
        connection.find_all("ORDER BY name", &[])
    }

    /// Named by id, because a stream's name can be any text.
    fn get_file_path(&self, directory: &Path, extension: &str) -> PathBuf {
        directory.join(format!("stream-{:x}.{extension}", self.id))
    }
}
