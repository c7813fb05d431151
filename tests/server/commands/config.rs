use serde_json::json;

use super::*;
use crate::support::raw::Raw;

#[tokio::test]
async fn ordinary_files_are_published_byte_for_byte() {
    let server = Server::start().await;
    let sdk = Raw::connect(&server).await;
    for (id, kind, content) in [
        ("multi.yml", "yaml", "a: 1\n---\nurl: ${DB_URL:jdbc:h2:mem}\nport: ${PORT:80}\n"),
        ("windows.json", "json", "\u{feff}{\r\n  \"a\": 1\r\n}\r\n"),
        ("zh.properties", "properties", "问候=你好\r\npath=C:\\\\temp"),
        ("plain", "text", " {no syntax"),
    ] {
        put(&server, &format!("{id} --group G"), content).await;
        assert_eq!(get(&server, &format!("{id} --group G")).await, content);
        assert_eq!(sdk.get(id).await.unwrap(), content);
        assert_eq!(json(&server, &format!("config get {id} --group G")).await["type"], kind);
    }
    let listed = json(&server, "config list *.json").await;
    assert_eq!((listed.as_array().unwrap().len(), &listed[0]["group"]), (1, &json!("G")));
    let table = server.command("config list --containing 你好 @").await.ok();
    assert_holds(&table, "\nG      zh.properties  properties  ");
    assert_eq!(table.lines().count(), 2);
}

#[tokio::test]
async fn a_bad_file_is_refused_with_its_cause() {
    let server = Server::start().await;
    for (content, cause) in [
        (&b"{\n  \"a\": 1,\n}"[..], "bad.json is not valid json: line 3, column 1"),
        (b"{\n\"\xc4\xe3\": 1}", "line 2: this is not UTF-8"),
        (b"{\0}\0", "UTF-16"),
        (b" \n", "is empty"),
    ] {
        write(&server, "bad.json", content);
        assert_fails(&server, "config put app bad.json", cause).await;
    }
    assert_fails(&server, "config put app absent.json", "cannot read absent.json").await;
    assert_fails(&server, "config get app", "does not exist; check --namespace").await;
    assert_eq!(server.command("config put app @").await.code, Some(2));

    put(&server, "app.json --force", "{").await;
    assert_eq!(get(&server, "app.json").await, "{");
}

#[tokio::test]
async fn the_largest_config_passes_with_a_warning() {
    let (server, content) = (Server::start().await, "x".repeat(10 << 20));
    write(&server, "large", &content);
    assert_holds(&server.command("config put large large @").await.err, "4 MiB");
    assert!(get(&server, "large").await == content);
    write(&server, "large", content + "x");
    assert_fails(&server, "config put large large", "the limit is 10485760").await;
}

#[tokio::test]
async fn a_change_keeps_the_attributes_and_can_be_undone() {
    let server = Server::start().await;
    put(&server, "app --type yaml --description pools --tags a,b", "size: 1\n").await;
    put(&server, "app --note more", "size: 2\n").await;
    assert_holds(&put(&server, "app", "size: 2\n").await, "No change");
    let history = json(&server, "config history app").await;
    assert_eq!(history.as_array().unwrap().len(), 2);
    let (latest, first) = (&history[0], &history[1]["revision"]);
    assert_eq!(
        json!([latest["type"], latest["description"], latest["tags"], latest["note"]]),
        json!(["yaml", "pools", ["a", "b"], "more"])
    );

    write(&server, "next", "size: 3\n");
    assert_holds(&server.command("config diff app @").await.ok(), "\n-size: 1\n+size: 2\n");
    assert_holds(&server.command("config diff app next @").await.ok(), "\n-size: 2\n+size: 3\n");
    assert_fails(&server, &format!("config put app next --if-revision {first}"), "but is at").await;

    server.command("config rm app @").await.ok();
    assert_fails(&server, "config rm app", "does not exist").await;
    assert_eq!(json(&server, "config list --deleted").await[0]["data_id"], "app");
    server.command(&format!("config rollback app {first} @")).await.ok();
    assert_eq!(get(&server, "app").await, "size: 1\n");
    assert_holds(&server.command("config diff app @").await.ok(), "--- /dev/null");
}

#[tokio::test]
async fn watch_follows_a_config_from_before_it_exists() {
    let server = Server::start().await;
    let mut watch = Running::start(&server, "config watch app --json @");
    assert_eq!(watch.json().await["content"], Value::Null);
    put(&server, "app", "one").await;
    assert_eq!(watch.json().await["content"], "one");
    put(&server, "app --gray-ips 127.0.0.1", "trial").await;
    assert_eq!(get(&server, "app").await, "one");
    assert_eq!(get(&server, "app --gray beta").await, "trial");
    assert_eq!(json(&server, "config gray list").await[0]["gray"]["name"], "beta");
    server.command("config gray promote app beta @").await.ok();
    assert_eq!(watch.json().await["content"], "trial");
    assert_fails(&server, "config gray stop app beta", "has no gray version beta").await;
    server.command("config rm app @").await.ok();
    assert_eq!(watch.json().await["content"], Value::Null);
}

#[tokio::test]
async fn an_import_overwrites_only_when_told_to() {
    let server = Server::start().await;
    put(&server, "a --description first", "new").await;
    put(&server, "b", "new").await;
    put(&server, "b --namespace prod", "old").await;
    assert_eq!(json(&server, "config export all.zip").await["configs"], 2);
    assert_fails(&server, "config export none.zip --group NONE", "no config").await;

    let import = "config import all.zip --namespace prod";
    assert_fails(&server, import, "DEFAULT_GROUP/b exists and differs").await;
    assert_eq!(json(&server, &format!("{import} --dry-run")).await[1]["fate"], "overwritten");
    assert_fails(&server, "config get a --namespace prod", "does not exist").await;
    json(&server, &format!("{import} --skip-existing")).await;
    assert_eq!(json(&server, "config get a --namespace prod").await["description"], "first");
    assert_eq!(get(&server, "b --namespace prod").await, "old");
    json(&server, &format!("{import} --overwrite")).await;
    assert_eq!(get(&server, "b --namespace prod").await, "new");
}

#[tokio::test]
async fn a_refused_connection_names_the_grpc_port() {
    let mut server = Server::start().await;
    server.stop().await;
    let port = server.grpc_address().port();
    assert_fails(&server, "config list", &format!("(gRPC port {port})")).await;
}

#[tokio::test]
async fn an_empty_list_points_out_a_wrong_namespace() {
    let server = Server::start().await;
    server.command("namespace add 7f3a --name prod @").await.ok();
    for list in ["config list", "service list"] {
        let warning = async |id| server.command(&format!("{list} -n {id} @")).await.err;
        assert_holds(&warning("prod").await, "that of prod is 7f3a");
        assert_holds(&warning("typo").await, "no namespace typo");
        assert_eq!(warning("7f3a").await, "");
    }
}
