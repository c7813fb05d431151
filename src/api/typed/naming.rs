//! `nacre.v1.Naming`.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use tokio::sync::Notify;
use tonic::{Request, Response};

use super::{Replies, Reply, Typed, done, each, streamed};
use crate::access::{Action, Resource};
use crate::model::{
    Address, ClusterName, Error, Instance, Kind, Metadata, MetadataEdit, Namespace, OverlayEdit,
    Paging, Result, ServiceKey,
};
use crate::naming::{
    Answer, Client, Clusters, Filter, Host, InstanceState, Interest, Search, ServiceSink,
};
use crate::wire::typed::naming_server::Naming;
use crate::wire::typed::{
    self as wire, AddInstanceRequest, Done, InstanceRequest, ListServicesRequest, QueryRequest,
    QueryResponse, RegisterRequest, ServiceDetail, ServiceSummary, SetInstanceRequest,
    WatchServiceRequest,
};

#[derive(Default)]
struct Changed(Notify);

impl ServiceSink for Changed {
    fn changed(&self, _: &Interest) {
        self.0.notify_one();
    }
}

struct Watch {
    typed: Typed,
    client: Client,
    interest: Interest,
    changed: Arc<Changed>,
}

impl Watch {
    async fn next(&self) -> Result<Option<Answer>> {
        let caller = &self.typed.caller;
        let may_read = || caller.require(Action::Read, Resource::Service(&self.interest.service));
        tokio::select! {
            () = self.changed.0.notified() => may_read().map(|()| self.client.pull(&self.interest)),
            refusal = caller.loses(may_read) => Err(refusal),
        }
    }
}

#[tonic::async_trait]
impl Naming for Typed {
    type RegisterStream = Replies<Done>;
    type WatchStream = Replies<QueryResponse>;
    type ListServicesStream = Replies<ServiceSummary>;

    async fn register(&self, request: Request<RegisterRequest>) -> Reply<Self::RegisterStream> {
        let RegisterRequest { service, instances } = request.into_inner();
        if instances.is_empty() {
            return Err(Error::missing("instances").into());
        }
        let instances = instances.into_iter().map(read_instance).collect::<Result<_>>()?;
        let client = self.app.naming.client(self.client_info(), Arc::new(Changed::default()));
        client.register(&self.caller, read_key(service)?, instances)?;
        let held = stream::once(async move {
            let _dropped_with_the_call = client;
            std::future::pending().await
        });
        streamed(stream::iter([Ok(Done {})]).chain(held))
    }

    async fn query(&self, request: Request<QueryRequest>) -> Reply<QueryResponse> {
        let QueryRequest { service, clusters, healthy_only } = request.into_inner();
        let filter = Filter { clusters: Clusters::new(&clusters.join(","))?, healthy_only };
        let answer = self.app.naming.query(&self.caller, &read_key(service)?, &filter)?;
        Ok(Response::new(write_answer(answer)))
    }

    async fn watch(&self, request: Request<WatchServiceRequest>) -> Reply<Self::WatchStream> {
        let WatchServiceRequest { service, clusters } = request.into_inner();
        let interest =
            Interest { service: read_key(service)?, clusters: Clusters::new(&clusters.join(","))? };
        let changed = Arc::new(Changed::default());
        let client = self.app.naming.client(self.client_info(), changed.clone());
        // A new subscriber is told at once, which brings the first list.
        client.subscribe(&self.caller, &interest)?;
        let watch = Watch { typed: self.clone(), client, interest, changed };
        streamed(stream::try_unfold(watch, |watch| async move {
            let answer = watch.next().await?;
            Ok(answer.map(|answer| (write_answer(answer), watch)))
        }))
    }

    async fn list_services(
        &self,
        request: Request<ListServicesRequest>,
    ) -> Reply<Self::ListServicesStream> {
        let ListServicesRequest { namespace, group, name } = request.get_ref();
        let namespace = Some(Namespace::new(namespace)?);
        let search = Search { namespace, group, name, hide_empty: false };
        let mut all = self.app.naming.catalog(&self.caller, &search, Paging::ALL).items;
        all.retain(|summary| group.is_empty() || summary.key.group() == group);
        each(all, |summary| ServiceSummary {
            service: Some((&summary.key).into()),
            instances: summary.instances as u64,
            healthy: summary.healthy as u64,
            protected: summary.protected,
        })
    }

    async fn get_service(&self, request: Request<wire::ServiceKey>) -> Reply<ServiceDetail> {
        let key = read_key(Some(request.into_inner()))?;
        let detail = self.app.naming.service(&self.caller, key)?;
        Ok(Response::new(ServiceDetail {
            service: Some((&detail.key).into()),
            protect_threshold: detail.settings.protect_threshold,
            metadata: detail.settings.metadata.to_map(),
            instances: detail.instances.iter().map(write_state).collect(),
        }))
    }

    async fn get_instance(&self, request: Request<InstanceRequest>) -> Reply<wire::Instance> {
        let (key, address) = read_place(request.into_inner())?;
        Ok(Response::new(write_state(&self.app.naming.instance(&self.caller, &key, &address)?)))
    }

    async fn add_instance(&self, request: Request<AddInstanceRequest>) -> Reply<Done> {
        let AddInstanceRequest { service, instance } = request.into_inner();
        let (key, instance) = (read_key(service)?, read_instance(instance.unwrap_or_default())?);
        done(self.app.naming.register_persistent(&self.caller, key, instance).await)
    }

    async fn remove_instance(&self, request: Request<InstanceRequest>) -> Reply<Done> {
        let (key, address) = read_place(request.into_inner())?;
        done(self.app.naming.deregister_persistent(&self.caller, key, address).await)
    }

    async fn set_instance(&self, request: Request<SetInstanceRequest>) -> Reply<Done> {
        let SetInstanceRequest { service, ip, port, weight, enabled, metadata } =
            request.into_inner();
        let (key, address) = read_place(InstanceRequest { service, ip, port })?;
        let metadata = (!metadata.is_empty()).then(|| MetadataEdit::Merge(Metadata::new(metadata)));
        let change = OverlayEdit { weight, enabled, metadata };
        done(self.app.naming.edit_instance(&self.caller, key, &address, change).await)
    }

    async fn reset_instance(&self, request: Request<InstanceRequest>) -> Reply<Done> {
        let (key, address) = read_place(request.into_inner())?;
        done(self.app.naming.clear_overlay(&self.caller, key, address).await)
    }
}

fn read_key(key: Option<wire::ServiceKey>) -> Result<ServiceKey> {
    let wire::ServiceKey { namespace, group, name } = key.unwrap_or_default();
    ServiceKey::new(&namespace, &group, &name)
}

fn read_place(request: InstanceRequest) -> Result<(ServiceKey, Address)> {
    Ok((read_key(request.service)?, Address::new(&request.ip, request.port.into())?))
}

pub(super) fn read_instance(given: wire::Instance) -> Result<Instance> {
    let defaults = Instance::at(Address::new(&given.ip, given.port.into())?);
    Ok(Instance {
        cluster: ClusterName::new(&given.cluster)?,
        weight: given.weight.unwrap_or(defaults.weight),
        healthy: given.healthy.unwrap_or(defaults.healthy),
        enabled: given.enabled.unwrap_or(defaults.enabled),
        metadata: Metadata::new(given.metadata),
        ..defaults
    })
}

impl From<&ServiceKey> for wire::ServiceKey {
    fn from(key: &ServiceKey) -> Self {
        let [namespace, group, name] = key.parts().map(String::from);
        Self { namespace, group, name }
    }
}

fn write_host(Host { instance, kind, .. }: &Host) -> wire::Instance {
    wire::Instance {
        ip: instance.address.host().to_owned(),
        port: instance.address.port().into(),
        cluster: instance.cluster.to_string(),
        weight: Some(instance.weight),
        healthy: Some(instance.healthy),
        enabled: Some(instance.enabled),
        metadata: instance.metadata.to_map(),
        ephemeral: *kind == Kind::Ephemeral,
        check_failure: None,
    }
}

fn write_state(state: &InstanceState) -> wire::Instance {
    let failure = state.probe.as_ref().and_then(|probe| probe.failure.as_deref());
    wire::Instance { check_failure: failure.map(String::from), ..write_host(&state.host) }
}

fn write_answer(Answer { listing, time_ms }: Answer) -> QueryResponse {
    let write = |host: &Host| wire::Instance {
        healthy: Some(listing.is_healthy(host)),
        ..write_host(host)
    };
    let instances = listing.hosts.iter().map(write).collect();
    QueryResponse { instances, protected: listing.protected, time_ms }
}
