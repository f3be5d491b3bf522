//! Declaring and deleting.

use std::sync::Arc;

use tokio::time::timeout;

use super::Shared;
use super::describing::{entrance, messages, not_found};
use super::dialect::Product;
use super::feed::{State, Tap};
use super::management::{artemis, rabbitmq};
use super::protocol::{Event, PATIENCE};
use crate::broker::Description;
use crate::error::{Kind, Result};
use crate::message::Source;
use crate::selector::Selector;

impl Shared {
    pub async fn declare(
        self: &Arc<Self>,
        source: &Source,
        selector: Option<Selector>,
    ) -> Result<Description> {
        let peer = self.peer_for(source).await?;
        match (source, peer.dialect.product) {
            (Source::Subscription(..), _) => {
                let own = selector.clone();
                let check = move |state: &mut State| state.check_selector(own.as_ref());
                self.ask_feed(source, selector.as_ref(), check).await?.1?;
                if !peer.dialect.has("describe") {
                    return Ok(self.as_held(source).await);
                }
            }
            (Source::Queue(name), Product::Artemis) => artemis::declare_queue(&peer, name).await?,
            (Source::Topic(name), Product::Artemis) => {
                peer.attach_sender(&peer.dialect.topic(name)).await?;
            }
            (Source::Queue(name), Product::RabbitMq) => {
                rabbitmq::declare_queue(&peer, &peer.dialect.queue(name)).await?;
            }
            _ => {}
        }
        self.describe(source).await
    }

    pub async fn delete(self: &Arc<Self>, source: &Source, force: bool) -> Result<()> {
        let peer = self.peer_for(source).await?;
        let occupied = || {
            Kind::Conflict.because(format!("{source} holds messages; add ?force=true to drop them"))
        };
        let holds = |one: &Description| messages(one) > 0;
        if let (Source::Subscription(topics, name), Product::ActiveMq) =
            (source, peer.dialect.product)
        {
            // It cannot be asked how many messages there are, only for one of them.
            if !force && holds(&self.as_held(source).await) {
                return Err(occupied());
            }
            self.stop_feeds(source).await;
            let (tap, mut events) =
                Tap::subscription(self, peer, topics, name, None, false).await?;
            tap.link.grant(1, true);
            let is_empty =
                force || matches!(timeout(PATIENCE, events.next()).await, Ok(Event::Drained(_)));
            if is_empty {
                tap.link.close(&mut events).await;
            }
            tap.hang_up().await;
            return if is_empty { Ok(()) } else { Err(occupied()) };
        }
        peer.dialect.require("delete")?;
        let description = self.describe(source).await?;
        let doomed = match source {
            Source::Topic(_) => description.subscriptions.as_slice(),
            _ => std::slice::from_ref(&description),
        };
        if !force && doomed.iter().any(holds) {
            return Err(occupied());
        }
        for Description { source, .. } in doomed {
            self.stop_feeds(source).await;
            let node = entrance(&peer, source, "delete")?;
            peer.forget_sender(&node);
            match peer.dialect.product {
                Product::Artemis => artemis::delete_queue(&peer, source).await?,
                _ if force || rabbitmq::is_unused(&peer, &node).await? => {
                    rabbitmq::delete(&peer, &node).await?
                }
                _ => {
                    return Err(Kind::Conflict.because(format!(
                        "{source} has other consumers, which may hold messages; stop them, or add ?force=true"
                    )));
                }
            }
        }
        if let Source::Topic(topics) = source {
            peer.forget_sender(&peer.dialect.topic(topics));
            artemis::delete_address(&peer, &peer.dialect.wildcards(topics)).await?;
        }
        Ok(())
    }

    async fn stop_feeds(&self, source: &Source) {
        for feed in self.feeds_of(source) {
            feed.stop(not_found(source)).await;
        }
    }
}
