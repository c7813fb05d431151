//! What the server writes to standard error.

use serde_json::Value;
use tokio::net::TcpStream;

use crate::support::{Server, eventually};

fn objects(log: &str) -> Vec<Value> {
    log.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

#[tokio::test]
async fn every_json_line_is_an_object_up_to_the_reason_for_failing() {
    let mut server = Server::new(&[("NACRE_LOG_FORMAT", "json"), ("NACRE_A\nB", "1")]);
    std::fs::write(server.data_dir(), "not a folder").unwrap();
    server.spawn();
    assert_eq!(server.wait_for_exit().await.code(), Some(1));

    let lines = objects(&server.log());
    assert_eq!(lines[0]["message"], "NACRE_A\nB is not a setting, and is ignored");
    let last = lines.last().unwrap();
    assert_eq!(last["level"], "error");
    assert!(last["message"].as_str().unwrap().contains(server.data_dir().to_str().unwrap()));
}

#[tokio::test]
async fn a_flood_of_one_warning_is_cut_and_counted() {
    let mut server =
        Server::start_with(&[("NACRE_LOG_FORMAT", "json"), ("NACRE_MAX_CONNECTIONS", "4")]).await;
    let mut sockets = Vec::new();
    for _ in 0..104 {
        sockets.push(TcpStream::connect(server.address).await.unwrap());
    }
    // Sockets are accepted in order, so once the last one is closed all have been judged.
    let last = sockets.pop().unwrap();
    eventually("the last refusal", async || last.try_read(&mut [0]).ok()).await;
    server.stop().await;

    let is_refusal =
        |line: &Value| line["message"].as_str().unwrap().contains("limit of 4 connections");
    let refusals: Vec<_> = objects(&server.log()).into_iter().filter(is_refusal).collect();
    assert_eq!(refusals.len(), 6);
    // A readiness probe's socket may still have held a place.
    assert!(refusals[5]["similar_dropped"].as_u64().unwrap() >= 95, "{refusals:?}");
}
