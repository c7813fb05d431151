//! Raft's entries and positions where no Raft runs: in replays, and in restored folders.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use nacre_storage::{Position, Replay, Store, codec};
use openraft::vote::RaftLeaderId;

use super::log::encode_mark;
use super::{Applier, LogId, Membership, Vote, decode_entry, seats};
use crate::cluster::random_id;
use crate::state::State;

/// Applies a replay's entries to its tables. `progress` hears how many are left.
pub fn replay(replay: &mut Replay, mut progress: impl FnMut(u64)) -> io::Result<()> {
    let mut applier = Applier::new(Arc::new(State::open(replay.tables().clone())?))?;
    while let Some(entries) = replay.next_entries()? {
        for entry in &entries {
            applier.apply(decode_entry(entry)?)?;
        }
        progress(replay.remaining());
    }
    Ok(())
}

/// Starts the history of a new cluster whose one member is this store's node, and gives the
/// position of its first state. The log counts as purged, so a node that joins gets a snapshot.
pub fn found(store: &Store, time_ms: u64) -> io::Result<Position> {
    let (log, node) = (store.log(), store.log().node_id());
    let id = LogId::new(RaftLeaderId::new(1, node), 1);
    let (vote, purged) = (codec::encode(&Vote::new(1, node))?, encode_mark(id)?);
    log.wait(|log, done| log.save_vote(vote.into(), done))?;
    log.wait(|log, done| log.purge(purged, done))?;
    let voters = openraft::Membership::from(seats(random_id()?, &BTreeSet::from([node])));
    let meta = codec::encode(&(id, Membership::new(Some(id), voters)))?;
    Ok(Position { index: id.index, time_ms, meta: meta.into() })
}
