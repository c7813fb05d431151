//! Tells other systems when a config changes and when a service loses its last healthy instance.

mod receiver;

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use reqwest::Url;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::access::Caller;
use crate::cluster::Cluster;
use crate::model::{ConfigKey, Result, ServiceKey, Set};
use crate::naming::{Filter, Naming};
use crate::state::{Change, State, View};

pub struct Webhooks {
    queues: Vec<mpsc::Sender<Bytes>>,
    cluster: Arc<Cluster>,
    /// Services that have changed since `check_services` last ran.
    changed: Mutex<Set<ServiceKey>>,
    /// Every node keeps this, since any may become the one that reports on a service.
    available: Mutex<Set<ServiceKey>>,
}

impl Webhooks {
    pub fn start(
        urls: Vec<Url>,
        secret: &str,
        state: &Arc<State>,
        naming: &Naming,
        cluster: Arc<Cluster>,
    ) -> anyhow::Result<Arc<Self>> {
        let queues = receiver::start_all(urls, secret)?;
        let hooks = Arc::new(Self {
            queues,
            cluster,
            changed: Mutex::default(),
            available: Mutex::default(),
        });
        let (for_configs, for_services, source) =
            (hooks.clone(), hooks.clone(), Arc::downgrade(state));
        state.observe(move |change| {
            if let (Change::Config(key), Some(state)) = (change, source.upgrade()) {
                for_configs.config_changed(key, &state.view());
            }
        });
        naming.observe(move |key, _| _ = for_services.changed.lock().insert(key.clone()));
        Ok(hooks)
    }

    fn config_changed(&self, key: &ConfigKey, view: &View) {
        let Some(head) = view.history_head(key).filter(|_| self.cluster.is_leader()) else {
            return;
        };
        let ([namespace, group, data_id], version) = (key.parts(), &head.latest);
        self.send(&json!({
            "id": format!("config-{}", version.revision),
            "event": if head.is_deleted() { "config.removed" } else { "config.published" },
            "timeMs": version.time_ms,
            "namespace": namespace,
            "group": group,
            "dataId": data_id,
            "revision": version.revision,
            "user": version.author.user,
            "ip": version.author.ip,
        }));
    }

    /// Reports the services that had a healthy instance at the last check and have none now.
    pub fn check_services(&self, naming: &Naming) -> Result<()> {
        let changed = std::mem::take(&mut *self.changed.lock());
        let mut available = self.available.lock();
        for key in changed {
            let listing = naming.query(&Caller::server(), &key, &Filter::default())?.listing;
            if listing.hosts.iter().any(|host| host.instance.healthy) {
                available.insert(key);
            } else if available.remove(&key) && naming.owns(&key) {
                let ([namespace, group, service], time_ms) =
                    (key.parts(), self.cluster.clock().now_ms());
                self.send(&json!({
                    "id": format!("service-{time_ms}-{key}"),
                    "event": "service.unavailable",
                    "timeMs": time_ms,
                    "namespace": namespace,
                    "group": group,
                    "service": service,
                }));
            }
        }
        Ok(())
    }

    fn send(&self, event: &Value) {
        let body = Bytes::from(event.to_string());
        for (number, queue) in (1..).zip(&self.queues) {
            if queue.try_send(body.clone()).is_err() {
                tracing::warn!(
                    webhook = number,
                    "dropping an event: the limit of {} waiting is reached",
                    queue.max_capacity()
                );
            }
        }
    }
}
