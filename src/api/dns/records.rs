//! Writes a reply. Records of IP addresses come by the dozen, and the library's general form of them costs several
//! times what sending them does, so they have a short one.

use std::cell::Cell;
use std::net::IpAddr;

use hickory_proto::ProtoError;
use hickory_proto::op::{Header, Message, emit_message_parts};
use hickory_proto::rr::{DNSClass, Record, RecordType};
use hickory_proto::serialize::binary::{BinEncodable, BinEncoder};
use smallvec::SmallVec;

pub const ZONE: &str = "nacos";
/// `<hex digits of an IP address>.addr.nacos.` is that address. An SRV record needs a name to point to.
pub const ADDRESSES: &str = "addr";
pub const SRV_PRIORITY: u16 = 1;

/// A name that is spelled out earlier in the message is written as this, plus its offset.
const POINTER: u16 = 0xC000;
const FARTHEST_POINTER: usize = 0x3FFF;
/// The question follows the header.
const ASKED_NAME: u16 = POINTER | 12;

#[derive(Clone, Copy)]
pub enum Transport {
    Udp,
    Tcp,
}

/// A record of the name that was asked for.
pub enum Answer {
    Address { ip: IpAddr, ttl: u32 },
    Srv(Srv),
    Other(Box<Record>),
}

pub struct Srv {
    pub ip: IpAddr,
    pub port: u16,
    pub weight: u16,
    pub ttl: u32,
    /// Where its target has been written.
    pub offset: Cell<usize>,
}

/// The additional record that gives the address of an SRV record's target.
struct Glue<'a>(&'a Srv);

/// Gives up the additional records first, which is no truncation: they only save the asker a query.
pub fn encode(
    reply: &Message,
    answers: &[Answer],
    room: u16,
    transport: Transport,
    out: &mut Vec<u8>,
) -> Result<(), ProtoError> {
    let mut emit = |answers: &[Answer], glue: &[Glue]| {
        out.clear();
        let mut encoder = BinEncoder::new(out);
        encoder.set_max_size(room);
        let header = emit_message_parts(
            &reply.metadata,
            &mut reply.queries.iter(),
            &mut answers.iter(),
            &mut reply.authorities.iter(),
            &mut glue.iter(),
            reply.edns.as_ref(),
            None,
            &mut encoder,
        );
        encoder.trim();
        header
    };
    let mut glue = Vec::from_iter(answers.iter().filter_map(|answer| match answer {
        Answer::Srv(srv) => Some(Glue(srv)),
        _ => None,
    }));
    glue.sort_unstable_by_key(|glue| glue.0.ip);
    glue.dedup_by_key(|glue| glue.0.ip);
    let Header { metadata, counts } = emit(answers, &glue)?;
    let fitted = usize::from(counts.answers);
    // Over TCP there is nothing larger to retry with, so a part is the whole answer.
    if metadata.truncation && (fitted == answers.len() || matches!(transport, Transport::Tcp)) {
        emit(&answers[..fitted], &[])?;
    } else if metadata.truncation && !glue.is_empty() {
        // What room was left may have taken the address of a target that is not there.
        emit(answers, &[])?;
    }
    Ok(())
}

impl BinEncodable for Answer {
    fn emit(&self, encoder: &mut BinEncoder<'_>) -> Result<(), ProtoError> {
        match self {
            Self::Other(record) => record.emit(encoder),
            Self::Address { ip, ttl } => {
                encoder.emit_u16(ASKED_NAME)?;
                emit_address(encoder, *ip, *ttl)
            }
            Self::Srv(srv) => {
                let (numbers, target) =
                    ([SRV_PRIORITY, srv.weight, srv.port].map(u16::to_be_bytes), name_of(srv.ip));
                encoder.emit_u16(ASKED_NAME)?;
                emit_head(encoder, RecordType::SRV, srv.ttl, size_of_val(&numbers) + target.len())?;
                encoder.emit_vec(numbers.as_flattened())?;
                srv.offset.set(encoder.offset());
                encoder.emit_vec(&target)
            }
        }
    }
}

impl BinEncodable for Glue<'_> {
    fn emit(&self, encoder: &mut BinEncoder<'_>) -> Result<(), ProtoError> {
        let Self(Srv { ip, ttl, offset, .. }) = self;
        match offset.get() {
            offset @ 1..=FARTHEST_POINTER => encoder.emit_u16(POINTER | offset as u16)?,
            _ => encoder.emit_vec(&name_of(*ip))?,
        }
        emit_address(encoder, *ip, *ttl)
    }
}

fn emit_address(encoder: &mut BinEncoder<'_>, ip: IpAddr, ttl: u32) -> Result<(), ProtoError> {
    let (kind, octets) = (if ip.is_ipv4() { RecordType::A } else { RecordType::AAAA }, octets(ip));
    emit_head(encoder, kind, ttl, octets.len())?;
    encoder.emit_vec(&octets)
}

/// What lies between a record's name and its data.
fn emit_head(
    encoder: &mut BinEncoder<'_>,
    kind: RecordType,
    ttl: u32,
    data_bytes: usize,
) -> Result<(), ProtoError> {
    let fields =
        [kind.into(), DNSClass::IN.into(), (ttl >> 16) as u16, ttl as u16, data_bytes as u16];
    encoder.emit_vec(fields.map(u16::to_be_bytes).as_flattened())
}

fn octets(ip: IpAddr) -> SmallVec<u8, 16> {
    match ip {
        IpAddr::V4(ip) => ip.octets().into(),
        IpAddr::V6(ip) => ip.octets().into(),
    }
}

/// The name that stands for an address, each label after its length.
fn name_of(ip: IpAddr) -> SmallVec<u8, 48> {
    let (octets, mut digits, mut name) = (octets(ip), [0; 32], SmallVec::new());
    let digits = &mut digits[..octets.len() * 2];
    hex::encode_to_slice(octets, digits).expect("an octet has two digits");
    for label in [&*digits, ADDRESSES.as_bytes(), ZONE.as_bytes(), b""] {
        name.push(label.len() as u8);
        name.extend_from_slice_copy(label);
    }
    name
}

#[cfg(test)]
mod tests {
    use hickory_proto::op::Query;
    use hickory_proto::rr::rdata::SRV;
    use hickory_proto::rr::{Name, RData};

    use super::*;

    /// 600 SRV records reach beyond what a pointer can.
    #[test]
    fn the_library_reads_the_short_forms_as_its_own() {
        let ttl = 0x0102_0304;
        let asked = Name::from_ascii("Cart.nacos.").unwrap();
        let record = |name: &Name, data: RData| Record::from_rdata(name.clone(), ttl, data);
        let mut reply = Message::query();
        reply.queries.push(Query::query(asked.clone(), RecordType::ANY));
        let (mut answers, mut expected, mut glue) = (Vec::new(), Vec::new(), Vec::new());
        for n in 0..600u16 {
            let (ip, digits) = match n {
                ..550 => (IpAddr::from([127, 0, (n >> 8) as u8, n as u8]), format!("7f00{n:04x}")),
                _ => (IpAddr::from([0, 0, 0, 0, 0, 0, 0, n]), format!("{n:032x}")),
            };
            let target = Name::from_ascii(format!("{digits}.addr.nacos.")).unwrap();
            answers.push(Answer::Srv(Srv { ip, port: 8080, weight: n, ttl, offset: Cell::new(0) }));
            answers.push(Answer::Address { ip, ttl });
            glue.push(record(&target, ip.into()));
            expected.push(record(&asked, RData::SRV(SRV::new(1, n, 8080, target))));
            expected.push(record(&asked, ip.into()));
        }
        let mut bytes = Vec::new();
        encode(&reply, &answers, u16::MAX, Transport::Tcp, &mut bytes).unwrap();
        let read = Message::from_vec(&bytes).unwrap();
        assert!(read.all_sections().all(|record| record.ttl == ttl));
        assert_eq!((read.answers, read.additionals), (expected, glue));
    }

    #[test]
    fn a_reply_is_sound_wherever_its_room_ends() {
        let mut reply = Message::query();
        reply.queries.push(Query::query(Name::from_ascii("cart.nacos.").unwrap(), RecordType::SRV));
        for room in 100..800 {
            let srv = |n| Srv {
                ip: [127, 0, 0, n].into(),
                port: 80,
                weight: 1,
                ttl: 1,
                offset: Cell::new(0),
            };
            let (answers, mut bytes) =
                (Vec::from_iter((0..12).rev().map(srv).map(Answer::Srv)), Vec::new());
            encode(&reply, &answers, room, Transport::Udp, &mut bytes).unwrap();
            let read = Message::from_vec(&bytes).unwrap();
            assert_eq!(read.metadata.truncation, read.answers.len() < 12, "{room}");
            assert_eq!(read.additionals.len(), if room < 688 { 0 } else { 12 }, "{room}");
        }
    }
}
