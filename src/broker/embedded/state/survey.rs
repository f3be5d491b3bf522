//! Looking at destinations, and taking messages out of them in bulk.

use std::ops::{Bound, Range};

use super::backlog::Hold;
use super::ledger::SERIALS_PER_MILLI_BITS;
use super::queue::Queue;
use super::{State, Stored};
use crate::broker::embedded::record::{Place, Position};
use crate::broker::{Depth, Description, Fate, List, MessageState, Page};
use crate::error::{Kind, Result};
use crate::message::{Source, Timestamp};

impl State {
    pub fn describe(&self, source: &Source) -> Result<Description> {
        self.find(source).map(|queue| self.description(queue))
    }

    /// How many destinations there are, and how many messages they hold.
    pub fn census(&self) -> (usize, u64) {
        (self.queues.len(), self.queues.values().map(|queue| queue.backlog.len()).sum())
    }

    pub fn list(&self, list: &List) -> Page<Description> {
        let start = match &list.after {
            Some(after) if *after >= list.prefix => Bound::Excluded(after.as_str()),
            _ => Bound::Included(list.prefix.as_str()),
        };
        let mut queues = self
            .listed
            .range::<str, _>((start, Bound::Unbounded))
            .take_while(|(address, _)| address.starts_with(&list.prefix))
            .filter_map(|(_, id)| self.queues.get(id));
        let items: Vec<_> =
            queues.by_ref().take(list.max).map(|queue| self.description(queue)).collect();
        let next = queues.next().and(items.last()).map(|last| last.source.to_plain());
        Page { items, next }
    }

    fn description(&self, queue: &Queue) -> Description {
        let backlog = &queue.backlog;
        let heads = (0..Position::LANES).filter_map(|lane| backlog.lane_from(lane, 0).next());
        let oldest = heads.map(|head| Timestamp(head.serial() >> SERIALS_PER_MILLI_BITS)).min();
        let mut subscriptions = Vec::new();
        if let Source::Topic(pattern) = &queue.source {
            let queues = self.audience.subscriptions(pattern).filter_map(|id| self.queues.get(&id));
            subscriptions.extend(queues.map(|queue| self.description(queue)));
            subscriptions.sort_by(|a, b| a.source.cmp(&b.source));
        }
        Description {
            source: queue.source.clone(),
            settings: queue.settings.clone(),
            selector: queue.selector.clone(),
            depth: Depth {
                ready: backlog.len() - backlog.leased() - backlog.delayed(),
                leased: backlog.leased(),
                delayed: backlog.delayed(),
                bytes: backlog.bytes(),
                waiting: queue.receivers.count(),
                oldest_age: oldest
                    .map(|oldest| self.ledger.now.wall.since(oldest))
                    .unwrap_or_default(),
            },
            totals: queue.totals,
            subscriptions,
        }
    }

    fn holder(&self, source: &Source) -> Result<&Queue> {
        if let Source::Topic(_) = source {
            return Err(
                Kind::BadOption.because("a topic holds no messages itself; name a subscription")
            );
        }
        self.find(source)
    }

    /// Up to `count` messages from `start` on, in the order of delivery.
    pub fn peek(
        &self,
        source: &Source,
        start: Position,
        count: usize,
    ) -> Result<Vec<(Stored, MessageState)>> {
        let queue = self.holder(source)?;
        let state = |position| match queue.backlog.hold(position) {
            None => MessageState::Ready,
            Some(Hold::Delayed(_)) => MessageState::Delayed,
            Some(Hold::Leased(lease)) => {
                MessageState::Leased { ends: lease.ends.map(|ends| self.ledger.to_wall(ends)) }
            }
        };
        let positions = queue.backlog.entries_from(start).take(count);
        Ok(positions.filter_map(|(at, _)| Some((queue.stored(at)?, state(at)))).collect())
    }

    /// Every message so far has a lower serial number than this.
    pub fn horizon(&self) -> u64 {
        self.ledger.last_serial + 1
    }

    /// Up to `count` messages in the order of arrival, which a move keeps for the sake of groups.
    pub fn oldest(
        &self,
        source: &Source,
        serials: Range<u64>,
        count: usize,
    ) -> Result<Vec<Stored>> {
        let queue = self.holder(source)?;
        let mut positions: Vec<_> = (0..Position::LANES)
            .flat_map(|lane| queue.backlog.lane_from(lane, serials.start).take(count))
            .filter(|position| position.serial() < serials.end)
            .collect();
        positions.sort_by_key(|position| position.serial());
        Ok(positions
            .into_iter()
            .take(count)
            .filter_map(|position| queue.stored(position))
            .collect())
    }

    /// Purges or moves one message. False if it is leased, gone, or has nowhere to go.
    pub fn sweep(&mut self, source: &Source, position: Position, fate: &Fate) -> Result<bool> {
        let id = self.id_of(source);
        let (queue, ledger) = self.open(id)?;
        let leased = matches!(queue.backlog.hold(position), Some(Hold::Leased(_)));
        let Some(Stored { place, body_len, .. }) = queue.stored(position).filter(|_| !leased)
        else {
            return Ok(false);
        };
        let target = match (fate, &place.dead) {
            (Fate::Purge, _) => {
                queue.discard(ledger, position);
                return Ok(true);
            }
            (Fate::MoveToQueue(name), _) => Source::Queue(name.clone()),
            (Fate::MoveToOrigin(reach), Some(dead)) => reach.admit_return(dead.origin.clone())?,
            (Fate::MoveToOrigin(_), None) => return Ok(false),
        };
        self.check_room_on_disk()?;
        let target_id = match self.admit(&target) {
            Err(error) if error.kind == Kind::NotFound && matches!(fate, Fate::MoveToOrigin(_)) => {
                return Ok(false);
            }
            admitted => admitted?,
        };
        let (queue, ledger) = self.open(target_id)?;
        if !queue.has_room(body_len.into()) {
            return Err(queue.destination_full());
        }
        let new_position = Position::in_lane(position.lane(), ledger.next_serial());
        let to =
            Place { source: target, position: new_position, deliveries: 0, dead: None, ..place };
        self.transfer(id, position, to);
        Ok(true)
    }
}
