//! The operations on users, roles and permissions.

use std::sync::Arc;

use super::hashing::adopt_bcrypt;
use super::{Access, Action, Caller, Resource};
use crate::model::{Accounts, Grant, Name, Result, Rights};
use crate::state::{AccountChange, AccountCommand, Command, Outcome};

pub enum Password<'a> {
    Plain(&'a str),
    /// A hash as Nacos stores it.
    Bcrypt(&'a str),
}

pub struct Permission {
    pub role: Name,
    pub resource: Box<str>,
    pub rights: Rights,
}

impl Access {
    pub async fn add_user(
        &self,
        caller: &Caller,
        user: Name,
        password: Password<'_>,
    ) -> Result<()> {
        caller.require(Action::Write, Resource::Server)?;
        user.check_new_user()?;
        let password = match password {
            Password::Plain(text) => self.passwords.hasher.hash(text).await?,
            Password::Bcrypt(hash) => adopt_bcrypt(hash)?,
        };
        self.change(caller, AccountCommand::AddUser { user, password }).await
    }

    /// Users may change their own. It ends all of that user's tokens.
    pub async fn set_password(&self, caller: &Caller, user: Name, password: &str) -> Result<()> {
        if caller.user() != Some(&user) {
            caller.require(Action::Write, Resource::Server)?;
        }
        let password = self.passwords.hasher.hash(password).await?;
        self.propose(caller, AccountCommand::SetPassword { user, password }).await.map(drop)
    }

    pub async fn remove_user(&self, caller: &Caller, user: Name) -> Result<()> {
        self.change(caller, AccountCommand::RemoveUser { user }).await
    }

    /// Makes the role if it is new.
    pub async fn bind(&self, caller: &Caller, role: Name, user: Name) -> Result<()> {
        self.change(caller, AccountCommand::Bind { role, user }).await
    }

    pub async fn unbind(&self, caller: &Caller, role: Name, user: Name) -> Result<()> {
        self.change(caller, AccountCommand::Unbind { role, user }).await
    }

    pub async fn remove_role(&self, caller: &Caller, role: Name) -> Result<()> {
        self.change(caller, AccountCommand::RemoveRole { role }).await
    }

    pub async fn grant(&self, caller: &Caller, permission: Permission) -> Result<()> {
        let Permission { role, resource, rights } = permission;
        let grant = Grant::new(&resource, rights)?;
        self.change(caller, AccountCommand::Grant { role, grant, resource }).await
    }

    pub async fn revoke(&self, caller: &Caller, permission: Permission) -> Result<()> {
        let Permission { role, resource, rights } = permission;
        let grant = Grant::new(&resource, rights)?;
        self.change(caller, AccountCommand::Revoke { role, grant, resource }).await
    }

    pub fn users(&self, caller: &Caller) -> Result<Vec<Name>> {
        Ok(self.accounts(caller)?.users.keys().cloned().collect())
    }

    /// Each role with each of its users, in order.
    pub fn bindings(&self, caller: &Caller) -> Result<Vec<(Name, Name)>> {
        let mut bindings = Vec::new();
        for (name, user) in &self.accounts(caller)?.users {
            bindings.extend(user.roles.iter().map(|role| (role.clone(), name.clone())));
        }
        bindings.sort_unstable();
        Ok(bindings)
    }

    pub fn permissions(&self, caller: &Caller) -> Result<Vec<Permission>> {
        let mut permissions = Vec::new();
        for (name, role) in &self.accounts(caller)?.roles {
            permissions.extend(role.grants.iter().map(|(grant, resource)| Permission {
                role: name.clone(),
                resource: resource.clone(),
                rights: grant.rights,
            }));
        }
        Ok(permissions)
    }

    fn accounts(&self, caller: &Caller) -> Result<Arc<Accounts>> {
        caller.require(Action::Read, Resource::Server)?;
        Ok(self.state.view().accounts.clone())
    }

    async fn change(&self, caller: &Caller, command: AccountCommand) -> Result<()> {
        caller.require(Action::Write, Resource::Server)?;
        self.propose(caller, command).await.map(drop)
    }

    pub(super) async fn propose(&self, by: &Caller, command: AccountCommand) -> Result<Outcome> {
        self.cluster.propose(Command::Account(AccountChange { command, author: by.author() })).await
    }
}
