//! DNS. `tests/clients/run` asks the same server with `dig`.

use std::net::SocketAddr;

use hickory_proto::op::{Edns, Message, Query, ResponseCode};
use hickory_proto::rr::{Name, RecordType};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};

use crate::support::raw::{Raw, at};
use crate::support::{Server, within};

const PORT: u16 = 18600;

async fn start() -> (Server, Raw) {
    let server = Server::start_with(&[
        ("NACRE_DNS_PORT", &PORT.to_string()),
        ("NACRE_DNS_NAMESPACES", "public,dev"),
    ])
    .await;
    let client = Raw::connect(&server).await;
    (server, client)
}

async fn register(client: &Raw, namespace: &str, service: &str, instances: Value) {
    let batch = json!({ "namespace": namespace, "serviceName": service, "type": "batchRegisterInstance", "instances": instances });
    client.ok("BatchInstanceRequest", batch).await;
}

fn question(name: &str, kind: RecordType) -> Message {
    let mut query = Message::query();
    query.add_query(Query::query(Name::from_ascii(name).unwrap(), kind));
    query
}

async fn exchange(server: &Server, datagrams: &[&[u8]]) -> Vec<u8> {
    let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    for datagram in datagrams {
        socket.send_to(datagram, SocketAddr::new(server.address.ip(), PORT)).await.unwrap();
    }
    let mut reply = Vec::with_capacity(65_536);
    within("a DNS reply", socket.recv_buf(&mut reply)).await.unwrap();
    reply
}

async fn ask(server: &Server, name: &str, kind: RecordType) -> Message {
    Message::from_vec(&exchange(server, &[&question(name, kind).to_vec().unwrap()]).await).unwrap()
}

fn sorted(records: &[hickory_proto::rr::Record]) -> Vec<String> {
    let mut data: Vec<_> = records.iter().map(|record| record.data.to_string()).collect();
    data.sort();
    data
}

#[tokio::test]
async fn usable_instances_are_answered_by_type_and_weight() {
    let (server, client) = start().await;
    let instances = json!([
        { "ip": "127.0.0.1", "port": 1, "weight": 0.5 },
        { "ip": "127.0.0.1", "port": 2, "weight": 0.5 },
        { "ip": "127.0.0.2", "port": 1, "weight": 9 },
        { "ip": "127.0.0.3", "port": 1, "weight": 0 },
        { "ip": "127.0.0.4", "port": 1, "healthy": false },
        { "ip": "127.0.0.5", "port": 1, "enabled": false },
        { "ip": "::1", "port": 1 },
    ]);
    register(&client, "", "cart", instances).await;
    assert_eq!(
        sorted(&ask(&server, "CART.nacos.", RecordType::A).await.answers),
        ["127.0.0.1", "127.0.0.2"]
    );
    assert_eq!(sorted(&ask(&server, "cart.nacos.", RecordType::AAAA).await.answers), ["::1"]);
    let srv = ask(&server, "_cart._tcp.nacos.", RecordType::SRV).await;
    let v6 = format!("1 100 1 {:032}.addr.nacos.", 1);
    let wanted = [
        &v6,
        "1 50 1 7f000001.addr.nacos.",
        "1 50 2 7f000001.addr.nacos.",
        "1 900 1 7f000002.addr.nacos.",
    ];
    assert_eq!(sorted(&srv.answers), wanted);
    assert_eq!(sorted(&srv.additionals), ["127.0.0.1", "127.0.0.2", "::1"]);
    assert_eq!(
        sorted(&ask(&server, "7f000002.addr.nacos.", RecordType::A).await.answers),
        ["127.0.0.2"]
    );

    let mut heavy_first = 0;
    for _ in 0..400 {
        heavy_first += usize::from(
            ask(&server, "cart.nacos.", RecordType::A).await.answers[0].data.to_string()
                == "127.0.0.2",
        );
    }
    // 360 are expected, with a deviation of 6.
    assert!((310..400).contains(&heavy_first), "{heavy_first}");

    register(&client, "", "cart", json!([{ "ip": "db.example", "port": 1 }])).await;
    assert_eq!(sorted(&ask(&server, "cart.nacos.", RecordType::A).await.answers), ["db.example."]);
    register(&client, "", "cart", json!([])).await;
    assert_eq!(
        ask(&server, "cart.nacos.", RecordType::A).await.metadata.response_code,
        ResponseCode::NXDomain
    );
}

#[tokio::test]
async fn every_service_has_a_name_and_no_name_is_a_guess() {
    let (server, client) = start().await;
    let long = "x".repeat(100);
    let services = [
        ("", "cart"),
        ("", "Cart"),
        ("dev", "SHOP@@a:b.C"),
        ("secret", "cart"),
        ("", "p.q"),
        ("", "p:q"),
        ("", &long),
    ];
    for (port, (namespace, service)) in (1..).zip(services) {
        register(&client, namespace, service, json!([at(port)])).await;
    }
    let hash = nacre::model::Md5::of("DEFAULT_GROUP@@Cart").to_string();
    for (name, code, port) in [
        ("cart.default_group.public.nacos.", ResponseCode::NoError, Some(1)),
        (&format!("cart-{hash:.8}.nacos."), ResponseCode::NoError, Some(2)),
        ("a-b-c.shop.dev.nacos.", ResponseCode::NoError, Some(3)),
        (&format!("{long:.63}.nacos."), ResponseCode::NoError, Some(7)),
        ("shop.dev.nacos.", ResponseCode::NoError, None),
        ("dev.nacos.", ResponseCode::NoError, None),
        ("cart.default-group.secret.nacos.", ResponseCode::NXDomain, None),
        ("p-q.nacos.", ResponseCode::NXDomain, None),
    ] {
        let reply = ask(&server, name, RecordType::SRV).await;
        let wanted = Vec::from_iter(port.map(|port| format!("1 1 {port} 7f000001.addr.nacos.")));
        assert_eq!(
            (reply.metadata.response_code, sorted(&reply.answers)),
            (code, wanted),
            "{name}"
        );
        assert_eq!(
            reply.authorities.iter().any(|it| it.record_type() == RecordType::SOA),
            port.is_none(),
            "{name}"
        );
        assert!(reply.metadata.authoritative && !reply.metadata.recursion_available);
    }
}

#[tokio::test]
async fn a_large_answer_is_truncated_over_udp_and_whole_over_tcp() {
    let (server, client) = start().await;
    let many = |count| {
        Value::from_iter(
            (0..count)
                .map(|n| json!({ "ip": format!("127.0.{}.{}", n / 250, n % 250), "port": 1 })),
        )
    };
    for (service, count) in [("few", 10), ("some", 60), ("many", 5000)] {
        register(&client, "", service, many(count)).await;
    }
    for (name, kind, edns, truncated) in [
        ("some.nacos.", RecordType::A, false, true),
        ("some.nacos.", RecordType::A, true, false),
        ("many.nacos.", RecordType::SRV, true, true),
        ("few.nacos.", RecordType::SRV, false, false),
    ] {
        let mut query = question(name, kind);
        if edns {
            query.edns.insert(Edns::new()).set_max_payload(4096);
        }
        let bytes = exchange(&server, &[&query.to_vec().unwrap()]).await;
        let reply = Message::from_vec(&bytes).unwrap();
        assert!(bytes.len() <= if edns { 1232 } else { 512 } && reply.answers.len() >= 10);
        assert_eq!(
            (reply.metadata.truncation, reply.edns.is_some()),
            (truncated, edns),
            "{name} {kind}"
        );
    }

    let mut socket = TcpStream::connect((server.address.ip(), PORT)).await.unwrap();
    for (name, counts) in [("some.nacos.", 60..61), ("many.nacos.", 2000..5000)] {
        let query = question(name, RecordType::A).to_vec().unwrap();
        socket.write_u16(query.len() as u16).await.unwrap();
        socket.write_all(&query).await.unwrap();
        let mut bytes = vec![0; socket.read_u16().await.unwrap().into()];
        socket.read_exact(&mut bytes).await.unwrap();
        let reply = Message::from_vec(&bytes).unwrap();
        assert!(counts.contains(&reply.answers.len()) && !reply.metadata.truncation);
    }
}

#[tokio::test]
async fn other_zones_transfers_and_rubbish_are_turned_away() {
    let (server, _) = start().await;
    for (name, kind) in
        [("example.com.", RecordType::A), ("nacos.", RecordType::AXFR), (".", RecordType::NS)]
    {
        assert_eq!(ask(&server, name, kind).await.metadata.response_code, ResponseCode::Refused);
    }
    assert_eq!(
        ask(&server, "nacos.", RecordType::SOA).await.answers[0].record_type(),
        RecordType::SOA
    );

    let response = question("nacos.", RecordType::SOA).into_response().to_vec().unwrap();
    let cut = &question("cart.nacos.", RecordType::A).to_vec().unwrap()[..15];
    let first_reply =
        Message::from_vec(&exchange(&server, &[b"", b"short", &response, cut]).await).unwrap();
    assert_eq!(first_reply.metadata.response_code, ResponseCode::FormErr);
}
