//! What the gateway says about itself: health and capabilities.

use axum::response::Response;
use utoipa::openapi::HttpMethod::Get;

use super::{Needs, Route};
use crate::error::Result;
use crate::http::call::Call;
use crate::http::openapi::{Answer, Operation};
use crate::http::respond;
use crate::wire::documents::Health;

pub fn routes() -> Vec<Route> {
    let operation = |path, id, summary, schema| {
        let answer = Answer::new(200, "The answer.").json(schema);
        Operation::new(Get, path, id, summary).tag("Service").answer(answer)
    };
    vec![
        operation("/jms/capabilities", "capabilities", "What the broker supports", "Capabilities")
            .to(Needs::Credential, capabilities),
        operation("/healthz", "health", "Whether the gateway is alive", "Health")
            .to(Needs::Nothing, health),
        operation("/readyz", "ready", "Whether a send would be accepted", "Health")
            .to(Needs::Nothing, ready),
    ]
}

async fn capabilities(call: Box<Call>) -> Result<Response> {
    Ok(respond::document(&call.app.gateway.capabilities()))
}

async fn health(_: Box<Call>) -> Result<Response> {
    Ok(respond::document(&Health { status: "ok".to_owned() }))
}

async fn ready(call: Box<Call>) -> Result<Response> {
    call.app.gateway.ready()?;
    health(call).await
}
