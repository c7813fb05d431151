//! Requests to a source: its address, logging in, trying again, and unwrapping its answers.

use std::fmt;
use std::str::FromStr;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::{RequestBuilder, StatusCode, Url};
use serde_json::Value;
use tokio::sync::RwLock;

use super::row::Row;
use crate::admin::outbound;

pub const RNACOS_CONSOLE: &str = "/rnacos/api/console/v2";
const PATIENCE: Duration = Duration::from_secs(60);
const PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(900)];
/// A source that fails this many requests in a row is down, whatever its port says.
const MOST_FAULTS_IN_A_ROW: u32 = 200;

pub type Query<'a> = [(&'a str, &'a str)];
pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Nothing more can be read.
    #[error("{0}")]
    Lost(String),
    #[error("the source answered {0}: {1}")]
    Refused(StatusCode, String),
    #[error("the source denied it: {0}; --from-user must name one of its administrators")]
    Denied(String),
    #[error("{0}")]
    Odd(String),
}

impl Failure {
    /// The route or the thing is not there.
    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Refused(status, _) if [404, 405, 410, 501].contains(&status.as_u16()))
    }
}

#[derive(Clone)]
pub struct Address(Url);

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected an address such as http://nacos:8848";
        let url = match text.contains("://") {
            true => Url::parse(text),
            false if text.contains(':') => Url::parse(&format!("http://{text}")),
            false => Url::parse(&format!("http://{text}:8848")),
        };
        let url =
            url.ok().filter(|url| ["http", "https"].contains(&url.scheme())).ok_or(EXPECTED)?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("give the user with --from-user, and the password in NACRE_FROM_PASSWORD");
        }
        Ok(Self(url))
    }
}

impl Address {
    /// Where the API may start. The URL may be that of a page of the console.
    pub(super) fn context_paths(&self) -> Vec<&str> {
        match self.0.path().trim_end_matches("index.html").trim_end_matches('/') {
            "" => vec!["/nacos", ""],
            given => vec![given],
        }
    }
}

/// The host and port, by which later runs know the source again.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (host, port) = (self.0.host_str(), self.0.port_or_known_default());
        write!(f, "{}:{}", host.unwrap_or_default(), port.unwrap_or_default())
    }
}

pub struct Credentials {
    pub user: String,
    pub password: String,
}

pub struct Link {
    client: reqwest::Client,
    origin: String,
    context: String,
    credentials: Option<Credentials>,
    token: RwLock<String>,
    faults_in_a_row: AtomicU32,
}

pub struct Answer {
    pub headers: http::HeaderMap,
    pub text: String,
}

impl Link {
    pub fn new(address: &Address, credentials: Option<Credentials>) -> anyhow::Result<Self> {
        Ok(Self {
            client: outbound::client(PATIENCE)?,
            origin: address.0.origin().ascii_serialization(),
            context: String::new(),
            credentials,
            token: RwLock::default(),
            faults_in_a_row: AtomicU32::new(0),
        })
    }

    /// Routes follow this path from now on.
    pub fn enter(&mut self, context: &str) {
        context.clone_into(&mut self.context);
    }

    fn url(&self, route: &str) -> String {
        [&*self.origin, &self.context, route].concat()
    }

    pub async fn log_in(&self) -> Result<()> {
        *self.token.write().await = self.new_token().await?;
        Ok(())
    }

    async fn new_token(&self) -> Result<String> {
        let Some(Credentials { user, password }) = &self.credentials else {
            return Ok(String::new());
        };
        let post = async |route, password: &str| {
            let form = [("username", &**user), ("password", password)];
            unwrap(&send(self.client.post(self.url(route)).form(&form)).await?.text)
        };
        let ticket = if self.context == RNACOS_CONSOLE {
            post("/login/login", &BASE64_STANDARD.encode(password)).await
        } else {
            match post("/v3/auth/user/login", password).await {
                Err(Failure::Lost(cause)) => Err(Failure::Lost(cause)),
                // Nacos 3 answers v1 with a fault, which says less than its first answer.
                Err(first) => match post("/v1/auth/users/login", password).await {
                    Err(_) if !first.is_absent() => Err(first),
                    second => second,
                },
                ticket => ticket,
            }
        };
        match ticket {
            Ok(ticket) => Ok(ticket.text(&["accessToken", "token"]).to_owned()),
            Err(failure) if failure.is_absent() => Err(failure),
            Err(Failure::Odd(words)) if words.contains("CAPTCHA") => Err(Failure::Lost(
                "its console asks for a captcha; start it with RNACOS_CONSOLE_ENABLE_CAPTCHA=false"
                    .into(),
            )),
            Err(Failure::Denied(words) | Failure::Odd(words) | Failure::Refused(_, words)) => {
                let advice = "check --from-user and NACRE_FROM_PASSWORD";
                Err(Failure::Lost(format!("the login as {user} failed: {words}; {advice}")))
            }
            Err(lost) => Err(lost),
        }
    }

    /// The body of a route, whatever its status.
    pub async fn peek(&self, route: &str) -> Result<String> {
        match send(self.client.get(self.url(route))).await {
            Ok(answer) => Ok(answer.text),
            Err(lost @ Failure::Lost(_)) => Err(lost),
            Err(_) => Ok(String::new()),
        }
    }

    pub async fn offers(&self, route: &str, query: &Query<'_>) -> Result<bool> {
        match self.get(route, query).await {
            Err(lost @ Failure::Lost(_)) => Err(lost),
            answer => Ok(answer.is_ok()),
        }
    }

    /// The JSON of a route, out of its envelope. An empty body is null.
    pub async fn get(&self, route: &str, query: &Query<'_>) -> Result<Value> {
        self.request(route, query, |answer| unwrap(&answer.text)).await
    }

    /// As `get`, with null for what does not exist.
    pub async fn find(&self, route: &str, query: &Query<'_>) -> Result<Value> {
        match self.get(route, query).await {
            Err(Failure::Refused(StatusCode::NOT_FOUND, _)) => Ok(Value::Null),
            other => other,
        }
    }

    pub async fn request<T>(
        &self,
        route: &str,
        query: &Query<'_>,
        read: impl Fn(Answer) -> Result<T>,
    ) -> Result<T> {
        let (mut pauses, mut may_log_in) = (PAUSES.iter(), self.credentials.is_some());
        loop {
            let token = self.token.read().await.clone();
            let mut request = self.client.get(self.url(route)).query(query);
            if !token.is_empty() {
                request = request.bearer_auth(&token).header("token", &token);
            }
            let outcome = send(request).await.and_then(&read);
            let may_pass = match &outcome {
                Err(Failure::Lost(_)) => true,
                Err(Failure::Refused(status, _)) => {
                    [409, 429, 500, 502, 503, 504].contains(&status.as_u16())
                }
                // A token may run out during a long migration.
                Err(Failure::Denied(_)) if std::mem::take(&mut may_log_in) => {
                    let mut latest = self.token.write().await;
                    if *latest == token {
                        *latest = self.new_token().await?;
                    }
                    continue;
                }
                _ => false,
            };
            if !may_pass {
                self.faults_in_a_row.store(0, Relaxed);
                return outcome;
            }
            if self.faults_in_a_row.fetch_add(1, Relaxed) >= MOST_FAULTS_IN_A_ROW {
                return outcome.map_err(|failure| Failure::Lost(failure.to_string()));
            }
            match pauses.next() {
                Some(pause) => tokio::time::sleep(*pause).await,
                None => return outcome,
            }
        }
    }
}

async fn send(request: RequestBuilder) -> Result<Answer> {
    let lost = |error| Failure::Lost(outbound::describe(error));
    let mut response = request.send().await.map_err(lost)?;
    let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
    let text = String::from_utf8(response.bytes().await.map_err(lost)?.into())
        .map_err(|_| Failure::Odd("the answer is not UTF-8 text".to_owned()))?;
    match status {
        StatusCode::OK => Ok(Answer { headers, text }),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(Failure::Denied(words(&text))),
        _ if status.is_redirection() => {
            let to = headers.get(http::header::LOCATION).and_then(|it| it.to_str().ok());
            Err(Failure::Refused(status, format!("go to {}", to.unwrap_or_default())))
        }
        _ => Err(Failure::Refused(status, words(&text))),
    }
}

/// The gist of an error's body.
fn words(body: &str) -> String {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let said = [json.text(&["data"]), json.text(&["message"]), json.text(&["code"]), body];
    said.iter().find(|it| !it.is_empty()).unwrap_or(&"").trim().chars().take(200).collect()
}

fn unwrap(body: &str) -> Result<Value> {
    if body.trim().is_empty() {
        return Ok(Value::Null);
    }
    let mut json: Value = serde_json::from_str(body)
        .map_err(|_| Failure::Odd(format!("the answer is not JSON: {}", words(body))))?;
    match (json["success"].as_bool(), json["code"].as_i64()) {
        (None, None) => Ok(json),
        (Some(true), _) | (None, Some(0 | 200)) => Ok(json["data"].take()),
        _ if ["NO_LOGIN", "NO_PERMISSION"].contains(&json.text(&["code"])) => {
            Err(Failure::Denied(words(body)))
        }
        _ => Err(Failure::Odd(format!("the source says {}: {}", json["code"], words(body)))),
    }
}
