//! The list of instances that consumers ask for.

use std::net::SocketAddr;

use super::read;
use super::write::{self, Generation};
use crate::api::http::{Call, Response};
use crate::api::{App, list};
use crate::model::{Error, Result};
use crate::naming::{Clusters, Filter, Interest};

/// With a UDP port it also subscribes, or renews the subscription.
pub async fn list(app: &App, call: &Call) -> Result<Response> {
    let Call { params, caller, .. } = call;
    let (clusters, udp_port) = match write::generation(call) {
        Generation::V1 => ("clusters", "udpPort"),
        _ => ("clusterName", "port"),
    };
    let key = read::key(params)?;
    let filter = Filter {
        clusters: Clusters::new(&params.text(clusters)?)?,
        healthy_only: read::is_set(params, "healthyOnly")?,
    };
    let udp_port = u16::try_from(params.integer(udp_port)?.unwrap_or(0).max(0))
        .map_err(|_| Error::invalid(udp_port, "must be 0 to 65535"))?;

    let switches = app.naming.switches();
    let is_pushed = udp_port > 0 && switches.udp_push && {
        let interest = Interest { service: key.clone(), clusters: filter.clusters.clone() };
        // Never `clientIP`, with which anyone could aim datagrams at a third party.
        let target = SocketAddr::new(call.peer, udp_port);
        let (agent, client_app) = (call.header("user-agent"), params.text("app")?);
        app.udp.subscribe(&app.naming, caller, target, interest, agent, &client_app)?
    };
    let poll_ms = if is_pushed { switches.pushed_poll_ms } else { switches.poll_ms };
    let answer = app.naming.query(caller, &key, &filter)?;
    let begin = |json: &mut _| list::begin(json, &key, &filter.clusters, &answer, poll_ms);
    Ok(write::hosts(call, begin, list::hosts(&key, &answer.listing), 1))
}

/// The v3 client API gives the bare hosts, and of one cluster unless it is told more.
pub async fn hosts(app: &App, call: &Call) -> Result<Response> {
    let (key, clusters) = (read::key(&call.params)?, call.params.text("clusterName")?);
    let filter = Filter {
        clusters: Clusters::new(if clusters.is_empty() { "DEFAULT" } else { &clusters })?,
        healthy_only: read::is_set(&call.params, "healthyOnly")?,
    };
    let hosts = list::hosts(&key, &app.naming.query(&call.caller, &key, &filter)?.listing);
    Ok(write::hosts(call, |_| {}, hosts, 0))
}
