//! Connections, requests and pushes.

use std::fmt::Result;

use super::Sheet;
use crate::metrics::{self, Cause};

pub fn write(sheet: &mut Sheet) -> Result {
    sheet.gauge(
        "nacre_connections",
        "Client sockets, HTTP and gRPC.",
        metrics::CONNECTIONS.get(),
    )?;
    sheet.gauge(
        "nacre_connections_limit",
        "The most client sockets.",
        metrics::CONNECTION_LIMIT.get(),
    )?;
    sheet.counter(
        "nacre_connections_refused",
        "Sockets turned away at the limit.",
        metrics::CONNECTIONS_REFUSED.get(),
    )?;

    // These two have the names and labels that Nacos gives them.
    let http = metrics::HTTP_REQUESTS.used().into_iter();
    sheet.histograms(
        "http_server_requests_seconds",
        "From an HTTP request's headers to its answer.",
        http.map(|((method, uri), series)| ([("method", method), ("uri", uri)], series)),
    )?;
    let sdk = metrics::SDK_REQUESTS.used().into_iter();
    sheet.histograms(
        "grpc_server_requests_seconds",
        "From an SDK's whole request to its answer.",
        sdk.map(|(kind, series)| ([("requestClass", kind)], series)),
    )?;
    sheet.counters(
        "nacre_requests_refused",
        "Requests that were answered with an error.",
        Cause::ALL.map(|(cause, name)| ([("cause", name)], cause.refusals().get())),
    )?;

    let pushes = [("config", &metrics::CONFIG_PUSHES), ("service", &metrics::SERVICE_PUSHES)];
    sheet.histograms(
        "nacre_push_seconds",
        "From sending a push to its ack.",
        pushes.map(|(kind, pushes)| ([("kind", kind)], &pushes.acked)),
    )?;
    sheet.counters(
        "nacre_pushes_failed",
        "Pushes that were refused or not acked in time.",
        pushes.map(|(kind, pushes)| ([("kind", kind)], pushes.failed.get())),
    )
}
