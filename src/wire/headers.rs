//! A delivered message as response headers.

use std::fmt::{Display, Write};

use bytes::{Bytes, BytesMut};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::envelope::Envelope;
use super::{content, properties};
use crate::message::{Address, MessageId, Properties};

macro_rules! headers {
    ($(#[doc = $about:literal] $constant:ident = $name:literal;)+) => {
        $(#[doc = $about] pub const $constant: HeaderName = HeaderName::from_static($name);)+

        /// The name and meaning of each header that a received message can have.
        pub const OF_MESSAGES: &[(&str, &str)] = &[$(($name, $about.trim_ascii())),+];
    };
}

headers! {
    /// JMSMessageID.
    MESSAGE_ID = "jms-message-id";
    /// The address that it was sent to.
    DESTINATION = "jms-destination";
    /// One of the six JMS message types.
    MESSAGE_TYPE = "jms-message-type";
    /// When it was sent.
    TIMESTAMP = "jms-timestamp";
    /// 0 to 9.
    PRIORITY = "jms-priority";
    /// Whether it survives a restart.
    PERSISTENT = "jms-persistent";
    /// 1 the first time.
    DELIVERY_COUNT = "jms-delivery-count";
    /// JMSCorrelationID, percent-encoded.
    CORRELATION_ID = "jms-correlation-id";
    /// The address that replies should go to.
    REPLY_TO = "jms-reply-to";
    /// JMSType, percent-encoded.
    TYPE = "jms-type";
    /// JMSXGroupID, percent-encoded.
    GROUP = "jms-group";
    /// When it expires.
    EXPIRES = "jms-expires";
    /// Its properties, as a JSON object in ASCII.
    PROPERTIES = "jms-properties";
    /// Names the lease, if there is one.
    RECEIPT = "jms-receipt";
    /// On a topic with no subscription: give it as `after` to go on from here.
    CURSOR = "jms-cursor";
    /// The sender's W3C trace context.
    TRACEPARENT = "traceparent";
}

/// On the answer to a send that was a repeat.
pub const DUPLICATE: HeaderName = HeaderName::from_static("jms-duplicate");

/// On the answer to a request for which an inbox was created.
pub const KEY: HeaderName = HeaderName::from_static("jms-key");

/// The status line, and the headers that the HTTP layer adds.
const OTHER_HEADER_BYTES: usize = 192;
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

/// A request may carry these, so that a received message can be forwarded as it is.
pub(super) fn is_only_in_responses(name: &str) -> bool {
    static NAMES: [HeaderName; 7] =
        [MESSAGE_ID, DESTINATION, TIMESTAMP, DELIVERY_COUNT, RECEIPT, CURSOR, DUPLICATE];
    NAMES.iter().any(|known| known.as_str() == name)
}

pub fn of_id(id: MessageId) -> HeaderValue {
    HeaderValue::from_str(id.encode(&mut [0; MessageId::LEN])).expect("an id is printable ASCII")
}

/// The headers that go with a message's own body, unless it has to come as an envelope.
pub fn of_message(envelope: Envelope<'_>, max_bytes: usize) -> Option<HeaderMap> {
    let message = envelope.message;
    // The receiver could not tell this body from an envelope of ours.
    if content::is(message.content_type.as_deref(), content::ENVELOPE) {
        return None;
    }
    let mut writer = Writer::of_delivery(envelope);
    writer.put(DESTINATION, Some(&message.destination));
    writer.fixed(MESSAGE_TYPE, message.message_type.name());
    writer.put(TIMESTAMP, Some(message.timestamp));
    writer.put(PRIORITY, Some(message.priority));
    writer.fixed(PERSISTENT, if message.persistent { "true" } else { "false" });
    writer.put(CONTENT_TYPE, message.content_type.as_ref());
    writer.put(CORRELATION_ID, message.correlation_id.as_deref().map(encode));
    writer.put(REPLY_TO, message.reply_to.as_ref());
    writer.put(TYPE, message.jms_type.as_deref().map(encode));
    writer.put(GROUP, message.group.as_deref().map(encode));
    writer.put(EXPIRES, message.expires);
    writer.put(TRACEPARENT, message.traceparent.as_ref());
    if !message.properties.is_empty() {
        if properties::size(&message.properties) > max_bytes {
            return None;
        }
        writer.put(PROPERTIES, Some(ascii_json(&message.properties)));
    }
    (writer.valid && writer.bytes <= max_bytes).then_some(writer.headers)
}

/// The few headers that go with an envelope, so that a worker finds its receipt in one place.
pub fn of_envelope(envelope: Envelope<'_>) -> HeaderMap {
    let mut writer = Writer::of_delivery(envelope);
    writer.fixed(CONTENT_TYPE, content::ENVELOPE);
    writer.headers
}

/// Tells the sender of a request where its reply will be.
pub fn of_request(correlation_id: &str, reply_to: &Address, key: Option<String>) -> HeaderMap {
    let mut writer = Writer::new();
    writer.put(CORRELATION_ID, Some(encode(correlation_id)));
    writer.put(REPLY_TO, Some(reply_to));
    writer.put(KEY, key);
    writer.headers
}

struct Writer {
    headers: HeaderMap,
    /// The values are cut from this, so they share an allocation.
    buffer: BytesMut,
    bytes: usize,
    valid: bool,
}

impl Writer {
    fn new() -> Self {
        let (headers, buffer) = (HeaderMap::with_capacity(20), BytesMut::with_capacity(256));
        Self { headers, buffer, bytes: OTHER_HEADER_BYTES, valid: true }
    }

    fn of_delivery(envelope: Envelope<'_>) -> Self {
        let mut writer = Self::new();
        match &envelope.message.provider_id {
            Some(id) => writer.put(MESSAGE_ID, Some(encode(id))),
            None => writer.put(MESSAGE_ID, Some(envelope.message.id)),
        }
        writer.put(DELIVERY_COUNT, Some(envelope.delivery_count));
        writer.put(RECEIPT, envelope.receipt);
        writer.put(CURSOR, envelope.cursor);
        writer
    }

    fn put(&mut self, name: HeaderName, value: Option<impl Display>) {
        let Some(value) = value else { return };
        self.valid &= write!(self.buffer, "{value}").is_ok();
        match HeaderValue::from_maybe_shared::<Bytes>(self.buffer.split().freeze()) {
            Ok(value) => self.insert(name, value),
            Err(_) => self.valid = false,
        }
    }

    fn fixed(&mut self, name: HeaderName, value: &'static str) {
        self.insert(name, HeaderValue::from_static(value));
    }

    fn insert(&mut self, name: HeaderName, value: HeaderValue) {
        self.bytes += name.as_str().len() + value.len() + ": \r\n".len();
        self.headers.insert(name, value);
    }
}

/// HTTP drops the spaces around a value, so those are encoded too.
fn encode(text: &str) -> impl Display {
    const WITH_SPACES: &AsciiSet = &ESCAPED.add(b' ');
    let padded = text.starts_with(' ') || text.ends_with(' ');
    utf8_percent_encode(text, if padded { WITH_SPACES } else { ESCAPED })
}

fn ascii_json(properties: &Properties) -> String {
    let mut json = Vec::with_capacity(128);
    properties::write(&mut json, properties);
    let mut ascii = String::with_capacity(json.len());
    for unit in String::from_utf8_lossy(&json).encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..0x7f) => ascii.push(byte.into()),
            _ => ascii.push_str(&format!("\\u{unit:04x}")),
        }
    }
    ascii
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::{Message, Timestamp};

    #[test]
    fn text_stays_text_in_a_header() {
        let mut message =
            Message::new(MessageId(1), Address::parse("queue/q").unwrap(), Timestamp(0));
        message.jms_type = Some("50% é\r\nX: y".into());
        message.group = Some(" g".into());
        message.properties = properties::read("{\"é\":\"😀\u{7f}%\"}").unwrap();
        let envelope = Envelope::delivered(&message, 1, None);
        let headers = of_message(envelope, 1000).unwrap();
        assert_eq!(headers[TYPE], "50%25 %C3%A9%0D%0AX: y");
        assert_eq!(headers[GROUP], "%20g");
        assert_eq!(headers[PROPERTIES], r#"{"\u00e9":"\ud83d\ude00\u007f%"}"#);
        assert!(of_message(envelope, 300).is_none());
    }
}
