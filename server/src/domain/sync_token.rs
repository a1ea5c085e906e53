//! Sync tokens, by which a terminal detects that the database was restored from a backup.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use super::{hold_history::HoldHistory, secret};
use crate::Result;

/// Random bytes in a token. It must be unique but grants no access, and it is in every batch and reply.
const TOKEN_BYTES: usize = 12;

/// Generates the random parts of a reply to a terminal: sync tokens, and the `receiverId` of a new database. Bearer
/// tokens, sessions and passwords never come from here.
#[derive(Clone, Debug, Default)]
pub struct SyncTokens(Option<Arc<SeededGenerator>>);

#[derive(Debug)]
struct SeededGenerator {
    seed: u64,
    issued_count: AtomicU64,
}

impl SyncTokens {
    /// Generates the same tokens on every run, for a simulation.
    ///
    /// Clones share one sequence. Give a restarted or restored receiver a clone or another seed: a token must
    /// never be issued twice.
    pub fn seeded(seed: u64) -> Self {
        Self(Some(Arc::new(SeededGenerator { seed, issued_count: AtomicU64::new(0) })))
    }

    pub(crate) fn generate(&self) -> Result<String> {
        let mut token = match self.0.as_deref() {
            Some(SeededGenerator { seed, issued_count }) => {
                secret::compute_digest(&format!("{seed} {}", issued_count.fetch_add(1, Ordering::Relaxed)))
            }
            None => secret::generate()?,
        };
        token.truncate(2 * TOKEN_BYTES);
        Ok(token)
    }
}

/// A token as a terminal holds it: `ID`, or `ID.HISTORY`.
#[derive(Debug)]
pub(crate) struct SyncToken {
    /// The random part, which the database stores.
    pub(crate) id: String,
    pub(crate) hold_history: HoldHistory,
}

impl SyncToken {
    pub(crate) fn parse(text: &str) -> Self {
        let (id, history) = text.split_once('.').unwrap_or((text, ""));
        Self { id: id.to_owned(), hold_history: HoldHistory::parse(history) }
    }

    pub(crate) fn encode(self) -> String {
        if self.hold_history.get_ranges().is_empty() { self.id } else { format!("{}.{}", self.id, self.hold_history) }
    }
}
