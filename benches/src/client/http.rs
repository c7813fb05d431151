//! A keep-alive HTTP/1.1 connection that sends requests encoded beforehand.

use anyhow::{Result, anyhow, ensure};
use bytes::{Buf, BytesMut};
use futures_util::FutureExt;
use httparse::Status;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::task::unconstrained;

use super::check::excerpt;
use super::{Address, Stream, dial};

pub struct Connection {
    address: Address,
    socket: Box<dyn Stream>,
    received: BytesMut,
    /// The server said that it would close the socket, as Tomcat does every hundred requests.
    spent: bool,
}

impl Connection {
    pub async fn open(address: Address) -> Result<Self> {
        Ok(Self {
            address,
            socket: dial(address.http, address.tls).await?,
            received: BytesMut::new(),
            spent: false,
        })
    }

    /// Returns the body of an answer with status 200.
    pub async fn call(&mut self, request: &[u8]) -> Result<Vec<u8>> {
        self.send(request).await?;
        self.receive().await
    }

    /// Makes a call that must answer with exactly this body.
    pub async fn expect(&mut self, request: &[u8], expected: &str) -> Result<()> {
        let body = self.call(request).await?;
        ensure!(
            body == expected.as_bytes(),
            "expected {}, got {}",
            excerpt(expected.as_bytes()),
            excerpt(&body)
        );
        Ok(())
    }

    pub async fn send(&mut self, request: &[u8]) -> Result<()> {
        if self.spent {
            *self = Self::open(self.address).await?;
        }
        self.socket.write_all(request).await?;
        Ok(self.socket.flush().await?)
    }

    pub async fn receive(&mut self) -> Result<Vec<u8>> {
        loop {
            if let Some(response) = parse(&self.received)? {
                self.received.advance(response.length);
                self.spent = response.closes;
                ensure!(
                    response.status == 200,
                    "HTTP status {}: {}",
                    response.status,
                    excerpt(&response.body)
                );
                return Ok(response.body);
            }
            self.received.reserve(4096);
            ensure!(
                self.socket.read_buf(&mut self.received).await? > 0,
                "the server closed the connection"
            );
        }
    }

    /// Whether the socket is open and nothing has come since the last answer.
    pub fn is_waiting(&mut self) -> bool {
        let read = unconstrained(self.socket.read_buf(&mut self.received)).now_or_never();
        self.received.is_empty() && read.is_none()
    }
}

#[derive(Debug, PartialEq)]
struct Response {
    status: u16,
    body: Vec<u8>,
    closes: bool,
    /// Bytes on the wire.
    length: usize,
}

/// Gives `None` until the whole response is there.
fn parse(bytes: &[u8]) -> Result<Option<Response>> {
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut head = httparse::Response::new(&mut headers);
    let Status::Complete(head_length) = head.parse(bytes)? else { return Ok(None) };
    let header = |name| {
        head.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name)).map(|h| h.value)
    };
    let rest = &bytes[head_length..];
    let body = if header("transfer-encoding").is_some() {
        join_chunks(rest)?
    } else {
        let length = str::from_utf8(header("content-length").unwrap_or(b"0"))?.parse()?;
        rest.get(..length).map(|body| (body.to_vec(), length))
    };
    Ok(body.map(|(body, length)| Response {
        status: head.code.unwrap_or_default(),
        body,
        closes: header("connection").is_some_and(|value| value.eq_ignore_ascii_case(b"close")),
        length: head_length + length,
    }))
}

fn join_chunks(bytes: &[u8]) -> Result<Option<(Vec<u8>, usize)>> {
    let mut body = Vec::new();
    let mut rest = bytes;
    loop {
        let line = httparse::parse_chunk_size(rest).map_err(|error| anyhow!("{error}"))?;
        let Status::Complete((start, size)) = line else { return Ok(None) };
        let Some((chunk, after)) = rest[start..].split_at_checked(size as usize) else {
            return Ok(None);
        };
        let Some(after) = after.get("\r\n".len()..) else { return Ok(None) };
        body.extend_from_slice(chunk);
        rest = after;
        if size == 0 {
            return Ok(Some((body, bytes.len() - rest.len())));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_response_parses_only_when_whole() {
        let sized = "HTTP/1.1 404 Not Found\r\nContent-Length: 5\r\n\r\nhello";
        let chunked = "HTTP/1.1 200 \r\ntransfer-encoding: chunked\r\nConnection: close\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n";
        for (text, status, closes) in [(sized, 404, false), (chunked, 200, true)] {
            for cut in 0..text.len() {
                assert_eq!(parse(&text.as_bytes()[..cut]).unwrap(), None);
            }
            let expected = Response { status, body: b"hello".to_vec(), closes, length: text.len() };
            assert_eq!(parse(format!("{text}HTTP").as_bytes()).unwrap(), Some(expected));
        }
    }
}
