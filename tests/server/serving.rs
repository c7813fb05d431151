//! Starting, stopping, and the routes that probes and SDKs call.

use crate::support::http::Request;
use crate::support::raw::{Raw, at, ports};
use crate::support::{Server, nacre};

#[tokio::test]
async fn probes_and_every_login_route_answer() {
    let server = Server::start().await;
    assert_eq!(Request::new("GET", "/v1/console/health/liveness").send(&server).await.text(), "OK");
    assert_eq!(
        Request::new("GET", "/v3/admin/core/state/readiness").send(&server).await.json()["code"],
        0
    );
    for path in ["/v1/auth/login", "/v1/auth/users/login", "/v3/auth/user/login"] {
        let login = Request::new("POST", &format!("{path}?username=me"))
            .form(&[("password", "x")])
            .send(&server)
            .await
            .json();
        assert!(login["accessToken"].is_string() && login["tokenTtl"].is_u64(), "{login}");
    }
    let missing = Request::new("GET", "/v1/nothing").send(&server).await;
    assert_eq!((missing.status, missing.text()), (404, "no such route: GET /nacos/v1/nothing\n"));
    assert!(server.log().contains(&server.address.to_string()));
}

#[tokio::test]
async fn another_site_cannot_reach_an_open_server_through_a_browser() {
    let server = Server::start_with(&[("NACRE_ALLOWED_HOSTS", "nacos.test")]).await;
    let own_origin = format!("http://{}", server.address);
    for (header, value, status) in [
        ("host", "rebound.example:8848", 403),
        ("origin", "https://other.example", 403),
        ("origin", "null", 403),
        ("sec-fetch-site", "cross-site", 403),
        ("origin", &own_origin, 200),
        ("host", "LOCALHOST:8848", 200),
        ("host", "[::1]:8848", 200),
        ("host", "nacos.test", 200),
    ] {
        let reply =
            Request::new("POST", "/v1/auth/login").header(header, value).send(&server).await;
        assert_eq!(
            (reply.status, reply.text().contains("allowed_hosts")),
            (status, status == 403),
            "{header}: {value}"
        );
    }
    let probe = Request::new("GET", "/v1/console/health/readiness").header("host", "any.example");
    assert_eq!(probe.send(&server).await.status, 200);
}

#[tokio::test]
async fn stopping_tells_no_subscriber_that_the_providers_have_gone() {
    let mut server = Server::start().await;
    let mut clients = Vec::new();
    for port in 1..=8 {
        let client = Raw::connect(&server).await;
        client.register("s", at(port)).await;
        clients.push(client);
    }
    for client in &mut clients {
        client.subscribe("s").await;
        client.pushed_ports(&[1, 2, 3, 4, 5, 6, 7, 8]).await;
    }
    assert!(server.stop().await.success());
    for client in &mut clients {
        while let Some(push) = client.try_next_push().await {
            assert!(
                push.kind != "NotifySubscriberRequest"
                    || ports(&push.json["serviceInfo"]).len() == 8,
                "{push:?}"
            );
        }
    }
}

/// There it runs all requests on its main thread, and work that blocks must still get its answers from them.
#[tokio::test]
async fn on_one_core_it_serves_backs_up_restores_and_stops() {
    let mut server = Server::new(&[]);
    server.confinement = Some(r#"taskset -cp "$(taskset -cp $$ | grep -o '[0-9]*$')" $$ >&2"#);
    server.restart().await;
    let mut client = Raw::connect(&server).await;
    client.publish("a", "saved").await;
    server.command("backup backup @").await.ok();
    client.publish("a", "changed").await;
    server.command("restore backup --yes @").await.ok();
    client.subscribe("s").await;
    client.register("s", at(1)).await;
    client.pushed_ports(&[1]).await;
    assert!(server.stop().await.success());
    server.restart().await;
    assert_eq!(Raw::connect(&server).await.get("a").await.unwrap(), "saved");
}

#[tokio::test]
async fn a_start_that_cannot_work_says_why() {
    let server = Server::start().await;
    let (ip, port) = (server.address.ip().to_string(), server.address.port().to_string());
    for (arguments, code, mention) in [
        (&["--bind", &ip, "--port", &port][..], 1, "cannot listen on"),
        (&["--port", "65000"], 1, "port must be"),
        (&["--config", "absent.toml"], 1, "absent.toml"),
        (&["--port", "http"], 2, "--port"),
    ] {
        let output =
            nacre().arg("serve").args(arguments).current_dir(server.dir.path()).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.code() == Some(code) && message.contains(mention),
            "{arguments:?}: {message}"
        );
    }
}
