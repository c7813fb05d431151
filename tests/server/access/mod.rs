//! Authentication, authorisation, the audit trail and TLS.

mod accounts;
mod audit;
mod cluster;
mod connections;
mod console;
mod login;
mod tls;
mod walk;

use serde_json::{Value, json};

use crate::support::Server;
use crate::support::http::{Reply, Request, encode};
use crate::support::raw::Raw;

const ADMIN_PASSWORD: &str = "tide-pool-7";
const GUARDED: [(&str, &str); 2] = [("NACRE_AUTH", "on"), ("NACRE_ADMIN_PASSWORD", ADMIN_PASSWORD)];
const CONFIGS: &str = "/v1/cs/configs";
const USERS: &str = "/v1/auth/users";
const ROLES: &str = "/v1/auth/roles";
const PERMISSIONS: &str = "/v1/auth/permissions";

type Fields<'a> = [(&'a str, &'a str)];

async fn start_with(more: &Fields<'_>) -> Server {
    Server::start_with(&[&GUARDED, more].concat()).await
}

async fn start() -> Server {
    start_with(&[]).await
}

fn request(method: &str, path: &str, query: &Fields) -> Request {
    Request::new(method, &format!("{path}?{}", encode(query)))
}

fn login(user: &str, password: &str) -> Request {
    Request::new("POST", "/v1/auth/login").form(&[("username", user), ("password", password)])
}

fn password_of(user: &str) -> String {
    format!("{user}-shell-9")
}

fn config(data_id: &str) -> [(&str, &str); 2] {
    [("dataId", data_id), ("group", "G")]
}

struct User<'a> {
    server: &'a Server,
    token: String,
}

impl<'a> User<'a> {
    async fn log_in(server: &'a Server, name: &str, password: &str) -> Self {
        let reply = login(name, password).send(server).await;
        assert_eq!(reply.status, 200, "{reply:?}");
        Self { server, token: reply.json()["accessToken"].as_str().unwrap().to_owned() }
    }

    async fn admin(server: &'a Server) -> Self {
        Self::log_in(server, "nacos", ADMIN_PASSWORD).await
    }

    /// Adds a user with a role of the same name, which has these resources and actions.
    async fn add(&self, name: &str, grants: &Fields<'_>) -> Self {
        self.ok("POST", USERS, &[("username", name), ("password", &password_of(name))]).await;
        self.ok("POST", ROLES, &[("role", name), ("username", name)]).await;
        for &(resource, action) in grants {
            self.permission("POST", name, resource, action).await;
        }
        Self::log_in(self.server, name, &password_of(name)).await
    }

    async fn permission(&self, method: &str, role: &str, resource: &str, action: &str) {
        let fields = [("role", role), ("resource", resource), ("action", action)];
        self.ok(method, PERMISSIONS, &fields).await;
    }

    async fn send(&self, request: Request) -> Reply {
        request.header("accesstoken", &self.token).send(self.server).await
    }

    async fn call(&self, method: &str, path: &str, query: &Fields<'_>) -> Reply {
        self.send(request(method, path, query)).await
    }

    async fn ok(&self, method: &str, path: &str, query: &Fields<'_>) -> Reply {
        let reply = self.call(method, path, query).await;
        assert_eq!(reply.status, 200, "{method} {path}: {reply:?}");
        reply
    }

    async fn publish(&self, data_id: &str, content: &str) -> Reply {
        self.call("POST", CONFIGS, &[&config(data_id)[..], &[("content", content)]].concat()).await
    }

    async fn get(&self, data_id: &str) -> Reply {
        self.call("GET", CONFIGS, &config(data_id)).await
    }

    async fn audit(&self, query: &Fields<'_>) -> Value {
        self.ok("GET", "/v3/admin/core/audit", query).await.json()["data"].take()
    }

    async fn connect(&self) -> Raw {
        let mut client = Raw::connect(self.server).await;
        client.headers.push(("accessToken", self.token.clone()));
        client
    }
}

fn listen(data_ids: &[&str]) -> Value {
    let entries = data_ids.iter().map(|id| json!({ "dataId": id, "group": "G" }));
    json!({ "listen": true, "configListenContexts": entries.collect::<Vec<_>>() })
}

#[track_caller]
fn assert_refused(reply: &Reply, status: u16, cause: &str) {
    assert!(reply.status == status && reply.text().contains(cause), "{reply:?}");
}
