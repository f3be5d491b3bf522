//! Selectors on a long queue: neither a look-up by correlation id nor a repeated miss may scan it.

use std::cell::Cell;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::Row;
use super::backlog::{BODY_BYTES, Pair};
use crate::Bench;
use crate::load::http::{Connection, Request};
use crate::load::{MOST_STEPS, filler, median_micros};
use crate::report::Target::AtMost;
use crate::report::{Line, grouped};
use crate::servers::{Server, gateway};

/// A prime, so that stepping by it visits every message of the backlog once, in scattered order.
const STRIDE: usize = 104_729;
/// A round trip drifts by a third within seconds, which is more than this row is to tell.
const TURNS_A_ROUND: u32 = 30;

pub const ROW: Row = Row {
    name: "selector",
    method: "one connection; every message has a correlation id of its own. Each timed receive follows \
             an untimed send, and takes either that message or one from anywhere in the backlog. A poll \
             within twice an empty queue's time counts as not scanning. Each round is cut into 30 turns.",
    run: |bench| Box::pin(measure(bench)),
};

async fn measure(bench: &Bench) -> Result<Vec<Line>> {
    let messages = bench.scaled(1_000_000);
    let label = |what| format!("{} queued: {what}", grouped(messages));
    let body = &filler(BODY_BYTES);
    let pair = Pair::fill(bench, messages, |numbers| send(body, numbers)).await?;

    let turns = if bench.smoke { 1 } else { TURNS_A_ROUND };
    let bench =
        &Bench { duration: bench.duration / turns, rounds: bench.rounds * turns, ..bench.clone() };
    let next = Cell::new(messages);
    let newest =
        async |server: &Server| look_ups(bench, server, body, MOST_STEPS, &next, |sent| sent).await;
    let taken = Cell::new(0);
    let old = async |server: &Server| {
        let has_backlog = server.port == pair.long.port;
        let wanted = |sent| {
            if has_backlog { taken.replace(taken.get() + 1) * STRIDE % messages } else { sent }
        };
        look_ups(bench, server, body, messages / bench.rounds as usize, &next, wanted).await
    };
    let mut lines = vec![
        pair.compare(bench, label("the newest by correlation id, p50"), "µs", newest)
            .await?
            .must(AtMost(1.2)),
        pair.compare(bench, label("an old one by correlation id, p50"), "µs", old)
            .await?
            .must(AtMost(1.2)),
    ];

    let first = miss(&mut pair.long.connect().await?).await?;
    lines.push(Line::new(
        label("first poll that matches nothing"),
        first.as_secs_f64() * 1e3,
        "ms",
    ));
    let repeated = async |server: &Server| {
        let mut connection = server.connect().await?;
        median_micros(MOST_STEPS, bench.duration, async |_| miss(&mut connection).await).await
    };
    lines.push(
        pair.compare(bench, label("the same poll again, p50"), "µs", repeated)
            .await?
            .must(AtMost(2.0)),
    );
    pair.long.expect_stored(messages).await?;
    pair.empty.expect_stored(0).await?;
    Ok(lines)
}

/// Sends the `next` message, then times receiving the one that `wanted` picks, over and over.
async fn look_ups(
    bench: &Bench,
    server: &Server,
    body: &str,
    steps: usize,
    next: &Cell<usize>,
    wanted: impl Fn(usize) -> usize,
) -> Result<f64> {
    let mut connection = server.connect().await?;
    median_micros(steps, bench.duration, async |_| {
        let number = next.replace(next.get() + 1);
        connection.call(&send(body, number..number + 1)).await?;
        let id = correlation_id(wanted(number));
        let request = receive(&format!("JMSCorrelationID = '{id}'"));
        let start = Instant::now();
        let message = connection.call(&request).await?;
        let elapsed = start.elapsed();
        ensure!(message.header("jms-correlation-id")? == id, "asked for {id} and got another");
        Ok(elapsed)
    })
    .await
}

/// Times a poll that no index can answer and no message matches.
async fn miss(connection: &mut Connection) -> Result<Duration> {
    let request = receive("region LIKE '%nowhere%'");
    let start = Instant::now();
    ensure!(
        connection.call(&request).await?.status == 204,
        "a selector matched what it should not"
    );
    Ok(start.elapsed())
}

fn correlation_id(number: usize) -> String {
    format!("order-{number:010}")
}

fn send(body: &str, numbers: Range<usize>) -> Request {
    let envelope = |number| json!({ "body": body, "correlationId": correlation_id(number), "properties": { "region": "north" } });
    gateway::post("production", "batch=json", numbers.map(envelope).collect::<Value>().to_string())
}

fn receive(selector: &str) -> Request {
    gateway::receive(&format!(
        "wait=0&selector={}",
        utf8_percent_encode(selector, NON_ALPHANUMERIC)
    ))
}
