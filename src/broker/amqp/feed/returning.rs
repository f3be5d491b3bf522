//! How a held message leaves: removed, given back, or sent on as a copy.
//!
//! A broker drops a message that is rejected or has failed too often, unless it was set up not to.
//! So we never reject, we count attempts ourselves, and a dead letter is a copy that is sent
//! before the original is acknowledged.

use std::time::Duration;

use fe2o3_amqp::types::messaging::{Accepted, DeliveryState, Modified, Released};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::holding::{Held, Hold};
use super::state::State;
use crate::broker::Settlement;
use crate::broker::amqp::dialect::Node;
use crate::broker::amqp::mapping::Change;
use crate::broker::amqp::peer::Parcel;
use crate::broker::amqp::protocol::Arrival;
use crate::broker::amqp::transaction::{Ack, Verdict};
use crate::error::Result;
use crate::message::{Source, Text, Timestamp};

/// How long a message that can't be released waits for a receiver before it is sent anew.
const STRANDED: Duration = Duration::from_secs(1);
/// How long a message stands aside after its copy was refused.
const SET_BACK: Duration = Duration::from_secs(10);

/// A copy on its way to another queue.
type Forwarding = JoinHandle<Result<()>>;

impl State {
    /// An acknowledgement needs the broker's answer, so it goes by [`State::reserve`] instead.
    pub fn settle(&mut self, serial: u64, how: Settlement) -> Option<Forwarding> {
        match how {
            Settlement::Ack => self.consume(serial),
            Settlement::Extend { lease } => {
                self.put(serial, self.held.get(&serial)?.hold, Some(Instant::now() + lease));
            }
            Settlement::Release { delay, count: false } => {
                self.rest(serial, delay.unwrap_or_default())
            }
            Settlement::Release { delay, count: true } => return self.retry(serial, delay),
            Settlement::Reject { reason } if self.may_dead_letter(serial) => {
                return self.dead_letter(serial, reason.unwrap_or("rejected".into()));
            }
            Settlement::Reject { .. } => return self.retry(serial, None),
        }
        None
    }

    pub(super) fn consume(&mut self, serial: u64) {
        let Some(Held { arrival: Arrival { id, .. }, .. }) = self.remove(serial, true) else {
            return;
        };
        if !self.tap.peer.dialect.syncs_in_turn {
            let _ = self.tap.link.settle(id, Accepted {}.into());
        } else if let Ok(sending) = self.tap.link.settle_confirmed(id, Accepted {}.into()) {
            // Nobody waits for it, but it adds to the pile all the same.
            self.feed.sides.acks.spawn(sending.over());
        }
    }

    pub(super) fn expire(&mut self, serial: u64) {
        self.totals.expired += 1;
        self.consume(serial);
    }

    pub(super) fn on_alarm(&mut self, serial: u64) {
        match self.held.get(&serial).map(|held| held.hold) {
            Some(Hold::Leased(_)) => drop(self.retry(serial, None)),
            Some(Hold::Resting) => self.hand_back(serial),
            Some(Hold::Parked) => self.renew(serial),
            Some(Hold::Reserved) | None => {}
        }
    }

    fn retry(&mut self, serial: u64, delay: Option<Duration>) -> Option<Forwarding> {
        let held = self.held.get_mut(&serial)?;
        (held.attempts, held.has_failed) = (held.attempts.saturating_add(1), true);
        let attempts = u16::try_from(held.attempts).unwrap_or(u16::MAX);
        if self.is_exhausted(serial) {
            return self.dead_letter(serial, "max-deliveries".into());
        }
        self.rest(serial, delay.unwrap_or_else(|| self.settings.retry_backoff.after(attempts)));
        None
    }

    fn rest(&mut self, serial: u64, delay: Duration) {
        if delay.is_zero() {
            self.hand_back(serial);
        } else {
            self.put(serial, Hold::Resting, Instant::now().checked_add(delay));
        }
    }

    /// Cuts every delay short, so that a purge or a move takes those messages too.
    pub fn end_rests(&mut self) {
        let resting = self.held.iter().filter(|(_, held)| held.hold == Hold::Resting);
        let resting: Vec<_> = resting.map(|(serial, _)| *serial).collect();
        resting.into_iter().for_each(|serial| self.hand_back(serial));
    }

    /// Whether a message stays here for the next receiver, as it could reach no other.
    fn must_stay(&self, held: &Held) -> bool {
        self.tap.peer.dialect.strands_released || held.message.group.is_some() || self.is_inbox()
    }

    pub(super) fn hand_back(&mut self, serial: u64) {
        match self.held.get(&serial).map(|held| self.must_stay(held)) {
            Some(true) => self.put(serial, Hold::Parked, None),
            _ => self.release(serial),
        }
    }

    /// No receiver wants a message that is ready.
    pub(super) fn on_unwanted(&mut self, serial: u64, now: Instant) {
        let Some(held) = self.held.get(&serial) else { return };
        let is_queue = matches!(self.tap.source, Source::Queue(_));
        if !self.must_stay(held) {
            self.release(serial);
        } else if is_queue && held.message.group.is_none() && held.alarm.is_none() {
            // Other leases keep the link open, and with it the message from other consumers.
            self.put(serial, Hold::Parked, Some(now + STRANDED));
        }
    }

    fn release(&mut self, serial: u64) {
        let Some(held) = self.remove(serial, false) else { return };
        let dialect = self.tap.peer.dialect;
        // Other consumers see that it has failed, for as long as saying so can't get it dropped.
        let state = if held.has_failed && held.returns.saturating_add(1) < dialect.endangered_at {
            let (undeliverable_here, message_annotations) = (None, None);
            let failed =
                Modified { delivery_failed: Some(true), undeliverable_here, message_annotations };
            DeliveryState::Modified(failed)
        } else {
            DeliveryState::Released(Released {})
        };
        if !dialect.strands_released {
            let _ = self.tap.link.settle(held.arrival.id, state);
        }
    }

    pub(super) fn let_all_go(&mut self) {
        while let Some((&serial, held)) = self.held.first_key_value() {
            match held.hold {
                Hold::Reserved => drop(self.remove(serial, false)),
                _ => self.release(serial),
            }
        }
    }

    /// If the acknowledgement never reaches the broker, the message goes on as it was.
    pub fn reserve(&mut self, serial: u64) -> Option<Ack> {
        let &Held { hold, alarm, arrival: Arrival { id, .. }, .. } = self.held.get(&serial)?;
        self.put(serial, Hold::Reserved, None);
        let feed = self.feed.clone();
        let under_way = feed.sides.acks.token();
        let report = move |verdict| {
            let _counted = &under_way;
            feed.tell(move |state| match verdict {
                Verdict::Untouched => state.put(serial, hold, alarm),
                Verdict::Gone => drop(state.remove(serial, true)),
                Verdict::InDoubt => {
                    state.remove(serial, false);
                    // A rollback leaves the message with this link.
                    state.close_side();
                }
            });
        };
        Some(Ack::new(self.tap.link.clone(), id, Box::new(report)))
    }

    /// A dead letter stays where it is. So does an inbox's message, which is private.
    fn may_dead_letter(&self, serial: u64) -> bool {
        let is_alive = self.held.get(&serial).is_some_and(|held| held.origin.is_none());
        is_alive && !self.tap.source.is_dead_letter_queue() && !self.is_inbox()
    }

    pub(super) fn is_exhausted(&self, serial: u64) -> bool {
        let is_spent = |held: &Held| {
            held.attempts >= self.settings.max_deliveries.into()
                && !held.message.is_expired(Timestamp::now())
        };
        self.held.get(&serial).is_some_and(is_spent) && self.may_dead_letter(serial)
    }

    pub(super) fn dead_letter(&mut self, serial: u64, reason: Text) -> Option<Forwarding> {
        let origin = self.tap.source.clone();
        let to = self.tap.peer.dialect.queue(&self.settings.dead_letter_queue(&origin));
        self.totals.dead_lettered += 1;
        self.forward(serial, to, &Change::DeadLetter { reason, origin })
    }

    pub(super) fn renew(&mut self, serial: u64) {
        let to = self.tap.peer.dialect.entrance(&self.tap.source);
        if let Some((to, held)) = to.zip(self.held.get(&serial)) {
            self.forward(serial, to, &Change::Renew { attempts: held.attempts });
        }
    }

    fn forward(&mut self, serial: u64, to: Node, change: &Change) -> Option<Forwarding> {
        let payload = change.apply(&self.held.get(&serial)?.arrival.payload);
        self.put(serial, Hold::Resting, Some(Instant::now() + SET_BACK));
        let (peer, ack) = (self.peer(), self.reserve(serial)?);
        Some(self.feed.shared.changes.spawn(async move {
            let parcels = [Parcel { to, payload, is_for_inbox: false }];
            let forwarded = peer.commit(&parcels, vec![ack]).await;
            let [Parcel { to, .. }] = parcels;
            forwarded.map(drop).inspect_err(|error| {
                tracing::warn!("a message could not be sent on to {:?}: {error}", to.address);
            })
        }))
    }
}
