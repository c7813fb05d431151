//! Nacre's own gRPC API, `nacre.v1`, with reflection and the standard health service.

mod accounts;
mod backups;
mod cluster;
mod config_shapes;
mod config_watch;
mod configs;
mod migrations;
mod namespaces;
mod naming;

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use tonic::body::Body;
use tonic::codegen::Service;
use tonic::server::NamedService;
use tonic::{Code, Response, Status};
use tonic_health::pb::health_server;
use tonic_reflection::pb::{v1, v1alpha};

use super::App;
use crate::access::{Caller, Credentials};
use crate::model::{ClientInfo, Error, wall_ms};
use crate::wire::typed::accounts_server::{self, AccountsServer};
use crate::wire::typed::backups_server::{self, BackupsServer};
use crate::wire::typed::cluster_server::{self, ClusterServer};
use crate::wire::typed::configs_server::{self, ConfigsServer};
use crate::wire::typed::migrations_server::{self, MigrationsServer};
use crate::wire::typed::namespaces_server::{self, NamespacesServer};
use crate::wire::typed::naming_server::{self, NamingServer};
use crate::wire::typed::{DESCRIPTORS, Done};

/// The method that holds instances for as long as its client is there.
pub const REGISTER_PATH: &str = "/nacre.v1.Naming/Register";

/// These tell nothing of the data. Every other service needs credentials.
const OPEN_SERVICES: [&str; 3] = [
    health_server::SERVICE_NAME,
    v1::server_reflection_server::SERVICE_NAME,
    v1alpha::server_reflection_server::SERVICE_NAME,
];

/// What the services of one call work with.
#[derive(Clone)]
struct Typed {
    app: Arc<App>,
    caller: Caller,
}

type Reply<T> = Result<Response<T>, Status>;
type Replies<T> = BoxStream<'static, Result<T, Status>>;

impl Typed {
    /// How a call that watches or registers is shown to operators.
    fn client_info(&self) -> Arc<ClientInfo> {
        static LAST_CALL: AtomicU64 = AtomicU64::new(0);
        let ip = self.caller.ip();
        Arc::new(ClientInfo {
            id: format!("{}_{ip}_call{}", wall_ms(), LAST_CALL.fetch_add(1, Relaxed)).into(),
            ip: ip.to_string().into(),
            agent: "nacre.v1".to_owned(),
            ..ClientInfo::default()
        })
    }
}

pub async fn serve(
    app: Arc<App>,
    ip: IpAddr,
    request: http::Request<Body>,
) -> http::Response<Body> {
    let service = request.uri().path().split('/').nth(1).unwrap_or_default();
    let caller = if OPEN_SERVICES.contains(&service) {
        Caller::nobody(ip)
    } else {
        let headers = request.headers();
        match app.access.authenticate(ip, || credentials(headers)).await {
            Ok(caller) => caller,
            Err(Error::Denied(reason)) => return Status::unauthenticated(reason).into_http(),
            Err(error) => return status(error).into_http(),
        }
    };
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let largest = app.limits.request_bytes();
    match service {
        configs_server::SERVICE_NAME => {
            let configs = ConfigsServer::new(Typed { app, caller });
            call(Ok(configs.max_decoding_message_size(largest)), request).await
        }
        naming_server::SERVICE_NAME => {
            call(Ok(NamingServer::new(Typed { app, caller })), request).await
        }
        namespaces_server::SERVICE_NAME => {
            call(Ok(NamespacesServer::new(Typed { app, caller })), request).await
        }
        accounts_server::SERVICE_NAME => {
            call(Ok(AccountsServer::new(Typed { app, caller })), request).await
        }
        backups_server::SERVICE_NAME => {
            call(Ok(BackupsServer::new(Typed { app, caller })), request).await
        }
        migrations_server::SERVICE_NAME => {
            let migrations = MigrationsServer::new(Typed { app, caller });
            call(Ok(migrations.max_decoding_message_size(largest)), request).await
        }
        cluster_server::SERVICE_NAME => {
            call(Ok(ClusterServer::new(Typed { app, caller })), request).await
        }
        health_server::SERVICE_NAME => {
            // The port is open only while the node serves.
            let (reporter, health) = tonic_health::server::health_reporter();
            reporter.set_serving::<BackupsServer<Typed>>().await;
            reporter.set_serving::<ConfigsServer<Typed>>().await;
            reporter.set_serving::<NamingServer<Typed>>().await;
            call(Ok(health), request).await
        }
        v1::server_reflection_server::SERVICE_NAME => call(reflection().build_v1(), request).await,
        v1alpha::server_reflection_server::SERVICE_NAME => {
            call(reflection().build_v1alpha(), request).await
        }
        _ => Status::unimplemented("no such gRPC method").into_http(),
    }
}

fn credentials(headers: &http::HeaderMap) -> Credentials<'_> {
    let text = |name: &str| headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default();
    Credentials::find(text("authorization"), |name| text(name).into())
}

async fn call<S>(
    service: Result<S, tonic_reflection::server::Error>,
    request: http::Request<Body>,
) -> http::Response<Body>
where
    S: NamedService + Service<http::Request<Body>, Response = http::Response<Body>, Error = !>,
{
    match service {
        Ok(mut service) => service.call(request).await.unwrap_or_else(|never| never),
        Err(error) => status(Error::internal(error)).into_http(),
    }
}

fn done(outcome: Result<(), Error>) -> Reply<Done> {
    outcome.map(|()| Response::new(Done {})).map_err(status)
}

/// Each item is written only when the client has room for it.
fn each<I: Send + 'static, T: Send + 'static>(
    items: Vec<I>,
    write: impl Fn(I) -> T + Send + 'static,
) -> Reply<Replies<T>> {
    streamed(stream::iter(items).map(move |item| Ok(write(item))))
}

/// A long stream lets the other tasks of its thread run now and then.
fn streamed<T: Send + 'static>(
    items: impl Stream<Item = Result<T, Error>> + Send + 'static,
) -> Reply<Replies<T>> {
    let items = items.then(|item| async move {
        tokio::task::consume_budget().await;
        item.map_err(status)
    });
    Ok(Response::new(items.boxed()))
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        status(error)
    }
}

fn status(error: Error) -> Status {
    let code = match error {
        Error::Missing(_) | Error::Invalid { .. } => Code::InvalidArgument,
        Error::NotFound(..) => Code::NotFound,
        Error::Exists(..) => Code::AlreadyExists,
        Error::NotEmpty(..) => Code::FailedPrecondition,
        Error::Stale | Error::Conflict(_) => Code::Aborted,
        Error::Denied(_) => Code::PermissionDenied,
        Error::Overloaded(_) => Code::ResourceExhausted,
        Error::Unavailable(_) => Code::Unavailable,
        Error::Unsupported(_) => Code::Unimplemented,
        Error::Internal(_) => Code::Internal,
    };
    Status::new(code, error.to_string())
}
