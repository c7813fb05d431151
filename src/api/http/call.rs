//! A request, read whole.

use std::net::IpAddr;
use std::pin::Pin;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http_body::Body;
use hyper::body::Incoming;
use parking_lot::Mutex;

use super::params::Params;
use crate::access::{Caller, Credentials};
use crate::api::console;
use crate::api::intake::{Intake, Share};
use crate::model::{Error, Result};

const FORM: &[u8] = b"application/x-www-form-urlencoded";

pub struct Call {
    pub head: http::request::Parts,
    pub body: Bytes,
    /// In place of `body`, for a file that may be too large for memory.
    pub unread: Mutex<Option<Box<Incoming>>>,
    /// Those of the query, then those of a form body.
    pub params: Params,
    pub caller: Caller,
    /// The other end of the socket, which may be a proxy.
    pub peer: IpAddr,
}

impl Call {
    pub async fn read(
        request: http::Request<Incoming>,
        peer: IpAddr,
        ip: IpAddr,
        share: &mut Share<&Intake>,
    ) -> Result<Self> {
        let (head, incoming) = request.into_parts();
        let (body, unread) = match console::is_upload(head.uri.path()) {
            true => (Bytes::new(), Some(Box::new(incoming))),
            false => (gather(incoming, share).await?, None),
        };
        let is_form = head.headers.get(CONTENT_TYPE).is_none_or(|kind| {
            kind.as_bytes().get(..FORM.len()).is_some_and(|start| start.eq_ignore_ascii_case(FORM))
        });
        let query = Bytes::copy_from_slice(head.uri.query().unwrap_or_default().as_bytes());
        let params = Params::new(query, if is_form { body.clone() } else { Bytes::new() })?;
        Ok(Self { head, body, unread: unread.into(), params, caller: Caller::nobody(ip), peer })
    }

    pub(super) fn credentials(&self) -> Credentials<'_> {
        Credentials::find(self.header("authorization"), |name| match self.params.exact(name) {
            Ok(Some(value)) if !value.is_empty() => value,
            _ => self.header(name).into(),
        })
    }

    /// Empty if it is absent or not ASCII.
    pub fn header(&self, name: &str) -> &str {
        self.head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }
}

async fn gather(mut body: Incoming, share: &mut Share<&Intake>) -> Result<Bytes> {
    share.expect(body.size_hint().lower())?;
    let broken = |error| Error::invalid("body", format_args!("cannot be read: {error}"));
    let next = |cx: &mut std::task::Context| {
        let frame = Pin::new(&mut body).poll_frame(cx);
        frame.map_ok(|frame| frame.into_data().unwrap_or_default()).map_err(broken)
    };
    share.gather(next).await
}
