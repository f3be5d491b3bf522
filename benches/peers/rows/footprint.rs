//! What the gateway costs while nothing happens.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::time::sleep;

use super::{KIB, Row};
use crate::Bench;
use crate::load::http::PATIENCE;
use crate::machine::MIB;
use crate::report::Target::AtMost;
use crate::report::{Line, grouped};
use crate::rounds::{Better, Contest, median};
use crate::servers::{Server, gateway};

pub const LONG_POLLS: Row = Row {
    name: "long-polls",
    method: "growth of the resident set, which leaves out the kernel's socket memory. Every poll must \
             then get a message.",
    run: |bench| Box::pin(long_polls(bench)),
};

pub const IDLE: Row = Row {
    name: "idle",
    method: "a new data directory; ready is from starting the process until `/readyz` answers. \
             Wake-ups are those of all threads, and two a second count as no busy timer.",
    run: |bench| Box::pin(idle(bench)),
};

async fn long_polls(bench: &Bench) -> Result<Vec<Line>> {
    let polls = bench.scaled(10_000);
    let each =
        Contest::hold(bench, [], Better::Lower, async |_, server| kib_a_poll(server, polls).await)
            .await?;
    let line = Line::new(format!("{} waiting: memory each", grouped(polls)), each.gateway, "KiB");
    Ok(vec![line.must(AtMost(30.0)).aim(AtMost(15.0))])
}

async fn kib_a_poll(server: &Server, polls: usize) -> Result<f64> {
    gateway::declare(&mut server.connect().await?).await?;
    let before = server.process.resident_bytes()?;
    let poll = gateway::receive("wait=5m");
    let mut waiters = Vec::new();
    for _ in 0..polls {
        let mut waiter =
            server.connect().await.context("each poll needs a file; see `ulimit -Hn`")?;
        waiter.ask(&poll).await?;
        waiters.push(waiter);
    }
    let control = &mut server.connect().await?;
    let deadline = Instant::now() + PATIENCE;
    while gateway::statistic(control, &["waiting"]).await? < polls {
        ensure!(Instant::now() < deadline, "fewer than {polls} polls are waiting");
        sleep(Duration::from_millis(50)).await;
    }
    let growth = server.process.resident_bytes()? - before;

    control.call(&gateway::send("wake", polls)).await?;
    for waiter in &mut waiters {
        ensure!(waiter.answer().await?.body == b"wake", "a waiting poll got no message");
    }
    Ok(growth / (polls * KIB) as f64)
}

async fn idle(bench: &Bench) -> Result<Vec<Line>> {
    let (mut memory, mut ready, mut wake_ups) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..bench.rounds {
        let server = Server::gateway(bench).await?;
        // Work left over from starting is not idling.
        sleep(bench.duration.min(Duration::from_secs(1))).await;
        let before = server.process.wake_ups()?;
        sleep(bench.duration).await;
        let after = server.process.wake_ups()?;
        // Thread by thread, or one that ended would take its earlier wake-ups off the total.
        let woken: f64 =
            after.iter().map(|(thread, count)| count - before.get(thread).unwrap_or(&0.0)).sum();
        wake_ups.push(woken / bench.duration.as_secs_f64());
        memory.push(server.process.resident_bytes()? / MIB);
        ready.push(server.time_to_ready.as_secs_f64() * 1e3);
    }
    Ok(vec![
        Line::new("memory", median(memory), "MiB").must(AtMost(20.0)).aim(AtMost(10.0)),
        Line::new("time to ready", median(ready), "ms").must(AtMost(100.0)),
        Line::new("wake-ups", median(wake_ups), "a second").must(AtMost(2.0)),
    ])
}
