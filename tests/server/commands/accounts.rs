use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use super::*;
use crate::support::cli::Ran;
use crate::support::nacre;

const PASSWORD: &str = "tide-pool-7";

/// Every user here has the same password.
fn start(server: &Server, user: &str, words: &str, input: &str) -> Child {
    let mut command = nacre();
    command.args(words.split(' ')).args(["--user", user, "--server", &server.address.to_string()]);
    command.env("NACRE_PASSWORD", PASSWORD).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    child
}

async fn run(server: &Server, user: &str, words: &str, input: &str) -> Ran {
    Ran::of(words, start(server, user, words, input)).await
}

async fn guarded() -> Server {
    Server::start_with(&[("NACRE_AUTH", "on"), ("NACRE_ADMIN_PASSWORD", PASSWORD)]).await
}

#[tokio::test]
async fn a_watch_ends_with_its_permission() {
    let server = guarded().await;
    run(&server, "nacos", "user add cart", PASSWORD).await.ok();
    run(&server, "nacos", "role bind shop cart", "").await.ok();
    for words in ["config watch app --json", "service watch db --json"] {
        run(&server, "nacos", "role grant shop * r", "").await.ok();
        let mut watch = Running::of(start(&server, "cart", words, ""));
        watch.json().await;
        run(&server, "nacos", "role revoke shop * r", "").await.ok();
        assert_eq!(within("its end", watch.lines.recv()).await, None);
        let error = std::io::read_to_string(watch.child.stderr.take().unwrap()).unwrap();
        assert_holds(&error, "no permission to read");
    }
}

#[tokio::test]
async fn a_role_opens_and_closes_access() {
    let server = guarded().await;
    let admin = async |words: &str| run(&server, "nacos", words, "").await;
    assert_fails(&server, "user list", "Give --user").await;
    run(&server, "nacos", "user add cart", &format!("{PASSWORD}\r\n")).await.ok();
    admin("role bind shop cart").await.ok();
    admin("role grant shop public:*:config/* w").await.ok();
    assert_holds(&admin("user list").await.ok(), "\ncart   shop\n");
    assert_holds(&admin("role list").await.ok(), "cart   public:*:config/* w");

    run(&server, "cart", "config put app -", "one").await.ok();
    assert_holds(&run(&server, "cart", "config get app", "").await.failed(), "no permission");
    assert_holds(&admin("role revoke shop public:*:config/* r").await.failed(), "nothing to");
    admin("role revoke shop public:*:config/* w").await.ok();
    assert_holds(&run(&server, "cart", "config put app -", "two").await.failed(), "no permission");

    run(&server, "cart", "user passwd cart", "another-shell-9\n").await.ok();
    assert_holds(&run(&server, "cart", "config list", "").await.failed(), "right password");
    admin("role unbind shop cart").await.ok();
    admin("user rm cart").await.ok();
    assert_holds(&admin("user rm cart").await.failed(), "does not exist");
}

#[tokio::test]
async fn a_namespace_is_removed_only_when_empty() {
    let server = Server::start().await;
    json(&server, "namespace add dev --name 开发").await;
    json(&server, "namespace set dev --description trials").await;
    assert_fails(&server, "namespace add dev", "already exists").await;
    put(&server, "app --namespace dev", "one").await;
    let dev = json!({ "id": "dev", "name": "开发", "description": "trials", "configs": 1 });
    assert_eq!(json(&server, "namespace list").await[1], dev);
    assert_fails(&server, "namespace rm dev", "is not empty").await;
    json(&server, "config rm app --namespace dev").await;
    json(&server, "namespace rm dev").await;
    assert_fails(&server, "namespace rm dev", "does not exist").await;
}
