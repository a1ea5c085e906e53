//! Decodes PPMd requests for tests, from the records of the earlier requests that it has seen.

use std::collections::HashMap;

use stowline_protocol::{
    Batch, DOCUMENTS_PATH,
    ppmd::{self, DictionaryRecord},
};

use crate::{Request, exchange::DecodedBody};

#[derive(Default)]
pub(crate) struct RequestDecoder {
    /// By install id, then by sequence.
    records: HashMap<String, HashMap<i64, DictionaryRecord>>,
}

impl RequestDecoder {
    /// Returns `request` with its body unchanged, and with the JSON that [`Request::text`] needs.
    pub(crate) fn decode_request(&mut self, mut request: Request) -> Request {
        if request.is_ppmd() {
            let Some(json) = self.decode_body(request.0.body()) else { return request };
            request.0.extensions_mut().insert(DecodedBody(json));
        }
        if request.path().ends_with(DOCUMENTS_PATH)
            && let Ok(batch) = serde_json::from_str::<Batch>(&request.text())
        {
            for record in batch.records.iter().map(DictionaryRecord::from) {
                self.records.entry(record.install_id.clone()).or_default().insert(record.seq, record);
            }
        }
        request
    }

    fn decode_body(&self, body: &[u8]) -> Option<Vec<u8>> {
        let seqs = ppmd::parse_dictionary_seqs(body).ok()?;
        if seqs.is_empty() {
            return ppmd::decode_request(body, &[]).ok();
        }
        self.records.values().find_map(|records| {
            let dictionary: Vec<_> = seqs.clone().map(|seq| records.get(&seq).cloned()).collect::<Option<_>>()?;
            ppmd::decode_request(body, &dictionary).ok()
        })
    }
}
