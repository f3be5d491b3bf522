//! What each feature and each size of body costs, beside the plain case.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{KIB, Row};
use crate::Bench;
use crate::load::http::{Connection, Request};
use crate::load::{self, MOST_STEPS, filler};
use crate::machine::MIB;
use crate::report::Line;
use crate::rounds::interleave;
use crate::servers::{Server, gateway};

const CONNECTIONS: usize = 64;

pub const SIZES: Row = Row {
    name: "sizes",
    method: "the cycle of `cycle-single`, on 64 connections up to 64 KiB and on 4 above.",
    run: |bench| Box::pin(sizes(bench)),
};

pub const FEATURES: Row = Row {
    name: "features",
    method: "the cycle of `cycle-single`, with one thing changed. What waits in a queue beforehand \
             is never delivered. Of the subscriptions, each cycle reads one.",
    run: |bench| Box::pin(features(bench)),
};

/// A cycle. `{n}` in a path stands for the cycle's number, modulo `spread`.
#[derive(Clone, Copy)]
struct Case {
    name: &'static str,
    send: &'static str,
    lease: &'static str,
    spread: usize,
    /// A path, and how many times it is asked beforehand, with 1,000 lines if it is a batch.
    prepare: (&'static str, usize),
    body_bytes: usize,
}

const PLAIN: Case = Case {
    name: "plain",
    send: "queue/q?",
    lease: "queue/q?",
    spread: 1,
    prepare: ("", 0),
    body_bytes: KIB,
};

const CASES: [Case; 9] = [
    Case {
        name: "10,000 queues",
        send: "queue/q{n}?",
        lease: "queue/q{n}?",
        spread: 10_000,
        ..PLAIN
    },
    Case { name: "50 properties", send: "queue/q?{properties}", ..PLAIN },
    Case { name: "10 priorities", send: "queue/q?priority={n}", spread: 10, ..PLAIN },
    Case { name: "1,000 groups", send: "queue/q?group=g{n}", spread: 1000, ..PLAIN },
    Case {
        name: "64 selectors",
        send: "queue/q?property.shard={n}",
        lease: "queue/q?selector=shard='{n}'",
        spread: 64,
        ..PLAIN
    },
    Case {
        name: "a correlation id each",
        send: "queue/q?correlation-id={n}",
        lease: "queue/q?selector=JMSCorrelationID='{n}'",
        spread: MOST_STEPS,
        ..PLAIN
    },
    Case {
        name: "1,000,000 delayed",
        prepare: ("/jms/production/queue/q?batch=lines&delay=1{n}h", 1000),
        ..PLAIN
    },
    Case {
        name: "100 subscriptions",
        send: "topic/t?",
        lease: "topic/t?subscription=s{n}",
        spread: 100,
        prepare: ("/jms/consumption/topic/t?wait=0&subscription=s{n}", 100),
        ..PLAIN
    },
    Case {
        name: "10,000 wildcard subscriptions",
        send: "topic/t.{n}.x?",
        lease: "topic/t.{n}.*?subscription=s",
        spread: 10_000,
        prepare: ("/jms/consumption/topic/t.{n}.*?wait=0&subscription=s", 10_000),
        ..PLAIN
    },
];

impl std::fmt::Display for Case {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

async fn features(bench: &Bench) -> Result<Vec<Line>> {
    let cases = [&[PLAIN][..], &CASES].concat();
    let rates = interleave(bench, &cases, async |case| case.rate(bench).await).await?;
    let line = |(case, rate): (&Case, &f64)| {
        Line::new(format!("cycle with {case}"), *rate, "msg/s").against(("plain", rates[0]))
    };
    Ok(cases.iter().zip(&rates).skip(1).map(line).collect())
}

async fn sizes(bench: &Bench) -> Result<Vec<Line>> {
    let cases = [("0 bytes", 0), ("64 KiB", 64 * KIB), ("1 MiB", KIB << 10), ("16 MiB", KIB << 14)]
        .map(|(name, body_bytes)| Case { name, body_bytes, ..PLAIN });
    let rates = interleave(bench, &cases, async |case| case.rate(bench).await).await?;
    let line = |(case, rate): (&Case, f64)| match case.body_bytes {
        0 => Line::new(format!("cycle of {case}"), rate, "msg/s"),
        bytes => Line::new(format!("cycle of {case}"), rate * bytes as f64 / MIB, "MiB/s"),
    };
    Ok(cases.iter().zip(rates).map(line).collect())
}

impl Case {
    async fn rate(&self, bench: &Bench) -> Result<f64> {
        let server = Server::gateway(bench).await?;
        let count = if self.body_bytes > 64 * KIB { 4 } else { CONNECTIONS };
        let connections = &mut server.connect_many(count).await?;
        let numbered = |path: &str, number: usize| path.replace("{n}", &number.to_string());

        let (path, times) = self.prepare;
        let lines = if path.contains("batch") { "later\n".repeat(1000) } else { String::new() };
        load::repeat(connections, times, Duration::MAX, async |connection, number| {
            connection.call(&Request::post(numbered(path, number), &*lines)).await.map(drop)
        })
        .await?;

        let properties: Vec<_> = (0..50).map(|n| format!("property.name{n}=value{n}")).collect();
        let send = format!("/jms/production/{}", self.send);
        let send = send.replace("{properties}", &properties.join("&"));
        let lease = format!("/jms/consumption/{}&lease=60s", self.lease);
        let body = filler(self.body_bytes);
        let cycle = async |connection: &mut Connection, number: usize| {
            let number = number % self.spread;
            connection.call(&Request::post(numbered(&send, number), &*body)).await?;
            let lease = Request::post(numbered(&lease, number), "");
            gateway::lease_and_ack(connection, &lease, 1).await
        };
        let cycles = load::repeat(connections, MOST_STEPS, bench.duration, cycle).await;
        let cycles = cycles.map_err(|error| server.with_log(error)).context(self.name)?;
        ensure!(cycles.count > 0, "no cycle was made");
        Ok(cycles.rate())
    }
}
