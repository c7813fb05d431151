//! The HTTP port.

mod call;
mod guard;
mod login;
mod params;
mod probes;
mod reply;
mod router;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::{Arc, OnceLock};

use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;

pub use guard::Guard;

use super::App;
use crate::model::{Error, Result};
pub use call::Call;
use reply::{Dialect, Response};
use router::{Router, Table};

/// Every route that needs a loaded node.
const TABLES: &[Table] = &[login::ROUTES];

/// It answers probes from the start, and everything else once the node has loaded its data.
pub struct Http {
    app: OnceLock<Arc<App>>,
    router: Router,
    guard: Guard,
    stopping: CancellationToken,
}

impl Http {
    pub fn new(guard: Guard, stopping: CancellationToken) -> Self {
        Self { app: OnceLock::new(), router: Router::new(TABLES), guard, stopping }
    }

    pub fn open(&self, app: Arc<App>) {
        self.app.get_or_init(|| app);
    }

    fn ready_app(&self) -> Result<&Arc<App>> {
        self.app.get().ok_or_else(|| Error::Unavailable("the node is loading its data".to_owned()))
    }

    pub async fn serve<S>(&self, socket: S, peer: SocketAddr) -> std::io::Result<()>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let service =
            service_fn(
                |request| async move { Ok::<_, Infallible>(self.answer(request, peer).await) },
            );
        // Old Java clients look headers up by their exact case.
        let mut connection = pin!(
            http1::Builder::new()
                .title_case_headers(true)
                .serve_connection(TokioIo::new(socket), service)
        );
        let stopping = self.stopping.child_token();
        let result = tokio::select! {
            biased;
            result = connection.as_mut() => result,
            () = stopping.cancelled() => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        };
        result.map_err(std::io::Error::other)
    }

    async fn answer(&self, request: http::Request<Incoming>, peer: SocketAddr) -> Response {
        let path = router::normalise(request.uri().path());
        if let Some(response) = probes::answer(path, || self.ready_app().map(drop)) {
            return response;
        }
        let Some(routes) = self.router.at(path) else {
            return reply::no_route(request.method(), request.uri().path());
        };
        let answer = async {
            self.guard.check(request.headers())?;
            let app = self.ready_app()?;
            let call = Call::read(request, peer, app.limits.request_bytes()).await?;
            match routes.choose(&call) {
                Some(route) => (route.handler)(app, &call).await,
                None => Ok(reply::no_route(&call.head.method, call.head.uri.path())),
            }
        };
        answer.await.unwrap_or_else(|error| routes.dialect.refusal(&error))
    }
}
