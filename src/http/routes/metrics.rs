//! Metrics for Prometheus.

use axum::response::Response;
use utoipa::openapi::HttpMethod::Get;

use super::{Needs, Route};
use crate::error::Result;
use crate::http::call::Call;
use crate::http::openapi::{Answer, Operation};
use crate::http::respond;
use crate::metrics;

pub fn routes() -> Vec<Route> {
    let about = "Prometheus's text format. It covers only what the caller may see.";
    vec![
        Operation::new(Get, "/metrics", "metrics", "Figures for monitoring")
            .tag("Service")
            .answer(Answer::new(200, about).content(metrics::CONTENT_TYPE, None))
            .to(Needs::Credential, scrape),
    ]
}

async fn scrape(call: Box<Call>) -> Result<Response> {
    let (app, caller) = (&call.app, &call.caller);
    let text = app.gateway.metrics(caller, app.metrics_destinations, app.observer.traffic());
    Ok(respond::typed(metrics::CONTENT_TYPE, text.await?))
}
