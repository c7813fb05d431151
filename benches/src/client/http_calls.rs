//! The HTTP requests of the Java client, as bytes.

use form_urlencoded::Serializer;

use super::Address;
use super::data::{GROUP, Instance, Life};

const NAMING_HEADERS: &str = "Accept-Encoding: gzip,deflate,sdch\r\nRequest-Module: Naming\r\n\
    RequestId: 3f2b8c1e-7a4d-4e9b-b5c6-0d1e2f3a4b5c\r\n";
const CONFIG_HEADERS: &str = "Client-AppName: unknown\r\nClient-RequestTS: 1760000000000\r\n\
    Client-RequestToken: 6f1ed002ab5595859014ebf0951522d9\r\nexConfigInfo: true\r\nAccept-Charset: UTF-8\r\n";

pub fn get(server: Address, path: &str) -> Vec<u8> {
    request(server, "GET", path, "", "")
}

/// A call of the administrative API.
pub fn submit<const N: usize>(
    server: Address,
    method: &str,
    path: &str,
    fields: [(&str, &str); N],
) -> Vec<u8> {
    request(server, method, path, "", &form(fields).finish())
}

pub fn register(server: Address, service: &str, instance: Instance) -> Vec<u8> {
    let query = instance_query(service, instance)
        .extend_pairs([
            ("weight", "1.0"),
            ("enable", "true"),
            ("healthy", "true"),
            ("ephemeral", ephemeral(instance)),
        ])
        .extend_pairs([("groupName", GROUP), ("metadata", &instance.metadata())])
        .finish();
    request(server, "POST", &format!("/v1/ns/instance?{query}"), NAMING_HEADERS, "")
}

pub fn deregister(server: Address, service: &str, instance: Instance) -> Vec<u8> {
    let query =
        instance_query(service, instance).append_pair("ephemeral", ephemeral(instance)).finish();
    request(server, "DELETE", &format!("/v1/ns/instance?{query}"), NAMING_HEADERS, "")
}

/// A light beat, which is all that the client sends after its first.
pub fn beat(server: Address, service: &str, instance: Instance) -> Vec<u8> {
    let query = instance_query(service, instance).finish();
    request(server, "PUT", &format!("/v1/ns/instance/beat?{query}"), NAMING_HEADERS, "")
}

pub fn list(server: Address, service: &str) -> Vec<u8> {
    let query = service_query(service)
        .extend_pairs([
            ("clusters", ""),
            ("udpPort", "0"),
            ("clientIP", "127.0.0.1"),
            ("healthyOnly", "false"),
        ])
        .finish();
    request(server, "GET", &format!("/v1/ns/instance/list?{query}"), NAMING_HEADERS, "")
}

pub fn get_config(server: Address, data_id: &str) -> Vec<u8> {
    let query = form([("dataId", data_id), ("group", GROUP)]).finish();
    request(server, "GET", &format!("/v1/cs/configs?{query}"), CONFIG_HEADERS, "")
}

pub fn publish(server: Address, data_id: &str, content: &str) -> Vec<u8> {
    let body =
        form([("dataId", data_id), ("group", GROUP), ("type", "text"), ("content", content)])
            .finish();
    request(server, "POST", "/v1/cs/configs", CONFIG_HEADERS, &body)
}

/// The server holds it for just under 30 seconds.
pub fn long_poll(server: Address, data_id: &str, md5: &str) -> Vec<u8> {
    let body =
        form([("Listening-Configs", &format!("{data_id}\x02{GROUP}\x02{md5}\x01"))]).finish();
    let headers = format!("{CONFIG_HEADERS}Long-Pulling-Timeout: 30000\r\n");
    request(server, "POST", "/v1/cs/configs/listener", &headers, &body)
}

fn ephemeral(instance: Instance) -> &'static str {
    if instance.life == Life::Persistent { "false" } else { "true" }
}

fn form<const N: usize>(pairs: [(&str, &str); N]) -> Serializer<'static, String> {
    let mut form = Serializer::new(String::with_capacity(512));
    form.extend_pairs(pairs);
    form
}

fn service_query(service: &str) -> Serializer<'static, String> {
    form([
        ("app", "unknown"),
        ("namespaceId", "public"),
        ("serviceName", &format!("{GROUP}@@{service}")),
    ])
}

fn instance_query(service: &str, instance: Instance) -> Serializer<'static, String> {
    let mut query = service_query(service);
    let (ip, port) = (instance.ip().to_string(), Instance::PORT.to_string());
    query.extend_pairs([("clusterName", "DEFAULT"), ("ip", &ip), ("port", &port)]);
    query
}

fn request(server: Address, method: &str, path: &str, headers: &str, body: &str) -> Vec<u8> {
    let length =
        if method == "GET" { String::new() } else { format!("Content-Length: {}\r\n", body.len()) };
    let joint = if path.contains('?') { '&' } else { '?' };
    let token = server.token.map(|token| format!("{joint}accessToken={token}")).unwrap_or_default();
    format!(
        "{method} /nacos{path}{token} HTTP/1.1\r\nHost: {server}\r\nUser-Agent: Nacos-Java-Client:v1.4.7\r\n\
         Client-Version: 1.4.7\r\nConnection: keep-alive\r\n\
         Content-Type: application/x-www-form-urlencoded;charset=UTF-8\r\n{headers}{length}\r\n{body}"
    )
    .into_bytes()
}
