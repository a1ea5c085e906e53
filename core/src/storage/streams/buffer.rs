//! Buffered appends, which reduce flash wear.
//!
//! Before it keeps a reading in memory, a process takes the stream's lock and sets `is_buffering` on disk. The flag
//! without the lock means an unclean stop, and the process that finds it declares a gap as large as the buffer.

use std::{cell::Cell, collections::HashMap, time::Duration};

use parking_lot::Mutex;
use stowline_protocol::Reading;
use tokio::sync::Notify;

use super::StreamRow;
use crate::{
    model::{Result, Uptime},
    storage::{FileLock, Store},
};

pub(super) const CAPACITY: usize = 20;
const FLUSH_DELAY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(in crate::storage) struct Buffers {
    by_stream: Mutex<HashMap<String, Buffer>>,
    /// A buffer has received its first reading, so there is a new flush time.
    first_reading_added: Notify,
}

struct Buffer {
    readings: Vec<Reading>,
    flush_at: Uptime,
    _lock: FileLock,
}

impl Store {
    pub(crate) fn append(&self, name: &str, readings: &[Reading], now: Uptime) -> Result<()> {
        if !self.config.get_stream(name).buffered {
            return self.append_unbuffered(name, readings);
        }
        let mut buffers = self.buffers.by_stream.lock();
        if !buffers.contains_key(name) {
            buffers.extend(self.start_buffering(name)?.map(|buffer| (name.to_owned(), buffer)));
        }
        // Another process buffers this stream, and one flag cannot represent two buffers.
        let Some(buffer) = buffers.get_mut(name) else { return self.append_unbuffered(name, readings) };
        if buffer.readings.len() + readings.len() >= CAPACITY {
            self.append_unbuffered(name, &[&buffer.readings, readings].concat())?;
            buffer.readings.clear();
            return Ok(());
        }
        if buffer.readings.is_empty() {
            buffer.flush_at = now + FLUSH_DELAY;
            self.buffers.first_reading_added.notify_one();
        }
        buffer.readings.extend_from_slice(readings);
        Ok(())
    }

    /// Writes the buffers that are due at `now`, and returns when the next one is due.
    pub(crate) fn flush_buffers(&self, now: Uptime) -> Result<Option<Uptime>> {
        let mut buffers = self.buffers.by_stream.lock();
        for (name, buffer) in buffers.iter_mut().filter(|(_, buffer)| buffer.flush_at <= now) {
            self.append_unbuffered(name, &buffer.readings)?;
            buffer.readings.clear();
        }
        Ok(buffers.values().filter(|buffer| !buffer.readings.is_empty()).map(|buffer| buffer.flush_at).min())
    }

    pub(crate) async fn wait_for_buffered_reading(&self) {
        self.buffers.first_reading_added.notified().await;
    }

    /// Declares the readings that processes may have lost in an unclean stop.
    pub(crate) fn declare_unclean_stops(&self) -> Result<()> {
        for stream in self.read(StreamRow::load_all)? {
            if stream.is_buffering && self.is_buffer_abandoned(&stream)? {
                self.modify_stream(&stream.name, &|_, _| Ok(()))?;
            }
        }
        Ok(())
    }

    /// Writes every buffer and clears its flag. If that fails, the flag stays set and the loss is declared later.
    pub(in crate::storage) fn stop_buffering(&self) -> Result<()> {
        self.buffers.by_stream.lock().drain().try_for_each(|(name, buffer)| {
            self.append_unbuffered(&name, &buffer.readings)?;
            self.modify_stream(&name, &|_, stream| {
                stream.is_buffering = false;
                Ok(())
            })
        })
    }

    pub(super) fn is_buffer_abandoned(&self, stream: &StreamRow) -> Result<bool> {
        Ok(self.try_lock_buffer(stream)?.is_some())
    }

    /// The lock is taken inside the transaction, so that no process can see the flag without it.
    fn start_buffering(&self, name: &str) -> Result<Option<Buffer>> {
        let lock = Cell::new(None);
        self.modify_stream(name, &|_, stream| {
            let acquired = lock.take().map_or_else(|| self.try_lock_buffer(stream), |held| Ok(Some(held)))?;
            stream.is_buffering |= acquired.is_some();
            lock.set(acquired);
            Ok(())
        })?;
        Ok(lock.take().map(|lock| Buffer { readings: Vec::new(), flush_at: Uptime::ZERO, _lock: lock }))
    }

    fn try_lock_buffer(&self, stream: &StreamRow) -> Result<Option<FileLock>> {
        let lock = FileLock::open(&stream.get_file_path(&self.directory, "lock"))?;
        Ok(lock.try_lock()?.then_some(lock))
    }
}
