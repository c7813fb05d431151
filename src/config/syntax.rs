//! Checks that a content is well-formed for its type. The console and the command line ask; the Nacos APIs do not.

use quick_xml::events::Event;
use serde::de::IgnoredAny;

use crate::model::ConfigType;

/// Lines and columns count from 1, and columns count characters.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {message}")]
pub struct SyntaxError {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

/// The type that the extension of a data id or file name stands for.
pub fn infer_type(name: &str) -> ConfigType {
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    match &*extension.to_ascii_lowercase() {
        "yml" => ConfigType::Yaml,
        "htm" => ConfigType::Html,
        "unset" => ConfigType::Text,
        other => ConfigType::named(other),
    }
}

/// Takes time in proportion to the content, so call it off the request threads.
pub fn check(kind: ConfigType, content: &str) -> Result<(), SyntaxError> {
    let text = content.strip_prefix('\u{feff}').unwrap_or(content);
    let checked = match kind {
        ConfigType::Yaml => yaml(text),
        ConfigType::Json => json(text),
        ConfigType::Toml => toml(text),
        ConfigType::Xml => xml(text),
        ConfigType::Properties => properties(text),
        ConfigType::Text | ConfigType::Html | ConfigType::Unset => Ok(()),
    };
    checked.map_err(|error| match usual_slip(kind, text, &error) {
        Some(slip) => SyntaxError { message: slip.to_owned(), ..error },
        None => error,
    })
}

/// A parser says what it expected. For the slips that people make most, this says what it found.
fn usual_slip(kind: ConfigType, text: &str, error: &SyntaxError) -> Option<&'static str> {
    let line = text.split_inclusive('\n').nth(error.line.checked_sub(1)?)?;
    let earlier: usize = text.split_inclusive('\n').take(error.line - 1).map(str::len).sum();
    let (column, _) = line.char_indices().nth(error.column.checked_sub(1)?).unwrap_or_default();
    let (before, rest) = text.split_at(earlier + column);
    let is_json = kind == ConfigType::Json;
    Some(match rest.chars().next()? {
        _ if line.starts_with("```") => "a Markdown code fence; remove it",
        '\u{a0}' | '\u{3000}' => "a no-break or full-width space; type a plain one",
        '“' | '”' | '‘' | '’' | '，' | '：' => {
            "typographic or full-width punctuation; type it in ASCII"
        }
        '}' | ']' if is_json && before.trim_end().ends_with(',') => "a comma after the last item",
        '/' | '#' if is_json => "JSON has no comments",
        _ => return None,
    })
}

/// Room for the largest config or archive. The limits on depth and on what aliases expand to stay.
pub(super) fn yaml_options() -> serde_saphyr::Options {
    serde_saphyr::options! {
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_events: 10_000_000,
            max_nodes: 10_000_000,
            max_documents: 100_000,
            enforce_alias_anchor_ratio: false,
        },
    }
}

fn yaml(text: &str) -> Result<(), SyntaxError> {
    let documents = serde_saphyr::from_multiple_with_options::<IgnoredAny>(text, yaml_options());
    documents.map(drop).map_err(|error| {
        let (line, column) = error.location().map_or((1, 1), |at| (at.line(), at.column()));
        let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        SyntaxError { line: line as usize, column: column as usize, message: unplaced(&message) }
    })
}

fn json(text: &str) -> Result<(), SyntaxError> {
    serde_json::from_str::<IgnoredAny>(text).map(drop).map_err(|error| {
        let earlier = text.split_inclusive('\n').take(error.line().saturating_sub(1));
        let offset = earlier.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
        at(text, offset, unplaced(&error.to_string()))
    })
}

fn toml(text: &str) -> Result<(), SyntaxError> {
    let parsed = toml::de::DeTable::parse(text);
    parsed
        .map(drop)
        .map_err(|error| at(text, error.span().map_or(0, |span| span.start), error.message()))
}

fn xml(text: &str) -> Result<(), SyntaxError> {
    let mut reader = quick_xml::Reader::from_str(text);
    reader.config_mut().check_comments = true;
    let (mut open, mut has_root, mut has_doctype) = (Vec::new(), false, false);
    loop {
        let start = reader.buffer_position() as usize;
        let here = |message: &dyn ToString| Err(at(text, start, message.to_string()));
        let event = reader
            .read_event()
            .map_err(|error| at(text, reader.error_position() as usize, error))?;
        match &event {
            Event::Start(_) | Event::Empty(_) if open.is_empty() && has_root => {
                return here(&"a second root element");
            }
            Event::Start(tag) | Event::Empty(tag) => {
                has_root = true;
                let source = &text[start + 1..reader.buffer_position() as usize];
                if !source.starts_with(|c: char| c.is_alphabetic() || c == '_')
                    || source.contains('<')
                {
                    return here(&"a '<' that starts no element; write it as &lt;");
                }
                if let Some(error) = tag.attributes().find_map(Result::err) {
                    return here(&error);
                }
                if !has_doctype && quick_xml::escape::unescape(source).is_err() {
                    return here(&"an '&' that starts no known entity; write it as &amp;");
                }
                open.extend(matches!(event, Event::Start(_)).then_some(start));
            }
            Event::End(_) => _ = open.pop(),
            Event::DocType(_) => has_doctype = true,
            Event::Decl(_) if start > 0 => return here(&"the XML declaration must come first"),
            Event::Text(_) | Event::CData(_) | Event::GeneralRef(_) => {
                let source = &text[start..reader.buffer_position() as usize];
                if open.is_empty() && !source.trim().is_empty() {
                    let blank = source.len() - source.trim_start().len();
                    return Err(at(text, start + blank, "text outside the root element"));
                }
                let is_entity = matches!(event, Event::GeneralRef(_));
                if is_entity && !has_doctype && quick_xml::escape::unescape(source).is_err() {
                    return here(&"an '&' that starts no known entity; write it as &amp;");
                }
            }
            Event::Eof => {
                return match open.pop() {
                    Some(element) => Err(at(text, element, "this element is never closed")),
                    None if has_root => Ok(()),
                    None => here(&"there is no root element"),
                };
            }
            _ => {}
        }
    }
}

/// Java reads any text as properties, except for a broken `\uXXXX`.
fn properties(text: &str) -> Result<(), SyntaxError> {
    let (mut offset, mut continues) = (0, false);
    for line in text.split_inclusive('\n') {
        let is_comment = !continues && line.trim_start().starts_with(['#', '!']);
        let mut bytes = line.bytes().enumerate().filter(|_| !is_comment);
        continues = false;
        while let Some((backslash, _)) = bytes.find(|&(_, byte)| byte == b'\\') {
            match bytes.next() {
                Some((_, b'\r' | b'\n')) => continues = true,
                Some((u, b'u')) => {
                    let digits = line.as_bytes().get(u + 1..u + 5);
                    if !digits.is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit)) {
                        let message = r"\u needs four hexadecimal digits; write a backslash as \\";
                        return Err(at(text, offset + backslash, message));
                    }
                }
                _ => {}
            }
        }
        offset += line.len();
    }
    Ok(())
}

fn at(text: &str, offset: usize, message: impl ToString) -> SyntaxError {
    let before = &text[..text.floor_char_boundary(offset)];
    let line = before.rsplit('\n').next().unwrap_or_default();
    SyntaxError {
        line: before.matches('\n').count() + 1,
        column: line.chars().count() + 1,
        message: message.to_string(),
    }
}

/// Parsers end their messages with the place, which is reported apart.
fn unplaced(message: &str) -> String {
    message.rsplit_once(" at line ").map_or(message, |(cause, _)| cause).to_owned()
}

#[cfg(test)]
mod tests {
    use super::ConfigType::*;
    use super::*;

    #[test]
    fn ordinary_files_pass_however_they_were_saved() {
        for (kind, text) in [
            (
                Yaml,
                "a: 1\n---\n# only a comment\n---\nspring:\n  url: ${DB:jdbc:h2://x}/${b}\n  名: 值\n",
            ),
            (
                Yaml,
                "base: &b {x: .inf, y: 0123, 7: ~}\nuse:\n  <<: *b\n  x: !custom 2\n'[a.b]': 99999999999999999999999\n",
            ),
            (
                Yaml,
                "rules:\n- !SHARDING\n  tables: {}\nlist: [\n  a,\n  b\n]\ncron: 0 0/5 * * * ?\n",
            ),
            (Yaml, "# nothing yet\n"),
            (Json, "{\n  \"a\": [\"${x}\", 1e400, \"值\"]\n}\n"),
            (Toml, "# c\n[a]\nb = \"${x}\"\n\"名\" = 1979-05-27\n"),
            (
                Xml,
                "<?xml version=\"1.0\" encoding=\"GBK\"?>\n<!-- c -->\n<a x:y='${z} &amp; >'>值 &#10;<b/><![CDATA[<&]]></a>\n",
            ),
            (Xml, "<!DOCTYPE a [<!ENTITY e \"v\">]>\n<a>&e;</a>"),
            (
                Properties,
                "# C:\\users\n名称=值\nflag\npath=C:\\\\users\nx=\\u4e2d ${y:z}\\\n  more\n",
            ),
            (Text, "{"),
        ] {
            for saved in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
                assert_eq!(check(kind, &saved), Ok(()), "{saved}");
            }
        }
    }

    #[test]
    fn a_fault_is_placed_by_line_and_character() {
        for (kind, text, place) in [
            (Yaml, "a: 1\n---\n名: b: c\n", (3, 5)),
            (Yaml, "a:\n  b: 1\n  b: 2\n", (3, 3)),
            (Yaml, "a: *nowhere\n", (1, 4)),
            (Json, "{\n  \"名\": 1 2\n}", (2, 10)),
            (Json, "{} x", (1, 4)),
            (Toml, "a = 1\na = 2\n", (2, 1)),
            (Xml, "<a>\n  <b></c>\n</a>", (2, 6)),
            (Xml, "<a>\n  <b>\n", (2, 3)),
            (Xml, "<a/>\n<b/>", (2, 1)),
            (Xml, "<a>\n<b url='x?a=1&b=2'/></a>", (2, 1)),
            (Xml, "<a>1 < 2</a>", (1, 6)),
            (Xml, "<a>&nbsp;</a>", (1, 4)),
            (Xml, "<a/>\nx", (2, 1)),
            (Properties, "a=1\n目录=C:\\users\n", (2, 6)),
            (Properties, "a=\\\n  #\\u12\n", (2, 4)),
        ] {
            for saved in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
                let error = check(kind, &saved).expect_err(&saved);
                assert_eq!((error.line, error.column), place, "{saved}: {error}");
                assert!(!error.message.contains(" at line "), "{error}");
            }
        }
    }

    #[test]
    fn a_usual_slip_is_named() {
        for (kind, text, cause) in [
            (Json, "{\n  \"名\": [1],\n}", "a comma after the last item"),
            (Json, "[1, ]", "a comma after the last item"),
            (Json, "// why\n{}", "no comments"),
            (Json, "{\"名\"：1}", "full-width punctuation"),
            (Json, "{“a”: 1}", "typographic"),
            (Json, "```json\n{}\n```\n", "code fence"),
            (Toml, "```toml\na = 1\n```\n", "code fence"),
            (Yaml, "```yaml\na: 1\n```\n", "code fence"),
            (Json, "{\"a\":\u{a0}1}", "no-break"),
            (Toml, "name =\u{a0}\"x\"\n", "no-break"),
        ] {
            let error = check(kind, text).unwrap_err();
            assert!(error.message.contains(cause), "{text}: {error}");
        }
    }

    #[test]
    fn endless_nesting_is_refused_without_exhausting_the_stack() {
        for (kind, start, step) in [
            (Yaml, "", "["),
            (Yaml, "", "- "),
            (Json, "", "["),
            (Toml, "a=", "["),
            (Xml, "", "<a>"),
        ] {
            assert!(check(kind, &format!("{start}{}", step.repeat(50_000))).is_err(), "{kind:?}");
        }
    }

    #[test]
    fn the_extension_gives_the_type() {
        let names =
            ["a.YML", "a.b.yaml", "a.json", "a.properties", "a.toml", "a.xml", "json", "a.conf"];
        assert_eq!(names.map(infer_type), [Yaml, Yaml, Json, Properties, Toml, Xml, Text, Text]);
    }
}
