//! Names under which a broker keeps something else than a plain queue or topic. A grant on
//! `queue/>` or `topic/>` must not reach those.

use super::{Dialect, NodeKind, Product};

impl Dialect {
    /// What the broker makes of `name`, if anything.
    pub fn own_use(&self, kind: NodeKind, name: &str) -> Option<&'static str> {
        let is_queue = kind == NodeKind::Queue;
        match self.product {
            Product::Artemis if name.len() == 36 && uuid::Uuid::try_parse(name).is_ok() => {
                Some("names its temporary destinations by a bare UUID")
            }
            Product::Artemis if name.starts_with("activemq.") || name.starts_with('$') => {
                Some("keeps names that start with \"activemq.\" or \"$\" for itself")
            }
            Product::ActiveMq if name.trim_matches(' ') != name => {
                Some("ignores the spaces around a name")
            }
            Product::ActiveMq if !is_queue && name.starts_with("ActiveMQ.") => {
                Some("reports on all its destinations in topics that start with \"ActiveMQ.\"")
            }
            Product::ActiveMq if is_queue && is_virtual_consumer(name) => {
                Some("fills a queue of this name from a virtual topic")
            }
            Product::RabbitMq if is_queue && name.starts_with("amq.") => {
                Some("keeps names that start with \"amq.\" for its temporary queues")
            }
            _ => None,
        }
    }
}

fn is_virtual_consumer(queue: &str) -> bool {
    let mut words = queue.split('.');
    words.next() == Some("Consumer") && words.nth(1) == Some("VirtualTopic")
}
