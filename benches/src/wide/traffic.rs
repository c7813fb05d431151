//! The common requests, on a server that is set up in some way.

use anyhow::{Result, ensure};

use super::table::Judged;
use super::trial::{Trial, figure};
use crate::client::data::{GROUP, KIB};
use crate::client::grpc::Module;
use crate::rows::{Figure, Run, grpc, http};
use crate::server::{http_get, http_submit, log_in, random};

pub async fn mix(trial: &mut Trial) -> Result<()> {
    let in_flight = trial.size;
    let [connect, get, query, register, publish, http_get, beat] =
        [(); 7].map(|()| Run { crowd: in_flight / 64, ..trial.run() });
    trial.time("gRPC connection", in_flight, connect.connect(in_flight, Module::Naming)).await?;
    let gets = grpc::get(&get, KIB, in_flight).await?;
    trial.note_loop("gRPC config get, 1 KiB", 1, &gets)?;
    trial.note("The same, a second", figure(&gets, Figure::Rate)?, "", Judged::Not);
    trial.note_loop("gRPC query, 10 instances", 1, &grpc::query(&query, 10, in_flight).await?)?;
    trial.note_loop("gRPC register or deregister", 1, &grpc::register(&register).await?)?;
    trial.note_loop("gRPC publish, 1 KiB", 1, &grpc::publish(&publish, in_flight).await?)?;
    trial.note_loop("HTTP config get, 1 KiB", 1, &http::get(&http_get).await?)?;
    trial.note_loop("HTTP beat", 1, &http::beat(&beat).await?)
}

/// An administrator passes every check unasked, so the load comes from a user, whose last grant is the one that fits.
pub async fn as_user(trial: &mut Trial) -> Result<()> {
    let (admin, user, password) = (trial.address, "shop", &format!("{:032x}", random()));
    http_submit(admin, "POST", "/v1/auth/users", [("username", user), ("password", password)])
        .await?;
    http_submit(admin, "POST", "/v1/auth/roles", [("username", user), ("role", user)]).await?;
    let names = (1..trial.size).map(|number| format!("app-{number}-*"));
    for name in names.chain(["bench-*".to_owned()]) {
        let resource = format!("public:{GROUP}:*/{name}");
        let grant = [("role", user), ("resource", &resource), ("action", "rw")];
        http_submit(admin, "POST", "/v1/auth/permissions", grant).await?;
    }
    trial.address = log_in(admin, user, password).await?;
    let other = http_get(trial.address, "/v1/ns/instance/list?serviceName=other").await;
    ensure!(
        other.is_err_and(|error| error.to_string().contains("status 403")),
        "the grants limit nothing"
    );
    mix(trial).await
}
