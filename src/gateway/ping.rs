//! Pings: asking whether anybody is receiving, and answering for those who do so over HTTP.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::access::Caller;
use super::{Gateway, Outcome, reply};
use crate::broker::{Broker, Commit, Delivery, Receive, TemporaryKind};
use crate::error::{Kind, Result};
use crate::message::{Address, MAX_PRIORITY, Message, MessageId, Properties, Timestamp, Value};
use crate::wire::options::Options;
use crate::wire::{Head, Limits, Submission};

const PING: &str = "emessaging_ping_message";
const PONG: &str = "emessaging_ping_message_reply";
/// How often a receive whose wait is over looks behind pings, so that a flood cannot hold it.
const MAX_LATE_ROUNDS: usize = 10_000;

/// With no reply address a message asks nothing, so it is delivered like any other.
pub(super) fn is_ping(message: &Message) -> bool {
    message.reply_to.is_some() && message.properties.get(PING) == Some(&Value::Boolean(true))
}

/// Replies to a ping. A failure is the pinger's to notice, and no concern of the receiver's.
pub(super) async fn answer(broker: &dyn Broker, ping: &Message) {
    let Some(reply_to) = ping.reply_to.clone() else { return };
    let pong = Message {
        persistent: false,
        expires: ping.expires,
        correlation_id: Some(reply::correlation_id(ping)),
        properties: flag(PONG),
        ..Message::new(MessageId::generate(), reply_to, Timestamp::now())
    };
    let commit = Commit { sends: vec![Arc::new(pong)], ..Commit::default() };
    if let Err(error) = broker.commit(commit).await {
        tracing::debug!("cannot answer a ping: {error}");
    }
}

fn flag(name: &str) -> Properties {
    Properties::default().with(name, Value::Boolean(true))
}

impl Gateway {
    /// Returns the time until the first reply.
    pub async fn ping(
        &self,
        caller: &Caller,
        address: Address,
        timeout: Option<Duration>,
    ) -> Result<Duration> {
        let mut options = Options {
            timeout,
            priority: Some(MAX_PRIORITY),
            kind: Some(TemporaryKind::Topic),
            properties: Some(flag(PING)),
            ..Options::default()
        };
        if timeout == Some(Duration::ZERO) {
            return Err(Kind::BadOption.because("timeout: a ping has to wait; use 1ms to 5m"));
        }
        Self::add_request_defaults(&mut options);
        let head = Head { options, ..Head::default() };
        let ping = Submission::of_send(address, &head, [][..].into(), &Limits::default())?;
        let (ping, start) = (self.prepare(caller, ping)?, Instant::now());
        if let Outcome::Replies(replies) = self.request(caller, ping, &head.options).await? {
            replies.into_iter().for_each(|reply| reply.claim.consume());
        }
        Ok(start.elapsed())
    }

    /// The broker's receive, but pings are answered and left out, and the wait goes on.
    pub(super) async fn receive_past_pings(&self, mut receive: Receive) -> Result<Vec<Delivery>> {
        let deadline = Instant::now() + receive.wait;
        let mut late_rounds = 0;
        loop {
            let mut deliveries = self.broker.receive(receive.clone()).await?;
            deliveries.iter_mut().for_each(|delivery| delivery.claim.mark(self.mark));
            if !deliveries.iter().any(|delivery| is_ping(&delivery.message)) {
                return Ok(deliveries);
            }
            // Boxed, so that this rare path does not add to the size of every receive.
            let others = Box::pin(self.answer_pings(deliveries)).await;
            receive.wait = deadline.saturating_duration_since(Instant::now());
            late_rounds += usize::from(receive.wait.is_zero());
            if !others.is_empty() || late_rounds == MAX_LATE_ROUNDS {
                return Ok(others);
            }
        }
    }

    async fn answer_pings(&self, deliveries: Vec<Delivery>) -> Vec<Delivery> {
        let (pings, others): (Vec<_>, _) =
            deliveries.into_iter().partition(|delivery| is_ping(&delivery.message));
        for ping in pings {
            answer(&*self.broker, &ping.message).await;
            ping.claim.consume();
        }
        others
    }
}
