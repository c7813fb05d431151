//! The official Rust SDK.

use std::sync::Arc;

use nacos_sdk::api::config::{
    ConfigChangeListener, ConfigResponse, ConfigService, ConfigServiceBuilder,
};
use nacos_sdk::api::naming::{
    NamingChangeEvent, NamingEventListener, NamingService, NamingServiceBuilder, ServiceInstance,
};
use nacos_sdk::api::props::ClientProps;
use parking_lot::Mutex;

use super::{Server, eventually};

pub fn props(server: &Server, namespace: &str) -> ClientProps {
    let props = ClientProps::new()
        .env_first(false)
        .server_addr(server.address.to_string())
        .namespace(namespace);
    props.cache_dir(server.dir.path().join("sdk")).naming_push_empty_protection(false)
}

pub async fn config(server: &Server, namespace: &str) -> ConfigService {
    ConfigServiceBuilder::new(props(server, namespace)).build().await.unwrap()
}

pub async fn naming(server: &Server, namespace: &str) -> NamingService {
    NamingServiceBuilder::new(props(server, namespace)).build().await.unwrap()
}

pub fn instance(port: i32) -> ServiceInstance {
    ServiceInstance { ip: "127.0.0.1".to_owned(), port, ..Default::default() }
}

pub fn ports(instances: &[ServiceInstance]) -> Vec<i32> {
    instances.iter().map(|instance| instance.port).collect()
}

/// Everything that a listener has been given: contents, or lists of ports.
#[derive(Default)]
pub struct Heard<T>(pub Mutex<Vec<T>>);

impl<T: PartialEq + std::fmt::Debug> Heard<T> {
    pub async fn ends_with(&self, wanted: T) {
        eventually(&format!("the listener to hear {wanted:?}"), async || {
            (self.0.lock().last() == Some(&wanted)).then_some(())
        })
        .await;
    }
}

impl ConfigChangeListener for Heard<String> {
    fn notify(&self, config: ConfigResponse) {
        self.0.lock().push(config.content().clone());
    }
}

impl NamingEventListener for Heard<Vec<i32>> {
    fn event(&self, event: Arc<NamingChangeEvent>) {
        self.0.lock().push(ports(event.instances.as_deref().unwrap_or_default()));
    }
}
