//! The least that a server on `h2` can do to pass a few of the rows. What it costs is the kernel's and the library's.
//!
//! It has one thread, checks nothing, keeps no history, and remembers an instance as four bytes. It does sync each
//! publish.

mod answers;

use std::future::poll_fn;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::Poll;

use anyhow::{Context, Result};
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use h2::server::SendResponse;
use h2::{RecvStream, SendStream};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;

use crate::client::grpc::next_message;
use crate::client::wire::Decoder;
use answers::Memory;

/// The rows that it can pass.
pub const ROWS: [&str; 3] = ["grpc-publish-serial", "notify-1000", "connections"];

#[derive(clap::Args)]
pub struct Options {
    grpc_address: SocketAddr,
}

pub async fn run(options: Options) -> Result<()> {
    let memory = Arc::new(Mutex::new(Memory::new()?));
    let listener = TcpListener::bind(options.grpc_address).await?;
    loop {
        let ((socket, peer), memory) = (listener.accept().await?, memory.clone());
        tokio::spawn(async move {
            if let Err(error) = serve(socket, peer.port(), &memory).await {
                eprintln!("{peer}: {error:#}");
            }
        });
    }
}

/// A client is known by its port.
async fn serve(socket: TcpStream, client: u16, memory: &Mutex<Memory>) -> Result<()> {
    socket.set_nodelay(true)?;
    let mut connection = Box::pin(h2::server::handshake(socket)).await?;
    let mut calls = FuturesUnordered::new();
    poll_fn(|cx| {
        while let Poll::Ready(next) = connection.poll_accept(cx)? {
            let Some((request, respond)) = next else { return Poll::Ready(Ok(())) };
            calls.push(Box::pin(call(request, respond, client, memory)));
        }
        while let Poll::Ready(Some(())) = calls.poll_next_unpin(cx)? {}
        Poll::Pending
    })
    .await
}

async fn call(
    request: Request<RecvStream>,
    mut respond: SendResponse<Bytes>,
    client: u16,
    memory: &Mutex<Memory>,
) -> Result<()> {
    let is_unary = request.uri().path() == "/Request/request";
    let (mut body, mut decoder) = (request.into_body(), Decoder::default());
    let message = next_message(&mut body, &mut decoder).await?.context("an empty call")?;
    if is_unary {
        let answer = memory.lock().await.answer(client, &message)?;
        let mut reply = begin(&mut respond)?;
        reply.send_data(answer, false)?;
        let status = (HeaderName::from_static("grpc-status"), HeaderValue::from_static("0"));
        return Ok(reply.send_trailers(HeaderMap::from_iter([status]))?);
    }
    drop((message, decoder));
    memory.lock().await.streams.insert(client, begin(&mut respond)?);
    while let Some(ack) = body.data().await.transpose()? {
        body.flow_control().release_capacity(ack.len())?;
    }
    Ok(())
}

fn begin(respond: &mut SendResponse<Bytes>) -> Result<SendStream<Bytes>> {
    let head = Response::builder().header("content-type", "application/grpc").body(())?;
    Ok(respond.send_response(head, false)?)
}
