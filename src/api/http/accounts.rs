//! Users, roles and permissions. The v1 and v3 routes differ only in their paths and wrapping.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Value, json};

use super::router::{Table, route};
use super::{Call, Dialect, Response, reply};
use crate::access::{Password, Permission};
use crate::api::App;
use crate::model::{Name, Paging, Result, Rights, matches_pattern};

pub const V1: Table = (
    Dialect::V1,
    &[
        route!(POST "/v1/auth/users" => add_user),
        route!(PUT "/v1/auth/users" => set_password),
        route!(DELETE "/v1/auth/users" => remove_user),
        route!(GET "/v1/auth/users" => users),
        route!(GET "/v1/auth/users/search" => user_names),
        route!(POST "/v1/auth/roles" => bind),
        route!(DELETE "/v1/auth/roles" => unbind),
        route!(GET "/v1/auth/roles" => roles),
        route!(GET "/v1/auth/roles/search" => role_names),
        route!(POST "/v1/auth/permissions" => grant),
        route!(DELETE "/v1/auth/permissions" => revoke),
        route!(GET "/v1/auth/permissions" => permissions),
    ],
);

pub const V3: Table = (
    Dialect::Result,
    &[
        route!(POST "/v3/auth/user" => add_user),
        route!(PUT "/v3/auth/user" => set_password),
        route!(DELETE "/v3/auth/user" => remove_user),
        route!(GET "/v3/auth/user/list" => users),
        route!(GET "/v3/auth/user/search" => user_names),
        route!(POST "/v3/auth/role" => bind),
        route!(DELETE "/v3/auth/role" => unbind),
        route!(GET "/v3/auth/role/list" => roles),
        route!(GET "/v3/auth/role/search" => role_names),
        route!(POST "/v3/auth/permission" => grant),
        route!(DELETE "/v3/auth/permission" => revoke),
        route!(GET "/v3/auth/permission/list" => permissions),
    ],
);

async fn add_user(app: &App, call: &Call) -> Result<Response> {
    let plain = call.params.exact("password")?.unwrap_or_default();
    let hash = call.params.text("passwordHash")?;
    let password = if hash.is_empty() { Password::Plain(&plain) } else { Password::Bcrypt(&hash) };
    app.access.add_user(&call.caller, name(call, "username")?, password).await?;
    Ok(done(call, "create user ok!"))
}

async fn set_password(app: &App, call: &Call) -> Result<Response> {
    call.params.required("newPassword")?;
    let password = call.params.exact("newPassword")?.unwrap_or_default();
    app.access.set_password(&call.caller, name(call, "username")?, &password).await?;
    Ok(done(call, "update user ok!"))
}

async fn remove_user(app: &App, call: &Call) -> Result<Response> {
    app.access.remove_user(&call.caller, name(call, "username")?).await?;
    Ok(done(call, "delete user ok!"))
}

async fn users(app: &App, call: &Call) -> Result<Response> {
    let (users, is_wanted) = (app.access.users(&call.caller)?, filter(call, "username")?);
    // Nacos shows the hash here.
    let item = |user| json!({ "username": user, "password": "" });
    page(call, users.into_iter().filter(is_wanted).map(item))
}

async fn user_names(app: &App, call: &Call) -> Result<Response> {
    names(call, "username", app.access.users(&call.caller)?)
}

async fn bind(app: &App, call: &Call) -> Result<Response> {
    app.access.bind(&call.caller, name(call, "role")?, name(call, "username")?).await?;
    Ok(done(call, "add role ok!"))
}

async fn unbind(app: &App, call: &Call) -> Result<Response> {
    let role = name(call, "role")?;
    if call.params.text("username")?.is_empty() {
        app.access.remove_role(&call.caller, role).await?;
    } else {
        app.access.unbind(&call.caller, role, name(call, "username")?).await?;
    }
    Ok(done(call, "delete role ok!"))
}

async fn roles(app: &App, call: &Call) -> Result<Response> {
    let (wants_role, wants_user) = (filter(call, "role")?, filter(call, "username")?);
    let mut bindings = app.access.bindings(&call.caller)?;
    bindings.retain(|(role, user)| wants_role(role) && wants_user(user));
    page(call, bindings.iter().map(|(role, user)| json!({ "role": role, "username": user })))
}

async fn role_names(app: &App, call: &Call) -> Result<Response> {
    names(call, "role", app.access.bindings(&call.caller)?.into_iter().map(|(role, _)| role))
}

async fn grant(app: &App, call: &Call) -> Result<Response> {
    app.access.grant(&call.caller, permission(call)?).await?;
    Ok(done(call, "add permission ok!"))
}

async fn revoke(app: &App, call: &Call) -> Result<Response> {
    app.access.revoke(&call.caller, permission(call)?).await?;
    Ok(done(call, "delete permission ok!"))
}

async fn permissions(app: &App, call: &Call) -> Result<Response> {
    let (permissions, is_wanted) = (app.access.permissions(&call.caller)?, filter(call, "role")?);
    let item = |it: &Permission| json!({ "role": it.role, "resource": it.resource, "action": it.rights.name() });
    page(call, permissions.iter().filter(|it| is_wanted(&it.role)).map(item))
}

fn name(call: &Call, field: &str) -> Result<Name> {
    Name::new(field, &call.params.text(field)?)
}

fn permission(call: &Call) -> Result<Permission> {
    Ok(Permission {
        role: name(call, "role")?,
        resource: call.params.required("resource")?.into(),
        rights: Rights::named(&call.params.required("action")?)?,
    })
}

fn filter(call: &Call, field: &str) -> Result<impl Fn(&Name) -> bool + use<>> {
    let wanted = call.params.text(field)?.into_owned();
    let is_blurred = call.params.text("search")?.eq_ignore_ascii_case("blur");
    Ok(move |name: &Name| {
        wanted.is_empty()
            || wanted == name.as_str()
            || is_blurred && matches_pattern(&wanted, name.as_str())
    })
}

fn names(call: &Call, field: &str, all: impl IntoIterator<Item = Name>) -> Result<Response> {
    let pattern = format!("*{}*", call.params.text(field)?);
    let found = all.into_iter().filter(|name| matches_pattern(&pattern, name.as_str()));
    Ok(found_reply(call, &BTreeSet::from_iter(found)))
}

fn page(call: &Call, items: impl Iterator<Item = Value>) -> Result<Response> {
    let (number, size) = (call.params.integer("pageNo")?, call.params.integer("pageSize")?);
    let paging = Paging::new(number.unwrap_or(1), size.unwrap_or(100).max(1));
    let page = paging.cut(items);
    let body = json!({
        "totalCount": page.total,
        "pageNumber": paging.number,
        "pagesAvailable": page.total.div_ceil(paging.size),
        "pageItems": page.items,
    });
    Ok(found_reply(call, &body))
}

fn is_v1(call: &Call) -> bool {
    call.head.uri.path().contains("/v1/")
}

fn found_reply(call: &Call, data: &impl Serialize) -> Response {
    if is_v1(call) { reply::json(data) } else { reply::result(data) }
}

fn done(call: &Call, sentence: &str) -> Response {
    if is_v1(call) { reply::enveloped(200, None, &sentence) } else { reply::result(&sentence) }
}
