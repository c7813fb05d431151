//! Metrics. They name no config, service or user, so any caller that is let in may read them.

use std::sync::Arc;

use super::router::{Table, route};
use super::{Call, Dialect, Response, reply};
use crate::api::{App, metrics};
use crate::model::{Error, Result};

pub const ROUTES: Table = (Dialect::V1, &[route!(GET "/actuator/prometheus" => prometheus)]);

async fn prometheus(app: &Arc<App>, _: &Call) -> Result<Response> {
    let app = app.clone();
    let text =
        tokio::task::spawn_blocking(|| metrics::render(app)).await.map_err(Error::internal)??;
    Ok(reply::bytes(metrics::CONTENT_TYPE, text))
}
