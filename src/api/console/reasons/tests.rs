use std::path::Path;

use super::*;
use crate::config::syntax;
use crate::model::{ConfigType, Error, Subject};

/// Every sentence in these may reach a page.
const ALL_SENTENCES: &[&str] = &[
    "src/model",
    "src/access",
    "src/config",
    "src/admin/namespaces.rs",
    "src/admin/backup/mod.rs",
    "src/admin/backup/restore.rs",
    "src/api/intake.rs",
    "src/api/scalar.rs",
    "src/naming/pulse.rs",
    "src/naming/health/dial.rs",
    "src/naming/health/probe.rs",
    "src/cluster/members",
    "src/cluster/peers/dial.rs",
    "src/cluster/peers/question.rs",
    "src/cluster/node.rs",
    "src/cluster/proposer.rs",
    "src/cluster/status.rs",
    "src/cluster/write.rs",
];
/// In these, only a sentence in a statement that makes an error does.
const ONLY_ERRORS: &[&str] = &["src/api/console", "src/naming", "src/state"];

struct Literal {
    text: String,
    /// The code before it, from the start of its statement or block.
    lead: String,
}

/// The string literals in a file or folder, apart from comments and tests.
fn literals(path: &Path) -> Vec<Literal> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if path.is_dir() {
        return path.read_dir().unwrap().flat_map(|it| literals(&it.unwrap().path())).collect();
    }
    if path.extension().is_none_or(|it| it != "rs") || path.ends_with("tests.rs") {
        return Vec::new();
    }
    let source = std::fs::read_to_string(path).unwrap();
    let source = source.split("#[cfg(test)]\nmod tests {").next().unwrap().replace("'\"'", "");
    let code = source.lines().map(str::trim_start).filter(|line| !line.starts_with("//"));
    let code = Vec::from_iter(code).join("\n").replace("\\\n", "");
    let (mut found, mut lead, mut chars) = (Vec::new(), String::new(), code.chars());
    while let Some(next) = chars.next() {
        match next {
            '"' => {
                let (mut text, is_raw) = (String::new(), lead.ends_with('r'));
                while let Some(next) = chars.next().filter(|&next| next != '"') {
                    text.push(if next == '\\' && !is_raw { chars.next().unwrap() } else { next });
                }
                found.push(Literal { text, lead: lead.clone() });
            }
            ';' | '{' | '}' => lead.clear(),
            _ => lead.push(next),
        }
    }
    found
}

#[test]
fn every_reason_in_the_source_is_listed() {
    let within = |paths: &'static [&str]| paths.iter().flat_map(|path| literals(path.as_ref()));
    let follows = |it: &Literal, marks: &[&str]| marks.iter().any(|mark| it.lead.contains(mark));
    let errors = within(ONLY_ERRORS).filter(|it| follows(it, &["Error::", "let reason"]));
    let sentences = within(ALL_SENTENCES).chain(errors).filter(|it| {
        let words = pieces(&it.text).concat();
        let is_sentence = words.contains(' ') && words.contains(char::is_alphabetic);
        is_sentence && !follows(it, &["tracing::", ".expect(", "Error::internal("])
    });
    let mut missing = Vec::from_iter(sentences.map(|it| it.text));
    missing.retain(|text| !pairs(OWN).any(|(english, _)| pieces(english) == pieces(text)));
    assert!(missing.is_empty(), "add these to src/api/console/reasons/chinese.txt: {missing:#?}");
}

#[test]
fn every_listed_reason_is_in_the_source() {
    let source = Vec::from_iter(["src", "storage/src"].iter().flat_map(|it| literals(it.as_ref())));
    let mut stale = Vec::from_iter(pairs(OWN).map(|(english, _)| english));
    stale.retain(|english| !source.iter().any(|it| pieces(&it.text) == pieces(english)));
    assert!(stale.is_empty(), "take these out of src/api/console/reasons/chinese.txt: {stale:#?}");
}

#[test]
fn a_translation_keeps_every_value() {
    for entry in &*ENTRIES {
        let values = &["user", "role", "file"][..entry.pieces.len() - 1];
        let text = entry.fill(values, 1).expect(entry.chinese);
        let is_kept = |value: &&str| text.contains(value) || text.contains(&in_chinese(value));
        assert!(values.iter().all(is_kept), "{}", entry.chinese);
    }
}

#[test]
fn inner_reasons_are_translated_and_names_are_not() {
    for (english, chinese) in [
        (Error::missing("dataId").to_string().as_str(), "请填写“Data ID”"),
        (&Error::Exists(Subject::User, "password".into()).to_string(), "用户 password 已存在"),
        (&Error::NotFound(Subject::User, "password".into()).to_string(), "用户 password 不存在"),
        ("'username' is bob, who does not exist", "“用户名”bob 不存在"),
        ("'odd' must be 0 to 1", "“odd”必须在 0 到 1 之间"),
        ("'file' is new to us", "“文件”is new to us"),
        (
            "authorization failed! (no permission to read config a/b/c)",
            "没有权限：不能读取配置 a/b/c",
        ),
        ("node 1f at 10.0.0.1:8848 is DOWN", "节点 1f（10.0.0.1:8848）已宕机"),
        ("node 1f is 20000 entries behind", "节点 1f 落后 20000 条日志"),
        ("10.0.0.1:8848 has a different cluster secret", "10.0.0.1:8848 的集群密钥不同"),
        (
            "the file /a b cannot be used: line 2: \"?\" is not an address such as 10.0.0.1:8848 or [fd00::1]:8848",
            "文件 /a b 不可用：第 2 行：\"?\" 不是 10.0.0.1:8848 或 [fd00::1]:8848 这样的地址",
        ),
        (
            &std::io::Error::from(rustix::io::Errno::NOENT).to_string(),
            "文件或目录不存在（系统错误 2）",
        ),
        ("end of file while parsing a user", "end of file while parsing a user"),
    ] {
        assert_eq!(in_chinese(english), chinese);
    }
    assert_eq!(note_in_chinese("rolled back to revision 7").unwrap(), "回滚到版本 7");
    assert_eq!(note_in_chinese("password"), None);
}

/// This notices a parser that has changed its words.
#[test]
fn common_syntax_errors_are_translated() {
    let yaml = "a: [1\nb: 2|a: 1\n b: 2|a:\n\tb: 1|a: \"x|a: 1\na: 2|a:\n  b: 1\n c: 2|a: 1\nb\nc: 1|a: *x|a: @x@|\
        a: {b: 1|a: \"\\q\"|- a\nb: 1";
    let json =
        "{a:1}|[1,]|[1 2]|{\"a\" 1}|{\"a\":|{\"a\":1|[1|\"a|{} x|\"\\q\"|\"a\nb\"|[01]|[nul]";
    for (kind, texts) in [
        (ConfigType::Yaml, yaml),
        (ConfigType::Json, json),
        (ConfigType::Toml, "a = b|a=1\na=2|[a|a = \"x|a"),
        (ConfigType::Xml, "<a></b>|<a b=c/>|<a|<a>"),
    ] {
        for text in texts.split('|') {
            let message = syntax::check(kind, text).unwrap_err().message;
            assert!(!in_chinese(&message).is_ascii(), "{text:?} gives {message:?}");
        }
    }
}
