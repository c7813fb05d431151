use super::*;

/// Puts `stranger` on the list of a running lone member, and returns once each has refused the other.
async fn assert_refused(cluster: &mut Cluster, stranger: usize, reason: &str) {
    cluster.list([0, stranger]);
    cluster.spawn(stranger);
    wait_for_problem(&cluster[0], reason).await;
    eventually("the stranger's complaint", async || {
        cluster[stranger].log().contains(reason).then_some(())
    })
    .await;
    assert_eq!(cluster.members(0).await.len(), 1);
}

async fn lone_member_and_a_stranger(variables: &[(&str, &str)]) -> Cluster {
    let mut cluster = Cluster::start(1).await;
    publish(&cluster[0], "ours", "private").await;
    cluster.add(Server::new(&[]));
    cluster[1].variables.extend(variables.iter().map(|&(name, value)| (name.into(), value.into())));
    cluster
}

#[tokio::test]
async fn a_node_with_the_wrong_secret_gets_nothing() {
    let mut cluster =
        lone_member_and_a_stranger(&[("NACRE_CLUSTER_SECRET", &"x".repeat(32))]).await;
    assert_refused(&mut cluster, 1, "has a different cluster secret").await;
    wait_for_reason(&cluster[1], "has a different cluster secret").await;
}

#[tokio::test]
async fn a_node_with_another_auth_mode_is_refused() {
    let variables = [("NACRE_AUTH", "on"), ("NACRE_ADMIN_PASSWORD", "a password for this test")];
    let mut cluster = lone_member_and_a_stranger(&variables).await;
    assert_refused(&mut cluster, 1, "authentication is on at one node and off at the other").await;
}

#[tokio::test]
async fn a_node_of_another_cluster_keeps_its_data_and_gets_none() {
    let (mut cluster, mut foreign) = (Cluster::start(1).await, Server::start().await);
    publish(&cluster[0], "key", "ours").await;
    publish(&foreign, "key", "theirs").await;
    foreign.stop().await;
    cluster.add(foreign);
    assert_refused(&mut cluster, 1, "belong to different clusters").await;
    cluster[1].wait_until_ready().await;
    assert_eq!(
        [read(&cluster[0], "key").await, read(&cluster[1], "key").await],
        ["ours", "theirs"]
    );
}

#[tokio::test]
async fn a_copy_of_a_running_node_is_refused() {
    let mut cluster = Cluster::start(2).await;
    cluster.stop(1).await;
    cluster.add(Server::new(&[]));
    let copy = std::process::Command::new("cp")
        .arg("-a")
        .arg(cluster[1].data_dir())
        .arg(cluster[2].data_dir())
        .status();
    assert!(copy.unwrap().success());
    cluster.restart([1]).await;
    let ids = wait_for_voters(&cluster, &[0, 1]).await;
    cluster.list(0..3);
    cluster.spawn(2);
    wait_for_problem(&cluster[1], &format!("two running nodes have the id {}", ids[1])).await;
    publish(&cluster[1], "key", "the original goes on").await;
}

#[tokio::test]
async fn settings_that_cannot_make_a_cluster_are_refused_with_the_cause() {
    let secret = ("NACRE_CLUSTER_SECRET", &*"x".repeat(32));
    let cases: [(&[_], _); 5] = [
        (
            &[("NACRE_MEMBERS", "127.0.0.1"), ("NACRE_CLUSTER_SECRET", "short")],
            "32 characters or more",
        ),
        (&[("NACRE_MEMBERS", "127.0.0.1:http"), secret], "is not an address"),
        (&[("NACRE_MEMBERS_DNS", "localhost"), secret], "needs --cluster-size"),
        (&[("NACRE_ADDRESS_SERVER", "localhost"), secret], "must be a URL"),
        (
            &[("NACRE_MEMBERS", "127.0.0.1"), ("NACRE_CLUSTER_CONF", "file"), secret],
            "the setting `lookup`",
        ),
    ];
    for (variables, cause) in cases {
        let mut server = Server::new(variables);
        server.spawn();
        assert!(!server.wait_for_exit().await.success());
        assert!(server.log().contains(cause), "{}", server.log());
    }
}
