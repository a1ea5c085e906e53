//! Looks up values in JSON text without interpreting the rest of it.
//!
//! A number that is out of range, half a surrogate pair or deep nesting elsewhere in the text therefore does not matter,
//! and a value keeps its exact source text.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use serde::{
    Deserialize, Deserializer as _,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

/// A syntactically valid JSON value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct JsonView<'a>(&'a RawValue);

impl<'a> JsonView<'a> {
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str(text).ok().map(Self)
    }

    /// The value's source text, without the white space around it.
    pub(crate) fn get_source(self) -> &'a str {
        self.0.get()
    }

    /// The index in `text`, which this was parsed from, at which the value starts.
    pub(crate) fn get_offset_in(self, text: &str) -> usize {
        self.get_source().as_ptr().addr() - text.as_ptr().addr()
    }

    /// `None` unless this is an object.
    pub(crate) fn get_members(self) -> Option<BTreeMap<String, Self>> {
        Some(list_members(self.get_source())?.into_iter().map(|(name, value)| (name.into_owned(), value)).collect())
    }

    /// `None` unless this is an array.
    pub(crate) fn get_elements(self) -> Option<Vec<Self>> {
        // The parser would format an error for every other value.
        let source = Some(self.get_source()).filter(|source| source.starts_with('['))?;
        Some(serde_json::from_str::<Vec<&RawValue>>(source).ok()?.into_iter().map(Self).collect())
    }

    /// The value at an RFC 6901 pointer.
    pub(crate) fn find(self, pointer: &str) -> Option<Self> {
        pointer.split('/').skip(1).try_fold(self, |value, token| match value.get_elements() {
            Some(elements) => elements.get(token.parse::<usize>().ok()?).copied(),
            None => value.get_members()?.remove(&unescape_token(token)),
        })
    }

    pub(crate) fn as_string(self) -> Option<String> {
        serde_json::from_str(Some(self.get_source()).filter(|source| source.starts_with('"'))?).ok()
    }

    /// A string's content, or the source text of a number or a boolean.
    pub(crate) fn as_scalar_text(self) -> Option<String> {
        self.borrow_scalar_text().map(Cow::into_owned)
    }

    /// As [`as_scalar_text`](Self::as_scalar_text), with a copy only of a string that has an escape.
    pub(crate) fn borrow_scalar_text(self) -> Option<Cow<'a, str>> {
        let source = self.get_source();
        match source.as_bytes().first()? {
            b'-' | b'0'..=b'9' | b't' | b'f' => Some(source.into()),
            b'"' if !source.contains('\\') => source.get(1..source.len() - 1).map(Cow::Borrowed),
            _ => self.as_string().map(Cow::Owned),
        }
    }
}

pub(crate) type Members<'a> = Vec<(Cow<'a, str>, JsonView<'a>)>;

/// The members of the object `text`, in source order. A name is copied only if it has an escape.
pub(crate) fn list_members(text: &str) -> Option<Members<'_>> {
    serde_json::Deserializer::from_str(text).deserialize_map(MembersVisitor).ok()
}

struct MembersVisitor;

impl<'a> Visitor<'a> for MembersVisitor {
    type Value = Members<'a>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        #[derive(Deserialize)]
        struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

        let mut members = Vec::with_capacity(8);
        while let Some((Name(name), value)) = map.next_entry()? {
            members.push((name, JsonView(value)));
        }
        Ok(members)
    }
}

pub(crate) fn unescape_token(token: &str) -> String {
    token.replace("~1", "/").replace("~0", "~")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn find_ignores_values_that_a_full_parser_rejects() {
        let text = format!(
            r#" {{"big": 1e999, "half": "\ud800", "deep": {}{}, "a/b": [0, {{"c": 1.10}}]}}"#,
            "[".repeat(500),
            "]".repeat(500)
        );
        let find = |pointer| JsonView::parse(&text).unwrap().find(pointer).and_then(JsonView::as_scalar_text);
        assert_eq!(
            ["/a~1b/1/c", "/a~1b/2", "/a~1b", "/missing"].map(find),
            [Some("1.10".to_owned()), None, None, None]
        );
    }
}
