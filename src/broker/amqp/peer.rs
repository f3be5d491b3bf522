//! One connection to the broker, with the sending links that are kept on it.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use fe2o3_amqp::types::messaging::{DeliveryState, Outcome, Target};
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::dialect::{Dialect, Node, NodeKind, Product};
use super::management::{self, Management};
use super::mapping::inbox_gone;
use super::protocol::{Connection, Link, Terminus, refusal, unavailable};
use super::recent::Recent;
use super::transaction::Coordinator;
use crate::error::{Kind, Result};

/// Beyond this many, the sending link that has gone unused the longest is closed.
const MAX_SENDERS: usize = 1024;
/// An inbox that is forgotten is sent to as another client's would be.
const REMEMBERED_INBOXES: usize = 8192;

/// An encoded message and where it goes.
pub struct Parcel {
    pub to: Node,
    pub payload: Bytes,
    pub is_for_inbox: bool,
}

struct Sender {
    link: Arc<OnceCell<Arc<Link>>>,
    used: Instant,
}

pub struct Peer {
    pub connection: Arc<Connection>,
    pub dialect: &'static Dialect,
    pub auto_create: bool,
    pub coordinator: Coordinator,
    pub management: Management,
    senders: Mutex<HashMap<Node, Sender>>,
    /// Those made on this connection, each with the link that made it, until it ends.
    inboxes: Mutex<Recent<Node, Weak<Link>>>,
}

impl Peer {
    pub fn new(connection: Arc<Connection>, dialect: &'static Dialect, auto_create: bool) -> Self {
        let (coordinator, management, senders) = Default::default();
        let inboxes = Mutex::new(Recent::new(REMEMBERED_INBOXES));
        Self { connection, dialect, auto_create, coordinator, management, senders, inboxes }
    }

    /// Returns once the broker has taken responsibility for the message.
    pub async fn send(&self, parcel: &Parcel) -> Result<()> {
        let attempt = async || {
            let link = self.sender(parcel).await?;
            let outcome = link.send(parcel.payload.clone(), None)?.outcome().await?;
            accepted(parcel, outcome)
        };
        match attempt().await {
            // The queue was deleted under a link that was kept.
            Err(error) if error.kind == Kind::NotFound => {
                self.forget_sender(&parcel.to);
                attempt().await
            }
            done => done,
        }
    }

    pub async fn sender(&self, parcel: &Parcel) -> Result<Arc<Link>> {
        if parcel.is_for_inbox {
            return self.inbox_sender(&parcel.to).await;
        }
        self.kept_sender(&parcel.to).await
    }

    async fn kept_sender(&self, node: &Node) -> Result<Arc<Link>> {
        self.sender_cell(node).get_or_try_init(|| self.attach_sender(node)).await.cloned()
    }

    fn sender_cell(&self, node: &Node) -> Arc<OnceCell<Arc<Link>>> {
        let (mut senders, used) = (self.senders.lock(), Instant::now());
        if let Some(sender) = senders.get_mut(node)
            && sender.link.get().is_none_or(|link| link.is_attached())
        {
            sender.used = used;
            return sender.link.clone();
        }
        if senders.len() >= MAX_SENDERS {
            let oldest = senders.values().map(|sender| sender.used).min();
            senders.retain(|_, sender| Some(sender.used) != oldest);
        }
        let link = Arc::new(OnceCell::new());
        senders.insert(node.clone(), Sender { link: link.clone(), used });
        link
    }

    pub async fn attach_sender(&self, node: &Node) -> Result<Arc<Link>> {
        // Artemis would accept a message for it, and keep nothing.
        if self.dialect.product == Product::Artemis && node.address == management::artemis::NODE {
            let why = format!("{:?} is the broker's own address; use another name", node.address);
            return Err(Kind::BadName.because(why));
        }
        let attach = || {
            let target = Target::builder().address(node.address.as_str());
            let target = target.capabilities(vec![node.kind.capability().into()]).build();
            Link::attach(&self.connection, Terminus::sender(target))
        };
        let (link, _) = self.declaring(node, attach).await?;
        // Another request may have declared it a moment ago.
        management::rabbitmq::save_queues(self).await;
        Ok(Arc::new(link))
    }

    /// Attaches to `node`, and declares it first if it is a queue that the broker won't create.
    pub async fn declaring<T, F>(&self, node: &Node, attach: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let is_ours = self.dialect.product == Product::RabbitMq && node.kind == NodeKind::Queue;
        // Dead letters are never refused.
        let is_wanted = self.auto_create || node.address.starts_with("/queues/DLQ.");
        match attach().await {
            Err(error) if error.kind == Kind::NotFound && is_ours && is_wanted => {
                management::rabbitmq::declare_queue(self, node).await?;
                attach().await
            }
            attached => attached,
        }
    }

    /// Sends to `inbox` go over `creator`, and are refused once there is none.
    pub fn route_inbox(&self, inbox: Node, creator: Weak<Link>) {
        self.inboxes.lock().insert(inbox, creator);
    }

    async fn inbox_sender(&self, inbox: &Node) -> Result<Arc<Link>> {
        // Holding that link also keeps the inbox from ending in the middle of the send.
        if let Some(creator) = self.inboxes.lock().get(inbox) {
            return creator.upgrade().filter(|link| link.is_attached()).ok_or_else(inbox_gone);
        }
        // Artemis would create it anew, or accept a message for it over a link that was kept.
        let is_temporary =
            inbox.kind.is_temporary() || self.dialect.own_use(inbox.kind, &inbox.address).is_some();
        let is_doubtful = is_temporary && self.dialect.product == Product::Artemis;
        if is_doubtful && management::artemis::has_ended(self, inbox).await {
            return Err(inbox_gone());
        }
        self.kept_sender(inbox).await.map_err(|error| {
            let is_refusal = matches!(error.kind, Kind::NotFound | Kind::BrokerUnavailable);
            if is_refusal && self.connection.is_open() { inbox_gone() } else { error }
        })
    }

    pub fn forget_sender(&self, node: &Node) {
        self.senders.lock().remove(node);
    }

    /// Closes the sending links that have been idle for `idle`, and returns whether any is left.
    pub fn close_idle_senders(&self, idle: Duration) -> bool {
        let mut senders = self.senders.lock();
        senders.retain(|_, sender| sender.used.elapsed() < idle);
        !senders.is_empty()
    }
}

/// What the broker's answer to a send means.
pub fn accepted(parcel: &Parcel, state: Option<DeliveryState>) -> Result<()> {
    let outcome = match state {
        Some(DeliveryState::TransactionalState(state)) => state.outcome,
        Some(DeliveryState::Accepted(accepted)) => Some(Outcome::Accepted(accepted)),
        Some(DeliveryState::Rejected(rejected)) => Some(Outcome::Rejected(rejected)),
        Some(DeliveryState::Released(released)) => Some(Outcome::Released(released)),
        _ => None,
    };
    let refused = match outcome {
        Some(Outcome::Accepted(_)) => return Ok(()),
        // RabbitMQ releases what it has nowhere to put, which for a topic is no fault.
        Some(Outcome::Released(_)) if parcel.to.kind == NodeKind::Topic => return Ok(()),
        Some(Outcome::Released(_)) => {
            Kind::NotFound.because("the broker has no such queue; create it first")
        }
        Some(Outcome::Rejected(rejected)) if rejected.error.is_some() => refusal(rejected.error),
        _ => unavailable("the broker did not take the message; its queue may be full"),
    };
    // All that ActiveMQ says of a temporary destination that has gone is its name.
    let is_missing = refused.kind == Kind::NotFound || refused.detail.contains(&parcel.to.address);
    Err(if is_missing && parcel.is_for_inbox { inbox_gone() } else { refused })
}
