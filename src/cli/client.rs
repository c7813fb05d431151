//! What the commands that talk to a running server share.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use http::Uri;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Response, Status, Streaming};

use super::login::{Authorization, Login};
use crate::server::settings::GRPC_PORT_OFFSET;

const DEFAULT_PORT: u16 = 8848;
const CONNECT_PATIENCE: Duration = Duration::from_secs(10);
/// A server that answers no ping for this long has gone, however long its work may take.
const PING_PATIENCE: Duration = Duration::from_secs(30);
const RECONNECT_PAUSE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Remote {
    /// The server, with its HTTP port
    #[arg(long, global = true, value_name = "HOST:PORT", default_value = "127.0.0.1:8848", value_parser = Address::parse)]
    server: Address,
    #[command(flatten)]
    login: Login,
}

pub type Connection = InterceptedService<Channel, Authorization>;

#[derive(Clone)]
struct Address {
    host: String,
    port: u16,
}

impl Address {
    fn parse(text: &str) -> Result<Self, &'static str> {
        const EXPECTED: &str = "expected a host and its HTTP port, such as 127.0.0.1:8848";
        let uri: Uri = text.parse().map_err(|_| EXPECTED)?;
        let (host, authority) = uri.host().zip(uri.authority()).ok_or(EXPECTED)?;
        let port = if authority == host { Some(DEFAULT_PORT) } else { uri.port_u16() };
        let port =
            port.filter(|port| port.checked_add(GRPC_PORT_OFFSET).is_some()).ok_or(EXPECTED)?;
        Ok(Self { host: host.to_owned(), port })
    }
}

impl Remote {
    pub async fn connect(&self) -> Result<Connection> {
        let Address { host, port } = &self.server;
        let grpc_port = port + GRPC_PORT_OFFSET;
        let authorization = self.login.authorization()?;
        let endpoint = match self.login.tls()? {
            None => Endpoint::from_shared(format!("http://{host}:{grpc_port}"))?,
            Some(tls) => Endpoint::from_shared(format!("https://{host}:{grpc_port}"))?
                .tls_config(tls.domain_name(host.trim_matches(['[', ']'])))?,
        };
        endpoint
            .connect_timeout(CONNECT_PATIENCE)
            .http2_keep_alive_interval(PING_PATIENCE)
            .keep_alive_timeout(PING_PATIENCE)
            .connect()
            .await
            .map(|channel| InterceptedService::new(channel, authorization))
            .map_err(|error| {
                anyhow!(
                    "cannot reach a server at {host}:{port} (gRPC port {grpc_port}): {}\n\
                     Is it running? --server takes its HTTP port, and that port + {GRPC_PORT_OFFSET} must be open.",
                    anyhow!(error).root_cause()
                )
            })
    }
}

pub fn runtime() -> Result<tokio::runtime::Runtime> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?)
}

/// The server's own words, without gRPC's wrapping.
pub fn refused(status: Status) -> anyhow::Error {
    // Only a fault of the connection has a source; the server's refusals come as words.
    if std::error::Error::source(&status).is_some() {
        return anyhow!(
            "the connection broke: {}\nThe server may have stopped. If it uses TLS, give --tls-ca.",
            anyhow!(status).root_cause()
        );
    }
    let hint = match status.code() {
        Code::Unauthenticated => " Give --user and the right password.",
        Code::Unimplemented => "; --server must name a Nacre that is no older than this command",
        _ => "",
    };
    anyhow!("{}{hint}", status.message())
}

/// As `refused`, for a call that names a config, a service or an instance.
pub fn missing(status: Status) -> anyhow::Error {
    match status.code() {
        Code::NotFound => anyhow!("{}; check --namespace and --group", status.message()),
        _ => refused(status),
    }
}

/// Every item of a stream that ends.
pub async fn all<T>(reply: tonic::Result<Response<Streaming<T>>>) -> Result<Vec<T>> {
    let (mut stream, mut items) = (reply.map_err(missing)?.into_inner(), Vec::new());
    while let Some(item) = stream.message().await.map_err(refused)? {
        items.push(item);
    }
    Ok(items)
}

/// Shows each item of a stream that should never end.
pub async fn follow<T>(
    mut reply: Response<Streaming<T>>,
    mut show: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    while let Some(item) = reply.get_mut().message().await.map_err(refused)? {
        show(item)?;
    }
    bail!("the server ended the call")
}

/// As `follow`, but once the stream has begun it outlasts the server: `open` is called again until that is back.
pub async fn keep_following<T>(
    mut open: impl AsyncFnMut() -> tonic::Result<Response<Streaming<T>>>,
    mut show: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let may_pass = |status: &Status| {
        status.code() == Code::Unavailable || std::error::Error::source(status).is_some()
    };
    let mut reply = open().await.map_err(refused)?;
    loop {
        match reply.get_mut().message().await {
            Ok(Some(item)) => {
                show(item)?;
                continue;
            }
            Err(status) if !may_pass(&status) => return Err(refused(status)),
            _ => eprintln!("The server has gone; waiting for it to return."),
        }
        reply = loop {
            tokio::time::sleep(RECONNECT_PAUSE).await;
            match open().await {
                Err(status) if may_pass(&status) => {}
                outcome => break outcome.map_err(refused)?,
            }
        };
        eprintln!("The server is back.");
    }
}
