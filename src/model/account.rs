//! Users, their roles, and the key that signs their tokens.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use compact_str::CompactString;
use imbl::OrdMap;
use serde::{Deserialize, Serialize};

use super::limits::check_length;
use super::{Error, Result, Role};

/// A value that no log or error may show.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Secret<T>(pub T);

impl<T> fmt::Debug for Secret<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(secret)")
    }
}

/// Argon2 or bcrypt, in the usual text form. It is salted, so it differs each time that a password is set.
pub type PasswordHash = Secret<Arc<str>>;
pub type TokenKey = Secret<[u8; 32]>;

/// Of a user or a role.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Name(CompactString);

impl Name {
    pub const FIRST_ADMIN: Self = Self(CompactString::const_new("nacos"));
    /// Its users may do everything.
    pub const ADMIN_ROLE: Self = Self(CompactString::const_new("ROLE_ADMIN"));

    pub fn new(field: &str, text: &str) -> Result<Self> {
        let text = text.trim();
        if text.is_empty() {
            return Err(Error::missing(field));
        }
        check_length(field, text, 64)?;
        if text.chars().any(char::is_control) {
            return Err(Error::invalid(field, "may not hold control characters"));
        }
        Ok(Self(text.into()))
    }

    pub fn check_new_user(&self) -> Result<()> {
        if self.0.contains(':') {
            let reason = "may not hold a colon, at which HTTP Basic would cut it";
            return Err(Error::invalid("username", reason));
        }
        Ok(())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct User {
    pub password: PasswordHash,
    pub roles: BTreeSet<Name>,
}

impl User {
    pub fn is_admin(&self) -> bool {
        self.roles.contains(&Name::ADMIN_ROLE)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Accounts {
    /// Made with the first administrator.
    pub token_key: Option<TokenKey>,
    pub users: OrdMap<Name, Arc<User>>,
    /// Only those that have grants.
    pub roles: OrdMap<Name, Arc<Role>>,
}

impl Accounts {
    pub fn users_of<'a>(&'a self, role: &'a Name) -> impl Iterator<Item = &'a Name> {
        self.users.iter().filter(|(_, user)| user.roles.contains(role)).map(|(name, _)| name)
    }

    /// A role exists while it has a user or a grant.
    pub fn has_role(&self, role: &Name) -> bool {
        self.roles.contains_key(role) || self.users_of(role).next().is_some()
    }

    pub fn roles_of<'a>(&'a self, user: &'a User) -> impl Iterator<Item = &'a Arc<Role>> {
        user.roles.iter().filter_map(|role| self.roles.get(role))
    }
}
