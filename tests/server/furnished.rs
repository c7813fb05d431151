//! A server with something in every table: online restore must bring all of it back, and every
//! later version must read the files that hold it.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::http::{Request, encode};
use crate::support::{Server, eventually};

const PASSWORD: &str = "tide-pool-7";
const GUARDED: [(&str, &str); 2] = [("NACRE_AUTH", "on"), ("NACRE_ADMIN_PASSWORD", PASSWORD)];
const APP: &str = "/v1/cs/configs?tenant=shop&group=G&dataId=app.yaml";
const SERVICE: &str = "namespaceId=shop&serviceName=db";

/// A session on a server, as `nacos` if it asks for a login.
struct Operator<'a>(&'a Server, String);

impl<'a> Operator<'a> {
    async fn of(server: &'a Server) -> Self {
        Self::log_in(server, "nacos").await
    }

    async fn log_in(server: &'a Server, user: &str) -> Self {
        let login = Request::new("POST", "/v1/auth/login")
            .form(&[("username", user), ("password", PASSWORD)]);
        Self(server, login.send(server).await.json()["accessToken"].as_str().unwrap().to_owned())
    }

    async fn call(&self, method: &str, path: &str) -> String {
        let reply =
            Request::new(method, &format!("{path}&accessToken={}", self.1)).send(self.0).await;
        assert_eq!(reply.status, 200, "{method} {path}: {reply:?}");
        reply.text().to_owned()
    }

    async fn get(&self, path: &str) -> Value {
        serde_json::from_str(&self.call("GET", path).await).unwrap()
    }

    async fn publish(&self, path: &str, content: &str) {
        self.call("POST", &format!("{path}&{}", encode(&[("content", content)]))).await;
    }

    /// `mark` goes into every value, and `namespace` holds them all.
    async fn furnish(&self, namespace: &str, mark: u8) {
        let (app, service) = (APP.replace("shop", namespace), SERVICE.replace("shop", namespace));
        let instance = format!("/v1/ns/instance?{service}&ip=127.0.0.1&ephemeral=false");
        for (method, path) in [
            ("PUT", "/v1/ns/operator/switches?entry=healthCheckEnabled&value=false".to_owned()),
            ("PUT", format!("/v1/ns/operator/switches?entry=checkTimes&value={mark}")),
            ("POST", format!("{instance}&port={mark}")),
            ("PUT", format!("{instance}&port={mark}&weight={mark}.5")),
            ("PUT", format!("/v1/ns/service?{service}&protectThreshold=0&metadata=mark%3D{mark}")),
        ] {
            self.call(method, &path).await;
        }
        self.publish(&format!("{app}&type=yaml&desc=mark{mark}"), &format!("mark: {mark} 🦀\r\n"))
            .await;
        self.publish(&format!("{app}&tag=blue"), &format!("blue: {mark}")).await;
        self.publish(&format!("{app}&tag=only{mark}"), "here").await;
        self.publish(&format!("{app}.large"), &mark.to_string().repeat(20_000)).await;
    }

    async fn open_the_shop(&self) {
        self.call("POST", "/v1/console/namespaces?customNamespaceId=shop&namespaceName=Shop").await;
        self.furnish("shop", 1).await;
    }

    async fn check_the_shop(&self) {
        let listed = self.get("/v1/console/namespaces?").await;
        let names: Vec<_> =
            listed["data"].as_array().unwrap().iter().map(|it| &it["namespaceShowName"]).collect();
        assert_eq!(names, ["public", "Shop"]);
        let app = self.get(&format!("{APP}&show=all")).await;
        assert_eq!(
            [&app["content"], &app["type"], &app["desc"]],
            ["mark: 1 🦀\r\n", "yaml", "mark1"]
        );
        assert_eq!(self.call("GET", &format!("{APP}&tag=blue")).await, "blue: 1");
        assert_eq!(self.call("GET", &format!("{APP}&tag=only1")).await, "here");
        assert!(self.call("GET", &format!("{APP}.large")).await == "1".repeat(20_000));
        let list = self.get(&format!("/v1/ns/instance/list?{SERVICE}")).await;
        let hosts = list["hosts"]
            .as_array()
            .unwrap()
            .iter()
            .map(|host| json!([host["port"], host["weight"]]));
        assert_eq!(Value::from_iter(hosts), json!([[1, 1.5]]));
        assert_eq!(
            self.get(&format!("/v1/ns/service?{SERVICE}")).await["metadata"],
            json!({ "mark": "1" })
        );
        assert_eq!(self.get("/v1/ns/operator/switches?").await["checkTimes"], 1);
    }
}

#[tokio::test]
async fn an_online_restore_brings_back_every_kind_of_thing() {
    let (server, empty) = (Server::start().await, Server::start().await);
    let operator = Operator::of(&server).await;
    operator.open_the_shop().await;
    let file = server.dir.path().join("backup").display().to_string();
    server.command(&format!("backup {file} @")).await.ok();

    operator.call("PUT", "/v1/console/namespaces?namespace=shop&namespaceShowName=Renamed").await;
    operator
        .call("POST", "/v1/console/namespaces?customNamespaceId=later&namespaceName=Later")
        .await;
    operator.furnish("shop", 2).await;
    operator.furnish("later", 2).await;
    for server in [&server, &empty] {
        server.command(&format!("restore {file} --prune --yes @")).await.ok();
        Operator::of(server).await.check_the_shop().await;
        let again = server.command(&format!("restore {file} --prune --dry-run @")).await.ok();
        assert!(again.starts_with("Nothing to restore"), "{again}");
    }
}

fn copy_tree(from: &Path, to: &Path) {
    if !from.is_dir() {
        return fs::copy(from, to).map(drop).unwrap();
    }
    fs::create_dir_all(to).unwrap();
    for name in fs::read_dir(from).unwrap().map(|entry| entry.unwrap().file_name()) {
        // That file holds nothing but room.
        if name != "reserve" {
            copy_tree(&from.join(&name), &to.join(name));
        }
    }
}

/// Writes a backup, and a data folder with sled, a snapshot and the whole log.
async fn make_fixtures(dir: &Path) {
    let mut server = Server::start_with(&GUARDED).await;
    let operator = Operator::of(&server).await;
    for path in [
        format!("users?username=reader&password={PASSWORD}"),
        "roles?role=readers&username=reader".to_owned(),
        "permissions?role=readers&resource=shop:*:*&action=r".to_owned(),
    ] {
        operator.call("POST", &format!("/v1/auth/{path}")).await;
    }
    operator.publish(APP, "first").await;
    operator.call("DELETE", APP).await;
    operator.open_the_shop().await;
    server.variables.push(("NACRE_SNAPSHOT_AFTER".into(), "1".into()));
    server.restart().await;
    let snapshots = server.data_dir().join("snapshots");
    eventually("a snapshot", async || fs::read_dir(&snapshots).unwrap().next().map(drop)).await;
    assert!(server.stop().await.success());
    server.command("backup backup --data-dir data").await.ok();
    copy_tree(&server.data_dir(), &dir.join("folder"));
    copy_tree(&server.dir.path().join("backup"), &dir.join("backup"));
}

async fn check_fixtures(dir: &Path) {
    for (source, deleted) in [
        ("folder", &[][..]),
        ("folder", &["sled"]),
        ("folder", &["sled", "snapshots"]),
        ("backup", &[]),
    ] {
        println!("the {source} in {}, without {deleted:?}", dir.display());
        let mut server = Server::new(&GUARDED);
        copy_tree(&dir.join(source), &server.dir.path().join(source.replace("folder", "data")));
        deleted.iter().for_each(|name| fs::remove_dir_all(server.data_dir().join(name)).unwrap());
        if source == "backup" {
            server.command("restore backup --data-dir data").await.ok();
        }
        server.command("verify --data-dir data").await.ok();
        server.restart().await;
        let operator = Operator::of(&server).await;
        operator.check_the_shop().await;
        let history =
            operator.get(&format!("{}&search=accurate", APP.replace("configs", "history"))).await;
        assert_eq!(history["totalCount"], 3);
        Operator::log_in(&server, "reader").await.call("GET", APP).await;
    }
}

/// With `NACRE_MAKE_FIXTURES` set, it first writes those of this build's format.
#[tokio::test]
async fn the_files_of_all_formats_still_open() {
    let dir = |format| {
        PathBuf::from(format!("{}/tests/fixtures/format-{format}", env!("CARGO_MANIFEST_DIR")))
    };
    if std::env::var_os("NACRE_MAKE_FIXTURES").is_some() {
        let dir = dir(nacre_storage::FORMAT);
        assert!(!dir.exists() || fs::remove_dir_all(&dir).is_ok());
        make_fixtures(&dir).await;
    }
    for format in 1..=nacre_storage::FORMAT {
        check_fixtures(&dir(format)).await;
    }
}
