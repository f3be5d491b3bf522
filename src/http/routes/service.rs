//! What the gateway says about itself: health, capabilities and documentation.

use std::sync::LazyLock;

use axum::Router;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use utoipa::openapi::HttpMethod::Get;

use super::{Needs, Route};
use crate::error::Result;
use crate::http::call::Call;
use crate::http::openapi::{self, Answer, Operation};
use crate::http::respond;
use crate::wire::content;
use crate::wire::documents::Health;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const FILES: [(&str, &str, &str); 3] = [
    ("/docs", "text/html;charset=UTF-8", include_str!("../viewer/index.html")),
    ("/docs/viewer.js", "text/javascript;charset=UTF-8", include_str!("../viewer/viewer.js")),
    ("/docs/viewer.css", "text/css;charset=UTF-8", include_str!("../viewer/viewer.css")),
];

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

/// The static pages, which are not part of the API.
pub fn pages() -> Router {
    static OPENAPI: LazyLock<String> = LazyLock::new(openapi::document);
    let router = Router::new()
        .route("/", get(async || Redirect::temporary("/docs")))
        .route("/openapi.json", get(async || page(content::JSON, &OPENAPI)));
    FILES.into_iter().fold(router, |router, (path, content_type, text)| {
        router.route(path, get(move || async move { page(content_type, text) }))
    })
}

fn page(content_type: &'static str, text: &'static str) -> Response {
    let headers = [
        (CONTENT_TYPE, content_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, text).into_response()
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
