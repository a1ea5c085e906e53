//! The size limits of the protocol. Input over a limit is rejected early, with an error that names the limit.

/// Bytes in one payload.
pub const PAYLOAD_BYTES: usize = 1 << 20;

/// Levels of JSON nesting in a payload: what common parsers accept by default.
pub const PAYLOAD_DEPTH: usize = 128;

/// Bytes in a kind, key, order key or operator, and in an attachment's name, file name or media type.
pub const LABEL_BYTES: usize = 256;

/// Order keys on one document: a stock document names each of its SKUs.
pub const ORDER_KEYS: usize = 4096;

/// Attachments of one document.
pub const ATTACHMENTS_PER_DOCUMENT: usize = 20;

/// Bytes in one attachment.
pub const ATTACHMENT_BYTES: u64 = 100 << 20;

/// Records in one batch, which a receiver applies in one transaction.
pub const BATCH_RECORDS: usize = 1000;

/// Held records that one hello may query.
pub const HELD_PER_HELLO: usize = 1000;

/// Ranges of pruned history that one hello may report.
pub const PRUNED_RANGES: usize = 1000;

/// Pruned documents that one hello may name.
pub const LAST_PRUNED: usize = 1000;

/// Readings in one request.
pub const READINGS_PER_REQUEST: usize = 10_000;

/// Lost ranges of a stream that one request may declare.
pub const GAPS_PER_REQUEST: usize = 1000;

/// The maximum sequence of a reading: the largest integer up to which every JSON parser is exact.
pub const LAST_SEQ: i64 = 1 << 53;

/// The times that a reading may have: the years 1 to 9999.
pub const READING_TIMES: std::ops::RangeInclusive<i64> = -62_135_596_800_000..=253_402_300_799_999;

/// Bytes in a request body, after decompression.
pub const REQUEST_BYTES: usize = 16 << 20;

/// Bytes in a reply to a terminal, after decompression.
pub const REPLY_BYTES: usize = 4 << 20;

/// Bytes of JSON in a request or a reply with the PPMd encoding, which is slower to decode than gzip.
pub const PPMD_BYTES: usize = 2 << 20;

/// Records in the dictionary of a PPMd request.
pub const DICTIONARY_RECORDS: usize = 8;

/// Characters of each payload that a dictionary includes.
pub const DICTIONARY_PAYLOAD_CHARS: usize = 2048;

/// Bytes in one row of a catalog.
pub const CATALOG_ROW_BYTES: usize = 1 << 20;
