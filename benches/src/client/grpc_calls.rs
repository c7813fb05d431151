//! The gRPC requests of the Java client. Names are put into JSON as they are, so they must need no escaping.

use anyhow::{Context, Result};
use bytes::Bytes;
use serde::Deserialize;
use serde_json::json;

use super::data::{GROUP, Instance};
use super::grpc::Module;
use super::wire::{Message, encode};

const CONFIG_HEADERS: &[(&str, &str)] = &[
    ("Client-AppName", "unknown"),
    ("Client-RequestTS", "1760000000000"),
    ("Client-RequestToken", "6f1ed002ab5595859014ebf0951522d9"),
    ("exConfigInfo", "true"),
    ("charset", "UTF-8"),
];

/// An encoded request, which can be sent many times.
pub struct Call {
    pub(super) frame: Bytes,
    /// The kind of message that answers it.
    pub(super) answer: &'static str,
}

pub(super) fn server_check() -> Call {
    internal("ServerCheckRequest", "ServerCheckResponse")
}

pub fn health_check() -> Call {
    internal("HealthCheckRequest", "HealthCheckResponse")
}

pub(super) fn setup(module: Module) -> Bytes {
    let module = match module {
        Module::Naming => "naming",
        Module::Config => "config",
    };
    let body = json!({
        "headers": {}, "clientVersion": "Nacos-Java-Client:v2.5.1", "tenant": "", "abilityTable": {},
        "labels": {"source": "sdk", "module": module, "AppName": "unknown"}, "module": "internal",
    });
    encode("ConnectionSetupRequest", &[], body.to_string())
}

pub(super) fn ack(push: &Message) -> Result<Bytes> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Envelope {
        request_id: String,
    }
    let Envelope { request_id } =
        serde_json::from_slice(&push.json).context("reading a push's id")?;
    let body = json!({"resultCode": 200, "errorCode": 0, "requestId": request_id, "success": true});
    Ok(encode(&push.kind.replace("Request", "Response"), &[], body.to_string()))
}

pub fn register(service: &str, instance: Instance) -> Call {
    instance_request(service, "registerInstance", instance)
}

pub fn deregister(service: &str, instance: Instance) -> Call {
    instance_request(service, "deregisterInstance", instance)
}

pub fn register_batch(service: &str, instances: &[Instance]) -> Call {
    let instances =
        instances.iter().map(|&instance| instance_json(instance)).collect::<Vec<_>>().join(",");
    let fields = format!(r#""type":"batchRegisterInstance","instances":[{instances}]"#);
    naming("BatchInstanceRequest", "BatchInstanceResponse", service, &fields)
}

pub fn query(service: &str) -> Call {
    naming(
        "ServiceQueryRequest",
        "QueryServiceResponse",
        service,
        r#""cluster":"","healthyOnly":false,"udpPort":0"#,
    )
}

pub fn subscribe(service: &str) -> Call {
    naming(
        "SubscribeServiceRequest",
        "SubscribeServiceResponse",
        service,
        r#""subscribe":true,"clusters":"""#,
    )
}

pub fn get_config(data_id: &str) -> Call {
    config("ConfigQueryRequest", "ConfigQueryResponse", &config_key(data_id))
}

pub fn publish(data_id: &str, content: &str) -> Call {
    let fields = format!(
        r#"{},"content":{},"additionMap":{{"type":"text"}}"#,
        config_key(data_id),
        json!(content)
    );
    config("ConfigPublishRequest", "ConfigPublishResponse", &fields)
}

pub fn remove_config(data_id: &str) -> Call {
    config("ConfigRemoveRequest", "ConfigRemoveResponse", &config_key(data_id))
}

pub fn listen(data_id: &str, md5: &str) -> Call {
    let fields = format!(
        r#""listen":true,"configListenContexts":[{{{},"md5":"{md5}"}}]"#,
        config_key(data_id)
    );
    config("ConfigBatchListenRequest", "ConfigChangeBatchListenResponse", &fields)
}

/// A fuzzy watch, in which `*` stands for any text.
pub fn watch(module: Module, names: &str) -> Call {
    let fields = format!(
        r#""groupKeyPattern":"public>>{GROUP}>>{names}","watchType":"WATCH","initializing":true"#
    );
    match module {
        Module::Config => config("ConfigFuzzyWatchRequest", "ConfigFuzzyWatchResponse", &fields),
        Module::Naming => {
            naming("NamingFuzzyWatchRequest", "NamingFuzzyWatchResponse", "", &fields)
        }
    }
}

fn internal(kind: &str, answer: &'static str) -> Call {
    Call { frame: encode(kind, &[], r#"{"headers":{},"module":"internal"}"#.to_owned()), answer }
}

fn naming(kind: &str, answer: &'static str, service: &str, fields: &str) -> Call {
    let body = format!(
        r#"{{"headers":{{}},"namespace":"public","serviceName":"{service}","groupName":"{GROUP}",{fields},"module":"naming"}}"#
    );
    Call { frame: encode(kind, &[("app", "unknown")], body), answer }
}

fn config(kind: &str, answer: &'static str, fields: &str) -> Call {
    Call {
        frame: encode(
            kind,
            CONFIG_HEADERS,
            format!(r#"{{"headers":{{}},{fields},"module":"config"}}"#),
        ),
        answer,
    }
}

fn config_key(data_id: &str) -> String {
    format!(r#""dataId":"{data_id}","group":"{GROUP}","tenant":"""#)
}

fn instance_request(service: &str, action: &str, instance: Instance) -> Call {
    let fields = format!(r#""type":"{action}","instance":{}"#, instance_json(instance));
    naming("InstanceRequest", "InstanceResponse", service, &fields)
}

fn instance_json(instance: Instance) -> String {
    format!(
        concat!(
            r#"{{"ip":"{}","port":{},"weight":1.0,"healthy":true,"enabled":true,"ephemeral":true,"#,
            r#""clusterName":"DEFAULT","metadata":{},"instanceHeartBeatInterval":5000,"#,
            r#""instanceHeartBeatTimeOut":15000,"ipDeleteTimeout":30000,"instanceIdGenerator":"simple"}}"#,
        ),
        instance.ip(),
        Instance::PORT,
        instance.metadata()
    )
}
