//! The peer port. Nothing is decoded before the caller has shown that it knows the secret.

use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use parking_lot::RwLock;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tonic::Status;
use tonic::body::Body;
use tonic::server::NamedService;
use tower::util::BoxCloneSyncService;
use tower::{Service, ServiceExt};

use super::{CONNECTION_WINDOW_BYTES, PING_PATIENCE, PING_PERIOD, STREAM_WINDOW_BYTES};
use crate::cluster::RunId;
use crate::model::Map;

/// Strangers can hold no more sockets than this, and none for longer.
const MOST_HANDSHAKES: usize = 64;
const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(2);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);

type Request = http::Request<Body>;
type Response = http::Response<Body>;

/// The gRPC services on the port, by name.
#[derive(Default)]
pub struct Services(RwLock<Map<&'static str, BoxCloneSyncService<Request, Response, !>>>);

impl Services {
    pub fn mount<S>(&self, service: S)
    where
        S: Service<Request, Response = Response, Error = !, Future: Send + 'static>,
        S: NamedService + Clone + Send + Sync + 'static,
    {
        self.0.write().insert(S::NAME, BoxCloneSyncService::new(service));
    }

    /// Services hold the cluster that holds them.
    pub fn clear(&self) {
        self.0.write().clear();
    }

    async fn call(&self, request: http::Request<Incoming>) -> Result<Response, !> {
        let name = request.uri().path().split('/').nth(1).unwrap_or_default();
        let service = self.0.read().get(name).cloned();
        match service {
            Some(service) => service.oneshot(request.map(Body::new)).await,
            None => Ok(Status::unimplemented("no such service on the peer port").into_http()),
        }
    }
}

/// Dropping this closes the port and every connection to it.
pub async fn serve(listener: TcpListener, tls: TlsAcceptor, run: RunId, services: Arc<Services>) {
    let (handshakes, mut connections) = (Arc::new(Semaphore::new(MOST_HANDSHAKES)), JoinSet::new());
    while let Ok(place) = handshakes.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((socket, peer)) => {
                let serving = connection(socket, place, tls.clone(), run, services.clone());
                connections.spawn(async move {
                    if let Err(error) = serving.await {
                        tracing::debug!(%peer, %error, "a connection to the peer port broke");
                    }
                });
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection on the peer port");
                sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
        while connections.try_join_next().is_some() {}
    }
}

async fn connection(
    socket: TcpStream,
    place: OwnedSemaphorePermit,
    tls: TlsAcceptor,
    run: RunId,
    services: Arc<Services>,
) -> anyhow::Result<()> {
    socket.set_nodelay(true)?;
    let mut stream = timeout(HANDSHAKE_PATIENCE, tls.accept(socket)).await??;
    drop(place);
    // Before any call, the caller learns whom it has reached.
    stream.write_u64(run).await?;
    stream.flush().await?;
    let service = hyper::service::service_fn(move |request| {
        let services = services.clone();
        async move { services.call(request).await }
    });
    let serving = http2::Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .keep_alive_interval(PING_PERIOD)
        .keep_alive_timeout(PING_PATIENCE)
        .max_concurrent_streams(None)
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    Ok(serving.await?)
}
