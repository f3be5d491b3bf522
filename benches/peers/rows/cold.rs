//! Draining a backlog that is in no cache.

use std::fs::{self, File};
use std::time::Duration;

use anyhow::{Result, ensure};
use rustix::fs::{Advice, fadvise};

use super::{KIB, Row};
use crate::Bench;
use crate::load::http::{Connection, Request};
use crate::load::{self, filler};
use crate::report::{Line, grouped};
use crate::rounds::interleave;
use crate::servers::{Server, gateway};

pub const ROW: Row = Row {
    name: "cold",
    method: "1 KiB messages are sent to the queues in turn, and the system is told to drop the journal \
             from its page cache. Then 16 connections lease and acknowledge, one queue after another.",
    run: |bench| Box::pin(measure(bench)),
};

/// Sent together, so the messages of one queue lie this far apart.
const ROUND: usize = 1000;

async fn measure(bench: &Bench) -> Result<Vec<Line>> {
    let messages = bench.scaled(1_000_000);
    let mut lines = Vec::new();
    for (queues, batch, what) in [
        (1, 1, "one queue, singly"),
        (1, 100, "one queue, 100 at a time"),
        (100, 10, "100 queues, 10 at a time"),
    ] {
        let rates =
            interleave(bench, &[what], async |_| drain(bench, messages, queues, batch).await)
                .await?;
        let workload = format!("{} on disk: {what}", grouped(messages));
        lines.push(Line::new(workload, rates[0], "msg/s"));
    }
    Ok(lines)
}

async fn drain(bench: &Bench, messages: usize, queues: usize, batch: usize) -> Result<f64> {
    let server = Server::gateway(bench).await?;
    let connections = &mut server.connect_many(16).await?;
    let body = filler(KIB);
    let envelope =
        |n| serde_json::json!({ "destination": format!("queue/q{}", n % queues), "body": body });
    let sends = serde_json::json!({ "send": (0..ROUND).map(envelope).collect::<Vec<_>>() });
    let sends = Request::post("/jms/transaction", sends.to_string());
    let fill = async |connection: &mut Connection, _| connection.call(&sends).await.map(drop);
    load::repeat(connections, messages / ROUND, Duration::MAX, fill).await?;
    for file in fs::read_dir(server.directory().join("data"))? {
        fadvise(File::open(file?.path())?, 0, None, Advice::DontNeed)?;
    }

    let take = async |connection: &mut Connection, step: usize| {
        let max = if batch > 1 { format!("&max={batch}") } else { String::new() };
        let queue = step * batch / (messages / queues);
        let lease = format!("/jms/consumption/queue/q{queue}?wait=0&lease=60s{max}");
        gateway::lease_and_ack(connection, &Request::post(lease, ""), batch).await
    };
    let taken = load::repeat(connections, messages / batch, bench.duration, take).await?;
    ensure!(taken.count > 0, "nothing was received");
    Ok(taken.rate() * batch as f64)
}
