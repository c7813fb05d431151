//! Stored data across nodes.

mod failures;
mod healing;
mod linearizability;
mod lookups;
mod strangers;

use serde_json::{Value, json};

use crate::support::raw::{Raw, at};
use crate::support::{Cluster, Server, eventually, http, nacre};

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

async fn read(server: &Server, data_id: &str) -> String {
    Raw::connect(server).await.get(data_id).await.unwrap()
}

/// Runs a client command, and gives all that it printed.
async fn command(server: &Server, arguments: &[&str]) -> Result<String, String> {
    let mut command = nacre();
    command.args(arguments).args(["--server", &server.address.to_string()]);
    let output = tokio::task::spawn_blocking(move || command.output()).await.unwrap().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    if output.status.success() { Ok(text) } else { Err(text) }
}

async fn wait_for_problem(server: &Server, problem: &str) {
    let status = async || command(server, &["cluster", "status"]).await.unwrap_or_else(|text| text);
    eventually(problem, async || status().await.contains(problem).then_some(())).await;
}

/// Waits until the node gives this as its reason for not being ready.
async fn wait_for_reason(server: &Server, reason: &str) {
    eventually(reason, async || {
        let probe = http::Request::new("GET", "/v1/console/health/readiness")
            .try_send(server.address)
            .await;
        probe.ok().filter(|reply| reply.status == 503 && reply.text().contains(reason))
    })
    .await;
}
