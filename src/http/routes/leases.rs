//! Acknowledging, releasing, extending and rejecting.

use axum::response::Response;
use utoipa::openapi::HttpMethod::Post;

use super::{Needs, Route};
use crate::broker::Receipt;
use crate::error::Result;
use crate::gateway::Action;
use crate::http::call::Call;
use crate::http::openapi::{Answer, Operation};
use crate::http::{cluster, respond};
use crate::offload::compute;
use crate::wire::documents::{Failure, Failures};
use crate::wire::options::Opt;
use crate::wire::{content, problem, read_receipts};

const ACTIONS: [(Action, &str, &str, &[Opt]); 4] = [
    (Action::Ack, "ack", "Remove a leased message", &[]),
    (Action::Release, "release", "Put a leased message back", &[Opt::Delay, Opt::Count]),
    (Action::Extend, "extend", "Change when a lease ends", &[Opt::Lease]),
    (Action::Reject, "reject", "Make a leased message a dead letter", &[Opt::Reason]),
];

pub fn routes() -> Vec<Route> {
    let both = |(action, name, summary, options)| {
        let one = Operation::new(Post, format!("/jms/{name}/{{receipt}}"), name, summary)
            .answer(Answer::new(204, "Done."));
        let summary = format!("{summary}, for each of many receipts");
        let many = Operation::new(Post, format!("/jms/{name}"), format!("{name}Many"), summary)
            .body(content::JSON, Some("Receipts"))
            .answer(Answer::new(200, "Done, but for those that are listed.").json("Failures"));
        [
            one.tag("Leases")
                .options(options)
                .to(Needs::Credential, move |call| settle_one(call, action)),
            many.tag("Leases")
                .options(options)
                .to(Needs::Credential, move |call| settle_many(call, action)),
        ]
    };
    ACTIONS.into_iter().flat_map(both).collect()
}

async fn settle_one(mut call: Box<Call>, action: Action) -> Result<Response> {
    call.ignore_body();
    call.app.gateway.settle_one(call.receipt(), action, &call.head.options).await?;
    Ok(respond::no_content())
}

async fn settle_many(mut call: Box<Call>, action: Action) -> Result<Response> {
    let limits = call.app.limits;
    let (body, _share) = call.body(limits.batch()).await?;
    let mut receipts = compute(body.len(), move || read_receipts(&body, &limits)).await?;
    let elsewhere = cluster::settle_elsewhere(&mut call, &mut receipts);
    let receipts: Vec<_> = receipts.into_iter().map(Receipt).collect();
    let failures = call.app.gateway.settle(&receipts, action, &call.head.options).await?;
    let failed = failures.into_iter().filter_map(|(index, error)| {
        let (_, code) = problem::status_and_code(error.kind);
        Some(Failure { receipt: receipts.get(index)?.0.clone(), code: code.to_owned() })
    });
    let mut failed: Vec<_> = failed.collect();
    failed.extend(elsewhere.await);
    Ok(respond::document(&Failures { failed }))
}
