//! Users, roles and permissions.

use std::collections::BTreeSet;

use super::prelude::*;
use crate::access::{Password, Permission};
use crate::model::{Name, Rights};

fn name(v: &Visit, field: &str) -> Result<Name> {
    Name::new(field, &v.text(field)?)
}

fn front(v: &Visit, is_roles: bool, action: Markup, body: Markup) -> Result<Reply> {
    let body = html! {
        (tabs([
            (v.url("/users", &[]), v.t("Users", "用户"), !is_roles),
            (v.url("/roles", &[]), v.t("Roles and permissions", "角色与权限"), is_roles),
        ]))
        @if !v.app.access.is_on() {
            (notice("warn", v.t(
                "Authentication is off, so none of this is enforced until the server starts with --auth on.",
                "未开启鉴权。以 --auth on 启动服务器后，这些设置才会生效。",
            )))
        }
        (body)
    };
    Section::Access.front(v, action, body)
}

/// A name with a button that takes it away.
fn chip(text: Markup, to: String, label: &str) -> Markup {
    html! { span.chip { (text) button type="button" data-post=(to) aria-label=(label) title=(label) { "×" } } }
}

fn binding(v: &Visit, role: &Name, user: &Name, shown: &Name) -> Markup {
    let to = url("/role/unbind", &[("role", role.as_str()), ("user", user.as_str())]);
    chip(html! { (shown) }, to, &say!(v, "Take {role} from {user}", "移除 {user} 的角色 {role}"))
}

pub async fn users(v: &Visit<'_>) -> Result<Reply> {
    let page = v.paging()?.cut(v.app.access.users(&v.caller)?);
    let bindings = v.app.access.bindings(&v.caller)?;
    let rows = html! {
        @for user in &page.items {
            @let to = |path| url(path, &[("user", user.as_str())]);
            tr {
                td { strong { (user) } }
                td.prose { @for (role, _) in bindings.iter().filter(|it| it.1 == *user) { (binding(v, role, user, role)) } }
                td.actions {
                    (action(to("/role/bind"), v.t("Add role", "添加角色")))
                    (action(to("/user/password"), v.t("Set password", "设置密码")))
                    @if !bindings.iter().any(|it| it.0 == Name::ADMIN_ROLE && it.1 == *user) {
                        (dangerous_action(to("/user/delete"), v.t("Delete", "删除")))
                    }
                }
            }
        }
    };
    let body = html! {
        @if page.total == 0 {
            (empty(v.t("No users yet", "还没有用户"), v.t("Give each person and each application its own.", "建议为每个人和每个应用分别创建用户。")))
        } @else {
            (table(v, &[v.t("User", "用户"), v.t("Roles", "角色"), ""], rows))
            (pager(v, page.total)?)
        }
    };
    front(v, false, main_action(url("/user/create", &[]), v.t("New user", "新建用户")), body)
}

fn rights(v: &Visit, rights: Rights) -> &'static str {
    match rights {
        Rights::Read => v.t("read", "只读"),
        Rights::Write => v.t("write", "只写"),
        Rights::Both => v.t("read and write", "读写"),
    }
}

pub async fn roles(v: &Visit<'_>) -> Result<Reply> {
    let (bindings, permissions) =
        (v.app.access.bindings(&v.caller)?, v.app.access.permissions(&v.caller)?);
    let roles = bindings.iter().map(|it| &it.0).chain(permissions.iter().map(|it| &it.role));
    let page = v.paging()?.cut(BTreeSet::from_iter(roles));
    let rows = html! {
        @for &role in &page.items {
            @let to = |path| url(path, &[("role", role.as_str())]);
            @let is_admin = *role == Name::ADMIN_ROLE;
            tr {
                td { strong { (role) } }
                td.prose { @for (_, user) in bindings.iter().filter(|it| it.0 == *role) { (binding(v, role, user, user)) } }
                td.prose {
                    @if is_admin { span.muted { (v.t("Everything", "全部权限")) } }
                    @for it in permissions.iter().filter(|it| it.role == *role) {
                        @let query = [("role", role.as_str()), ("resource", &*it.resource), ("rights", it.rights.name())];
                        (chip(
                            html! { span.mono { (it.resource) } span.muted { (rights(v, it.rights)) } },
                            url("/role/revoke", &query),
                            v.t("Revoke", "撤销"),
                        ))
                    }
                }
                td.actions {
                    (action(to("/role/bind"), v.t("Add user", "添加用户")))
                    @if !is_admin {
                        (action(to("/role/grant"), v.t("Grant", "授权")))
                        (dangerous_action(to("/role/delete"), v.t("Delete", "删除")))
                    }
                }
            }
        }
    };
    let body = html! {
        @if page.total == 0 {
            (empty(v.t("No roles yet", "还没有角色"), v.t("A role gives its users a set of permissions.", "角色用于为用户授予一组权限。")))
        } @else {
            (table(v, &[v.t("Role", "角色"), v.t("Users", "用户"), v.t("Permissions", "权限"), ""], rows))
            (pager(v, page.total)?)
        }
    };
    front(v, true, main_action(url("/role/bind", &[]), v.t("New role", "新建角色")), body)
}

fn password_fields(v: &Visit) -> Markup {
    html! {
        @for (label, name) in [(v.t("Password", "密码"), "password"), (v.t("Password again", "确认密码"), "again")] {
            (field(label, html! { input type="password" name=(name) autocomplete="new-password" required; }))
        }
    }
}

fn passwords_differ(v: &Visit) -> Result<Reply> {
    Reply::mistake(v.t("The two passwords differ.", "两次输入的密码不一致。"))
}

pub async fn add_user(v: &Visit<'_>) -> Result<Reply> {
    if !v.is_confirmed()? {
        let body =
            html! { (required_input(v.t("Name", "用户名"), "user", "")) (password_fields(v)) };
        return Dialog::new(v.t("New user", "新建用户"), v.t("Create", "创建")).show(v, body);
    }
    let (user, password) = (name(v, "user")?, v.exact("password")?);
    if password != v.exact("again")? {
        return passwords_differ(v);
    }
    v.app.access.add_user(&v.caller, user.clone(), Password::Plain(&password)).await?;
    Reply::done(say!(
        v,
        "Created {user}. It may do nothing until it has a role.",
        "已创建 {user}，分配角色后才有权限。"
    ))
}

pub async fn set_password(v: &Visit<'_>) -> Result<Reply> {
    let (user, password) = (name(v, "user")?, v.exact("password")?);
    if !v.is_confirmed()? {
        let effect = v.t(
            "All of this user's logins end at once, and applications need the new password.",
            "该用户的所有登录将立即失效，应用需要改用新密码。",
        );
        return Dialog::new(
            &say!(v, "Set the password of {user}", "设置 {user} 的密码"),
            v.t("Save", "保存"),
        )
        .show(v, html! { (password_fields(v)) p.hint { (effect) } });
    }
    if password != v.exact("again")? {
        return passwords_differ(v);
    }
    v.app.access.set_password(&v.caller, user, &password).await?;
    Reply::done(v.t("The password is changed.", "密码已修改。"))
}

pub async fn remove_user(v: &Visit<'_>) -> Result<Reply> {
    let user = name(v, "user")?;
    if !v.is_confirmed()? {
        let effect = v.t(
            "People and applications that log in with this name lose their access at once.",
            "使用该用户登录的人员和应用将立即失去访问权限。",
        );
        return Dialog::dangerous(
            &say!(v, "Delete the user {user}?", "删除用户 {user}？"),
            v.t("Delete", "删除"),
        )
        .show(v, html! { p { (effect) } });
    }
    v.app.access.remove_user(&v.caller, user.clone()).await?;
    Reply::done(say!(v, "Deleted {user}.", "已删除 {user}。"))
}

/// Asks for whichever of the role and the user the address does not name.
pub async fn bind(v: &Visit<'_>) -> Result<Reply> {
    if !v.is_confirmed()? {
        let users = v.app.access.users(&v.caller)?;
        let mut roles = BTreeSet::from([Name::ADMIN_ROLE]);
        roles.extend(v.app.access.bindings(&v.caller)?.into_iter().map(|(role, _)| role));
        let body = html! {
            @if v.text("role")?.is_empty() {
                (field(v.t("Role, new or existing", "角色（新建或已有）"), html! {
                    input name="role" list="roles" autocomplete="off" required;
                }))
                datalist id="roles" { @for role in roles { option value=(role) {} } }
            }
            @if v.text("user")?.is_empty() {
                (select(v.t("User", "用户"), "user", "", users.iter().map(|it| (it.as_str(), it.as_str()))))
            }
        };
        return Dialog::new(v.t("Give a role to a user", "为用户分配角色"), v.t("Save", "保存"))
            .show(v, body);
    }
    v.app.access.bind(&v.caller, name(v, "role")?, name(v, "user")?).await?;
    Reply::done(v.t("Saved.", "已保存。"))
}

pub async fn unbind(v: &Visit<'_>) -> Result<Reply> {
    let (role, user) = (name(v, "role")?, name(v, "user")?);
    if !v.is_confirmed()? {
        let effect = say!(
            v,
            "{user} loses this role's permissions at once.",
            "{user} 将立即失去该角色的权限。"
        );
        return Dialog::dangerous(
            &say!(v, "Take {role} from {user}?", "移除 {user} 的角色 {role}？"),
            v.t("Remove", "移除"),
        )
        .show(v, html! { p { (effect) } });
    }
    v.app.access.unbind(&v.caller, role, user).await?;
    Reply::done(v.t("Removed.", "已移除。"))
}

fn affected_users(v: &Visit, role: &Name) -> Result<Markup> {
    let bindings = v.app.access.bindings(&v.caller)?;
    let users: Vec<_> =
        bindings.iter().filter(|it| it.0 == *role).map(|it| it.1.as_str()).collect();
    let users = users.join(", ");
    Ok(html! { p {
        @if users.is_empty() {
            (v.t("No user has this role.", "没有用户拥有该角色。"))
        } @else {
            (say!(v, "It takes effect at once for: {users}", "将立即影响以下用户：{users}"))
        }
    } })
}

pub async fn remove_role(v: &Visit<'_>) -> Result<Reply> {
    let role = name(v, "role")?;
    if !v.is_confirmed()? {
        let title =
            say!(v, "Delete the role {role} and its permissions?", "删除角色 {role} 及其权限？");
        return Dialog::dangerous(&title, v.t("Delete", "删除")).show(v, affected_users(v, &role)?);
    }
    v.app.access.remove_role(&v.caller, role.clone()).await?;
    Reply::done(say!(v, "Deleted {role}.", "已删除 {role}。"))
}

fn permission(v: &Visit, resource: &str) -> Result<Permission> {
    let rights = Rights::named(&v.text("rights")?)?;
    Ok(Permission { role: name(v, "role")?, resource: resource.into(), rights })
}

pub async fn grant(v: &Visit<'_>) -> Result<Reply> {
    if !v.is_confirmed()? {
        let role = name(v, "role")?;
        let areas = [
            ("*", v.t("Configs and services", "配置与服务")),
            (crate::model::CONFIG_AREA, Section::Configs.name(v)),
            (crate::model::NAMING_AREA, Section::Services.name(v)),
        ];
        let all_rights =
            [Rights::Read, Rights::Both, Rights::Write].map(|it| (it.name(), rights(v, it)));
        let body = html! {
            div.pair {
                (select(v.t("Of", "资源类型"), "area", "*", areas))
                (select(v.t("Rights", "权限"), "rights", "r", all_rights))
                (required_input(v.t("Namespace ID", "命名空间 ID"), "namespace", v.namespace.as_str()))
                (required_input(v.t("Group", "分组"), "group", "*"))
            }
            (required_input(v.t("Data ID or service name", "Data ID 或服务名"), "name", "*"))
            p.hint { (v.t("* stands for any text.", "* 表示任意文本。")) }
        };
        return Dialog::new(&say!(v, "Grant to {role}", "为 {role} 授权"), v.t("Grant", "授权"))
            .show(v, body);
    }
    let [namespace, group, area, name] =
        [v.text("namespace")?, v.text("group")?, v.text("area")?, v.text("name")?];
    v.app
        .access
        .grant(&v.caller, permission(v, &format!("{namespace}:{group}:{area}/{name}"))?)
        .await?;
    Reply::done(v.t("Granted.", "已授权。"))
}

pub async fn revoke(v: &Visit<'_>) -> Result<Reply> {
    let permission = permission(v, &v.text("resource")?)?;
    if !v.is_confirmed()? {
        let Permission { role, resource, .. } = &permission;
        let title = say!(v, "Revoke {resource} from {role}?", "撤销 {role} 对 {resource} 的权限？");
        return Dialog::dangerous(&title, v.t("Revoke", "撤销")).show(v, affected_users(v, role)?);
    }
    v.app.access.revoke(&v.caller, permission).await?;
    Reply::done(v.t("Revoked.", "已撤销。"))
}
