//! A large JSON Lines file, in through `send --lines` and out through `receive --all`.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::process::Command;

use super::{KIB, Row, cycle};
use crate::Bench;
use crate::load::{filler, wrk};
use crate::process::proc_number;
use crate::report::Target::{AtLeast, AtMost};
use crate::report::{Line, grouped};
use crate::rounds::median;
use crate::servers::{Server, gateway};

const LINES: usize = 2_000_000;
/// As in the rows `send-batch` and `cycle-batch`.
const BATCH: usize = 100;
const CONNECTIONS: usize = 16;

pub const ROW: Row = Row {
    name: "command-line",
    method: "1 KiB lines of JSON go from a file into a queue and out to another file, which must be \
             identical. The commands keep the order, so a request overlaps only the transfer of its \
             neighbour. They are compared with the gateway's rates in `send-batch` and \
             `cycle-batch`, measured again in each round. Memory is a command's peak resident set, \
             read every 5 ms.",
    run: |bench| Box::pin(measure(bench)),
};

struct Round {
    send: Run,
    receive: Run,
    batch_sends: f64,
    batch_cycles: f64,
}

struct Run {
    seconds: f64,
    peak_mib: f64,
}

async fn measure(bench: &Bench) -> Result<Vec<Line>> {
    let lines = bench.scaled(LINES);
    let input = tempfile::Builder::new().suffix(".jsonl").tempfile_in(&bench.scratch)?;
    write_lines(input.as_file(), lines)?;
    // Or the gateway's syncs would wait for this file to be written back.
    input.as_file().sync_all()?;
    let mut rounds = Vec::new();
    for _ in 0..bench.rounds {
        let (send, receive) = round_trip(bench, input.path(), lines).await?;
        eprintln!("  in: {:.2} s, out: {:.2} s", send.seconds, receive.seconds);
        let (batch_sends, batch_cycles) = (batch_sends(bench).await?, batch_cycles(bench).await?);
        rounds.push(Round { send, receive, batch_sends, batch_cycles });
    }
    let middle = |figure: fn(&Round) -> f64| median(rounds.iter().map(figure).collect());
    let label = |what| format!("{} lines of 1 KiB: {what}", grouped(lines));
    let rate = |what, seconds| Line::new(label(what), lines as f64 / middle(seconds), "msg/s");
    let memory = |what, peak: fn(&Round) -> f64| {
        let most = rounds.iter().map(peak).fold(0.0, f64::max);
        Line::new(label(what), most, "MiB").must(AtMost(100.0))
    };
    Ok(vec![
        rate("`send --lines`", |round| round.send.seconds)
            .against(("sends in batches", middle(|round| round.batch_sends)))
            .must(AtLeast(0.5)),
        rate("`receive --all`", |round| round.receive.seconds),
        rate("in and out", |round| round.send.seconds + round.receive.seconds)
            .against(("cycles in batches", middle(|round| round.batch_cycles)))
            .must(AtLeast(0.5)),
        memory("memory of `send`", |round| round.send.peak_mib),
        memory("memory of `receive`", |round| round.receive.peak_mib),
    ])
}

/// Each is an order with a few members, whose quotes have to be escaped on the way out.
fn write_lines(file: &File, count: usize) -> Result<()> {
    let (mut file, note) = (BufWriter::new(file), filler(KIB));
    for number in 0..count {
        let start = format!(r#"{{"order":{number},"region":"EU","customer":"Zoë","note":""#);
        writeln!(file, r#"{start}{}"}}"#, &note[start.len() + 2..])?;
    }
    Ok(file.flush()?)
}

async fn round_trip(bench: &Bench, input: &Path, lines: usize) -> Result<(Run, Run)> {
    let server = Server::gateway(bench).await?;
    gateway::declare(&mut server.connect().await?).await?;
    let jmsgate = |arguments: [&str; 3]| {
        let mut command = Command::new(&bench.jmsgate);
        command.env_clear().env("JMSGATE_URL", format!("http://127.0.0.1:{}", server.port));
        command.args(arguments).kill_on_drop(true);
        command
    };
    let mut send = jmsgate(["send", "queue/q", "--lines"]);
    let send = watch(send.arg("--file").arg(input).stdout(Stdio::null())).await?;
    server.expect_stored(lines).await?;
    let output = server.directory().join("out.jsonl");
    let mut receive = jmsgate(["receive", "queue/q", "--all"]);
    let receive = watch(receive.stdout(File::create(&output)?)).await?;
    server.expect_stored(0).await?;
    ensure!(identical(input, &output)?, "the file that came out is not the one that went in");
    Ok((send, receive))
}

async fn watch(command: &mut Command) -> Result<Run> {
    let start = Instant::now();
    let mut child = command.spawn()?;
    let status = format!("/proc/{}/status", child.id().unwrap_or_default());
    let mut peak_kib = 0.0;
    loop {
        peak_kib = proc_number(&status, "VmHWM").unwrap_or(peak_kib);
        if let Ok(ended) = tokio::time::timeout(Duration::from_millis(5), child.wait()).await {
            ensure!(ended?.success(), "{:?} failed", command.as_std());
            return Ok(Run { seconds: start.elapsed().as_secs_f64(), peak_mib: peak_kib / 1024.0 });
        }
    }
}

fn identical(a: &Path, b: &Path) -> Result<bool> {
    let open = |path| File::open(path).map(|file| BufReader::with_capacity(1024 * KIB, file));
    let (mut a, mut b) = (open(a)?, open(b)?);
    loop {
        let (left, right) = (a.fill_buf()?, b.fill_buf()?);
        let length = left.len().min(right.len());
        if length == 0 || left[..length] != right[..length] {
            return Ok(left.is_empty() && right.is_empty());
        }
        a.consume(length);
        b.consume(length);
    }
}

async fn batch_sends(bench: &Bench) -> Result<f64> {
    let (server, request) = (Server::gateway(bench).await?, gateway::send(&filler(KIB), BATCH));
    let answers =
        wrk::repeat(server.port, &request, CONNECTIONS, bench.duration, server.directory());
    Ok(answers.await?.rate() * BATCH as f64)
}

async fn batch_cycles(bench: &Bench) -> Result<f64> {
    cycle::rate(bench, &Server::gateway(bench).await?, &filler(KIB), BATCH, CONNECTIONS).await
}
