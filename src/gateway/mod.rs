//! The rules that are the same on every broker. Nothing here knows about HTTP.

pub mod access;
mod aliases;
mod idempotency;
mod inbox;
mod manage;
mod metrics;
mod outbound;
mod ping;
mod receive;
mod reply;
mod request;
mod send;
mod streams;
mod topics;
mod webhook;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

pub use aliases::Aliases;
pub use outbound::explain;
pub use receive::Action;
pub use request::{Outcome, Sent};
pub use streams::Piece;
pub use topics::{Cursor, Entry, Heard, Poller, TopicLimits};
pub use webhook::{SigningSecret, WebhookConfig, Webhooks};

use self::access::Gatekeeper;
use crate::broker::Broker;
use crate::error::{Error, Result};
use crate::wire::documents::Capabilities;

/// A bound on the messages of one answer, beyond its first.
const PAGE_BYTES: usize = 16 << 20;

pub struct Gateway {
    broker: Arc<dyn Broker>,
    aliases: Aliases,
    inboxes: inbox::Inboxes,
    /// With none, everyone may do everything.
    keeper: Option<Arc<Gatekeeper>>,
    /// Ends each receipt, cursor and inbox id. It is empty unless the gateway is one of several.
    mark: &'static str,
    stopping: CancellationToken,
    windows: topics::Windows,
    bookmarks: topics::Bookmarks,
}

impl Gateway {
    pub fn new(
        broker: Arc<dyn Broker>,
        aliases: Aliases,
        keeper: Option<Arc<Gatekeeper>>,
        topics: TopicLimits,
        mark: &'static str,
    ) -> Self {
        Self {
            broker,
            aliases,
            keeper,
            inboxes: inbox::Inboxes::default(),
            mark,
            stopping: CancellationToken::new(),
            windows: topics::Windows::new(topics, mark),
            bookmarks: topics::Bookmarks::default(),
        }
    }

    /// Resolves after [`Self::stop`].
    pub async fn stopped(&self) {
        self.stopping.cancelled().await;
    }

    /// Ends every wait, now and from now on. Changes are still accepted until the broker closes.
    pub fn stop(&self) {
        self.stopping.cancel();
    }

    /// Whether a send could be accepted now, and if not, why.
    pub fn ready(&self) -> Result<()> {
        if self.stopping.is_cancelled() {
            return Err(Error::stopping());
        }
        self.broker.ready()
    }

    pub fn capabilities(&self) -> Capabilities {
        let capabilities = self.broker.capabilities();
        Capabilities {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            broker: capabilities.broker.to_owned(),
            features: capabilities.features().map(str::to_owned).collect(),
        }
    }
}
