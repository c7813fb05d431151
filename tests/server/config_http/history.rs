//! History, rollback and pruning.

use super::*;

async fn history(server: &Server, method: &str, route: &str, more: &Fields<'_>) -> Reply {
    call(server, method, &format!("/v3/admin/cs/history{route}"), &named("a", more)).await
}

async fn versions(server: &Server) -> Value {
    data(history(server, "GET", "/versions", &[("pageSize", "500")]).await)["pageItems"].take()
}

async fn content_at(server: &Server, revision: &str) -> Value {
    data(history(server, "GET", "/version", &[("revision", revision)]).await)["content"].take()
}

#[tokio::test]
async fn a_record_shows_what_an_update_or_a_deletion_replaced() {
    let mut server = Server::start().await;
    let large = "2".repeat(20_000);
    for content in ["1", &large, &large, "3"] {
        publish(&server, "a", content).await;
    }
    let id = detail(&server, "a", &[]).await["id"].as_str().unwrap().to_owned();
    remove(&server, "a").await;
    assert!(server.stop().await.success());
    server.restart().await;

    for (base, list) in
        [("/v1/cs/history", ""), ("/v2/cs/history", "/list"), ("/v3/admin/cs/history", "/list")]
    {
        let ask = async |route: &str, field: (&str, &str)| {
            let reply =
                call(&server, "GET", &format!("{base}{route}"), &named("a", &[field])).await;
            if list.is_empty() { reply.json() } else { data(reply) }
        };
        let rows = ask(list, ("search", "accurate")).await["pageItems"].take();
        assert_eq!(column(&rows, "opType"), ["D", "U", "U", "I"]);
        assert!(rows[0]["srcIp"].as_str().unwrap().starts_with("127."));
        assert!(rows[0]["createdTime"].as_str().unwrap().ends_with("+0000"));
        for (nid, content) in column(&rows, "id").into_iter().zip(["3", &large, "1", "1"]) {
            assert!(ask("", ("nid", nid)).await["content"] == content);
        }
        assert_eq!(ask("/previous", ("id", &id)).await["content"], "3");
    }
    publish(&server, "other", "secret").await;
    let foreign = detail(&server, "other", &[]).await["revision"].to_string();
    assert_eq!(
        call(&server, "GET", "/v1/cs/history", &named("a", &[("nid", &foreign)])).await.text(),
        ""
    );
    assert_refused(&history(&server, "GET", "", &[("nid", &foreign)]).await, 404, "does not exist");
    assert_refused(
        &history(&server, "GET", "/previous", &[("id", &foreign)]).await,
        404,
        "does not exist",
    );
    assert_refused(&history(&server, "GET", "", &[]).await, 400, "'nid' is required");
}

#[tokio::test]
async fn the_last_hundred_versions_are_kept_until_the_setting_is_lowered() {
    let mut server = Server::start().await;
    publish(&server, "a", "1").await;
    let first = detail(&server, "a", &[]).await["revision"].to_string();
    for number in 2..=105 {
        publish(&server, "a", &number.to_string()).await;
    }
    server.restart().await;
    let kept = versions(&server).await;
    let revisions = column(&kept, "id");
    assert_eq!(revisions.len(), 100);
    assert_eq!(
        [content_at(&server, revisions[0]).await, content_at(&server, revisions[99]).await],
        ["105", "6"]
    );
    assert_refused(
        &history(&server, "GET", "/version", &[("revision", &first)]).await,
        404,
        "does not exist",
    );
    let records = data(history(&server, "GET", "/list", &[]).await);
    assert_eq!(
        (&records["totalCount"], column(&records["pageItems"], "id").len()),
        (&json!(99), 99)
    );

    server.variables.push(("NACRE_HISTORY_VERSIONS".into(), "3".into()));
    server.restart().await;
    eventually("pruning", async || {
        (column(&versions(&server).await, "id") == revisions[..3]).then_some(())
    })
    .await;
    assert_eq!(get(&server, "a").await.unwrap(), "105");
}

#[tokio::test]
async fn history_outlives_a_deletion_for_the_set_time() {
    let mut server = Server::start().await;
    let deleted = async |server: &Server| {
        data(call(server, "GET", "/v3/admin/cs/config/list", &[("deleted", "true")]).await)["pageItems"].take()
    };
    publish(&server, "kept", "a").await;
    publish(&server, "a", "a").await;
    remove(&server, "a").await;
    server.restart().await;
    assert_eq!(column(&deleted(&server).await, "dataId"), ["a"]);
    assert_eq!(column(&versions(&server).await, "opType"), ["D", "I"]);

    server.variables.push(("NACRE_HISTORY_AFTER_DELETION".into(), "0s".into()));
    server.restart().await;
    eventually("pruning", async || (deleted(&server).await == json!([])).then_some(())).await;
    server.variables.clear();
    server.restart().await;
    assert_eq!(versions(&server).await, json!([]));
    assert!(get(&server, "kept").await.is_some());
}

#[tokio::test]
async fn a_rollback_is_a_new_version_and_never_deletes() {
    let server = Server::start().await;
    publish_with(&server, "a", "1", &[("type", "json"), ("desc", "first")]).await;
    publish(&server, "a", "2").await;
    remove(&server, "a").await;
    let all = versions(&server).await;
    let [deletion, _, first] = column(&all, "id")[..] else { panic!("{all}") };
    let roll_back = async |more: &Fields<'_>| history(&server, "POST", "/rollback", more).await;

    assert_eq!(data(roll_back(&[("revision", deletion)]).await), true);
    assert_eq!(get(&server, "a").await.unwrap(), "2");
    assert_refused(
        &roll_back(&[("revision", first), ("expectedRevision", first)]).await,
        409,
        "but is at",
    );
    assert_refused(&roll_back(&[("revision", "99")]).await, 404, "version 99");
    assert_eq!(data(roll_back(&[("revision", first)]).await), true);
    let now = detail(&server, "a", &[]).await;
    assert_eq!([&now["content"], &now["type"], &now["desc"]], ["1", "json", "first"]);
    let all = versions(&server).await;
    assert_eq!(column(&all, "opType"), ["U", "I", "D", "U", "I"]);
    assert_eq!(all[0]["note"], format!("rolled back to revision {first}"));
}

#[tokio::test]
async fn recent_changes_interleave_the_configs() {
    let server = Server::start().await;
    for (data_id, content) in [("c", "1"), ("a", "1"), ("b", "1"), ("a", "2"), ("a", "3")] {
        publish(&server, data_id, content).await;
    }
    publish_with(&server, "elsewhere", "1", &[("tenant", "dev")]).await;
    remove(&server, "b").await;
    let recent = async |namespace, count| {
        let query = [("namespaceId", namespace), ("pageSize", count)];
        data(call(&server, "GET", "/v3/admin/cs/history/recent", &query).await)
    };
    assert_eq!(column(&recent("public", "5").await, "dataId"), ["b", "a", "a", "b", "a"]);
    assert_eq!(column(&recent("", "2").await, "dataId"), ["b", "elsewhere"]);
}
