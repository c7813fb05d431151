//! Nacre's own gRPC API, `nacre.v1`, with reflection and the standard health service.

mod backups;
mod cluster;

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;

use tonic::body::Body;
use tonic::codegen::Service;
use tonic::server::NamedService;
use tonic::{Code, Status};
use tonic_health::pb::health_server;
use tonic_reflection::pb::{v1, v1alpha};

use super::App;
use crate::access::{Caller, Credentials};
use crate::model::Error;
use crate::wire::typed::DESCRIPTORS;
use crate::wire::typed::backups_server::{self, BackupsServer};
use crate::wire::typed::cluster_server::{self, ClusterServer};

/// These tell nothing of the data. Every other service needs credentials.
const OPEN_SERVICES: [&str; 3] = [
    health_server::SERVICE_NAME,
    v1::server_reflection_server::SERVICE_NAME,
    v1alpha::server_reflection_server::SERVICE_NAME,
];

/// What the services of one call work with.
struct Typed {
    app: Arc<App>,
    caller: Caller,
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
    match service {
        backups_server::SERVICE_NAME => {
            call(Ok(BackupsServer::new(Typed { app, caller })), request).await
        }
        cluster_server::SERVICE_NAME => {
            call(Ok(ClusterServer::new(Typed { app, caller })), request).await
        }
        health_server::SERVICE_NAME => {
            // The port is open only while the node serves.
            let (reporter, health) = tonic_health::server::health_reporter();
            reporter.set_serving::<BackupsServer<Typed>>().await;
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
    S: NamedService
        + Service<http::Request<Body>, Response = http::Response<Body>, Error = Infallible>,
{
    match service {
        Ok(mut service) => service.call(request).await.unwrap_or_else(|never| match never {}),
        Err(error) => status(Error::internal(error)).into_http(),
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
