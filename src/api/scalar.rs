//! Reads numbers and flags from text, as loosely as Nacos does. Blank means absent.

use crate::model::{Error, Result};

pub fn flag(field: &str, text: &str) -> Result<Option<bool>> {
    let text = text.trim();
    let is_one_of = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if text.is_empty() {
        Ok(None)
    } else if is_one_of(&["true", "t", "yes", "y", "on", "1"]) {
        Ok(Some(true))
    } else if is_one_of(&["false", "f", "no", "n", "off", "0"]) {
        Ok(Some(false))
    } else {
        Err(Error::invalid(field, "must be true or false"))
    }
}

pub fn integer(field: &str, text: &str) -> Result<Option<i64>> {
    parse(field, text, "must be a whole number")
}

/// An id or a revision.
pub fn id(field: &str, text: &str) -> Result<Option<u64>> {
    parse(field, text, "must be a whole number, 0 or more")
}

pub fn number(field: &str, text: &str) -> Result<Option<f64>> {
    parse(field, text, "must be a number")
}

fn parse<T: std::str::FromStr>(field: &str, text: &str, rule: &str) -> Result<Option<T>> {
    let text = text.trim();
    (!text.is_empty()).then(|| text.parse().map_err(|_| Error::invalid(field, rule))).transpose()
}
