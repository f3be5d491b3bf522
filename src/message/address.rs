//! The places that messages are sent to, and their text.

use std::borrow::Cow;
use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::Name;
use super::name::bad_name;
use crate::error::Result;

/// What is escaped so that an address can be pasted into a path, a query or a header.
pub(super) const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~')
    .remove(b'/')
    .remove(b'@')
    .remove(b':')
    .remove(b'*');

/// Where a message is sent. It displays percent-encoded, ready for a URL or a header.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Address {
    Queue(Name),
    Topic(Name),
    /// An inbox's id, which a `/` and a suffix may follow.
    Inbox(Name),
}

impl Address {
    /// Reads `queue/<name>`, `topic/<name>` or `inbox/<id>` as it is, with no percent-decoding.
    pub fn parse(text: &str) -> Result<Self> {
        match split(text)? {
            ("queue", name) => Name::of_queue(name).map(Self::Queue),
            ("topic", name) => Name::new(name).map(Self::Topic),
            (_, name) => Name::new(name).map(Self::Inbox),
        }
    }

    /// Reads an address as it is displayed.
    pub fn parse_encoded(text: &str) -> Result<Self> {
        Self::parse(&decode(text)?)
    }

    /// `queue`, `topic` or `inbox`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Queue(_) => "queue",
            Self::Topic(_) => "topic",
            Self::Inbox(_) => "inbox",
        }
    }

    pub fn name(&self) -> &Name {
        let (Self::Queue(name) | Self::Topic(name) | Self::Inbox(name)) = self;
        name
    }

    /// Its text with no percent-encoding, as JSON carries it.
    pub fn to_plain(&self) -> String {
        [self.kind(), "/", self.name()].concat()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind(), utf8_percent_encode(self.name(), ESCAPED))
    }
}

pub(super) fn decode(text: &str) -> Result<Cow<'_, str>> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map_err(|_| bad_name(text, "is not UTF-8 once it is percent-decoded"))
}

/// An address's kind and its name, less one trailing slash.
pub(super) fn split(text: &str) -> Result<(&str, &str)> {
    match text.split_once('/') {
        Some((kind @ ("queue" | "topic" | "inbox"), name)) => {
            Ok((kind, name.strip_suffix('/').unwrap_or(name)))
        }
        _ => Err(bad_name(text, "is not an address; start it with queue/, topic/ or inbox/")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_queue() {
        for text in ["queue/jms/MyQueue", "queue/jms%2FMyQueue", "queue/jms/MyQueue/"] {
            assert_eq!(Address::parse_encoded(text).unwrap().to_plain(), "queue/jms/MyQueue");
        }
    }

    #[test]
    fn a_displayed_address_reads_back() {
        let address = Address::parse("queue/50% & é+x").unwrap();
        assert_eq!(address.to_string(), "queue/50%25%20%26%20%C3%A9%2Bx");
        assert_eq!(Address::parse_encoded(&address.to_string()).unwrap(), address);
    }
}
