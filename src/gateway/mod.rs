//! The rules that are the same on every broker. Nothing here knows about HTTP.

mod aliases;
mod idempotency;
mod inbox;
mod manage;
mod ping;
mod receive;
mod reply;
mod request;
mod send;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

pub use aliases::Aliases;
pub use receive::Action;
pub use request::{Outcome, Sent};

use crate::broker::Broker;
use crate::error::{Kind, Result};
use crate::message::Source;
use crate::wire::documents::Capabilities;
use crate::wire::options::Options;

/// A bound on the messages of one answer, beyond its first.
const PAGE_BYTES: usize = 16 << 20;

pub struct Gateway {
    broker: Arc<dyn Broker>,
    aliases: Aliases,
    inboxes: inbox::Inboxes,
    stopping: CancellationToken,
}

impl Gateway {
    pub fn new(broker: Arc<dyn Broker>, aliases: Aliases) -> Self {
        Self {
            broker,
            aliases,
            inboxes: inbox::Inboxes::default(),
            stopping: CancellationToken::new(),
        }
    }

    /// Ends every wait, now and from now on. Changes are still accepted until the broker closes.
    pub fn stop(&self) {
        self.stopping.cancel();
    }

    /// Whether a send could be accepted now, and if not, why.
    pub fn ready(&self) -> Result<()> {
        if self.stopping.is_cancelled() {
            return Err(Kind::ShuttingDown.because("the gateway is stopping; try again shortly"));
        }
        self.broker.ready()
    }

    pub fn capabilities(&self) -> Capabilities {
        let capabilities = self.broker.capabilities();
        Capabilities {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            broker: capabilities.broker.to_owned(),
            features: capabilities.features.iter().map(|&feature| feature.to_owned()).collect(),
        }
    }

    /// What a path and the option `subscription` name together. An inbox needs its `key`.
    fn resolve(&self, named: Source, options: &Options) -> Result<Source> {
        self.inboxes.check_key(&named, options.key.as_deref())?;
        match (self.aliases.resolve_source(named), &options.subscription) {
            (source, None) => Ok(source),
            (Source::Topic(topics), Some(name)) => Ok(Source::Subscription(topics, name.clone())),
            (source, Some(_)) => Err(Kind::BadOption.because(format!(
                "subscription: only a topic has subscriptions; leave it out for {source}"
            ))),
        }
    }
}
