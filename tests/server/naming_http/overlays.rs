//! What operators set on instances.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{assert_has, at, data, instance_where, json, list, ok, refused, send, with};
use crate::support::raw::{self, Raw, ports};
use crate::support::{Server, eventually};

#[tokio::test]
async fn an_overlay_holds_through_registration_and_restart_until_it_is_cleared() {
    let mut server = Server::start_with(&[("NACRE_OVERRIDE_LIFETIME", "1h")]).await;
    let registered = json!({ "ip": "127.0.0.1", "port": 1, "weight": 5, "metadata": { "own": "1", "both": "1" } });
    let mut sdk = Raw::connect(&server).await;
    sdk.register("s", registered.clone()).await;
    sdk.subscribe("s").await;
    sdk.pushed_ports(&[1]).await;
    ok(&server, &format!("PUT /v1/ns/instance?{}&weight=0&enabled=false&metadata=both=2", at(1)))
        .await;
    sdk.pushed_ports(&[]).await;

    server.restart().await;
    let sdk = Raw::connect(&server).await;
    sdk.register("s", registered).await;
    assert_eq!(sdk.query("s").await["hosts"], json!([]));
    let overlay = json!({ "weight": 0.0, "enabled": false, "metadata": { "both": "2" } });
    assert_has(
        &instance_where(&server, 1, |_| true).await,
        json!({ "enabled": false, "overlay": overlay }),
    );

    ok(&server, &format!("PATCH /v1/ns/instance?{}&enabled=true", at(1))).await;
    let host = json!({ "weight": 0.0, "metadata": { "own": "1", "both": "2" } });
    assert_has(&sdk.query("s").await, json!({ "hosts": [host] }));

    ok(&server, &format!("PUT /v1/ns/instance?{}&metadata=null", at(1))).await;
    assert_has(
        &list(&server, "").await,
        json!({ "hosts": [{ "weight": 1.0, "metadata": { "both": "1" } }] }),
    );
    data(&server, &format!("DELETE /v3/admin/ns/instance/overlay?{}", at(1))).await;
    assert_has(
        &instance_where(&server, 1, |_| true).await,
        json!({ "weight": 5.0, "overlay": null }),
    );

    refused(&server, &format!("PUT /v1/ns/instance?{}", at(2)), 400, "127.0.0.1:2").await;
    refused(&server, &format!("PATCH /v1/ns/instance?{}", at(2)), 404, "127.0.0.1:2").await;
}

#[tokio::test]
async fn an_overlay_ends_a_while_after_its_instance_and_never_before() {
    let server = Server::start_with(&[("NACRE_OVERRIDE_LIFETIME", "1s")]).await;
    let sdk = Raw::connect(&server).await;
    sdk.register("other", raw::at(1)).await;
    ok(&server, "PUT /v1/ns/instance?serviceName=other&ip=127.0.0.1&port=1&weight=7").await;
    ok(&server, &format!("POST /v1/ns/instance?{}", at(1))).await;
    ok(&server, &format!("PUT /v1/ns/instance?{}&enabled=false", at(1))).await;

    // A service that still has an overlay cannot be made anew.
    let before_it_went = Instant::now();
    ok(&server, &format!("DELETE /v1/ns/instance?{}", at(1))).await;
    eventually("the overlay's end", async || {
        (send(&server, "POST /v1/ns/service?serviceName=s").await.status == 200).then_some(())
    })
    .await;
    assert!(before_it_went.elapsed() >= Duration::from_secs(1));
    ok(&server, &format!("POST /v1/ns/instance?{}", at(1))).await;
    assert_eq!(ports(&list(&server, "").await), [1]);
    assert_eq!(sdk.query("other").await["hosts"][0]["weight"], 7.0);
}

#[tokio::test]
async fn a_batch_merges_and_removes_metadata_within_the_limit() {
    let server = Server::start_with(&[("NACRE_MAX_METADATA_SIZE", "20 B")]).await;
    for port in [1, 2] {
        ok(&server, &format!("POST /v1/ns/instance?{}&metadata=own=1", at(port))).await;
    }
    let batch = |method: &str, metadata: &str| {
        format!("{method} /v1/ns/instance/metadata/batch?serviceName=s&metadata={metadata}")
    };
    let metadata = async |port| instance_where(&server, port, |_| true).await["metadata"].take();
    let updated = json(&server, &batch("PUT", "a=1,b=2")).await;
    assert_eq!(updated["updated"][1], "127.0.0.1:2:unknown:DEFAULT:ephemeral");

    let named = json!([{ "ip": "127.0.0.1", "port": "2" }, { "ip": "127.0.0.1", "port": 3 }]);
    let updated = json(&server, &with(&batch("DELETE", "a=,own="), "instances", named)).await;
    assert_eq!(updated, json!({ "updated": ["127.0.0.1:2:unknown:DEFAULT:ephemeral"] }));
    let none = json(&server, &batch("PUT", "c=3&consistencyType=persist")).await;
    assert_eq!(none, json!({ "updated": [] }));
    refused(&server, &batch("PUT", "c=123456789012345"), 400, "the limit is 20").await;
    assert_eq!(metadata(1).await, json!({ "a": "1", "b": "2", "own": "1" }));
    assert_eq!(metadata(2).await, json!({ "b": "2" }));

    json(&server, &batch("PUT", "own=2")).await;
    assert_eq!(metadata(2).await, json!({ "b": "2", "own": "2" }));
}
