//! Get, publish and delete.

use super::*;
use crate::support::raw::Raw;

#[tokio::test]
async fn content_crosses_protocols_byte_for_byte() {
    let server = Server::start().await;
    let sdk = Raw::connect(&server).await;
    let content = " x=🦀\r\n+%&%41\r\n\n";
    publish(&server, "a", content).await;
    assert_eq!(sdk.get("a").await.unwrap(), content);
    sdk.publish("b", content).await;
    for tenant in ["", "public"] {
        assert_eq!(get_with(&server, "b", &[("tenant", tenant)]).await.unwrap(), content);
    }
    for _ in 0..2 {
        remove(&server, "b").await;
    }
    assert_eq!(sdk.get("b").await, None);
    let missing = call(&server, "GET", CONFIGS, &named("b", &[])).await;
    assert_eq!((missing.status, missing.text()), (404, "config data not exist\n"));
}

#[tokio::test]
async fn headers_describe_the_content() {
    let server = Server::start().await;
    let more = [("content", "a"), ("type", "html"), ("encryptedDataKey", "a2V5")];
    assert_eq!(call(&server, "POST", CONFIGS, &named("a", &more)).await.text(), "true");
    let headers = call(&server, "GET", CONFIGS, &named("a", &[])).await.headers;
    assert_eq!(headers["content-type"], "text/plain;charset=UTF-8");
    assert_eq!(headers["config-type"], "html");
    assert_eq!(headers["content-md5"], MD5_OF_A);
    assert_eq!(headers["encrypted-data-key"], "a2V5");
    assert!(headers["last-modified"].to_str().unwrap().ends_with(" GMT"));
}

#[tokio::test]
async fn a_swap_needs_the_current_md5() {
    let server = Server::start().await;
    publish(&server, "a", "a").await;
    let swap = |content| {
        let query = named("a", &[("content", content)]);
        request("POST", CONFIGS, &query).header("casmd5", MD5_OF_A).send(&server)
    };
    assert_eq!(swap("b").await.text(), "true");
    assert_refused(&swap("c").await, 500, "Cas publish fail");
    let in_query = named("a", &[("content", "c"), ("casMd5", MD5_OF_A)]);
    assert_refused(&call(&server, "POST", CONFIGS, &in_query).await, 500, "Cas publish fail");
    assert_eq!(get(&server, "a").await.unwrap(), "b");
}

#[tokio::test]
async fn bad_input_is_named_and_changes_nothing() {
    let server = Server::start_with(&[("NACRE_MAX_CONFIG_SIZE", "100")]).await;
    publish(&server, "a", "a").await;
    let long = "x".repeat(129);
    for (field, value, cause) in [
        ("dataId", "", "'dataId' is required"),
        ("dataId", "a/b", "'dataId' holds '/'"),
        ("group", " ", "'group' is required"),
        ("tenant", "a.b", "'namespace' holds '.'"),
        ("content", " \n", "'content' is required"),
        ("content", &long, "the limit is 100"),
        ("desc", &long, "'desc' is longer"),
        ("config_tags", "1,2,3,4,5,6", "'config_tags' has more"),
    ] {
        let query = named("a", &[(field, value), ("content", "b")]);
        assert_refused(&call(&server, "POST", CONFIGS, &query).await, 400, cause);
    }
    let latin = Request::new("POST", "/v1/cs/configs?dataId=a&group=G&content=%E9");
    assert_refused(&latin.send(&server).await, 400, "'content' is not UTF-8");
    assert_eq!(get(&server, "a").await.unwrap(), "a");
}

#[tokio::test]
async fn every_generation_reads_what_another_wrote() {
    let server = Server::start().await;
    let dev = [("namespaceId", "dev")];
    let more = [
        dev[0],
        ("content", "a"),
        ("type", "yaml"),
        ("configTags", "x,y"),
        ("desc", "主要"),
        ("use", "u"),
    ];
    for path in ["/v2/cs/config", ADMIN] {
        assert_eq!(data(call(&server, "POST", path, &named("a", &more)).await), true);
        assert_eq!(get_with(&server, "a", &[("tenant", "dev")]).await.unwrap(), "a");
        assert_eq!(data(call(&server, "GET", "/v2/cs/config", &named("a", &dev)).await), "a");
        let read = data(call(&server, "GET", "/v3/client/cs/config", &named("a", &dev)).await);
        assert_eq!([&read["content"], &read["md5"], &read["contentType"]], ["a", MD5_OF_A, "yaml"]);
        let new = detail(&server, "a", &dev).await;
        assert_eq!(
            [&new["namespaceId"], &new["groupName"], &new["configTags"]],
            ["dev", "G", "x,y"]
        );
        let old =
            call(&server, "GET", CONFIGS, &named("a", &[dev[0], ("show", "all")])).await.json();
        assert_eq!(
            [&old["tenant"], &old["group"], &old["desc"], &old["content"]],
            ["dev", "G", "主要", "a"]
        );
        assert_eq!(
            data(call(&server, "GET", "/v1/cs/configs/catalog", &named("a", &dev)).await)["use"],
            "u"
        );
        assert_eq!(data(call(&server, "DELETE", path, &named("a", &dev)).await), true);
    }
    for (path, status) in [("/v2/cs/config", 404), (ADMIN, 404), ("/v3/client/cs/config", 200)] {
        assert_refused(
            &call(&server, "GET", path, &named("a", &dev)).await,
            status,
            r#""code":20004"#,
        );
    }
    assert_eq!(call(&server, "GET", CONFIGS, &named("a", &[("show", "all")])).await.text(), "");
    let no_group = call(&server, "GET", ADMIN, &[("dataId", "a")]).await;
    assert_refused(&no_group, 400, "'groupName' is required");
    assert_eq!(no_group.json()["code"], 10000);
}

#[tokio::test]
async fn configs_are_deleted_by_id() {
    let server = Server::start().await;
    publish(&server, "kept", "a").await;
    for path in [CONFIGS, "/v3/admin/cs/config/batch"] {
        publish(&server, "a", "a").await;
        let ids = format!("{},999,", detail(&server, "a", &[]).await["id"].as_str().unwrap());
        let delete = async |ids: &str| {
            call(&server, "DELETE", path, &[("delType", "ids"), ("ids", ids)]).await
        };
        assert_refused(&delete("").await, 400, "'ids' is required");
        assert_refused(&delete(&format!("{ids}x")).await, 400, "'ids' must be");
        assert_eq!(data(delete(&ids).await), true);
        assert_eq!(get(&server, "a").await, None);
    }
    assert!(get(&server, "kept").await.is_some());
}

#[tokio::test]
async fn a_write_can_expect_a_revision_or_no_config() {
    let server = Server::start().await;
    let write = async |method, content, revision: &str| {
        call(
            &server,
            method,
            ADMIN,
            &named("a", &[("content", content), ("expectedRevision", revision)]),
        )
        .await
    };
    assert_refused(&write("POST", "a", "7").await, 409, "does not exist");
    assert_eq!(data(write("POST", "a", "0").await), true);
    assert_refused(&write("POST", "b", "0").await, 400, "already exists");
    let first = detail(&server, "a", &[]).await["revision"].to_string();
    assert_eq!(data(write("POST", "b", &first).await), true);
    assert_refused(&write("POST", "c", &first).await, 409, "but is at");
    assert_refused(&write("DELETE", "", &first).await, 409, "but is at");
    assert_eq!(get(&server, "a").await.unwrap(), "b");
}

#[tokio::test]
async fn a_batch_makes_all_of_its_writes_or_none() {
    let mut server = Server::start_with(&[("NACRE_MAX_CONFIG_SIZE", "100")]).await;
    publish(&server, "old", "a").await;
    publish(&server, "b", "a").await;
    let batch = async |mut last: Value| {
        last["groupName"] = "G".into();
        let new = json!({ "dataId": "new", "groupName": "G", "content": "1" });
        let old = json!({ "dataId": "old", "groupName": "G", "remove": true });
        post_json(&server, "/v3/admin/cs/config/batch", &[], json!([new, old, last])).await
    };
    for (last, status, cause) in [
        (json!({ "dataId": "b", "content": "2", "expectedRevision": 99 }), 409, "public/G/b"),
        (
            json!({ "dataId": "b", "content": "" }),
            400,
            "hold public/G/b, where 'content' is required",
        ),
        (json!({ "dataId": "new", "content": "2" }), 400, "twice"),
        (json!({ "dataId": "b", "content": "x".repeat(100) }), 400, "101 bytes together"),
    ] {
        assert_refused(&batch(last).await, status, cause);
        assert_eq!(
            (get(&server, "new").await, get(&server, "old").await),
            (None, Some("a".into()))
        );
    }
    assert_eq!(
        data(batch(json!({ "dataId": "b", "content": "2", "casMd5": MD5_OF_A })).await),
        true
    );
    server.restart().await;
    let all = [get(&server, "new").await, get(&server, "old").await, get(&server, "b").await];
    assert_eq!(all, [Some("1".into()), None, Some("2".into())]);
}
