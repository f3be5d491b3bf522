//! The six JMS bodies, and typed values, in both directions.

use std::borrow::Cow;

use bytes::Bytes;

use super::codec::{self, Item};
use super::sections::{DATA, Field, SEQUENCE, Sections, VALUE};
use super::{CONTENT_TYPE, JMS_TYPE, MESSAGE_TYPES};
use crate::broker::amqp::dialect::{Dialect, Product};
use crate::error::Result;
use crate::message::{Message, MessageType, Text, Value};
use crate::wire::content;
use crate::wire::entries::{self, Entry};

const OCTETS: &str = "application/octet-stream";
/// Neither text nor bytes, so that a Java client gets a plain `Message`.
const NO_BODY: &str = "application/vnd.jms.message";

pub fn item(value: &Value) -> Item<'_> {
    match *value {
        Value::Boolean(flag) => Item::Boolean(flag),
        Value::Byte(n) => Item::Byte(n),
        Value::Short(n) => Item::Short(n),
        Value::Int(n) => Item::Int(n),
        Value::Long(n) => Item::Long(n),
        Value::Float(n) => Item::Float(n),
        Value::Double(n) => Item::Double(n),
        Value::String(ref text) => Item::String(text),
    }
}

/// The JMS value that holds all of `item`, if one does.
pub fn value(item: Item<'_>) -> Option<Value> {
    Some(match item {
        Item::Boolean(flag) => Value::Boolean(flag),
        Item::Byte(n) => Value::Byte(n),
        Item::Short(n) => Value::Short(n),
        Item::Ubyte(n) => Value::Short(n.into()),
        Item::Int(n) => Value::Int(n),
        Item::Ushort(n) => Value::Int(n.into()),
        Item::Float(n) => Value::Float(n),
        Item::Double(n) => Value::Double(n),
        Item::String(text) | Item::Symbol(text) => Value::String(text.into()),
        Item::Char(c) => Value::String([c].into_iter().collect()),
        Item::Uuid(n) => Value::String(uuid::Uuid::from_u128(n).to_string().into()),
        Item::Encoded(_) => Value::String(item.java_text()?.into()),
        other => Value::Long(other.integer()?),
    })
}

fn entry_item(entry: &Entry) -> Item<'_> {
    match entry {
        Entry::Null => Item::Null,
        Entry::Char(c) => Item::Char(*c),
        Entry::Bytes(bytes) => Item::Binary(bytes),
        Entry::Value(value) => item(value),
    }
}

fn entry(item: Item<'_>) -> Option<Entry> {
    Some(match item {
        Item::Null => Entry::Null,
        Item::Char(c) if c.len_utf16() == 1 => Entry::Char(c),
        Item::Binary(bytes) | Item::ByteArray(bytes) => Entry::Bytes(bytes.to_vec()),
        other => Entry::Value(value(other)?),
    })
}

pub struct Outbound<'a> {
    message: &'a Message,
    content_type: Option<Cow<'a, str>>,
    text: Cow<'a, str>,
    compound: Vec<u8>,
}

impl<'a> Outbound<'a> {
    pub fn of(message: &'a Message, dialect: &Dialect) -> Result<Self> {
        let content_type = message.content_type.as_deref();
        let (text, compound) = Default::default();
        let mut body = Self { message, content_type: content_type.map(Cow::from), text, compound };
        match message.message_type {
            MessageType::Text => {
                (body.content_type, body.text) = content::to_unicode(content_type, &message.body);
            }
            MessageType::Map => {
                let mut pairs = Vec::new();
                entries::each_of_map(&message.body, |key, entry| {
                    pairs.push((Text::from(key), entry))
                })?;
                let items = pairs.iter().map(|(key, entry)| (Item::String(key), entry_item(entry)));
                codec::put_map(&mut body.compound, items);
            }
            MessageType::Stream => {
                let mut all = Vec::new();
                entries::each_of_stream(&message.body, |entry| all.push(entry))?;
                if all.iter().any(|entry| matches!(entry, Entry::Bytes(_))) {
                    dialect.require("stream-bytes")?;
                }
                let items = all.iter().map(|entry| match entry {
                    // Artemis can't put a binary into a stream for its own Java client.
                    Entry::Bytes(bytes) if dialect.product == Product::Artemis => {
                        Item::ByteArray(bytes)
                    }
                    other => entry_item(other),
                });
                codec::put_list(&mut body.compound, items);
            }
            MessageType::Message | MessageType::Bytes | MessageType::Object => {}
        }
        Ok(body)
    }

    pub fn section(&self, dialect: &Dialect) -> Option<(u8, Item<'_>)> {
        Some(match self.message.message_type {
            // RabbitMQ insists on a body. The others would make a `TextMessage` of a null one.
            MessageType::Message if dialect.product != Product::RabbitMq => return None,
            MessageType::Message => (VALUE, Item::Null),
            MessageType::Text => (VALUE, Item::String(&self.text)),
            MessageType::Map => (VALUE, Item::Encoded(&self.compound)),
            MessageType::Stream => (SEQUENCE, Item::Encoded(&self.compound)),
            MessageType::Bytes | MessageType::Object => (DATA, Item::Binary(&self.message.body)),
        })
    }

    /// Brokers choose a JMS type by this, so it is one that leads them to the right one.
    pub fn content_type(&self) -> Option<&str> {
        let own = self.content_type.as_deref().filter(|own| own.is_ascii() && own.len() < 256);
        let is_opaque = |own: &&str| {
            let lower = own.to_ascii_lowercase();
            !["text", "json", "xml", "script", "java"].iter().any(|sign| lower.contains(sign))
        };
        match self.message.message_type {
            MessageType::Object => Some(content::OBJECT),
            MessageType::Bytes => own.filter(is_opaque).or(Some(OCTETS)),
            MessageType::Text => own,
            MessageType::Message => Some(NO_BODY),
            MessageType::Map | MessageType::Stream => None,
        }
    }

    /// The sender's content type, where a receiver would otherwise find another. Empty for none.
    pub fn hidden_content_type(&self) -> Option<&str> {
        let found = self.content_type().or(usual_content_type(self.message.message_type));
        let own = self.content_type.as_deref();
        (own != found).then(|| own.unwrap_or_default())
    }
}

fn usual_content_type(message_type: MessageType) -> Option<&'static str> {
    match message_type {
        MessageType::Message => None,
        MessageType::Text => Some(content::TEXT),
        MessageType::Bytes => Some(OCTETS),
        MessageType::Map => Some(content::MAP),
        MessageType::Stream => Some(content::STREAM),
        MessageType::Object => Some(content::OBJECT),
    }
}

/// The JMS type, content type and bytes of a body, unless JMS has no such body.
pub fn read(
    sections: &Sections<'_>,
    payload: &Bytes,
) -> Option<(MessageType, Option<Text>, Bytes)> {
    let number = sections.annotation(JMS_TYPE).integer().and_then(|n| usize::try_from(n).ok());
    let stated = number.and_then(|number| MESSAGE_TYPES.get(number).copied());
    let mut label = sections.get(Field::ContentType).text().map(Cow::from);
    let parts = || sections.body.iter().map(|(_, part)| *part);
    let binary = |part| if let Item::Binary(bytes) = part { Some(bytes) } else { None };

    let (message_type, body) = match sections.body.as_slice() {
        [] | [(VALUE, Item::Null)] => match stated.unwrap_or(MessageType::Message) {
            MessageType::Map => (MessageType::Map, "{}".into()),
            MessageType::Stream => (MessageType::Stream, "[]".into()),
            other => (other, Bytes::new()),
        },
        [(VALUE, Item::String(text))] => {
            label = label.map(|label| content::as_utf8(&label).into_owned().into());
            (MessageType::Text, payload.slice_ref(text.as_bytes()))
        }
        [(_, Item::Binary(first)), rest @ ..] => {
            let body = match rest {
                [] => payload.slice_ref(first),
                _ => parts().map(binary).collect::<Option<Vec<_>>>()?.concat().into(),
            };
            let implied = match content::classify(label.as_deref(), stated, &body) {
                Ok(implied @ (MessageType::Text | MessageType::Object)) => implied,
                _ => MessageType::Bytes,
            };
            (implied, body)
        }
        [(VALUE, map)] if map.list().is_none() => {
            let pair = |(key, item): (Item<'_>, _)| Some((key.text()?.into(), entry(item)?));
            let pairs: Vec<_> = map.map()?.into_iter().map(pair).collect::<Option<_>>()?;
            label = None;
            (MessageType::Map, entries::write_map(&pairs).into())
        }
        _ => {
            let lists: Vec<_> = parts().map(Item::list).collect::<Option<_>>()?;
            let all: Vec<_> = lists.into_iter().flatten().map(entry).collect::<Option<_>>()?;
            label = None;
            (MessageType::Stream, entries::write_stream(&all).into())
        }
    };
    let content_type = match sections.annotation(CONTENT_TYPE).text() {
        Some("") => None,
        hidden => hidden.or(label.as_deref()).or(usual_content_type(message_type)),
    };
    // It becomes a header.
    let content_type = content_type.filter(|text| !text.contains(char::is_control));
    Some((message_type, content_type.map(Text::from), body))
}
