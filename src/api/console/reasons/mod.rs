//! The operations' reasons in Chinese.
//!
//! A reason is English text by the time it gets here, perhaps from another node. `chinese.txt` lists the format strings
//! that make such texts, and the tests hold that list against the source in both directions.

use std::sync::LazyLock;

const OWN: &str = include_str!("chinese.txt");
const FOREIGN: &str = include_str!("foreign.txt");
/// Reasons hold reasons, but no deeper than this.
const DEEPEST: usize = 5;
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
    translate(text, DEEPEST).map_or_else(|| text.to_owned(), |it| it.text)
}

/// Only the few notes that the server writes itself. All others are a user's words.
pub fn note_in_chinese(note: &str) -> Option<String> {
    let mut notes = ENTRIES.iter().filter(|entry| entry.chinese.starts_with(NOTE));
    notes.find_map(|entry| Some(entry.fill(&entry.values_in(note)?, 0).text.split_off(NOTE.len())))
}

struct Translation {
    text: String,
    /// No inner reason was left in English.
    is_whole: bool,
}

fn translate(text: &str, depth: usize) -> Option<Translation> {
    let depth = depth.checked_sub(1)?;
    let mut partial = None;
    for entry in &*ENTRIES {
        let Some(values) = entry.values_in(text) else { continue };
        let translation = entry.fill(&values, depth);
        if translation.is_whole {
            return Some(translation);
        }
        // One that adds no words of its own would fit nearly any text.
        let says_something = !entry.chinese.is_ascii();
        partial = partial.or(says_something.then_some(translation));
    }
    partial
}

impl Entry {
    fn values_in<'a>(&self, text: &'a str) -> Option<Vec<&'a str>> {
        let [first, middle @ .., last] = &self.pieces[..] else {
            return (self.pieces == [text]).then(Vec::new);
        };
        let (mut rest, mut values) = (text.strip_prefix(first)?.strip_suffix(last)?, Vec::new());
        for piece in middle {
            let value;
            (value, rest) = rest.split_once(piece)?;
            values.push(value);
        }
        values.push(rest);
        Some(values)
    }

    fn fill(&self, values: &[&str], depth: usize) -> Translation {
        let (mut text, mut is_whole) = (String::new(), true);
        for (index, part) in self.chinese.split(['{', '}']).enumerate() {
            if index % 2 == 0 {
                text += part;
                continue;
            }
            let number = part.trim_end_matches('*').parse::<usize>();
            let value = values[number.expect("a test fills every entry") - 1];
            let inner = part.ends_with('*').then(|| translate(value, depth));
            // A field that has no Chinese name keeps its own.
            let is_name = !self.chinese.is_ascii() && value.chars().all(char::is_alphanumeric);
            is_whole &=
                inner.as_ref().is_none_or(|it| it.as_ref().map_or(is_name, |it| it.is_whole));
            text += inner.flatten().as_ref().map_or(value, |it| &it.text);
        }
        Translation { text, is_whole }
    }
}

#[cfg(test)]
mod tests;
