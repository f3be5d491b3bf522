//! Gives disk space back: deletes the oldest segments once nothing in them is needed, and when
//! most of the journal is garbage, carries forward what keeps them needed.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::engine::Engine;
use super::job::{Job, STEP};
use super::journal::Store;
use super::state::Tenant;
use crate::error::{Kind, Result};

/// Rounds are at least this far apart, since nearly every acknowledgement asks for one.
const PAUSE: Duration = Duration::from_millis(100);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(10);
/// How many entries one step of a search looks at.
const SEARCH_SLICE: usize = 16 * STEP;
/// About how many bytes one step carries forward.
const CARRY_BYTES: usize = 24 << 10;
/// With fewer segments than this left of the reserve, there would be no room to carry one forward.
const WORKING_ROOM: u64 = 2;
const MAX_WAIT_FOR_ROUND: Duration = Duration::from_secs(10);

/// On a full disk, a removal takes room at once and frees some only later. So whatever removes
/// messages comes here first, and waits for a round if the reserve is running low.
pub async fn keep_pace(engine: &Engine) -> Result<()> {
    let store = &engine.store;
    let wait = async || {
        engine.run_durably(|_| Ok(())).await?;
        let round_ended = engine.round_ended.notified();
        let is_low = |bytes| bytes < WORKING_ROOM * store.segment_bytes;
        if store.is_full() && store.available().is_ok_and(is_low) {
            let _ = tokio::time::timeout(MAX_WAIT_FOR_ROUND, round_ended).await;
        }
        Ok(())
    };
    if store.is_full() { Box::pin(wait()).await } else { Ok(()) }
}

pub async fn run(engine: Arc<Engine>, stop: CancellationToken) {
    loop {
        let pause = match round(&engine, &stop).await {
            Ok(()) => PAUSE,
            Err(error) => {
                tracing::error!("can't reclaim disk space: {error}");
                PAUSE_AFTER_FAILURE
            }
        };
        engine.round_ended.notify_waiters();
        let next = async {
            tokio::time::sleep(pause).await;
            // Room can also come from outside, and nothing tells of that.
            if !engine.store.is_full() {
                engine.wake_reclaimer.notified().await;
            }
        };
        if stop.run_until_cancelled(next).await.is_none() {
            return;
        }
    }
}

async fn round(engine: &Engine, stop: &CancellationToken) -> Result<()> {
    let mut emptied = 0;
    // Only the segments that are there now, so that a round ends whatever arrives meanwhile.
    let horizon = engine.store.lengths().keys().next_back().copied().unwrap_or(0);
    while !stop.is_cancelled() {
        free(engine).await?;
        let live = engine.run(|shared| Ok(shared.state.live_bytes().clone()))?;
        let store = &engine.store;
        match plan(&store.lengths(), &live, store.segment_bytes, store.is_full()) {
            Some(before) if before.min(horizon) > emptied => emptied = before.min(horizon),
            _ => break,
        }
        stop.run_until_cancelled(carry_forward(engine, emptied)).await.transpose()?;
    }
    Ok(())
}

async fn on_store<T: Send + 'static>(
    engine: &Engine,
    action: impl FnOnce(&Store) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let store = engine.store.clone();
    let done = engine.host.offload(move || action(&store)).await;
    done.flatten().map_err(|error| Kind::BrokerUnavailable.because(error.to_string()))
}

async fn free(engine: &Engine) -> Result<()> {
    let first = engine.run(|shared| Ok(shared.state.first_needed_segment()))?;
    if engine.store.lengths().keys().next().is_some_and(|oldest| *oldest < first) {
        // What made them unneeded must be durable, or a crash could leave half of a deletion.
        engine.run_durably(|_| Ok(())).await?;
        // Readers that began before now may still want those segments.
        let _ = engine.run(|shared| Ok(shared.await_pins()))?.await;
        on_store(engine, move |store| store.free_before(first)).await?;
    }
    if engine.store.is_full() {
        on_store(engine, Store::restore_reserve).await?;
    }
    Ok(())
}

/// The segment before which everything should be carried forward now, if any.
///
/// Copying starts when the sealed segments are more than half garbage. So each byte that it copies
/// frees another, and the journal stays within about twice what lives in it.
fn plan(
    lengths: &BTreeMap<u32, u32>,
    live: &BTreeMap<u32, u64>,
    segment_bytes: u64,
    full: bool,
) -> Option<u32> {
    let sealed = lengths.iter().take(lengths.len().saturating_sub(1));
    // Restarts leave short segments, whose number must be bounded too.
    let sizes = sealed.map(|(number, len)| {
        (*number, u64::from(*len).max(segment_bytes / 16), live.get(number).copied().unwrap_or(0))
    });
    let total_live: u64 = sizes.clone().map(|(_, _, live)| live).sum();
    let garbage: u64 = sizes.clone().map(|(_, size, live)| size.saturating_sub(live)).sum();
    let tolerated = if full { segment_bytes } else { total_live + 2 * segment_bytes };
    if garbage < tolerated {
        return None;
    }
    // Each pass looks at every message, so it takes a fair share of them, if there is room to.
    let mut share = if full { 0 } else { (total_live / 8).max(segment_bytes) };
    let mut last = None;
    for (number, _, live) in sizes {
        last = Some(number + 1);
        match share.checked_sub(live) {
            Some(rest) => share = rest,
            None => break,
        }
    }
    last
}

async fn carry_forward(engine: &Engine, before: u32) -> Result<()> {
    let (mut job, mut tenants) = (Job::new(engine), Vec::new());
    let mut cursor = engine.run(|shared| Ok(shared.state.start_search()))?;
    while job
        .step(|shared| Ok(shared.state.search(&mut cursor, before, SEARCH_SLICE, &mut tenants)))
        .await?
    {}
    let sort = engine.host.offload(move || {
        tenants.sort_unstable();
        tenants
    });
    let tenants = sort.await.unwrap_or_default();
    let mut messages = tenants.chunk_by(|a, b| a.location == b.location).peekable();
    let segment_bytes = engine.store.segment_bytes;
    let slice_bytes = CARRY_BYTES.min(engine.store.job_allowance());
    while messages.peek().is_some() {
        let (mut slice, mut bytes) = (Vec::new(), 0);
        while let Some(sharers) = messages.next_if(|_| bytes < slice_bytes) {
            bytes += sharers[0].location.len as usize + 256 * sharers.len();
            slice.push(sharers);
        }
        // The copies must not take the room that acknowledgements need.
        if engine.store.is_full() || bytes as u64 > segment_bytes {
            job.sync().await?;
            if on_store(engine, Store::available).await? < bytes as u64 + segment_bytes / 2 {
                return Ok(());
            }
        }
        copy(&mut job, slice).await?;
    }
    job.sync().await
}

async fn copy(job: &mut Job<'_>, slice: Vec<&[Tenant]>) -> Result<()> {
    let engine = job.engine;
    let ((sharers, stored), pin): ((Vec<_>, Vec<_>), _) = engine.run(|shared| {
        let remaining = slice.into_iter().filter_map(|sharers| {
            Some((sharers, sharers.iter().find_map(|tenant| shared.state.tenancy(tenant))?))
        });
        Ok((remaining.unzip(), shared.pin()))
    })?;
    let messages = engine.loader.load_as_stored(&stored, &pin).await;
    job.step(|shared| {
        for (message, sharers) in messages.into_iter().zip(sharers) {
            shared.state.carry_forward(message?, sharers);
        }
        Ok(())
    })
    .await
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan_for(live: &[u64], full: bool) -> Option<u32> {
        let lengths = (1..=live.len() as u32).map(|number| (number, 1000)).collect();
        plan(&lengths, &(1..).zip(live.iter().copied()).collect(), 1000, full)
    }

    #[test]
    fn a_backlog_that_is_mostly_live_is_left_alone() {
        assert_eq!(plan_for(&[500, 1000, 1000, 0, 0, 0], false), None);
    }

    #[test]
    fn one_old_message_does_not_keep_the_garbage_after_it() {
        assert_eq!(plan_for(&[10, 0, 0, 0, 0], false), Some(5));
    }

    #[test]
    fn a_full_disk_is_emptied_one_segment_at_a_time() {
        assert_eq!(plan_for(&[900, 1000, 0, 0], true), Some(2));
    }
}
