//! Query and form parameters. A value is decoded only when it is asked for, so an unknown one can never do harm.

use std::borrow::Cow;
use std::ops::Range;

use bytes::Bytes;
use memchr::{memchr, memchr_iter, memchr2};
use percent_encoding::percent_decode;

use crate::api::scalar;
use crate::model::{Error, Result};

const MOST_PARAMETERS: usize = 1000;

pub struct Params {
    sources: [Bytes; 2],
    pairs: Vec<Pair>,
}

/// Places in one of the sources. Slices of `Bytes` would each count a reference.
struct Pair {
    source: usize,
    name: Range<usize>,
    value: Range<usize>,
}

impl Params {
    pub fn new(query: Bytes, form: Bytes) -> Result<Self> {
        let (sources, mut pairs) = ([query, form], Vec::with_capacity(16));
        for (source, text) in sources.iter().enumerate() {
            let mut next = 0;
            for end in memchr_iter(b'&', text).chain([text.len()]) {
                let start = std::mem::replace(&mut next, end + 1);
                if start == end {
                    continue;
                }
                if pairs.len() == MOST_PARAMETERS {
                    return Err(Error::invalid(
                        "parameters",
                        format_args!("number more than the limit of {MOST_PARAMETERS}"),
                    ));
                }
                let equals = memchr(b'=', &text[start..end]).map_or(end, |at| start + at);
                pairs.push(Pair { source, name: start..equals, value: end.min(equals + 1)..end });
            }
        }
        Ok(Self { sources, pairs })
    }

    /// The first value of that name, untrimmed.
    pub fn exact(&self, name: &str) -> Result<Option<Cow<'_, str>>> {
        let is_named = |pair: &&Pair| {
            pair.name.len() == name.len()
                && self.sources[pair.source][pair.name.clone()] == *name.as_bytes()
        };
        let Some(pair) = self.pairs.iter().find(is_named) else { return Ok(None) };
        decode(&self.sources[pair.source][pair.value.clone()])
            .map(Some)
            .map_err(|_| Error::invalid(name, "is not UTF-8 text"))
    }

    /// Trimmed, and empty if absent.
    pub fn text(&self, name: &str) -> Result<Cow<'_, str>> {
        Ok(match self.exact(name)?.unwrap_or_default() {
            Cow::Borrowed(text) => text.trim().into(),
            Cow::Owned(text) if text.trim().len() == text.len() => text.into(),
            Cow::Owned(text) => text.trim().to_owned().into(),
        })
    }

    pub fn required(&self, name: &str) -> Result<Cow<'_, str>> {
        Some(self.text(name)?).filter(|text| !text.is_empty()).ok_or_else(|| Error::missing(name))
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        scalar::flag(name, &self.text(name)?)
    }

    pub fn integer(&self, name: &str) -> Result<Option<i64>> {
        scalar::integer(name, &self.text(name)?)
    }

    pub fn number(&self, name: &str) -> Result<Option<f64>> {
        scalar::number(name, &self.text(name)?)
    }
}

/// A stray `%` stays as it is: several clients escape nothing.
pub fn decode(value: &[u8]) -> Result<Cow<'_, str>, std::str::Utf8Error> {
    if memchr2(b'%', b'+', value).is_none() {
        return str::from_utf8(value).map(Cow::Borrowed);
    }
    if memchr(b'+', value).is_none() {
        return percent_decode(value).decode_utf8();
    }
    let spaced: Vec<u8> =
        value.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
    Ok(percent_decode(&spaced).decode_utf8()?.into_owned().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_may_lack_any_part_and_the_query_comes_first() {
        let params = Params::new("&a=1=2&&b&=x&c=".into(), "a=late&d=%2B+%&e".into()).unwrap();
        let values = ["a", "b", "", "c", "d", "e", "f"].map(|name| params.exact(name).unwrap());
        let expected = [Some("1=2"), Some(""), Some("x"), Some(""), Some("+ %"), Some(""), None];
        assert_eq!(values, expected.map(|value| value.map(Cow::Borrowed)));
    }
}
