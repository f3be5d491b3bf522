//! Receives.

use std::iter::zip;

use axum::response::{IntoResponse, Response};
use utoipa::openapi::HttpMethod::Post;

use super::{Needs, Right, Route};
use crate::broker::Delivery;
use crate::error::Result;
use crate::gateway::Heard;
use crate::http::budget::Share;
use crate::http::call::Call;
use crate::http::openapi::{Answer, Operation};
use crate::http::respond;
use crate::message::Pattern;
use crate::offload::compute;
use crate::wire::envelope::{self, Envelope};
use crate::wire::options::Opt;
use crate::wire::{content, headers};

pub fn routes() -> Vec<Route> {
    vec![
        Operation::new(Post, "/jms/consumption/{address}", "receive", "Wait for messages")
            .tag("Receiving")
            .options(&[
                Opt::Wait,
                Opt::Selector,
                Opt::Lease,
                Opt::Max,
                Opt::Ack,
                Opt::Subscription,
                Opt::After,
                Opt::Key,
            ])
            .answer(delivered("The message. With `max`, a list of envelopes."))
            .answer(
                Answer::new(204, "No message came in time.")
                    .header("jms-cursor", "On a topic with no subscription: where to go on from."),
            )
            .to(Needs::Grant(Right::Receive), receive),
    ]
}

pub fn delivered(about: &str) -> Answer {
    let about = format!(
        "{about} If its headers would be too long, one envelope. A message that was sent with no \
         `Content-Type` has none."
    );
    let message = Answer::new(200, &about)
        .content(content::BYTES, Some("Bytes"))
        .json("ReceiveBody")
        .content(content::ENVELOPE, Some("Envelope"))
        .content("*/*", None);
    headers::OF_MESSAGES.iter().fold(message, |answer, (name, about)| answer.header(name, about))
}

async fn receive(mut call: Box<Call>) -> Result<Response> {
    call.ignore_body();
    call.exchange.cancel_on_hangup();
    let named = call.source()?;
    if let Some(topics) = call.app.gateway.unsubscribed(&call.caller, &named, &call.head.options)? {
        return Box::pin(hear(call, topics)).await;
    }
    let deliveries = call.app.gateway.receive(&call.caller, named, &call.head.options).await?;
    let listed = call.head.options.max.is_some();
    deliver(call, deliveries, listed).await
}

/// Answers with messages, as a list if `listed`, and hands them over with the response.
pub async fn deliver(call: Box<Call>, deliveries: Vec<Delivery>, listed: bool) -> Result<Response> {
    let bytes = deliveries.iter().map(|delivery| delivery.message.footprint()).sum();
    let leased = call.head.options.lease.is_some();
    if let ([only], false) = (&deliveries[..], listed)
        && let Some(response) = as_sent(&call, enveloped(only, leased))
    {
        return Ok(hand_over(&call, deliveries, response));
    }
    compute(bytes, move || {
        let response =
            as_json(deliveries.iter().map(|d| enveloped(d, leased)), listed, Share::default());
        Ok(hand_over(&call, deliveries, response))
    })
    .await
}

/// From a topic with no subscription. Nothing is handed over, since reading removes nothing.
async fn hear(call: Box<Call>, topics: Pattern) -> Result<Response> {
    let Heard { entries, cursor } =
        call.app.gateway.hear(&call.caller, &topics, &call.head.options).await?;
    let place = [(headers::CURSOR, cursor.to_string())];
    let entries = match entries {
        Ok(entries) => entries,
        Err(gap) => return Ok((place, gap).into_response()),
    };
    let cursors: Vec<_> = entries.iter().map(|entry| entry.cursor.to_string()).collect();
    let listed = call.head.options.max.is_some();
    if let ([only], [cursor], false) = (&entries[..], &cursors[..], listed)
        && let Some(response) = as_sent(&call, only.envelope(cursor))
    {
        return Ok((place, response).into_response());
    }
    let bytes = entries.iter().map(|entry| entry.message.footprint()).sum();
    // A refusal from here on has no cursor, which would lead past these messages.
    let mut share = Share::default();
    call.app.copies.grow(&mut share, bytes).await?;
    compute(bytes, move || {
        let envelopes = zip(&entries, &cursors).map(|(entry, cursor)| entry.envelope(cursor));
        Ok((place, as_json(envelopes, listed, share)).into_response())
    })
    .await
}

/// The message's own body, unless its headers would be too long.
fn as_sent(call: &Call, only: Envelope<'_>) -> Option<Response> {
    let headers = headers::of_message(only, call.app.limits.response_header_bytes)?;
    Some(respond::inert(headers, only.message.body.clone()))
}

fn as_json<'a>(
    envelopes: impl Iterator<Item = Envelope<'a>> + Clone,
    listed: bool,
    share: Share,
) -> Response {
    match (envelopes.clone().next(), listed) {
        (None, _) => respond::no_content(),
        (Some(only), false) => {
            respond::inert(headers::of_envelope(only), share.attach(only.to_json()))
        }
        (Some(_), true) => respond::json(share.attach(envelope::write_list(envelopes, None))),
    }
}

fn enveloped(delivery: &Delivery, leased: bool) -> Envelope<'_> {
    let receipt = leased.then(|| delivery.claim.receipt().0.as_str());
    Envelope::delivered(&delivery.message, delivery.count, receipt)
}

fn hand_over(call: &Call, deliveries: Vec<Delivery>, response: Response) -> Response {
    let claims = deliveries.into_iter().map(|delivery| delivery.claim).collect();
    call.exchange.hand_over(claims, call.head.options.lease.is_some());
    response
}
