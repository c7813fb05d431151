//! Raft's calls from other nodes.

use std::fs::File;
use std::io::{self, BufReader, Seek};
use std::path::Path;
use std::sync::Arc;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use nacre_storage::archive;
use openraft::EntryPayload;
use openraft::raft::{
    AppendEntriesRequest, StreamAppendResult, TransferLeaderRequest, TransferLeaderResponse,
    VoteRequest, VoteResponse,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;
use tonic::{Request, Response, Status, Streaming};

use super::{Snapshot, Types};
use crate::cluster::node::Node;
use crate::cluster::peers::{MESSAGE_BYTES, pack, unpack};
use crate::cluster::write::make_room;
use crate::cluster::{Cluster, ClusterId, Question};
use crate::wire::peer::Packet;
use crate::wire::peer::replication_server::{Replication, ReplicationServer};

/// Every message names its cluster, so that two leaders who find one empty node cannot mix their
/// logs in it.
#[derive(Serialize, Deserialize)]
pub struct Stamped<M>(pub ClusterId, pub M);

#[derive(Serialize, Deserialize)]
pub struct AskVote {
    pub request: VoteRequest<Types>,
    /// A pre-vote, which changes nothing.
    pub is_trial: bool,
}

#[derive(Serialize, Deserialize)]
pub struct HandOver(pub TransferLeaderRequest<Types>);

impl Question for Stamped<AskVote> {
    const NAME: &str = "vote";
    type Answer = Result<VoteResponse<Types>, String>;
}

impl Question for Stamped<HandOver> {
    const NAME: &str = "hand over";
    type Answer = Result<TransferLeaderResponse<Types>, String>;
}

pub(in crate::cluster) fn mount(cluster: &Cluster, node: &Arc<Node>) {
    cluster.answer_with(node, |node, message: Stamped<AskVote>| async move {
        let AskVote { request, is_trial } = node.accept(message)?;
        let raft = &node.raft;
        let vote = if is_trial { raft.pre_vote(request).await } else { raft.vote(request).await };
        vote.map_err(|error| error.to_string())
    });
    cluster.answer_with(node, |node, message: Stamped<HandOver>| async move {
        let HandOver(request) = node.accept(message)?;
        node.raft.handle_transfer_leader(request).await.map_err(|error| error.to_string())
    });
    let follower = ReplicationServer::new(Follower(node.clone()));
    cluster.mount(follower.max_decoding_message_size(MESSAGE_BYTES));
}

impl Node {
    fn accept<M>(&self, Stamped(cluster, message): Stamped<M>) -> Result<M, String> {
        let is_ours = *self.cluster.get_or_init(|| cluster) == cluster;
        if is_ours { Ok(message) } else { Err("it belongs to another cluster".to_owned()) }
    }

    async fn next_append(
        &self,
        from: &mut Streaming<Packet>,
    ) -> Result<Option<AppendEntriesRequest<Types>>, Status> {
        let append: Option<AppendEntriesRequest<Types>> = self.next(from).await?;
        // Writes come no faster than they can be stored. Heartbeats and elections go on regardless.
        let mut entries = append.iter().flat_map(|append| &append.entries);
        if entries.any(|entry| matches!(entry.payload, EntryPayload::Normal(_))) {
            make_room(&self.store).await.map_err(failed)?;
        }
        Ok(append)
    }

    async fn next<M: DeserializeOwned>(
        &self,
        from: &mut Streaming<Packet>,
    ) -> Result<Option<M>, Status> {
        let Some(packet) = from.message().await? else { return Ok(None) };
        self.accept(unpack(&packet)?).map(Some).map_err(Status::failed_precondition)
    }
}

struct Follower(Arc<Node>);

fn failed(error: impl ToString) -> Status {
    Status::unavailable(error.to_string())
}

#[tonic::async_trait]
impl Replication for Follower {
    type AppendStream = BoxStream<'static, Result<Packet, Status>>;

    async fn append(
        &self,
        request: Request<Streaming<Packet>>,
    ) -> Result<Response<Self::AppendStream>, Status> {
        // Raft takes a stream without errors, so one that ends it waits here for its turn.
        let (fail, failure) = oneshot::channel();
        let start = (self.0.clone(), request.into_inner(), fail);
        let appends = stream::unfold(start, |(node, mut from, fail)| async {
            match node.next_append(&mut from).await {
                Ok(append) => Some((append?, (node, from, fail))),
                Err(status) => fail.send(status).ok().and(None),
            }
        });
        let answers = self.0.raft.stream_append(appends).map(|result| {
            let result: StreamAppendResult<Types> = result.map_err(failed)?.map_err(Into::into);
            pack(&result)
        });
        Ok(Response::new(
            answers
                .chain(stream::once(failure).filter_map(async |status| status.ok().map(Err)))
                .boxed(),
        ))
    }

    async fn install(
        &self,
        request: Request<Streaming<Packet>>,
    ) -> Result<Response<Packet>, Status> {
        let (node, mut from) = (&self.0, request.into_inner());
        let (vote, meta) = node.next(&mut from).await?.ok_or_else(|| failed("no heading"))?;
        make_room(&node.store).await.map_err(failed)?;
        let snapshot = receive(from, &node.peering.data_dir).await.map_err(|error| {
            tracing::warn!(%error, "cannot receive a snapshot from the leader");
            let is_damaged = error.kind() == io::ErrorKind::InvalidData;
            if is_damaged { Status::data_loss(error.to_string()) } else { failed(error) }
        })?;
        let answer = node.raft.install_full_snapshot(vote, Snapshot { meta, snapshot }).await;
        pack(&answer.map_err(failed)?).map(Response::new)
    }
}

/// Checks the whole file first, since a snapshot that fails to install stops Raft.
async fn receive(mut pieces: Streaming<Packet>, dir: &Path) -> io::Result<File> {
    let mut file = tokio::fs::File::from(tempfile::tempfile_in(dir)?);
    while let Some(piece) = pieces.try_next().await.map_err(io::Error::other)? {
        file.write_all(&piece.data).await?;
    }
    file.flush().await?;
    let mut file = file.into_std().await;
    let verify = move || {
        file.rewind()?;
        archive::Reader::new(BufReader::new(&file), Path::new("the leader's snapshot"))?
            .verify()?;
        file.rewind().map(|()| file)
    };
    spawn_blocking(verify).await?
}
