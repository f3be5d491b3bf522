//! Configuration values. Each is checked as it is read, so that an error can name its line.

use std::net::{SocketAddr, ToSocketAddrs};
use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;
use toml::Value;

use crate::broker::amqp;
use crate::error::Error;
use crate::http::normalize_origin;
use crate::message::{Address, Name, Source, format_duration};
use crate::wire::documents::Span;

const UNITS: [(&str, u64); 5] =
    [("TiB", 1 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10), ("B", 1)];

/// A number of bytes, or a string such as `"16MiB"`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct Size<const MIN: u64, const MAX: u64>(pub u64);

impl<const MIN: u64, const MAX: u64> Size<MIN, MAX> {
    pub fn usize(self) -> usize {
        usize::try_from(self.0).unwrap_or(usize::MAX)
    }
}

impl<const MIN: u64, const MAX: u64> TryFrom<Value> for Size<MIN, MAX> {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let bytes = match &value {
            Value::Integer(bytes) => u64::try_from(*bytes).ok(),
            Value::String(text) => parse_size(text.trim()),
            _ => None,
        };
        let bytes = bytes.ok_or_else(|| {
            format!("{value} is not a size; write it like 4096, \"64KiB\", \"16MiB\" or \"1GiB\"")
        })?;
        if !(MIN..=MAX).contains(&bytes) {
            return Err(format!("{value} is out of range; use {} to {}", shown(MIN), shown(MAX)));
        }
        Ok(Self(bytes))
    }
}

fn parse_size(text: &str) -> Option<u64> {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let number: u64 = text.strip_suffix(unit)?.parse().ok()?;
    let unit = if unit.is_empty() { "B" } else { unit.trim_start() };
    number.checked_mul(UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit))?.1)
}

fn shown(bytes: u64) -> String {
    match UNITS.into_iter().find(|(_, scale)| bytes > 0 && bytes.is_multiple_of(*scale)) {
        Some((unit, scale)) => format!("{}{unit}", bytes / scale),
        None => "0".to_owned(),
    }
}

/// A whole number from 1 to `MAX`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct Count<const MAX: usize>(pub usize);

impl<const MAX: usize> TryFrom<Value> for Count<MAX> {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let count = value.as_integer().and_then(|count| usize::try_from(count).ok());
        let count = count.filter(|count| (1..=MAX).contains(count));
        count
            .map(Self)
            .ok_or_else(|| format!("{value} is not allowed; use a number from 1 to {MAX}"))
    }
}

/// A duration that is more than nothing.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Span")]
pub struct Period(pub Duration);

impl TryFrom<Span> for Period {
    type Error = String;

    fn try_from(Span(duration): Span) -> Result<Self, String> {
        if duration.is_zero() || duration > Duration::from_secs(365 * 24 * 60 * 60) {
            return Err(format!("{} is out of range; use 1ms to 365d", format_duration(duration)));
        }
        Ok(Self(duration))
    }
}

/// What each pause of a backoff is multiplied by.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub struct Factor(pub f64);

impl TryFrom<f64> for Factor {
    type Error = String;

    fn try_from(factor: f64) -> Result<Self, String> {
        let fits = factor.is_finite() && factor >= 1.0;
        fits.then_some(Self(factor))
            .ok_or_else(|| format!("{factor} is not allowed; use 1 or more"))
    }
}

/// Makes a type that is read from text the same way in a flag and in the file.
macro_rules! from_text {
    ($(#[doc = $about:literal] $name:ident($inner:ty) = $parse:expr;)+) => {$(
        #[doc = $about]
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(pub $inner);

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                $parse(text).map(Self)
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }
    )+};
}

from_text! {
    /// A host and a port.
    Listen(SocketAddr) = listen_address;
    /// An origin whose pages may call.
    Origin(String) = normalize_origin;
    /// An outside broker, or none for the embedded one.
    BrokerChoice(Option<amqp::Url>) = broker;
    /// A queue, a topic, or a subscription as in `topic/prices?subscription=audit`.
    Place(Source) = place;
    /// A queue.
    Queue(Name) = queue;
    /// Either side of an alias.
    Destination(Address) = destination;
}

fn listen_address(text: &str) -> Result<SocketAddr, String> {
    let addresses = text.trim().to_socket_addrs().into_iter().flatten();
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| {
        format!(
            "{text:?} is not an address to listen on; write a host and a port like 127.0.0.1:8888"
        )
    })
}

/// The refusal does not quote a URL, which may hold a password.
fn broker(text: &str) -> Result<Option<amqp::Url>, String> {
    let is_outside = !text.trim().eq_ignore_ascii_case("embedded");
    is_outside.then(|| text.parse()).transpose().map_err(|error: Error| error.detail)
}

fn place(text: &str) -> Result<Source, String> {
    match Source::parse_plain(text) {
        Ok(Source::Inbox(_)) => Err(temporary(text)),
        source => source.map_err(|error| error.detail),
    }
}

fn queue(text: &str) -> Result<Name, String> {
    match destination(text)? {
        Address::Queue(name) => Ok(name),
        _ => Err(format!("{text:?} is not a queue; name a queue")),
    }
}

fn temporary(text: &str) -> String {
    format!("{text:?} is temporary; name a queue or a topic")
}

fn destination(text: &str) -> Result<Address, String> {
    match Address::parse(text) {
        Ok(Address::Inbox(_)) => Err(temporary(text)),
        address => address.map_err(|error| error.detail),
    }
}
