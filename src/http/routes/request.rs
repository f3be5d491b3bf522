//! Requests, replies, inboxes and pings.

use axum::response::Response;
use http::StatusCode;
use utoipa::openapi::HttpMethod::Post;

use super::{Needs, Right, Route, receive, send};
use crate::error::Result;
use crate::gateway::{Gateway, Outcome, Sent};
use crate::http::call::Call;
use crate::http::openapi::{Answer, Operation};
use crate::http::respond;
use crate::message::Address;
use crate::offload::compute;
use crate::wire::documents::Pong;
use crate::wire::options::Opt;
use crate::wire::{Submission, headers};

const REQUEST: &[Opt] = &Opt::of_message_and::<18>(&[
    Opt::Ack,
    Opt::Timeout,
    Opt::Key,
    Opt::ReplySuffix,
    Opt::Kind,
    Opt::Replies,
]);
const REPLY: &[Opt] = &Opt::of_message_and::<13>(&[Opt::Batch]);

pub fn routes() -> Vec<Route> {
    let operation =
        |path, id, summary| Operation::new(Post, path, id, summary).tag("Request and reply");
    let sent = Answer::new(202, "With `timeout=0`: sent, and not waited for.")
        .header("jms-message-id", "The id of the request.")
        .header("jms-correlation-id", "What its reply will carry, percent-encoded.")
        .header("jms-reply-to", "Where its reply will go.")
        .header("jms-key", "The key of that inbox, if it was created for this request.")
        .header("jms-duplicate", "True if this was a repeat.");
    let unanswered = || Answer::problem(504, "It was sent, and no reply came in time.");
    vec![
        operation("/jms/request/{address}", "request", "Send a request, and wait for its reply")
            .options(REQUEST)
            .idempotent()
            .message()
            .answer(receive::delivered("The reply. With `replies`, a list of envelopes."))
            .answer(sent)
            .answer(unanswered())
            .to(Needs::Grant(Right::Send), request),
        send::sending(operation("/jms/reply/{receipt}", "reply", "Reply to a leased request"))
            .options(REPLY)
            .to(Needs::Credential, reply),
        operation("/jms/inbox", "createInbox", "Create a temporary destination")
            .options(&[Opt::Idle, Opt::Kind])
            .answer(Answer::new(201, "Its address and its key.").json("NewInbox"))
            .to(Needs::Credential, create_inbox),
        operation("/jms/ping/{address}", "ping", "Ask whether anybody is receiving")
            .options(&[Opt::Timeout])
            .answer(Answer::new(200, "A receiver replied.").json("Pong"))
            .answer(unanswered())
            .to(Needs::Grant(Right::Send), ping),
    ]
}

async fn request(mut call: Box<Call>) -> Result<Response> {
    let address = Address::parse_encoded(&call.target)?;
    Gateway::add_request_defaults(&mut call.head.options);
    // From here on the broker's budgets count the body, so a long wait holds no share.
    let (call, commit) = {
        let (body, _share) = call.body(Submission::bound(&call.head, &call.app.limits)).await?;
        compute(body.len(), move || {
            let submission = Submission::of_send(address, &call.head, body, &call.app.limits)?;
            call.app.gateway.prepare(&call.caller, submission).map(|commit| (call, commit))
        })
        .await?
    };
    if call.head.options.timeout.is_none_or(|timeout| !timeout.is_zero()) {
        call.exchange.cancel_on_hangup();
    }
    match call.app.gateway.request(&call.caller, commit, &call.head.options).await? {
        Outcome::Replies(replies) => {
            let listed = call.head.options.replies.is_some();
            receive::deliver(call, replies, listed).await
        }
        Outcome::Sent(Sent { committed, correlation_id, reply_to, key }) => {
            let mut response = send::answer(committed, true);
            *response.status_mut() = StatusCode::ACCEPTED;
            response.headers_mut().extend(headers::of_request(&correlation_id, &reply_to, key));
            Ok(response)
        }
    }
}

async fn reply(mut call: Box<Call>) -> Result<Response> {
    let (app, receipt) = (call.app.clone(), call.receipt());
    let address = Gateway::stand_in_address(&receipt);
    let single = call.head.options.batch.is_none();
    let (body, _share) = call.body(Submission::bound(&call.head, &app.limits)).await?;
    let replies = compute(body.len(), move || {
        call.app.gateway.prepare(
            &call.caller,
            Submission::of_send(address, &call.head, body, &call.app.limits)?,
        )
    });
    Ok(send::answer(app.gateway.reply(receipt, replies.await?).await?, single))
}

async fn create_inbox(mut call: Box<Call>) -> Result<Response> {
    call.ignore_body();
    let inbox = call.app.gateway.create_inbox(&call.caller, &call.head.options).await?;
    let mut response = respond::document(&inbox);
    *response.status_mut() = StatusCode::CREATED;
    Ok(response)
}

async fn ping(mut call: Box<Call>) -> Result<Response> {
    call.ignore_body();
    call.exchange.cancel_on_hangup();
    let address = Address::parse_encoded(&call.target)?;
    let round_trip =
        call.app.gateway.ping(&call.caller, address, call.head.options.timeout).await?;
    let round_trip_ms = round_trip.as_micros() as f64 / 1000.0;
    Ok(respond::document(&Pong { alive: true, round_trip_ms }))
}
