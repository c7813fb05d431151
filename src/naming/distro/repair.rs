//! Bringing a copy up to date: by deltas where someone still has them, or else whole, in chunks.

use std::collections::BTreeMap;

use super::copy::Copy;
use super::message::{Chunk, Deltas, Message, Seq, Want, batch};
use super::note::Entry;
use super::replica::{Replica, answers};
use crate::naming::claim::Run;
use crate::naming::journal::Record;
use crate::naming::timers::Uptime;

const ASK_AGAIN_MS: u64 = 500;
/// A source that has given nothing for this long yields to another.
const SOURCE_PATIENCE_MS: u64 = 1_500;
const IDLE_TRANSFER_MS: u64 = 10_000;

/// The repair of one copy.
#[derive(Default)]
pub struct Pull {
    /// Who is ahead, and how far.
    source: Option<(Run, Seq)>,
    trusted_until: Uptime,
    ask_at: Uptime,
    /// The source's transfer, and its records so far.
    arriving: Option<(u64, Vec<Record>)>,
}

impl Pull {
    fn progressed(&mut self, now: Uptime) {
        (self.trusted_until, self.ask_at) = (now + SOURCE_PATIENCE_MS, now);
    }
}

struct Transfer {
    id: u64,
    seq: Seq,
    records: Vec<Record>,
    used_at: Uptime,
}

/// The whole copies that peers are fetching from this node, by asker and run.
#[derive(Default)]
pub struct Transfers {
    open: BTreeMap<(Run, Run), Transfer>,
    last_id: u64,
}

impl Transfers {
    pub fn drop_idle(&mut self, now: Uptime) {
        self.open.retain(|_, transfer| now < transfer.used_at + IDLE_TRANSFER_MS);
    }

    fn next_chunk(&mut self, asker: Run, want: &Want, copy: &Copy, now: Uptime) -> Chunk {
        let key = (asker, want.run);
        if self.open.get(&key).is_some_and(|transfer| transfer.seq <= want.have) {
            self.open.remove(&key);
        }
        let transfer = self.open.entry(key).or_insert_with(|| {
            self.last_id += 1;
            let records = copy.records().collect();
            Transfer { id: self.last_id, seq: copy.seq, records, used_at: now }
        });
        transfer.used_at = now;
        let offset = want.resume.filter(|(id, _)| *id == transfer.id).map_or(0, |(_, got)| got);
        let records = batch(&mut transfer.records.iter().skip(offset).cloned());
        let is_last = offset + records.len() >= transfer.records.len();
        Chunk { run: want.run, seq: transfer.seq, transfer: transfer.id, offset, is_last, records }
    }
}

impl Replica {
    /// Notes that `from` holds `run` up to `seq`. The run itself is the best source, while it is in touch.
    pub fn offer(&mut self, from: Run, run: Run, seq: Seq, now: Uptime) {
        let has_better =
            from != run && self.peer(run).is_some_and(|it| self.in_touch(it, now).is_some());
        if has_better || !self.peer(from).is_some_and(answers) {
            return;
        }
        let Some(remote) = self.remotes.get_mut(&run).filter(|it| it.copy.seq < seq) else {
            return;
        };
        match &mut remote.pull.source {
            Some((source, goal)) if *source == from => *goal = seq.max(*goal),
            Some(_) if now < remote.pull.trusted_until => {}
            _ => {
                remote.pull = Pull { source: Some((from, seq)), ..Pull::default() };
                remote.pull.progressed(now);
            }
        }
    }

    pub fn pull(&mut self, now: Uptime) {
        for (&run, remote) in &mut self.remotes {
            let (pull, have) = (&mut remote.pull, remote.copy.seq);
            match pull.source {
                Some((_, goal)) if goal <= have => *pull = Pull::default(),
                Some((source, _)) if pull.ask_at <= now => {
                    pull.ask_at = now + ASK_AGAIN_MS;
                    let resume = pull.arriving.as_ref().map(|(id, records)| (*id, records.len()));
                    self.output
                        .sends
                        .push((source.node, Message::Want(Want { run, have, resume })));
                }
                _ => {}
            }
        }
    }

    pub fn on_want(&mut self, from: Run, want: &Want, now: Uptime) {
        let remote = self.remotes.get(&want.run).map(|remote| &remote.copy);
        let copy = if want.run == self.run { Some(&self.own) } else { remote };
        let Some(copy) = copy.filter(|copy| copy.seq > want.have) else { return };
        let answer = match copy.changes_after(want.have) {
            Some(records) => Message::Deltas(Deltas { run: want.run, after: want.have, records }),
            None => Message::Chunk(self.transfers.next_chunk(from, want, copy, now)),
        };
        self.output.sends.push((from.node, answer));
    }

    pub fn on_deltas(
        &mut self,
        from: Run,
        Deltas { run, after, mut records }: Deltas,
        now: Uptime,
    ) {
        let Some(remote) = self.remotes.get_mut(&run).filter(|it| it.deadline > now) else {
            return;
        };
        let (have, last) = (remote.copy.seq, after + records.len() as Seq);
        if after > have {
            return self.offer(from, run, last, now);
        }
        if last <= have {
            return;
        }
        records.drain(..(have - after) as usize);
        for record in &mut records {
            remote.merge(&self.registry, run, record);
            remote.copy.apply_and_keep(record.clone(), now);
        }
        if remote.pull.source.is_some() {
            remote.pull.progressed(now);
            self.progress_at = now;
        }
        self.output.noted.push(Entry::Deltas(Deltas { run, after: have, records }));
    }

    pub fn on_chunk(&mut self, from: Run, chunk: Chunk, now: Uptime) {
        let Some(remote) = self.remotes.get_mut(&chunk.run) else { return };
        let pull = &mut remote.pull;
        if pull.source.is_none_or(|(source, _)| source != from) || chunk.seq <= remote.copy.seq {
            return;
        }
        if chunk.offset == 0 && pull.arriving.as_ref().is_none_or(|(id, _)| *id < chunk.transfer) {
            pull.arriving = Some((chunk.transfer, Vec::new()));
        }
        let fits =
            |(id, got): &mut (u64, Vec<Record>)| (*id, got.len()) == (chunk.transfer, chunk.offset);
        let Some((id, mut records)) = pull.arriving.take_if(fits) else { return };
        records.extend(chunk.records);
        pull.progressed(now);
        self.progress_at = now;
        if !chunk.is_last {
            pull.arriving = Some((id, records));
            return;
        }
        // Additions first: an address that has only changed hands must not leave the list in between.
        records.iter_mut().for_each(|record| remote.merge(&self.registry, chunk.run, record));
        let old = std::mem::replace(&mut remote.copy, Copy::new(chunk.seq, records));
        for record in old.missing_from(&remote.copy) {
            remote.merge(&self.registry, chunk.run, &mut record.dropped());
        }
        self.output.note_is_stale = true;
    }
}
