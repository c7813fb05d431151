//! Turns a query into its reply. The server is authoritative for `nacos.` and resolves nothing else.

use std::cell::Cell;
use std::net::IpAddr;
use std::sync::{Arc, LazyLock};

use hickory_proto::op::{Edns, Header, Message, MessageType, OpCode, Query, ResponseCode};
use hickory_proto::rr::rdata::{CNAME, NS, SOA, SRV};
use hickory_proto::rr::{DNSClass, Name, RData, Record, RecordType};
use hickory_proto::serialize::binary::BinDecodable;

use super::Dns;
use super::names::{Entry, Found};
use super::records::{ADDRESSES, Answer, SRV_PRIORITY, Srv, Transport, ZONE, encode};
use super::targets::{Endpoint, Place, Targets};
use crate::access::Caller;
use crate::naming::Filter;

/// Larger datagrams get fragmented on common paths.
const LARGEST_DATAGRAM: u16 = 1232;
/// The least that any record takes, which bounds how many are worth making.
const SMALLEST_RECORD: usize = 16;

static APEX: LazyLock<Name> = LazyLock::new(|| name_in_zone(&[]));

impl Dns {
    /// Writes the reply into `out`. Returns false if there is none to send.
    pub(super) fn answer(&self, query: &[u8], transport: Transport, out: &mut Vec<u8>) -> bool {
        // Answering a response could start an endless exchange.
        let Some(header) = Header::from_bytes(query)
            .ok()
            .filter(|it| it.metadata.message_type == MessageType::Query)
        else {
            return false;
        };
        let mut reply = Message::response(header.metadata.id, header.metadata.op_code);
        reply.metadata.recursion_desired = header.metadata.recursion_desired;
        let query = Message::from_vec(query).ok();
        let room = match transport {
            Transport::Udp => {
                query.as_ref().map_or(512, Message::max_payload).min(LARGEST_DATAGRAM)
            }
            Transport::Tcp => u16::MAX,
        };
        let mut answers = Vec::new();
        reply.metadata.response_code = query.map_or(ResponseCode::FormErr, |query| {
            self.fill(query, room, &mut reply, &mut answers)
        });
        let encoded = encode(&reply, &answers, room, transport, out);
        encoded
            .inspect_err(|error| tracing::warn!(%error, "a DNS reply could not be encoded"))
            .is_ok()
    }

    fn fill(
        &self,
        query: Message,
        room: u16,
        reply: &mut Message,
        answers: &mut Vec<Answer>,
    ) -> ResponseCode {
        if query.edns.is_some() {
            reply.edns.insert(Edns::new()).set_max_payload(LARGEST_DATAGRAM);
        }
        let version = query.version();
        let Ok([question]) = <[Query; 1]>::try_from(query.queries) else {
            return ResponseCode::FormErr;
        };
        let is_transfer = matches!(question.query_type, RecordType::AXFR | RecordType::IXFR);
        let code = if query.metadata.op_code != OpCode::Query {
            ResponseCode::NotImp
        } else if version > 0 {
            ResponseCode::BADVERS
        } else if question.query_class != DNSClass::IN
            || is_transfer
            || !APEX.zone_of(&question.name)
        {
            ResponseCode::Refused
        } else {
            reply.metadata.authoritative = true;
            let exists = self.look_up(&question, usize::from(room) / SMALLEST_RECORD, answers);
            if answers.is_empty() {
                reply.authorities.push(self.record(&APEX, self.soa()));
            }
            if exists { ResponseCode::NoError } else { ResponseCode::NXDomain }
        };
        reply.queries.push(question);
        code
    }

    /// Returns whether the name exists.
    fn look_up(
        &self,
        Query { name, query_type, .. }: &Query,
        most: usize,
        answers: &mut Vec<Answer>,
    ) -> bool {
        let Ok(mut labels) = name.iter().map(str::from_utf8).collect::<Result<Vec<_>, _>>() else {
            return false;
        };
        labels.pop();
        if let Some(own) = self.own_records(&labels) {
            let asked = own.into_iter().filter(|data| data.record_type() == *query_type);
            answers.extend(asked.map(|data| self.other(name, data)));
            return true;
        }
        let targets = match self.names.find(&labels) {
            Found::Service(entry) => self.targets(&entry),
            Found::Branch => return true,
            Found::Nothing => {
                return matches!(labels[..], [only] if only.eq_ignore_ascii_case(ADDRESSES));
            }
        };
        let address = |ip| Answer::Address { ip, ttl: self.ttl_seconds };
        match query_type {
            // An SRV record is more than twice the smallest.
            RecordType::SRV => {
                answers.extend(targets.endpoints.spin().take(most / 2).map(|it| self.srv(name, it)))
            }
            RecordType::A | RecordType::AAAA if targets.v4.is_empty() && targets.v6.is_empty() => {
                let alias =
                    targets.hosts.spin().next().map(|host| RData::CNAME(CNAME(host.clone())));
                answers.extend(alias.map(|data| self.other(name, data)));
            }
            RecordType::A | RecordType::ANY => {
                answers.extend(targets.v4.spin().take(most).map(|&ip| address(ip.into())))
            }
            RecordType::AAAA => {
                answers.extend(targets.v6.spin().take(most).map(|&ip| address(ip.into())))
            }
            _ => {}
        }
        !targets.endpoints.is_empty()
    }

    /// The records of a name that is the server's own and no service's.
    fn own_records(&self, labels: &[&str]) -> Option<Vec<RData>> {
        if labels.is_empty() {
            return Some(vec![self.soa(), RData::NS(NS(APEX.clone()))]);
        }
        spelled_address(labels).map(|ip| vec![ip.into()])
    }

    fn srv(&self, name: &Name, &Endpoint { ref place, port, weight }: &Endpoint) -> Answer {
        match place {
            &Place::Ip(ip) => {
                Answer::Srv(Srv { ip, port, weight, ttl: self.ttl_seconds, offset: Cell::new(0) })
            }
            Place::Host(host) => {
                self.other(name, RData::SRV(SRV::new(SRV_PRIORITY, weight, port, host.clone())))
            }
        }
    }

    fn other(&self, name: &Name, data: RData) -> Answer {
        Answer::Other(Box::new(self.record(name, data)))
    }

    fn targets(&self, entry: &Entry) -> Arc<Targets> {
        let healthy = Filter { healthy_only: true, ..Filter::default() };
        let answer = self.app.naming.query(&Caller::server(), &entry.key, &healthy);
        let listing = answer.map(|answer| answer.listing).unwrap_or_default();
        entry.targets.load_full().filter(|targets| targets.is_of(&listing)).unwrap_or_else(|| {
            let targets = Arc::new(Targets::new(&listing));
            entry.targets.store(Some(targets.clone()));
            targets
        })
    }

    fn record(&self, name: &Name, data: RData) -> Record {
        Record::from_rdata(name.clone(), self.ttl_seconds, data)
    }

    /// Its last field is how long "no such name" may be cached: no longer than an answer.
    fn soa(&self) -> RData {
        let serial = (self.app.cluster.clock().now_ms() / 1000) as u32;
        RData::SOA(SOA::new(
            APEX.clone(),
            name_in_zone(&["hostmaster"]),
            serial,
            3600,
            600,
            86_400,
            self.ttl_seconds,
        ))
    }
}

fn name_in_zone(labels: &[&str]) -> Name {
    Name::from_labels(labels.iter().chain(&[ZONE]).map(|label| label.as_bytes()))
        .expect("our own labels are short")
}

fn spelled_address(labels: &[&str]) -> Option<IpAddr> {
    let [digits, parent] = labels else { return None };
    let octets = parent.eq_ignore_ascii_case(ADDRESSES).then(|| hex::decode(digits).ok())??;
    <[u8; 4]>::try_from(&octets[..])
        .map(IpAddr::from)
        .or(<[u8; 16]>::try_from(&octets[..]).map(IpAddr::from))
        .ok()
}
