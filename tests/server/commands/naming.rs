use std::os::unix::process::CommandExt;

use serde_json::json;

use super::*;
use crate::support::eventually;
use crate::support::raw::{Raw, ports};

#[tokio::test]
async fn a_persistent_instance_is_added_adjusted_and_removed() {
    let server = Server::start().await;
    let sdk = Raw::connect(&server).await;
    let backend = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = backend.local_addr().unwrap();
    let place = format!("db {address}");
    json(&server, &format!("instance add {place} --metadata role=primary")).await;
    assert_eq!(ports(&sdk.query("db").await), [u64::from(address.port())]);
    assert_eq!(json(&server, "service list").await[0]["instances"], 1);

    json(&server, &format!("instance set {place} --weight 2.5")).await;
    json(&server, &format!("instance set {place} --offline")).await;
    assert!(ports(&sdk.query("db").await).is_empty());
    let shown = server.command("service show db @").await.ok();
    assert_holds(&shown, &format!("{address}  offline  2.5     DEFAULT  persistent  role=primary"));
    assert_fails(&server, &format!("instance set {place} --weight -1"), "0 or more").await;
    json(&server, &format!("instance set {place} --reset")).await;
    let instance = json(&server, "service show db").await["instances"][0].take();
    assert_eq!(json!([instance["weight"], instance["enabled"]]), json!([1.0, true]));

    json(&server, &format!("instance rm {place}")).await;
    assert_fails(&server, &format!("instance rm {place}"), "does not exist").await;
    for misuse in ["add db 127.0.0.1", "add db ::1:80", "add db 127.0.0.1:65536", "set db [::1]:80"]
    {
        assert_eq!(server.command(&format!("instance {misuse} @")).await.code, Some(2));
    }
}

#[tokio::test]
async fn a_held_instance_goes_with_its_holder() {
    let server = Server::start().await;
    let mut watch = Running::start(&server, "service watch cart @");
    assert_holds(&watch.line().await, "0 of 0 healthy");
    let holder = Running::start(&server, "instance add cart [::1]:80 --ephemeral @");
    assert_holds(&watch.line().await, "1 of 1 healthy");
    assert_eq!(watch.line().await, "+ [::1]:80  healthy  1  DEFAULT  ephemeral");
    assert_fails(&server, "instance rm cart [::1]:80", "is ephemeral").await;
    drop(holder);
    assert_holds(&watch.line().await, "0 of 0 healthy");
    assert_eq!(watch.line().await, "- [::1]:80");
}

#[tokio::test]
async fn a_frozen_holder_loses_its_instance_and_an_idle_one_keeps_it() {
    let server = Server::start().await;
    let sdk = Raw::connect(&server).await;
    let mut holders = Vec::new();
    for port in [81, 82] {
        let words = format!("instance add cart 127.0.0.1:{port} --ephemeral @");
        // If a group with a stopped process is orphaned, the kernel hangs up on all of it.
        let mut holder =
            Running::of(server.prepare_command(&words).process_group(0).spawn().unwrap());
        assert_holds(&holder.line().await, "Holding");
        holders.push(holder);
    }
    assert_eq!(ports(&sdk.query("cart").await), [81, 82]);
    let frozen = rustix::process::Pid::from_child(&holders[1].child);
    rustix::process::kill_process(frozen, rustix::process::Signal::STOP).unwrap();
    let left = async || Some(ports(&sdk.query("cart").await)).filter(|ports| ports.len() < 2);
    assert_eq!(eventually("the frozen holder is dropped", left).await, [81]);
    eventually("the log", async || server.log().contains("answers no ping").then_some(())).await;
}
