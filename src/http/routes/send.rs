//! Sends, batches and transactions.

use axum::response::Response;
use bytes::Bytes;
use http::HeaderValue;
use http::header::CONTENT_TYPE;
use tokio::sync::SemaphorePermit;
use utoipa::openapi::HttpMethod::Post;

use super::{Needs, Right, Route};
use crate::broker::Committed;
use crate::error::Result;
use crate::http::call::Call;
use crate::http::openapi::{Answer, Operation};
use crate::http::respond;
use crate::message::{Address, Message};
use crate::offload::compute;
use crate::wire::options::Opt;
use crate::wire::{Bound, Submission, content, envelope, headers};

const SEND: &[Opt] = &Opt::of_message_and::<14>(&[Opt::Batch, Opt::Ack]);

pub fn routes() -> Vec<Route> {
    vec![
        sending(Operation::new(
            Post,
            "/jms/production/{address}",
            "send",
            "Send a message or a batch",
        ))
        .tag("Sending")
        .options(SEND)
        .to(Needs::Grant(Right::Send), send),
        Operation::new(Post, "/jms/transaction", "transact", "Send and acknowledge, all or none")
            .tag("Sending")
            .idempotent()
            .body(content::JSON, Some("Transaction"))
            .answer(stored(Answer::new(200, "All of it is done.")))
            .to(Needs::Grant(Right::Send), transact),
    ]
}

/// Adds the bodies and the answer of a send.
pub fn sending(operation: Operation) -> Operation {
    let answer =
        Answer::new(200, "Stored, and synced if persistent. Only a batch's answer has a body.")
            .content(content::TEXT, None)
            .header("jms-message-id", "The id of a single message.");
    operation.idempotent().message().answer(stored(answer))
}

fn stored(answer: Answer) -> Answer {
    answer.json("Sent").header("jms-duplicate", "True if this was a repeat.")
}

async fn send(call: Box<Call>) -> Result<Response> {
    let address = Address::parse_encoded(&call.target)?;
    let single = call.head.options.batch.is_none();
    let bound = Submission::bound(&call.head, &call.app.limits);
    let read = |call: &Call, body| Submission::of_send(address, &call.head, body, &call.app.limits);
    Ok(answer(commit(call, bound, single, read).await?, single))
}

async fn transact(call: Box<Call>) -> Result<Response> {
    let bound = call.app.limits.batch();
    let read =
        |call: &Call, body: Bytes| Submission::of_transaction(&call.head, &body, &call.app.limits);
    Ok(answer(commit(call, bound, false, read).await?, false))
}

async fn commit(
    mut call: Box<Call>,
    bound: Bound,
    single: bool,
    read: impl FnOnce(&Call, Bytes) -> Result<Submission> + Send + 'static,
) -> Result<Committed> {
    let (body, _share) = call.body(bound).await?;
    let app = call.app.clone();
    let room = match single {
        true => None,
        false => {
            Box::pin(app.bodies.make_room_for_batch(&body, app.limits.batch_entries().most)).await
        }
    };
    let messages = room.as_ref().map_or(1, SemaphorePermit::num_permits);
    let bytes = body.len() + messages * size_of::<Message>();
    let commit =
        compute(bytes, move || call.app.gateway.prepare(&call.caller, read(&call, body)?)).await?;
    app.gateway.commit(commit).await
}

pub fn answer(Committed { ids, duplicate }: Committed, single: bool) -> Response {
    let mut response = if single {
        let mut response = Response::default();
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, const { HeaderValue::from_static(content::TEXT) });
        headers.insert(headers::MESSAGE_ID, headers::of_id(ids.first));
        response
    } else {
        respond::json(envelope::write_ids(ids))
    };
    if duplicate {
        response.headers_mut().insert(headers::DUPLICATE, HeaderValue::from_static("true"));
    }
    response
}
