//! One typed request to a peer, and its typed answer.

use std::error::Error;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use nacre_storage::codec;
use parking_lot::RwLock;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tonic::transport::Channel;
use tonic::{Request, Response, Status};

use super::{DialError, MESSAGE_BYTES};
use crate::model::Map;
use crate::wire::peer::questions_client::QuestionsClient;
use crate::wire::peer::questions_server::Questions;
use crate::wire::peer::{AskRequest, Packet};

/// Both travel in the store's encoding, which has no field names: a new shape needs a new `NAME`.
pub trait Question: Serialize + DeserializeOwned + Send + Sync + 'static {
    const NAME: &'static str;
    type Answer: Serialize + DeserializeOwned + Send;
}

/// Each completes a sentence that begins with the peer.
#[derive(Debug, thiserror::Error)]
pub enum Unanswered {
    /// The peer is known not to have seen the question. After the others it may have.
    #[error(transparent)]
    NotSent(DialError),
    #[error("does not answer")]
    Silent,
    #[error("broke off: {0}")]
    Broken(String),
}

impl From<Status> for Unanswered {
    fn from(status: Status) -> Self {
        let mut causes = std::iter::successors(status.source(), |&cause| cause.source());
        match causes.find_map(|cause| cause.downcast_ref::<DialError>()) {
            Some(error) => Self::NotSent(error.clone()),
            None => Self::Broken(status.message().to_owned()),
        }
    }
}

pub fn pack(value: &impl Serialize) -> Result<Packet, Status> {
    let data = codec::encode(value).map_err(|error| Status::internal(error.to_string()))?;
    Ok(Packet { data: data.into() })
}

pub fn unpack<T: DeserializeOwned>(packet: &Packet) -> Result<T, Status> {
    codec::decode(&packet.data).map_err(|error| Status::invalid_argument(error.to_string()))
}

pub async fn ask<Q: Question>(channel: Channel, question: &Q) -> Result<Q::Answer, Unanswered> {
    let request = AskRequest { name: Q::NAME.to_owned(), data: pack(question)?.data };
    let mut client = QuestionsClient::new(channel).max_decoding_message_size(MESSAGE_BYTES);
    Ok(unpack(client.ask(request).await?.get_ref())?)
}

type Answerer = Arc<dyn Fn(Packet) -> BoxFuture<'static, Result<Packet, Status>> + Send + Sync>;

/// Who answers each question.
#[derive(Default)]
pub struct Answers(RwLock<Map<&'static str, Answerer>>);

impl Answers {
    pub fn add<Q: Question, F>(&self, answer: impl Fn(Q) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Q::Answer> + Send + 'static,
    {
        let answerer: Answerer = Arc::new(move |packet| {
            let answering = unpack(&packet).map(&answer);
            Box::pin(async move { pack(&answering?.await) })
        });
        self.0.write().insert(Q::NAME, answerer);
    }

    /// Answerers hold the cluster that holds them.
    pub fn clear(&self) {
        self.0.write().clear();
    }
}

#[tonic::async_trait]
impl Questions for Answers {
    async fn ask(&self, request: Request<AskRequest>) -> Result<Response<Packet>, Status> {
        let AskRequest { name, data } = request.into_inner();
        let answerer = self.0.read().get(&*name).cloned();
        let answerer =
            answerer.ok_or_else(|| Status::unimplemented(format!("nothing answers {name:?}")))?;
        answerer(Packet { data }).await.map(Response::new)
    }
}
