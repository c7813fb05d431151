//! Namespaces.

use super::*;
use crate::support::raw::{Raw, at};

const V1: &str = "/v1/console/namespaces";
const V3: &str = "/v3/admin/core/namespace";

async fn listed(server: &Server) -> Value {
    data(call(server, "GET", V1, &[]).await)
}

#[tokio::test]
async fn v1_creates_changes_and_deletes() {
    let mut server = Server::start().await;
    let dev = [("customNamespaceId", "dev"), ("namespaceName", "开发"), ("namespaceDesc", "d")];
    let exists = [dev[0], ("checkNamespaceIdExist", "true")];
    assert_eq!(call(&server, "GET", V1, &exists).await.text(), "false");
    for answer in ["true", "false"] {
        assert_eq!(call(&server, "POST", V1, &dev).await.text(), answer);
    }
    assert_eq!(call(&server, "GET", V1, &exists).await.text(), "true");
    let renamed = [("namespace", "dev"), ("namespaceShowName", "Dev"), ("namespaceDesc", "new")];
    assert_eq!(call(&server, "PUT", V1, &renamed).await.text(), "true");
    publish(&server, "a", "a").await;
    server.restart().await;

    let entry = |id, name, description, configs, kind| json!({ "namespace": id, "namespaceShowName": name, "namespaceDesc": description, "quota": 200, "configCount": configs, "type": kind });
    let dev = entry("dev", "Dev", "new", 0, 2);
    assert_eq!(listed(&server).await, json!([entry("", "public", "", 1, 0), dev]));
    assert_eq!(
        call(&server, "GET", V1, &[("show", "all"), ("namespaceId", "dev")]).await.json(),
        dev
    );
    assert_eq!(call(&server, "DELETE", V1, &[("namespaceId", "dev")]).await.text(), "true");
    assert_eq!(call(&server, "POST", V1, &[("namespaceName", "unnamed")]).await.text(), "true");
    let lengths: Vec<_> =
        column(&listed(&server).await, "namespace").iter().map(|id| id.len()).collect();
    assert_eq!(lengths, [0, 36]);
}

#[tokio::test]
async fn v2_and_v3_do_the_same_in_their_envelope() {
    let server = Server::start().await;
    for (path, default) in [("/v2/console/namespace", ""), (V3, "public")] {
        let ask = async |method, id, name| {
            call(&server, method, path, &[("namespaceId", id), ("namespaceName", name)]).await
        };
        let check = async || {
            data(call(&server, "GET", &format!("{V3}/check"), &[("namespaceId", "dev")]).await)
        };
        assert_eq!(data(ask("POST", "dev", "one").await), true);
        assert_eq!(data(ask("PUT", "dev", "two").await), true);
        for (method, id, name, status, cause) in [
            ("POST", "dev", "x", 400, "22002"),
            ("POST", "public", "x", 400, "22002"),
            ("POST", "a.b", "x", 400, "'namespace' holds '.'"),
            ("POST", "new", "a#b", 400, "'namespaceName' may not hold"),
            ("POST", "new", "", 400, "'namespaceName' is required"),
            ("PUT", "new", "x", 404, "22001"),
            ("GET", "new", "", 404, "22001"),
            ("PUT", "public", "x", 400, "default namespace"),
            ("DELETE", "public", "", 400, "default namespace"),
            ("DELETE", "", "", 400, "'namespaceId' is required"),
        ] {
            assert_refused(&ask(method, id, name).await, status, cause);
        }
        assert_eq!(data(ask("GET", "dev", "").await)["namespaceShowName"], "two");
        let all = data(call(&server, "GET", &format!("{path}/list"), &[]).await);
        assert_eq!((column(&all, "namespace"), check().await), (vec![default, "dev"], json!(1)));
        assert_eq!(data(ask("DELETE", "dev", "").await), true);
        assert_eq!(check().await, 0);
    }
}

#[tokio::test]
async fn a_namespace_that_holds_anything_is_listed_and_cannot_be_deleted() {
    let server = Server::start().await;
    publish_with(&server, "a", "a", &[("tenant", "configs")]).await;
    publish_with(&server, "a", "a", &[("tenant", "grays"), ("tag", "blue")]).await;
    let sdk = Raw::connect(&server).await;
    let register = json!({ "namespace": "services", "serviceName": "s", "type": "registerInstance", "instance": at(1) });
    sdk.ok("InstanceRequest", register).await;
    let ids = ["configs", "grays", "services"];
    assert_eq!(column(&listed(&server).await, "namespace")[1..], ids);
    for id in ids {
        assert_refused(
            &call(&server, "DELETE", V1, &[("namespaceId", id)]).await,
            400,
            "is not empty",
        );
        call(&server, "DELETE", CONFIGS, &named("a", &[("tenant", id)])).await;
    }
    drop(sdk);
    eventually("empty namespaces to go", async || {
        (column(&listed(&server).await, "namespace") == [""]).then_some(())
    })
    .await;
}
