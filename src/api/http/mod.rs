//! The HTTP port.

mod accounts;
mod actuator;
mod audit;
mod call;
mod cluster;
mod config;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod guard;
mod login;
mod namespaces;
mod naming;
mod params;
mod probes;
pub(super) mod reply;
mod router;
mod server;

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::{Arc, OnceLock};

use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;

pub use guard::Guard;

use super::intake::Share;
use super::{App, console};
use crate::cluster::Cluster;
use crate::metrics;
use crate::model::{Error, Limits, Result};
pub use call::Call;
use reply::{Dialect, Response};
pub use router::Route;
use router::{Router, Table, route};

/// The request line and the headers together.
const HEAD_BYTES: usize = 256 << 10;

/// The console has routes and a login of its own.
const CONSOLE: Table = (
    Dialect::V1,
    &[
        route!(open GET "" => console::answer),
        route!(open GET "/index.html" => console::answer),
        route!(open GET "/ui/*" => console::answer),
        route!(open POST "/ui/*" => console::answer),
    ],
);

/// Every route that needs a loaded node.
const TABLES: &[Table] = &[
    CONSOLE,
    actuator::ROUTES,
    login::ROUTES,
    accounts::V1,
    accounts::V3,
    audit::ROUTES,
    cluster::V1,
    cluster::V2_AND_V3,
    config::V1,
    config::V2_AND_V3,
    namespaces::V1,
    namespaces::V2_AND_V3,
    server::V1,
    server::V3,
    naming::V1,
    naming::V2,
    naming::V3,
];

pub fn routes() -> impl Iterator<Item = &'static Route> {
    TABLES.iter().flat_map(|(_, routes)| *routes)
}

/// It answers probes from the start, and everything else once the node has loaded its data.
pub struct Http {
    app: OnceLock<Arc<App>>,
    cluster: OnceLock<Arc<Cluster>>,
    router: Router,
    guard: Guard,
    protocol: http1::Builder,
    stopping: CancellationToken,
}

impl Http {
    pub fn new(guard: Guard, limits: &Limits, stopping: CancellationToken) -> Self {
        let mut protocol = http1::Builder::new();
        // Old Java clients look headers up by their exact case.
        protocol.title_case_headers(true).max_buf_size(HEAD_BYTES);
        protocol.timer(TokioTimer::new()).header_read_timeout(limits.slow_client);
        Self {
            app: OnceLock::new(),
            cluster: OnceLock::new(),
            router: Router::new(TABLES),
            guard,
            protocol,
            stopping,
        }
    }

    /// From now on, the cluster gives the reason for not being ready.
    pub fn watch(&self, cluster: Arc<Cluster>) {
        self.cluster.get_or_init(|| cluster);
    }

    fn readiness(&self) -> Result<()> {
        self.cluster.get().map_or(Ok(()), |cluster| cluster.readiness())?;
        self.ready_app().map(drop)
    }

    pub fn open(&self, app: Arc<App>) {
        self.app.get_or_init(|| app);
    }

    fn ready_app(&self) -> Result<&Arc<App>> {
        self.app.get().ok_or_else(|| Error::Unavailable("the node is loading its data".to_owned()))
    }

    /// With a `refusal`, that is the answer to everything but a probe.
    pub async fn serve<S>(
        &self,
        socket: S,
        peer: SocketAddr,
        refusal: Option<Arc<Error>>,
    ) -> std::io::Result<()>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let refusal = refusal.as_deref();
        let service =
            service_fn(async |request| Ok::<_, !>(self.answer(request, peer, refusal).await));
        let mut connection = pin!(self.protocol.serve_connection(TokioIo::new(socket), service));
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

    async fn answer(
        &self,
        request: http::Request<Incoming>,
        peer: SocketAddr,
        refusal: Option<&Error>,
    ) -> Response {
        let path = router::normalise(request.uri().path());
        if let Some(response) = probes::answer(path, || self.readiness()) {
            return response;
        }
        let Some(routes) = self.router.at(path) else {
            return reply::no_route(request.method(), request.uri().path());
        };
        let _timer = routes.time(request.method());
        let answer = async {
            refusal.cloned().map_or(Ok(()), Err)?;
            self.guard.check(request.headers())?;
            let app = self.ready_app()?;
            let mut share = Share::new(&*app.intake);
            let ip = self.guard.client_ip(peer.ip(), request.headers());
            let mut call = Call::read(request, peer.ip(), ip, &mut share).await?;
            let Some(route) = routes.choose(&call) else {
                return Ok(reply::no_route(&call.head.method, call.head.uri.path()));
            };
            if !(route.is_open && app.access.is_on()) {
                call.caller = app.access.authenticate(ip, || call.credentials()).await?;
            }
            (route.handler)(app, &call).await
        };
        answer
            .await
            .inspect_err(metrics::note_refusal)
            .unwrap_or_else(|error| routes.dialect.refusal(&error))
    }
}
