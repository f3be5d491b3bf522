//! What each broker calls our destinations.

use percent_encoding::{
    AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode,
};
use ring::digest::{SHA256, digest};

use super::{Dialect, Product};
use crate::message::{Name, Pattern, Source};

/// The kinds of JMS destination, numbered as in `x-opt-jms-dest`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NodeKind {
    Queue,
    Topic,
    TemporaryQueue,
    TemporaryTopic,
}

impl NodeKind {
    const ALL: [Self; 4] = [Self::Queue, Self::Topic, Self::TemporaryQueue, Self::TemporaryTopic];

    pub fn numbered(number: i64) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| *kind as i64 == number)
    }

    pub fn is_temporary(self) -> bool {
        matches!(self, Self::TemporaryQueue | Self::TemporaryTopic)
    }

    pub fn capability(self) -> &'static str {
        ["queue", "topic", "temporary-queue", "temporary-topic"][self as usize]
    }

    fn scheme(self) -> &'static str {
        ["queue://", "topic://", "temp-queue://", "temp-topic://"][self as usize]
    }
}

/// A destination as the broker knows it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub kind: NodeKind,
    pub address: String,
}

const RABBITMQ_QUEUES: &str = "/queues/";
const RABBITMQ_TOPICS: &str = "/exchanges/amq.topic/";
const RABBITMQ_NAME_BYTES: usize = 255;
const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
const IN_SUBSCRIPTION: &AsciiSet =
    &CONTROLS.add(b'%').add(b'@').add(b'|').add(b':').add(b'*').add(b'>');

impl Dialect {
    pub fn queue(&self, name: &str) -> Node {
        let address = match self.product {
            Product::Artemis => name.to_owned(),
            Product::ActiveMq => [NodeKind::Queue.scheme(), name].concat(),
            Product::RabbitMq => rabbitmq_queue_address(&shortened(name)),
        };
        Node { kind: NodeKind::Queue, address }
    }

    /// `pattern` may hold wildcards.
    pub fn topic(&self, pattern: &str) -> Node {
        let name = self.wildcards(pattern);
        let address = match self.product {
            Product::Artemis => name,
            Product::ActiveMq => [NodeKind::Topic.scheme(), &name].concat(),
            Product::RabbitMq => {
                format!("{RABBITMQ_TOPICS}{}", utf8_percent_encode(&name, IN_PATH))
            }
        };
        Node { kind: NodeKind::Topic, address }
    }

    /// Our `>` stands for at least one word, and theirs for any number.
    pub fn wildcards(&self, pattern: &str) -> String {
        pattern.replace('>', if self.product == Product::ActiveMq { "*.>" } else { "*.#" })
    }

    /// Where a message is sent so that it reaches `source` and nothing else.
    pub fn entrance(&self, source: &Source) -> Option<Node> {
        match (source, self.product) {
            (Source::Queue(name), _) => Some(self.queue(name)),
            (Source::Subscription(topics, name), Product::Artemis) => {
                // A sender may not name a pattern, but any topic that matches will do.
                let topic = topics.replace(['*', '>'], "_");
                let address = format!("{topic}::{}", artemis_subscription_queue(topics, name));
                Some(Node { kind: NodeKind::Topic, address })
            }
            // No queue of ours has a # in its name.
            (Source::Subscription(topics, name), Product::RabbitMq) => {
                Some(self.queue(&format!("subscription#{}", subscription_name(topics, name))))
            }
            _ => None,
        }
    }

    /// Where `source` is browsed.
    pub fn window(&self, source: &Source) -> Option<Node> {
        match (source, self.product) {
            (Source::Subscription(topics, name), Product::Artemis) => {
                let queue = artemis_subscription_queue(topics, name);
                let address = format!("{}::{queue}", self.wildcards(topics));
                Some(Node { kind: NodeKind::Topic, address })
            }
            _ => self.entrance(source),
        }
    }

    /// Reads an address in a message, and returns its name too if it is a plain queue or topic.
    pub fn read(&self, address: &str, hint: Option<NodeKind>) -> (Node, Option<String>) {
        let stated = NodeKind::ALL
            .into_iter()
            .find_map(|kind| Some((kind, address.strip_prefix(kind.scheme())?)));
        let (mut kind, bare) = stated.unwrap_or((hint.unwrap_or(NodeKind::Queue), address));
        let (address, name) = match self.product {
            Product::Artemis => (bare.to_owned(), Some(bare.to_owned())),
            Product::ActiveMq => ([kind.scheme(), bare].concat(), Some(bare.to_owned())),
            Product::RabbitMq => {
                let topic = address.strip_prefix(RABBITMQ_TOPICS).and_then(decoded);
                let queue = rabbitmq_queue_name(address);
                kind = match (&topic, &queue) {
                    (Some(_), _) => NodeKind::Topic,
                    (_, Some(name)) if !name.starts_with("amq.") => NodeKind::Queue,
                    _ => NodeKind::TemporaryQueue,
                };
                // An AMQP 0-9-1 client names a queue bare.
                match address.starts_with('/') {
                    true => (address.to_owned(), topic.or(queue)),
                    false => (rabbitmq_queue_address(address), None),
                }
            }
        };
        (Node { kind, address }, name.filter(|_| !kind.is_temporary()))
    }
}

fn decoded(text: &str) -> Option<String> {
    percent_decode_str(text).decode_utf8().ok().map(String::from)
}

fn rabbitmq_queue_address(name: &str) -> String {
    format!("{RABBITMQ_QUEUES}{}", utf8_percent_encode(name, IN_PATH))
}

pub fn rabbitmq_queue_name(address: &str) -> Option<String> {
    decoded(address.strip_prefix(RABBITMQ_QUEUES)?)
}

/// A dead-letter queue's or a subscription's name may be too long for RabbitMQ.
fn shortened(name: &str) -> String {
    if name.len() <= RABBITMQ_NAME_BYTES {
        return name.to_owned();
    }
    let start = (0..=200).rev().find_map(|len| name.get(..len)).unwrap_or_default();
    let digest = digest(&SHA256, name.as_bytes());
    digest
        .as_ref()
        .iter()
        .take(16)
        .fold(format!("{start}#"), |name, byte| format!("{name}{byte:02x}"))
}

/// A broker's subscription names are not scoped by topic, as ours are.
pub fn subscription_name(topics: &str, name: &str) -> String {
    let escaped = |text| utf8_percent_encode(text, IN_SUBSCRIPTION);
    format!("{}@{}", escaped(name), escaped(topics))
}

pub fn artemis_subscription_queue(topics: &str, name: &str) -> String {
    subscription_name(topics, name) + ":global"
}

/// The reverse of [`artemis_subscription_queue`].
pub fn artemis_subscription(queue: &str) -> Option<Source> {
    let (name, topics) = queue.strip_suffix(":global")?.split_once('@')?;
    let topics = Pattern::new(&decoded(topics)?).ok()?;
    Some(Source::Subscription(topics, Name::new(&decoded(name)?).ok()?))
}

#[cfg(test)]
mod tests {
    use super::super::{ACTIVEMQ, ARTEMIS, RABBITMQ};
    use super::*;

    #[test]
    fn an_address_reads_back_as_its_name() {
        for dialect in [&ARTEMIS, &ACTIVEMQ, &RABBITMQ] {
            for node in [dialect.queue("a/é 50%"), dialect.topic("a/é 50%")] {
                let read = dialect.read(&node.address, Some(node.kind));
                assert_eq!(read, (node, Some("a/é 50%".to_owned())));
            }
        }
    }

    #[test]
    fn a_subscription_reads_back_from_its_queue() {
        let source = artemis_subscription(&artemis_subscription_queue("a@b|.>", "c@d:"));
        assert_eq!(source.unwrap().to_string(), "topic/a@b%7C.%3E?subscription=c@d:");
    }

    #[test]
    fn long_names_stay_apart_on_rabbitmq() {
        let [one, other] = ["1", "2"].map(|end| shortened(&("é".repeat(200) + end)));
        assert!(one != other && one.len() <= RABBITMQ_NAME_BYTES);
    }
}
