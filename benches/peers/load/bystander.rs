//! A caller who minds its own queue, and notes how long it is kept waiting.

use std::time::Instant;

use anyhow::{Result, ensure};
use tokio::runtime::Builder;
use tokio_util::sync::CancellationToken;

use super::http::{Connection, Request};
use super::{MOST_STEPS, filler};

#[derive(Clone, Copy, Debug)]
pub struct Waits {
    pub p99_micros: f64,
    pub longest_micros: f64,
}

/// Sends and receives for as long as `work` runs, on a thread that `work` can't hold up.
pub async fn stand_by(port: u16, work: impl Future<Output = Result<()>>) -> Result<Waits> {
    let done = CancellationToken::new();
    let finish = done.clone().drop_guard();
    let bystander = tokio::task::spawn_blocking(move || {
        Builder::new_current_thread().enable_all().build()?.block_on(time_pairs(port, done))
    });
    work.await?;
    drop(finish);
    bystander.await?
}

async fn time_pairs(port: u16, done: CancellationToken) -> Result<Waits> {
    let send = Request::post("/jms/production/queue/bystander", filler(1024));
    let receive = Request::post("/jms/consumption/queue/bystander?wait=0", "");
    let mut connection = Connection::open(port).await?;
    let mut micros = Vec::new();
    while micros.is_empty() || !done.is_cancelled() && micros.len() < MOST_STEPS {
        let start = Instant::now();
        connection.call(&send).await?;
        ensure!(connection.call(&receive).await?.body == send.body, "a message went missing");
        micros.push(start.elapsed().as_secs_f64() * 1e6);
    }
    micros.sort_by(f64::total_cmp);
    let at = |percent: usize| micros[(micros.len() * percent).div_ceil(100) - 1];
    Ok(Waits { p99_micros: at(99), longest_micros: at(100) })
}
