//! Walks every route, SDK request and typed method from the server's own tables, so that none can be left open.
//!
//! A new one passes once it is closed, and refuses a reader if it changes anything. If it needs a parameter before it
//! gets that far, add it to `FIELDS`.

use bytes::{Buf, BufMut, Bytes};
use nacre::api::http::{Route, routes};
use nacre::api::sdk::request_types;
use nacre::wire::typed::DESCRIPTORS;
use prost::Message;
use prost_types::field_descriptor_proto::Type;
use prost_types::{FileDescriptorProto, FileDescriptorSet};
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::transport::Channel;
use tonic::{Code, Status};

use super::*;
use crate::support::raw::at;
use crate::support::within;

const OPEN: &[&str] = &[
    // The console, which console.rs walks.
    "GET ",
    "GET /index.html",
    "GET /ui/*",
    "POST /ui/*",
    "GET /serverlist",
    "GET /v1/console/server/state",
    "GET /v1/cs/health",
    "GET /v3/console/server/state",
    "GET /v3/admin/core/state",
    "POST /v1/auth/login",
    "POST /v1/auth/users/login",
    "POST /v1/auth/users/admin",
    "POST /v3/auth/user/login",
    "POST /v3/auth/user/admin",
];
/// They only read, though they are no GET.
const READING_POSTS: &[&str] = &["/v1/ns/instance/statuses", "/v1/cs/configs/listener"];
/// Even reading these takes an administrator.
const ADMIN_PATHS: &[&str] = &["/auth/", "/audit", "/core/cluster/", "/core/loader/"];
const READING_REQUESTS: &[&str] = &[
    "ConfigQueryRequest",
    "ConfigBatchListenRequest",
    "ServiceQueryRequest",
    "SubscribeServiceRequest",
    "ServiceListRequest",
    "ConfigFuzzyWatchRequest",
    "NamingFuzzyWatchRequest",
];
const READING_METHODS: &[&str] = &[
    "Get",
    "Read",
    "List",
    "Watch",
    "History",
    "ListGrays",
    "Export",
    "Query",
    "ListServices",
    "GetService",
    "GetInstance",
];
/// What the typed messages call some of `FIELDS`, and what they need besides.
const TYPED_FIELDS: &Fields = &[("name", "known"), ("id", "public"), ("user", "stranger")];

/// Enough for every route to get as far as asking for rights. They name the config and the service `known`.
const FIELDS: &Fields = &[
    ("dataId", "known"),
    ("group", "G"),
    ("groupName", "G"),
    ("serviceName", "known"),
    ("content", "overwritten"),
    ("Listening-Configs", "known\x02G\x02\x01"),
    ("ip", "127.0.0.1"),
    ("port", "80"),
    ("healthy", "false"),
    ("metadata", "a=b"),
    ("clusterName", "DEFAULT"),
    ("healthChecker", r#"{"type":"NONE"}"#),
    ("entry", "check"),
    ("value", "false"),
    ("pageNo", "1"),
    ("pageSize", "100"),
    ("username", "stranger"),
    ("password", "guess"),
    ("newPassword", "guess"),
    ("role", "reader"),
    ("resource", "*"),
    ("action", "rw"),
    ("type", "file"),
    ("ids", "1"),
    ("count", "0"),
    ("connectionId", "none"),
    ("revision", "1"),
    ("grayName", "label"),
    ("grayRuleExp", "label=value"),
    ("namespace", "public"),
    ("namespaceId", "public"),
    ("namespaceName", "name"),
    ("namespaceShowName", "name"),
];
/// The name of a second config and service, which no request gives.
const HIDDEN: &str = "hidden";
/// In the content and metadata of both.
const PRIVATE: &str = "private";

async fn seed(admin: &User<'_>) -> Raw {
    let client = admin.connect().await;
    for name in ["known", HIDDEN] {
        client.publish(name, &format!("{PRIVATE} {name}")).await;
        let instance = json!({ "ip": "127.0.0.1", "port": 80, "metadata": { PRIVATE: name } });
        let body = json!({ "serviceName": name, "groupName": "G", "type": "registerInstance", "instance": instance });
        client.ok("InstanceRequest", body).await;
    }
    client
}

async fn trails(admin: &User<'_>) -> [Value; 2] {
    [admin.audit(&[]).await, admin.audit(&[("trail", "access")]).await]
}

fn without(names: &[&str]) -> Vec<(&'static str, &'static str)> {
    FIELDS.iter().copied().filter(|(name, _)| !names.contains(name)).collect()
}

fn request_to(route: &Route, fields: &Fields) -> Request {
    let query = [route.when.as_slice(), fields].concat();
    let request = request(route.method.as_str(), &route.path.replace('*', "x"), &query);
    match route.when.map_or(route.path.rsplit('/').next().unwrap(), |(name, _)| name) {
        "import" => request.upload(&crate::config_http::zip(&[("G/known", "overwritten")])),
        "clone" | "batch" if route.method == "POST" => {
            let item = json!({ "cfgId": 1, "dataId": "known", "groupName": "G", "content": "overwritten" });
            request.body("application/json", json!([item]).to_string())
        }
        _ => request,
    }
}

#[tokio::test]
async fn every_http_route_is_closed() {
    let server = start().await;
    let admin = User::admin(&server).await;
    let _provider = seed(&admin).await;
    let reader = admin.add("reader", &[("*", "r")]).await;
    let before = trails(&admin).await;

    let (mut faults, mut open) = (Vec::new(), Vec::new());
    for route in routes() {
        let name = format!("{} {}", route.method, route.path);
        if route.is_open {
            open.push(name);
            continue;
        }
        let mut expect = |holds: bool, who: &str, reply: Reply| {
            faults.extend((!holds).then(|| format!("{name} {:?}, {who}: {reply:?}", route.when)));
        };
        let reply = request_to(route, &without(&["password", "username"])).send(&server).await;
        expect(reply.status == 403 && reply.text().contains("user not found!"), "nobody", reply);

        let reads = route.method == "GET" || READING_POSTS.contains(&route.path);
        let is_readers = reads && !ADMIN_PATHS.iter().any(|part| route.path.contains(part));
        let reply = reader.send(request_to(route, FIELDS)).await;
        expect(reply.status == 403 || is_readers, "a reader", reply);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    open.retain(|name| !OPEN.contains(&&**name));
    assert_eq!(open, [""; 0], "these need no credentials");
    assert_eq!(trails(&admin).await, before);
}

#[tokio::test]
async fn no_http_route_shows_what_its_caller_may_not_read() {
    let server = start().await;
    let admin = User::admin(&server).await;
    let provider = seed(&admin).await;
    provider.ok("ConfigBatchListenRequest", listen(&["known", HIDDEN])).await;
    let stranger = admin.add("idle", &[]).await;
    let neighbour = admin.add("neighbour", &[(":G:*/known", "r")]).await;

    let names = ["dataId", "serviceName", "content", "ids", "grayName"];
    let blank = [("dataId", ""), ("search", "blur"), ("withInstances", "true")];
    let everything = [&without(&names)[..], &blank].concat();
    let by_id = [&everything[..], &[("ids", "2"), ("id", "2"), ("nid", "2")]].concat();
    let (mut leaks, mut lists) = (Vec::new(), 0);
    for (route, fields) in
        routes().flat_map(|route| [FIELDS, &everything, &by_id].map(|it| (route, it)))
    {
        let shown = async |user: &User<'_>| {
            String::from_utf8_lossy(&user.send(request_to(route, fields)).await.body).into_owned()
        };
        for (user, secrets) in [(&stranger, &[HIDDEN, PRIVATE][..]), (&neighbour, &[HIDDEN])] {
            let text = shown(user).await;
            if secrets.iter().any(|secret| text.contains(secret)) {
                leaks.push(format!("{} {} {:?}: {text}", route.method, route.path, route.when));
            }
        }
        if route.method == "GET" && fields == everything {
            lists += usize::from(shown(&admin).await.contains(HIDDEN));
        }
    }
    assert!(leaks.is_empty(), "{}", leaks.join("\n"));
    assert!(lists >= 10, "only {lists} routes list anything, so the walk proves little");
}

#[tokio::test]
async fn every_sdk_request_is_closed() {
    let server = start().await;
    let admin = User::admin(&server).await;
    let _provider = seed(&admin).await;
    let nobody = Raw::connect(&server).await;
    let reader = admin.add("reader", &[("*", "r")]).await.connect().await;
    let stranger = admin.add("idle", &[]).await.connect().await;
    for kind in request_types() {
        let mut body = listen(&["known"]);
        FIELDS.iter().for_each(|&(name, value)| body[name] = value.into());
        (body["groupKeyPattern"], body["watchType"]) = ("public>>*>>*".into(), "WATCH".into());
        (body["lockOperationEnum"], body["lockInstance"]) =
            ("ACQUIRE".into(), json!({ "key": "known" }));
        let is_batch = kind == "BatchInstanceRequest";
        body["type"] = if is_batch { "batchRegisterInstance" } else { "registerInstance" }.into();
        (body["instance"], body["instances"], body["subscribe"]) =
            (at(81), json!([at(81)]), true.into());

        let code =
            async |client: &Raw| client.call(kind, body.clone()).await.json["errorCode"].take();
        let expected = match kind {
            "HealthCheckRequest" => [0, 0],
            _ if READING_REQUESTS.contains(&kind) => [403, 0],
            _ => [403, 403],
        };
        assert_eq!([code(&nobody).await, code(&reader).await], expected, "{kind}");
        let reply = stranger.call(kind, body).await.json;
        assert!(
            ![HIDDEN, PRIVATE].iter().any(|it| reply.to_string().contains(it)),
            "{kind}: {reply}"
        );
    }
}

/// A message of this type, with each value that `fields` names and each message inside it.
fn typed_request(file: &FileDescriptorProto, type_name: &str, fields: &Fields) -> Vec<u8> {
    let (mut scope, mut message, mut encoded) = (&file.message_type, None, Vec::new());
    for name in type_name.split('.').skip(3) {
        let found = scope.iter().find(|message| message.name() == name).unwrap();
        (scope, message) = (&found.nested_type, Some(found));
    }
    for field in message.unwrap().field.iter().filter(|field| field.oneof_index.is_none()) {
        let given = fields.iter().find(|(name, _)| *name == field.json_name());
        let value = match (field.r#type(), field.name(), given) {
            (Type::Message, "gray", _) => continue,
            (Type::Message, ..) => typed_request(file, field.type_name(), fields),
            (Type::Bytes, ..) => crate::config_http::zip(&[("G/known", "overwritten")]).to_vec(),
            (Type::Uint32, _, Some((_, number))) => {
                let number = number.parse().unwrap();
                prost::encoding::uint32::encode(field.number() as u32, &number, &mut encoded);
                continue;
            }
            (Type::String, "type", _) => continue,
            (Type::String, _, Some((_, text))) => text.as_bytes().to_vec(),
            _ => continue,
        };
        prost::encoding::bytes::encode(field.number() as u32, &value, &mut encoded);
    }
    encoded
}

/// Passes messages on as they are.
struct Verbatim;

impl Codec for Verbatim {
    type Encode = Vec<u8>;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Verbatim {
    type Item = Vec<u8>;
    type Error = Status;

    fn encode(&mut self, message: Vec<u8>, out: &mut EncodeBuf<'_>) -> Result<(), Status> {
        out.put_slice(&message);
        Ok(())
    }
}

impl Decoder for Verbatim {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, message: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(message.copy_to_bytes(message.remaining())))
    }
}

#[tokio::test]
async fn every_typed_method_is_closed() {
    let server = start().await;
    let admin = User::admin(&server).await;
    let _provider = seed(&admin).await;
    let (reader, stranger) =
        (admin.add("reader", &[("*", "r")]).await, admin.add("idle", &[]).await);
    let before = trails(&admin).await;
    let channel = Channel::from_shared(format!("http://{}", server.grpc_address())).unwrap();
    let grpc = tonic::client::Grpc::new(channel.connect().await.unwrap());
    // The first message of the answer, which for a watch is the only one to wait for.
    let first = async |path: &str, message: Vec<u8>, header, value: &str| {
        let (mut grpc, mut request) = (grpc.clone(), tonic::Request::new(message));
        request.metadata_mut().insert::<&'static str>(header, value.parse().unwrap());
        grpc.ready().await.unwrap();
        let call = async {
            let reply = grpc.server_streaming(request, path.parse().unwrap(), Verbatim).await?;
            reply.into_inner().message().await
        };
        within(path, call).await.map_err(|status| status.code())
    };
    let one = [TYPED_FIELDS, FIELDS].concat();
    let every: Vec<_> =
        one.iter().copied().filter(|(name, _)| !["dataId", "name"].contains(name)).collect();

    let files = FileDescriptorSet::decode(Bytes::from_static(DESCRIPTORS)).unwrap().file;
    assert!(files.iter().any(|file| !file.service.is_empty()));
    for (file, service) in
        files.iter().flat_map(|file| file.service.iter().map(move |it| (file, it)))
    {
        for method in &service.method {
            let path = format!("/{}.{}/{}", file.package(), service.name(), method.name());
            let call = async |token: &str, fields: &Fields<'_>| {
                let message = typed_request(file, method.input_type(), fields);
                first(&path, message, "accesstoken", token).await
            };
            assert_eq!(call("", &one).await, Err(Code::Unauthenticated), "{path}");
            let refusal =
                (!READING_METHODS.contains(&method.name())).then_some(Code::PermissionDenied);
            assert_eq!(call(&reader.token, &one).await.err(), refusal, "{path}");
            for fields in [&one, &every] {
                let reply = call(&stranger.token, fields).await.ok().flatten().unwrap_or_default();
                assert!(!String::from_utf8_lossy(&reply).contains(HIDDEN), "{path}");
            }
        }
    }
    assert_eq!(trails(&admin).await, before);
    let health = "/grpc.health.v1.Health/Check";
    assert!(first(health, Vec::new(), "accesstoken", "").await.is_ok());
    assert!(first(health, Vec::new(), "origin", "https://other.example").await.is_err());
}
