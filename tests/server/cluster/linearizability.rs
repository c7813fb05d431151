//! Publishes and compare-and-swaps through all nodes, under faults, must fit one order in time.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use md5::{Digest, Md5};
use parking_lot::Mutex;
use rustix::process::Signal;
use todc_utils::linearizability::WGLChecker;
use todc_utils::linearizability::history::{Action, History};
use todc_utils::specifications::Specification;

use super::*;
use crate::support::http::{Request, encode};

/// The search grows quickly with writes of unknown outcome, so a key takes only so many writes.
const WRITES_A_KEY: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verdict {
    Stored,
    Stale,
    /// The server said that nothing was written.
    Refused,
    Unknown,
}

/// Each writes its own place in the journal as its value.
#[derive(Clone, Copy, Debug)]
struct Write {
    value: usize,
    expected: Option<usize>,
    verdict: Verdict,
}

struct Register;

impl Specification for Register {
    type State = Option<usize>;
    type Operation = Write;

    fn init() -> Self::State {
        None
    }

    fn apply(write: &Write, state: &Self::State) -> (bool, Self::State) {
        let fits = write.expected.is_none() || write.expected == *state;
        match write.verdict {
            Verdict::Stored => (fits, Some(write.value)),
            Verdict::Stale => (!fits, *state),
            Verdict::Unknown if fits => (true, Some(write.value)),
            Verdict::Unknown | Verdict::Refused => (true, *state),
        }
    }
}

#[derive(Default)]
struct Journal {
    writes: Vec<Write>,
    /// In the order of time: a write, and whether this is its end.
    events: Vec<(usize, bool)>,
}

impl Journal {
    fn is_linearizable(&self, key: usize) -> bool {
        let of_key = self.events.iter().filter(|(value, _)| value / WRITES_A_KEY == key);
        let known = |&&(value, is_end): &&(usize, bool)| {
            !is_end || self.writes[value].verdict != Verdict::Unknown
        };
        // A write of unknown outcome may take effect at any later time, so it ends last.
        let (timely, late): (Vec<_>, Vec<_>) = of_key.partition(known);
        let actions = timely.into_iter().chain(late).map(|&(value, is_end)| {
            let action = if is_end { Action::Response } else { Action::Call };
            (value % WRITES_A_KEY, action(self.writes[value]))
        });
        WGLChecker::<Register>::is_linearizable(History::from_actions(actions.collect()))
    }

    fn count(&self, verdict: Verdict) -> usize {
        self.writes.iter().filter(|write| write.verdict == verdict).count()
    }
}

async fn client(
    address: std::net::SocketAddr,
    journal: Arc<Mutex<Journal>>,
    stop: Arc<AtomicBool>,
) {
    while !stop.load(Relaxed) {
        tokio::time::sleep(Duration::from_millis(10)).await;
        let key = journal.lock().writes.len() / WRITES_A_KEY;
        let data_id = format!("key{key}");
        let name = [("dataId", &*data_id), ("group", "G")];
        // A read is local and may be old, so it only chooses what to compare with.
        let Ok(seen) = Request::new("GET", &format!("/v1/cs/configs?{}", encode(&name)))
            .try_send(address)
            .await
        else {
            continue;
        };
        let (value, expected) = {
            let mut journal = journal.lock();
            let value = journal.writes.len();
            if value / WRITES_A_KEY != key || seen.status == 503 {
                continue;
            }
            let expected = seen.text().parse().ok().filter(|_| !value.is_multiple_of(4));
            journal.writes.push(Write { value, expected, verdict: Verdict::Unknown });
            journal.events.push((value, false));
            (value, expected)
        };
        let mut request = Request::new("POST", "/v1/cs/configs").form(&[
            name[0],
            name[1],
            ("content", &value.to_string()),
        ]);
        if expected.is_some() {
            request = request.header("casmd5", &hex::encode(Md5::digest(&seen.body)));
        }
        let verdict = match request.try_send(address).await {
            Ok(reply) if reply.status == 200 => Verdict::Stored,
            Ok(reply) if reply.text().starts_with("Cas publish fail") => Verdict::Stale,
            Ok(reply) if reply.text().starts_with("nothing was written") => Verdict::Refused,
            _ => Verdict::Unknown,
        };
        {
            let mut journal = journal.lock();
            journal.writes[value].verdict = verdict;
            journal.events.push((value, true));
        }
        if matches!(verdict, Verdict::Refused | Verdict::Unknown) {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }
}

#[tokio::test]
async fn concurrent_publishes_and_swaps_under_faults_are_linearizable() {
    let mut cluster = Cluster::start_with_relays(3, &[]).await;
    let (journal, stop) =
        (Arc::new(Mutex::new(Journal::default())), Arc::new(AtomicBool::new(false)));
    let clients = (0..6).map(|number| {
        tokio::spawn(client(cluster[number % 3].address, journal.clone(), stop.clone()))
    });
    let clients = Vec::from_iter(clients);
    let progress = async || {
        let goal = journal.lock().count(Verdict::Stored) + 20;
        eventually("writes", async || {
            (journal.lock().count(Verdict::Stored) >= goal).then_some(())
        })
        .await;
    };

    for fault in ["kill", "isolate", "pause", "deafen"] {
        progress().await;
        let leader = cluster.leader(0).await;
        match fault {
            "kill" => cluster.kill(leader),
            "isolate" => cluster.isolate(leader),
            "pause" => cluster[leader].signal(Signal::STOP),
            _ => cluster.cut(leader, (leader + 1) % 3),
        }
        progress().await;
        match fault {
            "kill" => cluster.restart([leader]).await,
            "pause" => cluster[leader].signal(Signal::CONT),
            _ => cluster.heal(),
        }
        wait_for_voters(&cluster, &[0, 1, 2]).await;
    }
    progress().await;
    stop.store(true, Relaxed);
    for client in clients {
        client.await.unwrap();
    }

    let journal = journal.lock();
    assert!(journal.count(Verdict::Stale) > 0, "the clients never competed");
    for (key, writes) in journal.writes.chunks(WRITES_A_KEY).enumerate() {
        assert!(journal.is_linearizable(key), "{writes:#?}\n{:?}", journal.events);
    }
}

#[test]
fn the_check_notices_a_lost_write() {
    let write = |value, expected| Write { value, expected, verdict: Verdict::Stored };
    let events = Vec::from_iter((0..3).flat_map(|value| [(value, false), (value, true)]));
    let mut journal =
        Journal { writes: vec![write(0, None), write(1, Some(0)), write(2, Some(1))], events };
    assert!(journal.is_linearizable(0));
    journal.writes[2].expected = Some(0);
    assert!(!journal.is_linearizable(0));
}
