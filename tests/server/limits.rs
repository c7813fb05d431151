//! Past a limit there is a refusal that names it, and everybody else is served as before.

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::http::Request;
use crate::support::raw::{Raw, at, ports};
use crate::support::{Server, eventually, within};

const LOGIN: &str = "/v1/auth/login";

/// All that the server says before it closes the socket.
async fn last_words(mut socket: TcpStream) -> String {
    let mut words = Vec::new();
    // A reset is as good a close as any.
    _ = within("the server to close the socket", socket.read_to_end(&mut words)).await;
    String::from_utf8_lossy_owned(words)
}

#[tokio::test]
async fn clients_cannot_use_up_the_files_that_the_store_needs() {
    let mut server = Server::new(&[("NACRE_SLOW_CLIENT_TIMEOUT", "10m")]);
    server.confinement = Some("ulimit -n 160");
    server.restart().await;
    let client = Raw::connect(&server).await;
    let mut crowd = Vec::new();
    for _ in 0..300 {
        crowd.push(TcpStream::connect(server.address).await.unwrap());
    }
    let refusal = eventually("a refusal over HTTP", async || {
        Request::new("POST", LOGIN)
            .try_send(server.address)
            .await
            .ok()
            .filter(|reply| reply.status == 503)
    });
    assert!(
        refusal
            .await
            .text()
            .starts_with("the limit of 44 connections is reached; to allow more, raise")
    );
    eventually("a refusal over gRPC", async || {
        let status =
            Raw::dial(server.grpc_address()).await.try_call("ServerCheckRequest", "{}").await.err();
        status.filter(|status| status.message().contains("limit of 44 connections"))
    })
    .await;
    eventually("an answer to a probe", async || {
        let probe =
            Request::new("GET", "/v1/console/health/liveness").try_send(server.address).await;
        probe.ok().filter(|reply| reply.status == 200)
    })
    .await;
    client.publish("a", "still served").await;

    drop(crowd);
    eventually("room again", async || {
        Request::new("POST", LOGIN)
            .try_send(server.address)
            .await
            .ok()
            .filter(|reply| reply.status == 200)
    })
    .await;
}

#[tokio::test]
async fn slow_and_idle_clients_are_dropped_but_a_quiet_sdk_is_not() {
    let server = Server::start_with(&[("NACRE_SLOW_CLIENT_TIMEOUT", "3s")]).await;
    let quiet = Raw::connect(&server).await;
    quiet.register("s", at(1)).await;
    let send = async |address, start: &str| {
        let mut socket = TcpStream::connect(address).await.unwrap();
        socket.write_all(start.as_bytes()).await.unwrap();
        last_words(socket).await
    };
    let half_a_body = format!("POST /nacos{LOGIN} HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf");
    let half_a_message = async {
        let (sender, connection) =
            h2::client::handshake(TcpStream::connect(server.grpc_address()).await.unwrap())
                .await
                .unwrap();
        tokio::spawn(connection);
        let statuses = ["/Request/request", "/BiRequestStream/requestBiStream"].map(async |path| {
            let request = http::Request::post(format!("http://localhost{path}")).body(()).unwrap();
            let (response, mut body) =
                sender.clone().ready().await.unwrap().send_request(request, false).unwrap();
            body.send_data(Bytes::from_static(&[0, 0, 0, 0, 9, 1]), false).unwrap();
            let (head, mut rest) = response.await.unwrap().into_parts();
            tonic::Status::from_header_map(
                &rest.trailers().await.ok().flatten().unwrap_or(head.headers),
            )
            .unwrap()
        });
        within("refusals", join_all(statuses)).await
    };
    let (_, _, _, body, statuses) = tokio::join!(
        send(server.address, "GET /nacos"),
        send(server.grpc_address(), ""),
        send(server.grpc_address(), "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"),
        send(server.address, &half_a_body),
        half_a_message,
    );
    assert!(body.starts_with("HTTP/1.1 400") && body.contains("slow_client_timeout"), "{body}");
    assert!(
        statuses.iter().all(|status| status.message().contains("slow_client_timeout")),
        "{statuses:?}"
    );
    assert_eq!(ports(&quiet.query("s").await), [1]);
}

#[tokio::test]
async fn a_client_that_stops_reading_is_dropped() {
    let server = Server::start_with(&[("NACRE_SLOW_CLIENT_TIMEOUT", "1s")]).await;
    let mut socket = TcpStream::connect(server.address).await.unwrap();
    // Each answer repeats the long path, and none is ever read.
    let request = format!("GET /{} HTTP/1.1\r\n\r\n", "a".repeat(60_000));
    within("the server to give up", async {
        while socket.write_all(request.as_bytes()).await.is_ok() {}
    })
    .await;
    assert_eq!(Request::new("POST", LOGIN).send(&server).await.status, 200);
}

#[tokio::test]
async fn headers_past_the_limit_are_refused() {
    let server = Server::start().await;
    let request = |bytes| Request::new("POST", LOGIN).header("cookie", &"a".repeat(bytes));
    assert_eq!(request(200 << 10).send(&server).await.status, 200);
    // The server may close the socket before the client has finished writing.
    assert!(
        request(600 << 10)
            .try_send(server.address)
            .await
            .ok()
            .is_none_or(|reply| reply.status == 431)
    );
}

#[tokio::test]
async fn overload_under_a_memory_cap_gives_refusals_and_then_recovers() {
    let mut server =
        Server::new(&[("NACRE_MAX_PENDING_SIZE", "24 MiB"), ("NACRE_SLOW_CLIENT_TIMEOUT", "10m")]);
    server.confinement = Some("ulimit -d 786432");
    server.restart().await;
    let bystander = Raw::connect(&server).await;
    bystander.publish("a", "small").await;

    // 1.6 GB in all, twice the cap, and none of the requests is ever finished.
    let head = format!("POST /nacos{LOGIN} HTTP/1.1\r\nContent-Length: {}\r\n\r\n", 9 << 20);
    let (most_of_a_body, mut uploads) = (vec![b'a'; 8 << 20], Vec::new());
    for _ in 0..200 {
        let mut socket = TcpStream::connect(server.address).await.unwrap();
        socket.write_all(head.as_bytes()).await.unwrap();
        if within("an upload", socket.write_all(&most_of_a_body)).await.is_ok() {
            uploads.push(socket);
        }
    }
    let large = json!({ "dataId": "b", "group": "G", "content": "b".repeat(4 << 20) }).to_string();
    eventually("a refusal", async || {
        let status = bystander.try_call("ConfigPublishRequest", large.clone()).await.err();
        status.filter(|status| status.message().contains("max_pending_size"))
    })
    .await;
    assert_eq!(bystander.get("a").await.unwrap(), "small");

    drop(uploads);
    tokio::time::sleep(Duration::from_millis(50)).await;
    let reply = eventually("room again", async || {
        bystander.try_call("ConfigPublishRequest", large.clone()).await.ok()
    })
    .await;
    assert_eq!(reply.json["success"], true);
}

#[tokio::test]
async fn a_connection_holds_only_so_many_instances_and_subscriptions() {
    let server = Server::start_with(&[("NACRE_MAX_PER_CONNECTION", "2")]).await;
    let client = Raw::connect(&server).await;
    for service in ["a", "b", "a"] {
        client.register(service, at(1)).await;
        client.subscribe(service).await;
    }
    let third = json!({ "serviceName": "c", "subscribe": true, "type": "registerInstance", "instance": at(1) });
    for (kind, things) in
        [("InstanceRequest", "instances"), ("SubscribeServiceRequest", "subscriptions")]
    {
        let refusal = client.call(kind, third.clone()).await.json;
        let message =
            format!("the limit of 2 {things} a connection is reached (max_per_connection)");
        assert_eq!((&refusal["errorCode"], &refusal["message"]), (&json!(503), &json!(message)));
    }
    Raw::connect(&server).await.register("c", at(1)).await;
}
