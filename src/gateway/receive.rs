//! Receives, and what can be done with a lease.

use std::time::Duration;

use super::access::{Caller, Right};
use super::{Gateway, PAGE_BYTES};
use crate::broker::{Delivery, Receipt, Receive, Settlement};
use crate::error::{Error, Kind, Result};
use crate::message::Source;
use crate::wire::options::Options;

pub(super) const DEFAULT_WAIT: Duration = Duration::from_secs(20);

/// What the holder of a receipt asks for. The options say how.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Ack,
    Release,
    Extend,
    Reject,
}

impl Gateway {
    /// Waits for messages. None means that the wait is over, or that the gateway is stopping.
    pub async fn receive(
        &self,
        caller: &Caller,
        named: Source,
        options: &Options,
    ) -> Result<Vec<Delivery>> {
        let source = self.resolve(caller, Right::Receive, named, options)?;
        if let Source::Topic(_) = source {
            return Err(Kind::BadOption
                .because("subscription: only a subscription holds a topic's messages; name one"));
        }
        self.ack_first(options).await?;
        let taking = self.take(Receive {
            source: source.clone(),
            selector: options.selector.clone(),
            max_messages: options.max.unwrap_or(1),
            max_bytes: PAGE_BYTES,
            lease: options.lease,
            wait: options.wait.unwrap_or(DEFAULT_WAIT),
        });
        tokio::select! {
            biased;
            deliveries = taking => deliveries,
            refusal = self.lapse(caller, &source) => Err(refusal),
        }
    }

    /// The way to every message that leaves over HTTP. It answers pings, keeps an inbox from being
    /// idle, and ends when the gateway stops.
    pub(super) async fn take(&self, receive: Receive) -> Result<Vec<Delivery>> {
        let _visit = self.inboxes.visit(&receive.source);
        tokio::select! {
            biased;
            deliveries = self.receive_past_pings(receive) => deliveries,
            () = self.stopping.cancelled() => Ok(Vec::new()),
        }
    }

    pub(super) async fn ack_first(&self, options: &Options) -> Result<()> {
        let Some(receipt) = &options.ack else { return Ok(()) };
        self.settle_one(Receipt(receipt.to_string()), Action::Ack, options).await
    }

    /// Settles each lease by itself, and returns the index and error of each that failed.
    pub async fn settle(
        &self,
        receipts: &[Receipt],
        action: Action,
        options: &Options,
    ) -> Result<Vec<(usize, Error)>> {
        let settlement = match action {
            Action::Ack => Settlement::Ack,
            Action::Release => {
                Settlement::Release { delay: options.delay, count: options.count.unwrap_or(true) }
            }
            Action::Extend => {
                let why =
                    "lease: it is missing; say how long the lease should last, as in lease=30s";
                Settlement::Extend {
                    lease: options.lease.ok_or_else(|| Kind::BadOption.because(why))?,
                }
            }
            Action::Reject => Settlement::Reject { reason: options.reason.clone() },
        };
        self.broker.settle(receipts, settlement).await
    }

    pub async fn settle_one(
        &self,
        receipt: Receipt,
        action: Action,
        options: &Options,
    ) -> Result<()> {
        let failure = self.settle(&[receipt], action, options).await?.pop();
        failure.map_or(Ok(()), |(_, error)| Err(error))
    }
}
