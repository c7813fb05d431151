//! English and Chinese.

use super::reasons;
use crate::model::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    English,
    Chinese,
}

/// `Visit::t` for texts with `{names}` in them.
macro_rules! say {
    ($v:expr, $english:literal, $chinese:literal) => {
        match $v.language {
            $crate::api::console::language::Language::English => format!($english),
            $crate::api::console::language::Language::Chinese => format!($chinese),
        }
    };
}
pub(super) use say;

impl Language {
    /// The first that we speak of a list like `Accept-Language`, which browsers write in order of preference.
    pub fn choose(wishes: &str) -> Self {
        let spoken = |wish: &str| match wish.trim().split(['-', ';']).next()? {
            "en" => Some(Self::English),
            "zh" => Some(Self::Chinese),
            _ => None,
        };
        wishes.split(',').find_map(spoken).unwrap_or(Self::English)
    }

    pub fn pick<T>(self, english: T, chinese: T) -> T {
        if self == Self::English { english } else { chinese }
    }

    /// For a text that an operation has put in English.
    pub fn reason(self, english: &str) -> String {
        match self {
            Self::English => english.to_owned(),
            Self::Chinese => reasons::in_chinese(english),
        }
    }

    pub fn note(self, note: &str) -> String {
        let translated = (self == Self::Chinese).then(|| reasons::note_in_chinese(note));
        translated.flatten().unwrap_or_else(|| note.to_owned())
    }

    pub fn explain(self, error: &Error) -> String {
        match (self, error) {
            (Self::Chinese, Error::Internal(cause)) => format!("服务器内部错误：{cause}"),
            (Self::Chinese, Error::NotFound(subject, name)) => {
                // The name of a version or an instance ends with what it belongs to.
                let subject = self.reason(&subject.to_string());
                match name.split_once(" of ") {
                    Some((name, owner)) => format!("{owner} 的{subject} {name} 不存在"),
                    None => format!("{subject} {name} 不存在"),
                }
            }
            _ => self.reason(&error.to_string()),
        }
    }
}
