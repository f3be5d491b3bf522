//! A link, as its owner uses it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use fe2o3_amqp::types::definitions::{Handle, ReceiverSettleMode, Role, SenderSettleMode};
use fe2o3_amqp::types::messaging::{DeliveryState, Source, Target, TargetArchetype};
use fe2o3_amqp::types::performatives::Attach;
use futures_util::FutureExt;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::endpoints::{LinkId, Place};
use super::link_state::Outgoing;
use super::session::{Output, Session};
use super::{Connection, PATIENCE, outcome_unknown, unavailable};
use crate::error::{Error, Kind, Result};

/// A message as the broker sent it.
#[derive(Clone)]
pub struct Arrival {
    pub id: u32,
    pub payload: Bytes,
}

pub enum Event {
    Message(Arrival),
    /// The broker had nothing for this much of the credit, which is now void.
    Drained(u32),
    Ended(Error),
}

/// What happens on a link. The credit that its owner grants bounds how many wait here.
pub struct Events(mpsc::UnboundedReceiver<Event>);

impl Events {
    pub async fn next(&mut self) -> Event {
        self.0.recv().await.unwrap_or_else(|| Event::Ended(link_ended()))
    }

    pub fn ready(&mut self) -> Option<Event> {
        self.0.try_recv().ok()
    }
}

/// A link to be attached.
pub struct Terminus(pub Attach);

impl Terminus {
    pub fn sender(target: impl Into<TargetArchetype>) -> Self {
        let mut terminus = Self::new(Role::Sender, Some(Source::default()), target.into());
        terminus.0.initial_delivery_count = Some(0);
        terminus
    }

    /// With no `source`, it asks for the durable subscription that has the link's name.
    pub fn receiver(source: Option<Source>) -> Self {
        Self::new(Role::Receiver, source, Target::default().into())
    }

    fn new(role: Role, source: Option<Source>, target: TargetArchetype) -> Self {
        // Short, because RabbitMQ names a temporary queue after it.
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self(Attach {
            name: format!("{:x}", COUNT.fetch_add(1, Ordering::Relaxed)),
            handle: Handle(0),
            role,
            snd_settle_mode: SenderSettleMode::Unsettled,
            rcv_settle_mode: ReceiverSettleMode::First,
            source: source.map(Box::new),
            target: Some(Box::new(target)),
            unsettled: None,
            incomplete_unsettled: false,
            initial_delivery_count: None,
            max_message_size: None,
            offered_capabilities: None,
            desired_capabilities: None,
            properties: None,
        })
    }

    /// Its messages are settled as they are sent.
    pub fn presettled(mut self) -> Self {
        self.0.snd_settle_mode = SenderSettleMode::Settled;
        self
    }
}

/// Dropping it detaches it. Only [`Link::close`] ends a durable subscription.
pub struct Link {
    connection: Arc<Connection>,
    id: LinkId,
    durable: bool,
    /// The broker's answer to the attach.
    pub theirs: Option<Attach>,
}

impl Link {
    pub async fn attach(
        connection: &Arc<Connection>,
        terminus: Terminus,
    ) -> Result<(Self, Events)> {
        Self::attach_in(connection, terminus, Place::Anywhere).await
    }

    pub async fn attach_in(
        connection: &Arc<Connection>,
        Terminus(attach): Terminus,
        place: Place,
    ) -> Result<(Self, Events)> {
        use fe2o3_amqp::types::messaging::TerminusDurability::None as Transient;
        let durable = attach.source.as_ref().is_none_or(|source| source.durable != Transient);
        let ((attached, answer), (sink, events)) = (oneshot::channel(), mpsc::unbounded_channel());
        let id = connection.with(|endpoints| {
            let id = endpoints.place_link(place)?;
            let (session, output) = endpoints.session(id.channel).ok_or_else(link_ended)?;
            session.attach(id.number, attach, attached, sink, output);
            Ok::<_, Error>(id)
        })?;
        let mut link = Self { connection: connection.clone(), id, durable, theirs: None };
        let answer = timeout(PATIENCE, answer).await.ok().and_then(Result::ok);
        link.theirs = Some(answer.ok_or_else(|| unavailable("the broker does not answer"))??);
        Ok((link, Events(events)))
    }

    fn with<T>(&self, act: impl FnOnce(&mut Session, u64, Output<'_>) -> T) -> Result<T> {
        let LinkId { channel, number } = self.id;
        self.connection.with(|endpoints| {
            let (session, output) = endpoints.session(channel).ok_or_else(link_ended)?;
            session.links.get(&number).filter(|link| !link.detaching).ok_or_else(link_ended)?;
            Ok(act(session, number, output))
        })
    }

    pub fn is_attached(&self) -> bool {
        self.with(|_, _, _| ()).is_ok()
    }

    /// The address that the broker gave a dynamic node.
    pub fn address(&self) -> Option<&str> {
        let theirs = self.theirs.as_ref()?;
        match (&theirs.role, theirs.target.as_deref()) {
            (Role::Receiver, Some(TargetArchetype::Target(target))) => target.address.as_deref(),
            _ => theirs.source.as_ref()?.address.as_deref(),
        }
    }

    /// Lets the broker send `more` messages. With `drain`, it gives up what credit it can't use.
    pub fn grant(&self, more: u32, drain: bool) {
        let _ = self.with(|session, number, output| session.grant(number, more, drain, output));
    }

    pub fn settle(&self, delivery: u32, state: DeliveryState) -> Result<()> {
        self.with(|session, number, output| session.dispose(number, delivery, state, None, output))
    }

    /// As [`Link::settle`], for a broker that answers.
    pub fn settle_confirmed(&self, delivery: u32, state: DeliveryState) -> Result<Sending<'_>> {
        let (answer, outcome) = oneshot::channel();
        self.with(|session, number, output| {
            session.dispose(number, delivery, state, Some(answer), output);
        })?;
        Ok(Sending { link: self, outcome })
    }

    /// Puts a message in line at once, so sends keep their order and overlap.
    pub fn send(&self, payload: Bytes, state: Option<DeliveryState>) -> Result<Sending<'_>> {
        let most = self.theirs.as_ref().and_then(|theirs| theirs.max_message_size);
        if let Some(most) = most.filter(|most| (1..payload.len() as u64).contains(most)) {
            return Err(Kind::TooLarge.because(format!(
                "the broker takes {most} bytes at most, with the headers; send a smaller message"
            )));
        }
        let (answer, outcome) = oneshot::channel();
        self.with(|session, number, output| {
            if let Some(link) = session.links.get_mut(&number) {
                link.waiting.push_back(Outgoing { payload, state, answer });
            }
            session.transmit(Some(number), output);
        })?;
        Ok(Sending { link: self, outcome })
    }

    /// Returns once the broker has let go of the link.
    pub async fn detach(&self, events: &mut Events) {
        self.leave(!self.durable, events).await;
    }

    pub async fn close(&self, events: &mut Events) {
        self.leave(true, events).await;
    }

    async fn leave(&self, closed: bool, events: &mut Events) {
        let _ = self.with(|session, number, output| session.detach(number, closed, output));
        let ended = async { while !matches!(events.next().await, Event::Ended(_)) {} };
        let _ = timeout(PATIENCE, ended).await;
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let _ = self.with(|session, number, output| session.detach(number, !self.durable, output));
    }
}

/// Something that the broker is yet to answer. A send that is dropped while it is still in line
/// is not sent.
pub struct Sending<'a> {
    link: &'a Link,
    outcome: oneshot::Receiver<Result<Option<DeliveryState>>>,
}

impl Sending<'_> {
    /// Resolves once the broker has answered or the link has ended.
    pub fn over(self) -> impl Future<Output = ()> + use<> {
        self.outcome.map(drop)
    }

    pub async fn outcome(mut self) -> Result<Option<DeliveryState>> {
        if let Ok(outcome) = timeout(PATIENCE, &mut self.outcome).await {
            return outcome.map_err(|_| outcome_unknown("the broker left without answering"))?;
        }
        // It was never sent if closing it makes one more in the line a send that nobody awaits.
        let withdrawn = self.link.with(|session, number, _| {
            let Some(link) = session.links.get_mut(&number) else { return false };
            link.waiting.retain(|outgoing| !outgoing.answer.is_closed());
            self.outcome.close();
            let before = link.waiting.len();
            link.waiting.retain(|outgoing| !outgoing.answer.is_closed());
            link.waiting.len() < before
        });
        Err(match withdrawn {
            Ok(true) => Kind::DestinationFull
                .because("the broker takes no more messages for this destination; retry later"),
            _ => outcome_unknown("the broker did not answer in time"),
        })
    }
}

fn link_ended() -> Error {
    unavailable("the link to the broker has ended")
}
