//! Who is calling, and what they may do. Every operation asks here for each key that it touches.

use std::fmt;
use std::mem::discriminant;
use std::net::IpAddr;
use std::sync::Arc;

use crate::model::{
    Accounts, Author, CONFIG_AREA, ConfigKey, DEFAULT_GROUP, DEFAULT_NAMESPACE, Error, LOCK_AREA,
    NAMING_AREA, Name, Namespace, PasswordHash, Result, Rights, ServiceKey, User,
};
use crate::state::State;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Read,
    Write,
}

#[derive(Clone, Copy, Debug)]
pub enum Resource<'a> {
    Config(&'a ConfigKey),
    Service(&'a ServiceKey),
    /// Its name and description: readable with any grant inside it, and an administrator's to change.
    Namespace(&'a Namespace),
    /// Locks have no namespace and no group. Grants name them as if they were in the default ones.
    Lock(&'a str),
    /// What only an administrator may touch.
    Server,
}

/// Proof that a user knew a password. It is worth something only while that password stands.
pub(super) struct Login {
    pub name: Name,
    pub password: PasswordHash,
    pub state: Arc<State>,
}

impl Login {
    pub fn user<'a>(&self, accounts: &'a Accounts) -> Option<&'a User> {
        accounts.users.get(&self.name).map(|user| &**user).filter(|it| it.password == self.password)
    }
}

#[derive(Clone)]
enum Standing {
    Nobody,
    User(Arc<Login>),
    Trusted,
}

/// Its answers follow the accounts as they are now, so whatever waits or pushes keeps it and asks again.
#[derive(Clone)]
pub struct Caller {
    ip: IpAddr,
    standing: Standing,
}

impl Caller {
    /// May do everything: anyone while authentication is off, or the server itself.
    pub fn trusted(ip: IpAddr) -> Self {
        Self { ip: ip.to_canonical(), standing: Standing::Trusted }
    }

    /// The server at its own work.
    pub fn server() -> Self {
        Self::trusted(std::net::Ipv4Addr::LOCALHOST.into())
    }

    /// May do nothing.
    pub fn nobody(ip: IpAddr) -> Self {
        Self { ip: ip.to_canonical(), standing: Standing::Nobody }
    }

    pub(super) fn logged_in(ip: IpAddr, login: Arc<Login>) -> Self {
        Self { ip: ip.to_canonical(), standing: Standing::User(login) }
    }

    pub fn ip(&self) -> IpAddr {
        self.ip
    }

    pub fn user(&self) -> Option<&Name> {
        match &self.standing {
            Standing::User(login) => Some(&login.name),
            Standing::Nobody | Standing::Trusted => None,
        }
    }

    pub fn may(&self, action: Action, resource: Resource<'_>) -> bool {
        let login = match &self.standing {
            Standing::Nobody => return false,
            Standing::Trusted => return true,
            Standing::User(login) => login,
        };
        let view = login.state.view();
        let Some(user) = login.user(&view.accounts) else { return false };
        if user.is_admin() {
            return true;
        }
        let roles = view.accounts.roles_of(user);
        let (area, key) = match resource {
            Resource::Config(key) => (CONFIG_AREA, key.parts()),
            Resource::Service(key) => (NAMING_AREA, key.parts()),
            Resource::Lock(name) => (LOCK_AREA, [DEFAULT_NAMESPACE, DEFAULT_GROUP, name]),
            Resource::Namespace(name) if action == Action::Read => {
                let mut grants = roles.flat_map(|role| role.grants.keys());
                return grants.any(|grant| grant.reaches_into(name.as_str()));
            }
            Resource::Namespace(_) | Resource::Server => return false,
        };
        let needed = if action == Action::Read { Rights::Read } else { Rights::Write };
        let mut grants = roles.flat_map(|role| role.candidates(key));
        grants.any(|it| [needed, Rights::Both].contains(&it.rights) && it.covers(area, key))
    }

    pub fn require(&self, action: Action, resource: Resource<'_>) -> Result<()> {
        if self.may(action, resource) {
            return Ok(());
        }
        let verb = if action == Action::Read { "read" } else { "change" };
        let lack = match resource {
            Resource::Config(key) => format!("no permission to {verb} config {key}"),
            Resource::Service(key) => format!("no permission to {verb} service {key}"),
            Resource::Namespace(name) => format!("no permission to {verb} namespace {name}"),
            Resource::Lock(name) => format!("no permission to use lock {name:.100}"),
            Resource::Server => "this takes an administrator".to_owned(),
        };
        Err(denied(lack))
    }

    /// For a batch of listeners. SDKs put all of theirs into one, so a forbidden entry must not fail the others.
    pub fn keep_readable<T>(
        &self,
        batch: &mut Vec<T>,
        key_of: impl Fn(&T) -> &ConfigKey,
    ) -> Result<()> {
        let is_readable = |entry: &T| self.may(Action::Read, Resource::Config(key_of(entry)));
        if let Some(first) = batch.first().filter(|_| !batch.iter().any(is_readable)) {
            self.require(Action::Read, Resource::Config(key_of(first)))?;
        }
        batch.retain(is_readable);
        Ok(())
    }

    /// For a request that waits: resolves as soon as a change to the accounts makes `check` fail.
    pub async fn loses(&self, check: impl Fn() -> Result<()>) -> Error {
        if let Standing::User(login) = &self.standing {
            let mut changes = login.state.watch_accounts();
            changes.mark_changed();
            while changes.changed().await.is_ok() {
                if let Err(refusal) = check() {
                    return refusal;
                }
            }
        }
        std::future::pending().await
    }

    pub fn is_same_login(&self, other: &Self) -> bool {
        match (&self.standing, &other.standing) {
            (Standing::User(one), Standing::User(other)) => Arc::ptr_eq(one, other),
            (one, other) => discriminant(one) == discriminant(other),
        }
    }

    pub fn author(&self) -> Author {
        Author { user: self.user().map(Name::as_str).unwrap_or_default().into(), ip: self.ip }
    }
}

/// Users search their logs for Nacos's wording.
pub fn denied(lack: impl fmt::Display) -> Error {
    Error::Denied(format!("authorization failed! ({lack})"))
}

impl fmt::Debug for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.author().fmt(f)
    }
}
