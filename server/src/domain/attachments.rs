//! Attachments: their declarations, the progress of their uploads, and where their bytes are kept.

use std::{fmt, path::PathBuf, time::Duration};

use stowline_protocol::AttachmentInfo;
use url::Url;

use super::{macros::from_row, secret};
use crate::Error;

/// An unfinished upload is deleted this long after its last write. A terminal may be switched off over a holiday.
pub(crate) const UPLOAD_LIFETIME: Duration = Duration::from_hours(7 * 24);

/// Enough of a file for [`find_image_type`].
pub(crate) const IMAGE_SIGNATURE_BYTES: usize = 12;

const SAFE_IMAGE_TYPES: [&str; 4] = ["image/jpeg", "image/png", "image/gif", "image/webp"];

const ID_LENGTH: usize = 32;

/// Where a receiver keeps attachments, and how much it accepts.
#[derive(Clone, Debug, Default)]
pub struct AttachmentSettings {
    /// By default, the directory `FILE.attachments` for the SQLite file `FILE`, and otherwise the database itself,
    /// which every receiver on it can reach.
    pub location: Option<AttachmentLocation>,
    /// The limit on the bytes of all attachments, unfinished uploads included. By default, none.
    pub quota_bytes: Option<u64>,
    /// The same limit for those of each terminal. By default, none.
    pub terminal_quota_bytes: Option<u64>,
}

/// Storage for attachments outside the database.
#[derive(Clone, Debug)]
pub enum AttachmentLocation {
    /// A directory, which is created when it is first written to.
    Directory(PathBuf),
    /// An existing bucket in S3-compatible storage.
    S3(Box<S3Location>),
}

/// A bucket in S3-compatible storage, and the credentials for it.
#[derive(Clone)]
pub struct S3Location {
    /// The service's URL, without the bucket.
    pub endpoint: Url,
    /// The region that requests are signed for.
    pub region: String,
    /// The bucket's name.
    pub bucket: String,
    /// Whether the bucket's name goes in the host name, and not in the path.
    pub is_virtual_hosted: bool,
    /// The path below which every object is stored. It may be empty.
    pub prefix: String,
    /// The access key's id.
    pub access_key_id: String,
    /// The access key's secret.
    pub secret_access_key: String,
}

impl fmt::Debug for S3Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("S3Location").field("bucket", &self.bucket).finish_non_exhaustive()
    }
}

/// The result of [`Receiver::copy_attachments`](crate::Receiver::copy_attachments).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AttachmentCopySummary {
    /// The attachments that were copied.
    pub copied_count: u64,
    /// Those that the destination already had.
    pub existing_count: u64,
    /// Those that are missing or damaged at the source. Each is logged.
    pub unreadable_count: u64,
}

from_row! {
    /// A declared attachment, with the state of its upload.
    #[derive(Clone, Debug)]
    pub(crate) struct Attachment {
        pub(crate) id: String,
        pub(crate) doc_no: String,
        pub(crate) fingerprint: String,
        pub(crate) name: String,
        pub(crate) file_name: String,
        pub(crate) media_type: String,
        pub(crate) size: i64,
        pub(crate) sha256: String,
        /// The terminal whose quota it counts against. `None` while there is neither an upload nor a file.
        pub(crate) uploaded_by: Option<String>,
        /// The `Upload-Metadata` that the upload was created with.
        pub(crate) upload_metadata: Option<String>,
        /// The durable bytes. It equals `size` only once they are verified and stored as one file.
        pub(crate) received_bytes: i64,
        /// Set only while an upload is unfinished.
        pub(crate) expires_at: Option<i64>,
    }
}

impl Attachment {
    pub(crate) fn has_arrived(&self) -> bool {
        self.received_bytes == self.size
    }

    pub(crate) fn is_expired(&self, now: i64) -> bool {
        self.expires_at.is_some_and(|expires_at| expires_at <= now)
    }

    pub(crate) fn into_info(self) -> AttachmentInfo {
        let Self { name, file_name, media_type, size, sha256, .. } = self;
        AttachmentInfo { name, file_name, media_type, size: size.unsigned_abs(), sha256 }
    }
}

/// The same declaration gets the same id after a restore, and so finds its file again.
pub(crate) fn compute_id(fingerprint: &str, AttachmentInfo { name, size, sha256, .. }: &AttachmentInfo) -> String {
    secret::compute_digest(&format!("{fingerprint} {sha256} {size} {name}"))[..ID_LENGTH].to_owned()
}

pub(crate) fn is_valid_id(text: &str) -> bool {
    text.len() == ID_LENGTH && secret::is_well_formed(text)
}

/// The media type of a file that starts with `prefix`, if it is an image format that cannot contain a script.
pub(crate) fn find_image_type(prefix: &[u8]) -> Option<&'static str> {
    infer::get(prefix).map(|file_type| file_type.mime_type()).filter(|media_type| SAFE_IMAGE_TYPES.contains(media_type))
}

/// The attachment that a terminal asks to upload.
pub(crate) struct UploadRequest {
    pub(crate) doc_no: String,
    pub(crate) install_id: String,
    pub(crate) seq: i64,
    pub(crate) name: String,
    pub(crate) length: u64,
    /// The `Upload-Metadata` that the other fields were read from.
    pub(crate) metadata: String,
}

/// Why a step of an upload was not carried out.
#[derive(Debug, thiserror::Error)]
pub(crate) enum UploadError {
    #[error("{0}")]
    Undeclared(String),
    #[error("{0}")]
    OverQuota(String),
    #[error("the upload is unknown or has expired: create it again")]
    NotFound,
    #[error("another request has changed the upload: get its offset with HEAD")]
    OffsetChanged,
    #[error("the bytes do not have the declared SHA-256 digest, so the upload was discarded")]
    DigestMismatch,
    #[error(transparent)]
    Failed(#[from] Error),
}
