//! Names, and the places that messages are sent to and received from.

use std::fmt;
use std::ops::Deref;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::Text;
use crate::error::{Error, Kind, Result};

const MAX_NAME_BYTES: usize = 255;
const DEAD_LETTER_PREFIX: &str = "DLQ.";
/// Room for `DLQ.<topic>@<subscription>` with both names at their longest.
const MAX_DEAD_LETTER_NAME_BYTES: usize = DEAD_LETTER_PREFIX.len() + 2 * MAX_NAME_BYTES + 1;

/// What is escaped so that an address can be pasted into a path, a query or a header.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~')
    .remove(b'/')
    .remove(b'@')
    .remove(b':')
    .remove(b'*');

fn bad_name(name: &str, why: impl fmt::Display) -> Error {
    let shown: String = name.chars().take(80).collect();
    Kind::BadName.because(format!("the name {shown:?} {why}"))
}

/// The rules that names and patterns share. What is refused has a meaning to some provider, or
/// would be rewritten by a proxy.
fn check(name: &str, max_bytes: usize) -> Result<()> {
    if name.is_empty() || name.len() > max_bytes {
        let why = format!("is {} bytes long; use 1 to {max_bytes}", name.len());
        return Err(bad_name(name, why));
    }
    if let Some(c) = name.chars().find(|c| c.is_control() || matches!(c, ',' | '?' | '#')) {
        return Err(bad_name(name, format_args!("holds {c:?}; leave that character out")));
    }
    if name.contains("::") || name.contains("://") {
        return Err(bad_name(name, "holds \"::\" or \"://\"; leave that out"));
    }
    if name.split('/').any(|segment| matches!(segment, "" | "." | "..")) {
        return Err(bad_name(name, "has an empty, \".\" or \"..\" part; leave that part out"));
    }
    Ok(())
}

/// The name of a queue, topic, subscription or inbox, already percent-decoded.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Name(Text);

impl Name {
    pub fn new(name: &str) -> Result<Self> {
        Self::within(name, MAX_NAME_BYTES)
    }

    /// As [`Name::new`], but a dead-letter queue's name may be as long as its origin makes it.
    pub fn of_queue(name: &str) -> Result<Self> {
        let dead_letters = name.starts_with(DEAD_LETTER_PREFIX);
        Self::within(name, if dead_letters { MAX_DEAD_LETTER_NAME_BYTES } else { MAX_NAME_BYTES })
    }

    fn within(name: &str, max_bytes: usize) -> Result<Self> {
        check(name, max_bytes)?;
        if name.contains(['*', '>']) {
            let why = "holds a wildcard (* or >), which only a receive from topics may use";
            return Err(bad_name(name, why));
        }
        Ok(Self(name.into()))
    }

    /// A name that was checked before it was stored.
    pub(crate) fn trusted(name: &str) -> Self {
        Self(name.into())
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// A topic name that may hold wildcards: `*` for one dot-separated word, and a last `>` for one
/// or more.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Pattern(Text);

impl Pattern {
    pub fn new(pattern: &str) -> Result<Self> {
        check(pattern, MAX_NAME_BYTES)?;
        let mut words = pattern.split('.').peekable();
        while let Some(word) = words.next() {
            let whole_word = word == "*" || word == ">" && words.peek().is_none();
            if !whole_word && word.contains(['*', '>']) {
                let why = "misplaces a wildcard; * stands for a whole word between dots, \
                           and > for the last words";
                return Err(bad_name(pattern, why));
            }
        }
        Ok(Self(pattern.into()))
    }

    /// A pattern that was checked before it was stored.
    pub(crate) fn trusted(pattern: &str) -> Self {
        Self(pattern.into())
    }

    pub fn has_wildcards(&self) -> bool {
        self.contains(['*', '>'])
    }

    /// Given another pattern, whether it matches all that that one does.
    pub fn matches(&self, topic: &str) -> bool {
        let mut words = topic.split('.');
        for wanted in self.split('.') {
            match words.next() {
                Some(_) if wanted == ">" => return true,
                Some(word) if wanted == word || wanted == "*" && word != ">" => {}
                _ => return false,
            }
        }
        words.next().is_none()
    }
}

impl From<Name> for Pattern {
    fn from(name: Name) -> Self {
        Self(name.0)
    }
}

impl Deref for Pattern {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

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

fn decode(text: &str) -> Result<std::borrow::Cow<'_, str>> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map_err(|_| bad_name(text, "is not UTF-8 once it is percent-decoded"))
}

/// An address's kind and its name, less one trailing slash.
fn split(text: &str) -> Result<(&str, &str)> {
    match text.split_once('/') {
        Some((kind @ ("queue" | "topic" | "inbox"), name)) => {
            Ok((kind, name.strip_suffix('/').unwrap_or(name)))
        }
        _ => Err(bad_name(text, "is not an address; start it with queue/, topic/ or inbox/")),
    }
}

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

    #[test]
    fn names_with_a_meaning_elsewhere_are_refused() {
        let long = "n".repeat(256);
        for name in ["", "a,b", "a?", "a#", "*", "a>", "a::b", "a://b", "a//b", "a/../b", &long] {
            assert_eq!(Name::of_queue(name).unwrap_err().kind, Kind::BadName, "{name}");
        }
    }

    #[test]
    fn the_longest_subscription_has_a_dead_letter_queue() {
        let pattern = Pattern::new(&format!("{}.>", "t".repeat(253))).unwrap();
        let source = Source::Subscription(pattern, Name::new(&"s".repeat(255)).unwrap());
        let queue = source.dead_letter_queue();
        assert_eq!(Name::of_queue(&queue).unwrap(), queue);
    }

    #[test]
    fn wildcards_stand_for_whole_words() {
        let matches = |pattern, topic| Pattern::new(pattern).unwrap().matches(topic);
        assert!(matches("a.*.c", "a.b.c") && matches("a.>", "a.b.c") && matches(">", "a"));
        assert!(!matches("a.*", "a.b.c") && !matches("a.>", "a") && !matches("a.b", "a"));
        for pattern in ["a*", ">.a", "a.>b"] {
            assert!(Pattern::new(pattern).is_err(), "{pattern}");
        }
    }
}
