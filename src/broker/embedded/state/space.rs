//! Emptying old segments: finding what still lives in them, and recording it again.
//!
//! These work in bounded slices. What a slice misses because it moved meanwhile keeps its segment
//! alive, and is found by the next pass.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::backlog::Hold;
use super::queue::weight;
use super::{Content, QueueId, State, Stored};
use crate::broker::embedded::record::{Location, Placed, Position, Record};
use crate::message::Message;

/// A queue's hold on a message in the journal. They sort by location.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tenant {
    pub location: Location,
    queue: QueueId,
    position: Position,
}

/// How far a search for tenants has come.
pub struct Cursor {
    queues: Vec<QueueId>,
    position: Position,
    key: Option<u128>,
}

impl State {
    /// The bytes still needed in each segment that has any. They are never underestimated.
    pub fn live_bytes(&self) -> &BTreeMap<u32, u64> {
        &self.ledger.live
    }

    /// No segment before this one is needed.
    pub fn first_needed_segment(&self) -> u32 {
        self.ledger
            .live
            .keys()
            .next()
            .map_or(self.newest_segment, |first| self.newest_segment.min(*first))
    }

    pub fn start_search(&self) -> Cursor {
        Cursor {
            queues: self.queues.keys().copied().collect(),
            position: Position::default(),
            key: Some(0),
        }
    }

    /// Looks at about `count` things. Adds the messages in segments before `segment` to `found`,
    /// and records the declarations and keys there again at once. False when it has seen all.
    pub fn search(
        &mut self,
        cursor: &mut Cursor,
        segment: u32,
        mut count: usize,
        found: &mut Vec<Tenant>,
    ) -> bool {
        while let Some(&id) = cursor.queues.last() {
            if let Some(queue) = self.queues.get(&id) {
                for (position, entry) in queue.backlog.entries_from(cursor.position) {
                    if count == 0 {
                        cursor.position = position;
                        return true;
                    }
                    count -= 1;
                    if entry.weight > 0 && entry.location.segment < segment {
                        found.push(Tenant { location: entry.location, queue: id, position });
                    }
                }
                if queue.declaration.is_some_and(|location| location.segment < segment) {
                    self.ledger.log(Record::Declare(queue.to_declaration()));
                }
            }
            cursor.queues.pop();
            cursor.position = Position::default();
            count = count.saturating_sub(16);
            if count == 0 {
                return true;
            }
        }
        cursor.key = cursor.key.and_then(|start| {
            self.keys.carry_forward(&mut self.ledger, segment, start, count / 4 + 1)
        });
        cursor.key.is_some()
    }

    /// The tenant's message, if it is still to be carried forward. One that is being acknowledged
    /// is not: a copy after its `Remove` would bring it back in a replay.
    pub fn tenancy(&self, tenant: &Tenant) -> Option<Stored> {
        let queue = self.queues.get(&tenant.queue)?;
        let mut stored = queue.stored(tenant.position)?;
        match queue.backlog.hold(tenant.position) {
            Some(Hold::Leased(lease)) if lease.settling > 0 => return None,
            // A hand-over is not counted on disk.
            Some(Hold::Leased(lease)) if lease.ends.is_none() => stored.place.deliveries -= 1,
            _ => {}
        }
        matches!(stored.content, Content::Disk(location) if location == tenant.location)
            .then_some(stored)
    }

    /// Records `message` again, once for all of its `tenants` that remain.
    pub fn carry_forward(&mut self, message: Arc<Message>, tenants: &[Tenant]) {
        let places =
            tenants.iter().filter_map(|tenant| Some(self.tenancy(tenant)?.place)).collect();
        let placed = Placed { message, places };
        if !placed.places.is_empty() {
            self.ledger.log(Record::Copy(placed));
        }
    }

    /// A copy is durable, so the original is no longer needed.
    pub(super) fn copied(&mut self, placed: &Placed, location: Location) {
        for place in &placed.places {
            if let Ok((queue, ledger)) = self.open(self.id_of(&place.source))
                && let Some(entry) = queue.backlog.entry_mut(place.position)
            {
                ledger.vacate(entry.location.segment, entry.weight);
                entry.location = location;
                entry.weight = weight(location, placed.places.len(), place);
                ledger.occupy(location.segment, entry.weight);
            }
        }
    }
}
