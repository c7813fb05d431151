use std::fs;

use super::*;

fn set(server: &mut Server, name: &str, value: impl ToString) {
    server.variables.push((name.to_owned(), value.to_string()));
}

async fn server_list(server: &Server) -> String {
    http::Request::new("GET", "/serverlist").send(server).await.text().to_owned()
}

#[tokio::test]
async fn a_cluster_waits_for_all_its_founders_and_says_so() {
    let mut cluster = Cluster::new(3, &[("NACRE_CLUSTER_CONF", "")]);
    let members =
        format!("{}, {},{}", cluster[0].address, cluster[1].address.ip(), cluster[2].address);
    cluster.nodes.iter_mut().for_each(|node| set(node, "NACRE_MEMBERS", &members));
    (0..2).for_each(|node| cluster.spawn(node));
    wait_for_reason(&cluster[0], &format!("{} refuses connections", cluster[2].address)).await;
    cluster.restart([2]).await;
    wait_for_voters(&cluster, &[0, 1, 2]).await;

    let mut listed: Vec<_> =
        cluster.nodes.iter().map(|node| format!("{}\r\n", node.address)).collect();
    listed.sort_by_key(|line| line.split(':').next().unwrap().to_owned());
    assert_eq!(server_list(&cluster[0]).await, listed.concat());
    cluster.stop(2).await;
    cluster.wait_for_state(0, 2, "DOWN").await;
    assert!(!server_list(&cluster[0]).await.contains(&cluster[2].address.to_string()));
}

#[tokio::test]
async fn a_node_that_is_not_in_the_list_gives_both_spellings() {
    let mut cluster = Cluster::new(2, &[]);
    cluster.list([1]);
    cluster.spawn(0);
    let reason =
        format!("it listens at {}, and the list has {}", cluster[0].address, cluster[1].address);
    wait_for_reason(&cluster[0], &reason).await;
}

#[tokio::test]
async fn a_bad_file_changes_nothing_and_one_that_kubernetes_swaps_in_is_read() {
    let mut cluster = Cluster::start(1).await;
    let conf = cluster.conf();
    for (text, problem) in
        [("# nobody\n", "it lists no address"), ("\n127.0.0.1:88 48\n", "line 2: \"48\"")]
    {
        fs::write(&conf, text).unwrap();
        wait_for_problem(&cluster[0], problem).await;
        publish(&cluster[0], "key", problem).await;
    }
    cluster.add(Server::new(&[]));
    let (target, link) = (conf.with_file_name("..data"), conf.with_file_name("link"));
    let text = format!("\u{feff}# ours\r\n{}\r\n{} # new", cluster[0].address, cluster[1].address);
    fs::write(&target, &text).unwrap();
    std::os::unix::fs::symlink(target, &link).unwrap();
    fs::rename(link, &conf).unwrap();
    cluster.restart([1]).await;
    wait_for_voters(&cluster, &[0, 1]).await;
    assert_eq!(fs::read_to_string(conf).unwrap(), text);
}

#[tokio::test]
async fn an_administrator_switches_to_the_address_server() {
    // Another Nacre is the address server, and the list is a config on it.
    let address_server = Server::start().await;
    let url =
        format!("http://{}/nacos/v1/cs/configs?dataId=members&group=G", address_server.address);
    let mut cluster =
        Cluster::start_with(1, &[("NACRE_ADDRESS_SERVER", &url), ("NACRE_LOOKUP", "cluster_conf")])
            .await;
    let switch = async |server: &Server, kind| {
        let request = http::Request::new("POST", "/v1/core/cluster/switch/lookup");
        request.form(&[("type", kind)]).send(server).await.status
    };
    assert_eq!(switch(&cluster[0], "dns").await, 400);
    assert_eq!(switch(&cluster[0], "address-server").await, 200);
    wait_for_problem(&cluster[0], "it answers 404").await;

    cluster.add(Server::new(&[]));
    publish(&address_server, "members", &format!("{}\n{}", cluster[0].address, cluster[1].address))
        .await;
    set(&mut cluster[1], "NACRE_LOOKUP", "address_server");
    cluster.restart([1]).await;
    wait_for_voters(&cluster, &[0, 1]).await;

    assert_eq!(switch(&cluster[0], "file").await, 200);
    wait_for_problem(&cluster[0], &format!("{} is a member but is not listed", cluster[1].address))
        .await;
    publish(&cluster[1], "key", "still a member").await;
}

#[tokio::test]
async fn a_dns_name_founds_a_cluster_only_at_its_size() {
    let mut cluster = Cluster::new(1, &[("NACRE_CLUSTER_CONF", ""), ("NACRE_CLUSTER_SIZE", "2")]);
    // The resolver gives an address back as it is, so the test depends on no name of this machine.
    let name = cluster[0].address.ip();
    set(&mut cluster[0], "NACRE_MEMBERS_DNS", name);
    cluster.spawn(0);
    wait_for_reason(&cluster[0], "1 of 2 nodes are listed").await;
    set(&mut cluster[0], "NACRE_CLUSTER_SIZE", 1);
    cluster.restart([0]).await;
    publish(&cluster[0], "key", "found by name").await;
}

#[tokio::test]
async fn status_tells_who_leads_what_is_wrong_and_what_more_can_fail() {
    let mut cluster = Cluster::start(3).await;
    let client = Raw::connect(&cluster[1]).await;
    client.register("orders", at(80)).await;
    let status = async |server: &Server, ending: &str| {
        eventually(ending, async || {
            let text = command(server, &["cluster", "status"]).await.unwrap_or_else(|text| text);
            text.contains(ending).then_some(text)
        })
        .await
    };
    let text = status(&cluster[0], "All is well. Writes go on if one more node fails.").await;
    let row = text.lines().find(|line| line.contains(&cluster[1].address.to_string())).unwrap();
    let cells = Vec::from_iter(row.split_whitespace());
    assert_eq!((cells[2], &cells[5..7]), ("UP", &["1", "1"][..]), "{text}");
    assert_eq!(text.matches(" leader ").count(), 1, "{text}");

    cluster.kill(1);
    let text = status(&cluster[0], "Writes stop if a node fails.").await;
    assert!(text.contains(&format!("at {} is ", cluster[1].address)), "{text}");
    cluster.kill(2);
    status(&cluster[0], "there is no quorum: 1 of 3").await;
    assert!(command(&cluster[0], &["cluster", "status"]).await.is_err());
}
