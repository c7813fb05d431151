//! Ephemeral instances across restarts and across nodes.

mod nodes;
mod restarts;

use serde_json::json;

use crate::support::http::Request;
use crate::support::raw::{Raw, at, ports};
use crate::support::{Server, eventually};

const SERVICE: &str = "cart";

/// The instance lasts as long as the connection that is returned.
async fn provide(server: &Server, port: u16) -> Raw {
    let provider = Raw::connect(server).await;
    provider.register(SERVICE, at(port)).await;
    provider
}

async fn deregister(client: &Raw, port: u16) {
    let body =
        json!({ "serviceName": SERVICE, "type": "deregisterInstance", "instance": at(port) });
    client.ok("InstanceRequest", body).await;
}

/// Its timeouts are long, so that a slow machine cannot expire it.
async fn over_http(server: &Server, method: &str, route: &str, port: u16) -> String {
    let patient =
        r#"{"preserved.heart.beat.timeout":"600000","preserved.ip.delete.timeout":"600000"}"#;
    let port = port.to_string();
    let fields =
        [("serviceName", SERVICE), ("ip", "127.0.0.1"), ("port", &port), ("metadata", patient)];
    let reply = Request::new(method, &format!("/v1/ns/{route}")).form(&fields).send(server).await;
    assert_eq!(reply.status, 200, "{}", reply.text());
    reply.text().to_owned()
}

async fn listed(server: &Server) -> Vec<u64> {
    ports(&Raw::connect(server).await.query(SERVICE).await)
}

async fn wait_for_list<'a>(servers: impl IntoIterator<Item = &'a Server>, wanted: &[u64]) {
    for server in servers {
        let what = format!("{} to list {wanted:?}", server.address);
        eventually(&what, async || (listed(server).await == wanted).then_some(())).await;
    }
}

/// The note is written just after the reply, so a test that kills the server waits for this first.
async fn wait_for_note(server: &Server) {
    let marker = format!("marker-{}", fastrand::u64(..));
    let client = Raw::connect(server).await;
    client.register(&marker, at(1)).await;
    eventually("the note", async || {
        let note = std::fs::read(server.data_dir().join("instances.note")).ok()?;
        String::from_utf8_lossy(&note).contains(&marker).then_some(())
    })
    .await;
}
