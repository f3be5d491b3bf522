//! Live topic feeds, and inboxes.

use std::sync::{Arc, Weak};

use tokio_util::sync::CancellationToken;

use super::Shared;
use super::dialect::{Node, NodeKind, Product};
use super::feed::{self, Feed, Key, Origin, Tap};
use super::management::rabbitmq;
use super::mapping::inbox_gone;
use super::peer::Peer;
use super::protocol::{Event, Events, Terminus};
use crate::broker::{Guard, Sink, Temporary, TemporaryKind};
use crate::error::Result;
use crate::message::{Pattern, Source, Timestamp};

/// A topic's messages are copies that nobody else waits for, so these may be sent ahead.
const CREDIT: u32 = 256;

struct Inbox {
    feed: Arc<Feed>,
    peer: Arc<Peer>,
    node: Node,
}

impl Drop for Inbox {
    fn drop(&mut self) {
        self.peer.route_inbox(self.node.clone(), Weak::new());
        self.feed.tell(|state| state.stop(inbox_gone()));
    }
}

impl Shared {
    pub async fn listen(self: &Arc<Self>, topics: Pattern, sink: Sink) -> Result<Guard> {
        let attached = self.tap_topics(&topics).await?;
        let (this, stop) = (self.clone(), CancellationToken::new());
        let guard = stop.clone().drop_guard();
        // Attaching again would hide what was published meanwhile, so the sink ends with the link.
        tokio::spawn(
            stop.run_until_cancelled_owned(async move { this.relay(attached, &sink).await }),
        );
        Ok(Box::new(guard))
    }

    async fn tap_topics(&self, topics: &Pattern) -> Result<(Tap, Events)> {
        let source = Source::Topic(topics.clone());
        let peer = self.peer_for(&source).await?;
        let (creator, node) = if peer.dialect.product == Product::RabbitMq {
            let (creator, node) = feed::temporary(&peer, NodeKind::TemporaryQueue).await?;
            rabbitmq::bind(&peer, &node, topics).await?;
            (Some(creator), node)
        } else {
            (None, peer.dialect.topic(topics))
        };
        let terminus = Terminus::receiver(Some(feed::filtered(&node, None))).presettled();
        let (tap, events) = Tap::attach(peer, source, None, terminus).await?;
        tap.link.grant(CREDIT, false);
        Ok((Tap { _creator: creator, ..tap }, events))
    }

    /// Returns when the link has ended.
    async fn relay(&self, (tap, mut events): (Tap, Events), sink: &Sink) {
        let mut used = 0;
        while let Event::Message(arrival) = events.next().await {
            let incoming = self.mapping(tap.peer.dialect).decode(&arrival.payload, &tap.source);
            if !incoming.is_stray && !incoming.message.is_expired(Timestamp::now()) {
                sink(&incoming.message);
            }
            used += 1;
            if used == CREDIT / 2 {
                tap.link.grant(std::mem::take(&mut used), false);
            }
        }
    }

    pub async fn temporary(self: &Arc<Self>, kind: TemporaryKind, mark: &str) -> Result<Temporary> {
        let kind = match kind {
            TemporaryKind::Queue => NodeKind::TemporaryQueue,
            TemporaryKind::Topic => NodeKind::TemporaryTopic,
        };
        let peer = self.pool.peer().await?;
        let (creator, node) = feed::temporary(&peer, kind).await?;
        let id = self.mapping(peer.dialect).inbox(&node, mark)?;
        // At once, since a temporary topic keeps only what it has a subscriber for.
        let terminus = Terminus::receiver(Some(feed::filtered(&node, None)));
        let (tap, events) =
            Tap::attach(peer.clone(), Source::Inbox(id.clone()), None, terminus).await?;
        peer.route_inbox(node.clone(), Arc::downgrade(&creator));
        let tap = Tap { _creator: Some(creator), ..tap };
        let key = Key::new(&tap.source, None);
        let feed = self.feed(key, Origin::Inbox(Box::new((tap, events))));
        Ok(Temporary { id, guard: Box::new(Inbox { feed, peer, node }) })
    }
}
