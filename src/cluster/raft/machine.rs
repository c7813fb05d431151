//! Raft's state machine: our state, and the store's snapshots.

use std::fs::File;
use std::io;
use std::sync::Arc;

use futures_util::{Stream, TryStreamExt};
use nacre_storage::{Position, SnapshotFile, Store, codec};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias::SnapshotMetaOf;
use openraft::{EntryPayload, RaftSnapshotBuilder};
use tokio::task::spawn_blocking;

use super::{Entry, LogId, Membership, Snapshot, Types};
use crate::model::Result;
use crate::state::{Outcome, Proposal, State};

/// The last entry applied and the membership at that point. They are saved in one batch with the rows.
fn applied_at(position: Option<Position>) -> io::Result<(Option<LogId>, Membership)> {
    let Some(position) = position else { return Ok(Default::default()) };
    let (id, membership) = codec::decode(&position.meta)?;
    Ok((Some(id), membership))
}

/// Applies committed entries to a state, in order.
pub struct Applier {
    state: Arc<State>,
    membership: Membership,
}

impl Applier {
    pub fn new(state: Arc<State>) -> io::Result<Self> {
        Ok(Self { membership: applied_at(state.position())?.1, state })
    }

    pub fn apply(&mut self, entry: Entry) -> io::Result<Vec<Result<Outcome>>> {
        let proposal = match entry.payload {
            EntryPayload::Normal(proposal) => proposal,
            EntryPayload::Blank => Proposal::default(),
            EntryPayload::Membership(membership) => {
                self.membership = Membership::new(Some(entry.log_id), membership);
                Proposal::default()
            }
        };
        let meta = codec::encode(&(entry.log_id, &self.membership))?;
        Ok(self.state.apply(proposal, entry.log_id.index, meta.into())?)
    }
}

pub struct Machine {
    store: Store,
    applier: Applier,
}

impl Machine {
    pub fn new(store: Store, state: Arc<State>) -> io::Result<Self> {
        Ok(Self { store, applier: Applier::new(state)? })
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = File;
    type SnapshotBuilder = SnapshotWriter;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, Membership)> {
        applied_at(self.applier.state.position())
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            let answers = self.applier.apply(entry)?;
            if let Some(responder) = responder {
                responder.send(answers);
            }
            // A long replay leaves room for other tasks, such as the answer to a liveness probe.
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    }

    /// Unless it is forced, Raft only learns of the snapshot that the store has written by itself.
    async fn try_create_snapshot_builder(&mut self, force: bool) -> Option<SnapshotWriter> {
        let written = if force { None } else { Some(open(self.store.newest_snapshot()?).ok()?) };
        Some(SnapshotWriter { store: self.store.clone(), written })
    }

    async fn get_snapshot_builder(&mut self) -> SnapshotWriter {
        SnapshotWriter { store: self.store.clone(), written: None }
    }

    async fn install_snapshot(
        &mut self,
        _: &SnapshotMetaOf<Types>,
        archive: File,
    ) -> io::Result<()> {
        let (store, state) = (self.store.clone(), self.applier.state.clone());
        let install = move || {
            store.install_snapshot(archive)?;
            state.reload()?;
            Applier::new(state)
        };
        self.applier = spawn_blocking(install).await??;
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        let newest = self.store.newest_snapshot();
        let reach = newest.as_ref().and_then(|file| file.position.as_ref()).map(|at| at.index);
        // The one that stood in for the purged log was found damaged, and a peer needs it now.
        if reach < self.store.log().purged().map(|mark| mark.index) {
            return self.get_snapshot_builder().await.build_snapshot().await.map(Some);
        }
        newest.map(open).transpose()
    }
}

pub struct SnapshotWriter {
    store: Store,
    written: Option<Snapshot>,
}

impl RaftSnapshotBuilder<Types> for SnapshotWriter {
    type SnapshotData = File;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        if let Some(snapshot) = self.written.take() {
            return Ok(snapshot);
        }
        let store = self.store.clone();
        spawn_blocking(move || open(store.write_snapshot()?)).await?
    }
}

fn open(file: SnapshotFile) -> io::Result<Snapshot> {
    let (last_log_id, last_membership) = applied_at(file.position)?;
    Ok(Snapshot {
        meta: SnapshotMetaOf::<Types> { last_log_id, last_membership },
        snapshot: File::open(file.path)?,
    })
}
