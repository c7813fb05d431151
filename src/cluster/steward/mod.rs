//! Brings the Raft group into line with the lookup: founding, joining, replacing and removing.

mod handing_over;
mod joining;
mod leading;
mod plan;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

pub use joining::set_aside;
pub(super) use leading::Remove;

use super::Members;
use super::members::Greeters;
use super::node::Node;

const LOOK_EVERY: Duration = Duration::from_millis(100);

impl Node {
    pub async fn follow_lookup(self: Arc<Self>) {
        let mut chosen = self.lookup.subscribe();
        loop {
            let lookup = chosen.borrow_and_update().clone();
            tokio::select! {
                () = lookup.follow(self.peering.port, &self.listing) => {}
                _ = chosen.changed() => {}
            }
        }
    }

    /// Keeps the right addresses greeted, and tells the rest of the server what comes of it.
    pub async fn keep_roster(self: Arc<Self>, members: watch::Sender<Arc<Members>>) {
        let (mut greeters, mut listing) = (Greeters::default(), self.listing.subscribe());
        loop {
            self.publish(&members);
            greeters.follow_roster(&self);
            tokio::select! {
                () = self.news.notified() => {}
                _ = listing.changed() => {}
            }
        }
    }

    pub fn publish(&self, members: &watch::Sender<Arc<Members>>) {
        let (ids, listed) = (self.member_ids(), self.listing.borrow().addresses.clone());
        let mut roster = self.roster.lock();
        roster.aim(&listed, &ids);
        let peers = ids.iter().filter(|&&id| id != self.id).map(|&id| roster.peer(id)).collect();
        let now = Members { id: self.id, run: self.run, peers };
        members.send_if_modified(|last| {
            let differs = **last != now;
            if differs {
                *last = Arc::new(now);
            }
            differs
        });
    }
}
