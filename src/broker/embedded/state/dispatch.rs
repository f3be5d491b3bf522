//! Receiving: handing ready messages to waiting receivers, first come, first served.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use super::backlog::{Hold, Lease};
use super::ledger::Ledger;
use super::queue::Queue;
use super::receivers::{LineId, PLAIN, Waiter};
use super::view::View;
use super::{Effect, Grant, LeaseId, QueueId, State, Stored, WaiterId, millis};
use crate::broker::Receive;
use crate::broker::embedded::record::{Position, Record};
use crate::error::{Kind, Result};
use crate::message::Source;
use crate::selector::Selector;

/// How long a message that can't be read stands aside, so that it doesn't block its queue.
pub const UNREADABLE_DELAY: Duration = Duration::from_secs(10);

/// Finds a waiting receiver again.
#[derive(Clone, Copy, Debug)]
pub struct Ticket {
    pub waiter: WaiterId,
    queue: QueueId,
    line: LineId,
}

/// Messages on which a selector's verdict is needed. It goes back to [`State::examined`].
pub struct Examination {
    pub selector: Selector,
    pub messages: Vec<Stored>,
    queue: QueueId,
    line: LineId,
    waiter: WaiterId,
}

impl State {
    /// Puts a receiver in line. One [`Effect::Deliver`] answers it, unless it is cancelled.
    pub fn receive(&mut self, receive: &Receive) -> Result<Ticket> {
        self.catch_up();
        let (id, selector) = match &receive.source {
            Source::Queue(_) => (self.await_queue(&receive.source)?, receive.selector.as_ref()),
            Source::Inbox(_) => (self.find(&receive.source)?.id, receive.selector.as_ref()),
            Source::Subscription(..) => {
                (self.subscribe(&receive.source, receive.selector.as_ref())?, None)
            }
            Source::Topic(_) => return Err(Kind::BadOption.because("name a subscription")),
        };
        let waiter = self.ledger.next_serial();
        let hasher = self.hasher;
        let (queue, ledger) = self.open(id)?;
        let line = selector.map_or(PLAIN, |selector| {
            queue.receivers.line_of(selector).unwrap_or_else(|| {
                let ids = selector.correlation_ids();
                let hashes =
                    ids.map(|ids| ids.iter().map(|id| hasher.hash(id.as_bytes())).collect());
                queue.receivers.open_line(waiter, View::new(selector.clone(), hashes))
            })
        });
        let Receive { max_messages, max_bytes, lease, .. } = *receive;
        queue.receivers.join(line, waiter, Waiter { max_messages, max_bytes, lease });
        if receive.wait.is_zero() {
            queue.receivers.hurry(line, waiter);
        }
        queue.touch(ledger);
        Ok(Ticket { waiter, queue: id, line })
    }

    /// A receiver's wait is over: it is answered as soon as the backlog has been examined.
    pub fn hurry(&mut self, ticket: Ticket) {
        if let Ok((queue, ledger)) = self.open(ticket.queue) {
            queue.receivers.hurry(ticket.line, ticket.waiter);
            queue.touch(ledger);
        }
    }

    pub fn cancel(&mut self, ticket: Ticket) {
        if let Ok((queue, ledger)) = self.open(ticket.queue) {
            queue.receivers.leave(ticket.line, ticket.waiter);
            queue.touch(ledger);
        }
    }

    /// Takes a verdict for each message of an examination.
    pub fn examined(&mut self, examination: Examination, verdicts: &[Result<bool>]) {
        let Ok((queue, ledger)) = self.open(examination.queue) else { return };
        if let Some(line) = queue.receivers.line(examination.line)
            && let Some(view) = &mut line.view
        {
            line.examining = false;
            let selected = examination
                .messages
                .iter()
                .zip(verdicts)
                .filter(|(_, verdict)| **verdict == Ok(true));
            for (Stored { place, .. }, _) in selected {
                let entry = queue.backlog.entry(place.position);
                if entry.is_some_and(|entry| entry.deliveries == place.deliveries) {
                    view.add_match(place.position);
                }
            }
            queue.receivers.stirred.insert(examination.line);
        }
        // A message that could not be read is examined again when it comes back.
        for (Stored { place, .. }, verdict) in examination.messages.iter().zip(verdicts) {
            if verdict.is_err() && queue.backlog.is_ready(place.position) {
                queue.delay(ledger, place.position, Some(ledger.now.wall + UNREADABLE_DELAY));
            }
        }
        // Later lines wait for one round only, so further examinations don't hold them up.
        if queue.receivers.ahead.remove(&(examination.waiter, examination.line)) {
            queue.dispatch(ledger, false);
        }
        ledger.touch(queue.id);
    }
}

impl Queue {
    /// Serves the lines in the order in which their first waiters came. If `courteous`, the
    /// examinations that start now make a round, and no line takes a message before those of
    /// earlier lines are in.
    pub(super) fn dispatch(&mut self, ledger: &mut Ledger, courteous: bool) {
        for (position, correlation) in self.backlog.newly_ready.drain(..) {
            self.receivers.notice(position, correlation);
        }
        if self.receivers.count() == 0 {
            return self.receivers.stirred.clear();
        }
        let courteous = courteous && self.receivers.ahead.is_empty();
        let mut lines = std::mem::take(&mut self.receivers.stirred);
        lines.insert(PLAIN);
        let mut turns: BinaryHeap<_> = lines.into_iter().filter_map(|id| self.turn(id)).collect();
        while let Some(Reverse((waiter, line))) = turns.pop() {
            let is_behind = self.receivers.ahead.first().is_some_and(|(first, _)| *first < waiter);
            if is_behind && self.next_for(line).is_some() {
                self.receivers.stirred.insert(line);
                continue;
            }
            let grants = self.lease_for(ledger, line, waiter);
            if !grants.is_empty() {
                self.answer(ledger, line, waiter, grants);
                turns.extend(self.turn(line));
            } else if self.examine(ledger, line, waiter) {
                if courteous && self.receivers.count() > 1 {
                    self.receivers.ahead.insert((waiter, line));
                }
            } else {
                let impatient =
                    self.receivers.line(line).map(|line| std::mem::take(&mut line.impatient));
                for waiter in impatient.unwrap_or_default() {
                    self.answer(ledger, line, waiter, Vec::new());
                }
            }
        }
    }

    fn turn(&mut self, line: LineId) -> Option<Reverse<(WaiterId, LineId)>> {
        let busy = self.receivers.line(line)?.examining;
        self.receivers.first_waiter(line).filter(|_| !busy).map(|waiter| Reverse((waiter, line)))
    }

    fn answer(&mut self, ledger: &mut Ledger, line: LineId, waiter: WaiterId, grants: Vec<Grant>) {
        if self.receivers.leave(line, waiter).is_some() {
            ledger.effects.push(Effect::Deliver { waiter, grants: Ok(grants) });
        }
    }

    /// Leases as many messages as are there for a waiter, within its limits.
    fn lease_for(&mut self, ledger: &mut Ledger, line: LineId, waiter: WaiterId) -> Vec<Grant> {
        let mut grants = Vec::new();
        let Some(waiter) =
            self.receivers.line(line).and_then(|line| line.waiters.get(&waiter).copied())
        else {
            return grants;
        };
        let mut bytes = 0;
        while grants.len() < waiter.max_messages
            && let Some(position) = self.next_for(line)
        {
            if self.backlog.is_expired(position, ledger.now.wall) {
                // Its alarm is overdue, and will deal with it.
                self.backlog.withhold(position);
                continue;
            }
            let Some(stored) = self.stored(position) else { break };
            bytes += if grants.is_empty() { 0 } else { stored.size() };
            if bytes > waiter.max_bytes {
                break;
            }
            grants.push(self.lease(ledger, stored, &waiter));
        }
        grants
    }

    fn next_for(&mut self, line: LineId) -> Option<Position> {
        if line == PLAIN {
            return self.backlog.first_ready();
        }
        self.receivers.line(line)?.view.as_mut()?.first_match(&self.backlog)
    }

    fn lease(&mut self, ledger: &mut Ledger, mut stored: Stored, waiter: &Waiter) -> Grant {
        let position = stored.place.position;
        let deliveries = stored.place.deliveries.saturating_add(1);
        stored.place.deliveries = deliveries;
        if let Some(entry) = self.backlog.entry_mut(position) {
            entry.deliveries = deliveries;
        }
        self.totals.redelivered += u64::from(deliveries > 1);
        let token = ledger.next_serial();
        let ends = waiter.lease.map(|lease| ledger.now.steady.saturating_add(millis(lease)));
        let lease = Lease { token, ends, settling: 0, watched: false };
        self.set_hold(ledger, position, Some(Hold::Leased(lease)));
        // A hand-over that a crash cuts short never reached its client, so it is not counted.
        if ends.is_some() && self.backlog.is_persistent(position) {
            let source = self.source.clone();
            ledger.log_lazily(Record::Attempt { source, position, deliveries, due: None });
        }
        Grant { lease: LeaseId { queue: self.id, position, token }, stored }
    }

    /// Asks for a selective line's next verdicts. False if it has them all.
    fn examine(&mut self, ledger: &mut Ledger, id: LineId, waiter: WaiterId) -> bool {
        let Some(line) = self.receivers.line(id) else { return false };
        let Some(view) = &mut line.view else { return false };
        let positions = view.hand_out(&self.backlog);
        if positions.is_empty() {
            return false;
        }
        line.examining = true;
        let selector = view.selector.clone();
        let messages = positions.into_iter().filter_map(|position| self.stored(position)).collect();
        ledger.effects.push(Effect::Examine(Examination {
            selector,
            messages,
            queue: self.id,
            line: id,
            waiter,
        }));
        true
    }
}
