//! One SDK connection: the handshake, unary calls, pushes with their acks, and health checks.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use h2::client::{ResponseFuture, SendRequest};
use h2::{RecvStream, SendStream};
use http::header::{CONTENT_TYPE, HeaderName, HeaderValue, TE, USER_AGENT};
use http::{HeaderMap, Method, Request, Uri};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::check::{self, ConfigCheck, ListCheck};
use super::grpc_calls::{self, Call};
use super::wire::{Decoder, Message, with_header};
use super::{Address, dial};
use crate::wait::{PATIENCE, eventually, spread};

/// The flow-control window of grpc-java.
const WINDOW: u32 = 1 << 20;
const HEALTH_CHECK_PERIOD: Duration = Duration::from_secs(5);

/// An SDK opens separate connections for the two.
#[derive(Clone, Copy)]
pub enum Module {
    Naming,
    Config,
}

pub const LIST_PUSH: &str = "NotifySubscriberRequest";
pub const CHANGE_PUSH: &str = "ConfigChangeNotifyRequest";

pub struct Push {
    pub message: Message,
    pub arrived: Instant,
}

/// Closes when dropped.
pub struct Connection {
    unary: Route,
    /// Ends with the error that broke the connection.
    pushes: mpsc::UnboundedReceiver<Result<Push>>,
    _tasks: JoinSet<()>,
}

impl Connection {
    pub async fn open(address: Address, module: Module) -> Result<Self> {
        Self::open_with_ack_delay(address, module, Duration::ZERO).await
    }

    pub async fn open_with_ack_delay(
        address: Address,
        module: Module,
        ack_delay: Duration,
    ) -> Result<Self> {
        let (sender, transport) = h2::client::Builder::new()
            .initial_window_size(WINDOW)
            .initial_connection_window_size(WINDOW)
            .enable_push(false)
            .handshake(dial(address.grpc(), address.tls).await?)
            .await?;
        let route = |path| -> Result<Route> {
            Ok(Route {
                sender: sender.clone(),
                uri: format!("http://{}{path}", address.grpc()).parse()?,
                token: address.token,
            })
        };
        let unary = route("/Request/request")?;
        let (push_sender, pushes) = mpsc::unbounded_channel();
        let mut tasks = JoinSet::new();
        let reports = push_sender.clone();
        tasks.spawn(report_failure(async { Ok(transport.await?) }, reports.clone()));

        unary.call(&grpc_calls::server_check()).await?;
        let (response, mut stream) = route("/BiRequestStream/requestBiStream")?.start().await?;
        stream.send_data(grpc_calls::setup(module), false)?;
        tasks.spawn(report_failure(
            receive_pushes(response, stream, ack_delay, push_sender),
            reports.clone(),
        ));
        // Not every server acknowledges the setup, but each refuses a health check until it has handled it.
        eventually(PATIENCE, async || unary.call(&grpc_calls::health_check()).await).await?;
        tasks.spawn(report_failure(check_health(unary.clone()), reports));
        Ok(Self { unary, pushes, _tasks: tasks })
    }

    /// Makes a call that must succeed.
    pub async fn call(&self, call: &Call) -> Result<()> {
        self.unary.call(call).await
    }

    /// Makes a call, and leaves it to the caller to check the JSON of the answer.
    pub async fn ask(&self, call: &Call) -> Result<Bytes> {
        self.unary.exchange(call).await
    }

    /// Makes a call that must answer with a given instance list.
    pub async fn expect_list(&self, call: &Call, list: &mut ListCheck) -> Result<()> {
        list.grpc_answer(&self.unary.exchange(call).await?)
    }

    /// Makes a call that must answer with a given config.
    pub async fn expect_config(&self, call: &Call, config: &ConfigCheck) -> Result<()> {
        config.grpc_answer(&self.unary.exchange(call).await?)
    }

    /// The next push, which must be of this kind.
    pub async fn next_push(&mut self, kind: &str) -> Result<Push> {
        let push = self.pushes.recv().await.context("the connection is closed")??;
        ensure!(push.message.kind == kind, "expected a {kind}, got a {}", push.message.kind);
        Ok(push)
    }

    /// Fails if the push stream has ended or a health check has failed. Discards waiting pushes.
    pub fn ensure_unbroken(&mut self) -> Result<()> {
        while let Ok(push) = self.pushes.try_recv() {
            push?;
        }
        Ok(())
    }
}

#[derive(Clone)]
struct Route {
    sender: SendRequest<Bytes>,
    uri: Uri,
    token: Option<&'static str>,
}

impl Route {
    async fn start(&self) -> Result<(ResponseFuture, SendStream<Bytes>)> {
        let mut request = Request::new(());
        *request.method_mut() = Method::POST;
        *request.uri_mut() = self.uri.clone();
        request.headers_mut().extend([
            (CONTENT_TYPE, const { HeaderValue::from_static("application/grpc") }),
            (TE, const { HeaderValue::from_static("trailers") }),
            (USER_AGENT, const { HeaderValue::from_static("grpc-java-netty/1.64.2") }),
            (
                HeaderName::from_static("grpc-accept-encoding"),
                const { HeaderValue::from_static("gzip") },
            ),
        ]);
        Ok(self.sender.clone().ready().await?.send_request(request, false)?)
    }

    async fn call(&self, call: &Call) -> Result<()> {
        check::success(&self.exchange(call).await?)
    }

    /// Returns the JSON of an answer of the right kind.
    async fn exchange(&self, call: &Call) -> Result<Bytes> {
        let (response, mut stream) = self.start().await?;
        let frame = match self.token {
            Some(token) => with_header(&call.frame, "accessToken", token)?,
            None => call.frame.clone(),
        };
        stream.send_data(frame, true)?;
        let (head, mut body) = response.await?.into_parts();
        ensure!(head.status == 200, "HTTP status {}", head.status);
        let mut decoder = Decoder::default();
        let answer = next_message(&mut body, &mut decoder).await?;
        ensure!(next_message(&mut body, &mut decoder).await?.is_none(), "two answers to one call");
        ensure_status_ok(&body.trailers().await?.unwrap_or(head.headers))?;
        let Message { kind, json } = answer.context("the call ended without an answer")?;
        ensure!(
            kind == call.answer,
            "expected a {}, got {kind} {}",
            call.answer,
            check::excerpt(&json)
        );
        Ok(json)
    }
}

fn ensure_status_ok(trailers: &HeaderMap) -> Result<()> {
    ensure!(
        trailers.get("grpc-status").is_some_and(|status| status == "0"),
        "the call failed: {trailers:?}"
    );
    Ok(())
}

pub async fn next_message(body: &mut RecvStream, decoder: &mut Decoder) -> Result<Option<Message>> {
    loop {
        if let Some(message) = decoder.take()? {
            return Ok(Some(message));
        }
        let Some(chunk) = body.data().await.transpose()? else { return Ok(None) };
        body.flow_control().release_capacity(chunk.len())?;
        decoder.feed(&chunk);
    }
}

async fn receive_pushes(
    response: ResponseFuture,
    mut acks: SendStream<Bytes>,
    ack_delay: Duration,
    pushes: mpsc::UnboundedSender<Result<Push>>,
) -> Result<()> {
    let mut body = response.await?.into_body();
    let mut decoder = Decoder::default();
    while let Some(message) = next_message(&mut body, &mut decoder).await? {
        let arrived = Instant::now();
        match message.kind.as_str() {
            "SetupAckRequest" => continue,
            "ClientDetectionRequest" => {}
            _ => {
                pushes
                    .send(Ok(Push { message: message.clone(), arrived }))
                    .ok()
                    .context("nobody is listening")?;
                if !ack_delay.is_zero() {
                    sleep(ack_delay).await;
                }
            }
        }
        acks.send_data(grpc_calls::ack(&message)?, false)?;
    }
    bail!("the server ended the push stream")
}

async fn check_health(unary: Route) -> Result<()> {
    static CONNECTIONS: AtomicUsize = AtomicUsize::new(0);
    // Real clients do not start together, so their checks are spread over the period.
    sleep(HEALTH_CHECK_PERIOD.mul_f64(spread(CONNECTIONS.fetch_add(1, Ordering::Relaxed)))).await;
    loop {
        unary.call(&grpc_calls::health_check()).await.context("health check")?;
        sleep(HEALTH_CHECK_PERIOD).await;
    }
}

async fn report_failure(
    task: impl Future<Output = Result<()>>,
    reports: mpsc::UnboundedSender<Result<Push>>,
) {
    if let Err(error) = task.await {
        // The receiver is gone only once the connection has been dropped, and then nobody is left to tell.
        reports.send(Err(error)).ok();
    }
}
