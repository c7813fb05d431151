//! Namespaces. One exists once an operator has made it, or for as long as it holds anything, so no data can hide.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::access::{Action, Caller, Resource};
use crate::cluster::Cluster;
use crate::model::{Error, Namespace, NamespaceInfo, Result, Subject};
use crate::naming::Naming;
use crate::state::{Command, NamespaceCommand, State};

pub struct Namespaces {
    state: Arc<State>,
    cluster: Arc<Cluster>,
}

#[derive(Clone, Debug)]
pub struct Summary {
    pub id: Namespace,
    pub info: NamespaceInfo,
    pub configs: usize,
}

impl Namespaces {
    pub fn new(state: Arc<State>, cluster: Arc<Cluster>) -> Self {
        Self { state, cluster }
    }

    /// The default one first, then the others by id.
    pub fn list(&self, caller: &Caller, naming: &Naming) -> Vec<Summary> {
        let view = self.state.view();
        let mut ids = BTreeSet::from_iter(naming.namespaces());
        ids.extend(view.namespaces.keys().chain(view.config_counts.keys()).cloned());
        ids.extend(view.grays.keys().map(|key| key.namespace()));
        ids.remove(&Namespace::DEFAULT);
        let ids = [Namespace::DEFAULT].into_iter().chain(ids);
        let summary = |id: Namespace| {
            let unnamed = || NamespaceInfo { name: id.to_string(), description: String::new() };
            let info =
                view.namespaces.get(&id).map_or_else(unnamed, |info| NamespaceInfo::clone(info));
            Summary { info, configs: view.config_counts.get(&id).copied().unwrap_or(0), id }
        };
        ids.filter(|id| caller.may(Action::Read, Resource::Namespace(id))).map(summary).collect()
    }

    pub fn get(&self, caller: &Caller, naming: &Naming, id: &Namespace) -> Result<Summary> {
        let found = self.list(caller, naming).into_iter().find(|summary| summary.id == *id);
        found.ok_or_else(|| Error::NotFound(Subject::Namespace, id.to_string()))
    }

    /// Without an id it gets a random one. A namespace that exists only by its data may still be created.
    pub async fn create(
        &self,
        caller: &Caller,
        id: Option<Namespace>,
        info: NamespaceInfo,
    ) -> Result<Namespace> {
        caller.require(Action::Write, Resource::Server)?;
        info.check()?;
        let id = id.map_or_else(|| Namespace::new(&uuid::Uuid::new_v4().to_string()), Ok)?;
        if id.is_default() {
            return Err(Error::Exists(Subject::Namespace, id.to_string()));
        }
        let (info, author) = (Arc::new(info), caller.author());
        self.propose(NamespaceCommand::Create { id: id.clone(), info, author }).await?;
        Ok(id)
    }

    pub async fn update(
        &self,
        caller: &Caller,
        naming: &Naming,
        id: Namespace,
        info: NamespaceInfo,
    ) -> Result<()> {
        check_changeable(caller, &id)?;
        info.check()?;
        self.get(caller, naming, &id)?;
        self.propose(NamespaceCommand::Put { id, info: Arc::new(info), author: caller.author() })
            .await
    }

    /// Refuses while it holds a config or a service.
    pub async fn remove(&self, caller: &Caller, naming: &Naming, id: Namespace) -> Result<()> {
        check_changeable(caller, &id)?;
        if naming.namespaces().contains(&id) {
            return Err(Error::NotEmpty(Subject::Namespace, id.to_string()));
        }
        self.propose(NamespaceCommand::Remove { id, author: caller.author() }).await
    }

    async fn propose(&self, command: NamespaceCommand) -> Result<()> {
        self.cluster.propose(Command::Namespace(command)).await.map(drop)
    }
}

fn check_changeable(caller: &Caller, id: &Namespace) -> Result<()> {
    caller.require(Action::Write, Resource::Server)?;
    if id.is_default() {
        return Err(Error::invalid(
            "namespaceId",
            "names the default namespace, which cannot be changed",
        ));
    }
    Ok(())
}
