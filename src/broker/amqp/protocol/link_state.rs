//! A link, as its session keeps it.

use std::collections::VecDeque;

use bytes::Bytes;
use fe2o3_amqp::types::definitions::{Role, SenderSettleMode};
use fe2o3_amqp::types::messaging::DeliveryState;
use fe2o3_amqp::types::performatives::{Attach, Transfer};
use tokio::sync::{mpsc, oneshot};

use super::link::{Arrival, Event};
use crate::error::{Error, Result};
use crate::heap;

/// Dropped unanswered if the link ends after the broker may have acted.
pub type Answer = oneshot::Sender<Result<Option<DeliveryState>>>;

pub struct Outgoing {
    pub payload: Bytes,
    pub state: Option<DeliveryState>,
    pub answer: Answer,
}

pub struct LinkState {
    pub name: String,
    pub role: Role,
    pub handle: u32,
    pub presettled: bool,
    pub attached: Option<oneshot::Sender<Result<Attach>>>,
    pub events: mpsc::UnboundedSender<Event>,
    pub detaching: bool,
    pub delivery_count: u32,
    pub credit: u32,
    /// Sends that wait for credit, first come, first served.
    pub waiting: VecDeque<Outgoing>,
    /// A message whose last frame is yet to come.
    partial: Option<(u32, Vec<u8>)>,
}

impl LinkState {
    pub fn new(
        attach: &Attach,
        attached: oneshot::Sender<Result<Attach>>,
        events: mpsc::UnboundedSender<Event>,
    ) -> Self {
        Self {
            name: attach.name.clone(),
            role: attach.role.clone(),
            handle: attach.handle.0,
            presettled: attach.snd_settle_mode == SenderSettleMode::Settled,
            attached: Some(attached),
            events,
            detaching: false,
            delivery_count: 0,
            credit: 0,
            waiting: VecDeque::new(),
            partial: None,
        }
    }

    pub fn on_transfer(&mut self, transfer: &Transfer, payload: &[u8]) {
        let first = || (transfer.delivery_id.unwrap_or_default(), Vec::new());
        let (id, mut bytes) = self.partial.take().unwrap_or_else(first);
        // A copy, since a leased message would otherwise pin the whole read buffer.
        bytes.extend_from_slice(payload);
        heap::count_intake(payload.len());
        if transfer.more && !transfer.aborted {
            self.partial = Some((id, bytes));
            return;
        }
        self.delivery_count = self.delivery_count.wrapping_add(1);
        self.credit = self.credit.saturating_sub(1);
        let _ = self.events.send(match transfer.aborted {
            true => Event::Drained(1),
            false => Event::Message(Arrival { id, payload: bytes.into() }),
        });
    }

    pub fn fail(self, error: &Error) {
        if let Some(attached) = self.attached {
            let _ = attached.send(Err(error.clone()));
        }
        for outgoing in self.waiting {
            let _ = outgoing.answer.send(Err(error.clone()));
        }
        let _ = self.events.send(Event::Ended(error.clone()));
    }
}
