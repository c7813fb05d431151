//! Reading and bounding the audit trails.

use super::{Access, Action, Caller, Resource};
use crate::model::{AuditRecord, Error, Result, Trail};
use crate::state::Command;

const LARGEST_PAGE: usize = 1000;
/// So that no one command holds up the writes behind it.
const MOST_PRUNED_AT_ONCE: u64 = 4096;

pub struct AuditQuery {
    pub trail: Trail,
    /// The id of the last record of the previous page.
    pub before: Option<u64>,
    pub limit: usize,
    /// Empty for anyone.
    pub user: String,
    /// Text that the target must hold.
    pub target: String,
}

impl Access {
    /// Newest first. A page shorter than its limit is the last.
    pub async fn audit(&self, caller: &Caller, query: AuditQuery) -> Result<Vec<AuditRecord>> {
        caller.require(Action::Read, Resource::Server)?;
        let AuditQuery { trail, before, limit, user, target } = query;
        if !(1..=LARGEST_PAGE).contains(&limit) {
            return Err(Error::invalid("limit", format_args!("must be 1 to {LARGEST_PAGE}")));
        }
        let state = self.state.clone();
        let read = move || {
            state.audit_records(trail, before.unwrap_or(u64::MAX), limit, |record| {
                (user.is_empty() || record.author.user == user) && record.target.contains(&target)
            })
        };
        Ok(tokio::task::spawn_blocking(read).await.map_err(Error::internal)??)
    }

    /// Lets a trail grow by a tenth first, so that pruning is rare.
    pub async fn prune_audit(&self) -> Result<()> {
        let keep = self.policy.audit_records;
        for trail in Trail::ALL {
            let mut kept = self.state.view().audit.of(trail);
            if !self.cluster.is_leader() || kept.end - kept.start <= keep.saturating_add(keep / 10)
            {
                continue;
            }
            while kept.end - kept.start > keep {
                kept.start = (kept.end - keep).min(kept.start + MOST_PRUNED_AT_ONCE);
                self.cluster.propose(Command::PruneAudit { trail, before: kept.start }).await?;
            }
        }
        Ok(())
    }
}
