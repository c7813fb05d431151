//! The server's state and its connections.

use super::*;
use crate::support::raw::Raw;

#[tokio::test]
async fn state_and_health_are_reported() {
    let server = Server::start().await;
    assert_eq!(call(&server, "GET", "/v1/cs/health", &[]).await.text(), "UP");
    let state = data(call(&server, "GET", "/v3/admin/core/state", &[]).await);
    assert_eq!([&state["startup_mode"], &state["auth_enabled"]], ["standalone", "false"]);
    for path in ["/v1/console/server/state", "/v3/console/server/state"] {
        assert_eq!(call(&server, "GET", path, &[]).await.json(), state);
    }
}

#[tokio::test]
async fn connections_are_listed_and_closed() {
    let server = Server::start().await;
    let loader = async |method, route: &str, query: &Fields<'_>| {
        call(&server, method, &format!("/v3/admin/core/loader/{route}"), query).await
    };
    let until_count = async |count| {
        eventually("the connections", async || {
            data(loader("GET", "current", &[]).await)
                .as_object()
                .cloned()
                .filter(|all| all.len() == count)
        })
        .await
    };
    let _clients =
        [Raw::connect(&server).await, Raw::connect(&server).await, Raw::connect(&server).await];
    let (id, first) = until_count(3).await.into_iter().next().unwrap();
    assert_eq!(first["metaInfo"]["version"], "test");
    for (route, field, cause) in [
        ("reloadClient", ("connectionId", "none"), "'connectionId' names no"),
        ("reloadCurrent", ("count", "-1"), "'count' must be"),
        ("reloadCurrent", ("redirectAddress", "127.0.0.1:8848"), "is not supported"),
        ("smartReloadCluster", ("loaderFactor", "-1"), "'loaderFactor' must be"),
    ] {
        assert_refused(&loader("POST", route, &[field]).await, 400, cause);
    }
    data(loader("POST", "reloadClient", &[("connectionId", &id)]).await);
    assert!(!until_count(2).await.contains_key(&id));
    assert_eq!(data(loader("POST", "reloadCurrent", &[("count", "1")]).await), "closed: 1");
    until_count(1).await;
}
