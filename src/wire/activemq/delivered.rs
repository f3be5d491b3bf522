//! A delivered message as ActiveMQ would answer with it, and with our own headers besides.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};

use super::Parameters;
use crate::message::{Message, MessageId, MessageType, Text, Value};
use crate::wire::envelope::Envelope;
use crate::wire::{Limits, content, headers};

const GROUP: HeaderName = HeaderName::from_static("jmsxgroupid");
const ID: HeaderName = HeaderName::from_static("id");
const DESTINATION: HeaderName = HeaderName::from_static("destination");

/// Python's client refuses a response with more than 100 headers in all.
const MAX_PROPERTY_HEADERS: usize = 64;
const XML: &str = "application/xml;charset=UTF-8";

/// The one-word fields that mean something to HTTP, browsers, proxies or this API. Those with a
/// hyphen grow in number every year, so no such name is ever used.
const RESERVED: &str = "accept age allow alpn alternates authorization baggage close connection \
    cookie cookie2 dasl date dav deprecation depth destination digest dnt dpop dpr etag expect \
    expires forwarded from host id if im jmsxgroupid link location negotiate nel origin overwrite p3p pragma \
    prefer priority public range referer refresh server signature sourcemap sunset tcn te tk \
    traceparent tracestate trailer upgrade uri vary via warning";

pub fn write(
    message: &Message,
    count: u32,
    asked: &Parameters,
    limits: &Limits,
) -> (HeaderMap, Bytes) {
    let mut theirs = HeaderMap::new();
    let destination = format!("{}://{}", message.destination.kind(), &**message.destination.name());
    theirs.extend(latin_1(message.id_text(&mut [0; MessageId::LEN])).map(|id| (ID, id)));
    theirs.extend(latin_1(&destination).map(|destination| (DESTINATION, destination)));

    // What can't be a header of its own stays with the message, and so comes in JMS-Properties.
    let mut promoted = HeaderMap::new();
    let mut rest = message.clone();
    let kept =
        message.properties.iter().filter(|(name, value)| !promote(name, value, &mut promoted));
    rest.properties = kept.cloned().collect();
    promoted.extend(message.group.as_deref().and_then(latin_1).map(|group| (GROUP, group)));
    (rest.content_type, rest.body) = body(message, asked);

    let taken = theirs
        .iter()
        .chain(&promoted)
        .map(|(name, value)| name.as_str().len() + value.len() + ": \r\n".len());
    let room = limits.response_header_bytes.saturating_sub(taken.sum());
    let (ours, body) = match headers::of_message(Envelope::delivered(&rest, count, None), room) {
        Some(ours) => {
            theirs.extend(promoted);
            (ours, rest.body)
        }
        None => {
            let envelope = Envelope::delivered(message, count, None);
            (headers::of_envelope(envelope), envelope.to_json().into())
        }
    };
    theirs.extend(ours);
    (theirs, body)
}

/// The content type and the body. Text goes out as UTF-8, and anything else as it is.
fn body(message: &Message, asked: &Parameters) -> (Option<Text>, Bytes) {
    if !matches!(message.message_type, MessageType::Text | MessageType::Message) {
        return (message.content_type.clone(), message.body.clone());
    }
    let declared = message.content_type.as_deref();
    let body = match content::reads_as_utf8(declared, &message.body) {
        true => message.body.clone(),
        false => content::to_unicode(declared, &message.body).1.into_owned().into(),
    };
    let content_type = match (asked.is_true("xml"), asked.is_true("json")) {
        (true, _) => XML,
        (_, true) => content::JSON,
        _ if body.starts_with(b"<") => XML,
        _ => content::TEXT,
    };
    (Some(content_type.into()), body)
}

/// Adds a property to `headers`, if that is safe and loses nothing.
fn promote(name: &str, value: &Value, headers: &mut HeaderMap) -> bool {
    let is_free = headers.len() < MAX_PROPERTY_HEADERS
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.$".contains(&byte))
        && !RESERVED.split(' ').any(|reserved| reserved.eq_ignore_ascii_case(name))
        && !headers.contains_key(name);
    let header = is_free.then(|| HeaderName::try_from(name).ok().zip(latin_1(&text(value))));
    header.flatten().map(|(name, value)| headers.insert(name, value)).is_some()
}

fn text(value: &Value) -> String {
    match value {
        Value::Boolean(value) => value.to_string(),
        Value::Byte(value) => value.to_string(),
        Value::Short(value) => value.to_string(),
        Value::Int(value) => value.to_string(),
        Value::Long(value) => value.to_string(),
        // As in Java, a whole one ends in `.0`.
        Value::Float(value) => format!("{value:?}"),
        Value::Double(value) => format!("{value:?}"),
        Value::String(value) => value.to_string(),
    }
}

/// As a servlet writes a header, if the client would read back the same text.
fn latin_1(text: &str) -> Option<HeaderValue> {
    let byte = |c: char| u8::try_from(c).ok().filter(|_| !c.is_control());
    let bytes: Vec<u8> = text.chars().map(byte).collect::<Option<_>>()?;
    HeaderValue::from_bytes(&bytes).ok().filter(|_| text.trim() == text)
}
