//! Kills at awkward moments, and damage to the data folder. `storage/tests` goes deeper, without a
//! server.

use std::cell::RefCell;
use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use serde_json::json;
use tokio::time::sleep;

use crate::support::raw::Raw;
use crate::support::{Server, eventually, within};

/// Snapshots, the checkpoints before them and purges come about twice a second.
const RESTLESS: [(&str, &str); 2] = [("NACRE_SNAPSHOT_AFTER", "1"), ("NACRE_REWIND_WINDOW", "0s")];

fn seeded() -> Rng {
    let seed = std::env::var("NACRE_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("seed {seed}");
    Rng::with_seed(seed)
}

/// In name order.
fn files(dir: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> =
        paths.filter(|path| path.extension().unwrap_or_default() == extension).collect();
    paths.sort();
    paths
}

/// Returns soon after something shows on disk, at a random point of the work that follows.
async fn just_after(what: &str, rng: &mut Rng, mut shows: impl FnMut() -> bool) {
    within(what, async {
        while !shows() {
            sleep(Duration::from_millis(1)).await;
        }
    })
    .await;
    sleep(Duration::from_micros(rng.u64(..8000) >> rng.u8(..4))).await;
}

fn content(name: &str, version: u64) -> String {
    format!("{version} {}", name.repeat(500))
}

/// The last acknowledged version of each of a few configs.
struct Ledger(Vec<RefCell<u64>>);

impl Ledger {
    fn new() -> Self {
        Self(vec![RefCell::new(0); 8])
    }

    /// Overwrites every config, `rounds` times or until the server goes.
    async fn write(&self, client: &Raw, rounds: usize) {
        join_all(self.0.iter().enumerate().map(async |(key, acknowledged)| {
            for _ in 0..rounds {
                let (name, version) = (format!("key-{key}"), *acknowledged.borrow() + 1);
                let body =
                    json!({ "dataId": name, "group": "G", "content": content(&name, version) });
                let Ok(reply) = client.try_call("ConfigPublishRequest", body.to_string()).await
                else {
                    return;
                };
                assert_eq!(reply.json["success"], true, "{reply:?}");
                acknowledged.replace(version);
            }
        }))
        .await;
    }

    /// A write that was in flight may have been stored too.
    async fn check(&self, server: &Server) {
        let client = Raw::connect(server).await;
        for (key, acknowledged) in self.0.iter().enumerate() {
            let (name, version) = (format!("key-{key}"), *acknowledged.borrow());
            let found = client.get(&name).await.unwrap();
            assert!(
                [version, version + 1].iter().any(|&it| found == content(&name, it)),
                "{name} lost {version}"
            );
        }
    }
}

/// A running server whose log has been purged behind its snapshots.
async fn seasoned(variables: &[(&str, &str)]) -> (Server, Ledger) {
    let (server, ledger) =
        (Server::start_with(&[&RESTLESS, variables].concat()).await, Ledger::new());
    let (client, mut seen) = (Raw::connect(&server).await, std::collections::BTreeSet::new());
    eventually("three snapshots", async || {
        ledger.write(&client, 2).await;
        seen.extend(files(&server.data_dir().join("snapshots"), "snapshot"));
        (seen.len() >= 3).then_some(())
    })
    .await;
    (server, ledger)
}

/// Flips a bit in what a file held first.
fn rot(file: &Path) {
    let file = fs::File::options().read(true).write(true).open(file).unwrap();
    let mut byte = [0];
    file.read_exact_at(&mut byte, 100).unwrap();
    file.write_all_at(&[byte[0] ^ 1], 100).unwrap();
}

#[tokio::test]
async fn a_kill_during_the_first_start_leaves_a_folder_that_starts() {
    let rng = &mut seeded();
    for _ in 0..6 {
        let mut server = Server::new(&[]);
        server.spawn();
        just_after("the data folder", rng, || server.data_dir().exists()).await;
        server.restart().await;
        Raw::connect(&server).await.publish("app", "1").await;
    }
}

#[tokio::test]
async fn a_kill_during_a_checkpoint_a_snapshot_or_a_rebuild_loses_nothing() {
    let rng = &mut seeded();
    let (mut server, ledger) = seasoned(&[("NACRE_HISTORY_VERSIONS", "20")]).await;
    let (sled, snapshots) = (server.data_dir().join("sled"), server.data_dir().join("snapshots"));
    let sled_written = || {
        let builds = files(&sled, "");
        builds.iter().filter_map(|build| build.join("db").metadata().ok()?.modified().ok()).max()
    };
    let snapshot_written = || snapshots.metadata().unwrap().modified().ok();
    for round in 0..6 {
        let client = Raw::connect(&server).await;
        let watched: &dyn Fn() -> _ =
            if round % 2 == 0 { &sled_written } else { &snapshot_written };
        let before = watched();
        let kill = async {
            just_after("a checkpoint or a snapshot", rng, || watched() != before).await;
            server.kill();
        };
        tokio::join!(ledger.write(&client, usize::MAX), kill);
        if round % 3 == 2 {
            fs::remove_dir_all(&sled).unwrap();
            server.spawn();
            just_after("a rebuild", rng, || sled.exists()).await;
        }
        server.restart().await;
        ledger.check(&server).await;
    }
    assert!(server.stop().await.success());
    server.command("verify --data-dir data").await.ok();
}

#[tokio::test]
async fn a_restore_that_was_killed_is_never_served_and_can_be_run_again() {
    let rng = &mut seeded();
    let (mut server, ledger) = (Server::start().await, Ledger::new());
    ledger.write(&Raw::connect(&server).await, 20).await;
    server.command("backup backup @").await.ok();
    for _ in 0..4 {
        server.kill();
        fs::remove_dir_all(server.data_dir()).unwrap();
        let mut restore = server.start_command("restore backup --data-dir data");
        just_after("the restore", rng, || server.data_dir().join("log").exists()).await;
        restore.kill().and_then(|()| restore.wait()).unwrap();
        if server.command("verify --data-dir data").await.code != Some(0) {
            server.spawn();
            assert_eq!(server.wait_for_exit().await.code(), Some(1));
            assert!(server.log().contains("never finished; run it again"));
            server.command("restore backup --data-dir data").await.ok();
        }
        server.restart().await;
        ledger.check(&server).await;
    }
}

#[tokio::test]
async fn the_scrub_mends_every_kind_of_file_while_the_server_runs() {
    let (mut server, ledger) = seasoned(&[("NACRE_SCRUB_PERIOD", "1s")]).await;
    let (client, data) = (Raw::connect(&server).await, server.data_dir());
    fs::remove_dir_all(data.join("sled")).unwrap();
    eventually("the rebuild", async || server.log().contains("rebuilt sled").then_some(())).await;
    for (folder, extension) in [("snapshots", "snapshot"), ("log", "log")] {
        let file = files(&data.join(folder), extension).pop().unwrap();
        rot(&file);
        let report = format!("{} is damaged", file.display());
        eventually("the report", async || server.log().contains(&report).then_some(())).await;
        ledger.write(&client, 2).await;
        eventually("the end of the rotten segment", async || {
            (folder != "log" || !file.exists()).then_some(())
        })
        .await;
    }
    assert!(server.stop().await.success());
    server.command("verify --data-dir data").await.ok();
    server.restart().await;
    ledger.check(&server).await;
}

#[tokio::test]
async fn a_damaged_log_is_refused_with_a_way_out_that_works() {
    let (mut server, ledger) = (Server::start().await, Ledger::new());
    ledger.write(&Raw::connect(&server).await, 2).await;
    assert!(server.stop().await.success());
    assert!(server.command("verify --data-dir data").await.ok().contains("is intact: 8 configs"));
    let segment = files(&server.data_dir().join("log"), "log").remove(0);
    rot(&segment);

    server.spawn();
    assert_eq!(server.wait_for_exit().await.code(), Some(1));
    let verified = server.command("verify --data-dir data").await.failed();
    let backed_up = server.command("backup backup --data-dir data").await.failed();
    for message in [server.log(), verified, backed_up] {
        let place = format!("{} is damaged at offset", segment.file_name().unwrap().display());
        assert!(message.contains(&place) && message.contains("--salvage"), "{message}");
    }
    server.command("backup backup --data-dir data --salvage").await.ok();
    fs::remove_dir_all(server.data_dir()).unwrap();
    server.command("restore backup --data-dir data").await.ok();
    server.restart().await;
    ledger.check(&server).await;
}
