//! The config: one JSON document, the same from Rust, Kotlin and the command line.
//!
//! The comments on fields become the descriptions in `schema/config.schema.json`.

mod attachments;
mod backend;
mod catalog;
mod policy;
mod presets;
mod reply;
mod route;
mod streams;
mod template;
mod text_or;

use std::{collections::BTreeMap, fmt::Display, ops::RangeInclusive};

use attachments::AttachmentSettings;
pub(crate) use attachments::{AttachmentEndpoint, UploadMode};
pub(crate) use backend::{Backend, Protocol};
use catalog::CatalogSection;
pub(crate) use catalog::{CatalogConfig, Paging, RestSource, SinceFormat};
pub(crate) use policy::{Backoff, Order};
use policy::{Conflict, Observability, Offline, Queue, Submit};
pub(crate) use reply::{Code, Meaning, ReplyRule};
pub(crate) use route::{BodyFormat, Route};
use serde::Deserialize;
use stowline_protocol::TerminalId;
pub(crate) use streams::{Stream, Streaming};
pub(crate) use template::Template;

use crate::model::{Error, Language, PhraseOverrides, Result, Wording};

/// A validated config. Only `terminalId` and `backend.url` are required.
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) terminal_id: TerminalId,
    pub(crate) backend: Backend,
    pub(crate) attachments: AttachmentSettings,
    pub(crate) catalogs: BTreeMap<String, CatalogConfig>,
    pub(crate) offline: Offline,
    pub(crate) queue: Queue,
    pub(crate) submit: Submit,
    pub(crate) observability: Observability,
    pub(crate) streams: BTreeMap<String, Stream>,
    pub(crate) streaming: Streaming,
    wording: WordingSection,
}

/// The config of a Stowline terminal.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a JSON object")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(title = "Stowline config"))]
struct ConfigFile {
    /// For editors; Stowline ignores it.
    #[serde(default, rename = "$schema")]
    _schema: Option<String>,
    /// Unique in the fleet. Required, unless the app supplies it in code.
    terminal_id: Option<TerminalId>,
    backend: Backend,
    #[serde(default)]
    attachments: AttachmentSettings,
    /// The catalogs that the terminal keeps a copy of, by name.
    #[serde(default)]
    catalogs: BTreeMap<String, CatalogSection>,
    #[serde(default)]
    offline: Offline,
    #[serde(default)]
    queue: Queue,
    #[serde(default)]
    submit: Submit,
    #[serde(default)]
    conflict: Conflict,
    #[serde(default)]
    observability: Observability,
    /// Each stream's ring, by name. A stream that is not listed has the defaults.
    #[serde(default)]
    streams: BTreeMap<String, Stream>,
    #[serde(default)]
    streaming: Streaming,
    #[serde(default)]
    wording: WordingSection,
}

/// What operators read.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a JSON object")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
struct WordingSection {
    /// Use this language whatever the device's is.
    language: Option<Language>,
    /// Replacements for the Chinese texts.
    zh: PhraseOverrides,
    /// Replacements for the English texts.
    en: PhraseOverrides,
}

impl Config {
    /// Parses and validates a config.
    ///
    /// # Errors
    /// [`Error::Config`] names the field at fault and what is allowed there.
    pub fn from_json(json: &str) -> Result<Self> {
        Self::parse(json, None)
    }

    /// Like [`from_json`](Self::from_json), with the terminal id given in code. It overrides the one in `json`.
    pub fn for_terminal(json: &str, terminal_id: &str) -> Result<Self> {
        Self::parse(json, Some(terminal_id.parse().map_err(|error| Error::config("terminalId", error))?))
    }

    /// The id that new numbers start with.
    pub fn terminal_id(&self) -> &TerminalId {
        &self.terminal_id
    }

    /// The backend's base URL.
    pub fn backend_url(&self) -> &url::Url {
        &self.backend.url
    }

    /// `backend.caFile`: a PEM file whose certificates an [`HttpClient`](crate::HttpClient) must trust too.
    pub fn ca_file(&self) -> Option<&std::path::Path> {
        self.backend.ca_file.as_deref()
    }

    /// `backend.proxy`: the HTTP proxy that an [`HttpClient`](crate::HttpClient) must use.
    pub fn proxy(&self) -> Option<&url::Url> {
        self.backend.proxy.as_ref()
    }

    /// True if the backend, the proxy or a presigned URL may be reached over TLS, so that trusted roots are needed.
    pub fn uses_tls(&self) -> bool {
        self.backend.uses_tls()
    }

    /// True if `offline.enabled` is false, so that a submit waits for its verdict.
    pub fn submit_waits_for_verdict(&self) -> bool {
        !self.offline.enabled
    }

    /// The names of the catalogs, in alphabetical order.
    pub fn catalog_names(&self) -> impl Iterator<Item = &str> {
        self.catalogs.keys().map(String::as_str)
    }

    /// The texts for a device set to `language`.
    pub fn wording(&self, language: Language) -> Wording<'_> {
        let language = self.wording.language.unwrap_or(language);
        let overrides = match language {
            Language::Chinese => &self.wording.zh,
            Language::English => &self.wording.en,
        };
        Wording { language, overrides }
    }

    /// The JSON Schema of the config.
    #[cfg(feature = "schema")]
    pub fn json_schema() -> schemars::Schema {
        schemars::schema_for!(ConfigFile)
    }

    pub(crate) fn get_stream(&self, name: &str) -> Stream {
        self.streams.get(name).copied().unwrap_or_default()
    }

    pub(crate) fn get_catalog(&self, name: &str) -> Result<&CatalogConfig> {
        self.catalogs.get(name).ok_or_else(|| {
            let known_names = self.catalog_names().collect::<Vec<_>>();
            Error::InvalidInput(format!(
                "the catalog {name:?} is not in the config, whose catalogs are {known_names:?}"
            ))
        })
    }

    fn parse(json: &str, terminal_id: Option<TerminalId>) -> Result<Self> {
        const TOP_LEVEL: &str = "(top level)";
        let mut reader = serde_json::Deserializer::from_str(json.trim_start_matches('\u{feff}'));
        let file: ConfigFile = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
            // The path ends in `?` where a member's name is what could not be read, and is `.` at the top.
            let path = error.path().to_string();
            let field = path.trim_end_matches(['.', '?']);
            Error::config(if field.is_empty() { TOP_LEVEL } else { field }, error.inner())
        })?;
        reader.end().map_err(|error| Error::config(TOP_LEVEL, error))?;

        let ConfigFile {
            backend,
            attachments,
            catalogs,
            offline,
            queue,
            submit,
            conflict: Conflict { .. },
            observability,
            streams,
            streaming,
            wording,
            ..
        } = file;
        backend.validate()?;
        offline.validate()?;
        queue.validate()?;
        submit.validate()?;
        streams.iter().try_for_each(|(name, stream)| stream.validate(name))?;
        streaming.validate()?;
        require(streams.is_empty() || backend.protocol == Protocol::Batch, "streams", "need the \"batch\" protocol")?;
        let can_defer = attachments.upload_on_metered || !backend.has_inline_attachments();
        require(
            can_defer,
            "attachments.uploadOnMetered",
            "cannot be false with the mode inline, where files go with their documents",
        )?;
        let terminal_id = terminal_id
            .or(file.terminal_id)
            .ok_or_else(|| Error::config("terminalId", "is required: 1 to 6 characters of A-Z and 0-9"))?;
        let validate_catalog = |(name, section): (String, CatalogSection)| {
            section.validate(&name, &backend, terminal_id.as_str()).map(|catalog| (name, catalog))
        };
        Ok(Self {
            catalogs: catalogs.into_iter().map(validate_catalog).collect::<Result<_>>()?,
            terminal_id,
            backend,
            attachments,
            offline,
            queue,
            submit,
            observability,
            streams,
            streaming,
            wording,
        })
    }
}

fn require_range<T: PartialOrd + Display>(field: &str, value: T, allowed: RangeInclusive<T>) -> Result<()> {
    require(
        allowed.contains(&value),
        field,
        format_args!("{value} is out of range: use {} to {}", allowed.start(), allowed.end()),
    )
}

fn require(condition: bool, field: &str, problem: impl Display) -> Result<()> {
    condition.ok_or_else(|| Error::config(field, problem))
}
