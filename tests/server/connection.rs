//! The life of an SDK connection, and bad input on it.

use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use serde_json::json;
use tokio::net::TcpStream;

use crate::support::raw::{Raw, at, ports};
use crate::support::{Server, within};

#[tokio::test]
async fn the_check_gives_one_id_and_only_a_client_with_abilities_gets_an_ack() {
    let server = Server::start().await;
    let mut client = Raw::dial(server.grpc_address()).await;
    let before = client.ok("ServerCheckRequest", json!({})).await;
    assert_eq!(before["supportAbilityNegotiation"], true);
    assert_eq!(client.call("HealthCheckRequest", json!({})).await.json["errorCode"], 301);

    client
        .set_up(json!({ "abilities": {}, "abilityTable": null, "labels": { "AppName": null } }))
        .await;
    client.subscribe("s").await;
    assert_eq!(client.next_push().await.kind, "NotifySubscriberRequest");
    assert_eq!(client.ok("ServerCheckRequest", json!({})).await, before);

    let mut second = client.twin();
    second.set_up(json!({ "abilityTable": {} })).await;
    assert_eq!(
        second.next_push().await.json["abilityTable"]["supportPersistentInstanceByGrpc"],
        true
    );
    drop(second);
    client.register("s", at(1)).await;
    client.pushed_ports(&[1]).await;
}

#[tokio::test]
async fn a_call_that_outruns_the_setup_waits_for_it() {
    let server = Server::start().await;
    let mut client = Raw::dial(server.grpc_address()).await;
    let early = client.twin();
    let late_setup = async {
        tokio::time::sleep(Duration::from_millis(20)).await;
        client.set_up(json!({})).await;
    };
    tokio::join!(early.register("s", at(1)), late_setup);
    assert_eq!(ports(&client.query("s").await), [1]);
}

#[tokio::test]
async fn no_message_on_a_stream_is_lost_wherever_it_is_cut() {
    let server = Server::start().await;
    let setup =
        Raw::connect(&server).await.payload("ConnectionSetupRequest", r#"{"abilityTable":{}}"#);
    let length = setup.encoded_len() as u32;
    let two = [&[0][..], &length.to_be_bytes(), &setup.encode_to_vec()].concat().repeat(2);

    let socket = TcpStream::connect(server.grpc_address()).await.unwrap();
    socket.set_nodelay(true).unwrap();
    let (mut sender, mut connection) = h2::client::handshake(socket).await.unwrap();
    let mut pings = connection.ping_pong().unwrap();
    tokio::spawn(connection);
    let request = http::Request::post("http://localhost/BiRequestStream/requestBiStream");
    let (response, mut stream) = sender.send_request(request.body(()).unwrap(), false).unwrap();
    for cut in 1..two.len() {
        for piece in [&two[..cut], &two[cut..]] {
            stream.send_data(Bytes::copy_from_slice(piece), false).unwrap();
            // A ping may overtake the data, but a second one cannot.
            for _ in 0..2 {
                within("a pong", pings.ping(h2::Ping::opaque())).await.unwrap();
            }
        }
    }
    let (mut body, mut answers) = (response.await.unwrap().into_body(), String::new());
    while answers.matches("SetupAckRequest").count() < 2 * (two.len() - 1) {
        let data = within("the acks", body.data()).await.unwrap().unwrap();
        body.flow_control().release_capacity(data.len()).unwrap();
        answers += &String::from_utf8_lossy(&data);
    }
}

#[tokio::test]
async fn a_silent_client_is_dropped_and_one_that_answers_detection_is_not() {
    let server = Server::start().await;
    let (mut quiet, mut silent) = (Raw::connect(&server).await, Raw::connect(&server).await);
    quiet.register("s", at(1)).await;
    silent.register("s", at(2)).await;
    quiet.subscribe("s").await;
    quiet.pushed_ports(&[1]).await;
    assert_eq!(silent.try_next_push().await.unwrap().kind, "ClientDetectionRequest");
    while let Some(push) = silent.try_next_push().await {
        assert_eq!(push.kind, "ClientDetectionRequest");
    }
}

#[tokio::test]
async fn bad_input_is_named_and_changes_nothing() {
    let server = Server::start().await;
    let client = Raw::connect(&server).await;
    client.publish("a", "kept").await;
    client.register("s", at(1)).await;

    for (kind, body, code, mention) in [
        ("ConfigPublishRequest", &b"{\"dataId\":"[..], 502, "not JSON"),
        ("ConfigPublishRequest", b"", 502, "not JSON"),
        ("QueryMcpServerRequest", b"{}", 302, "'QueryMcpServerRequest' is not supported"),
    ] {
        let reply = client.try_call(kind, body).await.unwrap();
        assert_eq!(
            (reply.kind.as_str(), &reply.json["errorCode"]),
            ("ErrorResponse", &json!(code))
        );
        assert!(reply.json["message"].as_str().unwrap().contains(mention), "{reply:?}");
    }

    let publish = |field: &str, value| {
        let mut body = json!({ "dataId": "a", "group": "G", "content": "new" });
        body[field] = value;
        ("ConfigPublishRequest", body)
    };
    let register = |field: &str, value| {
        let mut body = json!({ "serviceName": "s", "type": "batchRegisterInstance", "instances": [at(2), at(3)] });
        body["instances"][1][field] = value;
        ("BatchInstanceRequest", body)
    };
    for ((kind, body), mention) in [
        (publish("dataId", json!("a/b")), "'dataId' holds '/'"),
        (publish("dataId", json!("a".repeat(257))), "'dataId' is longer than the limit of 256"),
        (publish("group", json!(null)), "'group' is required"),
        (publish("tenant", json!("a.b")), "'namespace' holds '.'"),
        (publish("content", json!(" \n")), "'content' is required"),
        (publish("content", json!({})), "'content' cannot be read"),
        (
            publish("additionMap", json!({ "desc": "d".repeat(129) })),
            "'desc' is longer than the limit of 128",
        ),
        (register("port", json!(65_536)), "'port' is 65536, not 0 to 65535"),
        (register("port", json!("http")), "'port' must be a whole number"),
        (register("weight", json!("NaN")), "'weight' must be a number"),
        (register("ip", json!("")), "'ip' is required"),
        (register("clusterName", json!("a b")), "'clusterName' holds ' '"),
        (
            register("metadata", json!({ "k": "v".repeat(65_536) })),
            "'metadata' has 65537 bytes; the limit is 65536",
        ),
        (
            ("InstanceRequest", json!({ "serviceName": "s", "type": "other", "instance": at(2) })),
            "'type' must be",
        ),
        (
            ("InstanceRequest", json!({ "serviceName": "s", "type": "registerInstance" })),
            "'instance' is required",
        ),
    ] {
        let reply = client.call(kind, body).await;
        assert_eq!(
            (reply.kind, &reply.json["errorCode"]),
            (kind.replace("Request", "Response"), &json!(400))
        );
        assert!(reply.json["message"].as_str().unwrap().contains(mention), "{}", reply.json);
    }
    assert_eq!(client.get("a").await.unwrap(), "kept");
    assert_eq!(ports(&client.query("s").await), [1]);
}

#[tokio::test]
async fn a_refusal_has_the_fields_that_sdks_need_to_read_it() {
    let server = Server::start().await;
    let client = Raw::connect(&server).await;
    let bad = json!({ "namespace": "?", "tenant": "?", "listen": "?" });
    for (kind, fields) in [
        ("ConfigQueryRequest", &["lastModified", "beta"][..]),
        ("ConfigBatchListenRequest", &["changedConfigs"]),
        ("ServiceQueryRequest", &["serviceInfo"]),
        ("SubscribeServiceRequest", &["serviceInfo"]),
        ("ServiceListRequest", &["count", "serviceNames"]),
    ] {
        let reply = client.call(kind, bad.clone()).await.json;
        assert!(
            reply["errorCode"] == 400 && fields.iter().all(|field| reply.get(field).is_some()),
            "{kind}: {reply}"
        );
    }
}

#[tokio::test]
async fn a_request_past_the_size_limit_leaves_the_connection_up() {
    let server = Server::start_with(&[("NACRE_MAX_CONFIG_SIZE", "1 KiB")]).await;
    let client = Raw::connect(&server).await;
    client.register("s", at(1)).await;
    let status = client.try_call("ConfigPublishRequest", vec![b' '; 4 << 20]).await.unwrap_err();
    assert!(status.message().contains("limit of 1054720 bytes"), "{status}");
    assert_eq!(ports(&client.query("s").await), [1]);
}
