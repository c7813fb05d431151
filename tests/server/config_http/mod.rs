//! Config and namespaces over HTTP.

mod content;
mod poll;

use crate::support::Server;
use crate::support::http::{Reply, Request, encode};

const CONFIGS: &str = "/v1/cs/configs";
const MD5_OF_A: &str = "0cc175b9c0f1b6a831c399e269772661";

type Fields<'a> = [(&'a str, &'a str)];

fn request(method: &str, path: &str, query: &Fields) -> Request {
    Request::new(method, &format!("{path}?{}", encode(query)))
}

async fn call(server: &Server, method: &str, path: &str, query: &Fields<'_>) -> Reply {
    request(method, path, query).send(server).await
}

/// In the group `G`, unless `more` names another.
fn named<'a>(data_id: &'a str, more: &Fields<'a>) -> Vec<(&'a str, &'a str)> {
    [more, &[("dataId", data_id), ("group", "G"), ("groupName", "G")]].concat()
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
