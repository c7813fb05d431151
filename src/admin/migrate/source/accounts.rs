//! A source's users, roles and permissions.

use serde_json::Value;

use super::link::Result;
use super::row::Row;
use super::{Dialect, Haul, Source, name};
use crate::model::{DEFAULT_NAMESPACE, Name};
use crate::wire::typed::Done;
use crate::wire::typed::item::Body;
use crate::wire::typed::item_name::Kind;

const PAGE: usize = 1000;
/// Many installations still have the password that they came with.
const ADMIN: &str = "administrators are not copied; here that is nacos, with a password of its own";
const PRESENT: Body = Body::Present(Done {});

impl Source {
    /// `namespaces` are all of the source's.
    pub async fn accounts(&self, namespaces: &[String]) -> Result<Haul> {
        let routes = match self.dialect {
            Dialect::V1 => ["/v1/auth/users", "/v1/auth/roles", "/v1/auth/permissions"],
            Dialect::V3 => ["/v3/auth/user/list", "/v3/auth/role/list", "/v3/auth/permission/list"],
            Dialect::RnacosConsole => return self.rnacos_accounts(namespaces).await,
            Dialect::RnacosOpen => return Ok(Haul::default()),
        };
        let query = [("search", "accurate"), ("username", ""), ("role", "")];
        let list = async |route| self.pages(route, &query, PAGE, Value::clone).await;
        let users = match list(routes[0]).await {
            // Before 1.2 Nacos had none.
            Err(failure) if failure.is_absent() => return Ok(Haul::default()),
            users => users?,
        };
        let (bindings, permissions) = (list(routes[1]).await?, list(routes[2]).await?);
        let (admin_role, first_admin) = (Name::ADMIN_ROLE, Name::FIRST_ADMIN);
        let admins = bindings.iter().filter(|row| row["role"] == admin_role.as_str());
        let admins = admins.map(|row| row.text(&["username"])).chain([first_admin.as_str()]);
        let admins: Vec<_> = admins.collect();

        let mut haul = Haul::default();
        for row in &users {
            let (user, hash) = (row.text(&["username"]), row.text(&["password"]));
            if admins.contains(&user) {
                haul.remarks.push((name(Kind::User, [user]), ADMIN.to_owned()));
            } else {
                haul.add(name(Kind::User, [user]), Body::PasswordHash(hash.to_owned()));
            }
        }
        let mut roles = Vec::new();
        for row in bindings.iter().filter(|row| !admins.contains(&row.text(&["username"]))) {
            roles.push(row.text(&["role"]));
            haul.add(name(Kind::Binding, [row.text(&["role"]), row.text(&["username"])]), PRESENT);
        }
        for row in &permissions {
            let path = ["role", "resource", "action"].map(|field| row.text(&[field]));
            if roles.contains(&path[0]) {
                haul.add(name(Kind::Permission, path), PRESENT);
            } else {
                let remark = "not copied, as no user who is copied has that role";
                haul.remarks.push((name(Kind::Permission, path), remark.to_owned()));
            }
        }
        Ok(haul)
    }

    /// r-nacos gives each user a level and some namespaces. That becomes a role of the user's own.
    async fn rnacos_accounts(&self, namespaces: &[String]) -> Result<Haul> {
        let mut haul = Haul::default();
        for row in self.pages("/user/list", &[], PAGE, Value::clone).await? {
            let user = row.text(&["username"]);
            let has = |level: &str| holds(&row["roles"], level);
            if has("0") || row["enable"] == false {
                let remark = if has("0") { ADMIN } else { "not copied, as it is disabled" };
                haul.remarks.push((name(Kind::User, [user]), remark.to_owned()));
                continue;
            }
            let (role, hash) = (format!("rnacos-{user}"), row.text(&["passwordHash"]).to_owned());
            haul.add(name(Kind::User, [user]), Body::PasswordHash(hash));
            haul.add(name(Kind::Binding, [&*role, user]), PRESENT);
            let action = if has("1") { "rw" } else { "r" };
            for namespace in allowed(&row["namespacePrivilege"], namespaces) {
                let resource = format!("{namespace}:*:*");
                haul.add(name(Kind::Permission, [&*role, &resource, action]), PRESENT);
            }
        }
        Ok(haul)
    }
}

fn holds(list: &Value, item: &str) -> bool {
    list.as_array().is_some_and(|list| list.iter().any(|it| it == item))
}

fn allowed<'a>(privilege: &Value, namespaces: &'a [String]) -> Vec<&'a str> {
    let none_is_barred = privilege["blacklistIsAll"] != true
        && privilege["blacklist"].as_array().is_none_or(Vec::is_empty);
    if privilege["whitelistIsAll"] == true && none_is_barred {
        return vec!["*"];
    }
    let is_in = |list: &str, id: &str| {
        privilege[format!("{list}IsAll")] == true
            || holds(&privilege[list], id)
            || (id == DEFAULT_NAMESPACE && holds(&privilege[list], ""))
    };
    let ids = namespaces.iter().map(String::as_str);
    ids.filter(|id| is_in("whitelist", id) && !is_in("blacklist", id)).collect()
}
