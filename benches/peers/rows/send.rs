//! Sends and nothing else, from wrk.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::{KIB, Row};
use crate::Bench;
use crate::load::{Tally, filler, wrk};
use crate::machine::MIB;
use crate::report::Line;
use crate::report::Target::AtLeast;
use crate::rounds::Contest;
use crate::servers::Kind::{self, Ceiling, Gateway, Queued, Webdis};
use crate::servers::gateway;

/// Requests this large can keep the disk busy, so their rows end early rather than fill it.
const DISK_BOUND_REQUEST: usize = 64 * KIB;
const DISK_BUDGET: f64 = 12e9;

pub const MANY_CONNECTIONS: Row = Row {
    name: "send-64",
    method: "wrk on one thread. Every server syncs before it answers (Redis with `appendfsync \
             always`, queued with no sync delay), and must then hold as many messages as it answered for.",
    run: |bench| {
        Box::pin(async move {
            let sends = durable(bench, &[Webdis, Queued], KIB, 1, 64).await?;
            let line = |peer| {
                Line::new("send 1 KiB, 64 connections", sends.gateway, "msg/s")
                    .against(sends.best(peer, f64::max))
            };
            Ok(vec![
                line(Webdis).must(AtLeast(1.3)).aim(AtLeast(2.0)),
                line(Queued).must(AtLeast(2.5)),
            ])
        })
    },
};

pub const ONE_CONNECTION: Row = Row {
    name: "send-1",
    method: "as `send-64`, so each message waits for a sync of its own.",
    run: |bench| {
        Box::pin(async move {
            let sends = durable(bench, &[Webdis], KIB, 1, 1).await?;
            let line = Line::new("send 1 KiB, 1 connection", sends.gateway, "msg/s");
            Ok(vec![
                line.against(sends.best(Webdis, f64::max)).must(AtLeast(1.0)).aim(AtLeast(1.3)),
            ])
        })
    },
};

pub const BATCHES: Row = Row {
    name: "send-batch",
    method: "as `send-64`; the gateway gets `batch=lines`, queued its MessagePack array.",
    run: |bench| {
        Box::pin(async move {
            let sends = durable(bench, &[Queued], KIB, 100, 16).await?;
            let line = Line::new("send 100 × 1 KiB, 16 connections", sends.gateway, "msg/s");
            Ok(vec![
                line.against(sends.best(Queued, f64::max)).must(AtLeast(3.0)).aim(AtLeast(5.0)),
            ])
        })
    },
};

pub const LARGE: Row = Row {
    name: "send-large",
    method: "as `send-64`. This row and `send-batch` last no longer than the disk needs to write 12 GB.",
    run: |bench| {
        Box::pin(async move {
            const WORKLOAD: &str = "send 100 KiB, 16 connections";
            const BYTES: usize = 100 * KIB;
            let sends = durable(bench, &[Webdis], BYTES, 1, 16).await?;
            Ok(vec![
                Line::new(WORKLOAD, sends.gateway, "msg/s")
                    .against(sends.best(Webdis, f64::max))
                    .must(AtLeast(2.0)),
                Line::new(WORKLOAD, sends.gateway * BYTES as f64 / MIB, "MiB/s")
                    .against(("direct writes", bench.disk.bytes_a_second / MIB))
                    .aim(AtLeast(0.7)),
            ])
        })
    },
};

pub const NON_PERSISTENT: Row = Row {
    name: "send-non-persistent",
    method: "both servers get the same request from wrk. Nobody receives, so messages have \
             `ttl=250ms` to stay within the gateway's memory budget, and its figure includes expiring them.",
    run: |bench| Box::pin(non_persistent(bench)),
};

/// Messages a second.
async fn durable(
    bench: &Bench,
    peers: &[Kind],
    bytes: usize,
    batch: usize,
    connections: usize,
) -> Result<Contest> {
    let body = filler(bytes);
    let duration = match bytes * batch {
        ..DISK_BOUND_REQUEST => bench.duration,
        _ => bench.duration.min(Duration::from_secs_f64(DISK_BUDGET / bench.disk.bytes_a_second)),
    };
    Contest::hold(bench, peers, async |server| {
        let request = server.send(&body, batch)?;
        let answers =
            wrk::repeat(server.port, &request, connections, duration, server.directory()).await?;
        check_kept(server.stored().await?, answers, batch, connections)?;
        Ok(answers.rate() * batch as f64)
    })
    .await
}

async fn non_persistent(bench: &Bench) -> Result<Vec<Line>> {
    const CONNECTIONS: usize = 64;
    let request = gateway::post("production", "persistent=false&ttl=250ms", filler(KIB));
    let sends = Contest::hold(bench, &[Ceiling], async |server| {
        let load =
            wrk::repeat(server.port, &request, CONNECTIONS, bench.duration, server.directory());
        if server.kind != Gateway {
            return Ok(load.await?.rate());
        }
        gateway::declare(&mut server.connect().await?).await?;
        let answers = load.await?;
        let sent = gateway::statistic(&mut server.connect().await?, &["sent"]).await?;
        check_kept(sent, answers, 1, CONNECTIONS)?;
        Ok(answers.rate())
    })
    .await?;
    let line = Line::new("non-persistent send, 1 KiB, 64 connections", sends.gateway, "msg/s");
    Ok(vec![line.against(sends.best(Ceiling, f64::max)).must(AtLeast(0.6)).aim(AtLeast(0.85))])
}

/// The server may also have kept the requests whose answers wrk did not stay for.
fn check_kept(kept: usize, answers: Tally, batch: usize, connections: usize) -> Result<()> {
    let expected = answers.count * batch..=(answers.count + connections) * batch;
    ensure!(
        expected.contains(&kept),
        "it kept {kept} messages, but its answers promised {expected:?}"
    );
    Ok(())
}
