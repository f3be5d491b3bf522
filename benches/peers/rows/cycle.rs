//! A message's whole life: sent, leased and acknowledged.

use anyhow::Result;

use super::{KIB, Row};
use crate::Bench;
use crate::load::{self, MOST_STEPS, filler};
use crate::report::Line;
use crate::report::Target::AtLeast;
use crate::rounds::{Better, Contest};
use crate::servers::Kind::Queued;
use crate::servers::{Server, gateway, queued};

pub const SINGLE: Row = Row {
    name: "cycle-single",
    method: "each connection sends, leases and acknowledges in turn: three requests a cycle on both \
             servers, and the queue must end empty. queued also syncs each lease before it answers; \
             the gateway does not.",
    run: |bench| Box::pin(compare(bench, "send, lease, ack 1 KiB, 64 connections", 1, 64)),
};

pub const BATCHES: Row = Row {
    name: "cycle-batch",
    method: "as `cycle-single`, with 100 messages in each request.",
    run: |bench| Box::pin(compare(bench, "send, lease, ack 100 × 1 KiB, 16 connections", 100, 16)),
};

async fn compare(
    bench: &Bench,
    workload: &str,
    batch: usize,
    connections: usize,
) -> Result<Vec<Line>> {
    let body = filler(KIB);
    let Contest { gateway, peers: [queued] } =
        Contest::hold(bench, [Queued], Better::Higher, async |bench, server| {
            if server.kind != Queued {
                gateway::declare(&mut server.connect().await?).await?;
            }
            let rate = rate(bench, server, &body, batch, connections).await?;
            server.expect_stored(0).await?;
            Ok(rate)
        })
        .await?;
    let line = Line::new(workload, gateway, "msg/s").against_peer(queued);
    Ok(vec![line.must(AtLeast(2.5)).aim(AtLeast(4.0))])
}

/// Messages a second. A connection leases only as many as it has sent, so none finds the queue empty.
pub async fn rate(
    bench: &Bench,
    server: &Server,
    body: &str,
    batch: usize,
    connections: usize,
) -> Result<f64> {
    let send = server.send(body, batch)?;
    let lease = if server.kind == Queued { queued::lease(batch)? } else { gateway::lease(batch) };
    let connections = &mut server.connect_many(connections).await?;
    let cycles =
        load::repeat(connections, MOST_STEPS / batch, bench.duration, async |connection, _| {
            connection.call(&send).await?;
            match server.kind {
                Queued => queued::lease_and_ack(connection, &lease, batch).await,
                _ => gateway::lease_and_ack(connection, &lease, batch).await,
            }
        });
    Ok(cycles.await?.rate() * batch as f64)
}
