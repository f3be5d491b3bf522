//! Long jobs on one queue: how long they take, and what they do to the callers of another.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::LocalBoxFuture;
use memchr::memmem;
use tokio::time::sleep;

use super::Row;
use super::backlog::{BODY_BYTES, FILL_BATCH};
use crate::Bench;
use crate::load::bystander::{Waits, stand_by};
use crate::load::filler;
use crate::load::http::{Connection, PATIENCE, Request};
use crate::report::Target::AtMost;
use crate::report::{Line, grouped};
use crate::rounds::median;
use crate::servers::{Server, gateway};

const GARBAGE_BYTES: usize = 4 << 20;
const NO_MATCH: &str = "selector=region+LIKE+'%25nowhere%25'";

pub const ROW: Row = Row {
    name: "long-jobs",
    method: "each job works on 100-byte messages in one queue. Meanwhile one connection sends to \
             another queue and receives from it, with no pause, and each such pair is timed. The \
             quiet figure is taken on the same gateway just before.",
    run: |bench| Box::pin(measure(bench)),
};

struct Job {
    name: &'static str,
    /// Of the messages that it works on.
    send_options: &'static str,
    /// Whether a large message goes to `queue/garbage` after each batch of those.
    garbage: bool,
    run: fn(&mut Connection, usize) -> LocalBoxFuture<'_, Result<()>>,
}

const fn job(
    name: &'static str,
    run: fn(&mut Connection, usize) -> LocalBoxFuture<'_, Result<()>>,
) -> Job {
    Job { name, send_options: "", garbage: false, run }
}

const JOBS: [Job; 8] = [
    job("purge", |to, count| Box::pin(sweep(to, "purge", "", count))),
    job("move", |to, count| Box::pin(sweep(to, "move", "to=queue/elsewhere", count))),
    Job { send_options: "&delay=1h&ttl=2h", ..job("delete", |to, _| Box::pin(delete(to))) },
    job("browse", |to, count| Box::pin(browse(to, count))),
    job("purge by selector", |to, _| Box::pin(sweep(to, "purge", NO_MATCH, 0))),
    job("selector scan", |to, _| Box::pin(scan(to))),
    Job { garbage: true, ..job("space reclaim", |to, _| Box::pin(reclaim(to))) },
    job("backup", |to, count| Box::pin(backup(to, count))),
];

struct Round {
    took: Duration,
    quiet: Waits,
    busy: Waits,
}

async fn measure(bench: &Bench) -> Result<Vec<Line>> {
    let messages = bench.scaled(1_000_000);
    let mut lines = Vec::new();
    for job in &JOBS {
        let mut rounds = Vec::new();
        for _ in 0..bench.rounds {
            rounds.push(round(bench, job, messages).await.context(job.name)?);
        }
        let middle = |figure: fn(&Round) -> f64| median(rounds.iter().map(figure).collect());
        let workload = format!(
            "p99 during a {} of {} ({:.2} s; longest wait {:.1} ms)",
            job.name,
            grouped(messages),
            middle(|round| round.took.as_secs_f64()),
            middle(|round| round.busy.longest_micros / 1e3),
        );
        let line = Line::new(workload, middle(|round| round.busy.p99_micros), "µs");
        lines.push(
            line.against(("quiet", middle(|round| round.quiet.p99_micros))).must(AtMost(3.0)),
        );
    }
    Ok(lines)
}

async fn round(bench: &Bench, job: &Job, messages: usize) -> Result<Round> {
    let server = Server::gateway(bench).await?;
    let connection = &mut server.connect().await?;
    let size = FILL_BATCH.min(messages);
    let lines = format!("{}\n", filler(BODY_BYTES)).repeat(size);
    let options = format!("batch=lines&property.region=north{}", job.send_options);
    let garbage = Request::post("/jms/production/queue/garbage", filler(GARBAGE_BYTES));
    let batch = gateway::post("production", &options, lines);
    for _ in 0..messages / size {
        connection.call(&batch).await?;
        if job.garbage {
            connection.call(&garbage).await?;
        }
    }
    let pause = async {
        sleep(bench.duration / 3).await;
        Ok(())
    };
    let quiet = stand_by(server.port, pause).await?;
    let start = Instant::now();
    let busy = stand_by(server.port, (job.run)(connection, messages)).await?;
    eprintln!("  {}: {:.2?}, {busy:?}; quiet: {quiet:?}", job.name, start.elapsed());
    Ok(Round { took: start.elapsed(), quiet, busy })
}

async fn sweep(to: &mut Connection, action: &str, options: &str, count: usize) -> Result<()> {
    let swept = to.call(&gateway::post(action, options, "")).await?.json()?;
    ensure!(swept["count"] == count, "it took {swept} of {count}");
    Ok(())
}

async fn delete(to: &mut Connection) -> Result<()> {
    let request = Request { method: "DELETE", ..gateway::post("destinations", "force=true", "") };
    give_back(to, &request).await
}

async fn browse(to: &mut Connection, count: usize) -> Result<()> {
    let (mut seen, mut after) = (0, String::new());
    while seen < count {
        let request = Request::get(format!("/jms/browse/queue/q?max=1000{after}"), "*/*");
        let page = to.call(&request).await?.body;
        seen += memmem::find_iter(page, br#""state":"#).count();
        let Some(next) = memmem::rfind(page, br#"],"next":""#) else { break };
        after = format!("&after={}", str::from_utf8(&page[next + 10..page.len() - 2])?);
    }
    ensure!(seen == count, "it showed {seen} of {count}");
    Ok(())
}

async fn scan(to: &mut Connection) -> Result<()> {
    let status = to.call(&gateway::receive(&format!("wait=0&{NO_MATCH}"))).await?.status;
    ensure!(status == 204, "a selector matched what it should not");
    Ok(())
}

async fn reclaim(to: &mut Connection) -> Result<()> {
    give_back(to, &Request::post("/jms/purge/queue/garbage", "")).await
}

/// Makes a request, and waits until the journal has shrunk to half, if it has segments to lose.
async fn give_back(to: &mut Connection, request: &Request) -> Result<()> {
    let (before, deadline) = (journal_bytes(to).await?, Instant::now() + PATIENCE);
    to.call(request).await?;
    while journal_bytes(to).await? > (before / 2).max(64 << 20) {
        ensure!(Instant::now() < deadline, "the space did not come back");
        sleep(Duration::from_millis(100)).await;
    }
    Ok(())
}

async fn journal_bytes(to: &mut Connection) -> Result<u64> {
    let metrics = to.call(&Request::get("/metrics", "*/*")).await?.body;
    let mut lines = str::from_utf8(metrics)?.lines();
    let bytes = lines.find_map(|line| line.strip_prefix("jmsgate_journal_bytes "));
    Ok(bytes.context("the metrics have no journal_bytes")?.parse::<f64>()? as u64)
}

async fn backup(to: &mut Connection, count: usize) -> Result<()> {
    let bytes = to.download(&Request::get("/jms/backup", "*/*")).await?;
    ensure!(bytes > count * BODY_BYTES, "the backup has only {bytes} bytes");
    Ok(())
}
