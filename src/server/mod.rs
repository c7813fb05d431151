//! Wires the parts together, and takes them down again.

mod chores;
mod cluster;
mod dns;
mod door;
mod listen;
pub mod logging;
mod security;
pub mod settings;
mod tls;
mod upkeep;
mod webhooks;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::TryFutureExt;
use nacre_storage::Store;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::access::Access;
use crate::admin::backup::Backups;
use crate::admin::cluster::{AskLoad, Load};
use crate::admin::connections::Connections;
use crate::admin::locks::Locks;
use crate::admin::migrate::Migrations;
use crate::admin::namespaces::Namespaces;
use crate::admin::watches::Watches;
use crate::api::http::Http;
use crate::api::sdk::Sessions;
use crate::api::{App, Intake, UdpPush, grpc};
use crate::cluster::Cluster;
use crate::config::Configs;
use crate::naming::Naming;
use crate::state::State;
pub use cluster::run;
use door::Door;
use listen::Port;
use settings::Settings;
use tls::{Protocol, Tls};

/// How long requests in flight get to finish when the server stops.
const GRACE: Duration = Duration::from_secs(3);

async fn serve(settings: &Settings) -> Result<()> {
    let mut told_to_stop = std::pin::pin!(stop_signal()?);
    let (tasks, stopping) = (TaskTracker::new(), CancellationToken::new());
    let door = Door::new(settings, tasks.clone(), stopping.clone());
    let (http_port, grpc_port) =
        (Port::bind(settings.http_address())?, Port::bind(settings.grpc_address())?);

    let http = Arc::new(Http::new(settings.guard()?, &settings.limits(), stopping.clone()));
    let tls = Tls::start(settings, &door)?;
    let front = (http.clone(), tls.clone());
    http_port.open(&door, move |socket, peer, refusal| {
        let (http, tls) = front.clone();
        async move { http.serve(tls.accept(socket, Protocol::Http).await?, peer, refusal).await }
    })?;

    // Recovery is safe to abandon at any point, as it must be for a crash.
    let (store, state, app) = tokio::select! {
        loaded = load(settings, stopping.clone()) => loaded?,
        () = &mut told_to_stop => return Ok(()),
    };
    http.watch(app.cluster.clone());
    app.cluster.answer_with(&app, |app, AskLoad| async move { Load::of(&app.naming) });
    let serving = async {
        app.cluster.join().await?;
        app.naming.load(&settings.data_dir).await?;
        security::found(&app.access).await?;
        let sessions = Arc::new(Sessions::new(app.clone()));
        tasks.spawn(sessions.clone().watch());
        grpc_port.open(&door, move |socket, peer, refusal| {
            let (sessions, tls) = (sessions.clone(), tls.clone());
            // Boxed, or every connection would keep room for its opening.
            let opening = Box::pin(async move {
                let socket = tls.accept(socket, Protocol::Grpc).await?;
                std::io::Result::Ok(grpc::serve(socket, sessions.open(peer), refusal))
            });
            opening.try_flatten()
        })?;
        dns::open(settings, &app, &door).await?;
        webhooks::start(settings, &state, &app, &tasks)?;
        http.open(app.clone());
        app.cluster.begin_serving();
        chores::start(&app, &tasks);
        upkeep::start(&app, &tasks, settings);
        announce(settings);
        Err(app.cluster.failure().await)
    };
    let outcome = tokio::select! {
        () = told_to_stop => Ok(()),
        failed = serving => failed,
    };
    let stopped = stop(&app, store, tasks).await;
    outcome.and(stopped)
}

async fn load(
    settings: &Settings,
    stopping: CancellationToken,
) -> Result<(Store, Arc<State>, Arc<App>)> {
    let options = settings.store();
    let open = move || {
        let store = Store::open(options)?;
        State::open(store.tables().clone()).map(|state| (store, Arc::new(state)))
    };
    let (store, state) = spawn_blocking(open).await??;
    let cluster =
        Arc::new(Cluster::start(store.clone(), state.clone(), settings.cluster()?).await?);
    let access = Access::new(state.clone(), cluster.clone(), settings.policy())?;
    let limits = settings.limits();
    let configs = Configs::new(state.clone(), cluster.clone(), limits, settings.retention());
    let namespaces = Namespaces::new(state.clone(), cluster.clone());
    let naming = Naming::new(&state, cluster.clone(), limits, settings.naming());
    let udp = UdpPush::bind(settings.bind).await?;
    let locks = Locks::new(state.clone(), cluster.clone());
    let watches = Watches::new(state.clone(), &naming, limits);
    let backups =
        Backups::new(store.clone(), state.clone(), cluster.clone(), limits, &settings.data_dir);
    let migrations = Migrations::new(state.clone(), cluster.clone(), limits, settings.retention());
    Ok((
        store,
        state,
        Arc::new(App {
            access,
            configs,
            naming,
            namespaces,
            connections: Connections::new(cluster.clone()),
            udp,
            backups,
            migrations,
            locks,
            watches,
            cluster,
            limits,
            bursts: Arc::default(),
            intake: Arc::new(Intake::new(limits)),
            stopping,
        }),
    ))
}

fn announce(settings: &Settings) {
    let (http, grpc) = (settings.http_address(), settings.grpc_address());
    tracing::info!(
        "Nacre {} is ready, with its data in {}",
        env!("CARGO_PKG_VERSION"),
        settings.data_dir.display()
    );
    tracing::info!(
        "give Nacos clients the server address {http} (HTTP at {}://{http}/nacos, gRPC on {grpc})",
        settings.scheme()
    );
    settings.announce_security();
}

async fn stop(app: &App, store: Store, tasks: TaskTracker) -> Result<()> {
    // First, or subscribers would be told that every provider has gone as its socket closes.
    app.naming.freeze();
    app.cluster.leave().await;
    app.stopping.cancel();
    tasks.close();
    if tokio::time::timeout(GRACE, tasks.wait()).await.is_err() {
        tracing::warn!("stopping without waiting for {} slow connections", tasks.len());
    }
    app.naming.stop().await?;
    app.cluster.stop().await?;
    spawn_blocking(move || store.close()).await??;
    tracing::info!("stopped");
    Ok(())
}

fn stop_signal() -> Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
