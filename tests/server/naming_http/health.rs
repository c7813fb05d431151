//! Probes of persistent instances, against listeners on loopback.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_util::task::AbortOnDropHandle;

use super::{assert_has, at, instance_where, list, ok, refused, with};
use crate::support::Server;
use crate::support::raw::{Raw, ports};

const OK: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nthe rest never comes";

/// Gives each connection its current answer, and then leaves it open.
struct Mock {
    port: u16,
    answer: Arc<Mutex<Vec<u8>>>,
    last_request: Arc<Mutex<String>>,
    _task: AbortOnDropHandle<()>,
}

impl Mock {
    async fn start(reads_request: bool, answer: &[u8]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let (answer, last_request) =
            (Arc::new(Mutex::new(answer.to_vec())), Arc::<Mutex<String>>::default());
        let shared = (answer.clone(), last_request.clone());
        let serve = move |socket: TcpStream| {
            let (answer, last_request) = shared.clone();
            async move {
                let (mut socket, mut request) = (BufReader::new(socket), String::new());
                while reads_request && socket.read_line(&mut request).await? > 2 {}
                if !request.is_empty() {
                    *last_request.lock() = request;
                }
                let answer = answer.lock().clone();
                socket.write_all(&answer).await?;
                tokio::io::copy(&mut socket, &mut tokio::io::sink()).await
            }
        };
        let task = tokio::spawn(async move {
            loop {
                tokio::spawn(serve(listener.accept().await.unwrap().0));
            }
        });
        Self { port, answer, last_request, _task: AbortOnDropHandle::new(task) }
    }

    fn answers(&self, answer: &[u8]) {
        *self.answer.lock() = answer.to_vec();
    }
}

/// A port that is ours, and refuses connections until it listens.
pub fn closed_port() -> (TcpSocket, u16) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let port = socket.local_addr().unwrap().port();
    (socket, port)
}

async fn server(timeout: &str) -> Server {
    let variables =
        [("NACRE_HEALTH_CHECK_INTERVAL", "50ms"), ("NACRE_HEALTH_CHECK_TIMEOUT", timeout)];
    let server = Server::start_with(&variables).await;
    ok(&server, "POST /v1/ns/service?serviceName=s").await;
    server
}

async fn check_by(server: &Server, checker: Value, more: &str) {
    let cluster = format!("PUT /v1/ns/cluster?serviceName=s&clusterName=DEFAULT&{more}");
    ok(server, &with(&cluster, "healthChecker", checker)).await;
}

async fn add(server: &Server, port: u16, healthy: bool) {
    ok(server, &format!("POST /v1/ns/instance?{}&ephemeral=false&healthy={healthy}", at(port)))
        .await;
}

async fn turns_healthy(server: &Server, port: u16) -> Value {
    instance_where(server, port, |it| it["healthy"] == true && it["lastCheck"].is_object()).await
}

async fn fails_with(server: &Server, port: u16, reason: &str) {
    let is_why = |failure: &Value| failure.as_str().is_some_and(|text| text.contains(reason));
    instance_where(server, port, |it| {
        it["healthy"] == false && is_why(&it["lastCheck"]["failure"])
    })
    .await;
}

#[tokio::test]
async fn a_closed_port_is_unhealthy_until_it_opens_and_is_never_removed() {
    let (mut server, (socket, port)) = (server("30s").await, closed_port());
    let mut sdk = Raw::connect(&server).await;
    sdk.subscribe("s").await;
    add(&server, port, true).await;
    while sdk.pushed_ports(&[port.into()]).await["hosts"][0]["healthy"] == true {}
    fails_with(&server, port, "refused").await;

    server.restart().await;
    assert_has(
        &list(&server, "").await,
        json!({ "hosts": [{ "healthy": false, "ephemeral": false }] }),
    );
    let _listener = socket.listen(1024).unwrap();
    let report = turns_healthy(&server, port).await["lastCheck"].take();
    assert!(
        report["responseMillis"].as_f64() > Some(0.0) && report["failure"].is_null(),
        "{report}"
    );
}

#[tokio::test]
async fn an_http_check_sends_its_path_and_headers_and_follows_no_redirect() {
    let (server, (_socket, port)) = (server("30s").await, closed_port());
    let (mock, elsewhere) = (Mock::start(true, OK).await, Mock::start(true, OK).await);
    let checker = |status| json!({ "type": "HTTP", "path": "up?deep=1", "headers": "A:1|B: x:y", "expectedResponseCode": status });
    let on_mock = format!("checkPort={}&useInstancePort4Check=false", mock.port);
    check_by(&server, checker(200), &on_mock).await;
    add(&server, port, false).await;
    turns_healthy(&server, port).await;
    let request = mock.last_request.lock().clone();
    for line in
        ["GET /up?deep=1 HTTP/1.1", "a: 1", "b: x:y", &format!("host: 127.0.0.1:{}", mock.port)]
    {
        assert!(request.lines().any(|sent| sent == line), "{request}");
    }

    let redirect =
        format!("HTTP/1.1 302 Found\r\nLocation: http://127.0.0.1:{}/\r\n\r\n", elsewhere.port);
    mock.answers(redirect.as_bytes());
    fails_with(&server, port, "302").await;
    assert_eq!(*elsewhere.last_request.lock(), "");

    mock.answers(b"HTTP/1.1 204 No Content\r\n\r\n");
    fails_with(&server, port, "204").await;
    check_by(&server, checker(204), &on_mock).await;
    turns_healthy(&server, port).await;
}

#[tokio::test]
async fn a_mysql_check_wants_the_greeting() {
    let (server, mock) = (server("30s").await, Mock::start(false, b"\x4a\0\0\0\x0a8.4.0\0").await);
    check_by(&server, json!({ "type": "MYSQL" }), "").await;
    add(&server, mock.port, false).await;
    turns_healthy(&server, mock.port).await;
    mock.answers(b"\x17\0\0\0\xff\x10\x04Too many connections");
    fails_with(&server, mock.port, "1040").await;
    mock.answers(b"\x17\0\0\0\xff\x6a\x04Host is not allowed.");
    turns_healthy(&server, mock.port).await;
    mock.answers(b"SSH-2.0-other\r\n");
    fails_with(&server, mock.port, "not MySQL's").await;
}

#[tokio::test]
async fn a_silent_target_times_out() {
    let (server, mock) = (server("100ms").await, Mock::start(true, b"").await);
    check_by(&server, json!({ "type": "HTTP" }), "").await;
    add(&server, mock.port, true).await;
    fails_with(&server, mock.port, "no answer in time").await;
}

#[tokio::test]
async fn a_target_that_hangs_holds_up_no_other_nor_the_servers_stop() {
    let mut server = server("1h").await;
    let (hanging, sound) = (Mock::start(true, b"").await, Mock::start(true, OK).await);
    check_by(&server, json!({ "type": "HTTP" }), "").await;
    add(&server, hanging.port, false).await;
    let by_name = format!("serviceName=s&ip=localhost&port={}", sound.port);
    ok(&server, &format!("POST /v1/ns/instance?{by_name}&ephemeral=false&healthy=false")).await;
    crate::support::eventually("one target to pass while the other hangs", async || {
        let healthy = ports(&list(&server, "healthyOnly=true").await);
        (healthy == [u64::from(sound.port)] && !hanging.last_request.lock().is_empty())
            .then_some(())
    })
    .await;
    assert!(server.stop().await.success());
}

#[tokio::test]
async fn health_is_set_by_hand_only_where_nothing_probes() {
    let (server, (_socket, port)) = (server("30s").await, closed_port());
    add(&server, port, true).await;
    let by_hand = format!("PUT /v1/ns/health?{}&valid=true", at(port));
    let service = "PUT /v1/ns/service?serviceName=s&healthCheckEnabled=";
    let switch = "PUT /v1/ns/operator/switches?entry=check&value=";
    let cluster = |kind| {
        with(
            "PUT /v1/ns/cluster?serviceName=s&clusterName=DEFAULT",
            "healthChecker",
            json!({ "type": kind }),
        )
    };
    for (off, on) in [
        (cluster("NONE"), cluster("TCP")),
        (format!("{service}false"), format!("{service}true")),
        (format!("{switch}false"), format!("{switch}true")),
    ] {
        fails_with(&server, port, "refused").await;
        refused(&server, &by_hand, 400, "checker NONE").await;
        ok(&server, &off).await;
        ok(&server, &by_hand).await;
        let unprobed = instance_where(&server, port, |it| it["lastCheck"].is_null()).await;
        assert_eq!(unprobed["healthy"], true, "{off}");
        ok(&server, &on).await;
    }
}
