//! Query and form parameters. A value is decoded only when it is asked for, so an unknown one can never do harm.

use std::borrow::Cow;

use bytes::Bytes;
use percent_encoding::percent_decode;

use crate::api::scalar;
use crate::model::{Error, Result};

const MOST_PARAMETERS: usize = 1000;

pub struct Params(Vec<(Bytes, Bytes)>);

impl Params {
    pub fn new(sources: impl IntoIterator<Item = Bytes>) -> Result<Self> {
        let mut pairs = Vec::with_capacity(16);
        for source in sources {
            for pair in source.split(|&byte| byte == b'&').filter(|pair| !pair.is_empty()) {
                if pairs.len() == MOST_PARAMETERS {
                    return Err(Error::invalid(
                        "parameters",
                        format_args!("number more than the limit of {MOST_PARAMETERS}"),
                    ));
                }
                let mut halves =
                    pair.splitn(2, |&byte| byte == b'=').map(|half| source.slice_ref(half));
                pairs.push((halves.next().unwrap_or_default(), halves.next().unwrap_or_default()));
            }
        }
        Ok(Self(pairs))
    }

    /// The first value of that name, untrimmed.
    pub fn exact(&self, name: &str) -> Result<Option<Cow<'_, str>>> {
        let Some((_, value)) = self.0.iter().find(|(given, _)| given == name.as_bytes()) else {
            return Ok(None);
        };
        decode(value).map(Some).map_err(|_| Error::invalid(name, "is not UTF-8 text"))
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
    if !value.contains(&b'+') {
        return percent_decode(value).decode_utf8();
    }
    let spaced: Vec<u8> =
        value.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
    Ok(percent_decode(&spaced).decode_utf8()?.into_owned().into())
}
