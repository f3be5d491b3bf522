//! From our message to an AMQP message.

use bytes::Bytes;

use super::codec::Item;
use super::sections::{Field, Sections};
use super::{
    CONTENT_TYPE, DELIVERY_TIME, DUPLICATE_ID, JMS_DESTINATION, JMS_REPLY_TO, JMS_TYPE,
    MESSAGE_TYPES, Mapping, REPLY_MARK, REPLY_SUFFIX, SUFFIX, TRACEPARENT, body, is_reserved,
};
use crate::broker::amqp::dialect::{Node, Product};
use crate::broker::mark;
use crate::error::{Kind, Result};
use crate::message::{Address, Message, MessageId, Text, Timestamp};

fn time(timestamp: Timestamp) -> Item<'static> {
    Item::Timestamp(timestamp.0 as i64)
}

fn text(text: &Option<Text>) -> Option<Item<'_>> {
    text.as_deref().map(Item::String)
}

fn suffix(address: &Address) -> Option<Item<'_>> {
    let Address::Inbox(name) = address else { return None };
    name.split_once('/').map(|(_, suffix)| Item::String(suffix))
}

fn inbox_mark(address: &Address) -> Option<Item<'_>> {
    let Address::Inbox(name) = address else { return None };
    let (_, mark) = mark::split(name.split('/').next()?);
    (!mark.is_empty()).then_some(Item::String(mark))
}

impl Mapping<'_> {
    /// With `unique`, Artemis stores no second message that has this id.
    pub fn encode(self, message: &Message, to: &Node, unique: bool) -> Result<Bytes> {
        let mut id = [0; MessageId::LEN];
        let id = Item::String(message.id_text(&mut id));
        let reply_to = message.reply_to.as_ref().map(|address| self.node(address)).transpose()?;
        let body = body::Outbound::of(message, self.dialect)?;
        let mut sections = Sections::new();

        sections.set(Field::Durable, Item::Boolean(message.persistent));
        sections.set(Field::Priority, Item::Ubyte(message.priority));
        if let Some(expires) = message.expires {
            // Beyond the 49 days that fit, the time alone says it.
            let ttl = u32::try_from(expires.since(message.timestamp).as_millis().max(1));
            sections.set(Field::Ttl, ttl.ok().map(Item::Uint));
            sections.set(Field::ExpiryTime, time(expires));
        }
        // Artemis shows its own Java client an id only if it is a UUID, and else makes one up.
        let as_uuid = self.dialect.product == Product::Artemis && message.provider_id.is_none();
        sections.set(Field::MessageId, if as_uuid { Item::Uuid(message.id.0) } else { id });
        sections.set(Field::To, Item::String(&to.address));
        sections.set(Field::Subject, text(&message.jms_type));
        sections.set(Field::CorrelationId, text(&message.correlation_id));
        sections.set(Field::ContentType, body.content_type().map(Item::Symbol));
        sections.set(Field::CreationTime, time(message.timestamp));
        sections.set(Field::GroupId, text(&message.group));

        let number = (0..).zip(MESSAGE_TYPES).find(|(_, known)| *known == message.message_type);
        sections.annotate(JMS_TYPE, number.map(|(number, _)| Item::Byte(number)));
        sections.annotate(JMS_DESTINATION, Item::Byte(to.kind as i8));
        sections.annotate(CONTENT_TYPE, body.hidden_content_type().map(Item::String));
        sections.annotate(SUFFIX, suffix(&message.destination));
        let due = message.deliver_at.filter(|due| *due > message.timestamp);
        sections.annotate(DELIVERY_TIME, due.map(|due| Item::Long(due.0 as i64)));
        if let Some(node) = &reply_to {
            sections.set(Field::ReplyTo, Item::String(&node.address));
            sections.annotate(JMS_REPLY_TO, Item::Byte(node.kind as i8));
            sections.annotate(REPLY_MARK, message.reply_to.as_ref().and_then(inbox_mark));
            sections.annotate(REPLY_SUFFIX, message.reply_to.as_ref().and_then(suffix));
        }

        for (name, value) in message.properties.iter() {
            if is_reserved(name) {
                return Err(Kind::BadOption.because(format!(
                    "the property {name:?} would be an instruction to the broker; rename it"
                )));
            }
            sections.properties.push((Item::String(name), body::item(value)));
        }
        let trace = text(&message.traceparent);
        let trace = trace.filter(|_| message.properties.get(TRACEPARENT).is_none());
        sections.properties.extend(trace.map(|trace| (Item::String(TRACEPARENT), trace)));
        sections.properties.extend(unique.then_some((Item::String(DUPLICATE_ID), id)));

        sections.body.extend(body.section(self.dialect));
        Ok(sections.write())
    }
}
