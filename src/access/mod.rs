//! Login, tokens, accounts and the audit trail. `docs/security.md` says what they promise.

mod accounts;
mod audit;
mod caller;
mod first_admin;
mod hashing;
mod pace;
mod passwords;
mod tokens;

use std::borrow::Cow;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::rand::{SecureRandom, SystemRandom};

pub use accounts::{Password, Permission};
pub use audit::AuditQuery;
pub use caller::{Action, Caller, Resource, denied};
pub use hashing::adopt_bcrypt;

use crate::cluster::Cluster;
use crate::model::{Error, Result, Secret, wall_ms};
use crate::state::State;
use passwords::Passwords;
use tokens::Tokens;

/// What Nacos hands out while authentication is off.
const NO_TOKEN: &str = "AUTH_DISABLED";

pub struct Policy {
    pub is_on: bool,
    pub token_ttl: Duration,
    /// For the first administrator, who otherwise gets a random one.
    pub admin_password: Option<Secret<String>>,
    pub data_dir: PathBuf,
    /// How many records each trail keeps.
    pub audit_records: u64,
}

pub struct Access {
    policy: Policy,
    state: Arc<State>,
    cluster: Arc<Cluster>,
    tokens: Tokens,
    passwords: Passwords,
}

pub enum Credentials<'a> {
    Token(Cow<'a, str>),
    Password { user: Cow<'a, str>, password: Cow<'a, str> },
}

impl<'a> Credentials<'a> {
    /// Looks where Nacos looks, in its order, and also for HTTP Basic, which suits programs that cannot log in.
    /// `field` gives a named value of the request, empty if it is absent.
    pub fn find(authorization: &'a str, field: impl Fn(&str) -> Cow<'a, str>) -> Self {
        let given = |wanted: &str| {
            let (scheme, value) = authorization.split_once(' ')?;
            scheme.eq_ignore_ascii_case(wanted).then(|| value.trim())
        };
        let token = given("bearer").map_or_else(|| field("accessToken"), Cow::from);
        if !token.is_empty() {
            return Self::Token(token);
        }
        let basic = given("basic").and_then(|text| BASE64_STANDARD.decode(text).ok());
        match basic.as_deref().and_then(|pair| str::from_utf8(pair).ok()?.split_once(':')) {
            Some((user, password)) => Self::Password {
                user: user.to_owned().into(),
                password: password.to_owned().into(),
            },
            None => Self::Password { user: field("username"), password: field("password") },
        }
    }
}

/// The answer to a login.
pub struct Ticket {
    pub token: Secret<String>,
    pub ttl: Duration,
    pub is_admin: bool,
}

impl Access {
    pub fn new(state: Arc<State>, cluster: Arc<Cluster>, policy: Policy) -> Result<Self> {
        let (tokens, passwords) = (Tokens::new(state.clone()), Passwords::new(state.clone())?);
        Ok(Self { policy, state, cluster, tokens, passwords })
    }

    pub fn is_on(&self) -> bool {
        self.policy.is_on
    }

    /// Each adapter calls this once a request, before any operation.
    pub async fn authenticate<'a>(
        &self,
        ip: IpAddr,
        credentials: impl FnOnce() -> Credentials<'a>,
    ) -> Result<Caller> {
        if !self.is_on() {
            return Ok(Caller::trusted(ip));
        }
        let login = match credentials() {
            Credentials::Token(token) => self.tokens.check(&token, wall_ms())?,
            // Boxed, or every request would carry room for it.
            Credentials::Password { user, password } => {
                Box::pin(self.passwords.check(ip, &user, &password)).await?
            }
        };
        Ok(Caller::logged_in(ip, login))
    }

    /// Clients that have credentials log in even when authentication is off, and some stop if that fails.
    pub async fn log_in(&self, ip: IpAddr, user: &str, password: &str) -> Result<Ticket> {
        let ttl = self.policy.token_ttl;
        if !self.is_on() {
            return Ok(Ticket { token: Secret(NO_TOKEN.to_owned()), ttl, is_admin: true });
        }
        let login = self.passwords.check(ip, user, password).await?;
        let token = self.tokens.issue(&login, wall_ms() + ttl.as_millis() as u64)?;
        let is_admin = Caller::logged_in(ip, login).may(Action::Write, Resource::Server);
        Ok(Ticket { token, ttl, is_admin })
    }
}

fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    let failed = |_| Error::internal("the system gives no random numbers");
    SystemRandom::new().fill(&mut bytes).map_err(failed)?;
    Ok(bytes)
}
