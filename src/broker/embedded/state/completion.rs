//! The second half of a commit: making it visible once it is durable, or undoing it.

use std::sync::Arc;

use super::backlog::{Entry, Extras, Resident};
use super::commit::Pending;
use super::ledger::{Alarm, Batch};
use super::queue::weight;
use super::{LeaseId, QueueId, State};
use crate::broker::embedded::record::{Location, Place, Placed, Record};
use crate::message::Message;

impl State {
    /// A batch is durable, and `locations` has one for each of its records.
    pub fn written(&mut self, batch: &mut Batch, locations: &[Location]) {
        for (record, location) in batch.records.iter().zip(locations) {
            self.newest_segment = location.segment;
            match record {
                Record::Put(placed) => self.arrive(placed, *location, None),
                Record::Copy(placed) => self.copied(placed, *location),
                Record::Declare(declaration) => self.declared(&declaration.source, *location),
                Record::Key(key) => self.keys.written(&mut self.ledger, *key, *location),
                _ => {}
            }
        }
        for pending in batch.commits.drain(..) {
            self.complete(pending);
        }
    }

    pub(super) fn complete(&mut self, pending: Pending) {
        for (placed, resident) in pending.residents {
            self.arrive(&placed, Location::default(), Some(resident));
        }
        for ack in pending.acks {
            if let Ok((queue, ledger)) = self.open(ack.queue) {
                queue.totals.acked += u64::from(queue.remove(ledger, ack.position).is_some());
            }
        }
        for (message, resident) in pending.published {
            self.count_publication(&message.destination);
            match (message.deliver_at.filter(|due| *due > self.ledger.now.wall), resident) {
                (None, _) => self.announce(&message),
                (Some(due), Some(resident)) => {
                    let order = (due.0, self.ledger.next_serial());
                    self.ledger.announcements.insert(order, resident);
                }
                (Some(_), None) => {}
            }
        }
    }

    fn arrive(&mut self, placed: &Placed, location: Location, resident: Option<Arc<Resident>>) {
        for place in &placed.places {
            let (entry, mut extras) = self.index(placed, place, location);
            let Some(id) = self.unreserve(place, &placed.message) else { continue };
            let Ok((queue, ledger)) = self.open(id) else { continue };
            extras.resident.clone_from(&resident);
            queue.totals.sent += 1;
            let weight = if resident.is_some() { 0 } else { entry.weight };
            queue.insert(ledger, place, Entry { weight, ..entry }, extras);
        }
    }

    /// What a queue keeps in memory about a message.
    pub(super) fn index(
        &self,
        placed: &Placed,
        place: &Place,
        location: Location,
    ) -> (Entry, Extras) {
        let message = &placed.message;
        let weight = weight(location, placed.places.len(), place);
        let entry = Entry { location, body_len: message.body.len() as u32, weight, deliveries: 0 };
        let correlation = message.correlation_id.as_ref().map(|id| self.hasher.hash(id.as_bytes()));
        (entry, Extras { group: message.group.clone(), correlation, ..Extras::default() })
    }

    /// Gives back the room reserved for a message, unless its queue has been deleted since.
    fn unreserve(&mut self, place: &Place, message: &Message) -> Option<QueueId> {
        let queue = self.queues.get_mut(&self.id_of(&place.source))?;
        (queue.born < place.position.serial()).then(|| {
            queue.incoming = (queue.incoming.0 - 1, queue.incoming.1 - message.body.len() as u64);
            self.ledger.touch(queue.id);
            queue.id
        })
    }

    pub(super) fn unreserve_all(&mut self, records: &[Record], pending: &Pending) {
        let stored = records.iter().filter_map(|record| match record {
            Record::Put(placed) => Some(placed),
            _ => None,
        });
        for placed in stored.chain(pending.residents.iter().map(|(placed, _)| placed)) {
            for place in &placed.places {
                self.unreserve(place, &placed.message);
            }
        }
        pending.created.iter().for_each(|id| self.forget_if_unused(*id));
    }

    /// The disk has no room for a batch: undoes each commit in it that would store a message.
    pub fn refuse_sends(&mut self, batch: &mut Batch) {
        let mut kept = vec![true; batch.records.len()];
        for mut pending in std::mem::take(&mut batch.commits) {
            let records = &batch.records[pending.records.clone()];
            if !records.iter().any(|record| matches!(record, Record::Put(_))) {
                pending.records = 0..0;
                batch.commits.push(pending);
                continue;
            }
            self.unreserve_all(records, &pending);
            if let Some(Record::Key(key)) = records.last() {
                self.keys.remove(&mut self.ledger, key.idempotency.key);
            }
            for LeaseId { queue: id, position, .. } in pending.acks {
                if let Ok((queue, ledger)) = self.open(id)
                    && let Some(lease) = queue.backlog.lease_mut(position)
                {
                    lease.settling -= 1;
                    // Its alarm may have rung, and been ignored, meanwhile.
                    let alarm = lease.ends.map(|ends| (ends, Alarm::LeaseEnd(id, position)));
                    ledger.steady_alarms.extend(alarm);
                }
            }
            kept[pending.records].fill(false);
        }
        let mut kept = kept.into_iter();
        batch.records.retain(|_| kept.next() == Some(true));
        batch.size_bound = batch.records.iter().map(Record::size_bound).sum();
    }
}
