//! Requests and responses as plain values.

use http::{HeaderMap, Method, StatusCode};

use crate::encoding::FileSource;

/// A request that is ready to be sent.
#[derive(Clone, Default)]
pub struct HttpRequest {
    /// The method.
    pub method: Method,
    /// The absolute URL.
    pub url: String,
    /// Every header but `Host`, `Content-Length` and `Accept-Encoding`, which the client sets.
    pub headers: HeaderMap,
    /// The body, already compressed if `Content-Encoding` is set. Empty for GET and HEAD.
    pub body: Vec<u8>,
    /// The rest of the body, in order.
    pub streamed_parts: Vec<BodyPart>,
    /// `url` carries its own authorization and may be on any host, so the client must add no credentials or cookies.
    pub is_presigned: bool,
}

/// What is sent after `body`, streamed and never buffered whole.
#[derive(Clone, Debug)]
pub enum BodyPart {
    /// Bytes in memory, such as a multipart boundary.
    Bytes(Vec<u8>),
    /// The first `length` bytes of a file. The request fails if the file is shorter.
    File {
        /// The file's content.
        source: FileSource,
        /// The number of bytes to send.
        length: u64,
    },
}

impl HttpRequest {
    /// Returns the length in bytes of `body` and `streamed_parts` together.
    pub fn get_content_length(&self) -> u64 {
        let get_length = |part: &BodyPart| match part {
            BodyPart::Bytes(bytes) => bytes.len() as u64,
            BodyPart::File { length, .. } => *length,
        };
        self.body.len() as u64 + self.streamed_parts.iter().map(get_length).sum::<u64>()
    }
}

/// A complete response.
#[derive(Clone, Default)]
pub struct HttpResponse {
    /// The status.
    pub status: StatusCode,
    /// Every header.
    pub headers: HeaderMap,
    /// The body, decompressed.
    pub body: Vec<u8>,
}
