//! Reads request bodies within a limit, a deadline and a memory budget.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use flate2::bufread::MultiGzDecoder;
use futures_util::FutureExt;
use http_body::Body as _;
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout};

use super::call::on_another_thread;
use crate::error::{Error, Kind, Result};
use crate::message::format_duration;
use crate::wire::Bound;

/// The budget counts these. A body's first is free, like the connection's own buffers.
const UNIT: usize = 16 << 10;
/// Long enough for a burst of large bodies to pass, short enough to refuse quickly.
const BUDGET_WAIT: Duration = Duration::from_secs(2);
const DRAIN_TIME: Duration = Duration::from_secs(2);
/// How many messages of batches may be between parsing and the disk. Each takes about a KiB there,
/// however short it is.
const MAX_ENTRIES: usize = 50_000;
const INFLATE_STEP: usize = 16 * UNIT;

pub struct Reader {
    budget: Arc<Semaphore>,
    units: usize,
    patience: Duration,
    entries: Semaphore,
}

/// A body's part of the budget, which it gives back when this is dropped.
#[derive(Default)]
pub struct Share(Option<OwnedSemaphorePermit>);

impl Share {
    /// The units that are missing for `bytes`. A body larger than the whole budget takes all of it.
    fn shortfall(&self, bytes: usize, units: usize) -> u32 {
        let held = self.0.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        let needed = (bytes.saturating_sub(1) / UNIT).min(units);
        u32::try_from(needed.saturating_sub(held)).unwrap_or(u32::MAX)
    }

    fn add(&mut self, permit: OwnedSemaphorePermit) {
        match &mut self.0 {
            Some(held) => held.merge(permit),
            None => self.0 = Some(permit),
        }
    }
}

impl Reader {
    pub fn new(budget_bytes: usize, patience: Duration) -> Self {
        let units = budget_bytes.div_ceil(UNIT);
        Self {
            budget: Arc::new(Semaphore::new(units)),
            units,
            patience,
            entries: Semaphore::new(MAX_ENTRIES),
        }
    }

    /// The bytes are copied once, since a slice of hyper's read buffer would keep all of it alive.
    pub async fn read(&self, body: &mut Body, gzip: bool, bound: Bound) -> Result<(Bytes, Share)> {
        // Data that does not compress grows a little in gzip.
        let slack = if gzip { bound.most / 1000 + 1024 } else { 0 };
        let mut share = Share::default();
        let mut bytes = Vec::new();
        let mut expected = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        let (mut data, mut holding_since) = (Bytes::new(), None);
        loop {
            bound.check(expected.saturating_sub(slack))?;
            // Announcing a large body takes nothing from others until it has begun to arrive.
            let allowed =
                if bytes.len() + data.len() > UNIT { expected } else { expected.min(UNIT) };
            if let units @ 1.. = share.shortfall(allowed, self.units) {
                share.add(Box::pin(self.reserve(units)).await?);
            }
            bytes.reserve(allowed - bytes.len());
            bytes.extend_from_slice(&std::mem::take(&mut data));
            if body.is_end_stream() {
                break;
            }
            // Only a body that keeps us waiting pays for a timer.
            let frame = match body.frame().now_or_never() {
                Some(frame) => frame,
                None => {
                    let patience = self.patience_left(&mut holding_since, &share, bytes.len());
                    timeout(patience, body.frame()).await.map_err(|_| self.stalled())?
                }
            };
            let Some(frame) = frame.transpose().map_err(broken)? else { break };
            data = frame.into_data().unwrap_or_default();
            expected = expected.max(bytes.len() + data.len());
        }
        if gzip && !bytes.is_empty() {
            let (budget, units) = (self.budget.clone(), self.units);
            let inflating = move || inflate(&bytes, bound, share, &budget, units);
            (bytes, share) = on_another_thread(inflating).await?;
        }
        Ok((bytes.into_boxed_slice().into(), share))
    }

    /// Waits for room for as many messages as the batch in `body` can hold. Those who have room
    /// only wait for the broker, so this can't be held up by a client.
    pub async fn make_room_for_batch(
        &self,
        body: &[u8],
        max_entries: usize,
    ) -> Option<SemaphorePermit<'_>> {
        let entries =
            memchr::memchr2_iter(b'\n', b'{', body).take(max_entries.min(MAX_ENTRIES)).count();
        self.entries.acquire_many(entries as u32).await.ok()
    }

    /// A body that holds a share must also bring a unit a second, or a few that trickle could keep
    /// the whole budget for days.
    fn patience_left(
        &self,
        holding_since: &mut Option<Instant>,
        share: &Share,
        arrived: usize,
    ) -> Duration {
        if share.0.is_none() {
            return self.patience;
        }
        let earned = self.patience + Duration::from_secs((arrived / UNIT) as u64);
        earned
            .saturating_sub(holding_since.get_or_insert_with(Instant::now).elapsed())
            .min(self.patience)
    }

    async fn reserve(&self, units: u32) -> Result<OwnedSemaphorePermit> {
        let permit = timeout(BUDGET_WAIT, self.budget.clone().acquire_many_owned(units)).await;
        permit.ok().and_then(Result::ok).ok_or_else(over_budget)
    }

    fn stalled(&self) -> Error {
        let patience = format_duration(self.patience);
        Kind::BadBody.because(format!(
            "the body paused for {patience}, or came at under 16 KiB a second; \
             send all that Content-Length announces"
        ))
    }
}

/// Reads what is left of a body for a moment, and keeps none of it.
pub fn drain(mut body: Body) {
    if !body.is_end_stream() {
        let draining = async move { while let Some(Ok(_)) = body.frame().await {} };
        tokio::spawn(async { timeout(DRAIN_TIME, draining).await });
    }
}

fn inflate(
    packed: &[u8],
    bound: Bound,
    mut share: Share,
    budget: &Arc<Semaphore>,
    units: usize,
) -> Result<(Vec<u8>, Share)> {
    let mut decoder = MultiGzDecoder::new(packed);
    let mut bytes = Vec::new();
    loop {
        let step = decoder.by_ref().take(INFLATE_STEP as u64).read_to_end(&mut bytes);
        let step = step.map_err(|error| {
            Kind::BadBody.because(format!(
                "the body is not valid gzip ({error}); compress it, or leave out Content-Encoding"
            ))
        })?;
        bound.check(bytes.len())?;
        let missing = share.shortfall(bytes.len(), units);
        share.add(budget.clone().try_acquire_many_owned(missing).map_err(|_| over_budget())?);
        if step < INFLATE_STEP {
            return Ok((bytes, share));
        }
    }
}

fn broken(error: axum::Error) -> Error {
    Kind::BadBody.because(format!("the body did not arrive whole ({error}); send it again"))
}

fn over_budget() -> Error {
    Kind::LimitReached.because(
        "too many large bodies are arriving at once; try again, or raise limits.bodies-memory",
    )
}
