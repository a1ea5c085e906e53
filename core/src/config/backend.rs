//! The `backend` section: where documents go, and in which protocol.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use http::HeaderName;
use serde::{Deserialize, Deserializer, de::Error};
use url::{Host, Url};

use super::{AttachmentEndpoint, ReplyRule, Route, UploadMode, require, route::HeaderTable};
use crate::model::{AttachmentTiming, Result};

/// Where documents go.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a JSON object")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(crate) struct Backend {
    /// The base URL. Every path is put after it.
    #[serde(deserialize_with = "parse_url")]
    pub url: Url,
    #[serde(default)]
    pub protocol: Protocol,
    /// Allow `http://` to a host other than this one. Documents and tokens then travel in the clear.
    #[serde(default)]
    allow_cleartext: bool,
    /// A PEM file with the certificates of a private CA, trusted as well as the system's.
    pub ca_file: Option<PathBuf>,
    /// An HTTP proxy, as `http://[user:password@]host:port`.
    #[serde(default, deserialize_with = "parse_optional_url")]
    pub proxy: Option<Url>,
    /// `rest`, required: whether the backend recognises a resend for as long as a terminal may be offline.
    /// A route can override it.
    idempotent: Option<bool>,
    /// `rest`: a path that answers GET with 2xx while the backend is up.
    pub probe_path: Option<String>,
    /// `rest`, required: the route of each kind.
    #[serde(default)]
    pub routes: BTreeMap<String, Route>,
    /// `rest`, required: how to read a response. A route can override it.
    pub reply: Option<ReplyRule>,
    /// `rest`: how the backend takes a file. A route can override it. The presets ruoyi, yudao and jeecg have a default.
    attachments: Option<AttachmentEndpoint>,
    /// Compress request bodies: with gzip, or with PPMd if a receiver offers it. The default is true for `batch`, and
    /// false for `rest`, where few backends inflate them.
    compress: Option<bool>,
    /// Sent with every request, such as a tenant's or a client's id.
    #[serde(default)]
    pub headers: HeaderTable,
    /// Also send the bearer token, without its prefix, in this header. The preset `jeecg` sets `X-Access-Token`.
    token_header: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(crate) enum Protocol {
    /// Stowline's own protocol: many documents in a request.
    #[default]
    Batch,
    /// An existing backend: one request for each document.
    Rest,
}

/// `Url`'s own error quotes the text, which may hold a password.
fn parse_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Url, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
}

fn parse_optional_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Url>, D::Error> {
    Option::<String>::deserialize(deserializer)?.map(|text| text.parse().map_err(D::Error::custom)).transpose()
}

/// Omits the proxy and the headers, which may contain secrets.
impl fmt::Debug for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Backend")
            .field("url", &self.url.as_str())
            .field("protocol", &self.protocol)
            .finish_non_exhaustive()
    }
}

impl Backend {
    pub(crate) fn uses_tls(&self) -> bool {
        let is_presigned = |endpoint: &AttachmentEndpoint| matches!(endpoint.mode, UploadMode::Presigned { .. });
        self.proxy.iter().chain([&self.url]).any(|url| url.scheme() == "https")
            || self.routes.keys().filter_map(|kind| self.get_attachment_endpoint(kind)).any(is_presigned)
    }

    /// Whether the route of `kind` recognises a resend.
    pub(crate) fn is_idempotent(&self, kind: &str) -> bool {
        self.routes.get(kind).and_then(|route| route.idempotent).or(self.idempotent).unwrap_or(true)
    }

    pub(crate) fn get_reply_rule(&self, kind: &str) -> Option<&ReplyRule> {
        self.routes.get(kind).and_then(|route| route.reply.as_ref()).or(self.reply.as_ref())
    }

    /// `None` with `batch`, and for a route that takes no attachments.
    pub(crate) fn get_attachment_endpoint(&self, kind: &str) -> Option<&AttachmentEndpoint> {
        let route = self.routes.get(kind)?;
        let preset_endpoint = || route.reply.iter().chain(&self.reply).find_map(|rule| rule.attachments.as_ref());
        route.attachments.as_ref().or(self.attachments.as_ref()).or_else(preset_endpoint)
    }

    pub(crate) fn get_attachment_timing(&self, kind: &str) -> AttachmentTiming {
        match self.protocol {
            Protocol::Batch => AttachmentTiming::After,
            Protocol::Rest => {
                self.get_attachment_endpoint(kind).map_or(AttachmentTiming::Before, AttachmentEndpoint::get_timing)
            }
        }
    }

    pub(super) fn has_inline_attachments(&self) -> bool {
        self.routes.keys().any(|kind| self.get_attachment_timing(kind) == AttachmentTiming::Inline)
    }

    pub(crate) fn is_compressed(&self) -> bool {
        self.compress.unwrap_or(self.protocol == Protocol::Batch)
    }

    pub(crate) fn get_token_header(&self) -> Option<HeaderName> {
        let mut rules = self.reply.iter().chain(self.routes.values().filter_map(|route| route.reply.as_ref()));
        self.token_header.as_deref().or_else(|| rules.find_map(|rule| rule.token_header.as_deref()))?.parse().ok()
    }

    /// `path`, which starts with a slash, after the base URL and its own path.
    pub(crate) fn build_url(&self, path: &str) -> String {
        format!("{}{path}", self.url.as_str().trim_end_matches('/'))
    }

    pub(super) fn validate(&self) -> Result<()> {
        self.validate_url()?;
        let is_http = |url: &Url| matches!(url.scheme(), "http" | "https");
        require(self.proxy.as_ref().is_none_or(is_http), "backend.proxy", "must start with http:// or https://")?;
        let is_header_name = self.token_header.as_ref().is_none_or(|name| name.parse::<HeaderName>().is_ok());
        require(is_header_name, "backend.tokenHeader", "is not a valid header name")?;
        match self.protocol {
            Protocol::Batch => self.validate_batch(),
            Protocol::Rest => self.validate_rest(),
        }
    }

    fn validate_url(&self) -> Result<()> {
        const FIELD: &str = "backend.url";
        let url = &self.url;
        require(matches!(url.scheme(), "http" | "https"), FIELD, "must start with https:// or http://")?;
        require(url.query().is_none() && url.fragment().is_none(), FIELD, "must have no query or fragment")?;
        require(
            url.username().is_empty() && url.password().is_none(),
            FIELD,
            "must hold no user name or password: supply them as credentials",
        )?;
        let is_loopback = match url.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        };
        require(
            url.scheme() == "https" || is_loopback || self.allow_cleartext,
            FIELD,
            "would send documents and tokens in the clear: use https://, or set backend.allowCleartext",
        )
    }

    /// A `rest` setting under `batch` is most likely a forgotten `protocol`, so it is not ignored.
    fn validate_batch(&self) -> Result<()> {
        [
            ("backend.routes", !self.routes.is_empty()),
            ("backend.reply", self.reply.is_some()),
            ("backend.attachments", self.attachments.is_some()),
            ("backend.probePath", self.probe_path.is_some()),
            ("backend.idempotent", self.idempotent == Some(false)),
        ]
        .into_iter()
        .try_for_each(|(field, is_set)| require(!is_set, field, "applies only when backend.protocol is \"rest\""))
    }

    fn validate_rest(&self) -> Result<()> {
        require(
            self.reply.is_some(),
            "backend.reply",
            "is required with \"rest\": give a rule, or one of ruoyi, yudao, jeecg, kingdee and httpStatus",
        )?;
        require(
            self.idempotent.is_some(),
            "backend.idempotent",
            "is required with \"rest\": true if the backend recognises a resent number for as long as a terminal may \
             be offline, else false",
        )?;
        require(!self.routes.is_empty(), "backend.routes", "is required with \"rest\": give a path for each kind")?;
        let is_path = self.probe_path.as_ref().is_none_or(|path| path.starts_with('/'));
        require(is_path, "backend.probePath", "must start with /")
    }
}
