//! Locks for applications. They pass through the log, so they hold on every node and through a change of leader.

use std::sync::Arc;
use std::time::Duration;

use crate::access::{Action, Caller, Resource};
use crate::cluster::Cluster;
use crate::model::{Error, Result};
use crate::state::{Command, LockCommand, Outcome, State};

const USUAL_TIME: Duration = Duration::from_secs(30);
const LONGEST_TIME: Duration = Duration::from_mins(30);
const LONGEST_NAME: usize = 512;
/// Bounds the work of one log entry.
const FORGOTTEN_A_COMMAND: usize = 1024;

pub struct Locks {
    state: Arc<State>,
    cluster: Arc<Cluster>,
}

impl Locks {
    pub fn new(state: Arc<State>, cluster: Arc<Cluster>) -> Self {
        Self { state, cluster }
    }

    /// Returns false if the lock is held. It never waits.
    pub async fn acquire(
        &self,
        caller: &Caller,
        name: &str,
        time: Option<Duration>,
    ) -> Result<bool> {
        let for_ms = time.unwrap_or(USUAL_TIME).min(LONGEST_TIME).as_millis() as u64;
        self.propose(LockCommand::Acquire { name: admit(caller, name)?, for_ms }).await
    }

    /// Returns false if the lock was free.
    pub async fn release(&self, caller: &Caller, name: &str) -> Result<bool> {
        self.propose(LockCommand::Release { name: admit(caller, name)? }).await
    }

    /// On the leader, drops what is stored of locks that ran out without being released.
    pub async fn forget_expired(&self) -> Result<()> {
        if !self.cluster.is_leader() {
            return Ok(());
        }
        let now_ms = self.cluster.clock().now_ms();
        let locks = self.state.view().locks.clone();
        let expired: Vec<_> = locks
            .into_iter()
            .filter(|&(_, until_ms)| until_ms <= now_ms)
            .map(|(name, _)| name)
            .collect();
        for names in expired.chunks(FORGOTTEN_A_COMMAND) {
            self.propose(LockCommand::Forget { names: names.to_vec() }).await?;
        }
        Ok(())
    }

    async fn propose(&self, command: LockCommand) -> Result<bool> {
        Ok(self.cluster.propose(Command::Lock(command)).await? == Outcome::Changed)
    }
}

fn admit(caller: &Caller, name: &str) -> Result<Box<str>> {
    caller.require(Action::Write, Resource::Lock(name))?;
    match name.len() {
        0 => Err(Error::missing("key")),
        1..=LONGEST_NAME => Ok(name.into()),
        _ => Err(Error::invalid(
            "key",
            format_args!("is longer than the limit of {LONGEST_NAME} bytes"),
        )),
    }
}
