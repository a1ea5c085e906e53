//! The rescue file, which carries a terminal's unsynced documents to another.
//!
//! It is JSON Lines: a header with the count, then a line for each document with the digest of its position and text. A
//! file that is truncated or edited is refused whole, since a changed document would no longer be recognised as a resend.
//! The bytes of a document's attachments follow its line, as strings of base64.
//!
//! With a rescue key, everything after the header is encrypted in chunks.

mod reader;
mod writer;

use base64::{Engine, prelude::BASE64_STANDARD};
pub(super) use reader::{decrypt_file, import_documents, verify_file};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use stowline_protocol::{Record, TerminalId};
pub(super) use writer::export_documents;

use crate::{
    encoding::{ChunkCipher, EncryptionKey, compute_digest},
    model::{
        EncryptionProblem, ExportedAttachment, ExportedDocument, ExportedProgress, ExportedReference, Failure,
        NumberOwnership, Result, StoredFile,
    },
};

/// A file has the second format only if it has an attachment or a reference, which a reader of the first would drop.
const PLAIN_FORMAT: u32 = 1;
const CURRENT_FORMAT: u32 = 2;
/// The second format, encrypted.
const ENCRYPTED_FORMAT: u32 = 3;

const KEY_CHECK_ASSOCIATED_DATA: &[u8] = b"rescue key check";

/// The bytes of an attachment in one line. A multiple of 3, so that only its last line has padding.
const BYTES_PER_LINE: u64 = 48 << 10;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    stowline_rescue: u32,
    terminal_id: TerminalId,
    exported_at: i64,
    documents: usize,
    /// An empty value, sealed with the rescue key. It distinguishes a wrong key from corruption, and its random nonce
    /// identifies the file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    key_check: Option<String>,
}

impl Header {
    /// The cipher of the rest of the file, if that is encrypted.
    fn create_cipher(&self, rescue_key: Option<&EncryptionKey>) -> Result<Option<ChunkCipher>> {
        let Some(key_check) = &self.key_check else { return Ok(None) };
        let cipher = rescue_key.ok_or(EncryptionProblem::MissingRescueKey)?.create_cipher()?;
        let sealed = BASE64_STANDARD.decode(key_check).unwrap_or_default();
        cipher.open(&sealed, KEY_CHECK_ASSOCIATED_DATA).ok_or(EncryptionProblem::WrongKey)?;
        Ok(Some(ChunkCipher::new(cipher, &sealed)))
    }
}

#[derive(Serialize, Deserialize)]
struct Line<'a> {
    sha256: &'a str,
    #[serde(borrow)]
    document: &'a RawValue,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    record: Record,
    in_doubt: bool,
    may_be_ours: Option<bool>,
    review: Option<Failure>,
    /// Set if a supervisor sends it for its operator.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sender: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    references: Vec<ExportedReference>,
    /// One for each attachment of the record.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    attachment_values: Vec<Option<String>>,
}

impl From<ExportedDocument> for Entry {
    fn from(ExportedDocument { mut record, progress, references, attachments }: ExportedDocument) -> Self {
        let (infos, attachment_values) = attachments.into_iter().map(|it| (it.file.info, it.value)).unzip();
        record.attachments = infos;
        Self {
            references,
            attachment_values,
            sender: progress.sender.filter(|sender| record.operator.as_ref() != Some(sender)),
            record,
            in_doubt: progress.is_outcome_unknown,
            may_be_ours: progress.number_ownership.to_flag(),
            review: progress.review,
        }
    }
}

impl Entry {
    fn into_document(self, files: Vec<StoredFile>) -> ExportedDocument {
        let Self { record, in_doubt, may_be_ours, review, sender, references, attachment_values } = self;
        let attachments =
            files.into_iter().zip(attachment_values).map(|(file, value)| ExportedAttachment { file, value }).collect();
        let number_ownership = NumberOwnership::from_flag(may_be_ours);
        let progress =
            ExportedProgress { is_outcome_unknown: in_doubt, number_ownership, round: record.round, review, sender };
        ExportedDocument { record, progress, references, attachments }
    }
}

fn compute_line_digest(position: usize, document: &RawValue) -> String {
    compute_digest([position.to_string().as_bytes(), document.get().as_bytes()])
}
