//! English and Chinese.

use crate::model::{Error, Subject};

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

    /// The operations give their reasons in English. Chinese gets the kind of error, then the reason.
    pub fn explain(self, error: &Error) -> String {
        if self == Self::English {
            return error.to_string();
        }
        match error {
            Error::Missing(field) => format!("请填写“{field}”"),
            Error::Invalid { field, reason } => format!("“{field}”不合法：{reason}"),
            Error::NotFound(subject, name) => format!("{} {name} 不存在", in_chinese(*subject)),
            Error::Exists(subject, name) => format!("{} {name} 已存在", in_chinese(*subject)),
            Error::NotEmpty(subject, name) => format!("{} {name} 不为空", in_chinese(*subject)),
            Error::Stale | Error::Conflict(_) => format!("与他人的修改冲突：{error}"),
            Error::Denied(_) => format!("没有权限：{error}"),
            Error::Overloaded(_) => format!("已达到上限：{error}"),
            Error::Unavailable(_) => format!("暂时不可用，请稍后重试：{error}"),
            Error::Unsupported(what) => format!("不支持：{what}"),
            Error::Internal(_) => format!("服务器内部错误：{error}"),
        }
    }
}

fn in_chinese(subject: Subject) -> &'static str {
    match subject {
        Subject::Config => "配置",
        Subject::Version => "版本",
        Subject::Namespace => "命名空间",
        Subject::Service => "服务",
        Subject::Cluster => "集群",
        Subject::Instance => "实例",
        Subject::User => "用户",
        Subject::Client => "客户端",
    }
}
