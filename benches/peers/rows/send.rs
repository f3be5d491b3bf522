//! Sends and nothing else, from wrk.

use anyhow::{Result, ensure};

use super::{KIB, Row};
use crate::Bench;
use crate::load::{Tally, filler, wrk};
use crate::machine::MIB;
use crate::report::Line;
use crate::report::Target::AtLeast;
use crate::rounds::{Better, Contest};
use crate::servers::Kind::{self, Ceiling, Gateway, Queued, Webdis};
use crate::servers::gateway;

pub const MANY_CONNECTIONS: Row = Row {
    name: "send-64",
    method: "wrk on one thread. Every server syncs before it answers (Redis has `appendfsync \
             always`), and must then hold as many messages as it answered for.",
    run: |bench| {
        Box::pin(async move {
            let Contest { gateway, peers: [webdis, queued] } =
                durable(bench, [Webdis, Queued], KIB, 1, 64).await?;
            let line = || Line::new("send 1 KiB, 64 connections", gateway, "msg/s");
            Ok(vec![
                line().against_peer(webdis).must(AtLeast(1.3)).aim(AtLeast(2.0)),
                line().against_peer(queued).must(AtLeast(2.5)),
            ])
        })
    },
};

pub const ONE_CONNECTION: Row = Row {
    name: "send-1",
    method: "as `send-64`, so each message waits for a sync of its own.",
    run: |bench| {
        Box::pin(async move {
            let Contest { gateway, peers: [webdis] } = durable(bench, [Webdis], KIB, 1, 1).await?;
            let line = Line::new("send 1 KiB, 1 connection", gateway, "msg/s");
            Ok(vec![line.against_peer(webdis).must(AtLeast(1.0)).aim(AtLeast(1.3))])
        })
    },
};

pub const BATCHES: Row = Row {
    name: "send-batch",
    method: "as `send-64`; the gateway gets `batch=lines`, queued its MessagePack array.",
    run: |bench| {
        Box::pin(async move {
            let Contest { gateway, peers: [queued] } =
                durable(bench, [Queued], KIB, 100, 16).await?;
            let line = Line::new("send 100 × 1 KiB, 16 connections", gateway, "msg/s");
            Ok(vec![line.against_peer(queued).must(AtLeast(3.0)).aim(AtLeast(5.0))])
        })
    },
};

pub const LARGE: Row = Row {
    name: "send-large",
    method: "as `send-64`. A measurement ends early once it has taken 12 GB of disk.",
    run: |bench| {
        Box::pin(async move {
            const WORKLOAD: &str = "send 100 KiB, 16 connections";
            const BYTES: usize = 100 * KIB;
            let Contest { gateway, peers: [webdis] } =
                durable(bench, [Webdis], BYTES, 1, 16).await?;
            Ok(vec![
                Line::new(WORKLOAD, gateway, "msg/s").against_peer(webdis).must(AtLeast(2.0)),
                Line::new(WORKLOAD, gateway * BYTES as f64 / MIB, "MiB/s")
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
async fn durable<const PEERS: usize>(
    bench: &Bench,
    peers: [Kind; PEERS],
    bytes: usize,
    batch: usize,
    connections: usize,
) -> Result<Contest<PEERS>> {
    let body = filler(bytes);
    Contest::hold(bench, peers, Better::Higher, async |bench, server| {
        let request = server.send(&body, batch)?;
        let answers =
            wrk::repeat(server.port, &request, connections, bench.duration, server.directory())
                .await?;
        check_kept(server.stored().await?, answers, batch, connections)?;
        Ok(answers.rate() * batch as f64)
    })
    .await
}

async fn non_persistent(bench: &Bench) -> Result<Vec<Line>> {
    const CONNECTIONS: usize = 64;
    let request = gateway::post("production", "persistent=false&ttl=250ms", filler(KIB));
    let Contest { gateway, peers: [ceiling] } =
        Contest::hold(bench, [Ceiling], Better::Higher, async |bench, server| {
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
    let line = Line::new("non-persistent send, 1 KiB, 64 connections", gateway, "msg/s");
    Ok(vec![line.against(ceiling).must(AtLeast(0.6)).aim(AtLeast(0.85))])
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
