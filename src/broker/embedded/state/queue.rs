//! One destination. Every change to its messages goes through here, which keeps their alarms and
//! the journal's live bytes in step with the backlog.

use std::sync::Arc;

use super::backlog::{Backlog, Entry, Extras, Hold, Removed, Resident};
use super::budget::Charge;
use super::ledger::{Alarm, Ledger};
use super::receivers::Receivers;
use super::{Content, Effect, QueueId, Stored};
use crate::broker::embedded::record::{Declaration, Location, Place, Position};
use crate::broker::{Settings, Totals};
use crate::error::{Error, Kind};
use crate::message::{Source, Timestamp};
use crate::selector::Selector;

/// Why a destination exists, which decides when it is forgotten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// Only receivers wait on it, and it goes when they do.
    Awaited,
    /// It was sent to, and goes when it has been empty and idle for long enough.
    Used,
    /// It stays until it is deleted.
    Declared,
}

/// A queue, a subscription, an inbox, or a topic, which has settings and totals but no messages.
pub struct Queue {
    pub id: QueueId,
    pub source: Source,
    pub standing: Standing,
    /// A serial number. A message with a lower one was sent to a queue of this name that has been
    /// deleted since.
    pub born: u64,
    pub settings: Settings,
    /// What a subscription collects.
    pub selector: Option<Selector>,
    /// Where its declaration lies, once that is durable.
    pub declaration: Option<Location>,
    pub backlog: Backlog,
    pub receivers: Receivers,
    /// Messages and bytes that were accepted and are on their way to the disk.
    pub incoming: (u64, u64),
    pub totals: Totals,
    /// On the steady clock.
    pub last_used: u64,
    /// When it will next be checked for being idle, on the steady clock.
    pub forget_at: Option<u64>,
    /// An inbox's own share of memory.
    pub charge: Option<Charge>,
}

/// The journal's bytes that a message accounts for in one of the `sharers` places that hold it.
pub fn weight(location: Location, sharers: usize, place: &Place) -> u32 {
    let share = (location.len as usize).div_ceil(sharers.max(1));
    u32::try_from(share + place.size_bound()).unwrap_or(u32::MAX)
}

impl Queue {
    pub fn new(id: QueueId, source: Source, born: u64) -> Self {
        Self {
            id,
            source,
            standing: Standing::Awaited,
            born,
            settings: Settings::default(),
            selector: None,
            declaration: None,
            backlog: Backlog::default(),
            receivers: Receivers::default(),
            incoming: (0, 0),
            totals: Totals::default(),
            last_used: 0,
            forget_at: None,
            charge: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.backlog.len() + self.incoming.0 == 0
    }

    pub fn has_room(&self, body_len: u64) -> bool {
        let (messages, bytes) = self.incoming;
        self.settings.max_messages.is_none_or(|max| self.backlog.len() + messages < max)
            && self
                .settings
                .max_bytes
                .is_none_or(|max| self.backlog.bytes() + bytes + body_len <= max)
    }

    pub fn destination_full(&self) -> Error {
        Kind::DestinationFull.because(format!(
            "{} has reached its maxMessages or maxBytes; retry once some have been received, \
             or raise the setting",
            self.source
        ))
    }

    /// Takes in a message. `place` overrides what `entry` and `extras` say about it.
    pub fn insert(&mut self, ledger: &mut Ledger, place: &Place, entry: Entry, extras: Extras) {
        let position = place.position;
        ledger.arrivals += 1;
        ledger.occupy(entry.location.segment, entry.weight);
        if let Some(expires) = place.expires {
            ledger.wall_alarms.insert((expires.0, Alarm::Expire(self.id, position)));
        }
        let entry = Entry { deliveries: place.deliveries, ..entry };
        let extras = Extras { expires: place.expires, dead: place.dead.clone(), ..extras };
        self.backlog.insert(position, entry, extras);
        if place.due.is_some() {
            self.delay(ledger, position, place.due);
        }
        self.touch(ledger);
    }

    pub fn remove(&mut self, ledger: &mut Ledger, position: Position) -> Option<Removed> {
        let removed = self.backlog.remove(position)?;
        ledger.vacate(removed.entry.location.segment, removed.entry.weight);
        if let Some(expires) = removed.extras.expires {
            ledger.wall_alarms.remove(&(expires.0, Alarm::Expire(self.id, position)));
        }
        self.end_hold(ledger, position, removed.hold);
        self.touch(ledger);
        Some(removed)
    }

    /// Removes some messages, with no record of that.
    pub fn drop_messages(&mut self, ledger: &mut Ledger, at_most: usize) {
        for _ in 0..at_most {
            let Some(position) = self.backlog.first() else { break };
            self.remove(ledger, position);
        }
        self.backlog.newly_ready.clear();
    }

    /// Holds a message back until `due`, or lets it go if that is past.
    pub fn delay(&mut self, ledger: &mut Ledger, position: Position, due: Option<Timestamp>) {
        let hold = due.filter(|due| *due > ledger.now.wall).map(Hold::Delayed);
        self.set_hold(ledger, position, hold);
    }

    pub fn set_hold(&mut self, ledger: &mut Ledger, position: Position, hold: Option<Hold>) {
        let old = self.backlog.set_hold(position, hold);
        self.end_hold(ledger, position, old);
        match hold {
            Some(Hold::Delayed(due)) => {
                ledger.wall_alarms.insert((due.0, Alarm::Due(self.id, position)));
            }
            Some(Hold::Leased(lease)) => {
                let alarm = lease.ends.map(|ends| (ends, Alarm::LeaseEnd(self.id, position)));
                return ledger.steady_alarms.extend(alarm);
            }
            None => {}
        }
        self.touch(ledger);
    }

    fn end_hold(&self, ledger: &mut Ledger, position: Position, hold: Option<Hold>) {
        match hold {
            Some(Hold::Delayed(due)) => {
                ledger.wall_alarms.remove(&(due.0, Alarm::Due(self.id, position)));
            }
            Some(Hold::Leased(lease)) => {
                if let Some(ends) = lease.ends {
                    ledger.steady_alarms.remove(&(ends, Alarm::LeaseEnd(self.id, position)));
                }
                if lease.watched {
                    ledger.effects.push(Effect::LeaseEnded { token: lease.token });
                }
            }
            None => {}
        }
    }

    pub fn touch(&mut self, ledger: &mut Ledger) {
        self.last_used = ledger.now.steady;
        ledger.touch(self.id);
    }

    /// All that is needed to read a message outside the lock.
    pub fn stored(&self, position: Position) -> Option<Stored> {
        let entry = self.backlog.entry(position)?;
        let extras = self.backlog.extras(position);
        let content = match extras.and_then(|extras| extras.resident.as_deref()) {
            Some(Resident { message, .. }) => Content::Memory(Arc::clone(message)),
            None => Content::Disk(entry.location),
        };
        let place = Place {
            source: self.source.clone(),
            position,
            deliveries: entry.deliveries,
            due: match self.backlog.hold(position) {
                Some(Hold::Delayed(due)) => Some(due),
                _ => None,
            },
            expires: extras.and_then(|extras| extras.expires),
            dead: extras.and_then(|extras| extras.dead.clone()),
        };
        Some(Stored { place, content, body_len: entry.body_len })
    }

    pub fn to_declaration(&self) -> Box<Declaration> {
        Box::new(Declaration {
            source: self.source.clone(),
            settings: self.settings.clone(),
            selector: self.selector.clone(),
        })
    }

    pub fn locate_declaration(&mut self, ledger: &mut Ledger, location: Option<Location>) {
        if let Some(old) = std::mem::replace(&mut self.declaration, location) {
            ledger.vacate(old.segment, old.len);
        }
        if let Some(new) = location {
            ledger.occupy(new.segment, new.len);
        }
    }
}
