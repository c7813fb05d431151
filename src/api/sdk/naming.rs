//! The naming messages.

use bytes::Bytes;
use serde::Deserialize;

use super::message::{Fields, push, success};
use super::request::Request;
use super::session::Link;
use crate::access::Caller;
use crate::api::json::{Json, Pairs, Text};
use crate::api::{App, hosts, scalar};
use crate::model::{
    Address, ClusterName, Error, Instance, Metadata, Namespace, Paging, Result, ServiceKey,
};
use crate::naming::{Answer, Clusters, Filter, Interest, Listing, Protocol};

pub const NO_SERVICE: &str = concat!(
    r#","serviceInfo":{"name":"","groupName":"","clusters":"","cacheMillis":10000,"lastRefTime":0,"checksum":"","#,
    r#""allIPs":false,"allIps":false,"valid":true,"reachProtectionThreshold":false,"hosts":[]}"#
);

/// The fields of every naming request.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Body<'a> {
    namespace: Text<'a>,
    group_name: Text<'a>,
    service_name: Text<'a>,
    r#type: Text<'a>,
    instance: Option<InstanceBody<'a>>,
    instances: Option<Vec<InstanceBody<'a>>>,
    cluster: Text<'a>,
    clusters: Text<'a>,
    healthy_only: Text<'a>,
    /// The Python SDK's spelling.
    health_only: Text<'a>,
    subscribe: Text<'a>,
    page_no: Text<'a>,
    page_size: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct InstanceBody<'a> {
    instance_id: Text<'a>,
    ip: Text<'a>,
    port: Text<'a>,
    weight: Text<'a>,
    healthy: Text<'a>,
    enabled: Text<'a>,
    cluster_name: Text<'a>,
    metadata: Pairs<'a>,
}

enum Wish {
    Register(Instance),
    Deregister(Address),
}

impl Body<'_> {
    fn key(&self) -> Result<ServiceKey> {
        ServiceKey::new(&self.namespace, &self.group_name, &self.service_name)
    }

    fn wish(&self) -> Result<Wish> {
        let instance = self.instance.as_ref().ok_or_else(|| Error::missing("instance"))?;
        match &*self.r#type {
            "registerInstance" => instance.read().map(Wish::Register),
            "deregisterInstance" => instance.address().map(Wish::Deregister),
            _ => Err(Error::invalid("type", "must be registerInstance or deregisterInstance")),
        }
    }

    fn done(&self) -> Fields {
        let mut json = success();
        json.raw(r#","type":"#).value(&*self.r#type);
        Fields::close(json)
    }
}

impl InstanceBody<'_> {
    fn address(&self) -> Result<Address> {
        Address::new(
            &self.ip,
            scalar::integer("port", &self.port)?.ok_or_else(|| Error::missing("port"))?,
        )
    }

    fn read(&self) -> Result<Instance> {
        let defaults = Instance::at(self.address()?);
        Ok(Instance {
            cluster: ClusterName::new(&self.cluster_name)?,
            weight: scalar::number("weight", &self.weight)?.unwrap_or(defaults.weight),
            healthy: scalar::flag("healthy", &self.healthy)?.unwrap_or(defaults.healthy),
            enabled: scalar::flag("enabled", &self.enabled)?.unwrap_or(defaults.enabled),
            id: (*self.instance_id).into(),
            metadata: Metadata::new(self.metadata.0.iter().map(|(key, value)| (key, value))),
            ..defaults
        })
    }
}

pub fn instance(caller: &Caller, link: &Link, request: &Request) -> Result<Fields> {
    let body: Body = request.parse()?;
    let key = body.key()?;
    match body.wish()? {
        Wish::Register(instance) => link.naming.register(caller, key, vec![instance])?,
        Wish::Deregister(address) => link.naming.deregister(caller, &key, &address)?,
    }
    Ok(body.done())
}

pub async fn persistent_instance(app: &App, caller: &Caller, request: &Request) -> Result<Fields> {
    let body: Body = request.parse()?;
    let key = body.key()?;
    match body.wish()? {
        Wish::Register(instance) => app.naming.register_persistent(caller, key, instance).await?,
        Wish::Deregister(address) => app.naming.deregister_persistent(caller, key, address).await?,
    }
    Ok(body.done())
}

pub fn batch(caller: &Caller, link: &Link, request: &Request) -> Result<Fields> {
    let body: Body = request.parse()?;
    if &*body.r#type != "batchRegisterInstance" {
        return Err(Error::invalid("type", "must be batchRegisterInstance"));
    }
    let instances =
        body.instances.iter().flatten().map(InstanceBody::read).collect::<Result<_>>()?;
    link.naming.register(caller, body.key()?, instances)?;
    Ok(body.done())
}

pub fn query(app: &App, caller: &Caller, request: &Request) -> Result<Fields> {
    let body: Body = request.parse()?;
    let healthy_only = scalar::flag("healthyOnly", &body.healthy_only)?
        .or(scalar::flag("healthOnly", &body.health_only)?);
    let filter = Filter {
        clusters: Clusters::new(&body.cluster)?,
        healthy_only: healthy_only.unwrap_or(false),
    };
    let key = body.key()?;
    Ok(with_service_info(
        success(),
        &key,
        &filter.clusters,
        app.naming.query(caller, &key, &filter)?,
    ))
}

pub fn subscribe(caller: &Caller, link: &Link, request: &Request) -> Result<Fields> {
    let body: Body = request.parse()?;
    let interest = Interest { service: body.key()?, clusters: Clusters::new(&body.clusters)? };
    let answer = match scalar::flag("subscribe", &body.subscribe)? {
        Some(true) => link.naming.subscribe(caller, &interest)?,
        _ => link.naming.unsubscribe(caller, &interest)?,
    };
    Ok(with_service_info(success(), &interest.service, &interest.clusters, answer))
}

pub fn services(app: &App, caller: &Caller, request: &Request) -> Result<Fields> {
    let body: Body = request.parse()?;
    let number = |field, text| scalar::integer(field, text).map(Option::unwrap_or_default);
    let paging =
        Paging::new(number("pageNo", &body.page_no)?, number("pageSize", &body.page_size)?);
    let (namespace, group) =
        (Namespace::new(&body.namespace)?, ServiceKey::check_group(&body.group_name)?);
    let page = app.naming.services(caller, &namespace, Some(group), paging);
    let names: Vec<&str> = page.items.iter().map(ServiceKey::name).collect();
    let mut json = success();
    json.raw(r#","count":"#).value(&page.total).raw(r#","serviceNames":"#).value(&names);
    Ok(Fields::close(json))
}

pub fn notice(id: u64, interest: &Interest, answer: Answer) -> super::Message {
    with_service_info(push(id, "naming"), &interest.service, &interest.clusters, answer)
        .named("NotifySubscriberRequest")
}

fn with_service_info(
    mut json: Json,
    key: &ServiceKey,
    clusters: &Clusters,
    Answer { listing, time_ms }: Answer,
) -> Fields {
    json.raw(r#","serviceInfo":{"lastRefTime":"#).value(&time_ms);
    Fields { own: json, shared: listing.encoded(Protocol::Sdk, || encode(key, clusters, &listing)) }
}

/// The rest of the message after its time. Old Rust SDKs require `allIPs`; Nacos 3 writes `allIps`.
fn encode(key: &ServiceKey, clusters: &Clusters, listing: &Listing) -> Bytes {
    let mut json = Json::default();
    json.raw(r#","name":"#).value(key.name()).raw(r#","groupName":"#).value(key.group());
    json.raw(r#","clusters":"#).value(clusters.as_str());
    json.raw(r#","cacheMillis":10000,"checksum":"","allIPs":false,"allIps":false,"valid":true"#);
    json.raw(r#","reachProtectionThreshold":"#).value(&listing.protected).raw(r#","hosts":"#);
    hosts::write(&mut json, key, listing, |_, _| {});
    json.raw("}}");
    json.0.into_boxed_slice().into()
}

#[cfg(any(test, fuzzing))]
pub fn fuzz(request: &Request) -> Result<()> {
    let body: Body = request.parse()?;
    let _ = (body.wish().is_ok(), Clusters::new(&body.clusters));
    let given = body.instance.iter().chain(body.instances.iter().flatten());
    for instance in given.flat_map(InstanceBody::read) {
        let _ = (instance.check(&Default::default()), instance.metadata.to_map());
    }
    body.key().map(drop)
}
