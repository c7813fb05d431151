//! A message from an SDK.

use bytes::Bytes;
use serde::Deserialize;

use crate::access::Credentials;
use crate::model::{Error, Result};
use crate::wire::nacos::{Metadata, Payload};

pub struct Request {
    metadata: Metadata,
    body: Bytes,
}

impl From<Payload> for Request {
    fn from(payload: Payload) -> Self {
        Self {
            metadata: payload.metadata.unwrap_or_default(),
            body: payload.body.unwrap_or_default().value,
        }
    }
}

impl Request {
    pub fn kind(&self) -> &[u8] {
        &self.metadata.r#type
    }

    pub fn client_ip(&self) -> &[u8] {
        &self.metadata.client_ip
    }

    pub fn header(&self, name: &str) -> Option<&[u8]> {
        let header = self
            .metadata
            .headers
            .iter()
            .find(|header| header.name.eq_ignore_ascii_case(name.as_bytes()))?;
        Some(&header.value)
    }

    pub fn credentials(&self) -> Credentials<'_> {
        let text = |name: &str| self.header(name).and_then(|it| str::from_utf8(it).ok());
        let authorization = text("authorization").unwrap_or_default();
        Credentials::find(authorization, |name| text(name).unwrap_or_default().into())
    }

    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        // Checking the whole text once is quicker than checking each string in it.
        let json = str::from_utf8(&self.body).map_err(|error| Error::invalid("body", error))?;
        serde_json::from_str(json).map_err(|error| {
            // Only a failure pays for tracking the field's name.
            let tracked = serde_path_to_error::deserialize::<_, T>(
                &mut serde_json::Deserializer::from_str(json),
            );
            let field =
                tracked.err().map(|tracked| tracked.path().to_string()).filter(|path| path != ".");
            Error::invalid(
                field.as_deref().unwrap_or("body"),
                format_args!("cannot be read: {error}"),
            )
        })
    }

    /// Why the body is not JSON at all.
    pub fn syntax_error(&self) -> Option<serde_json::Error> {
        serde_json::from_slice::<serde::de::IgnoredAny>(&self.body).err()
    }
}
