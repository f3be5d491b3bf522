//! The messages of one queue, and which of them may be delivered now.

use std::collections::{BTreeSet, HashMap, hash_map};
use std::sync::Arc;

use foldhash::fast::RandomState;

use super::budget::Charge;
use super::dense::DenseMap;
use crate::broker::embedded::record::{DeadLetter, Location, Position};
use crate::message::{Message, Text, Timestamp};

/// What every message costs in memory. The message itself stays on disk.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    /// Unused if the message is [`Resident`].
    pub location: Location,
    pub body_len: u32,
    /// Its share of the live bytes of its segment.
    pub weight: u32,
    pub deliveries: u16,
}

/// What only some messages need.
#[derive(Default)]
pub struct Extras {
    pub expires: Option<Timestamp>,
    pub group: Option<Text>,
    /// A hash of the correlation id.
    pub correlation: Option<u64>,
    pub dead: Option<Arc<DeadLetter>>,
    pub resident: Option<Arc<Resident>>,
}

impl Extras {
    fn is_empty(&self) -> bool {
        matches!(
            self,
            Self { expires: None, group: None, correlation: None, dead: None, resident: None }
        )
    }
}

/// A message that is only in memory.
pub struct Resident {
    pub message: Arc<Message>,
    pub _charge: Charge,
}

/// Why a message can't be delivered, apart from its group.
#[derive(Clone, Copy, Debug)]
pub enum Hold {
    Delayed(Timestamp),
    Leased(Lease),
}

#[derive(Clone, Copy, Debug)]
pub struct Lease {
    pub token: u64,
    /// On the steady clock. `None` while a response that has no lease is being sent.
    pub ends: Option<u64>,
    /// How many acknowledgements of it are on their way to the disk.
    pub settling: u32,
    /// Whether somebody waits for it to end.
    pub watched: bool,
}

pub struct Removed {
    pub entry: Entry,
    pub extras: Extras,
    pub hold: Option<Hold>,
}

#[derive(Default)]
struct Group {
    /// In the order of sending, whatever their priorities.
    members: BTreeSet<(u64, Position)>,
    /// Whether a member is leased.
    out: bool,
}

impl Group {
    fn head(&self) -> Option<Position> {
        self.members.first().map(|(_, position)| *position)
    }
}

/// A message is ready when it has no hold and, if it has a group, is the head of one with no
/// message out.
#[derive(Default)]
pub struct Backlog {
    entries: DenseMap<Entry>,
    extras: DenseMap<Extras>,
    holds: DenseMap<Hold>,
    groups: HashMap<Text, Group, RandomState>,
    ready: DenseMap<()>,
    /// The ready messages that have a correlation id, by its hash.
    correlated: BTreeSet<(u64, Position)>,
    /// What has become ready since the waiting receivers were last served.
    pub newly_ready: Vec<(Position, Option<u64>)>,
    leased: u64,
    bytes: u64,
}

impl Backlog {
    pub fn len(&self) -> u64 {
        self.entries.len() as u64
    }

    pub fn leased(&self) -> u64 {
        self.leased
    }

    pub fn delayed(&self) -> u64 {
        self.holds.len() as u64 - self.leased
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn entry(&self, position: Position) -> Option<&Entry> {
        self.entries.get(position)
    }

    pub fn entry_mut(&mut self, position: Position) -> Option<&mut Entry> {
        self.entries.get_mut(position)
    }

    pub fn first(&self) -> Option<Position> {
        self.entries.first()
    }

    pub fn entries_from(&self, start: Position) -> impl Iterator<Item = (Position, &Entry)> {
        self.entries.iter_from(start)
    }

    /// The entries of one lane from `serial` on.
    pub fn lane_from(&self, lane: usize, serial: u64) -> impl Iterator<Item = Position> {
        let positions = self.entries_from(Position::in_lane(lane, serial));
        positions.map(|(position, _)| position).take_while(move |position| position.lane() == lane)
    }

    pub fn extras(&self, position: Position) -> Option<&Extras> {
        self.extras.get(position)
    }

    pub fn expires(&self, position: Position) -> Option<Timestamp> {
        self.extras(position)?.expires
    }

    pub fn is_expired(&self, position: Position, now: Timestamp) -> bool {
        self.expires(position).is_some_and(|expires| expires <= now)
    }

    pub fn is_persistent(&self, position: Position) -> bool {
        self.extras(position).is_none_or(|extras| extras.resident.is_none())
    }

    pub fn hold(&self, position: Position) -> Option<Hold> {
        self.holds.get(position).copied()
    }

    pub fn holds(&self) -> impl Iterator<Item = (Position, Hold)> {
        self.holds.iter_from(Position::default()).map(|(position, hold)| (position, *hold))
    }

    pub fn lease_mut(&mut self, position: Position) -> Option<&mut Lease> {
        match self.holds.get_mut(position)? {
            Hold::Leased(lease) => Some(lease),
            Hold::Delayed(_) => None,
        }
    }

    pub fn is_ready(&self, position: Position) -> bool {
        self.ready.get(position).is_some()
    }

    pub fn first_ready(&self) -> Option<Position> {
        self.ready.first()
    }

    pub fn ready_from(&self, start: Position) -> impl Iterator<Item = Position> {
        self.ready.iter_from(start).map(|(position, ())| position)
    }

    pub fn correlated_from(&self, hash: u64, start: Position) -> impl Iterator<Item = Position> {
        self.correlated.range((hash, start)..=(hash, Position(u64::MAX))).map(|(_, at)| *at)
    }

    pub fn insert(&mut self, position: Position, entry: Entry, extras: Extras) {
        self.bytes += u64::from(entry.body_len);
        self.entries.insert(position, entry);
        if extras.is_empty() {
            self.ready.insert(position, ());
            return self.newly_ready.push((position, None));
        }
        if let Some(name) = &extras.group {
            let group = self.groups.entry(name.clone()).or_default();
            let displaced = group.head().filter(|head| head.serial() > position.serial());
            group.members.insert((position.serial(), position));
            if let Some(head) = displaced {
                self.withhold(head);
            }
        }
        self.extras.insert(position, extras);
        self.offer(position);
    }

    pub fn remove(&mut self, position: Position) -> Option<Removed> {
        let entry = self.entries.remove(position)?;
        self.bytes -= u64::from(entry.body_len);
        let hold = self.lift(position);
        self.withhold(position);
        let extras = self.extras.remove(position).unwrap_or_default();
        if let Some(name) = &extras.group
            && let hash_map::Entry::Occupied(mut group) = self.groups.entry(name.clone())
        {
            group.get_mut().members.remove(&(position.serial(), position));
            match group.get().head() {
                Some(head) => self.offer(head),
                None => drop(group.remove()),
            }
        }
        Some(Removed { entry, extras, hold })
    }

    /// Puts `hold` on a message in place of the one that it had, which is returned.
    pub fn set_hold(&mut self, position: Position, hold: Option<Hold>) -> Option<Hold> {
        let old = self.lift(position);
        if let Some(hold) = hold {
            self.withhold(position);
            self.holds.insert(position, hold);
        }
        if let Some(Hold::Leased(_)) = hold {
            self.leased += 1;
            if let Some(group) = self.group_mut(position) {
                group.out = true;
                // Only a restored lease can be on another member than a ready head.
                if let Some(head) = group.head() {
                    self.withhold(head);
                }
            }
        } else {
            let head = self.group_mut(position).and_then(|group| group.head());
            self.offer(head.unwrap_or(position));
        }
        old
    }

    /// Takes a message out of the ready ones, if it is among them.
    pub fn withhold(&mut self, position: Position) {
        if self.ready.remove(position).is_some()
            && let Some(hash) = self.extras(position).and_then(|extras| extras.correlation)
        {
            self.correlated.remove(&(hash, position));
        }
    }

    /// Makes a message ready, if nothing holds it back.
    fn offer(&mut self, position: Position) {
        let extras = self.extras.get(position);
        let group = extras.and_then(|extras| self.groups.get(extras.group.as_ref()?));
        let has_turn = group.is_none_or(|group| !group.out && group.head() == Some(position));
        if has_turn && self.hold(position).is_none() && !self.is_ready(position) {
            let correlation = extras.and_then(|extras| extras.correlation);
            self.ready.insert(position, ());
            self.correlated.extend(correlation.map(|hash| (hash, position)));
            self.newly_ready.push((position, correlation));
        }
    }

    fn lift(&mut self, position: Position) -> Option<Hold> {
        let hold = self.holds.remove(position)?;
        if let Hold::Leased(_) = hold {
            self.leased -= 1;
            if let Some(group) = self.group_mut(position) {
                group.out = false;
            }
        }
        Some(hold)
    }

    fn group_mut(&mut self, position: Position) -> Option<&mut Group> {
        self.groups.get_mut(self.extras.get(position)?.group.as_ref()?)
    }
}
