//! What the gateway needs from a broker. Brokers know nothing of HTTP.

pub mod amqp;
mod commands;
mod delivery;
pub mod embedded;
pub mod mark;
mod settings;

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::BoxStream;

pub use commands::*;
pub use delivery::{Claim, Custodian, Delivery, Receipt, lease_lost};
pub use settings::{Backoff, Settings, SettingsChange};

use crate::error::{Error, Kind, Result};
pub use crate::message::TemporaryKind;
use crate::message::{Message, MessageId, Name, Pattern, Source};
use crate::metrics::Metric;
use crate::selector::Selector;
pub use crate::wire::Settlement;

/// Takes each message of a live topic feed. It must not block.
///
/// A broker that loses the feed drops its sink, which tells the listener that it may miss messages.
pub type Sink = Arc<dyn Fn(&Arc<Message>) + Send + Sync>;

/// Keeps something alive in the broker until it is dropped.
pub type Guard = Box<dyn Send + Sync>;

/// A temporary destination, which ends when this is dropped.
pub struct Temporary {
    /// Hard to guess. The address is `inbox/<id>`.
    pub id: Name,
    pub guard: Guard,
}

/// Every method may be cancelled: a change that has begun then finishes by itself, and a message
/// that was about to be delivered goes back.
#[async_trait]
pub trait Broker: Send + Sync {
    /// Answers once all that is persistent in it is durable, and its messages can be received.
    async fn commit(&self, commit: Commit) -> Result<Committed>;

    /// The id that a commit's first message gets in place of its own, if the key decides that.
    fn id_for_key(&self, _: Idempotency) -> Option<MessageId> {
        None
    }

    /// Leases messages as soon as there is one. None means that the wait is over.
    async fn receive(&self, receive: Receive) -> Result<Vec<Delivery>>;

    /// Settles each lease by itself, and returns the index and error of each that failed.
    async fn settle(&self, receipts: &[Receipt], how: Settlement) -> Result<Vec<(usize, Error)>>;

    /// The headers of a message whose lease is still running. The body may be left out.
    async fn inspect(&self, receipt: &Receipt) -> Result<Arc<Message>>;

    /// Resolves when the lease has ended, in whatever way.
    async fn lease_ended(&self, receipt: &Receipt);

    /// Feeds `sink` each message published from now on to a topic that matches, once it is due.
    async fn listen(&self, pattern: Pattern, sink: Sink) -> Result<Guard>;

    /// Its id ends in `mark`, wherever a message names it. Its memory counts against `owner`.
    async fn temporary(
        &self,
        kind: TemporaryKind,
        mark: &str,
        owner: Option<&str>,
    ) -> Result<Temporary>;

    async fn browse(&self, browse: Browse) -> Result<Page<Browsed>>;

    async fn list(&self, list: List) -> Result<Page<Description>>;

    async fn describe(&self, source: &Source) -> Result<Description>;

    /// Creates a destination or changes its settings. Only a subscription takes a `selector`.
    async fn declare(
        &self,
        source: &Source,
        selector: Option<Selector>,
        change: SettingsChange,
    ) -> Result<Description>;

    /// Unless `force`, refuses a destination that holds messages.
    async fn delete(&self, source: &Source, force: bool) -> Result<()>;

    /// Returns how many messages it took.
    async fn sweep(&self, sweep: Sweep) -> Result<u64>;

    /// A copy of all that is durable now, in pieces.
    async fn backup(&self) -> Result<BoxStream<'static, Result<Bytes>>> {
        let why = "backup: this broker keeps its own data; back it up with the broker's tools";
        Err(Kind::UnsupportedByBroker.because(why))
    }

    fn capabilities(&self) -> Capabilities;

    /// About the broker as a whole. It must not wait for anything.
    fn metrics(&self) -> Vec<Metric>;

    /// Whether a send could be accepted now, and if not, why.
    fn ready(&self) -> Result<()>;

    /// Resolves if the broker fails for good. The process should then exit.
    async fn failure(&self) -> Error;

    /// Finishes the changes in flight and makes everything durable.
    async fn close(&self) -> Result<()>;
}
