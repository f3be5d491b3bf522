//! Browsing, and managing destinations.

use axum::response::Response;
use utoipa::openapi::HttpMethod::{Delete, Get, Post, Put};

use super::{Needs, Right, Route};
use crate::broker::{Browsed, MessageState};
use crate::error::{Kind, Result};
use crate::http::budget::Share;
use crate::http::call::Call;
use crate::http::openapi::{Answer, Operation};
use crate::http::respond;
use crate::offload::compute;
use crate::wire::content;
use crate::wire::documents::{self, Count};
use crate::wire::envelope::{self, Envelope};
use crate::wire::options::Opt;

const DESTINATION: &str = "/jms/destinations/{address}";

pub fn routes() -> Vec<Route> {
    let operation =
        |method, path, id, summary| Operation::new(method, path, id, summary).tag("Managing");
    let described = || Answer::new(200, "Its settings and its state.").json("Destination");
    let counted = || Answer::new(200, "Done. Leased messages are left alone.").json("Count");
    vec![
        operation(Get, "/jms/browse/{address}", "browse", "Look at messages, and change nothing")
            .options(&[Opt::Selector, Opt::Max, Opt::After, Opt::Subscription, Opt::Key])
            .answer(Answer::new(200, "A page of messages, 100 by default.").json("Messages"))
            .to(Needs::Grant(Right::Receive), browse),
        operation(Get, "/jms/destinations", "list", "List destinations")
            .options(&[Opt::Prefix, Opt::Max, Opt::After])
            .answer(Answer::new(200, "A page of them, 100 by default.").json("Destinations"))
            .to(Needs::Credential, list),
        operation(Get, DESTINATION, "describe", "Describe a destination")
            .options(&[Opt::Subscription, Opt::Key])
            .answer(described())
            .to(Needs::Grant(Right::Monitor), describe),
        operation(Put, DESTINATION, "declare", "Create a destination, or change its settings")
            .options(&[Opt::Subscription, Opt::Selector, Opt::Key])
            .body(content::JSON, Some("Settings"))
            .answer(described())
            .to(Needs::Grant(Right::Manage), declare),
        operation(Delete, DESTINATION, "delete", "Delete a destination")
            .options(&[Opt::Force, Opt::Subscription, Opt::Key])
            .answer(Answer::new(204, "Deleted."))
            .to(Needs::Grant(Right::Manage), delete),
        operation(Post, "/jms/purge/{address}", "purge", "Remove messages")
            .options(&[Opt::SweepSelector, Opt::Subscription, Opt::Key])
            .answer(counted())
            .to(Needs::Grant(Right::Manage), purge),
        operation(Post, "/jms/move/{address}", "move", "Move messages to another queue")
            .options(&[Opt::To, Opt::SweepSelector, Opt::MaxMoved, Opt::Subscription, Opt::Key])
            .answer(counted())
            .to(Needs::Grant(Right::Manage), move_messages),
    ]
}

async fn browse(call: Box<Call>) -> Result<Response> {
    let page = call.app.gateway.browse(&call.caller, call.source()?, &call.head.options).await?;
    let bytes = page.items.iter().map(|browsed| browsed.message.footprint()).sum();
    // To wait for room would be to hold the page uncounted.
    let mut share = Share::default();
    call.app.copies.grow_now(&mut share, bytes)?;
    let write =
        move || Ok(envelope::write_list(page.items.iter().map(enveloped), page.next.as_deref()));
    Ok(respond::json(share.attach(compute(bytes, write).await?)))
}

fn enveloped(browsed: &Browsed) -> Envelope<'_> {
    let (state, lease_ends) = match browsed.state {
        MessageState::Ready => ("ready", None),
        MessageState::Delayed => ("delayed", None),
        MessageState::Leased { ends } => ("leased", ends),
    };
    let envelope = Envelope::delivered(&browsed.message, browsed.count, None);
    Envelope { state: Some(state), lease_ends, ..envelope }
}

async fn list(call: Box<Call>) -> Result<Response> {
    Ok(respond::document(&call.app.gateway.list(&call.caller, &call.head.options).await?))
}

async fn describe(call: Box<Call>) -> Result<Response> {
    Ok(respond::document(
        &call.app.gateway.describe(&call.caller, call.source()?, &call.head.options).await?,
    ))
}

async fn declare(mut call: Box<Call>) -> Result<Response> {
    let source = call.source()?;
    let (body, _share) = call.body(call.app.limits.message()).await?;
    let settings = compute(body.len(), move || documents::read(&body)).await?;
    Ok(respond::document(
        &call.app.gateway.declare(&call.caller, source, &call.head.options, settings).await?,
    ))
}

async fn delete(mut call: Box<Call>) -> Result<Response> {
    refuse_body(&mut call).await?;
    call.app.gateway.delete(&call.caller, call.source()?, &call.head.options).await?;
    Ok(respond::no_content())
}

async fn purge(mut call: Box<Call>) -> Result<Response> {
    refuse_body(&mut call).await?;
    let count = call.app.gateway.purge(&call.caller, call.source()?, &call.head.options).await?;
    Ok(respond::document(&Count { count }))
}

async fn move_messages(mut call: Box<Call>) -> Result<Response> {
    refuse_body(&mut call).await?;
    let count =
        call.app.gateway.move_messages(&call.caller, call.source()?, &call.head.options).await?;
    Ok(respond::document(&Count { count }))
}

/// To ignore the body of `curl -d selector=…` would be to take every message.
async fn refuse_body(call: &mut Call) -> Result<()> {
    let (body, _share) = call.body(call.app.limits.message()).await?;
    if matches!(body.trim_ascii(), b"" | b"{}") {
        return Ok(());
    }
    Err(Kind::BadBody.because("this route takes no body; put its options in the query"))
}
