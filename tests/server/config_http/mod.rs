//! Config and namespaces over HTTP.

mod cluster;
mod content;
mod gray;
mod history;
mod namespaces;
mod poll;
mod search;
mod server;
mod transfer;

use serde_json::{Value, json};

pub use transfer::zip;

use crate::support::http::{Reply, Request, encode};
use crate::support::{Server, eventually};

const CONFIGS: &str = "/v1/cs/configs";
const ADMIN: &str = "/v3/admin/cs/config";
const MD5_OF_A: &str = "0cc175b9c0f1b6a831c399e269772661";

type Fields<'a> = [(&'a str, &'a str)];

/// `group` is sent under the name that it has in the generation of `path`.
fn request(method: &str, path: &str, query: &Fields) -> Request {
    let name = |name| if name == "group" && path.starts_with("/v3/") { "groupName" } else { name };
    let query: Vec<_> = query.iter().map(|&(field, value)| (name(field), value)).collect();
    Request::new(method, &format!("{path}?{}", encode(&query)))
}

async fn call(server: &Server, method: &str, path: &str, query: &Fields<'_>) -> Reply {
    request(method, path, query).send(server).await
}

/// In the group `G`, unless `more` names another.
fn named<'a>(data_id: &'a str, more: &Fields<'a>) -> Vec<(&'a str, &'a str)> {
    [more, &[("dataId", data_id), ("group", "G")]].concat()
}

async fn publish_with(server: &Server, data_id: &str, content: &str, more: &Fields<'_>) {
    let form = [named(data_id, more), vec![("content", content)]].concat();
    let reply = Request::new("POST", CONFIGS).form(&form).send(server).await;
    assert_eq!((reply.status, reply.text()), (200, "true"));
}

async fn publish(server: &Server, data_id: &str, content: &str) {
    publish_with(server, data_id, content, &[]).await;
}

async fn get_with(server: &Server, data_id: &str, more: &Fields<'_>) -> Option<String> {
    let reply = call(server, "GET", CONFIGS, &named(data_id, more)).await;
    assert!(matches!(reply.status, 200 | 404), "{reply:?}");
    (reply.status == 200).then(|| reply.text().to_owned())
}

async fn get(server: &Server, data_id: &str) -> Option<String> {
    get_with(server, data_id, &[]).await
}

async fn remove(server: &Server, data_id: &str) {
    assert_eq!(call(server, "DELETE", CONFIGS, &named(data_id, &[])).await.text(), "true");
}

#[track_caller]
fn assert_refused(reply: &Reply, status: u16, cause: &str) {
    assert!(reply.status == status && reply.text().contains(cause), "{reply:?}");
}

/// What a successful answer has in its envelope.
#[track_caller]
fn data(reply: Reply) -> Value {
    let mut json = reply.json();
    assert!(reply.status == 200 && (json["code"] == 0 || json["code"] == 200), "{reply:?}");
    json["data"].take()
}

async fn detail(server: &Server, data_id: &str, more: &Fields<'_>) -> Value {
    data(call(server, "GET", ADMIN, &named(data_id, more)).await)
}

/// One text field of each item.
#[track_caller]
fn column<'a>(items: &'a Value, field: &str) -> Vec<&'a str> {
    let items = items.as_array().unwrap_or_else(|| panic!("no array: {items}"));
    items.iter().map(|item| item[field].as_str().unwrap()).collect()
}

async fn post_json(server: &Server, path: &str, query: &Fields<'_>, body: Value) -> Reply {
    request("POST", path, query).body("application/json", body.to_string()).send(server).await
}
