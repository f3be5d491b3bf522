//! What all queues share: the time, serial numbers, alarms, live bytes, and the outputs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::commit::Pending;
use super::{Effect, Now, QueueId};
use crate::broker::embedded::record::{Position, Record};
use crate::message::{Message, Timestamp};

/// Serial numbers start from the time in milliseconds, shifted by this. So they stay unique across
/// restarts with no record of their own, and tell a message's age for free.
pub const SERIALS_PER_MILLI_BITS: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Alarm {
    Expire(QueueId, Position),
    Due(QueueId, Position),
    LeaseEnd(QueueId, Position),
    Forget(QueueId),
}

/// Records that go to the disk together, as one frame.
#[derive(Default)]
pub struct Batch {
    pub records: Vec<Record>,
    /// No fewer bytes than the records take.
    pub size_bound: usize,
    /// Whether it should be written now. If not, it may wait for company.
    pub urgent: bool,
    pub(super) commits: Vec<Pending>,
}

impl Batch {
    /// Whether it may have left old bytes unneeded.
    pub fn vacates(&self) -> bool {
        self.records.iter().any(|record| !matches!(record, Record::Put(_) | Record::Attempt { .. }))
    }

    /// Empties it, and keeps enough of its memory for an ordinary batch.
    pub fn clear(&mut self) {
        self.records.clear();
        self.records.shrink_to(2048);
        self.commits.shrink_to(2048);
        (self.size_bound, self.urgent) = (0, false);
    }
}

#[derive(Default)]
pub struct Ledger {
    pub now: Now,
    /// The wall clock less the steady one.
    clock_offset: u64,
    pub last_serial: u64,
    /// Delays and expiry follow the wall clock, since clients name its times.
    pub wall_alarms: BTreeSet<(u64, Alarm)>,
    /// Leases follow the steady clock, so that setting the time ends none early.
    pub steady_alarms: BTreeSet<(u64, Alarm)>,
    /// Delayed topic messages that listeners are to hear, by their time.
    pub announcements: BTreeMap<(u64, u64), Arc<super::backlog::Resident>>,
    /// The bytes still needed in each segment that has any.
    pub live: BTreeMap<u32, u64>,
    /// How many messages queues have taken in since alarms were last handled.
    pub arrivals: usize,
    pub batch: Batch,
    pub effects: Vec<Effect>,
    /// Queues whose waiting receivers may now be served.
    pub touched: Vec<QueueId>,
}

impl Ledger {
    pub fn set_time(&mut self, now: Now) {
        self.now = now;
        // The two clocks round differently. Following that would make the end of a lease flicker.
        let offset = now.wall.0.saturating_sub(now.steady);
        if offset.abs_diff(self.clock_offset) > 2 {
            self.clock_offset = offset;
        }
    }

    pub fn to_wall(&self, steady: u64) -> Timestamp {
        Timestamp(steady.saturating_add(self.clock_offset))
    }

    pub fn to_steady(&self, wall: Timestamp) -> u64 {
        wall.0.saturating_sub(self.clock_offset)
    }

    pub fn next_serial(&mut self) -> u64 {
        let from_clock = self.now.wall.0.min(Position::MAX_SERIAL >> (SERIALS_PER_MILLI_BITS + 1));
        self.last_serial = (self.last_serial + 1).max(from_clock << SERIALS_PER_MILLI_BITS);
        self.last_serial
    }

    pub fn log(&mut self, record: Record) {
        self.batch.urgent = true;
        self.log_lazily(record);
    }

    pub fn log_lazily(&mut self, record: Record) {
        self.batch.size_bound += record.size_bound();
        self.batch.records.push(record);
    }

    pub fn touch(&mut self, queue: QueueId) {
        if self.touched.last() != Some(&queue) {
            self.touched.push(queue);
        }
    }

    pub fn announce(&mut self, listener: u64, message: &Arc<Message>) {
        self.effects.push(Effect::Announce { listener, message: message.clone() });
    }

    pub fn occupy(&mut self, segment: u32, bytes: u32) {
        if bytes > 0 {
            *self.live.entry(segment).or_default() += u64::from(bytes);
        }
    }

    pub fn vacate(&mut self, segment: u32, bytes: u32) {
        if let Some(live) = self.live.get_mut(&segment) {
            *live -= u64::from(bytes);
            if *live == 0 {
                self.live.remove(&segment);
            }
        }
    }
}
