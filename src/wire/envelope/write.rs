//! Writes envelopes straight into one buffer.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::message::{Address, IdRange, Message, MessageId, Timestamp};
use crate::wire::{content, json, properties};

/// A message, and what is known about its delivery.
#[derive(Clone, Copy)]
pub struct Envelope<'a> {
    pub message: &'a Message,
    pub delivery_count: u32,
    pub receipt: Option<&'a str>,
    /// Only from a topic with no subscription.
    pub cursor: Option<&'a str>,
    /// Only when browsing.
    pub state: Option<&'static str>,
    pub lease_ends: Option<Timestamp>,
}

impl<'a> Envelope<'a> {
    pub fn delivered(message: &'a Message, delivery_count: u32, receipt: Option<&'a str>) -> Self {
        Self { message, delivery_count, receipt, cursor: None, state: None, lease_ends: None }
    }

    pub fn to_json(self) -> Vec<u8> {
        self.append_to(Vec::new())
    }

    pub fn append_to(self, mut out: Vec<u8>) -> Vec<u8> {
        out.reserve(self.likely_size());
        let mut writer = Writer { out, last_time: None };
        writer.envelope(self);
        writer.out
    }

    /// With room for base64 or as many escapes, since a buffer that has to grow doubles.
    fn likely_size(&self) -> usize {
        self.message.footprint() + self.message.body.len() / 3 + 128
    }
}

/// `{"messages":[…],"next":…}`
pub fn write_list<'a>(
    envelopes: impl Iterator<Item = Envelope<'a>> + Clone,
    next: Option<&str>,
) -> Vec<u8> {
    let mut writer = Writer::with_capacity(envelopes.clone().map(|e| e.likely_size()).sum());
    writer.raw(r#"{"messages":["#);
    for (place, envelope) in envelopes.enumerate() {
        if place > 0 {
            writer.raw(",");
        }
        writer.envelope(envelope);
    }
    writer.raw("]");
    writer.text("next", next);
    writer.raw("}");
    writer.out
}

/// `{"count":…,"ids":[…]}`
pub fn write_ids(ids: IdRange) -> Vec<u8> {
    let mut writer = Writer::with_capacity(32 + ids.count as usize * (MessageId::LEN + 3));
    writer.raw(r#"{"count":"#);
    json::write(&mut writer.out, &ids.count);
    writer.raw(r#","ids":["#);
    for (place, id) in ids.iter().enumerate() {
        writer.raw(if place > 0 { ",\"" } else { "\"" });
        writer.raw(id.encode(&mut [0; MessageId::LEN]));
        writer.raw("\"");
    }
    writer.raw("]}");
    writer.out
}

struct Writer {
    out: Vec<u8>,
    /// Neighbours in a list were often sent in the same millisecond.
    last_time: Option<(Timestamp, String)>,
}

impl Writer {
    fn with_capacity(bytes: usize) -> Self {
        Self { out: Vec::with_capacity(bytes), last_time: None }
    }

    fn envelope(&mut self, envelope: Envelope<'_>) {
        let message = envelope.message;
        self.raw(r#"{"id":"#);
        json::write_string(&mut self.out, message.id_text(&mut [0; MessageId::LEN]));
        self.address("destination", Some(&message.destination));
        self.text("messageType", Some(message.message_type.name()));
        self.text("contentType", message.content_type.as_deref());
        self.time("timestamp", Some(message.timestamp));
        json::write(self.member("priority"), &message.priority);
        json::write(self.member("persistent"), &message.persistent);
        json::write(self.member("deliveryCount"), &envelope.delivery_count);
        self.text("correlationId", message.correlation_id.as_deref());
        self.address("replyTo", message.reply_to.as_ref());
        self.text("type", message.jms_type.as_deref());
        self.text("group", message.group.as_deref());
        self.time("expires", message.expires);
        self.text("traceparent", message.traceparent.as_deref());
        if !message.properties.is_empty() {
            properties::write(self.member("properties"), &message.properties);
        }
        self.text("receipt", envelope.receipt);
        self.text("cursor", envelope.cursor);
        self.text("state", envelope.state);
        self.time("deliverAt", envelope.state.and(message.deliver_at));
        self.time("leaseEnds", envelope.lease_ends);
        match content::as_text(message) {
            Some(text) => self.text("body", Some(text)),
            None => self.base64("bodyBase64", &message.body),
        }
        self.raw("}");
    }

    fn raw(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    /// Starts any member but an object's first.
    fn member(&mut self, name: &str) -> &mut Vec<u8> {
        self.raw(",\"");
        self.raw(name);
        self.raw("\":");
        &mut self.out
    }

    fn text(&mut self, name: &str, text: Option<&str>) {
        if let Some(text) = text {
            json::write_string(self.member(name), text);
        }
    }

    fn base64(&mut self, name: &str, bytes: &[u8]) {
        self.member(name).push(b'"');
        // Whole groups of three bytes, so that only the last piece is padded.
        for piece in bytes.chunks(3 << 14) {
            self.raw(&BASE64_STANDARD.encode(piece));
        }
        self.raw("\"");
    }

    fn address(&mut self, name: &str, address: Option<&Address>) {
        self.text(name, address.map(Address::to_plain).as_deref());
    }

    fn time(&mut self, name: &str, time: Option<Timestamp>) {
        let Some(time) = time else { return };
        let known = self.last_time.take().filter(|(last, _)| *last == time);
        let text = known.map_or_else(|| time.to_string(), |(_, text)| text);
        self.text(name, Some(&text));
        self.last_time = Some((time, text));
    }
}
