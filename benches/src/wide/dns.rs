//! DNS queries for one service.

use std::cell::RefCell;

use anyhow::Result;
use futures_util::future::try_join_all;
use hickory_proto::rr::RecordType;

use super::table::Judged;
use super::trial::{Trial, figure};
use crate::client::dns::{Question, Resolver};
use crate::client::grpc::{Connection, Module};
use crate::rows::Figure;
use crate::rows::closed_loop::measure;
use crate::rows::grpc::fill_service;

/// 50,000 queries a second on one core.
const TARGET_MICROS: f64 = 20.0;

pub async fn queries(trial: &mut Trial) -> Result<()> {
    let run = trial.run();
    let holder = Connection::open(trial.address, Module::Naming).await?;
    fill_service(&holder, "cart", trial.size).await?;
    let mut resolvers = try_join_all((0..64).map(|_| Resolver::open(trial.address))).await?;
    for kind in [RecordType::A, RecordType::SRV] {
        let question = RefCell::new(Question::new("cart", kind, trial.size)?);
        let query = question.borrow().encode()?;
        let sample = measure(&run, &mut resolvers, async |resolver| {
            let reply = resolver.ask(&query).await?;
            question.borrow_mut().check(reply)
        })
        .await?;
        let micros = figure(&sample, Figure::CpuPerOperation)?;
        trial.note(&format!("{kind} query"), micros, " µs", Judged::Under(TARGET_MICROS));
        trial.note("The same, a second", figure(&sample, Figure::Rate)?, "", Judged::Not);
    }
    Ok(())
}
