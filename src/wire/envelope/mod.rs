//! A message as JSON.

mod read;
mod write;

pub(super) use read::read;
pub use write::{Envelope, write_ids, write_list};

use super::options::{Opt, Shape};

/// A member of an envelope.
pub struct Field {
    pub name: &'static str,
    pub shape: Shape,
    pub about: &'static str,
    /// A send ignores it, so that a received envelope can be sent as it is.
    pub only_received: bool,
}

const fn sent(name: &'static str, about: &'static str) -> Field {
    Field { name, shape: Shape::Text, about, only_received: false }
}

const fn received(name: &'static str, shape: Shape, about: &'static str) -> Field {
    Field { name, shape, about, only_received: true }
}

/// The members that are not options.
const OWN_FIELDS: [Field; 12] = [
    sent("destination", "An address. One in the path overrides it."),
    sent("contentType", "By default UTF-8 text, or JSON for a body that is not a string."),
    sent("body", "The body as text. On a send, any other JSON value is kept as its JSON text."),
    sent("bodyBase64", "The body, if it is not UTF-8 text."),
    sent("traceparent", "The sender's W3C trace context."),
    received("id", Shape::Text, "JMSMessageID."),
    received("timestamp", Shape::Time, "When it was sent."),
    received("deliveryCount", Shape::Whole { min: 0, max: u32::MAX as u64 }, "1 the first time."),
    received("receipt", Shape::Text, "Names the lease, if there is one."),
    received("cursor", Shape::Text, "Its place in a topic."),
    received("state", Shape::Choice(&["ready", "delayed", "leased"]), "Only when browsing."),
    received("leaseEnds", Shape::Time, "Only when browsing."),
];

/// Every member that an envelope can have.
pub fn fields() -> impl Iterator<Item = Field> {
    let options = Opt::ALL
        .iter()
        .map(|option| option.spec())
        .filter_map(|spec| Some(Field { shape: spec.shape, ..sent(spec.field?, spec.about) }));
    OWN_FIELDS.into_iter().chain(options)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::{Message, MessageId, Timestamp};
    use crate::wire::{Head, Limits};

    fn message(text: &str) -> Message {
        let draft = read(text, None, &Head::default(), &Limits::default()).unwrap();
        draft.stamp(MessageId(1), Timestamp(2)).unwrap()
    }

    #[test]
    fn a_written_envelope_reads_back_as_the_same_message() {
        let members = [
            r#""priority":0"#,
            r#""body":"a\"\n\u00e9","type":"\\","group":"g","correlationId":"","ttl":"1s""#,
            r#""body":{"n":1.50},"messageType":"map","replyTo":"topic/50%","persistent":false"#,
            r#""bodyBase64":"aGk=","properties":{"n":{"long":1}}"#,
            r#""bodyBase64":"w6k=","contentType":"text/plain;charset=ISO-8859-1""#,
            r#""bodyBase64":"/wA=","messageType":"object""#,
        ];
        for members in members {
            let sent = message(&format!(r#"{{"destination":"queue/q",{members}}}"#));
            let written = Envelope::delivered(&sent, 1, Some("receipt")).to_json();
            assert_eq!(message(str::from_utf8(&written).unwrap()), sent);
        }
    }
}
