//! A setting that is a short text or a whole object.

use std::{fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, value::MapAccessDeserializer},
};

/// Unlike an untagged enum, this keeps the error that names the field at fault.
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(untagged, inline))]
pub(super) enum TextOr<Text, Object> {
    Text(Text),
    Object(Object),
}

impl<'de, Text: Deserialize<'de>, Object: Deserialize<'de>> Deserialize<'de> for TextOr<Text, Object> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Visitor(PhantomData))
    }
}

struct Visitor<Text, Object>(PhantomData<(Text, Object)>);

impl<'de, Text: Deserialize<'de>, Object: Deserialize<'de>> de::Visitor<'de> for Visitor<Text, Object> {
    type Value = TextOr<Text, Object>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string or an object")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        Text::deserialize(de::value::StrDeserializer::new(text)).map(TextOr::Text)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        Object::deserialize(MapAccessDeserializer::new(map)).map(TextOr::Object)
    }
}
