//! The kinds of value that options take: how each is read, and how it is described.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::error::{Error, Kind, Result};
use crate::message::{
    Address, MAX_PRIORITY, MessageType, Name, Properties, TemporaryKind, Text, Timestamp,
    format_duration, parse_duration,
};
use crate::selector::Selector;
use crate::wire::{Limits, head, properties};

pub struct Form<T> {
    pub shape: Shape,
    pub parse: fn(&str, &Limits) -> Result<T>,
}

/// What a value looks like in JSON and in a schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Text,
    Flag,
    Whole { min: u64, max: u64 },
    Duration,
    Time,
    Choice(&'static [&'static str]),
    Properties,
}

/// How a body holds many messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Batch {
    Json,
    Lines,
}

pub const TEXT: Form<Text> = Form { shape: Shape::Text, parse: |text, _| head::short(text) };

/// A ticket is as long as the credential that it stands for.
pub const TICKET: Form<Text> = Form { shape: Shape::Text, parse: |text, _| Ok(text.into()) };

pub const NAME: Form<Name> = Form { shape: Shape::Text, parse: |text, _| Name::new(text) };

pub const ADDRESS: Form<Address> =
    Form { shape: Shape::Text, parse: |text, _| Address::parse(text) };

pub const SELECTOR: Form<Selector> =
    Form { shape: Shape::Text, parse: |text, limits| Selector::parse(text, limits.selector) };

/// An unset variable in a script must not empty a queue.
pub const NONBLANK_SELECTOR: Form<Selector> = Form {
    shape: Shape::Text,
    parse: |text, limits| match text.trim() {
        "" => Err(Kind::BadOption.because("it is blank; to take every message, leave it out")),
        _ => (SELECTOR.parse)(text, limits),
    },
};

pub const PROPERTIES: Form<Properties> = Form {
    shape: Shape::Properties,
    parse: |text, limits| {
        limits.properties().check(text.len())?;
        properties::read(text)
    },
};

pub const FLAG: Form<bool> =
    Form { shape: Shape::Flag, parse: |text, _| choose(text, &["true", "false"], &[true, false]) };

const BATCHES: &[&str] = &["json", "lines"];
pub const BATCH: Form<Batch> = Form {
    shape: Shape::Choice(BATCHES),
    parse: |text, _| choose(text, BATCHES, &[Batch::Json, Batch::Lines]),
};

const KINDS: &[&str] = &["queue", "topic"];
pub const KIND: Form<TemporaryKind> = Form {
    shape: Shape::Choice(KINDS),
    parse: |text, _| choose(text, KINDS, &[TemporaryKind::Queue, TemporaryKind::Topic]),
};

const MESSAGE_TYPES: &[&str] = &{
    let [a, b, c, d, e, f] = MessageType::ALL;
    [a.name(), b.name(), c.name(), d.name(), e.name(), f.name()]
};
pub const MESSAGE_TYPE: Form<MessageType> = Form {
    shape: Shape::Choice(MESSAGE_TYPES),
    parse: |text, _| choose(text, MESSAGE_TYPES, &MessageType::ALL),
};

pub const PRIORITY: Form<u8> = whole::<_, 0, { MAX_PRIORITY as u64 }>();
pub const PAGE_SIZE: Form<usize> = whole::<_, 1, 1000>();
pub const AMOUNT: Form<u64> = whole::<_, 1, { i64::MAX as u64 }>();

pub const TIME: Form<Timestamp> = Form { shape: Shape::Time, parse: |text, _| text.parse() };

pub const DURATION: Form<Duration> =
    Form { shape: Shape::Duration, parse: |text, _| parse_duration(text) };

pub const WAIT_MAX: Duration = Duration::from_secs(5 * 60);
pub const WAIT: Form<Duration> =
    Form { shape: Shape::Duration, parse: |text, _| duration_within(text, 0..=WAIT_MAX.as_secs()) };

pub const LEASE: Form<Duration> =
    Form { shape: Shape::Duration, parse: |text, _| duration_within(text, 1..=12 * 60 * 60) };

pub const IDLE: Form<Duration> =
    Form { shape: Shape::Duration, parse: |text, _| duration_within(text, 1..=7 * 24 * 60 * 60) };

const fn whole<T: TryFrom<u64>, const MIN: u64, const MAX: u64>() -> Form<T> {
    Form {
        shape: Shape::Whole { min: MIN, max: MAX },
        parse: |text, _| {
            let number = text.parse().ok().filter(|number| (MIN..=MAX).contains(number));
            number
                .and_then(|number| T::try_from(number).ok())
                .ok_or_else(|| unfit(text, &format!("a whole number from {MIN} to {MAX}")))
        },
    }
}

fn duration_within(text: &str, seconds: RangeInclusive<u64>) -> Result<Duration> {
    let duration = parse_duration(text)?;
    let [min, max] = [*seconds.start(), *seconds.end()].map(Duration::from_secs);
    if (min..=max).contains(&duration) {
        return Ok(duration);
    }
    Err(unfit(text, &format!("{} to {}", format_duration(min), format_duration(max))))
}

fn choose<T: Copy>(text: &str, names: &[&str], values: &[T]) -> Result<T> {
    let chosen = names.iter().zip(values).find(|(name, _)| name.eq_ignore_ascii_case(text));
    chosen.map(|(_, value)| *value).ok_or_else(|| unfit(text, &names.join(" or ")))
}

fn unfit(text: &str, wanted: &str) -> Error {
    Kind::BadOption.because(format!("{text:?} is not allowed; use {wanted}"))
}
