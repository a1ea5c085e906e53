//! A `rest` reply rule: where the business code is, and what each value or message means.

use std::{collections::BTreeMap, fmt};

use serde::Deserialize;
use serde_json::Value;

use super::{AttachmentEndpoint, catalog::PagingPreset, presets::Preset, text_or::TextOr};

/// A preset's name, or a rule.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "TextOr<Preset, RuleObject>")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(!try_from, with = "TextOr<Preset, RuleObject>"))]
pub(crate) struct ReplyRule {
    /// With neither this nor `code_at`, the HTTP status is the verdict.
    pub success_at: Option<String>,
    pub code_at: Option<String>,
    pub message_at: Option<String>,
    pub number_at: Option<String>,
    pub result_at: Option<String>,
    pub ok: Vec<Code>,
    pub codes: BTreeMap<Code, Meaning>,
    pub statuses: BTreeMap<u16, Meaning>,
    pub messages: Vec<(String, Meaning)>,
    /// The header in which this framework expects its token.
    pub token_header: Option<String>,
    /// This framework's upload endpoint.
    pub attachments: Option<AttachmentEndpoint>,
    /// How this framework pages a list.
    pub paging: Option<PagingPreset>,
}

/// What a response other than success means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(crate) enum Meaning {
    /// The backend already has a document with this number.
    Duplicate,
    /// The credentials are invalid or have expired.
    Auth,
    /// The credentials are valid, but not for this request.
    Forbidden,
    /// The backend is busy, and did nothing.
    Wait,
    /// The backend failed. The document gets `queue.maxRetry` retries before later documents are tried.
    Retry,
    /// Either a rejection or a fault of the backend. Later documents are tried within seconds to find out which.
    Ambiguous,
    /// The document conflicts with the backend's data, and goes to review.
    Conflict,
    /// The document is wrong, and goes to review.
    Validation,
}

/// A business code. `"200"` and `200` are one code.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "Value")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(extend("type" = ["string", "number", "boolean"])))]
pub(crate) struct Code(pub String);

impl TryFrom<Value> for Code {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(text) => Ok(Self(text)),
            Value::Number(number) if number.is_f64() => Ok(Self(number.as_f64().unwrap_or_default().to_string())),
            Value::Number(_) | Value::Bool(_) => Ok(Self(value.to_string())),
            _ => Err("a code is a number, a string, true or false"),
        }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:.40}", self.0)
    }
}

/// Locations are JSON Pointers. A failing code in no list is VALIDATION.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
struct RuleObject {
    /// Start from this preset, and add to it.
    preset: Option<Preset>,
    /// Where the business code is.
    code_at: Option<String>,
    /// Where a flag is that is true on success. It takes the place of `ok`.
    success_at: Option<String>,
    /// Where the message is.
    message_at: Option<String>,
    /// Where the backend repeats the number. A success for another number then confirms nothing.
    number_at: Option<String>,
    /// Where the result is, which `stowline check` compares between a request and its resend.
    result_at: Option<String>,
    /// Codes of success.
    ok: Vec<Code>,
    /// Codes for "I already have this number".
    duplicate: Vec<Code>,
    /// Codes for refused credentials.
    auth: Vec<Code>,
    /// Codes for "no permission".
    forbidden: Vec<Code>,
    /// Codes for "busy, and nothing was done".
    wait: Vec<Code>,
    /// Codes for a failure that is worth `maxRetry` retries.
    retry: Vec<Code>,
    /// Codes that the backend uses for both rejections and its own faults.
    ambiguous: Vec<Code>,
    /// Codes for a conflict that a user must resolve.
    conflict: Vec<Code>,
    /// HTTP statuses that have a meaning on this backend, such as `{"duplicate": [404], "auth": [401]}`.
    statuses: BTreeMap<Meaning, Vec<u16>>,
    /// Texts that give a failure its meaning if its message contains one, whatever its code.
    messages: BTreeMap<Meaning, Vec<String>>,
    /// HTTP 409 goes to review, rather than meaning "still processing".
    conflict_is_final: bool,
}

impl TryFrom<TextOr<Preset, RuleObject>> for ReplyRule {
    type Error = String;

    fn try_from(setting: TextOr<Preset, RuleObject>) -> Result<Self, String> {
        let object = match setting {
            TextOr::Text(preset) => return Ok(preset.build_rule()),
            TextOr::Object(object) => object,
        };
        let mut rule = object.preset.map(Preset::build_rule).unwrap_or_default();
        for (name, location, pointer) in [
            ("codeAt", &mut rule.code_at, object.code_at),
            ("successAt", &mut rule.success_at, object.success_at),
            ("messageAt", &mut rule.message_at, object.message_at),
            ("numberAt", &mut rule.number_at, object.number_at),
            ("resultAt", &mut rule.result_at, object.result_at),
        ] {
            match pointer {
                Some(pointer) if pointer.is_empty() || pointer.starts_with('/') => *location = Some(pointer),
                Some(pointer) => return Err(format!("{name} must be a JSON Pointer, such as \"/{pointer}\"")),
                None => {}
            }
        }
        rule.ok.extend(object.ok);
        let mut listed = rule.ok.clone();
        for (meaning, codes) in [
            (Meaning::Duplicate, object.duplicate),
            (Meaning::Auth, object.auth),
            (Meaning::Forbidden, object.forbidden),
            (Meaning::Ambiguous, object.ambiguous),
            (Meaning::Wait, object.wait),
            (Meaning::Retry, object.retry),
            (Meaning::Conflict, object.conflict),
        ] {
            if let Some(code) = codes.iter().find(|code| listed.contains(code)) {
                return Err(format!("the code {code} is in two lists: give it one meaning"));
            }
            listed.extend(codes.iter().cloned());
            rule.codes.extend(codes.into_iter().map(|code| (code, meaning)));
        }
        for (meaning, texts) in object.messages {
            rule.messages.extend(texts.into_iter().map(|text| (text, meaning)));
        }
        rule.statuses.extend(object.conflict_is_final.then_some((409, Meaning::Conflict)));
        for (meaning, statuses) in object.statuses {
            if let Some(status) = statuses.iter().find(|status| !(300..600).contains(*status)) {
                return Err(format!("statuses lists {status}: use HTTP statuses from 300 to 599"));
            }
            rule.statuses.extend(statuses.into_iter().map(|status| (status, meaning)));
        }
        rule.validate(object.preset).map(|()| rule).map_err(str::to_owned)
    }
}

impl ReplyRule {
    fn validate(&self, preset: Option<Preset>) -> Result<(), &'static str> {
        if preset.is_none() && self.success_at.is_none() && self.ok.is_empty() {
            Err("nothing says what success looks like: give codeAt and ok, or successAt, or a preset")
        } else if self.code_at.is_none() && !(self.ok.is_empty() && self.codes.is_empty()) {
            Err("codes are listed, so codeAt must say where the code is; list HTTP statuses under statuses")
        } else if self.message_at.is_none() && !self.messages.is_empty() {
            Err("messages are listed, so messageAt must say where the message is")
        } else if self.messages.iter().any(|(text, _)| text.trim().is_empty()) {
            Err("an empty text in messages would match every reply")
        } else {
            Ok(())
        }
    }
}
