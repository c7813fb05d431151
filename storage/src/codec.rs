//! The one way in which values become stored bytes.

use bincode::config::{Config, standard};
use serde::{Serialize, de::DeserializeOwned};

use crate::Error;

/// Without a limit, bincode aborts the process on a wild length.
const LIMIT: usize = 256 << 20;

fn config() -> impl Config {
    standard().with_limit::<LIMIT>()
}

pub fn encode<T: Serialize>(value: &T) -> Result<Vec<u8>, Error> {
    // Measuring first costs far less than growing the buffer, and leaves no slack in values that
    // stay in memory.
    let mut size = bincode::enc::write::SizeWriter::default();
    bincode::serde::encode_into_writer(value, &mut size, config()).map_err(failed)?;
    if size.bytes_written > LIMIT {
        return Err(failed(format_args!(
            "{} bytes are over the limit of {LIMIT}",
            size.bytes_written
        )));
    }
    let mut bytes = vec![0; size.bytes_written];
    bincode::serde::encode_into_slice(value, &mut bytes, config()).map_err(failed)?;
    Ok(bytes)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    match bincode::serde::decode_from_slice(bytes, config()).map_err(failed)? {
        (value, used) if used == bytes.len() => Ok(value),
        (_, used) => Err(failed(format_args!("{} bytes follow the value", bytes.len() - used))),
    }
}

fn failed(why: impl ToString) -> Error {
    Error::Codec(why.to_string())
}
