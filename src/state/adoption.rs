//! Taking over what a migration read from another server. Each write leaves a receipt, by which a
//! later run tells which side has changed since.

use md5::Digest as _;
use nacre_storage::codec;
use serde::{Deserialize, Serialize};

use super::command::FIXED_WEIGHT;
use super::{Command, Edit, Fault, Outcome, Publish, State, View, audit, configs, rows};
use crate::model::{
    Address, Attributes, Author, ClusterName, ConfigKey, Error, Fingerprint, Grant, Instance,
    Metadata, Name, Namespace, NamespaceInfo, PasswordHash, Result, ServiceKey, ServiceSettings,
    Target,
};

type Digest = [u8; 16];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Adoption {
    pub origin: Origin,
    pub thing: Thing,
    /// What the decision to write rested on. The command is refused if that has changed.
    pub seen: Option<Digest>,
    pub work: Work,
    pub cursor: u64,
    pub author: Author,
}

/// A thing as the migration names it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub source: Box<str>,
    pub kind: u8,
    pub path: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    /// Of the thing when both sides last agreed.
    pub digest: Digest,
    /// How far the source's history of it has been copied.
    pub cursor: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Thing {
    Namespace(Namespace),
    Config(ConfigKey),
    Gray(ConfigKey, String),
    Service(ServiceKey),
    Instance(ServiceKey, Address),
    User(Name),
    Binding { role: Name, user: Name },
    Permission { role: Name, grant: Grant, resource: Box<str> },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Work {
    /// Only the receipt is written.
    Nothing,
    Command(Command),
    /// A config's changes, oldest first, each with its time. 0 stands for now.
    Versions(Vec<(u64, Step)>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Step {
    Publish(Publish),
    Remove(Author),
}

/// What makes two states of a thing the same. Receipts hold its digest, so it is a stored type.
#[derive(Serialize)]
pub enum Body<'a> {
    Namespace(&'a NamespaceInfo),
    Config(Fingerprint, &'a Attributes),
    Gray(&'a Target, Fingerprint, &'a Attributes),
    Service(&'a ServiceSettings),
    Instance(&'a ClusterName, f64, bool, &'a Metadata),
    User(&'a PasswordHash),
    Present,
}

impl<'a> Body<'a> {
    /// Health is a fact of the present, and no part of it.
    pub fn instance(instance: &'a Instance) -> Self {
        Self::Instance(&instance.cluster, instance.weight, instance.enabled, &instance.metadata)
    }

    pub fn digest(&self) -> Result<Digest> {
        Ok(md5::Md5::digest(codec::encode(self)?).into())
    }
}

impl Thing {
    /// `None` if it does not exist.
    pub fn digest_in(&self, view: &View) -> Result<Option<Digest>> {
        self.body_in(view).map(|body| body.digest()).transpose()
    }

    fn body_in<'a>(&self, view: &'a View) -> Option<Body<'a>> {
        let accounts = &view.accounts;
        match self {
            Self::Namespace(id) => Some(Body::Namespace(view.namespaces.get(id)?)),
            Self::Config(key) => {
                let version = &view.configs.get(key)?.latest;
                Some(Body::Config(version.fingerprint, &version.attributes))
            }
            Self::Gray(key, name) => {
                let gray = view.gray_named(key, name)?;
                let version = &gray.head.latest;
                Some(Body::Gray(&gray.target, version.fingerprint, &version.attributes))
            }
            Self::Service(key) => Some(Body::Service(view.services.get(key)?.settings.as_ref()?)),
            Self::Instance(key, address) => {
                Some(Body::instance(view.services.get(key)?.instances.get(address)?))
            }
            Self::User(name) => Some(Body::User(&accounts.users.get(name)?.password)),
            Self::Binding { role, user } => {
                accounts.users.get(user)?.roles.contains(role).then_some(Body::Present)
            }
            Self::Permission { role, grant, .. } => {
                accounts.roles.get(role)?.grants.contains_key(grant).then_some(Body::Present)
            }
        }
    }
}

impl Adoption {
    pub(super) fn apply(self, edit: &mut Edit) -> Result<Outcome> {
        let Self { origin, thing, seen, work, cursor, .. } = self;
        if thing.digest_in(&edit.view)? != seen {
            return Err(Error::Conflict("it was changed during the migration".to_owned()));
        }
        let outcome = match (work, &thing) {
            (Work::Command(command), _) => audit::apply(command, edit)?,
            (Work::Versions(versions), Thing::Config(key)) => edit.as_one_change(|edit| {
                let outcomes = versions.into_iter().map(|(time_ms, step)| {
                    let now_ms = edit.view.time_ms;
                    let time_ms = if (1..now_ms).contains(&time_ms) { time_ms } else { now_ms };
                    match step {
                        Step::Publish(publish) => publish.perform(edit, time_ms),
                        Step::Remove(author) => configs::remove(edit, key.clone(), author, time_ms),
                    }
                });
                configs::any_change(outcomes.collect::<Vec<_>>())
            }),
            _ => Outcome::Unchanged,
        };
        match thing.digest_in(&edit.view)? {
            Some(digest) => {
                edit.put(rows::receipt(&origin), &(&origin, Receipt { digest, cursor }))
            }
            None => edit.delete(rows::receipt(&origin)),
        }
        Ok(outcome)
    }

    pub(super) fn weight(&self) -> usize {
        match &self.work {
            Work::Nothing => 0,
            Work::Command(command) => command.weight(),
            Work::Versions(versions) => {
                let bytes = |step: &Step| if let Step::Publish(it) = step { it.bytes() } else { 0 };
                versions.iter().map(|(_, step)| FIXED_WEIGHT + bytes(step)).sum()
            }
        }
    }
}

impl State {
    /// Blocks briefly.
    pub fn receipt(&self, origin: &Origin) -> Result<Option<Receipt>, Fault> {
        let row = self.tables.get(&rows::receipt(origin))?;
        row.map(|row| codec::decode(&row).map(|(_, receipt): (Origin, _)| receipt)).transpose()
    }

    /// Blocks.
    pub fn receipts(&self, source: &str) -> Result<Vec<(Origin, Receipt)>, Fault> {
        let mut all = Vec::new();
        rows::each(&self.tables.freeze()?, &rows::receipts(source), |row| all.push(row))?;
        Ok(all)
    }
}
