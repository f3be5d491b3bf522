//! Side feeds, which take single receives of a busy queue onto further connections.
//!
//! ActiveMQ syncs a connection's acknowledgements one after another, and takes each only on the
//! connection that its message came over. So while they pile up in a queue's main feed, receives
//! go to side feeds, whose acknowledgements share the broker's syncs.
//!
//! That broker may set more messages aside for a link than it has credit for, out of everyone's
//! reach, if credit changes or a drain ends while it dispatches. So a side feed has one receive
//! and one message at a time, never drains, and takes its credit back by closing.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;
use tokio_util::task::task_tracker::{TaskTracker, TaskTrackerToken};

use super::waiting::Waiter;
use super::{Feed, Key, Origin, State};
use crate::broker::amqp::Shared;
use crate::broker::{Receipt, Receive};
use crate::message::{Address, Message, Source};

/// Of all queues together.
pub const MAX_SIDES: usize = 256;
/// This many acknowledgements under way are a pile.
const PILE: usize = 4;
/// The rest of a wait is spent in the main feed, so that receivers who wait stand in one line.
pub(super) const WAIT_ASIDE: Duration = Duration::from_millis(100);
/// How long a queue is left to its main feed after a side feed got nothing.
const PAUSE: Duration = Duration::from_secs(1);

/// What a main feed knows of its sides.
#[derive(Default)]
pub(super) struct Sides {
    /// How many of the main feed's messages are being acknowledged.
    pub acks: TaskTracker,
    /// A side is started only when this is empty, so it is no longer than [`MAX_SIDES`].
    free: Mutex<Vec<Weak<Feed>>>,
    paused_until: Mutex<Option<Instant>>,
}

/// What makes a feed a side.
pub(super) struct Side {
    main: Arc<Feed>,
    _room: OwnedSemaphorePermit,
    /// Keeps its connection open.
    _lane: TaskTrackerToken,
}

impl Feed {
    /// After this side feed got nothing.
    pub(super) fn pause_sides(&self) {
        if let Some(side) = &self.side {
            *side.main.sides.paused_until.lock() = Some(Instant::now() + PAUSE);
        }
    }
}

impl Shared {
    /// A side feed that is this receive's alone, if it would gain from one.
    pub(super) fn side_for(self: &Arc<Self>, receive: &Receive) -> Option<Arc<Feed>> {
        let is_plain = receive.max_messages == 1 && receive.selector.is_none();
        if !(is_plain && receive.wait >= WAIT_ASIDE && self.can_spread(&receive.source)) {
            return None;
        }
        let (key, mut feeds) = (Key::new(&receive.source, None), self.feeds.lock());
        let main = feeds.by_key.get(&key).filter(|main| main.sides.acks.len() >= PILE)?;
        let is_paused = main.sides.paused_until.lock().is_some_and(|end| end > Instant::now());
        if is_paused || feeds.confined.get(&key.source).is_some() {
            return None;
        }
        let free = std::iter::from_fn(|| main.sides.free.lock().pop());
        let mut free = free.filter_map(|side| side.upgrade());
        if let Some(side) = free.find(|side| !side.commands.is_closed()) {
            return Some(side);
        }
        let room = feeds.room.clone().try_acquire_owned().ok()?;
        let (peer, lane) = self.pool.for_side_feed()?;
        let side = Side { main: main.clone(), _room: room, _lane: lane };
        Some(self.start_feed(&mut feeds, key, Origin::Side(peer), Some(side)))
    }

    fn can_spread(&self, source: &Source) -> bool {
        matches!(source, Source::Queue(_)) && self.pool.dialect().is_some_and(|it| it.syncs_in_turn)
    }

    /// From now on, a queue's receives all go to its main feed.
    fn confine(&self, source: &Source) {
        if self.can_spread(source) {
            self.feeds.lock().confined.insert(source.clone(), ());
        }
    }

    /// A transaction can hold only receipts of one connection, and more like this one may follow.
    pub fn expect_together(&self, receipts: &[Receipt]) {
        if receipts.len() > 1 {
            self.sources_of(receipts).for_each(|source| self.confine(&source));
        }
    }
}

impl State {
    /// A side feed's whole dealings with the broker.
    pub(super) fn ask_for_one(&mut self, now: Instant) {
        if self.waiters.values().any(Waiter::is_there) && self.held.is_empty() {
            self.credit.ask(&self.tap.link, 1, false, now);
        }
    }

    /// The broker ties a group to one link, and only the main connection reaches our inboxes. So
    /// such a message, and all after it, are left to the main feed.
    pub(super) fn steer(&mut self, message: &Message) {
        if message.group.is_some() || matches!(message.reply_to, Some(Address::Inbox(_))) {
            self.feed.shared.confine(&self.tap.source);
            self.close_side();
        }
    }

    /// Closing is the only way in which a side feed gives anything back.
    pub(super) fn close_side(&mut self) {
        if self.feed.side.is_some() {
            self.close();
        }
    }

    /// Returns whether this is a side feed that is closing.
    pub(super) fn close_if_giving_back(&mut self) -> bool {
        if self.parked > 0 {
            self.close_side();
        }
        self.feed.side.is_some() && self.is_over()
    }

    /// Puts a side feed that has just fallen idle up for the next receive, or closes it.
    pub(super) fn on_idle(&mut self) {
        if self.credit.outstanding > 0 || self.parked > 0 {
            self.close_side();
        } else if let Some(side) = self.feed.side.as_ref().filter(|_| !self.is_over()) {
            side.main.sides.free.lock().push(Arc::downgrade(&self.feed));
        }
    }
}
