//! Raft's calls to other nodes. `service` is the other end.

use std::future::ready;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use bytes::BytesMut;
use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt};
use nacre_storage::Store;
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendResult, SnapshotResponse, StreamAppendResult,
    TransferLeaderRequest, TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::{RaftNetworkFactory, RaftNetworkV2};
use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tonic::transport::Channel;
use tonic::{Code, Status};

use super::service::{AskVote, HandOver, Stamped};
use super::{Seat, Snapshot, Types, Vote};
use crate::cluster::members::Roster;
use crate::cluster::peers::{ask, pack, unpack};
use crate::cluster::{ClusterId, NodeId, Question};
use crate::wire::peer::Packet;
use crate::wire::peer::replication_client::ReplicationClient;

const PIECE_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Network {
    pub store: Store,
    pub roster: Arc<Mutex<Roster>>,
    /// Set once: by the stored membership, by founding, or by the first leader to call.
    pub cluster: Arc<OnceLock<ClusterId>>,
}

pub struct Target {
    store: Store,
    roster: Arc<Mutex<Roster>>,
    id: NodeId,
    cluster: ClusterId,
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Target;

    async fn new_client(&mut self, id: NodeId, seat: &Seat) -> Target {
        Target { store: self.store.clone(), roster: self.roster.clone(), id, cluster: seat.cluster }
    }
}

fn unreachable(why: impl ToString) -> Unreachable<Types> {
    Unreachable::from_string(why)
}

impl Target {
    fn channel(&self) -> Result<Channel, Unreachable<Types>> {
        self.roster
            .lock()
            .channel(self.id)
            .ok_or_else(|| unreachable("it has not answered a greeting"))
    }

    /// Finds the damage that a peer has seen in our snapshot. The store then takes another.
    async fn scrub(&self) {
        let store = self.store.clone();
        match tokio::task::spawn_blocking(move || store.scrub(|_| true)).await {
            Ok(Ok(found)) => found.iter().for_each(|damage| tracing::error!("{damage}")),
            failed => tracing::error!(?failed, "cannot check the snapshot that a peer refused"),
        }
    }

    async fn call<M, A>(&self, message: M) -> Result<A, RPCError<Types>>
    where
        Stamped<M>: Question<Answer = Result<A, String>>,
    {
        let answer = ask(self.channel()?, &Stamped(self.cluster, message)).await;
        Ok(answer.map_err(unreachable)?.map_err(unreachable)?)
    }
}

impl RaftNetworkV2<Types> for Target {
    type SnapshotData = std::fs::File;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        option: RPCOption,
    ) -> Result<AppendResult<Types>, RPCError<Types>> {
        let mut answers = self.stream_append(stream::iter([request]), option).await?;
        answers.next().await.ok_or_else(|| unreachable("it gave no answer"))?
    }

    fn stream_append<'s, S>(
        &'s mut self,
        requests: S,
        _: RPCOption,
    ) -> BoxFuture<
        's,
        Result<BoxStream<'s, Result<AppendResult<Types>, RPCError<Types>>>, RPCError<Types>>,
    >
    where
        S: Stream<Item = AppendEntriesRequest<Types>> + Send + Unpin + 'static,
    {
        let cluster = self.cluster;
        let packets = until_failure(requests.map(move |request| pack(&Stamped(cluster, request))));
        Box::pin(async move {
            let mut client = ReplicationClient::new(self.channel()?);
            let answers = client.append(packets).await.map_err(unreachable)?.into_inner();
            let read = |packet: Result<Packet, Status>| {
                let result: StreamAppendResult<Types> =
                    packet.and_then(|packet| unpack(&packet)).map_err(unreachable)?;
                Ok(result.map_err(Into::into))
            };
            Ok(answers.map(read).boxed())
        })
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.call(AskVote { request, is_trial: false }).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.call(AskVote { request, is_trial: true }).await
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        self.call(HandOver(request)).await
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let heading = pack(&Stamped(self.cluster, (vote, snapshot.meta)));
        let pieces =
            stream::try_unfold(tokio::fs::File::from(snapshot.snapshot), |mut file| async {
                let mut piece = BytesMut::with_capacity(PIECE_BYTES);
                let read = file.read_buf(&mut piece).await?;
                Ok((read > 0).then(|| (Packet { data: piece.freeze() }, file)))
            });
        let mut client = ReplicationClient::new(self.channel()?);
        tokio::select! {
            closed = cancel => Err(closed.into()),
            answer = client.install(until_failure(stream::iter([heading]).chain(pieces))) => {
                if answer.as_ref().is_err_and(|status| status.code() == Code::DataLoss) {
                    self.scrub().await;
                }
                Ok(answer.and_then(|answer| unpack(answer.get_ref())).map_err(unreachable)?)
            }
        }
    }
}

/// A request stream cannot carry an error, so it ends early, and Raft tries again.
fn until_failure(packets: impl Stream<Item = Result<Packet, Status>> + Send + 'static) -> Packets {
    let noted = |status: &Status| tracing::error!("cannot send to a peer: {}", status.message());
    Packets(packets.scan((), move |(), packet| ready(packet.inspect_err(noted).ok())).boxed())
}

/// Hides the box's lifetime, which keeps the compiler from seeing that tonic's calls are `Send`.
struct Packets(BoxStream<'static, Packet>);

impl Stream for Packets {
    type Item = Packet;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Packet>> {
        self.0.poll_next_unpin(cx)
    }
}
