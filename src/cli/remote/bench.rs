//! `jmsgate bench`

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use bytes::Bytes;
use clap::{Args, value_parser};
use futures_util::future::join_all;
use indicatif::HumanCount;
use serde::Serialize;
use uuid::Uuid;

use super::leases::POLL;
use super::stop::Stop;
use super::{Connection, progress};
use crate::cli::exit::Exit;
use crate::cli::terminal::Format;
use crate::cli::values::Size;
use crate::cli::{Fatal, terminal};
use crate::client::{Client, Envelope, Outgoing, Receive, Settlement};
use crate::error::Kind;
use crate::message::{Address, Source};
use crate::wire::{Limits, content};

const GRACE: Duration = Duration::from_secs(5);
const LEASE: Duration = Duration::from_secs(120);

#[derive(Args)]
#[command(after_help = "\
It fills a new queue with persistent messages, then leases and acknowledges them all, and deletes
the queue. The times are those of one send, or of one lease with its acknowledgement.

Examples:
  jmsgate bench
  jmsgate bench --messages 1000000 --batch 100 --connections 16
  jmsgate bench --messages 5000 --size 100KiB --connections 1 --json")]
pub struct Bench {
    /// How many messages to send and receive
    #[arg(short = 'n', long, default_value_t = 100_000, value_name = "N")]
    #[arg(value_parser = value_parser!(u64).range(1..=10_000_000))]
    messages: u64,
    /// The size of each body
    #[arg(long, default_value = "1KiB", value_parser = size)]
    size: usize,
    /// How many messages go in one request
    #[arg(long, default_value_t = 1, value_name = "N")]
    #[arg(value_parser = value_parser!(u64).range(1..=1000))]
    batch: u64,
    /// How many requests are out at once
    #[arg(short, long, default_value_t = 64, value_name = "N")]
    #[arg(value_parser = value_parser!(u16).range(1..=1000))]
    connections: u16,
    /// How the queue's name starts; a unique ending is added
    #[arg(long, default_value = "bench.", value_name = "TEXT")]
    prefix: String,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    connection: Connection,
}

fn size(text: &str) -> Result<usize, String> {
    Size::<1, { 16 << 20 }>::try_from(toml::Value::from(text)).map(Size::usize)
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Figures {
    phase: &'static str,
    messages: u64,
    seconds: f64,
    messages_per_second: f64,
    mib_per_second: f64,
    p50_ms: f64,
    p99_ms: f64,
}

impl Bench {
    pub async fn run(self) -> Result<(), Fatal> {
        let queue = Address::parse(&format!("queue/{}{}", self.prefix, Uuid::now_v7().simple()));
        let queue = queue.map_err(|error| Exit::Usage.because(format!("--prefix: {error}")))?;
        if self.batch as usize * (self.size + 1) > Limits::default().batch_bytes {
            return Err(
                Exit::Usage.because("a batch would be over 64 MiB; lower --batch or --size")
            );
        }
        let client = self.connection.client()?;
        client.capabilities().await?;
        let outcome = self.measure(&client, &queue, &Stop::on_signals(GRACE)?).await;
        if let Err(error) = client.delete(&Source::from(&queue), true).await
            && !error.is(Kind::NotFound)
        {
            terminal::say(format_args!("warning: {queue} could not be deleted: {error}"));
        }
        outcome
    }

    async fn measure(&self, client: &Client, queue: &Address, stop: &Stop) -> Result<(), Fatal> {
        let line = "x".repeat(self.size) + "\n";
        let lines = Bytes::from(line.repeat(self.batch as usize));
        let send = async |count: u64| {
            let body = lines.slice(..count as usize * line.len() - 1);
            let content_type = Some(content::TEXT.to_owned());
            let message = Outgoing { body, content_type, ..Outgoing::default() };
            Ok(match count {
                1 => client.send(queue, &message).await.map(|_| 1)?,
                _ => client.send_lines(queue, &message).await?,
            })
        };
        let take = async |count: u64| {
            let (max, lease) = (count as usize, Some(LEASE));
            let receive = Receive { max, lease, wait: POLL, ..Receive::from(queue.into()) };
            let page = client.receive(&receive).await?;
            let receipts: Vec<_> =
                page.parse()?.messages.iter().filter_map(Envelope::receipt).collect();
            if receipts.is_empty() || !client.settle(&receipts, Settlement::Ack).await?.is_empty() {
                return Err("messages that were sent could not be received and acknowledged".into());
            }
            Ok(receipts.len() as u64)
        };
        self.format
            .head(&row(["PHASE", "MESSAGES/S", "MIB/S", "P50 MS", "P99 MS"].map(Into::into)));
        self.phase("send", send, stop).await?;
        self.phase("receive", take, stop).await
    }

    /// `step` is asked to handle some messages, and says how many it did.
    async fn phase(
        &self,
        phase: &'static str,
        step: impl AsyncFn(u64) -> Result<u64, Fatal>,
        stop: &Stop,
    ) -> Result<(), Fatal> {
        let (left, times) = (Cell::new(self.messages), RefCell::new(Vec::new()));
        let (bar, start) = (progress::of_messages(self.messages), Instant::now());
        let connection = async |_| {
            while left.get() > 0 && !stop.asked.is_cancelled() {
                let (count, start) = (left.get().min(self.batch), Instant::now());
                left.set(left.get() - count);
                let done = step(count).await.inspect_err(|_| stop.asked.cancel())?;
                left.set(left.get() + count.saturating_sub(done));
                times.borrow_mut().push(start.elapsed().as_secs_f64() * 1000.0);
                bar.inc(done);
            }
            Ok::<_, Fatal>(())
        };
        let connections = join_all((0..self.connections).map(connection));
        let outcomes = stop.forced.run_until_cancelled(connections).await;
        let seconds = start.elapsed().as_secs_f64();
        bar.finish_and_clear();
        outcomes.into_iter().flatten().collect::<Result<(), _>>()?;
        if stop.asked.is_cancelled() {
            return Err(Exit::Stopped.because("stopped"));
        }
        Ok(self.report(phase, seconds, times.into_inner())?)
    }

    fn report(
        &self,
        phase: &'static str,
        seconds: f64,
        mut times: Vec<f64>,
    ) -> std::io::Result<()> {
        times.sort_unstable_by(f64::total_cmp);
        let percentile = |rank: usize| times.get(times.len() * rank / 100).copied().unwrap_or(0.0);
        let rate = self.messages as f64 / seconds;
        let figures = Figures {
            phase,
            messages: self.messages,
            seconds,
            messages_per_second: rate,
            mib_per_second: rate * self.size as f64 / f64::from(1 << 20),
            p50_ms: percentile(50),
            p99_ms: percentile(99),
        };
        let [mib, p50, p99] =
            [figures.mib_per_second, figures.p50_ms, figures.p99_ms].map(|n| format!("{n:.2}"));
        let cells = [phase.to_owned(), HumanCount(rate as u64).to_string(), mib, p50, p99];
        self.format.print(&figures, row(cells))
    }
}

fn row([phase, rate, mib, p50, p99]: [String; 5]) -> String {
    format!("{phase:7} {rate:>11} {mib:>9} {p50:>8} {p99:>8}")
}
