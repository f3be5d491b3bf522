//! How a lease ends: removal, return with backoff, expiry, or the dead-letter queue.

use std::sync::Arc;
use std::time::Duration;

use super::backlog::{Hold, Lease};
use super::ledger::{Alarm, Ledger};
use super::queue::{Queue, weight};
use super::{LeaseId, QueueId, State, Stored, millis};
use crate::broker::embedded::record::{DeadLetter, Place, Position, Record};
use crate::broker::lease_lost;
use crate::error::Result;
use crate::message::{Source, Text};

impl State {
    /// The lease, if it is still its holder's to settle.
    pub(super) fn running(&mut self, id: LeaseId) -> Result<(&mut Queue, &mut Ledger, Lease)> {
        let (queue, ledger) = self.open(id.queue).map_err(|_| lease_lost())?;
        match queue.backlog.hold(id.position) {
            Some(Hold::Leased(lease))
                if lease.token == id.token
                    && lease.settling == 0
                    && lease.ends.is_none_or(|ends| ends > ledger.now.steady) =>
            {
                Ok((queue, ledger, lease))
            }
            _ => Err(lease_lost()),
        }
    }

    pub fn inspect(&mut self, id: LeaseId) -> Result<Stored> {
        self.running(id)?.0.stored(id.position).ok_or_else(lease_lost)
    }

    /// Asks for an [`Effect::LeaseEnded`](super::Effect). False if it has ended already.
    pub fn watch(&mut self, id: LeaseId) -> bool {
        let queue = self.queues.get_mut(&id.queue);
        let lease = queue.and_then(|queue| queue.backlog.lease_mut(id.position));
        lease.filter(|lease| lease.token == id.token).map(|lease| lease.watched = true).is_some()
    }

    /// Removes a message whose receiver has it and will send no acknowledgement.
    pub fn consume(&mut self, id: LeaseId) -> Result<()> {
        let (queue, ledger, _) = self.running(id)?;
        queue.totals.acked += 1;
        queue.discard(ledger, id.position);
        Ok(())
    }

    pub fn extend(&mut self, id: LeaseId, duration: Duration) -> Result<()> {
        let (queue, ledger, old) = self.running(id)?;
        let ends = ledger.now.steady.saturating_add(millis(duration));
        let alarm = Alarm::LeaseEnd(id.queue, id.position);
        if let Some(old_ends) = old.ends {
            ledger.steady_alarms.remove(&(old_ends, alarm));
        }
        ledger.steady_alarms.insert((ends, alarm));
        queue.backlog.set_hold(id.position, Some(Hold::Leased(Lease { ends: Some(ends), ..old })));
        Ok(())
    }

    pub fn release(&mut self, id: LeaseId, delay: Option<Duration>, count: bool) -> Result<()> {
        let (queue, _, _) = self.running(id)?;
        if count {
            self.retry(id.queue, id.position, delay);
        } else {
            if let Some(entry) = queue.backlog.entry_mut(id.position) {
                queue.totals.redelivered =
                    queue.totals.redelivered.saturating_sub((entry.deliveries > 1).into());
                entry.deliveries = entry.deliveries.saturating_sub(1);
            }
            self.put_back(id.queue, id.position, delay.unwrap_or_default());
        }
        Ok(())
    }

    pub fn reject(&mut self, id: LeaseId, reason: Option<Text>) -> Result<()> {
        if self.running(id)?.0.may_dead_letter(id.position) {
            self.dead_letter(id.queue, id.position, reason.unwrap_or("rejected".into()));
        } else {
            self.retry(id.queue, id.position, None);
        }
        Ok(())
    }

    /// A delivery has failed: try again, unless that was the last attempt.
    pub(super) fn retry(&mut self, id: QueueId, position: Position, delay: Option<Duration>) {
        let Ok((queue, ledger)) = self.open(id) else { return };
        let deliveries = queue.backlog.entry(position).map_or(0, |entry| entry.deliveries);
        if queue.is_exhausted(position, deliveries)
            && !queue.backlog.is_expired(position, ledger.now.wall)
        {
            self.dead_letter(id, position, "max-deliveries".into());
        } else {
            let delay = delay.unwrap_or_else(|| queue.settings.retry_backoff.after(deliveries));
            self.put_back(id, position, delay);
        }
    }

    fn put_back(&mut self, id: QueueId, position: Position, delay: Duration) {
        let Ok((queue, ledger)) = self.open(id) else { return };
        if queue.backlog.is_expired(position, ledger.now.wall) {
            return self.expire(id, position);
        }
        let due = (!delay.is_zero()).then(|| ledger.now.wall + delay);
        queue.delay(ledger, position, due);
        if let Some(entry) = queue.backlog.entry(position)
            && queue.backlog.is_persistent(position)
        {
            let (source, deliveries) = (queue.source.clone(), entry.deliveries);
            ledger.log(Record::Attempt { source, position, deliveries, due });
        }
    }

    pub(super) fn expire(&mut self, id: QueueId, position: Position) {
        let Ok((queue, ledger)) = self.open(id) else { return };
        queue.totals.expired += 1;
        if queue.settings.dead_letter_expired && queue.may_dead_letter(position) {
            self.dead_letter(id, position, "expired".into());
        } else {
            queue.discard(ledger, position);
        }
    }

    /// No limit and no setting can refuse a dead letter.
    fn dead_letter(&mut self, id: QueueId, position: Position, reason: Text) {
        let Ok((queue, ledger)) = self.open(id) else { return };
        queue.totals.dead_lettered += 1;
        let to = Place {
            source: Source::Queue(queue.settings.dead_letter_queue(&queue.source)),
            position: Position::in_lane(position.lane(), ledger.next_serial()),
            deliveries: 0,
            due: None,
            expires: None,
            dead: Some(Arc::new(DeadLetter { reason, origin: queue.source.clone() })),
        };
        self.transfer(id, position, to);
    }

    /// Moves a message, and records that.
    pub(super) fn transfer(&mut self, id: QueueId, position: Position, to: Place) {
        let Ok((queue, _)) = self.open(id) else { return };
        let (source, persistent) = (queue.source.clone(), queue.backlog.is_persistent(position));
        self.relocate(id, position, &to);
        if persistent {
            self.ledger.log(Record::Move { source, position, to: Box::new(to) });
        }
    }

    /// Moves a message by reference: it stays where it is in the journal.
    pub(super) fn relocate(&mut self, id: QueueId, position: Position, to: &Place) {
        let Ok((queue, ledger)) = self.open(id) else { return };
        let Some(mut removed) = queue.remove(ledger, position) else { return };
        if removed.extras.resident.is_none() {
            removed.entry.weight = weight(removed.entry.location, 1, to);
        }
        let (target, ledger) = self.put_to_use(&to.source);
        target.insert(ledger, to, removed.entry, removed.extras);
    }

    /// Records each running lease, so that it outlives a clean shutdown.
    pub fn record_leases(&mut self) {
        for queue in self.queues.values() {
            for (position, hold) in queue.backlog.holds() {
                if let Hold::Leased(Lease { token, ends: Some(ends), settling: 0, .. }) = hold
                    && queue.backlog.is_persistent(position)
                {
                    let (source, ends) = (queue.source.clone(), self.ledger.to_wall(ends));
                    self.ledger.log(Record::Lease { source, position, token, ends });
                }
            }
        }
    }
}

impl Queue {
    /// Removes a message, and records that.
    pub(super) fn discard(&mut self, ledger: &mut Ledger, position: Position) {
        if self.remove(ledger, position).is_some_and(|removed| removed.extras.resident.is_none()) {
            ledger.log(Record::Remove { source: self.source.clone(), position });
        }
    }

    pub(super) fn is_exhausted(&self, position: Position, deliveries: u16) -> bool {
        deliveries >= self.settings.max_deliveries && self.may_dead_letter(position)
    }

    /// A dead letter stays where it is. So does an inbox's message, which is private.
    fn may_dead_letter(&self, position: Position) -> bool {
        !self.source.is_dead_letter_queue()
            && !matches!(self.source, Source::Inbox(_))
            && self.backlog.extras(position).is_none_or(|extras| extras.dead.is_none())
    }
}
