//! Instances that live by heartbeats, as HTTP clients register them.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::claim::Holder;
use super::registry::Registry;
use super::{Naming, Pulse};
use crate::access::{Action, Caller, Resource};
use crate::cluster::Question;
use crate::model::{Address, Instance, Kind, Result, ServiceKey};

/// A write that has been authorised and checked.
#[derive(Serialize, Deserialize)]
pub(super) enum Write {
    Register(Instance),
    Deregister(Address),
    /// With the instance to register if the address is unknown.
    Beat(Address, Option<Instance>),
}

/// Whoever gets it accepts it, whatever they think of who owns the service.
#[derive(Serialize, Deserialize)]
pub(super) struct Forwarded(pub ServiceKey, pub Write);

impl Question for Forwarded {
    const NAME: &'static str = "heartbeat write";
    type Answer = Result<Option<Duration>>;
}

/// Well below the time after which clients give up.
const FORWARD_PATIENCE: Duration = Duration::from_secs(1);

impl Naming {
    pub async fn register_beating(
        &self,
        caller: &Caller,
        key: ServiceKey,
        instance: Instance,
    ) -> Result<()> {
        self.write(caller, key, Write::Register(instance)).await.map(drop)
    }

    pub async fn deregister_beating(
        &self,
        caller: &Caller,
        key: ServiceKey,
        address: Address,
    ) -> Result<()> {
        self.write(caller, key, Write::Deregister(address)).await.map(drop)
    }

    /// Gives the interval at which to beat, or `None` if the instance is unknown and there is no `full` one to register.
    pub async fn beat(
        &self,
        caller: &Caller,
        key: ServiceKey,
        address: Address,
        full: Option<Instance>,
    ) -> Result<Option<Duration>> {
        self.write(caller, key, Write::Beat(address, full)).await
    }

    /// Whether the service's name hashes to this node.
    pub fn owns(&self, key: &ServiceKey) -> bool {
        self.registry.local.owns(key)
    }

    async fn write(
        &self,
        caller: &Caller,
        key: ServiceKey,
        write: Write,
    ) -> Result<Option<Duration>> {
        caller.require(Action::Write, Resource::Service(&key))?;
        if let Write::Register(instance) | Write::Beat(_, Some(instance)) = &write {
            instance.check(&self.limits)?;
        }
        let owner = self.registry.local.owner(&key);
        let forwarded = Forwarded(key, write);
        if owner != self.cluster.node_id() {
            let asking = self.cluster.ask(owner, &forwarded);
            // Without an answer this node holds the instance itself, and the owner adopts it when it is back.
            if let Ok(Ok(answer)) = tokio::time::timeout(FORWARD_PATIENCE, asking).await {
                return answer;
            }
        }
        self.registry.write(&forwarded.0, forwarded.1)
    }
}

impl Registry {
    pub fn write(&self, key: &ServiceKey, write: Write) -> Result<Option<Duration>> {
        self.update(key, |service| {
            let instance = match write {
                Write::Register(instance) => instance,
                Write::Deregister(address) => {
                    service.claims.deregister(Holder::Heartbeat, &address);
                    return Ok(None);
                }
                Write::Beat(address, full) => match (service.claims.beat(&address), full) {
                    (None, Some(instance)) => instance,
                    (interval, _) => return Ok(interval),
                },
            };
            let pulse = Pulse::of(&instance.metadata)?;
            service.admit(key, Kind::Ephemeral)?;
            service.claims.register(Holder::Heartbeat, Arc::new(instance));
            Ok(Some(pulse.interval))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Metadata;
    use crate::naming::Filter;
    use crate::naming::timers::TICK;

    struct Beater {
        registry: Registry,
        key: ServiceKey,
        instance: Instance,
    }

    impl Beater {
        fn registered(metadata: Metadata) -> Self {
            let instance =
                Instance { metadata, ..Instance::at(Address::new("127.0.0.1", 80).unwrap()) };
            let (registry, key) = (Registry::alone(), ServiceKey::new("", "", "cart").unwrap());
            registry.write(&key, Write::Register(instance.clone())).unwrap();
            Self { registry, key, instance }
        }

        fn beat(&self, full: Option<Instance>) -> Option<Duration> {
            let beat = Write::Beat(self.instance.address.clone(), full);
            self.registry.write(&self.key, beat).unwrap()
        }

        fn health_after(&self, seconds: u32) -> Option<bool> {
            (0..seconds * 10).for_each(|_| self.registry.advance(TICK));
            let answer = self.registry.answer(&self.key, &Filter::default());
            answer.listing.hosts.first().map(|host| host.instance.healthy)
        }
    }

    #[test]
    fn silence_makes_unhealthy_then_removes_and_a_beat_brings_back() {
        let it = Beater::registered(Metadata::default());
        assert_eq!([15, 1].map(|wait| it.health_after(wait)), [Some(true), Some(false)]);
        assert_eq!(it.beat(None), Some(Duration::from_secs(5)));
        let life = [15, 15, 1].map(|wait| it.health_after(wait));
        assert_eq!(life, [Some(true), Some(false), None]);
        assert_eq!(it.beat(None), None);
        assert!(it.beat(Some(it.instance.clone())).is_some());
        assert_eq!(it.health_after(1), Some(true));
    }

    #[test]
    fn timeouts_count_from_the_last_beat_wherever_its_timer_stands() {
        for beats in 1..8 {
            let it = Beater::registered(Metadata::default());
            for _ in 0..beats {
                assert_eq!(it.health_after(4), Some(true));
                it.beat(None);
            }
            let life = [15, 1, 14, 1].map(|wait| it.health_after(wait));
            assert_eq!(life, [Some(true), Some(false), Some(false), None]);
        }
    }

    #[test]
    fn metadata_overrides_the_timeouts() {
        let it = Beater::registered(Metadata::new([
            ("preserved.heart.beat.interval", "1000"),
            ("preserved.ip.delete.timeout", "3000"),
        ]));
        assert_eq!(it.beat(None), Some(Duration::from_secs(1)));
        assert_eq!([3, 1].map(|wait| it.health_after(wait)), [Some(true), None]);
    }

    #[test]
    fn a_pause_of_the_node_expires_nobody() {
        let it = Beater::registered(Metadata::default());
        it.registry.advance(Duration::from_secs(3600));
        assert_eq!(it.health_after(14), Some(true));
    }
}
