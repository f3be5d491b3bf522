//! Records as the payload of a frame, and back.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};

use super::fields::{GetFields, Malformed, PutFields};
use super::message_codec;
use crate::broker::embedded::record::{
    DeadLetter, Declaration, Key, Place, Placed, Position, Record,
};
use crate::broker::{Backoff, Idempotency, Settings};
use crate::message::{IdRange, MessageId, Name, Pattern, Source, Timestamp};
use crate::selector::{Limits, Selector};

const PUT: u8 = 1;
const COPY: u8 = 2;
const REMOVE: u8 = 3;
const ATTEMPT: u8 = 4;
const LEASE: u8 = 5;
const MOVE: u8 = 6;
const DECLARE: u8 = 7;
const DELETE: u8 = 8;
const KEY: u8 = 9;

/// The destination that the frame named last.
const SAME: u8 = 0;
const QUEUE: u8 = 1;
const TOPIC: u8 = 2;
const SUBSCRIPTION: u8 = 3;
/// Another subscription of the topic that the frame named last.
const SIBLING: u8 = 4;
const INBOX: u8 = 5;

/// Encodes the records of one frame.
pub struct Encoder<'a> {
    out: &'a mut Vec<u8>,
    last: Option<&'a Source>,
}

impl<'a> Encoder<'a> {
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        Self { out, last: None }
    }

    /// Returns where in the output the record lies, or its message if it has one.
    pub fn record(&mut self, record: &'a Record) -> Range<usize> {
        let mut start = self.out.len();
        match record {
            Record::Put(placed) | Record::Copy(placed) => {
                self.out.put_u8(if matches!(record, Record::Put(_)) { PUT } else { COPY });
                self.out.put_varint(placed.places.len() as u64);
                placed.places.iter().for_each(|place| self.place(place));
                start = self.out.len();
                message_codec::encode(self.out, &placed.message);
            }
            Record::Remove { source, position } => self.about(REMOVE, source, *position),
            Record::Attempt { source, position, deliveries, due } => {
                self.about(ATTEMPT, source, *position);
                self.out.put_varint((*deliveries).into());
                self.out.put_time(*due);
            }
            Record::Lease { source, position, token, ends } => {
                self.about(LEASE, source, *position);
                self.out.put_u64_le(*token);
                self.out.put_varint(ends.0);
            }
            Record::Move { source, position, to } => {
                self.about(MOVE, source, *position);
                self.place(to);
            }
            Record::Declare(declaration) => {
                self.out.put_u8(DECLARE);
                self.source(&declaration.source);
                self.settings(&declaration.settings);
                self.out.put_text(declaration.selector.as_ref().map(Selector::text));
            }
            Record::Delete { source } => {
                self.out.put_u8(DELETE);
                self.source(source);
            }
            Record::Key(Key { idempotency, ids, expires }) => {
                self.out.put_u8(KEY);
                for digest in [idempotency.key, idempotency.fingerprint, ids.first.0] {
                    self.out.put_u128_le(digest);
                }
                self.out.put_varint(ids.count.into());
                self.out.put_varint(expires.0);
            }
        }
        start..self.out.len()
    }

    fn about(&mut self, tag: u8, source: &'a Source, position: Position) {
        self.out.put_u8(tag);
        self.source(source);
        self.out.put_u64_le(position.0);
    }

    fn source(&mut self, source: &'a Source) {
        let tag = match (source, self.last.replace(source)) {
            (_, Some(last)) if last == source => return self.out.put_u8(SAME),
            (Source::Subscription(topic, _), Some(Source::Subscription(last, _)))
                if topic == last =>
            {
                SIBLING
            }
            (Source::Subscription(..), _) => SUBSCRIPTION,
            (Source::Queue(_), _) => QUEUE,
            (Source::Topic(_), _) => TOPIC,
            (Source::Inbox(_), _) => INBOX,
        };
        self.out.put_u8(tag);
        if tag != SIBLING {
            self.out.put_text(Some(source.name()));
        }
        if let Some(name) = source.subscription() {
            self.out.put_text(Some(name));
        }
    }

    fn place(&mut self, place: &'a Place) {
        self.source(&place.source);
        self.out.put_u64_le(place.position.0);
        self.out.put_varint(place.deliveries.into());
        self.out.put_time(place.due);
        self.out.put_time(place.expires);
        self.out.put_text(place.dead.as_ref().map(|dead| &*dead.reason));
        if let Some(dead) = &place.dead {
            self.source(&dead.origin);
        }
    }

    fn settings(&mut self, settings: &Settings) {
        let Backoff { initial, factor, max } = settings.retry_backoff;
        self.out.put_varint(settings.max_deliveries.into());
        for duration in [initial, max] {
            self.out.put_varint(u64::try_from(duration.as_millis()).unwrap_or(u64::MAX));
        }
        self.out.put_f64_le(factor);
        self.out.put_text(settings.dead_letter_to.as_deref());
        self.out.put_u8(settings.dead_letter_expired.into());
        self.out.put_optional(settings.max_messages);
        self.out.put_optional(settings.max_bytes);
    }
}

/// Decodes the records of one frame.
pub struct Decoder<'a> {
    payload: &'a Bytes,
    input: &'a [u8],
    last: Option<Source>,
}

impl<'a> Decoder<'a> {
    pub fn new(payload: &'a Bytes) -> Self {
        Self { payload, input: payload, last: None }
    }

    /// Starts at `offset`, as if the record before had named `last`.
    pub fn resume(payload: &'a Bytes, offset: usize, last: Source) -> Self {
        Self { payload, input: payload.get(offset..).unwrap_or_default(), last: Some(last) }
    }

    pub fn starts_message(byte: u8) -> bool {
        matches!(byte, PUT | COPY)
    }

    fn offset(&self) -> usize {
        self.payload.len() - self.input.len()
    }

    /// The next record, and where in the payload [`Encoder::record`] said that it lies.
    pub fn record(&mut self) -> Result<Option<(Record, Range<usize>)>, Malformed> {
        let mut start = self.offset();
        let Ok(tag) = self.input.try_get_u8() else { return Ok(None) };
        let record = match tag {
            PUT | COPY => {
                let count: u32 = self.input.varint()?;
                let places: smallvec::SmallVec<_> =
                    (0..count).map(|_| self.place()).collect::<Result<_, _>>()?;
                start = self.offset();
                let first: &Place = places.first().ok_or(Malformed)?;
                let (mut message, body_len) =
                    message_codec::decode_head(&mut self.input, &first.source)?;
                message.body = self.payload.slice_ref(self.input.take_bytes(body_len)?);
                let placed = Placed { message: Arc::new(message), places };
                if tag == PUT { Record::Put(placed) } else { Record::Copy(placed) }
            }
            REMOVE => Record::Remove { source: self.source()?, position: self.position()? },
            ATTEMPT => Record::Attempt {
                source: self.source()?,
                position: self.position()?,
                deliveries: self.input.varint()?,
                due: self.input.time()?,
            },
            LEASE => Record::Lease {
                source: self.source()?,
                position: self.position()?,
                token: self.input.try_get_u64_le()?.min(Position::MAX_SERIAL),
                ends: Timestamp(self.input.varint()?),
            },
            MOVE => Record::Move {
                source: self.source()?,
                position: self.position()?,
                to: Box::new(self.place()?),
            },
            DECLARE => Record::Declare(Box::new(Declaration {
                source: self.source()?,
                settings: self.settings()?,
                selector: self.selector()?,
            })),
            DELETE => Record::Delete { source: self.source()? },
            KEY => Record::Key(Key {
                idempotency: Idempotency {
                    key: self.input.try_get_u128_le()?,
                    fingerprint: self.input.try_get_u128_le()?,
                },
                ids: IdRange {
                    first: MessageId(self.input.try_get_u128_le()?),
                    count: self.input.varint()?,
                },
                expires: Timestamp(self.input.varint()?),
            }),
            _ => return Err(Malformed),
        };
        Ok(Some((record, start..self.offset())))
    }

    fn name(&mut self) -> Result<Name, Malformed> {
        self.input.text().map(Name::trusted)
    }

    fn source(&mut self) -> Result<Source, Malformed> {
        let source = match (self.input.try_get_u8()?, &self.last) {
            (SAME, Some(last)) => return Ok(last.clone()),
            (SIBLING, Some(Source::Subscription(topic, _))) => {
                Source::Subscription(topic.clone(), self.name()?)
            }
            (SUBSCRIPTION, _) => {
                Source::Subscription(Pattern::trusted(self.input.text()?), self.name()?)
            }
            (QUEUE, _) => Source::Queue(self.name()?),
            (TOPIC, _) => Source::Topic(Pattern::trusted(self.input.text()?)),
            (INBOX, _) => Source::Inbox(self.name()?),
            _ => return Err(Malformed),
        };
        Ok(self.last.insert(source).clone())
    }

    fn position(&mut self) -> Result<Position, Malformed> {
        Some(Position(self.input.try_get_u64_le()?))
            .filter(|at| at.lane() < Position::LANES)
            .ok_or(Malformed)
    }

    fn place(&mut self) -> Result<Place, Malformed> {
        Ok(Place {
            source: self.source()?,
            position: self.position()?,
            deliveries: self.input.varint()?,
            due: self.input.time()?,
            expires: self.input.time()?,
            dead: match self.input.optional_text()? {
                Some(reason) => {
                    Some(Arc::new(DeadLetter { reason: reason.into(), origin: self.source()? }))
                }
                None => None,
            },
        })
    }

    fn settings(&mut self) -> Result<Settings, Malformed> {
        Ok(Settings {
            max_deliveries: self.input.varint()?,
            retry_backoff: Backoff {
                initial: Duration::from_millis(self.input.varint()?),
                max: Duration::from_millis(self.input.varint()?),
                factor: self.input.try_get_f64_le()?,
            },
            dead_letter_to: self.input.optional_text()?.map(Name::trusted),
            dead_letter_expired: self.input.try_get_u8()? != 0,
            max_messages: self.input.optional()?,
            max_bytes: self.input.optional()?,
        })
    }

    fn selector(&mut self) -> Result<Option<Selector>, Malformed> {
        let parse = |text| Selector::parse(text, Limits::CEILING).map_err(|_| Malformed);
        self.input.optional_text()?.map(parse).transpose()
    }
}
