//! Tables for people and JSON for scripts.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{BufWriter, Write, stdout};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

#[derive(clap::Args, Clone, Copy)]
pub struct Output {
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Output {
    pub fn either(self, value: &impl Serialize, words: impl FnOnce() -> String) -> Result<()> {
        let mut out = BufWriter::new(stdout().lock());
        if self.json {
            serde_json::to_writer(&mut out, value).map_err(std::io::Error::from)?;
        } else {
            out.write_all(words().as_bytes())?;
        }
        writeln!(out)?;
        Ok(out.flush()?)
    }

    pub fn list<T: Serialize, const N: usize>(
        self,
        items: &[T],
        headings: [&str; N],
        row: impl Fn(&T) -> [String; N],
    ) -> Result<()> {
        self.either(&items, || table(headings, items.iter().map(row)))
    }

    /// The result of a command that changes something.
    pub fn outcome(self, changed: bool, words: impl Display) -> Result<()> {
        self.either(&serde_json::json!({ "changed": changed }), || words.to_string())
    }
}

/// An empty cell shows as a dash, so that every row has the same number of columns.
pub fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let shown = |cell: String| if cell.is_empty() { "-".to_owned() } else { line(&cell).into() };
    let rows = [headings.map(String::from)].into_iter().chain(rows);
    let rows: Vec<_> = rows.map(|row| row.map(shown)).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let mut text = String::new();
    for row in &rows {
        let mut gap = 0;
        for (cell, width) in row.iter().zip(widths) {
            text.extend(std::iter::repeat_n(' ', gap));
            text.push_str(cell);
            gap = width - cell.width() + 2;
        }
        text.push('\n');
    }
    text.pop();
    text
}

/// Other people's text, with what a terminal would obey spelled out.
pub fn line(text: &str) -> Cow<'_, str> {
    escaped(text, char::is_control)
}

/// As `line`, with its line breaks and tabs kept.
pub fn lines(text: &str) -> Cow<'_, str> {
    escaped(text, |c| c.is_control() && !matches!(c, '\n' | '\t'))
}

fn escaped(text: &str, is_obeyed: fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(is_obeyed) {
        return text.into();
    }
    let mut shown = String::new();
    for c in text.chars() {
        if is_obeyed(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown.into()
}

pub fn time(epoch_ms: u64) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(epoch_ms)).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_on_a_terminal_whatever_the_cells_hold() {
        let rows = [["配置", "a\n\x1b[2J"], ["", "b"]].map(|row| row.map(String::from));
        assert_eq!(table(["ID", "NOTE"], rows), "ID    NOTE\n配置  a\\n\\u{1b}[2J\n-     b");
    }
}
