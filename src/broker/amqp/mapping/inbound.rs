//! From an AMQP message to ours. It never fails, so no message can block its queue.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use ring::digest::SHA256;

use super::codec::Item;
use super::sections::{Field, Sections};
use super::{
    ATTEMPTS, JMS_REPLY_TO, Mapping, ORIGIN, REPLY_MARK, REPLY_SUFFIX, RETURN_COUNTS, SUFFIX,
    TRACEPARENT, body, is_reserved, suffixed,
};
use crate::broker::amqp::dialect::NodeKind;
use crate::broker::mark;
use crate::message::{
    Address, MAX_PRIORITY, Message, MessageId, MessageType, Name, Source, Text, Timestamp,
};
use crate::wire;

/// Of a body that is a whole AMQP message, because JMS has no form for that message.
pub const UNMAPPED: &str = "application/x-amqp-message";

pub struct Incoming {
    pub message: Arc<Message>,
    /// How many of its deliveries have failed, as far as the message itself says.
    pub attempts: u32,
    /// How many returns the broker holds against it.
    pub returns: u32,
    /// Where it came from, if it is a dead letter.
    pub origin: Option<Source>,
    /// Whether a wildcard caught it on one of the broker's own topics, or in somebody's inbox.
    pub is_stray: bool,
}

impl Mapping<'_> {
    pub fn decode(self, payload: &Bytes, source: &Source) -> Incoming {
        let read = Sections::read(payload);
        let is_readable = read.is_some();
        let sections = read.unwrap_or_else(Sections::new);
        let text = |field| sections.get(field).text().map(Text::from);
        let time = |field| {
            let millis = u64::try_from(sections.get(field).integer()?).ok();
            millis.filter(|millis| *millis > 0).map(|millis| Timestamp(millis).min(Timestamp::MAX))
        };

        // As in JMS, it is 0 where the producer set none.
        let timestamp = time(Field::CreationTime).unwrap_or_default();
        let mut message =
            Message::new(MessageId(0), self.destination(&sections, source), timestamp);
        match id_text(sections.get(Field::MessageId)) {
            Some(id) => message.set_id_text(&id),
            None => message.id = digest(&sections, payload, is_readable),
        }
        message.persistent = sections.get(Field::Durable) == Item::Boolean(true) || !is_readable;
        if let Item::Ubyte(priority) = sections.get(Field::Priority) {
            message.priority = priority.min(MAX_PRIORITY);
        }
        message.expires = time(Field::ExpiryTime);
        message.correlation_id = id_text(sections.get(Field::CorrelationId));
        message.jms_type = text(Field::Subject);
        message.group = text(Field::GroupId);
        message.reply_to = sections.get(Field::ReplyTo).text().and_then(|address| {
            let kind = sections.annotation(JMS_REPLY_TO).integer().and_then(NodeKind::numbered);
            let (_, mark) = mark::split(sections.annotation(REPLY_MARK).text().unwrap_or_default());
            self.address(address, kind, mark, sections.annotation(REPLY_SUFFIX).text())
        });

        let properties_fit = read_properties(&sections, &mut message);
        let body = body::read(&sections, payload).filter(|_| is_readable && properties_fit);
        (message.message_type, message.content_type, message.body) =
            body.unwrap_or_else(|| (MessageType::Bytes, Some(UNMAPPED.into()), payload.clone()));

        let count = |item: Item<'_>| item.integer().and_then(|n| n.try_into().ok()).unwrap_or(0);
        let failures: u32 = count(sections.get(Field::DeliveryCount));
        let returns = RETURN_COUNTS.map(|name| count(sections.annotation(name)));
        Incoming {
            message: Arc::new(message),
            attempts: failures.saturating_add(count(sections.annotation(ATTEMPTS))),
            returns: returns.into_iter().fold(failures, u32::max),
            origin: sections
                .annotation(ORIGIN)
                .text()
                .and_then(|text| Source::parse_plain(text).ok()),
            is_stray: self.is_stray(&sections, source),
        }
    }

    /// The topic that a message says it was published to.
    fn topic(self, sections: &Sections<'_>) -> Option<String> {
        self.dialect.read(sections.get(Field::To).text()?, Some(NodeKind::Topic)).1
    }

    fn is_stray(self, sections: &Sections<'_>, source: &Source) -> bool {
        let (Source::Topic(topics) | Source::Subscription(topics, _)) = source else {
            return false;
        };
        let is_reserved = |topic: String| self.own_use(NodeKind::Topic, &topic).is_some();
        topics.contains(['*', '>']) && self.topic(sections).is_some_and(is_reserved)
    }

    fn destination(self, sections: &Sections<'_>, source: &Source) -> Address {
        match source {
            Source::Queue(name) => Address::Queue(name.clone()),
            Source::Inbox(id) => suffixed(id.clone(), sections.annotation(SUFFIX).text()),
            Source::Topic(topics) | Source::Subscription(topics, _) => {
                let to = self.topic(sections);
                let routed = sections.annotation("x-routing-key").text();
                let mut names = [Some(&**topics), to.as_deref(), routed].into_iter().flatten();
                let named = names.find_map(|name| Name::new(name).ok());
                let unknown = || Name::trusted(&topics.replace(['*', '>'], "_"));
                Address::Topic(named.unwrap_or_else(unknown))
            }
        }
    }
}

/// Returns whether each has a JMS type.
fn read_properties(sections: &Sections<'_>, message: &mut Message) -> bool {
    let (mut seen, mut pairs, mut all_fit) = (HashSet::new(), Vec::new(), true);
    for (name, item) in sections.properties.iter().filter(|(_, item)| *item != Item::Null) {
        let trace = || item.text().and_then(wire::traceparent);
        match (name.text(), body::value(*item)) {
            (Some(name), _) if is_reserved(name) || !seen.insert(name) => {}
            (Some(TRACEPARENT), _) if trace().is_some() => message.traceparent = trace(),
            (Some(name), Some(value)) => pairs.push((name.into(), value)),
            _ => all_fit = false,
        }
    }
    message.properties = pairs.into_iter().collect();
    all_fit
}

/// An id as the JMS mapping spells it.
fn id_text(id: Item<'_>) -> Option<Text> {
    match id {
        // Of the versions that a gateway makes.
        Item::Uuid(n) if matches!(uuid::Uuid::from_u128(n).get_version_num(), 7 | 8) => {
            Some(MessageId(n).to_string().into())
        }
        Item::Uuid(n) => Some(format!("ID:AMQP_UUID:{}", uuid::Uuid::from_u128(n)).into()),
        Item::Ulong(n) => Some(format!("ID:AMQP_ULONG:{n}").into()),
        Item::Binary(bytes) => {
            let digits = bytes.iter().map(|byte| format!("{byte:02X}"));
            Some(["ID:AMQP_BINARY:".to_owned()].into_iter().chain(digits).collect())
        }
        other => other.text().map(Text::from),
    }
}

/// An id for a message that has none, the same at each delivery.
fn digest(sections: &Sections<'_>, payload: &[u8], is_readable: bool) -> MessageId {
    let mut bare = sections.clone();
    bare.annotations.clear();
    for field in [Field::Ttl, Field::FirstAcquirer, Field::DeliveryCount] {
        bare.set(field, None);
    }
    let hash = |bytes: &[u8]| ring::digest::digest(&SHA256, bytes);
    let digest = if is_readable { hash(&bare.write()) } else { hash(payload) };
    MessageId(digest.as_ref().iter().fold(0, |id, byte| id << 8 | u128::from(*byte)))
}
