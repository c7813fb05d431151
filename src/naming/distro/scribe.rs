//! Writes the note on a thread of its own, so that a slow disk delays no peer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::driver::{join, spawn};
use super::note::{Entry, Kept, Writer};
use crate::model::Result;

const QUEUE: usize = 1024;
const PAUSE_AFTER_FAILED_WRITE: Duration = Duration::from_secs(1);

enum Job {
    Append(Vec<Entry>),
    Rewrite(Vec<Kept>),
}

pub struct Scribe {
    jobs: SyncSender<Job>,
    /// Set by the thread when appending is no longer right or worthwhile, and cleared once it has rewritten.
    wants_rewrite: Arc<AtomicBool>,
    /// Set while a rewrite is queued or under way. Each holds all the copies, so there is one at a time.
    rewriting: Arc<AtomicBool>,
    /// Something was not handed over, so nothing may be appended.
    has_gap: bool,
    thread: JoinHandle<()>,
}

impl Scribe {
    pub fn start(writer: Writer) -> Result<Self> {
        let (jobs, queue) = sync_channel(QUEUE);
        let (wants_rewrite, rewriting): (Arc<AtomicBool>, Arc<AtomicBool>) = Default::default();
        let flags = (wants_rewrite.clone(), rewriting.clone());
        let thread = spawn("note", move || Self::work(writer, &queue, &flags.0, &flags.1))?;
        Ok(Self { jobs, wants_rewrite, rewriting, has_gap: true, thread })
    }

    fn work(mut writer: Writer, queue: &Receiver<Job>, wants: &AtomicBool, rewriting: &AtomicBool) {
        let mut was_failing = false;
        for job in queue {
            let (written, was_rewrite) = match job {
                Job::Append(entries) => (writer.append(&entries), false),
                Job::Rewrite(copies) => (writer.rewrite(copies), true),
            };
            if let Err(error) = &written {
                if !was_failing {
                    tracing::warn!(%error, "cannot write the note of last known instances");
                }
                thread::sleep(PAUSE_AFTER_FAILED_WRITE);
            }
            was_failing = written.is_err() || (was_failing && !was_rewrite);
            wants.store(writer.wants_rewrite(), SeqCst);
            rewriting.fetch_and(!was_rewrite, SeqCst);
        }
    }

    pub fn take(
        &mut self,
        entries: Vec<Entry>,
        is_stale: bool,
        copies: impl FnOnce() -> Vec<Kept>,
    ) {
        self.has_gap |= is_stale;
        if !self.rewriting.load(SeqCst) && (self.has_gap || self.wants_rewrite.load(SeqCst)) {
            self.rewriting.store(true, SeqCst);
            self.has_gap = self.jobs.try_send(Job::Rewrite(copies())).is_err();
            self.rewriting.fetch_and(!self.has_gap, SeqCst);
        } else if !self.has_gap && !entries.is_empty() {
            self.has_gap = self.jobs.try_send(Job::Append(entries)).is_err();
        }
    }

    pub fn finish(self, copies: impl FnOnce() -> Vec<Kept>) {
        if self.has_gap && self.jobs.send(Job::Rewrite(copies())).is_err() {
            tracing::warn!("the note of last known instances is out of date");
        }
        drop(self.jobs);
        join(self.thread);
    }
}
