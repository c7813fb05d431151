//! DNS queries over UDP, with EDNS as resolvers send them.

use std::collections::{BTreeSet, HashSet};
use std::net::Ipv4Addr;

use anyhow::{Context, Result, bail, ensure};
use hickory_proto::op::{Edns, Message, Query, ResponseCode};
use hickory_proto::rr::{Name, RData, RecordType};
use tokio::net::UdpSocket;

use super::Address;
use super::data::Instance;

const LARGEST_DATAGRAM: u16 = 1232;

pub struct Resolver {
    socket: UdpSocket,
    reply: Vec<u8>,
    next_id: u16,
}

impl Resolver {
    pub async fn open(server: Address) -> Result<Self> {
        let socket = UdpSocket::bind((server.ip(), 0)).await?;
        socket.connect(server.dns()).await?;
        Ok(Self { socket, reply: Vec::with_capacity(4096), next_id: 0 })
    }

    /// Gives the reply without its id, which must be the query's.
    pub async fn ask(&mut self, query: &[u8]) -> Result<&[u8]> {
        self.next_id = self.next_id.wrapping_add(1);
        let id = self.next_id.to_be_bytes();
        self.socket.send(&[&id, &query[id.len()..]].concat()).await?;
        self.reply.clear();
        self.socket.recv_buf(&mut self.reply).await?;
        self.reply.strip_prefix(&id).context("the reply is to another query")
    }
}

/// Expects the instances numbered below `size`: all of them, or as many as a datagram takes.
pub struct Question {
    query: Query,
    size: usize,
    verified: HashSet<Vec<u8>>,
}

impl Question {
    pub fn new(service: &str, kind: RecordType, size: usize) -> Result<Self> {
        let query = Query::query(Name::from_ascii(format!("{service}.nacos."))?, kind);
        Ok(Self { query, size, verified: HashSet::new() })
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        let mut message = Message::query();
        message.queries.push(self.query.clone());
        message.edns.insert(Edns::new()).set_max_payload(LARGEST_DATAGRAM);
        Ok(message.to_vec()?)
    }

    pub fn check(&mut self, reply: &[u8]) -> Result<()> {
        if self.verified.contains(reply) {
            return Ok(());
        }
        let message = Message::from_vec(&[&[0, 0], reply].concat())?;
        let code = message.metadata.response_code;
        ensure!(code == ResponseCode::NoError, "the answer is {code}");
        ensure!(message.queries == [self.query.clone()], "the reply is to another question");
        let mut numbers = BTreeSet::new();
        for record in &message.answers {
            let is_asked_for =
                record.name == self.query.name && record.record_type() == self.query.query_type;
            let number = Instance::at(address_in(&record.data)?).number;
            ensure!(
                is_asked_for && number < self.size && numbers.insert(number),
                "unexpected {record}"
            );
        }
        let is_full =
            message.metadata.truncation && reply.len() > usize::from(LARGEST_DATAGRAM) - 100;
        ensure!(numbers.len() == self.size || is_full, "only {} records", numbers.len());
        self.verified.insert(reply.to_vec());
        Ok(())
    }
}

fn address_in(data: &RData) -> Result<Ipv4Addr> {
    match data {
        RData::A(address) => Ok(address.0),
        RData::SRV(srv) if srv.port == Instance::PORT => {
            let target = srv.target.to_ascii();
            let digits = target.strip_suffix(".addr.nacos.").context("a foreign SRV target")?;
            Ok(Ipv4Addr::from_bits(u32::from_str_radix(digits, 16)?))
        }
        _ => bail!("unexpected {data}"),
    }
}
