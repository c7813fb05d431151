//! No restart takes a live provider out of anyone's list.

use std::fs::{self, File};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use nacos_sdk::api::naming::{NamingService, NamingServiceBuilder};

use super::{SERVICE, deregister, listed, over_http, provide, wait_for_list, wait_for_note};
use crate::support::raw::Raw;
use crate::support::sdk::{self, Heard};
use crate::support::{Cluster, Server, eventually};

/// Providers on ports 1 to 3, by the SDK and by heartbeats, and an SDK that subscribes to them.
struct Application {
    heard: Arc<Heard<Vec<i32>>>,
    clients: Vec<NamingService>,
    probes: u16,
}

impl Application {
    async fn start(servers: &[Server]) -> Self {
        let addresses: Vec<_> = servers.iter().map(|server| server.address.to_string()).collect();
        let mut clients = Vec::new();
        for _ in 0..3 {
            let props = sdk::props(&servers[0], "").server_addr(addresses.join(","));
            clients.push(NamingServiceBuilder::new(props).build().await.unwrap());
        }
        for (client, port) in clients.iter().zip([1, 2]) {
            client.register_instance(SERVICE.into(), None, sdk::instance(port)).await.unwrap();
        }
        over_http(&servers[0], "POST", "instance", 3).await;
        wait_for_list(servers, &[1, 2, 3]).await;
        let heard = Arc::new(Heard::default());
        clients[2].subscribe(SERVICE.into(), None, vec![], heard.clone()).await.unwrap();
        heard.ends_with(vec![1, 2, 3]).await;
        Self { heard, clients, probes: 100 }
    }

    /// Waits until the subscriber is back, and checks all that it has heard.
    async fn assert_undisturbed(&mut self, server: &Server) {
        self.probes += 1;
        let probe = provide(server, self.probes).await;
        self.heard.ends_with(vec![1, 2, 3, self.probes.into()]).await;
        deregister(&probe, self.probes).await;
        self.heard.ends_with(vec![1, 2, 3]).await;
        let lists = self.heard.0.lock().clone();
        assert!(lists.iter().all(|list| list.starts_with(&[1, 2, 3])), "{lists:?}");
        assert!(over_http(server, "PUT", "instance/beat", 3).await.contains("10200"));
    }

    /// The copies from before the restarts must not outlive their providers.
    async fn assert_no_ghosts(self, servers: &[Server]) {
        for (client, port) in self.clients.iter().zip([1, 2]) {
            let deregister =
                || client.deregister_instance(SERVICE.into(), None, sdk::instance(port));
            eventually("a deregistration", async || deregister().await.ok()).await;
        }
        over_http(&servers[0], "DELETE", "instance", 3).await;
        wait_for_list(servers, &[]).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_standalone_restart_goes_unnoticed_clean_or_killed() {
    let mut servers = [Server::start().await];
    let mut application = Application::start(&servers).await;
    for is_clean in [true, false] {
        let [server] = &mut servers;
        if is_clean {
            assert!(server.stop().await.success());
        } else {
            wait_for_note(server).await;
        }
        server.restart().await;
        assert_eq!(listed(server).await, [1, 2, 3]);
        application.assert_undisturbed(server).await;
    }
    application.assert_no_ghosts(&servers).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rolling_restart_and_the_death_of_all_nodes_go_unnoticed() {
    let mut cluster = Cluster::start(3).await;
    let mut application = Application::start(&cluster.nodes).await;
    for node in 0..3 {
        cluster.stop(node).await;
        cluster.restart([node]).await;
        assert_eq!(listed(&cluster[node]).await, [1, 2, 3]);
        application.assert_undisturbed(&cluster[node]).await;
        wait_for_list(&cluster.nodes, &[1, 2, 3]).await;
    }
    for server in &cluster.nodes {
        wait_for_note(server).await;
    }
    (0..3).for_each(|node| cluster.kill(node));
    cluster.restart(0..3).await;
    application.assert_undisturbed(&cluster[0]).await;
    application.assert_no_ghosts(&cluster.nodes).await;
}

#[tokio::test]
async fn a_torn_note_counts_as_far_as_it_is_whole_and_an_old_one_not_at_all() {
    let mut server = Server::start().await;
    let note = server.data_dir().join("instances.note");
    let (_stays, leaves) = (provide(&server, 1).await, provide(&server, 2).await);
    deregister(&leaves, 2).await;
    assert!(server.stop().await.success());
    fs::write(&note, [fs::read(&note).unwrap(), vec![0xff; 11]].concat()).unwrap();
    server.restart().await;
    assert_eq!(listed(&server).await, [1]);

    assert!(server.stop().await.success());
    let long_ago = SystemTime::now() - Duration::from_secs(301);
    File::options().write(true).open(&note).unwrap().set_modified(long_ago).unwrap();
    server.restart().await;
    assert_eq!(listed(&server).await, [0; 0]);
}

#[tokio::test]
async fn a_client_that_is_back_can_deregister_what_it_registered_before() {
    let mut server = Server::start().await;
    let _before = provide(&server, 1).await;
    assert!(server.stop().await.success());
    server.restart().await;
    assert_eq!(listed(&server).await, [1]);
    deregister(&Raw::connect(&server).await, 1).await;
    assert_eq!(listed(&server).await, [0; 0]);
    assert!(server.stop().await.success());
    server.restart().await;
    assert_eq!(listed(&server).await, [0; 0]);
}
