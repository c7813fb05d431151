//! Gets one proposal into the log, from whichever node it starts at.

use std::time::{Duration, Instant};

use nacre_storage::Store;
use openraft::errors::{ClientWriteError, RaftError};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::node::Node;
use super::peers::{Unanswered, ask};
use super::raft::{Raft, Types};
use super::{Liveness, NodeId, Question};
use crate::model::{Error, Result};
use crate::state::{Outcome, Proposal};

/// How long writes wait for a checkpoint to make room before they are refused.
const BACKLOG_PATIENCE: Duration = Duration::from_secs(10);
/// How long a write waits for a leader, while there are enough members to elect one.
const ELECTION_PATIENCE: Duration = Duration::from_secs(5);
const WRITE_PATIENCE: Duration = Duration::from_secs(20);
const RETRY_PAUSE: Duration = Duration::from_millis(20);
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// What became of a request that only the leader can serve.
#[derive(Serialize, Deserialize)]
pub enum Attempt<T> {
    Done(Result<T>),
    /// Nothing was appended, so it is safe to try again.
    NotLeader,
}

#[derive(Serialize, Deserialize)]
pub struct Written {
    index: u64,
    answers: Vec<Result<Outcome>>,
}

impl Question for Proposal {
    const NAME: &str = "write";
    type Answer = Attempt<Written>;
}

/// Asks the leader how far the log is committed.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ReadIndex;

impl Question for ReadIndex {
    const NAME: &str = "read index";
    type Answer = Attempt<u64>;
}

impl<T> From<RaftError<Types, ClientWriteError<Types>>> for Attempt<T> {
    fn from(error: RaftError<Types, ClientWriteError<Types>>) -> Self {
        match error {
            RaftError::APIError(ClientWriteError::ForwardToLeader(_)) => Self::NotLeader,
            RaftError::APIError(ClientWriteError::LogEntryDiscarded(_)) => {
                Self::Done(Err(unknown_outcome("the leader changed")))
            }
            error => Self::Done(Err(unknown_outcome(error))),
        }
    }
}

async fn append(raft: &Raft, store: &Store, proposal: Proposal) -> Attempt<Written> {
    if let Err(refusal) = make_room(store).await {
        return Attempt::Done(Err(refusal));
    }
    match raft.client_write(proposal).await {
        Ok(done) => Attempt::Done(Ok(Written { index: done.log_id.index, answers: done.data })),
        Err(error) => error.into(),
    }
}

pub(super) async fn alone(
    raft: &Raft,
    store: &Store,
    proposal: Proposal,
) -> Result<Vec<Result<Outcome>>> {
    match append(raft, store, proposal).await {
        Attempt::Done(written) => Ok(written?.answers),
        Attempt::NotLeader => Err(Error::Unavailable("the server is stopping".to_owned())),
    }
}

impl Node {
    pub async fn write(&self, proposal: Proposal) -> Result<Vec<Result<Outcome>>> {
        check_space(&self.store)?;
        let here = |proposal| self.append(proposal);
        let Written { index, answers } = self.at_leader(proposal, here).await?;
        let behind = |_| unknown_outcome("the leader took it, but this node has fallen behind");
        self.wait_until_applied(index).await.map_err(behind)?;
        Ok(answers)
    }

    pub async fn append(&self, proposal: Proposal) -> Attempt<Written> {
        let voters = self.voters();
        let is_full = |id: &&NodeId| {
            self.roster.lock().nodes.get(id).is_some_and(|known| known.greeting.short_of_space)
        };
        if 2 * voters.iter().filter(is_full).count() >= voters.len().max(1) {
            let why = "nothing was written: too many nodes are short of disk space for a quorum";
            return Attempt::Done(Err(Error::Unavailable(why.to_owned())));
        }
        append(&self.raft, &self.store, proposal).await
    }

    pub async fn read_index(&self, _: ReadIndex) -> Attempt<u64> {
        match self.raft.ensure_linearizable(openraft::ReadPolicy::ReadIndex).await {
            Ok(read) => Attempt::Done(Ok(read.index())),
            Err(_) => Attempt::NotLeader,
        }
    }

    pub async fn catch_up(&self) -> Result<()> {
        let index = self.at_leader(ReadIndex, |question| self.read_index(question)).await?;
        self.wait_until_applied(index).await
    }

    async fn wait_until_applied(&self, index: u64) -> Result<()> {
        let wait = self.raft.wait(None);
        tokio::select! {
            biased;
            applied = wait.applied_index_at_least(Some(index), "a write") => {
                applied.map(drop).map_err(|error| Error::Unavailable(error.to_string()))
            }
            why = self.give_up_on(None) => Err(Error::Unavailable(why.to_owned())),
        }
    }

    /// Has the leader answer `question`, through `here` if that is this node.
    pub async fn at_leader<Q, T, F>(&self, question: Q, here: impl Fn(Q) -> F) -> Result<T>
    where
        Q: Question<Answer = Attempt<T>> + Clone,
        F: Future<Output = Attempt<T>>,
    {
        let started = Instant::now();
        loop {
            if let Some(leader) = self.leader() {
                let attempt = async {
                    if leader == self.id {
                        return here(question.clone()).await;
                    }
                    let Some(channel) = self.channel_if_up(leader) else {
                        return Attempt::NotLeader;
                    };
                    match ask(channel, &question).await {
                        Ok(attempt) => attempt,
                        Err(Unanswered::NotSent(_)) => Attempt::NotLeader,
                        Err(lost) => {
                            Attempt::Done(Err(unknown_outcome(format_args!("the leader {lost}"))))
                        }
                    }
                };
                tokio::select! {
                    biased;
                    attempt = attempt => if let Attempt::Done(result) = attempt { return result },
                    why = self.give_up_on(Some(leader)) => return Err(unknown_outcome(why)),
                }
            }
            let hopeless = self.lack_of_quorum();
            let late = || {
                (started.elapsed() > ELECTION_PATIENCE)
                    .then(|| "no leader can be reached".to_owned())
            };
            if let Some(why) = hopeless.or_else(late) {
                return Err(Error::Unavailable(format!("nothing was written: {why}")));
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    fn channel_if_up(&self, id: NodeId) -> Option<tonic::transport::Channel> {
        let roster = self.roster.lock();
        roster.channel(id).filter(|_| roster.state(id) == Liveness::Up)
    }

    /// Resolves, with the reason, once waiting longer makes no sense.
    async fn give_up_on(&self, asked: Option<NodeId>) -> &'static str {
        let (started, mut last_led) = (Instant::now(), Instant::now());
        loop {
            sleep(LOOK_EVERY).await;
            let leader = self.leader();
            let is_silent = |id| id != self.id && self.roster.lock().is_silent(id);
            match leader {
                Some(_) if asked != leader && asked.is_some_and(is_silent) => {
                    return "the leader changed";
                }
                Some(_) if started.elapsed() > WRITE_PATIENCE => return "the cluster is too slow",
                Some(_) => last_led = Instant::now(),
                None if last_led.elapsed() > ELECTION_PATIENCE
                    || self.lack_of_quorum().is_some() =>
                {
                    return "this node has lost touch with a quorum";
                }
                None => {}
            }
        }
    }
}

fn check_space(store: &Store) -> Result<()> {
    store.check_space().map_err(|full| Error::Unavailable(full.to_string()))
}

/// Fails if the disk is nearly full, and waits if a checkpoint is overdue.
pub(super) async fn make_room(store: &Store) -> Result<()> {
    check_space(store)?;
    if !store.tables().is_backlogged() {
        return Ok(());
    }
    let room = async {
        while store.tables().is_backlogged() {
            sleep(Duration::from_millis(1)).await;
        }
    };
    let too_slow = |_| Error::Overloaded("the disk cannot keep up with writes".to_owned());
    tokio::time::timeout(BACKLOG_PATIENCE, room).await.map_err(too_slow)
}

pub(super) fn unknown_outcome(cause: impl std::fmt::Display) -> Error {
    Error::Unavailable(format!("the write may or may not have been stored: {cause}"))
}
