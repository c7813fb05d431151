//! A client of the SDK protocol that sends whatever a test wants, including what no SDK would.

use std::net::SocketAddr;

use bytes::Bytes;
use nacre::wire::nacos::{Body, Header, Metadata, Payload};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tonic::client::Grpc;
use tonic::transport::Channel;
use tonic::{Status, Streaming};
use tonic_prost::ProstCodec;

use super::{Server, within};

#[derive(Debug)]
pub struct Message {
    pub kind: String,
    pub json: Value,
}

/// Dropping it ends its connection.
pub struct Raw {
    grpc: Grpc<Channel>,
    stream: Option<(mpsc::UnboundedSender<Payload>, Streaming<Payload>)>,
    /// Sent with every call.
    pub headers: Vec<(&'static str, String)>,
}

impl Raw {
    /// A connection that is set up.
    pub async fn connect(server: &Server) -> Self {
        let mut client = Self::dial(server.grpc_address()).await;
        client.set_up(json!({ "clientVersion": "test", "abilityTable": {} })).await;
        assert_eq!(client.next_push().await.kind, "SetupAckRequest");
        client
    }

    pub async fn dial(address: SocketAddr) -> Self {
        let channel =
            Channel::from_shared(format!("http://{address}")).unwrap().connect().await.unwrap();
        Self {
            grpc: Grpc::new(channel).max_decoding_message_size(usize::MAX),
            stream: None,
            headers: Vec::new(),
        }
    }

    /// Another caller on the same socket.
    pub fn twin(&self) -> Self {
        Self { grpc: self.grpc.clone(), stream: None, headers: self.headers.clone() }
    }

    pub async fn set_up(&mut self, setup: Value) {
        let (sender, mut queue) = mpsc::unbounded_channel();
        sender.send(self.payload("ConnectionSetupRequest", setup.to_string())).unwrap();
        let outgoing =
            tonic::Request::new(futures_util::stream::poll_fn(move |cx| queue.poll_recv(cx)));
        self.grpc.ready().await.unwrap();
        let path = "/BiRequestStream/requestBiStream".parse().unwrap();
        self.stream = Some((
            sender,
            self.grpc.streaming(outgoing, path, ProstCodec::default()).await.unwrap().into_inner(),
        ));
    }

    pub async fn try_call(&self, kind: &str, body: impl Into<Bytes>) -> Result<Message, Status> {
        let mut grpc = self.grpc.clone();
        grpc.ready().await.map_err(|error| Status::unavailable(error.to_string()))?;
        let (request, path) =
            (tonic::Request::new(self.payload(kind, body)), "/Request/request".parse().unwrap());
        Ok(read(within(kind, grpc.unary(request, path, ProstCodec::default())).await?.into_inner()))
    }

    pub async fn call(&self, kind: &str, body: Value) -> Message {
        self.try_call(kind, body.to_string()).await.unwrap()
    }

    /// A call that must succeed.
    pub async fn ok(&self, kind: &str, body: Value) -> Value {
        let Message { json, .. } = self.call(kind, body).await;
        assert_eq!(
            [&json["resultCode"], &json["errorCode"], &json["success"]],
            [&json!(200), &json!(0), &json!(true)],
            "{json}"
        );
        json
    }

    /// `None` once the server has closed the connection.
    pub async fn try_next_push(&mut self) -> Option<Message> {
        within("a push", self.stream.as_mut().unwrap().1.message()).await.ok()?.map(read)
    }

    /// Answers detection on the way, which a test on a slow machine may well meet.
    pub async fn next_push(&mut self) -> Message {
        loop {
            let push = self.try_next_push().await.expect("the connection ended");
            if push.kind != "ClientDetectionRequest" {
                return push;
            }
            self.ack(&push);
        }
    }

    pub fn ack(&self, push: &Message) {
        let ack = json!({ "requestId": push.json["requestId"], "resultCode": 200 });
        self.stream
            .as_ref()
            .unwrap()
            .0
            .send(self.payload("NotifySubscriberResponse", ack.to_string()))
            .unwrap();
    }

    /// Acks pushes until one lists exactly these ports.
    pub async fn pushed_ports(&mut self, wanted: &[u64]) -> Value {
        loop {
            let mut push = self.next_push().await;
            self.ack(&push);
            if ports(&push.json["serviceInfo"]) == wanted {
                return push.json["serviceInfo"].take();
            }
        }
    }

    pub async fn publish(&self, data_id: &str, content: &str) {
        self.ok(
            "ConfigPublishRequest",
            json!({ "dataId": data_id, "group": "G", "content": content }),
        )
        .await;
    }

    pub async fn get(&self, data_id: &str) -> Option<String> {
        let Message { json, .. } =
            self.call("ConfigQueryRequest", json!({ "dataId": data_id, "group": "G" })).await;
        assert!(json["errorCode"] == 0 || json["errorCode"] == 300, "{json}");
        json["content"].as_str().map(str::to_owned)
    }

    pub async fn register(&self, service: &str, instance: Value) {
        self.ok(
            "InstanceRequest",
            json!({ "serviceName": service, "type": "registerInstance", "instance": instance }),
        )
        .await;
    }

    pub async fn subscribe(&self, service: &str) -> Value {
        self.ok("SubscribeServiceRequest", json!({ "serviceName": service, "subscribe": true }))
            .await["serviceInfo"]
            .take()
    }

    pub async fn query(&self, service: &str) -> Value {
        self.ok("ServiceQueryRequest", json!({ "serviceName": service })).await["serviceInfo"]
            .take()
    }

    pub fn payload(&self, kind: &str, body: impl Into<Bytes>) -> Payload {
        let headers = self
            .headers
            .iter()
            .map(|(name, value)| Header { name: (*name).into(), value: value.clone().into() });
        let metadata = Metadata {
            r#type: kind.to_owned().into(),
            headers: headers.collect(),
            client_ip: "127.0.0.1".into(),
        };
        Payload { metadata: Some(metadata), body: Some(Body { value: body.into() }) }
    }
}

pub fn at(port: u16) -> Value {
    json!({ "ip": "127.0.0.1", "port": port })
}

pub fn ports(service_info: &Value) -> Vec<u64> {
    service_info["hosts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|host| host["port"].as_u64().unwrap())
        .collect()
}

/// Holds every message to the rules that let all SDKs read it.
fn read(payload: Payload) -> Message {
    let kind = String::from_utf8(payload.metadata.unwrap().r#type.to_vec()).unwrap();
    let json: Value = serde_json::from_slice(&payload.body.unwrap().value).unwrap();
    assert!(!holds_null(&json), "{kind} holds a null: {json}");
    if kind.ends_with("Request") {
        assert!(json["requestId"].is_string() && json["headers"].is_object(), "{kind}: {json}");
    } else {
        let success = json["success"].as_bool().unwrap();
        assert_eq!(
            (json["resultCode"].as_u64().unwrap() == 200, json["errorCode"].as_u64().unwrap() == 0),
            (success, success)
        );
    }
    Message { kind, json }
}

fn holds_null(json: &Value) -> bool {
    match json {
        Value::Array(items) => items.iter().any(holds_null),
        Value::Object(fields) => fields.values().any(holds_null),
        scalar => scalar.is_null(),
    }
}
