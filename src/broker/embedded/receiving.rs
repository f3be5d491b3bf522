//! A receive, from getting in line to having the messages in hand.

use std::time::Duration;

use tokio::sync::oneshot;

use super::engine::Engine;
use super::loader::stopped;
use super::reclaim::keep_pace;
use super::shared::Granted;
use super::state::{Ticket, UNREADABLE_DELAY};
use crate::broker::{Delivery, Receive};
use crate::error::Result;

/// Takes a receiver out of its line if it is dropped before it has been answered.
struct InLine<'a> {
    engine: &'a Engine,
    ticket: Option<Ticket>,
}

impl Drop for InLine<'_> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            self.engine.tell(|shared| {
                shared.receivers.remove(&ticket.waiter);
                shared.state.cancel(ticket);
            });
        }
    }
}

impl Engine {
    pub async fn receive(&self, receive: Receive) -> Result<Vec<Delivery>> {
        keep_pace(self).await?;
        let (started, (sender, mut answer)) = (self.host.now().steady, oneshot::channel());
        let (ticket, is_new) = self.run(|shared| {
            let ticket = shared.state.receive(&receive)?;
            shared.receivers.insert(ticket.waiter, sender);
            Ok((ticket, shared.state.is_being_declared(&receive.source)))
        })?;
        let mut in_line = InLine { engine: self, ticket: Some(ticket) };
        if is_new {
            self.run_durably(|_| Ok(())).await?;
        }
        let answer = match answer.try_recv() {
            Ok(answer) => Ok(answer),
            Err(oneshot::error::TryRecvError::Closed) => Err(()),
            Err(oneshot::error::TryRecvError::Empty) => {
                self.wait(answer, ticket, receive.wait).await.map_err(drop)
            }
        };
        in_line.ticket = None;
        let mut deliveries = self.read(answer.map_err(|()| stopped())??).await?;
        let elapsed = Duration::from_millis(self.host.now().steady - started);
        if receive.lease.is_some_and(|lease| elapsed >= lease) {
            self.drop_lapsed(&mut deliveries);
        }
        Ok(deliveries)
    }

    /// A slow read can outlast a short lease, and by then another receiver may have had the
    /// message and acknowledged it.
    fn drop_lapsed(&self, deliveries: &mut Vec<Delivery>) {
        deliveries.retain(|delivery| {
            let lease = self.signer.verify(delivery.claim.receipt());
            lease.and_then(|lease| self.run(|shared| shared.state.inspect(lease))).is_ok()
        });
    }

    async fn wait<T>(
        &self,
        mut answer: oneshot::Receiver<T>,
        ticket: Ticket,
        wait: Duration,
    ) -> Result<T, oneshot::error::RecvError> {
        if !wait.is_zero() {
            if let Ok(answer) = tokio::time::timeout(wait, &mut answer).await {
                return answer;
            }
            self.tell(|shared| {
                if shared.receivers.contains_key(&ticket.waiter) {
                    shared.state.hurry(ticket);
                }
            });
        }
        answer.await
    }

    async fn read(&self, Granted { mut claims, messages, pin }: Granted) -> Result<Vec<Delivery>> {
        let (loaded, memory) = self.loader.load_within_budget(&messages, &pin).await?;
        if let (Some(memory), Some(last)) = (memory, claims.last_mut()) {
            last.charge(memory);
        }
        let (mut deliveries, mut failure) = (Vec::with_capacity(claims.len()), None);
        for ((message, claim), stored) in loaded.into_iter().zip(claims).zip(&messages) {
            match message {
                Ok(message) => deliveries.push(Delivery {
                    message,
                    count: stored.place.deliveries.into(),
                    claim,
                }),
                Err(error) => {
                    let lease = self.signer.verify(claim.receipt())?;
                    self.tell(|shared| {
                        drop(shared.state.release(lease, Some(UNREADABLE_DELAY), false))
                    });
                    failure = Some(error);
                }
            }
        }
        failure.filter(|_| deliveries.is_empty()).map_or(Ok(deliveries), Err)
    }
}
