//! One event as one line. Whatever its text holds, it cannot end the line or steer a terminal.

use std::fmt::{Debug, Display};
use std::time::SystemTime;

use serde::ser::{SerializeMap, Serializer};
use serde_json::Value;
use tracing::field::{Field, Visit};
use tracing::{Event, Level};

use crate::server::settings::LogFormat;

/// Of the message, and of each field.
const LONGEST_TEXT: usize = 4096;

#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub level: Level,
    message: String,
    pub fields: Vec<(&'static str, Value)>,
}

impl Line {
    pub fn new(level: Level, message: impl Display) -> Self {
        Self { level, message: shortened(message.to_string()), fields: Vec::new() }
    }

    pub fn of(event: &Event<'_>) -> Self {
        let mut line = Self::new(*event.metadata().level(), "");
        event.record(&mut line);
        line
    }

    pub fn render(&self, format: LogFormat, time: SystemTime) -> String {
        let time = humantime::format_rfc3339_millis(time).to_string();
        let line = match format {
            LogFormat::Text => self.text(&time),
            LogFormat::Json => self.json(&time).unwrap_or_else(|_| self.text(&time)),
        };
        let mut safe = String::with_capacity(line.len() + 1);
        for c in line.chars() {
            match c {
                '\n' => safe.push_str("\\n"),
                c if is_unsafe(c) => safe.push_str(&format!("\\u{:04x}", u32::from(c))),
                c => safe.push(c),
            }
        }
        safe + "\n"
    }

    fn text(&self, time: &str) -> String {
        let is_word = |text: &str| !text.is_empty() && !text.contains([' ', '"', '=']);
        let fields = self.fields.iter().map(|(name, value)| match value.as_str() {
            Some(word) if is_word(word) => format!(" {name}={word}"),
            _ => format!(" {name}={value}"),
        });
        format!("{time} {:>5} {}{}", self.level, self.message, fields.collect::<String>())
    }

    fn json(&self, time: &str) -> serde_json::Result<String> {
        let mut out = serde_json::Serializer::new(Vec::new());
        let mut object = out.serialize_map(None)?;
        object.serialize_entry("time", time)?;
        object.serialize_entry("level", &self.level.as_str().to_lowercase())?;
        object.serialize_entry("message", &self.message)?;
        self.fields.iter().try_for_each(|(name, value)| object.serialize_entry(name, value))?;
        object.end()?;
        Ok(String::from_utf8_lossy_owned(out.into_inner()))
    }
}

/// Controls, the Unicode line and paragraph separators, and the marks that reorder text.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn shortened(text: String) -> String {
    if text.len() <= LONGEST_TEXT {
        return text;
    }
    format!("{}...", &text[..text.floor_char_boundary(LONGEST_TEXT)])
}

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        match (field.name(), shortened(value.to_owned())) {
            ("message", text) => self.message = text,
            (name, text) => self.fields.push((name, text.into())),
        }
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        // Most readers of JSON would round a larger number, such as a node's id.
        let value = if value < 1 << 53 { value.into() } else { value.to_string().into() };
        self.fields.push((field.name(), value));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.fields.push((field.name(), value.into()));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const FORGERY: &str = "é\r\nERROR x=\"1\"\u{1b}[2K\u{85}\u{2028}\u{202e}";

    fn forged() -> Line {
        let fields = vec![("id", FORGERY.into()), ("word", "a\nb".into()), ("count", 3.into())];
        Line { fields, ..Line::new(Level::WARN, FORGERY) }
    }

    #[test]
    fn a_users_text_stays_inside_its_line_and_its_field() {
        let expected = concat!(
            r#"1970-01-01T00:00:00.000Z  WARN é\u000d\nERROR x="1"\u001b[2K\u0085\u2028\u202e"#,
            r#" id="é\r\nERROR x=\"1\"\u001b[2K\u0085\u2028\u202e" word=a\nb count=3"#,
            "\n"
        );
        assert_eq!(forged().render(LogFormat::Text, SystemTime::UNIX_EPOCH), expected);
    }

    #[test]
    fn json_gives_the_text_back_exactly() {
        let line = forged().render(LogFormat::Json, SystemTime::UNIX_EPOCH);
        assert!(!line.strip_suffix('\n').unwrap().contains(is_unsafe));
        let expected = json!({
            "time": "1970-01-01T00:00:00.000Z", "level": "warn", "message": FORGERY,
            "id": FORGERY, "word": "a\nb", "count": 3,
        });
        assert_eq!(serde_json::from_str::<Value>(&line).unwrap(), expected);
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        let line = Line::new(Level::INFO, "配".repeat(LONGEST_TEXT));
        assert_eq!(line.message, "配".repeat(LONGEST_TEXT / 3) + "...");
    }
}
