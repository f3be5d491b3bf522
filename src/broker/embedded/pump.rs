//! Group commit: takes all that is waiting, writes it as one frame, and reports back.
//!
//! There is no timer. Whatever arrives during one sync makes up the next frame, so batches grow
//! with the load, and a lone send is written at once.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::engine::Engine;
use super::host::SMALL_FRAME_BYTES;
use super::journal::{WriteError, Writer};
use super::record::{Location, Record};
use super::shared::{Flush, Outcome, Pressure};
use super::state::Batch;
use crate::error::{Error, Kind, Result};

/// How long records that nobody waits for may wait for some that somebody does.
const LAZY_DELAY: Duration = Duration::from_millis(20);

const MAX_GATHERING_TURNS: usize = 16;

/// Runs until `stop`, and then closes the journal.
pub async fn run(engine: Arc<Engine>, mut writer: Writer, stop: CancellationToken) -> Result<()> {
    let mut spare = Batch::default();
    while wait_for_work(&engine, &stop).await? {
        gather(&engine).await?;
        let (batch, flush) = engine.run(|shared| Ok(shared.take_batch(spare)))?;
        (writer, spare) = write(&engine, writer, batch, &flush).await?;
    }
    close(&engine, writer).await
}

/// False when it is time to stop.
async fn wait_for_work(engine: &Engine, stop: &CancellationToken) -> Result<bool> {
    while !stop.is_cancelled() {
        let pressure = engine.run(|shared| {
            let pressure = shared.pressure();
            shared.pump_wants = match pressure {
                Pressure::None => Pressure::Lazy,
                Pressure::Lazy => Pressure::Urgent,
                Pressure::Urgent | Pressure::Never => Pressure::Never,
            };
            Ok(pressure)
        })?;
        match pressure {
            Pressure::None => engine.wake_pump.notified().await,
            Pressure::Lazy
                if tokio::time::timeout(LAZY_DELAY, engine.wake_pump.notified()).await.is_ok() => {}
            _ => return Ok(true),
        }
    }
    Ok(false)
}

/// Lets requests that have already reached their sockets join the batch. A sync costs as much as
/// ten requests, and this waits for nothing: it ends as soon as a turn brings none.
async fn gather(engine: &Engine) -> Result<()> {
    let mut before = None;
    for _ in 0..MAX_GATHERING_TURNS {
        let (requests, bytes) =
            engine.run(|shared| Ok((shared.requests_in_batch(), shared.unwritten_bytes())))?;
        if before.replace(requests) == Some(requests) || bytes > SMALL_FRAME_BYTES / 2 {
            break;
        }
        tokio::task::yield_now().await;
    }
    Ok(())
}

/// Writes a batch and answers those who wait for it. Returns the batch emptied.
async fn write(
    engine: &Arc<Engine>,
    writer: Writer,
    mut batch: Batch,
    flush: &Flush,
) -> Result<(Writer, Batch)> {
    let segment = writer.segment();
    let mut outcome = Outcome::Durable;
    let mut refuse_sends = |batch: &mut Batch| {
        engine.tell(|shared| {
            shared.state.refuse_sends(batch);
            outcome = Outcome::SendsRefused;
        });
    };
    // Sends that were accepted just before the disk filled up must not take the reserve's room.
    if engine.store.is_full() {
        refuse_sends(&mut batch);
    }
    let (mut writer, mut batch, mut result) = append(engine, writer, batch).await?;
    if let Err(WriteError::Full) = result {
        tracing::warn!("the disk is full; sends are refused until there is room again");
        refuse_sends(&mut batch);
        // A copy may be what has no room, and its original is still there.
        batch.records.retain(|record| !matches!(record, Record::Copy(_)));
        (writer, batch, result) = append(engine, writer, batch).await?;
    }
    let locations = result.map_err(|error| fail(engine, Some(flush), &error))?;
    engine.tell(|shared| shared.state.written(&mut batch, &locations));
    let _ = flush.set(outcome);
    if writer.segment() != segment || batch.vacates() {
        engine.wake_reclaimer.notify_one();
    }
    let next_batch_can_wait = || engine.run(|shared| Ok(shared.requests_in_batch())) == Ok(0);
    if batch.size_bound > SMALL_FRAME_BYTES && next_batch_can_wait() {
        // Freeing this many messages takes a while, so the answers go out first.
        tokio::task::yield_now().await;
    }
    batch.clear();
    Ok((writer, batch))
}

async fn append(
    engine: &Arc<Engine>,
    mut writer: Writer,
    batch: Batch,
) -> Result<(Writer, Batch, Result<Vec<Location>, WriteError>)> {
    let (reader, is_empty) = (engine.loader.reader.clone(), batch.records.is_empty());
    let task = engine.host.sync(batch.size_bound, move || {
        let written = writer.append(&batch.records, batch.size_bound);
        let locations =
            written.inspect(|written| reader.remember(written)).map(|written| written.locations);
        (writer, batch, locations)
    });
    let began = Instant::now();
    let appended = task.await;
    if !is_empty {
        engine.syncs.record(began.elapsed());
    }
    appended.map_err(|error| fail(engine, None, &error))
}

/// Writes what is left, with the running leases, and marks the journal as closed.
async fn close(engine: &Arc<Engine>, mut writer: Writer) -> Result<()> {
    let closing =
        Kind::ShuttingDown.because("the gateway is shutting down; retry on another, or later");
    let batches = engine.run(|shared| {
        shared.state.record_leases();
        let mut batches = Vec::new();
        while shared.pressure() > Pressure::None {
            batches.push(shared.take_batch(Batch::default()));
        }
        shared.stop(closing.clone(), &closing);
        Ok(batches)
    })?;
    let mut batches = batches.into_iter();
    while let Some((batch, flush)) = batches.next() {
        (writer, _) = write(engine, writer, batch, &flush).await.inspect_err(|error| {
            batches.by_ref().for_each(|(_, flush)| drop(flush.set(Outcome::Failed(error.clone()))));
        })?;
    }
    let closed = engine.host.offload(|| writer.close()).await;
    closed.flatten().map_err(|error| fail(engine, None, &error))
}

/// What the disk holds is unknown now, and only a replay can tell. So the broker stops for good.
fn fail(engine: &Engine, flush: Option<&Flush>, cause: &dyn std::fmt::Display) -> Error {
    let failure = Kind::BrokerUnavailable.because(format!("writing the journal failed: {cause}"));
    let unknown = Kind::OutcomeUnknown.because(format!(
        "{failure}; this may or may not have been stored, so retry it with an Idempotency-Key"
    ));
    if let Some(flush) = flush {
        let _ = flush.set(Outcome::Failed(unknown.clone()));
    }
    engine.tell(|shared| shared.stop(failure.clone(), &unknown));
    let _ = engine.failure.set(failure);
    unknown
}
