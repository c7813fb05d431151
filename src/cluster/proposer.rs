//! Gathers the commands that arrive together into one log entry, so that they share one sync and one Raft round.

use std::sync::Arc;
use std::time::Duration;

use nacre_storage::Store;
use tokio::sync::{mpsc, oneshot};

use super::raft::Raft;
use crate::model::{Clock, Error, Result};
use crate::state::{Command, Outcome, Proposal};

const MOST_WAITING: usize = 16_384;
/// An entry takes no further command once it is this large.
const ENTRY_BYTES: usize = 1 << 20;
/// How long writes wait for a checkpoint to make room before they are refused.
const BACKLOG_PATIENCE: Duration = Duration::from_secs(10);

type Waiting = (Command, oneshot::Sender<Result<Outcome>>);

pub(super) struct Proposer {
    queue: mpsc::Sender<Waiting>,
}

impl Proposer {
    pub fn start(raft: Raft, store: Store, clock: Arc<Clock>) -> Self {
        let (queue, waiting) = mpsc::channel(MOST_WAITING);
        tokio::spawn(run(waiting, raft, store, clock));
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

async fn run(mut waiting: mpsc::Receiver<Waiting>, raft: Raft, store: Store, clock: Arc<Clock>) {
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
        let answers =
            match write(&raft, &store, Proposal { time_ms: clock.now_ms(), commands }).await {
                Ok(answers) => answers,
                Err(error) => vec![Err(error); callers.len()],
            };
        for (caller, answer) in callers.into_iter().zip(answers) {
            // A caller that has gone needs no answer.
            _ = caller.send(answer);
        }
    }
}

async fn write(raft: &Raft, store: &Store, proposal: Proposal) -> Result<Vec<Result<Outcome>>> {
    store.check_space().map_err(|full| Error::Unavailable(full.to_string()))?;
    if store.tables().is_backlogged() {
        wait_for_checkpoint(store).await?;
    }
    Ok(raft.client_write(proposal).await.map_err(unknown_outcome)?.data)
}

async fn wait_for_checkpoint(store: &Store) -> Result<()> {
    let room = async {
        while store.tables().is_backlogged() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    let too_slow = |_| Error::Overloaded("the disk cannot keep up with writes".to_owned());
    tokio::time::timeout(BACKLOG_PATIENCE, room).await.map_err(too_slow)
}

fn unknown_outcome(cause: impl std::fmt::Display) -> Error {
    Error::Unavailable(format!("the write may or may not have been stored: {cause}"))
}
