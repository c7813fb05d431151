//! The operations on persistent instances, on services' settings and on the switches. Each is one stored command.

use std::sync::Arc;

use super::Naming;
use crate::access::{Action, Caller, Resource};
use crate::model::{
    Address, Error, Instance, Kind, Result, ServiceKey, SettingsEdit, Subject, Switch, Switches,
};
use crate::state::{Command, ServiceCommand};

impl Naming {
    pub async fn register_persistent(
        &self,
        caller: &Caller,
        key: ServiceKey,
        instance: Instance,
    ) -> Result<()> {
        caller.require(Action::Write, Resource::Service(&key))?;
        instance.check(&self.limits)?;
        self.registry.read(&key, |service| service.admit(&key, Kind::Persistent)).transpose()?;
        let instance = Arc::new(instance);
        self.propose(ServiceCommand::PutInstance { key, instance, author: caller.author() }).await
    }

    pub async fn deregister_persistent(
        &self,
        caller: &Caller,
        key: ServiceKey,
        address: Address,
    ) -> Result<()> {
        caller.require(Action::Write, Resource::Service(&key))?;
        self.propose(ServiceCommand::RemoveInstance { key, address, author: caller.author() }).await
    }

    /// Only for a persistent instance that is not probed.
    pub async fn set_health(
        &self,
        caller: &Caller,
        key: ServiceKey,
        address: Address,
        healthy: bool,
    ) -> Result<()> {
        caller.require(Action::Write, Resource::Service(&key))?;
        let author = Some(caller.author());
        self.propose(ServiceCommand::SetHealth { key, address, healthy, author }).await
    }

    pub async fn create_service(
        &self,
        caller: &Caller,
        key: ServiceKey,
        change: SettingsEdit,
    ) -> Result<()> {
        caller.require(Action::Write, Resource::Service(&key))?;
        if self.registry.read(&key, |service| !service.is_empty()) == Some(true) {
            return Err(Error::Exists(Subject::Service, key.to_string()));
        }
        self.edit_settings(caller, key, change, true).await
    }

    pub async fn configure_service(
        &self,
        caller: &Caller,
        key: ServiceKey,
        change: SettingsEdit,
    ) -> Result<()> {
        caller.require(Action::Write, Resource::Service(&key))?;
        self.require_listed(&key)?;
        self.edit_settings(caller, key, change, false).await
    }

    async fn edit_settings(
        &self,
        caller: &Caller,
        key: ServiceKey,
        change: SettingsEdit,
        create: bool,
    ) -> Result<()> {
        change.check(&self.limits)?;
        let (change, author) = (Box::new(change), caller.author());
        self.propose(ServiceCommand::EditSettings { key, change, create, author }).await
    }

    /// Refused while it has an instance.
    pub async fn delete_service(&self, caller: &Caller, key: ServiceKey) -> Result<()> {
        caller.require(Action::Write, Resource::Service(&key))?;
        self.require_listed(&key)?;
        if !self.hosts(&key).is_empty() {
            return Err(Error::NotEmpty(Subject::Service, key.to_string()));
        }
        self.propose(ServiceCommand::RemoveService { key, author: caller.author() }).await
    }

    /// Clients are told these in their replies, so they are no secret.
    pub fn switches(&self) -> Switches {
        self.state.view().switches
    }

    pub async fn set_switch(&self, caller: &Caller, switch: Switch) -> Result<()> {
        caller.require(Action::Write, Resource::Server)?;
        self.propose(ServiceCommand::SetSwitch { switch, author: caller.author() }).await
    }

    pub(super) async fn propose(&self, command: ServiceCommand) -> Result<()> {
        self.cluster.propose(Command::Service(command)).await.map(drop)
    }
}
