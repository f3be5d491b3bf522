//! Backups.

use axum::body::Body;
use axum::response::Response;
use futures_util::{StreamExt, stream};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue};
use utoipa::openapi::HttpMethod::Get;

use super::{Needs, Right, Route};
use crate::error::Result;
use crate::http::call::Call;
use crate::http::openapi::{Answer, Operation};
use crate::http::respond;
use crate::wire::content::BYTES;

pub fn routes() -> Vec<Route> {
    let about = "All that was durable when the request came, for `jmsgate restore`.";
    vec![
        Operation::new(Get, "/jms/backup", "backup", "Take a consistent copy of the data")
            .tag("Managing")
            .answer(Answer::new(200, about).content(BYTES, Some("Bytes")))
            .to(Needs::Grant(Right::Manage), backup),
    ]
}

async fn backup(call: Box<Call>) -> Result<Response> {
    let pieces = call.app.gateway.backup(&call.caller).await?;
    let pieces = if call.wants_head_only { stream::empty().boxed() } else { pieces };
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(BYTES))]);
    Ok(respond::inert(headers, Body::from_stream(pieces)))
}
