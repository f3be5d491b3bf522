//! The facts that the state machine asks the journal to keep, and gets back in a replay.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::broker::{Idempotency, Settings};
use crate::message::{IdRange, MAX_PRIORITY, Message, Source, Text, Timestamp};
use crate::selector::Selector;

/// Where a record lies in the journal. For a record with a message, where that message lies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    pub segment: u32,
    pub offset: u32,
    pub len: u32,
}

/// A message's place in its queue. Positions sort in the order of delivery: by lane, where the
/// highest priority has lane 0, and then by serial number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Position(pub u64);

impl Position {
    pub const LANES: usize = MAX_PRIORITY as usize + 1;
    const SERIAL_BITS: u32 = 60;
    pub const MAX_SERIAL: u64 = (1 << Self::SERIAL_BITS) - 1;

    pub fn new(priority: u8, serial: u64) -> Self {
        Self::in_lane(MAX_PRIORITY.saturating_sub(priority).into(), serial)
    }

    pub fn in_lane(lane: usize, serial: u64) -> Self {
        Self((lane as u64) << Self::SERIAL_BITS | serial)
    }

    pub fn lane(self) -> usize {
        (self.0 >> Self::SERIAL_BITS) as usize
    }

    pub fn serial(self) -> u64 {
        self.0 & Self::MAX_SERIAL
    }

    pub fn successor(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

/// Why a message was dead-lettered, and from where.
#[derive(Clone, Debug, PartialEq)]
pub struct DeadLetter {
    pub reason: Text,
    pub origin: Source,
}

/// All that one queue knows about a message beyond the message itself. That is kept apart so that
/// a message can be moved, or held by many subscriptions, without being written again.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub source: Source,
    pub position: Position,
    pub deliveries: u16,
    pub due: Option<Timestamp>,
    pub expires: Option<Timestamp>,
    pub dead: Option<Arc<DeadLetter>>,
}

/// A message, and each place that holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct Placed {
    pub message: Arc<Message>,
    pub places: SmallVec<[Place; 1]>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Declaration {
    pub source: Source,
    pub settings: Settings,
    pub selector: Option<Selector>,
}

/// An idempotency key, and the answer that it stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Key {
    pub idempotency: Idempotency,
    pub ids: IdRange,
    pub expires: Timestamp,
}

/// A record about a message that a replay has not met is ignored: the message was in a segment
/// that has been freed, so it is either gone or carried forward by a later `Copy`.
#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    /// A message was sent.
    Put(Placed),
    /// A message was carried forward out of an old segment.
    Copy(Placed),
    Remove {
        source: Source,
        position: Position,
    },
    /// A message was leased or put back.
    Attempt {
        source: Source,
        position: Position,
        deliveries: u16,
        due: Option<Timestamp>,
    },
    /// A lease was running at a clean shutdown.
    Lease {
        source: Source,
        position: Position,
        token: u64,
        ends: Timestamp,
    },
    Move {
        source: Source,
        position: Position,
        to: Box<Place>,
    },
    Declare(Box<Declaration>),
    Delete {
        source: Source,
    },
    Key(Key),
}

fn source_bound(source: &Source) -> usize {
    8 + source.name().len() + source.subscription().map_or(0, |name| name.len())
}

impl Place {
    /// No fewer bytes than it takes in the journal.
    pub fn size_bound(&self) -> usize {
        let dead =
            self.dead.as_ref().map_or(0, |dead| dead.reason.len() + source_bound(&dead.origin));
        32 + source_bound(&self.source) + dead
    }
}

impl Record {
    /// No fewer bytes than it takes in the journal.
    pub fn size_bound(&self) -> usize {
        64 + match self {
            Self::Put(placed) | Self::Copy(placed) => {
                placed.message.footprint()
                    + placed.places.iter().map(Place::size_bound).sum::<usize>()
            }
            Self::Remove { source, .. }
            | Self::Attempt { source, .. }
            | Self::Lease { source, .. }
            | Self::Delete { source } => source_bound(source),
            Self::Move { source, to, .. } => source_bound(source) + to.size_bound(),
            Self::Declare(declaration) => {
                source_bound(&declaration.source)
                    + declaration.settings.dead_letter_to.as_ref().map_or(0, |name| name.len())
                    + declaration.selector.as_ref().map_or(0, |selector| selector.text().len())
            }
            Self::Key(_) => 0,
        }
    }
}
