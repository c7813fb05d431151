//! What a search asks of a name or a text.

use super::matches_pattern;

#[derive(Clone, Debug, Default)]
pub enum Pattern {
    #[default]
    Anything,
    Exact(String),
    Wildcard(String),
}

impl Pattern {
    /// Empty text matches anything, here and in the other forms.
    pub fn exact(text: &str) -> Self {
        if text.is_empty() { Self::Anything } else { Self::Exact(text.to_owned()) }
    }

    /// `*` stands for any run of characters.
    pub fn wildcard(text: &str) -> Self {
        // A run of stars would be walked again for each candidate.
        let mut pattern = text.chars().collect::<Vec<_>>();
        pattern.dedup_by(|a, b| (*a, *b) == ('*', '*'));
        match pattern[..] {
            ['*'] => Self::Anything,
            _ if text.contains('*') => Self::Wildcard(pattern.into_iter().collect()),
            _ => Self::exact(text),
        }
    }

    /// A wildcard pattern that may match anywhere in the text.
    pub fn containing(text: &str) -> Self {
        Self::wildcard(&format!("*{text}*"))
    }

    pub fn matches_anything(&self) -> bool {
        matches!(self, Self::Anything)
    }

    pub fn as_exact(&self) -> Option<&str> {
        if let Self::Exact(only) = self { Some(only) } else { None }
    }

    pub fn matches(&self, text: &str) -> bool {
        self.matches_bytes(text.as_bytes())
    }

    /// For text whose UTF-8 need not be checked again.
    pub fn matches_bytes(&self, text: &[u8]) -> bool {
        match self {
            Self::Anything => true,
            Self::Exact(only) => only.as_bytes() == text,
            Self::Wildcard(pattern) => matches_pattern(pattern, text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_star_is_a_wildcard() {
        for (pattern, text, matches) in [
            ("", "a", true),
            ("**", "", true),
            ("app", "app.yml", false),
            ("app*", "app.yml", true),
            ("*.yml", "app_yml", false),
            ("a*a", "a", false),
            ("a**b*c", "a-b-b-c", true),
            ("*b*a*", "ab", false),
        ] {
            assert_eq!(Pattern::wildcard(pattern).matches(text), matches, "{pattern} on {text}");
        }
        assert!(!Pattern::exact("a*").matches("ab"));
        assert!(Pattern::containing("池").matches("连接池=8"));
    }
}
