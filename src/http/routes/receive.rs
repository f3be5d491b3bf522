//! Receives.

use axum::response::Response;
use utoipa::openapi::HttpMethod::Post;

use super::{Needs, Right, Route};
use crate::broker::Delivery;
use crate::error::Result;
use crate::http::call::{Call, compute};
use crate::http::openapi::{Answer, Operation};
use crate::http::respond;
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
                Opt::Key,
            ])
            .answer(delivered("The message. With `max`, a list of envelopes."))
            .answer(Answer::new(204, "No message came in time."))
            .to(Needs::Grant(Right::Receive), receive),
    ]
}

pub fn delivered(about: &str) -> Answer {
    let message =
        Answer::new(200, &format!("{about} If its headers would be too long, one envelope."))
            .content("*/*", None)
            .json("ReceiveBody")
            .content(content::ENVELOPE, Some("Envelope"));
    headers::OF_MESSAGES.iter().fold(message, |answer, (name, about)| answer.header(name, about))
}

async fn receive(mut call: Box<Call>) -> Result<Response> {
    call.ignore_body();
    call.exchange.cancel_on_hangup();
    let deliveries =
        call.app.gateway.receive(&call.caller, call.source()?, &call.head.options).await?;
    let listed = call.head.options.max.is_some();
    deliver(call, deliveries, listed).await
}

/// Answers with messages, as a list if `listed`, and hands them over with the response.
pub async fn deliver(call: Box<Call>, deliveries: Vec<Delivery>, listed: bool) -> Result<Response> {
    let bytes = deliveries.iter().map(|delivery| delivery.message.footprint()).sum();
    let leased = call.head.options.lease.is_some();
    if let ([only], false) = (&deliveries[..], listed)
        && let Some(headers) =
            headers::of_message(enveloped(only, leased), call.app.limits.response_header_bytes)
    {
        let response = respond::inert(headers, only.message.body.clone());
        return Ok(hand_over(&call, deliveries, response));
    }
    compute(bytes, move || {
        let envelopes = deliveries.iter().map(|delivery| enveloped(delivery, leased));
        let response = match (envelopes.clone().next(), listed) {
            (None, _) => respond::no_content(),
            (Some(only), false) => respond::inert(headers::of_envelope(only), only.to_json()),
            (Some(_), true) => respond::json(envelope::write_list(envelopes, None)),
        };
        Ok(hand_over(&call, deliveries, response))
    })
    .await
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
