//! What a broker is asked, and what it answers.

use std::sync::Arc;
use std::time::Duration;

use super::{Receipt, Settings};
use crate::message::{IdRange, Message, Name, Reach, Source, Timestamp};
use crate::selector::Selector;

/// Sends and acknowledgements that happen together or not at all.
#[derive(Debug, Default)]
pub struct Commit {
    /// Their ids form one [`IdRange`].
    pub sends: Vec<Arc<Message>>,
    pub acks: Vec<Receipt>,
    /// Whether acknowledging a message that has already left its queue succeeds. With sends it
    /// must not, or a retry would send twice.
    pub forgive_gone: bool,
    /// Whether a broker with no transactions may send first and acknowledge afterwards, as it may
    /// for a reply.
    pub may_split: bool,
    /// Looked up before anything else is checked.
    pub idempotency: Option<Idempotency>,
}

/// Digests that recognise a repeated request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Idempotency {
    /// Of the caller, the address and the caller's key.
    pub key: u128,
    /// Of the body and the options.
    pub fingerprint: u128,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Committed {
    pub ids: IdRange,
    /// Nothing was done, and `ids` are those of the first commit with this key.
    pub duplicate: bool,
}

#[derive(Clone, Debug)]
pub struct Receive {
    /// Anything but a bare topic, for which there is [`Broker::listen`](super::Broker::listen).
    /// A subscription is created if it is new.
    pub source: Source,
    /// On a subscription, this is the subscription's own selector.
    pub selector: Option<Selector>,
    pub max_messages: usize,
    /// A bound on the messages after the first.
    pub max_bytes: usize,
    /// With none, a message is held for as long as its claim.
    pub lease: Option<Duration>,
    pub wait: Duration,
}

#[derive(Clone, Debug)]
pub struct Browse {
    pub source: Source,
    pub selector: Option<Selector>,
    pub max_messages: usize,
    /// A bound on the messages after the first.
    pub max_bytes: usize,
    /// The `next` of the page before.
    pub after: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Browsed {
    pub message: Arc<Message>,
    /// The count of the delivery that is out, or else of the next one.
    pub count: u32,
    pub state: MessageState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MessageState {
    /// Also a message that only waits for its turn in its group.
    Ready,
    Delayed,
    /// `ends` is `None` while a response with no lease is being sent.
    Leased {
        ends: Option<Timestamp>,
    },
}

#[derive(Clone, Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Only if there is more.
    pub next: Option<String>,
}

/// Asks for queues and topics in the order of their addresses.
#[derive(Clone, Debug)]
pub struct List {
    /// The start of an address, such as `queue/orders.`.
    pub prefix: String,
    pub max: usize,
    /// The last address of the page before, which is its `next`.
    pub after: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Description {
    pub source: Source,
    pub settings: Settings,
    /// A subscription's selector.
    pub selector: Option<Selector>,
    pub depth: Depth,
    pub totals: Totals,
    /// A topic's subscriptions.
    pub subscriptions: Vec<Description>,
}

/// What a destination holds now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Depth {
    pub ready: u64,
    pub leased: u64,
    pub delayed: u64,
    /// Of bodies.
    pub bytes: u64,
    pub waiting: u64,
    /// Zero when it is empty.
    pub oldest_age: Duration,
}

/// What has happened to a destination since the gateway started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub sent: u64,
    pub acked: u64,
    pub redelivered: u64,
    pub expired: u64,
    pub dead_lettered: u64,
}

/// Takes messages out of a destination in bulk. It leaves those that are leased, and those that
/// arrive after it began.
#[derive(Clone, Debug)]
pub struct Sweep {
    pub source: Source,
    pub selector: Option<Selector>,
    pub max: Option<u64>,
    pub fate: Fate,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    Purge,
    MoveToQueue(Name),
    /// Each dead letter goes back to where it came from. One from beyond this reach ends the sweep.
    MoveToOrigin(Reach),
}

/// What a broker can do. Anything else is refused as unsupported, never done halfway.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capabilities {
    pub broker: &'static str,
    /// Those of [`FEATURES`] that it does not have.
    pub lacks: &'static [&'static str],
}

impl Capabilities {
    pub fn features(self) -> impl Iterator<Item = &'static str> {
        FEATURES.iter().copied().filter(move |feature| !self.lacks.contains(feature))
    }
}

/// All that a broker may lack, in alphabetical order.
pub const FEATURES: &[&str] = &[
    "backup",
    "batches",
    "browse",
    "dead-letters",
    "delay",
    "delete",
    "delivery-count-selectors",
    "describe",
    "expiry",
    "groups",
    "idempotency",
    "inboxes",
    "leases",
    "list",
    "move",
    "purge",
    "selectors",
    "settings",
    "stream-bytes",
    "subscription-moves",
    "subscription-selectors",
    "subscriptions",
    "topics",
    "transactions",
    "wildcards",
];
