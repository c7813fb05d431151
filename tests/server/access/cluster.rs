//! Accounts and tokens across nodes.

use super::*;
use crate::support::Cluster;
use crate::support::eventually;

#[tokio::test]
async fn nodes_share_one_administrator_and_each_others_tokens() {
    let mut cluster = Cluster::new(3, &GUARDED);
    (0..3).for_each(|node| cluster.spawn(node));
    for node in 0..3 {
        cluster[node].wait_until_ready().await;
    }
    let admin = User::admin(&cluster[0]).await;
    let founding = admin.audit(&[("trail", "access")]).await;
    assert_eq!(founding["records"].as_array().unwrap().len(), 1);

    let token = admin.add("app", &[("*", "rw")]).await.token;
    let everywhere = async |status| {
        for server in &cluster.nodes {
            let app = User { server, token: token.clone() };
            let answers = async || (app.publish("a", "text").await.status == status).then_some(());
            eventually("every node to follow", answers).await;
        }
    };
    everywhere(200).await;
    admin.ok("PUT", USERS, &[("username", "app"), ("newPassword", "new")]).await;
    everywhere(403).await;
}

#[tokio::test]
async fn a_cluster_needs_its_first_password_given() {
    let mut cluster = Cluster::new(2, &[("NACRE_AUTH", "on")]);
    cluster.spawn(0);
    assert!(!cluster[0].wait_for_exit().await.success());
    assert!(cluster[0].log().contains("NACRE_ADMIN_PASSWORD"));
}
