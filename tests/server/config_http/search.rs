//! Lists of configs.

use super::*;

#[tokio::test]
async fn each_filter_narrows_the_list() {
    let server = Server::start().await;
    publish_with(&server, "db.yml", "连接池: 8", &[("type", "yaml"), ("appName", "shop")]).await;
    publish_with(&server, "db.json", "{}", &[("type", "json"), ("config_tags", "x, y")]).await;
    publish_with(&server, "web.yml", &("#".repeat(20_000) + "连接池"), &[("group", "G2")]).await;
    publish_with(&server, "db.yml", "a", &[("tenant", "dev")]).await;
    for (mode, field, value, wanted) in [
        ("accurate", "dataId", "", &["db.json", "db.yml", "web.yml"][..]),
        ("accurate", "dataId", "db.yml", &["db.yml"]),
        ("accurate", "dataId", "db*", &[]),
        ("accurate", "group", "G", &["db.json", "db.yml"]),
        ("blur", "dataId", "db", &[]),
        ("blur", "dataId", "*.yml", &["db.yml", "web.yml"]),
        ("blur", "group", "*2", &["web.yml"]),
        ("blur", "appName", "shop", &["db.yml"]),
        ("blur", "config_tags", "y,z", &["db.json"]),
        ("blur", "types", "json,yaml", &["db.json", "db.yml"]),
        ("blur", "config_detail", "接池", &["db.yml", "web.yml"]),
        ("blur", "tenant", "dev", &["db.yml"]),
    ] {
        let query = [("search", mode), (field, value)];
        let v1 = call(&server, "GET", CONFIGS, &query).await.json();
        let v2 = call(&server, "GET", "/v2/cs/config/searchDetail", &query).await.json();
        let v3 = data(call(&server, "GET", "/v3/admin/cs/config/list", &query).await);
        for page in [v1, v2, v3] {
            assert_eq!(column(&page["pageItems"], "dataId"), wanted, "{query:?}");
        }
    }
    let page = call(&server, "GET", CONFIGS, &[("search", "blur"), ("tenant", "dev")]).await.json();
    let item = &page["pageItems"][0];
    assert_eq!([&item["content"], &item["md5"], &item["tenant"]], ["a", MD5_OF_A, "dev"]);
    assert!(item["id"].is_string());

    let v1 = call(&server, "GET", "/v1/cs/history/configs", &[("tenant", "")]).await.json();
    assert_eq!(column(&v1, "tenant"), ["", "", ""]);
    let v2 = data(call(&server, "GET", "/v2/cs/history/configs", &[("namespaceId", "dev")]).await);
    assert_eq!(column(&v2, "dataId"), ["db.yml"]);
    let v3 = data(call(&server, "GET", "/v3/admin/cs/history/configs", &[]).await);
    assert_eq!(column(&v3, "namespaceId"), ["public"; 3]);
}

#[tokio::test]
async fn a_search_by_content_sees_only_the_present_content() {
    let mut server = Server::start().await;
    // Each fills a page of the store, and there are enough pages for several threads.
    let content =
        |number: usize, word| format!("{word} {number};{}", "#".repeat(4000 + number * 45));
    let names = Vec::from_iter((0..300).map(|number| format!("c{number:03}")));
    let writes = names.iter().enumerate().map(async |(number, name)| {
        publish_with(&server, name, &content(number, "old"), &[("desc", "described")]).await
    });
    futures_util::future::join_all(writes).await;
    server.restart().await;
    for number in [7, 299] {
        publish(&server, &names[number], &content(number, "new")).await;
    }
    for (text, total, first) in [
        ("old", 298, json!("c000")),
        ("old 0;", 1, json!("c000")),
        ("old 298;*#", 1, json!("c298")),
        ("new", 2, json!("c007")),
        ("old 7;", 0, Value::Null),
        ("described", 0, Value::Null),
    ] {
        let query = [("search", "blur"), ("config_detail", text)];
        let page = call(&server, "GET", CONFIGS, &query).await.json();
        let found = (&page["totalCount"], &page["pageItems"][0]["dataId"]);
        assert_eq!(found, (&json!(total), &first), "{text}");
    }
}

#[tokio::test]
async fn pages_keep_the_totals_past_the_end() {
    let server = Server::start().await;
    for number in 10..33 {
        publish(&server, &number.to_string(), "a").await;
    }
    let page = async |number, size| {
        call(&server, "GET", CONFIGS, &[("search", "blur"), ("pageNo", number), ("pageSize", size)])
            .await
    };
    for (number, first, length) in
        [("1", json!("10"), 10), ("3", json!("30"), 3), ("4", Value::Null, 0)]
    {
        let page = page(number, "10").await.json();
        assert_eq!([&page["totalCount"], &page["pagesAvailable"]], [23, 3]);
        assert_eq!(
            (&page["pageItems"][0]["dataId"], column(&page["pageItems"], "id").len()),
            (&first, length)
        );
    }
    assert_eq!(page("2147483647", "2147483647").await.json()["totalCount"], 23);
    assert_eq!(page("-1", "0").await.json()["totalCount"], 23);
    assert_refused(&page("one", "10").await, 400, "'pageNo' must be");
    let fuzzy = call(&server, "GET", "/v3/admin/cs/config/list", &[("search", "fuzzy")]).await;
    assert_refused(&fuzzy, 400, "'search' must be");
}
