//! A stand-in for each generation of Nacos, with the habits that its source code shows.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use md5::Digest;
use parking_lot::Mutex;
use serde_json::{Value, json};

pub const PASSWORD: &str = "p&ss w=rd";
/// 2024-01-02T03:04:00Z. Record n is written n seconds later.
pub const EPOCH_MS: u64 = 1_704_164_640_000;

type Params = HashMap<String, String>;
type Answer = (u16, String);
/// Sees each request first, and may answer it or change the data.
type Meddler = Box<dyn FnMut(&mut Data, &str, &Params) -> Option<Answer> + Send>;

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum Generation {
    One,
    #[default]
    Two,
    Three,
}

#[derive(Default)]
pub struct Data {
    generation: Generation,
    pub configs: Vec<Value>,
    pub records: Vec<Value>,
    /// By data id and gray name.
    pub grays: HashMap<(String, String), String>,
    pub instances: Vec<Value>,
    pub users: Vec<Value>,
    pub roles: Vec<Value>,
    pub permissions: Vec<Value>,
    /// Without one, no login is needed.
    pub token: Option<String>,
    pub meddler: Option<Meddler>,
}

pub struct Nacos {
    pub address: SocketAddr,
    pub data: Arc<Mutex<Data>>,
}

impl Nacos {
    pub async fn start(generation: Generation) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let data = Arc::new(Mutex::new(Data { generation, ..Data::default() }));
        let nacos = Self { address: listener.local_addr().unwrap(), data: data.clone() };
        tokio::spawn(async move {
            loop {
                let (socket, data) = (listener.accept().await.unwrap().0, data.clone());
                let service = hyper::service::service_fn(move |it| serve(data.clone(), it));
                let builder = hyper::server::conn::http1::Builder::new();
                tokio::spawn(builder.serve_connection(TokioIo::new(socket), service));
            }
        });
        nacos
    }

    pub fn meddle(
        &self,
        meddler: impl FnMut(&mut Data, &str, &Params) -> Option<Answer> + Send + 'static,
    ) {
        self.data.lock().meddler = Some(Box::new(meddler));
    }
}

async fn serve(
    data: Arc<Mutex<Data>>,
    request: http::Request<hyper::body::Incoming>,
) -> Result<http::Response<Full<Bytes>>, !> {
    let (head, body) = request.into_parts();
    let form = String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap();
    let url = format!("http://mock/?{}&{form}", head.uri.query().unwrap_or_default());
    let params = reqwest::Url::parse(&url).unwrap().query_pairs().into_owned().collect();
    let (mut data, route) = (data.lock(), head.uri.path().trim_start_matches("/nacos"));
    assert!(head.method == "GET" || route.ends_with("/login"), "the source was written to");
    let mut meddler = data.meddler.take();
    let meddled = meddler.as_mut().and_then(|meddler| meddler(&mut data, route, &params));
    data.meddler = meddler;
    let bearer = head.headers.get("authorization").map(|it| it.to_str().unwrap());
    let (status, body) = meddled.unwrap_or_else(|| data.answer(route, &params, bearer));
    Ok(http::Response::builder().status(status).body(body.into()).unwrap())
}

impl Data {
    fn default_tenant(&self) -> &'static str {
        if self.generation == Generation::Three { "public" } else { "" }
    }

    pub fn publish(&mut self, id: &str, content: &str, user: &str) {
        let md5 = hex::encode(md5::Md5::digest(content));
        let group = if self.generation == Generation::Three { "groupName" } else { "group" };
        let new = json!({
            "dataId": id, group: "DEFAULT_GROUP", "content": content, "md5": md5, "type": "yaml",
            "desc": "about", "configTags": "a,b", "appName": "shop", "createUser": user,
            "createIp": "not an address", "modifyTime": EPOCH_MS, "encryptedDataKey": null,
        });
        match self.configs.iter_mut().find(|config| config["dataId"] == id) {
            Some(config) => {
                let old = std::mem::replace(config, new);
                self.record(id, "U", &old["content"], user, "");
            }
            None => {
                self.configs.push(new);
                self.record(id, "I", &content.into(), user, "");
            }
        }
    }

    pub fn delete(&mut self, id: &str, user: &str) {
        let at = self.configs.iter().position(|config| config["dataId"] == id).unwrap();
        let old = self.configs.remove(at);
        self.record(id, "D", &old["content"], user, "");
    }

    pub fn publish_gray(&mut self, id: &str, name: &str, content: &str) {
        self.grays.insert((id.to_owned(), name.to_owned()), content.to_owned());
        if self.generation > Generation::One {
            self.record(id, "I", &content.into(), "gray", name);
        }
    }

    fn record(&mut self, id: &str, operation: &str, content: &Value, user: &str, gray: &str) {
        let number = self.records.last().map_or(1, |last| last["n"].as_u64().unwrap() + 1);
        let time_ms = EPOCH_MS + number * 1000;
        let time = jiff::Timestamp::from_millisecond(time_ms as i64).unwrap().to_string();
        let mut record = json!({
            "n": number, "id": number.to_string(), "dataId": id, "content": content, "srcUser": user,
            "srcIp": "127.0.0.7", "opType": format!("{operation:<10}"), "appName": "shop",
        });
        match self.generation {
            Generation::One => record["lastModifiedTime"] = time.replace('Z', ".000+0000").into(),
            Generation::Two => record["lastModifiedTime"] = time.replace('Z', ".000+00:00").into(),
            Generation::Three => record["modifyTime"] = time_ms.into(),
        }
        if self.generation > Generation::One {
            record["publishType"] = if gray.is_empty() { "formal" } else { "gray" }.into();
            record["grayName"] = gray.into();
            record["extInfo"] = json!({ "type": "text", "c_desc": "earlier" }).to_string().into();
        }
        self.records.push(record);
    }

    fn answer(&self, route: &str, params: &Params, bearer: Option<&str>) -> Answer {
        let is_v3 = self.generation == Generation::Three;
        if route == if is_v3 { "/v3/auth/user/login" } else { "/v1/auth/users/login" } {
            return match params["password"] == PASSWORD {
                true => (200, json!({ "accessToken": self.token }).to_string()),
                false => (403, "user not found!".to_owned()),
            };
        }
        let is_client = route == "/v1/cs/configs" && params.contains_key("tag");
        if !is_client && !route.starts_with(if is_v3 { "/v3/" } else { "/v1/" }) {
            return (if route.starts_with("/v1/") { 410 } else { 404 }, "no such route".to_owned());
        }
        if self.token.as_ref().is_some_and(|token| bearer != Some(&format!("Bearer {token}"))) {
            return (403, json!({ "status": 403, "message": "token invalid!" }).to_string());
        }
        if is_client {
            let found =
                self.grays.get(&(params["dataId"].clone(), format!("tag_{}", params["tag"])));
            return found.map_or((404, "config data not exist".to_owned()), |it| (200, it.clone()));
        }
        match (self.data(route, params), is_v3) {
            (Value::Null, true) => (404, json!({ "code": 20004, "data": "not found" }).to_string()),
            (data, true) => (200, json!({ "code": 0, "data": data }).to_string()),
            (data, _) if route.contains("console") || params.contains_key("beta") => {
                (200, json!({ "code": 200, "data": data }).to_string())
            }
            (Value::Null, _) => (200, String::new()),
            (data, _) => (200, data.to_string()),
        }
    }

    fn data(&self, route: &str, params: &Params) -> Value {
        let is_v3 = self.generation == Generation::Three;
        let param = |name: &str| params.get(name).map_or("", String::as_str);
        let is_default =
            param(if is_v3 { "namespaceId" } else { "tenant" }) == self.default_tenant();
        let of_config = |row: &&Value| is_default && row["dataId"] == param("dataId");
        let page = |rows: Vec<Value>| {
            // Smaller than was asked for, as when a server has a limit of its own.
            let number: usize = param("pageNo").parse().unwrap();
            let items = Vec::from_iter(rows.iter().skip((number - 1) * 3).take(3));
            json!({ "totalCount": rows.len(), "pageItems": items })
        };
        let without = |row: &Value, fields: &[&str]| {
            let mut row = row.clone();
            fields.iter().for_each(|field| row[field] = Value::Null);
            row
        };
        let beta = self.grays.get(&(param("dataId").to_owned(), "beta".to_owned()));
        let checker = json!({ "type": "HTTP", "path": "/up", "expectedResponseCode": 204 });
        let selector =
            json!({ "type": "label", "expression": "CONSUMER.label.a = PROVIDER.label.a" });
        let mut service =
            json!({ "protectThreshold": 0.5, "metadata": { "team": "a" }, "selector": selector });
        match (route, param("search"), param("beta")) {
            ("/v1/console/namespaces" | "/v3/admin/core/namespace/list", ..) => json!([
                { "namespace": self.default_tenant(), "namespaceShowName": "public" },
                { "namespace": "dev", "namespaceShowName": "开发", "namespaceDesc": null },
            ]),
            ("/v1/cs/configs", "accurate", _) | ("/v3/admin/cs/config/list", ..) => {
                let hidden = ["desc", "configTags", if is_v3 { "content" } else { "md5" }];
                page(
                    self.configs
                        .iter()
                        .filter(|_| is_default)
                        .map(|it| without(it, &hidden))
                        .collect(),
                )
            }
            ("/v1/cs/configs", _, "true") => {
                json!(beta.map(|it| json!({ "content": it, "betaIps": "127.0.0.8" })))
            }
            ("/v3/admin/cs/config/beta", ..) => {
                json!(
                    beta.map(|it| json!({ "content": it, "grayRule": r#"{"expr":"127.0.0.8"}"# }))
                )
            }
            ("/v1/cs/configs" | "/v3/admin/cs/config", ..) => {
                json!(self.configs.iter().find(of_config))
            }
            ("/v1/cs/history", "accurate", _) | ("/v3/admin/cs/history/list", ..) => {
                let hidden = ["content", "extInfo", if is_v3 { "grayName" } else { "md5" }];
                page(
                    self.records
                        .iter()
                        .rev()
                        .filter(of_config)
                        .map(|it| without(it, &hidden))
                        .collect(),
                )
            }
            ("/v1/cs/history" | "/v3/admin/cs/history", ..) => {
                json!(self.records.iter().filter(of_config).find(|it| it["id"] == param("nid")))
            }
            ("/v1/ns/catalog/services" | "/v3/admin/ns/service/list", ..) => {
                // Every page is the first.
                let is_listed = param("namespaceId") == "dev" && !self.instances.is_empty();
                let rows =
                    Vec::from_iter(is_listed.then(|| json!({ "name": "db", "groupName": "G" })));
                match is_v3 {
                    true => json!({ "totalCount": rows.len(), "pageItems": rows }),
                    false => json!({ "count": rows.len(), "serviceList": rows }),
                }
            }
            ("/v1/ns/catalog/service", ..) if param("serviceName") == "G@@db" => {
                let mut cluster = json!({ "name": "east", "healthChecker": checker, "defaultCheckPort": 9, "useIPPort4Check": false });
                if self.generation == Generation::One {
                    (cluster["defCkport"], cluster["defaultCheckPort"]) = (9.into(), 80.into());
                }
                json!({ "service": service, "clusters": [cluster] })
            }
            ("/v3/admin/ns/service", ..) if param("serviceName") == "db" => {
                let cluster = json!({ "clusterName": "east", "healthChecker": checker, "healthyCheckPort": 9, "useInstancePortForCheck": false });
                service["clusterMap"] = json!({ "east": cluster });
                service
            }
            ("/v1/ns/catalog/instances", ..) if param("clusterName") == "east" => {
                json!({ "count": self.instances.len(), "list": self.instances })
            }
            ("/v3/admin/ns/instance/list", ..) if param("clusterName") == "east" => {
                json!(self.instances)
            }
            ("/v1/auth/users" | "/v3/auth/user/list", "accurate", _) => page(self.users.clone()),
            ("/v1/auth/roles" | "/v3/auth/role/list", "accurate", _) => page(self.roles.clone()),
            ("/v1/auth/permissions" | "/v3/auth/permission/list", "accurate", _) => {
                page(self.permissions.clone())
            }
            _ => Value::Null,
        }
    }
}
