//! `nacre.v1.Namespaces`.

use tonic::Request;

use super::{Replies, Reply, Typed, done, each};
use crate::model::{Error, Namespace, NamespaceInfo, Result};
use crate::wire::typed::namespaces_server::Namespaces;
use crate::wire::typed::{
    Done, ListNamespacesRequest, NamespaceRequest, NamespaceSummary, RemoveNamespaceRequest,
};

#[tonic::async_trait]
impl Namespaces for Typed {
    type ListStream = Replies<NamespaceSummary>;

    async fn list(&self, _: Request<ListNamespacesRequest>) -> Reply<Self::ListStream> {
        each(self.app.namespaces.list(&self.caller, &self.app.naming), |summary| NamespaceSummary {
            id: summary.id.to_string(),
            name: summary.info.name,
            description: summary.info.description,
            configs: summary.configs as u64,
        })
    }

    async fn create(&self, request: Request<NamespaceRequest>) -> Reply<Done> {
        let NamespaceRequest { id, name, description } = request.into_inner();
        let namespace = named(&id)?;
        let info = NamespaceInfo {
            name: name.unwrap_or(id),
            description: description.unwrap_or_default(),
        };
        done(self.app.namespaces.create(&self.caller, Some(namespace), info).await.map(drop))
    }

    async fn update(&self, request: Request<NamespaceRequest>) -> Reply<Done> {
        let NamespaceRequest { id, name, description } = request.into_inner();
        let (namespaces, naming, id) = (&self.app.namespaces, &self.app.naming, named(&id)?);
        let old = namespaces.get(&self.caller, naming, &id)?.info;
        let info = NamespaceInfo {
            name: name.unwrap_or(old.name),
            description: description.unwrap_or(old.description),
        };
        done(namespaces.update(&self.caller, naming, id, info).await)
    }

    async fn remove(&self, request: Request<RemoveNamespaceRequest>) -> Reply<Done> {
        let (namespaces, naming) = (&self.app.namespaces, &self.app.naming);
        let id = namespaces.get(&self.caller, naming, &named(&request.get_ref().id)?)?.id;
        done(namespaces.remove(&self.caller, naming, id).await)
    }
}

fn named(id: &str) -> Result<Namespace> {
    if id.trim().is_empty() { Err(Error::missing("id")) } else { Namespace::new(id) }
}
