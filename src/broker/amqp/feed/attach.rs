//! Opening the link that a feed receives on.

use std::sync::Arc;

use fe2o3_amqp::types::messaging::{
    self, DistributionMode, Target, TerminusDurability, TerminusExpiryPolicy,
};
use fe2o3_amqp::types::primitives::{Symbol, Value};
use serde_amqp::described::Described;
use serde_amqp::descriptor::Descriptor;

use super::Key;
use crate::broker::amqp::Shared;
use crate::broker::amqp::dialect::{
    Node, NodeKind, Product, from_artemis_filter, subscription_name, to_artemis_filter,
};
use crate::broker::amqp::management::{artemis, rabbitmq};
use crate::broker::amqp::peer::Peer;
use crate::broker::amqp::protocol::{Events, Link, Terminus, unavailable};
use crate::error::{Kind, Result};
use crate::message::{Name, Pattern, Source};
use crate::selector::Selector;

const SELECTOR: &str = "jms-selector";
const SELECTOR_FILTER: u64 = 0x0000_468c_0000_0004;

pub enum Origin {
    /// A queue, or a subscription with the selector to create it with.
    Lasting(Option<Selector>),
    Inbox(Box<(Tap, Events)>),
    /// A queue, on a further connection.
    Side(Arc<Peer>),
}

/// An attached receiving link.
pub struct Tap {
    pub source: Source,
    /// What the broker filters by.
    pub selector: Option<Selector>,
    pub peer: Arc<Peer>,
    pub link: Arc<Link>,
    /// A temporary destination lasts as long as the link that created it.
    pub _creator: Option<Arc<Link>>,
    /// Whether the connection is this link's alone.
    pub owns_connection: bool,
}

impl Origin {
    pub(super) async fn tap(self, shared: &Shared, key: &Key) -> Result<(Tap, Events)> {
        let selector = match self {
            Self::Inbox(inbox) => return Ok(*inbox),
            Self::Side(peer) => return Tap::queue(peer, key.source.clone(), None).await,
            Self::Lasting(selector) => selector,
        };
        let main = shared.peer_for(&key.source).await?;
        match &key.source {
            Source::Subscription(topics, name) => {
                Tap::subscription(shared, main, topics, name, selector, true).await
            }
            queue => Tap::queue(main, queue.clone(), selector).await,
        }
    }
}

/// A source that leaves it to the broker to apply `selector`.
pub fn filtered(node: &Node, selector: Option<&str>) -> messaging::Source {
    let capability = match node.kind {
        NodeKind::Queue | NodeKind::TemporaryQueue => NodeKind::Queue.capability(),
        NodeKind::Topic | NodeKind::TemporaryTopic => NodeKind::Topic.capability(),
    };
    let filter = selector.map(|selector| {
        let value = Value::String(selector.to_owned());
        let filter = Described { descriptor: Descriptor::Code(SELECTOR_FILTER), value };
        [(Symbol::from(SELECTOR), Value::Described(Box::new(filter)))].into_iter().collect()
    });
    messaging::Source {
        address: Some(node.address.clone()),
        filter,
        capabilities: Some(vec![capability.into()].into()),
        ..Default::default()
    }
}

/// Creates a temporary destination, and returns the link that keeps it alive.
pub async fn temporary(peer: &Peer, kind: NodeKind) -> Result<(Arc<Link>, Node)> {
    let is_rabbitmq = peer.dialect.product == Product::RabbitMq;
    let kind = if is_rabbitmq { NodeKind::TemporaryQueue } else { kind };
    let target = Target {
        dynamic: true,
        expiry_policy: TerminusExpiryPolicy::LinkDetach,
        capabilities: Some(vec![kind.capability().into()].into()),
        ..Default::default()
    };
    let (link, _) = Link::attach(&peer.connection, Terminus::sender(target)).await?;
    let address = link.address().ok_or_else(|| unavailable("the broker named no address"))?;
    let (node, _) = peer.dialect.read(address, Some(kind));
    Ok((Arc::new(link), node))
}

impl Tap {
    pub async fn attach(
        peer: Arc<Peer>,
        source: Source,
        selector: Option<Selector>,
        terminus: Terminus,
    ) -> Result<(Self, Events)> {
        let (link, events) = Link::attach(&peer.connection, terminus).await?;
        let link = Arc::new(link);
        Ok((Self { source, selector, peer, link, _creator: None, owns_connection: false }, events))
    }

    async fn queue(
        peer: Arc<Peer>,
        source: Source,
        selector: Option<Selector>,
    ) -> Result<(Self, Events)> {
        if let Some(selector) = &selector {
            peer.dialect.check_selector(selector, "selectors")?;
        }
        // Artemis would attach to it, and a grant on queues must not reach a topic's messages.
        if peer.dialect.product == Product::Artemis
            && artemis::is_subscription(&peer, source.name()).await
        {
            let why = format!("{source} is the broker's name for a subscription; use another name");
            return Err(Kind::BadName.because(why));
        }
        let node = peer.dialect.queue(source.name());
        let attach = || {
            let terminus =
                Terminus::receiver(Some(filtered(&node, selector.as_ref().map(Selector::text))));
            Self::attach(peer.clone(), source.clone(), selector.clone(), terminus)
        };
        peer.declaring(&node, attach).await
    }

    /// Attaching to a subscription with another selector than its own would empty it. So one that
    /// exists is taken as it is, and a broker that cannot be asked for it gets no selectors.
    pub async fn subscription(
        shared: &Shared,
        peer: Arc<Peer>,
        topics: &Pattern,
        name: &Name,
        selector: Option<Selector>,
        create: bool,
    ) -> Result<(Self, Events)> {
        let dialect = peer.dialect;
        if let Some(selector) = &selector {
            dialect.check_selector(selector, "subscription-selectors")?;
        }
        let source = Source::Subscription(topics.clone(), name.clone());
        let filter = selector.as_ref().map(to_artemis_filter);
        let mut durable = filtered(&dialect.topic(topics), filter.as_deref());
        durable.durable = TerminusDurability::UnsettledState;
        durable.expiry_policy = TerminusExpiryPolicy::Never;
        durable.distribution_mode = Some(DistributionMode::Copy);
        let name = subscription_name(topics, name);
        match dialect.product {
            Product::Artemis => {
                let shared_and_global = || ["topic", "shared", "global"].map(Symbol::from).to_vec();
                let terminus = |source| {
                    let mut terminus = Terminus::receiver(source);
                    terminus.0.name = format!("{name}|{}", terminus.0.name);
                    terminus.0.desired_capabilities = Some(shared_and_global().into());
                    terminus
                };
                match Self::attach(peer.clone(), source.clone(), None, terminus(None)).await {
                    Ok((tap, events)) => {
                        Ok((Self { selector: tap.stored_selector(), ..tap }, events))
                    }
                    Err(error) if error.kind == Kind::NotFound && create => {
                        durable.capabilities = Some(shared_and_global().into());
                        Self::attach(peer, source, selector, terminus(Some(durable))).await
                    }
                    Err(error) => Err(error),
                }
            }
            // It belongs to a client id, so each has a connection under an id of its own.
            Product::ActiveMq => {
                let peer = shared.pool.dial(Some(format!("jmsgate:{name}"))).await?;
                let mut terminus = Terminus::receiver(create.then_some(durable));
                terminus.0.name = name;
                let attached = Self::attach(peer.clone(), source, None, terminus).await;
                if attached.is_err() {
                    peer.connection.close().await;
                }
                attached.map(|(tap, events)| (Self { owns_connection: true, ..tap }, events))
            }
            Product::RabbitMq => {
                let node = dialect.entrance(&source).ok_or_else(|| dialect.lacks("topics"))?;
                if create {
                    if rabbitmq::depth(&peer, &node).await.is_err() {
                        rabbitmq::declare_queue(&peer, &node).await?;
                    }
                    rabbitmq::bind(&peer, &node, topics).await?;
                }
                Self::attach(peer, source, None, Terminus::receiver(Some(filtered(&node, None))))
                    .await
            }
        }
    }

    fn stored_selector(&self) -> Option<Selector> {
        let filters = self.link.theirs.as_ref()?.source.as_ref()?.filter.as_ref()?;
        let Value::Described(filter) = filters.get(&Symbol::from(SELECTOR))? else { return None };
        let Value::String(text) = &filter.value else { return None };
        from_artemis_filter(text)
    }

    pub async fn detach(self, events: &mut Events) {
        self.link.detach(events).await;
        self.hang_up().await;
    }

    pub async fn hang_up(self) {
        if self.owns_connection {
            self.peer.connection.close().await;
        }
    }
}
