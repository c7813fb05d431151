//! The audit trails.

use futures_util::future::join_all;

use super::*;
use crate::support::eventually;

/// Each record as one line of these fields.
fn lines(page: &Value, fields: &[&str]) -> Vec<String> {
    let line = |record: &Value| {
        let words = fields.iter().map(|field| record[field].as_str().unwrap());
        words.collect::<Vec<_>>().join(" ").trim().to_owned()
    };
    page["records"].as_array().unwrap().iter().map(line).collect()
}

#[tokio::test]
async fn changes_are_recorded_and_nothing_else() {
    let mut server = start().await;
    let app = User::admin(&server).await.add("app", &[(":G:config/a", "w")]).await;
    app.publish("a", "text").await;
    app.publish("a", "text").await;
    app.publish("refused", "text").await;
    login("app", "wrong").send(&server).await;
    app.ok("DELETE", CONFIGS, &config("a")).await;
    server.restart().await;

    let admin = User::admin(&server).await;
    let fields = ["user", "action", "target", "detail"];
    let data = admin.audit(&[]).await;
    assert_eq!(
        lines(&data, &fields),
        ["app config.remove public/G/a", "app config.publish public/G/a"]
    );
    assert!(humantime::parse_rfc3339(&lines(&data, &["time"])[0]).is_ok());
    assert_eq!(
        lines(&admin.audit(&[("trail", "access")]).await, &fields),
        [
            "nacos permission.add app w :G:config/a",
            "nacos role.bind app app",
            "nacos user.add app",
            "admin.create nacos",
        ]
    );
    assert_eq!(admin.audit(&[("user", "nacos")]).await["records"], json!([]));
}

#[tokio::test]
async fn a_trail_is_paged_and_bounded_and_spares_the_other() {
    let server = start_with(&[("NACRE_AUDIT_RECORDS", "300")]).await;
    let admin = User::admin(&server).await;
    let (client, names) = (admin.connect().await, (0..600).map(|n| format!("c{n}")));
    join_all(names.map(async |name| client.publish(&name, "text").await)).await;
    let ids = eventually("the pruning", async || {
        let (mut ids, mut before) = (Vec::new(), String::new());
        while before != "null" {
            let page = admin.audit(&[("limit", "70"), ("before", &before)]).await;
            let records = page["records"].as_array().unwrap();
            ids.extend(records.iter().map(|record| record["id"].as_u64().unwrap()));
            before = page["next"].to_string();
        }
        (ids.len() <= 330).then_some(ids)
    })
    .await;
    assert!(ids.len() >= 300 && ids.iter().copied().eq((0..600).rev().take(ids.len())), "{ids:?}");
    assert_eq!(lines(&admin.audit(&[("trail", "access")]).await, &["action"]), ["admin.create"]);

    client.publish("needle", "text").await;
    assert_eq!(lines(&admin.audit(&[("target", "eedl")]).await, &["target"]), ["public/G/needle"]);
}

#[tokio::test]
async fn only_a_trusted_proxy_can_name_the_source() {
    for (proxies, source) in [("", "127.0.0.1"), ("127.0.0.1, 127.9.9.0/24", "127.8.8.2")] {
        let server = start_with(&[("NACRE_TRUSTED_PROXIES", proxies)]).await;
        let admin = User::admin(&server).await;
        let publish = request("POST", CONFIGS, &config("a")).form(&[("content", "text")]);
        admin.send(publish.header("x-forwarded-for", "127.8.8.1, 127.8.8.2:4000, 127.9.9.9")).await;
        assert_eq!(lines(&admin.audit(&[]).await, &["ip"]), [source]);
    }
}
