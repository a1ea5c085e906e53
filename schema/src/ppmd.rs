//! The PPMd encoding of a batch and of its reply, which a receiver may offer beside gzip.
//!
//! A body is the PPMd stream of a dictionary followed by the JSON, without the bytes that the encoder has written by
//! the end of the dictionary. The decoder has the same dictionary, so it computes those bytes again.
//!
//! The dictionary of a request includes a few of the terminal's own applied records. The receiver has those in its
//! database, so the encoding needs no session state there.

use std::{
    io::{Read, Write},
    ops::Range,
};

use ppmd_rust::{Ppmd7Decoder, Ppmd7Encoder};
use serde::Serialize;

use crate::{Record, limits};

/// The `Content-Type` of an encoded request or reply.
pub const MEDIA_TYPE: &str = "application/x-stowline";

/// The header of a JSON reply in which a receiver lists [`MEDIA_TYPE`].
pub const ACCEPT_POST: &str = "accept-post";

const MODEL_ORDER: u32 = 8;

/// The model's memory is proportional to its input, because clearing 4 MiB takes longer than encoding one document.
const MODEL_BYTES_PER_INPUT_BYTE: usize = 32;
const MAX_MODEL_BYTES: usize = 4 << 20;

/// The encoder checks its compression ratio after each chunk of this size.
const CHUNK_BYTES: usize = 32 << 10;

// Any change to these texts, as to the parameters above, needs another `MEDIA_TYPE`.
const REQUEST_DICTIONARY: &str = concat!(
    r#","occurredAt":1,"orderKeys":["",""],"operator":""}]}"#,
    r#"{"sender":{"terminalId":"","installId":"","syncToken":"0123456789abcdef","diagnostics":{"clientTime":1,"#,
    r#""waiting":1,"needsReview":0,"warnDepth":500}},"records":[{"docNo":"","installId":"","seq":1,"createdAt":1,"#,
    r#""kind":"","key":"","payload":"{\"\":\"\"}"}]}"#,
);
const REPLY_DICTIONARY: &str = concat!(
    r#"{"serverTime":1,"receiverId":"0123456789abcdef-fedcba9876543210","restored":false,"syncToken":"","#,
    r#""verdicts":[{"docNo":"","outcome":"applied"},{"docNo":"","outcome":"applied","result":{}}]}"#,
);

/// Why a body cannot be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// The header declares more JSON than [`limits::PPMD_BYTES`].
    #[error("the body is larger than the limit of {} MiB once decoded", limits::PPMD_BYTES >> 20)]
    TooLarge,
    /// The header names more records than [`limits::DICTIONARY_RECORDS`].
    #[error("the dictionary has more than {} records", limits::DICTIONARY_RECORDS)]
    TooManyRecords,
    /// The stream is truncated, or its checksum does not match.
    #[error("the body is corrupt, or was encoded with another dictionary")]
    Corrupt,
}

/// The members of an applied [`Record`] that a dictionary includes. They have the same meaning as there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs)]
pub struct DictionaryRecord {
    pub doc_no: String,
    pub install_id: String,
    pub seq: i64,
    pub created_at: i64,
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operator: Option<String>,
    /// The first [`limits::DICTIONARY_PAYLOAD_CHARS`] characters.
    pub payload: String,
}

impl From<&Record> for DictionaryRecord {
    fn from(record: &Record) -> Self {
        Self {
            doc_no: record.doc_no.to_string(),
            install_id: record.install_id.to_string(),
            seq: record.seq,
            created_at: record.created_at,
            kind: record.kind.clone(),
            key: record.key.clone(),
            operator: record.operator.clone(),
            payload: record.payload.chars().take(limits::DICTIONARY_PAYLOAD_CHARS).collect(),
        }
    }
}

/// Whether a `Content-Type` or `Accept-Post` value has [`MEDIA_TYPE`]. Parameters are ignored.
pub fn contains_media_type(header_value: &[u8]) -> bool {
    let mut items = header_value.split(|byte| matches!(byte, b',' | b';'));
    items.any(|item| item.trim_ascii().eq_ignore_ascii_case(MEDIA_TYPE.as_bytes()))
}

/// Encodes a batch's `json`. `records` must have consecutive sequences.
///
/// Returns `None` if gzip should be used: `json` is over [`limits::PPMD_BYTES`], or compresses poorly.
pub fn encode_request(json: &[u8], records: &[DictionaryRecord]) -> Option<Vec<u8>> {
    let first_seq = u32::try_from(records.first().map_or(0, |record| record.seq)).ok()?;
    let record_count = u8::try_from(records.len()).ok()?;
    let stream = encode(json, &build_request_dictionary(records)?)?;
    Some([&first_seq.to_be_bytes()[..], &[record_count], &stream].concat())
}

/// The sequences of the records that [`decode_request`] needs for `body`.
pub fn parse_dictionary_seqs(body: &[u8]) -> Result<Range<i64>, DecodeError> {
    split_request(body).map(|(seqs, _)| seqs)
}

/// Reverses [`encode_request`].
pub fn decode_request(body: &[u8], records: &[DictionaryRecord]) -> Result<Vec<u8>, DecodeError> {
    decode(split_request(body)?.1, &build_request_dictionary(records).ok_or(DecodeError::Corrupt)?)
}

/// Encodes a reply's `json`. Returns `None` in the same cases as [`encode_request`].
pub fn encode_reply(json: &[u8]) -> Option<Vec<u8>> {
    encode(json, REPLY_DICTIONARY.as_bytes())
}

/// Reverses [`encode_reply`].
pub fn decode_reply(body: &[u8]) -> Result<Vec<u8>, DecodeError> {
    decode(body, REPLY_DICTIONARY.as_bytes())
}

fn split_request(body: &[u8]) -> Result<(Range<i64>, &[u8]), DecodeError> {
    let (first_seq, rest) = split_u32(body)?;
    let (&record_count, stream) = rest.split_first().ok_or(DecodeError::Corrupt)?;
    if usize::from(record_count) > limits::DICTIONARY_RECORDS {
        return Err(DecodeError::TooManyRecords);
    }
    Ok((i64::from(first_seq)..i64::from(first_seq) + i64::from(record_count), stream))
}

fn split_u32(bytes: &[u8]) -> Result<(u32, &[u8]), DecodeError> {
    let (number, rest) = bytes.split_first_chunk().ok_or(DecodeError::Corrupt)?;
    Ok((u32::from_be_bytes(*number), rest))
}

fn build_request_dictionary(records: &[DictionaryRecord]) -> Option<Vec<u8>> {
    let mut dictionary = Vec::from(REQUEST_DICTIONARY);
    serde_json::to_writer(&mut dictionary, records).ok()?;
    Some(dictionary)
}

fn encode(json: &[u8], dictionary: &[u8]) -> Option<Vec<u8>> {
    if json.len() > limits::PPMD_BYTES {
        return None;
    }
    let mut encoder = create_encoder(dictionary, json.len())?;
    *encoder.get_mut() = [(json.len() as u32).to_be_bytes(), crc32fast::hash(json).to_be_bytes()].concat();
    for (index, chunk) in json.chunks(CHUNK_BYTES).enumerate() {
        // On data such as base64, PPMd is ten times slower than gzip and its output is larger.
        if index > 0 && encoder.get_ref().len() > index * CHUNK_BYTES / 2 {
            return None;
        }
        encoder.write_all(chunk).ok()?;
    }
    encoder.finish(false).ok()
}

fn decode(body: &[u8], dictionary: &[u8]) -> Result<Vec<u8>, DecodeError> {
    let (json_length, rest) = split_u32(body)?;
    let (checksum, stream) = split_u32(rest)?;
    if json_length as usize > limits::PPMD_BYTES {
        return Err(DecodeError::TooLarge);
    }
    let json = read_stream(stream, dictionary, json_length as usize);
    json.filter(|json| crc32fast::hash(json) == checksum).ok_or(DecodeError::Corrupt)
}

fn read_stream(stream: &[u8], dictionary: &[u8], json_length: usize) -> Option<Vec<u8>> {
    let omitted_bytes = create_encoder(dictionary, json_length)?.into_inner();
    let model_bytes = compute_model_bytes(dictionary, json_length);
    let mut decoder = Ppmd7Decoder::new(omitted_bytes.chain(stream), MODEL_ORDER, model_bytes).ok()?;
    let mut json = vec![0; json_length];
    decoder.read_exact(&mut dictionary.to_vec()).and_then(|()| decoder.read_exact(&mut json)).ok()?;
    Some(json)
}

/// An encoder that has encoded `dictionary`.
fn create_encoder(dictionary: &[u8], json_length: usize) -> Option<Ppmd7Encoder<Vec<u8>>> {
    let mut encoder = Ppmd7Encoder::new(Vec::new(), MODEL_ORDER, compute_model_bytes(dictionary, json_length)).ok()?;
    encoder.write_all(dictionary).ok()?;
    Some(encoder)
}

fn compute_model_bytes(dictionary: &[u8], json_length: usize) -> u32 {
    ((dictionary.len() + json_length) * MODEL_BYTES_PER_INPUT_BYTE).min(MAX_MODEL_BYTES) as u32
}
