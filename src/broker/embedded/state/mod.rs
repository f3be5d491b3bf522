//! The broker's rules, with no I/O and no clock.
//!
//! A step is [`State::begin`] with the time, any commands, and [`State::finish`]. It yields
//! [`Effect`]s for the caller to carry out, and adds records to the open [`Batch`]. The caller
//! writes that, and reports back through [`State::written`].

mod alarms;
mod backlog;
mod budget;
mod commit;
mod completion;
mod deletion;
mod dense;
mod directory;
mod dispatch;
mod keys;
mod leases;
mod ledger;
mod queue;
mod receivers;
mod replay;
mod space;
mod survey;
#[cfg(test)]
mod tests;
mod topics;
mod view;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use foldhash::fast::FixedState;
use siphasher::sip::SipHasher13;

pub use alarms::Deadlines;
pub use commit::{Progress, storage_full};
pub use dispatch::{Examination, Ticket, UNREADABLE_DELAY};
pub use ledger::Batch;
pub use space::Tenant;

use super::Config;
use super::record::{Location, Place, Position};
use crate::error::{Kind, Result};
use crate::message::{Message, Timestamp};
use budget::Budget;
use keys::Keys;
use ledger::Ledger;
use queue::Queue;
use topics::Audience;

/// A keyed hash of a destination's name. It is the same after a restart, so a receipt can carry it.
pub type QueueId = u64;
pub type WaiterId = u64;

#[derive(Clone, Copy, Debug, Default)]
pub struct Now {
    pub wall: Timestamp,
    /// Milliseconds on a clock that is never set.
    pub steady: u64,
}

fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

/// One lease of one message: what a receipt says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LeaseId {
    pub queue: QueueId,
    pub position: Position,
    pub token: u64,
}

#[derive(Clone, Debug)]
pub enum Content {
    Disk(Location),
    Memory(Arc<Message>),
}

/// A message in a queue, before it is read.
#[derive(Clone, Debug)]
pub struct Stored {
    pub place: Place,
    pub content: Content,
    pub body_len: u32,
}

impl Stored {
    pub fn size(&self) -> usize {
        match &self.content {
            Content::Disk(location) => location.len as usize,
            Content::Memory(message) => message.footprint(),
        }
    }
}

pub struct Grant {
    pub lease: LeaseId,
    pub stored: Stored,
}

pub enum Effect {
    /// Answers a receiver. No grants means that its wait is over.
    Deliver {
        waiter: WaiterId,
        grants: Result<Vec<Grant>>,
    },
    Examine(Examination),
    Announce {
        listener: u64,
        message: Arc<Message>,
    },
    LeaseEnded {
        token: u64,
    },
    /// Bytes of the journal are no longer needed, and no record says so.
    Vacated,
}

pub struct State {
    config: Config,
    hasher: SipHasher13,
    /// The ids are keyed already, and a fixed order lets a simulation be replayed.
    queues: HashMap<QueueId, Box<Queue>, FixedState>,
    /// Queues and topics by address.
    listed: BTreeMap<String, QueueId>,
    /// How many destinations count toward the limit.
    kept: usize,
    /// Deleted destinations whose messages are still being dropped.
    remains: Vec<Queue>,
    audience: Audience,
    keys: Keys,
    non_persistent_memory: Budget,
    inbox_memory: Budget,
    /// The last segment that a batch has been reported in. It may get more, so it is never freed.
    newest_segment: u32,
    pub disk_full: bool,
    ledger: Ledger,
}

impl State {
    /// `secret` keeps clients from choosing names whose hashes collide.
    pub fn new(config: Config, secret: &[u8; 16]) -> Self {
        Self {
            hasher: SipHasher13::new_with_key(secret),
            queues: HashMap::default(),
            listed: BTreeMap::new(),
            kept: 0,
            remains: Vec::new(),
            audience: Audience::default(),
            keys: Keys::new(config.idempotency_bytes),
            non_persistent_memory: Budget::new(
                config.non_persistent_bytes,
                "the memory for non-persistent messages is full; retry once some have been \
                 received, send this one as persistent, or raise limits.non-persistent-memory",
            ),
            inbox_memory: Budget::new(
                config.inbox_bytes,
                "the memory for inboxes is full, or this inbox's creator has its share of it; retry \
                 once some have been read or deleted, or raise limits.inbox-memory",
            ),
            newest_segment: 0,
            disk_full: false,
            ledger: Ledger::default(),
            config,
        }
    }

    pub fn begin(&mut self, now: Now) {
        self.ledger.set_time(now);
    }

    /// Serves the receivers that the step's commands concern, and returns all its effects.
    pub fn finish(&mut self) -> Vec<Effect> {
        while let Some(id) = self.ledger.touched.pop() {
            if let Some(queue) = self.queues.get_mut(&id) {
                queue.dispatch(&mut self.ledger, true);
                self.forget_if_unawaited(id);
            }
        }
        std::mem::take(&mut self.ledger.effects)
    }

    /// The records that have not been taken yet.
    pub fn open_batch(&mut self) -> &mut Batch {
        &mut self.ledger.batch
    }

    fn open(&mut self, id: QueueId) -> Result<(&mut Queue, &mut Ledger)> {
        let queue = self.queues.get_mut(&id);
        Ok((
            queue.ok_or_else(|| Kind::NotFound.because("the destination is gone"))?,
            &mut self.ledger,
        ))
    }
}
