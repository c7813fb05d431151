//! Finds the handler of a unary request, and turns its refusal into the reply that SDKs expect.

use std::sync::LazyLock;

use bytes::Bytes;
use prost::Message as _;

use super::message::{Fields, failure, success};
use super::request::Request;
use super::{Message, Session, config, lock, naming, watch};
use crate::access::Caller;
use crate::admin::watches::Realm;
use crate::metrics::{self, Histogram};
use crate::model::{Error, Result};
use crate::wire::nacos::Payload;

// The codes of an `ErrorResponse`. It makes SDKs retry and then distrust the connection, so it is kept for requests
// that reach no handler.
const NO_SETUP: u16 = 301;
const NO_HANDLER: u16 = 302;
const UNREADABLE: u16 = 502;

#[derive(Clone, Copy)]
enum Handler {
    HealthCheck,
    ConfigQuery,
    ConfigPublish,
    ConfigRemove,
    ConfigListen,
    Instance,
    PersistentInstance,
    BatchInstance,
    ServiceQuery,
    Subscribe,
    ServiceList,
    Watch(Realm),
    Lock,
}

struct Method {
    request: &'static str,
    response: &'static str,
    handler: Handler,
    /// The fields that some SDK needs in order to read a failure at all.
    on_failure: &'static str,
}

const fn method(
    request: &'static str,
    response: &'static str,
    handler: Handler,
    on_failure: &'static str,
) -> Method {
    Method { request, response, handler, on_failure }
}

const METHODS: &[Method] = &[
    method("HealthCheckRequest", "HealthCheckResponse", Handler::HealthCheck, ""),
    method("ConfigQueryRequest", "ConfigQueryResponse", Handler::ConfigQuery, config::NO_CONFIG),
    method("ConfigPublishRequest", "ConfigPublishResponse", Handler::ConfigPublish, ""),
    method("ConfigRemoveRequest", "ConfigRemoveResponse", Handler::ConfigRemove, ""),
    method(
        "ConfigBatchListenRequest",
        "ConfigChangeBatchListenResponse",
        Handler::ConfigListen,
        r#","changedConfigs":[]"#,
    ),
    method("InstanceRequest", "InstanceResponse", Handler::Instance, ""),
    method("PersistentInstanceRequest", "InstanceResponse", Handler::PersistentInstance, ""),
    method("BatchInstanceRequest", "BatchInstanceResponse", Handler::BatchInstance, ""),
    method(
        "ServiceQueryRequest",
        "QueryServiceResponse",
        Handler::ServiceQuery,
        naming::NO_SERVICE,
    ),
    method(
        "SubscribeServiceRequest",
        "SubscribeServiceResponse",
        Handler::Subscribe,
        naming::NO_SERVICE,
    ),
    method(
        "ServiceListRequest",
        "ServiceListResponse",
        Handler::ServiceList,
        r#","count":0,"serviceNames":[]"#,
    ),
    method(
        "ConfigFuzzyWatchRequest",
        "ConfigFuzzyWatchResponse",
        Handler::Watch(Realm::Configs),
        "",
    ),
    method(
        "NamingFuzzyWatchRequest",
        "NamingFuzzyWatchResponse",
        Handler::Watch(Realm::Services),
        "",
    ),
    method("LockOperationRequest", "LockOperationResponse", Handler::Lock, r#","result":false"#),
];

pub fn request_types() -> impl Iterator<Item = &'static str> {
    METHODS.iter().map(|method| method.request)
}

/// In the order of `METHODS`.
static LATENCIES: LazyLock<Vec<&Histogram>> = LazyLock::new(|| {
    METHODS.iter().map(|method| metrics::SDK_REQUESTS.series(method.request)).collect()
});

impl Session {
    pub async fn answer(&self, payload: Bytes) -> Message {
        self.silence.heard();
        let request = match Payload::decode(payload) {
            Ok(payload) => Request::from(payload),
            Err(error) => return error_response(UNREADABLE, error),
        };
        if request.kind() == b"ServerCheckRequest" {
            let mut json = success();
            json.raw(r#","supportAbilityNegotiation":true,"connectionId":"#).value(self.id());
            return Fields::close(json).named("ServerCheckResponse");
        }
        let Some((method, latency)) = METHODS
            .iter()
            .zip(&*LATENCIES)
            .find(|(method, _)| method.request.as_bytes() == request.kind())
        else {
            let kind = String::from_utf8_lossy(request.kind());
            return error_response(
                NO_HANDLER,
                Error::Unsupported(format!("the request type '{kind:.100}'")),
            );
        };
        let _timer = latency.time();
        let Some(link) = self.wait_for_link().await else {
            return error_response(NO_SETUP, "Connection is unregistered.");
        };
        match self.handle(method.handler, link, &request).await {
            Ok(fields) => fields.named(method.response),
            Err(error) => match request.syntax_error() {
                Some(error) => {
                    error_response(UNREADABLE, format_args!("the body is not JSON: {error}"))
                }
                None => refusal(method, &error),
            },
        }
    }

    async fn handle(
        &self,
        handler: Handler,
        link: &super::session::Link,
        request: &Request,
    ) -> Result<Fields> {
        let app = &*self.app;
        let caller = &if matches!(handler, Handler::HealthCheck) {
            Caller::nobody(self.ip())
        } else {
            let caller = app.access.authenticate(self.ip(), || request.credentials()).await?;
            link.callers.note(&caller);
            caller
        };
        // Writes are boxed: their futures are large, and every call would carry room for them.
        match handler {
            Handler::HealthCheck => Ok(Fields::close(success())),
            Handler::ConfigQuery => config::query(app, caller, link, request).await,
            Handler::ConfigPublish => Box::pin(config::publish(app, caller, request)).await,
            Handler::ConfigRemove => Box::pin(config::remove(app, caller, request)).await,
            Handler::ConfigListen => config::listen(app, caller, link, request),
            Handler::Instance => naming::instance(caller, link, request),
            Handler::PersistentInstance => {
                Box::pin(naming::persistent_instance(app, caller, request)).await
            }
            Handler::BatchInstance => naming::batch(caller, link, request),
            Handler::ServiceQuery => naming::query(app, caller, request),
            Handler::Subscribe => naming::subscribe(caller, link, request),
            Handler::ServiceList => naming::services(app, caller, request),
            Handler::Watch(realm) => watch::watch(app, caller, link, realm, request),
            Handler::Lock => Box::pin(lock::operate(app, caller, request)).await,
        }
    }
}

fn refusal(method: &Method, error: &Error) -> Message {
    metrics::note_refusal(error);
    let code = match error {
        Error::Missing(_) | Error::Invalid { .. } | Error::Exists(..) | Error::NotEmpty(..) => 400,
        Error::Denied(_) => 403,
        Error::NotFound(..) => 404,
        Error::Conflict(_) => 409,
        Error::Stale | Error::Internal(_) => 500,
        Error::Unsupported(_) => 501,
        Error::Overloaded(_) | Error::Unavailable(_) => 503,
    };
    let mut json = failure(code, error);
    json.raw(method.on_failure);
    Fields::close(json).named(method.response)
}

fn error_response(code: u16, message: impl std::fmt::Display) -> Message {
    Fields::close(failure(code, message)).named("ErrorResponse")
}
