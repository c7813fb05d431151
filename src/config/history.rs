//! A config's earlier versions, and how long they are kept.

use std::sync::Arc;
use std::time::Duration;

use super::Configs;
use crate::access::{Action, Caller, Resource};
use crate::model::{ConfigKey, Head, Page, Paging, Result, Version};
use crate::state::{Command, ConfigCommand};

/// Bounds the work of one log entry.
const PRUNED_A_COMMAND: usize = 256;

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    /// Of each config, the current one included.
    pub versions: u64,
    /// How long history outlives the deletion of its config.
    pub after_deletion: Duration,
}

impl Configs {
    /// Newest first.
    pub async fn history(
        &self,
        caller: &Caller,
        key: &ConfigKey,
        paging: Paging,
    ) -> Result<Page<Version>> {
        let Some(head) = self.history_head(caller, key)? else { return Ok(paging.cut([])) };
        self.read_disk(move |contents| {
            let Page { items: numbers, total } = paging.cut(head.kept_numbers().rev());
            let versions = numbers
                .into_iter()
                .filter_map(|number| contents.version(&head, number).transpose());
            Ok(Page { items: versions.collect::<Result<_, _>>()?, total })
        })
        .await
    }

    fn history_head(&self, caller: &Caller, key: &ConfigKey) -> Result<Option<Arc<Head>>> {
        caller.require(Action::Read, Resource::Config(key))?;
        Ok(self.state.view().history_head(key).cloned())
    }

    /// On the leader, forgets configs deleted long ago, and trims history after the setting was lowered.
    pub async fn prune_history(&self) -> Result<()> {
        if !self.cluster.is_leader() {
            return Ok(());
        }
        let Retention { versions: keep_versions, after_deletion } = self.retention;
        let deleted_before_ms =
            self.cluster.clock().now_ms().saturating_sub(after_deletion.as_millis() as u64);
        let is_due = |head: &Head| {
            head.versions_beyond(keep_versions) > 0
                || (head.is_deleted() && head.latest.time_ms < deleted_before_ms)
        };
        let due: Vec<ConfigKey> = {
            let view = self.state.view();
            let heads = view.configs.iter().chain(&view.deleted_configs);
            heads.filter(|(_, head)| is_due(head)).map(|(key, _)| key.clone()).collect()
        };
        for keys in due.chunks(PRUNED_A_COMMAND) {
            let prune =
                ConfigCommand::Prune { keys: keys.to_vec(), keep_versions, deleted_before_ms };
            self.cluster.propose(Command::Config(prune)).await?;
        }
        Ok(())
    }
}
