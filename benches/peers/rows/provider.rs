//! Through the gateway to an outside broker, beside that broker's own Java client.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::{KIB, Row};
use crate::Bench;
use crate::load::http::{Connection, Request};
use crate::load::{self, MOST_STEPS, Tally, filler};
use crate::report::Line;
use crate::report::Target::AtLeast;
use crate::rounds::median;
use crate::servers::gateway;
use crate::servers::provider::{Provider, Servlet};

const CONNECTIONS: usize = 64;
/// Its rate doubles over about this long, while the JVM compiles it.
const SERVLET_WARM_UP: Duration = Duration::from_secs(20);
/// The brokers and their clients need about this many for the same.
const WARM_UP_ROUNDS: u32 = 3;

pub const ARTEMIS: Row = Row {
    name: "provider-artemis",
    method: "one broker serves both in turn, after three rounds that warm the JVMs up. Each sends \
             persistent messages, one at a time on each of 64 connections, and then receives them all. Java \
             has a prefetch of 1 and waits for each ack; HTTP clients lease, and give `ack` with \
             their next receive. The gateway's figures include its clients' share of the cores. \
             ActiveMQ's REST servlet (6.1.8) runs inside a second ActiveMQ with a 4 GB heap, and \
             each of its connections keeps a session; it is warmed up for 20 s more. It has no \
             leases, so only sends are compared with it. Artemis's journal is tuned to the disk, as \
             `artemis create` does.",
    run: |bench| Box::pin(compare(bench, "Artemis")),
};

pub const ACTIVEMQ: Row = Row {
    name: "provider-activemq",
    method: "as `provider-artemis`, on ActiveMQ Classic.",
    run: |bench| Box::pin(compare(bench, "ActiveMQ")),
};

pub const RABBITMQ: Row = Row {
    name: "provider-rabbitmq",
    method: "as `provider-artemis`, on a quorum queue of one RabbitMQ node, with no Java client.",
    run: |bench| Box::pin(compare(bench, "RabbitMQ")),
};

async fn compare(bench: &Bench, name: &str) -> Result<Vec<Line>> {
    let broker = &name.to_lowercase();
    let body = filler(KIB);
    let (provider, url) = Provider::start(bench, broker).await?;
    let java = (broker != "rabbitmq").then(|| provider.java_client(CONNECTIONS, &body));
    let mut java = java.transpose()?;
    let mut servlet = Servlet::start(bench, CONNECTIONS).await?;
    servlet.send(&body, SERVLET_WARM_UP).await?;
    let (_gateway, port) =
        gateway::start_with(&bench.jmsgate, provider.directory(), ["--broker", &url]).await?;
    let mut connections = Vec::new();
    for _ in 0..CONNECTIONS {
        connections.push(Connection::open(port).await?);
    }

    let (send, mut rounds) = (gateway::send(&body, 1), Vec::new());
    let warm_ups = if bench.smoke { 0 } else { WARM_UP_ROUNDS };
    for _ in 0..warm_ups + bench.rounds {
        let (mut java_sent, mut java_received) = Default::default();
        if let Some(java) = &mut java {
            java_sent = java.send(bench.duration).await?;
            java_received = java.receive(java_sent.count).await?;
        }
        let posted = servlet.send(&body, bench.duration).await?;
        let sent = load::repeat(&mut connections, MOST_STEPS, bench.duration, async |one, _| {
            one.call(&send).await.map(drop)
        });
        let sent = sent.await?;
        let received = receive(&mut connections, sent.count, &body).await?;
        let rates = [sent, java_sent, posted, received, java_received].map(Tally::rate);
        eprintln!("  sends, Java's, the servlet's; receives, Java's: {rates:.0?}");
        rounds.push(rates);
    }
    let rounds = &rounds[warm_ups as usize..];
    let [sends, java_sends, posts, receives, java_receives] =
        std::array::from_fn(|kind| median(rounds.iter().map(|rates| rates[kind]).collect()));
    let line = |what, figure| Line::new(format!("{what} 1 KiB on {name}"), figure, "msg/s");
    let beside_java = |line: Line, java| {
        line.against_peer(("the broker's Java client", java)).must(AtLeast(0.7)).aim(AtLeast(0.9))
    };
    let beside_rest =
        line("send", sends).against_peer(("ActiveMQ's REST", posts)).must(AtLeast(5.0));
    let (send, lease) = (line("send", sends), line("lease and ack", receives));
    Ok(match java {
        Some(_) => {
            vec![beside_java(send, java_sends), beside_rest, beside_java(lease, java_receives)]
        }
        None => vec![beside_rest, lease],
    })
}

/// Leases and acknowledges `count` messages, which must be all that the queue holds.
async fn receive(connections: &mut [Connection], count: usize, body: &str) -> Result<Tally> {
    let receipts = RefCell::new(Vec::<String>::new());
    let leasing = load::repeat(connections, count, Duration::MAX, async |connection, _| {
        let ack = receipts.borrow_mut().pop().map(|receipt| format!("&ack={receipt}"));
        let lease = gateway::receive(&format!("lease=60s{}", ack.unwrap_or_default()));
        let leased = connection.call(&lease).await?;
        ensure!(leased.body == body.as_bytes(), "a message is missing or has changed");
        receipts.borrow_mut().push(leased.header("jms-receipt")?.to_owned());
        Ok(())
    });
    let mut tally = leasing.await?;
    let last = receipts.take();
    let acking = load::repeat(connections, last.len(), Duration::MAX, async |connection, index| {
        connection.call(&Request::post(format!("/jms/ack/{}", last[index]), "")).await.map(drop)
    });
    tally.elapsed += acking.await?.elapsed;
    let status = connections[0].call(&gateway::lease(1)).await?.status;
    ensure!(status == 204, "the queue holds more messages than were sent");
    Ok(tally)
}
