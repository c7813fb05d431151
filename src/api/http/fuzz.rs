//! What `crate::fuzz` runs on the HTTP parsers.

use bytes::Bytes;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};

use super::params::Params;
use super::{config, naming};
use crate::api::draft;

/// Reads the input as a form of each kind. Escaped into a value, it must also come back exactly.
pub fn form(input: &[u8]) -> bool {
    let escaped = format!("a=1&value={}&value=2", percent_encode(input, NON_ALPHANUMERIC));
    let wrapped = Params::new(escaped.into(), Bytes::new()).expect("three parameters");
    assert_eq!(wrapped.exact("value").ok().flatten().as_deref(), str::from_utf8(input).ok());

    let Ok(params) = Params::new(Bytes::new(), Bytes::copy_from_slice(input)) else { return false };
    let md5 = params.text("casMd5").unwrap_or_default();
    draft::read(String::new(), &md5, |name| params.text(name)).is_ok() & naming::fuzz(&params)
}

/// The input is the value of `Listening-Configs`.
pub fn long_poll(input: &[u8]) -> bool {
    let form = [b"Listening-Configs=", input].concat();
    Params::new(Bytes::new(), form.into()).is_ok_and(|params| config::fuzz_poll(&params))
}
