//! Reads a source's JSON. The generations name a field differently, so each read takes all of its names.

use std::collections::BTreeMap;

use serde_json::Value;

use super::link::{Failure, Result};

pub trait Row {
    /// The first of these fields that is not null.
    fn field(&self, names: &[&str]) -> &Value;

    fn text(&self, names: &[&str]) -> &str {
        self.field(names).as_str().unwrap_or_default()
    }

    /// Ids come as numbers or as text.
    fn number(&self, names: &[&str]) -> Option<u64> {
        self.field(names).as_u64().or_else(|| self.text(names).parse().ok())
    }

    /// Milliseconds since 1970, or 0 if the source does not say.
    fn time(&self, names: &[&str]) -> u64 {
        let written = || self.text(names).parse::<jiff::Timestamp>().ok();
        self.number(names).or_else(|| written()?.as_millisecond().try_into().ok()).unwrap_or(0)
    }

    /// An object, which may be written as JSON inside a text.
    fn object(&self, names: &[&str]) -> Value {
        let field = self.field(names);
        field
            .as_str()
            .map_or_else(|| field.clone(), |it| serde_json::from_str(it).unwrap_or_default())
    }

    fn metadata(&self) -> BTreeMap<String, String> {
        let Value::Object(pairs) = self.object(&["metadata"]) else { return BTreeMap::new() };
        let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        pairs.into_iter().map(|(key, value)| (key, text(value))).collect()
    }

    /// A list, bare or in one of these fields. Anything else must not pass for an empty one.
    fn rows(&self, names: &[&str]) -> Result<&[Value]>;
}

impl Row for Value {
    fn field(&self, names: &[&str]) -> &Value {
        names.iter().map(|name| &self[name]).find(|it| !it.is_null()).unwrap_or(&Value::Null)
    }

    fn rows(&self, names: &[&str]) -> Result<&[Value]> {
        match self.as_array().or(self.field(names).as_array()) {
            Some(rows) => Ok(rows),
            None if self.number(&["totalCount", "count"]) == Some(0) => Ok(&[]),
            None => Err(Failure::Odd("the answer is not a list".to_owned())),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_time_is_read_as_any_generation_writes_it() {
        for time in [
            json!(1_704_164_645_006_u64),
            json!("2024-01-02T03:04:05.006+0000"),
            json!("2024-01-02T03:04:05.006+00:00"),
            json!("2024-01-02T11:04:05.006+08:00"),
        ] {
            assert_eq!(json!({ "at": time }).time(&["at"]), 1_704_164_645_006, "{time}");
        }
    }
}
