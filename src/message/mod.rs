//! The JMS model as plain values: messages, their properties, and the places they go.

mod address;
mod id;
mod name;
mod pattern;
mod pattern_map;
mod properties;
mod reach;
mod source;
mod time;

use bytes::Bytes;

pub use address::Address;
pub use id::{IdRange, MessageId};
pub use name::Name;
pub use pattern::Pattern;
pub use pattern_map::PatternMap;
pub use properties::{Properties, Value};
pub use reach::Reach;
pub use source::Source;
pub use time::{Timestamp, format_duration, parse_duration};

/// A string that needs no allocation when it is short, as most names and headers are.
pub type Text = compact_str::CompactString;

pub const DEFAULT_PRIORITY: u8 = 4;
pub const MAX_PRIORITY: u8 = 9;

/// Whether a JMS peer sees an inbox as a TemporaryQueue or a TemporaryTopic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TemporaryKind {
    Queue,
    Topic,
}

/// The six JMS message types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MessageType {
    /// Headers only.
    Message,
    Text,
    Bytes,
    Map,
    Stream,
    /// A serialised Java object, which is never deserialised here.
    Object,
}

impl MessageType {
    pub const ALL: [Self; 6] =
        [Self::Message, Self::Text, Self::Bytes, Self::Map, Self::Stream, Self::Object];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Message => "message",
            Self::Text => "text",
            Self::Bytes => "bytes",
            Self::Map => "map",
            Self::Stream => "stream",
            Self::Object => "object",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub id: MessageId,
    /// In place of `id`, where an outside broker's message has an id that is not like ours.
    pub provider_id: Option<Box<str>>,
    pub destination: Address,
    pub message_type: MessageType,
    pub content_type: Option<Text>,
    /// The bytes as they were sent.
    pub body: Bytes,
    pub timestamp: Timestamp,
    /// 0 to [`MAX_PRIORITY`].
    pub priority: u8,
    pub persistent: bool,
    pub expires: Option<Timestamp>,
    pub deliver_at: Option<Timestamp>,
    pub correlation_id: Option<Text>,
    pub reply_to: Option<Address>,
    pub jms_type: Option<Text>,
    pub group: Option<Text>,
    pub traceparent: Option<Text>,
    pub properties: Properties,
}

impl Message {
    /// A persistent, headers-only message with every option at its default.
    pub fn new(id: MessageId, destination: Address, timestamp: Timestamp) -> Self {
        Self {
            id,
            provider_id: None,
            destination,
            message_type: MessageType::Message,
            content_type: None,
            body: Bytes::new(),
            timestamp,
            priority: DEFAULT_PRIORITY,
            persistent: true,
            expires: None,
            deliver_at: None,
            correlation_id: None,
            reply_to: None,
            jms_type: None,
            group: None,
            traceparent: None,
            properties: Properties::default(),
        }
    }

    /// Its JMSMessageID, without allocating.
    pub fn id_text<'a>(&'a self, buffer: &'a mut [u8; MessageId::LEN]) -> &'a str {
        self.provider_id.as_deref().unwrap_or_else(|| self.id.encode(buffer))
    }

    pub fn set_id_text(&mut self, text: &str) {
        let ours = MessageId::read(text);
        self.id = ours.unwrap_or(MessageId(0));
        self.provider_id = ours.is_none().then(|| text.into());
    }

    pub fn is_expired(&self, now: Timestamp) -> bool {
        self.expires.is_some_and(|expires| expires <= now)
    }

    /// About how many bytes of memory it takes, for budgets. It is never less than its stored size.
    pub fn footprint(&self) -> usize {
        let texts = [
            &self.content_type,
            &self.correlation_id,
            &self.jms_type,
            &self.group,
            &self.traceparent,
        ];
        size_of::<Self>()
            + self.body.len()
            + self.provider_id.as_deref().map_or(0, str::len)
            + self.destination.name().len()
            + self.reply_to.as_ref().map_or(0, |address| address.name().len())
            + texts.into_iter().flatten().map(Text::len).sum::<usize>()
            + self.properties.footprint()
    }
}
