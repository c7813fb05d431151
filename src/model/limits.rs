//! Bounds on what one client may send.

use std::time::Duration;

use super::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub config_bytes: usize,
    /// Keys plus values, of one instance or service.
    pub metadata_bytes: usize,
    /// Of all requests that are being received or answered, together.
    pub pending_bytes: usize,
    /// How many configs one connection may listen to, services it may subscribe to, and instances it may hold.
    pub per_connection: usize,
    /// How long a client may take over sending one request, or leave a reply unread.
    pub slow_client: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            config_bytes: 10 << 20,
            metadata_bytes: 64 << 10,
            pending_bytes: 256 << 20,
            per_connection: 100_000,
            slow_client: Duration::from_secs(30),
        }
    }
}

impl Limits {
    /// The largest request: a config whose every byte is written as a six-byte JSON escape, and room for the rest.
    pub fn request_bytes(&self) -> usize {
        self.config_bytes * 6 + (1 << 20)
    }

    /// `count` is how many `things` the connection would have.
    pub fn check_per_connection(&self, things: &str, count: usize) -> Result<()> {
        if count > self.per_connection {
            let limit = self.per_connection;
            return Err(Error::Overloaded(format!(
                "the limit of {limit} {things} a connection is reached (max_per_connection)"
            )));
        }
        Ok(())
    }

    pub fn check_config(&self, content: &str) -> Result<()> {
        self.check_config_size(content.len() as u64)
    }

    pub fn check_config_size(&self, bytes: u64) -> Result<()> {
        check_bytes("content", bytes as usize, self.config_bytes)
    }

    pub fn check_metadata(&self, metadata: &super::Metadata) -> Result<()> {
        // The JSON is never shorter than the keys and values in it, and its length is free to read.
        if metadata.as_json().len() <= self.metadata_bytes {
            return Ok(());
        }
        let bytes = metadata.to_map().iter().map(|(key, value)| key.len() + value.len()).sum();
        self.check_metadata_size(bytes)
    }

    pub fn check_metadata_size(&self, bytes: usize) -> Result<()> {
        check_bytes("metadata", bytes, self.metadata_bytes)
    }
}

fn check_bytes(field: &str, bytes: usize, limit: usize) -> Result<()> {
    if bytes > limit {
        return Err(Error::invalid(field, format_args!("has {bytes} bytes; the limit is {limit}")));
    }
    Ok(())
}

pub fn check_length(field: &str, text: &str, limit: usize) -> Result<()> {
    if text.len() > limit && text.chars().nth(limit).is_some() {
        return Err(Error::invalid(
            field,
            format_args!("is longer than the limit of {limit} characters"),
        ));
    }
    Ok(())
}
