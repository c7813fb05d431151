//! `nacre.v1.Accounts`.

use std::collections::BTreeMap;

use tonic::Request;

use super::{Replies, Reply, Typed, done, each};
use crate::access::{Password, Permission};
use crate::model::{Name, Result, Rights};
use crate::wire::typed::accounts_server::Accounts;
use crate::wire::typed::{
    BindRequest, Done, GrantRequest, ListRolesRequest, ListUsersRequest, PasswordRequest,
    RemoveRoleRequest, RemoveUserRequest, RoleSummary, UserSummary, role_summary,
};

#[tonic::async_trait]
impl Accounts for Typed {
    type ListUsersStream = Replies<UserSummary>;
    type ListRolesStream = Replies<RoleSummary>;

    async fn list_users(&self, _: Request<ListUsersRequest>) -> Reply<Self::ListUsersStream> {
        let users = self.app.access.users(&self.caller)?;
        let mut all: BTreeMap<_, _> = users.into_iter().map(|user| (user, Vec::new())).collect();
        for (role, user) in self.app.access.bindings(&self.caller)? {
            all.entry(user).or_default().push(role.to_string());
        }
        each(Vec::from_iter(all), |(user, roles)| UserSummary { user: user.to_string(), roles })
    }

    async fn add_user(&self, request: Request<PasswordRequest>) -> Reply<Done> {
        let PasswordRequest { user, password } = request.get_ref();
        let user = Name::new("user", user)?;
        done(self.app.access.add_user(&self.caller, user, Password::Plain(password)).await)
    }

    async fn set_password(&self, request: Request<PasswordRequest>) -> Reply<Done> {
        let PasswordRequest { user, password } = request.get_ref();
        done(self.app.access.set_password(&self.caller, Name::new("user", user)?, password).await)
    }

    async fn remove_user(&self, request: Request<RemoveUserRequest>) -> Reply<Done> {
        let user = Name::new("user", &request.get_ref().user)?;
        done(self.app.access.remove_user(&self.caller, user).await)
    }

    async fn list_roles(&self, _: Request<ListRolesRequest>) -> Reply<Self::ListRolesStream> {
        let mut all = BTreeMap::<Name, RoleSummary>::new();
        for (role, user) in self.app.access.bindings(&self.caller)? {
            all.entry(role).or_default().users.push(user.to_string());
        }
        for Permission { role, resource, rights } in self.app.access.permissions(&self.caller)? {
            let (resource, action) = (resource.into(), rights.name().to_owned());
            let permissions = &mut all.entry(role).or_default().permissions;
            permissions.push(role_summary::Permission { resource, action });
        }
        each(Vec::from_iter(all), |(role, held)| RoleSummary { role: role.to_string(), ..held })
    }

    async fn bind(&self, request: Request<BindRequest>) -> Reply<Done> {
        let (role, user) = binding(request.get_ref())?;
        done(self.app.access.bind(&self.caller, role, user).await)
    }

    async fn unbind(&self, request: Request<BindRequest>) -> Reply<Done> {
        let (role, user) = binding(request.get_ref())?;
        done(self.app.access.unbind(&self.caller, role, user).await)
    }

    async fn remove_role(&self, request: Request<RemoveRoleRequest>) -> Reply<Done> {
        let role = Name::new("role", &request.get_ref().role)?;
        done(self.app.access.remove_role(&self.caller, role).await)
    }

    async fn grant(&self, request: Request<GrantRequest>) -> Reply<Done> {
        done(self.app.access.grant(&self.caller, permission(request.into_inner())?).await)
    }

    async fn revoke(&self, request: Request<GrantRequest>) -> Reply<Done> {
        done(self.app.access.revoke(&self.caller, permission(request.into_inner())?).await)
    }
}

fn binding(BindRequest { role, user }: &BindRequest) -> Result<(Name, Name)> {
    Ok((Name::new("role", role)?, Name::new("user", user)?))
}

fn permission(GrantRequest { role, resource, action }: GrantRequest) -> Result<Permission> {
    let (role, rights) = (Name::new("role", &role)?, Rights::named(&action)?);
    Ok(Permission { role, resource: resource.into(), rights })
}
