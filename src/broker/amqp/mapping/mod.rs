//! Our messages as AMQP messages, by the JMS mapping.

mod body;
pub mod codec;
mod copy;
mod inbound;
mod outbound;
pub mod sections;
#[cfg(test)]
mod tests;

pub use copy::Change;
pub use inbound::Incoming;

use super::dialect::{Dialect, Node, NodeKind};
use super::seal::{Purpose, Seal};
use crate::broker::mark;
use crate::error::{Error, Kind, Result};
use crate::message::{Address, MessageType, Name, Source};

const JMS_TYPE: &str = "x-opt-jms-msg-type";
const JMS_DESTINATION: &str = "x-opt-jms-dest";
const JMS_REPLY_TO: &str = "x-opt-jms-reply-to";
const DELIVERY_TIME: &str = "x-opt-delivery-time";
/// RabbitMQ's count of every return to a quorum queue, under its old name and its new one.
const RETURN_COUNTS: [&str; 2] = ["x-delivery-count", "x-acquired-count"];

// What only another gateway reads. They are annotations, so an HTTP client cannot set them.
const CONTENT_TYPE: &str = "x-opt-jmsgate-content-type";
const SUFFIX: &str = "x-opt-jmsgate-suffix";
const REPLY_SUFFIX: &str = "x-opt-jmsgate-reply-suffix";
const REPLY_MARK: &str = "x-opt-jmsgate-reply-mark";
const ATTEMPTS: &str = "x-opt-jmsgate-attempts";
const ORIGIN: &str = "x-opt-jmsgate-origin";

const TRACEPARENT: &str = "traceparent";
const DUPLICATE_ID: &str = "_AMQ_DUPL_ID";

/// In the order of their numbers in [`JMS_TYPE`].
const MESSAGE_TYPES: [MessageType; 6] = [
    MessageType::Message,
    MessageType::Object,
    MessageType::Map,
    MessageType::Bytes,
    MessageType::Stream,
    MessageType::Text,
];

/// Whether a property of this name is an instruction to a broker, or a note by one.
fn is_reserved(property: &str) -> bool {
    let prefixes = ["_AMQ", "__AMQ", "AMQ_SCHEDULED_", "JMS_AMQP_"];
    prefixes.iter().any(|prefix| property.starts_with(prefix))
}

#[derive(Clone, Copy)]
pub struct Mapping<'a> {
    pub dialect: &'static Dialect,
    pub seal: &'a Seal,
    pub allow_broker_names: bool,
}

pub fn inbox_gone() -> Error {
    Kind::InboxGone.because("this inbox has ended, or never existed; ask its owner for a new one")
}

impl Mapping<'_> {
    fn own_use(self, kind: NodeKind, name: &str) -> Option<&'static str> {
        self.dialect.own_use(kind, name).filter(|_| !self.allow_broker_names)
    }

    /// Refuses a name under which the broker keeps something else.
    pub fn check(self, source: &Source) -> Result<()> {
        let kind = match source {
            Source::Queue(_) => NodeKind::Queue,
            Source::Topic(_) | Source::Subscription(..) => NodeKind::Topic,
            Source::Inbox(_) => return Ok(()),
        };
        let Some(own_use) = self.own_use(kind, source.name()) else { return Ok(()) };
        Err(Kind::BadName.because(format!(
            "{source} could reach messages that its grant does not cover, since {} {own_use}; \
             use another name, or set allow-broker-names = true",
            self.dialect.name
        )))
    }

    /// Anyone may send to an inbox, so its id is sealed: a made-up one could name any queue.
    pub fn inbox(self, node: &Node, mark: &str) -> Result<Name> {
        let content = [&[node.kind as u8], node.address.as_bytes()].concat();
        Name::new(&(self.seal.close(Purpose::Inbox, content) + mark))
    }

    pub fn node(self, address: &Address) -> Result<Node> {
        let inbox = |id: &str| {
            let content = self.seal.open(Purpose::Inbox, mark::split(id.split('/').next()?).0)?;
            let (kind, address) = content.split_first()?;
            let address = String::from_utf8(address.to_vec()).ok()?;
            Some(Node { kind: NodeKind::numbered((*kind).into())?, address })
        };
        self.check(&address.into())?;
        match address {
            Address::Queue(name) => Ok(self.dialect.queue(name)),
            Address::Topic(name) => Ok(self.dialect.topic(name)),
            Address::Inbox(id) => inbox(id).ok_or_else(inbox_gone),
        }
    }

    /// A destination whose name we would refuse can still be replied to, as an inbox.
    fn address(
        self,
        text: &str,
        hint: Option<NodeKind>,
        mark: &str,
        suffix: Option<&str>,
    ) -> Option<Address> {
        let (node, name) = self.dialect.read(text, hint);
        let name = name.filter(|name| self.own_use(node.kind, name).is_none());
        let named = name.and_then(|name| match node.kind {
            NodeKind::Topic => Name::new(&name).map(Address::Topic).ok(),
            _ => Name::of_queue(&name).map(Address::Queue).ok(),
        });
        named.or_else(|| Some(suffixed(self.inbox(&node, mark).ok()?, suffix)))
    }
}

fn suffixed(inbox: Name, suffix: Option<&str>) -> Address {
    let whole = suffix.and_then(|suffix| Name::new(&format!("{}/{suffix}", &*inbox)).ok());
    Address::Inbox(whole.unwrap_or(inbox))
}
