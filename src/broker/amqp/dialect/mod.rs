//! What differs between brokers, apart from how they are managed.

mod names;
mod reserved;
mod selectors;

pub use names::{
    Node, NodeKind, artemis_subscription, artemis_subscription_queue, rabbitmq_queue_name,
    subscription_name,
};
pub use selectors::{from_artemis_filter, to_artemis_filter};

use super::protocol::Lapse;
use crate::error::{Error, Kind, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    Artemis,
    ActiveMq,
    RabbitMq,
}

/// How a broker lets us know that an acknowledgement is stored.
pub enum Acks {
    Answered,
    /// Only by committing a transaction.
    Transacted,
    Unconfirmed,
}

pub struct Dialect {
    pub product: Product,
    pub name: &'static str,
    /// Those of [`FEATURES`](crate::broker::FEATURES) that it does not have.
    pub lacking: &'static [&'static str],
    pub acks: Acks,
    pub lapse: Lapse,
    /// Whether it holds a small write back until TCP has acknowledged the one before.
    pub delays_writes: bool,
    /// Whether it keeps a released message for the same link, out of everyone else's reach.
    pub strands_released: bool,
    /// A message that it has counted this many returns of is close to being dropped.
    pub endangered_at: u32,
    /// Whether it syncs what comes over one connection a message at a time.
    pub syncs_in_turn: bool,
    /// How many messages it shows a browser.
    pub browse_limit: usize,
    /// How far into a queue it tries a selector, if not to the end.
    pub selector_reach: Option<usize>,
}

pub const ARTEMIS: Dialect = Dialect {
    product: Product::Artemis,
    name: "artemis",
    lacking: &["backup", "delivery-count-selectors", "settings"],
    acks: Acks::Transacted,
    lapse: Lapse::Drains,
    delays_writes: false,
    strands_released: false,
    // By default it gives up at 10.
    endangered_at: 7,
    syncs_in_turn: false,
    browse_limit: usize::MAX,
    selector_reach: None,
};

pub const ACTIVEMQ: Dialect = Dialect {
    product: Product::ActiveMq,
    name: "activemq",
    lacking: &[
        "backup",
        "delay",
        "delete",
        "delivery-count-selectors",
        "describe",
        "idempotency",
        "list",
        "settings",
        "stream-bytes",
        "subscription-moves",
        "subscription-selectors",
    ],
    acks: Acks::Answered,
    lapse: Lapse::Credit,
    delays_writes: true,
    strands_released: true,
    endangered_at: u32::MAX,
    syncs_in_turn: true,
    browse_limit: 400,
    selector_reach: Some(200),
};

pub const RABBITMQ: Dialect = Dialect {
    product: Product::RabbitMq,
    name: "rabbitmq",
    lacking: &[
        "backup",
        "batches",
        "browse",
        "delay",
        "delivery-count-selectors",
        "groups",
        "idempotency",
        "list",
        "selectors",
        "settings",
        "subscription-selectors",
        "transactions",
    ],
    acks: Acks::Unconfirmed,
    lapse: Lapse::None,
    delays_writes: false,
    strands_released: false,
    // By default a quorum queue gives up after 20, and counts a release too.
    endangered_at: 16,
    syncs_in_turn: false,
    browse_limit: 0,
    selector_reach: None,
};

impl Dialect {
    /// By the `product` in the broker's `open` frame.
    pub fn of(product: &str) -> Option<&'static Self> {
        let product = product.to_ascii_lowercase();
        [&ARTEMIS, &ACTIVEMQ, &RABBITMQ].into_iter().find(|known| product.contains(known.name))
    }

    pub fn has(&self, feature: &str) -> bool {
        !self.lacking.contains(&feature)
    }

    pub fn require(&self, feature: &str) -> Result<()> {
        if self.has(feature) { Ok(()) } else { Err(self.lacks(feature)) }
    }

    pub fn lacks(&self, feature: &str) -> Error {
        Kind::UnsupportedByBroker.because(format!(
            "{} lacks the feature {feature:?}; GET /jms/capabilities lists those that it has",
            self.name
        ))
    }
}
