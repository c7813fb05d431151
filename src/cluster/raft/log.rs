//! Raft's log and vote, on the store's log.

use std::fmt::Debug;
use std::io;
use std::ops::{Bound, Range, RangeBounds};

use futures_util::{Stream, TryStreamExt, stream};
use nacre_storage::{Done, Log, Mark, codec};
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{EntryPayload, LogState, RaftLogReader};
use tokio::sync::oneshot;

use super::{Entry, LogId, Types, Vote};
use crate::model::wall_ms;

/// The most that is read into memory at a time, for replay or for a peer.
const READ_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub struct RaftLog {
    log: Log,
}

impl RaftLog {
    pub fn new(log: Log) -> Self {
        Self { log }
    }

    fn read(&self, range: Range<u64>, max_bytes: usize) -> io::Result<Vec<Entry>> {
        self.log.read(range, max_bytes)?.iter().map(decode_entry).collect()
    }
}

pub fn decode_entry(stored: &nacre_storage::Entry) -> io::Result<Entry> {
    Ok(codec::decode(&stored.data)?)
}

fn encode_entry(entry: Entry) -> io::Result<nacre_storage::Entry> {
    let time_ms = match &entry.payload {
        EntryPayload::Normal(proposal) => proposal.time_ms,
        _ => wall_ms(),
    };
    Ok(nacre_storage::Entry {
        index: entry.log_id.index,
        time_ms,
        data: codec::encode(&entry)?.into(),
    })
}

pub(super) fn encode_mark(id: LogId) -> io::Result<Mark> {
    Ok(Mark { index: id.index, data: codec::encode(&id)?.into() })
}

fn decode_mark(mark: Option<Mark>) -> io::Result<Option<LogId>> {
    Ok(mark.map(|mark| codec::decode(&mark.data)).transpose()?)
}

fn indexes(range: impl RangeBounds<u64>) -> Range<u64> {
    let start = match range.start_bound() {
        Bound::Included(&index) => index,
        Bound::Excluded(&index) => index.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&index) => index.saturating_add(1),
        Bound::Excluded(&index) => index,
        Bound::Unbounded => u64::MAX,
    };
    start..end
}

async fn synced(write: impl FnOnce(Done)) -> io::Result<()> {
    let (done, finished) = oneshot::channel();
    write(Box::new(move |result| _ = done.send(result)));
    finished.await.map_err(io::Error::other)?
}

impl RaftLogReader<Types> for RaftLog {
    async fn try_get_log_entries<R: RangeBounds<u64> + Clone + Debug + Send>(
        &mut self,
        range: R,
    ) -> io::Result<Vec<Entry>> {
        self.read(indexes(range), usize::MAX)
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        self.read(start..end, READ_BYTES)
    }

    /// In pieces, so that replaying a long log takes little memory.
    async fn entries_stream<R: RangeBounds<u64> + Clone + Debug + Send>(
        &mut self,
        range: R,
    ) -> impl Stream<Item = io::Result<Entry>> + Send {
        let (reader, mut left) = (self.clone(), indexes(range));
        let pieces = std::iter::from_fn(move || {
            let piece = (!left.is_empty()).then(|| reader.read(left.clone(), READ_BYTES))?;
            left.start = piece
                .as_ref()
                .ok()
                .and_then(|piece| piece.last())
                .map_or(left.end, |last| last.log_id.index + 1);
            Some(piece.map(|piece| stream::iter(piece.into_iter().map(Ok))))
        });
        stream::iter(pieces).try_flatten()
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.log.vote().map(|vote| codec::decode(&vote)).transpose()?)
    }
}

impl RaftLogStorage<Types> for RaftLog {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let last_purged_log_id = decode_mark(self.log.purged())?;
        let last = match self.log.last_index() {
            Some(index) => self.read(index..index + 1, READ_BYTES)?.pop(),
            None => None,
        };
        Ok(LogState {
            last_purged_log_id,
            last_log_id: last.map(|entry| entry.log_id).or(last_purged_log_id),
        })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        let vote = codec::encode(vote)?.into();
        synced(|done| self.log.save_vote(vote, done)).await
    }

    async fn save_committed(&mut self, committed: Option<LogId>) -> io::Result<()> {
        if let Some(id) = committed {
            self.log.save_committed(encode_mark(id)?);
        }
        Ok(())
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogId>> {
        decode_mark(self.log.committed())
    }

    async fn append<I: IntoIterator<Item = Entry> + Send>(
        &mut self,
        entries: I,
        flushed: IOFlushed<Types>,
    ) -> io::Result<()> {
        let entries = entries.into_iter().map(encode_entry).collect::<io::Result<_>>()?;
        let timer = crate::metrics::LOG_SYNCS.time();
        self.log.append(
            entries,
            Box::new(move |result| {
                drop(timer);
                flushed.io_completed(result);
            }),
        );
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        synced(|done| self.log.truncate_from(last.map_or(0, |id| id.index + 1), done)).await
    }

    async fn purge(&mut self, upto: LogId) -> io::Result<()> {
        let mark = encode_mark(upto)?;
        synced(|done| self.log.purge(mark, done)).await
    }
}
