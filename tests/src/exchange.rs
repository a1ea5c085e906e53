//! HTTP requests that tests inspect, and the replies that mock backends return.

use std::io::Read;

use serde_json::Value;
use stowline_protocol::{Batch, DOCUMENTS_PATH, HELLO_PATH, ppmd};

#[derive(Clone, Debug)]
pub struct Request(pub http::Request<Vec<u8>>);

/// The JSON of a PPMd request, as an extension of the request.
#[derive(Clone)]
pub(crate) struct DecodedBody(pub Vec<u8>);

/// The response to a request, or a network fault in place of one.
#[derive(Debug)]
pub enum Reply {
    Http(http::Response<Vec<u8>>),
    /// The connection is refused. Over a real socket, use [`MockHttpServer::stop`](crate::MockHttpServer::stop).
    Refuse,
    /// The connection is closed with no reply.
    Disconnect,
    /// The connection stays open and no bytes are sent.
    Hang,
    /// Status 200 with a body that never ends, sent at this many bytes per 10 ms.
    EndlessBody(usize),
}

impl Request {
    /// The path with its query.
    pub fn path(&self) -> &str {
        self.0.uri().path_and_query().unwrap().as_str()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.0.headers().get(name).map(|value| value.to_str().unwrap())
    }

    pub fn is_probe(&self) -> bool {
        self.path() == HELLO_PATH || self.0.method() == "GET"
    }

    pub fn is_ppmd(&self) -> bool {
        self.header("content-type") == Some(ppmd::MEDIA_TYPE)
    }

    /// The body, decompressed.
    pub fn text(&self) -> String {
        let mut text = String::new();
        match self.header("content-encoding") {
            Some("gzip") => flate2::read::GzDecoder::new(&self.0.body()[..]).read_to_string(&mut text),
            _ if let Some(DecodedBody(json)) = self.0.extensions().get() => (&json[..]).read_to_string(&mut text),
            _ => (&self.0.body()[..]).read_to_string(&mut text),
        }
        .unwrap();
        text
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    pub fn batch(&self) -> Option<Batch> {
        (self.path() == DOCUMENTS_PATH).then(|| serde_json::from_str(&self.text()).unwrap())
    }

    /// The numbers of the documents in the request, for either protocol.
    pub fn doc_numbers(&self) -> Vec<String> {
        match self.batch() {
            Some(batch) => batch.records.iter().map(|record| record.doc_no.to_string()).collect(),
            None => self.header("idempotency-key").map(|key| key.trim_matches('"').to_owned()).into_iter().collect(),
        }
    }
}

impl Reply {
    #[must_use]
    pub fn with_header(mut self, name: &'static str, value: &str) -> Self {
        if let Self::Http(response) = &mut self {
            response.headers_mut().insert(name, value.parse().unwrap());
        }
        self
    }

    /// Changes the JSON in the body.
    #[must_use]
    pub fn with_edited_json(mut self, edit: impl FnOnce(&mut Value)) -> Self {
        if let Self::Http(response) = &mut self {
            let is_ppmd = response.headers().get("content-type").is_some_and(|value| value == ppmd::MEDIA_TYPE);
            let json = if is_ppmd { ppmd::decode_reply(response.body()).unwrap() } else { response.body().clone() };
            let mut body = serde_json::from_slice(&json).unwrap();
            edit(&mut body);
            let json = body.to_string().into_bytes();
            *response.body_mut() = if is_ppmd { ppmd::encode_reply(&json).unwrap() } else { json };
        }
        self
    }
}

pub fn status_reply(code: u16, body: &str) -> Reply {
    Reply::Http(http::Response::builder().status(code).body(body.into()).unwrap())
}

/// A 401 that proves that the request was refused before its handler ran.
pub fn challenge_reply() -> Reply {
    status_reply(401, "").with_header("www-authenticate", "Bearer")
}

pub fn json_reply(body: Value) -> Reply {
    status_reply(200, &body.to_string())
}
