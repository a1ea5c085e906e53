//! The condition by which a grant selects rows.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Message;

/// Selects the rows in which every named member has one of its values. The default selects every row.
///
/// A value matches a string, a number or a boolean with exactly that text, or an array that contains one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowFilter(BTreeMap<String, BTreeSet<String>>);

impl RowFilter {
    /// Parses conditions of the form `FIELD=VALUE`. Those with the same field are alternatives.
    pub fn parse(conditions: impl IntoIterator<Item = impl AsRef<str>>) -> crate::Result<Self> {
        let mut filter = Self::default();
        for condition in conditions {
            let condition = condition.as_ref();
            let (member, value) = condition
                .split_once('=')
                .map(|(member, value)| (member.trim(), value.trim()))
                .filter(|(member, value)| !member.is_empty() && !value.is_empty() && !condition.contains('\0'))
                .ok_or_else(|| {
                    Message::new(
                        format!("条件“{condition:.80}”须写成 字段=值，例如 campus=East"),
                        format!("the condition \"{condition:.80}\" must be FIELD=VALUE, such as campus=East"),
                    )
                })?;
            filter.0.entry(member.to_owned()).or_default().insert(value.to_owned());
        }
        Ok(filter)
    }

    /// Whether it selects every row.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn list_members(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(crate) fn matches(&self, row: &Value) -> bool {
        self.0.iter().all(|(member, values)| row.get(member).is_some_and(|value| contains_any(value, values)))
    }
}

fn contains_any(value: &Value, expected: &BTreeSet<String>) -> bool {
    match value {
        Value::String(text) => expected.contains(text),
        Value::Number(_) | Value::Bool(_) => expected.contains(&value.to_string()),
        Value::Array(elements) => elements.iter().any(|element| contains_any(element, expected)),
        Value::Null | Value::Object(_) => false,
    }
}

/// Such as `campus=East, class=Art 1|Piano 3`, or `*` for every row.
impl fmt::Display for RowFilter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return formatter.write_str("*");
        }
        let conditions = self.0.iter().map(|(member, values)| {
            format!("{member}={}", Vec::from_iter(values.iter().map(String::as_str)).join("|"))
        });
        formatter.write_str(&Vec::from_iter(conditions).join(", "))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn matches_requires_every_member_and_accepts_any_of_its_values() {
        let filter = RowFilter::parse(["campus=East", "floor=2", " floor = 3 "]).unwrap();
        for (row, expected) in [
            (json!({ "campus": "East", "floor": 2 }), true),
            (json!({ "campus": ["West", "East"], "floor": "3" }), true),
            (json!({ "campus": "East", "floor": 4 }), false),
            (json!({ "campus": "east", "floor": 2 }), false),
            (json!({ "campus": "East", "floor": null }), false),
            (json!({ "campus": "East" }), false),
        ] {
            assert_eq!(filter.matches(&row), expected, "{row}");
        }
    }
}
