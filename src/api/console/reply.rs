//! What a handler answers, and the headers that go with all of it.

use std::io;

use bytes::Bytes;
use futures_util::stream::{BoxStream, Stream, StreamExt};
use http::header::{
    CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, LOCATION, REFERRER_POLICY,
    SET_COOKIE,
};
use http::{HeaderName, HeaderValue, Method, StatusCode};
use serde_json::json;

use super::layout;
use super::prelude::*;
use crate::api::http::reply::{self, Response, status_of, with_status};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const HTML: &str = "text/html;charset=UTF-8";

pub enum Reply {
    Page(Markup),
    Dialog(Markup),
    /// A piece for the script to put into the page.
    Part(Markup),
    /// The script shows the notice, and goes to `to` or else refreshes the page.
    Done {
        notice: String,
        to: Option<String>,
    },
    /// The script loads `to`, or else the page again.
    Cookie {
        cookie: String,
        to: Option<String>,
    },
    File {
        name: String,
        pieces: BoxStream<'static, io::Result<Bytes>>,
    },
    Redirect(String),
    /// A refusal in the console's own words.
    Failure(StatusCode, String),
    Refusal(Error),
}

impl Reply {
    pub fn done(notice: impl Into<String>) -> Result<Self> {
        Ok(Self::Done { notice: notice.into(), to: None })
    }

    pub fn go(to: String, notice: impl Into<String>) -> Result<Self> {
        Ok(Self::Done { notice: notice.into(), to: Some(to) })
    }

    pub fn mistake(message: &str) -> Result<Self> {
        Ok(Self::Failure(StatusCode::BAD_REQUEST, message.to_owned()))
    }

    /// The time goes between the name's `stem` and its `extension`.
    pub fn file(
        stem: &str,
        time_ms: u64,
        extension: &str,
        pieces: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
    ) -> Result<Self> {
        let time = timestamp(time_ms).strftime("%Y%m%dT%H%M%SZ");
        Ok(Self::File { name: format!("{stem}-{time}.{extension}"), pieces: pieces.boxed() })
    }

    pub fn into_response(self, v: &Visit) -> Result<Response> {
        let mut response = match self {
            Self::Page(page) => reply::bytes(HTML, page.0),
            Self::Dialog(dialog) => reply::json(&json!({ "dialog": dialog.0 })),
            Self::Part(part) => reply::json(&json!({ "part": part.0 })),
            Self::Done { notice, to } => reply::json(&json!({ "notice": notice, "to": to })),
            Self::Cookie { cookie, to } => {
                with(SET_COOKIE, &cookie, reply::json(&json!({ "reload": true, "to": to })))?
            }
            Self::File { name, pieces } => {
                let file = reply::stream("application/octet-stream", pieces);
                with(CONTENT_DISPOSITION, &format!("attachment;filename={name}"), file)?
            }
            Self::Redirect(to) => redirect(&to)?,
            Self::Failure(status, message) => failure(v, status, &message),
            Self::Refusal(error) => {
                crate::metrics::note_refusal(&error);
                failure(v, status_of(&error), &v.language.explain(&error))
            }
        };
        let headers = response.headers_mut();
        headers.insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
        headers.insert(REFERRER_POLICY, HeaderValue::from_static("same-origin"));
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        Ok(response)
    }
}

pub fn redirect(to: &str) -> Result<Response> {
    with(LOCATION, to, with_status(StatusCode::SEE_OTHER, reply::text("")))
}

fn with(name: HeaderName, value: &str, mut response: Response) -> Result<Response> {
    response.headers_mut().insert(name, value.try_into().map_err(Error::internal)?);
    Ok(response)
}

fn failure(v: &Visit, status: StatusCode, message: &str) -> Response {
    let response = match v.call.head.method {
        Method::GET => reply::bytes(HTML, layout::failure(v, status, message).0),
        _ => reply::json(&json!({ "error": message })),
    };
    with_status(status, response)
}

/// A step of an action. Submitting it repeats the request, with the fields of `body` added.
pub struct Dialog<'a> {
    title: &'a str,
    /// `None` where there is only something to read.
    button: Option<&'a str>,
    is_last: bool,
    is_dangerous: bool,
    is_wide: bool,
}

impl<'a> Dialog<'a> {
    pub fn new(title: &'a str, button: &'a str) -> Self {
        Self { title, button: Some(button), is_last: true, is_dangerous: false, is_wide: false }
    }

    pub fn dangerous(title: &'a str, button: &'a str) -> Self {
        Self::new(title, button).dangerous_if(true)
    }

    pub fn dangerous_if(self, is_dangerous: bool) -> Self {
        Self { is_dangerous, ..self }
    }

    /// Another dialog follows before anything is changed.
    pub fn leading_on(self) -> Self {
        Self { is_last: false, ..self }
    }

    pub fn wide(self) -> Self {
        Self { is_wide: true, ..self }
    }

    pub fn only_to_read(self, is_so: bool) -> Self {
        Self { button: self.button.filter(|_| !is_so), ..self }
    }

    pub fn show(self, v: &Visit, body: Markup) -> Result<Reply> {
        Ok(Reply::Dialog(html! {
            form.wide[self.is_wide] method="post" {
                h2 id="dialog-title" { (self.title) }
                div.body { (body) }
                (hidden("confirmed", self.is_last))
                (error_slot())
                footer {
                    button type="button" data-close autofocus[self.is_dangerous] {
                        @if self.button.is_some() { (v.t("Cancel", "取消")) } @else { (v.t("Close", "关闭")) }
                    }
                    @if let Some(button) = self.button {
                        button.primary.danger[self.is_dangerous] type="submit" { (button) }
                    }
                }
            }
        }))
    }
}
