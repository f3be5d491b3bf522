//! Purging and moving.

use std::sync::Arc;
use std::time::Duration;

use super::Shared;
use super::dialect::Product;
use super::feed::State;
use super::management::artemis;
use super::mapping::Change;
use super::peer::{Parcel, Peer};
use crate::broker::{Delivery, Fate, Receive, Sweep, lease_lost};
use crate::error::{Kind, Result};
use crate::message::{Source, Timestamp};

/// How many messages a move or purge takes at a time.
const STEP: usize = 200;
const STEP_BYTES: usize = 16 << 20;

impl Shared {
    pub async fn sweep(self: &Arc<Self>, sweep: Sweep) -> Result<u64> {
        let (peer, source) = (self.peer_for(&sweep.source).await?, &sweep.source);
        if sweep.selector.is_some() {
            peer.dialect.require("selectors")?;
            if source.subscription().is_some() {
                let why = "a subscription is swept whole on this broker; leave out the selector";
                return Err(Kind::UnsupportedByBroker.because(why));
            }
        }
        let size = self.size(&peer, source).await?;
        if sweep.selector.is_none() && sweep.max.is_none() {
            for feed in self.feeds_of(source) {
                feed.ask(State::end_rests).await;
            }
        }
        match (&sweep.fate, &sweep.selector, sweep.max, peer.dialect.product) {
            (Fate::Purge, None, None, Product::Artemis) => artemis::purge(&peer, source).await,
            _ => {
                // RabbitMQ's count may lag, and ActiveMQ has none.
                let size = size.filter(|_| peer.dialect.product == Product::Artemis);
                let most = [size, sweep.max].into_iter().flatten().min().unwrap_or(u64::MAX);
                let count = self.sweep_by_receiving(&peer, &sweep, most).await?;
                self.check_reach(&peer, &sweep, count).await.map(|()| count)
            }
        }
    }

    /// A broker that has no further match may only have stopped looking.
    async fn check_reach(&self, peer: &Peer, sweep: &Sweep, count: u64) -> Result<()> {
        if let Some(reach) = peer.dialect.selector_reach
            && sweep.selector.is_some()
            && sweep.max != Some(count)
            && self.holds_more_than(peer, &sweep.source, reach).await?
        {
            return Err(Kind::UnsupportedByBroker.because(format!(
                "this broker tries a selector on only the first {reach} messages of a queue, and \
                 more are left; take those in front first (stopped after {count} messages)"
            )));
        }
        Ok(())
    }

    async fn sweep_by_receiving(
        self: &Arc<Self>,
        peer: &Peer,
        sweep: &Sweep,
        most: u64,
    ) -> Result<u64> {
        let (began, mut count) = (Timestamp::now(), 0);
        // What is left behind stays claimed until the end, so that it is not met again.
        let mut left = Vec::new();
        while count < most {
            let deliveries = self.receive(Receive {
                source: sweep.source.clone(),
                selector: sweep.selector.clone(),
                max_messages: usize::try_from(most - count).map_or(STEP, |rest| rest.min(STEP)),
                max_bytes: STEP_BYTES,
                lease: None,
                wait: Duration::ZERO,
            });
            let deliveries = deliveries.await?;
            // A time that is still to come only shows that its producer's clock is fast.
            let since = Timestamp(began.0 + 1)..=Timestamp::now();
            let is_new = |delivery: &Delivery| since.contains(&delivery.message.timestamp);
            let is_last = deliveries.iter().all(is_new);
            let (mut parcels, mut taken) = (Vec::new(), Vec::new());
            for delivery in deliveries {
                match self.fate_of(peer, &delivery, sweep).await? {
                    Some(parcel) if !is_new(&delivery) => {
                        parcels.extend(parcel);
                        taken.push(delivery);
                    }
                    _ => left.push(delivery),
                }
            }
            let receipts: Vec<_> = taken.iter().map(|one| one.claim.receipt().clone()).collect();
            if let (Some(holder), acks) = self.reserve_all(&receipts, false).await? {
                holder.commit(&parcels, acks).await?;
            }
            count += taken.len() as u64;
            if is_last {
                break;
            }
        }
        Ok(count)
    }

    /// None if the message stays, and else the copy that takes its place, if any.
    async fn fate_of(
        &self,
        peer: &Peer,
        delivery: &Delivery,
        sweep: &Sweep,
    ) -> Result<Option<Option<Parcel>>> {
        let original = self.with_lease(delivery.claim.receipt(), State::original);
        let (payload, origin) = original.await?.ok_or_else(lease_lost)?;
        let to = match &sweep.fate {
            Fate::Purge => return Ok(Some(None)),
            Fate::MoveToQueue(name) => Some(Source::Queue(name.clone())),
            Fate::MoveToOrigin(reach) => origin.map(|to| reach.admit_return(to)).transpose()?,
        };
        let Some(to) = to.filter(|to| *to != sweep.source) else { return Ok(None) };
        self.mapping(peer.dialect).check(&to)?;
        let to =
            peer.dialect.entrance(&to).ok_or_else(|| peer.dialect.lacks("subscription-moves"))?;
        let payload = Change::Move.apply(&payload);
        Ok(Some(Some(Parcel { to, payload, is_for_inbox: false })))
    }
}
