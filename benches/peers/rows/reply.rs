//! A blocking request, answered by a responder that also speaks HTTP.

use std::convert::Infallible;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::{KIB, Row};
use crate::Bench;
use crate::load::http::Request;
use crate::load::{MOST_STEPS, filler, median_micros};
use crate::report::Line;
use crate::report::Target::AtMost;
use crate::rounds::{Better, Contest};
use crate::servers::Kind::{Ceiling, Gateway};
use crate::servers::{Server, gateway};

pub const ROW: Row = Row {
    name: "request-reply",
    method: "one caller, and one responder that leases each request and echoes it through \
             `/jms/reply`; every reply is checked. The bare round trip is the caller's request alone.",
    run: |bench| Box::pin(compare(bench)),
};

async fn compare(bench: &Bench) -> Result<Vec<Line>> {
    let Contest { gateway, peers: [ceiling] } =
        Contest::hold(bench, [Ceiling], Better::Lower, async |bench, server| {
            tokio::select! {
                median = call(bench, server) => median,
                Err(error) = respond(server), if server.kind == Gateway => Err(error),
            }
        })
        .await?;
    let line = Line::new("request and reply, 1 KiB, p50", gateway, "µs");
    Ok(vec![line.against(ceiling).must(AtMost(5.0)).aim(AtMost(3.0))])
}

async fn call(bench: &Bench, server: &Server) -> Result<f64> {
    let mut caller = server.connect().await?;
    let padding = filler(KIB - 8);
    median_micros(MOST_STEPS, bench.duration, async |number| {
        let request = gateway::post("request", "", format!("{number:08}{padding}"));
        let start = Instant::now();
        let reply = caller.call(&request).await?;
        let elapsed = start.elapsed();
        ensure!(
            server.kind != Gateway || reply.body == request.body,
            "request {number} got another's reply"
        );
        Ok(elapsed)
    })
    .await
}

/// Runs until it is dropped.
async fn respond(server: &Server) -> Result<Infallible> {
    let mut responder = server.connect().await?;
    let receive = gateway::receive("lease=60s");
    loop {
        let request = responder.call(&receive).await?;
        let reply =
            Request::post(format!("/jms/reply/{}", request.header("jms-receipt")?), request.body);
        responder.call(&reply).await?;
    }
}
