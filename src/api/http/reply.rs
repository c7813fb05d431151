//! Responses, and how each generation of the API reports an error.

use std::io;

use bytes::buf::Chain;
use bytes::{Buf, Bytes};
use futures_util::{Stream, TryStreamExt};
use http::header::{CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, Method, StatusCode};
use http_body::Frame;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Either, Full, StreamBody};
use serde::Serialize;
use serde_json::json;

use crate::api::json::Json;
use crate::model::{Error, Page, Paging, Subject};

type Parts = Chain<Chain<Bytes, Bytes>, Bytes>;
type Body = Either<Full<Parts>, UnsyncBoxBody<Parts, io::Error>>;
pub type Response = http::Response<Body>;

pub const TEXT: &str = "text/plain;charset=UTF-8";
pub const JSON: &str = "application/json;charset=UTF-8";

pub fn bytes(media_type: &'static str, body: impl Into<Bytes>) -> Response {
    of_type(media_type, Either::Left(Full::new(one_part(body.into()))))
}

/// Sends the parts without copying them, so that many replies can share a large one.
pub fn joined(media_type: &'static str, [start, middle, end]: [Bytes; 3]) -> Response {
    of_type(media_type, Either::Left(Full::new(start.chain(middle).chain(end))))
}

pub fn stream(
    media_type: &'static str,
    pieces: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
) -> Response {
    let frames = pieces.map_ok(|piece| Frame::data(one_part(piece)));
    of_type(media_type, Either::Right(StreamBody::new(frames).boxed_unsync()))
}

fn one_part(bytes: Bytes) -> Parts {
    bytes.chain(Bytes::new()).chain(Bytes::new())
}

fn of_type(media_type: &'static str, body: Body) -> Response {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    // Users' text must never be taken for a page.
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

pub fn text(body: impl Into<Bytes>) -> Response {
    bytes(TEXT, body)
}

pub fn json(value: &impl Serialize) -> Response {
    let mut json = Json::default();
    json.value(value);
    bytes(JSON, json.0)
}

/// The envelope of v2 and v3.
pub fn result(data: &impl Serialize) -> Response {
    enveloped(0, Some("success"), data)
}

/// The envelope of the v1 routes that Nacos made for its console.
pub fn rest(data: &impl Serialize) -> Response {
    enveloped(200, None, data)
}

pub fn page<T: Serialize>(page: Page<T>, paging: Paging) -> impl Serialize {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Paged<T> {
        total_count: usize,
        page_number: usize,
        pages_available: usize,
        page_items: Vec<T>,
    }
    Paged {
        total_count: page.total,
        page_number: paging.number,
        pages_available: page.total.div_ceil(paging.size.max(1)),
        page_items: page.items,
    }
}

pub fn enveloped(code: u32, message: Option<&str>, data: &impl Serialize) -> Response {
    let mut json = Json::default();
    json.raw(r#"{"code":"#)
        .value(&code)
        .raw(r#","message":"#)
        .value(&message)
        .raw(r#","data":"#)
        .value(data)
        .raw("}");
    bytes(JSON, json.0)
}

pub fn with_status(status: StatusCode, mut response: Response) -> Response {
    *response.status_mut() = status;
    response
}

pub fn no_route(method: &Method, path: &str) -> Response {
    with_status(StatusCode::NOT_FOUND, text(format!("no such route: {method} {path}\n")))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// A status and plain text.
    V1,
    /// A status and the envelope of v2 and v3.
    Result,
}

impl Dialect {
    pub fn refusal(self, error: &Error) -> Response {
        let (status, message) = (status_of(error), error.to_string());
        let response = match (self, error) {
            (_, Error::Denied(_)) => {
                json(&json!({ "status": 403, "error": "Forbidden", "message": message }))
            }
            (Self::V1, _) => text(message),
            (Self::Result, _) => {
                let (code, summary) = result_code(error);
                enveloped(code, Some(summary), &message)
            }
        };
        with_status(status, response)
    }
}

pub fn status_of(error: &Error) -> StatusCode {
    match error {
        Error::Missing(_) | Error::Invalid { .. } | Error::Exists(..) | Error::NotEmpty(..) => {
            StatusCode::BAD_REQUEST
        }
        Error::Unsupported(_) => StatusCode::BAD_REQUEST,
        Error::Denied(_) => StatusCode::FORBIDDEN,
        Error::NotFound(..) => StatusCode::NOT_FOUND,
        Error::Conflict(_) => StatusCode::CONFLICT,
        // Nacos answers a lost compare-and-swap with 500, and clients are written for that.
        Error::Stale | Error::Internal(_) => StatusCode::INTERNAL_SERVER_ERROR,
        Error::Overloaded(_) | Error::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
    }
}

fn result_code(error: &Error) -> (u32, &'static str) {
    match error {
        Error::Missing(_) => (10000, "parameter missing"),
        Error::Denied(_) => (10001, "access denied"),
        Error::Invalid { .. } | Error::Unsupported(_) => (20002, "parameter validate error"),
        Error::NotFound(Subject::Instance, _) => (21003, "instance not found"),
        Error::NotFound(Subject::Service, _) => (21008, "service not exist"),
        Error::NotFound(Subject::Namespace, _) => (22001, "namespace not exist"),
        Error::NotFound(..) => (20004, "resource not found"),
        Error::Exists(Subject::Service, _) => (21007, "service already exist"),
        Error::Exists(Subject::Namespace, _) => (22002, "namespace already exist"),
        Error::NotEmpty(Subject::Service, _) => (21009, "service delete failure"),
        Error::Exists(..) | Error::NotEmpty(..) | Error::Stale | Error::Conflict(_) => {
            (20005, "resource conflict")
        }
        Error::Overloaded(_) | Error::Unavailable(_) | Error::Internal(_) => {
            (30000, "server error")
        }
    }
}
