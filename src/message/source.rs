//! The places that messages are received from, and their text.

use std::fmt;

use percent_encoding::utf8_percent_encode;

use super::address::{ESCAPED, decode, split};
use super::name::{DEAD_LETTER_PREFIX, bad_name};
use super::{Address, Name, Pattern};
use crate::error::Result;

/// Where messages are received from, looked at or managed. It displays as it is written in a URL.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Source {
    Queue(Name),
    Topic(Pattern),
    /// A durable subscription: its topics and its name.
    Subscription(Pattern, Name),
    /// An inbox's id, without any suffix.
    Inbox(Name),
}

impl Source {
    /// Reads an address as it is displayed, where a topic's name may hold wildcards.
    pub fn parse_encoded(text: &str) -> Result<Self> {
        Self::parse_address(&decode(text)?)
    }

    /// Reads an address with no percent-decoding, and a topic's `?subscription=` if it has one.
    pub fn parse_plain(text: &str) -> Result<Self> {
        let Some((address, name)) = text.split_once("?subscription=") else {
            return Self::parse_address(text);
        };
        match Self::parse_address(address)? {
            Self::Topic(topics) => Ok(Self::Subscription(topics, Name::new(name)?)),
            _ => Err(bad_name(text, "is not a topic, so it has no subscriptions")),
        }
    }

    /// Reads an address with no percent-decoding and no subscription.
    pub fn parse_address(text: &str) -> Result<Self> {
        match split(text)? {
            ("topic", pattern) => Pattern::new(pattern).map(Self::Topic),
            _ => Address::parse(text).map(|address| Self::from(&address)),
        }
    }

    /// The text that [`Source::parse_plain`] reads.
    pub fn to_plain_with_subscription(&self) -> String {
        match self.subscription() {
            Some(name) => format!("{}?subscription={}", self.to_plain(), &**name),
            None => self.to_plain(),
        }
    }

    /// `queue`, `topic` or `inbox`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Queue(_) => "queue",
            Self::Topic(_) | Self::Subscription(..) => "topic",
            Self::Inbox(_) => "inbox",
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Queue(name) | Self::Inbox(name) => name,
            Self::Topic(pattern) | Self::Subscription(pattern, _) => pattern,
        }
    }

    pub fn subscription(&self) -> Option<&Name> {
        if let Self::Subscription(_, name) = self { Some(name) } else { None }
    }

    /// Its address with no percent-encoding and no subscription, as JSON carries it.
    pub fn to_plain(&self) -> String {
        [self.kind(), "/", self.name()].concat()
    }

    pub fn is_dead_letter_queue(&self) -> bool {
        matches!(self, Self::Queue(name) if name.starts_with(DEAD_LETTER_PREFIX))
    }

    /// The queue that takes its dead letters unless its settings name another.
    pub fn dead_letter_queue(&self) -> Name {
        // A queue's name holds no wildcard.
        let mut name = [DEAD_LETTER_PREFIX, &self.name().replace(['*', '>'], "_")].concat();
        if let Some(subscription) = self.subscription() {
            name.extend(["@", subscription]);
        }
        Name(name.into())
    }
}

impl From<&Address> for Source {
    fn from(address: &Address) -> Self {
        match address {
            Address::Queue(name) => Self::Queue(name.clone()),
            Address::Topic(name) => Self::Topic(name.clone().into()),
            Address::Inbox(name) => {
                Self::Inbox(Name::trusted(name.split_once('/').map_or(name, |(id, _)| id)))
            }
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind(), utf8_percent_encode(self.name(), ESCAPED))?;
        match self.subscription() {
            Some(name) => write!(f, "?subscription={}", utf8_percent_encode(name, ESCAPED)),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_subscription_has_a_dead_letter_queue() {
        let pattern = Pattern::new(&format!("{}.>", "t".repeat(253))).unwrap();
        let source = Source::Subscription(pattern, Name::new(&"s".repeat(255)).unwrap());
        let queue = source.dead_letter_queue();
        assert_eq!(Name::of_queue(&queue).unwrap(), queue);
    }
}
