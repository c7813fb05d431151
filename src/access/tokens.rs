//! Tokens are signed, not stored: any node that has the replicated key can check one, also after a restart.
//!
//! A token is `claims.signature` in URL-safe Base64, and the claims are its expiry and its user. The signature also
//! covers the user's password hash, so a new password or a deletion ends every token at once.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use quick_cache::sync::Cache;
use ring::hmac;

use super::caller::Login;
use crate::model::{Error, Name, PasswordHash, Result, Secret};
use crate::state::State;

const CACHED_TOKENS: usize = 100_000;

pub(super) struct Tokens {
    state: Arc<State>,
    /// Those whose signature was found good, with their expiry.
    verified: Cache<Box<str>, (Arc<Login>, u64)>,
}

impl Tokens {
    pub fn new(state: Arc<State>) -> Self {
        Self { state, verified: Cache::new(CACHED_TOKENS) }
    }

    pub fn issue(&self, login: &Login, expiry_ms: u64) -> Result<Secret<String>> {
        let key = self.key().ok_or_else(|| Error::internal("there is no token key"))?;
        let claims = [&expiry_ms.to_be_bytes(), login.name.as_str().as_bytes()].concat();
        let signature = hmac::sign(&key, &signed_part(&claims, &login.password));
        Ok(Secret(format!("{}.{}", BASE64.encode(claims), BASE64.encode(signature))))
    }

    pub fn check(&self, token: &str, now_ms: u64) -> Result<Arc<Login>> {
        let known = self.verified.get(token).or_else(|| {
            self.verify(token).inspect(|good| self.verified.insert(token.into(), good.clone()))
        });
        match known.filter(|(login, _)| login.user(&self.state.view().accounts).is_some()) {
            Some((login, expiry_ms)) if now_ms < expiry_ms => Ok(login),
            Some(_) => Err(Error::Denied("token expired!".to_owned())),
            None => Err(Error::Denied("token invalid!".to_owned())),
        }
    }

    fn verify(&self, token: &str) -> Option<(Arc<Login>, u64)> {
        let (claims, signature) = token.split_once('.')?;
        let (claims, signature) = (BASE64.decode(claims).ok()?, BASE64.decode(signature).ok()?);
        let (expiry_ms, name) = claims.split_first_chunk()?;
        let name = Name::new("token", str::from_utf8(name).ok()?).ok()?;
        let password = self.state.view().accounts.users.get(&name)?.password.clone();
        hmac::verify(&self.key()?, &signed_part(&claims, &password), &signature).ok()?;
        let login = Login { name, password, state: self.state.clone() };
        Some((Arc::new(login), u64::from_be_bytes(*expiry_ms)))
    }

    fn key(&self) -> Option<hmac::Key> {
        let view = self.state.view();
        view.accounts.token_key.as_ref().map(|key| hmac::Key::new(hmac::HMAC_SHA256, &key.0))
    }
}

fn signed_part(claims: &[u8], password: &PasswordHash) -> Vec<u8> {
    [password.0.as_bytes(), b"\0", claims].concat()
}
