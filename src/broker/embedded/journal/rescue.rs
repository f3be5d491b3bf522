//! Takes messages out of frames whose checksums are wrong.
//!
//! Only messages are taken: they have checksums of their own, and a removal that can't be trusted
//! is better left out. Past bytes that make no sense, the next message has to be searched for. What
//! is found so is doubtful, since those bytes may have named its destination, and since a body can
//! hold what looks like a record. It is put where it seems to belong, so that later records can
//! remove it, and what is left of it at the end becomes a dead letter, for a person to judge.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::codec::Decoder;
use super::{StorageError, message_codec};
use crate::broker::embedded::record::{DeadLetter, Place, Placed, Position, Record};
use crate::message::{Name, Pattern, Source};

/// The queue that takes doubtful messages.
pub const DOUBTFUL: &str = "DLQ.repair";

pub type Apply<'a> = &'a mut dyn FnMut(Record) -> Result<(), StorageError>;

/// How many messages were taken, and how many of those are doubtful.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rescued {
    pub messages: usize,
    pub doubtful: usize,
}

/// All the records of a repair pass through this.
pub struct Rescuer<'a> {
    apply: Apply<'a>,
    /// The destinations that have held a message, and the last of them.
    known: HashSet<Source>,
    last: Source,
    highest_serial: u64,
    doubtful: Vec<Place>,
}

/// The record of a message, and where in the payload the message lies.
struct Found {
    placed: Placed,
    range: Range<usize>,
}

impl Found {
    fn of(record: Record, range: Range<usize>) -> Option<Self> {
        let (Record::Put(placed) | Record::Copy(placed)) = record else { return None };
        Some(Self { placed, range })
    }

    /// If so, it is also certain where its body ends.
    fn has_intact_head(&self, payload: &Bytes) -> bool {
        let head = payload.slice(self.range.start..self.range.end - self.placed.message.body.len());
        message_codec::decode(&head, None, &nowhere()).is_ok()
    }

    fn is_intact(&self, payload: &Bytes) -> bool {
        let body_len = Some(self.placed.message.body.len());
        message_codec::decode(&payload.slice(self.range.clone()), body_len, &nowhere()).is_ok()
    }
}

impl<'a> Rescuer<'a> {
    pub fn new(apply: Apply<'a>) -> Self {
        let (known, doubtful) = Default::default();
        Self { apply, known, last: nowhere(), highest_serial: 0, doubtful }
    }

    pub fn keep(&mut self, record: Record) -> Result<(), StorageError> {
        let places = match &record {
            Record::Put(placed) | Record::Copy(placed) => &placed.places[..],
            Record::Move { to, .. } => std::slice::from_ref(&**to),
            _ => &[],
        };
        for place in places {
            self.highest_serial = self.highest_serial.max(place.position.serial());
            if place.source != self.last {
                self.known.insert(place.source.clone());
                self.last = place.source.clone();
            }
        }
        (self.apply)(record)
    }

    /// Keeps each intact message of a damaged frame, and counts it in `rescued`.
    pub fn rescue(&mut self, payload: &Bytes, rescued: &mut Rescued) -> Result<(), StorageError> {
        let (mut decoder, mut understood, mut doubtful) = (Decoder::new(payload), 0, false);
        loop {
            let mut records = std::iter::from_fn(|| decoder.record().ok().flatten());
            let next = records.find_map(|(record, range)| Found::of(record, range));
            let claimed_end = next.as_ref().map(|found| found.range.end);
            if let Some(found) = next.filter(|found| found.has_intact_head(payload)) {
                understood = found.range.end;
                if found.is_intact(payload) {
                    rescued.messages += 1;
                    rescued.doubtful += usize::from(self.take(found.placed, doubtful)?);
                }
                continue;
            }
            let Some((offset, last)) = self.search(payload, understood + 1) else { return Ok(()) };
            understood = offset;
            // A damaged message that ends where the next one starts has hidden nothing.
            if claimed_end != Some(offset) {
                (decoder, doubtful) = (Decoder::resume(payload, offset, last), true);
            }
        }
    }

    /// Where the next record of a message starts, and a destination that it can follow.
    fn search(&self, payload: &Bytes, from: usize) -> Option<(usize, Source)> {
        let guesses = [self.last.clone(), nowhere()];
        let fits = |offset, last: &Source| {
            let record = Decoder::resume(payload, offset, last.clone()).record().ok().flatten();
            let found = record.and_then(|(record, range)| Found::of(record, range));
            found.is_some_and(|found| found.has_intact_head(payload))
        };
        (from..payload.len()).filter(|offset| Decoder::starts_message(payload[*offset])).find_map(
            |offset| Some((offset, guesses.iter().find(|last| fits(offset, last))?.clone())),
        )
    }

    /// Returns whether the message has turned out doubtful.
    fn take(&mut self, mut placed: Placed, doubtful: bool) -> Result<bool, StorageError> {
        let is_placed = placed.places.iter().all(|Place { source, .. }| {
            if doubtful { self.known.contains(source) } else { is_well_named(source) }
        });
        if !is_placed {
            placed.places = [set_aside(placed.places[0].position, None)].into();
        } else if doubtful {
            self.doubtful.extend(placed.places.iter().cloned());
        }
        self.keep(Record::Put(placed)).map(|()| doubtful || !is_placed)
    }

    /// Moves the doubtful messages. A replay ignores the move of one that has gone since.
    pub fn finish(self) -> Result<(), StorageError> {
        let serials = self.highest_serial + 1..=Position::MAX_SERIAL;
        for (Place { source, position, .. }, serial) in self.doubtful.into_iter().zip(serials) {
            let origin = Some(source.clone()).filter(|source| *source != doubtful_queue());
            let to = Box::new(set_aside(Position::in_lane(position.lane(), serial), origin));
            (self.apply)(Record::Move { source, position, to })?;
        }
        Ok(())
    }
}

fn doubtful_queue() -> Source {
    Source::Queue(Name::trusted(DOUBTFUL))
}

fn set_aside(position: Position, origin: Option<Source>) -> Place {
    let dead = origin.map(|origin| Arc::new(DeadLetter { reason: "repair".into(), origin }));
    Place { source: doubtful_queue(), position, deliveries: 0, due: None, expires: None, dead }
}

/// A destination that any record can follow, and that none can name.
fn nowhere() -> Source {
    Source::Subscription(Pattern::trusted(""), Name::trusted(""))
}

fn is_well_named(source: &Source) -> bool {
    match source {
        Source::Queue(name) => Name::of_queue(name).is_ok(),
        Source::Subscription(topic, name) => Pattern::new(topic).is_ok() && Name::new(name).is_ok(),
        Source::Topic(_) | Source::Inbox(_) => false,
    }
}
