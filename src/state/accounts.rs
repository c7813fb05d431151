//! The commands that change users, roles and permissions.

use std::sync::Arc;

use nacre_storage::Frozen;
use serde::{Deserialize, Serialize};

use super::{Edit, Fault, Outcome, View, rows};
use crate::model::{
    Author, Error, Grant, Grants, Name, PasswordHash, Result, Role, Subject, TokenKey, User,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum AccountCommand {
    /// Makes the first administrator and the token key. Of several nodes that propose it, one wins.
    Found {
        password: PasswordHash,
        token_key: TokenKey,
    },
    /// Gives the first administrator its role and this password, whatever has become of it.
    ResetAdmin {
        password: PasswordHash,
    },
    AddUser {
        user: Name,
        password: PasswordHash,
    },
    SetPassword {
        user: Name,
        password: PasswordHash,
    },
    RemoveUser {
        user: Name,
    },
    Bind {
        role: Name,
        user: Name,
    },
    Unbind {
        role: Name,
        user: Name,
    },
    /// Takes it from every user, and drops its grants.
    RemoveRole {
        role: Name,
    },
    Grant {
        role: Name,
        grant: Grant,
        resource: Box<str>,
    },
    Revoke {
        role: Name,
        grant: Grant,
        resource: Box<str>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AccountChange {
    pub command: AccountCommand,
    pub author: Author,
}

impl AccountCommand {
    pub(super) fn apply(self, edit: &mut Edit) -> Result<Outcome> {
        let accounts = edit.view.accounts.clone();
        let existing = |name: &Name| match accounts.users.get(name) {
            Some(user) => Ok(User::clone(user)),
            None => Err(Error::invalid("username", format_args!("is {name}, who does not exist"))),
        };
        let grants_of =
            |role| accounts.roles.get(role).map(|it| it.grants.clone()).unwrap_or_default();
        Ok(match self {
            Self::Found { .. } if accounts.token_key.is_some() => Outcome::Unchanged,
            Self::Found { password, token_key } => {
                edit.put(rows::TOKEN_KEY.to_vec(), &token_key);
                Arc::make_mut(&mut edit.view.accounts).token_key = Some(token_key);
                reset_admin(edit, password)
            }
            Self::ResetAdmin { password } => reset_admin(edit, password),
            Self::AddUser { user, .. } if accounts.users.contains_key(&user) => {
                return Err(Error::Exists(Subject::User, user.to_string()));
            }
            Self::AddUser { user, password } => {
                save_user(edit, user, User { password, roles: Default::default() })
            }
            Self::SetPassword { user, password } => {
                let changed = User { password, ..existing(&user)? };
                save_user(edit, user, changed)
            }
            Self::RemoveUser { user } => match accounts.users.get(&user) {
                None => Outcome::Unchanged,
                Some(found) if found.is_admin() => {
                    return Err(Error::invalid("username", "names an administrator, who stays"));
                }
                Some(_) => {
                    edit.delete(rows::user(&user));
                    Arc::make_mut(&mut edit.view.accounts).users.remove(&user);
                    Outcome::Changed
                }
            },
            Self::Bind { role, .. }
            | Self::Unbind { role, .. }
            | Self::RemoveRole { role }
            | Self::Grant { role, .. }
                if role == Name::ADMIN_ROLE =>
            {
                return Err(Error::invalid("role", format_args!("is {role}, which is fixed")));
            }
            Self::Bind { role, user } => {
                let mut changed = existing(&user)?;
                changed.roles.insert(role);
                save_user(edit, user, changed)
            }
            Self::Unbind { role, user } => unbind(edit, &role, user),
            Self::RemoveRole { role } if !accounts.has_role(&role) => Outcome::Unchanged,
            Self::RemoveRole { role } => {
                accounts.users_of(&role).for_each(|user| _ = unbind(edit, &role, user.clone()));
                save_grants(edit, role, Grants::new());
                Outcome::Changed
            }
            Self::Grant { role, .. } if !accounts.has_role(&role) => {
                return Err(Error::invalid(
                    "role",
                    format_args!("is {role}, which does not exist; give it to a user first"),
                ));
            }
            Self::Grant { role, grant, resource } => {
                let mut grants = grants_of(&role);
                grants.entry(grant).or_insert(resource);
                save_grants(edit, role.clone(), grants)
            }
            Self::Revoke { role, grant, .. } => {
                let mut grants = grants_of(&role);
                grants.remove(&grant);
                save_grants(edit, role.clone(), grants)
            }
        })
    }
}

fn reset_admin(edit: &mut Edit, password: PasswordHash) -> Outcome {
    save_user(edit, Name::FIRST_ADMIN, User { password, roles: [Name::ADMIN_ROLE].into() })
}

fn unbind(edit: &mut Edit, role: &Name, name: Name) -> Outcome {
    let Some(user) = edit.view.accounts.users.get(&name) else { return Outcome::Unchanged };
    let mut user = User::clone(user);
    user.roles.remove(role);
    save_user(edit, name, user)
}

fn save_user(edit: &mut Edit, name: Name, user: User) -> Outcome {
    if edit.view.accounts.users.get(&name).is_some_and(|old| **old == user) {
        return Outcome::Unchanged;
    }
    edit.put(rows::user(&name), &(&name, &user));
    Arc::make_mut(&mut edit.view.accounts).users.insert(name, Arc::new(user));
    Outcome::Changed
}

fn save_grants(edit: &mut Edit, role: Name, grants: Grants) -> Outcome {
    if edit.view.accounts.roles.get(&role).map_or(grants.is_empty(), |old| old.grants == grants) {
        return Outcome::Unchanged;
    }
    if grants.is_empty() {
        edit.delete(rows::grants(&role));
        Arc::make_mut(&mut edit.view.accounts).roles.remove(&role);
    } else {
        edit.put(rows::grants(&role), &(&role, &grants));
        Arc::make_mut(&mut edit.view.accounts).roles.insert(role, Arc::new(Role::new(grants)));
    }
    Outcome::Changed
}

pub(super) fn load(tables: &Frozen, view: &mut View) -> Result<(), Fault> {
    let accounts = Arc::make_mut(&mut view.accounts);
    rows::each(tables, rows::TOKEN_KEY, |key| accounts.token_key = Some(key))?;
    rows::each(tables, rows::USERS, |(name, user)| _ = accounts.users.insert(name, user))?;
    rows::each(tables, rows::GRANTS, |(role, grants)| {
        _ = accounts.roles.insert(role, Arc::new(Role::new(grants)))
    })
}
