//! Whether the next batch uses the PPMd encoding, and with which dictionary.
//!
//! The state is in memory only. A new process starts with gzip and an empty dictionary, which costs only bytes.

use stowline_protocol::{
    Batch,
    ppmd::{self, DictionaryRecord},
};

use super::Response;
use crate::model::DocumentOutcome;

/// Each further record saves fewer bytes, and both sides encode it again for every request.
const DICTIONARY_RECORD_COUNT: usize = 4;

/// Each consecutive failure multiplies the number of gzip uploads before the next PPMd request by this.
const BACKOFF_FACTOR: u32 = 4;
const MAX_BACKOFF_UPLOAD_COUNT: u32 = 1024;

#[derive(Default)]
pub(crate) struct PpmdNegotiation {
    /// The receiver's last reply listed or used the encoding.
    is_offered: bool,
    /// The last applied records, with consecutive sequences.
    dictionary: Vec<DictionaryRecord>,
    /// 0 after a successful PPMd request.
    backoff_upload_count: u32,
    /// The gzip uploads that must succeed before the next PPMd request.
    remaining_upload_count: u32,
}

impl PpmdNegotiation {
    /// The dictionary for the next batch, or `None` if it must use gzip.
    pub(crate) fn get_dictionary(&self) -> Option<&[DictionaryRecord]> {
        (self.is_offered && self.remaining_upload_count == 0).then_some(&self.dictionary)
    }

    /// `response` is a valid reply to a hello or a batch.
    pub(crate) fn record_offer(&mut self, response: &Response) {
        let mut offers = response.headers.get_all(ppmd::ACCEPT_POST).iter();
        self.is_offered = response.is_ppmd || offers.any(|value| ppmd::contains_media_type(value.as_bytes()));
    }

    /// An upload that was not a dry run has `outcomes`. `candidates` are from [`list_dictionary_candidates`].
    pub(crate) fn record_success(
        &mut self,
        is_ppmd: bool,
        candidates: Vec<(usize, DictionaryRecord)>,
        outcomes: &[DocumentOutcome],
    ) {
        if is_ppmd {
            self.backoff_upload_count = 0;
        }
        self.remaining_upload_count = self.remaining_upload_count.saturating_sub(1);
        for (index, record) in candidates {
            if matches!(outcomes.get(index), Some(DocumentOutcome::Applied { .. })) {
                if self.dictionary.last().is_some_and(|last| last.seq + 1 != record.seq) {
                    self.dictionary.clear();
                }
                self.dictionary.push(record);
            }
        }
        self.dictionary.drain(..self.dictionary.len().saturating_sub(DICTIONARY_RECORD_COUNT));
    }

    /// A PPMd request was sent and failed. No status excludes the encoding or its dictionary as the cause.
    pub(crate) fn record_failure(&mut self) {
        self.backoff_upload_count = (self.backoff_upload_count * BACKOFF_FACTOR).clamp(1, MAX_BACKOFF_UPLOAD_COUNT);
        self.remaining_upload_count = self.backoff_upload_count;
        self.dictionary.clear();
    }
}

/// The records of `batch` that enter the dictionary if they are applied, each with its index.
pub(super) fn list_dictionary_candidates(batch: &Batch) -> Vec<(usize, DictionaryRecord)> {
    let last_records =
        batch.records.iter().enumerate().skip(batch.records.len().saturating_sub(DICTIONARY_RECORD_COUNT));
    let own_records = last_records.filter(|(_, record)| record.install_id == batch.sender.install_id);
    own_records.map(|(index, record)| (index, record.into())).collect()
}
