//! Stored data across nodes.

mod failures;

use serde_json::{Value, json};

use crate::support::raw::Raw;
use crate::support::{Cluster, Server, eventually};

/// The whole answer, or `None` if the connection broke.
async fn try_publish(client: &Raw, data_id: &str, content: &str) -> Option<Value> {
    let request = json!({ "dataId": data_id, "group": "G", "content": content });
    Some(client.try_call("ConfigPublishRequest", request.to_string()).await.ok()?.json)
}

/// Tries until it is acknowledged, as a client would across an election.
async fn publish(server: &Server, data_id: &str, content: &str) {
    let client = Raw::connect(server).await;
    eventually("an acknowledgement", async || {
        try_publish(&client, data_id, content).await.filter(|answer| answer["success"] == true)
    })
    .await;
    assert_eq!(
        client.get(data_id).await.as_deref(),
        Some(content),
        "not readable where it was written"
    );
}

async fn wait_for_content(server: &Server, data_id: &str, content: &str) {
    let client = Raw::connect(server).await;
    eventually(content, async || client.get(data_id).await.filter(|found| found == content)).await;
}

/// Waits until each of `nodes` sees exactly those as its voters, all up, and returns their ids.
async fn wait_for_voters(cluster: &Cluster, nodes: &[usize]) -> Vec<String> {
    let mut ids = Vec::new();
    for &viewer in nodes {
        ids = eventually("the voters", async || {
            let members = cluster.members(viewer).await;
            let id_at = |&node: &usize| {
                let address = cluster.listed_address(node).to_string();
                let member = members.iter().find(|member| member["address"] == address)?;
                let votes = member["state"] == "UP" && member["extendInfo"]["role"] != "learner";
                votes.then(|| member["extendInfo"]["nodeId"].as_str().unwrap().to_owned())
            };
            nodes
                .iter()
                .map(id_at)
                .collect::<Option<Vec<_>>>()
                .filter(|ids| ids.len() == members.len())
        })
        .await;
    }
    ids
}
