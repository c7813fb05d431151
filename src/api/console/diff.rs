//! The difference between two texts, by line, with the changed words marked.

use std::time::{Duration, Instant};

use similar::{ChangeTag, DiffTag, TextDiff};

use super::language::Language;
use super::off_thread;
use super::prelude::*;
use crate::model::Attributes;

const CONTEXT_LINES: usize = 3;
const MOST_ROWS: usize = 2000;
/// After this the result is still right, though no longer the shortest.
const PATIENCE: Duration = Duration::from_secs(1);
/// Lines that are less alike than this are not compared by word.
const LEAST_LIKENESS: f32 = 0.4;

pub async fn texts(v: &Visit<'_>, old: &str, new: &str) -> Result<Markup> {
    if old == new {
        return Ok(notice("plain", v.t("The contents are the same.", "内容完全相同。")));
    }
    let (old, new, language) = (old.to_owned(), new.to_owned(), v.language);
    off_thread(move || render(&old, &new, language)).await
}

/// Those that differ.
pub fn attributes(v: &Visit, old: &Attributes, new: &Attributes) -> Markup {
    let all: [(&str, &str, &str); 7] = [
        (v.t("Format", "格式"), old.kind.name(), new.kind.name()),
        (v.t("Description", "描述"), &old.description, &new.description),
        (v.t("Tags", "标签"), &old.tags, &new.tags),
        (v.t("Application", "应用"), &old.app, &new.app),
        ("use", &old.usage, &new.usage),
        ("effect", &old.effect, &new.effect),
        ("schema", &old.schema, &new.schema),
    ];
    html! {
        @for (name, old, new) in all.into_iter().filter(|(_, old, new)| old != new) {
            p.attribute {
                span.muted { (name) }
                @if !old.is_empty() { del { (old) } }
                @if !new.is_empty() { ins { (new) } }
            }
        }
    }
}

fn render(old: &str, new: &str, language: Language) -> Markup {
    let deadline = Instant::now() + PATIENCE;
    let (old, new): (Vec<_>, Vec<_>) =
        (old.split_inclusive('\n').collect(), new.split_inclusive('\n').collect());
    let diff = TextDiff::configure().deadline(deadline).diff_slices(&old, &new);
    let (mut rows, mut removed, mut added, mut is_cut) = (Vec::new(), 0, 0, false);
    let mut push = |row: &dyn Fn() -> Markup| match rows.len() {
        MOST_ROWS => is_cut = true,
        _ => rows.push(row()),
    };
    for (index, group) in diff.grouped_ops(CONTEXT_LINES).into_iter().enumerate() {
        if index > 0 {
            push(&|| html! { tr.gap { td colspan="3" { "⋯" } } });
        }
        for (tag, before, after) in group.iter().map(|op| op.as_tag_tuple()) {
            if tag == DiffTag::Equal {
                for (a, b) in before.zip(after) {
                    push(&|| row("same", Some(a), Some(b), html! { (bare(old[a])) }));
                }
                continue;
            }
            (removed, added) = (removed + before.len(), added + after.len());
            for (offset, a) in before.clone().enumerate() {
                let other = after.clone().nth(offset).map(|b| new[b]);
                push(&|| row("removed", Some(a), None, marked(old[a], other, false, deadline)));
            }
            for (offset, b) in after.enumerate() {
                let other = before.clone().nth(offset).map(|a| old[a]);
                push(&|| row("added", None, Some(b), marked(new[b], other, true, deadline)));
            }
        }
    }
    html! {
        div.diff {
            header {
                span.plus { "+" (count(added)) } span.minus { "−" (count(removed)) }
                span.muted { (language.pick("lines", "行")) }
                @if is_cut { (badge("warn", language.pick("Only the start is shown", "仅显示开头部分"))) }
            }
            table { @for row in rows { (row) } }
        }
    }
}

fn row(class: &str, old: Option<usize>, new: Option<usize>, text: Markup) -> Markup {
    html! {
        tr.(class) {
            @for index in [old, new] { td.line { @if let Some(index) = index { (index + 1) } } }
            td { (text) }
        }
    }
}

fn bare(line: &str) -> &str {
    line.trim_end_matches(['\r', '\n'])
}

/// Marks what `line` has and `other` lacks. A line end shows only where it is the change.
fn marked(line: &str, other: Option<&str>, is_new: bool, deadline: Instant) -> Markup {
    let Some(other) = other else { return html! { (bare(line)) } };
    let (own, other) = (words(line), words(other));
    let (old, new) = if is_new { (&other, &own) } else { (&own, &other) };
    let diff = TextDiff::configure().deadline(deadline).diff_slices(old, new);
    if diff.ratio() < LEAST_LIKENESS {
        return html! { (bare(line)) };
    }
    let foreign = if is_new { ChangeTag::Delete } else { ChangeTag::Insert };
    let changes: Vec<_> = diff.iter_all_changes().filter(|it| it.tag() != foreign).collect();
    html! {
        @for run in changes.chunk_by(|a, b| a.tag() == b.tag()) {
            @let text: String = run.iter().map(|change| change.value()).collect();
            @if run[0].tag() == ChangeTag::Equal {
                (bare(&text))
            } @else {
                mark { (text.replace('\r', "␍").replace('\n', "↵")) }
            }
        }
    }
}

/// Runs of letters and digits, and every other character alone, since Chinese puts no space between words.
fn words(line: &str) -> Vec<&str> {
    let joins = |c: char| c.is_alphanumeric() && c < '\u{2e80}';
    let (mut words, mut rest) = (Vec::new(), line);
    while let Some(first) = rest.chars().next() {
        let run = rest.find(|c| !joins(c)).unwrap_or(rest.len());
        let (word, after) = rest.split_at(run.max(first.len_utf8()));
        words.push(word);
        rest = after;
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marks(old: &str, new: &str) -> Vec<String> {
        let page = render(old, new, Language::English).0;
        let marks = page.split("<mark>").skip(1);
        marks.map(|rest| rest.split_once("</mark>").unwrap().0.to_owned()).collect()
    }

    #[test]
    fn marks_only_what_changed() {
        assert_eq!(marks("a=1\npool.size=10\n", "a=1\npool.size=25\n"), ["10", "25"]);
        assert_eq!(marks("name=华东机房\n", "name=华北机房\n"), ["东", "北"]);
        assert_eq!(marks("a=1\r\n", "a=1\n"), ["␍"]);
        assert_eq!(marks("a=1", "a=1\n"), ["↵"]);
        assert_eq!(marks("a = b\n", "a = <b\n"), ["&lt;"]);
    }

    #[test]
    fn a_long_difference_is_cut_and_still_counted() {
        let page = render("", &"line\n".repeat(5000), Language::English).0;
        assert_eq!(page.matches("<tr").count(), MOST_ROWS);
        assert!(page.contains("+5,000") && page.contains("Only the start"));
    }
}
