//! Reads request bodies within a limit, a deadline and a memory budget.

use std::io::{self, Read};
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use flate2::bufread::MultiGzDecoder;
use futures_util::FutureExt;
use http_body::Body as _;
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout};

use super::budget::{Budget, Share, UNIT};
use crate::error::{Error, Kind, Result};
use crate::message::format_duration;
use crate::offload::on_another_thread;
use crate::wire::Bound;

const DRAIN_TIME: Duration = Duration::from_secs(2);
/// How many messages of batches may be between parsing and the disk. Each takes about a KiB there,
/// however short it is.
const MAX_ENTRIES: usize = 50_000;
const ENTRY_BYTES: usize = 1 << 10;

pub struct Reader {
    budget: Budget,
    patience: Duration,
    entries: Semaphore,
}

impl Reader {
    pub fn new(budget_bytes: usize, patience: Duration) -> Self {
        Self {
            budget: Budget::new(budget_bytes, "bodies are arriving"),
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
        let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        let (mut data, mut holding_since) = (Bytes::new(), None);
        loop {
            let arrived = bytes.len() + data.len();
            bound.check(announced.max(arrived).saturating_sub(slack))?;
            let [room, cost] = room_for(arrived, announced).map(|it| it.min(bound.most + slack));
            if self.budget.grow_now(&mut share, cost).is_err() {
                Box::pin(self.budget.grow(&mut share, cost)).await?;
            }
            bytes.reserve_exact(room - bytes.len());
            bytes.extend_from_slice(&std::mem::take(&mut data));
            if body.is_end_stream() {
                break;
            }
            // Only a body that keeps us waiting pays for a timer.
            let frame = match body.frame().now_or_never() {
                Some(frame) => frame,
                None => {
                    let patience = self.patience_left(&mut holding_since, &share, arrived);
                    timeout(patience, body.frame()).await.map_err(|_| self.stalled())?
                }
            };
            let Some(frame) = frame.transpose().map_err(broken)? else { break };
            data = frame.into_data().unwrap_or_default();
        }
        if gzip && !bytes.is_empty() {
            let budget = self.budget.clone();
            let inflating = move || inflate(&bytes, bound, share, &budget);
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
        // Parsing copies the body, so a long message counts as several.
        let entries = entries.max(body.len() / ENTRY_BYTES).min(MAX_ENTRIES);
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
        if share.is_empty() {
            return self.patience;
        }
        let earned = self.patience + Duration::from_secs((arrived / UNIT) as u64);
        earned
            .saturating_sub(holding_since.get_or_insert_with(Instant::now).elapsed())
            .min(self.patience)
    }

    fn stalled(&self) -> Error {
        let patience = format_duration(self.patience);
        Kind::BadBody.because(format!(
            "the body paused for {patience}, or came at under 16 KiB a second; \
             send all that Content-Length announces"
        ))
    }
}

/// The size of a body's buffer, and what that takes of the budget.
fn room_for(arrived: usize, announced: usize) -> [usize; 2] {
    if arrived <= UNIT {
        // Announcing a large body takes nothing from others until it has begun to arrive.
        [if arrived <= announced { announced.min(UNIT) } else { UNIT }; 2]
    } else if arrived <= announced {
        [announced; 2]
    } else {
        // The allocator keeps an outgrown buffer for seconds, outside the budget. So a buffer grows
        // fourfold, and counts as the next one, which keeps the small ones few.
        let room = 1 << arrived.next_power_of_two().ilog2().next_multiple_of(2);
        [room, 4 * room]
    }
}

/// Reads what is left of a body for a moment, and keeps none of it.
pub fn drain(mut body: Body) {
    if !body.is_end_stream() {
        let draining = async move { while let Some(Ok(_)) = body.frame().await {} };
        tokio::spawn(async { timeout(DRAIN_TIME, draining).await });
    }
}

/// A long body is inflated twice, first only to measure it. So a bomb takes no memory, and an
/// honest body no more than its size, where a buffer that grows would take up to three times that.
fn inflate(
    packed: &[u8],
    bound: Bound,
    mut share: Share,
    budget: &Budget,
) -> Result<(Vec<u8>, Share)> {
    let invalid = |error| {
        Kind::BadBody.because(format!(
            "the body is not valid gzip ({error}); compress it, or leave out Content-Encoding"
        ))
    };
    let mut decoder = MultiGzDecoder::new(packed).take(bound.most as u64 + 1);
    let mut bytes = Vec::new();
    let start = decoder.by_ref().take(UNIT as u64).read_to_end(&mut bytes).map_err(invalid)?;
    let len = start + io::copy(&mut decoder, &mut io::sink()).map_err(invalid)? as usize;
    bound.check(len)?;
    if len > start {
        budget.grow_now(&mut share, len)?;
        bytes = vec![0; len];
        MultiGzDecoder::new(packed).read_exact(&mut bytes).map_err(invalid)?;
    }
    Ok((bytes, share))
}

fn broken(error: axum::Error) -> Error {
    Kind::BadBody.because(format!("the body did not arrive whole ({error}); send it again"))
}
