//! `nacre backup`, `restore` and `verify`, and the typed API under them.

use std::cell::Cell;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use futures_util::stream;
use nacre::admin::backup::time;
use nacre::model::wall_ms;
use nacre::wire::typed::RestoreRequest;
use nacre::wire::typed::backups_client::BackupsClient;
use nacre::wire::typed::restore_request::{Confirm, Start, Step};
use serde_json::{Value, json};
use tonic::transport::Channel;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;

use crate::support::raw::{Raw, at, ports};
use crate::support::{Cluster, Server, eventually};

const AWKWARD: &str = "x=🦀\r\n\n+%&";

async fn publish_in(client: &Raw, tenant: &str, data_id: &str, content: &str) {
    let body = json!({ "tenant": tenant, "dataId": data_id, "group": "G", "content": content, "additionMap": { "type": "yaml" } });
    client.ok("ConfigPublishRequest", body).await;
}

async fn get_in(client: &Raw, tenant: &str, data_id: &str) -> Value {
    client
        .call("ConfigQueryRequest", json!({ "tenant": tenant, "dataId": data_id, "group": "G" }))
        .await
        .json
}

async fn persistent(client: &Raw, kind: &str, port: u16) {
    client
        .ok(
            "PersistentInstanceRequest",
            json!({ "serviceName": "db", "type": kind, "instance": at(port) }),
        )
        .await;
}

async fn channel(server: &Server) -> Channel {
    Channel::from_shared(format!("http://{}", server.grpc_address()))
        .unwrap()
        .connect()
        .await
        .unwrap()
}

/// A server that was restored from another's file `backup`.
async fn restored_from(source: &Server) -> Server {
    let mut server = Server::new(&[]);
    fs::copy(source.dir.path().join("backup"), server.dir.path().join("backup")).unwrap();
    server.command("restore backup --data-dir data").await.ok();
    server.restart().await;
    server
}

/// A time after all earlier writes and before all later ones.
async fn moment() -> String {
    tokio::time::sleep(Duration::from_millis(3)).await;
    let now = time(wall_ms());
    tokio::time::sleep(Duration::from_millis(3)).await;
    now
}

#[tokio::test]
async fn a_backup_taken_under_writes_is_one_cut_and_makes_a_new_server() {
    let server = Server::start().await;
    let (client, large) =
        (Raw::connect(&server).await, (0..100_000).map(|n| format!("{n},")).collect::<String>());
    publish_in(&client, "dev", "awkward", AWKWARD).await;
    client.publish("large", &large).await;
    persistent(&client, "registerInstance", 1).await;
    let done = Cell::new(false);
    let write = async {
        for n in (0..).take_while(|_| !done.get()) {
            for name in ["a-first", "z-second"] {
                client.publish(name, &n.to_string()).await;
            }
        }
    };
    let back_up = async {
        eventually("the first round", async || client.get("z-second").await).await;
        let summary = server.command("backup backup @").await.ok();
        done.set(true);
        summary
    };
    let ((), summary) = tokio::join!(write, back_up);
    assert!(
        summary.contains("4 configs in 2 namespaces") && summary.lines().count() == 1,
        "{summary}"
    );
    assert_eq!(
        fs::metadata(server.dir.path().join("backup")).unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert!(server.command("verify backup").await.ok().contains("1 persistent instance"));

    let mut copy = restored_from(&server).await;
    let client = Raw::connect(&copy).await;
    let number = async |name| client.get(name).await.unwrap().parse::<u64>().unwrap();
    assert!(number("a-first").await - number("z-second").await <= 1);
    let awkward = get_in(&client, "dev", "awkward").await;
    assert_eq!([&awkward["content"], &awkward["contentType"]], [AWKWARD, "yaml"]);
    assert!(client.get("large").await == Some(large));
    assert_eq!(ports(&client.query("db").await), [1]);
    client.publish("new", "1").await;
    copy.restart().await;
    assert_eq!(Raw::connect(&copy).await.get("new").await.unwrap(), "1");
    copy.kill();
    assert!(copy.command("restore backup --data-dir data").await.failed().contains("not empty"));
}

#[tokio::test]
async fn a_backup_goes_back_in_time_whether_the_server_runs_or_not() {
    let mut server = Server::start().await;
    let client = Raw::connect(&server).await;
    client.publish("app", "good").await;
    let before = moment().await;
    client.publish("app", "bad").await;
    client.publish("stray", "1").await;

    let refusal = server.command("backup backup --at 1h @").await.failed();
    assert!(!server.dir.path().join("backup").exists());
    let earliest = refusal.trim().split_once("the earliest possible time is ").unwrap().1;
    assert!(
        server
            .command(&format!("backup backup --at {earliest} @"))
            .await
            .ok()
            .contains("0 configs")
    );
    assert!(
        server
            .command("backup backup --at 2999-01-01T00:00:00Z @")
            .await
            .failed()
            .contains("future")
    );
    assert_eq!(server.command("backup backup --at yesterday @").await.code, Some(2));
    assert!(
        server.command("backup backup --data-dir data").await.failed().contains("another process")
    );

    server.command(&format!("backup backup --at {before} @")).await.ok();
    server.command("restore backup --prune --yes @").await.ok();
    assert_eq!([client.get("app").await, client.get("stray").await], [Some("good".into()), None]);

    server.kill();
    assert!(
        server.command("backup backup --at 1h --data-dir data").await.failed().contains(earliest)
    );
    for (at, versions) in [(&format!(" --at {before}")[..], 1), ("", 5)] {
        let summary =
            server.command(&format!("backup backup --json --data-dir data{at}")).await.ok();
        assert_eq!(serde_json::from_str::<Value>(&summary).unwrap()["versions"], versions);
        assert_eq!(
            Raw::connect(&restored_from(&server).await).await.get("app").await.unwrap(),
            "good"
        );
    }
}

#[tokio::test]
async fn an_online_restore_shows_its_plan_asks_and_deletes_only_with_prune() {
    let server = Server::start().await;
    let mut client = Raw::connect(&server).await;
    for (tenant, name) in [("", "same"), ("", "changed"), ("", "deleted"), ("dev", "changed")] {
        publish_in(&client, tenant, name, "old").await;
    }
    persistent(&client, "registerInstance", 1).await;
    server.command("backup backup @").await.ok();
    for (tenant, name) in [("", "changed"), ("", "added"), ("dev", "changed")] {
        client
            .ok(
                "ConfigPublishRequest",
                json!({ "tenant": tenant, "dataId": name, "group": "G", "content": "new" }),
            )
            .await;
    }
    client.ok("ConfigRemoveRequest", json!({ "dataId": "deleted", "group": "G" })).await;
    persistent(&client, "deregisterInstance", 1).await;
    persistent(&client, "registerInstance", 2).await;

    let plan = server.command("restore backup --prune --dry-run @").await.ok();
    let expected = [
        "add    config public/G/deleted",
        "add    instance public/DEFAULT_GROUP/db 127.0.0.1:1",
        "change config dev/G/changed",
        "change config public/G/changed",
        "delete config public/G/added",
        "delete instance public/DEFAULT_GROUP/db 127.0.0.1:2",
        "Would add 2, change 2 and delete 2; nothing was changed",
    ];
    assert_eq!(plan.lines().collect::<Vec<_>>(), expected);
    assert!(server.command("restore backup @").await.failed().contains("--yes"));
    server.command_with_input("restore backup @", "n\n").await.failed();
    assert!(
        server.command("restore backup --namespace typo --yes @").await.failed().contains("typo")
    );
    assert_eq!(get_in(&client, "dev", "changed").await["content"], "new");

    server.command_with_input("restore backup --namespace dev --prune @", "y\r\n").await.ok();
    let restored = get_in(&client, "dev", "changed").await;
    assert_eq!([&restored["content"], &restored["contentType"]], ["old", "yaml"]);
    let md5 = get_in(&client, "", "changed").await["md5"].take();
    let listen = json!({ "listen": true, "configListenContexts": [{ "dataId": "changed", "group": "G", "md5": md5 }] });
    client.ok("ConfigBatchListenRequest", listen).await;
    assert_eq!(client.get("changed").await.unwrap(), "new");

    assert!(
        server
            .command("restore backup --yes @")
            .await
            .ok()
            .ends_with("2 added, 1 changed, 0 deleted\n")
    );
    assert_eq!(client.next_push().await.json["dataId"], "changed");
    assert_eq!(
        [client.get("deleted").await.unwrap(), client.get("added").await.unwrap()],
        ["old", "new"]
    );
    assert!(server.command("restore backup @").await.ok().contains("Nothing to restore"));
    server.command("restore backup --prune --yes @").await.ok();
    assert_eq!(client.get("added").await, None);
    assert_eq!(ports(&client.query("db").await), [1]);
}

#[tokio::test]
async fn any_node_of_a_cluster_backs_up_and_restores() {
    let mut cluster = Cluster::start(3).await;
    let leader = cluster.leader(0).await;
    let (follower, other) = ((leader + 1) % 3, (leader + 2) % 3);
    let client = Raw::connect(&cluster[leader]).await;
    client.publish("app", "good").await;
    cluster[follower].command("backup backup @").await.ok();
    client.publish("app", "bad").await;
    assert!(cluster[follower].command("restore backup --yes @").await.ok().contains("1 changed"));
    eventually("the restore", async || (client.get("app").await? == "good").then_some(())).await;

    cluster.kill(leader);
    cluster.kill(other);
    let alone = cluster[follower].command("backup backup @").await;
    assert!(alone.err.contains("may lack the newest writes") && alone.ok().contains("3 versions"));
    let lone = restored_from(&cluster[follower]).await;
    Raw::connect(&lone).await.publish("app", "on its own").await;
}

#[tokio::test]
async fn a_file_that_is_damaged_or_over_a_limit_changes_nothing() {
    let (source, server) =
        (Server::start().await, Server::start_with(&[("NACRE_MAX_CONFIG_SIZE", "10")]).await);
    let client = Raw::connect(&source).await;
    client.publish("a-small", "1").await;
    client.publish("z-large", "more than ten bytes").await;
    let file = server.dir.path().join("backup");
    source.command(&format!("backup {} @", file.display())).await.ok();
    assert!(server.command("restore backup --yes @").await.failed().contains("z-large"));

    let mut bytes = fs::read(&file).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&file, &bytes).unwrap();
    for words in ["verify backup", "restore backup --yes @", "restore backup --data-dir new"] {
        assert!(server.command(words).await.failed().contains("backup is damaged at offset"));
    }
    assert!(!server.dir.path().join("new").exists());

    // The server does not rely on its client to check.
    let start = Start { bytes: bytes.len() as u64, ..Start::default() };
    let steps = [Step::Start(start), Step::Chunk(bytes.into()), Step::Confirm(Confirm {})];
    let requests = stream::iter(steps.map(|step| RestoreRequest { step: Some(step) }));
    let mut replies =
        BackupsClient::new(channel(&server).await).restore(requests).await.unwrap().into_inner();
    assert_eq!(replies.message().await.unwrap_err().code(), tonic::Code::InvalidArgument);
    assert_eq!(Raw::connect(&server).await.get("a-small").await, None);
}

#[tokio::test]
async fn scheduled_backups_keep_the_newest_and_leave_other_files_alone() {
    let dir = tempfile::tempdir().unwrap();
    let names = || {
        let files = fs::read_dir(dir.path())
            .unwrap()
            .map(|file| file.unwrap().file_name().into_string().unwrap());
        files.filter(|name| name.ends_with(".backup")).collect::<std::collections::BTreeSet<_>>()
    };
    for name in ["mine.backup", "nacre-20200101T000000Z.backup", "nacre-20200102T000000Z.backup"] {
        fs::write(dir.path().join(name), "").unwrap();
    }
    let folder = dir.path().to_str().unwrap();
    let variables =
        [("NACRE_BACKUP_DIR", folder), ("NACRE_BACKUP_PERIOD", "1s"), ("NACRE_BACKUP_KEEP", "2")];
    let server = Server::start_with(&variables).await;
    Raw::connect(&server).await.publish("app", "1").await;
    eventually("two backups with the config", async || {
        let names = names();
        let ours: Vec<_> = names.iter().filter(|name| name.starts_with("nacre-")).collect();
        assert!(names.contains("mine.backup"));
        let [older, _] = ours[..] else { return None };
        server
            .command(&format!("verify {folder}/{older}"))
            .await
            .out
            .contains("1 config ")
            .then_some(())
    })
    .await;
}

#[tokio::test]
async fn the_typed_api_has_health_and_reflection() {
    let server = Server::start().await;
    for service in ["", "nacre.v1.Backups"] {
        let request = HealthCheckRequest { service: service.into() };
        let reply = HealthClient::new(channel(&server).await).check(request).await.unwrap();
        assert_eq!(reply.into_inner().status(), ServingStatus::Serving);
    }
    let list = ServerReflectionRequest {
        message_request: Some(MessageRequest::ListServices(String::new())),
        ..Default::default()
    };
    let mut client = ServerReflectionClient::new(channel(&server).await);
    let listed = client
        .server_reflection_info(stream::iter([list]))
        .await
        .unwrap()
        .into_inner()
        .message()
        .await;
    let listed = format!("{:?}", listed.unwrap());
    assert!(
        listed.contains("nacre.v1.Backups") && listed.contains("grpc.health.v1.Health"),
        "{listed}"
    );
}
