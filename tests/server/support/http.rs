//! An HTTP client that sends exactly what it is given.

use std::net::SocketAddr;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpStream;

use super::{Server, within};

pub struct Request(http::Request<Full<Bytes>>);

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: http::HeaderMap,
    pub body: Bytes,
}

impl Request {
    /// `path` follows `/nacos`.
    pub fn new(method: &str, path: &str) -> Self {
        Self(
            http::Request::builder()
                .method(method)
                .uri(format!("/nacos{path}"))
                .body(Full::default())
                .unwrap(),
        )
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.0.headers_mut().insert(name, value.parse().unwrap());
        self
    }

    pub fn body(mut self, media_type: &str, body: impl Into<Bytes>) -> Self {
        *self.0.body_mut() = Full::new(body.into());
        self.header("content-type", media_type)
    }

    pub fn form(self, fields: &[(&str, &str)]) -> Self {
        self.body("application/x-www-form-urlencoded", encode(fields))
    }

    /// As the part `file` of a multipart body.
    pub fn upload(self, file: &[u8]) -> Self {
        let head =
            b"--cut\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a.zip\"\r\n\r\n";
        self.body("multipart/form-data; boundary=cut", [head, file, b"\r\n--cut--\r\n"].concat())
    }

    pub async fn send(self, server: &Server) -> Reply {
        within("an HTTP reply", self.try_send(server.address)).await.unwrap()
    }

    pub async fn try_send(mut self, address: SocketAddr) -> anyhow::Result<Reply> {
        self.0.headers_mut().entry("host").or_insert(address.to_string().parse()?);
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(TcpStream::connect(address).await?))
                .await?;
        tokio::spawn(connection);
        let (head, body) = sender.send_request(self.0).await?.into_parts();
        Ok(Reply {
            status: head.status.as_u16(),
            headers: head.headers,
            body: body.collect().await?.to_bytes(),
        })
    }
}

pub fn encode(fields: &[(&str, &str)]) -> String {
    let escape =
        |text| percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC);
    fields
        .iter()
        .map(|(name, value)| format!("{name}={}", escape(value)))
        .collect::<Vec<_>>()
        .join("&")
}

impl Reply {
    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}
