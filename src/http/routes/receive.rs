//! Receives.

use axum::response::Response;
use utoipa::openapi::HttpMethod::Post;

use super::Route;
use crate::broker::Delivery;
use crate::error::Result;
use crate::http::call::{Call, compute};
use crate::http::openapi::{Answer, Operation};
use crate::http::respond;
use crate::wire::envelope::{self, Envelope};
use crate::wire::options::Opt;
use crate::wire::{content, headers};

pub fn routes() -> Vec<Route> {
    let about = "The message. With `max`, a list of envelopes. If its headers would be too long, \
                 one envelope.";
    let message = Answer::new(200, about)
        .content("*/*", None)
        .json("ReceiveBody")
        .content(content::ENVELOPE, Some("Envelope"));
    let message = headers::OF_MESSAGES
        .iter()
        .fold(message, |answer, (name, about)| answer.header(name, about));
    vec![
        Operation::new(Post, "/jms/consumption/{address}", "receive", "Wait for messages")
            .tag("Receiving")
            .options(&[Opt::Wait, Opt::Selector, Opt::Lease, Opt::Max, Opt::Ack, Opt::Subscription])
            .answer(message)
            .answer(Answer::new(204, "No message came in time."))
            .to(receive),
    ]
}

async fn receive(mut call: Box<Call>) -> Result<Response> {
    call.ignore_body();
    call.exchange.cancel_on_hangup();
    let deliveries = call.app.gateway.receive(call.source()?, &call.head.options).await?;
    let bytes = deliveries.iter().map(|delivery| delivery.message.footprint()).sum();
    let leased = call.head.options.lease.is_some();
    if let ([only], None) = (&deliveries[..], call.head.options.max)
        && let Some(headers) =
            headers::of_message(enveloped(only, leased), call.app.limits.response_header_bytes)
    {
        let response = respond::inert(headers, only.message.body.clone());
        return Ok(hand_over(&call, deliveries, response));
    }
    compute(bytes, move || {
        let envelopes = deliveries.iter().map(|delivery| enveloped(delivery, leased));
        let response = match (envelopes.clone().next(), call.head.options.max) {
            (None, _) => respond::no_content(),
            (Some(only), None) => respond::inert(headers::of_envelope(only), only.to_json()),
            (Some(_), Some(_)) => respond::json(envelope::write_list(envelopes, None)),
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
