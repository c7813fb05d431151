//! Gray release.

use super::poll::{listeners, poll, until_heard};
use super::*;
use crate::support::raw::Raw;

async fn gray(server: &Server, method: &str, route: &str, more: &Fields<'_>) -> Reply {
    call(server, method, &format!("{ADMIN}/gray{route}"), &named("a", more)).await
}

async fn gray_names(server: &Server) -> String {
    column(&data(gray(server, "GET", "/list", &[]).await), "grayName").join(" ")
}

async fn labelled(server: &Server, labels: Value) -> Raw {
    let mut client = Raw::dial(server.grpc_address()).await;
    client.set_up(json!({ "labels": labels })).await;
    client
}

/// Does what an SDK does on each notice, until it holds `wanted` and the server agrees.
async fn follow(client: &mut Raw, held: &mut Value, wanted: &str) {
    loop {
        let entries = json!({ "configListenContexts": [{ "dataId": "a", "group": "G", "md5": held["md5"] }] });
        if client.ok("ConfigBatchListenRequest", entries).await["changedConfigs"] != json!([]) {
            let fetched =
                client.ok("ConfigQueryRequest", json!({ "dataId": "a", "group": "G" })).await;
            assert_ne!(fetched["md5"], held["md5"], "listen and query disagree");
            *held = fetched;
        } else if held["content"] == wanted {
            return;
        } else {
            let push = client.next_push().await;
            client.ack(&push);
        }
    }
}

#[tokio::test]
async fn a_beta_reaches_only_its_addresses_and_then_stops() {
    let mut server = Server::start().await;
    publish(&server, "a", "a").await;
    let own_ip = detail(&server, "a", &[]).await["createIp"].as_str().unwrap().to_owned();
    let start = |server: &Server, ips: &str| {
        request("POST", CONFIGS, &named("a", &[("content", "beta")]))
            .header("betaips", ips)
            .try_send(server.address)
    };
    start(&server, "127.9.9.9, [::1]").await.unwrap();
    assert_eq!(get(&server, "a").await.unwrap(), "a");

    let waiting = tokio::spawn(poll(&format!("a|G|{MD5_OF_A};")).try_send(server.address));
    until_heard(&server, "a").await;
    start(&server, &own_ip).await.unwrap();
    assert_eq!(waiting.await.unwrap().unwrap().text(), "a%02G%01\n");

    server.restart().await;
    let read = call(&server, "GET", CONFIGS, &named("a", &[])).await;
    assert_eq!((read.text(), read.headers["isbeta"].as_bytes()), ("beta", &b"true"[..]));
    assert_eq!(data(call(&server, "GET", "/v2/cs/config", &named("a", &[])).await), "beta");
    assert_eq!(
        data(call(&server, "GET", "/v3/client/cs/config", &named("a", &[])).await)["beta"],
        true
    );
    assert_eq!(detail(&server, "a", &[]).await["content"], "a");

    let beta = named("a", &[("beta", "true")]);
    for path in [CONFIGS, "/v3/admin/cs/config/beta"] {
        start(&server, &own_ip).await.unwrap();
        let shown = data(call(&server, "GET", path, &beta).await);
        assert_eq!(
            [&shown["content"], &shown["betaIps"], &shown["grayName"]],
            ["beta", &own_ip, "beta"]
        );
        assert_eq!(data(call(&server, "DELETE", path, &beta).await), true);
        assert_eq!(get(&server, "a").await.unwrap(), "a");
    }
    assert_eq!(data(call(&server, "GET", CONFIGS, &beta).await), Value::Null);
    assert_refused(&call(&server, "GET", "/v3/admin/cs/config/beta", &beta).await, 404, "20004");
}

#[tokio::test]
async fn a_tag_by_name_never_falls_back_but_a_tag_in_a_header_does() {
    let server = Server::start().await;
    let sdk = Raw::connect(&server).await;
    publish(&server, "a", "main").await;
    let blue =
        json!({ "dataId": "a", "group": "G", "content": "a", "additionMap": { "tag": "blue" } });
    sdk.ok("ConfigPublishRequest", blue).await;
    let tagged = |tag| json!({ "dataId": "a", "group": "G", "tag": tag });
    assert_eq!(sdk.ok("ConfigQueryRequest", tagged("blue")).await["content"], "a");
    assert_eq!(sdk.call("ConfigQueryRequest", tagged("red")).await.json["errorCode"], 300);
    for (tag, by_name, by_header) in [("blue", Some("a"), "a"), ("red", None, "main")] {
        assert_eq!(get_with(&server, "a", &[("tag", tag)]).await.as_deref(), by_name);
        let get = request("GET", CONFIGS, &named("a", &[])).header("vipserver-tag", tag);
        assert_eq!(get.send(&server).await.text(), by_header);
    }

    let waiting = poll(&format!("a|G|{MD5_OF_A};")).header("vipserver-tag", "blue");
    let waiting = tokio::spawn(waiting.try_send(server.address));
    until_heard(&server, "a").await;
    publish(&server, "a", "newer").await;
    assert_ne!(listeners(&server, "a").await, json!({}));
    sdk.ok("ConfigRemoveRequest", tagged("blue")).await;
    assert_eq!(waiting.await.unwrap().unwrap().text(), "a%02G%01\n");

    publish_with(&server, "a", "x", &[("tag", "red")]).await;
    call(&server, "DELETE", CONFIGS, &named("a", &[("tag", "red")])).await;
    assert_eq!((gray_names(&server).await, sdk.get("a").await), ("".into(), Some("newer".into())));
}

#[tokio::test]
async fn each_listener_ends_on_the_version_that_is_meant_for_it() {
    let server = Server::start().await;
    let plain = labelled(&server, json!({})).await;
    let go = labelled(&server, json!({ "app_nacos_config_gray_label": "canary" })).await;
    let mut tagged = labelled(&server, json!({ "app_nacos.config.gray.label": "canary" })).await;
    tagged.headers.push(("Vipserver-Tag", "blue".into()));
    let mut clients = [plain, go, tagged].map(|client| (client, Value::Null));
    let mut expect = async |wanted: [&str; 3]| {
        for ((client, held), wanted) in clients.iter_mut().zip(wanted) {
            follow(client, held, wanted).await;
        }
    };
    publish(&server, "a", "main").await;
    expect(["main"; 3]).await;
    let canary = [
        ("grayName", "canary"),
        ("grayRuleExp", "nacos.config.gray.label = x, canary"),
        ("type", "json"),
    ];
    publish_with(&server, "a", "label", &canary).await;
    expect(["main", "label", "label"]).await;
    let over_http = request("GET", CONFIGS, &named("a", &[]))
        .header("gray-labels", "nacos.config.gray.label=x");
    assert_eq!(over_http.send(&server).await.text(), "label");
    publish_with(&server, "a", "tag", &[("tag", "blue")]).await;
    expect(["main", "label", "tag"]).await;
    publish_with(&server, "a", "beta", &[("betaIps", "127.0.0.1")]).await;
    expect(["beta"; 3]).await;
    assert_eq!(gray_names(&server).await, "beta tag_blue canary");
    data(gray(&server, "DELETE", "", &[("grayName", "beta")]).await);
    expect(["main", "label", "tag"]).await;

    assert_eq!(data(gray(&server, "GET", "", &canary[..1]).await)["content"], "label");
    let stale = gray(&server, "POST", "/promote", &[canary[0], ("expectedRevision", "1")]).await;
    assert_refused(&stale, 409, "but is at");
    data(gray(&server, "POST", "/promote", &canary[..1]).await);
    expect(["label", "label", "tag"]).await;
    assert_eq!(
        (gray_names(&server).await, detail(&server, "a", &[]).await["type"].take()),
        ("tag_blue".into(), json!("json"))
    );
    assert_refused(&gray(&server, "POST", "/promote", &canary[..1]).await, 404, "canary of");

    remove(&server, "a").await;
    publish(&server, "a", "again").await;
    expect(["again"; 3]).await;
}

#[tokio::test]
async fn a_bad_rule_is_refused_and_never_reaches_the_main_version() {
    let server = Server::start().await;
    publish(&server, "a", "main").await;
    for number in 0..10 {
        publish_with(&server, "a", "a", &[("tag", &number.to_string())]).await;
    }
    publish_with(&server, "a", "b", &[("tag", "9"), ("casMd5", MD5_OF_A)]).await;
    for (rule, status, cause) in [
        (&[("tag", "10")][..], 400, "limit of 10 gray versions"),
        (&[("tag", "9"), ("casMd5", MD5_OF_A)], 500, "Cas publish fail"),
        (&[("tag", "a b")], 400, "'tag' holds"),
        (&[("betaIps", "127.0.0.1;127.0.0.2")], 400, "is no IP address"),
        (&[("betaIps", ",")], 400, "'betaIps' must list"),
        (&[("grayName", "canary")], 400, "'grayRuleExp' must be written"),
        (&[("grayRuleExp", "a=1,b=2")], 400, "'grayRuleExp' must be written"),
        (&[("grayName", "beta"), ("grayRuleExp", "a=1")], 400, "'grayName' is kept"),
    ] {
        let query = named("a", &[rule, &[("content", "gray")]].concat());
        assert_refused(&call(&server, "POST", CONFIGS, &query).await, status, cause);
    }
    assert_eq!(get(&server, "a").await.unwrap(), "main");
    let in_namespace = data(call(&server, "GET", "/v3/admin/cs/config/gray/list", &[]).await);
    assert_eq!(column(&in_namespace, "dataId"), ["a"; 10]);
}

#[tokio::test]
async fn an_online_restore_brings_back_gray_versions_and_namespaces() {
    const NAMESPACE: &str = "/v3/admin/core/namespace";
    let server = Server::start().await;
    let namespace = async |method, id| {
        data(
            call(&server, method, NAMESPACE, &[("namespaceId", id), ("namespaceName", "Named")])
                .await,
        )
    };
    namespace("POST", "old").await;
    publish_with(&server, "a", "blue", &[("tag", "blue")]).await;
    publish_with(&server, "a", "red", &[("tag", "red")]).await;
    server.command("backup backup @").await.ok();
    namespace("DELETE", "old").await;
    namespace("POST", "new").await;
    publish_with(&server, "a", "a", &[("tenant", "new")]).await;
    publish(&server, "a", "main").await;
    publish_with(&server, "a", "changed", &[("tag", "red")]).await;
    publish_with(&server, "a", "green", &[("tag", "green")]).await;

    server.command("restore backup --prune --yes @").await.ok();
    assert_eq!(
        (gray_names(&server).await, get(&server, "a").await),
        ("tag_blue tag_red".into(), None)
    );
    assert_eq!(get_with(&server, "a", &[("tag", "red")]).await.unwrap(), "red");
    let all = data(call(&server, "GET", &format!("{NAMESPACE}/list"), &[]).await);
    assert_eq!(
        (column(&all, "namespace"), &all[1]["namespaceShowName"]),
        (vec!["public", "old"], &json!("Named"))
    );
}
