//! Event streams.

use std::convert::Infallible;

use axum::body::Body;
use axum::response::Response;
use futures_util::{StreamExt, stream};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue};
use utoipa::openapi::HttpMethod::Get;

use super::{Needs, Right, Route};
use crate::error::Result;
use crate::gateway::Piece;
use crate::http::call::Call;
use crate::http::openapi::{Answer, Operation};
use crate::http::respond;
use crate::wire::events;
use crate::wire::options::Opt;

/// Those of a receive but `ack`, since a GET never removes a message.
const OPTIONS: &[Opt] = &[
    Opt::Selector,
    Opt::Lease,
    Opt::Max,
    Opt::Subscription,
    Opt::After,
    Opt::Key,
    Opt::Ticket,
    Opt::Wait,
];

pub fn routes() -> Vec<Route> {
    let about = "Server-Sent Events, each with an envelope as its data. On a topic, ids are \
                 cursors, and an event of the type `gap` says that messages were missed. On a \
                 queue, subscription or inbox, `lease` is required, at most `max` messages (10 by \
                 default) are unacknowledged, and they are released when the stream closes. \
                 `wait` has no effect.";
    vec![
        Operation::new(Get, "/jms/events/{address}", "stream", "Stream messages as events")
            .tag("Receiving")
            .options(OPTIONS)
            .header("Last-Event-ID", "The cursor to resume a topic from, in place of `after`.")
            .answer(Answer::new(200, about).content(events::CONTENT_TYPE, None))
            .to(Needs::Grant(Right::Receive), stream),
    ]
}

async fn stream(mut call: Box<Call>) -> Result<Response> {
    call.ignore_body();
    let (gateway, named, head) = (&call.app.gateway, call.source()?, &call.head);
    let pieces = if call.wants_head_only {
        gateway.check_stream(&call.caller, &named, &head.options)?;
        stream::empty().boxed()
    } else {
        call.exchange.cancel_on_hangup();
        gateway.stream(&call.caller, named, &head.options, head.last_event_id.as_deref()).await?
    };
    let exchange = call.exchange.clone();
    let body = pieces.map(move |Piece { bytes, claims }| {
        exchange.hand_over(claims, true);
        Ok::<_, Infallible>(bytes)
    });
    let mut headers = HeaderMap::with_capacity(8);
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(events::CONTENT_TYPE));
    // Otherwise nginx holds events back until it has a buffer full.
    headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
    Ok(respond::inert(headers, Body::from_stream(body)))
}
