use std::fs;
use std::os::unix::fs::FileExt;

use super::*;

fn wipe(cluster: &mut Cluster, node: usize) {
    cluster.kill(node);
    fs::remove_dir_all(cluster[node].data_dir()).unwrap();
}

/// Spoils the middle of the log, which no snapshot covers.
async fn damage(cluster: &mut Cluster, node: usize) {
    cluster.stop(node).await;
    let mut files: Vec<_> =
        fs::read_dir(cluster[node].data_dir().join("log")).unwrap().flatten().collect();
    files.sort_by_key(|file| file.metadata().unwrap().len());
    let segment = files.last().unwrap().path();
    let mut bytes = fs::read(&segment).unwrap();
    let content = bytes.windows(8).position(|window| window == b"precious").unwrap();
    bytes[content] ^= 1;
    fs::write(segment, bytes).unwrap();
}

#[tokio::test]
async fn a_wiped_founder_and_a_damaged_node_rejoin_under_new_ids() {
    let mut cluster = Cluster::start(3).await;
    publish(&cluster[0], "kept", "precious").await;
    let before = wait_for_voters(&cluster, &[0, 1, 2]).await;
    let founder =
        (0..3).find(|&node| cluster[node].log().contains("founding the cluster")).unwrap();
    let (damaged, untouched) = ((founder + 1) % 3, (founder + 2) % 3);

    wipe(&mut cluster, founder);
    cluster.restart([founder]).await;
    assert_eq!(
        read(&cluster[founder], "kept").await,
        "precious",
        "it served before it had caught up"
    );
    wait_for_voters(&cluster, &[0, 1, 2]).await;

    damage(&mut cluster, damaged).await;
    cluster.restart([damaged]).await;
    assert_eq!(read(&cluster[damaged], "kept").await, "precious");
    assert!(cluster[damaged].data_dir().join("set-aside/log").exists());

    let after = wait_for_voters(&cluster, &[0, 1, 2]).await;
    assert_eq!(Vec::from_iter((0..3).filter(|&node| before[node] == after[node])), [untouched]);
    cluster.kill(untouched);
    publish(&cluster[founder], "kept", "by the two newcomers").await;
}

#[tokio::test]
async fn nodes_that_are_all_damaged_found_no_empty_cluster() {
    let mut cluster = Cluster::start(2).await;
    publish(&cluster[0], "kept", "precious").await;
    wait_for_content(&cluster[1], "kept", "precious").await;
    damage(&mut cluster, 0).await;
    damage(&mut cluster, 1).await;
    (0..2).for_each(|node| cluster.spawn(node));
    for node in 0..2 {
        wait_for_reason(&cluster[node], "founds none while it has earlier data").await;
    }
}

#[tokio::test]
async fn all_addresses_change_at_once() {
    let mut cluster = Cluster::start(3).await;
    publish(&cluster[0], "kept", "before").await;
    let ids = wait_for_voters(&cluster, &[0, 1, 2]).await;
    (0..3).for_each(|node| cluster.kill(node));
    // Two swap theirs, and the third gets a new one.
    (cluster[0].address, cluster[1].address) = (cluster[1].address, cluster[0].address);
    cluster[2].address = Server::new(&[]).address;
    cluster.list(0..3);
    cluster.restart(0..3).await;
    assert_eq!(wait_for_voters(&cluster, &[0, 1, 2]).await, ids);
    assert_eq!(read(&cluster[2], "kept").await, "before");
    publish(&cluster[2], "kept", "after").await;
}

#[tokio::test]
async fn a_standalone_node_grows_to_three_and_five_and_shrinks_back() {
    let mut first = Server::start().await;
    publish(&first, "kept", "from the start").await;
    assert!(
        tokio::net::TcpStream::connect((first.address.ip(), first.address.port() + 1001))
            .await
            .is_err()
    );
    first.stop().await;

    let mut cluster = Cluster::new(0, &[]);
    cluster.add(first);
    (1..5).for_each(|_| cluster.add(Server::new(&[])));
    cluster.list(0..3);
    cluster.restart(0..3).await;
    wait_for_voters(&cluster, &[0, 1, 2]).await;
    cluster.list(0..5);
    cluster.restart(3..5).await;
    let ids = wait_for_voters(&cluster, &[0, 1, 2, 3, 4]).await;
    assert_eq!(read(&cluster[4], "kept").await, "from the start");

    let refusal = command(&cluster[1], &["cluster", "remove", &ids[4]]).await.unwrap_err();
    assert!(refusal.contains("is running and listed"), "{refusal}");
    cluster.stop(4).await;
    remove(&cluster[1], &cluster[4].address.to_string()).await;
    // The first node has led so far. It is removed while it runs.
    cluster.list(1..4);
    remove(&cluster[1], &ids[0][..6]).await;
    wait_for_voters(&cluster, &[1, 2, 3]).await;
    wait_for_reason(&cluster[0], "this node is not in the list").await;
    publish(&cluster[3], "kept", "among three").await;

    cluster.list(1..5);
    cluster.restart([4]).await;
    assert_ne!(wait_for_voters(&cluster, &[1, 2, 3, 4]).await[3], ids[4], "a removed id came back");
    assert_eq!(read(&cluster[4], "kept").await, "among three");

    cluster.list([1]);
    for id in &wait_for_voters(&cluster, &[1, 2, 3, 4]).await[1..] {
        remove(&cluster[1], id).await;
    }
    wait_for_voters(&cluster, &[1]).await;
    cluster[1].stop().await;
    cluster[1].variables.clear();
    cluster[1].restart().await;
    publish(&cluster[1], "kept", "alone again").await;
}

/// Tries until the leader has read the new list. A try whose answer was lost has worked too.
async fn remove(server: &Server, node: &str) {
    eventually("the removal", async || match command(server, &["cluster", "remove", node]).await {
        Ok(_) => Some(()),
        Err(refusal) => refusal.contains("matches no member").then_some(()),
    })
    .await;
}

#[tokio::test]
async fn a_lost_quorum_is_recovered_from_the_survivor_s_folder() {
    let mut cluster = Cluster::start(3).await;
    // Incompressible, so that the snapshot which the empty nodes get has several pieces.
    let large: String = std::iter::repeat_with(fastrand::alphanumeric).take(3 << 20).collect();
    publish(&cluster[0], "large", &large).await;
    (1..3).for_each(|node| wipe(&mut cluster, node));
    cluster.stop(0).await;

    let settings = std::mem::take(&mut cluster[0].variables);
    cluster[0].spawn();
    assert!(!cluster[0].wait_for_exit().await.success());
    assert!(cluster[0].log().contains("belongs to a member of a cluster"));
    cluster[0].variables = settings;

    let (file, dir) = (cluster[0].dir.path().join("backup"), cluster[0].data_dir());
    let offline = |verb| nacre().arg(verb).arg(&file).arg("--data-dir").arg(&dir).output().unwrap();
    assert!(offline("backup").status.success());
    wipe(&mut cluster, 0);
    assert!(offline("restore").status.success());
    // The one snapshot rots before it is sent, and is replaced.
    cluster.restart([0]).await;
    let snapshot = fs::read_dir(dir.join("snapshots")).unwrap().next().unwrap().unwrap().path();
    fs::File::options().write(true).open(snapshot).unwrap().write_all_at(b"rot", 1 << 20).unwrap();
    cluster.restart(1..3).await;
    wait_for_voters(&cluster, &[0, 1, 2]).await;
    cluster.kill(0);
    assert!(read(&cluster[2], "large").await == large);
    publish(&cluster[1], "large", "small").await;
}

#[tokio::test]
async fn backup_and_restore_work_through_followers() {
    let cluster = Cluster::start(3).await;
    let leader = cluster.leader(0).await;
    let [leader, first, second] = [0, 1, 2].map(|step| &cluster[(leader + step) % 3]);
    let file = first.dir.path().join("backup");
    let file = file.to_str().unwrap();
    publish(leader, "key", "wanted").await;
    command(first, &["backup", file]).await.unwrap();
    publish(leader, "key", "a mistake").await;
    eventually("the restore", async || command(second, &["restore", file, "--yes"]).await.ok())
        .await;
    assert_eq!(read(second, "key").await, "wanted");
    wait_for_content(leader, "key", "wanted").await;
}
