//! Load generators: wrk where one request is repeated, a small client where answers matter.

pub mod bystander;
pub mod http;
pub mod wrk;

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::TryStreamExt;
use futures_util::stream::FuturesUnordered;

use self::http::Connection;
use crate::rounds::median;

/// The most steps that one measurement takes, however fast they go.
pub const MOST_STEPS: usize = 10_000_000;

/// A message body that needs no escaping, and is the same for every server and every run.
pub fn filler(bytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    std::iter::repeat_with(|| random.alphanumeric()).take(bytes).collect()
}

/// Work done, and the time that it took.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub count: usize,
    pub elapsed: Duration,
}

impl Tally {
    pub fn rate(self) -> f64 {
        self.count as f64 / self.elapsed.as_secs_f64()
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.elapsed += other.elapsed;
    }
}

/// Has every connection repeat `step`, until `steps` are taken in all or `duration` is over.
/// Each step is given its number, and every step that begins is finished and counted.
pub async fn repeat(
    connections: &mut [Connection],
    steps: usize,
    duration: Duration,
    step: impl AsyncFn(&mut Connection, usize) -> Result<()>,
) -> Result<Tally> {
    let start = Instant::now();
    let begun = Cell::new(0);
    let work = async |connection: &mut Connection| {
        while begun.get() < steps && start.elapsed() < duration {
            step(connection, begun.replace(begun.get() + 1)).await?;
        }
        anyhow::Ok(())
    };
    let workers: FuturesUnordered<_> = connections.iter_mut().map(work).collect();
    workers.try_collect::<()>().await?;
    Ok(Tally { count: begun.get(), elapsed: start.elapsed() })
}

/// Repeats `step`, which times the part of itself that counts, and gives the median in microseconds.
pub async fn median_micros(
    steps: usize,
    duration: Duration,
    mut step: impl AsyncFnMut(usize) -> Result<Duration>,
) -> Result<f64> {
    let start = Instant::now();
    let mut samples = Vec::new();
    while samples.len() < steps && start.elapsed() < duration {
        samples.push(step(samples.len()).await?.as_secs_f64() * 1e6);
    }
    Ok(median(samples))
}
