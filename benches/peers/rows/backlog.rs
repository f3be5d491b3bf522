//! What a very long queue costs: in rates, in memory, and in time to recover.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::{Row, cycle};
use crate::Bench;
use crate::load::http::Request;
use crate::load::{self, MOST_STEPS, Tally, filler};
use crate::report::Target::{AtLeast, AtMost};
use crate::report::{Line, grouped};
use crate::rounds::{interleave, median};
use crate::servers::{Server, gateway};

pub const BODY_BYTES: usize = 100;
const CONNECTIONS: usize = 64;
pub const FILL_BATCH: usize = 5000;
const LONGEST_FILL: Duration = Duration::from_secs(600);
/// Sends and receives alternate in bursts this long, so that both queues keep their length.
const BURST: usize = 10_000;

pub const ROW: Row = Row {
    name: "backlog",
    method: "100-byte messages, one a request on 64 connections, against a second gateway with an \
             empty queue. Sends and receives alternate in bursts of 10,000 and are timed apart. Memory \
             is the whole resident set, caches included. Restarts find the journal in the page cache, \
             if it was written or read through it.",
    run: |bench| Box::pin(measure(bench)),
};

/// A gateway with a long queue, and one with an empty queue to compare it with.
pub struct Pair {
    pub long: Server,
    pub empty: Server,
}

impl Pair {
    /// `batch` makes the request that sends the messages with the given numbers.
    pub async fn fill(
        bench: &Bench,
        messages: usize,
        batch: impl Fn(Range<usize>) -> Request,
    ) -> Result<Self> {
        let pair =
            Self { long: Server::gateway(bench).await?, empty: Server::gateway(bench).await? };
        gateway::declare(&mut pair.empty.connect().await?).await?;
        let connections = &mut pair.long.connect_many(2).await?;
        let batches = messages.div_ceil(FILL_BATCH);
        let filled =
            load::repeat(connections, batches, LONGEST_FILL, async |connection, number| {
                let first = number * FILL_BATCH;
                connection.call(&batch(first..messages.min(first + FILL_BATCH))).await.map(drop)
            })
            .await?;
        eprintln!("  filled in {:.1?}", filled.elapsed);
        pair.long.expect_stored(messages).await?;
        Ok(pair)
    }

    /// A line with the long queue's figure against the empty one's.
    pub async fn compare(
        &self,
        bench: &Bench,
        workload: String,
        unit: &'static str,
        measure: impl AsyncFn(&Server) -> Result<f64>,
    ) -> Result<Line> {
        eprintln!(" {workload}");
        let medians = interleave(bench, &["long", "empty"], async |&queue| {
            let server = if queue == "long" { &self.long } else { &self.empty };
            measure(server).await.map_err(|error| server.with_log(error))
        })
        .await?;
        Ok(Line::new(workload, medians[0], unit).against(("empty queue", medians[1])))
    }
}

async fn measure(bench: &Bench) -> Result<Vec<Line>> {
    let messages = bench.scaled(10_000_000);
    let label = |what| format!("{} queued: {what}", grouped(messages));
    let body = &filler(BODY_BYTES);
    let mut pair =
        Pair::fill(bench, messages, |numbers| gateway::send(body, numbers.len())).await?;
    let memory = |what, server: &Server| {
        let line =
            Line::new(label(what), server.process.resident_bytes()? / messages as f64, "bytes");
        anyhow::Ok(line.must(AtMost(100.0)).aim(AtMost(48.0)))
    };
    let mut lines = vec![memory("memory a message", &pair.long)?];

    let mut recoveries = Vec::new();
    for _ in 0..bench.rounds {
        pair.long.crash_and_restart(bench).await?;
        pair.long.expect_stored(messages).await?;
        eprintln!("  ready in {:.1?}", pair.long.time_to_ready);
        recoveries.push(pair.long.time_to_ready.as_secs_f64());
    }
    let recovery = Line::new(label("ready after `kill -9`"), median(recoveries), "s");
    lines.push(recovery.must(AtMost(10.0)).aim(AtMost(2.0)));
    lines.push(memory("memory a message, after that", &pair.long)?);

    let sends = async |server: &Server| Ok(bursts(bench, server, body).await?.sends.rate());
    let receives = async |server: &Server| Ok(bursts(bench, server, body).await?.receives.rate());
    let cycles = async |server: &Server| cycle::rate(bench, server, body, 1, CONNECTIONS).await;
    let rates = [
        pair.compare(bench, label("send"), "msg/s", sends).await?,
        pair.compare(bench, label("receive"), "msg/s", receives).await?,
        pair.compare(bench, label("send, lease, ack"), "msg/s", cycles).await?,
    ];
    lines.extend(rates.map(|line| line.must(AtLeast(0.8))));
    pair.long.expect_stored(messages).await?;
    pair.empty.expect_stored(0).await?;
    Ok(lines)
}

#[derive(Default)]
struct Bursts {
    sends: Tally,
    receives: Tally,
}

async fn bursts(bench: &Bench, server: &Server, body: &str) -> Result<Bursts> {
    let (send, receive) = (gateway::send(body, 1), gateway::receive("wait=0"));
    let connections = &mut server.connect_many(CONNECTIONS).await?;
    let burst = bench.scaled(BURST);
    let mut total = Bursts::default();
    while total.sends.count < MOST_STEPS
        && total.sends.elapsed + total.receives.elapsed < bench.duration
    {
        total.sends += load::repeat(connections, burst, Duration::MAX, async |connection, _| {
            connection.call(&send).await.map(drop)
        })
        .await?;
        total.receives += load::repeat(connections, burst, Duration::MAX, async |connection, _| {
            ensure!(
                connection.call(&receive).await?.body == body.as_bytes(),
                "a receive missed its message"
            );
            Ok(())
        })
        .await?;
    }
    Ok(total)
}
