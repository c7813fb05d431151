//! Gathers the commands that arrive together into one log entry, so that they share one sync and one Raft round.

use std::sync::Arc;

use nacre_storage::Store;
use tokio::sync::{mpsc, oneshot};

use super::node::Node;
use super::raft::Raft;
use super::write::{self, unknown_outcome};
use crate::model::{Clock, Error, Result};
use crate::state::{Command, Outcome, Proposal};

const MOST_WAITING: usize = 16_384;
/// An entry takes no further command once it is this large.
const ENTRY_BYTES: usize = 1 << 20;

type Waiting = (Command, oneshot::Sender<Result<Outcome>>);

pub(super) struct Proposer {
    queue: mpsc::Sender<Waiting>,
}

impl Proposer {
    pub fn start(raft: Raft, store: Store, node: Option<Arc<Node>>, clock: Arc<Clock>) -> Self {
        let (queue, waiting) = mpsc::channel(MOST_WAITING);
        tokio::spawn(run(waiting, raft, store, node, clock));
        Self { queue }
    }

    pub async fn propose(&self, command: Command) -> Result<Outcome> {
        let (answer, answered) = oneshot::channel();
        self.queue.try_send((command, answer)).map_err(|error| match error {
            mpsc::error::TrySendError::Full(_) => Error::Overloaded(format!(
                "the limit of {MOST_WAITING} unfinished writes is reached"
            )),
            mpsc::error::TrySendError::Closed(_) => {
                Error::Unavailable("the server is stopping".to_owned())
            }
        })?;
        answered.await.unwrap_or_else(|_| Err(unknown_outcome("the server is stopping")))
    }
}

async fn run(
    mut waiting: mpsc::Receiver<Waiting>,
    raft: Raft,
    store: Store,
    node: Option<Arc<Node>>,
    clock: Arc<Clock>,
) {
    while let Some(first) = waiting.recv().await {
        let mut bytes = first.0.weight();
        let mut batch = vec![first];
        while bytes < ENTRY_BYTES
            && let Ok(next) = waiting.try_recv()
        {
            bytes += next.0.weight();
            batch.push(next);
        }
        let (commands, callers): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        let proposal = Proposal { time_ms: clock.now_ms(), commands };
        let written = match &node {
            Some(node) => node.write(proposal).await,
            None => write::alone(&raft, &store, proposal).await,
        };
        let answers = written.unwrap_or_else(|error| vec![Err(error); callers.len()]);
        for (caller, answer) in callers.into_iter().zip(answers) {
            // A caller that has gone needs no answer.
            _ = caller.send(answer);
        }
    }
}
