//! `nacre.v1.Cluster`.

use tonic::{Request, Response, Status};

use super::{Typed, status};
use crate::admin::cluster as admin;
use crate::cluster::{Member, name_of};
use crate::wire::typed::cluster_server::Cluster;
use crate::wire::typed::{
    ClusterStatusRequest, ClusterStatusResponse, Node, RemoveNodeRequest, RemoveNodeResponse,
};

#[tonic::async_trait]
impl Cluster for Typed {
    async fn status(
        &self,
        _: Request<ClusterStatusRequest>,
    ) -> Result<Response<ClusterStatusResponse>, Status> {
        let (cluster, caller) = (&self.app.cluster, &self.caller);
        let loads = admin::loads(cluster, &self.app.naming, caller).await.map_err(status)?;
        let seen = admin::status(cluster, caller).map_err(status)?;
        let describe = |member: Member| Node {
            id: name_of(member.id),
            address: member.address.map(|address| address.to_string()),
            state: member.state.to_string(),
            role: member.role.to_string(),
            lag: member.lag,
            instances: loads.get(&member.id).map(|load| load.instances),
            connections: loads.get(&member.id).map(|load| load.connections),
            version: member.version,
        };
        Ok(Response::new(ClusterStatusResponse {
            cluster_id: seen.cluster.map(name_of).unwrap_or_default(),
            lookup: seen.lookup,
            nodes: seen.members.into_iter().map(describe).collect(),
            spare_voters: seen.spare_voters.map(|spare| spare as u32),
            problems: seen.problems,
        }))
    }

    async fn remove(
        &self,
        request: Request<RemoveNodeRequest>,
    ) -> Result<Response<RemoveNodeResponse>, Status> {
        let removed = admin::remove(&self.app.cluster, &self.caller, &request.get_ref().node).await;
        Ok(Response::new(RemoveNodeResponse { id: name_of(removed.map_err(status)?.id) }))
    }
}
