//! What the JavaScript and Python clients add to bare HTTP.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{KIB, Row};
use crate::Bench;
use crate::load::{self, filler};
use crate::process::peer;
use crate::report::Line;
use crate::rounds::median;
use crate::servers::{Server, gateway};

const LONGEST: Duration = Duration::from_secs(120);
/// Each with its interpreter and its script in `benches/clients`.
const CLIENTS: [(&str, &str, &str); 2] =
    [("JavaScript", "node", "drive.js"), ("Python", "python3", "drive.py")];

pub const ROW: Row = Row {
    name: "clients",
    method: "one caller sends 5,000 messages of 1 KiB or 300 of 1 MiB, all binary, and one worker then \
             leases, checks and acknowledges each. Bare HTTP is the same from Rust, with no checks.",
    run: |bench| Box::pin(measure(bench)),
};

/// Of the sends, and of the worker.
type Seconds = [f64; 2];

async fn measure(bench: &Bench) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for (kib, count) in [(1, bench.scaled(5000)), (1024, bench.scaled(300))] {
        let mut rounds = Vec::new();
        for _ in 0..bench.rounds {
            let server = Server::gateway(bench).await?;
            gateway::declare(&mut server.connect().await?).await?;
            let mut round = vec![bare(&server, kib * KIB, count).await?];
            for (_, program, script) in CLIENTS {
                round.push(drive(&server, program, script, kib * KIB, count).await?);
                server.expect_stored(0).await?;
            }
            rounds.push(round);
        }
        for (step, what) in ["send", "work off"].into_iter().enumerate() {
            let rate = |who: usize| {
                median(rounds.iter().map(|round| count as f64 / round[who][step]).collect())
            };
            lines.extend(CLIENTS.iter().zip(1..).map(|((name, ..), who)| {
                Line::new(format!("{what} {kib} KiB from {name}"), rate(who), "msg/s")
                    .against(("bare HTTP", rate(0)))
            }));
        }
    }
    Ok(lines)
}

async fn bare(server: &Server, bytes: usize, count: usize) -> Result<Seconds> {
    let (send, lease) = (gateway::send(&filler(bytes), 1), gateway::lease(1));
    let connection = &mut server.connect_many(1).await?;
    let sent =
        load::repeat(connection, count, LONGEST, async |one, _| one.call(&send).await.map(drop))
            .await?;
    let worked = load::repeat(connection, count, LONGEST, async |one, _| {
        gateway::lease_and_ack(one, &lease, 1).await
    });
    Ok([sent, worked.await?].map(|tally| tally.elapsed.as_secs_f64()))
}

async fn drive(
    server: &Server,
    program: &str,
    script: &str,
    bytes: usize,
    count: usize,
) -> Result<Seconds> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut command = tokio::process::Command::from(peer(program)?);
    command
        .arg(root.join("benches/clients").join(script))
        .args([format!("http://127.0.0.1:{}", server.port), bytes.to_string(), count.to_string()])
        .env("PYTHONPATH", root.join("clients/python/src"))
        .kill_on_drop(true);
    let output =
        tokio::time::timeout(LONGEST, command.output()).await.context(script.to_owned())??;
    ensure!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8(output.stdout)?;
    let (sends, worker) = text.trim().split_once(' ').context("two times were expected")?;
    Ok([sends.parse()?, worker.parse()?])
}
