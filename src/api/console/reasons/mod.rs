//! The operations' reasons in Chinese.
//!
//! A reason is English text by the time it gets here, perhaps from another node. `chinese.txt` lists the format strings
//! that make such texts, and the tests hold that list against the source in both directions.

use std::sync::LazyLock;

const OWN: &str = include_str!("chinese.txt");
const FOREIGN: &str = include_str!("foreign.txt");
/// Reasons hold reasons, but no deeper than this.
const DEEPEST: usize = 5;
/// A longer text quotes a user's at length, and is not worth trying every entry on.
const LONGEST: usize = 1000;
const NEVER_SHOWN: &str = "-";
const NOTE: &str = "note: ";

struct Entry {
    /// The English around the placeholders.
    pieces: Vec<&'static str>,
    chinese: &'static str,
}

/// The most specific first.
static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let shown = pairs(OWN).chain(pairs(FOREIGN)).filter(|(_, chinese)| *chinese != NEVER_SHOWN);
    let entry = |(english, chinese)| Entry { pieces: pieces(english), chinese };
    let mut entries: Vec<_> = shown.map(entry).collect();
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.pieces.concat().len()));
    entries
});

fn pairs(list: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let is_text = |line: &&str| !line.is_empty() && !line.starts_with('#');
    let mut lines = list.lines().filter(is_text);
    std::iter::from_fn(move || lines.next().zip(lines.next()))
}

fn pieces(template: &str) -> Vec<&str> {
    template.split(['{', '}']).step_by(2).collect()
}

/// What is not listed, such as the rarer words of a parser, stays as it is.
pub fn in_chinese(text: &str) -> String {
    translate(text, DEEPEST).unwrap_or_else(|| text.to_owned())
}

/// Only the few notes that the server writes itself. All others are a user's words.
pub fn note_in_chinese(note: &str) -> Option<String> {
    let mut notes = ENTRIES.iter().filter(|entry| entry.chinese.starts_with(NOTE));
    notes.find_map(|entry| Some(entry.fill(&entry.values_in(note)?, 0)?.split_off(NOTE.len())))
}

/// Several entries may fit, and the right one leaves the least English.
fn translate(text: &str, depth: usize) -> Option<String> {
    let depth = depth.checked_sub(1).filter(|_| text.len() <= LONGEST)?;
    let readings = ENTRIES.iter().filter_map(|entry| entry.fill(&entry.values_in(text)?, depth));
    readings.min_by_key(|reading| reading.bytes().filter(u8::is_ascii_alphabetic).count())
}

impl Entry {
    fn values_in<'a>(&self, text: &'a str) -> Option<Vec<&'a str>> {
        let [first, middle @ .., last] = &self.pieces[..] else {
            return (self.pieces == [text]).then(Vec::new);
        };
        let (mut rest, mut values) = (text.strip_circumfix(first, last)?, Vec::new());
        for piece in middle {
            let value;
            (value, rest) = rest.split_once(piece)?;
            values.push(value);
        }
        values.push(rest);
        Some(values)
    }

    /// `None` if no Chinese would come of it.
    fn fill(&self, values: &[&str], depth: usize) -> Option<String> {
        let (mut text, mut has_chinese) = (String::new(), !self.chinese.is_ascii());
        for (index, part) in self.chinese.split(['{', '}']).enumerate() {
            if index % 2 == 0 {
                text += part;
                continue;
            }
            let number: usize = part.trim_end_matches('*').parse().ok()?;
            let value = *values.get(number.checked_sub(1)?)?;
            let inner = part.ends_with('*').then(|| translate(value, depth)).flatten();
            has_chinese |= inner.is_some();
            text += inner.as_deref().unwrap_or(value);
        }
        (has_chinese || values.is_empty()).then_some(text)
    }
}

#[cfg(test)]
mod tests;
