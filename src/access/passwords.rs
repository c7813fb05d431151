//! Checks passwords. The Node SDK sends one with every request, so each verdict is remembered.

use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use quick_cache::sync::Cache;
use ring::hmac;
use tokio::time::{Instant, sleep};

use super::caller::Login;
use super::hashing::{Hasher, LONGEST_PASSWORD};
use super::pace::Pace;
use super::random;
use crate::model::{Error, Name, PasswordHash, Result};
use crate::state::State;

const CACHED_VERDICTS: usize = 10_000;
/// A client with an outdated password repeats it without a pause. That is no new guess, so it slows nobody else.
const REPEAT_PAUSE: Duration = Duration::from_millis(500);

pub(super) struct Passwords {
    pub hasher: Hasher,
    state: Arc<State>,
    /// By a keyed digest of user, hash and password. `None` for a wrong password.
    verdicts: Cache<Box<[u8]>, Option<Arc<Login>>>,
    digest_key: hmac::Key,
    /// By source as well as by user, so that a stranger elsewhere cannot lock anyone out.
    guesses: Pace<(IpAddr, Name)>,
    /// Keeps one source that tries many users from filling the hasher's queue.
    hashes: Pace<IpAddr>,
}

impl Passwords {
    pub fn new(state: Arc<State>) -> Result<Self> {
        Ok(Self {
            hasher: Hasher::new(),
            state,
            verdicts: Cache::new(CACHED_VERDICTS),
            digest_key: hmac::Key::new(hmac::HMAC_SHA256, &random::<32>()?),
            guesses: Pace::new(5, Duration::from_secs(1)),
            hashes: Pace::new(50, Duration::from_millis(200)),
        })
    }

    pub async fn check(&self, ip: IpAddr, user: &str, password: &str) -> Result<Arc<Login>> {
        // The same for an unknown user and a wrong password, in Nacos's words.
        let refusal = || Error::Denied("user not found!".to_owned());
        let name = Name::new("username", user).map_err(|_| refusal())?;
        if password.len() > LONGEST_PASSWORD {
            return Err(refusal());
        }
        let hash = self.state.view().accounts.users.get(&name).map(|user| user.password.clone());
        let parts = [name.as_str(), hash.as_ref().map_or("", |hash| &hash.0), password];
        let digest = hmac::sign(&self.digest_key, parts.join("\0").as_bytes());
        let guesser = (source(ip), name);

        let verdict = match self.verdicts.get(digest.as_ref()) {
            // It waits like a guess, or a quick answer would tell a guesser without the wait.
            Some(Some(login)) => {
                pause(self.guesses.wait(&guesser, Instant::now())?).await;
                Some(login)
            }
            Some(None) => {
                pause(REPEAT_PAUSE).await;
                None
            }
            None => {
                let judge = self.judge(&guesser, password, hash);
                self.verdicts.get_or_insert_async(&Box::from(digest.as_ref()), judge).await?
            }
        };
        verdict
            .filter(|login| login.user(&self.state.view().accounts).is_some())
            .ok_or_else(refusal)
    }

    async fn judge(
        &self,
        guesser: &(IpAddr, Name),
        password: &str,
        hash: Option<PasswordHash>,
    ) -> Result<Option<Arc<Login>>> {
        let ((source, name), now) = (guesser, Instant::now());
        pause(self.guesses.charge(guesser, now)?.max(self.hashes.charge(source, now)?)).await;
        let is_right = self.hasher.verify(password, hash.clone()).await?;
        if !is_right {
            // An unknown name may be a password typed into the wrong field.
            let user = if hash.is_some() { name.as_str() } else { "(unknown)" };
            tracing::warn!(user, from = %source, "a login failed");
            return Ok(None);
        }
        self.guesses.refund(guesser);
        self.hashes.refund(source);
        let state = self.state.clone();
        Ok(hash.map(|password| Arc::new(Login { name: name.clone(), password, state })))
    }
}

/// Even a sleep of no length waits for the timer's next tick.
async fn pause(length: Duration) {
    if !length.is_zero() {
        sleep(length).await;
    }
}

/// One IPv6 host commonly has a whole /64.
fn source(ip: IpAddr) -> IpAddr {
    match ip.to_canonical() {
        IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into(),
        ip => ip,
    }
}
