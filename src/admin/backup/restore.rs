//! Restoring into a running server. The differences go in as ordinary writes, so listeners hear of
//! them, they enter the history, and they can be undone.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use futures_util::future::try_join_all;
use nacre_storage::archive;

use super::plan::{Plan, Wanted};
use super::{Backups, Difference, Job, Scope, refusal};
use crate::config::{Configs, Draft};
use crate::model::{Attributes, Error, Head, Namespace, Result, Subject};
use crate::naming::Naming;
use crate::state::{Command, NamespaceCommand, ServiceCommand, State, View};

/// Bounds on the writes in flight, which leave room for clients' own.
const BATCH_WRITES: usize = 256;
const BATCH_BYTES: u64 = 1 << 20;

/// A verified backup, and what restoring it would change. Dropping it blocks.
pub struct Restore {
    job: Job,
    backup: State,
    plan: Plan,
    done: usize,
}

impl Backups {
    /// Reads and verifies a whole backup of `bytes` bytes, and compares it with the present state.
    /// Changes nothing. Blocks.
    pub fn plan_restore(
        &self,
        job: Job,
        file: impl Read,
        bytes: u64,
        scope: Scope,
    ) -> Result<Restore> {
        let load = || {
            let archive = archive::Reader::new(file.take(bytes), Path::new("the backup"))?;
            State::open(self.store.scratch(archive, bytes)?)
        };
        let backup = load().map_err(|fault| refusal(fault.into()))?;
        tokio::runtime::Handle::current().block_on(self.cluster.catch_up())?;
        let (live, then) = (self.state.view().clone(), backup.view().clone());
        if let Some(only) =
            scope.namespace.as_ref().filter(|only| !holds(&live, only) && !holds(&then, only))
        {
            return Err(Error::NotFound(Subject::Namespace, only.to_string()));
        }
        let restore = Restore { job, backup, plan: Plan::new(&live, &then, scope), done: 0 };
        restore.differences().iter().try_for_each(|difference| self.check(difference))?;
        Ok(restore)
    }

    /// Refuses before the first write what this server's limits would refuse halfway.
    fn check(&self, difference: &Difference) -> Result<()> {
        let checked = match &difference.wanted {
            Wanted::Instance(.., Some(instance)) => instance.check(&self.limits),
            _ => self.limits.check_config_size(difference.content_bytes()),
        };
        checked.map_err(|error| naming_it(difference, error))
    }

    /// Makes the next few changes. Returns how many are made in all, or `None` if none was left.
    /// Blocks for short reads.
    pub async fn restore_some(
        &self,
        restore: &mut Restore,
        configs: &Configs,
        naming: &Naming,
    ) -> Result<Option<usize>> {
        let (this, mut bytes) = (&*restore, 0);
        let left = &this.differences()[this.done..];
        let batch = left.iter().take(BATCH_WRITES).take_while(|difference| {
            let has_room = bytes < BATCH_BYTES;
            bytes += difference.content_bytes();
            has_room && difference.stage() == left[0].stage()
        });
        let writes = batch.map(async |difference| {
            let written = self.write(this, &difference.wanted, configs, naming).await;
            written.map_err(|error| naming_it(difference, error))
        });
        let count = try_join_all(writes).await?.len();
        restore.done += count;
        Ok((count > 0).then_some(restore.done))
    }

    async fn write(
        &self,
        restore: &Restore,
        wanted: &Wanted,
        configs: &Configs,
        naming: &Naming,
    ) -> Result<()> {
        let (caller, author) = (&restore.job.caller, restore.job.caller.author());
        let propose = async |command| self.cluster.propose(command).await.map(drop);
        match wanted.clone() {
            Wanted::Namespace(id, Some(info)) => {
                propose(Command::Namespace(NamespaceCommand::Put { id, info, author })).await
            }
            Wanted::Namespace(id, None) => {
                propose(Command::Namespace(NamespaceCommand::Remove { id, author })).await
            }
            Wanted::Config(key, Some(head)) => {
                configs.publish(caller, key, restore.draft(&head)?).await.map(drop)
            }
            Wanted::Config(key, None) => configs.remove(caller, key).await.map(drop),
            Wanted::Gray(key, _, Some(gray)) => {
                let draft =
                    Draft { target: Some(gray.target.clone()), ..restore.draft(&gray.head)? };
                configs.publish(caller, key, draft).await.map(drop)
            }
            Wanted::Gray(key, name, None) => configs.stop_gray(caller, key, &name).await.map(drop),
            Wanted::Service(key, Some(settings)) => {
                propose(Command::Service(ServiceCommand::PutSettings { key, settings, author }))
                    .await
            }
            Wanted::Service(key, None) => {
                propose(Command::Service(ServiceCommand::RemoveService { key, author })).await
            }
            Wanted::Instance(key, _, Some(instance)) => {
                naming.register_persistent(caller, key, Arc::unwrap_or_clone(instance)).await
            }
            Wanted::Instance(key, address, None) => {
                naming.deregister_persistent(caller, key, address).await
            }
            Wanted::Overlay(key, address, overlay) => {
                let overlay = overlay.unwrap_or_default();
                propose(Command::Service(ServiceCommand::PutOverlay {
                    key,
                    address,
                    overlay,
                    author,
                }))
                .await
            }
            Wanted::Switch(switch) => naming.set_switch(caller, switch).await,
        }
    }
}

impl Restore {
    pub fn differences(&self) -> &[Difference] {
        &self.plan.differences
    }

    /// How many things stay although the backup does not hold them.
    pub fn kept(&self) -> u64 {
        self.plan.kept
    }

    fn draft(&self, head: &Head) -> Result<Draft> {
        let content = self.backup.contents().text(head, &head.latest)?;
        Ok(Draft {
            content: content.ok_or_else(|| Error::missing("content"))?,
            attributes: Attributes::clone(&head.latest.attributes),
            note: format!("restored from a backup of revision {}", head.latest.revision).into(),
            ..Draft::default()
        })
    }
}

fn holds(view: &View, namespace: &Namespace) -> bool {
    namespace.is_default()
        || view.namespaces.contains_key(namespace)
        || view.stores_data_in(namespace)
}

fn naming_it(difference: &Difference, error: Error) -> Error {
    let (kind, name) = difference.subject();
    match error {
        Error::Unavailable(_) | Error::Overloaded(_) | Error::Internal(_) => error,
        _ => Error::invalid(
            "file",
            format_args!("holds the {kind} {name}, which is refused: {error}"),
        ),
    }
}
