//! Restoring into a running server. The differences go in as ordinary writes, so listeners hear of
//! them, they enter the history, and they can be undone.

use std::io::Read;
use std::path::Path;

use futures_util::future::try_join_all;
use nacre_storage::archive;

use super::plan::{Plan, Wanted};
use super::{Backups, Difference, Job, Scope, refusal};
use crate::config::{Configs, Draft};
use crate::model::{Attributes, Error, Head, Instance, Namespace, Result, Subject};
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
            wanted if let Some(head) = wanted.head() => {
                self.limits.check_config_size(head.latest.fingerprint.bytes)
            }
            Wanted::Instance(.., Some(instance)) => instance.check(&self.limits),
            _ => Ok(()),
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
        let batch =
            this.differences()[this.done..].iter().take(BATCH_WRITES).take_while(|difference| {
                let has_room = bytes < BATCH_BYTES;
                if let Some(head) = difference.wanted.head() {
                    bytes += head.latest.fingerprint.bytes;
                }
                has_room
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
        let caller = &restore.job.caller;
        match wanted {
            Wanted::Config(key, Some(head)) => {
                configs.publish(caller, key.clone(), restore.draft(head)?).await.map(drop)
            }
            Wanted::Config(key, None) => configs.remove(caller, key.clone()).await.map(drop),
            Wanted::Gray(key, _, Some(gray)) => {
                let draft =
                    Draft { target: Some(gray.target.clone()), ..restore.draft(&gray.head)? };
                configs.publish(caller, key.clone(), draft).await.map(drop)
            }
            Wanted::Gray(key, name, None) => {
                configs.stop_gray(caller, key.clone(), name).await.map(drop)
            }
            Wanted::Namespace(id, info) => {
                let (id, author) = (id.clone(), caller.author());
                let command = match info.clone() {
                    Some(info) => NamespaceCommand::Put { id, info, author },
                    None => NamespaceCommand::Remove { id, author },
                };
                self.cluster.propose(Command::Namespace(command)).await.map(drop)
            }
            Wanted::Service(key, settings) => {
                let (key, settings) = (key.clone(), settings.clone().unwrap_or_default());
                let put = ServiceCommand::PutSettings { key, settings, author: caller.author() };
                self.cluster.propose(Command::Service(put)).await.map(drop)
            }
            Wanted::Instance(key, _, Some(instance)) => {
                naming.register_persistent(caller, key.clone(), Instance::clone(instance)).await
            }
            Wanted::Instance(key, address, None) => {
                naming.deregister_persistent(caller, key.clone(), address.clone()).await
            }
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
