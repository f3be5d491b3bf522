//! Tickets for event streams.

use axum::response::Response;
use utoipa::openapi::HttpMethod::Post;

use super::{Needs, Right, Route};
use crate::error::Result;
use crate::http::call::Call;
use crate::http::openapi::{Answer, Operation};
use crate::http::respond;
use crate::wire::documents::Ticket;
use crate::wire::options::Opt;

pub fn routes() -> Vec<Route> {
    let about = "Good for an hour, or until the credential expires or the gateway restarts.";
    vec![
        Operation::new(Post, "/jms/ticket/{address}", "ticket", "Get a ticket for an event stream")
            .tag("Receiving")
            .options(&[Opt::Subscription, Opt::Key])
            .answer(Answer::new(200, about).json("Ticket"))
            .to(Needs::Grant(Right::Receive), issue),
    ]
}

async fn issue(mut call: Box<Call>) -> Result<Response> {
    call.ignore_body();
    let ticket = call.app.gateway.issue_ticket(&call.caller, call.source()?, &call.head.options)?;
    Ok(respond::document(&Ticket { ticket }))
}
